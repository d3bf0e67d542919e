//! Finds each `spirv.module` in an MLIR file without parsing it, so that a target is given the
//! user's own text, however ill-formed.

use std::ops::Range;

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_dialect::split_input;

/// What lies between the `// -----` lines, and between the uses of `marker`, with its first line.
pub(crate) fn chunks<'t>(
    text: &'t str,
    marker: Option<&'t str>,
) -> impl Iterator<Item = (usize, &'t str)> {
    let (mut lines_before, mut counted) = (0, 0);
    between_markers(text.as_bytes(), marker).flat_map(move |range| {
        lines_before += line_ends(&text[counted..range.start]);
        counted = range.start;
        split_input(&text[range]).map(move |(line, chunk)| (lines_before + line, chunk))
    })
}

pub(crate) fn between_markers(
    bytes: &[u8],
    marker: Option<&str>,
) -> impl Iterator<Item = Range<usize>> {
    let ends = (marker.into_iter())
        .flat_map(|marker| memmem::find_iter(bytes, marker))
        .chain([bytes.len()]);
    let mut start = 0;
    ends.map(move |end| std::mem::replace(&mut start, end + marker.map_or(0, str::len))..end)
}

fn line_ends(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// Each module's first line and text, out of any `module { }` wrapper, with the aliases that it uses.
/// Blank lines keep the line numbers of the file.
pub(super) fn modules_in<'t>(
    text: &'t str,
    marker: Option<&'t str>,
) -> impl Iterator<Item = (usize, String)> {
    let keep_line_numbers = text.len() < 1 << 20;
    chunks(text, marker).flat_map(move |(first_line, chunk)| {
        let Outline { modules, aliases } = outline(chunk);
        let by_name = by_name(chunk, aliases);
        let (mut line, mut counted) = (first_line, 0);
        modules.into_iter().map(move |span| {
            line += line_ends(&chunk[counted..span.start]);
            counted = span.start;
            let aliases = used_aliases(chunk, &span, &by_name);
            let ahead = aliases.partition_point(|alias| alias.start < span.start);
            let [before, after] = [&aliases[..ahead], &aliases[ahead..]].map(|aliases| {
                let lines = aliases
                    .iter()
                    .flat_map(|alias| [&chunk[alias.clone()], "\n"]);
                lines.collect::<String>()
            });
            let gap = if keep_line_numbers {
                line.saturating_sub(1 + line_ends(&before))
            } else {
                0
            };
            let parts = [&before, &"\n".repeat(gap), &chunk[span], "\n", &after];
            (line, parts.concat())
        })
    })
}

type Aliases<'t> = FxHashMap<&'t str, Vec<Range<usize>>>;

/// Each `#name` and `!name` in a text.
fn alias_names(text: &str) -> impl Iterator<Item = &str> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "_$.-".contains(c);
    memchr::memchr2_iter(b'#', b'!', text.as_bytes()).map(move |at| {
        let rest = text[at + 1..].trim_start_matches(is_part);
        &text[at..text.len() - rest.len()]
    })
}

fn by_name(chunk: &str, definitions: Vec<Range<usize>>) -> Aliases<'_> {
    let mut aliases = Aliases::default();
    for definition in definitions {
        if let Some(name) = alias_names(&chunk[definition.clone()]).next() {
            aliases.entry(name).or_default().push(definition);
        }
    }
    aliases
}

/// The definitions that a module needs, in order. The others may be of dialects that a SPIR-V
/// translator does not load.
fn used_aliases(chunk: &str, module: &Range<usize>, aliases: &Aliases) -> Vec<Range<usize>> {
    let (mut used, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending = Vec::from_iter((!aliases.is_empty()).then_some(module));
    while let Some(user) = pending.pop() {
        for name in alias_names(&chunk[user.clone()]) {
            if let Some(definitions) = aliases.get(name).filter(|_| seen.insert(name)) {
                used.extend_from_slice(definitions);
                pending.extend(definitions);
            }
        }
    }
    used.sort_by_key(|definition| definition.start);
    used
}

#[derive(Default)]
struct Outline {
    modules: Vec<Range<usize>>,
    aliases: Vec<Range<usize>>,
}

/// An item that ends with the first line at its own depth that nothing continues.
struct Open {
    start: usize,
    depth: usize,
    is_module: bool,
    has_body: bool,
}

/// Whether the op's name stands here as a whole word, and not inside a name such as `@spirv.module_0`.
fn opens_module(bytes: &[u8], at: usize) -> bool {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$.@%#!".contains(byte);
    let after = |opening: &str| bytes[at..].strip_prefix(opening.as_bytes());
    let is_custom = after("spirv.module").is_some_and(|rest| {
        rest.first()
            .is_none_or(|next| *next == b'@' || !is_part(next))
    });
    let is_generic =
        after("\"spirv.module\"").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"("));
    (is_custom || is_generic) && !bytes[..at].last().is_some_and(is_part)
}

