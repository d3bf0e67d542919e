//! Control flow, memory, invocations, inputs and interfaces.

use proptest::prelude::*;
use spvtrip_oracles::assembly::{assemble, disassemble_friendly};
use spvtrip_oracles::execution::{
    Interpreter, Need, NotExecutable, Stop, interpret, seeded_inputs,
};

use crate::operations::{ROWS, with_row};
use crate::shader::{Shader, inputs, shader};

/// Swaps two loop-carried values as many times as word 0 says.
pub const SWAP: &str = "%n = OpLoad %u32 %p0; OpBranch %loop; %loop = OpLabel
    %a = OpPhi %u32 %u32_10 %entry %b %loop; %b = OpPhi %u32 %u32_20 %entry %a %loop
    %i = OpPhi %u32 %u32_0 %entry %next %loop; %next = OpIAdd %u32 %i %u32_1
    %more = OpULessThan %bool %i %n; OpLoopMerge %done %loop None
    OpBranchConditional %more %loop %done; %done = OpLabel; OpStore %p1 %a; OpStore %p2 %b";

const SWITCH: &str = "%n = OpLoad %u32 %p0; %narrow = OpSConvert %i16 %n
    OpSelectionMerge %merge None; OpSwitch %narrow %merge -2 %one 1234 %two
    %one = OpLabel; OpBranch %merge; %two = OpLabel; OpBranch %merge; %merge = OpLabel
    %r = OpPhi %u32 %u32_0 %entry %u32_1 %one %u32_2 %two; OpStore %p1 %r";

const BARRIER: &str = "OpControlBarrier %u32_2 %u32_2 %u32_264";
const STORE_OWN: &str = "%own = OpAccessChain %pWord %buffer %u32_0 %id; OpStore %own %r";

pub fn edited(words: &[u32], from: &str, to: &str) -> Vec<u32> {
    let text = disassemble_friendly(words).unwrap();
    assert!(text.contains(from), "{text}");
    assemble(&text.replace(from, to)).unwrap()
}

fn four(body: &str) -> Shader<'_> {
    Shader {
        invocations: 4,
        declarations: "%shared = OpVariable %pShared Workgroup",
        ..shader(body)
    }
}

#[test]
fn phis_are_assigned_simultaneously() {
    assert_eq!(shader(SWAP).determined(&[3, 0, 0]), [3, 20, 10].map(Some));
    assert_eq!(shader(SWAP).determined(&[4, 0, 0]), [4, 10, 20].map(Some));
}

#[test]
fn a_long_run_stops_at_its_fuel() {
    let interpreter = Interpreter::new(&shader(SWAP).words())
        .unwrap()
        .with_fuel(1000);
    assert!(interpreter.run(&inputs(&[10, 0, 0])).is_ok());
    assert_eq!(
        interpreter.run(&inputs(&[u32::MAX, 0, 0])),
        Err(Stop::OutOfFuel)
    );
}

#[test]
fn a_narrow_switch_matches_a_negative_literal() {
    assert_eq!(shader(SWITCH).determined(&[0x5_fffe, 9])[1], Some(1));
    assert_eq!(shader(SWITCH).determined(&[7, 9])[1], Some(0));
}

#[test]
fn a_branch_needs_a_determined_condition() {
    let branch = |condition: &str| {
        let body = format!(
            "{condition}; OpSelectionMerge %merge None; OpBranchConditional %c %then %merge
            %then = OpLabel; OpUnreachable; %merge = OpLabel"
        );
        shader(&body).run(&[0])
    };
    assert!(branch("%c = OpCopyObject %bool %false").is_ok());
    let reached = branch("%c = OpCopyObject %bool %true").unwrap_err();
    assert!(
        reached.to_string().contains("OpUnreachable at word"),
        "{reached}"
    );
    assert!(matches!(
        branch("%c = OpUndef %bool"),
        Err(Stop::Undefined(_))
    ));
    let inexact = "%q = OpFDiv %f32 %f32_1 %f32_3; %c = OpFOrdEqual %bool %q %f32_0p33333334";
    assert!(matches!(branch(inexact), Err(Stop::Inconclusive(_))));
}

