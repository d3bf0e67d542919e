//! Shares a campaign's time between new cases and triage.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::Budget;
use crate::record::Shard;
use crate::triage::Urgency;

/// A batch should be long enough to hide the launches of a tool, and short enough to stop soon.
const BATCH_TIME: Duration = Duration::from_secs(4);
const BATCH_CASES: Range<u64> = 2..512;
/// What is assumed of a reduction until one has been timed.
const FIRST_ESTIMATE: Duration = Duration::from_secs(2);

pub(super) struct Schedule {
    started: Instant,
    /// When no more cases are begun.
    end: Option<Instant>,
    /// How long reductions of new findings may go on after that.
    overtime: Duration,
    next_position: u64,
    last_position: Option<u64>,
    jobs: u32,
    batch_cases: u64,
    triage_time: Duration,
    reductions: u32,
}

impl Schedule {
    pub(super) fn new(
        budget: Budget,
        shard: Shard,
        done: u64,
        jobs: usize,
        started: Instant,
    ) -> Self {
        let (time, last_position) = match budget {
            Budget::Time(time) => (Some(time), None),
            Budget::Cases(total) => (None, Some(shard.share_of(total))),
        };
        Self {
            started,
            end: time.and_then(|time| started.checked_add(time)),
            overtime: (time.unwrap_or_default() / 10)
                .clamp(Duration::from_secs(8), Duration::from_secs(60)),
            next_position: done,
            last_position,
            jobs: u32::try_from(jobs).unwrap_or(u32::MAX),
            batch_cases: BATCH_CASES.start,
            triage_time: Duration::ZERO,
            reductions: 0,
        }
    }

    /// When whatever is still running is cut short.
    pub(super) fn cut_off(&self) -> Option<Instant> {
        self.end.map(|end| end + self.overtime)
    }

    fn time_left(&self) -> Option<Duration> {
        self.end
            .map(|end| end.saturating_duration_since(Instant::now()))
    }

    pub(super) fn has_cases_left(&self) -> bool {
        self.time_left() != Some(Duration::ZERO)
            && self
                .last_position
                .is_none_or(|last| self.next_position < last)
    }

    pub(super) fn next_batch(&mut self) -> Range<u64> {
        let mut count = self.batch_cases;
        if let Some(last) = self.last_position {
            count = count
                .min(
                    (last - self.next_position)
                        .div_ceil(self.jobs.into())
                        .max(8),
                )
                .min(last - self.next_position);
        }
        if let Some(left) = self.time_left().filter(|&left| left < BATCH_TIME) {
            count = (count as f64 * left.div_duration_f64(BATCH_TIME).max(0.2)).ceil() as u64;
        }
        let start = self.next_position;
        self.next_position += count;
        start..self.next_position
    }

    pub(super) fn batch_took(&mut self, cases: u64, time: Duration) {
        let fitting =
            cases as f64 * BATCH_TIME.div_duration_f64(time.max(Duration::from_millis(1)));
        self.batch_cases = (fitting as u64)
            .min(4 * self.batch_cases)
            .clamp(BATCH_CASES.start, BATCH_CASES.end);
    }

    pub(super) fn triage_took(&mut self, urgency: Urgency, time: Duration) {
        self.triage_time += time;
        self.reductions += u32::from(urgency != Urgency::Confirm);
    }

    /// Whether a triage task comes before new cases, when `backlog` new findings await reduction.
    pub(super) fn allows(&self, urgency: Urgency, backlog: usize) -> bool {
        let Some(left) = self.time_left() else {
            return true;
        };
        let share = self
            .triage_time
            .div_duration_f64(self.started.elapsed() * self.jobs);
        match urgency {
            Urgency::Confirm => true,
            Urgency::ReduceNew if left.is_zero() => {
                self.cut_off().is_some_and(|at| Instant::now() < at)
            }
            Urgency::ReduceNew => {
                let each = self
                    .triage_time
                    .checked_div(self.reductions)
                    .unwrap_or(FIRST_ESTIMATE);
                let needed = each.mul_f64(backlog as f64) / self.jobs;
                // The first half of the time is for searching, however much it finds.
                share < 0.35 || needed > left + self.overtime / 2 && left < self.started.elapsed()
            }
            Urgency::SecondLook => !left.is_zero() && share < 0.5,
            Urgency::Sample => !left.is_zero() && share < 0.2,
        }
    }
}
