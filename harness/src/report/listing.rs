//! A binary's disassembly, and a way to say what an instruction is without its ids.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_oracles::assembly::disassemble;

/// Descriptions are cut here, as operands of operands multiply. `describe.sh` has the same limits.
const DESCRIPTION_BYTES: usize = 2000;
/// The most forwarding blocks that are looked through, which ends a cycle of them.
const HOPS: usize = 100;

pub(super) struct Instruction {
    pub(super) result: Option<u32>,
    pub(super) opcode: String,
    /// As `spirv-dis --raw-id` prints them, the result type first.
    pub(super) operands: Vec<String>,
}

pub(super) fn id_in(token: &str) -> Option<u32> {
    token.strip_prefix('%')?.parse().ok()
}

impl Instruction {
    pub(super) fn is(&self, opcodes: &[&str]) -> bool {
        opcodes.contains(&self.opcode.as_str())
    }

    pub(super) fn id_at(&self, position: usize) -> Option<u32> {
        id_in(self.operands.get(position)?)
    }

    /// A value with no identity, which a tool may repeat or share.
    pub(super) fn is_declaration(&self) -> bool {
        self.opcode.starts_with("OpType")
            || self.opcode.starts_with("OpConstant")
            || self.is(&["OpUndef", "OpExtInstImport", "OpCapability", "OpExtension"])
    }

    pub(super) fn is_debug(&self) -> bool {
        self.opcode.starts_with("OpSource")
            || self.is(&[
                "OpName",
                "OpMemberName",
                "OpString",
                "OpLine",
                "OpNoLine",
                "OpModuleProcessed",
            ])
    }

    /// The labels that a terminator names.
    pub(super) fn targets(&self) -> Vec<u32> {
        let skipped = match self.opcode.as_str() {
            "OpBranch" => 0,
            "OpBranchConditional" | "OpSwitch" => 1,
            _ => return Vec::new(),
        };
        self.operands
            .iter()
            .skip(skipped)
            .filter_map(|token| id_in(token))
            .collect()
    }
}

/// How far a description looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub(super) struct Reach {
    /// How many times an id is replaced by what it stands for. What is left becomes `%`.
    pub(super) depth: usize,
    /// Whether code is described together with the instruction that runs next.
    pub(super) follows: bool,
}

pub(super) struct Block {
    pub(super) label: u32,
    pub(super) instructions: Range<usize>,
}

pub(super) struct Function {
    pub(super) instructions: Range<usize>,
    pub(super) blocks: Vec<Block>,
}

pub(super) struct Listing {
    pub(super) instructions: Vec<Instruction>,
    pub(super) functions: Vec<Function>,
    definitions: FxHashMap<u32, usize>,
    /// For each phi that can have only one value, that value.
    forwarded: FxHashMap<u32, u32>,
    /// Constants that are all zeros, however they are spelled.
    zeros: FxHashSet<u32>,
    described: std::cell::RefCell<FxHashMap<(usize, Reach), String>>,
}

impl Listing {
    pub(super) fn of(words: &[u32]) -> Option<Self> {
        let instructions: Vec<Instruction> = lines_of_tokens(&disassemble(words).ok()?)
            .into_iter()
            .filter_map(instruction_of)
            .collect();
        let definitions = instructions
            .iter()
            .enumerate()
            .filter_map(|(index, instruction)| Some((instruction.result?, index)))
            .collect();
        Some(Self {
            functions: functions_in(&instructions),
            forwarded: forwarded_values(&instructions),
            zeros: zeros_in(&instructions),
            instructions,
            definitions,
            described: Default::default(),
        })
    }

    pub(super) fn definition(&self, id: u32) -> Option<usize> {
        self.definitions.get(&id).copied()
    }

    /// What a harmless round trip adds and removes at will.
    pub(super) fn is_plumbing(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        instruction.is(&["OpLabel", "OpBranch"])
            || instruction
                .result
                .is_some_and(|id| self.forwarded.contains_key(&id))
    }

    pub(super) fn is_zero(&self, index: usize) -> bool {
        self.instructions[index]
            .result
            .is_some_and(|id| self.zeros.contains(&id))
    }

