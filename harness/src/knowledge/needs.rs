//! What the features of a reduced module say of its fault.
//!
//! A reduced module keeps what its fault needs, and also what any valid module needs to hold that
//! and to show a result. The tables here tell the two apart.

use std::sync::LazyLock;

use spvtrip_generators::{Feature, FeatureSet};

/// What a module has whatever its fault.
const SCAFFOLDING: &[&str] = &[
    "spirv-1.",
    "global-in-interface",
    "mode:LocalSize",
    "mode:OriginUpperLeft",
    "capability:Shader",
    "capability:Linkage",
    // Reduction turns one into the other. The execution model is what a fault may need.
    "graphics-program",
    "non-executable",
];
/// What the reducer leaves behind as it drops members. A fault needs it only if it needs nothing else.
const LAYOUT: &[&str] = &["padded-layout", "strided-composites"];
/// The types, conversions and stage that a fault needs. Unrelated faults share them.
const SETTING: &[&str] = &[
    "capability:",
    "op:Type",
    "op:Convert",
    "op:SConvert",
    "op:FConvert",
    "model:",
    // Other spellings, which the reducer cannot always undo.
    "op:DecorationGroup",
    "op:GroupDecorate",
    "op:ExecutionModeId",
];
/// What makes the operands of a faulty instruction, or carries its result to a buffer.
const PLUMBING: &[&str] = &[
    "storage:",
    "decoration:BufferBlock",
    "decoration:BuiltIn",
    "decoration:Flat",
    "decoration:Location",
    "builtin:GlobalInvocationId",
    "builtin:LocalInvocation",
    "builtin:Position",
    "signed-integers",
    "op:Ext",
    "op:Constant",
    "op:UConvert",
    "op:Bitcast",
    "op:CompositeConstruct",
    "op:CompositeExtract",
];
/// What any fault of control flow is made of, the most telling first.
const CONTROL: &[&str] = &[
    "op:Switch",
    "op:LoopMerge",
    "op:FunctionCall",
    "op:Phi",
    "op:SelectionMerge",
    "op:BranchConditional",
    "op:Branch",
    "op:FunctionParameter",
    "op:ReturnValue",
    "op:Unreachable",
    "op:Undef",
    "op:Select",
    "op:IAdd",
    "op:ISub",
    "op:IEqual",
    "op:INotEqual",
    "op:ULessThan",
    "op:ULessThanEqual",
    "op:UGreaterThan",
    "op:UGreaterThanEqual",
    "op:SLessThan",
    "op:SLessThanEqual",
    "op:SGreaterThan",
    "op:SGreaterThanEqual",
];

/// Words in an op's name, and the family that they put it in. The first match counts.
#[rustfmt::skip]
const FAMILIES: &[(&[&str], &str)] = &[
    (&["Atomic"], "an atomic"),
    (&["Image"], "an image op"),
    (&["Group", "Subgroup"], "a group op"),
    (&["Convert", "Bitcast"], "a conversion"),
    (&["FOrd", "FUnord", "IsNan", "IsInf"], "a float comparison"),
    (&["Logical"], "a logical op"),
    (&["Equal", "LessThan", "GreaterThan"], "an integer comparison"),
    (&["Shift"], "a shift"),
    (&["Bit"], "a bit op"),
    (&["SDiv", "UDiv", "SRem", "SMod", "UMod"], "an integer division"),
    (&["IAdd", "ISub", "IMul", "MulExtended", "SNegate"], "integer arithmetic"),
    (&["FAdd", "FSub", "FMul", "FDiv", "FRem", "FMod", "FNegate"], "float arithmetic"),
    (&["Times", "Dot", "OuterProduct", "Transpose"], "linear algebra"),
];

/// `name` is without its `Op`.
pub(crate) fn op_family(name: &str) -> Option<&'static str> {
    let is_type = name.starts_with("Type");
    let matches = |words: &[&str]| !is_type && words.iter().any(|word| name.contains(word));
    let found = FAMILIES.iter().find(|(words, _)| matches(words));
    found.map(|(_, family)| *family)
}

/// The family of an op, or the sort of an enumerant; `None` for a named shape.
fn family(feature: Feature) -> Option<&'static str> {
    match feature.name().split_once(':')? {
        ("op", op) => op_family(op),
        (sort, _) => Some(sort),
    }
}

macro_rules! starting_with {
    ($prefixes:expr) => {{
        static SET: LazyLock<FeatureSet> = LazyLock::new(|| {
            let is_listed = |name: &str| $prefixes.iter().any(|prefix| name.starts_with(prefix));
            Feature::all().filter(|it| is_listed(it.name())).collect()
        });
        &*SET
    }};
}

fn control_rank(feature: Feature) -> Option<usize> {
    CONTROL.iter().position(|name| *name == feature.name())
}

pub(crate) fn constructs_among(features: &FeatureSet) -> FeatureSet {
    features.intersection(starting_with!(["op:LoopMerge", "op:SelectionMerge"]))
}

