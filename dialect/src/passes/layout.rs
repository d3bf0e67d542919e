//! Offsets and strides, by "Offset and Stride Assignment" in the Vulkan specification.
//!
//! Uniform buffers get the extended alignment (std140), and the others the base alignment (std430).
//! Offsets and strides that are already there stay.

use rspirv::spirv::Decoration as D;
use rustc_hash::FxHashMap;

use super::PassError;
use crate::builder::Builder;
use crate::ir::{
    Attr, Decoration, Member, Module, OpId, StorageClass, StructType, Type, TypeKind, Types, Value,
};
use crate::{OpKind, decoration};

const EXTENDED_ALIGNMENT: u64 = 16;
const POINTER_BYTES: u64 = 8;
/// The most parts that a whole composite is taken into, to change its type.
const MAX_COPIED_PARTS: usize = 1 << 14;

#[derive(Clone, Copy)]
struct Laid {
    ty: Type,
    size: u64,
    alignment: u64,
    /// Of the matrix that the type is, or is an array of.
    matrix_stride: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Manner {
    is_extended: bool,
    is_row_major: bool,
}

#[derive(Default)]
struct Layouts(FxHashMap<(Type, Manner), Laid>);

fn word(bytes: u64) -> Result<u32, PassError> {
    u32::try_from(bytes).map_err(|_| PassError::NoLayout("more than 4 GiB"))
}

fn has(decorations: &[Decoration], kind: D) -> bool {
    decorations.iter().any(|known| known.kind == kind as u32)
}

fn vector_alignment(scalar_bytes: u64, lanes: u32) -> u64 {
    scalar_bytes * u64::from(lanes.next_power_of_two())
}

impl Manner {
    fn aggregate(self, alignment: u64) -> u64 {
        alignment.max(if self.is_extended {
            EXTENDED_ALIGNMENT
        } else {
            1
        })
    }
}

impl Layouts {
    /// The verifier bounds the depth of types, and pointers are not followed.
    fn of(&mut self, types: &mut Types, ty: Type, manner: Manner) -> Result<Laid, PassError> {
        if let Some(&laid) = self.0.get(&(ty, manner)) {
            return Ok(laid);
        }
        let plain = |size, alignment| Laid {
            ty,
            size,
            alignment,
            matrix_stride: None,
        };
        let scalar = types.size_in_bytes(types.scalar(ty));
        let laid = match (types[ty].clone(), scalar) {
            (TypeKind::Int { .. } | TypeKind::Float(_), Some(bytes)) => plain(bytes, bytes),
            (TypeKind::Vector { count, .. }, Some(bytes)) => {
                plain(bytes * u64::from(count), vector_alignment(bytes, count))
            }
            (TypeKind::Matrix { column, count }, Some(bytes)) => {
                let rows = types.lanes(column);
                let (vectors, lanes) = if manner.is_row_major {
                    (rows, count)
                } else {
                    (count, rows)
                };
                let stride = manner.aggregate(vector_alignment(bytes, lanes));
                Laid {
                    matrix_stride: Some(stride),
                    ..plain(stride * u64::from(vectors), stride)
                }
            }
            (TypeKind::Pointer { class, .. }, _)
                if class == StorageClass::PHYSICAL_STORAGE_BUFFER =>
            {
                plain(POINTER_BYTES, POINTER_BYTES)
            }
            (kind @ (TypeKind::Array { .. } | TypeKind::RuntimeArray { .. }), _) => {
                self.array(types, ty, kind, manner)?
            }
            (TypeKind::Struct(body), _) => self.structure(types, ty, body, manner)?,
            (TypeKind::Bool | TypeKind::Vector { .. }, _) => {
                return Err(PassError::NoLayout("a boolean"));
            }
            _ => return Err(PassError::NoLayout("a type of no known size")),
        };
        word(laid.size)?;
        self.0.insert((ty, manner), laid);
        Ok(laid)
    }

    fn array(
        &mut self,
        types: &mut Types,
        ty: Type,
        mut kind: TypeKind,
        manner: Manner,
    ) -> Result<Laid, PassError> {
        let count = types.element_count(ty).unwrap_or(0);
        let (TypeKind::Array {
            element, stride, ..
        }
        | TypeKind::RuntimeArray { element, stride }) = &mut kind
        else {
            return Err(PassError::NoLayout("a type of no known size"));
        };
        let inner = self.of(types, *element, manner)?;
        let alignment = manner.aggregate(inner.alignment);
        *element = inner.ty;
        let stride = *stride.get_or_insert(word(inner.size.next_multiple_of(alignment))?);
        Ok(Laid {
            ty: like(types, ty, kind),
            size: u64::from(stride) * u64::from(count),
            alignment,
            ..inner
        })
    }

