//! Runs programs and counts their CPU time, which a busy machine disturbs less than the clock.

use std::path::PathBuf;
use std::process::{Command, Output};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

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

fn children_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}
