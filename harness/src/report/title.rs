//! Says in a sentence what a tool does wrong, and on what: "Serializer writes id 0 for an argument of
//! a loop's merge block". A signature has holes where ids and values were, so a title quotes the
//! reproducer's own message.

use std::collections::BTreeMap;

use spvtrip_generators::{Feature, FeatureSet, flaws};
use spvtrip_oracles::structure::{self, Change, DifferenceKind};

use crate::base::text::{general, one_line};
use crate::knowledge::Needs;
use crate::model::{Defect, Failure, Kind, Module, Stage, Subject};
use crate::triage::{Bucket, Finding};

/// A longer message is cut, at a word.
const QUOTE_CHARS: usize = 100;

/// Words of the validator, and what the tool did to earn them.
#[rustfmt::skip]
const INVALID_OUTPUTS: &[(&str, &str)] = &[
    ("Id is 0", "writes id 0"),
    ("have not been defined", "uses an id that it never defines"),
    ("has not been defined", "uses an id before it defines it"),
    ("is not a predecessor of", "writes a phi with the wrong parent block"),
    ("OpPhi's number of incoming blocks", "writes a phi with the wrong number of parents"),
    ("does not dominate its use", "uses a value where its definition does not dominate"),
    ("End of input reached while decoding", "writes an instruction that is too short"),
    ("expected no more operands", "writes an instruction that is too long"),
    ("Duplicate non-aggregate type declarations", "declares one type twice"),
    ("The high-order bits of a literal", "extends a narrow literal wrongly"),
    ("not via a structured exit", "leaves a construct by an unstructured exit"),
    ("Back-edges (", "writes a back edge to a block that heads no loop"),
    ("Selection must be structured", "writes a selection with no merge instruction"),
    ("is not listed as an interface", "leaves a variable out of an entry point's interface"),
    (" layout rules: ", "breaks a buffer's layout"),
];

pub(super) struct Title {
    /// Who does what, up to where the needs follow.
    head: String,
    /// What comes between the head and the needs.
    link: &'static str,
    /// The head's object, for when no need is known.
    object: &'static str,
    /// What the fault needs of a module, the most telling first, and how many of them are named.
    needs: Vec<Feature>,
    named: usize,
    /// More of our own words, after a colon.
    tail: Option<String>,
    /// The tool's or the validator's own words.
    message: String,
    is_quoted: bool,
    /// What tells it from another title that is otherwise the same.
    suffix: Option<String>,
}

/// The part of the tool that is to blame, as the subject of a sentence.
fn culprit(failure: &Failure) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "-=.".contains(*c);
    match (failure.step.as_deref(), failure.stage()) {
        (Some("print"), _) => "Printer",
        (Some("deserialize"), _) => "Deserializer",
        (Some("parse"), _) | (_, Stage::Reparse) => "Parser",
        (_, Stage::Serialize) => "Serializer",
        (_, Stage::Deserialize) => "Deserializer",
        (Some(step), Stage::Translate) => return step.chars().filter(is_plain).collect(),
        (None, Stage::Translate) => "Translation",
    }
    .to_owned()
}

/// Who is to blame in place of the part that the failure names.
fn stand_in(finding: &Finding) -> Option<&'static str> {
    match finding {
        _ if finding.is_harness_fault() => Some("Spvtrip's interpreter"),
        _ if finding.is_driver_fault || finding.target.conventions.is_gpu_driver => Some("Driver"),
        _ => None,
    }
}

/// What a fault needs, the most telling first: a flaw, a rare shape, an op, a common shape, a type.
pub(super) fn ranked_needs(triggers: &FeatureSet) -> Vec<Feature> {
    let needs = Needs::of(triggers);
    let particular = FeatureSet::from_iter(needs.particular());
    let mut all = Vec::from_iter(needs.triggers().iter());
    all.sort_by_key(|&it| {
        let is_shape = !it.name().contains(':');
        let class = match (particular.contains(it), it.is_rare(), is_shape) {
            _ if flaws().contains(it) => 0,
            (true, true, true) => 1,
            (true, true, false) => 2,
            (true, false, false) => 3,
            (true, false, true) => 4,
            _ if needs.principal() == Some(it) => 5,
            _ => 6,
        };
        // The table of shapes goes from plain nesting to what values do in it.
        (class, std::cmp::Reverse(it))
    });
    all
}

