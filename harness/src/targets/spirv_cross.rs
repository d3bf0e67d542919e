//! SPIRV-Cross: to Vulkan's GLSL, and back through glslang.

use spvtrip_oracles::behaviour::Allowances;

use super::command::{self, Launcher, banner, find};
use super::glslang;
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::base::text::pattern;
use crate::model::{Expectation, Identity, Stage};
use crate::tool::{Form, Tool, Wording};

pub(super) const NAME: &str = "spirv-cross";

pub(super) fn open(name: &str, program: &str, runner: &Runner) -> Result<Tool> {
    let path = find(
        program,
        "on Debian and Ubuntu it is in the package spirv-cross",
    )?;
    // It has no version number. A build from git knows its commit's date.
    let banner = banner(&path, "--revision", runner)?;
    let date = pattern!(r"\d{4}-\d\d-\d\d").find(&banner);
    let identity = Identity {
        name: name.to_owned(),
        ..Identity::new(NAME, date.map_or("", |it| it.as_str()))
    };
    let words = [
        program,
        "{in}",
        "--vulkan-semantics",
        "--version",
        "460",
        "--no-es",
        "--output",
        "{out}",
    ];
    let words = words.map(str::to_owned).to_vec();
    let to_glsl = Launcher::new(words, Form::Binary, glslang::glsl(), Wording::spirv_cross());
    let edges = vec![
        to_glsl.edge(Stage::Translate).named(NAME),
        glslang::edge(&["-V"])?,
    ];
    Ok(Tool {
        allowances: Allowances {
            rename_entry_points: true,
            renumber_payloads: true,
            ..Allowances::default()
        },
        ..command::tool(identity, Expectation::Behaviour, edges)
    })
}
