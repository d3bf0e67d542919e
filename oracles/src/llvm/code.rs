//! Writes LLVM instructions. Methods take `&self` so that formulas can nest.

use std::cell::{Cell, RefCell};
use std::fmt::{Display, Write};

use super::intrinsics::{Intrinsics, returned};
use super::types::{BOOL, I32, Operand, Type};

#[derive(Default)]
pub(super) struct Code {
    pub text: RefCell<String>,
    pub intrinsics: RefCell<Intrinsics>,
    pub registers: Cell<usize>,
    /// Types were found not to fit, which only an invalid module causes.
    pub is_ill_typed: Cell<bool>,
}

impl Code {
    pub fn line(&self, line: impl Display) {
        writeln!(self.text.borrow_mut(), "  {line}").expect("a string takes any text");
    }

    pub fn value(&self, ty: &Type, instruction: impl Display) -> Operand {
        if *ty == Type::Void {
            self.line(instruction);
            return Operand::zero(ty);
        }
        let register = format!("%t{}", self.registers.replace(self.registers.get() + 1));
        self.line(format_args!("{register} = {instruction}"));
        Operand::new(ty.clone(), register)
    }

    pub fn call(&self, name: &str, results: &[Type], operands: &[&Operand]) -> Operand {
        let call = self.intrinsics.borrow_mut().call(name, results, operands);
        self.is_ill_typed
            .set(self.is_ill_typed.get() || call.is_err());
        self.value(&returned(results), call.unwrap_or_default())
    }

    /// An intrinsic whose result has the type of `first`.
    pub fn math(&self, name: &str, first: &Operand, rest: &[&Operand]) -> Operand {
        self.call(
            name,
            std::slice::from_ref(&first.ty),
            &[&[first], rest].concat(),
        )
    }

    pub fn binary(&self, op: &str, a: &Operand, b: &Operand) -> Operand {
        self.value(&a.ty, format_args!("{op} {a}, {}", b.text))
    }

    pub fn add(&self, a: &Operand, b: &Operand) -> Operand {
        self.binary(if a.ty.is_float() { "fadd" } else { "add" }, a, b)
    }

    pub fn sub(&self, a: &Operand, b: &Operand) -> Operand {
        self.binary(if a.ty.is_float() { "fsub" } else { "sub" }, a, b)
    }

    pub fn mul(&self, a: &Operand, b: &Operand) -> Operand {
        self.binary(if a.ty.is_float() { "fmul" } else { "mul" }, a, b)
    }

    pub fn negate(&self, a: &Operand) -> Operand {
        match a.ty.is_float() {
            true => self.value(&a.ty, format_args!("fneg {a}")),
            false => self.sub(&a.like(0.0), a),
        }
    }

    pub fn not(&self, a: &Operand) -> Operand {
        self.binary("xor", a, &a.like(-1.0))
    }

    pub fn compare(&self, predicate: &str, a: &Operand, b: &Operand) -> Operand {
        let op = if a.ty.is_float() { "fcmp" } else { "icmp" };
        self.value(
            &a.ty.with_scalar(BOOL),
            format_args!("{op} {predicate} {a}, {}", b.text),
        )
    }

    pub fn select(&self, condition: &Operand, a: &Operand, b: &Operand) -> Operand {
        self.value(&a.ty, format_args!("select {condition}, {a}, {b}"))
    }

    pub fn cast(&self, op: &str, a: &Operand, to: &Type) -> Operand {
        self.value(to, format_args!("{op} {a} to {to}"))
    }

    /// Widens with `extension`, or truncates.
    pub fn resize(&self, extension: &str, a: &Operand, to: &Type) -> Operand {
        match a.ty.width().cmp(&to.width()) {
            std::cmp::Ordering::Less => self.cast(extension, a, to),
            std::cmp::Ordering::Equal => a.clone(),
            _ => self.cast(if to.is_float() { "fptrunc" } else { "trunc" }, a, to),
        }
    }

    pub fn extract(&self, whole: &Operand, index: u32) -> Operand {
        let ty = whole.ty.part(index);
        match whole.ty {
            Type::Vector(..) => self.value(ty, format_args!("extractelement {whole}, i32 {index}")),
            _ => self.value(ty, format_args!("extractvalue {whole}, {index}")),
        }
    }

    pub fn insert(&self, whole: &Operand, part: &Operand, index: u32) -> Operand {
        let ty = &whole.ty;
        match ty {
            Type::Vector(..) => self.value(
                ty,
                format_args!("insertelement {whole}, {part}, i32 {index}"),
            ),
            _ => self.value(ty, format_args!("insertvalue {whole}, {part}, {index}")),
        }
    }

    /// The parts of a composite, or a scalar alone.
    pub fn parts(&self, whole: &Operand) -> Vec<Operand> {
        match whole.ty.count() {
            Some(count) => (0..count).map(|index| self.extract(whole, index)).collect(),
            None => vec![whole.clone()],
        }
    }

    /// The inverse of [`Self::parts`].
    pub fn build(&self, ty: &Type, parts: impl IntoIterator<Item = Operand>) -> Operand {
        (parts.into_iter().zip(0..)).fold(Operand::zero(ty), |whole, (part, index)| {
            match ty.count() {
                Some(_) => self.insert(&whole, &part, index),
                None => part,
            }
        })
    }

    /// `scalar` in as many lanes as `shape` has.
    pub fn splat(&self, scalar: &Operand, shape: &Type) -> Operand {
        let lanes = if let Type::Vector(count, _) = shape {
            *count
        } else {
            1
        };
        let copies = std::iter::repeat_n(scalar.clone(), lanes as usize);
        self.build(&shape.with_scalar(scalar.ty.clone()), copies)
    }

    pub fn scale(&self, vector: &Operand, scalar: &Operand) -> Operand {
        self.mul(vector, &self.splat(scalar, &vector.ty))
    }

    /// `start` comes before the vector, for the reductions that have one.
    pub fn reduce(&self, name: &str, start: Option<&Operand>, vector: &Operand) -> Operand {
        let operands: Vec<&Operand> = start.into_iter().chain([vector]).collect();
        self.call(name, std::slice::from_ref(vector.ty.scalar()), &operands)
    }

    pub fn dot(&self, a: &Operand, b: &Operand) -> Operand {
        let products = self.mul(a, b);
        let Type::Vector(_, element) = &a.ty else {
            return products;
        };
        self.reduce(
            "vector.reduce.fadd",
            Some(&Operand::number(element, -0.0)),
            &products,
        )
    }
}

pub(super) fn word(value: u32) -> Operand {
    Operand::bits(&I32, value.into())
}
