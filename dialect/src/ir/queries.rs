//! What types answer about themselves.

use rspirv::dr::Operand;
use rspirv::spirv::{self, Capability};
use rustc_hash::FxHashSet;

use super::{FloatKind, Module, Signedness, StorageClass, StructType, Type, TypeKind, Types};
use crate::extension::NO_BLOCK;
use crate::{OpKind, decoration};

/// What a type asks of a module. One entry of each inner list must be declared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requirements {
    /// Values of [`EnumKind::Capability`](crate::EnumKind::Capability).
    pub capabilities: Vec<Vec<u32>>,
    /// Extension names, some of which later versions of SPIR-V include.
    pub extensions: Vec<Vec<&'static str>>,
}

impl Requirements {
    fn capability(&mut self, any_of: &[Capability]) {
        let any_of: Vec<u32> = any_of.iter().map(|&capability| capability as u32).collect();
        if !any_of.is_empty() && !self.capabilities.contains(&any_of) {
            self.capabilities.push(any_of);
        }
    }

    fn extension(&mut self, any_of: &[&'static str]) {
        if !any_of.is_empty() && !self.extensions.iter().any(|known| known == any_of) {
            self.extensions.push(any_of.to_vec());
        }
    }

    fn enumerant(&mut self, operand: Option<Operand>) {
        if let Some(operand) = operand {
            self.capability(&operand.required_capabilities());
            self.extension(&operand.required_extensions());
        }
    }

    /// Interface memory holds narrow scalars under capabilities of its own.
    fn stored_scalar(&mut self, width: u32, class: Option<StorageClass>) -> bool {
        use StorageClass as S;
        let capability = match (width, class) {
            (8, Some(S::PUSH_CONSTANT)) => Capability::StoragePushConstant8,
            (16, Some(S::PUSH_CONSTANT)) => Capability::StoragePushConstant16,
            (8, Some(S::UNIFORM)) => Capability::UniformAndStorageBuffer8BitAccess,
            (16, Some(S::UNIFORM)) => Capability::UniformAndStorageBuffer16BitAccess,
            (8, Some(S::STORAGE_BUFFER | S::PHYSICAL_STORAGE_BUFFER)) => {
                Capability::StorageBuffer8BitAccess
            }
            (16, Some(S::STORAGE_BUFFER | S::PHYSICAL_STORAGE_BUFFER)) => {
                Capability::StorageBuffer16BitAccess
            }
            (16, Some(S::INPUT | S::OUTPUT)) => Capability::StorageInputOutput16,
            _ => return false,
        };
        self.capability(&[capability]);
        self.extension(&[match width {
            8 => "SPV_KHR_8bit_storage",
            _ => "SPV_KHR_16bit_storage",
        }]);
        true
    }

    fn add(&mut self, kind: &TypeKind, class: Option<StorageClass>) {
        match *kind {
            TypeKind::Int { width, .. } if !self.stored_scalar(width, class) => match width {
                8 => self.capability(&[Capability::Int8]),
                16 => self.capability(&[Capability::Int16]),
                64 => self.capability(&[Capability::Int64]),
                _ => {}
            },
            TypeKind::Float(FloatKind::BF16) => {
                self.stored_scalar(16, class);
                self.capability(&[Capability::BFloat16TypeKHR]);
                self.extension(&["SPV_KHR_bfloat16"]);
            }
            TypeKind::Float(FloatKind::F16) if !self.stored_scalar(16, class) => {
                self.capability(&[Capability::Float16]);
            }
            TypeKind::Float(FloatKind::F64) => self.capability(&[Capability::Float64]),
            TypeKind::Vector { count: 8 | 16, .. } => self.capability(&[Capability::Vector16]),
            TypeKind::Matrix { .. } => self.capability(&[Capability::Matrix]),
            TypeKind::RuntimeArray { .. } => self.capability(&[Capability::Shader]),
            TypeKind::Pointer { class, .. } => {
                self.enumerant(spirv::StorageClass::from_u32(class.0).map(Operand::StorageClass));
            }
            TypeKind::Image(image) => {
                let [dim, .., format] = image.parameters;
                self.enumerant(spirv::Dim::from_u32(dim).map(Operand::Dim));
                self.enumerant(spirv::ImageFormat::from_u32(format).map(Operand::ImageFormat));
            }
            TypeKind::CooperativeMatrix { .. } => {
                self.capability(&[Capability::CooperativeMatrixKHR]);
                self.extension(&["SPV_KHR_cooperative_matrix"]);
            }
            TypeKind::ArmTensor { .. } => {
                self.capability(&[Capability::TensorsARM]);
                self.extension(&["SPV_ARM_tensors"]);
            }
            TypeKind::Instruction { opcode, .. } => {
                if let Some(row) = crate::grammar::instruction(opcode) {
                    self.capability(row.capabilities);
                    self.extension(row.extensions);
                }
            }
            _ => {}
        }
    }
}

impl Types {
    /// Whether this is a boolean, a float, or an integer of 8, 16, 32 or 64 bits.
    pub fn is_scalar(&self, ty: Type) -> bool {
        match self[ty] {
            TypeKind::Int { width, .. } => matches!(width, 8 | 16 | 32 | 64),
            TypeKind::Bool | TypeKind::Float(_) => true,
            _ => false,
        }
    }

