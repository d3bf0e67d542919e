//! The threads of a campaign: one job a core, and one that shows progress and saves.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Context;
use super::batch::Batch;
use super::board::{Board, Task};
use super::progress::Progress;
use crate::base::error::{Error, Result};
use crate::base::process::{Runner, Supervisor};
use crate::base::{panics, threads};
use crate::judge::GpuShare;
use crate::record::Record;
use crate::triage::{self, DEFAULT_REDUCTION_TIME, Done, GroupKey, Triage};

const REDRAW: Duration = Duration::from_millis(100);
/// The most counted work that a kill can lose.
const SAVE_EVERY: Duration = Duration::from_secs(3);

struct Shared<'a> {
    board: Mutex<Board<'a>>,
    changed: Condvar,
    context: &'a Context<'a>,
    supervisor: &'a Supervisor,
}

pub(super) fn run(
    context: &Context,
    record: Record,
    progress: &Progress,
    supervisor: &Supervisor,
    started: Instant,
) -> Result<Record> {
    let shared = Shared {
        board: Mutex::new(Board::new(context, progress, record, started)),
        changed: Condvar::new(),
        context,
        supervisor,
    };
    let outcome: Result<()> = std::thread::scope(|scope| {
        // The other jobs would wait for ever for the task of one that panicked.
        let job = || {
            let fault = |problem| Err(Error::trouble(format!("harness fault: {problem}")));
            let ended = panics::catch(|| shared.job()).unwrap_or_else(fault);
            ended.inspect_err(|_| supervisor.stop())
        };
        let jobs: Vec<_> = (0..context.plan.jobs)
            .map(|_| threads::spawn(scope, job))
            .collect();
        let watched = shared.watch(progress, || jobs.iter().all(|job| job.is_finished()));
        let watched = watched.inspect_err(|_| supervisor.stop());
        let results: Vec<_> = jobs.into_iter().map(threads::join).collect();
        results.into_iter().chain([watched]).collect()
    });
    let mut board = shared
        .board
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    board.close(!supervisor.is_stopped());
    let saved = board.save();
    outcome.and(saved)?;
    Ok(board.record)
}

impl<'a> Shared<'a> {
    fn board(&self) -> MutexGuard<'_, Board<'a>> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(&self, progress: &Progress, all_done: impl Fn() -> bool) -> Result<()> {
        let mut saved = Instant::now();
        while !all_done() {
            std::thread::sleep(REDRAW);
            let mut board = self.board();
            board.tick();
            progress.show(&board.record);
            if saved.elapsed() >= SAVE_EVERY {
                board.save()?;
                saved = Instant::now();
            }
        }
        Ok(())
    }

    fn job(&self) -> Result<()> {
        let plan = self.context.plan;
        let mut runner = self.supervisor.runner()?;
        let mut gpu = GpuShare::new(plan.driver.as_ref(), plan.gpu);
        while !self.supervisor.is_stopped() {
            let mut board = self.board();
            let (task, cut_off) = (board.next_task(), board.schedule.cut_off());
            let started = Instant::now();
            let done = match task {
                Task::Done => break,
                Task::Wait => {
                    drop(self.changed.wait_timeout(board, REDRAW));
                    continue;
                }
                Task::Cases(positions) => {
                    drop(board);
                    runner.deadline = cut_off.map(|at| at + runner.limits.timeout);
                    Batch::run(positions, self.context, &mut gpu, &mut runner)
                        .and_then(|batch| self.board().hand_in_batch(batch, started.elapsed()))
                }
                Task::Triage { group, task } => {
                    let key = board.record.groups[group].key.clone();
                    drop(board);
                    runner.deadline = None;
                    let owner = self
                        .context
                        .owner_of(&key)
                        .expect("the board hands out only what can be judged");
                    let triage = Triage {
                        judge: owner.judge,
                        known: owner.excuses(),
                        driver: plan.driver.as_ref(),
                        reduction_time: plan.reduction_time.unwrap_or(DEFAULT_REDUCTION_TIME),
                        cut_off,
                    };
                    self.triage(&triage, (group, &key), task, &mut runner)
                }
            };
            self.board().task_ended();
            self.changed.notify_all();
            match done {
                Ok(()) | Err(Error::Interrupted) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn triage(
        &self,
        triage: &Triage,
        (group, key): (usize, &GroupKey),
        task: triage::Task,
        runner: &mut Runner,
    ) -> Result<()> {
        let (started, urgency, case) = (Instant::now(), task.urgency, task.case());
        let mut save = |best: &_| self.context.folder.save_reproducer(best);
        let done = panics::catch(|| triage.run(task, key, &mut save, runner)).unwrap_or_else(
            |problem| {
                self.board().harness_fault(case, &problem);
                Ok(Done::Abandoned)
            },
        )?;
        let mut board = self.board();
        board.schedule.triage_took(urgency, started.elapsed());
        board.hand_in(group, done)
    }
}
