//! One vertex, drawn as a point, or one fragment of a triangle that covers the target.

use rspirv::spirv::BuiltIn;
use wgpu::{TextureAspect, TextureFormat, TextureUsages, VertexFormat};

use super::device::Device;
use super::ports::{Kind, Locations, Ports, built_in};
use super::readback::{Copied, Readback};
use super::shader::{Shader, unsupported};
use super::{GpuError, companions, images, run};
use crate::execution::{Effect, EffectPart, Inputs, Place, Port, Slot, Stage, Value, Written};

/// The stencil shows whether the fragment was kept. Waiting for an occlusion query hangs an H200.
const DEPTH_FORMAT: TextureFormat = TextureFormat::Depth32FloatStencil8;
const COUNTING: wgpu::StencilFaceState = wgpu::StencilFaceState {
    pass_op: wgpu::StencilOperation::IncrementClamp,
    ..wgpu::StencilFaceState::IGNORE
};
/// The target reaches from the origin to the fragment's pixel.
const MAX_PIXEL: f32 = 256.0;
/// Counterclockwise, which is the front.
const CORNERS: [[f32; 4]; 3] = [
    [-1.0, -1.0, 0.5, 1.0],
    [3.0, -1.0, 0.5, 1.0],
    [-1.0, 3.0, 0.5, 1.0],
];

fn attribute_format(kind: Kind) -> VertexFormat {
    match kind {
        Kind::Float => VertexFormat::Float32x4,
        Kind::Signed => VertexFormat::Sint32x4,
        Kind::Unsigned => VertexFormat::Uint32x4,
    }
}

/// The format at each location up to the last. Only a fragment has such outputs.
fn attachments(stage: Stage, locations: &Locations) -> Vec<Option<TextureFormat>> {
    let last = locations.keys().last().filter(|_| stage == Stage::Fragment);
    let format = |location| {
        Some(match locations.get(&location)?.0 {
            Kind::Float => TextureFormat::Rgba32Float,
            Kind::Signed => TextureFormat::Rgba32Sint,
            Kind::Unsigned => TextureFormat::Rgba32Uint,
        })
    };
    (0..last.map_or(0, |last| last + 1)).map(format).collect()
}

pub(super) fn pipeline(
    device: &Device,
    shader: &Shader,
    inputs: &Inputs,
    layout: &wgpu::PipelineLayout,
) -> wgpu::RenderPipeline {
    let Ports {
        input_locations,
        output_locations,
        ..
    } = &shader.ports;
    let module = device.shader_module(&shader.words, &inputs.entry_point, [0; 3]);
    let companion = (inputs.stage == Stage::Fragment)
        .then(|| device.shader_module(&companions::passing_on(input_locations), "main", [0; 3]));
    let kinds = input_locations.values().map(|&(kind, _)| kind);
    let located: Vec<_> = match companion {
        Some(_) => (0..).zip([Kind::Float].into_iter().chain(kinds)).collect(),
        None => input_locations.keys().copied().zip(kinds).collect(),
    };
    let attribute = |(index, (shader_location, kind)): (u64, _)| wgpu::VertexAttribute {
        format: attribute_format(kind),
        offset: 16 * index,
        shader_location,
    };
    let attributes = Vec::from_iter((0..).zip(located).map(attribute));
    let buffer = wgpu::VertexBufferLayout {
        // A lone vertex has the same attributes at any index.
        array_stride: if companion.is_some() {
            16 * attributes.len() as u64
        } else {
            0
        },
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &attributes,
    };
    let targets = attachments(inputs.stage, output_locations);
    let targets = Vec::from_iter(targets.into_iter().map(|format| format.map(Into::into)));
    device
        .device
        .create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: Some(layout),
            vertex: wgpu::VertexState {
                module: companion.as_ref().unwrap_or(&module),
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[Some(buffer)][..attributes.len().min(1)],
            },
            primitive: wgpu::PrimitiveState {
                topology: match companion {
                    Some(_) => wgpu::PrimitiveTopology::TriangleList,
                    None => wgpu::PrimitiveTopology::PointList,
                },
                ..Default::default()
            },
            depth_stencil: Some(wgpu::DepthStencilState {
                format: DEPTH_FORMAT,
                depth_write_enabled: Some(true),
                depth_compare: Some(wgpu::CompareFunction::Always),
                stencil: wgpu::StencilState {
                    front: COUNTING,
                    back: COUNTING,
                    read_mask: !0,
                    write_mask: !0,
                },
                bias: Default::default(),
            }),
            multisample: Default::default(),
            fragment: companion.is_some().then(|| wgpu::FragmentState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &targets,
            }),
            multiview_mask: None,
            cache: None,
        })
}

/// The words given for a port, and zeros for what is missing.
fn given(inputs: &Inputs, port: Port) -> [u32; 4] {
    let found = inputs
        .stage_inputs
        .iter()
        .rfind(|it| (it.port, it.vertex) == (port, 0));
    std::array::from_fn(|index| {
        found
            .and_then(|it| it.components.get(index))
            .map_or(0, |&it| it as u32)
    })
}

fn pixel(inputs: &Inputs) -> [u32; 2] {
    let [x, y, ..] = given(inputs, built_in(BuiltIn::FragCoord));
    [x, y].map(|bits| f32::from_bits(bits) as u32)
}

