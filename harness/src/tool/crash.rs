//! Reads how a process died, and where. Any tool may print any of these reports.

use super::stack::{self, Stack};
use super::wording::{Wording, clipped};
use crate::base::process::Ending;
use crate::base::text::{general, one_line, pattern};
use crate::model::{Fault, Frame, Kind};

/// How a program says that it has failed, whatever its exit status then is. The first match counts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Report {
    Panic,
    Sanitizer,
    UndefinedBehaviour,
    Exception,
}

fn report_in(stderr: &str) -> Option<(Report, &str)> {
    // Most launches print nothing, or a flood with none of these words.
    const CUES: [&str; 7] = [
        "panicked at",
        "Sanitizer",
        "runtime error: ",
        "Traceback",
        "xception",
        "Error: ",
        "terminat",
    ];
    if !CUES.iter().any(|cue| stderr.contains(cue)) {
        return None;
    }
    let signs = [
        (
            Report::Panic,
            pattern!(r"(?m)^thread '.*'.* panicked at (.*)"),
        ),
        (
            Report::Sanitizer,
            pattern!(
                r"(?m)^(?:==\d+==)?\s*(?:ERROR|WARNING|SUMMARY): (\w+Sanitizer: (?:detected memory leaks|data race|[A-Za-z][\w-]*))"
            ),
        ),
        (
            Report::UndefinedBehaviour,
            pattern!(r"(?m)^(?:\S*/)?(\S+:\d+(?::\d+)?: runtime error: .*)"),
        ),
        // Python; Java and .NET; C++; and the last line of Python's or Node's report, alone.
        (
            Report::Exception,
            pattern!(r"(?m)^Traceback \(most recent call last\):\n(?:[ \t].*\n)*(.*)"),
        ),
        (
            Report::Exception,
            pattern!(
                r#"(?m)^(?:Exception in thread ".*"|Unhandled [Ee]xception[.:]|Uncaught) (.*)"#
            ),
        ),
        (
            Report::Exception,
            pattern!(
                r"(?m)^(?:libc\+\+abi: )?(terminat(?:e called|ing (?:due to|with) uncaught) .*)"
            ),
        ),
        (
            Report::Exception,
            pattern!(
                r"(?m)^((?:Type|Value|Key|Index|Attribute|Name|ZeroDivision|Assertion|Runtime|Reference|Range|Recursion)Error: .*)"
            ),
        ),
        // A tool may well call its own refusals `ParseError`. Only with a stack is that an exception.
        (
            Report::Exception,
            pattern!(r"(?m)^(\w*Error: .*)\n\s+at .*:\d+"),
        ),
    ];
    let found = |(report, sign): (_, &regex_lite::Regex)| {
        Some((report, sign.captures(stderr)?.get(1)?.as_str()))
    };
    signs.into_iter().find_map(found)
}

/// Whether this output of a process says that it crashed.
pub(crate) fn has_report(stderr: &str) -> bool {
    report_in(stderr).is_some()
}

pub(super) fn read(ending: Ending, stderr: &str, wording: &Wording) -> Option<Fault> {
    if let Some(how) = ending.death() {
        let mut fault = of_death(&how, stderr, wording);
        fault.traits.is_over_memory = ending == Ending::OutOfMemory;
        return Some(fault);
    }
    let is_panic = ending == Ending::Exited(101) && stderr.contains("panicked at");
    match (ending, report_in(stderr)) {
        (_, Some((Report::Panic, _))) => Some(of_death("panic", stderr, wording)),
        (_, Some(_)) => Some(of_death("exit", stderr, wording)),
        _ if is_panic => Some(of_death("panic", stderr, wording)),
        (Ending::TimedOut(limit), _) => {
            let limit = humantime::format_duration(limit);
            let signature = "no answer within the time limit".to_owned();
            let detail = format!("no answer within {limit}; --timeout sets that limit");
            Some(Fault::new(Kind::Hang, signature, detail, String::new()).wide())
        }
        _ => None,
    }
}

