//! The assembler, the validator, and a comparison of binaries that owes nothing to the dialect.

use std::collections::HashMap;

use rspirv::binary::{Consumer, ParseAction, parse_words};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::Op;
use spvtrip_dialect::{Module, Syntax, deserialize, parse, print, print_generic, serialize};
use spvtrip_oracles::assembly;
use spvtrip_oracles::validator::{self, Environment, Version};

pub fn assemble(minor_version: u32, text: &str) -> Vec<u32> {
    let mut words = assembly::assemble(&format!("; Version: 1.6\n{text}")).unwrap();
    words[1] = 1 << 16 | minor_version << 8;
    words
}

#[track_caller]
pub fn validate(words: &[u32]) {
    if let Err(error) = validator::validate(words, Environment::Universal(Version::NEWEST)) {
        panic!("{error}\n{}", listing(words).join("\n"));
    }
}

#[track_caller]
pub fn module(text: &str) -> Module {
    parse(text)
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
        .remove(0)
}

/// A compute shader whose `main` is `body`, with `%c`, `%zero` and `%one` defined on its line 3.
pub fn shader(minor_version: u32, body: &str) -> String {
    format!(
        "spirv.module Logical GLSL450 requires #spirv.vce<v1.{minor_version}, [Shader], []> {{
spirv.func @main() \"None\" {{
%c = spirv.Undef : i1 %zero = spirv.Constant 0 : i32 %one = spirv.Constant 1 : i32
{body}
}}
spirv.EntryPoint \"GLCompute\" @main
spirv.ExecutionMode @main \"LocalSize\", 1, 1, 1
}}"
    )
}

/// Binary to text to binary, checking that both forms of the text say the same.
#[track_caller]
pub fn through_text(words: &[u32]) -> (String, Vec<u32>) {
    let read = deserialize(words).unwrap();
    let text = print(&read, Syntax::Extended).unwrap();
    let parsed = module(&text);
    assert_eq!(print(&parsed, Syntax::Extended).unwrap(), text);
    let written = serialize(&parsed).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let generic = module(&print_generic(&read, Syntax::Extended).unwrap());
    assert_eq!(serialize(&generic).unwrap(), written, "{text}");
    (text, written)
}

#[derive(Default)]
struct Collector(Vec<Instruction>);

impl Consumer for Collector {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }
    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }
    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }
    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        self.0.push(instruction);
        ParseAction::Continue
    }
}

/// Each instruction, with every id replaced by its definition to a fixed depth, and every label by
/// its place among the labels.
pub fn listing(words: &[u32]) -> Vec<String> {
    let mut collector = Collector::default();
    parse_words(words, &mut collector).unwrap();
    let mut names: HashMap<u32, String> = HashMap::new();
    let mut lines = Vec::new();
    for _ in 0..4 {
        let mut labels = 0..;
        let name = |id| {
            names
                .get(&id)
                .map_or("?".to_owned(), |name| format!("({name})"))
        };
        let mut describe = |instruction: &Instruction| {
            let operand = |operand: &Operand| {
                operand
                    .id_ref_any()
                    .map_or_else(|| operand.to_string(), name)
            };
            let mut parts: Vec<String> = instruction.operands.iter().map(operand).collect();
            match instruction.class.opcode {
                Op::Label => parts.extend(labels.next().map(|place: u32| place.to_string())),
                Op::Phi => {
                    parts = parts.chunks(2).map(|pair| pair.join(" ")).collect();
                    parts.sort();
                }
                _ => {}
            }
            let head = [instruction.class.opname.to_owned()]
                .into_iter()
                .chain(instruction.result_type.map(name));
            head.chain(parts).collect::<Vec<_>>().join(" ")
        };
        lines = collector.0.iter().map(&mut describe).collect();
        let results = collector.0.iter().zip(&lines);
        names = results
            .filter_map(|(instruction, line): (_, &String)| {
                Some((instruction.result_id?, line.clone()))
            })
            .collect();
    }
    lines
}

/// The lines of a listing that are one instruction.
pub fn lines_of(words: &[u32], name: &str) -> Vec<String> {
    let mut lines = listing(words);
    lines.retain(|line| line.split(' ').next() == Some(name));
    lines
}

/// Checks that a valid binary comes back with the very same instructions, and returns its text.
#[track_caller]
pub fn assert_lossless(before: &[u32]) -> String {
    validate(before);
    let (text, after) = through_text(before);
    validate(&after);
    let [mut lost, mut gained] = [before, &after[..]].map(listing);
    lost.retain(|line| {
        gained
            .iter()
            .position(|other| other == line)
            .map(|at| gained.swap_remove(at))
            .is_none()
    });
    assert!(
        lost.is_empty() && gained.is_empty(),
        "lost {lost:#?}\ngained {gained:#?}\n{text}"
    );
    assert_eq!(
        through_text(&after).1,
        after,
        "a second trip changes the words\n{text}"
    );
    text
}
