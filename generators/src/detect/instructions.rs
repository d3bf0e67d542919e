//! The features that one instruction shows, given the definitions of its operands.

use rspirv::spirv::{Decoration, GlslStd450Op, MemoryAccess, Op, StorageClass};
use rustc_hash::FxHashSet;

use super::words::{Inst, Words};
use crate::edit::DEBUG_INFO;
use crate::feature::{Family, FeatureSet, Shape};
use crate::ir::FloatFormat;

pub(super) fn detect(module: &Words, found: &mut FeatureSet) {
    let mut detector = Detector {
        module,
        found,
        in_block: false,
        blocks: FxHashSet::default(),
        struct_members: FxHashSet::default(),
        buffer_types: FxHashSet::default(),
        decorated_parameters: FxHashSet::default(),
    };
    for (position, inst) in module.insts.iter().enumerate() {
        detector.found.note(inst.op);
        detector.declaration(inst);
        detector.constant(inst);
        detector.operation(position, inst);
    }
    found.note_if(has_uncalled_function(module), Shape::UncalledFunction);
}

fn has_uncalled_function(module: &Words) -> bool {
    let used = module.insts.iter().filter_map(|inst| match inst.op {
        Op::EntryPoint => Some(inst.operand(1)),
        Op::FunctionCall => Some(inst.operand(0)),
        Op::Decorate if inst.operand(1) == Decoration::LinkageAttributes as u32 => {
            Some(inst.operand(0))
        }
        _ => None,
    });
    let used: FxHashSet<u32> = used.collect();
    let is_uncalled = |inst: &Inst| inst.op == Op::Function && !used.contains(&inst.id);
    !used.is_empty() && module.insts.iter().any(is_uncalled)
}

struct Detector<'a, 'w> {
    module: &'a Words<'w>,
    found: &'a mut FeatureSet,
    in_block: bool,
    /// The structs that have an explicit layout.
    blocks: FxHashSet<u32>,
    struct_members: FxHashSet<&'w [u32]>,
    buffer_types: FxHashSet<u32>,
    decorated_parameters: FxHashSet<u32>,
}

fn is_spec_constant(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        SpecConstant
            | SpecConstantTrue
            | SpecConstantFalse
            | SpecConstantComposite
            | SpecConstantOp
    )
}

fn is_aggregate(op: Op) -> bool {
    matches!(op, Op::TypeArray | Op::TypeStruct | Op::TypeMatrix)
}

