//! The versions of the text.

use std::fmt;

/// A version of the text. Later ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Syntax {
    /// MLIR 16.
    Mlir16,
    /// MLIR 17.
    Mlir17,
    /// MLIR 19.
    Mlir19,
    /// MLIR 20.
    Mlir20,
    /// MLIR 21.
    Mlir21,
    /// MLIR 22.
    Mlir22,
    /// MLIR 22 and the `spvx` extension.
    Extended,
}

impl Syntax {
    /// The syntax that a major version of MLIR reads. A version that is newer or older than any
    /// known one gets the nearest, and 18 gets that of 19.
    pub fn of_mlir(major: u32) -> Syntax {
        match major {
            ..=16 => Syntax::Mlir16,
            17 => Syntax::Mlir17,
            18 | 19 => Syntax::Mlir19,
            20 => Syntax::Mlir20,
            21 => Syntax::Mlir21,
            22.. => Syntax::Mlir22,
        }
    }
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Syntax::Mlir16 => "MLIR 16",
            Syntax::Mlir17 => "MLIR 17",
            Syntax::Mlir19 => "MLIR 19",
            Syntax::Mlir20 => "MLIR 20",
            Syntax::Mlir21 => "MLIR 21",
            Syntax::Mlir22 => "MLIR 22",
            Syntax::Extended => "the extended syntax",
        })
    }
}
