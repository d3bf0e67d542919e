//! Building and editing modules, and what types say of themselves.

use spvtrip_dialect::ir::{Attr, Op, Signedness, StorageClass, Type, TypeKind, Types};
use spvtrip_dialect::{EnumKind, Module, OpKind, Syntax, print, verify};

use crate::support::{module, shader};

#[test]
fn result_types_are_inferred_by_the_row() {
    let mut module = Module::default();
    let (floats, booleans) = (
        module.types.vector(Type::F32, 3),
        module.types.vector(Type::BOOL, 3),
    );
    let value = module.add_value(floats);
    let mut infer = |op: Op| module.infer_result_type(&op.with_operands([value, value]));
    assert_eq!(infer(Op::new(OpKind::FAdd)), Some(floats));
    assert_eq!(infer(Op::new(OpKind::FOrdEqual)), Some(booleans));
    assert_eq!(infer(Op::new(OpKind::Dot)), Some(Type::F32));
    assert_eq!(
        infer(Op::new(OpKind::Constant).with_attr("value", Attr::word(1))),
        Some(Type::I32)
    );
    assert_eq!(
        infer(Op::new(OpKind::CompositeExtract).with_attr("indices", Attr::words([3]))),
        None
    );
    assert_eq!(infer(Op::new(OpKind::FConvert)), None);
}

#[test]
fn a_construct_is_inlined_and_an_argument_removed() {
    let mut module = module(&shader(
        3,
        "%r = spirv.mlir.selection -> i32 { spirv.BranchConditional %c, ^m(%one : i32), ^m(%one : i32) ^m(%x: i32): spirv.mlir.merge %x : i32 }
         %sum = spirv.IAdd %r, %r : i32 spirv.Return",
    ));
    let main = module.body[0];
    let entry = module[main].region[0];
    let zero = module[module[entry].ops[1]].results[0];
    assert!(!module.inline_region(main, main, entry, 0));
    assert!(module.inline_region(main, main, entry, 3));
    let argument = module.remove_argument(main, module[main].region[1], 0);
    assert!(verify(&module).is_err());
    module.replace_uses(main, argument, zero);
    assert_eq!(verify(&module), Ok(()));
    let text = print(&module, Syntax::Mlir22).unwrap();
    assert!(
        text.contains("^bb1, ^bb1\n  ^bb1:\n    %3 = spirv.IAdd %1, %1"),
        "{text}"
    );
}

#[test]
fn types_know_their_size_and_what_they_need() {
    let mut types = Types::default();
    let short = types.int(16, Signedness::Signed);
    let wide = types.vector(short, 8);
    let array = |stride| TypeKind::Array {
        element: wide,
        count: 3,
        stride,
    };
    let (packed, spaced) = (types.intern(array(None)), types.intern(array(Some(32))));
    assert_eq!(
        [wide, packed, spaced, Type::BOOL].map(|ty| types.size_in_bytes(ty)),
        [Some(16), Some(48), Some(96), None]
    );
    assert!(types.is_scalar_or_vector(wide) && !types.is_scalar_or_vector(packed));
    let capabilities = |names: &[&str]| -> Vec<Vec<u32>> {
        names
            .iter()
            .map(|name| vec![EnumKind::Capability.value(name).unwrap()])
            .collect()
    };
    assert_eq!(
        types.requirements(packed, None).capabilities,
        capabilities(&["Vector16", "Int16"])
    );
    let stored = types.requirements(short, Some(StorageClass::STORAGE_BUFFER));
    assert_eq!(
        stored.capabilities,
        capabilities(&["StorageBuffer16BitAccess"])
    );
    assert_eq!(stored.extensions, [["SPV_KHR_16bit_storage"]]);
}
