//! `cargo bench -p spvtrip --bench speed [-- ROWS...]`: each figure beside its baseline, in one run.

mod gpu;
mod measure;
mod memory;
mod rates;
mod reduce;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
/// A name, and the function that measures and prints its rows.
type RowSet = (&'static str, fn() -> Result);

const ROW_SETS: &[RowSet] = &[
    ("generate", rates::generate),
    ("translate", rates::translate),
    ("mlir", rates::mlir_campaign),
    ("builtin", rates::builtin_campaign),
    ("baseline", rates::beside_another_build),
    ("memory", memory::by_size),
    ("reduce", reduce::run),
    (ONLY_BY_NAME, memory::over_twenty_minutes),
    ("gpu", gpu::run),
];
const ONLY_BY_NAME: &str = "soak";

fn main() -> ExitCode {
    // Cargo adds `--bench`, and leaves it out when it only wants to see that benchmarks start.
    let (flags, wanted): (Vec<String>, Vec<String>) = std::env::args()
        .skip(1)
        .partition(|argument| argument.starts_with('-'));
    if !flags.iter().any(|flag| flag == "--bench") {
        return ExitCode::SUCCESS;
    }
    let names: Vec<&str> = ROW_SETS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!(
            "there are no rows named {unknown}; choose from: {}",
            names.join(", ")
        );
        return ExitCode::FAILURE;
    }
    let mut status = ExitCode::SUCCESS;
    for (name, run) in ROW_SETS {
        if wanted.is_empty() && *name != ONLY_BY_NAME || wanted.iter().any(|found| found == name) {
            println!("\n## {name}\n");
            if let Err(error) = run() {
                eprintln!("{name} was not measured: {error}");
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}
