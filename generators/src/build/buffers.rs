//! Buffers of mixed types, with explicit offsets and strides.

use rspirv::spirv::{Capability, Decoration, Op, StorageClass};

use super::recipes::{Code, Recipe};
use super::{Builder, Precision};
use crate::feature::Shape;
use crate::ir::{Decor, Id, Member, Scalar, Type};
use crate::weights;

pub(super) const RECIPES: &[Recipe] = &[
    Recipe(read_table, &[Op::Load, Op::Load, Op::Load], &[]),
    Recipe(read_whole_table, &[Op::Load], &[]),
    Recipe(write_record, &[Op::Store, Op::Store, Op::Store], &[]),
    Recipe(array_length, &[Op::ArrayLength], &[]),
];

/// A uniform buffer aligns its arrays, structs and matrices to this many bytes.
const UNIFORM_ALIGNMENT: u32 = 16;

#[derive(Default)]
pub(super) struct Buffers {
    /// A struct that is only read.
    table: Option<Id>,
    /// An array with a struct for each invocation, which is only written.
    records: Option<Id>,
}

/// A type with its place in memory.
struct LaidOut {
    ty: Id,
    size: u32,
    alignment: u32,
    /// What a struct must say of a member that is a matrix or an array of them.
    decorations: Vec<Decor>,
}

impl LaidOut {
    fn lanes(ty: Id, scalar: Scalar, lanes: u32) -> Self {
        Self {
            ty,
            size: scalar.width() / 8 * lanes,
            alignment: vector_alignment(scalar, lanes),
            decorations: Vec::new(),
        }
    }
}

/// Which rules a buffer's layout follows.
#[derive(Clone, Copy)]
struct Rules {
    is_uniform: bool,
    is_read_only: bool,
}

impl Rules {
    fn aggregate_alignment(self, alignment: u32) -> u32 {
        if self.is_uniform {
            alignment.max(UNIFORM_ALIGNMENT)
        } else {
            alignment
        }
    }
}

fn vector_alignment(scalar: Scalar, lanes: u32) -> u32 {
    scalar.width() / 8 * lanes.next_power_of_two()
}

impl Builder<'_, '_> {
    /// A scalar that a buffer may hold, with the capability for it declared.
    fn stored_scalar(&mut self, rules: Rules) -> Scalar {
        let scalar = self
            .scalar_where(|scalar| scalar != Scalar::Bool)
            .unwrap_or(Scalar::WORD);
        let (capability, extension, core_since) = match scalar.width() {
            8 => (
                Capability::StorageBuffer8BitAccess,
                "SPV_KHR_8bit_storage",
                5,
            ),
            16 => (
                Capability::StorageBuffer16BitAccess,
                "SPV_KHR_16bit_storage",
                3,
            ),
            _ => return scalar,
        };
        if rules.is_uniform
            || self.io.uses_buffer_blocks
            || !self.has(capability)
            || self.extend(extension, core_since).is_none()
        {
            return Scalar::WORD;
        }
        self.declare(capability);
        scalar
    }

    fn laid_out(&mut self, rules: Rules, depth: u32) -> LaidOut {
        match self.choices.below(8) {
            4 | 5 if depth > 0 && self.has(Op::TypeArray) => {
                let element = if self.has(Shape::StridedComposites) {
                    self.laid_out(rules, depth - 1)
                } else {
                    let scalar = self.stored_scalar(rules);
                    LaidOut::lanes(self.scalar_type(scalar), scalar, 1)
                };
                let count = self.choices.between(1, 3);
                self.laid_out_array(element, count, rules)
            }
            6 if depth > 0 => self.laid_out_struct(rules, depth - 1, None),
            choice => {
                let matrix = if matches!(choice, 3 | 7) {
                    self.laid_out_matrix(rules)
                } else {
                    None
                };
                matrix.unwrap_or_else(|| self.laid_out_lanes(rules))
            }
        }
    }

    fn laid_out_lanes(&mut self, rules: Rules) -> LaidOut {
        let scalar = self.stored_scalar(rules);
        let ty = self.scalar_or_vector(scalar);
        LaidOut::lanes(ty, scalar, self.lanes(ty))
    }

    /// Rounds `size` up, now and then with room to spare, so that a layout cannot be guessed from the types.
    fn padded(&mut self, size: u32, alignment: u32) -> u32 {
        let spare = self.choices.pick(&[0, 0, 1, 2]) * u32::from(self.has(Shape::PaddedLayout));
        size.next_multiple_of(alignment) + alignment * spare
    }

