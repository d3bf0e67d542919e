//! What a module promises its consumer, kept and broken.

use spvtrip_oracles::assembly::{assemble, disassemble};
use spvtrip_oracles::behaviour::Baseline;
use spvtrip_oracles::execution::{Stop, interpret};

use super::file;
use crate::execution::edited;
use crate::shader::{Shader, inputs, shader};

/// Why a module is undefined on a buffer of small numbers, or an empty string.
fn fault(words: &[u32]) -> String {
    match interpret(words, &inputs(&[1, 2, 3, 4, 5, 6, 7, 8])) {
        Ok(outputs) if outputs.is_defined() => String::new(),
        Ok(_) => "poison".to_owned(),
        Err(Stop::Undefined(cause)) => cause.reason().to_owned(),
        Err(stop) => panic!("{stop}"),
    }
}

const ALIASING: &str = "two declarations without `Aliased` reach one object";
const FALSE_CONTROL: &str = "a loop control is false";

#[test]
fn a_misbehaving_input_says_why() {
    for (name, reason) in [
        ("store-to-non-writable.spvasm", "NonWritable"),
        ("unassigned-semantics-bit.spvasm", "memory semantics"),
        ("pairs/aliased-parameters/input.spvasm", ALIASING),
        ("pairs/false-max-iterations/input.spvasm", FALSE_CONTROL),
    ] {
        let found = Baseline::new(&file(name))
            .misbehaviour()
            .unwrap()
            .to_string();
        assert!(found.contains(reason), "{found}");
    }
}

#[test]
fn declarations_alias_only_if_both_say_so_or_neither_writes() {
    let calling = |arguments: &str, body: &str, annotations| {
        let functions = format!(
            "%callee = OpFunction %void None %takes; %x = OpFunctionParameter %pPrivate; %y = OpFunctionParameter %pPrivate
            %l = OpLabel; {body}; OpReturn; OpFunctionEnd
            %read = OpFunction %void None %takes; %s = OpFunctionParameter %pPrivate; %t = OpFunctionParameter %pPrivate
            %m = OpLabel; %seen = OpLoad %u32 %t; OpReturn; OpFunctionEnd"
        );
        let declarations = "%pPrivate = OpTypePointer Private %u32; %takes = OpTypeFunction %void %pPrivate %pPrivate
            %g = OpVariable %pPrivate Private %u32_1; %h = OpVariable %pPrivate Private %u32_1";
        let body = format!("%done = OpFunctionCall %void %callee {arguments}");
        fault(
            &Shader {
                annotations,
                declarations,
                functions: &functions,
                ..shader(&body)
            }
            .words(),
        )
    };
    let both = "OpStore %x %u32_2; %v = OpLoad %u32 %y";
    assert_eq!(calling("%g %h", both, ""), "");
    assert_eq!(calling("%g %g", both, ""), ALIASING);
    assert_eq!(calling("%g %g", both, "OpDecorate %x Aliased"), ALIASING);
    assert_eq!(
        calling(
            "%g %g",
            both,
            "OpDecorate %x Aliased; OpDecorate %y Aliased"
        ),
        ""
    );
    assert_eq!(
        calling("%g %g", "%u = OpLoad %u32 %x; %v = OpLoad %u32 %y", ""),
        ""
    );
    assert_eq!(
        calling("%g %h", "OpStore %x %u32_2; %v = OpLoad %u32 %g", ""),
        ALIASING
    );
    assert_eq!(
        calling(
            "%g %g",
            "OpStore %x %u32_2; %v = OpFunctionCall %void %read %x %y",
            ""
        ),
        ALIASING
    );
    assert_eq!(
        calling(
            "%g %g",
            "OpStore %x %u32_2; %v = OpFunctionCall %void %read %y %x",
            ""
        ),
        ""
    );
}

