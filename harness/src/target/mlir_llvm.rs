//! MLIR's conversion of SPIR-V to LLVM IR, run by `lli` and held to the interpreter's results.
//!
//! The conversion knows no runtime arrays and no invocations. So each runtime array is given a
//! length, and a module must have one invocation and no built-ins.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use rspirv::spirv::{ExecutionMode, Op};
use spvtrip_dialect::ir::{Attr, StorageClass};
use spvtrip_dialect::{self as dialect, OpKind, Syntax};
use spvtrip_oracles::execution::{Inputs, Outputs, interpret};

use super::mlir_batch::Batch;
use super::{Enough, Expectation, Identity, Route, Step, Tool};
use crate::diagnostics::{admits_missing_feature, headline, one_line, signature};
use crate::error::Result;
use crate::gpu;
use crate::judge::Reference;
use crate::lli::{Lli, newest_program};
use crate::module::Module;
use crate::process::Runner;
use crate::verdict::{Stage, Verdict};

pub(super) const NAME: &str = "mlir-llvm";
const OLDEST_MAJOR: u32 = 22;
const CONVERT: [&str; 2] = ["--convert-spirv-to-llvm", "--reconcile-unrealized-casts"];
const TRANSLATE: [&str; 1] = ["--mlir-to-llvmir"];
const NO_PATTERN: &str = "failed to legalize";
const ENTRY: &str = "spvtrip.run";
const HEADER_WORDS: usize = 5;

pub(super) struct MlirLlvm {
    identity: Identity,
    opt: PathBuf,
    translate: PathBuf,
    lli: Lli,
}

/// A module on its way through the tools.
struct Case<'a> {
    words: &'a [u32],
    runs: Vec<(&'a Inputs, &'a Outputs)>,
    /// What `mlir-opt` is given.
    source: String,
    /// What the last tool made of it.
    latest: Module,
}

/// A case that goes on, or its verdict.
type Progress<'a> = Result<Case<'a>, Verdict>;

fn unsupported(why: impl ToString) -> Verdict {
    let detail = one_line(&why.to_string());
    Verdict::Unsupported {
        // The op that has no pattern is worth counting by its name.
        signature: if detail.starts_with(NO_PATTERN) {
            detail.clone()
        } else {
            signature(&detail)
        },
        detail,
    }
}

impl MlirLlvm {
    pub(super) fn open(runner: &Runner) -> Result<Self> {
        let (opt, version) = newest_program("mlir-opt", OLDEST_MAJOR, runner)?;
        Ok(Self {
            identity: Identity::new(NAME, &version),
            opt,
            translate: newest_program("mlir-translate", OLDEST_MAJOR, runner)?.0,
            lli: Lli::open(runner)?,
        })
    }

    fn judge(&self, case: &Case, runner: &Runner) -> Result<Verdict> {
        let inputs: Vec<&Inputs> = case.runs.iter().map(|&(inputs, _)| inputs).collect();
        let ir = with_driver(&String::from_utf8_lossy(&case.latest.to_bytes()), &inputs);
        let outputs = match self.lli.launch(&ir, ENTRY, &inputs, runner)? {
            Ok(outputs) => outputs,
            Err(step) => {
                let why = step
                    .fault()
                    .map(|fault| fault.signature)
                    .unwrap_or_default();
                return Ok(Verdict::Inconclusive(format!(
                    "lli cannot run MLIR's output: {why}"
                )));
            }
        };
        Ok(
            match gpu::verdict_of_outputs(case.words, &case.runs, &outputs) {
                Verdict::Finding(_) if !case.source_is_faithful() => Verdict::Inconclusive(
                    "the text for MLIR computes something else than the module".to_owned(),
                ),
                verdict => case.with_source(verdict),
            },
        )
    }
}

