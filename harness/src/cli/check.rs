//! `spvtrip check`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::options::{Opened, Targets};
use super::{Status, print, warn};
use crate::error::{Error, Result};
use crate::gpu::{GpuMode, GpuShare};
use crate::judge::{Judge, Subject};
use crate::knowledge::case::{buffers_beside, is_flaky_on};
use crate::process::{Runner, Supervisor};
use crate::target::Registry;
use crate::verdict::{Kind, Stage, Verdict};
use crate::{files, panics, threads};

/// The most files in one launch of a tool.
const BATCH_FILES: usize = 128;

#[derive(clap::Args)]
pub(super) struct Args {
    /// .spv, .spvasm and .mlir files, or folders of them
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    targets: Targets,
    /// Print one JSON object per file and target
    #[arg(long)]
    json: bool,
}

/// The verdict on one module.
#[derive(Clone, Default, Serialize)]
struct Checked {
    /// Where the module starts, in a file with several.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    verdict: &'static str,
    #[serde(flatten)]
    finding: Option<Found>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    driver_fault: Option<String>,
    /// The file could not be read, or spvtrip failed on it.
    #[serde(skip)]
    is_trouble: bool,
}

#[derive(Clone, Serialize)]
struct Found {
    kind: Kind,
    stage: Stage,
    signature: String,
    known: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    known_issue: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu_confirms: Option<bool>,
    /// The buffers on which the results differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<spvtrip_oracles::execution::Inputs>,
}

impl Checked {
    fn trouble(verdict: &'static str, detail: String) -> Self {
        Self {
            verdict,
            detail: Some(detail),
            is_trouble: true,
            ..Self::default()
        }
    }

    fn is_news(&self) -> bool {
        self.finding.as_ref().is_some_and(|found| !found.known)
    }

    /// Of a file's modules, the one with the highest speaks for the file.
    fn gravity(&self) -> impl Ord + use<> {
        (
            self.is_news(),
            self.finding.is_some(),
            self.verdict != "pass",
        )
    }

    fn describe(&self, file: &str, target: &str) -> String {
        let place = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let mut text = format!("{file}{place}: {target}: {}", self.verdict);
        if let Some(found) = &self.finding {
            let known = found
                .known_issue
                .as_ref()
                .map(|issue| format!(", known as {issue}"))
                .unwrap_or_default();
            text += &format!(" ({} at {}{known})", found.kind, found.stage);
        }
        text.extend(self.detail.iter().map(|detail| format!(": {detail}")));
        text.extend(
            self.driver_fault
                .iter()
                .map(|fault| format!(" [driver fault: {fault}]")),
        );
        text
    }
}

#[derive(Serialize)]
struct Line {
    file: String,
    target: String,
    #[serde(flatten)]
    gravest: Checked,
    /// Only for a file with several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    modules: Vec<Checked>,
}

impl Line {
    fn new(path: &Path, judge: &Judge, mut modules: Vec<Checked>) -> Self {
        let gravest = modules
            .iter()
            .rev()
            .max_by_key(|module| module.gravity())
            .cloned()
            .unwrap_or_default();
        if modules.len() == 1 {
            modules.clear();
        }
        Self {
            file: path.display().to_string(),
            target: judge.name().to_owned(),
            gravest,
            modules,
        }
    }

    fn each_module(&self) -> &[Checked] {
        if self.modules.is_empty() {
            std::slice::from_ref(&self.gravest)
        } else {
            &self.modules
        }
    }
}

pub(super) fn run(mut args: Args, registry: Registry) -> Result<Status> {
    args.targets.fill_from(&registry.config.run);
    let paths = files::module_paths(&args.paths)?;
    let supervisor = args.targets.judging.supervisor()?;
    let opened = args.targets.open(registry, &supervisor)?;
    opened
        .left_out
        .iter()
        .for_each(|missing| warn(format_args!("left out {missing}")));
    let checker = Checker {
        opened: &opened,
        gpu: args.targets.gpu(),
        supervisor: &supervisor,
    };
    let jobs = args.targets.jobs();
    let (mut counts, mut status) = (BTreeMap::<&str, usize>::new(), Status::NothingNew);
    for wave in paths.chunks(BATCH_FILES.saturating_mul(jobs)) {
        let batches: Vec<&[PathBuf]> = wave.chunks(wave.len().div_ceil(jobs)).collect();
        for lines in threads::map(&batches, jobs, |batch| checker.check(batch)) {
            for line in lines? {
                show(&line, args.json)?;
                for module in line.each_module() {
                    *counts.entry(module.verdict).or_default() += 1;
                    status = status.max(if module.is_trouble {
                        Status::Trouble
                    } else if module.is_news() {
                        Status::News
                    } else {
                        Status::NothingNew
                    });
                }
            }
        }
    }
    let totals: Vec<String> = counts
        .iter()
        .map(|(verdict, count)| format!("{count} {verdict}"))
        .collect();
    warn(format_args!("{} files: {}", paths.len(), totals.join(", ")));
    let judged_nothing = counts.keys().all(|verdict| *verdict == "invalid-input");
    Ok(if judged_nothing {
        Status::Trouble
    } else {
        status
    })
}

