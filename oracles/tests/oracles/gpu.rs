//! A real driver against the interpreter.

use std::io::Write;
use std::sync::LazyLock;

use spvtrip_oracles::execution::{Interpreter, interpret, seeded_inputs};
use spvtrip_oracles::gpu::{Gpu, GpuError};

use crate::behaviour::floats::computing;
use crate::execution::{SWAP, edited, layout_shader, specialized_shader};
use crate::operations::{Expected, ROWS, with_row};
use crate::shader::{Shader, inputs, shader};

pub fn gpu() -> Option<&'static Gpu> {
    static GPU: LazyLock<Result<Gpu, GpuError>> = LazyLock::new(|| Gpu::open(None));
    if let Err(error) = &*GPU {
        let required =
            std::env::var("SPVTRIP_REQUIRE_TOOLS").is_ok_and(|it| !matches!(&*it, "" | "0"));
        assert!(!required, "{error}");
        // The test runner would capture `eprintln!`.
        let _ = writeln!(std::io::stderr(), "LEFT OUT: a GPU test ({error})");
    }
    GPU.as_ref().ok()
}

#[test]
fn the_driver_computes_each_determined_value() {
    let Some(gpu) = gpu() else { return };
    for &(row, expected) in ROWS {
        let Expected::Word(word) = expected else {
            continue;
        };
        let outputs = gpu.run(
            &with_row(row, "", |shader| shader.words()),
            &[inputs(&[0xdead])],
        );
        assert_eq!(outputs.unwrap()[0].buffers[0].words, [word], "{row}");
    }
}

#[test]
fn sparse_bindings_specialization_and_push_constants_reach_the_driver() {
    let Some(gpu) = gpu() else { return };
    let pushed = Shader {
        annotations: "OpDecorate %Pushed Block; OpMemberDecorate %Pushed 0 Offset 8",
        declarations: "%Pushed = OpTypeStruct %u32; %pPushed = OpTypePointer PushConstant %Pushed
            %pushed = OpVariable %pPushed PushConstant",
        ..shader(
            "%all = OpLoad %Pushed %pushed; %a = OpCompositeExtract %u32 %all 0; OpStore %p0 %a",
        )
    };
    for words in [layout_shader(), specialized_shader(), pushed].map(|shader| shader.words()) {
        let mut all: Vec<_> = (0..4)
            .flat_map(|seed| seeded_inputs(&words, seed).unwrap())
            .collect();
        all[2].specialization.insert(3, 7);
        let outputs = gpu.run(&words, &all).unwrap();
        assert_eq!(outputs.len(), all.len());
        for (inputs, actual) in all.iter().zip(&outputs) {
            assert_eq!(
                interpret(&words, inputs).unwrap().first_difference(actual),
                None
            );
        }
    }
}

#[test]
fn only_what_compiles_has_a_compile_time() {
    let Some(gpu) = gpu() else { return };
    let (words, mut inputs) = (shader(SWAP).words(), inputs(&[3, 0, 0]));
    assert!(!gpu.compile_time(&words, &inputs).unwrap().is_zero());
    inputs.entry_point = "absent".to_owned();
    let refusal = gpu.compile_time(&words, &inputs);
    assert!(matches!(refusal, Err(GpuError::Unsupported(_))));
}

#[test]
fn the_gpu_oracle_fires_on_a_changed_module() {
    let Some(gpu) = gpu() else { return };
    let (words, all) = (shader(SWAP).words(), [inputs(&[3, 0, 0])]);
    let expected = interpret(&words, &all[0]).unwrap();
    let difference = |words| expected.first_difference(&gpu.run(words, &all).unwrap()[0]);
    assert_eq!(difference(&words), None);
    let changed = edited(&words, "OpULessThan ", "OpULessThanEqual ");
    assert_eq!(difference(&changed).unwrap().actual.bits, 10);
}

#[test]
fn what_the_adapter_cannot_run_is_skipped() {
    let Some(gpu) = gpu() else { return };
    let words = shader("OpStore %p0 %u32_1").words();
    let linkage = edited(
        &words,
        "OpCapability Int8",
        "OpCapability Int8 OpCapability Linkage",
    );
    let invalid = edited(&words, "OpReturn", "");
    let huge = Shader {
        invocations: 1 << 20,
        ..shader("")
    }
    .words();
    for skipped in [linkage, invalid, huge, layout_shader().words()] {
        assert!(matches!(
            gpu.run(&skipped, &[inputs(&[0])]),
            Err(GpuError::Unsupported(_))
        ));
    }
    assert!(matches!(
        gpu.run(&words, &[inputs(&[])]),
        Err(GpuError::Unsupported(_))
    ));
    assert!(Gpu::adapters().contains(&gpu.name()));
    assert!(matches!(
        Gpu::open(Some("no such adapter")),
        Err(GpuError::Unavailable(_))
    ));
}

#[test]
fn the_driver_stays_within_each_interval() {
    let Some(gpu) = gpu() else { return };
    let unary = "Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Exp Exp2 Log Log2 Sqrt InverseSqrt Radians Degrees";
    let scalars = (unary.split(' ').map(|name| format!("{name} %a")))
        .chain(
            [
                "Pow %a %b",
                "Atan2 %a %b",
                "SmoothStep %a %b %c",
                "FMix %a %b %f32_0p3",
                "Length %v",
            ]
            .map(String::from),
        )
        .map(|call| format!("%r = OpExtInst %f32 %glsl {call}"));
    let vectors = ["Normalize %v", "Cross %v %w", "Reflect %v %w", "Refract %v %w %c"].map(|call| {
        format!("%w = OpVectorShuffle %vec3 %v %v 2 0 1; %x = OpExtInst %vec3 %glsl {call}; %r = OpCompositeExtract %f32 %x 1")
    });
    let quotients = ["OpFDiv", "OpFRem", "OpFMod"].map(|op| format!("%r = {op} %f32 %a %b"));
    let mut outside = Vec::new();
    for body in scalars.chain(vectors).chain(quotients) {
        let words = computing(&body, "");
        let interpreter = Interpreter::new(&words).unwrap();
        let variations = (0..100).filter(|variation| variation % 4 != 2);
        let all: Vec<_> = variations
            .flat_map(|it| interpreter.varied_inputs(it).unwrap())
            .collect();
        let expected: Vec<_> = all
            .iter()
            .map(|inputs| interpreter.run(inputs).unwrap())
            .collect();
        assert!(
            expected.iter().any(|it| !it.buffer_values.is_empty()),
            "{body}"
        );
        let actual = gpu.run(&words, &all).unwrap();
        let difference = expected
            .iter()
            .zip(&actual)
            .find_map(|(a, b)| a.first_difference(b));
        outside.extend(difference.map(|it| format!("{body}: {it}")));
    }
    assert_eq!(outside, [""; 0]);
}
