//! The templates. Each kind of file escapes every value unless told otherwise, so that text from a
//! module or a tool stays text.

use std::path::Path;
use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, escape_formatter};
use serde::Serialize;

use crate::base::error::{Error, Result};

const TEMPLATES: [(&str, &str); 8] = [
    ("report.html", include_str!("templates/report.html.jinja")),
    ("finding.html", include_str!("templates/finding.html.jinja")),
    ("report.css", include_str!("templates/report.css")),
    ("report.js", include_str!("templates/report.js")),
    ("junit.xml", include_str!("templates/junit.xml.jinja")),
    ("summary.md", include_str!("templates/summary.md.jinja")),
    ("issue.md", include_str!("templates/issue.md.jinja")),
    ("reproduce.sh", include_str!("templates/reproduce.sh.jinja")),
];

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|name| match name.rsplit('.').next() {
        Some("md") => AutoEscape::Custom("md"),
        Some("sh") => AutoEscape::Custom("sh"),
        _ => AutoEscape::Html,
    });
    environment.set_formatter(|out, state, value| {
        let Some(text) = value.as_str().filter(|_| !value.is_safe()) else {
            return Ok(write!(out, "{value}")?);
        };
        match state.auto_escape() {
            AutoEscape::Custom("md") => Ok(out.write_str(&code_span(text))?),
            AutoEscape::Custom(_) => Ok(out.write_str(&shell_word(text))?),
            _ => escape_formatter(out, state, &Value::from(printable(text))),
        }
    });
    environment.add_filter("cell", |text: &str| {
        Value::from_safe_string(table_cell(text))
    });
    environment.add_filter("fenced", |text: &str, language: &str| {
        Value::from_safe_string(fenced(text, language))
    });
    environment.add_filter("grouped", |number: u64| {
        Value::from_safe_string(grouped(number))
    });
    for (name, source) in TEMPLATES {
        environment
            .add_template(name, source)
            .expect("the templates are constants");
    }
    environment
});

pub(super) fn render(name: &str, context: impl Serialize) -> Result<String> {
    let rendered = ENVIRONMENT
        .get_template(name)
        .and_then(|template| template.render(context));
    rendered
        .map_err(|error| Error::bad_file(Path::new(name), format!("cannot be rendered: {error:#}")))
}

/// Without what XML forbids, and what steers a terminal or the direction of text.
pub(super) fn printable(text: &str) -> String {
    let is_harmful = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_harmful, "\u{fffd}")
}

/// More backticks than `text` has in a row.
fn backticks(text: &str, at_least: usize) -> String {
    let longest = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    "`".repeat(at_least.max(longest + 1))
}

/// Only in code does GitHub leave mentions, references and links alone.
fn code_span(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let ticks = backticks(&text, 1);
    let pad = if ticks.len() > 1 { " " } else { "" };
    if text.trim().is_empty() {
        String::new()
    } else {
        format!("{ticks}{pad}{text}{pad}{ticks}")
    }
}

/// A table is split at pipes before its code spans are read, and renderers disagree on `\\|`.
fn table_cell(text: &str) -> String {
    code_span(&text.replace("\\|", "\\ |")).replace('|', "\\|")
}

fn fenced(text: &str, language: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", printable(text).trim_end())
}

pub(super) fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,+".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\0', "").replace('\'', r"'\''"))
}

fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// At most `most` lines of bounded length, and a last one that says how many are left out.
pub(super) fn first_lines(text: &str, most: usize) -> String {
    const LINE_BYTES: usize = 400;
    let mut lines: Vec<String> = text
        .lines()
        .take(most)
        .map(|line| line[..line.floor_char_boundary(LINE_BYTES)].to_owned())
        .collect();
    lines.extend(
        Some(text.lines().count() - lines.len())
            .filter(|&left| left > 0)
            .map(|left| format!("({left} more lines)")),
    );
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_cannot_be_left_through_backticks_pipes_or_line_ends() {
        assert_eq!(code_span("a`` @b\n# c"), "``` a`` @b # c ```");
        assert_eq!(table_cell(r"a|b\|c"), r"`a\|b\ \|c`");
        assert_eq!(fenced("````\n<b>", "text"), "`````text\n````\n<b>\n`````");
    }

    #[test]
    fn a_shell_reads_a_word_back_unchanged() {
        for word in ["", "a b", "it's", "$(x) `y` \\ \"\n#", "A=b", "~"] {
            assert_eq!(shlex::split(&shell_word(word)), Some(vec![word.to_owned()]));
        }
    }

    #[test]
    fn thousands_are_grouped() {
        assert_eq!(
            [999, 1000, 12_003_040].map(grouped),
            ["999", "1,000", "12,003,040"]
        );
    }
}
