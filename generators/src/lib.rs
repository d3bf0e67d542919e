//! Random well-typed SPIR-V programs that halt and have no undefined behaviour, and the features that steer them.
//!
//! ```
//! use spvtrip_generators::{Config, Feature, Program, features_of_binary};
//!
//! let switch = Feature::from_name("op:Switch").unwrap();
//! let mut config = Config::default();
//! config.features.remove(switch);
//! let words = Program::from_seed(7, &config).to_binary();
//! assert!(!features_of_binary(&words).contains(switch));
//! ```

mod build;
mod checklist;
mod choices;
mod detect;
mod edit;
mod feature;
mod flaw;
mod ir;
mod lower;
mod program;
mod survey;
mod swarm;
mod weights;

pub use arbitrary::Unstructured;
pub use checklist::{GrammarItem, grammar_items, grammar_operands};
pub use detect::{features_of_binary, features_of_module};
pub use edit::mutate;
pub use feature::{Feature, FeatureSet};
pub use flaw::{flaws, ill_formed_module};
pub use program::{Config, NotForDialect, Program, Start};
