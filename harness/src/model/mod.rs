//! The values that every layer speaks of: modules, subjects, failures, verdicts and targets' names.

mod failure;
mod module;
mod subject;
mod target;
pub(crate) mod validity;
mod verdict;

pub(crate) use self::failure::{Failure, Fault, Frame, Intermediate, Kind, Signature, Stage};
pub(crate) use self::module::{
    Module, bytes_of, completed_words, literal_words, parse_one, words_of,
};
pub(crate) use self::subject::{Defect, Reference, Subject};
pub use self::target::Expectation;
pub(crate) use self::target::{
    Conventions, EdgeRecord, Identity, TargetRecord, fill_in, shader_stage,
};
pub(crate) use self::verdict::{Oracle, Passed, Verdict};
