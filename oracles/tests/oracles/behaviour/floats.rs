//! Acceptance intervals: wide enough for every legal rewrite, and narrow enough to find a wrong one.

use proptest::prelude::*;
use spvtrip_oracles::execution::{Buffer, Interpreter, Interval};

use super::{DIFFER, HOLDS, verdict};
use crate::shader::{Shader, inputs, shader};

/// A shader that stores `%r`, made from the floats `%a`, `%b` and `%c` of a block.
pub fn computing(body: &str, annotations: &str) -> Vec<u32> {
    let annotations = format!(
        "OpDecorate %Floats Block; OpMemberDecorate %Floats 0 Offset 0
        OpDecorate %floats DescriptorSet 0; OpDecorate %floats Binding 1; {annotations}"
    );
    let body = format!(
        "%all = OpLoad %Floats %floats; %v = OpCompositeExtract %vec3 %all 0
        %a = OpCompositeExtract %f32 %v 0; %b = OpCompositeExtract %f32 %v 1; %c = OpCompositeExtract %f32 %v 2
        {body}; %word = OpBitcast %u32 %r; OpStore %p0 %word"
    );
    let declarations = "%Floats = OpTypeStruct %vec3; %pFloats = OpTypePointer Uniform %Floats
        %floats = OpVariable %pFloats Uniform";
    Shader {
        annotations: &annotations,
        declarations,
        ..shader(&body)
    }
    .words()
}

#[rustfmt::skip]
const LEGAL: &[(&str, &str)] = &[
    // Reassociation, with the constants folded and rounded.
    ("%x = OpFAdd %f32 %a %f32_1000p1; %r = OpFAdd %f32 %x %f32_m1000p3", "%r = OpFAdd %f32 %a %f32_m0p20001221"),
    ("%x = OpFMul %f32 %a %f32_0p1; %r = OpFMul %f32 %x %f32_0p7", "%r = OpFMul %f32 %a %f32_0p07"),
    ("%x = OpFAdd %f32 %a %f32_1e6; %r = OpFSub %f32 %x %f32_1e6", "%r = OpCopyObject %f32 %a"),
    // Distribution and contraction.
    ("%x = OpFSub %f32 %b %c; %r = OpFMul %f32 %a %x", "%x = OpFMul %f32 %a %b; %y = OpFMul %f32 %a %c; %r = OpFSub %f32 %x %y"),
    ("%x = OpFMul %f32 %a %b; %r = OpFAdd %f32 %x %c", "%r = OpExtInst %f32 %glsl Fma %a %b %c"),
    // Reciprocals.
    ("%r = OpFDiv %f32 %a %f32_3", "%r = OpFMul %f32 %a %f32_0p33333334"),
    ("%r = OpFDiv %f32 %a %a", "%r = OpCopyObject %f32 %f32_1"),
    // Flushed denormals.
    ("%x = OpFMul %f32 %a %f32_1em30; %y = OpFMul %f32 %x %f32_1em12; %r = OpFMul %f32 %y %f32_1e9", "%r = OpCopyObject %f32 %f32_0"),
    ("%x = OpBitcast %f32 %u32_5; %r = OpFMul %f32 %x %f32_1e18", "%r = OpCopyObject %f32 %f32_0"),
    // An operand that rounding may put on either side of a domain's edge.
    ("%x = OpFDiv %f32 %a %a; %y = OpFSub %f32 %f32_1 %x; %r = OpExtInst %f32 %glsl Sqrt %y", "%r = OpCopyObject %f32 %f32_0"),
    // Functions as their formulas.
    ("%r = OpExtInst %f32 %glsl Pow %a %f32_2", "%r = OpFMul %f32 %a %a"),
    ("%r = OpExtInst %f32 %glsl Length %v", "%x = OpDot %f32 %v %v; %r = OpExtInst %f32 %glsl Sqrt %x"),
    ("%r = OpExtInst %f32 %glsl FMix %a %b %c", "%x = OpFSub %f32 %b %a; %r = OpExtInst %f32 %glsl Fma %x %c %a"),
    ("%r = OpExtInst %f32 %glsl Sin %f32_0p7", "%r = OpCopyObject %f32 %f32_0p6442177"),
];

#[test]
fn every_rewrite_that_vulkan_allows_passes() {
    for (before, after) in LEGAL {
        assert_eq!(
            verdict(&computing(before, ""), &computing(after, "")),
            HOLDS,
            "{before}"
        );
    }
}

