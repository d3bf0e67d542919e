//! What a program shows the outside: its version, its invocations, and the words that they read and write.
//!
//! The main buffer is an array of words. Cell `n` of invocation `i` is word `n * invocations + i`, so that no two
//! invocations touch one word.

use std::ops::Range;

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass};

use super::kinds::Kind;
use super::{Builder, Precision};
use crate::detect::LARGE_NUMBER;
use crate::feature::Shape;
use crate::ir::{Constant, Def, Id, Ids, LocalSize, Member, Scalar, Type, VERSIONS};
use crate::weights;

const HASH_CELL: u32 = 0;
pub(super) const ATOMIC_CELL: u32 = 1;
const INPUT_CELLS: Range<u32> = 2..8;
const OUTPUT_CELLS: Range<u32> = 8..31;
const MAX_INVOCATIONS: u32 = 8;
/// The one word that all invocations share. A runtime array is given 256 elements.
pub(super) const SHARED_WORD: u32 = OUTPUT_CELLS.end * MAX_INVOCATIONS;

#[derive(Default)]
pub(super) struct Io {
    pub invocations: u32,
    /// The built-in variable that numbers the invocations, and its component if it is a vector.
    numbering: Option<(Id, Option<u32>)>,
    pub uses_buffer_blocks: bool,
    pub output: Id,
    input: Id,
    bindings: u32,
    outputs_written: u32,
    /// The weights of selections, switches, loops and calls among the statements.
    pub appetites: [u32; 4],
}

impl Builder<'_, '_> {
    pub(super) fn choose_version(&mut self) {
        self.io.uses_buffer_blocks = self.has(StorageClass::Uniform)
            && self.wants(Decoration::BufferBlock, weights::BUFFER_BLOCK);
        let has_buffers_before_1_3 = self.io.uses_buffer_blocks || self.has(Op::Extension);
        let is_possible = |minor| {
            if minor < 3 {
                has_buffers_before_1_3
            } else {
                !self.io.uses_buffer_blocks && self.has(Shape::GlobalInInterface)
            }
        };
        let mut versions = vec![(3, 3)];
        for (minor, shape) in VERSIONS {
            versions.extend(
                (self.has(shape) && is_possible(minor))
                    .then_some((if minor < 3 { 1 } else { 2 }, minor)),
            );
        }
        self.tree.minor_version = self.choices.weighted(&versions);
        if !self.io.uses_buffer_blocks {
            self.extend("SPV_KHR_storage_buffer_storage_class", 3);
        }
    }

    pub(super) fn declare_interface(&mut self) {
        self.io.appetites = weights::STATEMENTS.map(|list| self.choices.pick(&list));
        self.declare_invocations();
        let words = self.word_buffer_type(4, false);
        self.io.output = self.buffer(words, self.storage_class(), false);
        self.io.input = self.io.output;
        if self.size >= 100 && self.choices.percent(weights::INPUT_BUFFER) {
            let is_shared = self.wants(Shape::SharedBlockType, weights::SHARED_BLOCK_TYPE);
            if !is_shared && !self.has(Shape::PaddedLayout) {
                return;
            }
            let stride = self.choices.pick(&[8, 12, 16]);
            let words = if is_shared {
                words
            } else {
                self.word_buffer_type(stride, true)
            };
            self.io.input = self.buffer(words, self.storage_class(), true);
        }
    }

    pub(super) fn storage_class(&self) -> StorageClass {
        if self.io.uses_buffer_blocks {
            StorageClass::Uniform
        } else {
            StorageClass::StorageBuffer
        }
    }

    pub(super) fn storage_block(&self) -> Decoration {
        if self.io.uses_buffer_blocks {
            Decoration::BufferBlock
        } else {
            Decoration::Block
        }
    }

    fn word_buffer_type(&mut self, stride: u32, is_read_only: bool) -> Id {
        let element = self.word_type();
        let ty = self.intern(Type::RuntimeArray { element, stride });
        let mut decorations = vec![(Decoration::Offset, Some(0))];
        decorations.extend(
            self.member_qualifier(is_read_only)
                .map(|qualifier| (qualifier, None)),
        );
        self.intern(Type::Struct {
            members: vec![Member { ty, decorations }],
            block: Some(self.storage_block()),
            twin: false,
        })
    }

    pub(super) fn member_qualifier(&mut self, is_read_only: bool) -> Option<Decoration> {
        self.wants(Shape::QualifiedMember, weights::QUALIFIED_MEMBER)
            .then(|| self.qualifier(is_read_only))?
    }

