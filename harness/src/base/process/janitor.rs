//! Cleans up after a run that was killed and could not do so itself.
//!
//! The janitor is a second process that is told of each process group as it starts and ends. When its
//! pipe closes, for whatever reason, it kills the groups that are left and removes the scratch folder.

use std::collections::HashSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};

use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::Pid;

use super::own_program;
use crate::base::error::{Error, Result};

pub(crate) const ROLE: &str = "janitor";
const SCRATCH_VARIABLE: &str = "SPVTRIP_SCRATCH";

pub(super) struct Janitor(Child);

impl Janitor {
    pub(super) fn start(scratch: &Path) -> Result<Self> {
        own_program(ROLE)?
            .env(SCRATCH_VARIABLE, scratch)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(Self)
            .map_err(|error| Error::unusable("the clean-up process", error))
    }

    pub(super) fn watch(&self, group: u32) {
        self.tell(&format!("{group}\n"));
    }

    pub(super) fn forget(&self, group: u32) {
        self.tell(&format!("-{group}\n"));
    }

    /// A short write to a pipe is atomic, so threads need no lock. Without a janitor, the run
    /// still cleans up after itself.
    fn tell(&self, line: &str) {
        if let Some(mut pipe) = self.0.stdin.as_ref() {
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // Closes its pipe first.
        let _ = self.0.wait();
    }
}

/// The janitor's whole life.
pub(crate) fn serve() {
    // A signal sent to the whole job must not end the janitor before the run.
    let _ = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]).thread_block();
    let mut groups = HashSet::new();
    for line in std::io::stdin().lines().map_while(Result::ok) {
        match line.parse::<i32>() {
            Ok(group) if group > 0 => groups.insert(group),
            Ok(group) => groups.remove(&-group),
            Err(_) => continue,
        };
    }
    for group in groups {
        let _ = killpg(Pid::from_raw(group), Signal::SIGKILL);
    }
    if let Some(scratch) = std::env::var_os(SCRATCH_VARIABLE) {
        let _ = std::fs::remove_dir_all(scratch);
    }
}
