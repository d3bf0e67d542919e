//! Whether an application could swap one module for another.

use std::collections::{BTreeMap, BTreeSet};

use rspirv::spirv::ExecutionModel;

use super::decode::decode;
use super::program::{Program, ResourceKind};

/// A change that an application would notice before running anything.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InterfaceDifference {
    /// The second module lacks an entry point of the first.
    #[error("the {model} entry point {name:?} is lost")]
    EntryPointLost {
        /// Its name.
        name: String,
        /// Its execution model.
        model: String,
    },
    /// The second module has an entry point that the first lacks.
    #[error("the {model} entry point {name:?} is new")]
    EntryPointAdded {
        /// Its name.
        name: String,
        /// Its execution model.
        model: String,
    },
    /// The size in effect differs, whichever instruction sets it.
    #[error("the workgroup size of {name:?} changes from {before:?} to {after:?}")]
    WorkgroupSize {
        /// The entry point's name.
        name: String,
        /// In the first module.
        before: [u32; 3],
        /// In the second.
        after: [u32; 3],
    },
    /// The second module expects a descriptor that the first does not have, or of another kind.
    #[error("a resource at set {set}, binding {binding} is new or of another kind")]
    Resource {
        /// Its `DescriptorSet`.
        set: u32,
        /// Its `Binding`.
        binding: u32,
    },
    /// One of the modules is not a header and whole instructions.
    #[error("a module cannot be read")]
    Unreadable,
}

/// Checks that `after` has the entry points of `before`, and needs no other descriptors.
///
/// It may drop a resource, since an optimizer does that to an unused one, and may change its
/// built-ins. If the resource mattered, execution shows it.
pub fn same_interface(before: &[u32], after: &[u32]) -> Result<(), InterfaceDifference> {
    let read = |words| decode(words).map_err(|_| InterfaceDifference::Unreadable);
    let (before, after) = (read(before)?, read(after)?);

    let (old_entries, new_entries) = (entry_points(&before), entry_points(&after));
    for (&(name, model), &size) in &old_entries {
        match (size, new_entries.get(&(name, model))) {
            (_, None) => {
                let (name, model) = (name.to_owned(), model_name(model));
                return Err(InterfaceDifference::EntryPointLost { name, model });
            }
            (Some(before), Some(&Some(after))) if before != after => {
                return Err(InterfaceDifference::WorkgroupSize {
                    name: name.to_owned(),
                    before,
                    after,
                });
            }
            _ => {}
        }
    }
    if let Some(&(name, model)) = new_entries
        .keys()
        .find(|key| !old_entries.contains_key(key))
    {
        let (name, model) = (name.to_owned(), model_name(model));
        return Err(InterfaceDifference::EntryPointAdded { name, model });
    }
    match descriptors(&after).difference(&descriptors(&before)).next() {
        Some(&((set, binding), _)) => Err(InterfaceDifference::Resource { set, binding }),
        None => Ok(()),
    }
}

fn entry_points(program: &Program) -> BTreeMap<(&str, u32), Option<[u32; 3]>> {
    let entries = program.entry_points.iter();
    entries
        .map(|entry| ((entry.name.as_str(), entry.model), entry.workgroup_size))
        .collect()
}

fn descriptors(program: &Program) -> BTreeSet<((u32, u32), ResourceKind)> {
    let resources = program.resources.iter();
    resources
        .filter_map(|resource| Some((resource.descriptor?, resource.kind)))
        .collect()
}

fn model_name(model: u32) -> String {
    ExecutionModel::from_u32(model).map_or_else(|| model.to_string(), |model| format!("{model:?}"))
}