/// A feature as a noun phrase.
fn phrase(feature: Feature) -> String {
    match feature.name().split_once(':') {
        Some(("op", op)) => format!("Op{op}"),
        Some(("glsl", op)) => format!("GLSL.std.450 {op}"),
        Some(("capability", name)) => format!("the capability {name}"),
        _ => feature.summary().replace(", which is ill-formed", ""),
    }
}

/// What the tool did, and whether that says enough with no word of the module.
fn deed(difference: &DifferenceKind) -> (String, bool) {
    let verb = |change: &Change| match change {
        Change::Lost => "drops",
        Change::Added => "adds",
        Change::Changed => "changes",
    };
    let plain = |words: &str| (words.to_owned(), false);
    match difference {
        DifferenceKind::Decoration {
            decoration,
            on,
            change,
        } => {
            let preposition = match change {
                Change::Lost => "from",
                Change::Added => "to",
                Change::Changed => "of",
            };
            (
                format!(
                    "{} the decoration {decoration} {preposition} {on}",
                    verb(change)
                ),
                true,
            )
        }
        DifferenceKind::ExecutionMode { mode, change } => {
            (format!("{} the execution mode {mode}", verb(change)), true)
        }
        DifferenceKind::Version => ("changes the SPIR-V version".to_owned(), true),
        DifferenceKind::Capability(change) => plain(&format!("{} a capability", verb(change))),
        DifferenceKind::Extension(change) => plain(&format!("{} an extension", verb(change))),
        DifferenceKind::EntryPoint(change) => plain(&format!("{} an entry point", verb(change))),
        DifferenceKind::Interface(change) => {
            plain(&format!("{} an interface variable", verb(change)))
        }
        DifferenceKind::Instruction(change) => plain(&format!("{} an instruction", verb(change))),
        DifferenceKind::Definition { what, change } => plain(&format!("{} a {what}", verb(change))),
        DifferenceKind::Attribute { what, change } => {
            plain(&format!("{} the {what}", verb(change)))
        }
        DifferenceKind::Type => plain("changes a type"),
        DifferenceKind::ConstantValue => plain("changes the value of a constant"),
        DifferenceKind::SpecConstantDefault => {
            plain("changes the default of a specialization constant")
        }
        DifferenceKind::Opcode => plain("turns an instruction into another"),
        DifferenceKind::Operand => plain("gives an instruction the wrong operand"),
        DifferenceKind::PhiIncoming => plain("gives a phi the wrong value"),
        DifferenceKind::BranchTarget => plain("sends a branch to the wrong block"),
        DifferenceKind::MergeTarget => plain("ends a construct at the wrong block"),
        DifferenceKind::ContinueTarget => plain("gives a loop the wrong continue target"),
        _ => plain("silently changes the module"),
    }
}

/// The structure oracle's difference, if that is what names the failure.
fn difference_of(failure: &Failure) -> Option<DifferenceKind> {
    let is_structural = failure.signature.kind == Kind::Changed && !failure.traits.is_of_interface;
    let output =
        (failure.output.as_ref()).filter(|_| is_structural || failure.difference.is_some())?;
    let comparison = structure::compare(&failure.input.to_words().ok()?, output).ok()?;
    Some(comparison.difference?.kind().clone())
}

fn quote(message: &str) -> String {
    let line = one_line(message);
    let line = line.trim_end_matches([':', '.']);
    match line.char_indices().nth(QUOTE_CHARS) {
        Some((end, _)) => format!(
            "{}…",
            line[..end].rsplit_once(' ').map_or(&line[..end], |it| it.0)
        ),
        None => line.to_owned(),
    }
}

