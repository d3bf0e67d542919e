//! A target against its base build: only what the base handles and the target does not is a finding.

use spvtrip_oracles::structure::Note;

use super::{Focus, Judge};
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::base::text::one_line;
use crate::model::{Failure, Fault, Kind, Passed, Stage, Subject, Verdict};

/// Were both builds alike, each failure would be as likely the base's as the target's. So this many
/// in a row on the target's side come by chance once in 65,536 times.
const FAILURES_OF_A_REGRESSION: u32 = 16;
/// Each launch of a hang takes the whole time limit.
const HANGS_OF_A_REGRESSION: u32 = 2;
/// Enough to see a fault that shows in one launch of five.
const MOST_ROUNDS: u32 = 120;

pub(super) fn set_against(
    base: &Judge,
    subjects: &[&Subject],
    mut verdicts: Vec<Option<Verdict>>,
    focus: Option<Focus>,
    runner: &mut Runner,
) -> Result<Vec<Option<Verdict>>> {
    let matters = |verdict: &Verdict| match verdict {
        Verdict::Finding(it) | Verdict::Unsupported(it) => {
            focus.is_none_or(|focus| *focus.signature == it.signature)
        }
        Verdict::Pass(passed) => focus.is_none() || !passed.notes.is_empty(),
        _ => false,
    };
    let (subjects, asked): (Vec<&Subject>, Vec<&mut Option<Verdict>>) =
        (subjects.iter().zip(&mut verdicts))
            .filter(|(_, verdict)| verdict.as_ref().is_some_and(matters))
            .unzip();
    let of_base = base.own_verdicts(&subjects, None, runner)?;
    for ((ours, theirs), subject) in asked.into_iter().zip(of_base).zip(subjects) {
        *ours = (ours.take().zip(theirs)).map(|(ours, theirs)| beside(ours, theirs, subject));
    }
    Ok(verdicts)
}

fn beside(ours: Verdict, base: Verdict, subject: &Subject) -> Verdict {
    // A base whose results were not compared may have the same wrong result. It is right to
    // refuse ill-formed text.
    let is_handled = |failure: &Failure| match &base {
        Verdict::Unproven(_) => failure.signature.kind != Kind::WrongResult,
        Verdict::InvalidInput(_) => subject.reference.is_err(),
        verdict => verdict.is_pass(),
    };
    match (ours, &base) {
        (Verdict::Finding(failure), _) if !is_handled(&failure) => Verdict::Inherited(failure),
        (Verdict::Unsupported(mut refusal), _) if is_handled(&refusal) => {
            refusal.traits.is_admitted = true;
            Verdict::Finding(refusal)
        }
        (Verdict::Pass(ours), Verdict::Pass(theirs)) => match newly_lost(&ours, theirs) {
            Some(fault) => Verdict::from(Failure {
                output: Some(ours.output),
                ..fault.at(Stage::Translate, &subject.input)
            }),
            None => Verdict::Pass(ours),
        },
        (Verdict::Pass(passed), Verdict::Finding(failure) | Verdict::Unsupported(failure)) => {
            Verdict::Pass(Passed {
                repairs: Some(failure.signature.clone()),
                ..passed
            })
        }
        (ours, _) => ours,
    }
}

/// The signature of a note that is a loss, and how much is lost.
pub(crate) fn loss(note: &Note) -> Option<(&'static str, usize)> {
    match *note {
        Note::NamesLost { count, .. } => Some(("debug names lost", count)),
        Note::LinesLost { count } => Some(("source positions lost", count)),
        Note::DebugInstructionsLost { count } => Some(("debug instructions lost", count)),
        _ => None,
    }
}

/// Debug information of which the target loses more than the base does.
fn newly_lost(ours: &Passed, base: &Passed) -> Option<Fault> {
    let is_new = |&(what, count): &(&str, usize)| {
        !base
            .notes
            .iter()
            .filter_map(loss)
            .any(|it| it.0 == what && it.1 >= count)
    };
    let (note, what) =
        (ours.notes.iter()).find_map(|note| Some((note, loss(note).filter(is_new)?.0)))?;
    let line = one_line(&note.to_string());
    let mut fault = Fault::new(Kind::Changed, what.to_owned(), line.clone(), line);
    fault.traits.is_lost_debug_information = true;
    Some(fault)
}

impl Judge {
    /// Whether the base keeps passing while the target keeps failing, in plain launches of both.
    /// One pair of launches shows nothing of a tool that fails at random. True without a base.
    pub(crate) fn is_regression(&self, failure: &Failure, runner: &mut Runner) -> Result<bool> {
        if self.base.is_none() {
            return Ok(true);
        }
        let subject = Subject::new(failure.input.clone()).with_buffers(&failure.buffers);
        let mut wanted = match failure.kind {
            Kind::Hang => HANGS_OF_A_REGRESSION,
            _ => FAILURES_OF_A_REGRESSION,
        };
        let mut rounds = 0..MOST_ROUNDS;
        while let Some(round) = rounds.next().filter(|_| wanted > 0) {
            let verdict =
                runner.without_forks(|runner| self.focused_verdicts(&[&subject], None, runner))?;
            match verdict.into_iter().flatten().next() {
                Some(Verdict::Finding(_)) => wanted -= 1,
                // At this rate the rounds would not be enough.
                Some(Verdict::Pass(Passed { repairs: None, .. }) | Verdict::Unproven(_))
                    if round < 16 + 8 * (FAILURES_OF_A_REGRESSION - wanted) => {}
                _ => break,
            }
        }
        Ok(wanted == 0)
    }
}
