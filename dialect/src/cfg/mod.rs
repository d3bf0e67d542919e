//! Control-flow graphs, for the verifier and both directions of the binary.

mod dominators;
mod flat;

pub(crate) use dominators::Dominators;
pub(crate) use flat::{Construct, Edge, Flat, FlatBlock, Flattener, Placed};
