//! Large and deep modules, on the 2 MB stack of a spawned thread.

use spvtrip_dialect::{MAX_TYPE_DEPTH, ParseError, Syntax, deserialize, parse, print, serialize};

use crate::support::{module, shader, through_text};

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(test)
        .unwrap()
        .join()
        .unwrap();
}

/// Takes a text through a binary, and returns the text that comes back.
fn round_trip(text: &str) -> String {
    let words = serialize(&module(text)).unwrap();
    let back = print(&deserialize(&words).unwrap(), Syntax::Extended).unwrap();
    assert!(serialize(&module(&back)).unwrap() == words);
    back
}

const SELECTION: (&str, &str) = (
    "spirv.mlir.selection { spirv.BranchConditional %c, ^t, ^m ^t:\n",
    "spirv.Branch ^m ^m: spirv.mlir.merge }\n",
);
const LOOP: (&str, &str) = (
    "spirv.mlir.loop { spirv.Branch ^h ^h: spirv.BranchConditional %c, ^b, ^m ^b:\n",
    "spirv.Branch ^k ^k: spirv.Branch ^h ^m: spirv.mlir.merge }\n",
);

#[test]
fn deep_nesting_gives_text_of_linear_size() {
    on_a_small_stack(|| {
        for (open, close) in [SELECTION, LOOP] {
            let size = |depth| {
                round_trip(&shader(
                    3,
                    &format!("{}{}spirv.Return", open.repeat(depth), close.repeat(depth)),
                ))
                .len()
            };
            assert!(size(4000) < 5 * size(1000));
        }
    });
}

#[test]
fn thirty_thousand_selections_in_a_row() {
    on_a_small_stack(|| {
        let body = [SELECTION.0, SELECTION.1].concat().repeat(30_000);
        assert_eq!(
            round_trip(&shader(3, &format!("{body}spirv.Return")))
                .matches("mlir.selection")
                .count(),
            30_000
        );
    });
}

#[test]
fn types_nest_up_to_the_limit_and_are_refused_past_it() {
    on_a_small_stack(|| {
        for (open, close) in [("!spirv.struct<(", ")>"), ("!spirv.array<1 x ", ">")] {
            let text = |depth| {
                shader(
                    3,
                    &format!(
                        "%u = spirv.Undef : {}i32{} spirv.Return",
                        open.repeat(depth),
                        close.repeat(depth)
                    ),
                )
            };
            round_trip(&text(MAX_TYPE_DEPTH - 1));
            assert!(matches!(
                parse(&text(100_000)),
                Err(ParseError::Unsupported { .. })
            ));
        }
        let depth = MAX_TYPE_DEPTH - 1;
        let [open, close, array, end] =
            ["[", "]", "!spirv.array<1 x ", ">"].map(|part| part.repeat(depth));
        round_trip(&shader(
            3,
            &format!("%k = spirv.Constant {open}7 : i32{close} : {array}i32{end} spirv.Return"),
        ));
    });
}

#[test]
fn types_and_constants_that_share_parts_stay_small() {
    let aliases: String = (0..60)
        .map(|i| format!("!t{} = !spirv.struct<(!t{i}, !t{i})>\n", i + 1))
        .collect();
    let (array, end) = ("!spirv.array<2 x ".repeat(40), ">".repeat(40));
    let body = format!(
        "%u = spirv.Undef : !t60 %k = spirv.Constant dense<1> : tensor<1048576x1048576xi32> : {array}i32{end} spirv.Return"
    );
    let words = serialize(&module(&format!(
        "!t0 = i32\n{aliases}{}",
        shader(3, &body)
    )))
    .unwrap();
    let (text, after) = through_text(&words);
    assert!(text.len() < 100_000 && after.len() == words.len());
}

#[test]
fn structs_that_all_point_to_each_other_stay_small() {
    let pointers: Vec<String> = (0..20)
        .map(|i| format!("!spirv.ptr<!spirv.struct<s{i}>, PhysicalStorageBuffer>"))
        .collect();
    let aliases: String = (0..20)
        .map(|i| format!("!t{i} = !spirv.struct<s{i}, ({})>\n", pointers.join(", ")))
        .collect();
    let text = format!(
        "{aliases}{}",
        shader(3, "%u = spirv.Undef : !t0 spirv.Return")
    );
    assert!(through_text(&serialize(&module(&text)).unwrap()).0.len() < 200_000);
    assert!(print(&module(&text), Syntax::Mlir22).is_err());
}

#[test]
fn long_chains_of_specialization_constants() {
    on_a_small_stack(|| {
        let step = |i: usize| {
            format!(
                "%s{} = spirv.SpecConstantOperation wraps \"spirv.IAdd\"(%s{i}, %one) : (i32, i32) -> i32\n",
                i + 1
            )
        };
        let chain: String = (0..5000).map(step).collect();
        let text = shader(
            3,
            &format!(
                "%s0 = spirv.Constant 0 : i32 {chain} %v = spirv.Not %s5000 : i32 spirv.Return"
            ),
        );
        let (back, _) = through_text(&serialize(&module(&text)).unwrap());
        assert_eq!(back.matches("SpecConstantOp").count(), 5000);
    });
}
