//! Finds each `spirv.module` in an MLIR file without parsing it, so that a target is given the
//! user's own text, however ill-formed.

use std::ops::Range;

use spvtrip_dialect::split_input;

const OPENINGS: [&str; 2] = ["spirv.module", "\"spirv.module\""];

/// Each module's first line and text, out of any `module { }` wrapper, with the aliases of its chunk.
/// Blank lines keep the line numbers of the file.
pub(super) fn modules_in(text: &str) -> Vec<(usize, String)> {
    let mut modules = Vec::new();
    let keep_line_numbers = text.len() < 1 << 20;
    for (first_line, chunk) in split_input(text) {
        let Outline {
            modules: spans,
            aliases,
        } = outline(chunk);
        let (mut line, mut counted) = (first_line, 0);
        for span in spans {
            line += chunk[counted..span.start].matches('\n').count();
            counted = span.start;
            let (before, after): (Vec<_>, Vec<_>) =
                aliases.iter().partition(|alias| alias.start < span.start);
            let join = |aliases: Vec<&Range<usize>>| -> String {
                aliases
                    .into_iter()
                    .flat_map(|alias| [&chunk[alias.clone()], "\n"])
                    .collect()
            };
            let before = join(before);
            let gap = if keep_line_numbers {
                line.saturating_sub(1 + before.lines().count())
            } else {
                0
            };
            modules.push((
                line,
                format!(
                    "{before}{}{}\n{}",
                    "\n".repeat(gap),
                    &chunk[span],
                    join(after)
                ),
            ));
        }
    }
    modules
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
        // Inside an item's brackets, nothing but strings, comments and other brackets counts.
        let counts =
            |byte: &u8| matches!(byte, b'"' | b'/' | b'{' | b'(' | b'[' | b'}' | b')' | b']');
        if !counts(&byte) && open.as_ref().is_some_and(|item| depth > item.depth) {
            at += rest.iter().position(counts).unwrap_or(rest.len());
            continue;
        }
        let is_module = OPENINGS
            .iter()
            .any(|opening| rest.starts_with(opening.as_bytes()));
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
            b'/' if rest.starts_with(b"//") => memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            b'{' | b'(' | b'[' => {
                depth += 1;
                if let Some(item) = &mut open {
                    item.has_body |= byte == b'{';
                }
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
        modules_in(text)
            .into_iter()
            .map(|(line, text)| (line, squeeze(text)))
            .collect()
    }

    #[test]
    fn wrappers_comments_and_strings_are_seen_through() {
        let text = "// spirv.module {\n!t = i32\nmodule attributes {a = \"}\"} {\n  spirv.module A {\n    // }\n  }\n  spirv.module B attributes {b}\n  { \"é{\" } }\n#l = loc(\"x\")\n";
        assert_eq!(
            trimmed(text),
            [
                (
                    4,
                    "!t = i32 spirv.module A { // } } #l = loc(\"x\")".to_owned()
                ),
                (
                    7,
                    "!t = i32 spirv.module B attributes {b} { \"é{\" } #l = loc(\"x\")".to_owned()
                ),
            ]
        );
    }

    #[test]
    fn chunks_keep_their_line_numbers_and_a_cut_module_is_kept() {
        let modules = modules_in("spirv.module A {}\n// -----\n\nspirv.module B {\n");
        assert_eq!(modules[1], (4, "\n\n\nspirv.module B {\n\n".to_owned()));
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
