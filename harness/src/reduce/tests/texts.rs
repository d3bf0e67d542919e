use spvtrip_dialect as dialect;
use spvtrip_oracles::validator;

use super::run;
use crate::model::Module;

const PROGRAM: &str = include_str!("program.mlir");
/// The lines of a compute shader that does nothing.
const EMPTY: usize = 7;

fn text(module: &Module) -> &str {
    let Module::Text(text) = module else {
        panic!("a text became a binary")
    };
    text
}

fn is_valid(text: &str) -> bool {
    let parsed = dialect::parse(text)
        .ok()
        .and_then(|mut modules| modules.pop());
    let words = parsed
        .filter(|module| dialect::verify(module).is_ok())
        .and_then(|module| dialect::serialize(&module).ok());
    words.is_some_and(|words| validator::environment_of(&words).is_ok())
}

fn reduced(start: &str, is_crash: bool, holds: impl Fn(&str) -> bool) -> String {
    let (module, _) = run(&Module::Text(start.to_owned()), is_crash, |module| {
        holds(text(module))
    });
    text(&module).to_owned()
}

#[test]
fn each_fault_is_left_with_only_what_it_needs() {
    let faults: [(&[&str], usize); 11] = [
        (&["EntryPoint"], 0),
        (&["SpecConstantComposite"], 2),
        (&["NonWritable"], 1),
        (&["UMod"], 2),
        (&["no_contraction"], 2),
        (&["Volatile"], 3),
        (&["DontFlatten"], 8),
        (&["DontUnroll"], 10),
        (&["Switch", "i16"], 9),
        (&["FunctionCall"], 4),
        (&["UMod", "Floor", "DontFlatten"], 12),
    ];
    for (index, (needles, extra)) in faults.into_iter().enumerate() {
        let holds =
            |text: &str| needles.iter().all(|needle| text.contains(needle)) && is_valid(text);
        let text = reduced(PROGRAM, index % 2 == 1, holds);
        assert!(
            text.lines().count() <= EMPTY + extra,
            "{needles:?}:\n{text}"
        );
        assert!(
            !text.contains("Undef") && text.contains("v1.3, [Shader"),
            "{text}"
        );
    }
}

#[test]
fn text_that_does_not_verify_is_edited_as_ir() {
    let start = PROGRAM.replace("spirv.mlir.merge %joined : i32", "spirv.mlir.merge");
    let refusal = |text: &str| {
        Some(
            dialect::verify(&dialect::parse(text).ok()?[0])
                .err()?
                .message,
        )
    };
    let wanted = refusal(&start).unwrap();
    let text = reduced(&start, false, |text| {
        refusal(text).as_ref() == Some(&wanted) && text.contains("EntryPoint")
    });
    assert!(text.lines().count() <= EMPTY + 8, "{text}");
    assert!(
        !text.contains("kernel") && !text.contains("mlir.loop"),
        "{text}"
    );
}

#[test]
fn text_that_does_not_parse_is_reduced_by_lines() {
    let start = PROGRAM.replace(
        "spirv.BitwiseXor",
        "// a comment with a {\nspirv.FromTheFuture \"}\"",
    );
    assert!(dialect::parse(&start).is_err());
    let text = reduced(&start, false, |text| {
        let braces = |brace| {
            text.lines()
                .filter(|line| !line.contains("//") && !line.contains('"') || line.contains("func"))
                .filter(|line| line.contains(brace))
                .count()
        };
        text.contains("FromTheFuture")
            && text.contains("spirv.module")
            && braces('{') == braces('}')
    });
    assert!(text.lines().count() <= 6, "{text}");
}
