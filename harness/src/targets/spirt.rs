//! SPIR-T: lowering, structurization and lifting, as Rust-GPU uses them.

use std::rc::Rc;
use std::sync::Arc;

use super::Refusal;
use super::library::{Library, reading};
use crate::model::{Expectation, Identity, Module, Stage, bytes_of};
use crate::tool::{Edge, Form, Tool, Wording};

pub(super) const NAME: &str = "spirt";
/// The version that the manifest pins.
const VERSION: &str = "0.4.0";

pub(super) fn library() -> Arc<Library> {
    Arc::new(Library {
        name: NAME.to_owned(),
        functions: vec![reading(round_trip)],
        wording: Some(Wording::spirt()),
    })
}

pub(super) fn tool() -> Tool {
    let edge = Edge::new(Stage::Translate, Form::Binary, library().call(0));
    Tool::new(
        Identity::new(NAME, VERSION),
        Expectation::Behaviour,
        vec![edge],
    )
}

fn round_trip(words: &[u32]) -> Result<Module, Refusal> {
    let rejected = |error: std::io::Error| Refusal::Rejected(error.to_string());
    let context = Rc::new(spirt::Context::new());
    let mut module =
        spirt::Module::lower_from_spv_bytes(context, bytes_of(words)).map_err(rejected)?;
    // Lowering drops the merge instructions, so lifting without this step is invalid by design.
    spirt::passes::legalize::structurize_func_cfgs(&mut module);
    let emitter = module.lift_to_spv_module_emitter().map_err(rejected)?;
    Ok(Module::Binary(emitter.words))
}