    fn structure(
        &mut self,
        types: &mut Types,
        mut ty: Type,
        mut body: StructType,
        manner: Manner,
    ) -> Result<Laid, PassError> {
        let (mut end, mut alignment) = (0u64, manner.aggregate(1));
        for member in &mut body.members {
            let is_row_major = has(&member.decorations, D::RowMajor);
            let laid = self.of(
                types,
                member.ty,
                Manner {
                    is_row_major,
                    ..manner
                },
            )?;
            member.ty = laid.ty;
            let offset = member
                .offset
                .get_or_insert(word(end.next_multiple_of(laid.alignment))?);
            end = end.max(u64::from(*offset) + laid.size);
            alignment = alignment.max(laid.alignment);
            if let Some(stride) = laid.matrix_stride {
                decorate_matrix(member, word(stride)?);
            }
        }
        if types.as_struct(ty) != Some(&body) {
            // The name stands for the old body, which variables outside buffers may keep.
            while let Some(name) = &mut body.name {
                name.push_str("_laid");
                let named = types.named_struct(name);
                if !types.is_defined(named) {
                    break;
                }
            }
            ty = types.intern(TypeKind::Struct(body));
        }
        Ok(Laid {
            ty,
            size: end.next_multiple_of(alignment),
            alignment,
            matrix_stride: None,
        })
    }

    /// A pointer into a buffer, laid out; any other type itself. A variable's outer arrays hold
    /// descriptors, and get no stride.
    fn pointer(
        &mut self,
        types: &mut Types,
        ty: Type,
        is_variable: bool,
    ) -> Result<Type, PassError> {
        use StorageClass as S;
        let Some((mut inner, class @ (S::UNIFORM | S::STORAGE_BUFFER | S::PUSH_CONSTANT))) =
            types.pointee(ty)
        else {
            return Ok(ty);
        };
        let mut arrays = Vec::new();
        while let (
            true,
            &(TypeKind::Array { element, .. } | TypeKind::RuntimeArray { element, .. }),
        ) = (is_variable, &types[inner])
        {
            arrays.push(std::mem::replace(&mut inner, element));
        }
        let Some(body) = types.as_struct(inner) else {
            return Ok(ty);
        };
        let is_storage =
            (body.decorations.iter()).any(|known| known.kind == decoration::BUFFER_BLOCK);
        let manner = Manner {
            is_extended: class == S::UNIFORM && !is_storage,
            is_row_major: false,
        };
        let mut pointee = self.of(types, inner, manner)?.ty;
        for array in arrays.into_iter().rev() {
            let mut kind = types[array].clone();
            if let TypeKind::Array { element, .. } | TypeKind::RuntimeArray { element, .. } =
                &mut kind
            {
                *element = pointee;
            }
            pointee = like(types, array, kind);
        }
        Ok(like(types, ty, TypeKind::Pointer { pointee, class }))
    }

