//! One cause, with all that its draft and its card say of it.

use std::path::Path;

use minijinja::{Value, context};

use super::evidence::Evidence;
use super::listed::{self, listed_fault};
use super::markup::first_lines;
use super::suspects::Suspects;
use super::title::{Title, ranked_needs};
use super::{dispatch, lit};
use crate::base::error::Result;
use crate::base::text::pattern;
use crate::model::{Frame, Kind};
use crate::tool::is_runtime;
use crate::triage::Finding;

const MESSAGE_LINES: usize = 24;
const TOP_FRAMES: usize = 8;
/// Of each text that the tool wrote on the way. Its file has them all.
const INTERMEDIATE_LINES: usize = 80;

pub(super) struct WriteUp<'a> {
    pub(super) evidence: Evidence<'a>,
    pub(super) title: Title,
    /// The other symptoms of the cause.
    joined: &'a [&'a Finding],
    suspects: Option<Suspects>,
    /// The name of its file, and its text.
    pub(super) lit_test: Option<(&'static str, String)>,
}

/// From the innermost frame of the tool's own code on. The allocator, where a damaged heap comes to
/// light, says nothing of what damaged it.
fn own_frames(finding: &Finding) -> &[Frame] {
    let frames = &finding.failure.traits.frames;
    let own = frames.iter().position(|it| !is_runtime(&it.function));
    &frames[own.unwrap_or(frames.len())..]
}

/// What the tool or the oracle said, without a stack that is shown apart.
fn message(finding: &Finding, has_stack: bool) -> String {
    let failure = &finding.failure;
    let of_dump = pattern!(
        r"^\s*(#\d+|\d+\s+\S+)\s+0x[0-9a-f]+|^Stack dump|^PLEASE submit|^\d+\.\sProgram arguments"
    );
    let lines = (failure.diagnostic.lines()).filter(|it| !(has_stack && of_dump.is_match(it)));
    let said = Vec::from_iter(lines).join("\n");
    let said = first_lines(said.trim_end(), MESSAGE_LINES);
    match failure.kind {
        _ if said.trim().is_empty() => failure.detail.clone(),
        Kind::Crash if has_stack => format!("{said}\n{}", failure.detail),
        _ => said,
    }
}

impl<'a> WriteUp<'a> {
    /// `folder` is the finding's own.
    pub(super) fn new(
        finding: &'a Finding,
        title: Title,
        joined: &'a [&'a Finding],
        folder: &Path,
    ) -> Result<Self> {
        let evidence = Evidence::of(finding);
        Ok(Self {
            lit_test: lit::test(&evidence, &title.to_string()),
            suspects: Suspects::read(folder)?,
            evidence,
            title,
            joined,
        })
    }

    fn members(&self) -> impl Iterator<Item = &'a Finding> + Clone {
        std::iter::once(self.evidence.finding).chain(self.joined.iter().copied())
    }

    /// Its own if that names a place, and otherwise that of a joined crash that does.
    fn stack(&self) -> Option<Value> {
        let finding = self.evidence.finding;
        let stacks = (self.members())
            .filter(|it| finding.failure.kind == Kind::Crash && !own_frames(it).is_empty());
        let owner = stacks.min_by_key(|it| it.failure.traits.is_wide)?;
        let frames = own_frames(owner).iter().take(TOP_FRAMES);
        Some(context! {
            frames => Vec::from_iter(frames.map(ToString::to_string)),
            borrowed_from => (owner.id != finding.id).then_some(&owner.id),
        })
    }

    /// What the draft and the card both show.
    pub(super) fn facts(&self) -> Value {
        let (finding, failure) = (self.evidence.finding, &self.evidence.finding.failure);
        let (listed, stack) = (listed_fault(self.members()), self.stack());
        let upstream = finding
            .upstream
            .as_ref()
            .or(listed.and_then(|it| it.upstream.as_ref()));
        let needs = ranked_needs(&finding.triggers).into_iter();
        let needs = needs.filter(|_| finding.is_reduced() || finding.known.is_some());
        let joined = |it: &&Finding| {
            context! {
                id => it.id,
                folder => it.folder(),
                hits => it.hits,
                kind => it.failure.kind,
                title => Title::of(it).to_string(),
                detail => it.failure.detail,
            }
        };
        let intermediates = failure.intermediates.iter().map(|it| {
            context! { file => it.file, text => first_lines(&it.text, INTERMEDIATE_LINES) }
        });
        context! {
            id => finding.id,
            title => self.title.to_string(),
            kind => failure.kind,
            stage => failure.stage(),
            step => failure.step,
            base => finding.target.base.as_ref().map(|base| base.identity.to_string()),
            needs => Vec::from_iter(needs.map(|it| (it.name(), it.summary()))),
            detail => failure.detail,
            message => message(finding, stack.is_some()),
            stack,
            intermediates => Vec::from_iter(intermediates),
            joined => Vec::from_iter(self.joined.iter().map(joined)),
            suspects => self.suspects.as_ref().map(Suspects::shown),
            dispatch => dispatch::of(&self.evidence),
            lit_test => self.lit_test.as_ref().map(|(name, _)| name),
            instructions => finding.instructions,
            is_reduced => finding.is_reduced(),
            gpu_confirms => finding.gpu_confirms,
            lli_sides_with => finding.lli_sides_with,
            versions => finding.versions,
            reruns => finding.reruns,
            hits => finding.hits,
            case => finding.case,
            known => finding.known,
            listed => listed.map(listed::shown),
            upstream => upstream.filter(|link| is_web_link(link)),
        }
    }
}

/// Whether a known issue's link is safe to make clickable.
fn is_web_link(link: &str) -> bool {
    (link.starts_with("https://") || link.starts_with("http://"))
        && (link.chars()).all(|c| c.is_ascii_graphic() && !"<>\"`\\".contains(c))
}
