use spvtrip_oracles::{assembly, validator};

use super::run;
use crate::module::Module;

/// A compute shader that does nothing.
const EMPTY: usize = 10;

fn program() -> Module {
    Module::Binary(assembly::assemble(include_str!("program.spvasm")).unwrap())
}

fn words(module: &Module) -> &[u32] {
    let Module::Binary(words) = module else {
        panic!("a binary became text")
    };
    words
}

/// Reduces while the module is valid and its disassembly has every one of `needles`.
fn keeping(start: &Module, is_crash: bool, needles: &[&str]) -> (String, usize) {
    let environment = validator::environment_of(words(start)).unwrap();
    let text = |module: &Module| assembly::disassemble_friendly(words(module)).unwrap();
    let (reduced, rounds) = run(start, is_crash, |module| {
        validator::validate(words(module), environment).is_ok() && {
            let text = text(module);
            needles.iter().all(|needle| text.contains(needle))
        }
    });
    (text(&reduced), rounds)
}

fn size(text: &str) -> usize {
    text.lines().filter(|line| !line.starts_with(';')).count()
}

#[test]
fn each_fault_is_left_with_only_what_it_needs() {
    let faults: [(&[&str], usize); 14] = [
        (&["OpEntryPoint"], 0),
        (&["OpConstantComposite %mat"], 6),
        (&["OpSpecConstantOp"], 3),
        (&["OpUMod"], 3),
        (&["NoContraction"], 4),
        (&["Floor"], 4),
        (&["NonWritable"], 3),
        (&["Volatile"], 4),
        (&["DependencyLength"], 10),
        (&["DontFlatten"], 7),
        (&["4294967296"], 8),
        (&["OpTypeInt 16 1", "OpSwitch"], 7),
        (&["OpFunctionCall"], 5),
        (&["OpUMod", "Floor", "DontFlatten"], 14),
    ];
    for (needles, extra) in faults {
        for is_crash in [false, true] {
            let (text, rounds) = keeping(&program(), is_crash, needles);
            assert!(size(&text) <= EMPTY + extra, "{needles:?}:\n{text}");
            assert!(is_crash || rounds <= 12, "{needles:?} took {rounds} rounds");
            assert!(
                !text.contains("OpUndef") && !text.contains("OpUnreachable"),
                "{text}"
            );
        }
    }
}
