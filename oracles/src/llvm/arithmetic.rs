//! Core instructions that work lane by lane.

use rspirv::spirv::Op::{self, *};

use super::code::Code;
use super::types::{Operand, Type};

/// The smallest normal half, 2^-14.
const SMALLEST_HALF: f64 = 1.0 / 16384.0;

fn instruction(op: Op) -> Option<&'static str> {
    Some(match op {
        IAdd => "add",
        ISub => "sub",
        IMul => "mul",
        UDiv => "udiv",
        SDiv => "sdiv",
        UMod => "urem",
        SRem => "srem",
        FAdd => "fadd",
        FSub => "fsub",
        FMul => "fmul",
        FDiv => "fdiv",
        FRem => "frem",
        BitwiseAnd | LogicalAnd => "and",
        BitwiseOr | LogicalOr => "or",
        BitwiseXor => "xor",
        _ => return None,
    })
}

fn predicate(op: Op) -> Option<&'static str> {
    Some(match op {
        IEqual | LogicalEqual => "eq",
        INotEqual | LogicalNotEqual => "ne",
        UGreaterThan | FUnordGreaterThan => "ugt",
        UGreaterThanEqual | FUnordGreaterThanEqual => "uge",
        ULessThan | FUnordLessThan => "ult",
        ULessThanEqual | FUnordLessThanEqual => "ule",
        SGreaterThan => "sgt",
        SGreaterThanEqual => "sge",
        SLessThan => "slt",
        SLessThanEqual => "sle",
        FOrdEqual => "oeq",
        FOrdNotEqual => "one",
        FOrdGreaterThan => "ogt",
        FOrdGreaterThanEqual => "oge",
        FOrdLessThan => "olt",
        FOrdLessThanEqual => "ole",
        FUnordEqual => "ueq",
        FUnordNotEqual => "une",
        _ => return None,
    })
}

impl Code {
    pub fn arithmetic(&self, op: Op, ty: &Type, operands: &[Operand]) -> Option<Operand> {
        match (op, operands) {
            (Select, [condition, a, b]) => Some(self.select(condition, a, b)),
            (BitFieldInsert, [base, insert, offset, count]) => {
                let offset = self.amount(offset, ty);
                let mask = self.shift("shl", &self.low_bits(&self.amount(count, ty)), &offset);
                let field = self.binary("and", &self.shift("shl", insert, &offset), &mask);
                Some(self.binary("or", &self.binary("and", base, &self.not(&mask)), &field))
            }
            (BitFieldUExtract | BitFieldSExtract, [base, offset, count]) => {
                let mask = self.low_bits(&self.amount(count, ty));
                let field = self.binary(
                    "and",
                    &self.shift("lshr", base, &self.amount(offset, ty)),
                    &mask,
                );
                if op == BitFieldUExtract {
                    return Some(field);
                }
                let sign = self.binary("xor", &mask, &self.binary("lshr", &mask, &mask.like(1.0)));
                Some(self.sub(&self.binary("xor", &field, &sign), &sign))
            }
            (_, [a]) => self.of_one(op, ty, a),
            (_, [a, b]) => self.of_two(op, ty, a, b),
            _ => None,
        }
    }

