//! The one walker: it takes modules along a tool's edges, and judges where each trip ends.

use spvtrip_generators::flaws;
use spvtrip_oracles::validator;

use super::output::{self, Assessment};
use super::{Focus, Judge};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::base::text::one_line;
use crate::model::{
    Defect, Failure, Fault, Intermediate, Kind, Module, Reference, Stage, Verdict, completed_words,
};
use crate::tool::{Adapter, Edge, Enough, Form, Job, NEVER_ENOUGH, Outcome};

/// What the validator says of a module that is merely a fragment, as most lit tests are.
const SIGNS_OF_A_FRAGMENT: [&str; 4] = [
    "No OpEntryPoint instruction",
    "requires one of these",
    "capability",
    "extension",
];
/// An edge is run again this often if its programs were moved meanwhile.
const MOST_DISTURBANCES: usize = 5;

/// One module on its way.
pub(super) struct Trip<'a> {
    pub(super) input: &'a Module,
    pub(super) reference: Result<&'a Reference, &'a Defect>,
    pub(super) first_edge: usize,
    /// What each edge from the first on has given.
    pub(super) outputs: Vec<Module>,
    /// `None` also if it was dropped for the sake of a focus.
    pub(super) verdict: Option<Verdict>,
    /// The tool's parser or verifier refuses the text that we gave it.
    pub(super) is_unread: bool,
    is_over: bool,
}

impl<'a> Trip<'a> {
    pub(super) fn new(
        input: &'a Module,
        reference: Result<&'a Reference, &'a Defect>,
        first_edge: usize,
    ) -> Self {
        Self {
            input,
            reference,
            first_edge,
            outputs: Vec::new(),
            verdict: None,
            is_unread: false,
            is_over: false,
        }
    }

    /// For the edge with this number, which the trip has reached.
    fn job(&self, edge: usize) -> Job<'_> {
        let before = (edge - self.first_edge).checked_sub(1);
        Job {
            module: before.map_or(self.input, |at| &self.outputs[at]),
            reference: self.reference.ok(),
        }
    }
}

impl Focus<'_> {
    /// Reading text is part of serializing it, so a fault of the reparse stage shows there too.
    fn is_at(self, stage: Stage) -> bool {
        let wanted = self.signature.stage;
        wanted == stage || (wanted, stage) == (Stage::Reparse, Stage::Serialize)
    }

    fn is_shown_by(self, outcome: &Outcome, stage: Stage) -> bool {
        let is_it = |fault: &Fault| fault.signature_at(self.signature.stage) == *self.signature;
        self.is_at(stage) && outcome.fault().is_some_and(is_it)
    }
}

impl Judge {
    pub(super) fn walk(
        &self,
        trips: &mut [Trip],
        focus: Option<Focus>,
        runner: &mut Runner,
    ) -> Result<()> {
        for (number, edge) in self.tool.edges.iter().enumerate() {
            let is_here = |trip: &&mut Trip| !trip.is_over && trip.first_edge <= number;
            let mut here = Vec::from_iter(trips.iter_mut().filter(is_here));
            let jobs = Vec::from_iter(here.iter().map(|trip| trip.job(number)));
            let is_wanted_death = |outcome: &Outcome| {
                outcome.refusal().is_none()
                    && focus.is_some_and(|it| it.is_shown_by(outcome, edge.stage))
            };
            let outcomes = self.run(&*edge.adapter, &jobs, &is_wanted_death, runner)?;
            let later = &self.tool.edges[number + 1..];
            // A fault that leaves no output would have shown by now.
            let is_far_enough = focus.is_some_and(|focus| {
                !focus.kind.has_output() && !later.iter().any(|edge| focus.is_at(edge.stage))
            });
            for (trip, outcome) in here.iter_mut().zip(outcomes) {
                runner.check_interrupt()?;
                trip.is_over = true;
                trip.verdict = match outcome {
                    Outcome::Produced(_) | Outcome::Ran(_) if is_far_enough => None,
                    Outcome::Produced(output) => {
                        trip.outputs.push(output);
                        trip.is_over = later.is_empty();
                        trip.is_over
                            .then(|| self.conclude(trip, focus, runner))
                            .transpose()?
                    }
                    Outcome::Ran(results) => {
                        let assessment = trip.reference.map(|it| output::of_results(it, &results));
                        assessment
                            .ok()
                            .map(|it| self.verdict_of(it, trip, runner))
                            .transpose()?
                    }
                    Outcome::Failed(fault) => Some(self.stopped(trip, number, *fault, false)),
                    Outcome::Unsupported(fault) => Some(self.stopped(trip, number, *fault, true)),
                    Outcome::Inconclusive(why) => Some(Verdict::Inconclusive(why)),
                    Outcome::NotRun => None,
                };
            }
            self.check_reading(number, &mut here, focus, runner)?;
        }
        for trip in trips {
            trip.verdict = trip
                .verdict
                .take()
                .map(|verdict| allow_for_defect(verdict, trip.reference));
        }
        Ok(())
    }

