//! A Rust serializer as a spvtrip target: `rspirv`'s loader and assembler.
//!
//! ```text
//! cargo run --example own_target -- run --target rspirv --cases 100
//! ```

use std::process::ExitCode;

use rspirv::binary::{Assemble, ParseState};
use spvtrip::{Refusal, Target};

struct Rspirv;

impl Target for Rspirv {
    fn name(&self) -> &str {
        "rspirv"
    }

    fn round_trip(&self, words: &[u32]) -> Result<Vec<u32>, Refusal> {
        match rspirv::dr::load_words(words) {
            Ok(module) => Ok(module.assemble()),
            // A known gap is counted. Any other refusal of a valid module is a finding.
            Err(gap @ (ParseState::OpcodeUnknown(..) | ParseState::TypeUnsupported(..))) => {
                Err(Refusal::Unsupported(gap.to_string()))
            }
            Err(error) => Err(Refusal::Rejected(error.to_string())),
        }
    }
}

fn main() -> ExitCode {
    spvtrip::main(vec![Box::new(Rspirv)])
}
