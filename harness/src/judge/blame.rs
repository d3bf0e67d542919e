//! Names the guilty stage and step: the first after which the oracles fail. Where a form cannot be
//! read, and so two could be guilty, it names none.

use spvtrip_oracles::structure;

use super::entry::reference_of_text;
use super::output::Assessment;
use super::walk::Trip;
use super::{Judge, site, trivial_module};
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::model::{
    Defect, Expectation, Failure, Fault, Kind, Module, Reference, Stage, Verdict, completed_words,
    literal_words, parse_one, validity,
};
use crate::tool::{Edge, Form, Job, Outcome, Snapshot};

/// What a module on the way says of the fault at the end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Clean,
    SameFault,
    OtherFault,
    Unreadable,
}

/// The fault that is looked for.
#[derive(Clone, Copy)]
struct Sought<'a> {
    kind: Kind,
    signature: &'a str,
}

/// `None` for text that our parser cannot read, as that of a newer MLIR may be.
fn reference_of(module: &Module) -> Option<Result<Reference, Defect>> {
    match module {
        Module::Binary(words) => Some(Reference::of(words)),
        Module::Text(text) => parse_one(text).is_ok().then(|| reference_of_text(text)),
    }
}

impl Judge {
    /// For a fault that the oracles found at the end of a trip.
    pub(super) fn blame(
        &self,
        trip: &Trip,
        fault: &Fault,
        runner: &mut Runner,
    ) -> Result<(Stage, Option<String>)> {
        if let [edge] = self.suspects(trip, fault)[..] {
            return Ok((edge.stage, edge.step.clone()));
        }
        let job = Job {
            module: trip.input,
            reference: trip.reference.ok(),
        };
        let sought = Sought {
            kind: fault.kind,
            signature: &fault.signature,
        };
        let guilty = self.trace(job, &trip.outputs, sought, None, runner)?;
        Ok(guilty.map_or((Stage::Translate, None), |it| (it.stage, Some(it.step))))
    }

    /// The edges between the last module that is seen to be sound and the first that is not.
    fn suspects(&self, trip: &Trip, fault: &Fault) -> Vec<&Edge> {
        let edges = &self.tool.edges[trip.first_edge..];
        let (last, earlier) = edges.split_last().expect("a tool has an edge");
        let Ok(reference) = trip.reference else {
            return vec![last];
        };
        let sought = Sought {
            kind: fault.kind,
            signature: &fault.signature,
        };
        let mut suspects = Vec::new();
        for (edge, output) in earlier.iter().zip(&trip.outputs) {
            suspects.push(edge);
            let is_guilty = match (&edge.to, trip.outputs.last()) {
                (Form::Dialect(_), _) if self.is_literal_copy(output, reference) => false,
                (Form::Binary | Form::Dialect(_), Some(Module::Binary(end))) => {
                    match reference_of(output) {
                        Some(Ok(ours)) => match self.read(reference, ours.words(), sought) {
                            // Another fault comes first, and may hide this one.
                            Reading::OtherFault => {
                                self.read(&ours, end, sought) != Reading::SameFault
                            }
                            reading => reading == Reading::SameFault,
                        },
                        None | Some(Err(Defect::Undecided(_))) => continue,
                        Some(Err(_)) => true,
                    }
                }
                _ => continue,
            };
            if is_guilty {
                return untrusted(suspects);
            }
            suspects.clear();
        }
        // A compiler owes a valid binary for any source that it accepts.
        if fault.kind == Kind::InvalidOutput
            && matches!(earlier.last().map(|it| &it.to), Some(Form::Source(_)))
        {
            return vec![last];
        }
        suspects.push(last);
        untrusted(suspects)
    }

    /// Whether a text says just what the input does. What a serializer then adds is its own doing.
    fn is_literal_copy(&self, module: &Module, reference: &Reference) -> bool {
        let (Module::Text(text), Expectation::Structure) = (module, self.expectation) else {
            return false;
        };
        let is_same = |words: Vec<u32>| {
            structure::compare(reference.words(), &words).is_ok_and(|it| it.difference.is_none())
                && validity::of_output(&words, reference).is_ok()
        };
        literal_words(text).is_ok_and(is_same)
    }

    fn read(&self, before: &Reference, after: &[u32], sought: Sought) -> Reading {
        // Only an invalid module can make a later pass crash or refuse.
        let wanted = match sought.kind {
            kind if kind.has_output() || !self.has_passes() => kind,
            _ => Kind::InvalidOutput,
        };
        match self.assess(before, after, Some(wanted)) {
            Assessment::Faulty(fault) if fault.signature == sought.signature => Reading::SameFault,
            Assessment::Faulty(_) => Reading::OtherFault,
            Assessment::Other(Verdict::Unproven(_)) if wanted == Kind::WrongResult => {
                Reading::Unreadable
            }
            Assessment::Other(verdict) if verdict.is_sound() => Reading::Clean,
            Assessment::Other(_) => Reading::Unreadable,
        }
    }

