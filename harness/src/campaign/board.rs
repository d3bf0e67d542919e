//! What the jobs of a campaign share: they take tasks from it, and hand results in.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use super::Context;
use super::batch::Batch;
use super::progress::Progress;
use super::schedule::Schedule;
use crate::base::error::Result;
use crate::base::text::one_line;
use crate::record::{HarnessFault, Record};
use crate::triage::{self, Done, Finding, Group, GroupKey, Hit, Queue, Reduction, Urgency};

pub(super) enum Task {
    Cases(Range<u64>),
    Triage {
        group: usize,
        task: triage::Task,
    },
    /// Another job's result may still make work.
    Wait,
    Done,
}

pub(super) struct Board<'a> {
    context: &'a Context<'a>,
    progress: &'a Progress,
    pub(super) record: Record,
    /// One for each of the record's groups.
    queues: Vec<Queue>,
    announced: HashSet<String>,
    pub(super) schedule: Schedule,
    /// Batches are counted in order, so that `record.cases` is all that a later run needs to carry on.
    early: BTreeMap<u64, Batch>,
    tasks_out: usize,
    started: Instant,
    seconds_before: f64,
}

impl<'a> Board<'a> {
    pub(super) fn new(
        context: &'a Context,
        progress: &'a Progress,
        record: Record,
        started: Instant,
    ) -> Self {
        let plan = context.plan;
        Self {
            context,
            progress,
            schedule: Schedule::new(plan.budget, plan.shard, record.cases, plan.jobs, started),
            queues: record.groups.iter().map(Queue::resuming).collect(),
            announced: record.findings().map(|it| it.id.clone()).collect(),
            early: BTreeMap::new(),
            tasks_out: 0,
            started,
            seconds_before: record.seconds,
            record,
        }
    }

    pub(super) fn next_task(&mut self) -> Task {
        let reduces = self.context.plan.reduction_time.is_some();
        let wanting: Vec<(Urgency, usize)> = (self.record.groups.iter().enumerate())
            .filter(|(_, group)| self.context.owner_of(&group.key).is_some())
            .filter_map(|(index, group)| Some((self.queues[index].urgency(group, reduces)?, index)))
            .collect();
        let backlog = wanting
            .iter()
            .filter(|(urgency, _)| *urgency == Urgency::ReduceNew)
            .count();
        let task = match wanting.into_iter().min() {
            Some((urgency, group)) if self.schedule.allows(urgency, backlog) => Task::Triage {
                group,
                task: self.queues[group].take(&self.record.groups[group], reduces),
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
        while let Some(batch) = self.early.remove(&self.record.cases) {
            self.count(batch)?;
        }
        Ok(())
    }

    fn count(&mut self, batch: Batch) -> Result<()> {
        self.tick();
        self.record.cases = batch.positions.end;
        for (sum, tally) in self.record.tallies.iter_mut().zip(&batch.tallies) {
            sum.add(tally);
        }
        self.record.gpu.verdicts.add(&batch.gpu);
        for (key, hit) in batch.hits {
            self.file(key, hit);
        }
        for (case, defect) in batch.defects {
            self.harness_fault(case, &defect.problem);
            if let (Some(module), true) = (
                defect.module,
                self.record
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
        self.record.harness_fault_count += 1;
        if self.record.harness_faults.len() < Record::LISTED_HARNESS_FAULTS {
            let problem = one_line(&problem.replace('\n', " "));
            self.progress
                .say(&format!("harness fault in case {case}: {problem}"));
            self.record
                .harness_faults
                .push(HarnessFault { case, problem });
        }
    }

    fn file(&mut self, key: GroupKey, mut hit: Hit) {
        hit.second = self.record.seconds;
        let index = self.record.groups.iter().position(|group| group.key == key);
        let index = index.unwrap_or_else(|| {
            let stem = self.id_stem(&key).to_owned();
            self.record.groups.push(Group::new(key, &stem));
            self.queues.push(Queue::default());
            self.queues.len() - 1
        });
        self.queues[index].add(&mut self.record.groups[index], hit);
    }

    /// The target's family, unless another target of the campaign has it too.
    fn id_stem<'k>(&'k self, key: &'k GroupKey) -> &'k str {
        let judges = &self.context.plan.judges;
        let family =
            (judges.iter().find(|it| it.name() == key.target)).map(|it| &it.identity().family);
        let is_sole = |family: &&String| {
            judges
                .iter()
                .filter(|it| it.identity().family == **family)
                .count()
                == 1
        };
        family.filter(is_sole).unwrap_or(&key.target)
    }

    /// A finding is announced only once its folder and the record that names it are on disk, and
    /// its id is final: what its reduction needs is part of that.
    pub(super) fn hand_in(&mut self, group: usize, done: Done) -> Result<()> {
        let places =
            |group: &Group| Vec::from_iter(group.findings.iter().map(|it| (it.folder(), it.case)));
        let before = places(&self.record.groups[group]);
        let Some(changed) = self.queues[group].settle(&mut self.record.groups[group], done) else {
            return Ok(());
        };
        let (folder, after) = (self.context.folder, places(&self.record.groups[group]));
        for (index, finding) in self.record.groups[group].findings.iter().enumerate() {
            if index == changed || !before.contains(&after[index]) {
                folder.save_finding(finding, self.context.seed)?;
            }
        }
        self.save()?;
        for (old, _) in before
            .iter()
            .filter(|(old, _)| after.iter().all(|(new, _)| new != old))
        {
            folder.remove_finding(old)?;
        }
        let reduces = self.context.plan.reduction_time.is_some();
        let is_final = |it: &&Finding| !reduces || it.reduction != Reduction::NotTried;
        for finding in self.record.groups[group].findings.iter().filter(is_final) {
            if self.announced.insert(finding.id.clone()) {
                self.progress.announce(finding, folder.path());
            }
        }
        Ok(())
    }

    /// Says what triage had no time for.
    pub(super) fn close(&mut self, is_finished: bool) {
        self.record.finished = is_finished;
        let groups = || self.record.groups.iter().zip(&self.queues);
        let reduces = self.context.plan.reduction_time.is_some();
        let unexamined: usize = (groups()
            .filter(|(group, _)| reduces && !group.findings.is_empty()))
        .map(|(_, queue)| queue.unexamined())
        .sum();
        let is_unshown =
            |it: &&Finding| it.known.is_some() && it.failure.traits.is_wide && !it.is_reduced();
        let unshown = self.record.findings().filter(is_unshown).count();
        if unexamined > 0 {
            let remark = format!(
                "time ran out for at least {unexamined} hits that no finding explains; each is counted to a finding with its symptom"
            );
            self.record.remark(remark);
        }
        if unshown > 0 {
            let remark = format!(
                "{unshown} known findings were not reduced to the end, so they only resemble their issues"
            );
            self.record.remark(remark);
        }
    }

    pub(super) fn tick(&mut self) {
        self.record.seconds = self.seconds_before + self.started.elapsed().as_secs_f64();
    }

    pub(super) fn save(&mut self) -> Result<()> {
        self.tick();
        self.record.write(self.context.folder.path())
    }
}
