//! `spvtrip check`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use spvtrip_oracles::execution::Inputs;

use super::check_line::{Checked, Found, Line};
use super::config::Config;
use super::options::{Consent, Floor, Opened, Targets};
use super::{Status, warn};
use crate::base::error::{Error, Result};
use crate::base::process::{Runner, Supervisor};
use crate::base::{panics, threads};
use crate::files;
use crate::judge::{GpuMode, GpuShare, Judge, KnownHere};
use crate::knowledge::KnownIssue;
use crate::knowledge::case::{buffers_beside, is_flaky_on};
use crate::model::{Failure, Oracle, Subject, Verdict};
use crate::record::DEFAULT_FLOOR;
use crate::targets::Registry;
use crate::triage::Triage;

/// The most files in one launch of a tool.
const BATCH_FILES: usize = 128;
/// Launches in which the input of a flaky case may fail.
const FLAKY_TRIES: usize = 20;
/// Once this many failures with a symptom that names a place were shown to be one known issue,
/// the next are taken to be it.
const SHOWN_ENOUGH: u32 = 3;

#[derive(clap::Args)]
pub(super) struct Args {
    /// .spv, .spvasm and .mlir files, or folders of them
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    targets: Targets,
    /// A JSON file of inputs to run the shaders on, before seeded ones; repeatable
    #[arg(long, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    floor: Floor,
    /// Print one JSON object per file and target
    #[arg(long)]
    json: bool,
}

/// One target's valid modules.
#[derive(Default)]
struct Share {
    judged: usize,
    all: usize,
}

pub(super) fn run(mut args: Args, mut registry: Registry, config: &Config) -> Result<Status> {
    let paths = files::module_paths(&args.paths)?;
    let inputs = args
        .inputs
        .iter()
        .map(|path| crate::knowledge::case::parse_buffers(&files::read_bytes(path)?, path));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let (supervisor, opened) = args
        .targets
        .open(&mut registry, &config.run, Consent::ByName)?;
    let checker = Checker {
        known: opened
            .judges
            .iter()
            .map(|judge| KnownHere::of(judge, &opened.known))
            .collect(),
        shown: Mutex::default(),
        opened: &opened,
        inputs: &inputs,
        gpu: args.targets.gpu(),
        supervisor: &supervisor,
    };
    opened
        .left_out
        .iter()
        .for_each(|missing| warn(format_args!("left out {missing}")));
    let jobs = args.targets.jobs();
    let (mut counts, mut shares) = (
        BTreeMap::<&str, usize>::new(),
        BTreeMap::<String, Share>::new(),
    );
    let (mut status, mut executed) = (Status::NothingNew, 0);
    for wave in paths.chunks(BATCH_FILES.saturating_mul(jobs)) {
        let batches: Vec<&[PathBuf]> = wave.chunks(wave.len().div_ceil(jobs)).collect();
        for lines in threads::map(&batches, jobs, |batch| checker.check(batch)) {
            for line in lines? {
                line.show(args.json)?;
                for module in line.each_module() {
                    *counts.entry(module.verdict).or_default() += 1;
                    let share = shares.entry(line.target.clone()).or_default();
                    share.judged += usize::from(module.is_judged());
                    share.all += usize::from(module.verdict != "invalid-input");
                    executed += usize::from(
                        module.verdict == "pass" && module.checked.contains(&Oracle::Execution),
                    );
                    status = status.max(module.status());
                }
            }
        }
    }
    let totals = Vec::from_iter(
        counts
            .iter()
            .map(|(verdict, count)| format!("{count} {verdict}")),
    );
    warn(format_args!(
        "{} files: {}; {executed} of the passes were executed",
        paths.len(),
        totals.join(", ")
    ));
    // Targets that nobody asked for need not each take the files.
    if !opened.are_named {
        let best = shares
            .into_values()
            .max_by_key(|it| it.judged)
            .unwrap_or_default();
        shares = [("every target".to_owned(), best)].into();
    }
    let floor = usize::from(
        args.floor
            .percent
            .or(config.run.min_compared)
            .unwrap_or(DEFAULT_FLOOR),
    );
    for (target, Share { judged, all }) in shares {
        if judged == 0 || 100 * judged < floor * all {
            warn(format_args!(
                "spvtrip: {target}: {judged} of {all} valid modules were judged: under the {floor}% required"
            ));
            status = status.or_too_little();
        }
    }
    Ok(status)
}

struct Checker<'a> {
    opened: &'a Opened,
    /// One for each judge.
    known: Vec<KnownHere>,
    /// By target and issue: how many failures were shown to be it.
    shown: Mutex<HashMap<(String, String), u32>>,
    inputs: &'a [Inputs],
    gpu: GpuMode,
    supervisor: &'a Supervisor,
}

/// A file's modules with their lines, or why it has none.
type Loaded = Result<Vec<(Option<usize>, Subject)>, Box<Checked>>;

fn load(path: &Path, inputs: &[Inputs]) -> Loaded {
    let read = || -> Result<_> {
        let buffers = buffers_beside(path)?;
        let subject = |module| Subject::new(module).with_buffers(inputs.iter().chain(&buffers));
        let modules = files::read_modules(path)?.into_iter();
        Ok(modules
            .map(|found| (found.line, subject(found.module)))
            .collect())
    };
    match panics::catch(read) {
        Ok(Ok(subjects)) => Ok(subjects),
        Ok(Err(Error::BadFile { path: at, problem })) if at == path => {
            Err(Checked::trouble("invalid-input", problem).into())
        }
        Ok(Err(Error::TooNew { problem, .. })) => {
            Err(Checked::trouble("inconclusive", problem).into())
        }
        Ok(Err(error)) => Err(Checked::trouble("invalid-input", error.to_string()).into()),
        Err(report) => Err(harness_fault(&report).into()),
    }
}

