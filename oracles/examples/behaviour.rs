//! Measures what the behaviour oracle can tell about a folder of shaders.
//!
//! `behaviour SHADERS` breaks each shader in four ways, and counts the mutants that are found.
//! `behaviour SHADERS OUTPUTS [ALLOWANCE]...` judges what a tool made of them: `OUTPUTS` holds a
//! binary at the same relative path for each. Every case that is not as hoped gets a line.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rspirv::spirv::{Decoration, Op};
use spvtrip_oracles::assembly::assemble;
use spvtrip_oracles::behaviour::{Allowances, Baseline, Effort, Refinement, same_interface};
use spvtrip_oracles::validator::environment_of;

/// Changes one instruction, or empties it.
type Mutation = fn(&mut Vec<u32>);

const MUTATIONS: [(&str, Mutation); 4] = [
    ("stores deleted", |words| {
        if has_opcode(words, Op::Store) {
            words.clear();
        }
    }),
    ("sums to differences", |words| {
        replace(words, [(Op::FAdd, Op::FSub), (Op::IAdd, Op::ISub)])
    }),
    ("products to sums", |words| {
        replace(words, [(Op::FMul, Op::FAdd), (Op::IMul, Op::IAdd)])
    }),
    ("locations moved", |words| {
        if has_opcode(words, Op::Decorate) && words[2] == Decoration::Location as u32 {
            words[3] += 1;
        }
    }),
];

fn has_opcode(instruction: &[u32], op: Op) -> bool {
    instruction[0] & 0xffff == op as u32
}

fn replace(instruction: &mut [u32], pairs: [(Op, Op); 2]) {
    if let Some((_, new)) = pairs
        .into_iter()
        .find(|(old, _)| has_opcode(instruction, *old))
    {
        instruction[0] = instruction[0] & !0xffff | new as u32;
    }
}

/// `words` must be valid.
fn mutate(words: &[u32], mutation: Mutation) -> Vec<u32> {
    let (header, mut rest) = words.split_at(5);
    let mut mutant = header.to_vec();
    while let Some(first) = rest.first() {
        let mut instruction = rest
            .split_off(..(first >> 16) as usize)
            .unwrap_or_default()
            .to_vec();
        mutation(&mut instruction);
        mutant.extend(instruction);
    }
    mutant
}

fn files(folder: &Path, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        match entry?.path() {
            path if path.is_dir() => files(&path, found)?,
            path if path
                .extension()
                .is_some_and(|it| it == "spv" || it == "spvasm") =>
            {
                found.push(path)
            }
            _ => {}
        }
    }
    Ok(())
}

/// A binary or its text, if it is valid.
fn read(path: &Path) -> Option<Vec<u32>> {
    let bytes = std::fs::read(path).ok()?;
    let words = match bytes.starts_with(&rspirv::spirv::MAGIC_NUMBER.to_le_bytes()) {
        true => bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect(),
        false => assemble(str::from_utf8(&bytes).ok()?).ok()?,
    };
    environment_of(&words).is_ok().then_some(words)
}

/// The verdict and its detail.
fn judge(baseline: &Baseline, output: &[u32], allowances: &Allowances) -> (&'static str, String) {
    if let Err(difference) = same_interface(baseline.words(), output, allowances) {
        return ("found", difference.to_string());
    }
    match baseline.refined_by_with(output, Effort::Full, allowances) {
        Refinement::Holds { compared } => ("passed", format!("{compared} compared")),
        Refinement::Broken(counterexample) => ("found", counterexample.breach.to_string()),
        Refinement::Unknown(reason) => ("inconclusive", reason.to_string()),
    }
}

fn allowances(names: &[String]) -> Result<Allowances, serde::de::value::Error> {
    let fields = names.iter().map(|name| (name.as_str(), true));
    serde::Deserialize::deserialize(serde::de::value::MapDeserializer::new(fields))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let shaders = Path::new(
        arguments
            .first()
            .ok_or("usage: behaviour SHADERS [OUTPUTS [ALLOWANCE]...]")?,
    );
    let allowances = allowances(arguments.get(2..).unwrap_or_default())?;
    let (mut paths, started) = (Vec::new(), Instant::now());
    files(shaders, &mut paths)?;
    paths.sort();
    let mut counts = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for path in &paths {
        let (name, words) = (path.strip_prefix(shaders)?, read(path));
        let Some(baseline) = words.as_deref().map(Baseline::new) else {
            *counts
                .entry("shaders")
                .or_default()
                .entry("invalid")
                .or_default() += 1;
            continue;
        };
        let mutants = MUTATIONS
            .iter()
            .map(|&(kind, mutation)| (kind, mutate(baseline.words(), mutation)));
        let (hoped, cases): (_, Vec<_>) = match arguments.get(1) {
            Some(outputs) => (
                "passed",
                vec![("outputs", read(&Path::new(outputs).join(name)))],
            ),
            None => (
                "found",
                mutants
                    .filter(|it| it.1 != baseline.words())
                    .map(|it| (it.0, Some(it.1)))
                    .collect(),
            ),
        };
        for (kind, output) in cases {
            let missing = ("missing or invalid", String::new());
            let (verdict, detail) = output.map_or(missing, |it| judge(&baseline, &it, &allowances));
            *counts.entry(kind).or_default().entry(verdict).or_default() += 1;
            if verdict != hoped && !detail.is_empty() {
                println!("{kind}\t{name:?}\t{verdict}\t{detail}");
            }
        }
    }
    for (kind, verdicts) in counts {
        let total: usize = verdicts.values().sum();
        let share = |(verdict, &count): (&&str, &usize)| {
            format!(
                "{count} {verdict} ({:.1}%)",
                100.0 * count as f64 / total as f64
            )
        };
        println!(
            "{kind}: {}",
            verdicts.iter().map(share).collect::<Vec<_>>().join(", ")
        );
    }
    println!("{} files in {:.1?}", paths.len(), started.elapsed());
    Ok(())
}