#[test]
fn a_small_error_is_found() {
    for (before, after) in [
        (
            "%r = OpFDiv %f32 %a %f32_3",
            "%r = OpFMul %f32 %a %f32_0p33333",
        ),
        (
            "%r = OpFMod %f32 %a %f32_0p3",
            "%r = OpFRem %f32 %a %f32_0p3",
        ),
        (
            "%r = OpExtInst %f32 %glsl Exp %a",
            "%r = OpExtInst %f32 %glsl Exp2 %a",
        ),
        (
            "%r = OpExtInst %f32 %glsl Atan2 %a %b",
            "%r = OpExtInst %f32 %glsl Atan2 %b %a",
        ),
    ] {
        assert_eq!(
            verdict(&computing(before, ""), &computing(after, "")),
            DIFFER,
            "{before}"
        );
    }
}

#[test]
fn leaving_the_domain_of_a_function_loses_a_value() {
    let square = computing("%r = OpFMul %f32 %a %a", "");
    let power = computing("%r = OpExtInst %f32 %glsl Pow %a %f32_2", "");
    assert_eq!(verdict(&square, &power), DIFFER);
    let magnitude = computing(
        "%x = OpExtInst %f32 %glsl FAbs %a; %r = OpExtInst %f32 %glsl Sqrt %x",
        "",
    );
    let selected = "%n = OpFNegate %f32 %a; %x = OpExtInst %f32 %glsl Sqrt %a; %y = OpExtInst %f32 %glsl Sqrt %n
        %is = OpFOrdLessThan %bool %a %f32_0; %r = OpSelect %f32 %is %y %x";
    assert_eq!(verdict(&magnitude, &computing(selected, "")), HOLDS);
}

#[test]
fn precision_may_be_raised_and_not_lowered() {
    let full = computing("%r = OpFDiv %f32 %a %b", "");
    let relaxed = computing("%r = OpFDiv %f32 %a %b", "OpDecorate %r RelaxedPrecision");
    let halves = "%x = OpFConvert %f16 %a; %y = OpFConvert %f16 %b; %q = OpFDiv %f16 %x %y; %r = OpFConvert %f32 %q";
    let halves = computing(halves, "");
    assert_eq!(verdict(&full, &relaxed), "precision is lowered");
    assert_eq!(verdict(&full, &halves), "precision is lowered");
    assert_eq!(verdict(&relaxed, &full), HOLDS);
    assert_eq!(verdict(&relaxed, &halves), HOLDS);
}

/// Each formula with the ways in which single precision might evaluate it.
type Arrangements = fn(f32, f32, f32) -> Vec<f32>;

#[rustfmt::skip]
const ARRANGED: &[(&str, Arrangements)] = &[
    ("%x = OpFAdd %f32 %a %b; %r = OpFSub %f32 %x %c", |a, b, c| vec![(a + b) - c, a + (b - c), (a - c) + b]),
    ("%x = OpFSub %f32 %b %c; %r = OpFMul %f32 %a %x", |a, b, c| vec![a * (b - c), a * b - a * c, a.mul_add(b, -(a * c))]),
    ("%x = OpFSub %f32 %a %b; %r = OpFMul %f32 %x %x", |a, b, _| vec![(a - b) * (a - b), a * a - 2.0 * a * b + b * b]),
    ("%x = OpFAdd %f32 %a %b; %r = OpFDiv %f32 %x %c", |a, b, c| vec![(a + b) / c, a / c + b / c, (a + b) * c.recip()]),
    ("%x = OpExtInst %vec3 %glsl Normalize %v; %r = OpCompositeExtract %f32 %x 0", |a, b, c| vec![a / a.hypot(b).hypot(c)]),
    ("%x = OpExtInst %f32 %glsl FAbs %a; %r = OpExtInst %f32 %glsl Pow %x %b", |a, b, _| vec![a.abs().powf(b), (b * a.abs().log2()).exp2()]),
    ("%r = OpExtInst %f32 %glsl Tanh %a", |a, _, _| vec![a.tanh()]),
    ("%r = OpExtInst %f32 %glsl Atan2 %a %b", |a, b, _| vec![a.atan2(b)]),
    ("%r = OpExtInst %f32 %glsl Asinh %a", |a, _, _| vec![a.asinh()]),
];

#[test]
fn an_interval_holds_every_arrangement() {
    for (formula, arrangements) in ARRANGED {
        let interpreter = Interpreter::new(&computing(formula, "")).unwrap();
        let (bounded, number) = (std::cell::Cell::new(0), || -8.0f32..8.0);
        proptest!(crate::seeded_config(), |(a in number(), b in number(), c in number())| {
            let mut inputs = inputs(&[0]);
            inputs.buffers.push(Buffer { set: 0, binding: 1, words: [a, b, c].map(f32::to_bits).into() });
            for found in interpreter.run(&inputs).unwrap().buffer_values {
                let Interval { low, high } = found.value.interval.unwrap();
                bounded.set(bounded.get() + 1);
                for value in arrangements(a, b, c) {
                    prop_assert!((low..=high).contains(&value), "{formula}: {value} is not from {low} to {high}");
                }
            }
        });
        assert!(bounded.get() > 128, "{formula}");
    }
}
