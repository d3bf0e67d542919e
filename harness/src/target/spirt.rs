//! SPIR-T: lowering, structurization and lifting, as Rust-GPU uses them.

use std::rc::Rc;

use super::{Expectation, Refusal, Target};
use crate::module::bytes_of;

/// The version that the manifest pins.
const VERSION: &str = "0.4.0";

pub(super) struct Spirt;

impl Target for Spirt {
    fn name(&self) -> &str {
        "spirt"
    }

    fn version(&self) -> &str {
        VERSION
    }

    fn expectation(&self) -> Expectation {
        Expectation::Behaviour
    }

    fn round_trip(&self, words: &[u32]) -> Result<Vec<u32>, Refusal> {
        let rejected = |error: std::io::Error| Refusal::Rejected(error.to_string());
        let context = Rc::new(spirt::Context::new());
        let mut module =
            spirt::Module::lower_from_spv_bytes(context, bytes_of(words)).map_err(rejected)?;
        // Lowering drops the merge instructions, so lifting without this step is invalid by design.
        spirt::passes::legalize::structurize_func_cfgs(&mut module);
        Ok(module.lift_to_spv_module_emitter().map_err(rejected)?.words)
    }
}