fn outline(text: &str) -> Outline {
    let bytes = text.as_bytes();
    let mut outline = Outline::default();
    let mut open: Option<Open> = None;
    let mut close = |item: Open, end: usize| {
        let list = if item.is_module {
            &mut outline.modules
        } else {
            &mut outline.aliases
        };
        list.push(item.start..end);
    };
    let (mut at, mut depth, mut line_is_blank) = (0, 0_usize, true);
    while let Some(&byte) = bytes.get(at) {
        let rest = &bytes[at..];
        let is_module = opens_module(bytes, at);
        let ends_here = |item: &mut Open| {
            let continued = || rest.trim_ascii_start().starts_with(b"{");
            let whole = item.has_body || !item.is_module;
            depth == item.depth
                && (byte == b'}' || whole && (is_module || byte == b'\n' && !continued()))
        };
        if let Some(item) = open.take_if(ends_here) {
            close(item, at);
        }
        let is_alias = depth == 0 && line_is_blank && matches!(byte, b'#' | b'!');
        if open.is_none() && (is_module || is_alias) {
            open = Some(Open {
                start: at,
                depth,
                is_module,
                has_body: false,
            });
        }
        line_is_blank = byte == b'\n' || line_is_blank && byte.is_ascii_whitespace();
        at += match byte {
            b'"' => string_length(rest),
            b'/' if rest.starts_with(b"//") => line_length(rest),
            b'{' if open.is_some() => {
                open.iter_mut().for_each(|item| item.has_body = true);
                braced_length(rest)
            }
            b'{' | b'(' | b'[' => {
                depth += 1;
                1
            }
            b'}' | b')' | b']' => {
                depth = depth.saturating_sub(1);
                1
            }
            _ => 1,
        };
    }
    if let Some(item) = open {
        close(item, text.len());
    }
    outline
}

/// The bytes up to and with the brace that closes the one that `rest` starts with, or all of them.
fn braced_length(rest: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0_usize);
    for mark in memchr::memchr3_iter(b'{', b'}', b'"', rest) {
        while let Some(slash) = rest.get(at..mark).and_then(|it| memchr::memchr(b'/', it)) {
            at += slash + 1;
            if rest[at] == b'/' {
                at += line_length(&rest[at..]);
            }
        }
        if mark < at {
            // It is in a comment or a string.
            continue;
        }
        at = mark + 1;
        match rest[mark] {
            b'"' => at = mark + string_length(&rest[mark..]),
            b'{' => depth += 1,
            _ if depth == 1 => return at,
            _ => depth -= 1,
        }
    }
    rest.len()
}

fn line_length(rest: &[u8]) -> usize {
    memchr::memchr(b'\n', rest).unwrap_or(rest.len())
}

/// The bytes of the string literal that `rest` starts with, or of its line if it is never closed.
fn string_length(rest: &[u8]) -> usize {
    let mut at = 1;
    loop {
        match rest.get(at) {
            Some(b'"') => return at + 1,
            Some(b'\\') => at += 2,
            Some(b'\n') | None => return at.min(rest.len()),
            Some(_) => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trimmed(text: &str) -> Vec<(usize, String)> {
        let squeeze = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        modules_in(text, None)
            .map(|(line, text)| (line, squeeze(text)))
            .collect()
    }

    #[test]
    fn wrappers_comments_and_strings_are_seen_through() {
        let text = "// spirv.module {\nmodule attributes {a = \"}\", b = \"spirv.module\"} {\n  func.call @spirv.module_0()\n  spirv.module A {\n    // }\n  }\n  spirv.module B attributes {b}\n  { \"é{\" } }";
        assert_eq!(
            trimmed(text),
            [
                (4, "spirv.module A { // } }".to_owned()),
                (7, "spirv.module B attributes {b} { \"é{\" }".to_owned()),
            ]
        );
    }

    #[test]
    fn a_module_gets_the_aliases_that_it_uses() {
        let text = "!a = i32\n#other = #llvm.di_file<>\n!b = vector<2x!a>\nspirv.module A { !b } loc(#l)\n#l = loc(\"x\")\n#l1 = loc(\"y\")";
        let kept = "!a = i32 !b = vector<2x!a> spirv.module A { !b } loc(#l) #l = loc(\"x\")";
        assert_eq!(trimmed(text), [(4, kept.to_owned())]);
    }

    #[test]
    fn chunks_keep_their_line_numbers_and_a_cut_module_is_kept() {
        let text = "spirv.module A {}\n// -----\n\nspirv.module B {\nNEXT\nspirv.module C {}";
        let modules = Vec::from_iter(modules_in(text, Some("NEXT")));
        assert_eq!(modules[1], (4, "\n\n\nspirv.module B {\n\n".to_owned()));
        assert_eq!(modules[2], (6, "\n\n\n\n\nspirv.module C {}\n".to_owned()));
    }

    #[test]
    fn a_body_ends_at_its_own_brace() {
        let body = "{ \"// }\" / { // \"{\n } \"\\\"}\" //\n}";
        assert_eq!(braced_length(format!("{body} }}").as_bytes()), body.len());
    }

    #[test]
    fn the_generic_form_runs_to_its_type() {
        let text =
            "\"builtin.module\"() ({\n\"spirv.module\"() <{a}> ({\n}) : () -> ()\n}) : () -> ()";
        assert_eq!(
            trimmed(text),
            [(2, "\"spirv.module\"() <{a}> ({ }) : () -> ()".to_owned())]
        );
    }
}
