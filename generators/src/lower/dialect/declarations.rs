//! Types, global variables, and the values of constants.

use rspirv::spirv::Decoration;
use spvtrip_dialect::OpKind;
use spvtrip_dialect::ir::{
    self as dialect, Attr, FloatKind, Op, Signedness, StorageClass, StructType, TypeKind,
};

use super::Lowering;
use crate::ir::{Constant, Decor, Def, Id, Member, Scalar, Sign, Type, image_parameters};

impl Lowering<'_> {
    pub(super) fn declare_types(&mut self) {
        for (id, def) in self.tree.ids() {
            if let Def::Type(ty) = def {
                let kind = self.type_kind(ty);
                self.types[id.index()] = self.module.types.intern(kind);
            }
        }
    }

    fn type_kind(&self, ty: &Type) -> TypeKind {
        let of = |id: Id| self.types[id.index()];
        match *ty {
            Type::Void => TypeKind::Void,
            Type::Scalar(scalar) => scalar_kind(scalar),
            Type::Vector { element, count } => TypeKind::Vector {
                element: of(element),
                count,
            },
            Type::Matrix { column, count } => TypeKind::Matrix {
                column: of(column),
                count,
            },
            Type::Array {
                element,
                count,
                stride,
                ..
            } => TypeKind::Array {
                element: of(element),
                count,
                stride,
            },
            Type::RuntimeArray { element, stride } => TypeKind::RuntimeArray {
                element: of(element),
                stride: Some(stride),
            },
            Type::Image {
                texel,
                dim,
                arrayed,
                format,
            } => TypeKind::Image(dialect::ImageType {
                element: of(texel),
                parameters: image_parameters(dim, arrayed, format),
            }),
            Type::Pointer { class, pointee } => TypeKind::Pointer {
                pointee: of(pointee),
                class: StorageClass(class as u32),
            },
            Type::Function {
                result,
                ref parameters,
            } => TypeKind::Function {
                inputs: parameters.iter().copied().map(of).collect(),
                results: Some(of(result))
                    .filter(|&ty| ty != dialect::Type::VOID)
                    .into_iter()
                    .collect(),
            },
            Type::Struct {
                ref members, block, ..
            } => {
                // A serializer adds `Block` to a buffer's struct when the text leaves it out.
                let spelled = block
                    .filter(|&block| block != Decoration::Block || self.tree.style.explicit_blocks);
                TypeKind::Struct(StructType {
                    members: members.iter().map(|member| self.member(member)).collect(),
                    decorations: spelled
                        .map(|block| decoration((block, None)))
                        .into_iter()
                        .collect(),
                    ..StructType::default()
                })
            }
        }
    }

    fn member(&self, member: &Member) -> dialect::Member {
        let mut lowered = dialect::Member::new(self.types[member.ty.index()], None);
        for &decor in &member.decorations {
            match decor {
                (Decoration::Offset, offset) => lowered.offset = offset,
                _ => lowered.decorations.push(decoration(decor)),
            }
        }
        lowered
    }

    pub(super) fn declare_globals(&mut self) {
        for (id, def) in self.tree.ids() {
            let typed = |kind| Op::new(kind).with_attr("type", Attr::Type(self.type_of(id)));
            let reference = |&id: &Id| Attr::Symbol(self.symbol(id));
            let op = match def {
                Def::Global {
                    initializer: None, ..
                } => typed(OpKind::GlobalVariable),
                Def::Global {
                    initializer: Some(value),
                    ..
                } => typed(OpKind::GlobalVariable).with_attr("initializer", reference(value)),
                Def::Constant {
                    ty,
                    value: Constant::Spec(bits),
                } => Op::new(OpKind::SpecConstant)
                    .with_attr("default_value", self.scalar_attr(*ty, *bits)),
                Def::Constant {
                    value: Constant::SpecComposite(parts),
                    ..
                } => typed(OpKind::SpecConstantComposite).with_attr(
                    "constituents",
                    Attr::Array(parts.iter().map(reference).collect()),
                ),
                _ => continue,
            };
            let op = self.decorated(op.with_attr("sym_name", Attr::String(self.symbol(id))), id);
            self.module.declare(op);
        }
    }

    pub(super) fn scalar_attr(&self, ty: Id, bits: u64) -> Attr {
        match self.tree.scalar(ty) {
            Scalar::Bool => Attr::Bool(bits != 0),
            Scalar::Int(..) => Attr::Int {
                bits,
                ty: self.types[ty.index()],
            },
            Scalar::Float(_) => Attr::Float {
                bits,
                ty: self.types[ty.index()],
            },
        }
    }

    /// The `value` of a `spirv.Constant`. An array of scalars may be a list or a tensor.
    pub(super) fn constant_attr(&mut self, id: Id) -> Attr {
        let tree = self.tree;
        let (ty, parts) = match &tree[id] {
            Def::Constant {
                ty,
                value: Constant::Scalar(bits),
            } => return self.scalar_attr(*ty, *bits),
            Def::Constant {
                ty,
                value: Constant::Composite(parts),
            } => (*ty, parts),
            other => unreachable!("the dialect cannot say {other:?}"),
        };
        let (mut shape, mut element) = (Vec::new(), ty);
        while let Type::Array {
            element: inner,
            count,
            ..
        } = *tree.ty(element)
        {
            shape.push(count);
            element = inner;
        }
        let dense_type = if shape.is_empty() {
            self.types[ty.index()]
        } else if matches!(tree.ty(element), Type::Scalar(_))
            && (tree.style.flat_tensors || !self.shuffler.coin())
        {
            let shape = if tree.style.flat_tensors {
                vec![shape.iter().product()]
            } else {
                shape
            };
            self.module.types.intern(TypeKind::Tensor {
                element: self.types[element.index()],
                shape,
            })
        } else {
            return Attr::Array(parts.iter().map(|&part| self.constant_attr(part)).collect());
        };
        let mut elements = Vec::new();
        self.collect_scalars(id, &mut elements);
        if elements.iter().all(|&bits| bits == elements[0]) {
            elements.truncate(1);
        }
        Attr::Dense {
            ty: dense_type,
            elements,
        }
    }

    fn collect_scalars(&self, id: Id, scalars: &mut Vec<u64>) {
        match &self.tree[id] {
            Def::Constant {
                value: Constant::Scalar(bits),
                ..
            } => scalars.push(*bits),
            Def::Constant {
                value: Constant::Composite(parts),
                ..
            } => parts
                .iter()
                .for_each(|&part| self.collect_scalars(part, scalars)),
            other => unreachable!("the dialect cannot say {other:?}"),
        }
    }
}

fn decoration((kind, value): Decor) -> dialect::Decoration {
    dialect::Decoration {
        kind: kind as u32,
        value,
    }
}

fn scalar_kind(scalar: Scalar) -> TypeKind {
    match scalar {
        Scalar::Bool => TypeKind::Bool,
        Scalar::Int(width, Sign::Signless) => TypeKind::Int {
            width,
            signedness: Signedness::Signless,
        },
        Scalar::Int(width, Sign::Signed) => TypeKind::Int {
            width,
            signedness: Signedness::Signed,
        },
        Scalar::Int(width, Sign::Unsigned) => TypeKind::Int {
            width,
            signedness: Signedness::Unsigned,
        },
        Scalar::Float(16) => TypeKind::Float(FloatKind::F16),
        Scalar::Float(32) => TypeKind::Float(FloatKind::F32),
        Scalar::Float(_) => TypeKind::Float(FloatKind::F64),
    }
}
