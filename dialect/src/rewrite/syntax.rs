//! Reads the text of rules.

use super::driver::is_pure;
use super::natives::{self, Helper, View};
use super::{Rule, RuleError, RuleProblem};
use crate::OpKind;

/// Bounds the recursion over a rule.
const MAX_TOKENS: usize = 256;

/// Numbers index the rule's names.
#[derive(Clone)]
pub(super) enum Pattern {
    Value(usize),
    Constant(usize),
    /// One operand or more, to the end of the list.
    Rest(usize),
    Literal(u64),
    Op {
        head: Head,
        attributes: Option<usize>,
        operands: Vec<Pattern>,
    },
}

#[derive(Clone)]
pub(super) enum Head {
    OneOf(Vec<OpKind>),
    View(View),
}

#[derive(Clone)]
pub(super) enum Template {
    Bound(usize),
    /// It has the type of the first operand beside it that is no literal, or else of the source.
    Literal(u64),
    Op {
        maker: Maker,
        attributes: Option<usize>,
        operands: Vec<Template>,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Maker {
    Op(OpKind),
    /// The kind of the op that matched.
    Root,
    Helper(Helper),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    One,
    Many,
    Attributes,
}

type Parsed<T> = Result<T, String>;

pub(super) fn rules(text: &str) -> Result<Vec<Rule>, RuleError> {
    let mut entries: Vec<String> = Vec::new();
    for line in text.lines() {
        let line = line.split("//").next().unwrap_or_default();
        match entries.last_mut() {
            _ if line.trim().is_empty() => {}
            Some(entry) if line.starts_with(char::is_whitespace) => entry.push_str(line),
            _ => entries.push(line.to_owned()),
        }
    }
    let read = |entry: &String| {
        let (name, body) = entry.split_once(':').unwrap_or((entry, ""));
        rule(name.trim(), body).map_err(|message| RuleError {
            rule: name.trim().to_owned(),
            problem: RuleProblem::Malformed(message),
        })
    };
    entries.iter().map(read).collect()
}

fn rule(name: &str, body: &str) -> Parsed<Rule> {
    let mut reader = Reader {
        rest: body,
        names: Vec::new(),
        tokens: 0,
    };
    let source = reader.pattern(true)?;
    if !matches!(source, Pattern::Op { .. } | Pattern::Value(_)) {
        return Err("its source must be an op or a name".to_owned());
    }
    let mut constraints = Vec::new();
    if reader.eat("if ") {
        while constraints.is_empty() || reader.eat(",") {
            let name = reader.word()?;
            let test = natives::constraint(name).ok_or(format!("no constraint '{name}'"))?;
            reader.expect("(")?;
            let subject = reader.word()?;
            constraints.push((test, reader.bound(subject, Sort::One)?));
            reader.expect(")")?;
        }
    }
    reader.expect("=>")?;
    let result = reader.template(true)?;
    if !reader.rest.trim().is_empty() {
        return Err(format!("'{}' follows its result", reader.rest.trim()));
    }
    Ok(Rule {
        name: name.to_owned(),
        source,
        constraints,
        result,
        names: reader.names.len(),
    })
}

struct Reader<'t> {
    rest: &'t str,
    names: Vec<(&'t str, Sort)>,
    tokens: usize,
}

fn literal(word: &str) -> Option<u64> {
    match word {
        "true" => Some(u64::MAX),
        "false" => Some(0),
        _ => word.parse::<i64>().ok().map(i64::cast_unsigned),
    }
}

/// Moving or dropping any other op could change what a program does.
fn op_kind(word: &str, is_root: bool) -> Parsed<OpKind> {
    let kind = OpKind::from_name(&format!("spirv.{word}")).ok_or(format!("no op '{word}'"))?;
    if is_pure(kind) || is_root && kind == OpKind::Store {
        return Ok(kind);
    }
    Err(format!("'{word}' has an effect or reads memory"))
}

fn is_op(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
}

impl<'t> Reader<'t> {
    fn eat(&mut self, token: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(token);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) {
            return Ok(());
        }
        Err(format!("expected '{token}' at '{}'", self.rest.trim()))
    }

    fn word(&mut self) -> Parsed<&'t str> {
        self.tokens += 1;
        if self.tokens > MAX_TOKENS {
            return Err(format!("it has more than {MAX_TOKENS} words"));
        }
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-.$".contains(c));
        let word = text[..end.unwrap_or(text.len())].trim_end_matches('.');
        self.rest = &text[word.len()..];
        match word {
            "" => Err(format!("expected a name at '{}'", text.trim_end())),
            _ => Ok(word),
        }
    }

    fn bind(&mut self, name: &'t str, sort: Sort) -> Parsed<usize> {
        if self.names.iter().all(|(known, _)| *known != name) {
            self.names.push((name, sort));
        }
        self.bound(name, sort)
    }

    fn bound(&self, name: &str, sort: Sort) -> Parsed<usize> {
        let found = self.names.iter().position(|&known| known == (name, sort));
        found.ok_or(format!("the source does not bind '{name}' in this way"))
    }

    fn attribute_name(&mut self) -> Parsed<Option<&'t str>> {
        if !self.eat("[") {
            return Ok(None);
        }
        let name = self.word()?;
        self.expect("]")?;
        Ok(Some(name))
    }

    fn operands<T>(&mut self, item: fn(&mut Self, bool) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self, false)?);
        }
        Ok(items)
    }

    fn pattern(&mut self, is_root: bool) -> Parsed<Pattern> {
        if self.eat("#") {
            let name = self.word()?;
            return self.bind(name, Sort::One).map(Pattern::Constant);
        }
        let word = self.word()?;
        let head = if let Some(bits) = literal(word) {
            return Ok(Pattern::Literal(bits));
        } else if let Some(name) = word.strip_prefix('$') {
            Head::View(natives::view(name).ok_or(format!("no view '{name}'"))?)
        } else if is_op(word) {
            let mut kinds = vec![op_kind(word, is_root)?];
            while self.eat("|") {
                kinds.push(op_kind(self.word()?, is_root)?);
            }
            Head::OneOf(kinds)
        } else if self.eat("...") {
            if !self.rest.trim_start().starts_with(')') {
                return Err(format!("'{word}...' must be the last operand"));
            }
            return self.bind(word, Sort::Many).map(Pattern::Rest);
        } else {
            return self.bind(word, Sort::One).map(Pattern::Value);
        };
        let name = self.attribute_name()?;
        Ok(Pattern::Op {
            head,
            attributes: (name.map(|name| self.bind(name, Sort::Attributes))).transpose()?,
            operands: self.operands(Self::pattern)?,
        })
    }

    fn template(&mut self, is_root: bool) -> Parsed<Template> {
        let word = self.word()?;
        let maker = if let Some(bits) = literal(word) {
            return Ok(Template::Literal(bits));
        } else if let Some(name) = word.strip_prefix('$') {
            Maker::Helper(natives::helper(name).ok_or(format!("no helper '{name}'"))?)
        } else if word == "Root" {
            Maker::Root
        } else if is_op(word) {
            Maker::Op(op_kind(word, is_root)?)
        } else {
            let is_many = self.eat("...");
            let sort = if is_many { Sort::Many } else { Sort::One };
            return self.bound(word, sort).map(Template::Bound);
        };
        let name = self.attribute_name()?;
        Ok(Template::Op {
            maker,
            attributes: (name.map(|name| self.bound(name, Sort::Attributes))).transpose()?,
            operands: self.operands(Self::template)?,
        })
    }
}