impl Title {
    pub(super) fn of(finding: &Finding) -> Self {
        // The features of an unreduced module say nothing of its fault.
        let is_telling = finding.is_reduced() || finding.known.is_some();
        let triggers = Some(&finding.triggers).filter(|_| is_telling);
        Self::of_failure(&finding.failure, stand_in(finding), triggers)
    }

    fn of_failure(failure: &Failure, who: Option<&str>, triggers: Option<&FeatureSet>) -> Self {
        let needs = triggers.map(ranked_needs).unwrap_or_default();
        let is_enough = |it: &Feature| it.is_rare() || flaws().contains(*it);
        let mut title = Self {
            head: who.map_or_else(|| culprit(failure), str::to_owned),
            link: " for ",
            object: "",
            named: if needs.first().is_some_and(is_enough) {
                1
            } else {
                2
            },
            needs,
            tail: None,
            message: quote(&failure.detail),
            is_quoted: true,
            suffix: None,
        };
        let is_text = matches!(failure.input, Module::Text(_));
        let is_ill_formed = || {
            matches!(
                Subject::new(failure.input.clone()).reference,
                Err(Defect::IllFormed(_))
            )
        };
        match failure.kind {
            Kind::Crash | Kind::InvalidOutput if is_text && is_ill_formed() => {
                title.let_through(failure)
            }
            Kind::Crash => title.does("crashes", " on "),
            Kind::Hang => {
                title.does("hangs", " on ");
                title.is_quoted = false;
            }
            Kind::Rejected => title.refuses(failure, is_text),
            Kind::InvalidOutput => title.invalidates(failure),
            Kind::Changed | Kind::WrongResult => title.changes(failure),
        }
        title
    }

    fn does(&mut self, what: &str, link: &'static str) {
        (self.head, self.link) = (format!("{} {what}", self.head), link);
    }

    fn let_through(&mut self, failure: &Failure) {
        let then = match failure.kind {
            Kind::Crash => "crashes on it",
            _ => "writes invalid SPIR-V",
        };
        self.tail = Some(format!("the {} then {then}", self.head.to_lowercase()));
        (self.head, self.link, self.object) =
            ("Verifier accepts".to_owned(), " ", " ill-formed IR");
        self.is_quoted = failure.kind == Kind::Crash;
    }

    fn refuses(&mut self, failure: &Failure, is_text: bool) {
        match (failure.stage(), failure.step.as_deref()) {
            (Stage::Reparse, Some("deserialize")) => {
                self.does("makes IR that cannot be read back", " for ")
            }
            (Stage::Reparse, _) => "Printed IR cannot be read back".clone_into(&mut self.head),
            (Stage::Serialize, _) if !is_text => {
                self.does("refuses the deserializer's output", " for ")
            }
            _ => {
                self.does("refuses", " ");
                self.object = " a valid module";
            }
        }
    }

    fn invalidates(&mut self, failure: &Failure) {
        let said = INVALID_OUTPUTS
            .iter()
            .find(|(words, _)| failure.detail.contains(words));
        match said.filter(|_| !failure.traits.is_unverified) {
            Some((_, deed)) => {
                self.does(deed, " for ");
                self.is_quoted = false;
            }
            None if failure.traits.is_unverified => {
                self.does("breaks", " ");
                self.object = " a valid module";
            }
            None if failure.stage() == Stage::Deserialize => {
                self.does("makes IR that serializes to invalid SPIR-V", " for ")
            }
            None => self.does("writes invalid SPIR-V", " for "),
        }
    }