    fn qualifier(&mut self, is_read_only: bool) -> Option<Decoration> {
        use Decoration::*;
        let qualifiers = [Coherent, Volatile, Restrict]
            .into_iter()
            .chain(is_read_only.then_some(NonWritable));
        let features = &self.swarm.features;
        self.choices
            .any(qualifiers.filter(|&qualifier| features.allows(qualifier)))
    }

    /// Entry points list the globals. Half of a long list is kept for buffers and built-ins.
    pub(super) fn has_room_for_global(&self) -> bool {
        self.memory.count < LARGE_NUMBER / 2 || self.has(Shape::LongInterface)
    }

    pub(super) fn global(
        &mut self,
        class: StorageClass,
        pointee: Id,
        initializer: Option<Id>,
    ) -> Id {
        let ty = self.pointer_type(class, pointee);
        let id = self.define(Def::Global { ty, initializer });
        self.memory.count += 1;
        self.name_global(id);
        id
    }

    /// Declares a buffer at a binding of its own.
    pub(super) fn buffer(&mut self, ty: Id, class: StorageClass, is_read_only: bool) -> Id {
        let buffer = self.global(class, ty, None);
        let (set, binding) = (
            self.choices.pick(&[0, 0, 0, 1, 2]),
            self.io.bindings + self.choices.pick(&[0, 0, 1, 3]),
        );
        self.io.bindings = binding + 1;
        self.decorate(buffer, Decoration::Binding, Some(binding));
        if self.has(Op::GroupDecorate) && self.wants(Op::DecorationGroup, weights::DECORATION_GROUP)
        {
            let group = self.define(Def::Group(Ids::from_slice(&[buffer])));
            self.decorate(group, Decoration::DescriptorSet, Some(set));
        } else {
            self.decorate(buffer, Decoration::DescriptorSet, Some(set));
        }
        let is_storage = matches!(self.tree.ty(ty), Type::Struct { block, .. } if class == self.storage_class() && *block == Some(self.storage_block()));
        if is_storage
            && self.choices.percent(if self.has(Decoration::Volatile) {
                weights::QUALIFIED_BUFFER_IF_VOLATILE
            } else {
                weights::QUALIFIED_BUFFER
            })
        {
            let qualifier = if self.wants(Decoration::Aliased, weights::ALIASED) {
                Some(Decoration::Aliased)
            } else {
                self.qualifier(is_read_only)
            };
            qualifier
                .into_iter()
                .for_each(|qualifier| self.decorate(buffer, qualifier, None));
        }
        let read_only = (buffer, (Decoration::NonWritable, None));
        if is_storage && self.kind.is_drawn() && self.tree.decorations.last() != Some(&read_only) {
            self.decorate(buffer, Decoration::NonWritable, None);
        }
        self.annotate_buffer(buffer);
        buffer
    }

    pub(super) fn built_in(&mut self, built_in: BuiltIn, lanes: u32) -> Option<Id> {
        let has_lanes = lanes == 1 || self.has_composite(Op::TypeVector);
        (has_lanes
            && self.has(built_in)
            && self.has(Decoration::BuiltIn)
            && self.has(StorageClass::Input))
        .then_some(())?;
        if let Some(&(_, variable)) = self
            .memory
            .built_ins
            .iter()
            .find(|&&(known, _)| known == built_in)
        {
            return Some(variable);
        }
        let ty = self.lanes_type(Scalar::WORD, lanes);
        let variable = self.global(StorageClass::Input, ty, None);
        self.decorate(variable, Decoration::BuiltIn, Some(built_in as u32));
        self.memory.built_ins.push((built_in, variable));
        Some(variable)
    }

