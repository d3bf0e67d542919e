//! The corpus, the profiles and the fork server are compiled in, so a change to any needs a new build.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::Command;

const FORK_SERVER: &str = "preload/fork_server.rs";

fn main() -> Result<(), Box<dyn Error>> {
    for input in ["corpus/known", "profiles", FORK_SERVER] {
        println!("cargo::rerun-if-changed={input}");
    }
    let library = Path::new(&env::var("OUT_DIR")?).join("fork_server.so");
    // It stands in for functions of glibc. Elsewhere it is empty, and no tool is forked.
    if env::var("CARGO_CFG_TARGET_ENV")? != "gnu" {
        return Ok(std::fs::write(library, [])?);
    }
    // Cargo cannot yet give one crate the shared library of another on the stable toolchain.
    let status = Command::new(env::var("RUSTC")?)
        .args([FORK_SERVER, "--edition=2024", "--crate-type=cdylib"])
        .args(["-Copt-level=1", "-Cpanic=abort", "-Cstrip=symbols"])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(["--target", &env::var("TARGET")?, "-o"])
        .arg(library)
        .status()?;
    match status.success() {
        true => Ok(()),
        false => Err(format!("rustc failed on {FORK_SERVER}").into()),
    }
}