    fn changes(&mut self, failure: &Failure) {
        let deed = difference_of(failure).as_ref().map(deed);
        self.is_quoted = deed.is_none() && failure.kind == Kind::Changed;
        match (deed, failure.kind) {
            (Some((deed, is_enough)), Kind::Changed) => {
                self.does(&deed, ", given ");
                self.named = if is_enough { 0 } else { self.named };
            }
            (None, Kind::Changed) => self.does("silently changes a module", " with "),
            (deed, _) => {
                self.does("miscompiles", " ");
                self.object = " a module";
                self.tail = deed.map(|(deed, _)| format!("it {deed}"));
                // A behaviour's symptoms are a few fixed phrases, with no holes.
                if self.tail.is_none() {
                    (self.message, self.is_quoted) = (quote(&failure.signature.text), true);
                }
            }
        }
    }

    /// Our own words, which are safe in any markup.
    pub(super) fn sentence(&self) -> String {
        let needs = Vec::from_iter(self.needs.iter().take(self.named).map(|&it| phrase(it)));
        let mut text = match needs.split_first() {
            None => format!("{}{}", self.head, self.object),
            Some((first, [])) => format!("{}{}{first}", self.head, self.link),
            Some((first, rest)) => format!(
                "{}{}{first} with {}",
                self.head,
                self.link,
                rest.join(" and ")
            ),
        };
        text.extend(self.tail.iter().map(|tail| format!("; {tail}")));
        text
    }

    /// What follows the sentence. It may hold any text.
    pub(super) fn quotation(&self) -> Option<String> {
        let message = Some(self.message.clone()).filter(|_| self.is_quoted);
        let parts = Vec::from_iter(
            message
                .into_iter()
                .chain(self.suffix.iter().map(|it| format!("[{it}]"))),
        );
        (!parts.is_empty()).then(|| parts.join(" "))
    }

    /// Says one thing more of itself, or else takes `suffix`.
    fn sharpen(&mut self, may_name_more: bool, suffix: &str) {
        if may_name_more {
            self.named += 1;
        } else {
            self.suffix = Some(suffix.to_owned());
        }
    }
}

impl std::fmt::Display for Title {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.sentence())?;
        self.quotation()
            .iter()
            .try_for_each(|it| write!(f, ": {it}"))
    }
}

/// Of a failure that has not been reduced, so nothing is known of what it needs.
pub(crate) fn title(failure: &Failure) -> String {
    Title::of_failure(failure, None, None).to_string()
}

/// Of a finding on its own. In a campaign's reports it may be longer, to differ from another's.
pub(crate) fn finding_title(finding: &Finding) -> String {
    Title::of(finding).to_string()
}

/// One for each bucket, and no two alike but for ids and numbers.
pub(super) fn distinct_titles(buckets: &[Bucket]) -> Vec<Title> {
    /// More needs than this make a list, and no sentence.
    const MOST_NAMED: usize = 3;
    let mut titles = Vec::from_iter(buckets.iter().map(|it| Title::of(it)));
    for _ in 0..=MOST_NAMED {
        let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, title) in titles.iter().enumerate() {
            let quoted = title.is_quoted.then(|| general(&title.message));
            alike
                .entry((title.sentence(), quoted, title.suffix.clone()))
                .or_default()
                .push(index);
        }
        for members in alike.into_values().filter(|it| it.len() > 1) {
            let count = |key: &dyn Fn(usize) -> String| {
                std::collections::BTreeSet::from_iter(members.iter().map(|&it| key(it))).len()
            };
            let target = |it: usize| buckets[it].target.identity.name.clone();
            let by_target = count(&target) == members.len();
            let by_needs = count(&|it| {
                Vec::from_iter(titles[it].needs.iter().take(MOST_NAMED).map(|it| it.name()))
                    .join(" ")
            }) > 1;
            for &it in &members {
                let suffix = if by_target {
                    target(it)
                } else {
                    buckets[it].id.clone()
                };
                titles[it].sharpen(by_needs, &suffix);
            }
        }
    }
    titles
}

/// The titles of a campaign's buckets, in their order.
pub(crate) fn bucket_titles(buckets: &[Bucket]) -> Vec<String> {
    Vec::from_iter(distinct_titles(buckets).iter().map(Title::to_string))
}
