//! The minor version in which each instruction and enumerant became core, from the Khronos grammar.
//! `rspirv` has the rest of the grammar, but not this.

use rspirv::grammar::OperandKind as K;

/// Opcodes and enumerants from here on belong to extensions, unless a version took them in.
const FIRST_EXTENSION_VALUE: u32 = 4096;

/// `None` if no version has it.
pub(super) fn of_instruction(opcode: u16) -> Option<u8> {
    Some(match opcode {
        321..=330 => 1,
        331 | 332 => 2,
        333..=366 => 3,
        400..=403 | 5632 | 5633 => 4,
        4416 | 4450..=4455 | 5380 => 6,
        _ if u32::from(opcode) < FIRST_EXTENSION_VALUE => 0,
        _ => return None,
    })
}

/// The same, for an enumerant or one bit of a mask.
pub(super) fn of_enumerant(kind: K, value: u32) -> Option<u8> {
    Some(match (kind, value) {
        (K::LoopControl, 4 | 8) | (K::ExecutionMode, 33..=36) => 1,
        (K::Decoration, 45) | (K::Capability, 58..=60) => 1,
        (K::ExecutionMode, 37..=39) | (K::Decoration, 46 | 47) => 2,
        (K::StorageClass, 12) | (K::GroupOperation, 3) => 3,
        (K::BuiltIn, 4416..=4420 | 4424..=4426 | 4438 | 4440) => 3,
        (K::Capability, 61..=68 | 4427 | 4433..=4437 | 4439 | 4441 | 4442) => 3,
        (K::ImageOperands, 0x1000 | 0x2000) | (K::LoopControl, 0x10..=0x100) => 4,
        (K::ExecutionMode, 4459..=4463) | (K::Capability, 4464..=4468) => 4,
        (K::Decoration, 27 | 4469 | 4470 | 5634 | 5635) => 4,
        (K::ImageOperands, 0x100..=0x800) | (K::MemoryAccess, 8..=0x20) => 5,
        (K::MemorySemantics, 0x1000..=0x8000) | (K::MemoryModel, 3) => 5,
        (K::AddressingModel, 5348) | (K::StorageClass, 5349) => 5,
        (K::Decoration, 5300 | 5355 | 5356) => 5,
        (K::Capability, 69 | 70 | 4448..=4450 | 5301..=5312 | 5345..=5347) => 5,
        (K::ImageOperands, 0x4000) | (K::Capability, 71 | 5379 | 6016..=6019) => 6,
        (K::GroupOperation, 6..) | (K::LinkageType, 2) => return None,
        (_, ..FIRST_EXTENSION_VALUE) => 0,
        _ => return None,
    })
}

/// The oldest version that an extension may be used with.
pub(super) fn under_extension(name: &str) -> u8 {
    match name {
        "SPV_KHR_vulkan_memory_model" | "SPV_KHR_cooperative_matrix" => 3,
        "SPV_EXT_mesh_shader"
        | "SPV_KHR_ray_tracing"
        | "SPV_KHR_workgroup_memory_explicit_layout"
        | "SPV_NV_shader_invocation_reorder"
        | "SPV_EXT_shader_invocation_reorder" => 4,
        _ => 0,
    }
}
