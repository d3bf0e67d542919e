//! Khronos's reference compiler, as the way back from GLSL.

use super::command::{Launcher, find};
use crate::base::error::Result;
use crate::model::Stage;
use crate::tool::{Edge, Form, Wording};

pub(super) fn glsl() -> Form {
    Form::Source("glsl".to_owned())
}

/// `flags` say which dialect of GLSL it is given.
pub(super) fn edge(flags: &[&str]) -> Result<Edge> {
    let hint = "on Debian and Ubuntu it is in the package glslang-tools";
    // It has had the shorter name since release 12.3.
    let program = match find("glslang", hint) {
        Ok(_) => "glslang",
        Err(_) => find("glslangValidator", hint).map(|_| "glslangValidator")?,
    };
    let rest = [
        "--target-env",
        "spirv{spirv}",
        "-S",
        "{stage}",
        "{in}",
        "-o",
        "{out}",
    ];
    let words = [&[program], flags, &rest]
        .concat()
        .into_iter()
        .map(str::to_owned);
    let launcher = Launcher::new(words.collect(), glsl(), Form::Binary, Wording::glslang());
    Ok(launcher.edge(Stage::Translate).named("glslang").trusted())
}
