//! The `spvtrip` program.

/// It also stands in for `malloc`, which the validator calls for every instruction.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    spvtrip::main(Vec::new())
}