    fn laid_out_array(&mut self, element: LaidOut, count: u32, rules: Rules) -> LaidOut {
        let alignment = rules.aggregate_alignment(element.alignment);
        let stride = self.padded(element.size, alignment);
        LaidOut {
            ty: self.array_type(element.ty, count, Some(stride)),
            size: stride * count,
            alignment,
            ..element
        }
    }

    fn laid_out_matrix(&mut self, rules: Rules) -> Option<LaidOut> {
        let features = &self.swarm.features;
        let order = self.choices.any(
            [Decoration::ColMajor, Decoration::RowMajor]
                .into_iter()
                .filter(|&order| features.allows(order)),
        )?;
        (self.has_composite(Op::TypeMatrix) && self.has(Decoration::MatrixStride)).then_some(())?;
        let scalar = self.scalar_where(|scalar| matches!(scalar, Scalar::Float(32 | 64)))?;
        let (rows, columns) = (self.matrix_side(), self.matrix_side());
        let (lanes, vectors) = if order == Decoration::RowMajor {
            (columns, rows)
        } else {
            (rows, columns)
        };
        // The validator aligns a matrix by its longer side, whichever way it is stored.
        let alignment = rules.aggregate_alignment(vector_alignment(scalar, lanes.max(vectors)));
        let stride = self.padded(alignment, alignment);
        let decorations = vec![(order, None), (Decoration::MatrixStride, Some(stride))];
        Some(LaidOut {
            ty: self.matrix_type(scalar, rows, columns),
            size: stride * vectors,
            alignment,
            decorations,
        })
    }

    fn laid_out_struct(&mut self, rules: Rules, depth: u32, block: Option<Decoration>) -> LaidOut {
        let (mut members, mut end, mut alignment) = (Vec::new(), 0, rules.aggregate_alignment(1));
        for _ in 0..self.choices.between(1, 3) {
            let mut member = self.laid_out(rules, depth);
            let offset = self.padded(end, member.alignment);
            (end, alignment) = (offset + member.size, alignment.max(member.alignment));
            member
                .decorations
                .insert(0, (Decoration::Offset, Some(offset)));
            if block.is_some() && !rules.is_uniform {
                member.decorations.extend(
                    self.member_qualifier(rules.is_read_only)
                        .map(|qualifier| (qualifier, None)),
                );
            }
            let is_single = *self.tree.ty(member.ty) == Type::Scalar(Scalar::Float(32));
            if is_single
                && rules.is_read_only
                && self.has(Shape::QualifiedMember)
                && self.wants(Decoration::RelaxedPrecision, weights::RELAXED_MEMBER)
            {
                member
                    .decorations
                    .push((Decoration::RelaxedPrecision, None));
            }
            members.push(Member {
                ty: member.ty,
                decorations: member.decorations,
            });
            if !end.is_multiple_of(member.alignment) && !self.has(Shape::MemberAfterThreeLanes) {
                break;
            }
        }
        // Where the dialect leaves `Block` implied, a block and a struct inside one must differ in their members.
        let opposite = block.is_none().then_some(Decoration::Block);
        while self.types.contains_key(&Type::Struct {
            members: members.clone(),
            block: opposite,
            twin: false,
        }) {
            if self.has(Shape::PaddedLayout) {
                end += alignment;
                let offsets = members
                    .iter_mut()
                    .filter_map(|member| member.decorations[0].1.as_mut());
                offsets.for_each(|offset| *offset += alignment);
            } else {
                let word = LaidOut::lanes(self.word_type(), Scalar::WORD, 1);
                (end, alignment) = (word.size * (members.len() as u32 + 1), word.alignment);
                let at = |offset| Member {
                    ty: word.ty,
                    decorations: vec![(Decoration::Offset, Some(offset))],
                };
                members = (0..end).step_by(word.size as usize).map(at).collect();
            }
        }
        let ty = self.intern(Type::Struct {
            members,
            block,
            twin: false,
        });
        LaidOut {
            ty,
            size: end.next_multiple_of(alignment),
            alignment,
            decorations: Vec::new(),
        }
    }