    pub(super) fn function_at(&self, index: usize) -> Option<&Function> {
        self.functions
            .iter()
            .find(|function| function.instructions.contains(&index))
    }

    /// The labels that a block branches to, or with `structural`, those that its merge instruction names.
    pub(super) fn successors(&self, block: &Block, structural: bool) -> Vec<u32> {
        let code = self.instructions[block.instructions.clone()].iter();
        if structural {
            let merges =
                code.filter(|instruction| instruction.is(&["OpLoopMerge", "OpSelectionMerge"]));
            merges
                .flat_map(|merge| merge.operands.iter().filter_map(|token| id_in(token)))
                .collect()
        } else {
            code.flat_map(Instruction::targets).collect()
        }
    }

    /// The instruction that does something first, from `index` on.
    fn first_to_run(&self, mut index: usize) -> Option<usize> {
        for _ in 0..HOPS {
            while self.instructions.get(index)?.is(&[
                "OpLabel",
                "OpPhi",
                "OpVariable",
                "OpUndef",
                "OpLine",
                "OpNoLine",
            ]) {
                index += 1;
            }
            if !self.instructions[index].is(&["OpBranch"]) {
                return Some(index);
            }
            index = self.definition(self.instructions[index].id_at(0)?)?;
        }
        None
    }

    /// What an id stands for: a label for the code that runs there, a forwarding phi for its value.
    fn meaning(&self, id: u32) -> Option<usize> {
        let index = self.definition(original(&self.forwarded, id))?;
        if self.instructions[index].is(&["OpLabel"]) {
            self.first_to_run(index)
        } else {
            Some(index)
        }
    }

    /// The instruction in words that renumbering, reordering and forwarding blocks do not change.
    /// `describe.sh` prints the same.
    pub(super) fn describe(&self, index: usize, reach: Reach) -> String {
        if let Some(known) = self.described.borrow().get(&(index, reach)) {
            return known.clone();
        }
        let instruction = &self.instructions[index];
        let nested = |index: Option<usize>| match (index, reach.depth.checked_sub(1)) {
            (Some(index), Some(depth)) => {
                format!("({})", self.describe(index, Reach { depth, ..reach }))
            }
            _ => "%".to_owned(),
        };
        let mut parts: Vec<String> = (instruction.operands.iter())
            .map(|token| id_in(token).map_or_else(|| token.clone(), |id| nested(self.meaning(id))))
            .collect();
        // A continue target may move, and these trailing operands are sets.
        let (fixed, step, kept) = match instruction.opcode.as_str() {
            "OpPhi" => (1, 2, 1),
            "OpSwitch" => (2, 2, 2),
            "OpEntryPoint" => (3, 1, 1),
            _ => (parts.len(), 1, 1),
        };
        if let ("OpLoopMerge", Some(target)) = (instruction.opcode.as_str(), parts.get_mut(1)) {
            "%".clone_into(target);
        }
        let rest = parts.split_off(fixed.min(parts.len()));
        let mut set: Vec<String> = rest
            .chunks_exact(step)
            .map(|member| member[..kept].join(" "))
            .collect();
        set.sort();
        set.dedup();
        parts.insert(0, instruction.opcode.clone());
        parts.extend(set);
        if self.is_zero(index) {
            parts.truncate(2);
            "zero".clone_into(&mut parts[0]);
        }
        if reach.follows && reach.depth > 0 && self.goes_on(index) {
            parts.extend(["then".to_owned(), nested(self.first_to_run(index + 1))]);
        }
        let mut text = parts.join(" ");
        text.truncate(text.floor_char_boundary(DESCRIPTION_BYTES));
        self.described
            .borrow_mut()
            .insert((index, reach), text.clone());
        text
    }

    /// Whether it is code that is followed by more in its block.
    fn goes_on(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        self.functions
            .first()
            .is_some_and(|first| first.instructions.start <= index)
            && !instruction.opcode.starts_with("OpFunction")
            && !instruction.is(&["OpVariable", "OpUndef"])
            && self
                .instructions
                .get(index + 1)
                .is_some_and(|next| !next.is(&["OpLabel", "OpFunctionEnd"]))
    }