    fn run(
        &self,
        adapter: &dyn Adapter,
        jobs: &[Job],
        enough: Enough,
        runner: &mut Runner,
    ) -> Result<Vec<Outcome>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        for _ in 0..MOST_DISTURBANCES {
            let (before, outcomes) = (
                self.tool.build.disturbances()?,
                adapter.run(jobs, enough, runner)?,
            );
            if self.tool.build.disturbances()? == before {
                return Ok(outcomes);
            }
        }
        Err(Error::trouble(format!(
            "the programs of {} keep being moved",
            self.name()
        )))
    }

    /// The verdict on a trip that an edge gave no output for.
    fn stopped(&self, trip: &Trip, number: usize, mut fault: Fault, is_admitted: bool) -> Verdict {
        fault.traits.stopped_edge = Some(number);
        let edge = &self.tool.edges[number];
        let author = (number.checked_sub(1).map(|before| &self.tool.edges[before]))
            .filter(|author| edge.is_trusted && !author.is_trusted && !is_admitted);
        let (guilty, fault) = match (author, fault.kind) {
            (Some(author), Kind::Rejected) => (author, fault.unverified()),
            (Some(author), Kind::InvalidOutput) => (author, fault),
            _ => (edge, fault),
        };
        let failure = Box::new(self.failure(trip, fault, guilty.stage, guilty.step.clone()));
        match is_admitted {
            true => Verdict::Unsupported(failure),
            false => Verdict::Finding(failure),
        }
    }

    fn failure(&self, trip: &Trip, fault: Fault, stage: Stage, step: Option<String>) -> Failure {
        let written = self.tool.edges[trip.first_edge..].iter().zip(&trip.outputs);
        let kept = |(edge, output): (&Edge, &Module)| {
            let Module::Text(text) = output else {
                return None;
            };
            let stem = match (&edge.to, edge.stage) {
                (Form::Dialect(_), Stage::Deserialize) => "deserialized",
                (Form::Dialect(_), _) => "output",
                _ => edge.step.as_deref().unwrap_or("output"),
            };
            let shader = trip.reference.map_or(&[][..], Reference::words);
            Some(Intermediate {
                file: format!(
                    "{stem}.{}",
                    crate::model::fill_in(edge.to.extension()?, shader)
                ),
                text: text.clone(),
            })
        };
        Failure {
            step,
            intermediates: written.filter_map(kept).collect(),
            ..fault.at(stage, trip.input)
        }
    }

    /// The verdict on a trip that came to its end.
    fn conclude(&self, trip: &Trip, focus: Option<Focus>, runner: &mut Runner) -> Result<Verdict> {
        let output = match binary_of(trip.outputs.last().expect("an edge has just given it")) {
            Ok(output) => output,
            Err(why) => return Ok(Verdict::Inconclusive(why)),
        };
        let assessment = match trip.reference {
            Ok(reference) => self.assess(reference, &output, focus.map(|focus| focus.kind)),
            // The target's verifier let ill-formed text through, so its serializer owed a valid binary.
            Err(defect) => match validator::environment_of(&output) {
                Err(invalid)
                    if matches!(defect, Defect::IllFormed(_))
                        && !SIGNS_OF_A_FRAGMENT
                            .iter()
                            .any(|sign| invalid.message.contains(sign)) =>
                {
                    Assessment::Faulty(Box::new(output::invalid_output(&invalid.message)))
                }
                _ => return Ok(defect.verdict()),
            },
        };
        let mut verdict = self.verdict_of(assessment, trip, runner)?;
        if let Verdict::Finding(failure) = &mut verdict {
            failure.output = Some(output);
        }
        Ok(verdict)
    }

    fn verdict_of(
        &self,
        assessment: Assessment,
        trip: &Trip,
        runner: &mut Runner,
    ) -> Result<Verdict> {
        Ok(match assessment {
            Assessment::Faulty(fault) => {
                let (stage, step) = self.blame(trip, &fault, runner)?;
                self.failure(trip, *fault, stage, step).into()
            }
            Assessment::Other(verdict) => verdict,
        })
    }

    /// Has the edge's reader try the text of the trips that failed there. If that fails too, the
    /// edge is not to blame.
    fn check_reading(
        &self,
        number: usize,
        trips: &mut [&mut Trip],
        focus: Option<Focus>,
        runner: &mut Runner,
    ) -> Result<()> {
        let edge = &self.tool.edges[number];
        let Some(reader) = &edge.reader else {
            return Ok(());
        };
        let serializes = edge.to == Form::Binary;
        let is_suspect = |trip: &&mut &mut Trip| match &trip.verdict {
            Some(Verdict::Finding(it) | Verdict::Unsupported(it)) => {
                let is_wanted = focus.is_none_or(|focus| focus.signature.text == it.signature.text);
                // Text that was verified before a pass, or that was serialized, has been read.
                is_wanted && !it.traits.is_unverified && !(serializes && it.kind.has_output())
            }
            _ => false,
        };
        let suspects = Vec::from_iter(trips.iter_mut().filter(is_suspect));
        // The same message comes from the same stage, and no other message matters.
        if let (Some(focus), true) = (focus, serializes) {
            let unread = suspects
                .into_iter()
                .filter(|_| focus.signature.stage == Stage::Reparse);
            unread.for_each(|trip| lay_to_reparse(trip));
            return Ok(());
        }
        let jobs = Vec::from_iter(suspects.iter().map(|trip| trip.job(number)));
        let outcomes = self.run(&**reader, &jobs, NEVER_ENOUGH, runner)?;
        for (trip, outcome) in suspects.into_iter().zip(outcomes) {
            let is_ours = trip.first_edge == number || self.tool.edges[number - 1].is_trusted;
            let fault = match (&outcome, trip.reference) {
                (Outcome::Produced(text), Ok(reference)) if edge.to.syntax().is_some() => {
                    binary_of(text)
                        .ok()
                        .and_then(|words| self.assess(reference, &words, None).fault())
                }
                _ => outcome.fault().cloned(),
            };
            match fault {
                None => {}
                Some(_) if !is_ours => lay_to_reparse(trip),
                Some(mut refusal) if refusal.kind == Kind::Rejected => {
                    for text in [&mut refusal.signature, &mut refusal.detail] {
                        text.insert_str(0, "its parser or verifier refuses the text: ");
                    }
                    trip.is_unread = true;
                    trip.verdict = Some(Verdict::Unsupported(Box::new(
                        refusal.at(edge.stage, trip.input),
                    )));
                }
                // A parser that crashes is a fault of the program that serializes, but of no pass.
                Some(_) if serializes => {}
                Some(fault) => {
                    let why = format!("it fails with no pass too: {}", fault.detail);
                    trip.verdict = Some(Verdict::Inconclusive(why));
                }
            }
        }
        Ok(())
    }
}