#[test]
fn a_stop_says_what_an_undefined_value_was_needed_for() {
    let cases = [
        ("%q = OpUDiv %u32 %u32_1 %u", Some(Need::DivisorOrIndex)),
        (
            "%v = OpUndef %vec2; %e = OpVectorExtractDynamic %f32 %v %u",
            Some(Need::DivisorOrIndex),
        ),
        (
            "%a = OpAccessChain %pWord %buffer %u32_0 %u; OpStore %a %u32_1",
            Some(Need::Address),
        ),
        (
            "OpSelectionMerge %m None; OpSwitch %u %m 1 %k; %k = OpLabel; OpBranch %m; %m = OpLabel",
            Some(Need::Branch),
        ),
        ("%q = OpUDiv %u32 %u32_1 %u32_0", None),
    ];
    for (body, need) in cases {
        match shader(&format!("%u = OpUndef %u32; {body}")).run(&[0]) {
            Err(Stop::Undefined(cause)) => assert_eq!(cause.unknown_value(), need, "{body}"),
            other => panic!("{body}: {other:?}"),
        }
    }
}

#[test]
fn calls_pass_pointers_and_private_variables_start_afresh() {
    let body = format!(
        "OpStore %local %id; %a = OpFunctionCall %u32 %bump %local
        %b = OpFunctionCall %u32 %bump %local; %c = OpLoad %u32 %local
        %r = OpIAdd %u32 %b %c; {STORE_OWN}"
    );
    let shader = Shader {
        invocations: 2,
        declarations:
            "%bumper = OpTypeFunction %u32 %pLocal; %pPrivate = OpTypePointer Private %u32
            %total = OpVariable %pPrivate Private %u32_100",
        functions: "%bump = OpFunction %u32 None %bumper; %target = OpFunctionParameter %pLocal
            %l = OpLabel; %x = OpLoad %u32 %target; %y = OpIAdd %u32 %x %u32_1; OpStore %target %y
            %t = OpLoad %u32 %total; %u = OpIAdd %u32 %t %t; OpStore %total %u
            OpReturnValue %u; OpFunctionEnd",
        ..shader(&body)
    };
    assert_eq!(shader.determined(&[0, 0]), [402, 403].map(Some));
}

/// Reads column 0 of a row-major matrix, and element 1 of a strided array, from another binding.
pub fn layout_shader() -> Shader<'static> {
    Shader {
        annotations: "OpDecorate %Other Block; OpDecorate %other DescriptorSet 2
            OpDecorate %other Binding 7; OpDecorate %array ArrayStride 32
            OpMemberDecorate %Other 0 Offset 16; OpMemberDecorate %Other 0 RowMajor
            OpMemberDecorate %Other 0 MatrixStride 16; OpMemberDecorate %Other 1 Offset 48",
        declarations: "%array = OpTypeArray %u32 %u32_2; %Other = OpTypeStruct %mat2 %array
            %pOther = OpTypePointer Uniform %Other; %other = OpVariable %pOther Uniform
            %pColumn = OpTypePointer Uniform %vec2",
        ..shader(
            "%at = OpAccessChain %pColumn %other %u32_0 %id; %column = OpLoad %vec2 %at
            %y = OpCompositeExtract %f32 %column 1; %a = OpBitcast %u32 %y; OpStore %p0 %a
            %all = OpLoad %Other %other; %b = OpCompositeExtract %u32 %all 1 1; OpStore %p1 %b",
        )
    }
}

#[test]
fn explicit_layouts_are_followed() {
    let words = layout_shader().words();
    let mut inputs = seeded_inputs(&words, 0).unwrap().remove(0);
    assert_eq!(
        inputs
            .buffers
            .iter()
            .map(|b| b.words.len())
            .collect::<Vec<_>>(),
        [256, 21]
    );
    inputs.buffers[1].words = (100..121).collect();
    assert_eq!(
        interpret(&words, &inputs).unwrap().buffers[0].words[..2],
        [108, 120]
    );
    inputs.buffers.pop();
    assert!(matches!(
        interpret(&words, &inputs),
        Err(Stop::InterfaceMismatch(_))
    ));
}

