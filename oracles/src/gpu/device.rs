//! The foreign boundary. `wgpu` enables only the Vulkan features that WGSL needs, which leaves out
//! 8-bit storage, scalar layout, `LocalSizeId` and the Vulkan memory model. So the device is
//! created here, with every core feature that the adapter has, and then handed to `wgpu`.
#![expect(
    unsafe_code,
    reason = "creates a Vulkan device and its addressable memory, and passes SPIR-V straight to it"
)]

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use ash::vk;
use wgpu::hal::api::Vulkan;

use super::GpuError;
use super::support::Support;

pub(super) struct Device {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub support: Support,
    loss: Arc<OnceLock<String>>,
}

fn unavailable(error: impl ToString) -> GpuError {
    GpuError::Unavailable(error.to_string())
}

impl Device {
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self, GpuError> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: wgpu::Features::PASSTHROUGH_SHADERS
                | wgpu::Features::IMMEDIATES
                | adapter.features()
                    & (wgpu::Features::VERTEX_WRITABLE_STORAGE
                        | wgpu::Features::DEPTH32FLOAT_STENCIL8),
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        // SAFETY: the adapter is only read, and outlives the guard.
        let raw = unsafe { adapter.as_hal::<Vulkan>() }.ok_or_else(|| unavailable("not Vulkan"))?;
        let (opened, support) = open_with_all_features(&raw, &descriptor)?;
        // SAFETY: it was opened just now from this adapter, with the descriptor's features.
        let created = unsafe { adapter.create_device_from_hal(opened, &descriptor) };
        let (device, queue) = created.map_err(unavailable)?;
        let loss = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (Arc::clone(&loss), Arc::clone(&loss));
        device.set_device_lost_callback(move |_, message| drop(on_loss.set(message)));
        // The default handler panics.
        device.on_uncaptured_error(Arc::new(move |error| drop(on_error.set(error.to_string()))));
        Ok(Self {
            device,
            queue,
            support,
            loss,
        })
    }

    /// Why the device can no longer be used.
    pub fn loss(&self) -> Option<&String> {
        self.loss.get()
    }

    /// Runs `work`, and fails if `wgpu` or the driver complains meanwhile.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> Result<T, String> {
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let result = work();
        let error = pollster::block_on(scope.pop()).map(|error| error.to_string());
        self.loss().cloned().or(error).map_or(Ok(result), Err)
    }

    /// `words` must have passed [`Support::check`].
    pub fn shader_module(
        &self,
        words: &[u32],
        name: &str,
        [x, y, z]: [u32; 3],
    ) -> wgpu::ShaderModule {
        let entry = wgpu::PassthroughShaderEntryPoint {
            name: name.into(),
            workgroup_size: (x, y, z),
        };
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            entry_points: Cow::Owned(vec![entry]),
            spirv: Some(words.into()),
            ..Default::default()
        };
        // SAFETY: the module is valid for Vulkan, and declares only what this device has enabled.
        unsafe { self.device.create_shader_module_passthrough(descriptor) }
    }

    /// A storage buffer with its device address, which `wgpu` does not give. `size` is not zero, and
    /// the device has buffer addresses.
    pub fn addressed_buffer(&self, size: u64) -> Result<(wgpu::Buffer, u64), String> {
        // SAFETY: the device is only used to make new objects, and outlives the guard.
        let hal = unsafe { self.device.as_hal::<Vulkan>() }.ok_or("not Vulkan")?;
        let (buffer, address) =
            allocate(hal.raw_device(), size).map_err(|error| error.to_string())?;
        drop(hal);
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size,
            usage: wgpu::BufferUsages::STORAGE
                | wgpu::BufferUsages::COPY_SRC
                | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        };
        // SAFETY: it is this device's, with that size and those usages, and is written before it is read.
        let buffer = unsafe {
            self.device
                .create_buffer_from_hal::<Vulkan>(buffer, &descriptor)
        };
        Ok((buffer, address))
    }
}

fn allocate(
    device: &ash::Device,
    size: u64,
) -> Result<(wgpu::hal::vulkan::Buffer, u64), vk::Result> {
    use vk::BufferUsageFlags as Usage;
    let usage = Usage::STORAGE_BUFFER
        | Usage::TRANSFER_SRC
        | Usage::TRANSFER_DST
        | Usage::SHADER_DEVICE_ADDRESS;
    let info = vk::BufferCreateInfo::default().size(size).usage(usage);
    let mut flags =
        vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    // SAFETY: the memory is of a type and a size that the buffer asks for, and is bound once. `wgpu`
    // then owns both. After a failure they go with the device, which the caller takes for lost.
    unsafe {
        let buffer = device.create_buffer(&info, None)?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(needs.memory_type_bits.trailing_zeros())
            .push_next(&mut flags);
        let memory = device.allocate_memory(&info, None)?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        let address = device
            .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
        Ok((
            wgpu::hal::vulkan::Buffer::from_raw_managed(buffer, memory, 0, needs.size),
            address,
        ))
    }
}

fn open_with_all_features(
    adapter: &wgpu::hal::vulkan::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
) -> Result<(wgpu::hal::OpenDevice<Vulkan>, Support), GpuError> {
    let (shared, physical) = (adapter.shared_instance(), adapter.raw_physical_device());
    let device_version = adapter
        .physical_device_capabilities()
        .properties()
        .api_version;
    let version = device_version.min(shared.instance_api_version());
    if version < vk::API_VERSION_1_2 {
        return Err(unavailable("the adapter is older than Vulkan 1.2"));
    }
    let has_1_3 = version >= vk::API_VERSION_1_3;

    let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
    let mut features = vk::PhysicalDeviceFeatures2::default()
        .push_next(&mut v11)
        .push_next(&mut v12);
    if has_1_3 {
        features = features.push_next(&mut v13);
    }
    // SAFETY: the handle is this instance's, and the chain holds only structs of its version.
    unsafe {
        shared
            .raw_instance()
            .get_physical_device_features2(physical, &mut features)
    };
    let core = features.features;
    let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
    let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
    if has_1_3 {
        properties = properties.push_next(&mut sizes);
    }
    // SAFETY: as above.
    unsafe {
        shared
            .raw_instance()
            .get_physical_device_properties2(physical, &mut properties)
    };
    // Before Vulkan 1.3 both are zero here, and a shader gets the one size that the device reports.
    let is_fixed = sizes.min_subgroup_size == sizes.max_subgroup_size;

    let extensions = adapter.required_device_extensions(descriptor.required_features);
    let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
    // `wgpu` uses the first queue of the first family, and lists no adapter where that is unfit.
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&names)
        .push_next(&mut features);
    // SAFETY: it asks for the features that the driver has just reported, and the extensions that
    // `wgpu` needs. Without a drop callback, `wgpu` owns the device and destroys it.
    let opened = unsafe {
        let device = shared
            .raw_instance()
            .create_device(physical, &info, None)
            .map_err(unavailable)?;
        let wgpu::DeviceDescriptor {
            required_features,
            required_limits,
            memory_hints,
            ..
        } = descriptor;
        adapter.device_from_raw(
            device,
            None,
            &extensions,
            *required_features,
            required_limits,
            memory_hints,
            0,
            0,
        )
    };
    Ok((
        opened.map_err(unavailable)?,
        Support::new(has_1_3, &core, &v11, &v12, &v13).with_subgroups(
            is_fixed.then_some(subgroups.subgroup_size),
            subgroups.supported_operations,
        ),
    ))
}
