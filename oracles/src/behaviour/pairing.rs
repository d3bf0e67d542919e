//! Which entry point and which resource of an input each of an output's stands for.

use std::collections::BTreeMap;

use rspirv::spirv::{Dim, ImageFormat, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Allowances;
use crate::execution::Scalar;
use crate::execution::program::Program;
use crate::execution::surface::{Count, ImageType, Rebinding, Rebound, Resource, ResourceKind};
use crate::words;

/// With more resources or entry points than this, they are paired only by binding and by name.
const MAX_SEARCHED: usize = 256;

/// A module, with what helps to recognize its resources.
pub(super) struct Side<'a> {
    pub program: &'a Program,
    /// For each resource that is a block.
    pub layouts: Vec<Option<Vec<(u32, Scalar)>>>,
    names: FxHashMap<u32, String>,
}

impl<'a> Side<'a> {
    pub fn new(words: &[u32], program: &'a Program, allowances: &Allowances) -> Self {
        let mut visited = 0;
        let layout = |it: &Resource| {
            it.kind
                .is_block()
                .then(|| program.layout(it, &mut visited))?
        };
        let names = words::instructions(words)
            .take_while(|it| allowances.rebind_descriptors && it.op() != Some(Op::Function))
            .filter_map(|it| match (it.op()?, it.operands) {
                (Op::Name, [id, name @ ..]) => Some((*id, words::string(name))),
                _ => None,
            });
        Self {
            program,
            layouts: program.resources.iter().map(layout).collect(),
            names: names.collect(),
        }
    }

    /// Translators add underscores to avoid keywords.
    fn name(&self, id: Option<u32>) -> Option<&str> {
        Some(self.names.get(&id?)?.trim_matches('_')).filter(|name| !name.is_empty())
    }
}

/// Whether two blocks hold the same scalars in the same order, wherever they lie.
pub(super) fn have_same_shape(a: &[(u32, Scalar)], b: &[(u32, Scalar)]) -> bool {
    a.iter().map(|it| it.1).eq(b.iter().map(|it| it.1))
}

pub(super) struct Pairing {
    /// For each entry point of the output, the index of the input's.
    pub entries: Vec<Option<usize>>,
    /// For each resource of the output, the indices of the input's that it may be.
    pub resources: Vec<Vec<usize>>,
    /// Whether another pairing is as likely, so that a difference blames nobody.
    pub is_guess: bool,
}

impl Pairing {
    pub fn new(before: &Side<'_>, after: &Side<'_>, allowances: &Allowances) -> Self {
        let mut pairing = Self {
            entries: Vec::new(),
            resources: Vec::new(),
            is_guess: false,
        };
        pairing.pair_entries(before.program, after.program, allowances);
        pairing.pair_resources(before, after, allowances);
        pairing
    }

    fn pair_entries(&mut self, before: &Program, after: &Program, allowances: &Allowances) {
        let (old, new) = (&before.entry_points, &after.entry_points);
        let by_name: BTreeMap<_, _> = old.iter().map(|it| (it.model, &it.name)).zip(0..).collect();
        self.entries = new
            .iter()
            .map(|it| by_name.get(&(it.model, &it.name)).copied())
            .collect();
        if !allowances.rename_entry_points || old.len().max(new.len()) > MAX_SEARCHED {
            return;
        }
        for (index, entry) in new.iter().enumerate() {
            let is_free =
                |&at: &usize| old[at].model == entry.model && !self.entries.contains(&Some(at));
            let mut free: Vec<_> = (0..old.len()).filter(is_free).collect();
            if self.entries[index].is_some() {
                // A sole `main` may be any of the input's entry points, whatever they are called.
                self.is_guess |= new.len() == 1
                    && free
                        .first()
                        .is_some_and(|&at| Some(at) < self.entries[index]);
                continue;
            }
            let is_like =
                |&at: &usize| old[at].name.trim_matches('_') == entry.name.trim_matches('_');
            if free.iter().any(is_like) {
                free.retain(is_like);
            }
            self.is_guess |= free.len() > 1;
            self.entries[index] = free.first().copied();
        }
    }

