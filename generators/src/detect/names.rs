//! The features of debug names and entry points.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::sizes::LONG_STRING_BYTES;
use super::words::Words;
use crate::feature::{FeatureSet, Shape};

pub(super) fn detect(module: &Words, found: &mut FeatureSet) {
    let mut names = FxHashMap::default();
    let mut owners = FxHashMap::default();
    for inst in module.insts.iter().filter(|inst| inst.op == Op::Name) {
        let (target, name) = (inst.operand(0), inst.string(1));
        let length = name.clone().count();
        let is_punctuation =
            |byte: u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && byte != b'_';
        found.note_if(length == 0, Shape::EmptyName);
        found.note_if(length >= LONG_STRING_BYTES, Shape::LongName);
        found.note_if(
            name.clone().any(|byte| !byte.is_ascii()),
            Shape::NonAsciiName,
        );
        found.note_if(name.clone().any(is_punctuation), Shape::PunctuatedName);
        if module.op(target) == Op::TypeStruct {
            let is_identifier = name
                .clone()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte));
            found.note(Shape::NamedStruct);
            found.note_if(!is_identifier, Shape::StructNameNotIdentifier);
        }
        found.note_if(names.insert(target, name).is_some(), Shape::NameGivenTwice);
        let owner = *owners.entry(inst.operands_from(1)).or_insert(target);
        found.note_if(length > 0 && owner != target, Shape::DuplicateNames);
    }

    let mut functions = FxHashSet::default();
    for entry in module.insts.iter().filter(|inst| inst.op == Op::EntryPoint) {
        let function = entry.operand(1);
        found.note_if(!functions.is_empty(), Shape::MultipleEntryPoints);
        found.note_if(!functions.insert(function), Shape::SharedEntryFunction);
        let differs = names
            .get(&function)
            .is_some_and(|name| name.clone().ne(entry.string(2)));
        found.note_if(differs, Shape::EntryNameDiffers);
    }
}
