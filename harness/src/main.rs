//! The `spvtrip` program.

/// It also stands in for `malloc`, on which the validator spends a third of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    spvtrip::main(Vec::new())
}