    fn declare_invocations(&mut self) {
        let mut size = [1; 3];
        let sizes_by_constant = self.has_size_constant();
        // Devices agree on which invocations form a subgroup only if they lie along x.
        let is_row = self.kind == Kind::Subgroups;
        if self.has(Op::IAdd)
            && (sizes_by_constant
                || is_row
                || self.size >= 100 && self.choices.percent(weights::SEVERAL_INVOCATIONS))
        {
            let axis = self.choices.pick(&[0, 0, 1, 2]) * u32::from(!is_row);
            let built_in = self.choices.pick(&[
                BuiltIn::LocalInvocationIndex,
                BuiltIn::LocalInvocationId,
                BuiltIn::GlobalInvocationId,
            ]);
            let component = (built_in != BuiltIn::LocalInvocationIndex).then_some(axis);
            if let Some(variable) = self.built_in(built_in, if component.is_some() { 3 } else { 1 })
            {
                self.io.numbering = Some((variable, component));
                size[axis as usize] = self.choices.pick(&[2, 4, 3, 2, 4, MAX_INVOCATIONS]);
                if component.is_none()
                    && !is_row
                    && size[axis as usize] <= MAX_INVOCATIONS / 2
                    && self.choices.percent(weights::SECOND_AXIS)
                {
                    size[(axis as usize + 1) % 3] = 2;
                }
            }
        }
        self.io.invocations = size.iter().product();

        let by_ids = self.version_is_at_least(6)
            && self.has(Op::ExecutionModeId)
            && self.has(ExecutionMode::LocalSizeId);
        self.tree.local_size = if by_ids {
            LocalSize::Ids(size.map(|side| self.word(side)))
        } else {
            LocalSize::Literals(size)
        };
        if sizes_by_constant && !by_ids {
            // The constant overrides the mode, so a tool that drops it runs too few invocations.
            self.tree.local_size =
                LocalSize::Literals(if self.choices.percent(weights::OVERRIDDEN_LOCAL_SIZE) {
                    [1; 3]
                } else {
                    size
                });
            let (ty, sides) = (
                self.lanes_type(Scalar::WORD, 3),
                size.map(|side| self.word(side)),
            );
            let constant = self.define(Def::Constant {
                ty,
                value: Constant::Composite(Ids::from_slice(&sides)),
            });
            self.decorate(
                constant,
                Decoration::BuiltIn,
                Some(BuiltIn::WorkgroupSize as u32),
            );
        }
    }

    fn has_size_constant(&mut self) -> bool {
        self.wants(
            Shape::WorkgroupSizeConstant,
            weights::WORKGROUP_SIZE_CONSTANT,
        ) && self.has_all([Op::TypeVector, Op::ConstantComposite])
            && self.has(Decoration::BuiltIn)
            && self.has(BuiltIn::WorkgroupSize)
    }

    /// Finds the invocation's number and its hash, at the start of a function.
    pub(super) fn prologue(&mut self) {
        if self.kind.is_drawn() {
            return self.stage_prologue();
        }
        if let Some((variable, component)) = self.io.numbering {
            let (word, ty) = (self.word_type(), self.tree.pointee(variable).1);
            let mut number = self.emit(Op::Load, ty, &[variable]);
            if let Some(component) = component {
                number = self.emit_with(Op::CompositeExtract, word, &[number], &[component]);
            }
            self.body.invocation = Some(number);
        }
        self.body.hash_pointer = self.cell(self.io.output, HASH_CELL);
    }

    /// A pointer to one of this invocation's cells.
    pub(super) fn cell(&mut self, buffer: Id, cell: u32) -> Id {
        let index = match self.body.invocation {
            None => self.word(cell),
            Some(invocation) if cell == 0 => invocation,
            Some(invocation) => {
                let (word, first) = (self.word_type(), self.word(cell * self.io.invocations));
                self.emit(Op::IAdd, word, &[invocation, first])
            }
        };
        self.word_pointer(buffer, index)
    }

    pub(super) fn word_pointer(&mut self, buffer: Id, index: Id) -> Id {
        let (word, member) = (self.word_type(), self.word(0));
        let ty = self.pointer_type(self.storage_class(), word);
        self.emit(Op::AccessChain, ty, &[buffer, member, index])
    }

    /// Loads a word that nothing writes, and puts it in scope.
    pub(super) fn input(&mut self) -> Id {
        if let Some(word) = self.stage_word() {
            return word;
        }
        let cell = self.choices.between(INPUT_CELLS.start, INPUT_CELLS.end - 1);
        let pointer = self.cell(self.io.input, cell);
        let value = self.load(pointer);
        self.keep(value, Precision::NO_FLOAT)
    }

    /// Stores a word in the next output cell, which nothing reads.
    pub(super) fn output(&mut self, word: Id) {
        if self.kind.is_drawn() {
            return self.stage_output(word);
        }
        let cell = OUTPUT_CELLS.start + self.io.outputs_written % OUTPUT_CELLS.len() as u32;
        self.io.outputs_written += 1;
        let pointer = self.cell(self.io.output, cell);
        self.store(pointer, word);
    }
}
