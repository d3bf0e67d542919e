//! Runs compute, vertex and fragment shaders on a Vulkan driver, through `wgpu`'s SPIR-V passthrough.
//!
//! A driver can crash or hang, so call this in a process that can be killed, and only with inputs
//! on which the interpreter has finished.

mod companions;
mod device;
mod draw;
mod images;
mod pipeline;
mod ports;
mod readback;
mod run;
mod shader;
mod submission;
mod support;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use self::device::Device;
pub use self::submission::{Bound, Submission};
use crate::execution::{Inputs, Outputs};

/// Why a driver gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// There is no adapter, none of that name, or it does not open.
    #[error("no GPU: {0}")]
    Unavailable(String),
    /// The module or its inputs need something that the adapter lacks. The driver never saw it.
    #[error("not run on the GPU: {0}")]
    Unsupported(String),
    /// The driver would not compile a valid module.
    #[error("the driver refused the module: {0}")]
    Refused(String),
    /// The run failed after the module had compiled.
    #[error("the device was lost: {0}")]
    DeviceLost(String),
}

/// An open adapter. Threads may share it, and it recovers from a lost device by itself.
pub struct Gpu {
    adapter: wgpu::Adapter,
    device: Mutex<Arc<Device>>,
}

impl Gpu {
    /// Opens the best adapter whose name contains `adapter`, in any case. A discrete GPU is best,
    /// and one that runs on the CPU is last.
    pub fn open(adapter: Option<&str>) -> Result<Self, GpuError> {
        let wanted = adapter.unwrap_or_default().to_lowercase();
        let all = ranked_adapters();
        let mut failure = None;
        for adapter in all
            .iter()
            .filter(|found| name_of(found).to_lowercase().contains(&wanted))
        {
            match Device::open(adapter) {
                Ok(device) => {
                    return Ok(Self {
                        adapter: adapter.clone(),
                        device: Mutex::new(Arc::new(device)),
                    });
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let names: Vec<_> = all.iter().map(name_of).collect();
        Err(failure.unwrap_or_else(|| {
            GpuError::Unavailable(if names.is_empty() {
                "no Vulkan adapter was found".to_owned()
            } else {
                format!(
                    "no adapter matches {wanted:?}; there are: {}",
                    names.join("; ")
                )
            })
        }))
    }

    /// The names of all Vulkan adapters, best first.
    pub fn adapters() -> Vec<String> {
        ranked_adapters().iter().map(name_of).collect()
    }

    /// The adapter's name, with its driver and that driver's version.
    pub fn name(&self) -> String {
        name_of(&self.adapter)
    }

    /// The only [`Inputs::subgroup_size`] that it runs. `None` if the size varies.
    pub fn subgroup_size(&self) -> Option<u32> {
        let device = self.device.lock().unwrap_or_else(PoisonError::into_inner);
        device.support.subgroup_size
    }

    /// Runs a dispatch, a vertex or a fragment for each of `inputs`. Those with the same entry point,
    /// descriptors and specialization share one compilation.
    pub fn run(&self, words: &[u32], inputs: &[Inputs]) -> Result<Vec<Outputs>, GpuError> {
        run::run(&*self.device_for(words)?, words, inputs)
    }

    /// How long the driver takes to make the pipeline for `inputs`. Nothing is run.
    pub fn compile_time(&self, words: &[u32], inputs: &Inputs) -> Result<Duration, GpuError> {
        run::compile_time(&*self.device_for(words)?, words, inputs)
    }

    fn device_for(&self, words: &[u32]) -> Result<Arc<Device>, GpuError> {
        let device = {
            let mut device = self.device.lock().unwrap_or_else(PoisonError::into_inner);
            if device.loss().is_some() {
                *device = Arc::new(Device::open(&self.adapter)?);
            }
            Arc::clone(&device)
        };
        device.support.check(words)?;
        Ok(device)
    }
}

fn ranked_adapters() -> Vec<wgpu::Adapter> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: wgpu::Backends::VULKAN,
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        wgpu::DeviceType::DiscreteGpu => 0,
        wgpu::DeviceType::IntegratedGpu => 1,
        wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => 2,
        wgpu::DeviceType::Cpu => 3,
    });
    adapters
}

fn name_of(adapter: &wgpu::Adapter) -> String {
    let info = adapter.get_info();
    format!("{}, {} {}", info.name, info.driver, info.driver_info)
}
