//! Joins the buckets of different signatures that are one cause, once a campaign has ended.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::finding::{Finding, Reduction};
use super::group::{Group, Symptom};
use crate::verdict::Kind;

/// A feature that crashes a stage in this many places is taken to damage its memory.
const PLACES_OF_DAMAGE: usize = 3;

/// The index of a group, and of a finding in it.
type Place = (usize, usize);

/// `ever_passed` says whether a case with a feature passed on a target.
pub(crate) fn fold_signatures(groups: &mut [Group], ever_passed: impl Fn(&str, &str) -> bool) {
    fold_lost_decorations(groups, &ever_passed);
    fold_strayed_crashes(groups);
    fold_damage(groups, &ever_passed);
}

/// Where one feature that never passes crashes a stage in several places, the stage's other
/// crashes, hangs and refusals on that feature tell a maintainer nothing more.
fn fold_damage(groups: &mut [Group], ever_passed: impl Fn(&str, &str) -> bool) {
    let mut crashes: BTreeMap<_, Vec<(Place, &Finding)>> = BTreeMap::new();
    for (place, finding) in failures_without_output(groups) {
        let target = &finding.target.identity.name;
        let mut fatal = (finding.features.iter()).filter(|it| !ever_passed(target, it.name()));
        if let (Some(feature), None) = (fatal.next(), fatal.next())
            && finding.is_reduced()
            && finding.failure.kind == Kind::Crash
        {
            let cause = (target, finding.failure.stage(), feature);
            crashes.entry(cause).or_default().push((place, finding));
        }
    }
    let mut homes: BTreeMap<Place, Place> = BTreeMap::new();
    for ((target, stage, feature), crashes) in crashes {
        let places: HashSet<_> = crashes.iter().map(|it| &it.1.failure.signature).collect();
        let commonest = crashes
            .iter()
            .min_by_key(|(_, it)| (Reverse(it.hits), &it.id));
        let Some(&(home, _)) = commonest.filter(|_| places.len() >= PLACES_OF_DAMAGE) else {
            continue;
        };
        for (place, finding) in failures_without_output(groups) {
            if finding.target.identity.name == *target
                && finding.failure.stage() == stage
                && finding.features.contains(feature)
            {
                homes.entry(place).or_insert(home);
            }
        }
    }
    for ((source, folded), (home, index)) in homes {
        if let Ok([kept, other]) = groups.get_disjoint_mut([home, source]) {
            kept.speak_for(index, other, folded);
        }
    }
}

/// The new buckets of those kinds that the reducer has been at.
fn failures_without_output(groups: &[Group]) -> impl Iterator<Item = (Place, &Finding)> {
    let buckets = groups.iter().enumerate().flat_map(|(number, group)| {
        (group.numbered_buckets()).map(move |(index, finding)| ((number, index), finding))
    });
    buckets.filter(|(_, it)| {
        it.is_new() && it.reduction != Reduction::NotTried && !it.failure.kind.has_output()
    })
}

/// A fault of stray memory crashes in many places, and its reproducers tend to meet in one.
fn fold_strayed_crashes(groups: &mut [Group]) {
    // By id, so that the result does not depend on the order in which they were found.
    let mut order = Vec::from_iter((0..groups.len()).filter(|&it| !groups[it].findings.is_empty()));
    order.sort_by_key(|&it| (groups[it].strayed().is_some(), &groups[it].findings[0].id));
    for (place, &source) in order.iter().enumerate() {
        let home = groups[source].strayed().and_then(|finding| {
            (order[..place].iter())
                .find_map(|&home| Some((home, groups[home].bucket_like(finding)?)))
        });
        if let Some((home, index)) = home
            && let Ok([kept, other]) = groups.get_disjoint_mut([home, source])
        {
            kept.speak_for(index, other, 0);
        }
    }
}

/// A decoration that is lost on several sorts of thing, and that no passing case had, is one fault.
fn fold_lost_decorations(groups: &mut [Group], ever_passed: impl Fn(&str, &str) -> bool) {
    let mut causes: HashMap<_, Vec<&mut Group>> = HashMap::new();
    for group in groups.iter_mut().filter(|it| !it.findings.is_empty()) {
        let (target, Symptom::New(signature)) = (&group.key.target, &group.key.symptom) else {
            continue;
        };
        let change = (signature.text.strip_prefix("decoration "))
            .and_then(|rest| rest.split_once(" on ")?.0.split_once(' '));
        if let Some((decoration, change)) = change
            && !ever_passed(target, &format!("decoration:{decoration}"))
        {
            let cause = (
                target.clone(),
                signature.stage,
                format!("{decoration} {change}"),
            );
            causes.entry(cause).or_default().push(group);
        }
    }
    for mut alike in causes.into_values() {
        alike.sort_by_key(|group| group.findings[0].id.clone());
        if let [kept, others @ ..] = &mut alike[..] {
            others
                .iter_mut()
                .for_each(|other| kept.speak_for(0, other, 0));
        }
    }
}