impl<'w> Detector<'_, 'w> {
    fn declaration(&mut self, inst: &Inst<'w>) {
        let (module, found) = (self.module, &mut *self.found);
        match inst.op {
            Op::Capability => found.note((Family::Capability, inst.operand(0))),
            Op::EntryPoint => found.note((Family::ExecutionModel, inst.operand(0))),
            Op::ExecutionMode | Op::ExecutionModeId => {
                found.note((Family::ExecutionMode, inst.operand(1)))
            }
            Op::Decorate | Op::DecorateId | Op::DecorateString => self.decoration(inst),
            Op::MemberDecorate | Op::MemberDecorateString => self.member_decoration(inst),
            Op::TypeInt => found.note_if(inst.operand(1) != 0, Shape::SignedIntegers),
            Op::TypePointer => found.note((Family::StorageClass, inst.operand(0))),
            Op::TypeArray => found.note_if(
                is_spec_constant(module.op(inst.operand(1))),
                Shape::ArrayLengthSpecConstant,
            ),
            Op::TypeStruct if !self.blocks.contains(&inst.id) => {
                found.note_if(
                    !self.struct_members.insert(inst.operands),
                    Shape::DuplicateStructTypes,
                );
            }
            Op::Variable => self.variable(inst),
            Op::Function => found.note_if(inst.operand(0) != 0, Shape::FunctionControl),
            Op::FunctionParameter => found.note_if(
                module.op(inst.ty) == Op::TypePointer,
                Shape::PointerParameter,
            ),
            Op::ExtInstImport => {
                found.note_if(inst.string(0).eq(DEBUG_INFO.bytes()), Shape::DebugInfo)
            }
            Op::Label => self.in_block = true,
            Op::FunctionEnd => self.in_block = false,
            Op::Line => found.note_if(!self.in_block, Shape::LineOutsideBlock),
            Op::Undef => found.note_if(!self.in_block, Shape::GlobalUndef),
            _ => {}
        }
    }

    fn decoration(&mut self, inst: &Inst) {
        self.found.note((Family::Decoration, inst.operand(1)));
        let decoration = Decoration::from_u32(inst.operand(1));
        if decoration == Some(Decoration::BuiltIn) {
            self.found.note((Family::BuiltIn, inst.operand(2)));
        }
        self.found
            .note(match (self.module.op(inst.operand(0)), decoration) {
                (_, Some(Decoration::SpecId | Decoration::LinkageAttributes)) => return,
                (Op::Phi, _) => Shape::DecoratedPhi,
                (Op::FunctionParameter, _) if self.decorated_parameters.insert(inst.operand(0)) => {
                    Shape::DecoratedParameter
                }
                (Op::FunctionParameter, _) => Shape::TwiceDecoratedParameter,
                (Op::FunctionCall, _) => Shape::DecoratedCall,
                (Op::CompositeExtract | Op::CompositeInsert, _) => Shape::DecoratedExtractOrInsert,
                (Op::Undef, _) => Shape::DecoratedUndef,
                (Op::Function, _) => Shape::DecoratedFunction,
                (op, Some(Decoration::BuiltIn)) if op.is_constant() => Shape::WorkgroupSizeConstant,
                (op, _) if op.is_constant() => Shape::DecoratedConstant,
                _ => return,
            });
    }

    fn member_decoration(&mut self, inst: &Inst) {
        self.found.note((Family::Decoration, inst.operand(2)));
        match Decoration::from_u32(inst.operand(2)) {
            Some(Decoration::Offset) => _ = self.blocks.insert(inst.operand(0)),
            Some(Decoration::MatrixStride | Decoration::RowMajor | Decoration::ColMajor) => {}
            Some(Decoration::BuiltIn) => self.found.note((Family::BuiltIn, inst.operand(3))),
            _ => self.found.note(Shape::QualifiedMember),
        }
    }

    fn variable(&mut self, inst: &Inst) {
        let class = StorageClass::from_u32(inst.operand(0));
        if matches!(
            class,
            Some(StorageClass::StorageBuffer | StorageClass::Uniform)
        ) {
            let pointee = self
                .module
                .def(inst.ty)
                .map_or(0, |pointer| pointer.operand(1));
            self.found
                .note_if(!self.buffer_types.insert(pointee), Shape::SharedBlockType);
        }
        self.found.note(match self.module.op(inst.operand(1)) {
            Op::Nop => return,
            _ if class == Some(StorageClass::Function) => Shape::LocalInitializer,
            op if is_spec_constant(op) => Shape::GlobalSpecInitializer,
            op if op.is_constant() => Shape::GlobalConstantInitializer,
            _ => return,
        });
    }

    fn constant(&mut self, inst: &Inst) {
        let (module, found) = (self.module, &mut *self.found);
        if inst.op == Op::ConstantComposite {
            let has_undef = (inst.operands.iter()).any(|&part| module.op(part) == Op::Undef);
            found.note_if(has_undef, Shape::UndefinedConstituent);
        }
        match inst.op {
            Op::Constant | Op::SpecConstant => {
                let float = module.def(inst.ty).filter(|ty| ty.op == Op::TypeFloat);
                let bits = u64::from(inst.operand(1)) << 32 | u64::from(inst.operand(0));
                let special =
                    float.and_then(|ty| FloatFormat::of_width(ty.operand(0))?.special(bits));
                special.into_iter().for_each(|shape| found.note(shape));
            }
            Op::ConstantComposite => match module.def(inst.ty) {
                Some(ty) if ty.op == Op::TypeArray => {
                    let element = module.op(ty.operand(0));
                    found.note(Shape::ArrayConstant);
                    found.note_if(
                        is_aggregate(element) || element == Op::TypeVector,
                        Shape::NestedArrayConstant,
                    );
                }
                Some(ty) if ty.op == Op::TypeStruct => found.note(Shape::StructConstant),
                Some(ty) if ty.op == Op::TypeMatrix => found.note(Shape::MatrixConstant),
                _ => {}
            },
            Op::ConstantNull => {
                found.note_if(is_aggregate(module.op(inst.ty)), Shape::NullAggregate)
            }
            Op::SpecConstantComposite => {
                for op in inst.operands.iter().map(|&part| module.op(part)) {
                    found.note_if(!is_spec_constant(op), Shape::SpecCompositeWithPlainConstant);
                    found.note_if(op == Op::SpecConstantComposite, Shape::NestedSpecComposite);
                }
            }
            Op::SpecConstantOp => {
                let takes_literals = [Op::CompositeExtract, Op::CompositeInsert, Op::VectorShuffle]
                    .map(|op| op as u32);
                found.note((Family::Op, inst.operand(0)));
                found.note_if(
                    takes_literals.contains(&inst.operand(0)),
                    Shape::SpecOpWithLiteral,
                );
            }
            _ => {}
        }
    }

    fn operation(&mut self, position: usize, inst: &Inst) {
        use Op::*;
        let (module, found) = (self.module, &mut *self.found);
        let type_op = |value: u32| module.op(module.type_of(value));
        match inst.op {
            ExtInst => self.extended(inst),
            Phi => {
                let ty = module.op(inst.ty);
                found.note_if(ty == TypeBool, Shape::BooleanPhi);
                found.note_if(ty == TypePointer, Shape::PointerPhi);
                found.note_if(is_aggregate(ty), Shape::AggregatePhi);
            }
            IAdd | ISub | IMul | SDiv | SRem | SMod | SNegate | Not | BitwiseAnd | BitwiseOr
            | BitwiseXor | BitCount => {
                self.signedness(inst.ty, inst.operands);
            }
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
                self.signedness(inst.ty, &[inst.operand(0)])
            }
            IEqual | INotEqual | ULessThan | ULessThanEqual | UGreaterThan | UGreaterThanEqual
            | SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual => {
                self.signedness(module.type_of(inst.operand(0)), inst.operands);
            }
            Select => {
                let result = module.op(inst.ty);
                found.note_if(is_aggregate(result), Shape::CompositeSelect);
                found.note_if(
                    result == TypeVector && type_op(inst.operand(0)) == TypeBool,
                    Shape::ScalarConditionSelect,
                );
            }
            CompositeConstruct if module.op(inst.ty) == TypeVector => {
                found.note_if(
                    inst.operands
                        .iter()
                        .any(|&part| type_op(part) == TypeVector),
                    Shape::ConstructFromVectors,
                );
            }
            CompositeExtract => self.path(inst.operands),
            CompositeInsert => self.path(inst.operands_from(1)),
            VectorShuffle => found.note_if(
                inst.operands_from(2).contains(&u32::MAX),
                Shape::UndefinedShuffleLane,
            ),
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                for width in inst
                    .operands_from(1)
                    .iter()
                    .map(|&index| module.int_width(index))
                {
                    found.note_if(width == Some(8), Shape::Index8Bit);
                    found.note_if(width == Some(16), Shape::Index16Bit);
                    found.note_if(width == Some(64), Shape::Index64Bit);
                }
                self.chain(inst);
            }
            AtomicLoad
            | AtomicStore
            | AtomicExchange
            | AtomicCompareExchange
            | AtomicCompareExchangeWeak
            | AtomicIIncrement
            | AtomicIDecrement
            | AtomicIAdd
            | AtomicISub
            | AtomicSMin
            | AtomicUMin
            | AtomicSMax
            | AtomicUMax
            | AtomicAnd
            | AtomicOr
            | AtomicXor
            | AtomicFAddEXT
            | AtomicFMinEXT
            | AtomicFMaxEXT => {
                let semantics = module.def(inst.operand(2));
                let is_ordered =
                    semantics.is_some_and(|it| it.op == Constant && it.operand(0) != 0);
                found.note(Shape::Atomic);
                found.note_if(is_ordered, Shape::OrderedAtomic);
            }
            Load => {
                let class = module
                    .def(module.type_of(inst.operand(0)))
                    .and_then(|pointer| StorageClass::from_u32(pointer.operand(0)));
                let is_buffer = matches!(
                    class,
                    Some(
                        StorageClass::Uniform
                            | StorageClass::StorageBuffer
                            | StorageClass::PushConstant
                    )
                );
                found.note_if(
                    is_buffer && matches!(module.op(inst.ty), TypeStruct | TypeArray),
                    Shape::AggregateBufferLoad,
                );
                self.memory_operand(inst.operand(1))
            }
            Store => self.memory_operand(inst.operand(2)),
            CopyMemory => {
                found.note_if(inst.operands.len() > 2, Shape::CopyMemoryOperands);
                let has_alignment = inst.operand(2) & MemoryAccess::ALIGNED.bits() != 0;
                self.memory_operand(inst.operand(2) | inst.operand(3 + usize::from(has_alignment)));
            }
            FunctionCall => found.note_if(
                module.position(inst.operand(0)) > Some(position),
                Shape::CallBeforeDefinition,
            ),
            _ => {}
        }
    }

    /// Whether `indices` lead from the type `ty` to a vector.
    fn leads_to_vector(&self, ty: u32, mut indices: impl Iterator<Item = u32>) -> bool {
        let part = |ty, index| {
            let ty = self.module.def(ty)?;
            let is_struct = ty.op == Op::TypeStruct;
            Some(ty.operand(if is_struct { index as usize } else { 0 }))
        };
        (indices.try_fold(ty, part)).is_some_and(|ty| self.module.op(ty) == Op::TypeVector)
    }

    /// A composite, and the indices into it.
    fn path(&mut self, operands: &[u32]) {
        if let [composite, leading @ .., _] = operands
            && !leading.is_empty()
            && self.leads_to_vector(self.module.type_of(*composite), leading.iter().copied())
        {
            self.found.note(Shape::LaneOfAggregate);
        }
    }

    fn chain(&mut self, inst: &Inst) {
        let module = self.module;
        let operand_of = |id, index| module.def(id).map_or(0, |def| def.operand(index));
        if let [base, leading @ .., _] = inst.operands
            && module.op(operand_of(inst.ty, 1)) == Op::TypeBool
            && self.leads_to_vector(
                operand_of(module.type_of(*base), 1),
                leading.iter().map(|&index| operand_of(index, 0)),
            )
        {
            self.found.note(Shape::BooleanLanePointer);
        }
    }

    fn extended(&mut self, inst: &Inst) {
        use GlslStd450Op::*;
        let Some(set) = self.module.def(inst.operand(0)) else {
            return;
        };
        if set.string(0).eq(*b"OpenCL.std") {
            self.found.note((Family::OpenclStd100Op, inst.operand(1)));
        } else if set.string(0).eq(*b"GLSL.std.450") {
            self.found.note((Family::GlslStd450Op, inst.operand(1)));
            if let Some(SAbs | SSign | UMin | UMax | SMin | SMax | UClamp | SClamp | FindILsb) =
                GlslStd450Op::from_u32(inst.operand(1))
            {
                self.signedness(inst.ty, inst.operands_from(2));
            }
            if let Some(FindSMsb | FindUMsb) = GlslStd450Op::from_u32(inst.operand(1)) {
                let module = self.module;
                let is_signed =
                    module.is_signed(inst.ty) || module.is_signed(module.type_of(inst.operand(2)));
                self.found.note_if(is_signed, Shape::SignedFindMsb);
            }
        }
    }

    /// In a valid module these operands can differ from `ty` in nothing but signedness, or for `BitCount` in width.
    fn signedness(&mut self, ty: u32, operands: &[u32]) {
        let is_mixed = operands
            .iter()
            .any(|&operand| self.module.type_of(operand) != ty);
        self.found.note_if(is_mixed, Shape::MixedSignedness);
    }

    fn memory_operand(&mut self, mask: u32) {
        let access = MemoryAccess::from_bits_retain(mask);
        self.found.note_if(
            access.contains(MemoryAccess::VOLATILE),
            Shape::VolatileAccess,
        );
        self.found
            .note_if(access.contains(MemoryAccess::ALIGNED), Shape::AlignedAccess);
        self.found.note_if(
            access.contains(MemoryAccess::NONTEMPORAL),
            Shape::NontemporalAccess,
        );
    }
}