/// Whether a draw can give the built-ins these values.
pub(super) fn check(inputs: &Inputs) -> Result<(), GpuError> {
    let is_centre = |&bits: &u64| {
        let coordinate = f32::from_bits(bits as u32);
        coordinate < MAX_PIXEL && coordinate.fract() == 0.5
    };
    for input in &inputs.stage_inputs {
        let Port::BuiltIn(number) = input.port else {
            continue;
        };
        let is_possible = match (BuiltIn::from_u32(number), &input.components[..]) {
            // Depth and w are interpolated, and so no given value can be promised.
            (Some(BuiltIn::FragCoord), all) => all.len() <= 2 && all.iter().all(is_centre),
            (Some(BuiltIn::HelperInvocation), [is_helper, ..]) => *is_helper == 0,
            (Some(BuiltIn::VertexIndex | BuiltIn::InstanceIndex), [index, ..]) => {
                *index < i32::MAX as u64
            }
            _ => true,
        };
        if !is_possible {
            return unsupported(format!("no draw gives this {}", input.port));
        }
    }
    Ok(())
}

fn vertices(inputs: &Inputs, locations: &Locations) -> Vec<u32> {
    let attributes = locations
        .keys()
        .flat_map(|&location| given(inputs, Port::Location(location)));
    if inputs.stage == Stage::Vertex {
        return attributes.collect();
    }
    let mut corners = CORNERS;
    if given(inputs, built_in(BuiltIn::FrontFacing))[0] & 1 == 0 {
        corners.reverse();
    }
    let vertex = |corner: [f32; 4]| {
        corner
            .map(f32::to_bits)
            .into_iter()
            .chain(attributes.clone())
    };
    corners.into_iter().flat_map(vertex).collect()
}

/// What a draw renders to.
pub(super) struct Targets {
    colours: Vec<Option<wgpu::Texture>>,
    depth: wgpu::Texture,
}

/// Where the results of a fragment were copied.
pub(super) struct Rendered {
    colours: Vec<Option<Copied>>,
    depth: Copied,
    stencil: Copied,
}

impl Targets {
    pub fn new(device: &Device, ports: &Ports, inputs: &Inputs) -> Self {
        let [x, y] = pixel(inputs);
        let texture = |format| {
            let usage = TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC;
            let descriptor =
                images::descriptor(format, wgpu::TextureDimension::D2, [x + 1, y + 1, 1], usage);
            device.device.create_texture(&descriptor)
        };
        let formats = attachments(inputs.stage, &ports.output_locations);
        Self {
            colours: formats
                .into_iter()
                .map(|format| format.map(texture))
                .collect(),
            depth: texture(DEPTH_FORMAT),
        }
    }

    pub fn begin<'a>(&self, encoder: &'a mut wgpu::CommandEncoder) -> wgpu::RenderPass<'a> {
        let view = |texture: &wgpu::Texture| texture.create_view(&Default::default());
        let views = Vec::from_iter(self.colours.iter().map(|it| it.as_ref().map(view)));
        let attachment = |view| wgpu::RenderPassColorAttachment {
            view,
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        };
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &Vec::from_iter(views.iter().map(|it| it.as_ref().map(attachment))),
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &view(&self.depth),
                depth_ops: Some(Default::default()),
                stencil_ops: Some(Default::default()),
            }),
            ..Default::default()
        })
    }

    pub fn copy(&self, readback: &mut Readback) -> Rendered {
        Rendered {
            colours: self
                .colours
                .iter()
                .map(|it| Some(readback.texture(it.as_ref()?, TextureAspect::All)))
                .collect(),
            depth: readback.texture(&self.depth, TextureAspect::DepthOnly),
            stencil: readback.texture(&self.depth, TextureAspect::StencilOnly),
        }
    }
}

pub(super) fn draw(
    device: &Device,
    pass: &mut wgpu::RenderPass<'_>,
    ports: &Ports,
    inputs: &Inputs,
) {
    let words = vertices(inputs, &ports.input_locations);
    if !words.is_empty() {
        pass.set_vertex_buffer(
            0,
            run::upload(device, &words, wgpu::BufferUsages::VERTEX).slice(..),
        );
    }
    let [x, y] = pixel(inputs);
    pass.set_scissor_rect(x, y, 1, 1);
    match [BuiltIn::VertexIndex, BuiltIn::InstanceIndex].map(|it| given(inputs, built_in(it))[0]) {
        [vertex, instance] if inputs.stage == Stage::Vertex => {
            pass.draw(vertex..vertex + 1, instance..instance + 1)
        }
        _ => pass.draw(0..3, 0..1),
    }
}

pub(super) fn output(slot: Slot, word: u32) -> Written {
    Written {
        place: Place::Output(slot),
        value: Value::known(word.into(), 32),
        before: None,
    }
}

impl Rendered {
    /// The fragment's outputs, or that it was discarded.
    pub fn written(&self, all: &[u32], ports: &Ports, inputs: &Inputs) -> Vec<Written> {
        let x = pixel(inputs)[0] as usize;
        let stencil = self.stencil.rows(all).last().unwrap_or_default();
        if stencil[x / 4].to_le_bytes()[x % 4] == 0 {
            return vec![Written {
                place: Place::Trace {
                    invocation: 0,
                    position: 0,
                    part: EffectPart::Kind,
                },
                value: Value::known(Effect::Discard as u64, 8),
                before: Some(Value::known(0, 8)),
            }];
        }
        let word = |slot: Slot| {
            let (copied, index) = match slot.port {
                Port::Location(location) => (
                    self.colours[location as usize]?,
                    4 * x + slot.component as usize,
                ),
                _ => (self.depth, x),
            };
            Some(copied.rows(all).last()?[index])
        };
        ports
            .outputs
            .iter()
            .filter_map(|&(slot, _)| Some(output(slot, word(slot)?)))
            .collect()
    }
}
