//! Our own dialect.

use std::sync::Arc;

use spvtrip_dialect::{self as dialect, Syntax};

use super::Refusal;
use super::library::{Library, parsing, reading};
use crate::model::{Expectation, Identity, Module, Stage, parse_one};
use crate::tool::{Edge, Form, Tool};

pub(super) const NAME: &str = "builtin";

fn rejected(error: impl ToString) -> Refusal {
    Refusal::Rejected(error.to_string())
}

pub(super) fn library() -> Arc<Library> {
    let deserialize = reading(|words| {
        let module = dialect::deserialize(words).map_err(rejected)?;
        let text = dialect::print(&module, Syntax::Extended);
        text.map(Module::Text).map_err(rejected)
    });
    let serialize = parsing(|text| {
        let words = dialect::serialize(&parse_one(text).map_err(rejected)?);
        words.map(Module::Binary).map_err(rejected)
    });
    let read = parsing(|text| {
        dialect::verify(&parse_one(text).map_err(rejected)?).map_err(rejected)?;
        Ok(Module::Text(String::new()))
    });
    Arc::new(Library {
        name: NAME.to_owned(),
        functions: vec![deserialize, serialize, read],
        wording: None,
    })
}

pub(super) fn tool() -> Tool {
    let (library, text) = (library(), Form::Dialect(Syntax::Extended));
    let edges = vec![
        Edge::new(Stage::Deserialize, text, library.call(0)).named("deserialize"),
        Edge {
            reader: Some(Box::new(library.call(2))),
            ..Edge::new(Stage::Serialize, Form::Binary, library.call(1)).named("serialize")
        },
    ];
    let identity = Identity::new(NAME, env!("CARGO_PKG_VERSION"));
    Tool::new(identity, Expectation::Structure, edges)
}
