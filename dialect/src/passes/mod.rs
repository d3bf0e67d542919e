//! Passes over a whole module, after MLIR's of the same names.

mod abi;
mod environment;
mod layout;
mod needs;
mod vce;
mod versions;

pub use environment::set_target_environment;

use crate::builder::BuildError;
use crate::rewrite::Rules;
use crate::{Module, SerializeError, VerifyError, verify};

/// A pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pass {
    /// Applies [`Rules::canonical`], and removes unused ops that have no effect.
    Canonicalize,
    /// Sets the triple to the least that the module needs, within its `spirv.target_env`, or else
    /// within the triple that it has.
    UpdateVce,
    /// Gives the composite types in buffers the offsets and strides that they lack, by Vulkan's rules.
    VulkanLayout,
    /// Turns each function with a `spirv.entry_point_abi` into an entry point, and its arguments
    /// into bound global variables.
    LowerAbi,
}

/// Why a pass failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PassError {
    /// The module is ill-formed.
    #[error(transparent)]
    Malformed(#[from] VerifyError),
    /// The module has no binary, from which its needs are read.
    #[error(transparent)]
    Serialize(#[from] SerializeError),
    /// The module uses a value in a way that its new type does not allow.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// An attribute that directs the pass is missing or malformed.
    #[error("'{name}' {problem}")]
    Attribute {
        /// The attribute.
        name: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// The module needs more than its target environment has.
    #[error("Op{instruction} needs {need}, which the target environment does not allow")]
    NotAllowed {
        /// The instruction that needs it.
        instruction: &'static str,
        /// A version, capabilities or extensions.
        need: String,
    },
    /// A buffer holds something that cannot be laid out.
    #[error("a buffer holds {0}, which cannot be laid out")]
    NoLayout(&'static str),
}

impl Pass {
    /// Verifies the module and runs the pass. After an error, the module may be half changed.
    pub fn run(self, module: &mut Module) -> Result<(), PassError> {
        verify(module)?;
        match self {
            Pass::Canonicalize => drop(Rules::canonical().apply(module)),
            Pass::UpdateVce => vce::update(module)?,
            Pass::VulkanLayout => layout::decorate(module)?,
            Pass::LowerAbi => abi::lower(module)?,
        }
        Ok(verify(module)?)
    }
}
