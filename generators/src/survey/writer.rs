//! The words of a module, section by section.

use rspirv::spirv::{AddressingModel, Capability, MAGIC_NUMBER, MemoryModel, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::feature::FeatureSet;
pub(super) use crate::ir::string;
use crate::ir::version_word;

pub(super) type Id = u32;
pub(super) type Words = SmallVec<[u32; 8]>;

/// In the order of the binary. The last three are the function being written.
#[derive(Clone, Copy)]
pub(super) enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Names,
    Annotations,
    Globals,
    Declarations,
    Definitions,
    Parameters,
    Locals,
    Code,
}

pub(super) struct Writer<'f> {
    pub features: &'f FeatureSet,
    pub minor: u8,
    pub is_kernel: bool,
    /// Declared or implied.
    pub capabilities: Vec<Capability>,
    pub extensions: Vec<&'static str>,
    pub instruction_count: usize,
    sections: [Vec<u32>; Section::Code as usize + 1],
    /// By id, for types: the opcode and the operands.
    types: Vec<(Op, Words)>,
    interned: FxHashMap<(Op, Id, Words), Id>,
}

impl<'f> Writer<'f> {
    pub fn new(features: &'f FeatureSet, minor: u8, is_kernel: bool) -> Self {
        Self {
            features,
            minor,
            is_kernel,
            capabilities: Vec::new(),
            extensions: Vec::new(),
            instruction_count: 0,
            sections: Default::default(),
            types: vec![(Op::Nop, Words::new())],
            interned: FxHashMap::default(),
        }
    }

    pub fn fresh(&mut self) -> Id {
        self.types.push((Op::Nop, Words::new()));
        self.types.len() as Id - 1
    }

    /// Writes an instruction that has been admitted, or that every module may have.
    pub fn write(&mut self, section: Section, op: Op, head: &[u32], tail: &[u32]) {
        let words = &mut self.sections[section as usize];
        words.push(((1 + head.len() + tail.len()) as u32) << 16 | op as u32);
        words.extend(head.iter().chain(tail));
        self.instruction_count += 1;
    }

    /// How many words the code of the current function has.
    pub fn position(&self) -> usize {
        self.sections[Section::Code as usize].len()
    }

    pub fn overwrite(&mut self, position: usize, word: u32) {
        self.sections[Section::Code as usize][position] = word;
    }

    /// Moves what one section holds to the end of another.
    pub fn flush(&mut self, from: Section, to: Section) {
        let words = std::mem::take(&mut self.sections[from as usize]);
        self.sections[to as usize].extend(words);
    }

    /// An instruction with a result.
    pub fn define(&mut self, section: Section, op: Op, ty: Id, operands: &[u32]) -> Option<Id> {
        self.admit(op)?;
        let id = self.fresh();
        self.write(section, op, &[ty, id], operands);
        Some(id)
    }

    /// An instruction with a result, in the current block.
    pub fn op(&mut self, op: Op, ty: Id, operands: &[u32]) -> Option<Id> {
        self.define(Section::Code, op, ty, operands)
    }

    /// An instruction without a result, in the current block.
    pub fn effect(&mut self, op: Op, operands: &[u32]) -> Option<()> {
        self.admit(op)?;
        self.write(Section::Code, op, operands, &[]);
        Some(())
    }

    /// Declares a type under an id that no other use shares.
    pub fn declare_as(&mut self, id: Id, op: Op, operands: &[u32]) {
        self.write(Section::Globals, op, &[id], operands);
        self.types[id as usize] = (op, operands.into());
    }

    /// A type of its own, which may be decorated.
    pub fn distinct_type(&mut self, op: Op, operands: &[u32]) -> Option<Id> {
        self.admit(op)?;
        let id = self.fresh();
        self.declare_as(id, op, operands);
        Some(id)
    }

    pub fn find_type(&self, op: Op, operands: &[u32]) -> Option<Id> {
        self.interned.get(&(op, 0, operands.into())).copied()
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> Option<Id> {
        self.intern(op, 0, operands, |out| out.distinct_type(op, operands))
    }

    pub fn constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Option<Id> {
        self.intern(op, ty, operands, |out| {
            out.define(Section::Globals, op, ty, operands)
        })
    }

    pub fn import(&mut self, set: &str) -> Option<Id> {
        let name = string(set);
        self.intern(Op::ExtInstImport, 0, &name, |out| {
            out.admit(Op::ExtInstImport)?;
            let id = out.fresh();
            out.write(Section::Imports, Op::ExtInstImport, &[id], &name);
            Some(id)
        })
    }

    fn intern(
        &mut self,
        op: Op,
        ty: Id,
        operands: &[u32],
        make: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        let key = (op, ty, Words::from(operands));
        if let Some(&id) = self.interned.get(&key) {
            return Some(id);
        }
        let id = make(self)?;
        self.interned.insert(key, id);
        Some(id)
    }

    /// The opcode and operands that declare a type.
    pub fn declaration(&self, ty: Id) -> (Op, &[u32]) {
        let (op, operands) = &self.types[ty as usize];
        (*op, operands)
    }

    pub fn finish(mut self, address_width: u32) -> Vec<u32> {
        let has_buffer_addresses = self.is_enabled(Capability::PhysicalStorageBufferAddresses);
        let addressing = match (self.is_kernel, address_width) {
            (true, 32) => AddressingModel::Physical32,
            (true, _) => AddressingModel::Physical64,
            _ if has_buffer_addresses => AddressingModel::PhysicalStorageBuffer64,
            _ => AddressingModel::Logical,
        };
        let model = match self.is_kernel {
            true => MemoryModel::OpenCL,
            false if self.is_enabled(Capability::VulkanMemoryModel) => MemoryModel::Vulkan,
            false => MemoryModel::GLSL450,
        };
        self.write(
            Section::MemoryModel,
            Op::MemoryModel,
            &[addressing as u32, model as u32],
            &[],
        );
        let header = [
            MAGIC_NUMBER,
            version_word(self.minor),
            0,
            self.types.len() as u32,
            0,
        ];
        header
            .into_iter()
            .chain(self.sections.into_iter().flatten())
            .collect()
    }
}
