//! Runs other processes so that nothing they do can cost more than one case.

mod child;
mod fork;
pub(crate) mod janitor;
mod launch;
mod preload;
pub(crate) mod worker;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tempfile::TempDir;

pub(crate) use self::child::{Ending, Finished};
use self::fork::Server;
use self::janitor::Janitor;
use self::worker::Worker;
use crate::base::error::{At, Error, Result};

/// Set in the copies of this program that serve as workers and as the janitor.
const ROLE_VARIABLE: &str = "SPVTRIP_ROLE";

pub(crate) fn role() -> Option<String> {
    std::env::var(ROLE_VARIABLE).ok()
}

/// What one case may cost a target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) timeout: Duration,
    /// Resident bytes, over a process and its children. Address space is not capped, because
    /// sanitizers and GPU drivers reserve terabytes of it.
    pub(crate) memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(5),
            memory: 2 << 30,
        }
    }
}

impl Limits {
    /// The timeout is given again for every 64 KiB of input, so that a large module is not called a hang.
    pub(crate) fn timeout_for(&self, input_bytes: usize) -> Duration {
        let allowances = u32::try_from(1 + (input_bytes >> 16)).unwrap_or(u32::MAX);
        self.timeout.saturating_mul(allowances)
    }
}

/// What all the threads of one command share.
pub(crate) struct Supervisor {
    limits: Limits,
    stop: Arc<AtomicBool>,
    /// How often a tool, a fork of one or a worker has been waited for.
    runs: AtomicU64,
    /// `None` when libraries run in this process, and nothing may be launched.
    outside: Option<Outside>,
}

struct Outside {
    scratch: TempDir,
    janitor: Arc<Janitor>,
}

impl Outside {
    fn for_one_thread(&self) -> Result<Self> {
        let scratch = tempfile::tempdir_in(self.scratch.path()).at(self.scratch.path())?;
        Ok(Self {
            scratch,
            janitor: Arc::clone(&self.janitor),
        })
    }
}

impl Supervisor {
    pub(crate) fn new(limits: Limits) -> Result<Self> {
        let scratch = tempfile::Builder::new()
            .prefix("spvtrip-")
            .tempdir()
            .at(std::env::temp_dir())?;
        let janitor = Arc::new(Janitor::start(scratch.path())?);
        Ok(Self {
            limits,
            stop: Arc::default(),
            runs: AtomicU64::new(0),
            outside: Some(Outside { scratch, janitor }),
        })
    }

    /// For a fuzzer, which watches its own process and cannot serve as a worker.
    pub(crate) fn in_process() -> Self {
        Self {
            limits: Limits::default(),
            stop: Arc::default(),
            runs: AtomicU64::new(0),
            outside: None,
        }
    }

    /// Makes Ctrl-C and SIGTERM stop the work in hand, so that the command can close in order.
    pub(crate) fn stop_on_signals(&self) {
        use signal_hook::consts::{SIGINT, SIGTERM};
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&self.stop))
                .expect("both signals can be handled");
        }
    }

    pub(crate) fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub(crate) fn runs(&self) -> u64 {
        self.runs.load(Ordering::Relaxed)
    }

    pub(crate) fn runner(&self) -> Result<Runner<'_>> {
        Ok(Runner {
            supervisor: self,
            limits: self.limits,
            deadline: None,
            environment: Vec::new(),
            workers: HashMap::new(),
            servers: RefCell::default(),
            may_fork: true,
            outside: self
                .outside
                .as_ref()
                .map(Outside::for_one_thread)
                .transpose()?,
        })
    }
}

/// One thread's workers, fork servers and scratch folder.
pub(crate) struct Runner<'a> {
    supervisor: &'a Supervisor,
    pub(crate) limits: Limits,
    /// Past this, work ends with [`Error::Interrupted`].
    pub(crate) deadline: Option<Instant>,
    /// Variables for every plain launch and every new worker.
    pub(crate) environment: Vec<(&'static str, OsString)>,
    workers: HashMap<String, Worker>,
    servers: RefCell<HashMap<OsString, Server>>,
    may_fork: bool,
    outside: Option<Outside>,
}

/// How long a launch may take.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// Without new output.
    pub(crate) idle: Duration,
    pub(crate) total: Duration,
}

impl Patience {
    pub(crate) fn fixed(total: Duration) -> Self {
        Self { idle: total, total }
    }
}

impl Runner<'_> {
    pub(crate) fn is_in_process(&self) -> bool {
        self.outside.is_none()
    }

    fn outside(&self) -> &Outside {
        self.outside
            .as_ref()
            .expect("only library targets run in process")
    }

    pub(crate) fn scratch_file(&self, name: &str) -> PathBuf {
        self.outside().scratch.path().join(name)
    }

    pub(crate) fn check_interrupt(&self) -> Result<()> {
        let overdue = self.deadline.is_some_and(|at| Instant::now() >= at);
        if overdue || self.supervisor.is_stopped() {
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    /// A scheduler signals every process of a job, and ours may hear of it last.
    fn heed_termination(&self, ending: Ending) -> Result<()> {
        if ending == Ending::Signalled(Signal::SIGTERM as i32) {
            std::thread::sleep(Duration::from_millis(100));
            self.check_interrupt()?;
        }
        Ok(())
    }
}

/// A file rather than a pipe, so that a tool that never reads cannot block us.
fn file_holding(bytes: &[u8], folder: &Path) -> std::io::Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

/// Whether the file starts with `#!`.
pub(crate) fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    File::open(program).is_ok_and(|mut file| file.read_exact(&mut start).is_ok()) && start == *b"#!"
}

/// This program, to be started in another role.
fn own_program(role: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().at("the running program")?);
    command.env(ROLE_VARIABLE, role);
    Ok(command)
}
