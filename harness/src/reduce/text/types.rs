//! Edits of types, with the changes that their users need.

use rustc_hash::FxHashMap;
use spvtrip_dialect::ir::{Attr, OpId, Signedness, Type, TypeKind, Types};
use spvtrip_dialect::{Module, OpKind};

use super::calls::remove_at;
use super::edit::Editor;
use super::{all_ops, for_each_attribute, repair};

/// What a type can give way to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Simpler {
    Kind(TypeKind),
    /// The type of the only member, or of an element.
    Part,
    WithoutMember(usize),
}

pub(super) fn simpler_types(types: &Types, ty: Type) -> Vec<Simpler> {
    let like = |plain: Type| Simpler::Kind(types[plain].clone());
    match types[ty].clone() {
        TypeKind::Int { width, signedness } => vec![
            like(Type::I32),
            Simpler::Kind(TypeKind::Int {
                width,
                signedness: Signedness::Signless,
            }),
            Simpler::Kind(TypeKind::Int {
                width: 32,
                signedness,
            }),
        ],
        TypeKind::Float(_) => vec![like(Type::I32), like(Type::F32)],
        TypeKind::Vector { element, .. } => vec![
            Simpler::Part,
            Simpler::Kind(TypeKind::Vector { element, count: 2 }),
        ],
        TypeKind::Array {
            element,
            count,
            stride,
        } => {
            let forms = [(1, stride), (2, stride), (count, None)];
            let arrays = forms.map(|(count, stride)| {
                Simpler::Kind(TypeKind::Array {
                    element,
                    count,
                    stride,
                })
            });
            [Simpler::Part].into_iter().chain(arrays).collect()
        }
        TypeKind::Matrix { .. } | TypeKind::RuntimeArray { .. } => vec![Simpler::Part],
        TypeKind::Struct(body) => {
            let (mut unnamed, mut undecorated, mut plain_members) =
                (body.clone(), body.clone(), body.clone());
            unnamed.name = None;
            undecorated.decorations.clear();
            plain_members
                .members
                .iter_mut()
                .for_each(|member| member.decorations.clear());
            let forms = [unnamed, undecorated, plain_members]
                .into_iter()
                .filter(|form| *form != body);
            let smaller = match body.members.len() {
                1 => vec![Simpler::Part],
                count => (0..count).rev().map(Simpler::WithoutMember).collect(),
            };
            forms
                .map(|form| Simpler::Kind(TypeKind::Struct(form)))
                .chain(smaller)
                .collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn retype(editor: &mut Editor, old: Type, simpler: &Simpler) -> Option<()> {
    let types = &mut editor.ir.types;
    let mut kind = types[old].clone();
    let new = match (simpler, &mut kind) {
        (Simpler::Kind(kind), _) => kind
            .children()
            .iter()
            .all(|child| child.index() < types.iter().len())
            .then(|| types.intern(kind.clone()))?,
        (Simpler::Part, _) => types.element(old, Some(0))?,
        (&Simpler::WithoutMember(member), TypeKind::Struct(body)) => {
            remove_at(&mut body.members, member);
            // The indices are fitted while the types still have the member.
            return fit_and_replace(editor, old, simpler, |types| types.intern(kind));
        }
        _ => return None,
    };
    fit_and_replace(editor, old, simpler, |_| new)
}

fn fit_and_replace(
    editor: &mut Editor,
    old: Type,
    simpler: &Simpler,
    new: impl FnOnce(&mut Types) -> Type,
) -> Option<()> {
    let ops = all_ops(&editor.ir);
    for &id in &ops {
        fit_user(editor, id, old, simpler);
    }
    let ir = &mut editor.ir;
    let mut replacer = Replacer(FxHashMap::from_iter([(old, new(&mut ir.types))]));
    for &id in &ops {
        let mut op = ir[id].clone();
        for_each_attribute(&mut op, |attribute| {
            replacer.attribute(&mut ir.types, attribute)
        });
        let arguments = op.region.iter().flat_map(|&block| &ir[block].arguments);
        for value in op
            .uses()
            .chain(op.results.iter().chain(arguments).copied())
            .collect::<Vec<_>>()
        {
            let before = ir.type_of(value);
            ir[value].ty = replacer.ty(&mut ir.types, before);
        }
        ir[id] = op;
    }
    for id in ops {
        fit_value(editor, id);
    }
    Some(())
}

/// The position and value of the index with which an op steps into `composite`.
fn index_into(ir: &Module, id: OpId, composite: Type) -> Option<(usize, Option<u64>)> {
    let op = &ir[id];
    let (mut ty, indices): (Type, Vec<Option<u64>>) = match op.kind {
        OpKind::AccessChain => {
            let (base, indices) = op.operands.split_first()?;
            (
                ir.types.pointee(ir.type_of(*base))?.0,
                indices
                    .iter()
                    .map(|&index| ir.constant_integer(index))
                    .collect(),
            )
        }
        OpKind::CompositeExtract | OpKind::CompositeInsert => {
            let indices = op.attributes.get("indices")?.items().iter();
            (
                ir.type_of(*op.operands.last()?),
                indices
                    .map(|index| index.as_word().map(u64::from))
                    .collect(),
            )
        }
        _ => return None,
    };
    for (position, index) in indices.into_iter().enumerate() {
        if ty == composite {
            return Some((position, index));
        }
        ty = ir.types.element(ty, index)?;
    }
    None
}

/// Fits an op that indexes or builds `old` to what takes its place.
fn fit_user(editor: &mut Editor, id: OpId, old: Type, simpler: &Simpler) -> Option<()> {
    let result = *editor.ir[id].results.first()?;
    if editor.ir[id].kind == OpKind::CompositeConstruct && editor.ir.type_of(result) == old {
        let operands = &mut editor.ir[id].operands;
        match *simpler {
            Simpler::WithoutMember(member) => remove_at(operands, member),
            Simpler::Kind(TypeKind::Vector { count, .. } | TypeKind::Array { count, .. }) => {
                operands.truncate(count as usize)
            }
            Simpler::Kind(_) => {}
            Simpler::Part => {
                let first = *operands.first()?;
                editor.substitute(result, first);
            }
        }
        return Some(());
    }
    let (position, index) = index_into(&editor.ir, id, old)?;
    let new_index = match (simpler, index) {
        (Simpler::Part, _) => None,
        (&Simpler::WithoutMember(member), Some(index)) if index == member as u64 => {
            editor.removed.insert(id);
            return Some(());
        }
        (&Simpler::WithoutMember(member), Some(index)) if index > member as u64 => {
            Some(index as u32 - 1)
        }
        (
            &Simpler::Kind(TypeKind::Vector { count, .. } | TypeKind::Array { count, .. }),
            Some(index),
        ) if index >= count.into() => Some(0),
        _ => return None,
    };
    let ir = &mut editor.ir;
    let is_bare = match (ir[id].attributes.get_mut("indices"), new_index) {
        (Some(Attr::Array(indices)), _) => {
            indices.splice(position..=position, new_index.map(Attr::word));
            indices.is_empty()
        }
        _ => {
            let stand_in = new_index.map(|_| ir.add_value(Type::I32));
            editor.fixed.extend(stand_in.zip(new_index));
            ir[id]
                .operands
                .splice(position + 1..=position + 1, stand_in);
            ir[id].operands.len() == 1
        }
    };
    if is_bare {
        editor.substitute(result, editor.ir[id].operands[0]);
    }
    Some(())
}

/// Drops a conversion that no longer converts, and gives a constant a value of its new type.
fn fit_value(editor: &mut Editor, id: OpId) -> Option<()> {
    use OpKind::{
        Bitcast, Constant, ConvertFToS, ConvertFToU, ConvertSToF, ConvertUToF, FConvert, SConvert,
        UConvert,
    };
    let ir = &mut editor.ir;
    let result = *ir[id].results.first()?;
    let ty = ir.type_of(result);
    match ir[id].kind {
        UConvert | SConvert | FConvert | Bitcast | ConvertFToS | ConvertFToU | ConvertSToF
        | ConvertUToF => {
            let operand = ir[id]
                .operands
                .first()
                .copied()
                .filter(|&operand| ir.type_of(operand) == ty)?;
            editor.substitute(result, operand);
        }
        Constant => {
            let mut value = ir[id].attributes.get("value")?.clone();
            let count = ir.types.element_count(ty).unwrap_or(0);
            match &mut value {
                _ if ir.types.is_scalar_or_vector(ty)
                    && ir[id].attributes.get("value")?.value_type() != Some(ty) =>
                {
                    value = repair::number(&ir.types, ty, 0)?;
                }
                Attr::Array(items) => items.truncate(count as usize),
                Attr::Dense {
                    ty: tensor,
                    elements,
                } => match ir.types[*tensor].clone() {
                    TypeKind::Tensor { element, mut shape }
                        if shape.len() == 1 && ir.types.element(ty, None) == Some(element) =>
                    {
                        shape[0] = count;
                        elements.truncate(count as usize);
                        *tensor = ir.types.intern(TypeKind::Tensor { element, shape });
                    }
                    _ => {}
                },
                _ => {}
            }
            ir[id].attributes.set("value", value);
        }
        _ => {}
    }
    Some(())
}

/// Each type that has been seen, and what it becomes.
struct Replacer(FxHashMap<Type, Type>);

impl Replacer {
    fn ty(&mut self, types: &mut Types, ty: Type) -> Type {
        if let Some(&known) = self.0.get(&ty) {
            return known;
        }
        // A recursive struct meets itself here, and keeps its handle since it has a name.
        self.0.insert(ty, ty);
        let mut kind = types[ty].clone();
        let parts: Vec<&mut Type> = match &mut kind {
            TypeKind::Vector { element, .. }
            | TypeKind::Matrix {
                column: element, ..
            }
            | TypeKind::Array { element, .. }
            | TypeKind::RuntimeArray { element, .. }
            | TypeKind::Pointer {
                pointee: element, ..
            }
            | TypeKind::SampledImage(element)
            | TypeKind::CooperativeMatrix { element, .. }
            | TypeKind::Tensor { element, .. } => vec![element],
            TypeKind::Image(image) => vec![&mut image.element],
            TypeKind::Struct(body) => body
                .members
                .iter_mut()
                .map(|member| &mut member.ty)
                .collect(),
            TypeKind::Function { inputs, results } => inputs.iter_mut().chain(results).collect(),
            _ => Vec::new(),
        };
        for part in parts {
            *part = self.ty(types, *part);
        }
        let new = if kind == types[ty] {
            ty
        } else {
            types.intern(kind)
        };
        self.0.insert(ty, new);
        // What has been replaced once is not replaced again.
        self.0.entry(new).or_insert(new);
        new
    }

    fn attribute(&mut self, types: &mut Types, attribute: &mut Attr) {
        let old = match attribute {
            Attr::Array(items) => {
                return items
                    .iter_mut()
                    .for_each(|item| self.attribute(types, item));
            }
            Attr::Type(ty) => return *ty = self.ty(types, *ty),
            _ => attribute.value_type(),
        };
        let Some((old, new)) = old
            .map(|old| (old, self.ty(types, old)))
            .filter(|(old, new)| old != new)
        else {
            return;
        };
        let width = types.width(types.scalar(new)).unwrap_or(64).clamp(1, 64);
        let cut = |bits: u64| bits & (u64::MAX >> (64 - width));
        *attribute = match (&*attribute, &types[new]) {
            (&Attr::Int { bits, .. }, TypeKind::Int { .. }) => Attr::Int {
                bits: cut(bits),
                ty: new,
            },
            (Attr::Dense { elements, .. }, TypeKind::Vector { .. } | TypeKind::Tensor { .. }) => {
                let count = types
                    .element_count(new)
                    .map_or(usize::MAX, |count| count as usize);
                Attr::Dense {
                    ty: new,
                    elements: elements.iter().copied().take(count).map(cut).collect(),
                }
            }
            _ => repair::number(types, new, 1).unwrap_or(Attr::Type(old)),
        };
    }
}
