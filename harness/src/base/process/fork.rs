//! Launches a tool by forking a copy of it that is loaded already. See `preload/fork_server.rs`.
//!
//! A request is a mark, the path of the input, a list of arguments and a list of `NAME=value`. A list
//! starts with its length, and each field ends with a zero byte. The fork writes to the server's own
//! pipes. After it, the server writes its wait status and the mark.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use super::child::Child;
use super::preload::{self, path_of};
use super::{Ending, Finished, Patience, Runner, is_script};
use crate::base::error::{At, Result};

/// Tells the preloaded library to serve.
const SERVE_VARIABLE: &str = "SPVTRIP_FORK_SERVER";

/// Random, so that no output of a tool ends with it.
static MARK: LazyLock<String> = LazyLock::new(|| {
    let half = |index: u8| RandomState::new().hash_one(index);
    format!("{:016x}{:016x}", half(0), half(1))
});

pub(super) enum Server {
    Waiting(Child),
    /// The program is static, say, or a sanitizer insists on being loaded first.
    Impossible,
}

impl Runner<'_> {
    /// Runs `work` with every launch a plain one, as a user's own would be.
    pub(crate) fn without_forks<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.may_fork, false);
        let result = work(self);
        self.may_fork = outer;
        result
    }

    /// As [`Self::launch`], for a tool that is slow to load and that answers `--version`.
    pub(crate) fn launch_forked(
        &self,
        command: &mut Command,
        stdin: &[u8],
        patience: Patience,
    ) -> Result<Finished> {
        let forked = match self.may_fork && preload::is_available() {
            true => self.fork(command, stdin, patience)?,
            false => None,
        };
        forked.map_or_else(|| self.launch(command, stdin, patience), Ok)
    }

    /// `None` if the program cannot serve.
    fn fork(
        &self,
        command: &Command,
        stdin: &[u8],
        patience: Patience,
    ) -> Result<Option<Finished>> {
        self.check_interrupt()?;
        let program = command.get_program().to_owned();
        let mut servers = self.servers.borrow_mut();
        if let Some(Server::Impossible) = servers.get(&program) {
            return Ok(None);
        }
        let mut server = match servers.remove(&program) {
            Some(Server::Waiting(server)) => server,
            // A script's interpreter loads quickly, and would pass the library on to its children.
            _ if is_script(program.as_ref()) => return Ok(None),
            _ => match self.start_server(&program) {
                Ok(server) => server,
                Err(_) => return Ok(None),
            },
        };
        let scratch = self.outside().scratch.path();
        let input = super::file_holding(stdin, scratch).at(scratch)?;
        if let Some(pipe) = server.stdin() {
            // If the server is dead, the wait below says so.
            let _ = pipe.write_all(&request(command, &input));
        }
        match server.wait(self, patience, |output| output.ends_with(MARK.as_bytes()))? {
            None => {
                let finished = collect(&mut server);
                self.heed_termination(finished.ending)?;
                self.check_room(&finished)?;
                servers.insert(program, Server::Waiting(server));
                Ok(Some(finished))
            }
            Some(limit @ (Ending::TimedOut(_) | Ending::OutOfMemory)) => {
                Ok(Some(server.finish(limit)))
            }
            Some(Ending::Exited(_) | Ending::Signalled(_)) => {
                servers.insert(program, Server::Impossible);
                Ok(None)
            }
        }
    }

    fn start_server(&self, program: &OsStr) -> Result<Child> {
        let mut command = Command::new(program);
        preload::attach(&mut command);
        command
            .arg("--version")
            .env(SERVE_VARIABLE, "1")
            .env("TMPDIR", self.outside().scratch.path())
            .stdin(Stdio::piped());
        Child::spawn(&mut command, &self.outside().janitor)
    }
}

fn request(command: &Command, input: &File) -> Vec<u8> {
    let arguments: Vec<OsString> = command.get_args().map(OsString::from).collect();
    let variables = (command.get_envs())
        .filter_map(|(name, value)| Some([name, value?].join(OsStr::new("="))))
        .collect();
    let mut fields: Vec<OsString> = vec![MARK.as_str().into(), path_of(input).into()];
    for list in [arguments, variables] {
        fields.push(list.len().to_string().into());
        fields.extend(list);
    }
    (fields.iter())
        .flat_map(|field| field.as_bytes().iter().copied().chain([0]))
        .collect()
}

fn collect(server: &mut Child) -> Finished {
    let (mut stdout, stderr) = server.take_output();
    let status_at = stdout.len() - MARK.len() - size_of::<i32>();
    let trailer = stdout.split_off(status_at);
    let status = i32::from_le_bytes(*trailer.first_chunk().expect("it was split to fit"));
    Finished {
        ending: ExitStatus::from_raw(status).into(),
        stdout,
        stderr,
    }
}
