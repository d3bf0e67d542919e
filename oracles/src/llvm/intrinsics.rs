//! The table of LLVM's intrinsics, and the one builder of their calls.

use std::collections::BTreeSet;
use std::fmt;

use self::Class::{FloatVector, Floats, IntVector, Ints, Pointer};
use self::Slot::{Element, Int, Overloaded, Same};
use super::types::{Operand, Type, list};

/// The types that an overloaded slot takes.
#[derive(Clone, Copy, Debug)]
enum Class {
    Floats,
    Ints,
    FloatVector,
    IntVector,
    Pointer,
}

/// A result or an operand. Numbers count the row's overloaded slots, results first.
#[derive(Clone, Copy, Debug)]
enum Slot {
    /// The caller chooses the type, which becomes part of the name.
    Overloaded(Class),
    Same(usize),
    Element(usize),
    /// An integer of this width.
    Int(u32),
}

struct Row {
    name: &'static str,
    /// Several results are returned as a struct.
    results: &'static [Slot],
    operands: &'static [Slot],
}

/// `[results] [operands] => names;`
macro_rules! table {
    ($($results:tt $operands:tt => $($name:literal)+;)*) => {
        &[$($(Row { name: $name, results: &$results, operands: &$operands },)+)*]
    };
}

static TABLE: &[Row] = table! {
    [Overloaded(Floats)] [Same(0)] =>
        "fabs" "ceil" "floor" "trunc" "round" "roundeven" "sqrt" "exp" "exp2" "log" "log2" "log10"
        "sin" "cos" "tan" "asin" "acos" "atan" "sinh" "cosh" "tanh";
    [Overloaded(Floats)] [Same(0), Same(0)] => "copysign" "pow" "atan2" "minnum" "maxnum";
    [Overloaded(Floats)] [Same(0), Same(0), Same(0)] => "fma" "fmuladd";
    [Overloaded(Floats)] [Same(0), Overloaded(Ints)] => "ldexp";
    [Overloaded(Floats), Overloaded(Ints)] [Same(0)] => "frexp";
    [Overloaded(Ints)] [Overloaded(Floats)] => "fptosi.sat" "fptoui.sat";
    [Overloaded(Ints)] [Same(0)] => "ctpop" "bitreverse";
    [Overloaded(Ints)] [Same(0), Int(1)] => "abs" "ctlz" "cttz";
    [Overloaded(Ints)] [Same(0), Same(0)] => "smin" "smax" "umin" "umax";
    [Element(0)] [Overloaded(IntVector)] =>
        "vector.reduce.add" "vector.reduce.mul" "vector.reduce.and" "vector.reduce.or"
        "vector.reduce.xor" "vector.reduce.smin" "vector.reduce.smax" "vector.reduce.umin"
        "vector.reduce.umax";
    [Element(0)] [Overloaded(FloatVector)] => "vector.reduce.fmin" "vector.reduce.fmax";
    [Element(0)] [Element(0), Overloaded(FloatVector)] => "vector.reduce.fadd" "vector.reduce.fmul";
    [] [Overloaded(Pointer), Int(32), Int(32), Int(32)] => "prefetch";
    [] [Overloaded(Pointer), Overloaded(Pointer), Overloaded(Ints), Int(1)] => "memcpy";
    [] [] => "trap";
};

impl Class {
    fn holds(self, ty: &Type) -> bool {
        let is_vector = matches!(ty, Type::Vector(..));
        let is_int = matches!(ty.scalar(), Type::Int(_));
        match self {
            Floats => ty.is_float(),
            Ints => is_int,
            FloatVector => is_vector && ty.is_float(),
            IntVector => is_vector && is_int,
            Pointer => *ty == Type::Pointer,
        }
    }
}

/// Why there is no such call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IntrinsicError {
    /// No row has this name.
    #[error("no intrinsic is called llvm.{0}")]
    Unknown(String),
    /// The results or the operands do not fit the row of this name.
    #[error("llvm.{0} does not have these result and operand types")]
    Mismatch(&'static str),
}

/// Builds calls of intrinsics. It displays as the declarations that those calls need.
///
/// ```
/// use spvtrip_oracles::llvm::{Intrinsics, Operand, Type};
///
/// let pair = Type::Float.vector(2);
/// let x = Operand::new(pair.clone(), "%x");
/// let call = Intrinsics::default().call("fabs", &[pair], &[&x]).unwrap();
/// assert_eq!(call, "call <2 x float> @llvm.fabs.v2f32(<2 x float> %x)");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Intrinsics {
    pub(super) declarations: BTreeSet<String>,
}

impl Intrinsics {
    /// The name of every row, without `llvm.`.
    pub fn names() -> impl Iterator<Item = &'static str> {
        TABLE.iter().map(|row| row.name)
    }

    /// The `call` instruction for the row of this name. Several results make a struct.
    pub fn call(
        &mut self,
        name: &str,
        results: &[Type],
        operands: &[&Operand],
    ) -> Result<String, IntrinsicError> {
        let row = TABLE.iter().find(|row| row.name == name);
        let row = row.ok_or_else(|| IntrinsicError::Unknown(name.to_owned()))?;
        let parameters = || operands.iter().map(|operand| &operand.ty);
        let slots = || {
            let types = results.iter().chain(parameters());
            row.results.iter().chain(row.operands).zip(types)
        };
        let overloads: Vec<&Type> = slots()
            .filter_map(|(slot, ty)| matches!(slot, Overloaded(_)).then_some(ty))
            .collect();
        let fits = (results.len(), operands.len()) == (row.results.len(), row.operands.len())
            && slots().all(|(slot, ty)| match *slot {
                Overloaded(class) => class.holds(ty),
                Same(index) => ty == overloads[index],
                Element(index) => ty == overloads[index].scalar(),
                Int(width) => *ty == Type::Int(width),
            });
        if !fits {
            return Err(IntrinsicError::Mismatch(row.name));
        }
        let suffix: String = overloads.iter().map(|ty| mangled(ty)).collect();
        let callee = format!("{} @llvm.{name}{suffix}", returned(results));
        let declaration = format!("declare {callee}({})", list(parameters()));
        self.declarations.insert(declaration);
        Ok(format!("call {callee}({})", list(operands)))
    }
}