    fn signature(&mut self, types: &mut Types, ty: Type) -> Result<Type, PassError> {
        let mut kind = types[ty].clone();
        if let TypeKind::Function { inputs, results } = &mut kind {
            for part in inputs.iter_mut().chain(results) {
                *part = self.pointer(types, *part, false)?;
            }
        }
        Ok(like(types, ty, kind))
    }
}

/// A type with the annotations of `model`.
fn like(types: &mut Types, model: Type, kind: TypeKind) -> Type {
    let (base, attributes) = (types.intern(kind), types.attributes(model).clone());
    types.annotated(base, attributes)
}

fn decorate_matrix(member: &mut Member, stride: u32) {
    let decorations = &mut member.decorations;
    let has_order = has(decorations, D::RowMajor) || has(decorations, D::ColMajor);
    let has_stride = has(decorations, D::MatrixStride);
    for (is_there, kind, value) in [
        (has_order, D::ColMajor, None),
        (has_stride, D::MatrixStride, Some(stride)),
    ] {
        let kind = kind as u32;
        decorations.extend((!is_there).then_some(Decoration { kind, value }));
    }
}

pub(super) fn decorate(module: &mut Module) -> Result<(), PassError> {
    let mut layouts = Layouts::default();
    let mut variables = FxHashMap::default();
    for id in module.body.clone() {
        let op = &module[id];
        let (name, key, ty) = match (
            op.kind,
            op.attributes.ty("type"),
            op.attributes.ty("function_type"),
        ) {
            (OpKind::GlobalVariable, Some(ty), _) => (
                op.symbol().map(str::to_owned),
                "type",
                layouts.pointer(&mut module.types, ty, true)?,
            ),
            (OpKind::Func, _, Some(ty)) => (
                None,
                "function_type",
                layouts.signature(&mut module.types, ty)?,
            ),
            _ => continue,
        };
        module[id].attributes.set(key, Attr::Type(ty));
        variables.extend(name.map(|name| (name, ty)));
    }
    let ops = module.walk(&module.body);
    for &id in &ops {
        let op = module[id].clone();
        let known = match op.kind {
            OpKind::AddressOf => {
                (op.attributes.symbol("variable")).and_then(|name| variables.get(name).copied())
            }
            OpKind::AccessChain | OpKind::PtrAccessChain | OpKind::InBoundsPtrAccessChain => {
                module.infer_result_type(&op)
            }
            _ => None,
        };
        let arguments = op.region.iter().flat_map(|&block| &module[block].arguments);
        for value in arguments.chain(&op.results).copied().collect::<Vec<_>>() {
            let old = module.type_of(value);
            module[value].ty = match known {
                Some(ty) if module.types[ty] == module.types[old] => old,
                Some(ty) => ty,
                None => layouts.pointer(&mut module.types, old, false)?,
            };
        }
    }
    for id in ops {
        for block in module[id].region.clone() {
            let mut mended = Vec::new();
            for op in module[block].ops.clone() {
                mended.extend(mend_access(module, op)?);
            }
            module[block].ops = mended;
        }
    }
    Ok(())
}

/// The ops that take the place of one that moves a whole composite whose type has changed.
/// Values outside buffers keep their types.
fn mend_access(module: &mut Module, id: OpId) -> Result<Vec<OpId>, PassError> {
    let mut op = module[id].clone();
    let pointee = |index: usize| {
        Some(
            module
                .types
                .pointee(module.type_of(*op.operands.get(index)?))?
                .0,
        )
    };
    let (first, second) = (pointee(0), pointee(1));
    let moved = op
        .results
        .first()
        .or(op.operands.get(1))
        .map(|&v| module.type_of(v));
    let mut parts_left = MAX_COPIED_PARTS;
    let mut builder = Builder::new(module);
    match (op.kind, first, moved) {
        (OpKind::Load, Some(stored), Some(wanted)) if stored != wanted => {
            let result = op.results[0];
            let loaded = builder.draft(op).value()?;
            convert(&mut builder, loaded, wanted, &mut parts_left)?;
            let ops = builder.finish();
            if let Some(&last) = ops.last() {
                module[last].results = vec![result];
                module[result].definition = Some(last);
            }
            return Ok(ops);
        }
        (OpKind::Store, Some(stored), Some(given)) if stored != given => {
            op.operands[1] = convert(&mut builder, op.operands[1], stored, &mut parts_left)?;
            builder.draft(op).build()?;
        }
        (OpKind::CopyMemory, Some(stored), _) if second != first => {
            // One set of memory operands applies to both sides.
            let has_two = op.attributes.contains("source_memory_access");
            let access = |keys: [&str; 2]| {
                let given = keys.map(|key| op.attributes.get(key).cloned());
                let named = ["memory_access", "alignment"].into_iter().zip(given);
                named.filter_map(|(name, value)| Some((name, value?)))
            };
            let target = ["memory_access", "alignment"];
            let source = if has_two {
                ["source_memory_access", "source_alignment"]
            } else {
                target
            };
            let loaded = builder.value(OpKind::Load, [op.operands[1]], access(source))?;
            let value = convert(&mut builder, loaded, stored, &mut parts_left)?;
            builder.create(OpKind::Store, [op.operands[0], value], access(target))?;
        }
        _ => return Ok(vec![id]),
    }
    Ok(builder.finish())
}

/// The same composite in a type that differs only by layout.
fn convert(
    builder: &mut Builder,
    value: Value,
    ty: Type,
    parts_left: &mut usize,
) -> Result<Value, PassError> {
    if builder.module().type_of(value) == ty {
        return Ok(value);
    }
    let too_large = || PassError::NoLayout("a composite that is too large to copy part by part");
    let mut parts = Vec::new();
    for index in 0..builder.module().types.element_count(ty).unwrap_or(0) {
        *parts_left = parts_left.checked_sub(1).ok_or_else(too_large)?;
        let part = builder.value(
            OpKind::CompositeExtract,
            [value],
            [("indices", Attr::words([index]))],
        )?;
        let wanted = builder.module().types.element(ty, Some(index.into()));
        parts.push(convert(builder, part, wanted.unwrap_or(ty), parts_left)?);
    }
    let draft = builder.op(OpKind::CompositeConstruct).operands(parts);
    Ok(draft.results([ty]).value()?)
}
