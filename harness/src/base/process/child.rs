//! One child process, in a group of its own, watched for time, memory and output.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::janitor::Janitor;
use super::{Patience, Runner};
use crate::base::error::{Error, Result};

/// Output past these sizes is read and dropped.
const STDOUT_LIMIT: usize = 256 << 20;
const STDERR_LIMIT: usize = 8 << 20;
/// How often limits are looked at.
const TICK: Duration = Duration::from_millis(25);
/// A longer gap between two looks means that we were suspended or starved, and so perhaps the
/// child too. Only this much of it counts against the child.
const LONGEST_GAP: Duration = Duration::from_millis(200);
/// A child that something else stopped is waited for this long.
const LONGEST_SUSPENSION: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(i32),
    Signalled(i32),
    /// With the limit that it broke.
    TimedOut(Duration),
    OutOfMemory,
}

impl Ending {
    /// How the process died, if it did. A shell passes a signal on as 128 plus its number.
    pub(crate) fn death(self) -> Option<String> {
        let signal = match self {
            Self::OutOfMemory => return Some("memory limit exceeded".to_owned()),
            Self::Signalled(signal) => signal,
            Self::Exited(code @ 129..=159) => code - 128,
            Self::Exited(_) | Self::TimedOut(_) => return None,
        };
        Some(
            Signal::try_from(signal).map_or_else(|_| format!("signal {signal}"), |s| s.to_string()),
        )
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        match status.signal() {
            Some(signal) => Self::Signalled(signal),
            None => Self::Exited(status.code().unwrap_or_default()),
        }
    }
}

pub(crate) struct Finished {
    pub(crate) ending: Ending,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

struct Stream {
    pipe: Option<File>,
    kept: Vec<u8>,
    limit: usize,
}

impl Stream {
    fn new(pipe: Option<impl Into<OwnedFd>>, limit: usize) -> Self {
        Self {
            pipe: pipe.map(|pipe| File::from(pipe.into())),
            kept: Vec::new(),
            limit,
        }
    }

    fn read_once(&mut self, buffer: &mut [u8]) {
        let Some(pipe) = &mut self.pipe else { return };
        match pipe.read(buffer) {
            Ok(0) | Err(_) => self.pipe = None,
            Ok(count) => {
                let room = self.limit - self.kept.len();
                self.kept.extend_from_slice(&buffer[..count.min(room)]);
            }
        }
    }
}

pub(super) struct Child {
    process: std::process::Child,
    streams: [Stream; 2],
    buffer: Vec<u8>,
    janitor: Arc<Janitor>,
}

impl Child {
    pub(super) fn spawn(command: &mut Command, janitor: &Arc<Janitor>) -> Result<Self> {
        let mut process = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .map_err(|error| Error::unusable(command.get_program().display(), error))?;
        janitor.watch(process.id());
        Ok(Self {
            streams: [
                Stream::new(process.stdout.take(), STDOUT_LIMIT),
                Stream::new(process.stderr.take(), STDERR_LIMIT),
            ],
            process,
            buffer: vec![0; 1 << 16],
            janitor: Arc::clone(janitor),
        })
    }

    pub(super) fn stdin(&mut self) -> Option<&mut ChildStdin> {
        self.process.stdin.as_mut()
    }

    pub(super) fn close_stdin(&mut self) {
        self.process.stdin = None;
    }

