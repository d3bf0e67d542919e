//! MLIR's conversion of SPIR-V to LLVM IR, run by `lli` and held to the interpreter's results.
//!
//! The conversion knows no runtime arrays and no invocations. So each runtime array is given a
//! length, and a module must have one invocation and no built-ins.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use rspirv::spirv::{ExecutionMode, Op};
use spvtrip_dialect::binary::{HEADER_WORDS, instructions};
use spvtrip_dialect::builder::{BuildError, Builder};
use spvtrip_dialect::ir::{Attr, StorageClass, Type, Value};
use spvtrip_dialect::{self as dialect, OpKind, Syntax};
use spvtrip_oracles::execution::{Inputs, interpret};

use super::batch::{Batch, ONE_THREAD};
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::model::{Expectation, Fault, Identity, Module, Reference, Stage};
use crate::targets::lli::{Lli, ran, runs_of};
use crate::targets::llvm::Program;
use crate::tool::{Adapter, Build, Edge, Enough, Form, Job, Outcome, Tool, Wording, one_by_one};

pub(crate) const NAME: &str = "mlir-llvm";
const OLDEST_MAJOR: u32 = 22;
const CONVERT: [&str; 3] = [
    "--convert-spirv-to-llvm",
    "--reconcile-unrealized-casts",
    ONE_THREAD,
];
const TRANSLATE: [&str; 2] = ["--mlir-to-llvmir", ONE_THREAD];
const NO_PATTERN: &str = "failed to legalize";
const ENTRY: &str = "spvtrip.run";

pub(crate) fn open(runner: &Runner) -> Result<Tool> {
    let opt = Program::newest("mlir-opt", OLDEST_MAJOR, runner)?;
    let translate = Program::newest("mlir-translate", OLDEST_MAJOR, runner)?;
    let lli = Lli::newest(runner)?;
    let build = Build::of([&opt, &translate, &lli.0].map(|it| it.path.clone()));
    let source = |extension: &str| Form::Source(extension.to_owned());
    let lowering = |program, flags: &[&str], extension| {
        Edge::new(
            Stage::Translate,
            source(extension),
            Lowering(Batch::new(program, flags, true)),
        )
    };
    let edges = vec![
        Edge::new(Stage::Translate, source("mlir"), Prepare)
            .named("source")
            .trusted(),
        Edge {
            reader: Some(Box::new(Batch::new(&opt, [ONE_THREAD], true))),
            ..lowering(&opt, &CONVERT, "mlir").named("convert-spirv-to-llvm")
        },
        lowering(&translate, &TRANSLATE, "ll")
            .named("mlir-to-llvmir")
            .trusted(),
        Edge::new(Stage::Translate, Form::Results, Run(lli)).trusted(),
    ];
    Ok(Tool {
        build,
        conventions: super::conventions(),
        ..Tool::new(
            Identity::new(NAME, &opt.version),
            Expectation::Behaviour,
            edges,
        )
    })
}

fn is_plain(inputs: &Inputs) -> bool {
    inputs.is_plain_dispatch() && inputs.workgroups == [1; 3] && inputs.specialization.is_empty()
}

/// Writes a binary as text that the conversion can take.
struct Prepare;

impl Adapter for Prepare {
    fn run(&self, jobs: &[Job], enough: Enough, _: &mut Runner) -> Result<Vec<Outcome>> {
        one_by_one(jobs, enough, |job| {
            Ok(job
                .reference
                .map_or(Outcome::NotRun, |it| source_of(it).unwrap_or_else(|it| it)))
        })
    }
}

fn source_of(reference: &Reference) -> Result<Outcome, Outcome> {
    let unsupported = |why: &dyn ToString| Wording::plain().unsupported(&why.to_string());
    let mut runs = reference.executor_runs();
    runs.retain(|(inputs, _)| is_plain(inputs));
    let inputs = Vec::from_iter(runs.iter().map(|&(inputs, _)| inputs));
    let lengths = inputs
        .iter()
        .flat_map(|it| &it.buffers)
        .map(|it| it.words.len());
    let length = lengths.max().ok_or(Outcome::Ran(Vec::new()))?;
    let words = without_debug(reference.words());
    let mut module = dialect::deserialize(&words).map_err(|it| unsupported(&it))?;
    construct_by_inserting(&mut module).map_err(|it| unsupported(&it))?;
    check_interface(&module, &inputs).map_err(|it| unsupported(&it))?;
    let text = dialect::print(&module, Syntax::Mlir22).map_err(|it| unsupported(&it))?;
    let source = text.replace("!spirv.rtarray<", &format!("!spirv.array<{length} x "));
    // The conversion refuses a decorated struct, and a buffer is a `Block` without saying so.
    let source = Module::Text(source.replace("), Block>", ")>"));
    // MLIR is not to blame for what our deserializer, or the fixed lengths, changed.
    let is_faithful = source.to_words().is_ok_and(|words| {
        runs.iter().all(|(inputs, expected)| {
            interpret(&words, inputs)
                .is_ok_and(|actual| expected.first_difference(&actual).is_none())
        })
    });
    Ok(match is_faithful {
        true => Outcome::Produced(source),
        false => Outcome::Inconclusive(
            "the text for MLIR computes something else than the module".to_owned(),
        ),
    })
}

