//! One buffer that every result of a submission is copied into.

use super::device::Device;

/// What `wgpu` asks of the rows of a copied texture.
const ALIGNMENT: u64 = 256;

/// Where some copied words lie.
#[derive(Clone, Copy)]
pub(super) struct Copied {
    start: usize,
    count: usize,
    /// From one row of a texture to the next, in words.
    pitch: usize,
}

impl Copied {
    pub fn words(self, all: &[u32]) -> &[u32] {
        &all[self.start..][..self.count]
    }

    pub fn rows(self, all: &[u32]) -> impl Iterator<Item = &[u32]> {
        self.words(all).chunks(self.pitch)
    }
}

enum Source {
    Buffer(wgpu::Buffer),
    Texture(wgpu::Texture, wgpu::TextureAspect),
}

#[derive(Default)]
pub(super) struct Readback {
    copies: Vec<(Source, Copied)>,
    words: usize,
}

impl Readback {
    pub fn buffer(&mut self, buffer: &wgpu::Buffer, words: usize) -> Copied {
        self.add(Source::Buffer(buffer.clone()), words, words)
    }

    pub fn texture(&mut self, texture: &wgpu::Texture, aspect: wgpu::TextureAspect) -> Copied {
        let texel = texture.format().block_copy_size(Some(aspect)).unwrap_or(0);
        let pitch = u64::from(texel * texture.width()).next_multiple_of(ALIGNMENT) as usize / 4;
        let rows = (texture.height() * texture.depth_or_array_layers()) as usize;
        self.add(
            Source::Texture(texture.clone(), aspect),
            pitch * rows,
            pitch,
        )
    }

    fn add(&mut self, source: Source, count: usize, pitch: usize) -> Copied {
        let start = self.words.next_multiple_of(ALIGNMENT as usize / 4);
        let copied = Copied {
            start,
            count,
            pitch,
        };
        self.copies.push((source, copied));
        self.words = start + count;
        copied
    }

    pub fn bytes(&self) -> u64 {
        4 * self.words.max(1) as u64
    }

    /// Submits the work and the copies, and waits for them.
    pub fn finish(
        self,
        device: &Device,
        mut encoder: wgpu::CommandEncoder,
    ) -> Result<Vec<u32>, String> {
        let buffer = device.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: self.bytes(),
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        for (source, copied) in &self.copies {
            let offset = 4 * copied.start as u64;
            match source {
                Source::Buffer(from) => {
                    encoder.copy_buffer_to_buffer(from, 0, &buffer, offset, 4 * copied.count as u64)
                }
                Source::Texture(from, aspect) => {
                    let layout = wgpu::TexelCopyBufferLayout {
                        offset,
                        bytes_per_row: Some(4 * copied.pitch as u32),
                        rows_per_image: Some(from.height()),
                    };
                    let to = wgpu::TexelCopyBufferInfo {
                        buffer: &buffer,
                        layout,
                    };
                    let whole = wgpu::TexelCopyTextureInfo {
                        aspect: *aspect,
                        ..from.as_image_copy()
                    };
                    encoder.copy_texture_to_buffer(whole, to, from.size());
                }
            }
        }
        let submission_index = device.queue.submit([encoder.finish()]);
        read(device, &buffer, submission_index).map_err(|error| error.to_string())
    }
}

fn read(
    device: &Device,
    buffer: &wgpu::Buffer,
    submission_index: Option<wgpu::SubmissionIndex>,
) -> Result<Vec<u32>, Box<dyn std::error::Error>> {
    let (sender, receiver) = std::sync::mpsc::channel();
    buffer.map_async(wgpu::MapMode::Read, .., move |result| {
        drop(sender.send(result))
    });
    device.device.poll(wgpu::PollType::Wait {
        submission_index,
        timeout: None,
    })?;
    receiver.recv()??;
    let view = buffer.get_mapped_range(..)?;
    Ok(view
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect())
}
