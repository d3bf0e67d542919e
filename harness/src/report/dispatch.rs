//! How a driver was called, for someone who repeats that without spvtrip.

use minijinja::{Value, context};
use spvtrip_oracles::assembly::disassemble;
use spvtrip_oracles::execution::{Inputs, Outputs, Stage};
use spvtrip_oracles::gpu::{Bound, Submission};

use super::evidence::Evidence;
use crate::model::Subject;

const WORDS_A_LINE: usize = 8;
/// Of each buffer. `buffers.json` has them all.
const MOST_WORDS: usize = 64;

/// The member of Vulkan's feature structs that each capability needs, from the specification's
/// table of SPIR-V capabilities.
const DEVICE_FEATURES: &[(&str, &str)] = &[
    ("Float16", "shaderFloat16"),
    ("Float64", "shaderFloat64"),
    ("Int8", "shaderInt8"),
    ("Int16", "shaderInt16"),
    ("Int64", "shaderInt64"),
    ("Int64Atomics", "shaderBufferInt64Atomics"),
    ("Int64Atomics", "shaderSharedInt64Atomics"),
    ("StorageBuffer16BitAccess", "storageBuffer16BitAccess"),
    (
        "UniformAndStorageBuffer16BitAccess",
        "uniformAndStorageBuffer16BitAccess",
    ),
    ("StoragePushConstant16", "storagePushConstant16"),
    ("StorageBuffer8BitAccess", "storageBuffer8BitAccess"),
    (
        "UniformAndStorageBuffer8BitAccess",
        "uniformAndStorageBuffer8BitAccess",
    ),
    ("StoragePushConstant8", "storagePushConstant8"),
    (
        "VariablePointersStorageBuffer",
        "variablePointersStorageBuffer",
    ),
    ("VariablePointers", "variablePointers"),
    ("VulkanMemoryModel", "vulkanMemoryModel"),
    (
        "VulkanMemoryModelDeviceScope",
        "vulkanMemoryModelDeviceScope",
    ),
    ("PhysicalStorageBufferAddresses", "bufferDeviceAddress"),
    ("DemoteToHelperInvocation", "shaderDemoteToHelperInvocation"),
    ("DotProduct", "shaderIntegerDotProduct"),
];

fn hexadecimal(words: &[u32]) -> String {
    let line =
        |words: &[u32]| Vec::from_iter(words.iter().map(|it| format!("0x{it:08x}"))).join(" ");
    let mut lines = Vec::from_iter(
        words[..words.len().min(MOST_WORDS)]
            .chunks(WORDS_A_LINE)
            .map(line),
    );
    lines.extend(
        (words.len() > MOST_WORDS).then(|| format!("({} more words)", words.len() - MOST_WORDS)),
    );
    lines.join("\n")
}

fn device_features(evidence: &Evidence, inputs: &Inputs) -> Vec<&'static str> {
    let features = evidence.finding.failure.input.features();
    let has = |name: &str| features.iter().any(|it| it.name() == name);
    let needed = DEVICE_FEATURES
        .iter()
        .filter(|(capability, _)| has(&format!("capability:{capability}")));
    let mut needed = Vec::from_iter(needed.map(|(_, feature)| *feature));
    needed.extend(has("mode:LocalSizeId").then_some("maintenance4"));
    needed.extend(match inputs.stage {
        Stage::Vertex => Some("vertexPipelineStoresAndAtomics"),
        Stage::Fragment => Some("fragmentStoresAndAtomics"),
        _ => None,
    });
    let flags = evidence
        .environment()
        .map(|it| it.spirv_val_flags())
        .unwrap_or_default();
    needed.extend(
        flags
            .iter()
            .any(|it| it == "--scalar-block-layout")
            .then_some("scalarBlockLayout"),
    );
    needed
}

fn binding(bound: Bound, inputs: &Inputs, outputs: &Outputs) -> Value {
    let shown = |what: String, own: Option<[u32; 2]>, words: &[u32], expected: Option<&[u32]>| {
        context! { what, own, words => hexadecimal(words), expected => expected.map(hexadecimal) }
    };
    let buffer = |sort: &str, index: usize| {
        let it = &inputs.buffers[index];
        let what = format!("a {sort} buffer of {} bytes", 4 * it.words.len());
        let expected = outputs.buffers.get(index).map(|it| &it.words[..]);
        shown(
            what,
            Some([it.set, it.binding]),
            &it.words,
            expected.filter(|words| *words != it.words),
        )
    };
    match bound {
        Bound::StorageBuffer(index) => buffer("storage", index),
        Bound::UniformBuffer(index) => buffer("uniform", index),
        Bound::StorageImage(index) => {
            let it = &inputs.images[index];
            let [x, y, z] = it.size;
            let what = format!(
                "a storage image of {x} × {y} × {z} texels, here as the four words that a read gives"
            );
            shown(
                what,
                Some([it.set, it.binding]),
                it.texels.as_flattened(),
                None,
            )
        }
        Bound::Memory => shown(
            "the memory behind device addresses".to_owned(),
            None,
            &[],
            None,
        ),
        Bound::Capture => shown(
            "a storage buffer that the outputs are copied to".to_owned(),
            None,
            &[],
            None,
        ),
    }
}

/// `None` unless the finding is a GPU driver's.
pub(super) fn of(evidence: &Evidence) -> Option<Value> {
    let (finding, failure) = (evidence.finding, &evidence.finding.failure);
    (finding.is_driver_fault || finding.target.conventions.is_gpu_driver).then_some(())?;
    let reference = Subject::new(failure.input.clone())
        .with_buffers(&failure.buffers)
        .reference
        .ok()?;
    let is_shown = |inputs: &Inputs| failure.buffers.as_ref().is_none_or(|it| it == inputs);
    let mut runs = reference.executor_runs().into_iter();
    let (inputs, outputs) = runs.find(|(inputs, _)| is_shown(inputs))?;
    let sent = Submission::of(reference.words(), inputs).ok()?;
    let bindings = (sent.bindings.iter().enumerate())
        .map(|(number, &bound)| context! { number, ..binding(bound, inputs, outputs) });
    let stage_inputs = inputs.stage_inputs.iter().map(|it| {
        let components = Vec::from_iter(it.components.iter().map(|bits| format!("{bits:#x}")));
        format!("{}: {}", it.port, components.join(" "))
    });
    Some(context! {
        features => device_features(evidence, inputs),
        stage => inputs.stage,
        subgroup_size => inputs.subgroup_size,
        stage_inputs => Vec::from_iter(stage_inputs).join("\n"),
        entry_point => inputs.entry_point,
        workgroups => inputs.workgroups,
        bindings => Vec::from_iter(bindings),
        push_constants => sent.has_push_constants.then(|| hexadecimal(&inputs.push_constants)),
        specialization => Vec::from_iter(&inputs.specialization),
        module => (sent.words != reference.words()).then(|| disassemble(&sent.words).ok()).flatten(),
    })
}