impl<'a> Case<'a> {
    fn of(reference: &'a Reference) -> Progress<'a> {
        let mut runs = gpu::runs_of(reference);
        runs.retain(|(inputs, _)| inputs.workgroups == [1; 3] && inputs.specialization.is_empty());
        let buffers = runs.iter().flat_map(|(inputs, _)| &inputs.buffers);
        let length = buffers.map(|buffer| buffer.words.len()).max();
        let length = length.ok_or_else(gpu::no_defined_run)?;
        let module = dialect::deserialize(&without_debug(&reference.words)).map_err(unsupported)?;
        check_interface(&module, &runs).map_err(unsupported)?;
        let text = dialect::print(&module, Syntax::Mlir22).map_err(unsupported)?;
        let source = text.replace("!spirv.rtarray<", &format!("!spirv.array<{length} x "));
        // The conversion refuses a decorated struct, and a buffer is a `Block` without saying so.
        let source = source.replace("), Block>", ")>");
        Ok(Case {
            words: &reference.words,
            runs,
            latest: Module::Text(source.clone()),
            source,
        })
    }

    /// MLIR is not to blame for what our deserializer, or the fixed lengths, changed.
    fn source_is_faithful(&self) -> bool {
        Module::Text(self.source.clone())
            .to_words()
            .is_ok_and(|words| {
                self.runs.iter().all(|(inputs, expected)| {
                    interpret(&words, inputs)
                        .is_ok_and(|actual| expected.first_difference(&actual).is_none())
                })
            })
    }

    fn with_source(&self, mut verdict: Verdict) -> Verdict {
        if let Verdict::Finding(failure) = &mut verdict {
            failure.intermediate = Some(self.source.clone());
        }
        verdict
    }

    fn after(self, step: Step) -> Progress<'a> {
        match step {
            Step::Produced(Module::Text(text)) => Ok(Case {
                latest: Module::Text(unnested(&text)),
                ..self
            }),
            Step::Refused { stderr } if !shows_ill_formed_output(&stderr) => {
                Err(unsupported(headline(&stderr)))
            }
            step => Err(match step.fault() {
                Some(fault) => self.with_source(
                    fault
                        .at(Stage::Translate, &Module::Binary(self.words.to_vec()))
                        .into(),
                ),
                None => Verdict::Inconclusive("the target was not run".to_owned()),
            }),
        }
    }
}

/// Whether LLVM's side refuses what the conversion made. Any other refusal, such as "failed to
/// legalize", says that something is missing.
fn shows_ill_formed_output(stderr: &str) -> bool {
    let line = headline(stderr);
    let is_of_llvm = stderr.lines().any(|line| {
        let op = line
            .split_once("see current operation: ")
            .and_then(|(_, op)| op.split('"').nth(1));
        op.is_some_and(|name| name.starts_with("llvm."))
    });
    is_of_llvm && !line.starts_with(NO_PATTERN) && !admits_missing_feature(&line)
}

/// Names would become symbols, and could clash with those of the C library.
fn without_debug(words: &[u32]) -> Vec<u32> {
    use Op::*;
    let (header, mut rest) = words.split_at(HEADER_WORDS.min(words.len()));
    let mut kept = header.to_vec();
    while let Some(instruction) = rest
        .first()
        .and_then(|first| rest.split_off(..(first >> 16).max(1) as usize))
    {
        let op = Op::from_u32(instruction[0] & 0xffff);
        if !matches!(
            op,
            Some(
                Name | MemberName
                    | Line
                    | NoLine
                    | Source
                    | SourceContinued
                    | SourceExtension
                    | ModuleProcessed
            )
        ) {
            kept.extend(instruction);
        }
    }
    kept
}

fn check_interface(
    module: &dialect::Module,
    runs: &[(&Inputs, &Outputs)],
) -> Result<(), &'static str> {
    let (mut descriptors, mut single) = (BTreeSet::new(), BTreeSet::new());
    for op in module.body.iter().map(|&id| &module[id]) {
        let attribute = |name| op.attributes.get(name);
        let word = |name| attribute(name).and_then(Attr::as_word);
        let pointer = attribute("type").and_then(Attr::as_type);
        match (op.kind, pointer.and_then(|ty| module.types.pointee(ty))) {
            _ if attribute("built_in").is_some() => return Err("built-ins are not run"),
            (OpKind::GlobalVariable, Some((_, StorageClass::PUSH_CONSTANT))) => {
                return Err("push constants are not run");
            }
            (OpKind::GlobalVariable, Some((_, class))) if class.is_buffer() => {
                let is_new = descriptors.insert((word("descriptor_set"), word("binding")));
                is_new
                    .then_some(())
                    .ok_or("two variables of one descriptor are not run")?;
            }
            (OpKind::ExecutionMode, _)
                if word("execution_mode") == Some(ExecutionMode::LocalSize as u32) =>
            {
                let sizes = attribute("values").map_or(&[][..], Attr::items);
                if sizes.iter().all(|size| size.as_word() == Some(1)) {
                    single.extend(attribute("fn").and_then(Attr::as_symbol));
                }
            }
            _ => {}
        }
    }
    let is_single = runs
        .iter()
        .all(|(inputs, _)| single.contains(&*inputs.entry_point));
    is_single
        .then_some(())
        .ok_or("several invocations are not run")
}

