//! Sends many modules through one launch of an MLIR tool, which costs as much as 3 modules, or 30 if it cannot be forked.
//!
//! Outputs are told apart by `--output-split-marker`. Diagnostics have no marker and often no
//! location, so when they matter, each module is followed by a sentinel: a chunk that fails with a
//! known message. Stderr is unbuffered, so the sentinels also say exactly which module crashed.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::Command;

use memchr::memmem;

use crate::base::error::Result;
use crate::base::process::{Ending, Finished, Patience, Runner};
use crate::model::{Kind, Module};
use crate::targets::llvm::Program;
use crate::tool::{Adapter, Enough, Job, Outcome, Wording, has_report};

/// The first release with `--output-split-marker`.
const FIRST_BATCHING_MAJOR: u32 = 19;
const MARKER: &str = "// spvtrip-split-here";
/// MLIR splits on a marker less its last two characters, and then looks for near misses.
const MARKER_STEM: &str = "// spvtrip-split-he";
/// Jobs are the campaign's to run, and threads that crash together garble each other's stacks.
pub(super) const ONE_THREAD: &str = "--mlir-disable-threading";
/// A sentinel costs about 1 ms. Beyond this many, refused modules are sent a second time instead.
const CHEAP_SENTINELS: usize = 64;

struct Sentinel {
    chunk: &'static str,
    message: &'static str,
}

const BINARY_SENTINEL: Sentinel = Sentinel {
    chunk: "x",
    message: "must contain integral number of 32-bit words",
};
const TEXT_SENTINEL: Sentinel = Sentinel {
    chunk: "\n!spvtrip_sentinel = !spvtrip_sentinel\n",
    message: "alias id 'spvtrip_sentinel'",
};

/// One of MLIR's programs with its flags, from stdin to stdout.
pub(super) struct Batch {
    program: PathBuf,
    flags: Vec<String>,
    gives_text: bool,
    can_split: bool,
}

/// The modules of one call, and what is known of each.
struct Progress<'a> {
    inputs: &'a [&'a Module],
    chunks: Vec<Vec<u8>>,
    outcomes: Vec<Outcome>,
    /// Not yet run, or run with their output lost to a later crash.
    waiting: VecDeque<usize>,
    /// Refused, with the message yet to be attributed.
    refused: Vec<usize>,
    /// To be given a launch each.
    alone: Vec<usize>,
    /// Where the last launch died, when that is not yet known exactly.
    in_doubt: bool,
    died: Option<usize>,
}

impl Adapter for Batch {
    fn run(&self, jobs: &[Job], enough: Enough, runner: &mut Runner) -> Result<Vec<Outcome>> {
        let inputs = &Vec::from_iter(jobs.iter().map(|job| job.module));
        let chunks: Vec<Vec<u8>> = inputs.iter().map(|input| input.to_bytes()).collect();
        let (waiting, alone): (Vec<usize>, Vec<usize>) = (0..inputs.len()).partition(|&index| {
            let chunk = &chunks[index];
            self.can_split
                && !chunk.is_empty()
                && memmem::find(chunk, MARKER_STEM.as_bytes()).is_none()
        });
        let mut progress = Progress {
            inputs,
            chunks,
            outcomes: vec![Outcome::NotRun; inputs.len()],
            waiting: waiting.into(),
            refused: Vec::new(),
            alone,
            in_doubt: false,
            died: None,
        };
        loop {
            if progress
                .died
                .take()
                .is_some_and(|index| enough(&progress.outcomes[index]))
            {
                break;
            }
            if progress.waiting.len() > CHEAP_SENTINELS && !progress.in_doubt {
                self.run_plain(&mut progress, runner)?;
                continue;
            }
            let take = progress.waiting.len().min(CHEAP_SENTINELS);
            let mut group: Vec<usize> = progress.waiting.drain(..take).collect();
            if progress.waiting.is_empty() {
                group.append(&mut progress.refused);
            }
            if group.len() > 1 {
                self.run_with_sentinels(&group, &mut progress, runner)?;
            } else if let Some(index) = group.pop().or_else(|| take_first(&mut progress.alone)) {
                progress.outcomes[index] = self.run_alone(&progress.chunks[index], runner)?;
                progress.died = Some(index);
            } else {
                break;
            }
        }
        Ok(progress.outcomes)
    }
}

