//! Joins the buckets of different signatures that are one cause, once a campaign has ended.

use std::collections::HashMap;

use super::group::{Group, Symptom};

/// `ever_passed` says whether a case with a feature passed on a target.
pub(crate) fn fold_signatures(groups: &mut [Group], ever_passed: impl Fn(&str, &str) -> bool) {
    fold_lost_decorations(groups, ever_passed);
    fold_strayed_crashes(groups);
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
            kept.speak_for(index, other);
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
            others.iter_mut().for_each(|other| kept.speak_for(0, other));
        }
    }
}
