//! What a module declares that the linked validator is too old to judge.

use std::fmt;

use rspirv::spirv::{Capability, MAGIC_NUMBER, Op};
use spirv_tools_sys::shared::TargetEnv;

use super::{Version, library};
use crate::words;

/// Their instructions are in its grammar, and its rules for them are missing.
const UNFINISHED_EXTENSIONS: [&str; 1] = ["SPV_ARM_graph"];
const DEBUG_INFO: &str = "NonSemantic.Shader.DebugInfo.";
const NEWEST_DEBUG_INFO: u32 = 100;

/// Something that is newer than the linked validator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Novelty {
    /// An unknown extension, by its name, together with an unknown capability.
    Capability(String),
    /// An unknown extension.
    Extension(String),
    /// A later edition of a set of extended instructions.
    InstructionSet(String),
}

impl fmt::Display for Novelty {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Capability(name) | Self::Extension(name) | Self::InstructionSet(name)) = self;
        write!(formatter, "{}", name.escape_debug())
    }
}

/// The first such thing that the module declares. The linked validator's refusal of it proves nothing.
pub fn novelty(module: &[u32]) -> Option<Novelty> {
    let mut preamble =
        words::instructions(module).take_while(|it| it.op() != Some(Op::MemoryModel));
    preamble.find_map(|instruction| match instruction.op()? {
        Op::Extension => {
            let name = words::string(instruction.operands);
            let is_new = UNFINISHED_EXTENSIONS.contains(&&*name)
                || name.starts_with("SPV_")
                    && complains(
                        Op::Extension,
                        instruction.operands,
                        "unrecognized extension",
                    );
            let is_unknown = |it| complains(Op::Capability, &[it], "Invalid capability operand");
            is_new.then(|| match words::capabilities(module).any(is_unknown) {
                true => Novelty::Capability(name),
                false => Novelty::Extension(name),
            })
        }
        Op::ExtInstImport => {
            let name = words::string(instruction.operands.get(1..)?);
            let edition: u32 = name.strip_prefix(DEBUG_INFO)?.parse().ok()?;
            (edition > NEWEST_DEBUG_INFO).then_some(Novelty::InstructionSet(name))
        }
        _ => None,
    })
}

/// Asks the library itself, with a module that is empty but for one declaration.
fn complains(op: Op, operands: &[u32], complaint: &str) -> bool {
    let first_word = |op: Op, operands: usize| (operands as u32 + 1) << 16 | op as u32;
    let module = [
        &[MAGIC_NUMBER, Version::NEWEST.header_word(), 0, 1, 0][..],
        &[first_word(Op::Capability, 1), Capability::Shader as u32],
        &[first_word(Op::Capability, 1), Capability::Linkage as u32],
        &[first_word(op, operands.len())],
        operands,
        &[first_word(Op::MemoryModel, 2), 0, 1],
    ]
    .concat();
    let (_, message) = library::Validator::new(TargetEnv::Universal_1_6, false).run(&module);
    message.is_some_and(|message| message.contains(complaint))
}