/// The member of a conjunction that one case does without. Much else goes with a loop or a
/// selection, so plain control flow is seldom the one.
pub(crate) fn member_to_drop(conjunction: &FeatureSet, draw: u64) -> Option<Feature> {
    const ODDS_AGAINST_CONTROL: usize = 12;
    let weight = |it| control_rank(it).map_or(ODDS_AGAINST_CONTROL, |_| 1);
    let lots = Vec::from_iter(
        conjunction
            .iter()
            .flat_map(|it| std::iter::repeat_n(it, weight(it))),
    );
    lots.get(draw as usize % lots.len().max(1)).copied()
}

/// What a fault needs of a module.
#[derive(Clone)]
pub(crate) struct Needs {
    /// Without setting and plumbing, unless there is nothing else.
    core: FeatureSet,
    all: FeatureSet,
}

impl Needs {
    /// From the features of a reduced module, or from triggers.
    pub(crate) fn of(features: &FeatureSet) -> Self {
        let with_layout = features.difference(starting_with!(SCAFFOLDING));
        let all = Some(with_layout.difference(starting_with!(LAYOUT)))
            .filter(|it| !it.is_empty())
            .unwrap_or(with_layout);
        let core = (all.difference(starting_with!(SETTING))).difference(starting_with!(PLUMBING));
        Self {
            core: if core.is_empty() { all.clone() } else { core },
            all,
        }
    }

    /// All that a module must have to meet the fault.
    pub(crate) fn triggers(&self) -> FeatureSet {
        self.core
            .union(&self.all.intersection(starting_with!(SETTING)))
    }

    pub(crate) fn is_met_by(&self, features: &FeatureSet) -> bool {
        self.core.is_subset(features)
    }

    /// The most telling feature: an op or an enumerant, or else control flow, or else a shape.
    pub(crate) fn principal(&self) -> Option<Feature> {
        (self.core.iter()).min_by_key(|&it| (!it.name().contains(':'), control_rank(it), it.name()))
    }

    /// Those of the core that only a few faults need: all but plain control flow.
    pub(crate) fn particular(&self) -> impl Iterator<Item = Feature> {
        let is_shared = |it: Feature| {
            starting_with!(SETTING).contains(it) || starting_with!(PLUMBING).contains(it)
        };
        (self.core.iter()).filter(move |&it| control_rank(it).is_none() && !is_shared(it))
    }

    /// The family of its most telling op.
    pub(crate) fn family(&self) -> Option<&'static str> {
        family(self.principal()?)
    }

    /// Whether two faults with one symptom are two. They are if they share nothing that they need.
    /// A wide symptom says so little that they must share most of it, and any particular op.
    pub(crate) fn is_apart_from(&self, other: &Self, is_wide: bool) -> bool {
        let shared = |a: &Self, b: &Self| a.core.intersection(&b.all).len();
        let shares_enough = |a: &Self, b: &Self| match is_wide {
            true => 2 * shared(a, b) > a.core.len(),
            false => shared(a, b) > 0 || a.core.is_empty(),
        };
        let ops = |needs: &Self| {
            FeatureSet::from_iter(needs.particular().filter(|it| it.name().contains(':')))
        };
        let (ours, theirs) = (ops(self), ops(other));
        let has_other_ops =
            !ours.is_empty() && !theirs.is_empty() && ours.intersection(&theirs).is_empty();
        let are_both_bare = self.core.is_empty() && other.core.is_empty();
        // An exact symptom with no more than a setting is met in any other too.
        let is_all_setting = |it: &Self| {
            (it.all.difference(starting_with!(SETTING))).is_subset(starting_with!(PLUMBING))
        };
        if !is_wide && is_all_setting(self) && is_all_setting(other) {
            return false;
        }
        !(are_both_bare || shares_enough(self, other) || shares_enough(other, self))
            || is_wide && has_other_ops
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs(names: &str) -> Needs {
        let feature = |name| Feature::from_name(name).unwrap();
        Needs::of(&names.split_whitespace().map(feature).collect())
    }

    #[test]
    fn a_shared_type_does_not_make_one_cause() {
        let apart = |a, b| needs(a).is_apart_from(&needs(b), false);
        assert!(apart("op:TypeFloat op:FNegate", "op:TypeFloat op:FRem"));
        assert!(!apart("op:TypeFloat op:FNegate", "op:TypeFloat"));
        assert!(!apart("op:Switch op:IAdd", "op:Switch op:IMul"));
        assert!(!apart("op:IAdd", "spirv-1.0"));
        assert!(!apart(
            "storage:Private",
            "model:Kernel storage:CrossWorkgroup"
        ));
    }

    #[test]
    fn a_stage_and_its_ports_are_not_what_a_fault_is_named_for() {
        let needs = needs("model:Fragment mode:OriginUpperLeft decoration:Location op:Kill");
        assert_eq!(needs.principal().unwrap().name(), "op:Kill");
        assert_eq!(needs.triggers().len(), 2);
    }

    #[test]
    fn a_shared_loop_does_not_make_two_wrong_results_one() {
        let apart = |a: &str, b: &str| needs(a).is_apart_from(&needs(b), true);
        let in_loop = |op| format!("op:LoopMerge op:Phi op:BranchConditional {op}");
        assert!(apart(&in_loop("op:SRem"), &in_loop("op:BitCount")));
        assert!(!apart(
            &in_loop("op:IAdd"),
            &in_loop("op:ISub op:ULessThan")
        ));
        assert!(apart("op:Switch op:Phi", "op:FunctionCall op:Phi"));
    }
}
