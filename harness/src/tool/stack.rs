//! The frames of a crash: those that the tool printed, and those that the preloaded library dumped.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use object::{Object, ObjectSymbol, SymbolKind};

use crate::base::text::{one_line, pattern};
use crate::model::Frame;

pub(super) const KEPT_FRAMES: usize = 16;
/// The last frame that the preloaded library dumps.
const LAST_FRAME: &str = "255";

pub(super) struct Stack {
    /// Stderr without the dump.
    pub(super) message: String,
    /// Innermost first, as is `dumped`.
    pub(super) printed: Vec<Frame>,
    pub(super) dumped: Vec<Frame>,
    pub(super) has_overflowed: bool,
}

pub(super) fn read(stderr: &str) -> Stack {
    let dump = pattern!(r"\nspvtrip-frame (\d+) ([0-9a-f]+) (.*)\n");
    let message = dump.replace_all(stderr, "").into_owned();
    let dumped = (dump.captures_iter(stderr))
        .filter_map(|found| frame_at(&found[3], &found[2]))
        .filter(|frame| !is_handler(frame));
    Stack {
        printed: printed_frames(&message),
        dumped: dumped.take(KEPT_FRAMES * 2).collect(),
        has_overflowed: (dump.captures_iter(stderr)).any(|found| &found[1] == LAST_FRAME),
        message,
    }
}

fn is_handler(frame: &Frame) -> bool {
    frame.function.starts_with("llvm::sys::") || frame.function == "SignalHandler"
}

/// Of LLVM, a sanitizer, Python, Node or Java. Only the first stack of a report is the crash's.
fn printed_frames(message: &str) -> Vec<Frame> {
    let python = pattern!(r#"(?m)^  File "(.*)", line (\d+), in (.*)$"#);
    let mut frames = Vec::from_iter(python.captures_iter(message).map(|found| Frame {
        function: one_line(&found[3]),
        location: Some(location(&found[1], &found[2])),
    }));
    frames.reverse();
    let first_stack = pattern!(r"(?m)^(freed|previously allocated|allocated) by").split(message);
    let lines = first_stack.take(1).flat_map(str::lines);
    frames.extend(lines.filter_map(frame_in).filter(|it| !is_handler(it)));
    frames
}

fn frame_in(line: &str) -> Option<Frame> {
    if let Some(found) = pattern!(r"^\s+at ([\w.$<>]+) ?\((.*?):(\d+)[:\d]*\)$").captures(line) {
        return Some(Frame {
            function: found[1].to_owned(),
            location: Some(location(&found[2], &found[3])),
        });
    }
    let numbered = pattern!(r"^\s*(?:#\d+|\d+\s+\S+)\s+0x[0-9a-f]+\s+(?:in )?(.*)$");
    let rest = numbered.captures(line)?.get(1)?.as_str();
    if let Some(found) = pattern!(r"^\((.*)\+0x([0-9a-f]+)\)").captures(rest) {
        return frame_at(&found[1], &found[2]);
    }
    let (symbol, at) = match pattern!(r"^(.*) (\S+?):(\d+)(:\d+)?$").captures(rest) {
        Some(found) => (found.get(1)?.as_str(), Some(location(&found[2], &found[3]))),
        None => (rest, None),
    };
    named(symbol, at)
}

/// Without the folders, which are those of the machine that built it.
fn location(file: &str, line: impl std::fmt::Display) -> String {
    one_line(&format!(
        "{}:{line}",
        file.rsplit('/').next().unwrap_or(file)
    ))
}

/// By the qualified name in a demangled symbol, without return type, template arguments and parameters.
fn named(symbol: &str, location: Option<String>) -> Option<Frame> {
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
    // A compiler splits `f` into `f.cold`, `f.part.0` and so on.
    let function = name.split_whitespace().next_back()?.split('.').next()?;
    Some(Frame {
        function: one_line(function),
        location,
    })
}

/// The functions of one program or library.
struct Symbols {
    /// By address.
    functions: Vec<(Range<u64>, String)>,
    lines: Option<addr2line::Loader>,
}

impl Symbols {
    fn of(path: &Path) -> Option<Self> {
        let cache = object::ReadCache::new(File::open(path).ok().filter(|_| path.is_file())?);
        let file = object::File::parse(&cache).ok()?;
        let functions = (file.symbols().chain(file.dynamic_symbols()))
            .filter(|it| it.kind() == SymbolKind::Text && it.size() > 0)
            .filter_map(|it| {
                let range = it.address()..it.address().checked_add(it.size())?;
                Some((range, it.name().ok()?.to_owned()))
            });
        let mut functions = Vec::from_iter(functions);
        functions.sort_by_key(|(range, _)| range.start);
        let has_lines = file.section_by_name(".debug_line").is_some();
        Some(Self {
            functions,
            lines: has_lines
                .then(|| addr2line::Loader::new(path).ok())
                .flatten(),
        })
    }

    fn frame_at(&self, address: u64) -> Option<Frame> {
        let after = (self.functions).partition_point(|(range, _)| range.start <= address);
        let (range, symbol) = self.functions[..after].last()?;
        let symbol = range.contains(&address).then_some(symbol)?;
        let at = self.lines.as_ref().and_then(|lines| {
            let at = lines.find_location(address).ok()??;
            Some(location(at.file?, at.line?))
        });
        named(&addr2line::demangle_auto(symbol.into(), None), at)
    }
}

/// `None` in a library of the system, and where the file has no symbol for the offset.
fn frame_at(file: &str, offset: &str) -> Option<Frame> {
    thread_local! {
        static LOADED: RefCell<HashMap<String, Option<Symbols>>> = RefCell::default();
    }
    let system = pattern!(
        r"^/proc/|(^|/)(lib(c|m|pthread|gcc_s|stdc\+\+|c\+\+(abi)?|\w+san)\.so|ld-linux|linux-vdso)"
    );
    if system.is_match(file) {
        return None;
    }
    let offset = u64::from_str_radix(offset, 16).ok()?;
    LOADED.with_borrow_mut(|loaded| {
        let symbols = (loaded.entry(file.to_owned())).or_insert_with(|| Symbols::of(file.as_ref()));
        symbols.as_ref()?.frame_at(offset)
    })
}