    fn declare_table(&mut self) -> Id {
        let rules = Rules {
            is_uniform: self.has(Shape::PaddedLayout)
                && self.wants(StorageClass::Uniform, weights::UNIFORM_TABLE),
            is_read_only: true,
        };
        let (class, block) = if rules.is_uniform {
            (StorageClass::Uniform, Decoration::Block)
        } else {
            (self.storage_class(), self.storage_block())
        };
        let table = self.laid_out_struct(rules, 2, Some(block));
        self.buffer(table.ty, class, true)
    }

    fn declare_records(&mut self) -> Id {
        let rules = Rules {
            is_uniform: false,
            is_read_only: false,
        };
        let record = self.laid_out_struct(rules, 1, None);
        let array = if self.has(Op::TypeArray) && self.choices.percent(weights::SIZED_RECORDS) {
            self.laid_out_array(record, self.io.invocations, rules).ty
        } else {
            let stride = self.padded(record.size, record.alignment);
            self.intern(Type::RuntimeArray {
                element: record.ty,
                stride,
            })
        };
        let is_write_only = self.wants(Decoration::NonReadable, weights::WRITE_ONLY_RECORDS);
        let on_member =
            is_write_only && self.wants(Shape::QualifiedMember, weights::WRITE_ONLY_ON_MEMBER);
        let mut decorations = vec![(Decoration::Offset, Some(0))];
        decorations.extend(on_member.then_some((Decoration::NonReadable, None)));
        let ty = self.intern(Type::Struct {
            members: vec![Member {
                ty: array,
                decorations,
            }],
            block: Some(self.storage_block()),
            twin: false,
        });
        let buffer = self.buffer(ty, self.storage_class(), false);
        if is_write_only && !on_member {
            self.decorate(buffer, Decoration::NonReadable, None);
        }
        buffer
    }
}

/// Types with a layout stay in their buffers, since Vulkan forbids them in other storage.
fn has_layout(ty: &Type) -> bool {
    matches!(ty, Type::Struct { .. } | Type::Array { .. })
}

fn read_table(b: &mut Builder, _: Code) -> Option<()> {
    let table = b.memory.buffers.table.unwrap_or_else(|| b.declare_table());
    b.memory.buffers.table = Some(table);
    let pointer = b.chain(table, &[], has_layout);
    let holds_floats = b.holds_floats(b.tree.pointee(pointer).1);
    b.read(
        pointer,
        if holds_floats {
            Precision::LOOSE
        } else {
            Precision::NO_FLOAT
        },
    );
    Some(())
}

/// Loads a struct or an array, and takes it apart at once.
fn read_whole_table(b: &mut Builder, _: Code) -> Option<()> {
    (b.has(Shape::AggregateBufferLoad) && b.has(Op::CompositeExtract)).then_some(())?;
    let table = b.memory.buffers.table.unwrap_or_else(|| b.declare_table());
    b.memory.buffers.table = Some(table);
    let pointer = if b.has(Shape::PointerToInnerStruct) {
        b.chain(table, &[], |_| false)
    } else {
        table
    };
    let whole = b.load(pointer);
    let (mut ty, mut path) = (b.tree.type_of(whole), Vec::new());
    while has_layout(b.tree.ty(ty)) {
        let index = b.choices.below(b.tree.part_count(ty) as usize) as u32;
        path.push(index);
        ty = b.tree.part(ty, index);
    }
    let part = if path.is_empty() {
        whole
    } else {
        b.emit_with(Op::CompositeExtract, ty, &[whole], &path)
    };
    b.publish(
        part,
        if b.holds_floats(ty) {
            Precision::LOOSE
        } else {
            Precision::NO_FLOAT
        },
    );
    Some(())
}

fn write_record(b: &mut Builder, _: Code) -> Option<()> {
    (b.has(Shape::StridedComposites) && !b.kind.is_drawn()).then_some(())?;
    let records = b
        .memory
        .buffers
        .records
        .unwrap_or_else(|| b.declare_records());
    b.memory.buffers.records = Some(records);
    let zero = b.word(0);
    let pointer = b.chain(
        records,
        &[(zero, 0), (b.body.invocation.unwrap_or(zero), 0)],
        has_layout,
    );
    let value = b.value(b.tree.pointee(pointer).1, Precision::LOOSE);
    b.store(pointer, value);
    Some(())
}

fn array_length(b: &mut Builder, code: Code) -> Option<()> {
    let word = b.word_type();
    let length = b.emit_with(code, word, &[b.io.output], &[0]);
    b.publish(length, Precision::NO_FLOAT);
    Some(())
}
