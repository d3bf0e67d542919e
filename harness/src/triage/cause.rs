//! What the features of reduced reproducers say about their causes.

use std::sync::LazyLock;

use spvtrip_generators::{Feature, FeatureSet};

use super::finding::Finding;
use super::site::op_family;

/// What a module has whatever its fault.
const SCAFFOLDING: &[&str] = &[
    "spirv-1.",
    "mode:LocalSize",
    "capability:Shader",
    "capability:Linkage",
    "padded-layout",
    "strided-composites",
];
/// What unrelated faults share, because it makes their operands or carries their results.
const SUPPORT: &[&str] = &[
    "capability:",
    "storage:",
    "signed-integers",
    "op:Type",
    "op:Ext",
    "op:Constant",
    "op:Convert",
    "op:UConvert",
    "op:SConvert",
    "op:FConvert",
    "op:Bitcast",
    "op:CompositeConstruct",
    "op:CompositeExtract",
];
/// When this many causes are ops of one family, the family is the cause.
const MEMBERS_OF_A_FAMILY: usize = 3;

fn starting_with(prefixes: &[&str]) -> FeatureSet {
    let is_listed = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Feature::all().filter(|it| is_listed(it.name())).collect()
}

/// `features` less those that a module has whatever its fault.
pub(super) fn telling(features: &FeatureSet) -> FeatureSet {
    static IGNORED: LazyLock<FeatureSet> = LazyLock::new(|| starting_with(SCAFFOLDING));
    features.difference(&IGNORED)
}

/// The telling features less their support, unless that is all of them.
fn essence(features: &FeatureSet) -> FeatureSet {
    static IGNORED: LazyLock<FeatureSet> = LazyLock::new(|| starting_with(SUPPORT));
    let telling = telling(features);
    Some(telling.difference(&IGNORED))
        .filter(|rest| !rest.is_empty())
        .unwrap_or(telling)
}

/// Two causes need evidence: both reproducers are minimal, and each needs what the other lacks.
pub(super) fn are_apart(a: &Finding, b: &Finding) -> bool {
    a.is_reduced() && b.is_reduced() && need_other_things(&a.features, &b.features)
}

fn need_other_things(a: &FeatureSet, b: &FeatureSet) -> bool {
    let lacks = |ours, theirs| {
        let essence = essence(ours);
        !essence.is_empty() && essence.intersection(theirs).is_empty()
    };
    lacks(a, b) && lacks(b, a)
}

fn family(feature: Feature) -> Option<&'static str> {
    match feature.name().split_once(':')? {
        ("op", op) => op_family(op),
        (kind, _) => Some(kind),
    }
}

/// How hits are shared out among the reproducers of one signature.
#[derive(Clone, Default)]
pub(super) struct Causes(Vec<Cause>);

#[derive(Clone)]
struct Cause {
    /// The place of its reproducer.
    index: usize,
    needs: FeatureSet,
    /// For a whole family, of which a hit needs one.
    family: Option<FeatureSet>,
    /// A hit that two causes explain goes to the lower, whichever was found first.
    precedence: &'static str,
}

impl Causes {
    pub(super) fn of(reproducers: &[&FeatureSet]) -> Self {
        let cause = |(index, features): (usize, &&FeatureSet)| {
            let mut cause = Cause {
                index,
                needs: telling(features),
                family: None,
                precedence: essence(features).iter().next().map_or("", |it| it.name()),
            };
            if let Some((name, members)) = whole_family(reproducers, index) {
                for &member in &members {
                    cause.needs = cause.needs.intersection(reproducers[member]);
                }
                let is_of_it = |it: &Feature| family(*it) == Some(name);
                cause.family = Some(Feature::all().filter(is_of_it).collect());
                (cause.index, cause.precedence) = (members[0], name);
            }
            cause
        };
        Self(reproducers.iter().enumerate().map(cause).collect())
    }

    /// The reproducer that stands for this one: itself, or the first of its family.
    pub(super) fn spokesman(&self, index: usize) -> usize {
        self.0[index].index
    }

    /// The reproducer that explains a hit with these features.
    pub(super) fn explaining(&self, hit: &FeatureSet) -> Option<usize> {
        let explains = |cause: &&Cause| {
            cause.needs.is_subset(hit)
                && (cause.family.iter()).all(|ops| !ops.intersection(hit).is_empty())
        };
        let first = self
            .0
            .iter()
            .filter(explains)
            .min_by_key(|it| it.precedence);
        first.map(|cause| cause.index)
    }
}

/// The family of reproducer `index` with all its members, if there are enough.
fn whole_family(reproducers: &[&FeatureSet], index: usize) -> Option<(&'static str, Vec<usize>)> {
    let family_of = |index: usize| family(essence(reproducers[index]).iter().next()?);
    let name = family_of(index)?;
    let members: Vec<usize> = (0..reproducers.len())
        .filter(|&other| family_of(other) == Some(name))
        .collect();
    (members.len() >= MEMBERS_OF_A_FAMILY).then_some((name, members))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(names: &str) -> FeatureSet {
        let feature = |name| Feature::from_name(name).unwrap();
        names.split_whitespace().map(feature).collect()
    }

    #[test]
    fn a_shared_type_does_not_make_one_cause() {
        let apart = |a, b| need_other_things(&set(a), &set(b));
        assert!(apart("op:TypeFloat op:FNegate", "op:TypeFloat op:FRem"));
        assert!(!apart("op:TypeFloat op:FNegate", "op:TypeFloat"));
        assert!(!apart("op:Switch op:IAdd", "op:Switch op:IMul"));
        assert!(!apart("op:IAdd", "spirv-1.0"));
    }

    #[test]
    fn three_ops_of_a_family_are_one_cause_and_two_are_two() {
        let reproducers = ["op:AtomicOr", "op:Dot", "op:AtomicAnd", "op:AtomicXor"].map(set);
        let causes = |count| Causes::of(&reproducers.each_ref()[..count]);
        assert_eq!(causes(3).spokesman(2), 2);
        assert_eq!(causes(3).explaining(&set("op:AtomicIAdd")), None);
        assert_eq!([1, 2, 3].map(|it| causes(4).spokesman(it)), [1, 0, 0]);
        assert_eq!(causes(4).explaining(&set("op:AtomicIAdd")), Some(0));
    }

    #[test]
    fn a_hit_with_two_causes_goes_to_the_same_one_in_either_order() {
        let (dot, not, both) = (set("op:Dot"), set("op:Not"), set("op:Dot op:Not"));
        assert_eq!(Causes::of(&[&dot, &not]).explaining(&both), Some(0));
        assert_eq!(Causes::of(&[&not, &dot]).explaining(&both), Some(1));
    }
}
