//! The dialect's passes beside MLIR 22's. Where they differ, the validator must side with ours.
//! `--nocapture` shows how often each difference came up.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::process::Command;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use rspirv::spirv::Capability;
use spvtrip_dialect::passes::{Pass, set_target_environment};
use spvtrip_dialect::{Module, Syntax, parse, print, serialize};
use spvtrip_generators::{Program, Start};
use spvtrip_oracles::structure::compare;
use spvtrip_oracles::validator::Environment;

use crate::passes::{ENTRY, after, targeted, validity};
use crate::{config, features, seeds};

const MARKER: &str = "// -----\n";

/// What one launch of `mlir-opt-22` makes of each text: `None` for a refusal. `None` without the tool.
fn mlir_opt(flags: &[&str], texts: &[String]) -> Option<Vec<Option<Module>>> {
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input.write_all(texts.join(MARKER).as_bytes()).unwrap();
    let mut command = Command::new("mlir-opt-22");
    command.args(["--split-input-file", "--mlir-disable-threading"]);
    let output = match command.args(flags).arg(input.path()).output() {
        Err(error)
            if error.kind() == ErrorKind::NotFound
                && !std::env::var("SPVTRIP_REQUIRE_TOOLS")
                    .is_ok_and(|it| !matches!(&*it, "" | "0")) =>
        {
            let _ = writeln!(std::io::stderr(), "LEFT OUT: {flags:?} needs mlir-opt-22");
            return None;
        }
        other => other.expect("mlir-opt-22 runs"),
    };
    let stdout = String::from_utf8(output.stdout).unwrap();
    let modules: Vec<_> = (stdout.split(MARKER).map(|text| parse(text).unwrap().pop())).collect();
    assert_eq!(
        modules.len(),
        texts.len(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Some(modules)
}

#[derive(Default)]
struct Counts(BTreeMap<String, usize>);

impl Counts {
    fn count(&mut self, outcome: &str) {
        let line = outcome.lines().next().unwrap_or_default();
        let general = line.split([':', '\'']).next().unwrap_or_default();
        self.tally(general.replace(char::is_numeric, ""));
    }

    fn tally(&mut self, kind: String) {
        *self.0.entry(kind).or_default() += 1;
    }

    /// Ours must be valid, and MLIR's the same or invalid.
    fn compare(&mut self, ours: &Module, theirs: Option<Module>, text: &str) {
        assert_eq!(validity(ours, Environment::Vulkan), Ok(()), "{text}");
        let Some(theirs) = &theirs else {
            assert!(text.contains("%x: vector"), "MLIR refuses {text}");
            return self.count("MLIR refuses a vector argument");
        };
        if let Err(invalid) = validity(theirs, Environment::Vulkan) {
            return self.count(&format!("MLIR is invalid, {invalid}"));
        }
        let comparison = compare(&serialize(ours).unwrap(), &serialize(theirs).unwrap());
        assert_eq!(
            comparison.unwrap().difference.map(|d| d.to_string()),
            None,
            "{text}"
        );
        self.count("same");
    }

    fn show(&self, title: &str) {
        println!("{title}: {:#?}", self.0);
        assert!(self.0.contains_key("same"), "{title} never agrees");
    }
}

fn generated(count: u64) -> Vec<String> {
    let mut config = config(Start::Dialect, 150);
    // The first crashes MLIR's verifier, and its printer changes the second.
    let avoided = features(["nested-spec-composite", "op:CopyMemory"]);
    config.features = config.features.difference(&avoided);
    let text = |seed| {
        let program = Program::from_seed(seed, &config);
        let mut module = program.to_dialect().unwrap();
        set_target_environment(&mut module);
        print(&module, Syntax::Mlir22).unwrap()
    };
    seeds(count).map(text).collect()
}

#[test]
fn update_vce_on_generated_modules() {
    let texts = generated(60);
    let flags = [
        "--decorate-spirv-composite-type-layout",
        "--spirv-lower-abi-attrs",
        "--spirv-update-vce",
    ];
    let Some(outputs) = mlir_opt(&flags, &texts) else {
        return;
    };
    let mut counts = Counts::default();
    for (seed, (text, theirs)) in texts.iter().zip(outputs).enumerate() {
        // These modules are laid out already, and have no ABI attributes.
        let unchanged = after(&[Pass::VulkanLayout, Pass::LowerAbi], text).unwrap();
        assert_eq!(
            serialize(&unchanged),
            serialize(&after(&[], text).unwrap()),
            "seed {seed}"
        );
        let ours = after(&[Pass::UpdateVce], text).unwrap();
        assert_eq!(
            validity(&ours, Environment::Universal),
            Ok(()),
            "seed {seed}"
        );
        let theirs = theirs.unwrap_or_else(|| panic!("MLIR refuses seed {seed}"));
        if let Err(invalid) = validity(&theirs, Environment::Universal) {
            counts.count(&format!("MLIR is invalid, {invalid}"));
            continue;
        }
        let (ours, mut theirs) = (ours.vce.unwrap(), theirs.vce.unwrap());
        // MLIR spells out what Shader implies.
        theirs
            .capabilities
            .retain(|&one| one != Capability::Matrix as u32);
        theirs.capabilities.sort_unstable();
        let is_within = ours.minor_version <= theirs.minor_version
            && ours
                .capabilities
                .iter()
                .all(|one| theirs.capabilities.contains(one))
            && ours
                .extensions
                .iter()
                .all(|one| theirs.extensions.contains(one));
        assert!(is_within, "seed {seed}: {ours:?} against {theirs:?}");
        let version = (ours.minor_version < theirs.minor_version).then(|| "version".to_owned());
        let capabilities = (theirs.capabilities.iter())
            .filter(|one| !ours.capabilities.contains(one))
            .map(|&one| format!("{:?}", Capability::from_u32(one).unwrap()));
        let extensions = (theirs.extensions.iter()).filter(|one| !ours.extensions.contains(one));
        let more: Vec<String> = (version.into_iter().chain(capabilities))
            .chain(extensions.cloned())
            .collect();
        counts.tally(match more.is_empty() {
            true => "same".to_owned(),
            false => format!("MLIR asks for more: {}", more.join(", ")),
        });
    }
    counts.show("update-vce");
}

fn random_type(rng: &mut SplitMix64, depth: u32) -> String {
    let scalar = ["f32", "i32", "f64", "si32"][rng.next_u32() as usize % 4];
    let count = 2 + rng.next_u32() % 3;
    match rng.next_u32() % if depth == 0 { 8 } else { 13 } {
        0..4 => scalar.to_owned(),
        4..8 => format!("vector<{count}x{scalar}>"),
        8 => format!("!spirv.matrix<{count} x vector<3xf32>>"),
        9 | 10 => format!("!spirv.array<{count} x {}>", random_type(rng, depth - 1)),
        _ => random_struct(rng, depth - 1),
    }
}

fn random_struct(rng: &mut SplitMix64, depth: u32) -> String {
    let members: Vec<String> = (0..=rng.next_u32() % 3)
        .map(|_| random_type(rng, depth))
        .collect();
    format!("!spirv.struct<({})>", members.join(", "))
}

/// Compares the passes on the bodies that `body` makes.
fn compare_on(flag: &str, pass: Pass, body: fn(&mut SplitMix64, &str) -> String) {
    let text = |seed: u64| {
        let class = if seed % 4 == 3 {
            "Uniform"
        } else {
            "StorageBuffer"
        };
        let triple = "v1.3, [Shader, Float64], []";
        let text = targeted(triple, &body(&mut SplitMix64::seed_from_u64(seed), class));
        text.replace(
            "GLSL450 {",
            &format!("GLSL450 requires #spirv.vce<{triple}> {{"),
        )
    };
    let texts: Vec<String> = seeds(100).map(text).collect();
    let Some(outputs) = mlir_opt(&[flag], &texts) else {
        return;
    };
    let mut counts = Counts::default();
    for (text, theirs) in texts.iter().zip(outputs) {
        counts.compare(&after(&[pass], text).unwrap(), theirs, text);
    }
    counts.show(flag);
}

#[test]
fn layout_of_random_structs() {
    compare_on(
        "--decorate-spirv-composite-type-layout",
        Pass::VulkanLayout,
        |rng, class| {
            format!(
                "spirv.GlobalVariable @v bind(0, 0) : !spirv.ptr<{}, {class}>
             spirv.func @main() \"None\" {{ spirv.Return }}
             spirv.EntryPoint \"GLCompute\" @main
             spirv.ExecutionMode @main \"LocalSize\", 1, 1, 1",
                random_struct(rng, 2)
            )
        },
    );
}

#[test]
fn abi_of_random_entry_functions() {
    compare_on("--spirv-lower-abi-attrs", Pass::LowerAbi, |rng, class| {
        let (value, abi) = (random_type(rng, 0), "spirv.interface_var_abi");
        format!(
            "spirv.func @main(%x: {value} {{{abi} = #{abi}<(0, 0), {class}>}},
                              %p: !spirv.ptr<{}, {class}> {{{abi} = #{abi}<(1, 3)>}}) \"None\" {ENTRY} {{
               %copy = spirv.Variable : !spirv.ptr<{value}, Function>
               spirv.Store \"Function\" %copy, %x : {value}
               spirv.Return
             }}",
            random_struct(rng, 1)
        )
    });
}