/// Counts its invocations, and stores twice their number along x.
pub fn specialized_shader() -> Shader<'static> {
    Shader {
        annotations: "OpDecorate %x SpecId 3; OpDecorate %size BuiltIn WorkgroupSize",
        declarations: "%x = OpSpecConstant %u32 2; %twice = OpSpecConstantOp %u32 IAdd %x %x
            %size = OpSpecConstantComposite %uvec3 %x %u32_1 %u32_1",
        ..shader(
            "%a = OpAtomicIIncrement %u32 %p0 %u32_1 %u32_0
            %b = OpAtomicUMax %u32 %p1 %u32_1 %u32_0 %twice",
        )
    }
}

#[test]
fn specialization_reaches_operations_and_the_workgroup_size() {
    let interpreter = Interpreter::new(&specialized_shader().words()).unwrap();
    let mut inputs = inputs(&[0, 0]);
    assert_eq!(interpreter.run(&inputs).unwrap().buffers[0].words, [2, 4]);
    inputs.specialization.insert(3, 5);
    inputs.workgroups = [2, 1, 3];
    let outputs = interpreter.run(&inputs).unwrap();
    assert_eq!(
        (&outputs.buffers[0].words[..], outputs.undetermined.len()),
        (&[30, 10][..], 0)
    );
}

#[test]
fn only_a_barrier_with_the_right_semantics_orders_workgroup_memory() {
    let sum = |barrier: &str| {
        format!(
            "OpAtomicStore %shared %u32_2 %u32_0 %u32_0; {BARRIER}
            %first = OpIEqual %bool %id %u32_0; OpSelectionMerge %merge None
            OpBranchConditional %first %then %merge; %then = OpLabel; OpStore %shared %u32_10
            OpBranch %merge; %merge = OpLabel; {BARRIER}
            %old = OpAtomicIAdd %u32 %shared %u32_2 %u32_0 %id; {barrier}
            %r = OpLoad %u32 %shared; {STORE_OWN}"
        )
    };
    assert_eq!(four(&sum(BARRIER)).determined(&[0; 4]), [Some(16); 4]);
    for weak in ["", "OpControlBarrier %u32_2 %u32_2 %u32_0"] {
        assert!(matches!(
            four(&sum(weak)).run(&[0; 4]),
            Err(Stop::Inconclusive(_))
        ));
    }
}

#[test]
fn a_barrier_orders_a_buffer_only_if_it_is_coherent() {
    let body = format!(
        "%r = OpCopyObject %u32 %id; {STORE_OWN}
        OpControlBarrier %u32_2 %u32_2 %u32_72; %other = OpLoad %u32 %p3"
    );
    assert!(matches!(
        four(&body).run(&[0; 4]),
        Err(Stop::Inconclusive(_))
    ));
    let coherent = Shader {
        annotations: "OpDecorate %buffer Coherent",
        ..four(&body)
    };
    assert_eq!(coherent.determined(&[0; 4]), [0, 1, 2, 3].map(Some));
}

#[test]
fn what_depends_on_the_order_of_atomics_is_not_determined() {
    let tickets = format!("%r = OpAtomicIAdd %u32 %p4 %u32_1 %u32_0 %u32_2; {STORE_OWN}");
    assert_eq!(
        four(&tickets).determined(&[0; 5]),
        [None, None, None, None, Some(8)]
    );
    let exchange = "%a = OpAtomicExchange %u32 %p0 %u32_1 %u32_0 %id";
    assert_eq!(four(exchange).determined(&[0]), [None]);
    let mixed = "%a = OpAtomicIAdd %u32 %p0 %u32_1 %u32_0 %id
        %b = OpAtomicXor %u32 %p0 %u32_1 %u32_0 %id";
    assert_eq!(four(mixed).determined(&[0]), [None]);
    assert!(matches!(
        four("OpStore %p0 %id").run(&[0]),
        Err(Stop::Inconclusive(_))
    ));
}

#[test]
fn a_barrier_that_some_invocations_skip_is_undefined() {
    let body = format!(
        "%c = OpULessThan %bool %id %u32_2; OpSelectionMerge %merge None
        OpBranchConditional %c %then %merge; %then = OpLabel; {BARRIER}
        OpBranch %merge; %merge = OpLabel"
    );
    assert!(matches!(four(&body).run(&[0]), Err(Stop::Undefined(_))));
}

