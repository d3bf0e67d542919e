//! MLIR's conversion of SPIR-V to LLVM IR, run by `lli` and held to the interpreter's results.
//!
//! The conversion knows no runtime arrays and no invocations. So each runtime array is given a
//! length, and a module must have one invocation and no built-ins.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use rspirv::spirv::{ExecutionMode, Op};
use spvtrip_dialect::builder::{BuildError, Builder};
use spvtrip_dialect::ir::{Attr, StorageClass, Type, Value};
use spvtrip_dialect::{self as dialect, OpKind, Syntax};
use spvtrip_oracles::execution::{Inputs, Outputs, interpret};

use super::mlir_batch::Batch;
use super::{Executor, Identity, Step};
use crate::diagnostics::{admits_missing_feature, headline, one_line, signature};
use crate::error::Result;
use crate::gpu;
use crate::judge::Reference;
use crate::lli::{Lli, newest_program};
use crate::module::Module;
use crate::process::Runner;
use crate::verdict::{Kind, Stage, Verdict};

pub(super) const NAME: &str = "mlir-llvm";
const OLDEST_MAJOR: u32 = 22;
/// Threads that crash together garble each other's stacks.
const ONE_THREAD: &str = "--mlir-disable-threading";
const CONVERT: [&str; 3] = [
    "--convert-spirv-to-llvm",
    "--reconcile-unrealized-casts",
    ONE_THREAD,
];
const TRANSLATE: [&str; 2] = ["--mlir-to-llvmir", ONE_THREAD];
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

    /// A crash that shows with no conversion too is the parser's or the verifier's.
    fn acquit(&self, cases: &mut [Progress], runner: &Runner) -> Result<()> {
        let (crashed, texts): (Vec<_>, Vec<_>) = (cases.iter_mut())
            .filter_map(|case| {
                let failure = case.as_ref().err()?.failure();
                let crash = failure.filter(|it| it.kind == Kind::Crash)?;
                let text = Module::Text(crash.intermediate.clone()?);
                Some((case, text))
            })
            .unzip();
        let steps = steps_of(&self.opt, &[ONE_THREAD], &Vec::from_iter(&texts), runner)?;
        for (case, step) in crashed.into_iter().zip(steps) {
            if let Some(fault) = step.fault() {
                let why = format!("it fails with no conversion too: {}", fault.detail);
                *case = Err(Verdict::Inconclusive(why));
            }
        }
        Ok(())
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
        let words = without_debug(&reference.words);
        let mut module = dialect::deserialize(&words).map_err(unsupported)?;
        construct_by_inserting(&mut module).map_err(unsupported)?;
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
        let step = match step {
            Step::Refused { stderr } if shows_ill_formed_output(&stderr) => {
                Step::Unverified { stderr }
            }
            // LLVM's own verifier does not say "error".
            Step::Refused { stderr } if !stderr.is_empty() && !stderr.contains("error: ") => {
                let stderr = format!("error: {stderr}");
                Step::Unverified { stderr }
            }
            step => step,
        };
        match step {
            Step::Produced(Module::Text(text)) => Ok(Case {
                latest: Module::Text(unnested(&text)),
                ..self
            }),
            Step::Refused { stderr } => Err(unsupported(headline(&stderr))),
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
    let is_of_any_op = line.ends_with("does not dominate this use");
    is_of_any_op || is_of_llvm && !line.starts_with(NO_PATTERN) && !admits_missing_feature(&line)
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

/// Without `CompositeConstruct`, which has no pattern, there would be no vectors to convert.
fn construct_by_inserting(module: &mut dialect::Module) -> Result<(), BuildError> {
    for function in module.body.clone() {
        let mut replaced = HashMap::new();
        let owners = module.walk(&[function]).into_iter();
        let blocks: Vec<_> = owners.flat_map(|id| module[id].region.clone()).collect();
        for block in blocks {
            for id in std::mem::take(&mut module[block].ops) {
                if module[id].kind == OpKind::CompositeConstruct {
                    let (parts, old) = (module[id].operands.clone(), module[id].results[0]);
                    let ty = module.type_of(old);
                    replaced.insert(old, inserted(Builder::at_end(module, block), ty, &parts)?);
                } else {
                    module[block].ops.push(id);
                }
            }
        }
        module.map_uses(function, |value| *replaced.get(&value).unwrap_or(&value));
    }
    Ok(())
}

fn inserted(mut builder: Builder, ty: Type, parts: &[Value]) -> Result<Value, BuildError> {
    let at = |index| [("indices", Attr::words([index]))];
    let mut elements = Vec::new();
    for &part in parts {
        let module = builder.module();
        let (types, part_type) = (&module.types, module.type_of(part));
        if types.is_vector(ty) && types.is_vector(part_type) {
            for lane in 0..types.lanes(part_type) {
                elements.push(builder.value(OpKind::CompositeExtract, [part], at(lane))?);
            }
        } else {
            elements.push(part);
        }
    }
    let mut whole = builder.op(OpKind::Undef).results([ty]).value()?;
    for (element, index) in elements.into_iter().zip(0..) {
        whole = builder.value(OpKind::CompositeInsert, [element, whole], at(index))?;
    }
    Ok(whole)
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

fn steps_of(
    program: &Path,
    flags: &[&str],
    texts: &[&Module],
    runner: &Runner,
) -> Result<Vec<Step>> {
    let batch = Batch {
        program,
        flags,
        gives_text: true,
        can_split: true,
        symbolize: false,
    };
    batch.run(texts, &|_| false, runner)
}

/// Sends the cases that are still going through one tool.
fn through<'a>(
    program: &Path,
    flags: &[&str],
    cases: Vec<Progress<'a>>,
    runner: &Runner,
) -> Result<Vec<Progress<'a>>> {
    let texts: Vec<&Module> = cases.iter().flatten().map(|case| &case.latest).collect();
    let mut steps = steps_of(program, flags, &texts, runner)?.into_iter();
    let advance = |case: Progress<'a>| case?.after(steps.next().unwrap_or(Step::NotRun));
    Ok(cases.into_iter().map(advance).collect())
}

impl Executor for MlirLlvm {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn verdicts(&self, references: &[&Reference], runner: &mut Runner) -> Result<Vec<Verdict>> {
        let cases = references
            .iter()
            .map(|reference| Case::of(reference))
            .collect();
        let mut converted = through(&self.opt, &CONVERT, cases, runner)?;
        self.acquit(&mut converted, runner)?;
        let translated = through(&self.translate, &TRANSLATE, converted, runner)?;
        let verdict = |case: Progress| case.map_or_else(Ok, |case| self.judge(&case, runner));
        translated.into_iter().map(verdict).collect()
    }
}
