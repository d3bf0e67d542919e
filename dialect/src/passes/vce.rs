//! Deduces the least triple.
//!
//! The version is the lowest for which the environment has extensions to make up the rest; as in
//! MLIR, an environment has the extensions that its version took in. A capability that another
//! implies is left out, but for `Shader` and `Kernel`, which say what kind of module this is.
//! What the module already declares stays unless every use of it can be seen.

use rspirv::spirv::Capability as C;

use super::abi::complete_interfaces;
use super::environment::target_environment;
use super::needs::{self, Need, Needs};
use super::{PassError, versions};
use crate::grammar::with_implied;
use crate::ir::{Module, Vce};
use crate::{EnumKind, serialize};

const NEWEST_MINOR_VERSION: u8 = 6;

/// The capabilities that a binary needs only where [`needs`] says so.
#[rustfmt::skip]
const DEDUCIBLE_CAPABILITIES: &[C] = &[
    C::Matrix, C::Shader, C::Geometry, C::Tessellation, C::Addresses, C::Linkage, C::Kernel,
    C::Vector16, C::Float16, C::Float64, C::Int8, C::Int16, C::Int64, C::Int64Atomics, C::Groups,
    C::ImageQuery, C::DerivativeControl, C::InputAttachment, C::SparseResidency, C::MinLod,
    C::GroupNonUniform, C::GroupNonUniformVote, C::GroupNonUniformArithmetic,
    C::GroupNonUniformBallot, C::GroupNonUniformShuffle, C::GroupNonUniformShuffleRelative,
    C::GroupNonUniformClustered, C::GroupNonUniformQuad, C::SubgroupBallotKHR, C::DrawParameters,
    C::StorageBuffer16BitAccess, C::UniformAndStorageBuffer16BitAccess, C::StoragePushConstant16,
    C::StorageInputOutput16, C::StorageBuffer8BitAccess, C::UniformAndStorageBuffer8BitAccess,
    C::StoragePushConstant8, C::DotProduct, C::DotProductInputAll, C::DotProductInput4x8Bit,
    C::DotProductInput4x8BitPacked,
];

const DEDUCIBLE_EXTENSIONS: &[&str] = &[
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_shader_ballot",
    "SPV_KHR_shader_draw_parameters",
    "SPV_KHR_terminate_invocation",
];

pub(super) fn update(module: &mut Module) -> Result<(), PassError> {
    let environment = target_environment(module)?;
    let declared = module.vce.clone();
    // A kernel may have control flow that a shader may not, so it must be serialized as one.
    let is_kernel = module.memory_model == rspirv::spirv::MemoryModel::OpenCL as u32;
    module.vce.get_or_insert_with(|| Vce {
        capabilities: vec![if is_kernel { C::Kernel } else { C::Shader } as u32],
        ..Vce::default()
    });
    let words = serialize(module);
    module.vce.clone_from(&declared);
    let mut needs = needs::of_binary(&words?);
    let declared = declared.unwrap_or_default();
    let capabilities = choose_capabilities(&needs, &declared, environment.as_ref())?;
    for &capability in &capabilities {
        if let Some(need) = needs::of_capability(capability) {
            needs.entry(need).or_insert("Capability");
        }
    }
    let (minor_version, extensions) = choose_version(&needs, &declared, environment.as_ref())?;
    module.vce = Some(Vce {
        minor_version,
        capabilities,
        extensions,
    });
    if minor_version >= 4 && declared.minor_version < 4 {
        complete_interfaces(module);
    }
    Ok(())
}

fn choose_capabilities(
    needs: &Needs,
    declared: &Vce,
    environment: Option<&Vce>,
) -> Result<Vec<u32>, PassError> {
    let allowed = environment.map(|vce| with_implied(vce.capabilities.iter().copied()));
    let is_allowed = |one: &u32| allowed.as_ref().is_none_or(|all| all.contains(one));
    let mut chosen = declared.capabilities.clone();
    chosen.retain(|&one| {
        DEDUCIBLE_CAPABILITIES
            .iter()
            .all(|&known| known as u32 != one)
    });
    let mut choices: Vec<(&[C], bool, &'static str)> = (needs.iter())
        .filter_map(|(need, &instruction)| match need {
            Need::Capability(any_of) => Some((&any_of[..], true, instruction)),
            Need::Wish(any_of) => Some((&any_of[..], false, instruction)),
            Need::Version(..) => None,
        })
        .collect();
    // What leaves no choice may settle what does.
    choices.sort_by_key(|(any_of, ..)| any_of.len());
    for (any_of, is_required, instruction) in choices {
        let mut values = any_of.iter().map(|&one| one as u32);
        let present = with_implied(chosen.iter().copied());
        let names_the_kind = matches!(any_of, [C::Shader | C::Kernel]);
        if !names_the_kind && values.clone().any(|one| present.contains(&one)) {
            continue;
        }
        match values.find(is_allowed) {
            Some(one) => chosen.push(one),
            None if is_required => {
                let name = |&one| EnumKind::Capability.name(one as u32).to_string();
                let names: Vec<String> = any_of.iter().map(name).collect();
                let need = format!("the capability {}", names.join(" or "));
                return Err(PassError::NotAllowed { instruction, need });
            }
            None => {}
        }
    }
    chosen.sort_unstable();
    chosen.dedup();
    let is_implied =
        |one| with_implied(chosen.iter().copied().filter(|&c| c != one)).contains(&one);
    let is_spelled =
        |&one: &u32| [C::Shader as u32, C::Kernel as u32].contains(&one) || !is_implied(one);
    Ok(chosen.iter().copied().filter(is_spelled).collect())
}

fn choose_version(
    needs: &Needs,
    declared: &Vce,
    environment: Option<&Vce>,
) -> Result<(u8, Vec<String>), PassError> {
    let newest = environment.map_or(NEWEST_MINOR_VERSION, |vce| vce.minor_version);
    let is_listed = |name: &&String| environment.is_none_or(|vce| vce.extensions.contains(name));
    let mut kept = declared.extensions.clone();
    kept.retain(|name| !DEDUCIBLE_EXTENSIONS.contains(&name.as_str()));
    let mut version = 0;
    let mut stand_ins: Vec<(Option<u8>, &[String], &String)> = Vec::new();
    for (need, &instruction) in needs {
        let Need::Version(core, any_of) = need else {
            continue;
        };
        let within_reach = core.filter(|&core| core <= newest);
        let extension = (any_of.iter().find(is_listed)).or(within_reach.and(any_of.first()));
        match (extension, within_reach) {
            (Some(extension), _) => stand_ins.push((*core, any_of, extension)),
            (None, Some(core)) => version = version.max(core),
            (None, None) => {
                let version = core.map(|core| format!("SPIR-V 1.{core}"));
                let options: Vec<String> = version.into_iter().chain(any_of.clone()).collect();
                let need = options.join(" or ");
                return Err(PassError::NotAllowed { instruction, need });
            }
        }
    }
    let extensions = stand_ins.iter().map(|&(.., name)| name).chain(&kept);
    version = extensions.fold(version, |v, name| v.max(versions::under_extension(name)));
    stand_ins.sort_by_key(|(_, any_of, _)| any_of.len());
    for (core, any_of, extension) in stand_ins {
        let is_met = core.is_some_and(|core| core <= version);
        if !is_met && !any_of.iter().any(|name| kept.contains(name)) {
            kept.push(extension.clone());
        }
    }
    Ok((version, kept))
}
