//! The decorations that bear on execution.

use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
pub(in crate::execution) struct Decorations {
    pub set: Option<u32>,
    pub binding: Option<u32>,
    pub offset: Option<u32>,
    pub array_stride: Option<u32>,
    pub matrix_stride: Option<u32>,
    pub built_in: Option<u32>,
    pub spec_id: Option<u32>,
    pub row_major: bool,
    pub buffer_block: bool,
    pub coherent: bool,
    pub relaxed: bool,
    pub no_signed_wrap: bool,
    pub no_unsigned_wrap: bool,
}

impl Decorations {
    fn add(&mut self, decoration: Decoration, literal: Option<u32>) {
        match decoration {
            Decoration::DescriptorSet => self.set = literal,
            Decoration::Binding => self.binding = literal,
            Decoration::Offset => self.offset = literal,
            Decoration::ArrayStride => self.array_stride = literal,
            Decoration::MatrixStride => self.matrix_stride = literal,
            Decoration::BuiltIn => self.built_in = literal,
            Decoration::SpecId => self.spec_id = literal,
            Decoration::RowMajor => self.row_major = true,
            Decoration::BufferBlock => self.buffer_block = true,
            Decoration::Coherent | Decoration::Volatile => self.coherent = true,
            Decoration::RelaxedPrecision => self.relaxed = true,
            Decoration::NoSignedWrap => self.no_signed_wrap = true,
            Decoration::NoUnsignedWrap => self.no_unsigned_wrap = true,
            _ => {}
        }
    }

    fn add_group(&mut self, group: &Self) {
        *self = Self {
            set: self.set.or(group.set),
            binding: self.binding.or(group.binding),
            offset: self.offset.or(group.offset),
            array_stride: self.array_stride.or(group.array_stride),
            matrix_stride: self.matrix_stride.or(group.matrix_stride),
            built_in: self.built_in.or(group.built_in),
            spec_id: self.spec_id.or(group.spec_id),
            row_major: self.row_major | group.row_major,
            buffer_block: self.buffer_block | group.buffer_block,
            coherent: self.coherent | group.coherent,
            relaxed: self.relaxed | group.relaxed,
            no_signed_wrap: self.no_signed_wrap | group.no_signed_wrap,
            no_unsigned_wrap: self.no_unsigned_wrap | group.no_unsigned_wrap,
        };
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
                    self.0.entry(key).or_default().add_group(&group);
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