fn show(line: &Line, json: bool) -> Result<()> {
    if !json {
        return line
            .each_module()
            .iter()
            .try_for_each(|module| print(module.describe(&line.file, &line.target)));
    }
    if line.gravest.is_trouble {
        warn(line.gravest.describe(&line.file, &line.target));
    }
    print(serde_json::to_string(line).expect("a line has only plain fields"))
}

struct Checker<'a> {
    opened: &'a Opened,
    gpu: GpuMode,
    supervisor: &'a Supervisor,
}

/// A file's modules with their lines, or why it has none.
type Loaded = Result<Vec<(Option<usize>, Subject)>, Box<Checked>>;

fn load(path: &Path) -> Loaded {
    let read = || -> Result<_> {
        let buffers = buffers_beside(path)?;
        let modules = files::read_modules(path)?.into_iter();
        Ok(modules
            .map(|found| {
                (
                    found.line,
                    Subject::new(found.module).with_buffers(buffers.as_ref()),
                )
            })
            .collect())
    };
    match panics::catch(read) {
        Ok(Ok(subjects)) => Ok(subjects),
        Ok(Err(Error::BadFile { path: at, problem })) if at == path => {
            Err(Checked::trouble("invalid-input", problem).into())
        }
        Ok(Err(error)) => Err(Checked::trouble("invalid-input", error.to_string()).into()),
        Err(report) => Err(harness_fault(&report).into()),
    }
}

/// The verdict of the first launch that fails, or else of the last.
fn first_failure(judge: &Judge, subject: &Subject, runner: &mut Runner) -> Result<Verdict> {
    const TRIES: usize = 20;
    for _ in 1..TRIES {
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
        let loaded: Vec<Loaded> = paths.iter().map(|path| load(path)).collect();
        let subjects: Vec<&Subject> = loaded
            .iter()
            .flatten()
            .flatten()
            .map(|(_, subject)| subject)
            .collect();
        let mut lines = Vec::new();
        for judge in &self.opened.judges {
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
                    let first = verdicts.next().filter(|verdict| {
                        verdict.failure().is_none() || !judge.tool.shares_processes()
                    });
                    let checked = panics::catch(|| {
                        let verdict = match first {
                            _ if is_flaky_on(path, judge.tool.identity()) => {
                                first_failure(judge, subject, &mut runner)?
                            }
                            Some(verdict) => verdict,
                            // Alone, no other module can spoil its result.
                            None => judge.verdict(subject, &mut runner)?,
                        };
                        self.conclude(judge, subject, verdict, &mut gpu, &mut runner)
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
        judge: &Judge,
        subject: &Subject,
        verdict: Verdict,
        gpu: &mut GpuShare,
        runner: &mut Runner,
    ) -> Result<Checked> {
        let mut checked = Checked {
            verdict: verdict.name(),
            detail: verdict.detail().map(str::to_owned),
            ..Checked::default()
        };
        if let Verdict::Pass(passed) = &verdict {
            checked.notes.clone_from(&passed.notes);
        }
        if let Some(failure) = verdict.failure() {
            let issue = self.opened.known.explaining(
                judge.tool.identity(),
                &failure.signature,
                &failure.input.features(),
            );
            checked.finding = Some(Found {
                kind: failure.kind,
                stage: failure.stage(),
                signature: failure.signature.text.clone(),
                known: issue.is_some(),
                known_issue: issue.map(|issue| issue.name.clone()),
                gpu_confirms: self
                    .opened
                    .driver
                    .as_ref()
                    .map_or(Ok(None), |driver| driver.confirms(failure, runner))?,
                input: failure.buffers.clone(),
            });
        }
        let on_gpu = gpu.offer(subject, &verdict, runner)?;
        checked.driver_fault = on_gpu
            .as_ref()
            .and_then(Verdict::failure)
            .map(|fault| format!("{}: {}", fault.kind, fault.detail));
        Ok(checked)
    }
}
