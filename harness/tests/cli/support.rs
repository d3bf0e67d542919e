//! Runs the built program in a folder of its own.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A counted loop that stores its counter. Every target supports it.
pub const LOOP: &str = include_str!("loop.spvasm");

/// A script's body: it gives back what it is given.
pub const COPIES: &str = r#"cp "$1" "$2""#;

pub struct Sandbox(TempDir);

pub struct Ran {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Writes a shell script that is given the input and output paths, and returns its target name.
    pub fn script_target(&self, name: &str, body: &str) -> String {
        self.write(name, format!("{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        format!("cmd:sh {name} {{in}} {{out}}")
    }

    /// Builds a program from C.
    pub fn compile(&self, name: &str, flags: &str, source: &str) {
        self.write(&format!("{name}.c"), source);
        let mut compiler = Command::new("cc");
        compiler.args(flags.split_whitespace());
        compiler.args(["-o", name, &format!("{name}.c")]);
        Ran::of(compiler.current_dir(self.0.path())).exits(0);
    }

    /// `line` is split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spvtrip"));
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.0.path());
        command
    }

    pub fn spvtrip(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            status,
            "{}\n{}",
            String::from_utf8_lossy(&self.stdout),
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn complains(self, words: &str) -> Self {
        assert!(
            self.stderr.contains(words),
            "no `{words}` in:\n{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.text(), self.stderr))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.text()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// Says that a test is left out, or fails it where every tool is required.
pub fn leave_out(missing: &str) {
    let required = std::env::var("SPVTRIP_REQUIRE_TOOLS").unwrap_or_default();
    assert!(matches!(&*required, "" | "0"), "{missing} is missing");
    let test = std::thread::current();
    let _ = writeln!(
        std::io::stderr(),
        "LEFT OUT: {} needs {missing}",
        test.name().unwrap_or("a test")
    );
}

pub fn has_program(name: &str) -> bool {
    let found = which::which(name).is_ok();
    if !found {
        leave_out(name);
    }
    found
}

pub fn has_gpu() -> bool {
    let found = Sandbox::new().spvtrip("doctor --target driver").status == 0;
    if !found {
        leave_out("a Vulkan adapter");
    }
    found
}

pub fn binary_of(assembly: &str) -> Vec<u8> {
    let words = spvtrip_oracles::assembly::assemble(assembly).unwrap();
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A script's body: it does `action` on a module with an instruction that starts with `word`, in
/// hexadecimal, and copies any other.
pub fn on_word(word: &str, action: &str) -> String {
    format!("case $(od -An -v -tx4 \"$1\") in *{word}*) {action} ;; esac\n{COPIES}")
}

/// A script's body: it applies a `sed` program to the disassembly.
pub fn rewriting(edit: &str) -> String {
    let version = r#"v=$(spirv-dis "$1" | sed -n 's/^; Version: //p')"#;
    let assemble = r#"spirv-as --target-env "spv$v" -o "$2" -"#;
    format!("{version}; spirv-dis --raw-id \"$1\" | sed '{edit}' | {assemble}")
}

/// A file of this repository, by its path from `harness/tests/cli`.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cli")
        .join(path)
}

/// One field of each object in a list.
#[track_caller]
pub fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    let rows = list.as_array().unwrap().iter();
    rows.map(|row| &row[field]).collect()
}
