//! Our own dialect.

use std::error::Error;
use std::sync::Arc;

use spvtrip_dialect as dialect;

use super::library::Library;
use super::{Expectation, Identity, Refusal, Route, Step};
use crate::module::Module;
use crate::verdict::Stage;

pub(super) fn library() -> Arc<Library> {
    Library::new(
        Identity::new("builtin", env!("CARGO_PKG_VERSION")),
        Route::Dialect(dialect::Syntax::Extended),
        Expectation::Structure,
        Box::new(|stage, input| {
            run(stage, input).map_err(|error| Refusal::Rejected(error.to_string()))
        }),
    )
}

fn run(stage: Stage, input: &Module) -> Result<Step, Box<dyn Error>> {
    let output = match input {
        Module::Binary(words) => Module::Text(dialect::print(
            &dialect::deserialize(words)?,
            dialect::Syntax::Extended,
        )?),
        Module::Text(text) => {
            let module = crate::module::parse_one(text)?;
            if stage == Stage::Reparse {
                dialect::verify(&module)?;
                return Ok(Step::Accepted);
            }
            Module::Binary(dialect::serialize(&module)?)
        }
    };
    Ok(Step::Produced(output))
}
