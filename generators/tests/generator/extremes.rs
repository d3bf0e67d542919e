//! Counts reach the limits of the format, and the validator on PATH agrees with the linked one.

use std::io::{ErrorKind, Write};
use std::process::Command;

use rspirv::spirv::Op;
use spvtrip_dialect::binary::instructions;
use spvtrip_generators::{Program, Start};
use spvtrip_oracles::validator::environment_of;

use crate::validity::assert_valid;
use crate::{config, features, seeds};

#[test]
fn counts_reach_the_limits_of_the_specification() {
    // The most words after the first that each instruction can have.
    let limits = [
        ("long-composite", Op::ConstantComposite, 65_534),
        ("wide-struct", Op::TypeStruct, 1 + 16_383),
        ("many-cases", Op::Switch, 2 + 2 * 16_383),
        ("many-parameters", Op::TypeFunction, 2 + 255),
    ];
    for (name, op, limit) in limits {
        let mut config = config(Start::Binary, 100);
        config.focus = features([name]);
        let mut modules = (0..6000).map(|seed| Program::from_seed(seed, &config).to_binary());
        let longest = modules.find(|words| {
            instructions(words).any(|it| it.op() == Some(op) && it.operands.len() == limit)
        });
        assert_valid(
            &longest.unwrap_or_else(|| panic!("no {op:?} is at its limit")),
            name,
        );
    }
}

/// Whatever its release: the executable mode uses nothing newer than SPIR-V 1.6.
#[test]
fn spirv_val_accepts_every_executable_program() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for seed in seeds(200) {
        let words = Program::from_seed(seed, &config(Start::Binary, 300)).to_binary();
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        std::fs::write(&file, bytes).unwrap();
        let flags = environment_of(&words).unwrap().spirv_val_flags();
        let output = match Command::new("spirv-val")
            .args(flags)
            .arg(file.path())
            .output()
        {
            Err(error)
                if error.kind() == ErrorKind::NotFound
                    && std::env::var_os("SPVTRIP_REQUIRE_TOOLS")
                        .is_none_or(|value| value != "1") =>
            {
                return writeln!(std::io::stderr(), "LEFT OUT: this test needs spirv-val").unwrap();
            }
            other => other.expect("spirv-val runs"),
        };
        assert!(
            output.status.success(),
            "seed {seed}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