    /// Whether this is a vector of 2, 3, 4, 8 or 16 scalars.
    pub fn is_vector(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Vector { element, count: 2 | 3 | 4 | 8 | 16 } if self.is_scalar(element))
    }

    /// Whether this is a scalar or a vector.
    pub fn is_scalar_or_vector(&self, ty: Type) -> bool {
        self.is_scalar(ty) || self.is_vector(ty)
    }

    /// The scalar in a vector, matrix or tensor; any other type itself.
    pub fn scalar(&self, ty: Type) -> Type {
        let ty = match self[ty] {
            TypeKind::Matrix { column, .. } => column,
            _ => ty,
        };
        match self[ty] {
            TypeKind::Vector { element, .. }
            | TypeKind::CooperativeMatrix { element, .. }
            | TypeKind::ArmTensor { element, .. }
            | TypeKind::Tensor { element, .. } => element,
            _ => ty,
        }
    }

    /// A vector's length, and 1 for any other type.
    pub fn lanes(&self, ty: Type) -> u32 {
        match self[ty] {
            TypeKind::Vector { count, .. } => count,
            _ => 1,
        }
    }

    /// The width in bits of a scalar; a boolean's is 1.
    pub fn width(&self, ty: Type) -> Option<u32> {
        match self[ty] {
            TypeKind::Bool => Some(1),
            TypeKind::Int { width, .. } => Some(width),
            TypeKind::Float(kind) => Some(kind.width()),
            _ => None,
        }
    }