/// The verdict of the first launch that fails, or else of the last.
fn first_failure(judge: &Judge, subject: &Subject, runner: &mut Runner) -> Result<Verdict> {
    for _ in 1..FLAKY_TRIES {
        if let finding @ Verdict::Finding(_) = judge.verdict(subject, runner)? {
            return Ok(finding);
        }
    }
    judge.verdict(subject, runner)
}

fn harness_fault(report: &str) -> Checked {
    Checked::trouble(
        "inconclusive",
        format!("harness fault: {}", report.replace('\n', " ")),
    )
}

impl Checker<'_> {
    /// One line per file and target, by file.
    fn check(&self, paths: &[PathBuf]) -> Result<Vec<Line>> {
        let mut runner = self.supervisor.runner()?;
        let mut gpu = GpuShare::new(self.opened.driver.as_ref(), self.gpu);
        let loaded: Vec<Loaded> = paths.iter().map(|path| load(path, self.inputs)).collect();
        let subjects = Vec::from_iter(
            loaded
                .iter()
                .flatten()
                .flatten()
                .map(|(_, subject)| subject),
        );
        let mut lines = Vec::new();
        for (judge, known) in self.opened.judges.iter().zip(&self.known) {
            // After a panic in an oracle, each module is judged alone, so that it costs only one.
            let together = (subjects.len() > 1)
                .then(|| panics::catch(|| judge.verdicts(&subjects, &mut runner)).ok())
                .flatten()
                .transpose()?;
            let mut verdicts = together.into_iter().flatten();
            for (index, (path, file)) in paths.iter().zip(&loaded).enumerate() {
                let mut modules =
                    Vec::from_iter(file.as_ref().err().map(|checked| (**checked).clone()));
                for (line, subject) in file.iter().flatten() {
                    let first = verdicts
                        .next()
                        .filter(|it| it.failure().is_none() || !judge.tool.shares_processes);
                    let checked = panics::catch(|| {
                        let verdict = match first {
                            _ if is_flaky_on(path, judge.identity()) => {
                                first_failure(judge, subject, &mut runner)?
                            }
                            Some(verdict) => verdict,
                            // Alone, no other module can spoil its result.
                            None => judge.verdict(subject, &mut runner)?,
                        };
                        let verdict = vetted(judge, subject, verdict, &mut runner)?;
                        self.conclude((judge, known), subject, &verdict, &mut gpu, &mut runner)
                    });
                    modules.push(Checked {
                        line: *line,
                        ..checked.unwrap_or_else(|report| Ok(harness_fault(&report)))?
                    });
                }
                lines.push((index, Line::new(path, judge, modules)));
            }
        }
        lines.sort_by_key(|(index, _)| *index);
        Ok(lines.into_iter().map(|(_, line)| line).collect())
    }

    fn conclude(
        &self,
        (judge, known): (&Judge, &KnownHere),
        subject: &Subject,
        verdict: &Verdict,
        gpu: &mut GpuShare,
        runner: &mut Runner,
    ) -> Result<Checked> {
        let mut checked = Checked::of(verdict);
        if let Verdict::Finding(failure) | Verdict::Inherited(failure) = verdict {
            let driver = self.opened.driver.as_ref();
            checked.finding = Some(Found::of(
                failure,
                self.known_issue(judge, known, failure, runner)?,
                driver.map_or(Ok(None), |driver| driver.confirms(failure, runner))?,
            ));
        }
        let on_gpu = gpu.offer(subject, verdict, runner)?;
        if checked.checked.contains(&Oracle::Execution)
            && on_gpu.as_ref().is_some_and(Verdict::is_pass)
        {
            checked.checked.push(Oracle::Gpu);
        }
        let driver_fault = on_gpu.as_ref().and_then(Verdict::failure);
        checked.driver_fault =
            driver_fault.map(|fault| format!("{}: {}", fault.kind, fault.detail));
        Ok(checked)
    }

    fn known_issue(
        &self,
        judge: &Judge,
        known: &KnownHere,
        failure: &Failure,
        runner: &mut Runner,
    ) -> Result<Option<String>> {
        let shown = || self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        let key = |issue: &KnownIssue| (judge.name().to_owned(), issue.name.clone());
        let is_trusted = |issue: &KnownIssue| {
            !failure.traits.is_wide && shown().get(&key(issue)) >= Some(&SHOWN_ENOUGH)
        };
        let triage = Triage::alone(judge, judge.base.is_none().then_some(known));
        let issue = triage.known_issue(failure, &is_trusted, runner)?;
        issue.inspect(|issue| *shown().entry(key(issue)).or_default() += 1);
        Ok(issue.map(|issue| issue.name.clone()))
    }
}

/// A finding stands if the newest validator accepts its input, and a base build keeps passing it.
fn vetted(
    judge: &Judge,
    subject: &Subject,
    verdict: Verdict,
    runner: &mut Runner,
) -> Result<Verdict> {
    let Verdict::Finding(mut failure) = verdict else {
        return Ok(verdict);
    };
    if let Some(defect) = judge.objection(subject, &failure) {
        return Ok(defect.verdict());
    }
    judge.place(&mut failure, runner)?;
    Ok(match judge.is_regression(&failure, runner)? {
        true => Verdict::Finding(failure),
        false => Verdict::Inherited(failure),
    })
}
