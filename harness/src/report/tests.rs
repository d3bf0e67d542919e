use std::collections::BTreeSet;
use std::process::Command;

use spvtrip_dialect as dialect;
use spvtrip_generators::{Config, Program};
use spvtrip_oracles::assembly::{assemble, disassemble};
use spvtrip_oracles::structure::compare;

use super::diff::{Diff, Line, Mark, Side};
use super::listing::{Listing, Reach};
use super::witness::Witness;
use super::{graph, script};

const DEEP: Reach = Reach {
    depth: 3,
    follows: true,
};

/// Small generated modules, each with what a right round trip makes of it.
fn harmless_trips(count: u64) -> impl Iterator<Item = [Vec<u32>; 2]> {
    let mut config = Config::default();
    config.size = 80;
    (0..count).map(move |seed| {
        let input = Program::from_seed(seed, &config).to_binary();
        let output = dialect::serialize(&dialect::deserialize(&input).unwrap()).unwrap();
        [input, output]
    })
}

fn function(body: &str) -> Vec<u32> {
    let head = r#"OpCapability Shader
        OpCapability Linkage
        OpMemoryModel Logical GLSL450
        OpName %f "two \"words\" %1
        on two lines"
        %int = OpTypeInt 32 0
        %bool = OpTypeBool
        %type = OpTypeFunction %int %int %bool
        %one = OpConstant %int 1
        %two = OpConstant %int 2
        %f = OpFunction %int None %type
        %x = OpFunctionParameter %int
        %c = OpFunctionParameter %bool
        %entry = OpLabel"#;
    assemble(&format!("{head}\n{body}\nOpFunctionEnd")).unwrap()
}

const SELECTION: &str = "OpSelectionMerge %merge None
    OpBranchConditional %c %left %right
    %left = OpLabel
    %a = OpISub %int %x %one
    OpBranch %merge
    %right = OpLabel
    %b = OpIAdd %int %x %two
    OpBranch %merge
    %merge = OpLabel
    %y = OpPhi %int %a %left %b %right
    OpReturnValue %y";

#[test]
fn nothing_in_the_code_of_a_harmless_round_trip_is_a_witness() {
    for trip in harmless_trips(20) {
        let [before, after] = trip.map(|words| Listing::of(&words).unwrap());
        for (is_lost, listing) in [(true, &before), (false, &after)] {
            let code = listing
                .functions
                .iter()
                .flat_map(|function| function.instructions.clone());
            for index in code.filter(|&index| !listing.instructions[index].is_debug()) {
                let witness = Witness::try_one(&before, &after, is_lost, index, DEEP);
                assert_eq!(witness.map(|witness| witness.description), None);
            }
        }
    }
}

#[test]
fn a_change_that_only_ids_show_has_a_witness_and_is_marked() {
    let input = function(SELECTION);
    for (right, wrong) in [
        ("%c %left %right", "%c %right %left"),
        ("ISub %int %x %one", "ISub %int %one %x"),
        ("%a %left", "%x %left"),
        ("OpReturnValue %y", "OpReturnValue %x"),
    ] {
        let output = function(&SELECTION.replace(right, wrong));
        let difference = compare(&input, &output).unwrap().difference.unwrap();
        let [before, after] = [&input, &output].map(|words| Listing::of(words).unwrap());
        let witness = Witness::find(&before, &after, &difference).expect(wrong);
        assert!(
            witness.reach.depth > 0 && witness.in_input != witness.in_output,
            "{wrong}"
        );
        let lines = Diff::of(&before, &after, Some(&difference)).lines;
        assert!(
            [Mark::Removed, Mark::Added]
                .iter()
                .all(|&mark| lines.iter().any(|line| line.mark == mark)),
            "{wrong}"
        );
    }
}

/// The marked lines, each after its sign, with the words that differ in brackets.
fn marked_lines(input: &[u32], output: &[u32]) -> Vec<String> {
    let difference = compare(input, output).ok().and_then(|it| it.difference);
    let [before, after] = [input, output].map(|words| Listing::of(words).unwrap());
    let lines = Diff::of(&before, &after, difference.as_ref()).lines;
    let spell = |line: &Line| {
        let sign = match line.mark {
            Mark::Removed => '-',
            Mark::Added => '+',
            Mark::Blamed => '!',
            Mark::Same | Mark::Gap => return None,
        };
        let word = |(word, differs): &(String, bool)| {
            if *differs {
                format!(" [{word}]")
            } else {
                format!(" {word}")
            }
        };
        Some(format!(
            "{sign}{}",
            String::from_iter(line.words.iter().map(word))
        ))
    };
    lines.iter().filter_map(spell).collect()
}

/// A selection, and then a loop whose header is the selection's merge block.
const SELECTION_THEN_LOOP: &str = "OpBranch %50
    %50 = OpLabel
    OpSelectionMerge %52 None
    OpBranchConditional %c %51 %52
    %51 = OpLabel
    %60 = OpISub %int %x %one
    OpBranch %52
    %52 = OpLabel
    %61 = OpIAdd %int %x %two
    OpLoopMerge %54 %53 None
    OpBranchConditional %c %53 %54
    %53 = OpLabel
    %62 = OpIMul %int %x %two
    OpBranch %52
    %54 = OpLabel
    OpReturnValue %x";

