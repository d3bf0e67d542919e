//! Declared rewrite rules, and the drivers that apply them. `docs/passes.md` has the language.
//!
//! ```
//! use spvtrip_dialect::rewrite::Rules;
//!
//! assert!(Rules::parse("double: IAdd(x, x) => ShiftLeftLogical(x, 1)").is_ok());
//! assert!(Rules::parse("ill-typed: IAdd(x, y) => IEqual(x, y)").is_err());
//! ```

mod apply;
mod driver;
mod examples;
mod fold;
mod natives;
mod syntax;
mod wrappers;

use std::sync::LazyLock;

pub use driver::Outcome;
pub use examples::Example;
pub use wrappers::Wrapper;

use crate::Module;
use crate::builder::BuildError;

/// A source of random bits.
pub type Random<'a> = &'a mut dyn FnMut() -> u64;

/// A rule that was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("rule '{rule}': {problem}")]
#[non_exhaustive]
pub struct RuleError {
    /// The rule's name.
    pub rule: String,
    /// Why.
    pub problem: RuleProblem,
}

/// What is wrong with a rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RuleProblem {
    /// It is not in the language, or names something unknown.
    #[error("{0}")]
    Malformed(String),
    /// Its result cannot be built for some ops that it matches.
    #[error(transparent)]
    IllTyped(#[from] BuildError),
    /// Its result does not have the type of what it replaces.
    #[error("its result does not have the type of what it replaces")]
    ChangesType,
    /// No well-typed ops match it.
    #[error("it applies to no well-typed ops")]
    NeverApplies,
}

/// A source pattern, constraints and a result pattern.
#[derive(Clone)]
pub struct Rule {
    name: String,
    source: syntax::Pattern,
    constraints: Vec<(natives::Constraint, usize)>,
    result: syntax::Template,
    /// How many names the source binds.
    names: usize,
}

impl Rule {
    /// The name before the colon.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Rules that have passed the type check, in the order in which they are tried.
#[derive(Clone)]
pub struct Rules(Vec<Rule>);

impl Rules {
    /// Reads and checks rules: one a line, which an indented line continues. `//` starts a comment.
    pub fn parse(text: &str) -> Result<Rules, RuleError> {
        let rules = syntax::rules(text)?;
        for rule in &rules {
            rule.check().map_err(|problem| RuleError {
                rule: rule.name.clone(),
                problem,
            })?;
        }
        Ok(Rules(rules))
    }

    /// The rules of canonicalization.
    pub fn canonical() -> &'static Rules {
        static RULES: LazyLock<Rules> = LazyLock::new(|| shipped(include_str!("canonical.rules")));
        &RULES
    }

    /// Rules that say the same thing at greater length.
    pub fn expansions() -> &'static Rules {
        static RULES: LazyLock<Rules> = LazyLock::new(|| shipped(include_str!("expansions.rules")));
        &RULES
    }

    /// Each rule.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Rule> {
        self.0.iter()
    }
}

fn shipped(text: &str) -> Rules {
    Rules::parse(text).unwrap_or_else(|error| panic!("a shipped rule is refused: {error}"))
}

/// Turns a verified module into a random one of the same meaning, with [`Rules::expansions`] and
/// [`Wrapper`]s. Returns how many changes it made.
pub fn vary(module: &mut Module, random: Random) -> usize {
    let mut changes = 0;
    for _ in 0..=random() % 3 {
        let one_in = 2 << (random() % 4);
        changes += Rules::expansions().apply_at_random(module, one_in, random);
        for _ in 0..=random() % 3 {
            let wrapper = Wrapper::ALL[random() as usize % Wrapper::ALL.len()];
            changes += usize::from(wrapper.apply(module, random));
        }
    }
    changes
}