/// One of MLIR's two programs on the way to LLVM IR.
struct Lowering(Batch);

impl Adapter for Lowering {
    fn run(&self, jobs: &[Job], enough: Enough, runner: &mut Runner) -> Result<Vec<Outcome>> {
        let classified = |outcome: Outcome| match (outcome.refusal().cloned(), outcome) {
            (Some(refusal), _) if shows_ill_formed_output(&refusal) => refusal.unverified().into(),
            (Some(mut refusal), _) => {
                // The op that has no pattern is worth counting by its name.
                if refusal.detail.starts_with(NO_PATTERN) {
                    refusal.signature.clone_from(&refusal.detail);
                }
                Outcome::Unsupported(Box::new(refusal))
            }
            (None, Outcome::Produced(Module::Text(text))) => {
                Outcome::Produced(Module::Text(unnested(&text)))
            }
            (None, other) => other,
        };
        // LLVM's own verifier does not say "error", and its first line is the message.
        let reworded = |outcome: Outcome| match outcome.refusal().map(|it| &it.diagnostic) {
            Some(text) if !text.is_empty() && !text.contains("error: ") => Wording::mlir()
                .rejection(&format!("error: {text}"))
                .unverified()
                .into(),
            _ => outcome,
        };
        let outcomes = self.0.run(jobs, enough, runner)?.into_iter();
        Ok(outcomes.map(reworded).map(classified).collect())
    }
}

struct Run(Lli);

impl Adapter for Run {
    fn run(&self, jobs: &[Job], enough: Enough, runner: &mut Runner) -> Result<Vec<Outcome>> {
        one_by_one(jobs, enough, |job| {
            let runs = runs_of(job, is_plain);
            let inputs = Vec::from_iter(runs.iter().flatten().copied());
            let ir = with_driver(&String::from_utf8_lossy(&job.module.to_bytes()), &inputs);
            Ok(match self.0.launch(&ir, ENTRY, &inputs, runner)? {
                Ok(outputs) => ran(&runs, &mut outputs.into_iter()),
                Err(fault) => Outcome::Inconclusive(format!(
                    "lli cannot run MLIR's output: {}",
                    fault.signature
                )),
            })
        })
    }
}

/// Whether LLVM's side refuses what the conversion made. Any other refusal, such as "failed to
/// legalize", says that something is missing.
fn shows_ill_formed_output(refusal: &Fault) -> bool {
    let line = &refusal.detail;
    let is_of_llvm = refusal.diagnostic.lines().any(|line| {
        let op = line
            .split_once("see current operation: ")
            .and_then(|(_, op)| op.split('"').nth(1));
        op.is_some_and(|name| name.starts_with("llvm."))
    });
    let is_of_any_op = line.ends_with("does not dominate this use");
    is_of_any_op
        || is_of_llvm
            && !line.starts_with(NO_PATTERN)
            && !Wording::mlir().admits_missing_feature(line)
}

/// Names would become symbols, and could clash with those of the C library.
fn without_debug(words: &[u32]) -> Vec<u32> {
    use Op::*;
    let debug = [
        Name,
        MemberName,
        Line,
        NoLine,
        Source,
        SourceContinued,
        SourceExtension,
        ModuleProcessed,
    ];
    let kept = instructions(words).filter(|it| !it.op().is_some_and(|op| debug.contains(&op)));
    let rest = kept.flat_map(|it| &words[it.range()]);
    words
        .iter()
        .take(HEADER_WORDS)
        .chain(rest)
        .copied()
        .collect()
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

fn check_interface(module: &dialect::Module, runs: &[&Inputs]) -> Result<(), &'static str> {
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
        .all(|inputs| single.contains(&*inputs.entry_point));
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
