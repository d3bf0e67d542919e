//! Reads what tools print: picks the line that matters, and strips what varies from case to case.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use rspirv::spirv::Op;

/// Longer lines are cut, so that a flood cannot fill a report.
const LINE_LIMIT: usize = 300;

macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($source).expect("the pattern is a constant"));
        &*PATTERN
    }};
}

/// One printable line of bounded length: a tool's text must not steer a terminal.
pub(crate) fn one_line(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default().trim_end();
    line.chars()
        .take(LINE_LIMIT)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

/// The line of a tool's stderr that says why it refused, without its location.
pub(crate) fn headline(stderr: &str) -> String {
    let mut lines = stderr.lines().filter(|line| !line.trim().is_empty());
    let line = lines
        .clone()
        .find(|line| line.contains("error: "))
        .or_else(|| lines.next_back());
    match line {
        Some(line) => one_line(line.split_once("error: ").map_or(line, |(_, rest)| rest)),
        None => "refused with no message".to_owned(),
    }
}

/// Whether a refusal says that the feature is missing.
pub(crate) fn admits_missing_feature(headline: &str) -> bool {
    let unquoted = pattern!(r#"'[^']*'|"[^"]*""#).replace_all(headline, "");
    pattern!(
        r"(?i)unhandled|unimplemented|unsupported|not (yet |currently )?(supported|implemented|handled)|does not support|only supports?|right now|unknown capability|invalid capability operand"
    )
    .is_match(&unquoted)
}

/// `line` without ids, names, types and values.
pub(crate) fn signature(line: &str) -> String {
    let line = pattern!(r"opcode (\d+)").replace_all(line, |found: &Captures| {
        let op = found[1].parse().ok().and_then(Op::from_u32);
        op.map_or_else(|| found[0].to_owned(), |op| format!("opcode Op{op:?}"))
    });
    // One verifier rule is shared by many plain ops; the features of the reproducer tell them apart.
    let line = pattern!(r"'(spirv\.[\w.]+)' op").replace_all(&line, |found: &Captures| {
        let has_own_rules = pattern!(
            r"^spirv\.([a-z]|Switch|Branch|Return|\w*Variable|\w*Constant|FunctionCall|EntryPoint|ExecutionMode)"
        );
        let op = if has_own_rules.is_match(&found[1]) { &found[1] } else { "spirv.*" };
        format!("{op} op")
    });
    let rules: [(&Regex, &str); 15] = [
        // naga names the op that met an ill-typed value, which is seldom the one that made it.
        (
            pattern!(r"Operation \w+ (can't work with) .* and .*"),
            "Operation $1 _ and _",
        ),
        (
            pattern!(r"\b(Scalar\(|Vector \{|Matrix \{).*|vec\d<\w+>"),
            "_",
        ),
        (
            pattern!(r"(function name mismatch.*Function) with .*"),
            "$1",
        ),
        (
            pattern!(
                r"(<id> for (variable|function|specialization constant)|no terminator, has) .*"
            ),
            "$1 _",
        ),
        (
            pattern!(r"(op (operand|result) #\d+ must be .{40}).*"),
            "$1",
        ),
        (pattern!(r"(symbol named|symbol reference) .*"), "$1 _"),
        (pattern!(r"'?\d+\[%[^\]]*\]'?"), "_"),
        (pattern!(r"(^|\W)'(?:[^']|'s\b)*'(\W|$)"), "${1}_$2"),
        (pattern!(r#""[^"]*"|`[^`]*`"#), "_"),
        (pattern!(r"(^|\s)/\S+"), "${1}_"),
        (pattern!(r"[%@^][\w.$-]+"), "_"),
        (pattern!(r"(<id> )\d+"), "${1}N "),
        (
            pattern!(r"(^|[^\w.-]|\s-)(0x[0-9a-fA-F]+|\d+(\.\d+)?)\b"),
            "${1}N",
        ),
        (pattern!(r"\s+"), " "),
        (pattern!(r"(_|N)(, (_|N))+"), "$1"),
    ];
    let line = rules.iter().fold(line.into_owned(), |line, (rule, with)| {
        rule.replace_all(&line, *with).into_owned()
    });
    line.trim().to_owned()
}

/// Like [`signature`], for the validator, which ends many messages with the opcode at hand.
pub(crate) fn validator_signature(line: &str) -> String {
    // One wrong stride or offset breaks any of a dozen rules, in any storage class.
    if line.contains(" layout rules: ") {
        return "a buffer's struct breaks its layout rules".to_owned();
    }
    let line = pattern!(r": (Op)?[A-Z]\w+( operand index \d+)?$").replace(line, "");
    signature(&pattern!(r"^\[VUID-[^\]]*\]\s*").replace(&line, ""))
}

/// The function names in an LLVM stack dump, innermost first, without the signal handler's.
pub(crate) fn stack_frames(stderr: &str) -> Vec<String> {
    let frame = pattern!(r"^\s*(?:#\d+|\d+\s+\S+)\s+0x[0-9a-f]+\s+([^\s(].*|\(anonymous.*)$");
    stderr
        .lines()
        .filter_map(|line| Some(function_name(frame.captures(line)?.get(1)?.as_str())))
        .filter(|name| !name.is_empty() && !name.starts_with("llvm::sys::"))
        .collect()
}

/// The qualified name in a demangled symbol, without return type, template arguments and parameters.
fn function_name(symbol: &str) -> String {
    let mut depth = 0_usize;
    let mut name = String::new();
    for c in symbol.replace("(anonymous namespace)::", "").chars() {
        match c {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            '(' | '+' if depth == 0 => break,
            _ if depth == 0 => name.push(c),
            _ => {}
        }
    }
    one_line(name.split_whitespace().next_back().unwrap_or_default())
}

/// Where a process died, as `(signature, detail)`. `how` is the signal or the limit that ended it.
pub(crate) fn crash_site(how: &str, stderr: &str) -> (String, String) {
    let same = |text: String| (text.clone(), text);
    if stderr.contains("has overflowed its stack") {
        return same("stack overflow".to_owned());
    }
    if let Some(found) = pattern!(r"panicked at (\S+?):(\d+):\d+:\n(.*)").captures(stderr) {
        let file = pattern!(r"^.*/([^/]+?)(-\d[^/]*)?/src/").replace(&found[1], "$1/src/");
        let message = one_line(&found[3]);
        // What follows a colon is a value: the operand of an `unwrap`, an index, a whole struct.
        let general = signature(message.split(": ").next().unwrap_or_default());
        return (
            format!("panic at {file}:{}: {general}", &found[2]),
            format!("panic at {file}:{}: {message}", &found[2]),
        );
    }
    if let Some(found) = pattern!(r"Assertion [`'].*' failed|UNREACHABLE executed").find(stderr) {
        return same(one_line(found.as_str()));
    }
    let frames = stack_frames(stderr);
    let mut in_spirv = (frames.iter()).filter(|name| name.to_lowercase().contains("spirv"));
    // A builder that crashes was handed something bad, so its caller says more.
    let is_builder = |name: &str| {
        matches!(
            name.rsplit_once("::"),
            Some((_, "get" | "build" | "create"))
        )
    };
    let frame = (in_spirv.clone().find(|name| !is_builder(name)))
        .or_else(|| in_spirv.next())
        .or_else(|| frames.iter().find(|name| name.contains("::")));
    match frame {
        // One wild pointer gives different signals from run to run.
        Some(frame) => (format!("crash in {frame}"), format!("{how} in {frame}")),
        None if stderr.contains("Stack dump") => {
            let site = stripped_site(stderr).unwrap_or_else(|| "an unknown place".to_owned());
            (format!("crash at {site}"), format!("{how} at {site}"))
        }
        None if stderr.trim().is_empty() => same(how.to_owned()),
        None => {
            let line = headline(stderr);
            (
                format!("{how}: {}", signature(&line)),
                format!("{how}: {line}"),
            )
        }
    }
}

/// In a stack without names: the first frame in the program itself, by the part of its address that
/// does not change from run to run.
fn stripped_site(stderr: &str) -> Option<String> {
    let frame = pattern!(r"(?m)^\d+\s+(\S+)\s+0x[0-9a-f]*([0-9a-f]{3})$");
    let found = frame
        .captures_iter(stderr)
        .find(|found| !found[1].contains(".so"))?;
    Some(format!("page offset 0x{}", &found[2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_drop_what_varies() {
        for (line, expected) in [
            ("unhandled opcode 83", "unhandled opcode OpCopyObject"),
            (
                "unknown <id> 13used as initializer",
                "unknown <id> N used as initializer",
            ),
            (
                "branch has 0 operands for successor #2, but target block has 1",
                "branch has N operands for successor #N, but target block has N",
            ),
            (
                "'spirv.IAdd' op result must be 'i32'",
                "spirv.* op result must be _",
            ),
            (
                "'spirv.mlir.loop' op needs a header",
                "spirv.mlir.loop op needs a header",
            ),
            (
                "redefinition of symbol named 'it's'",
                "redefinition of symbol named _",
            ),
            (
                "OpPhi's incoming basic block <id> '7[%7]' is not a predecessor of <id> '9[%a]'.",
                "OpPhi's incoming basic block <id> _ is not a predecessor of <id> _.",
            ),
            (
                "unknown result <id> for variable f(u1;",
                "unknown result <id> for variable _",
            ),
            (
                "Operation Add can't work with [0] (of type Scalar(U)) and [3] (of type Scalar(S))",
                "Operation can't work with _ and _",
            ),
            (
                "Incompatible operands: LogicalOr(vec2<bool>, _)",
                "Incompatible operands: LogicalOr(_)",
            ),
            ("cannot read /tmp/a1/in.spv at 0x1f", "cannot read _ at N"),
        ] {
            assert_eq!(signature(line), expected);
        }
    }

    #[test]
    fn a_name_in_a_message_does_not_make_it_unsupported() {
        assert!(admits_missing_feature("unhandled opcode 68"));
        assert!(admits_missing_feature(
            "OpPhi in loop merge block unimplemented"
        ));
        assert!(!admits_missing_feature(
            "redefinition of symbol named 'unsupported'"
        ));
    }

    #[test]
    fn the_headline_is_the_first_error_and_holds_no_control_characters() {
        assert_eq!(
            headline("warning: w\n<stdin>:2:3: error: a\x1b[0m\nerror: b"),
            "a [0m"
        );
        assert_eq!(headline("Traceback\n  line\nKeyError 3\n"), "KeyError 3");
        assert_eq!(headline("\n"), "refused with no message");
    }

    #[test]
    fn both_stack_formats_give_the_first_spirv_frame() {
        let plain = "0  libLLVM.so 0x00007f39 llvm::sys::PrintStackTrace(int) + 54\n\
                     3  libc.so.6  0x00007f39\n\
                     4  tool 0x000055ce mlir::Attribute::getContext() const + 6\n\
                     5  tool 0x000055ce llvm::LogicalResult mlir::spirv::S::process<a::B>(a::B) + 469\n";
        let symbolized = " #2 0x00007f58 (/lib/libc.so.6+0x3c050)\n \
                          #5 0x00005557 mlir::spirv::S::process(int) (/bin/tool+0x1a7de25)\n";
        for stack in [plain, symbolized] {
            assert_eq!(
                crash_site("SIGSEGV", stack).0,
                "crash in mlir::spirv::S::process"
            );
        }
    }

    #[test]
    fn a_crash_in_a_builder_is_named_for_its_caller() {
        let builder = "Stack dump:\n #5 0x01 mlir::spirv::LoopOp::create(int) (/bin/tool+0x1)\n";
        let called = format!("{builder} #6 0x02 mlir::spirv::D::loop() (/bin/tool+0x2)\n");
        let site = |stack| crash_site("SIGSEGV", stack).0;
        assert_eq!(site(&called), "crash in mlir::spirv::D::loop");
        assert_eq!(site(builder), "crash in mlir::spirv::LoopOp::create");
    }

    #[test]
    fn a_stripped_stack_is_named_by_its_page_offset() {
        let stack = "Stack dump:\n3  libc.so.6 0x00007f1d4825a050\n4  tool 0x000055b8a4e0a939\n5  tool 0x000055b8a4e0a5e3\n";
        assert_eq!(crash_site("SIGSEGV", stack).0, "crash at page offset 0x939");
    }

    #[test]
    fn a_panic_is_named_without_the_path_of_the_machine() {
        let stderr = "thread 'main' panicked at /home/a/src/b/naga-31.0.1/src/front/x.rs:12:5:\nindex out of bounds: the len is 3";
        assert_eq!(
            crash_site("panic", stderr).0,
            "panic at naga/src/front/x.rs:12: index out of bounds"
        );
    }
}
