//! Parsing, printing, and what text leaves to the serializer.

use spvtrip_dialect::ir::Position;
use spvtrip_dialect::{
    ParseError, SerializeOptions, Syntax, parse, print, print_generic, round_trip, serialize,
    serialize_with, split_input,
};

use crate::support::{lines_of, module, shader, validate};

pub const STRUCTURE: &str = include_str!("data/structure.mlir");

fn words(text: &str) -> Vec<u32> {
    serialize(&module(text)).unwrap()
}

#[test]
fn both_forms_print_and_parse_back_and_a_round_trip_gives_the_same_words() {
    for original in parse(STRUCTURE).unwrap() {
        let text = print(&original, Syntax::Extended).unwrap();
        assert_eq!(print(&original, Syntax::Mlir22).unwrap(), text);
        assert_eq!(print(&module(&text), Syntax::Extended).unwrap(), text);
        let binary = serialize(&original).unwrap();
        // The validator does not know graphs.
        if !original.declares_capability("GraphARM") {
            validate(&binary);
        }
        assert_eq!(
            words(&print_generic(&original, Syntax::Extended).unwrap()),
            binary
        );
        let again = round_trip(&original).unwrap();
        assert_eq!(words(&print(&again, Syntax::Mlir22).unwrap()), binary);
    }
}

#[test]
fn wrappers_aliases_locations_and_line_ends_change_nothing() {
    let plain = shader(
        3,
        "%v = spirv.Constant dense<[1, 2]> : vector<2xi32>\nspirv.Return",
    );
    let inner = plain
        .replace(
            "dense<[1, 2]> : vector<2xi32>",
            "dense<\"0x0100000002000000\"> : !pair loc(#here) // note",
        )
        .replace(
            "spirv.Return",
            "\tspirv.Return loc(fused[\"a)\":1:2, unknown])",
        );
    let dressed = format!(
        "\u{feff}!pair = vector<2 x i32>\nmodule @outer attributes {{spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [], []>, #spirv.resource_limits<>>}} {{\n{inner}\n{inner}\n}} loc(#here)\n#here = loc(\"f\":1:1)\n"
    );
    let modules = parse(&dressed.replace('\n', "\r\n")).unwrap();
    assert_eq!(modules.len(), 2);
    assert_eq!(serialize(&modules[1]).unwrap(), words(&plain));
}

#[test]
fn older_spellings_are_read_and_written() {
    let newest = shader(
        3,
        "%p = spirv.Undef : !spirv.ptr<!spirv.struct<(i32)>, Workgroup> %v = spirv.Undef : vector<2xi32>
         %q = spirv.AccessChain %p[%zero] : !spirv.ptr<!spirv.struct<(i32)>, Workgroup>, i32 -> !spirv.ptr<i32, Workgroup>
         %a = spirv.AtomicIAdd <Device> <None> %q, %one : !spirv.ptr<i32, Workgroup>
         %s = spirv.VectorShuffle [3 : i32, -1 : i32] %v, %v : vector<2xi32>, vector<2xi32> -> vector<2xi32>
         spirv.Return",
    );
    let text = print(&module(&newest), Syntax::Mlir16).unwrap();
    for spelling in [
        "Workgroup>, i32\n",
        "\"Device\" \"None\"",
        "%4 : vector<2xi32>, %4 : vector<2xi32>",
    ] {
        assert!(text.contains(spelling), "{spelling}: {text}");
    }
    assert_eq!(words(&text), words(&newest));
}

#[test]
fn the_stray_comma_that_mlir_prints_in_a_copy_is_read() {
    let copy = |comma| {
        shader(
            3,
            &format!(
                "%p = spirv.Variable : !spirv.ptr<i32, Function> spirv.CopyMemory \"Function\" %p, \"Function\" %p{comma} : i32 spirv.Return"
            ),
        )
    };
    assert_eq!(words(&copy(", ")), words(&copy("")));
}

#[test]
fn a_version_refuses_what_it_lacks() {
    let refusal = |text: &str| {
        print(&module(text), Syntax::Mlir19)
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        refusal(&shader(3, "spirv.Kill")),
        "unsupported: MLIR 19 cannot say spirv.Kill"
    );
    assert!(refusal(&shader(6, "spirv.Return")).contains("SPIR-V 1.6"));
    assert!(
        refusal(&shader(
            3,
            "%s = spirv.Undef : !spirv.struct<(i32), Block> spirv.Return"
        ))
        .contains("Block on a struct")
    );
    let yields = "%r = spirv.mlir.selection -> i32 { spirv.BranchConditional %c, ^m, ^m ^m: spirv.mlir.merge %one : i32 } spirv.Return";
    assert!(refusal(&shader(3, yields)).contains("yields values"));
}

