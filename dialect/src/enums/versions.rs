//! Which enumerants and extensions each version of MLIR can spell.

use super::EnumKind;
use crate::Syntax::{self, Extended, Mlir16, Mlir17, Mlir20, Mlir21, Mlir22};

/// The oldest syntax that has this value of one of the enumerations that come from the grammar.
pub(super) fn since(kind: EnumKind, value: u32) -> Syntax {
    match kind {
        EnumKind::AddressingModel => match value {
            0..=2 | 5348 => Mlir16,
            _ => Extended,
        },
        EnumKind::MemoryModel => match value {
            0..=3 => Mlir16,
            _ => Extended,
        },
        EnumKind::Capability => match value {
            0..=15
            | 17..=25
            | 27..=71
            | 4422..=4423
            | 4427..=4431
            | 4433..=4437
            | 4439
            | 4441..=4442
            | 4445
            | 4447..=4450
            | 4464..=4468
            | 4471..=4472
            | 4478..=4479
            | 5008..=5010
            | 5013
            | 5015..=5016
            | 5055
            | 5249
            | 5251
            | 5254..=5255
            | 5259..=5260
            | 5265
            | 5282
            | 5284
            | 5288
            | 5291
            | 5297
            | 5301..=5312
            | 5340..=5341
            | 5345..=5347
            | 5350
            | 5353
            | 5363
            | 5372..=5373
            | 5378..=5379
            | 5390
            | 5568..=5570
            | 5579
            | 5582..=5584
            | 5603..=5604
            | 5606
            | 5612..=5613
            | 5616..=5617
            | 5619
            | 5629
            | 5696..=5698
            | 5817
            | 5821
            | 5824
            | 5837
            | 5844..=5845
            | 5886
            | 5888
            | 5892
            | 5897..=5898
            | 5904
            | 5906
            | 5910
            | 5920
            | 5922
            | 5935
            | 5943
            | 5948
            | 6016..=6020
            | 6025..=6026
            | 6033..=6034
            | 6089
            | 6094..=6095
            | 6114
            | 6141
            | 6400 => Mlir16,
            6022 | 6115 => Mlir17,
            6441 => Mlir20,
            4174..=4176 | 5116..=5118 | 5283 | 6024 => Mlir21,
            4191 | 5945 | 6425 => Mlir22,
            _ => Extended,
        },
        EnumKind::ExecutionModel => match value {
            0..=6 | 5313..=5318 => Mlir16,
            5364..=5365 => Mlir21,
            _ => Extended,
        },
        EnumKind::ExecutionMode => match value {
            0..=12
            | 14..=31
            | 33..=39
            | 4421
            | 4446
            | 4459..=4463
            | 5017
            | 5027
            | 5079..=5084
            | 5289..=5290
            | 5366..=5371
            | 5618
            | 5620..=5623
            | 5893..=5896
            | 5903
            | 6154
            | 6417 => Mlir16,
            5269..=5270 | 5298 => Mlir21,
            _ => Extended,
        },
        EnumKind::StorageClass => match value {
            0..=12 | 5328..=5329 | 5338..=5339 | 5342..=5343 | 5349 | 5605 | 5936..=5937 => Mlir16,
            5402 => Mlir21,
            _ => Extended,
        },
        EnumKind::Decoration => match value {
            0..=11
            | 13..=47
            | 4469..=4470
            | 4999
            | 5248
            | 5250
            | 5252
            | 5256
            | 5285
            | 5300
            | 5355..=5356
            | 5398..=5401
            | 5599
            | 5602
            | 5607..=5608
            | 5624..=5628
            | 5634..=5636
            | 5822..=5823
            | 5825..=5836
            | 5899..=5902
            | 5905
            | 5907
            | 5914..=5915
            | 5921
            | 5944
            | 6080
            | 6085
            | 6087
            | 6140 => Mlir16,
            6442..=6443 => Mlir20,
            5271 => Mlir21,
            _ => Extended,
        },
        EnumKind::BuiltIn => match value {
            0..=1
            | 3..=20
            | 22..=34
            | 36..=43
            | 4416..=4420
            | 4424..=4426
            | 4432
            | 4438
            | 4440
            | 4444
            | 4992..=4998
            | 5014
            | 5253
            | 5257..=5258
            | 5261..=5262
            | 5264
            | 5286..=5287
            | 5292..=5293
            | 5319..=5327
            | 5330..=5334
            | 5351..=5352
            | 5374..=5377
            | 6021 => Mlir16,
            5294..=5296 | 5299 => Mlir21,
            _ => Extended,
        },
        EnumKind::Dim => match value {
            0..=6 => Mlir16,
            _ => Extended,
        },
        EnumKind::ImageFormat => match value {
            0..=41 => Mlir16,
            _ => Extended,
        },
        EnumKind::Scope => match value {
            0..=6 => Mlir16,
            _ => Extended,
        },
        EnumKind::GroupOperation => match value {
            0..=3 | 6..=8 => Mlir16,
            _ => Extended,
        },
        _ => Extended,
    }
}

