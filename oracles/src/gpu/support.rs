//! What a module may declare on one device, after Vulkan's tables of capabilities and extensions.

use ash::vk;
use rspirv::spirv::{Capability, Op, StorageClass};

use super::GpuError;
use crate::validator::{self, Environment, Version};
use crate::words;

const CORE_IN_1_2: &[&str] = &[
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_device_group",
    "SPV_KHR_float_controls",
    "SPV_KHR_multiview",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_physical_storage_buffer",
    "SPV_KHR_shader_draw_parameters",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_variable_pointers",
    "SPV_KHR_vulkan_memory_model",
    "SPV_EXT_descriptor_indexing",
];
const CORE_IN_1_3: &[&str] = &[
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_terminate_invocation",
    "SPV_EXT_demote_to_helper_invocation",
];

pub(super) struct Support {
    has_1_3: bool,
    capabilities: Vec<Capability>,
    /// Whether modules that need [`Environment::VulkanExtended`] may run.
    extended: bool,
    workgroup_initializers: bool,
    /// Whether vertex and fragment shaders may write to buffers.
    pub draws: bool,
    /// `None` if it varies.
    pub subgroup_size: Option<u32>,
}

impl Support {
    pub fn new(
        has_1_3: bool,
        core: &vk::PhysicalDeviceFeatures,
        v11: &vk::PhysicalDeviceVulkan11Features<'_>,
        v12: &vk::PhysicalDeviceVulkan12Features<'_>,
        v13: &vk::PhysicalDeviceVulkan13Features<'_>,
    ) -> Self {
        use Capability as C;
        let table: &[(&[Capability], vk::Bool32)] = &[
            (
                &[
                    C::Matrix,
                    C::Shader,
                    C::GroupNonUniform,
                    C::ShaderNonUniform,
                    C::DeviceGroup,
                ],
                vk::TRUE,
            ),
            (
                &[
                    C::Sampled1D,
                    C::Image1D,
                    C::SampledBuffer,
                    C::ImageBuffer,
                    C::ImageQuery,
                ],
                vk::TRUE,
            ),
            (
                &[
                    C::InputAttachment,
                    C::DerivativeControl,
                    C::StorageImageExtendedFormats,
                ],
                vk::TRUE,
            ),
            (
                &[C::PhysicalStorageBufferAddresses],
                v12.buffer_device_address,
            ),
            (
                &[C::DemoteToHelperInvocation],
                v13.shader_demote_to_helper_invocation,
            ),
            (&[C::Float64], core.shader_float64),
            (&[C::Int64], core.shader_int64),
            (&[C::Int16], core.shader_int16),
            (&[C::Float16], v12.shader_float16),
            (&[C::Int8], v12.shader_int8),
            (
                &[C::Int64Atomics],
                v12.shader_buffer_int64_atomics & v12.shader_shared_int64_atomics,
            ),
            (
                &[C::StorageBuffer16BitAccess],
                v11.storage_buffer16_bit_access,
            ),
            (
                &[C::UniformAndStorageBuffer16BitAccess],
                v11.uniform_and_storage_buffer16_bit_access,
            ),
            (&[C::StoragePushConstant16], v11.storage_push_constant16),
            (
                &[C::StorageBuffer8BitAccess],
                v12.storage_buffer8_bit_access,
            ),
            (
                &[C::UniformAndStorageBuffer8BitAccess],
                v12.uniform_and_storage_buffer8_bit_access,
            ),
            (&[C::StoragePushConstant8], v12.storage_push_constant8),
            (
                &[C::VariablePointersStorageBuffer],
                v11.variable_pointers_storage_buffer,
            ),
            (&[C::VariablePointers], v11.variable_pointers),
            (&[C::VulkanMemoryModel], v12.vulkan_memory_model),
            (
                &[C::VulkanMemoryModelDeviceScope],
                v12.vulkan_memory_model_device_scope,
            ),
            (
                &[
                    C::DotProduct,
                    C::DotProductInputAll,
                    C::DotProductInput4x8Bit,
                    C::DotProductInput4x8BitPacked,
                ],
                v13.shader_integer_dot_product,
            ),
        ];
        let enabled = table.iter().filter(|(_, feature)| *feature == vk::TRUE);
        Self {
            has_1_3,
            capabilities: enabled
                .flat_map(|(capabilities, _)| capabilities.iter().copied())
                .collect(),
            extended: v12.scalar_block_layout & v13.maintenance4 == vk::TRUE,
            workgroup_initializers: v13.shader_zero_initialize_workgroup_memory == vk::TRUE,
            draws: core.vertex_pipeline_stores_and_atomics & core.fragment_stores_and_atomics
                == vk::TRUE,
            subgroup_size: None,
        }
    }

    /// Vulkan 1.2 has these operations for every type that the device has.
    pub fn with_subgroups(
        mut self,
        size: Option<u32>,
        operations: vk::SubgroupFeatureFlags,
    ) -> Self {
        use {Capability as C, vk::SubgroupFeatureFlags as Flags};
        let table = [
            (C::GroupNonUniformVote, Flags::VOTE),
            (C::GroupNonUniformArithmetic, Flags::ARITHMETIC),
            (C::GroupNonUniformBallot, Flags::BALLOT),
            (C::GroupNonUniformShuffle, Flags::SHUFFLE),
            (C::GroupNonUniformShuffleRelative, Flags::SHUFFLE_RELATIVE),
            (C::GroupNonUniformClustered, Flags::CLUSTERED),
            (C::GroupNonUniformQuad, Flags::QUAD),
        ];
        let enabled = table
            .into_iter()
            .filter(|&(_, flag)| operations.contains(flag));
        self.capabilities
            .extend(enabled.map(|(capability, _)| capability));
        Self {
            subgroup_size: size,
            ..self
        }
    }

    pub fn check(&self, words: &[u32]) -> Result<(), GpuError> {
        if let Some(missing) = words::instructions(words).find_map(|found| self.lacks(&found)) {
            return Err(GpuError::Unsupported(format!(
                "{missing} is not enabled on this adapter"
            )));
        }
        let version = Version::of(words)
            .unwrap_or(Version::NEWEST)
            .min(Version::NEWEST);
        if version > Version::new(1, 5) && !self.has_1_3 {
            return Err(GpuError::Unsupported(format!(
                "the adapter lacks SPIR-V {version}"
            )));
        }
        let environment = if self.extended {
            Environment::VulkanExtended(version)
        } else {
            Environment::Vulkan(version)
        };
        validator::validate(words, environment).map_err(|invalid| {
            GpuError::Unsupported(format!("the module is not valid for Vulkan: {invalid}"))
        })
    }

    fn lacks(&self, instruction: &words::Instruction<'_>) -> Option<String> {
        match (instruction.op()?, instruction.operands) {
            (Op::Capability, &[number]) => match Capability::from_u32(number) {
                Some(capability) if self.capabilities.contains(&capability) => None,
                Some(capability) => Some(format!("the capability {capability:?}")),
                None => Some(format!("capability {number}")),
            },
            (Op::Extension, name) => {
                let name = words::string(name);
                let known =
                    CORE_IN_1_2.contains(&&*name) || self.has_1_3 && CORE_IN_1_3.contains(&&*name);
                (!known).then(|| format!("the extension {name}"))
            }
            (Op::Variable, &[_, _, class, _]) if class == StorageClass::Workgroup as u32 => {
                (!self.workgroup_initializers).then(|| "initializing workgroup memory".to_owned())
            }
            _ => None,
        }
    }
}