/// `how` is the signal or the limit that ended the process.
pub(super) fn of_death(how: &str, stderr: &str, wording: &Wording) -> Fault {
    let Stack {
        message,
        printed,
        dumped,
        has_overflowed,
    } = stack::read(stderr);
    let by_message = site_in_message(how, &message, wording);
    let unnamed = || unnamed_site(how, &message, &printed, wording);
    // The tool's own dump decides if it has the names, so that a package and a build agree.
    let named_by = match own_frame(&printed, wording) {
        Some(_) => &printed,
        None if dumped.is_empty() => &printed,
        None => &dumped,
    };
    let by_frame = || {
        let how = match report_in(&message) {
            Some((Report::Sanitizer | Report::Exception, what)) => one_line(what),
            _ => how.to_owned(),
        };
        let is_plain = |frame: &&Frame| !is_runtime(&frame.function);
        let frame = own_frame(named_by, wording).or_else(|| match wording.own_frames {
            // Among LLVM's frames, those of C are `main` and the C library's.
            Some(_) if named_by == &printed && message.contains("Stack dump") => {
                printed.iter().find(|it| it.function.contains("::"))
            }
            _ => named_by.iter().find(is_plain),
        });
        // One wild pointer gives different signals from run to run.
        let function = &frame?.function;
        Some((
            format!("crash in {function}"),
            format!("{how} in {function}"),
        ))
    };
    let overflow = || has_overflowed.then(|| ["stack overflow"; 2].map(str::to_owned).into());
    let site = by_message.or_else(overflow).or_else(by_frame);
    let is_wide = site.is_none();
    let (signature, detail) = site.unwrap_or_else(unnamed);
    let mut fault = Fault::new(Kind::Crash, signature, detail, clipped(&message));
    fault.traits.is_wide = is_wide;
    fault.traits.unnamed_signature = Some(unnamed().0).filter(|it| *it != fault.signature);
    fault.traits.frames = if dumped.len() > printed.len() {
        dumped
    } else {
        printed
    };
    fault.traits.frames.truncate(stack::KEPT_FRAMES);
    fault
}

/// `(signature, detail)`, if the last words of the process say where it was.
fn site_in_message(how: &str, message: &str, wording: &Wording) -> Option<(String, String)> {
    let same = |text: String| Some((text.clone(), text));
    if message.contains("has overflowed its stack") {
        return same("stack overflow".to_owned());
    }
    if let Some(found) = pattern!(r"panicked at (\S+?):(\d+):\d+:\n(.*)").captures(message) {
        let file = pattern!(r"^.*/([^/]+?)(-\d[^/]*)?/src/").replace(&found[1], "$1/src/");
        let (place, said) = (
            format!("panic at {file}:{}", &found[2]),
            one_line(&found[3]),
        );
        // What follows a colon is a value: the operand of an `unwrap`, an index, a whole struct.
        let general = wording.signature(said.split(": ").next().unwrap_or_default());
        return Some((format!("{place}: {general}"), format!("{place}: {said}")));
    }
    if let Some(found) = pattern!(r"Assertion [`'].*' failed|UNREACHABLE executed").find(message) {
        return same(one_line(found.as_str()));
    }
    match report_in(message)? {
        (Report::UndefinedBehaviour, line) => {
            let unnumbered = pattern!(r"^(\S+?)(:\d+)+:").replace(line, "$1:");
            Some((general(&one_line(&unnumbered)), one_line(line)))
        }
        (Report::Panic, line) => Some((
            general(&one_line(line)),
            format!("{how}: {}", one_line(line)),
        )),
        (Report::Sanitizer | Report::Exception, _) => None,
    }
}

/// The innermost frame of the tool's own code that is no mere helper.
fn own_frame<'a>(frames: &'a [Frame], wording: &Wording) -> Option<&'a Frame> {
    let own = wording.own_frames.as_ref()?;
    let is_helper = |frame: &Frame| {
        let mut helpers = wording.helper_frames.iter();
        helpers.any(|it| it.0.is_match(&frame.function))
    };
    let mut frames = frames.iter().filter(|it| own.0.is_match(&it.function));
    (frames.clone().find(|it| !is_helper(it))).or_else(|| frames.next())
}

/// Whether the function is the language's or a sanitizer's.
pub(crate) fn is_runtime(function: &str) -> bool {
    pattern!(
        r"^(_|std::|core::|operator|(abort|raise|malloc|calloc|realloc|free|mem[a-z]+|str[a-z]+)$)"
    )
    .is_match(function)
}

/// `(signature, detail)` of a crash whose stack has no names.
fn unnamed_site(
    how: &str,
    message: &str,
    printed: &[Frame],
    wording: &Wording,
) -> (String, String) {
    if message.contains("Stack dump") {
        let site = match printed.iter().find(|it| it.function.contains("::")) {
            Some(frame) => format!("in {}", frame.function),
            None => format!(
                "at {}",
                page_offset(message)
                    .as_deref()
                    .unwrap_or("an unknown place")
            ),
        };
        return (format!("crash {site}"), format!("{how} {site}"));
    }
    let (how, line) = match report_in(message) {
        Some((_, line)) if how == "exit" => ("uncaught", Some(one_line(line))),
        _ => (how, wording.message_in(message)),
    };
    match line {
        Some(line) => (
            format!("{how}: {}", wording.signature(&line)),
            format!("{how}: {line}"),
        ),
        None => (how.to_owned(), how.to_owned()),
    }
}