/// A tool that cannot read what it wrote has a fault, whatever its words are.
fn lay_to_reparse(trip: &mut Trip) {
    if let Some(Verdict::Finding(mut failure) | Verdict::Unsupported(mut failure)) =
        trip.verdict.take()
    {
        (failure.signature.stage, failure.step) = (Stage::Reparse, None);
        trip.verdict = Some(Verdict::Finding(failure));
    }
}

/// The binary that the oracles judge: the output itself, or our serializer's of a pass's text.
fn binary_of(output: &Module) -> Result<Vec<u32>, String> {
    match output {
        Module::Binary(words) => Ok(words.clone()),
        Module::Text(text) => completed_words(text)
            .map_err(|error| one_line(&format!("spvtrip cannot serialize the output: {error}"))),
    }
}

/// A tool is right to refuse a module that is no fair test, and wrong to crash on it or let it through.
fn allow_for_defect(verdict: Verdict, reference: Result<&Reference, &Defect>) -> Verdict {
    match (verdict, reference) {
        (verdict, Ok(_)) => verdict,
        (Verdict::Finding(mut failure), Err(_)) if failure.kind != Kind::Rejected => {
            // One flaw that a verifier lets through breaks a serializer in many ways.
            if let Some(flaw) = failure
                .input
                .features()
                .intersection(&flaws())
                .iter()
                .next()
            {
                failure.signature.text = format!("ill-formed text is let through: {flaw}");
                failure.traits.is_wide = false;
            }
            Verdict::Finding(failure)
        }
        (_, Err(defect)) => defect.verdict(),
    }
}
