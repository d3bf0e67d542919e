//! The corpus, the profiles and the preloaded library are compiled in, so a change to any needs a new build.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::Command;

const SOURCE: &str = "preload/lib.rs";

fn main() -> Result<(), Box<dyn Error>> {
    for input in ["corpus/known", "profiles", "preload"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let library = Path::new(&env::var("OUT_DIR")?).join("preload.so");
    // It stands in for functions of glibc. Elsewhere it is empty, and nothing is preloaded.
    if env::var("CARGO_CFG_TARGET_ENV")? != "gnu" {
        return Ok(std::fs::write(library, [])?);
    }
    // Cargo cannot yet give one crate the shared library of another on the stable toolchain.
    let status = Command::new(env::var("RUSTC")?)
        .args([SOURCE, "--edition=2024", "--crate-type=cdylib"])
        .args(["-Copt-level=1", "-Cpanic=abort", "-Cstrip=symbols"])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(["--target", &env::var("TARGET")?, "-o"])
        .arg(library)
        .status()?;
    match status.success() {
        true => Ok(()),
        false => Err(format!("rustc failed on {SOURCE}").into()),
    }
}
