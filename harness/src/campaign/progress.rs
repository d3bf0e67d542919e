//! What a campaign shows while it runs: one live line on a terminal, plain lines in a log.

use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Budget, Plan};
use crate::base::process::Supervisor;
use crate::base::text::{for_terminal, name};
use crate::record::Record;
use crate::report::finding_title;
use crate::triage::Finding;

/// A log gets a line after this long, then after twice as long each time, up to the longest.
const LOG_INTERVALS: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(60));

const REDRAW: Duration = Duration::from_millis(100);

pub(super) struct Progress {
    bar: ProgressBar,
    budget: Budget,
    started: Instant,
    /// When the next plain line is due, and the interval after it.
    next_line: Mutex<(Instant, Duration)>,
}

impl Progress {
    pub(super) fn start(plan: &Plan, record: &Record, folder: &Path) -> Self {
        let length = match plan.budget {
            Budget::Cases(total) => plan.shard.share_of(total),
            Budget::Time(time) => time.as_secs(),
        };
        let style = ProgressStyle::with_template("{bar:20} {elapsed:>4} {wide_msg}")
            .expect("the template is a constant");
        let progress = Self {
            bar: ProgressBar::new(length)
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
            budget: plan.budget,
            started: Instant::now(),
            next_line: Mutex::new((Instant::now() + LOG_INTERVALS.0, LOG_INTERVALS.0)),
        };
        let targets: Vec<String> = record
            .settings
            .targets
            .iter()
            .map(|target| target.identity.to_string())
            .collect();
        let (seed, jobs, folder) = (record.settings.seed, plan.jobs, name(folder.display()));
        progress.say(&format!(
            "seed {seed}, {jobs} jobs, into {folder}: {}",
            targets.join(", ")
        ));
        if record.cases > 0 {
            progress.say(&format!("carrying on after {} cases", record.cases));
        }
        if let Some(driver) = &plan.driver {
            progress.say(&format!("GPU: {}", driver.identity().version));
        }
        for missing in &plan.left_out {
            progress.say(&format!("left out {missing}"));
        }
        progress
    }

    /// A log that cannot be written is no reason to lose a campaign.
    pub(super) fn say(&self, line: &str) {
        let _ = self
            .bar
            .suspend(|| writeln!(std::io::stderr(), "{}", for_terminal(line)));
    }

    pub(super) fn announce(&self, finding: &Finding, folder: &Path) {
        if finding.known.is_some() {
            return;
        }
        let what = if finding.is_harness_fault() {
            "harness fault"
        } else if finding.is_driver_fault {
            "driver fault"
        } else if finding.target.base.is_some() {
            "regression"
        } else {
            "new finding"
        };
        let reproducer = folder.join(finding.reproducer());
        let (title, reproducer) = (finding_title(finding), name(reproducer.display()));
        self.say(&format!("{what}: {title} ({reproducer})"));
    }

    /// Does the work that comes before the first case, which may take a slow tool minutes.
    pub(super) fn while_preparing<T>(
        &self,
        supervisor: &Supervisor,
        work: impl FnOnce() -> T,
    ) -> T {
        let (alive, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                    let line =
                        || format!("preparing, {} runs of the tools so far", supervisor.runs());
                    self.update(0, self.started.elapsed().as_secs_f64(), line);
                }
            });
            let _alive = alive;
            work()
        })
    }

    pub(super) fn show(&self, record: &Record) {
        self.update(record.cases, record.seconds, || {
            format!(
                "{} cases ({:.0}/s), {} round trips compared, {} {}",
                record.cases,
                record.cases as f64 / record.seconds.max(0.1),
                record.compared(),
                record.new_findings(),
                if record.has_base() {
                    "regressions"
                } else {
                    "new findings"
                },
            )
        });
    }

    /// `line` is worked out only if it is shown.
    fn update(&self, cases: u64, seconds: f64, line: impl FnOnce() -> String) {
        if !self.bar.is_hidden() {
            self.bar.set_position(match self.budget {
                Budget::Cases(_) => cases,
                Budget::Time(_) => self.started.elapsed().as_secs(),
            });
            self.bar.set_message(line());
        } else if let Ok(mut next) = self.next_line.lock()
            && Instant::now() >= next.0
        {
            self.say(&format!("{seconds:.0} s: {}", line()));
            let interval = LOG_INTERVALS.1.min(2 * next.1);
            *next = (Instant::now() + interval, interval);
        }
    }
}
