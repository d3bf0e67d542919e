//! Makes ops that fit their rows, and infers result types where a row says how.
//!
//! ```
//! use spvtrip_dialect::builder::Builder;
//! use spvtrip_dialect::ir::Type;
//! use spvtrip_dialect::{Module, OpKind};
//!
//! let mut module = Module::default();
//! let block = module.add_block(&[Type::I32]);
//! let x = module[block].arguments[0];
//! let mut builder = Builder::at_end(&mut module, block);
//! let one = builder.splat(Type::I32, 1)?;
//! let sum = builder.value(OpKind::IAdd, [x, one], [])?;
//! let less = builder.op(OpKind::ULessThan).operand(sum).operand(x).value()?;
//! assert!(builder.value(OpKind::IAdd, [x, less], []).is_err());
//! assert_eq!(module.type_of(less), Type::BOOL);
//! # Ok::<(), spvtrip_dialect::builder::BuildError>(())
//! ```

use std::borrow::Cow;

use crate::ir::{Attr, BlockId, Module, Op, OpId, Type, TypeKind, Value};
use crate::ops::Arity;
use crate::{OpKind, VerifyError, check_op};

/// An op that could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// No result type was given, and none follows from the operands and attributes.
    #[error("'{}' has a result type that cannot be inferred", .0.name())]
    UnknownType(OpKind),
    /// A value was asked of an op that does not have exactly one result.
    #[error("'{}' does not give one value", .0.name())]
    NoValue(OpKind),
    /// The op does not fit its row.
    #[error(transparent)]
    Mismatch(#[from] VerifyError),
}

/// Adds ops to a module.
pub struct Builder<'m> {
    module: &'m mut Module,
    block: Option<BlockId>,
    loose: Vec<OpId>,
}

/// An op that is being put together, one part at a time.
#[must_use]
pub struct Draft<'b, 'm> {
    builder: &'b mut Builder<'m>,
    op: Op,
    results: Option<Vec<Type>>,
    fallback: Option<Type>,
}

impl<'m> Builder<'m> {
    /// A builder whose ops go in no block; [`Builder::finish`] lists them.
    pub fn new(module: &'m mut Module) -> Self {
        Builder {
            module,
            block: None,
            loose: Vec::new(),
        }
    }

    /// A builder that appends to `block`.
    pub fn at_end(module: &'m mut Module, block: BlockId) -> Self {
        Builder {
            block: Some(block),
            ..Builder::new(module)
        }
    }

    /// The module that is being built.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// The ops that were made and are in no block, in order.
    pub fn finish(self) -> Vec<OpId> {
        self.loose
    }

    /// Starts an op.
    pub fn op(&mut self, kind: OpKind) -> Draft<'_, 'm> {
        self.draft(Op::new(kind))
    }

    /// Goes on from an op that has no results yet.
    pub fn draft(&mut self, op: Op) -> Draft<'_, 'm> {
        Draft {
            builder: self,
            op,
            results: None,
            fallback: None,
        }
    }

    /// Makes an op from two lists.
    pub fn create(
        &mut self,
        kind: OpKind,
        operands: impl IntoIterator<Item = Value>,
        attributes: impl IntoIterator<Item = (&'static str, Attr)>,
    ) -> Result<OpId, BuildError> {
        self.op(kind).operands(operands).attrs(attributes).build()
    }

    /// [`Builder::create`], for an op with one result.
    pub fn value(
        &mut self,
        kind: OpKind,
        operands: impl IntoIterator<Item = Value>,
        attributes: impl IntoIterator<Item = (&'static str, Attr)>,
    ) -> Result<Value, BuildError> {
        self.op(kind).operands(operands).attrs(attributes).value()
    }

    /// A scalar or vector constant with the low bits of `bits` in every lane.
    pub fn splat(&mut self, ty: Type, bits: u64) -> Result<Value, BuildError> {
        self.constant(ty, &[bits])
    }

    /// `lanes` holds each lane, or one for all.
    pub(crate) fn constant(&mut self, ty: Type, lanes: &[u64]) -> Result<Value, BuildError> {
        let types = &self.module.types;
        let unknown = || BuildError::UnknownType(OpKind::Constant);
        let mask = low_bits(types.width(types.scalar(ty)).ok_or_else(unknown)?);
        let bits = lanes.first().ok_or_else(unknown)? & mask;
        let value = match types[ty] {
            TypeKind::Bool => Attr::Bool(bits != 0),
            TypeKind::Int { .. } => Attr::Int { bits, ty },
            TypeKind::Float(_) => Attr::Float { bits, ty },
            _ => Attr::Dense {
                ty,
                elements: lanes.iter().map(|lane| lane & mask).collect(),
            },
        };
        self.value(OpKind::Constant, [], [("value", value)])
    }
}

pub(crate) fn low_bits(width: u32) -> u64 {
    u64::MAX >> (64 - width.clamp(1, 64))
}

impl Draft<'_, '_> {
    /// Appends an operand.
    pub fn operand(self, operand: Value) -> Self {
        self.operands([operand])
    }

    /// Appends operands.
    pub fn operands(mut self, operands: impl IntoIterator<Item = Value>) -> Self {
        self.op.operands.extend(operands);
        self
    }

    /// Sets an attribute.
    pub fn attr(self, name: impl Into<Cow<'static, str>>, value: Attr) -> Self {
        self.attrs([(name, value)])
    }

    /// Sets attributes.
    pub fn attrs<N: Into<Cow<'static, str>>>(
        mut self,
        attributes: impl IntoIterator<Item = (N, Attr)>,
    ) -> Self {
        for (name, value) in attributes {
            self.op.attributes.set(name, value);
        }
        self
    }

    /// Gives the result types, so that none is inferred.
    pub fn results(mut self, types: impl IntoIterator<Item = Type>) -> Self {
        self.results = Some(types.into_iter().collect());
        self
    }

    /// Gives the type of the one result, for the case that the row cannot infer it.
    pub fn or_result(mut self, ty: Type) -> Self {
        self.fallback = Some(ty);
        self
    }

    /// Checks the op against its row, and adds it.
    pub fn build(self) -> Result<OpId, BuildError> {
        let Draft {
            builder, mut op, ..
        } = self;
        let module = &mut *builder.module;
        let types = match (self.results, op.kind.def().shape.results) {
            (Some(given), _) => given,
            (None, Arity::Zero) => Vec::new(),
            (None, Arity::One) => {
                let ty = module.infer_result_type(&op).or(self.fallback);
                vec![ty.ok_or(BuildError::UnknownType(op.kind))?]
            }
            (None, Arity::Optional | Arity::Many) => self.fallback.into_iter().collect(),
        };
        op.results = types.iter().map(|&ty| module.add_value(ty)).collect();
        check_op(module, &op)?;
        let id = module.add_op(op, &[]);
        match builder.block {
            Some(block) => module[block].ops.push(id),
            None => builder.loose.push(id),
        }
        Ok(id)
    }

    /// [`Draft::build`], for an op with one result.
    pub fn value(self) -> Result<Value, BuildError> {
        let Draft { builder, .. } = self;
        let draft = Draft {
            builder: &mut *builder,
            op: self.op,
            results: self.results,
            fallback: self.fallback,
        };
        let id = draft.build()?;
        let op = &builder.module[id];
        match op.results[..] {
            [value] => Ok(value),
            _ => Err(BuildError::NoValue(op.kind)),
        }
    }
}
