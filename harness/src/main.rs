//! The `spvtrip` program.

fn main() -> std::process::ExitCode {
    spvtrip::main(Vec::new())
}
