//! Finds, reduces and reports bugs in SPIR-V serializers and deserializers.
//!
//! Most users want the `spvtrip` program. This library is for testing a serializer that is written
//! in Rust: implement [`Target`], and hand it to [`main`].

mod base;
mod campaign;
mod cases;
mod cli;
mod corpus;
mod files;
mod fuzz;
mod judge;
mod knowledge;
mod locate;
mod model;
mod record;
mod reduce;
mod report;
mod targets;
mod tool;
mod triage;

use std::process::ExitCode;

use base::process;
pub use cases::FuzzTarget;
pub use fuzz::{FuzzFailure, Fuzzer};
pub use model::Expectation;
use targets::Registry;
pub use targets::{Refusal, Target};

/// The whole `spvtrip` command line, with `targets` beside the built-in ones.
///
/// Call it first thing in `main`: the program is started again to serve as its own workers.
pub fn main(targets: Vec<Box<dyn Target>>) -> ExitCode {
    let registry = Registry::new(targets);
    serve_role(&registry).unwrap_or_else(|| cli::run(registry))
}

/// Replays the corpus in `folder` as tests, one for each case and target, with `targets` beside the
/// built-in ones. It is the whole `main` of a test that has `harness = false` in `Cargo.toml`:
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     spvtrip::corpus_tests("tests/corpus", Vec::new())
/// }
/// ```
///
/// A test that cannot be run is ignored, or fails if `SPVTRIP_REQUIRE_TOOLS` is neither empty nor 0.
pub fn corpus_tests(
    folder: impl AsRef<std::path::Path>,
    targets: Vec<Box<dyn Target>>,
) -> ExitCode {
    let registry = Registry::new(targets);
    serve_role(&registry).unwrap_or_else(|| corpus::run_as_tests(folder.as_ref(), &registry))
}

/// Does the work of a worker or the janitor, if this process was started as one.
fn serve_role(registry: &Registry) -> Option<ExitCode> {
    let served = match process::role()?.as_str() {
        process::janitor::ROLE => {
            process::janitor::serve();
            Ok(())
        }
        role => registry.serve(role)?,
    };
    Some(if served.is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Has the examples of these pages compiled.
#[cfg(doctest)]
#[doc = include_str!("../../docs/corpus.md")]
#[doc = include_str!("../../docs/dialect.md")]
#[doc = include_str!("../../docs/generator.md")]
#[doc = include_str!("../../docs/llvm.md")]
#[doc = include_str!("../../docs/oracles.md")]
#[doc = include_str!("../../docs/structure.md")]
#[doc = include_str!("../../docs/targets.md")]
mod manual {}
