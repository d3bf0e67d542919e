//! The GLSL.std.450 instructions.

use std::f64::consts::PI;

use rspirv::spirv::GlslStd450Op::{self as Glsl, *};

use super::code::Code;
use super::program::Program;
use super::read::Instruction;
use super::types::{BOOL, I32, Operand, Type};
use super::{Result, Unsupported};

/// The intrinsic that has the instruction's own operands and meaning.
fn intrinsic(op: Glsl) -> Option<&'static str> {
    Some(match op {
        Round => "round",
        RoundEven => "roundeven",
        Trunc => "trunc",
        FAbs => "fabs",
        Floor => "floor",
        Ceil => "ceil",
        Sin => "sin",
        Cos => "cos",
        Tan => "tan",
        Asin => "asin",
        Acos => "acos",
        Atan => "atan",
        Sinh => "sinh",
        Cosh => "cosh",
        Tanh => "tanh",
        Atan2 => "atan2",
        Pow => "pow",
        Exp => "exp",
        Log => "log",
        Exp2 => "exp2",
        Log2 => "log2",
        Sqrt => "sqrt",
        FMin | NMin => "minnum",
        FMax | NMax => "maxnum",
        UMin => "umin",
        UMax => "umax",
        SMin => "smin",
        SMax => "smax",
        Fma => "fma",
        _ => return None,
    })
}

/// The lanes of a packed word, and whether they are signed.
fn packing(op: Glsl) -> Option<(Type, bool)> {
    Some(match op {
        PackSnorm4x8 | UnpackSnorm4x8 => (Type::Int(8).vector(4), true),
        PackUnorm4x8 | UnpackUnorm4x8 => (Type::Int(8).vector(4), false),
        PackSnorm2x16 | UnpackSnorm2x16 => (Type::Int(16).vector(2), true),
        PackUnorm2x16 | UnpackUnorm2x16 => (Type::Int(16).vector(2), false),
        _ => return None,
    })
}

impl Program<'_> {
    pub fn glsl(&self, it: &Instruction) -> Result<Operand> {
        let unsupported = Unsupported::Feature("this GLSL.std.450 instruction");
        let op = Glsl::from_u32(it.word(1)?).ok_or(unsupported.clone())?;
        let (code, ty, first) = (&self.code, self.lowered(it.ty)?, self.value(it.word(2)?)?);
        if let Modf | Frexp = op {
            let (result, other) = code.split(op == Frexp, &first);
            self.store(&self.place(it.word(3)?)?, &other)?;
            return Ok(result);
        }
        let rest = self.values(it.from(3))?;
        let result = match (intrinsic(op), &rest[..]) {
            (Some(name), _) => Some(code.math(name, &first, &rest.iter().collect::<Vec<_>>())),
            (None, []) => code
                .glsl_of_one(op, &ty, &first)
                .or_else(|| code.packed(op, &ty, &first)),
            (None, [second]) => code.glsl_of_two(op, &first, second),
            (None, [second, third]) => code.glsl_of_three(op, &first, second, third),
            _ => None,
        };
        result.ok_or(unsupported)
    }
}

impl Code {
    fn glsl_of_one(&self, op: Glsl, ty: &Type, x: &Operand) -> Option<Operand> {
        let (one, zero) = (x.like(1.0), x.like(0.0));
        // Tells `abs`, `ctlz` and `cttz` to define their result for every operand.
        let no_poison = Operand::zero(&BOOL);
        let log = |x: &Operand| self.math("log", x, &[]);
        let root = |x: &Operand| self.math("sqrt", x, &[]);
        let highest_bit = |x: &Operand| {
            self.sub(
                &x.like(f64::from(ty.width()) - 1.0),
                &self.math("ctlz", x, &[&no_poison]),
            )
        };
        Some(match op {
            SAbs => self.math("abs", x, &[&no_poison]),
            SSign => self.clamp(["smax", "smin"], x, &x.like(-1.0), &one),
            FSign => self.select(
                &self.compare("one", x, &zero),
                &self.math("copysign", &one, &[x]),
                &zero,
            ),
            Fract => self.sub(x, &self.math("floor", x, &[])),
            Radians => self.mul(x, &x.like(PI / 180.0)),
            Degrees => self.mul(x, &x.like(180.0 / PI)),
            Asinh => log(&self.add(x, &root(&self.add(&self.mul(x, x), &one)))),
            Acosh => log(&self.add(x, &root(&self.sub(&self.mul(x, x), &one)))),
            Atanh => self.mul(
                &x.like(0.5),
                &log(&self.binary("fdiv", &self.add(&one, x), &self.sub(&one, x))),
            ),
            InverseSqrt => self.binary("fdiv", &one, &root(x)),
            Determinant => self.determinant(x)?,
            MatrixInverse => self.inverse(x)?,
            ModfStruct | FrexpStruct => {
                self.build(ty, <[_; 2]>::from(self.split(op == FrexpStruct, x)))
            }
            Length => self.length(x),
            Normalize => self.binary("fdiv", x, &self.splat(&self.length(x), ty)),
            FindILsb => self.select(
                &self.compare("eq", x, &zero),
                &x.like(-1.0),
                &self.math("cttz", x, &[&no_poison]),
            ),
            FindUMsb => highest_bit(x),
            FindSMsb => highest_bit(&self.select(&self.compare("slt", x, &zero), &self.not(x), x)),
            _ => return None,
        })
    }