    /// Collects output until the process ends or breaks a limit, or, with `None`, until `enough`
    /// accepts its stdout.
    pub(super) fn wait(
        &mut self,
        runner: &Runner,
        patience: Patience,
        enough: impl Fn(&[u8]) -> bool,
    ) -> Result<Option<Ending>> {
        runner.supervisor.runs.fetch_add(1, Ordering::Relaxed);
        let mut last_look = Instant::now();
        let [mut running, mut silent, mut suspended] = [Duration::ZERO; 3];
        let mut nap = Duration::from_micros(50);
        loop {
            let kept = self.kept_bytes();
            let closed = self.streams.iter().all(|stream| stream.pipe.is_none());
            if closed {
                std::thread::sleep(nap);
                nap = TICK.min(nap * 2);
            } else {
                self.read_ready(TICK);
            }
            if enough(&self.streams[0].kept) {
                return Ok(None);
            }
            if self.kept_bytes() > kept {
                silent = Duration::ZERO;
            }
            if !closed && last_look.elapsed() < TICK {
                continue;
            }
            let gap = std::mem::replace(&mut last_look, Instant::now()).elapsed();
            let gap = gap.min(LONGEST_GAP);
            runner.check_interrupt()?;
            if let Ok(Some(status)) = self.process.try_wait() {
                return self.exited(status.into(), runner).map(Some);
            }
            let usage = match running + gap >= TICK {
                true => Usage::of(self.process.id()),
                false => Usage::default(),
            };
            if usage.is_stopped {
                suspended += gap;
            } else {
                (running, silent) = (running + gap, silent + gap);
            }
            if suspended > LONGEST_SUSPENSION {
                return Err(Error::trouble("a tool was stopped, and never continued"));
            }
            if silent > patience.idle || running > patience.total {
                return Ok(Some(Ending::TimedOut(patience.idle)));
            }
            if usage.resident_bytes > runner.limits.memory {
                return Ok(Some(Ending::OutOfMemory));
            }
        }
    }

    fn exited(&mut self, ending: Ending, runner: &Runner) -> Result<Ending> {
        // Its own children may still hold the pipes open, and write to them.
        self.kill_group();
        self.drain();
        runner.heed_termination(ending)?;
        Ok(ending)
    }

    fn drain(&mut self) {
        let started = Instant::now();
        while self.read_ready(Duration::ZERO) && started.elapsed() < 10 * TICK {}
    }

    /// Reads once from each pipe that is ready within `timeout`, and says whether any was.
    fn read_ready(&mut self, timeout: Duration) -> bool {
        let (open, mut polled): (Vec<usize>, Vec<PollFd>) = (self.streams.iter().enumerate())
            .filter_map(|(index, stream)| Some((index, stream.pipe.as_ref()?)))
            .map(|(index, pipe)| (index, PollFd::new(pipe.as_fd(), PollFlags::POLLIN)))
            .unzip();
        let timeout = PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX);
        if poll(&mut polled, timeout).is_err() {
            return true;
        }
        let ready: Vec<usize> = (open.into_iter().zip(polled))
            .filter_map(|(index, polled)| polled.any().unwrap_or(true).then_some(index))
            .collect();
        for &index in &ready {
            self.streams[index].read_once(&mut self.buffer);
        }
        !ready.is_empty()
    }

    fn kept_bytes(&self) -> usize {
        self.streams.iter().map(|stream| stream.kept.len()).sum()
    }

    /// Hands over what it has written to stdout and stderr so far.
    pub(super) fn take_output(&mut self) -> (Vec<u8>, String) {
        self.drain();
        let [stdout, stderr] = (self.streams.each_mut()).map(|it| std::mem::take(&mut it.kept));
        (stdout, String::from_utf8_lossy(&stderr).into_owned())
    }

    pub(super) fn finish(mut self, ending: Ending) -> Finished {
        let (stdout, stderr) = self.take_output();
        Finished {
            ending,
            stdout,
            stderr,
        }
    }

    fn kill_group(&self) {
        // Fails only when the group is gone already.
        let _ = killpg(
            Pid::from_raw(self.process.id().cast_signed()),
            Signal::SIGKILL,
        );
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            self.kill_group();
            let _ = self.process.wait();
        }
        self.janitor.forget(self.process.id());
    }
}

/// Of a process and its descendants; nothing once it is gone.
#[derive(Default)]
struct Usage {
    resident_bytes: u64,
    is_stopped: bool,
}

impl Usage {
    fn of(pid: u32) -> Self {
        let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}"));
        let status = read("status").unwrap_or_default();
        let field = |name| {
            let value = status.lines().find_map(|line| line.strip_prefix(name))?;
            value.split_whitespace().next()
        };
        let kibibytes = field("VmRSS:").and_then(|value| value.parse::<u64>().ok());
        let own = Self {
            resident_bytes: kibibytes.unwrap_or_default() << 10,
            is_stopped: field("State:") == Some("T"),
        };
        let children = read(&format!("task/{pid}/children")).unwrap_or_default();
        (children.split_whitespace())
            .filter_map(|child| child.parse().ok())
            .map(Self::of)
            .fold(own, |sum, child| Self {
                resident_bytes: sum.resident_bytes + child.resident_bytes,
                is_stopped: sum.is_stopped || child.is_stopped,
            })
    }
}