    /// The instructions with an opcode, but for plumbing.
    pub(super) fn with_opcode(&self, opcode: &str) -> impl Iterator<Item = usize> {
        (0..self.instructions.len()).filter(move |&index| {
            self.instructions[index].opcode == opcode && !self.is_plumbing(index)
        })
    }
}

fn original(forwarded: &FxHashMap<u32, u32>, mut id: u32) -> u32 {
    while let Some(&value) = forwarded.get(&id) {
        id = value;
    }
    id
}

/// Seeing through one phi can leave another with one value, so this goes on until none is found.
fn forwarded_values(instructions: &[Instruction]) -> FxHashMap<u32, u32> {
    let mut forwarded = FxHashMap::default();
    loop {
        let known = forwarded.len();
        for phi in instructions
            .iter()
            .filter(|instruction| instruction.is(&["OpPhi"]))
        {
            let Some(result) = phi.result.filter(|result| !forwarded.contains_key(result)) else {
                continue;
            };
            let values = phi
                .operands
                .iter()
                .skip(1)
                .step_by(2)
                .filter_map(|token| id_in(token));
            let mut others = values
                .map(|value| original(&forwarded, value))
                .filter(|&value| value != result);
            if let Some(only) = others
                .next()
                .filter(|&first| others.all(|other| other == first))
            {
                forwarded.insert(result, only);
            }
        }
        if forwarded.len() == known {
            return forwarded;
        }
    }
}

fn zeros_in(instructions: &[Instruction]) -> FxHashSet<u32> {
    let mut zeros = FxHashSet::default();
    for constant in instructions.iter().filter(|instruction| {
        instruction.is(&[
            "OpConstant",
            "OpConstantFalse",
            "OpConstantNull",
            "OpConstantComposite",
        ])
    }) {
        let is_zero = |token: &String| {
            ["0", "0x0p+0"].contains(&token.as_str())
                || id_in(token).is_some_and(|id| zeros.contains(&id))
        };
        if constant.operands.iter().skip(1).all(is_zero) {
            zeros.extend(constant.result);
        }
    }
    zeros
}

/// Splits at spaces and line ends, except in strings, which may hold both.
fn lines_of_tokens(assembly: &str) -> Vec<Vec<String>> {
    let (mut lines, mut line, mut token) = (Vec::new(), Vec::new(), String::new());
    let (mut is_quoted, mut is_escaped) = (false, false);
    for c in assembly.chars().chain(['\n']) {
        if is_quoted || !matches!(c, ' ' | '\n') {
            token.push(c);
            is_quoted ^= c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            continue;
        }
        line.extend(Some(std::mem::take(&mut token)).filter(|token| !token.is_empty()));
        if c == '\n' {
            lines.push(std::mem::take(&mut line));
        }
    }
    lines
}

fn instruction_of(tokens: Vec<String>) -> Option<Instruction> {
    let result = id_in(tokens.first().filter(|first| *first != ";")?);
    let mut rest = tokens
        .into_iter()
        .skip(if result.is_some() { 2 } else { 0 });
    Some(Instruction {
        result,
        opcode: rest.next()?,
        operands: rest.collect(),
    })
}

fn functions_in(instructions: &[Instruction]) -> Vec<Function> {
    let mut functions: Vec<Function> = Vec::new();
    for (index, instruction) in instructions.iter().enumerate() {
        if instruction.is(&["OpFunction"]) {
            functions.push(Function {
                instructions: index..index,
                blocks: Vec::new(),
            });
        }
        let Some(function) = functions.last_mut() else {
            continue;
        };
        function.instructions.end = index + 1;
        if let (true, Some(label)) = (instruction.is(&["OpLabel"]), instruction.result) {
            function.blocks.push(Block {
                label,
                instructions: index..index,
            });
        }
        if let Some(block) = function
            .blocks
            .last_mut()
            .filter(|_| !instruction.is(&["OpFunctionEnd"]))
        {
            block.instructions.end = index + 1;
        }
    }
    functions
}
