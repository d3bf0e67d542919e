//! Which features got through a target, by their sort.

use minijinja::{Value, context};
use spvtrip_generators::Feature;

use crate::record::Tally;

/// What a feature's name starts with, before its colon.
const SORTS: [(&str, &str); 10] = [
    ("", "Shapes of code"),
    ("op", "Instructions"),
    ("glsl", "GLSL.std.450"),
    ("opencl", "OpenCL.std"),
    ("decoration", "Decorations"),
    ("builtin", "Built-ins"),
    ("capability", "Capabilities"),
    ("storage", "Storage classes"),
    ("mode", "Execution modes"),
    ("model", "Execution models"),
];

fn group(title: &str, features: Vec<(Feature, &str)>, tally: &Tally) -> Value {
    let (mut through, mut stopped, mut never) = (Vec::new(), Vec::new(), Vec::new());
    for (feature, name) in features {
        match tally.coverage.get(feature.name()) {
            Some(reach) if reach.passed > 0 => through.push((name, reach.passed, reach.generated)),
            Some(reach) => stopped.push((name, reach.generated)),
            None => never.push(name),
        }
    }
    through.sort_unstable();
    never.sort_unstable();
    stopped.sort_by_key(|&(name, generated)| (std::cmp::Reverse(generated), name));
    context! { title, through, stopped, never }
}

/// A sort that has no title of its own is one of the others.
pub(super) fn groups(tally: &Tally) -> Vec<Value> {
    let mut sorted = vec![Vec::new(); SORTS.len() + 1];
    for feature in Feature::all() {
        let (sort, name) = feature
            .name()
            .split_once(':')
            .unwrap_or(("", feature.name()));
        match SORTS.iter().position(|(prefix, _)| *prefix == sort) {
            Some(at) => sorted[at].push((feature, name)),
            None => sorted[SORTS.len()].push((feature, feature.name())),
        }
    }
    let titles = SORTS.iter().map(|(_, title)| *title).chain(["Others"]);
    let groups = titles
        .zip(sorted)
        .filter(|(_, features)| !features.is_empty());
    Vec::from_iter(groups.map(|(title, features)| group(title, features, tally)))
}