#[test]
fn a_redirected_branch_is_marked_and_not_the_code_that_it_now_reaches() {
    let wrong = SELECTION_THEN_LOOP.replace("OpBranch %52\n    %54", "OpBranch %50\n    %54");
    let renumbered = wrong.replace("%5", "%7").replace("%6", "%8");
    assert_eq!(
        marked_lines(&function(SELECTION_THEN_LOOP), &function(&renumbered)),
        ["- OpBranch [%52]", "+ OpBranch [%50]"]
    );
}

#[test]
fn the_wrong_operand_is_marked_even_in_an_output_that_no_disassembler_takes() {
    let input = function(&SELECTION.replace("%y", "%90"));
    let mut output = input.clone();
    let returned = output.len() - 2;
    output[returned] = 0;
    assert!(disassemble(&output).is_err());
    assert_eq!(
        marked_lines(&input, &output),
        ["- OpReturnValue [%90]", "+ OpReturnValue [%0]"]
    );
}

#[test]
fn a_harmless_round_trip_has_no_mark_and_a_changed_one_no_line_on_both_sides() {
    let mut changed = 0;
    for [input, output] in harmless_trips(12) {
        assert_eq!(marked_lines(&input, &output), [""; 0]);
        let text = disassemble(&output).unwrap();
        let Some(store) = text.lines().rfind(|line| line.contains("OpStore")) else {
            continue;
        };
        let at = text.rfind(store).unwrap();
        let lossy = assemble(&[&text[..at], &text[at + store.len()..]].concat()).unwrap();
        let lines = marked_lines(&input, &lossy);
        assert!(
            matches!(&lines[..], [only] if only.starts_with("- OpStore")),
            "{lines:?}"
        );
        changed += 1;
    }
    assert!(changed > 5);
}

#[test]
fn the_diff_shows_nothing_of_ids_block_order_and_forwarding_blocks() {
    let left = "%left = OpLabel\n    %a = OpISub %int %x %one\n    OpBranch %merge\n";
    let moved = SELECTION
        .replace(left, "")
        .replace("%merge = OpLabel", &format!("{left}%merge = OpLabel"));
    let forwarded = format!(
        "OpBranch %next\n%next = OpLabel\n%same = OpPhi %int %x %entry\n{}",
        moved.replace("%x %two", "%same %two")
    );
    let [before, after] = [SELECTION, &forwarded].map(|body| Listing::of(&function(body)).unwrap());
    assert!(Diff::of(&before, &after, None).lines.is_empty());
}

#[test]
fn the_script_tells_the_same_instructions_apart_as_we_do() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("describe.sh"), script::DESCRIBE).unwrap();
    for words in harmless_trips(3).flatten().chain([function(SELECTION)]) {
        std::fs::write(folder.path().join("text"), disassemble(&words).unwrap()).unwrap();
        let listing = Listing::of(&words).unwrap();
        let opcodes: BTreeSet<&str> = listing
            .instructions
            .iter()
            .map(|instruction| instruction.opcode.as_str())
            .collect();
        for opcode in opcodes
            .into_iter()
            .filter(|opcode| !["OpLabel", "OpBranch"].contains(opcode))
        {
            let ours: Vec<String> = listing
                .with_opcode(opcode)
                .map(|index| listing.describe(index, DEEP))
                .collect();
            let command = format!(
                "grep -v '^;' text | sh describe.sh {opcode} {} 1",
                DEEP.depth
            );
            let printed = Command::new("sh")
                .args(["-c", &command])
                .current_dir(&folder)
                .output()
                .unwrap()
                .stdout;
            let theirs: Vec<String> = String::from_utf8_lossy(&printed)
                .lines()
                .map(str::to_owned)
                .collect();
            let classes = |all: &[String]| {
                Vec::from_iter(
                    all.iter()
                        .map(|it| all.iter().position(|other| other == it)),
                )
            };
            assert_eq!(classes(&ours), classes(&theirs), "{opcode}");
        }
    }
}

#[test]
fn a_large_function_is_drawn_around_the_difference() {
    let loops: String = (0..2000).map(|n| format!("%b{n} = OpLabel\nOpLoopMerge %b{0} %b{n} None\nOpBranchConditional %c %b{n} %b{0}\n", n + 1)).collect();
    let listing = Listing::of(&function(&format!(
        "OpBranch %b0\n{loops}%b2000 = OpLabel\nOpReturnValue %x"
    )))
    .unwrap();
    let middle = listing.with_opcode("OpLoopMerge").nth(1000).unwrap();
    let mut side = Side::unmarked(&listing);
    side.marked.insert(middle, Vec::new());
    let graph = serde_json::json!(graph::draw(&side, Some(middle)).unwrap());
    let nodes = graph["nodes"].as_array().unwrap();
    assert_eq!((nodes.len(), &graph["blocks"]), (9, &2002.into()));
    assert_eq!(
        nodes.iter().position(|node| node["is_marked"] == true),
        Some(4)
    );
}
