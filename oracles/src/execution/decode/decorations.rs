//! The decorations that bear on execution.

use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use crate::execution::cell::marks;

/// The decorations without operands that are kept.
const FLAGS: [Decoration; 18] = [
    Decoration::RelaxedPrecision,
    Decoration::NonUniform,
    Decoration::NoSignedWrap,
    Decoration::NoUnsignedWrap,
    Decoration::RowMajor,
    Decoration::BufferBlock,
    Decoration::Coherent,
    Decoration::Volatile,
    Decoration::Aliased,
    Decoration::NonWritable,
    Decoration::NonReadable,
    Decoration::Patch,
    Decoration::PerVertexKHR,
    Decoration::PerTaskNV,
    Decoration::Flat,
    Decoration::NoPerspective,
    Decoration::Centroid,
    Decoration::Sample,
];

#[inline]
fn flag(decoration: Decoration) -> u32 {
    FLAGS
        .iter()
        .position(|&it| it == decoration)
        .map_or(0, |bit| 1 << bit)
}

#[derive(Clone, Copy, Default)]
pub(in crate::execution) struct Decorations {
    pub set: Option<u32>,
    pub binding: Option<u32>,
    pub attachment: Option<u32>,
    pub offset: Option<u32>,
    pub array_stride: Option<u32>,
    pub matrix_stride: Option<u32>,
    pub built_in: Option<u32>,
    pub location: Option<u32>,
    pub component: Option<u32>,
    pub index: Option<u32>,
    pub spec_id: Option<u32>,
    flags: u32,
}

impl Decorations {
    #[inline]
    pub fn has(&self, decoration: Decoration) -> bool {
        self.flags != 0 && self.flags & flag(decoration) != 0
    }

    pub fn is_coherent(&self) -> bool {
        self.has(Decoration::Coherent) || self.has(Decoration::Volatile)
    }

    /// The accesses that it forbids.
    pub fn marks(&self) -> u8 {
        let mark = |decoration, mark| if self.has(decoration) { mark } else { 0 };
        mark(Decoration::NonWritable, marks::NON_WRITABLE)
            | mark(Decoration::NonReadable, marks::NON_READABLE)
    }

    fn add(&mut self, decoration: Decoration, literal: Option<u32>) {
        match decoration {
            Decoration::DescriptorSet => self.set = literal,
            Decoration::Binding => self.binding = literal,
            Decoration::InputAttachmentIndex => self.attachment = literal,
            Decoration::Offset => self.offset = literal,
            Decoration::ArrayStride => self.array_stride = literal,
            Decoration::MatrixStride => self.matrix_stride = literal,
            Decoration::BuiltIn => self.built_in = literal,
            Decoration::Location => self.location = literal,
            Decoration::Component => self.component = literal,
            Decoration::Index => self.index = literal,
            Decoration::SpecId => self.spec_id = literal,
            _ => self.flags |= flag(decoration),
        }
    }

    /// These, and those of a group or an enclosing object where these say nothing.
    pub fn or(&self, other: &Self) -> Self {
        Self {
            set: self.set.or(other.set),
            binding: self.binding.or(other.binding),
            attachment: self.attachment.or(other.attachment),
            offset: self.offset.or(other.offset),
            array_stride: self.array_stride.or(other.array_stride),
            matrix_stride: self.matrix_stride.or(other.matrix_stride),
            built_in: self.built_in.or(other.built_in),
            location: self.location.or(other.location),
            component: self.component.or(other.component),
            index: self.index.or(other.index),
            spec_id: self.spec_id.or(other.spec_id),
            flags: self.flags | other.flags,
        }
    }
}

/// By id and member.
#[derive(Default)]
pub(in crate::execution) struct DecorationTable(FxHashMap<(u32, Option<u32>), Decorations>);

impl DecorationTable {
    pub fn of(&self, id: u32) -> Decorations {
        self.0.get(&(id, None)).copied().unwrap_or_default()
    }

    pub fn of_member(&self, id: u32, member: u32) -> Decorations {
        self.0.get(&(id, Some(member))).copied().unwrap_or_default()
    }

    /// Takes note of an annotation, and ignores any other instruction.
    pub fn record(&mut self, op: Op, operands: &[u32]) {
        let (target, decoration, literals) = match (op, operands) {
            (Op::Decorate, [id, decoration, rest @ ..]) => ((*id, None), decoration, rest),
            (Op::MemberDecorate, [id, member, decoration, rest @ ..]) => {
                ((*id, Some(*member)), decoration, rest)
            }
            (Op::GroupDecorate | Op::GroupMemberDecorate, [group, targets @ ..]) => {
                let group = self.of(*group);
                for target in targets.chunks(if op == Op::GroupDecorate { 1 } else { 2 }) {
                    let key = (target[0], target.get(1).copied());
                    let own = self.0.entry(key).or_default();
                    *own = own.or(&group);
                }
                return;
            }
            _ => return,
        };
        if let Some(decoration) = Decoration::from_u32(*decoration) {
            self.0
                .entry(target)
                .or_default()
                .add(decoration, literals.first().copied());
        }
    }
}