    /// Whether this is an integer spelled `siN`.
    pub fn is_signed(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Int { signedness, .. } if signedness == Signedness::Signed)
    }

    /// What a pointer points to, and where.
    pub fn pointee(&self, ty: Type) -> Option<(Type, StorageClass)> {
        match self[ty] {
            TypeKind::Pointer { pointee, class } => Some((pointee, class)),
            _ => None,
        }
    }

    /// The body of a struct.
    pub fn as_struct(&self, ty: Type) -> Option<&StructType> {
        match &self[ty] {
            TypeKind::Struct(body) => Some(body),
            _ => None,
        }
    }

    /// How many elements, columns or members a composite has, where the type says so.
    pub fn element_count(&self, ty: Type) -> Option<u32> {
        match &self[ty] {
            TypeKind::Vector { count, .. }
            | TypeKind::Matrix { count, .. }
            | TypeKind::Array { count, .. } => Some(*count),
            TypeKind::Struct(body) => Some(body.members.len() as u32),
            _ => None,
        }
    }

    /// The type of a part of a composite. Only a struct needs the index, and checks it.
    pub fn element(&self, ty: Type, index: Option<u64>) -> Option<Type> {
        match &self[ty] {
            TypeKind::Vector { element, .. }
            | TypeKind::Matrix {
                column: element, ..
            }
            | TypeKind::Array { element, .. }
            | TypeKind::RuntimeArray { element, .. }
            | TypeKind::CooperativeMatrix { element, .. }
            | TypeKind::ArmTensor { element, .. } => Some(*element),
            TypeKind::Struct(body) => Some(body.members.get(usize::try_from(index?).ok()?)?.ty),
            _ => None,
        }
    }

    /// The size in bytes of a number, or of a vector, matrix or array of them, by the array's
    /// stride where it has one. Other types have no size until they are laid out.
    pub fn size_in_bytes(&self, mut ty: Type) -> Option<u64> {
        let mut repeats = 1u64;
        loop {
            match self[ty] {
                TypeKind::Array {
                    count,
                    stride: Some(stride),
                    ..
                } => return repeats.checked_mul(u64::from(count) * u64::from(stride)),
                TypeKind::Vector { element, count }
                | TypeKind::Matrix {
                    column: element,
                    count,
                }
                | TypeKind::Array { element, count, .. } => {
                    repeats = repeats.checked_mul(count.into())?;
                    ty = element;
                }
                TypeKind::Bool => return None,
                _ => return repeats.checked_mul(self.width(ty)?.div_ceil(8).into()),
            }
        }
    }

    /// The capabilities and extensions that a type needs in a storage class, or in none.
    pub fn requirements(&self, ty: Type, class: Option<StorageClass>) -> Requirements {
        let mut needs = Requirements::default();
        let mut seen = FxHashSet::default();
        let mut stack = vec![(ty, class)];
        while let Some((ty, class)) = stack.pop() {
            if seen.insert((ty, class)) {
                needs.add(&self[ty], class);
                let inner = self.pointee(ty).map(|(_, class)| class).or(class);
                stack.extend(
                    self[ty]
                        .children()
                        .iter()
                        .rev()
                        .map(|&child| (child, inner)),
                );
            }
        }
        needs
    }

    /// For each type, whether a recursive struct can be reached from it. Empty when none can.
    pub(crate) fn unbounded(&self) -> Vec<bool> {
        // A cycle needs a type that is older than one of its parts.
        let refers_forward = |ty: Type| {
            let body = self.as_struct(ty);
            body.is_some_and(|body| body.members.iter().any(|member| member.ty >= ty))
        };
        if !self.iter().any(refers_forward) {
            return Vec::new();
        }
        let mut parents = vec![Vec::new(); self.iter().len()];
        let mut waiting = Vec::new();
        for ty in self.iter() {
            let children = self[ty].children();
            waiting.push(children.len());
            for child in children {
                parents[child.index()].push(ty.index());
            }
        }
        let mut bounded: Vec<usize> = (0..waiting.len()).filter(|&i| waiting[i] == 0).collect();
        while let Some(index) = bounded.pop() {
            for &parent in &parents[index] {
                waiting[parent] -= 1;
                if waiting[parent] == 0 {
                    bounded.push(parent);
                }
            }
        }
        waiting.iter().map(|&count| count > 0).collect()
    }
}

impl StructType {
    /// Whether the struct is decorated `Block` or `BufferBlock`.
    pub fn is_block(&self) -> bool {
        let mut kinds = self.decorations.iter().map(|decoration| decoration.kind);
        kinds.any(|kind| kind == decoration::BLOCK || kind == decoration::BUFFER_BLOCK)
    }
}

impl Module {
    /// The structs that a serializer makes `Block`s: those that buffer variables point to.
    pub(crate) fn buffer_structs(&self) -> FxHashSet<Type> {
        let globals = self.body.iter().map(|&id| &self[id]);
        let globals = globals
            .filter(|op| op.kind == OpKind::GlobalVariable && !op.attributes.contains(NO_BLOCK));
        let pointers = globals.filter_map(|op| self.types.pointee(op.attributes.ty("type")?));
        pointers
            .filter(|(_, class)| class.is_buffer())
            .map(|(pointee, _)| pointee)
            .collect()
    }
}
