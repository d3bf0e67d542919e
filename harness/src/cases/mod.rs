//! Makes a campaign's cases: from a seed, from a user's modules or from a fuzzer's bytes.

mod fuzzed;
mod learning;
mod mildness;
mod profiling;
mod recipe;
mod source;
mod steering;
mod variants;

pub use self::fuzzed::FuzzTarget;
pub(crate) use self::fuzzed::Fuzzed;
pub(crate) use self::learning::Allowance;
pub(crate) use self::profiling::{Measured, Profiler};
pub(crate) use self::recipe::{Case, Defective, Entry, Recipe, case_seed};
pub(crate) use self::source::Source;
pub(crate) use self::steering::{Steering, syntax_problem};
pub(crate) use self::variants::Variants;