#[test]
fn outputs_differ_only_in_what_is_determined() {
    let output = |row| with_row(row, "", |shader| shader.run(&[0]).unwrap());
    let [zero, negative_zero] = [
        "OpCopyObject %f32 %f32_0",
        "OpCopyObject %u32 %u32_2147483648",
    ]
    .map(output);
    let [one, inexact, third, poison] = [
        "OpCopyObject %u32 %u32_1",
        "OpFDiv %f32 %f32_1 %f32_0",
        "OpFDiv %f32 %f32_1 %f32_3",
        "OpUndef %u32",
    ]
    .map(output);
    assert_eq!(zero.first_difference(&negative_zero), None);
    let difference = zero.first_difference(&one).unwrap();
    assert_eq!(
        difference.to_string(),
        "word 0 of set 0, binding 0 is 0x1, expected 0x0"
    );
    assert_eq!(inexact.first_difference(&one), None);
    assert_eq!(one.first_difference(&inexact), None);
    assert_eq!(third.first_difference(&inexact), None);
    assert_eq!(
        third.first_difference(&zero).unwrap().to_string(),
        "word 0 of set 0, binding 0 is 0.0, expected from 0.33333316 to 0.3333335"
    );
    assert_eq!(poison.first_difference(&one), None);
    assert!(one.first_difference(&poison).unwrap().actual.undefined);
}

#[test]
fn some_early_seed_finds_a_changed_switch_literal() {
    let before = shader(SWITCH).words();
    let after = edited(&before, " 1234 ", " 1235 ");
    let exposes = |seed| {
        let inputs = &seeded_inputs(&before, seed).unwrap()[0];
        let run = |words| interpret(words, inputs).unwrap();
        run(&before).first_difference(&run(&after)).is_some()
    };
    assert!((0..16).any(exposes));
    assert_eq!(
        seeded_inputs(&before, 3),
        Interpreter::new(&before).unwrap().seeded_inputs(3)
    );
    assert!(
        seeded_inputs(&before, 1).unwrap()[0].buffers[0]
            .words
            .iter()
            .all(|&word| word <= 8)
    );
    let fragment = edited(&before, "GLCompute", "Fragment");
    assert_eq!(
        seeded_inputs(&fragment, 0),
        Err(NotExecutable::NoComputeEntryPoint)
    );
}

#[test]
fn what_is_too_large_is_refused_only_where_it_is_used() {
    let declarations = "%huge = OpTypeArray %u32 %u32_2000000000
        %pHuge = OpTypePointer Private %huge; %table = OpVariable %pHuge Private";
    let run = |body| {
        Shader {
            declarations,
            ..shader(body)
        }
        .run(&[0])
    };
    assert!(run("OpStore %p0 %id").is_ok());
    assert!(matches!(
        run("OpCopyMemory %table %table"),
        Err(Stop::Unsupported(_))
    ));
}

#[test]
fn damaged_modules_never_panic() {
    let shaders = [
        shader(SWAP),
        shader(SWITCH),
        layout_shader(),
        specialized_shader(),
        four(BARRIER),
    ];
    let mut modules = shaders.map(|shader| shader.words()).to_vec();
    modules.extend(
        ROWS.iter()
            .map(|(row, _)| with_row(row, "", |shader| shader.words())),
    );
    let word = prop_oneof![8 => 0u32..80, 1 => any::<u32>(), 1 => Just(u32::MAX)];
    let edits = prop::collection::vec((0usize..300, word), 1..4);
    let config = ProptestConfig {
        cases: 3000,
        ..crate::seeded_config()
    };
    proptest!(config, |(module in 0..modules.len(), edits in edits)| {
        let mut words = modules[module].clone();
        for (from_end, word) in edits {
            let index = words.len().saturating_sub(from_end + 1);
            // In an instruction's first word, only the opcode changes.
            words[index] = if words[index] >> 16 == 0 { word } else { words[index] & !0xffff | (4 * (word % 90)) };
        }
        if let Ok(all) = seeded_inputs(&words, 1) {
            let interpreter = Interpreter::new(&words);
            prop_assert!(interpreter.is_ok());
            let _ = interpreter.unwrap().with_fuel(2000).run(&all[0]);
        }
    });
}