#[test]
fn two_variables_of_one_binding_alias() {
    let twice = |annotations: &str| {
        let annotations =
            format!("OpDecorate %twin DescriptorSet 0; OpDecorate %twin Binding 0; {annotations}");
        let body = "%q = OpAccessChain %pWord %twin %u32_0 %u32_0; OpStore %q %u32_9; %x = OpLoad %u32 %p0";
        let declarations = "%twin = OpVariable %pBuffer StorageBuffer";
        fault(
            &Shader {
                annotations: &annotations,
                declarations,
                ..shader(body)
            }
            .words(),
        )
    };
    assert_eq!(twice(""), ALIASING);
    assert_eq!(
        twice("OpDecorate %twin Aliased; OpDecorate %buffer Aliased"),
        ""
    );
}

#[test]
fn loop_controls_are_checked() {
    // Four iterations, each of which reads the word that the last but one wrote.
    let words = shader("OpBranch %loop; %loop = OpLabel; %i = OpPhi %u32 %u32_0 %entry %next %body
        %more = OpULessThan %bool %i %u32_4; OpLoopMerge %done %body Unroll; OpBranchConditional %more %body %done
        %body = OpLabel; %from = OpAccessChain %pWord %buffer %u32_0 %i; %x = OpLoad %u32 %from
        %j = OpIAdd %u32 %i %u32_2; %to = OpAccessChain %pWord %buffer %u32_0 %j; OpStore %to %x
        %next = OpIAdd %u32 %i %u32_1; OpBranch %loop; %done = OpLabel").words();
    for (control, is_true) in [
        ("MaxIterations 4", true),
        ("MaxIterations 3", false),
        ("MinIterations 4", true),
        ("MinIterations 6", false),
        ("IterationMultiple 2", true),
        ("IterationMultiple 3", false),
        ("DependencyLength 2", true),
        ("DependencyLength 3", false),
        ("DependencyInfinite", false),
    ] {
        let controlled = assemble(
            &disassemble(&words)
                .unwrap()
                .replace("Unroll", control)
                .replace("1.3", "1.4"),
        );
        assert_eq!(
            fault(&controlled.unwrap()),
            if is_true { "" } else { FALSE_CONTROL },
            "{control}"
        );
    }
}

#[test]
fn decorations_forbid_accesses_and_wrapping() {
    let (read, write) = ("%x = OpLoad %u32 %p0", "OpStore %p0 %id");
    let add = "%x = OpAtomicIAdd %u32 %p0 %u32_1 %u32_0 %id";
    let lowest = "%x = OpExtInst %u32 %glsl SAbs %u32_2147483648; OpStore %p0 %x";
    for (annotations, body, expected) in [
        ("OpDecorate %buffer NonWritable", read, ""),
        ("OpDecorate %buffer NonReadable", write, ""),
        (
            "OpMemberDecorate %Buffer 0 NonWritable",
            write,
            "a write to `NonWritable` memory",
        ),
        (
            "OpMemberDecorate %Buffer 0 NonReadable",
            read,
            "a read of `NonReadable` memory",
        ),
        (
            "OpDecorate %buffer NonReadable",
            add,
            "a read of `NonReadable` memory",
        ),
        ("", lowest, ""),
        ("OpDecorate %x NoSignedWrap", lowest, "poison"),
    ] {
        assert_eq!(
            fault(
                &Shader {
                    annotations,
                    ..shader(body)
                }
                .words()
            ),
            expected,
            "{annotations}"
        );
    }
}

#[test]
fn a_pure_function_writes_nothing_outside_itself() {
    let functions = "%f = OpFunction %void Pure %fn; %l = OpLabel
        %q = OpAccessChain %pWord %buffer %u32_0 %u32_0; OpStore %q %u32_0; OpReturn; OpFunctionEnd";
    let words = Shader {
        functions,
        ..shader("%done = OpFunctionCall %void %f")
    }
    .words();
    assert!(fault(&words).contains("`Pure`"));
    assert_eq!(fault(&edited(&words, "Pure", "Inline")), "");
}