impl Batch {
    pub(super) fn new(
        program: &Program,
        flags: impl IntoIterator<Item = impl ToString>,
        gives_text: bool,
    ) -> Self {
        Self {
            program: program.path.clone(),
            flags: flags.into_iter().map(|flag| flag.to_string()).collect(),
            gives_text,
            can_split: program.major >= FIRST_BATCHING_MAJOR,
        }
    }

    fn launch(&self, chunks: &[&[u8]], runner: &Runner) -> Result<Finished> {
        let mut command = Command::new(&self.program);
        // Our own symbolizer reads a program once, where LLVM's would for each crash.
        command
            .args(&self.flags)
            .env("LLVM_DISABLE_SYMBOLIZATION", "1");
        if chunks.len() > 1 {
            command.arg(format!("--split-input-file={MARKER}"));
            command.arg(format!("--output-split-marker={MARKER}"));
            // Or it starts a pool of threads for each module.
            if !self.flags.iter().any(|flag| flag == ONE_THREAD) {
                command.arg(ONE_THREAD);
            }
        }
        let timeouts = chunks
            .iter()
            .map(|chunk| runner.limits.timeout_for(chunk.len()));
        let patience = Patience {
            idle: timeouts.clone().max().unwrap_or_default(),
            total: timeouts.sum(),
        };
        runner.launch_forked(&mut command, &chunks.join(MARKER.as_bytes()), patience)
    }

    fn run_alone(&self, chunk: &[u8], runner: &Runner) -> Result<Outcome> {
        let finished = self.launch(&[chunk], runner)?;
        Ok(match death(finished.ending, &finished.stderr) {
            Some(death) => death,
            None if finished.ending == Ending::Exited(0) => self.produced(&finished.stdout),
            None => Wording::mlir().refusal(&finished.stderr),
        })
    }

    fn run_plain(&self, progress: &mut Progress, runner: &Runner) -> Result<()> {
        let chunks: Vec<&[u8]> = progress
            .waiting
            .iter()
            .map(|&i| &*progress.chunks[i])
            .collect();
        let finished = self.launch(&chunks, runner)?;
        // A sanitizer may report and carry on, so only sentinels can say of which module.
        if has_report(&finished.stderr) {
            progress.in_doubt = true;
            return Ok(());
        }
        let mut slots = output_slots(&finished.stdout);
        let died = death(finished.ending, crash_report(&finished.stderr));
        let unfinished = died.as_ref().and_then(|_| slots.pop());
        if died.is_none() && slots.len() != chunks.len() || slots.len() > chunks.len() {
            progress.in_doubt = true;
            return Ok(());
        }
        for (slot, index) in slots.iter().zip(progress.waiting.drain(..slots.len())) {
            match slot {
                [] => progress.refused.push(index),
                output => progress.outcomes[index] = self.produced(output),
            }
        }
        // Output that ends just after a marker was flushed by the crash handler, so the next module
        // is the one that crashed. Otherwise some of it was lost in a buffer.
        let flushed = !slots.is_empty() && unfinished.is_some_and(<[u8]>::is_empty);
        match died {
            Some(crash)
                if crash.fault().is_some_and(|it| it.kind == Kind::Crash)
                    && flushed
                    && finished.stderr.contains(CRASH_BANNER) =>
            {
                progress.died = progress.waiting.pop_front();
                if let Some(index) = progress.died {
                    progress.outcomes[index] = crash;
                }
            }
            Some(_) => progress.in_doubt = true,
            None => {}
        }
        Ok(())
    }

