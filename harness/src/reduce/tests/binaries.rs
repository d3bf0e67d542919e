use std::time::{Duration, Instant};

use spvtrip_dialect::Syntax;
use spvtrip_generators::{Config, Feature, Program, features_of_binary};
use spvtrip_oracles::{assembly, validator};

use super::{Fault, run};
use crate::model::Module;
use crate::reduce::{Binary, Predicate, reduce, search::Editable};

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
    let (reduced, tried) = run(start, is_crash, |module| {
        validator::validate(words(module), environment).is_ok() && {
            let text = text(module);
            needles.iter().all(|needle| text.contains(needle))
        }
    });
    (text(&reduced), tried)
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
    for (index, (needles, extra)) in faults.into_iter().enumerate() {
        for is_crash in [false, true].into_iter().take(1 + index % 2) {
            let (text, tried) = keeping(&program(), is_crash, needles);
            assert!(size(&text) <= EMPTY + extra, "{needles:?}:\n{text}");
            assert!(
                tried <= 150 * needles.len(),
                "{needles:?} took {tried} candidates"
            );
            assert!(
                !text.contains("OpUndef") && !text.contains("OpUnreachable"),
                "{text}"
            );
        }
    }
}

#[test]
fn an_undefined_value_or_unreachable_block_stays_when_the_fault_needs_it() {
    for (needle, extra) in [("OpUndef", 2), ("OpUnreachable", 0)] {
        let (text, _) = keeping(&program(), false, &[needle]);
        assert!(size(&text) <= EMPTY + extra, "{text}");
    }
}

#[test]
fn a_sampler_stays_bound() {
    let text = r#"
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %bound DescriptorSet 0
        OpDecorate %bound Binding 0
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %sampler = OpTypeSampler
        %pointer = OpTypePointer UniformConstant %sampler
        %bound = OpVariable %pointer UniformConstant
        %main = OpFunction %void None %signature
        %entry = OpLabel
        %loaded = OpLoad %sampler %bound
        OpReturn
        OpFunctionEnd"#;
    let start = Module::Binary(assembly::assemble(text).unwrap());
    let (text, _) = keeping(&start, false, &["OpTypeSampler", "OpLoad"]);
    assert!(
        text.contains("UniformConstant") && !text.contains("Private"),
        "{text}"
    );
}

#[test]
fn one_cause_leaves_the_same_features_from_any_start() {
    let programs = (0..200).map(|seed| Program::from_seed(seed, &Config::default()).to_binary());
    let programs: Vec<Vec<u32>> = programs.collect();
    for name in [
        "break-from-selection",
        "merge-is-loop-header",
        "switch-fallthrough",
        "swapped-phis",
    ] {
        let cause = Feature::from_name(name).unwrap();
        let starts = programs
            .iter()
            .filter(|words| features_of_binary(words).contains(cause));
        let reduce = |start: &Vec<u32>| {
            let environment = validator::environment_of(start).unwrap();
            let (reduced, _) = run(&Module::Binary(start.clone()), false, |module| {
                features_of_binary(words(module)).contains(cause)
                    && validator::validate(words(module), environment).is_ok()
            });
            assert!(assembly::instruction_count(words(&reduced)) <= 25, "{name}");
            features_of_binary(words(&reduced))
        };
        let features: Vec<_> = starts.take(2).map(reduce).collect();
        assert_eq!(features[0], features[1], "{name}");
    }
}

#[test]
fn the_same_start_gives_the_same_result() {
    let reduce = || keeping(&program(), false, &["OpPhi", "OpSwitch"]);
    assert_eq!(reduce(), reduce());
}

#[test]
fn a_module_with_no_smaller_form_comes_back_as_it_was() {
    let start = program();
    let (smallest, _) = run(&start, false, |module| {
        validator::environment_of(words(module)).is_ok()
    });
    let (again, _) = run(&smallest, false, |module| {
        validator::environment_of(words(module)).is_ok()
    });
    assert_eq!(again, smallest);
}

#[test]
fn narrowing_a_switch_never_makes_two_literals_equal() {
    let source = r#"
        OpCapability Shader
        OpCapability Int64
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %fn = OpTypeFunction %void
        %long = OpTypeInt 64 0
        %zero = OpConstant %long 0
        %main = OpFunction %void None %fn
        %entry = OpLabel
        OpSelectionMerge %end None
        OpSwitch %zero %end 1 %end 4294967297 %end
        %end = OpLabel
        OpReturn
        OpFunctionEnd"#;
    let literals = |module: &Module| -> Vec<u64> {
        let text = assembly::disassemble(words(module)).unwrap_or_default();
        let switch = text.lines().find(|line| line.contains("OpSwitch"));
        let words = switch.unwrap_or_default().split_whitespace();
        words.filter_map(|word| word.parse().ok()).collect()
    };
    let start = Module::Binary(assembly::assemble(source).unwrap());
    let (reduced, _) = run(&start, false, |module| literals(module).len() == 2);
    assert_ne!(literals(&reduced)[0], literals(&reduced)[1]);
}