    fn pair_resources(&mut self, before: &Side<'_>, after: &Side<'_>, allowances: &Allowances) {
        let old = &before.program.resources;
        let mut by_descriptor = BTreeMap::<_, Vec<usize>>::new();
        for (index, resource) in old.iter().enumerate() {
            by_descriptor
                .entry(resource.descriptor)
                .or_default()
                .push(index);
        }
        let is_free = allowances.rebind_descriptors && old.len() <= MAX_SEARCHED;
        let mut taken = FxHashSet::default();
        for (index, new) in after.program.resources.iter().enumerate() {
            let at = |descriptor| {
                by_descriptor
                    .get(&descriptor)
                    .into_iter()
                    .flatten()
                    .take(MAX_SEARCHED)
                    .copied()
            };
            let has_sampler = at(new.descriptor).any(|it| old[it].kind == ResourceKind::Sampler);
            let mut found: Vec<_> = match new.descriptor {
                Some(_) if is_free => (0..old.len()).collect(),
                Some(_) if allowances.push_constants_as_uniform => {
                    at(new.descriptor).chain(at(None)).collect()
                }
                descriptor => at(descriptor).collect(),
            };
            found.retain(|&it| can_stand_for(new, &old[it], has_sampler, allowances));
            keep_best(&mut found, |it| {
                match (&before.layouts[it], &after.layouts[index]) {
                    (Some(a), Some(b)) => have_same_shape(a, b),
                    _ => std::mem::discriminant(&old[it].kind) == std::mem::discriminant(&new.kind),
                }
            });
            let same_name = |a, b| {
                before
                    .name(a)
                    .is_some_and(|name| Some(name) == after.name(b))
            };
            keep_best(&mut found, |it| same_name(Some(old[it].id), Some(new.id)));
            keep_best(&mut found, |it| {
                same_name(
                    before.program.block_id(&old[it]),
                    after.program.block_id(new),
                )
            });
            let is_split =
                |&it: &usize| new.kind == ResourceKind::Sampler && old[it].kind != new.kind;
            self.is_guess |= found
                .iter()
                .any(|it| old[*it].descriptor != old[found[0]].descriptor && !is_split(it));
            keep_best(&mut found, |it| !taken.contains(&it));
            keep_best(&mut found, |it| old[it].descriptor == new.descriptor);
            taken.extend(found.first().filter(|it| !is_split(it)).copied());
            self.resources.push(found);
        }
        let samplers = old
            .iter()
            .filter(|it| it.kind == ResourceKind::Sampler)
            .count();
        let is_combined = |(new, found): (&Resource, &Vec<usize>)| {
            matches!(
                (new.kind, found.first().map(|&it| old[it].kind)),
                (ResourceKind::SampledImage(_), Some(ResourceKind::Image(_)))
            )
        };
        self.is_guess |= allowances.split_samplers
            && samplers > 1
            && after
                .program
                .resources
                .iter()
                .zip(&self.resources)
                .any(is_combined);
    }

    /// What makes the output take the inputs of the input.
    pub fn rebinding(
        &self,
        before: &Program,
        after: &Program,
        allowances: &Allowances,
    ) -> Rebinding {
        let names = self.entries.iter().enumerate();
        let names = names
            .filter_map(|(index, old)| Some((index, before.entry_points[(*old)?].name.clone())));
        let first_sampler = before
            .resources
            .iter()
            .find(|it| it.kind == ResourceKind::Sampler);
        let rebound = |(new, found): (&Resource, &Vec<usize>)| {
            let old = found.first().map(|&it| &before.resources[it]);
            let sampler = match (new.kind, old.map(|it| it.kind)) {
                _ if !allowances.split_samplers => old?.sampler,
                (ResourceKind::Sampler, None | Some(ResourceKind::SampledImage(_))) => None,
                (ResourceKind::SampledImage(_), Some(ResourceKind::Image(_))) => {
                    first_sampler.and_then(|it| it.sampler)
                }
                _ => old?.sampler,
            };
            let is_push_constants = old.is_some_and(|it| it.kind == ResourceKind::PushConstants);
            Some((
                new.id,
                Rebound {
                    descriptor: old.and_then(|it| it.descriptor),
                    sampler,
                    is_push_constants,
                },
            ))
        };
        Rebinding {
            entry_names: names.collect(),
            resources: after
                .resources
                .iter()
                .zip(&self.resources)
                .filter_map(rebound)
                .collect(),
        }
    }
}

/// Keeps those that pass a test, unless none does.
fn keep_best(found: &mut Vec<usize>, test: impl Fn(usize) -> bool) {
    if found.iter().any(|&it| test(it)) {
        found.retain(|&it| test(it));
    }
}

/// Whether what an application binds for `old` serves `new`.
fn can_stand_for(
    new: &Resource,
    old: &Resource,
    has_sampler: bool,
    allowances: &Allowances,
) -> bool {
    use ResourceKind::{Image, PushConstants, SampledImage, Sampler, Uniform};
    let is_same_kind = match (new.kind, old.kind) {
        (Uniform, PushConstants) => allowances.push_constants_as_uniform,
        // Vulkan lets a shader take either half of a combined image sampler.
        (Sampler, SampledImage(_)) => new.descriptor == old.descriptor || allowances.split_samplers,
        (Image(a), Image(b) | SampledImage(b)) | (SampledImage(a), SampledImage(b)) => {
            is_same_image(a, b)
        }
        (SampledImage(a), Image(b)) => {
            is_same_image(a, b)
                && (has_sampler || allowances.split_samplers || a.dim == Dim::DimBuffer)
        }
        (a, b) => a == b,
    };
    let length = |count| match count {
        Count::One => Some(1),
        Count::Array(length) => Some(length),
        Count::Runtime => None,
    };
    let has_enough = length(new.count)
        .zip(length(old.count))
        .is_none_or(|(new, old)| new <= old);
    is_same_kind && has_enough && new.attachment == old.attachment
}

fn is_same_image(new: ImageType, old: ImageType) -> bool {
    let format = if new.format == ImageFormat::Unknown || !new.storage {
        old.format
    } else {
        new.format
    };
    ImageType { format, ..new } == old
}
