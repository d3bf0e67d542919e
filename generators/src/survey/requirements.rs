//! The gates: whether an instruction or enumerant may be written, and the capabilities and extensions that it brings.

use std::sync::LazyLock;

use rspirv::dr::Operand;
use rspirv::grammar::{INSTRUCTION_TABLE, Instruction};
use rspirv::spirv::{Capability, Decoration, Op};
use rustc_hash::FxHashMap;

use super::writer::{Id, Section, Writer, string};
use crate::feature::{Gate, Shape};

/// The minor version from which an extension is part of the core. The grammar's library does not say.
fn core_since(extension: &str) -> u8 {
    match extension.trim_start_matches("SPV_") {
        // The grammar names it for `Groups`, which kernels have always had.
        "AMD_shader_ballot" => 0,
        "KHR_16bit_storage"
        | "KHR_device_group"
        | "KHR_multiview"
        | "KHR_shader_draw_parameters"
        | "KHR_variable_pointers"
        | "KHR_storage_buffer_storage_class" => 3,
        "KHR_float_controls"
        | "KHR_no_integer_wrap_decoration"
        | "GOOGLE_decorate_string"
        | "GOOGLE_hlsl_functionality1" => 4,
        "KHR_8bit_storage"
        | "EXT_descriptor_indexing"
        | "KHR_physical_storage_buffer"
        | "KHR_vulkan_memory_model" => 5,
        "KHR_integer_dot_product"
        | "KHR_terminate_invocation"
        | "EXT_demote_to_helper_invocation" => 6,
        _ => u8::MAX,
    }
}

/// The oldest minor version in which a capability can be had, by the core or by its extension.
fn available_since(capability: Capability) -> u8 {
    use Capability::*;
    match capability {
        SubgroupDispatch => 1,
        FloatControls2 => 2,
        GroupNonUniform
        | VulkanMemoryModel
        | PhysicalStorageBufferAddresses
        | CooperativeMatrixKHR => 3,
        MeshShadingEXT => 4,
        TensorsARM | BFloat16TypeKHR => 6,
        _ => 0,
    }
}

pub(super) fn grammar_of(op: Op) -> &'static Instruction<'static> {
    static ROWS: LazyLock<FxHashMap<Op, &Instruction>> = LazyLock::new(|| {
        INSTRUCTION_TABLE
            .iter()
            .map(|row| (row.opcode, row))
            .collect()
    });
    ROWS[&op]
}

/// A capability and all that it implies.
fn closure(capability: Capability) -> Vec<Capability> {
    let implied = Operand::Capability(capability).required_capabilities();
    implied
        .into_iter()
        .flat_map(closure)
        .chain([capability])
        .collect()
}

impl Writer<'_> {
    pub fn is_enabled(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn capability(&mut self, capability: Capability) -> Option<()> {
        self.features.allows(capability).then_some(())?;
        if self.is_enabled(capability) {
            return Some(());
        }
        let implied = closure(capability);
        let fits = |&implied: &Capability| match implied {
            Capability::Shader => !self.is_kernel,
            Capability::Kernel | Capability::Addresses => self.is_kernel,
            other => available_since(other) <= self.minor,
        };
        implied.iter().all(fits).then_some(())?;
        self.any_extension(&Operand::Capability(capability).required_extensions())?;
        self.write(
            Section::Capabilities,
            Op::Capability,
            &[capability as u32],
            &[],
        );
        self.capabilities.extend(implied);
        Some(())
    }

    pub fn any_extension(&mut self, names: &[&'static str]) -> Option<()> {
        let is_there =
            |name: &&str| core_since(name) <= self.minor || self.extensions.contains(name);
        if names.is_empty() || names.iter().any(is_there) {
            return Some(());
        }
        self.features.allows(Op::Extension).then_some(())?;
        let name = *names
            .iter()
            .min_by_key(|name| (!name.contains("_KHR_"), !name.contains("_EXT_")))?;
        self.write(Section::Extensions, Op::Extension, &string(name), &[]);
        self.extensions.push(name);
        Some(())
    }

    /// The grammar lists alternatives. Only the first is declared, since the later ones mostly belong to other stages.
    fn any_capability(&mut self, capabilities: &[Capability]) -> Option<()> {
        if capabilities.is_empty()
            || capabilities
                .iter()
                .any(|&capability| self.is_enabled(capability))
        {
            return Some(());
        }
        let is_kernel = self.is_kernel;
        let is_foreign = |capability| {
            capability
                == if is_kernel {
                    Capability::Shader
                } else {
                    Capability::Kernel
                }
        };
        self.capability(
            *capabilities
                .iter()
                .find(|&&capability| !is_foreign(capability))?,
        )
    }

    pub fn admit(&mut self, op: Op) -> Option<()> {
        self.features.allows(op).then_some(())?;
        let row = grammar_of(op);
        self.any_capability(row.capabilities)?;
        self.any_extension(row.extensions)
    }

    /// Declares what an enumerant, or one bit of a mask, needs.
    pub fn enable(&mut self, enumerant: impl Into<Operand>) -> Option<()> {
        let operand = enumerant.into();
        self.any_capability(&operand.required_capabilities())?;
        self.any_extension(&operand.required_extensions())
    }

    /// The same, for an enumerant that has a feature.
    pub fn admit_enumerant(&mut self, enumerant: impl Into<Operand> + Gate) -> Option<()> {
        self.features.allows(enumerant).then_some(())?;
        self.enable(enumerant)
    }

    pub fn decorate(&mut self, target: Id, decoration: Decoration, literals: &[u32]) -> Option<()> {
        use Decoration::{AlignmentId, MaxByteOffsetId, UniformId, UserSemantic};
        let op = match decoration {
            UserSemantic => Op::DecorateString,
            AlignmentId | MaxByteOffsetId | UniformId => Op::DecorateId,
            _ => Op::Decorate,
        };
        self.admit_enumerant(decoration)?;
        self.admit(op)?;
        self.write(
            Section::Annotations,
            op,
            &[target, decoration as u32],
            literals,
        );
        Some(())
    }

    pub fn decorate_member(
        &mut self,
        target: Id,
        member: u32,
        decoration: Decoration,
        literals: &[u32],
    ) -> Option<()> {
        let is_plain = matches!(decoration, Decoration::Offset | Decoration::BuiltIn);
        (is_plain || self.features.allows(Shape::QualifiedMember)).then_some(())?;
        let op = match decoration {
            Decoration::UserSemantic => Op::MemberDecorateString,
            _ => Op::MemberDecorate,
        };
        self.admit_enumerant(decoration)?;
        self.admit(op)?;
        self.write(
            Section::Annotations,
            op,
            &[target, member, decoration as u32],
            literals,
        );
        Some(())
    }
}