#[test]
fn a_matrix_with_an_offset_keeps_its_stride() {
    let source = r#"
        OpCapability Shader
        OpCapability Linkage
        OpMemoryModel Logical GLSL450
        OpMemberDecorate %struct 0 Offset 0
        OpMemberDecorate %struct 0 MatrixStride 16
        %float = OpTypeFloat 32
        %column = OpTypeVector %float 2
        %matrix = OpTypeMatrix %column 2
        %struct = OpTypeStruct %matrix"#;
    let start = Module::Binary(assembly::assemble(source).unwrap());
    let (text, _) = keeping(&start, false, &["Offset", "OpTypeStruct %mat"]);
    assert!(text.contains("MatrixStride"), "{text}");
}

#[test]
fn a_passed_deadline_leaves_the_start_unfinished() {
    let mut fault = Fault::new(false, |_: &Module| true);
    let reduced = reduce(&program(), Syntax::Mlir22, Instant::now(), &mut fault);
    assert_eq!(
        (reduced.module, reduced.finished, fault.seen.len()),
        (program(), false, 0)
    );
}

/// Selections inside one another.
fn nested(depth: usize) -> Module {
    let mut source = "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450
        %void = OpTypeVoid %fn = OpTypeFunction %void %bool = OpTypeBool %c = OpConstantTrue %bool
        %f = OpFunction %void None %fn"
        .to_owned();
    for n in 0..depth {
        source += &format!(
            " %h{n} = OpLabel OpSelectionMerge %m{n} None OpBranchConditional %c %h{} %m{n}",
            n + 1
        );
    }
    source += &format!(" %h{depth} = OpLabel");
    for n in (0..depth).rev() {
        source += &format!(" OpBranch %m{n} %m{n} = OpLabel");
    }
    Module::Binary(assembly::assemble(&(source + " OpReturn OpFunctionEnd")).unwrap())
}

/// Refuses everything, and records the largest batch of large candidates.
struct LargestBatch(usize);

impl Predicate for LargestBatch {
    fn test(&mut self, candidates: &[Module]) -> Vec<Option<bool>> {
        let large = candidates.iter().filter(|it| it.instruction_count() > 1100);
        self.0 = self.0.max(large.count());
        vec![(self.0 == 0).then_some(false); candidates.len()]
    }

    fn improved(&mut self, _: &Module) {}

    fn stops_at_first_success(&self) -> bool {
        false
    }
}

#[test]
fn large_candidates_are_tested_one_at_a_time() {
    let (mut largest, deadline) = (LargestBatch(0), Instant::now() + Duration::from_secs(3600));
    let reduced = reduce(&nested(400), Syntax::Mlir22, deadline, &mut largest);
    assert_eq!((largest.0, reduced.finished), (1, false));
}

#[test]
fn damaged_words_never_panic() {
    let (text, _) = keeping(
        &program(),
        false,
        &[
            "OpPhi",
            "OpLoopMerge",
            "OpSwitch",
            "OpFunctionCall",
            "NonWritable",
        ],
    );
    let start = assembly::assemble(&text).unwrap();
    for index in 5..start.len() {
        let mut damaged = start.clone();
        damaged[index] = [0, damaged[index] ^ 1, damaged[index - 1], 7][index % 4];
        let Some(binary) = Binary::read(&damaged) else {
            continue;
        };
        for edits in binary
            .slices()
            .chain(binary.moves())
            .skip(index % 3)
            .step_by(3)
        {
            if let Some(Module::Binary(edited)) = binary.apply(&edits).map(|edited| edited.render())
            {
                assert_eq!(edited[0], start[0]);
            }
        }
    }
}

#[test]
fn large_numbers_become_small_and_stay_distinct() {
    let text = r#"; Version: 1.3
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 32768
        OpDecorate %a DescriptorSet 70000
        OpDecorate %a Binding 255
        OpDecorate %b DescriptorSet 0
        OpDecorate %b Binding 0
        %void = OpTypeVoid
        %fn = OpTypeFunction %void
        %uint = OpTypeInt 32 0
        %block = OpTypeStruct %uint
        %pointer = OpTypePointer StorageBuffer %block
        %a = OpVariable %pointer StorageBuffer
        %b = OpVariable %pointer StorageBuffer
        %main = OpFunction %void None %fn
        %entry = OpLabel
        OpCopyMemory %a %b
        OpReturn
        OpFunctionEnd"#;
    let numbers = |module: &Module, decoration: &str| {
        let text = assembly::disassemble(words(module)).unwrap();
        let after = |line: &str| line.split_once(decoration)?.1.trim().parse::<u32>().ok();
        Vec::from_iter(text.lines().filter_map(after))
    };
    let start = Module::Binary(assembly::assemble(text).unwrap());
    let environment = validator::environment_of(words(&start)).unwrap();
    let (reduced, _) = run(&start, false, |module| {
        validator::validate(words(module), environment).is_ok()
            && numbers(module, "Binding").len() == 2
            && numbers(module, "DescriptorSet").len() == 2
    });
    let [sets, bindings, offsets] =
        ["DescriptorSet", "Binding", "Offset"].map(|it| numbers(&reduced, it));
    assert!(
        [&sets, &bindings, &offsets]
            .into_iter()
            .flatten()
            .all(|&it| it < 4)
    );
    assert_ne!((sets[0], bindings[0]), (sets[1], bindings[1]));
}
