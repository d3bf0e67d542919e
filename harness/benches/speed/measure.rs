//! Runs programs and counts their CPU time, which a busy machine disturbs less than the clock.

use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use crate::Result;

/// The program that was just built, or the one that `SPVTRIP` names.
pub fn spvtrip() -> Command {
    Command::new(
        std::env::var_os("SPVTRIP").unwrap_or_else(|| env!("CARGO_BIN_EXE_spvtrip").into()),
    )
}

/// The first of `names` that is on the path.
pub fn tool(names: &[&str]) -> Result<PathBuf> {
    let found = names.iter().find_map(|name| which::which(name).ok());
    Ok(found.ok_or_else(|| format!("{} is not installed", names.join(" or ")))?)
}

/// The output, and the user and system seconds of the program and all that it waited for.
pub fn timed(command: &mut Command) -> Result<(Output, f64)> {
    let before = children_seconds()?;
    let output = command.output()?;
    Ok((output, children_seconds()? - before))
}

/// As [`timed`], and last the share of those seconds that the program's own process took.
pub fn timed_apart(command: &mut Command) -> Result<(Vec<u8>, f64, f64)> {
    let before = children_seconds()?;
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut stdout = Vec::new();
    child
        .stdout
        .take()
        .ok_or("no pipe")?
        .read_to_end(&mut stdout)?;
    // Until it is reaped, its times are still there: user and system, its own and then its children's.
    let pid = Id::Pid(Pid::from_raw(child.id().cast_signed()));
    waitid(pid, WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.id()))?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    let ticks: Vec<f64> = fields.skip(11).take(4).flat_map(str::parse).collect();
    child.wait()?;
    let own_share = ticks.iter().take(2).sum::<f64>() / ticks.iter().sum::<f64>();
    Ok((stdout, children_seconds()? - before, own_share))
}

pub fn own_seconds() -> Result<f64> {
    seconds_of(UsageWho::RUSAGE_SELF)
}

fn children_seconds() -> Result<f64> {
    seconds_of(UsageWho::RUSAGE_CHILDREN)
}

fn seconds_of(who: UsageWho) -> Result<f64> {
    let usage = getrusage(who)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}