    fn of_one(&self, op: Op, ty: &Type, a: &Operand) -> Option<Operand> {
        let result = std::slice::from_ref(ty);
        Some(match op {
            SNegate | FNegate => self.negate(a),
            Not | LogicalNot => self.not(a),
            BitReverse => self.math("bitreverse", a, &[]),
            BitCount => self.resize("zext", &self.math("ctpop", a, &[]), ty),
            Any => self.reduce("vector.reduce.or", None, a),
            All => self.reduce("vector.reduce.and", None, a),
            IsNan => self.compare("uno", a, a),
            IsInf => self.compare("oeq", &self.math("fabs", a, &[]), &a.like(f64::INFINITY)),
            UConvert => self.resize("zext", a, ty),
            SConvert => self.resize("sext", a, ty),
            FConvert => self.resize("fpext", a, ty),
            ConvertSToF => self.cast("sitofp", a, ty),
            ConvertUToF => self.cast("uitofp", a, ty),
            ConvertFToS => self.call("fptosi.sat", result, &[a]),
            ConvertFToU => self.call("fptoui.sat", result, &[a]),
            Bitcast if *ty != Type::Pointer && a.ty != Type::Pointer => self.cast("bitcast", a, ty),
            QuantizeToF16 => {
                let rounded = self.cast(
                    "fpext",
                    &self.cast("fptrunc", a, &ty.with_scalar(Type::Half)),
                    ty,
                );
                let is_tiny = self.compare(
                    "olt",
                    &self.math("fabs", &rounded, &[]),
                    &a.like(SMALLEST_HALF),
                );
                self.select(
                    &is_tiny,
                    &self.math("copysign", &a.like(0.0), &[a]),
                    &rounded,
                )
            }
            _ => return None,
        })
    }

    fn of_two(&self, op: Op, ty: &Type, a: &Operand, b: &Operand) -> Option<Operand> {
        Some(match op {
            ShiftLeftLogical => self.shift("shl", a, b),
            ShiftRightLogical => self.shift("lshr", a, b),
            ShiftRightArithmetic => self.shift("ashr", a, b),
            SMod => self.modulo(["srem", "slt", "ne"], a, b),
            FMod => self.modulo(["frem", "olt", "one"], a, b),
            IAddCarry => {
                let sum = self.add(a, b);
                let carry = self.cast("zext", &self.compare("ult", &sum, a), &a.ty);
                self.build(ty, [sum, carry])
            }
            ISubBorrow => self.build(
                ty,
                [
                    self.sub(a, b),
                    self.cast("zext", &self.compare("ult", a, b), &a.ty),
                ],
            ),
            UMulExtended | SMulExtended => {
                let extension = if op == SMulExtended { "sext" } else { "zext" };
                let wide = a.ty.with_scalar(Type::Int(2 * a.ty.width()));
                let product = self.mul(
                    &self.cast(extension, a, &wide),
                    &self.cast(extension, b, &wide),
                );
                let high = self.binary("lshr", &product, &product.like(a.ty.width().into()));
                self.build(
                    ty,
                    [product, high].map(|half| self.cast("trunc", &half, &a.ty)),
                )
            }
            _ => match instruction(op) {
                Some(name) => self.binary(name, a, b),
                None => self.compare(predicate(op)?, a, b),
            },
        })
    }

    /// The count is masked, since LLVM's poison spreads further than an undefined value does.
    fn shift(&self, op: &str, a: &Operand, count: &Operand) -> Operand {
        let mask = a.like(f64::from(a.ty.width()) - 1.0);
        self.binary(
            op,
            a,
            &self.binary("and", &self.resize("zext", count, &a.ty), &mask),
        )
    }

    /// A bit field's scalar offset or count, as a `ty`.
    fn amount(&self, scalar: &Operand, ty: &Type) -> Operand {
        self.splat(&self.resize("zext", scalar, ty.scalar()), ty)
    }

    fn low_bits(&self, count: &Operand) -> Operand {
        let (ones, width) = (count.like(-1.0), count.like(count.ty.width().into()));
        let some = self.not(&self.shift("shl", &ones, count));
        self.select(&self.compare("uge", count, &width), &ones, &some)
    }

    /// The remainder that has the sign of `b`.
    fn modulo(&self, [remainder, less, unequal]: [&str; 3], a: &Operand, b: &Operand) -> Operand {
        let (rest, zero) = (self.binary(remainder, a, b), a.like(0.0));
        let signs_differ = self.binary(
            "xor",
            &self.compare(less, &rest, &zero),
            &self.compare(less, b, &zero),
        );
        let wraps = self.binary("and", &signs_differ, &self.compare(unequal, &rest, &zero));
        self.select(&wraps, &self.add(&rest, b), &rest)
    }
}