    fn run_with_sentinels(
        &self,
        group: &[usize],
        progress: &mut Progress,
        runner: &Runner,
    ) -> Result<()> {
        let sentinel = match progress.inputs[group[0]] {
            Module::Binary(_) => BINARY_SENTINEL,
            Module::Text(_) => TEXT_SENTINEL,
        };
        let chunks: Vec<&[u8]> = (group.iter())
            .flat_map(|&index| [&*progress.chunks[index], sentinel.chunk.as_bytes()])
            .collect();
        let finished = self.launch(&chunks, runner)?;
        let mut messages = split_at_lines(&finished.stderr, sentinel.message);
        let last_words = messages.pop().unwrap_or_default();
        let slots = output_slots(&finished.stdout);
        let died = death(finished.ending, &last_words);
        let in_step = match died {
            Some(_) => messages.len() < group.len(),
            None => messages.len() == group.len() && slots.len() == chunks.len(),
        };
        progress.in_doubt = false;
        if !in_step {
            progress.alone.extend(group);
            return Ok(());
        }
        let mut again = Vec::new();
        for (position, (&index, message)) in group.iter().zip(&messages).enumerate() {
            // A slot is whole once the next one has begun.
            match slots.get(2 * position..2 * position + 2) {
                // A report that did not end the launch: the module is run again, for one of its own.
                _ if has_report(message) => progress.alone.push(index),
                Some([[], _]) => progress.outcomes[index] = Wording::mlir().refusal(message),
                Some([output, _]) => progress.outcomes[index] = self.produced(output),
                _ => again.push(index),
            }
        }
        if let Some(death) = died {
            let index = group[messages.len()];
            progress.outcomes[index] = death;
            progress.died = Some(index);
            again.extend(&group[messages.len() + 1..]);
        }
        for index in again.into_iter().rev() {
            progress.waiting.push_front(index);
        }
        Ok(())
    }

    fn produced(&self, output: &[u8]) -> Outcome {
        Outcome::Produced(Module::from_output(output, self.gives_text))
    }
}

const CRASH_BANNER: &str = "PLEASE submit a bug report";

/// MLIR 16 can hang while it prints the stack of a crash.
fn death(ending: Ending, stderr: &str) -> Option<Outcome> {
    let ending = match ending {
        Ending::TimedOut(_) if stderr.contains(CRASH_BANNER) => {
            Ending::Signalled(nix::sys::signal::SIGSEGV as i32)
        }
        ending => ending,
    };
    Wording::mlir().death(ending, stderr).map(Outcome::from)
}

/// The end of `stderr`, from the line before the crash banner, where an assertion would be.
fn crash_report(stderr: &str) -> &str {
    let banner = stderr.rfind(CRASH_BANNER).unwrap_or(stderr.len());
    let previous = stderr[..banner]
        .trim_end()
        .rfind('\n')
        .map_or(0, |at| at + 1);
    let is_last_words = !stderr[previous..banner].contains("error: ");
    &stderr[if is_last_words { previous } else { banner }..]
}

fn take_first(indices: &mut Vec<usize>) -> Option<usize> {
    (!indices.is_empty()).then(|| indices.remove(0))
}

fn output_slots(stdout: &[u8]) -> Vec<&[u8]> {
    let separator = format!("{MARKER}\n");
    let mut slots = Vec::new();
    let mut start = 0;
    for at in memmem::find_iter(stdout, &separator) {
        slots.push(&stdout[start..at]);
        start = at + separator.len();
    }
    slots.push(&stdout[start..]);
    slots
}

/// The parts of `stderr` between the lines that hold `message`, less the sentinel's source excerpt.
fn split_at_lines(stderr: &str, message: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    for line in stderr.split_inclusive('\n') {
        let part = parts.last_mut().expect("there is always a part");
        if line.contains(message) {
            parts.push(String::new());
        } else if !(part.is_empty() && (line.contains("spvtrip_sentinel") || line.trim() == "^")) {
            part.push_str(line);
        }
    }
    parts
}
