//! Types, and where their parts lie: in cells, or in bytes under an explicit layout.

use std::ops;

use rspirv::spirv::StorageClass;

use crate::execution::cell::Scalar;
use crate::execution::program::{Leaf, Span};
use crate::execution::stop::Fault;
use crate::execution::surface::ImageType;

/// The cell count of a type that has no values here: opaque, unbounded or too large.
pub const UNSIZED: u32 = u32::MAX;
/// The specification's limit on nested structures. It bounds the recursion below.
const MAX_DEPTH: u16 = 255;

/// Empty structs and overlapping members take time to walk, but no memory.
const MAX_VISITS: u32 = 1 << 23;

const NO_LAYOUT: Fault = Fault::Malformed("a buffer's type has no explicit layout");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeIndex(u32);

/// The byte distances that a struct member imposes on the matrices in it. `None` means packed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MatrixStrides {
    pub column: Option<u32>,
    pub component: Option<u32>,
}

/// How the parts of a composite are addressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Cells,
    Bytes(MatrixStrides),
}

impl Layout {
    pub const BLOCK: Self = Self::Bytes(MatrixStrides {
        column: None,
        component: None,
    });
}

#[derive(Clone, Copy, Debug)]
pub(in crate::execution) enum Kind {
    Scalar,
    Vector {
        element: TypeIndex,
        length: u32,
    },
    Matrix {
        element: TypeIndex,
        length: u32,
    },
    Array {
        element: TypeIndex,
        length: Option<u32>,
        stride: Option<u32>,
    },
    Struct {
        id: u32,
        members: Span,
        buffer_block: bool,
        coherent: bool,
    },
    Pointer {
        class: StorageClass,
        pointee: TypeIndex,
        stride: Option<u32>,
    },
    /// A value of these four is a handle. A sampled image has two: its image's and its sampler's.
    Image(ImageType),
    SampledImage(ImageType),
    Sampler,
    AccelerationStructure,
    /// Two cells: a float that stands for the ray and what was done with it, and a count of steps.
    RayQuery,
    Void,
    Opaque,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::execution) struct Type {
    pub kind: Kind,
    pub cells: u32,
    /// Of its scalars, packed.
    pub bytes: u32,
    /// The type of each cell, for scalars, vectors, matrices and pointers.
    pub scalar: Option<Scalar>,
    /// Whether some member within it has `RelaxedPrecision`.
    pub relaxed: bool,
    /// What the members within it forbid.
    pub marks: u8,
    depth: u16,
}

#[derive(Clone, Copy)]
pub(in crate::execution) struct Member {
    pub ty: TypeIndex,
    pub first_cell: u32,
    pub offset: Option<u32>,
    pub strides: MatrixStrides,
    pub relaxed: bool,
    pub marks: u8,
}

/// The parts of a vector, a matrix or an array.
pub(in crate::execution) struct Sequence {
    pub element: TypeIndex,
    pub length: Option<u32>,
    pub stride: u32,
}

/// One part of a composite.
pub(in crate::execution) struct Part {
    pub ty: TypeIndex,
    pub offset: u32,
    pub layout: Layout,
    pub relaxed: bool,
    pub marks: u8,
}

#[derive(Default)]
pub(in crate::execution) struct Types {
    types: Vec<Type>,
    members: Vec<Member>,
}

impl ops::Index<TypeIndex> for Types {
    type Output = Type;

    fn index(&self, index: TypeIndex) -> &Type {
        &self.types[index.0 as usize]
    }
}

impl Types {
    pub fn add_scalar(&mut self, scalar: Scalar) -> TypeIndex {
        self.push(Type {
            scalar: Some(scalar),
            bytes: scalar.bytes(),
            ..Type::simple(Kind::Scalar, 1)
        })
    }

    /// Adds a type that is neither a scalar nor a struct.
    pub fn add(&mut self, kind: Kind) -> TypeIndex {
        let repeated = |element: Type, length: Option<u32>| Type {
            kind,
            cells: length.map_or(UNSIZED, |length| element.cells.saturating_mul(length)),
            bytes: element.bytes.saturating_mul(length.unwrap_or(0)),
            depth: element.depth + 1,
            ..element
        };
        self.push(match kind {
            Kind::Vector { element, length } | Kind::Matrix { element, length } => {
                repeated(self[element], Some(length))
            }
            Kind::Array {
                element, length, ..
            } => Type {
                scalar: None,
                ..repeated(self[element], length)
            },
            Kind::Pointer { .. } => Type {
                scalar: Some(Scalar::ADDRESS),
                ..Type::simple(kind, 1)
            },
            Kind::Void => Type::simple(kind, 0),
            Kind::Image(_) | Kind::Sampler | Kind::AccelerationStructure => Type::simple(kind, 1),
            Kind::SampledImage(_) | Kind::RayQuery => Type::simple(kind, 2),
            _ => Type::simple(Kind::Opaque, UNSIZED),
        })
    }

    /// Completes a pointer that was declared forward.
    pub fn complete(&mut self, pointer: TypeIndex, kind: Kind) {
        self.types[pointer.0 as usize].kind = kind;
    }

    /// Whether it is a matrix, or an array of them.
    pub fn holds_matrices(&self, ty: TypeIndex) -> bool {
        match self[ty].kind {
            Kind::Array { element, .. } => self.holds_matrices(element),
            kind => matches!(kind, Kind::Matrix { .. }),
        }
    }

    pub fn members(&self, members: Span) -> &[Member] {
        &self.members[members.range()]
    }

