//! Makes text from tools and modules safe to show, and comparable from case to case.

use std::fmt::Display;

/// Longer lines are cut, so that a flood cannot fill a report.
const LINE_LIMIT: usize = 300;
/// A name in SPIR-V has at most this many bytes.
const SEARCH_LIMIT: usize = 1 << 18;

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new($source).expect("the pattern is a constant")
        });
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// One printable line of bounded length.
pub(crate) fn one_line(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default().trim_end();
    // A long name gives way first, so that the message keeps its words and its closing quote.
    let line = match line.chars().nth(LINE_LIMIT) {
        Some(_) => pattern!(r"(\S{40})\S{40,}(\S{8})")
            .replace_all(&line[..line.floor_char_boundary(SEARCH_LIMIT)], "$1…$2"),
        None => line.into(),
    };
    line.chars()
        .take(LINE_LIMIT)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

/// Escapes what could steer a terminal, but for line ends. JSON stays JSON, with the same meaning.
pub(crate) fn for_terminal(text: impl Display) -> String {
    escaping(&text.to_string(), |c| c.is_control() && c != '\n')
}

/// A file's or a target's name, which must stay on its line.
pub(crate) fn name(text: impl Display) -> String {
    escaping(&text.to_string(), char::is_control)
}

fn escaping(text: &str, is_unsafe: fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match is_unsafe(c) {
            true => escaped += &format!("\\u{:04x}", c as u32),
            false => escaped.push(c),
        }
    }
    escaped
}

/// `line` without ids, names, paths and numbers.
pub(crate) fn general(line: &str) -> String {
    let rules = [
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
    let line = rules.iter().fold(line.to_owned(), |line, (rule, with)| {
        rule.replace_all(&line, *with).into_owned()
    });
    line.trim().to_owned()
}

/// The first run of numbers in a version, for putting versions in order.
pub(crate) fn version_order(version: &str) -> Vec<u32> {
    // A driver's follows its adapter and its maker's name.
    let release = version.rsplit(", ").next().unwrap_or_default();
    (release
        .trim_start_matches(|c: char| !c.is_ascii_digit())
        .split(|c: char| !c.is_ascii_digit()))
    .map_while(|part| part.parse().ok())
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_does_not_change_a_signature() {
        let signature = |name: &str| general(&one_line(&format!("entry point '{name}' lacks it")));
        assert_eq!(signature(&"long_".repeat(200)), signature("main"));
    }

    #[test]
    fn a_general_line_drops_what_varies() {
        for (line, expected) in [
            (
                "unknown <id> 13used as initializer",
                "unknown <id> N used as initializer",
            ),
            (
                "branch has 0 operands for successor #2",
                "branch has N operands for successor #N",
            ),
            (
                "OpPhi's block <id> '7[%7]' is not a predecessor of <id> '9[%a]'.",
                "OpPhi's block <id> _ is not a predecessor of <id> _.",
            ),
            ("cannot read /tmp/a1/in.spv at 0x1f", "cannot read _ at N"),
        ] {
            assert_eq!(general(line), expected);
        }
    }

    #[test]
    fn escaped_json_means_the_same() {
        let json = serde_json::json!("a\u{9b}2J\u{7f}\x1b\n");
        let shown = for_terminal(&json);
        assert!(!shown.contains(char::is_control));
        assert_eq!(shown.parse::<serde_json::Value>().unwrap(), json);
    }
}