    fn packed(&self, op: Glsl, ty: &Type, x: &Operand) -> Option<Operand> {
        let halves = Type::Half.vector(2);
        match op {
            PackDouble2x32 | UnpackDouble2x32 => return Some(self.cast("bitcast", x, ty)),
            PackHalf2x16 => {
                return Some(self.cast("bitcast", &self.cast("fptrunc", x, &halves), ty));
            }
            UnpackHalf2x16 => {
                return Some(self.cast("fpext", &self.cast("bitcast", x, &halves), ty));
            }
            _ => {}
        }
        let (lanes, is_signed) = packing(op)?;
        let largest = f64::from((1 << (lanes.width() - u32::from(is_signed))) - 1);
        let (least, to_int, to_float) = match is_signed {
            true => (-1.0, "fptosi.sat", "sitofp"),
            false => (0.0, "fptoui.sat", "uitofp"),
        };
        let normalized =
            |x: &Operand| self.clamp(["maxnum", "minnum"], x, &x.like(least), &x.like(1.0));
        Some(if x.ty.is_float() {
            let rounded = self.math(
                "roundeven",
                &self.mul(&normalized(x), &x.like(largest)),
                &[],
            );
            self.cast("bitcast", &self.call(to_int, &[lanes], &[&rounded]), ty)
        } else {
            let whole = self.cast(to_float, &self.cast("bitcast", x, &lanes), ty);
            normalized(&self.binary("fdiv", &whole, &whole.like(largest)))
        })
    }

    fn glsl_of_two(&self, op: Glsl, a: &Operand, b: &Operand) -> Option<Operand> {
        Some(match op {
            Step => self.select(&self.compare("olt", b, a), &a.like(0.0), &a.like(1.0)),
            Ldexp => {
                let exponents = self.resize("sext", b, &b.ty.with_scalar(I32));
                self.math("ldexp", a, &[&exponents])
            }
            Distance => self.length(&self.sub(a, b)),
            Cross => {
                let turned = |x, lanes: [u32; 3]| self.shuffle(&a.ty, x, x, &lanes);
                let term = |x, y| self.mul(&turned(x, [1, 2, 0]), &turned(y, [2, 0, 1]));
                self.sub(&term(a, b), &term(b, a))
            }
            Reflect => {
                let dot = self.dot(b, a);
                self.sub(a, &self.scale(b, &self.add(&dot, &dot)))
            }
            _ => return None,
        })
    }

    fn glsl_of_three(&self, op: Glsl, a: &Operand, b: &Operand, c: &Operand) -> Option<Operand> {
        Some(match op {
            FClamp | NClamp => self.clamp(["maxnum", "minnum"], a, b, c),
            UClamp => self.clamp(["umax", "umin"], a, b, c),
            SClamp => self.clamp(["smax", "smin"], a, b, c),
            FMix => self.add(&self.mul(a, &self.sub(&c.like(1.0), c)), &self.mul(b, c)),
            SmoothStep => {
                let ratio = self.binary("fdiv", &self.sub(c, a), &self.sub(b, a));
                let t = self.clamp(["maxnum", "minnum"], &ratio, &a.like(0.0), &a.like(1.0));
                self.mul(
                    &self.mul(&t, &t),
                    &self.sub(&a.like(3.0), &self.add(&t, &t)),
                )
            }
            FaceForward => {
                let dot = self.dot(c, b);
                self.select(
                    &self.compare("olt", &dot, &dot.like(0.0)),
                    a,
                    &self.negate(a),
                )
            }
            Refract => {
                let dot = self.dot(b, a);
                let (eta, one) = (self.resize("fpext", c, &dot.ty), dot.like(1.0));
                let k = self.sub(
                    &one,
                    &self.mul(
                        &self.mul(&eta, &eta),
                        &self.sub(&one, &self.mul(&dot, &dot)),
                    ),
                );
                let along = self.add(&self.mul(&eta, &dot), &self.math("sqrt", &k, &[]));
                let bent = self.sub(&self.scale(a, &eta), &self.scale(b, &along));
                self.select(&self.compare("olt", &k, &k.like(0.0)), &a.like(0.0), &bent)
            }
            _ => return None,
        })
    }

    fn clamp(&self, [max, min]: [&str; 2], x: &Operand, low: &Operand, high: &Operand) -> Operand {
        self.math(min, &self.math(max, x, &[low]), &[high])
    }

    fn length(&self, x: &Operand) -> Operand {
        match x.ty {
            Type::Vector(..) => self.math("sqrt", &self.dot(x, x), &[]),
            _ => self.math("fabs", x, &[]),
        }
    }

    /// The significand and the exponent, or else the fraction and the whole part.
    fn split(&self, by_exponent: bool, x: &Operand) -> (Operand, Operand) {
        if by_exponent {
            // Lane by lane, since LLVM 22 cannot select `frexp` of two doubles for x86.
            let split = |lane: &Operand| self.call("frexp", &[lane.ty.clone(), I32], &[lane]);
            let pairs: Vec<Operand> = self.parts(x).iter().map(split).collect();
            let gather = |ty, index| self.build(ty, pairs.iter().map(|it| self.extract(it, index)));
            let exponents = x.ty.with_scalar(I32);
            return (gather(&x.ty, 0), gather(&exponents, 1));
        }
        let whole = self.math("trunc", x, &[]);
        (self.math("copysign", &self.sub(x, &whole), &[x]), whole)
    }
}