/// Extension names without their `SPV_`.
const EXTENSIONS: [(Syntax, &str); 5] = [
    (
        Mlir16,
        "AMD_gpu_shader_half_float_fetch AMD_shader_ballot \
         AMD_shader_early_and_late_fragment_tests AMD_shader_explicit_vertex_parameter \
         AMD_shader_fragment_mask AMD_shader_image_load_store_lod AMD_texture_gather_bias_lod \
         EXT_demote_to_helper_invocation EXT_descriptor_indexing EXT_fragment_fully_covered \
         EXT_fragment_invocation_density EXT_fragment_shader_interlock \
         EXT_physical_storage_buffer EXT_shader_atomic_float16_add EXT_shader_atomic_float_add \
         EXT_shader_atomic_float_min_max EXT_shader_image_int64 EXT_shader_stencil_export \
         EXT_shader_viewport_index_layer GOOGLE_decorate_string GOOGLE_hlsl_functionality1 \
         GOOGLE_user_type INTEL_arbitrary_precision_fixed_point \
         INTEL_arbitrary_precision_floating_point INTEL_arbitrary_precision_integers \
         INTEL_debug_module INTEL_device_side_avc_motion_estimation INTEL_float_controls2 \
         INTEL_fp_fast_math_mode INTEL_fpga_buffer_location INTEL_fpga_cluster_attributes \
         INTEL_fpga_loop_controls INTEL_fpga_memory_accesses INTEL_fpga_memory_attributes \
         INTEL_fpga_reg INTEL_function_pointers INTEL_inline_assembly INTEL_io_pipes \
         INTEL_kernel_attributes INTEL_long_constant_composite INTEL_loop_fuse \
         INTEL_media_block_io INTEL_memory_access_aliasing INTEL_optnone \
         INTEL_shader_integer_functions2 INTEL_split_barrier INTEL_subgroups \
         INTEL_unstructured_loop_controls INTEL_usm_storage_classes INTEL_variable_length_array \
         INTEL_vector_compute KHR_16bit_storage KHR_8bit_storage KHR_bit_instructions \
         KHR_device_group KHR_expect_assume KHR_float_controls KHR_fragment_shader_barycentric \
         KHR_fragment_shading_rate KHR_integer_dot_product KHR_linkonce_odr KHR_multiview \
         KHR_no_integer_wrap_decoration KHR_non_semantic_info KHR_physical_storage_buffer \
         KHR_post_depth_coverage KHR_ray_cull_mask KHR_ray_query KHR_ray_tracing \
         KHR_shader_atomic_counter_ops KHR_shader_ballot KHR_shader_clock \
         KHR_shader_draw_parameters KHR_storage_buffer_storage_class KHR_subgroup_rotate \
         KHR_subgroup_uniform_control_flow KHR_subgroup_vote KHR_terminate_invocation \
         KHR_uniform_group_instructions KHR_variable_pointers KHR_vulkan_memory_model \
         KHR_workgroup_memory_explicit_layout NVX_multiview_per_view_attributes \
         NV_bindless_texture NV_compute_shader_derivatives NV_cooperative_matrix \
         NV_fragment_shader_barycentric NV_geometry_shader_passthrough NV_ray_tracing \
         NV_ray_tracing_motion_blur NV_sample_mask_override_coverage NV_shader_image_footprint \
         NV_shader_sm_builtins NV_shader_subgroup_partitioned NV_shading_rate \
         NV_stereo_view_rendering NV_viewport_array2",
    ),
    (Mlir17, "INTEL_bfloat16_conversion KHR_cooperative_matrix"),
    (Mlir20, "INTEL_cache_controls"),
    (
        Mlir21,
        "ARM_tensors EXT_mesh_shader EXT_replicated_composites KHR_bfloat16",
    ),
    (
        Mlir22,
        "ALTERA_blocking_pipes ARM_graph INTEL_tensor_float32_conversion",
    ),
];

/// The oldest syntax that has this extension.
pub(crate) fn extension_since(name: &str) -> Syntax {
    let name = name.strip_prefix("SPV_");
    let mut lists = EXTENSIONS.iter();
    let list = lists.find(|(_, names)| names.split(' ').any(|known| Some(known) == name));
    list.map_or(Extended, |&(since, _)| since)
}
