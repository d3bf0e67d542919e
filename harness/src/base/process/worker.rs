//! Persistent copies of this program that run library targets and the GPU driver.
//!
//! A message is a little-endian length and that many bytes of `postcard`. A worker that dies or
//! breaks a limit is replaced at the next call.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::Stdio;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::child::Child;
use super::{Finished, Patience, Runner, own_program};
use crate::base::error::{Error, Result};

/// A worker is replaced after this much time at work, so that a leak in a library stays small.
const LIFETIME: Duration = Duration::from_secs(60);

pub(super) struct Worker {
    child: Child,
    busy: Duration,
}

impl Runner<'_> {
    /// Asks the worker for `role`. The inner error is how it ended instead of answering.
    pub(crate) fn ask<Answer: DeserializeOwned>(
        &mut self,
        role: &str,
        request: &impl Serialize,
        timeout: Duration,
    ) -> Result<Result<Answer, Finished>> {
        self.check_interrupt()?;
        let mut worker = match self.workers.remove(role) {
            Some(worker) if worker.busy < LIFETIME => worker,
            _ => self.start_worker(role)?,
        };
        let started = std::time::Instant::now();
        if let Some(pipe) = worker.child.stdin() {
            // If the worker is dead, the wait below says how it died.
            let _ = write_message(pipe, request);
        }
        let patience = Patience::fixed(timeout);
        if let Some(ending) = worker.child.wait(self, patience, is_whole_message)? {
            return Ok(Err(worker.child.finish(ending)));
        }
        let answer = postcard::from_bytes(&worker.child.take_output().0[size_of::<u64>()..])
            .map_err(|error| Error::unusable(format!("the {role} worker"), error))?;
        worker.busy += started.elapsed();
        self.workers.insert(role.to_owned(), worker);
        Ok(Ok(answer))
    }

    /// Lets the workers end by themselves, so that they do what a program does at its exit.
    pub(crate) fn retire_workers(&mut self) -> Result<()> {
        for mut worker in std::mem::take(&mut self.workers).into_values() {
            worker.child.close_stdin();
            (worker.child).wait(self, Patience::fixed(self.limits.timeout), |_| false)?;
        }
        Ok(())
    }

    fn start_worker(&self, role: &str) -> Result<Worker> {
        let mut command = own_program(role)?;
        command
            .stdin(Stdio::piped())
            .envs(self.environment.iter().cloned())
            .env("TMPDIR", self.outside().scratch.path())
            .env("XDG_RUNTIME_DIR", self.outside().scratch.path())
            // No module is seen twice, so a driver's cache would only fill the disk.
            .env("MESA_SHADER_CACHE_DISABLE", "true")
            .env("__GL_SHADER_DISK_CACHE", "0");
        Ok(Worker {
            child: Child::spawn(&mut command, &self.outside().janitor)?,
            busy: Duration::ZERO,
        })
    }
}

fn is_whole_message(bytes: &[u8]) -> bool {
    bytes
        .split_first_chunk()
        .is_some_and(|(length, rest)| rest.len() as u64 >= u64::from_le_bytes(*length))
}

fn write_message(pipe: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    pipe.write_all(&[&(body.len() as u64).to_le_bytes()[..], &body].concat())
}

/// A worker's whole life: answers requests until its stdin closes.
pub(crate) fn serve<Request: DeserializeOwned, Answer: Serialize>(
    mut answer: impl FnMut(Request) -> Answer,
) -> io::Result<()> {
    // What a library prints must not land among the answers.
    let mut answers = File::from(nix::unistd::dup(io::stdout())?);
    nix::unistd::dup2_stdout(io::stderr())?;
    let mut requests = io::stdin().lock();
    let mut length = [0; size_of::<u64>()];
    while requests.read_exact(&mut length).is_ok() {
        let mut body = Vec::new();
        (requests.by_ref().take(u64::from_le_bytes(length))).read_to_end(&mut body)?;
        let request = postcard::from_bytes(&body).map_err(io::Error::other)?;
        write_message(&mut answers, &answer(request))?;
    }
    Ok(())
}