#[test]
fn errors_say_line_and_column() {
    let cases = [
        ("  %a = spirv.IAdd %one %one : i32", 24, "expected ','"),
        (
            "%a = spirv.IAdd %one, %none : i32",
            23,
            "%none is not defined",
        ),
        ("spirv.Branch ^nowhere", 14, "^nowhere is not defined"),
        ("%one = spirv.Undef : i32", 8, "%one is defined twice"),
        ("spirv.ReturnValue %one : f32", 26, "another type"),
        ("%a = spirv.Constant 256 : i8", 21, "does not fit"),
    ];
    for (body, column, reason) in cases {
        let error = parse(&shader(3, body)).unwrap_err();
        let ParseError::Malformed { position, message } = &error else {
            panic!("{error}")
        };
        assert!(
            *position == Position { line: 4, column } && message.contains(reason),
            "{body}: {error}"
        );
    }
    assert!(matches!(
        parse(&shader(3, "%a = arith.constant 1 : i32")),
        Err(ParseError::Unsupported { .. })
    ));
}

#[test]
fn a_lit_test_splits_with_its_line_numbers() {
    let parts: Vec<_> = split_input("a\n// -----\r\nb\nc // -----\n  // -----\n").collect();
    assert_eq!(parts, [(1, "a\n"), (3, "b\nc // -----\n"), (6, "")]);
}

#[test]
fn floats_keep_their_bits_through_text() {
    let patterns: [(&str, &[u64]); 4] = [
        ("f16", &[1, 0x3555, 0x7bff, 0x7c01, 0x8000]),
        ("bf16", &[1, 0x3eab, 0xff81]),
        (
            "f32",
            &[
                1,
                0x15ae_43fd,
                0x7f7f_ffff,
                0x7fa0_0001,
                0x8000_0000,
                0x4b00_0000,
                0x7149_f2ca,
            ],
        ),
        ("f64", &[1, 0x3fd5_5555_5555_5555, 0xfff0_0000_0000_0001]),
    ];
    for (ty, bits) in patterns
        .iter()
        .flat_map(|(ty, all)| all.iter().map(move |bits| (ty, bits)))
    {
        let original = module(&shader(
            3,
            &format!("%k = spirv.Constant {bits:#x} : {ty} spirv.Return"),
        ));
        let binary = words(&print(&original, Syntax::Mlir22).unwrap());
        assert!(
            binary == serialize(&original).unwrap() && binary.contains(&(*bits as u32)),
            "{bits:#x} : {ty}"
        );
    }
}

#[test]
fn the_serializer_fills_in_what_text_leaves_out() {
    let text = shader(
        3,
        "%a = spirv.Undef : vector<2xi32> %b = spirv.Undef : vector<2xui32>
         %narrow = spirv.Constant -2 : i16 %signed = spirv.Constant -2 : si16
         %p = spirv.mlir.addressof @late : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer> spirv.Return",
    )
    .replace("[Shader]", "[Shader, Int16]")
    .replace("spirv.EntryPoint", "spirv.GlobalVariable @late : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer> spirv.EntryPoint");
    let binary = words(&text);
    validate(&binary);
    assert_eq!(lines_of(&binary, "TypeVector").len(), 1);
    assert!(binary.contains(&0xfffe) && binary.contains(&0xffff_fffe));
    assert_eq!(
        lines_of(&binary, "Decorate"),
        ["Decorate (TypeStruct (TypeInt 32 0)) Block"]
    );
    assert!(lines_of(&binary, "Name")[0].ends_with("\"late\""));
}

#[test]
fn debug_lines_are_written_only_on_request() {
    let module = module(&shader(3, "%a = spirv.IAdd %one, %one : i32\nspirv.Return"));
    assert!(lines_of(&serialize(&module).unwrap(), "Line").is_empty());
    let mut options = SerializeOptions::default();
    options.debug_file = Some("a.mlir".into());
    let binary = serialize_with(&module, &options).unwrap();
    validate(&binary);
    assert!(lines_of(&binary, "Line").contains(&"Line (String \"a.mlir\") 4 6".to_owned()));
}

#[test]
fn names_that_look_like_one_number_stay_apart() {
    let with_names = |names: [&str; 6]| {
        let defined = (names.iter().zip(1..))
            .map(|(name, value)| format!("%{name} = spirv.Constant {value} : i32\n"));
        let used = (names.iter()).map(|name| format!("spirv.SNegate %{name}#0 : i32\n"));
        let body: String = defined.chain(used).collect();
        shader(3, &format!("{body}spirv.Return"))
    };
    assert_eq!(
        words(&with_names(["0", "00", "7", "07", "65535", "65536"])),
        words(&with_names(["p", "q", "r", "s", "t", "u"]))
    );
    let twice = parse(&with_names(["7", "q", "r", "s", "t", "7"])).unwrap_err();
    assert!(twice.to_string().contains("%7 is defined twice"), "{twice}");
}

#[test]
fn a_ternary_glsl_op_may_spell_the_type_of_each_operand() {
    let clamp = |tail: &str| {
        words(&shader(
            0,
            &format!("%y = spirv.GL.SClamp{tail} spirv.Return"),
        ))
    };
    assert_eq!(
        clamp("(%one, %zero, %one) : (i32, i32, i32) -> i32"),
        clamp(" %one, %zero, %one : i32")
    );
}
