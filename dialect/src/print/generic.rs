//! The generic form: `"name"(operands)[successors] <{own attributes}> ({region}) {others} : type`.

use super::{Printed, Printer};
use crate::extension::OPEN_REGIONS;
use crate::ir::{Attr, Op, StorageClass, Type, Value};
use crate::{EnumKind, OpKind, Syntax};

/// The attribute that MLIR wants and the IR may leave out.
fn implied(op: &Op) -> Option<(&'static str, Attr)> {
    let (kind, value) = match op.kind {
        OpKind::Variable => (EnumKind::StorageClass, StorageClass::FUNCTION.0),
        OpKind::Func => (EnumKind::FunctionControl, 0),
        OpKind::Selection => (EnumKind::SelectionControl, 0),
        OpKind::Loop => (EnumKind::LoopControl, 0),
        _ => return None,
    };
    Some((
        kind.mnemonic(),
        Attr::Enum(kind, op.attributes.word(kind.mnemonic()).unwrap_or(value)),
    ))
}

/// The parser must know about open regions before it reads them.
fn is_property(op: &Op, key: &str) -> bool {
    op.kind.def().shape.owns(key) || key == OPEN_REGIONS
}

impl Printer<'_> {
    pub(super) fn generic_head(&mut self, op: &Op) -> Printed {
        self.format(format_args!("\"{}\"(", op.kind.name()));
        self.values(&op.uses().collect::<Vec<Value>>());
        self.text(")");
        if !op.successors.is_empty() {
            self.text("[");
            self.separated(&op.successors, |this, edge| {
                this.block(edge.block);
                Ok(())
            })?;
            self.text("]");
        }
        if self.syntax >= Syntax::Mlir17 {
            self.generic_attributes(op, " <{", |key| is_property(op, key), true, "}>")?;
        }
        Ok(())
    }

    pub(super) fn generic_tail(&mut self, op: &Op) -> Printed {
        let holds_all = self.syntax < Syntax::Mlir17;
        self.generic_attributes(
            op,
            " {",
            |key| holds_all || !is_property(op, key),
            holds_all,
            "}",
        )?;
        self.text(" : (");
        self.types_of(&op.uses().collect::<Vec<Value>>())?;
        self.text(") -> ");
        let results: Vec<Type> = op
            .results
            .iter()
            .map(|&result| self.module.type_of(result))
            .collect();
        self.result_types(&results)
    }

    fn generic_attributes(
        &mut self,
        op: &Op,
        open: &str,
        belongs: impl Fn(&str) -> bool,
        with_own: bool,
        close: &str,
    ) -> Printed {
        let start = self.out.len();
        self.text(open);
        let implied = implied(op);
        let is_special = |key: &str| {
            implied.as_ref().is_some_and(|(name, _)| *name == key)
                || op.kind == OpKind::Switch && key == "literals"
        };
        let mut entries: Vec<(&str, &Attr)> = op
            .attributes
            .iter()
            .filter(|(key, _)| belongs(key) && !is_special(key))
            .collect();
        entries.extend(
            implied
                .iter()
                .filter(|_| with_own)
                .map(|(key, value)| (*key, value)),
        );
        entries.sort_by_key(|&(key, _)| key);
        for (key, value) in entries {
            if self.keeps(key) {
                let is_renamed = key == "image_operands" && self.syntax < Syntax::Mlir21;
                self.entry(if is_renamed { "imageoperands" } else { key }, value)?;
                self.text(", ");
            }
        }
        if with_own {
            self.segments(op)?;
        }
        if self.out.len() == start + open.len() {
            self.out.truncate(start);
        } else {
            self.out.truncate(self.out.len() - ", ".len());
            self.text(close);
        }
        Ok(())
    }

    /// Says which operands go to which successor.
    fn segments(&mut self, op: &Op) -> Printed {
        if !matches!(op.kind, OpKind::BranchConditional | OpKind::Switch) {
            return Ok(());
        }
        let passed = op.successors.iter().map(|edge| edge.arguments.len());
        let mut sizes: Vec<usize> = [op.operands.len()].into_iter().chain(passed).collect();
        if op.kind == OpKind::Switch {
            let cases = sizes.split_off(sizes.len().min(2));
            sizes.push(cases.iter().sum());
            self.sizes("case_operand_segments", &cases);
            self.literals(op.attributes.items("literals"))?;
        }
        self.sizes(
            if self.syntax < Syntax::Mlir17 {
                "operand_segment_sizes"
            } else {
                "operandSegmentSizes"
            },
            &sizes,
        );
        Ok(())
    }

    fn sizes(&mut self, key: &str, sizes: &[usize]) {
        self.format(format_args!("{key} = array<i32"));
        for (index, size) in sizes.iter().enumerate() {
            self.format(format_args!(
                "{} {size}",
                if index == 0 { ':' } else { ',' }
            ));
        }
        self.text(">, ");
    }

    fn literals(&mut self, literals: &[Attr]) -> Printed {
        let Some(ty) = literals.first().and_then(Attr::value_type) else {
            return Ok(());
        };
        self.text("literals = dense<[");
        self.separated(literals, |this, literal| {
            this.scalar(
                ty,
                if let Attr::Int { bits, .. } = *literal {
                    bits
                } else {
                    0
                },
            );
            Ok(())
        })?;
        self.format(format_args!("]> : vector<{}x", literals.len()));
        self.ty(ty)?;
        self.text(">, ");
        Ok(())
    }
}
