//! What the jobs of a campaign share: they take tasks from it, and hand results in.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::Context;
use super::batch::{Batch, Culprit};
use super::progress::Progress;
use super::schedule::Schedule;
use super::state::{HarnessFault, State};
use crate::diagnostics::one_line;
use crate::error::Result;
use crate::triage::{Change, Errand, Group, GroupKey, Hit, Outcome, Urgency};

pub(super) enum Task {
    Cases(Range<u64>),
    Triage {
        group: usize,
        errand: Box<Errand>,
    },
    /// Another job's result may still make work.
    Wait,
    Done,
}

pub(super) struct Board<'a> {
    context: &'a Context<'a>,
    progress: &'a Progress,
    pub(super) state: State,
    pub(super) schedule: Schedule,
    /// Batches are counted in order, so that `state.cases` is all that a later run needs to carry on.
    early: BTreeMap<u64, Batch>,
    tasks_out: usize,
    started: Instant,
    seconds_before: f64,
}

impl<'a> Board<'a> {
    pub(super) fn new(
        context: &'a Context,
        progress: &'a Progress,
        state: State,
        started: Instant,
    ) -> Self {
        let plan = context.plan;
        Self {
            context,
            progress,
            schedule: Schedule::new(plan.budget, plan.shard, state.cases, plan.jobs, started),
            early: BTreeMap::new(),
            tasks_out: 0,
            started,
            seconds_before: state.seconds,
            state,
        }
    }

    pub(super) fn next_task(&mut self) -> Task {
        let reduces = self.context.plan.reduction_time.is_some();
        let wanting: Vec<(Urgency, usize)> = (self.state.groups.iter().enumerate())
            .filter(|(_, group)| self.context.judge_of(&group.key).is_some())
            .filter_map(|(index, group)| Some((group.urgency(reduces)?, index)))
            .collect();
        let backlog = wanting
            .iter()
            .filter(|(urgency, _)| *urgency == Urgency::ReduceNew)
            .count();
        let task = match wanting.into_iter().min() {
            Some((urgency, group)) if self.schedule.allows(urgency, backlog) => Task::Triage {
                group,
                errand: Box::new(self.state.groups[group].take_errand(reduces)),
            },
            _ if self.schedule.has_cases_left() => Task::Cases(self.schedule.next_batch()),
            _ if self.tasks_out > 0 => return Task::Wait,
            _ => return Task::Done,
        };
        self.tasks_out += 1;
        task
    }

    pub(super) fn task_ended(&mut self) {
        self.tasks_out -= 1;
    }

    pub(super) fn hand_in_batch(&mut self, batch: Batch, took: Duration) -> Result<()> {
        self.schedule
            .batch_took(batch.positions.end - batch.positions.start, took);
        self.early.insert(batch.positions.start, batch);
        while let Some(batch) = self.early.remove(&self.state.cases) {
            self.count(batch)?;
        }
        Ok(())
    }

    fn count(&mut self, batch: Batch) -> Result<()> {
        self.tick();
        self.state.cases = batch.positions.end;
        for (sum, tally) in self.state.tallies.iter_mut().zip(&batch.tallies) {
            sum.add(tally);
        }
        self.state.gpu.verdicts.add(&batch.gpu);
        for (culprit, hit) in batch.hits {
            let key = self.key_of(culprit, &hit);
            self.file(key, hit);
        }
        for (case, defect) in batch.defects {
            self.harness_fault(case, &defect.problem);
            if let (Some(module), true) = (
                defect.module,
                self.state
                    .harness_faults
                    .iter()
                    .any(|fault| fault.case == case),
            ) {
                self.context.folder.save_harness_fault(case, &module)?;
            }
        }
        Ok(())
    }

    pub(super) fn harness_fault(&mut self, case: u64, problem: &str) {
        self.state.harness_fault_count += 1;
        if self.state.harness_faults.len() < State::LISTED_HARNESS_FAULTS {
            let problem = one_line(&problem.replace('\n', " "));
            self.progress
                .say(&format!("harness fault in case {case}: {problem}"));
            self.state
                .harness_faults
                .push(HarnessFault { case, problem });
        }
    }

    fn key_of(&self, culprit: Culprit, hit: &Hit) -> GroupKey {
        let (judge, is_driver_fault) = match (culprit, &self.context.driver) {
            (Culprit::Target(index), _) => (&self.context.plan.judges[index], false),
            (Culprit::Driver, driver) => (
                driver.as_ref().expect("only a driver has driver faults"),
                true,
            ),
        };
        GroupKey::of(
            judge.tool.identity(),
            is_driver_fault,
            hit,
            &self.context.plan.known,
        )
    }

    fn file(&mut self, key: GroupKey, mut hit: Hit) {
        hit.second = self.state.seconds;
        let groups = &mut self.state.groups;
        let index = groups
            .iter()
            .position(|group| group.key == key)
            .unwrap_or_else(|| {
                groups.push(Group::new(key));
                groups.len() - 1
            });
        groups[index].add(hit);
    }

    /// A finding is announced only once its folder and the state that names it are on disk.
    pub(super) fn hand_in_outcome(&mut self, group: usize, outcome: Outcome) -> Result<()> {
        match self.state.groups[group].settle(outcome) {
            Change::None => Ok(()),
            Change::Added(index) => {
                self.context
                    .folder
                    .save_finding(&self.state.groups[group].findings[index], self.context.seed)?;
                self.save()?;
                self.progress.announce(
                    &self.state.groups[group].findings[index],
                    self.context.folder.path(),
                );
                Ok(())
            }
            Change::Improved(index) => self
                .context
                .folder
                .save_finding(&self.state.groups[group].findings[index], self.context.seed),
            Change::NotKnownAfterAll(hit) => {
                let key = self.state.groups[group].key.for_new(&hit);
                self.file(key, *hit);
                Ok(())
            }
        }
    }

    pub(super) fn tick(&mut self) {
        self.state.seconds = self.seconds_before + self.started.elapsed().as_secs_f64();
    }

    pub(super) fn save(&mut self) -> Result<()> {
        self.tick();
        self.context.folder.save(&self.state)
    }
}