/// `mlir-opt` leaves the converted module inside its own, where `mlir-translate` would not look.
fn unnested(text: &str) -> String {
    let inner = || {
        let (aliases, body) = text.split_once("module {\n  module")?;
        Some(format!(
            "{aliases}module{}",
            body.trim_end().strip_suffix('}')?
        ))
    };
    inner().unwrap_or_else(|| text.to_owned())
}

/// Gives the buffers storage, and adds [`ENTRY`], which runs each of `inputs`.
fn with_driver(ir: &str, inputs: &[&Inputs]) -> String {
    let buffers = || inputs.iter().flat_map(|inputs| &inputs.buffers);
    let length = buffers()
        .map(|buffer| buffer.words.len())
        .max()
        .unwrap_or(0);
    let storage = format!("global [{length} x i32] zeroinitializer, align 64");
    let (mut text, mut globals) = (String::new(), Vec::new());
    for line in ir.lines() {
        match line.split_once(" = external ") {
            Some((name, _)) if name.contains("_descriptor_set") => {
                globals.push(name);
                text += &format!("{name} = {storage}\n");
            }
            _ => text += &format!("{}\n", with_storage(line)),
        }
    }
    let mut body = String::new();
    for (run, inputs) in inputs.iter().enumerate() {
        let mut after = String::new();
        for (index, buffer) in inputs.buffers.iter().enumerate() {
            let (data, bytes) = (
                format!("@spvtrip.data{run}.{index}"),
                size_of_val(&buffer.words[..]),
            );
            let items: Vec<String> = buffer
                .words
                .iter()
                .map(|&word| format!("i32 {}", word as i32))
                .collect();
            text += &format!(
                "{data} = global [{} x i32] [{}]\n",
                items.len(),
                items.join(", ")
            );
            let suffix = format!("_descriptor_set{}_binding{}", buffer.set, buffer.binding);
            let global = globals
                .iter()
                .find(|name| name.trim_end_matches('"').ends_with(&suffix));
            let global = global.map_or(&*data, |name| name);
            let _ = writeln!(
                body,
                "  call ptr @memmove(ptr {global}, ptr {data}, i64 {bytes})"
            );
            let _ = writeln!(after, "  call i64 @write(i32 1, ptr {global}, i64 {bytes})");
        }
        let name: String = inputs
            .entry_point
            .bytes()
            .map(|byte| format!("\\{byte:02x}"))
            .collect();
        body += &format!("  call void @\"{name}\"()\n{after}");
    }
    text += "declare ptr @memmove(ptr, ptr, i64)\ndeclare i64 @write(i32, ptr, i64)\n";
    text + &format!("define i32 @{ENTRY}() {{\n{body}  ret i32 0\n}}\n")
}

/// Defines any other variable that is left to the host, such as workgroup memory.
fn with_storage(line: &str) -> String {
    match line.split_once(" = external global ") {
        Some((name, ty)) => format!("{name} = global {ty} zeroinitializer"),
        None => line.to_owned(),
    }
}

/// Sends the cases that are still going through one tool.
fn through<'a>(
    program: &Path,
    flags: &[&str],
    cases: Vec<Progress<'a>>,
    runner: &Runner,
) -> Result<Vec<Progress<'a>>> {
    let batch = Batch {
        program,
        flags,
        gives_text: true,
        can_split: true,
        symbolize: false,
    };
    let texts: Vec<&Module> = cases.iter().flatten().map(|case| &case.latest).collect();
    let mut steps = batch.run(&texts, &|_| false, runner)?.into_iter();
    let advance = |case: Progress<'a>| case?.after(steps.next().unwrap_or(Step::NotRun));
    Ok(cases.into_iter().map(advance).collect())
}

impl Tool for MlirLlvm {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn route(&self) -> Route {
        Route::Driver
    }

    fn expectation(&self) -> Expectation {
        Expectation::Behaviour
    }

    fn run(&self, _: Stage, inputs: &[&Module], _: Enough, _: &mut Runner) -> Result<Vec<Step>> {
        Ok(vec![Step::NotRun; inputs.len()])
    }

    fn execute(&self, references: &[&Reference], runner: &mut Runner) -> Result<Vec<Verdict>> {
        let cases = references
            .iter()
            .map(|reference| Case::of(reference))
            .collect();
        let converted = through(&self.opt, &CONVERT, cases, runner)?;
        let translated = through(&self.translate, &TRANSLATE, converted, runner)?;
        let verdict = |case: Progress| case.map_or_else(Ok, |case| self.judge(&case, runner));
        translated.into_iter().map(verdict).collect()
    }
}
