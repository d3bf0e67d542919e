//! Reads from a binary what it asks of its triple: by the grammar, and by the rules that the
//! specification gives in prose.

use indexmap::IndexMap;
use rspirv::dr::Operand;
use rspirv::grammar::{OperandKind as K, OperandQuantifier};
use rspirv::spirv::{self, BuiltIn, Capability as C, Decoration, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::versions;
use crate::binary;
use crate::grammar;
use crate::ir::StorageClass;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Need {
    /// One of these.
    Capability(Vec<C>),
    /// The same, but the module is valid without.
    Wish(Vec<C>),
    /// The version that made something core, or else one of these extensions.
    Version(Option<u8>, Vec<String>),
}

/// Each need, with the first instruction that has it.
pub(super) type Needs = IndexMap<Need, &'static str>;

/// The enumerant, or the one bit of a mask.
fn operand(kind: K, value: u32) -> Option<Operand> {
    macro_rules! kinds {
        ($($enumeration:ident)*; $($mask:ident)*) => {
            match kind {
                $(K::$enumeration => spirv::$enumeration::from_u32(value).map(Operand::from),)*
                $(K::$mask => spirv::$mask::from_bits(value).map(Operand::from),)*
                _ => None,
            }
        };
    }
    kinds!(
        ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim
        SamplerAddressingMode SamplerFilterMode ImageFormat LinkageType AccessQualifier
        FunctionParameterAttribute Decoration BuiltIn Scope GroupOperation Capability FPEncoding;
        ImageOperands FPFastMathMode LoopControl FunctionControl MemorySemantics MemoryAccess
    )
}

fn is_mask(kind: K) -> bool {
    use K::*;
    matches!(
        kind,
        ImageOperands
            | FPFastMathMode
            | LoopControl
            | FunctionControl
            | MemorySemantics
            | MemoryAccess
    )
}

fn version_need(core: Option<u8>, extensions: &[&str]) -> Option<Need> {
    let extensions: Vec<String> = extensions.iter().map(|&name| name.to_owned()).collect();
    // What is in no version and names no extension comes with its capability.
    let is_free = core == Some(0) || core.is_none() && extensions.is_empty();
    (!is_free).then_some(Need::Version(core, extensions))
}

/// The version or extension that a capability needs.
pub(super) fn of_capability(capability: u32) -> Option<Need> {
    let extensions = operand(K::Capability, capability)?.required_extensions();
    version_need(
        versions::of_enumerant(K::Capability, capability),
        &extensions,
    )
}

/// Which of 8-bit integers, 16-bit integers and 16-bit floats a type holds.
type Narrow = [bool; 3];
const COMPUTING_WITH_NARROW: [C; 3] = [C::Int8, C::Int16, C::Float16];

#[derive(Default)]
struct Reader<'w> {
    needs: Needs,
    current: &'static str,
    /// The opcode and the words after the result id, of each id so far.
    definitions: FxHashMap<u32, (Op, &'w [u32])>,
    types: FxHashMap<u32, u32>,
    narrow: FxHashMap<u32, Narrow>,
    is_stored: Narrow,
    listed: Vec<u32>,
    read_only: FxHashSet<u32>,
    is_logical: bool,
}

pub(super) fn of_binary(words: &[u32]) -> Needs {
    let mut reader = Reader::default();
    let mut has_entry_point = false;
    for instruction in binary::instructions(words) {
        if let Some(row) = grammar::instruction(instruction.opcode) {
            has_entry_point |= row.opcode == Op::EntryPoint;
            reader.instruction(row, instruction.operands);
        }
    }
    reader.finish(has_entry_point)
}

impl<'w> Reader<'w> {
    fn add(&mut self, need: impl Into<Option<Need>>) {
        if let Some(need) = need.into() {
            self.needs.entry(need).or_insert(self.current);
        }
    }

    fn capability(&mut self, any_of: &[C]) {
        self.add((!any_of.is_empty()).then(|| Need::Capability(any_of.to_vec())));
    }

    fn version(&mut self, minor: u8) {
        self.add(Need::Version(Some(minor), Vec::new()));
    }

    fn instruction(&mut self, row: grammar::Row, words: &'w [u32]) {
        if matches!(row.opcode, Op::Capability | Op::Extension) {
            return;
        }
        self.current = row.opname;
        self.capability(row.capabilities);
        // An instruction that has a capability comes with it.
        if row.capabilities.is_empty() || row.opcode == Op::TerminateInvocation {
            let core = versions::of_instruction(row.opcode as u16);
            self.add(version_need(core, row.extensions));
        }
        let (has_type, has_result) = (grammar::has_type(row), grammar::has_result(row));
        let skipped = usize::from(has_type) + usize::from(has_result);
        let Some((head, operands)) = words.split_at_checked(skipped) else {
            return;
        };
        let (ty, id) = (head.first().filter(|_| has_type), head.last());
        let ids = self.operands(row, skipped, operands);
        if let Some(&id) = id {
            self.definitions.insert(id, (row.opcode, operands));
            self.types.extend(ty.map(|&ty| (id, ty)));
            if grammar::is_type(row) {
                self.ty(row.opcode, id, operands, &ids);
                return;
            }
        }
        self.narrow_values(row.opcode, ty.copied(), &ids);
        self.prose(row.opcode, ty.copied(), id.copied(), operands, ids);
    }

    /// Notes the needs of the enumerants, and returns the ids.
    fn operands(&mut self, row: grammar::Row, skipped: usize, mut words: &[u32]) -> Vec<u32> {
        let mut ids = Vec::new();
        let mut expected: Vec<_> = row.operands[skipped..].iter().rev().cloned().collect();
        while let (Some(next), Some(&word)) = (expected.pop(), words.first()) {
            let mut length = 1;
            if next.quantifier == OperandQuantifier::ZeroOrMore {
                expected.push(next.clone());
            }
            match next.kind {
                K::IdRef => ids.push(word),
                K::LiteralString => length += words.iter().take_while(|&w| w >> 24 != 0).count(),
                K::IdScope | K::IdMemorySemantics => {
                    let is_scope = next.kind == K::IdScope;
                    if let Some(&(Op::Constant, &[value])) = self.definitions.get(&word) {
                        self.enumerant(
                            if is_scope {
                                K::Scope
                            } else {
                                K::MemorySemantics
                            },
                            value,
                        );
                    }
                }
                kind => {
                    self.enumerant(kind, word);
                    expected.extend(grammar::parameters(kind, word).into_iter().rev());
                }
            }
            words = words.get(length..).unwrap_or_default();
        }
        ids
    }

    fn enumerant(&mut self, kind: K, value: u32) {
        if is_mask(kind) && value.count_ones() > 1 {
            let bits = (0..32).map(|bit| 1 << bit).filter(|bit| value & bit != 0);
            return bits.for_each(|bit| self.enumerant(kind, bit));
        }
        let Some(operand) = operand(kind, value) else {
            return;
        };
        let capabilities = operand.required_capabilities();
        // A block of built-ins may declare these two, and never use them.
        if let Operand::BuiltIn(BuiltIn::ClipDistance | BuiltIn::CullDistance) = operand {
            return self.add(Need::Wish(capabilities));
        }
        self.capability(&capabilities);
        let core = versions::of_enumerant(kind, value);
        self.add(version_need(core, &operand.required_extensions()));
    }

    fn ty(&mut self, opcode: Op, id: u32, operands: &[u32], parts: &[u32]) {
        let mut narrow = Narrow::default();
        for part in parts.iter().filter_map(|part| self.narrow.get(part)) {
            narrow = std::array::from_fn(|i| narrow[i] || part[i]);
        }
        match (opcode, operands) {
            (Op::TypeInt, [8, _]) => narrow[0] = true,
            (Op::TypeInt, [16, _]) => narrow[1] = true,
            (Op::TypeFloat, [16]) => narrow[2] = true,
            (Op::TypeInt, [64, _]) => self.capability(&[C::Int64]),
            (Op::TypeFloat, [64]) => self.capability(&[C::Float64]),
            (Op::TypeVector, [_, 8 | 16]) => self.capability(&[C::Vector16, C::LongVectorEXT]),
            (Op::TypePointer, &[class, _]) => return self.stored(narrow, StorageClass(class)),
            (Op::TypeImage, &[_, dim, _, arrayed, multisampled, sampled, ..]) => {
                self.capability(match (dim, arrayed, sampled) {
                    (0, _, 2) => &[C::Image1D],
                    (3, 1, 1) => &[C::SampledCubeArray],
                    (3, 1, 2) => &[C::ImageCubeArray],
                    (4, _, 2) => &[C::ImageRect],
                    (5, _, 2) => &[C::ImageBuffer],
                    _ => &[],
                });
                if (multisampled, sampled) == (1, 2) && dim != 6 {
                    self.capability(&[C::StorageImageMultisample]);
                }
            }
            _ => {}
        }
        if narrow.contains(&true) {
            self.narrow.insert(id, narrow);
        }
    }

    /// Memory that the host or another stage shares holds narrow numbers under capabilities of its own.
    fn stored(&mut self, narrow: Narrow, class: StorageClass) {
        use StorageClass as S;
        for index in (0..narrow.len()).filter(|&index| narrow[index]) {
            self.is_stored[index] = true;
            self.capability(match (index, class) {
                (0, S::STORAGE_BUFFER | S::PHYSICAL_STORAGE_BUFFER) => {
                    &[C::StorageBuffer8BitAccess]
                }
                (_, S::STORAGE_BUFFER | S::PHYSICAL_STORAGE_BUFFER) => {
                    &[C::StorageBuffer16BitAccess]
                }
                (0, S::UNIFORM) => &[
                    C::UniformAndStorageBuffer8BitAccess,
                    C::StorageBuffer8BitAccess,
                ],
                (_, S::UNIFORM) => &[
                    C::UniformAndStorageBuffer16BitAccess,
                    C::StorageBuffer16BitAccess,
                ],
                (0, S::PUSH_CONSTANT) => &[C::StoragePushConstant8],
                (_, S::PUSH_CONSTANT) => &[C::StoragePushConstant16],
                (1 | 2, S::INPUT | S::OUTPUT) => &[C::StorageInputOutput16],
                (2, _) => &[C::Float16, C::Float16Buffer],
                _ => &COMPUTING_WITH_NARROW[index..=index],
            });
        }
    }

    /// Anything but moving and resizing narrow numbers needs their own capability.
    fn narrow_values(&mut self, opcode: Op, ty: Option<u32>, ids: &[u32]) {
        let only_moves = matches!(
            opcode,
            Op::Load | Op::Store | Op::CopyObject | Op::UConvert | Op::SConvert | Op::FConvert
        );
        let operand_types = ids.iter().filter_map(|id| self.types.get(id).copied());
        let types: Vec<u32> = operand_types.chain(ty).filter(|_| !only_moves).collect();
        for ty in types {
            let narrow = self.narrow.get(&ty).copied().unwrap_or_default();
            for index in (0..narrow.len()).filter(|&index| narrow[index]) {
                self.capability(&COMPUTING_WITH_NARROW[index..=index]);
            }
        }
    }

    fn definition(&self, id: Option<u32>) -> (Op, &'w [u32]) {
        let known = id.and_then(|id| self.definitions.get(&id));
        known.copied().unwrap_or((Op::Nop, &[]))
    }

    fn type_of(&self, value: Option<&u32>) -> (Op, &'w [u32]) {
        self.definition(value.and_then(|value| self.types.get(value).copied()))
    }

    fn prose(
        &mut self,
        opcode: Op,
        ty: Option<u32>,
        id: Option<u32>,
        words: &[u32],
        ids: Vec<u32>,
    ) {
        let (result, first) = (self.definition(ty), self.type_of(ids.first()));
        match (opcode, words) {
            (Op::MemoryModel, &[addressing, _]) => self.is_logical = addressing == 0,
            (Op::EntryPoint, _) => self.listed.extend(ids.iter().skip(1)),
            (Op::ExtInstImport, _) => self.import(words),
            (Op::Decorate, &[target, kind]) if kind == Decoration::NonWritable as u32 => {
                self.read_only.insert(target);
            }
            (Op::Variable, [6 | 7, ..]) if id.is_some_and(|id| self.read_only.contains(&id)) => {
                self.version(4);
            }
            (Op::CopyMemory, &[_, _, mask, ref rest @ ..])
                if rest.len() > grammar::parameters(K::MemoryAccess, mask).len() =>
            {
                self.version(4);
            }
            (Op::SpecConstantOp, &[inner, ..])
                if inner == Op::UConvert as u32 && self.is_logical =>
            {
                self.version(4);
            }
            (Op::Select, _) => match (result.0, first.0) {
                (Op::TypeVector, Op::TypeBool)
                | (Op::TypeStruct | Op::TypeArray | Op::TypeMatrix, _) => {
                    self.version(4);
                }
                _ => {}
            },
            (Op::GroupNonUniformBroadcast | Op::GroupNonUniformQuadBroadcast, &[_, _, lane])
                if !self.definition(Some(lane)).0.is_constant() =>
            {
                self.version(5);
            }
            (Op::AtomicFAddEXT, _) => self.capability(match result.1 {
                [16] => &[C::AtomicFloat16AddEXT],
                [32] => &[C::AtomicFloat32AddEXT],
                [64] => &[C::AtomicFloat64AddEXT],
                _ => &[],
            }),
            _ => {}
        }
        self.by_types(opcode, result, first);
    }

    /// What an instruction needs for the types of its result and its first operand.
    fn by_types(&mut self, opcode: Op, result: (Op, &[u32]), first: (Op, &[u32])) {
        let part = |index: usize| self.definition(first.1.get(index).copied());
        let is_dot = (Op::SDot as u32..=Op::SUDotAccSat as u32).contains(&(opcode as u32));
        let chooses_pointer = self.is_logical
            && matches!(
                opcode,
                Op::Select | Op::Phi | Op::FunctionCall | Op::PtrAccessChain
            );
        self.capability(match (first, result) {
            ((Op::TypePointer, _), _)
                if self.current.starts_with("Atomic")
                    && matches!(part(1), (Op::TypeInt, [64, _])) =>
            {
                &[C::Int64Atomics]
            }
            ((Op::TypeInt, _), _) if is_dot => &[C::DotProductInput4x8BitPacked],
            ((_, [_, 4]), _) if is_dot && matches!(part(0).1, [8, _]) => {
                &[C::DotProductInput4x8Bit, C::DotProductInputAll]
            }
            _ if is_dot => &[C::DotProductInputAll],
            (_, (Op::TypePointer, [12, _])) if chooses_pointer => {
                &[C::VariablePointersStorageBuffer]
            }
            (_, (Op::TypePointer, [4, _])) if chooses_pointer => &[C::VariablePointers],
            _ => &[],
        });
        match (opcode, first.1) {
            (Op::ImageRead, [_, 0..=5, _, _, _, _, 0]) => {
                self.add(Need::Wish(vec![C::StorageImageReadWithoutFormat]));
            }
            (Op::ImageWrite, [_, _, _, _, _, _, 0]) => {
                self.add(Need::Wish(vec![C::StorageImageWriteWithoutFormat]));
            }
            _ => {}
        }
    }

    fn import(&mut self, words: &[u32]) {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        let name: String = bytes
            .take_while(|&byte| byte != 0)
            .map(char::from)
            .collect();
        if name.starts_with("NonSemantic.") {
            self.add(version_need(Some(6), &["SPV_KHR_non_semantic_info"]));
        } else if name.starts_with("SPV_") {
            self.add(version_need(None, &[&name]));
        }
    }

    fn finish(mut self, has_entry_point: bool) -> Needs {
        for (index, name) in ["TypeInt", "TypeInt", "TypeFloat"].into_iter().enumerate() {
            self.current = name;
            if !self.is_stored[index] && self.narrow.values().any(|narrow| narrow[index]) {
                self.capability(&COMPUTING_WITH_NARROW[index..=index]);
            }
        }
        self.current = "EntryPoint";
        // Before 1.4, an interface lists only inputs and outputs.
        let is_input_or_output = |&id: &u32| matches!(self.definition(Some(id)).1, [1 | 3, ..]);
        if !self.listed.iter().all(is_input_or_output) {
            self.version(4);
        }
        if !has_entry_point {
            self.add(Need::Wish(vec![C::Linkage]));
        }
        self.needs
    }
}