    fn read_snapshot(
        &self,
        snapshot: &Snapshot,
        reference: Option<&Reference>,
        sought: Sought,
    ) -> Reading {
        match (&snapshot.outcome, reference) {
            (Outcome::Failed(fault) | Outcome::Unsupported(fault), _) => {
                match fault.signature == sought.signature {
                    true => Reading::SameFault,
                    false => Reading::OtherFault,
                }
            }
            (Outcome::Produced(Module::Binary(words)), Some(reference)) => {
                self.read(reference, words, sought)
            }
            (Outcome::Produced(text), Some(reference)) if self.is_literal_copy(text, reference) => {
                Reading::Clean
            }
            (Outcome::Produced(Module::Text(text)), Some(reference)) => {
                match completed_words(text) {
                    Ok(words) => self.read(reference, &words, sought),
                    Err(_) if parse_one(text).is_ok() => Reading::OtherFault,
                    Err(_) => Reading::Unreadable,
                }
            }
            _ => Reading::Unreadable,
        }
    }

    /// The guilty one of the tool's finer steps, among those of `stage` if that is known.
    fn trace(
        &self,
        job: Job,
        outputs: &[Module],
        sought: Sought,
        stage: Option<Stage>,
        runner: &mut Runner,
    ) -> Result<Option<Snapshot>> {
        let Some(tracer) = &self.tool.tracer else {
            return Ok(None);
        };
        let mut snapshots = tracer.trace(job, outputs, runner)?;
        snapshots.retain(|it| stage.is_none_or(|stage| stage == it.stage));
        let read = |snapshot| self.read_snapshot(snapshot, job.reference, sought);
        let guilty = match &snapshots[..] {
            // The only step of the guilty stage.
            [_] if job.reference.is_none() => Some(0),
            all if self.has_passes() => start_of_damage(all.iter().map(read)),
            all => first_to_show(&Vec::from_iter(all.iter().map(read))),
        };
        Ok(guilty.map(|at| snapshots.swap_remove(at)))
    }

    /// Gives a failure its step, which takes further launches.
    pub(crate) fn place(&self, failure: &mut Failure, runner: &mut Runner) -> Result<()> {
        if failure.step.is_some() || self.tool.tracer.is_none() {
            return Ok(());
        }
        let reference = reference_of(&failure.input).and_then(Result::ok).map(|it| {
            match failure.buffers.clone() {
                Some(buffers) => Reference {
                    baseline: it.baseline.with_lead(buffers),
                    ..it
                },
                None => it,
            }
        });
        let job = Job {
            module: &failure.input,
            reference: reference.as_ref(),
        };
        let outputs = Vec::from_iter(
            failure
                .intermediates
                .iter()
                .map(|it| Module::Text(it.text.clone())),
        );
        let sought = Sought {
            kind: failure.kind,
            signature: &failure.signature.text,
        };
        // A refusal may be of what an earlier stage wrote.
        let stage =
            Some(failure.stage()).filter(|&it| failure.kind.has_output() && it != Stage::Translate);
        failure.step = self
            .trace(job, &outputs, sought, stage, runner)?
            .map(|it| it.step);
        Ok(())
    }

    /// Gives a reduced wrong result the structure oracle's name for it, if the tool keeps the
    /// structure of other modules. That tells its causes apart better than any feature.
    pub(crate) fn name_difference(&self, failure: &mut Failure, runner: &mut Runner) -> Result<()> {
        let (true, Some(output), Ok(input)) = (
            failure.traits.is_wide,
            &failure.output,
            failure.input.to_words(),
        ) else {
            return Ok(());
        };
        if failure.kind != Kind::WrongResult || self.has_passes() {
            return Ok(());
        }
        if self.keeps_structure.get().is_none() {
            let strict = Self::new(self.tool.clone(), Some(Expectation::Structure));
            let _ = (self.keeps_structure)
                .set(strict.quick_verdict(&trivial_module(), runner)?.is_pass());
        }
        let comparison =
            (self.keeps_structure.get() == Some(&true)).then(|| structure::compare(&input, output));
        let difference = comparison.and_then(|it| it.ok()?.difference);
        failure.difference = (difference.filter(|it| !site::is_only_a_hint(it)))
            .map(|it| site::signature_of(&it, &input, output));
        Ok(())
    }
}

fn untrusted(mut edges: Vec<&Edge>) -> Vec<&Edge> {
    if edges.len() > 1 {
        edges.retain(|edge| !edge.is_trusted);
    }
    edges
}

/// Among passes: the first after which the module is never sound again.
fn start_of_damage(
    readings: impl DoubleEndedIterator<Item = Reading> + ExactSizeIterator,
) -> Option<usize> {
    let damaged = readings
        .enumerate()
        .rev()
        .take_while(|(_, it)| *it != Reading::Clean);
    let (first, reading) = damaged.last()?;
    (reading != Reading::Unreadable).then_some(first)
}

/// Among steps that each had sound input: the first with the same fault, or else with any.
fn first_to_show(readings: &[Reading]) -> Option<usize> {
    let first = |wanted| readings.iter().position(|it| *it == wanted);
    let guilty = first(Reading::SameFault).or_else(|| first(Reading::OtherFault))?;
    (!readings[..guilty].contains(&Reading::Unreadable)).then_some(guilty)
}