impl fmt::Display for Intrinsics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.declarations.iter()).try_for_each(|line| writeln!(f, "{line}"))
    }
}

pub(super) fn returned(results: &[Type]) -> Type {
    match results {
        [] => Type::Void,
        [only] => only.clone(),
        several => Type::Struct(several.into()),
    }
}

fn mangled(ty: &Type) -> String {
    let letter = if ty.is_float() { 'f' } else { 'i' };
    match ty {
        Type::Pointer => ".p0".to_owned(),
        Type::Vector(count, _) => format!(".v{count}{letter}{}", ty.width()),
        _ => format!(".{letter}{}", ty.width()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use super::*;

    /// A call of `row` whose overloads have `lanes` lanes, where the row allows that.
    fn sample(
        row: &Row,
        float: &Type,
        width: u32,
        lanes: Option<u32>,
        to: &mut Intrinsics,
    ) -> String {
        let slots = || row.results.iter().chain(row.operands);
        let lanes = lanes.filter(|_| !row.results.is_empty());
        let shaped = |ty: Type| lanes.map_or(ty.clone(), |count| ty.vector(count));
        let overloads: Vec<Type> = slots()
            .filter_map(|slot| match slot {
                Overloaded(Floats) => Some(shaped(float.clone())),
                Overloaded(Ints) => Some(shaped(Type::Int(width))),
                Overloaded(FloatVector) => Some(float.clone().vector(lanes.unwrap_or(4))),
                Overloaded(IntVector) => Some(Type::Int(width).vector(lanes.unwrap_or(4))),
                Overloaded(Pointer) => Some(Type::Pointer),
                _ => None,
            })
            .collect();
        let mut chosen = overloads.iter().cloned();
        let types: Vec<Type> = slots()
            .map(|slot| match *slot {
                Overloaded(_) => chosen.next().unwrap(),
                Same(index) => overloads[index].clone(),
                Element(index) => overloads[index].scalar().clone(),
                Int(width) => Type::Int(width),
            })
            .collect();
        let (results, parameters) = types.split_at(row.results.len());
        let operands: Vec<Operand> = parameters.iter().map(Operand::zero).collect();
        let operands: Vec<&Operand> = operands.iter().collect();
        to.call(row.name, results, &operands).unwrap()
    }

    #[test]
    fn llvm_accepts_a_call_of_every_row_under_the_name_that_we_gave_it() {
        let Ok(opt) = which::which("opt-22") else {
            assert!(
                !std::env::var("SPVTRIP_REQUIRE_TOOLS").is_ok_and(|it| !matches!(&*it, "" | "0")),
                "opt-22 is missing"
            );
            writeln!(
                std::io::stderr(),
                "LEFT OUT: the intrinsic table's test needs opt-22"
            )
            .unwrap();
            return;
        };
        let (mut intrinsics, mut body) = (Intrinsics::default(), String::new());
        for row in TABLE {
            for (float, width) in [
                (Type::Half, 8),
                (Type::Half, 16),
                (Type::Float, 32),
                (Type::Double, 64),
            ] {
                for lanes in [None, Some(2), Some(3)] {
                    body += &(sample(row, &float, width, lanes, &mut intrinsics) + "\n");
                }
            }
        }
        let mut file = tempfile::NamedTempFile::new().unwrap();
        write!(file, "{intrinsics}define void @f() {{\n{body}ret void\n}}").unwrap();
        let mut command = Command::new(opt);
        let output = command
            .args(["-S", "-passes=verify"])
            .arg(file.path())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        // LLVM silently mends a wrong suffix, and takes an unknown name for a plain function,
        // to which it gives no attributes.
        let printed = String::from_utf8(output.stdout).unwrap();
        for declaration in &intrinsics.declarations {
            let name =
                &declaration[declaration.find('@').unwrap()..=declaration.find('(').unwrap()];
            let is_it = |line: &&str| line.starts_with("declare") && line.contains(name);
            assert!(
                printed
                    .lines()
                    .find(is_it)
                    .is_some_and(|line| line.contains(") #")),
                "{name}"
            );
        }
    }

    #[test]
    fn calls_that_do_not_fit_their_row_are_refused() {
        let mut intrinsics = Intrinsics::default();
        let x = Operand::new(Type::Float, "%x");
        let mut call = |name, result, operands| intrinsics.call(name, &[result], operands);
        let (one, two) = ([&x], [&x, &x]);
        assert_eq!(
            call("fabs", Type::Double, &one[..]),
            Err(IntrinsicError::Mismatch("fabs"))
        );
        assert_eq!(
            call("fabs", Type::Float, &two),
            Err(IntrinsicError::Mismatch("fabs"))
        );
        assert_eq!(
            call("ctpop", Type::Float, &one),
            Err(IntrinsicError::Mismatch("ctpop"))
        );
        assert_eq!(
            call("abs2", Type::Float, &one),
            Err(IntrinsicError::Unknown("abs2".into()))
        );
        assert_eq!(intrinsics.to_string(), "");
    }
}
