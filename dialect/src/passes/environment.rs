//! What a module's target allows.

use super::{Pass, PassError};
use crate::EnumKind;
use crate::ir::{Attr, Module, TARGET_ENV, Vce};

/// The triple of the module's `spirv.target_env`, or else its own.
pub(super) fn target_environment(module: &Module) -> Result<Option<Vce>, PassError> {
    let Some(attribute) = module.attributes.get(TARGET_ENV) else {
        return Ok(module.vce.clone());
    };
    let triple = match attribute {
        Attr::Opaque(text) => {
            (text.strip_prefix("#spirv.target_env<")).and_then(crate::parse::triple)
        }
        _ => None,
    };
    triple.map(Some).ok_or_else(|| PassError::Attribute {
        name: TARGET_ENV,
        problem: "must be a #spirv.target_env that starts with a #spirv.vce".to_owned(),
    })
}

/// Gives a module that has no `spirv.target_env` one that allows exactly its triple, or else what
/// it needs, as MLIR's passes ask. Returns whether it did.
pub fn set_target_environment(module: &mut Module) -> bool {
    let needed = || {
        let mut lowered = module.clone();
        Pass::LowerAbi.run(&mut lowered).ok()?;
        Pass::UpdateVce.run(&mut lowered).ok()?;
        lowered.vce
    };
    if module.attributes.contains(TARGET_ENV) {
        return false;
    }
    let Some(vce) = module.vce.clone().or_else(needed) else {
        return false;
    };
    let name = |&capability| EnumKind::Capability.name(capability).to_string();
    let capabilities: Vec<String> = vce.capabilities.iter().map(name).collect();
    let text = format!(
        "#spirv.target_env<#spirv.vce<v1.{}, [{}], [{}]>, #spirv.resource_limits<>>",
        vce.minor_version,
        capabilities.join(", "),
        vce.extensions.join(", ")
    );
    module.attributes.set(TARGET_ENV, Attr::Opaque(text));
    true
}
