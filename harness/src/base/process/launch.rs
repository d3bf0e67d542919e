//! One plain launch of a tool. What the machine does to it is an error, and never its result.

use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::sys::statvfs::statvfs;

use super::child::Child;
use super::{Ending, Finished, Patience, Runner, file_holding, preload};
use crate::base::error::{At, Error, Result};
use crate::base::text::one_line;

/// Before each further try of a tool that cannot start, as while it is being linked or copied.
const PAUSES: [Duration; 4] = [
    Duration::from_millis(50),
    Duration::from_millis(250),
    Duration::from_secs(1),
    Duration::from_secs(3),
];
/// With less room than this left, a tool may have written only a part of its output.
const LEAST_ROOM: u64 = 64 << 10;
const SIGNS_OF_NO_ROOM: [&str; 2] = ["No space left on device", "Disk quota exceeded"];
/// What a user, a scheduler or the kernel sends, and no fault raises.
const SENT_SIGNALS: [Signal; 4] = [
    Signal::SIGKILL,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGINT,
];

impl Runner<'_> {
    /// Runs `command` to its end, or to a limit.
    pub(crate) fn launch(
        &self,
        command: &mut Command,
        stdin: &[u8],
        patience: Patience,
    ) -> Result<Finished> {
        preload::attach(command);
        preload::reassure_sanitizer(command);
        command.env("TMPDIR", self.outside().scratch.path());
        command.envs(self.environment.iter().cloned());
        let mut pauses = PAUSES.into_iter();
        let mut was_killed = false;
        loop {
            let problem = match self.launch_once(command, stdin, patience) {
                // The shell and the loader say so of a program that they cannot start.
                Ok(finished) if matches!(finished.ending, Ending::Exited(126 | 127)) => {
                    one_line(&finished.stderr)
                }
                Ok(finished) if is_sent(finished.ending) && !was_killed => {
                    was_killed = true;
                    continue;
                }
                Err(Error::UnusableTool { problem, .. }) => problem,
                other => return other,
            };
            let Some(pause) = pauses.next() else {
                let program = command.get_program().display();
                return Err(Error::trouble(format!("{program} cannot start: {problem}")));
            };
            std::thread::sleep(pause);
        }
    }

    fn launch_once(
        &self,
        command: &mut Command,
        stdin: &[u8],
        patience: Patience,
    ) -> Result<Finished> {
        self.check_interrupt()?;
        let scratch = self.outside().scratch.path();
        command.stdin(match stdin {
            [] => Stdio::null(),
            bytes => file_holding(bytes, scratch).at(scratch)?.into(),
        });
        let mut child = Child::spawn(command, &self.outside().janitor)?;
        let ending = child.wait(self, patience, |_| false)?;
        let mut finished = child.finish(ending.expect("only an ending stops this wait"));
        finished.stderr = preload::without_complaints(finished.stderr);
        self.check_room(&finished)?;
        Ok(finished)
    }

    pub(super) fn check_room(&self, finished: &Finished) -> Result<()> {
        let scratch = self.outside().scratch.path();
        // Some file systems count neither blocks nor files, and say that they have none.
        let is_full = statvfs(scratch).is_ok_and(|disk| {
            let room = disk.blocks_available().saturating_mul(disk.fragment_size());
            disk.blocks() > 0 && room < LEAST_ROOM
                || disk.files() > 0 && disk.files_available() == 0
        });
        let says_so = |sign: &&str| finished.stderr.contains(sign);
        let problem = match finished.ending {
            _ if is_full => format!("{} is full", std::env::temp_dir().display()),
            Ending::Exited(0) => return Ok(()),
            ending if is_signal(ending, Signal::SIGXFSZ) => {
                "a tool met the limit on the size of files".to_owned()
            }
            _ => match SIGNS_OF_NO_ROOM.into_iter().find(says_so) {
                Some(sign) => format!("a tool could not write: {sign}"),
                None => return Ok(()),
            },
        };
        Err(Error::trouble(problem))
    }
}

fn is_sent(ending: Ending) -> bool {
    (SENT_SIGNALS.into_iter()).any(|signal| is_signal(ending, signal))
}

fn is_signal(ending: Ending, signal: Signal) -> bool {
    let number = signal as i32;
    ending == Ending::Signalled(number) || ending == Ending::Exited(128 + number)
}
