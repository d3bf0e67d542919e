//! Replays the project's corpus: one test for each case and target.

fn main() -> std::process::ExitCode {
    spvtrip::corpus_tests(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus"), Vec::new())
}