/// In LLVM's dump of a stripped program: its first frame, by the part of the address that every run shares.
fn page_offset(stderr: &str) -> Option<String> {
    let frame = pattern!(r"(?m)^\d+\s+(\S+)\s+0x[0-9a-f]*([0-9a-f]{3})$");
    let mut frames = frame.captures_iter(stderr);
    let found = frames.find(|found| !found[1].contains(".so"))?;
    Some(format!("page offset 0x{}", &found[2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(stderr: &str) -> String {
        of_death("SIGSEGV", stderr, Wording::mlir()).signature
    }

    #[test]
    fn both_of_llvm_s_formats_give_the_first_own_frame() {
        let plain = "0  libLLVM.so 0x00007f39 llvm::sys::PrintStackTrace(int) + 54\n\
                     3  libc.so.6  0x00007f39\n\
                     4  tool 0x000055ce mlir::Attribute::getContext() const + 6\n\
                     5  tool 0x000055ce llvm::LogicalResult mlir::spirv::S::process<a::B>(a::B) + 469\n";
        let symbolized = " #2 0x00007f58 (/lib/libc.so.6+0x3c050)\n \
                          #5 0x00005557 mlir::spirv::S::process(int) (/bin/tool+0x1a7de25)\n";
        for stack in [plain, symbolized] {
            assert_eq!(site(stack), "crash in mlir::spirv::S::process");
        }
    }

    #[test]
    fn a_crash_in_a_helper_is_named_for_its_caller() {
        let builder = "Stack dump:\n #5 0x01 mlir::spirv::LoopOp::create(int) (/bin/tool+0x1)\n";
        let called = format!("{builder} #6 0x02 mlir::spirv::D::loop() (/bin/tool+0x2)\n");
        assert_eq!(site(&called), "crash in mlir::spirv::D::loop");
        assert_eq!(site(builder), "crash in mlir::spirv::LoopOp::create");
    }

    #[test]
    fn a_stripped_stack_is_named_by_its_page_offset_and_is_wide() {
        let stack = "Stack dump:\n3  libc.so.6 0x00007f1d4825a050\n4  tool 0x000055b8a4e0a939\n";
        let fault = of_death("SIGSEGV", stack, Wording::mlir());
        assert_eq!(fault.signature, "crash at page offset 0x939");
        assert!(fault.traits.is_wide);
    }

    #[test]
    fn a_panic_is_named_without_the_path_of_the_machine() {
        let stderr = "thread 'main' panicked at /home/a/src/b/naga-31.0.1/src/front/x.rs:12:5:\nindex out of bounds: the len is 3";
        assert_eq!(
            site(stderr),
            "panic at naga/src/front/x.rs:12: index out of bounds"
        );
    }

    #[test]
    fn a_report_is_a_crash_whatever_the_status_and_the_words() {
        let asan = "error: unsupported\n==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x60\n    \
                    #0 0x4f in __asan_memcpy (/t+0x4f)\n    #1 0x5a in read_phi /src/phi.c:12:3\n";
        let python = "Traceback (most recent call last):\n  File \"t.py\", line 9, in <module>\n    f()\n  \
                      File \"t.py\", line 3, in f\n    a + b\nTypeError: unsupported operand\n";
        for (stderr, signature) in [
            (asan, "crash in read_phi"),
            (python, "crash in f"),
            (
                "a/b.cc:3:5: runtime error: shift by 33\n",
                "b.cc: runtime error: shift by N",
            ),
            (
                "TypeError: unsupported operand\n",
                "uncaught: TypeError: unsupported operand",
            ),
            ("Error: no phi\n    at read (/t.js:3:9)\n", "crash in read"),
            (
                "Exception in thread \"main\" a.Unsupported: 3\n",
                "uncaught: a.Unsupported: N",
            ),
        ] {
            for status in [0, 1] {
                let fault = read(Ending::Exited(status), stderr, Wording::any_command());
                assert_eq!(fault.map(|it| it.signature).as_deref(), Some(signature));
            }
        }
        for refusal in ["ParseError: unsupported op\n", "error: name 'Traceback'\n"] {
            assert!(read(Ending::Exited(1), refusal, Wording::any_command()).is_none());
        }
    }
}