    pub fn add_struct(
        &mut self,
        id: u32,
        members: &[Member],
        buffer_block: bool,
        coherent: bool,
    ) -> TypeIndex {
        let span = Span::between(self.members.len(), self.members.len() + members.len());
        let mut ty = Type::simple(
            Kind::Struct {
                id,
                members: span,
                buffer_block,
                coherent,
            },
            0,
        );
        for member in members {
            let part = self[member.ty];
            self.members.push(Member {
                first_cell: ty.cells,
                ..*member
            });
            ty.cells = ty.cells.saturating_add(part.cells);
            ty.bytes = ty.bytes.saturating_add(part.bytes);
            ty.depth = ty.depth.max(part.depth + 1);
            ty.relaxed |= member.relaxed | part.relaxed;
            ty.marks |= member.marks | part.marks;
        }
        self.push(ty)
    }

    fn push(&mut self, ty: Type) -> TypeIndex {
        self.types.push(if ty.depth > MAX_DEPTH {
            Type::simple(Kind::Opaque, UNSIZED)
        } else {
            ty
        });
        TypeIndex(self.types.len() as u32 - 1)
    }

    pub fn sequence(&self, ty: TypeIndex, layout: Layout) -> Result<Sequence, Fault> {
        let packed = self[ty].scalar.map(Scalar::bytes);
        let strides = match layout {
            Layout::Bytes(strides) => strides,
            Layout::Cells => MatrixStrides::default(),
        };
        let (element, length, bytes) = match self[ty].kind {
            Kind::Vector { element, length } => {
                (element, Some(length), strides.component.or(packed))
            }
            Kind::Matrix { element, length } => (element, Some(length), strides.column.or(packed)),
            Kind::Array {
                element,
                length,
                stride,
            } => (element, length, stride),
            Kind::Opaque => return Err(Fault::Unsupported("this type")),
            _ => {
                return Err(Fault::Malformed(
                    "an index into a type that has no elements",
                ));
            }
        };
        let stride = match layout {
            Layout::Cells => self[element].cells,
            Layout::Bytes(_) => bytes.ok_or(NO_LAYOUT)?,
        };
        Ok(Sequence {
            element,
            length,
            stride,
        })
    }

    pub fn part(&self, ty: TypeIndex, layout: Layout, index: u32) -> Result<Part, Fault> {
        const OUT_OF_RANGE: Fault = Fault::Malformed("a constant index is out of range");
        let Kind::Struct { members, .. } = self[ty].kind else {
            let Sequence {
                element,
                length,
                stride,
            } = self.sequence(ty, layout)?;
            let in_range = length.is_none_or(|length| index < length);
            let offset = index
                .checked_mul(stride)
                .filter(|_| in_range)
                .ok_or(OUT_OF_RANGE)?;
            return Ok(Part {
                ty: element,
                offset,
                layout,
                relaxed: false,
                marks: 0,
            });
        };
        let member = self.members[members.range()]
            .get(index as usize)
            .ok_or(OUT_OF_RANGE)?;
        let (offset, layout) = match layout {
            Layout::Cells => (member.first_cell, layout),
            Layout::Bytes(_) => (
                member.offset.ok_or(NO_LAYOUT)?,
                Layout::Bytes(member.strides),
            ),
        };
        Ok(Part {
            ty: member.ty,
            offset,
            layout,
            relaxed: member.relaxed,
            marks: member.marks,
        })
    }

    /// Visits each scalar in the order of its cell, until `visit` fails. A runtime array gets
    /// `runtime_length` elements, and a device address counts as a 64-bit integer. `visited`
    /// counts the parts over all of a module's walks.
    pub fn for_each_leaf(
        &self,
        whole: &Part,
        runtime_length: u32,
        visited: &mut u32,
        visit: &mut impl FnMut(Leaf) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if *visited == MAX_VISITS {
            return Err(Fault::Unsupported("types of over 2^23 parts"));
        }
        *visited += 1;
        let ty = &self[whole.ty];
        let count = match ty.kind {
            Kind::Void => 0,
            Kind::Struct { members, .. } => members.count,
            Kind::Vector { length, .. } | Kind::Matrix { length, .. } => length,
            Kind::Array { length, .. } => length.unwrap_or(runtime_length),
            _ => {
                let scalar = ty.scalar.unwrap_or(Scalar::ADDRESS);
                let Part {
                    offset, relaxed, ..
                } = *whole;
                let cells = if ty.cells == UNSIZED { 1 } else { ty.cells };
                return (0..cells).try_for_each(|_| {
                    visit(Leaf {
                        offset,
                        scalar,
                        relaxed,
                    })
                });
            }
        };
        for index in 0..count {
            let part = self.part(whole.ty, whole.layout, index)?;
            let offset = whole.offset.saturating_add(part.offset);
            let relaxed = whole.relaxed || part.relaxed;
            self.for_each_leaf(
                &Part {
                    offset,
                    relaxed,
                    ..part
                },
                runtime_length,
                visited,
                visit,
            )?;
        }
        Ok(())
    }

    /// Where the runtime array that ends a block starts, and its stride.
    pub fn runtime_array(&self, block: TypeIndex) -> Option<(u32, u32)> {
        let Kind::Struct { members, .. } = self[block].kind else {
            return None;
        };
        let last = self.members[members.range()].last()?;
        let Kind::Array {
            length: None,
            stride,
            ..
        } = self[last.ty].kind
        else {
            return None;
        };
        Some((last.offset?, stride.filter(|&stride| stride != 0)?))
    }
}

impl Type {
    fn simple(kind: Kind, cells: u32) -> Self {
        Self {
            kind,
            cells,
            bytes: 0,
            scalar: None,
            relaxed: false,
            marks: 0,
            depth: 0,
        }
    }
}

impl Part {
    pub fn whole(ty: TypeIndex, layout: Layout) -> Self {
        Self {
            ty,
            offset: 0,
            layout,
            relaxed: false,
            marks: 0,
        }
    }
}
