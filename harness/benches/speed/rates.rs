//! Modules per CPU-second, each beside its baseline.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::Result;
use crate::measure::{own_seconds, spvtrip, timed, timed_apart, tool};

const MLIR: [&str; 2] = ["mlir-translate-22", "mlir-translate"];
const MARKER: &str = "NEXT_MODULE";
/// A run takes a fifth of a second, which a busy host can double. Each tool's best counts.
const TRANSLATE_ROUNDS: usize = 5;

fn row(what: &str, ours: f64, baseline: &str, theirs: f64) {
    println!(
        "- {what}: {ours:.0} per CPU-second; {baseline}: {theirs:.1}; ratio {:.2}",
        ours / theirs
    );
}

/// The files, and the CPU-seconds that writing them took.
fn generated(count: usize, format: &str, folder: &Path) -> Result<(Vec<PathBuf>, f64)> {
    let flags = [
        "generate",
        "--seed",
        "1",
        "--count",
        &count.to_string(),
        "--format",
        format,
        // The linked validator, which is the baseline, refuses graphs.
        "--without",
        "capability:GraphARM",
        "--out",
    ];
    let (_, seconds) = timed(spvtrip().args(flags).arg(folder))?;
    let mut files: Vec<PathBuf> = fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    files.sort();
    if files.len() != count {
        return Err("generate did not write every module".into());
    }
    Ok((files, seconds))
}

struct Campaign {
    /// Round trips compared.
    compared: f64,
    cases: f64,
    cpu_seconds: f64,
    /// Of the CPU time, what was not spent in a tool or a worker.
    own_share: f64,
    seconds: f64,
}

impl Campaign {
    fn run(flags: &str) -> Result<Self> {
        Self::run_by(spvtrip(), flags)
    }

    fn run_by(mut program: Command, flags: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let started = Instant::now();
        let line = format!("run --seed 1 --gpu off --no-reduce --json {flags} --out");
        let (stdout, cpu_seconds, own_share) =
            timed_apart(program.args(line.split(' ')).arg(folder.path()))?;
        let summary: Value = serde_json::from_slice(&stdout)?;
        let count = |key: &str| summary[key].as_f64().ok_or("the summary has no count");
        Ok(Self {
            compared: count("compared")?,
            cases: count("cases")?,
            cpu_seconds,
            own_share,
            seconds: started.elapsed().as_secs_f64(),
        })
    }

    fn rate(&self) -> f64 {
        self.compared / self.cpu_seconds
    }
}

/// How many of these binaries the validator takes in a CPU-second.
fn validation_rate(files: &[PathBuf]) -> Result<f64> {
    let before = own_seconds()?;
    for file in files {
        let bytes = fs::read(file)?;
        let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        spvtrip_oracles::validator::environment_of(&Vec::from_iter(words))?;
    }
    Ok(files.len() as f64 / (own_seconds()? - before))
}

pub fn generate() -> Result {
    let folder = tempfile::tempdir()?;
    let (files, seconds) = generated(3000, "spv", folder.path())?;
    row(
        "generated and written",
        files.len() as f64 / seconds,
        "validated",
        validation_rate(&files[..300])?,
    );
    Ok(())
}

/// Both tools are given the same modules: those that MLIR takes both ways.
pub fn translate() -> Result {
    let (mlir, folder) = (tool(&MLIR)?, tempfile::tempdir()?);
    let files = passing_mlir(150, "mlir", folder.path())?;
    let chunks = files
        .iter()
        .map(fs::read)
        .collect::<std::io::Result<Vec<_>>>()?;
    // Repeated, so that the launch hardly counts.
    let chunks: Vec<Vec<u8>> = chunks.iter().cycle().take(600).cloned().collect();
    let mut input = chunks.join(MARKER.as_bytes());
    for direction in ["--serialize-spirv", "--deserialize-spirv"] {
        let path = folder.path().join("batch");
        fs::write(&path, &input)?;
        let markers = [
            format!("--split-input-file={MARKER}"),
            format!("--output-split-marker={MARKER}"),
        ];
        let run = |command: &mut Command| -> Result<(Vec<u8>, f64)> {
            let (output, seconds) = timed(
                command
                    .args([direction, "--no-implicit-module"])
                    .args(&markers)
                    .arg(&path),
            )?;
            if !output.status.success() {
                return Err(format!("{command:?} failed").into());
            }
            Ok((output.stdout, chunks.len() as f64 / seconds))
        };
        let (mut ours, mut theirs, mut output) = (0.0_f64, 0.0_f64, Vec::new());
        for _ in 0..TRANSLATE_ROUNDS {
            ours = ours.max(run(spvtrip().arg("translate"))?.1);
            let (written, rate) = run(&mut Command::new(&mlir))?;
            (theirs, output) = (theirs.max(rate), written);
        }
        row(direction, ours, "mlir-translate", theirs);
        input = without_newlines_after_markers(&output);
    }
    Ok(())
}

fn without_newlines_after_markers(output: &[u8]) -> Vec<u8> {
    let (mut input, mut start) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(output, &format!("{MARKER}\n")) {
        input.extend_from_slice(&output[start..at + MARKER.len()]);
        start = at + MARKER.len() + 1;
    }
    [&input, &output[start..]].concat()
}

pub fn mlir_campaign() -> Result {
    const SCRIPT: &str = r#"for file; do
        "$0" --no-implicit-module --deserialize-spirv "$file" -o "$file.mlir" &&
        "$0" --no-implicit-module --serialize-spirv "$file.mlir" -o "$file.out" && spirv-val "$file.out"; done"#;
    let (mlir, folder) = (tool(&MLIR)?, tempfile::tempdir()?);
    let sample = passing_mlir(60, "spv", folder.path())?;
    let (_, scripted) = timed(
        Command::new("sh")
            .args(["-c", SCRIPT])
            .arg(mlir)
            .args(&sample),
    )?;
    let campaign = Campaign::run("--target mlir --cases 4000 --jobs 1")?;
    row(
        "round trips on MLIR",
        campaign.rate(),
        "a script",
        sample.len() as f64 / scripted,
    );
    // A round trip has two binaries to validate, or three if it starts from text.
    let validator_share = 2.0 * campaign.rate() / validation_rate(&sample)?;
    println!(
        "- of its CPU time, MLIR: {:.0}%; the validator, at two runs a case: {:.0}%; spvtrip's own code: {:.0}%",
        100.0 * (1.0 - campaign.own_share),
        100.0 * validator_share,
        100.0 * (campaign.own_share - validator_share),
    );
    Ok(())
}

/// Those of `count` generated files that MLIR takes both ways.
fn passing_mlir(count: usize, format: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let (files, _) = generated(count, format, folder)?;
    let verdicts = spvtrip()
        .args(["check", "--target", "mlir", "--gpu", "off", "--json"])
        .args(&files)
        .output()?;
    let lines = serde_json::Deserializer::from_slice(&verdicts.stdout)
        .into_iter::<Value>()
        .flatten();
    Ok(files
        .into_iter()
        .zip(lines)
        .filter(|(_, line)| line["verdict"] == "pass")
        .map(|(file, _)| file)
        .collect())
}

pub fn builtin_campaign() -> Result {
    let one_job = Campaign::run("--target builtin --cases 2000 --jobs 1")?;
    let large = Campaign::run("--target builtin --cases 200 --jobs 1 --size 3000")?;
    row(
        "cases on builtin",
        one_job.rate(),
        "at ten times the size",
        large.rate(),
    );
    let two_jobs = Campaign::run("--target builtin --cases 2000 --jobs 2")?;
    println!(
        "- two jobs against one, by the clock: {:.2}",
        one_job.seconds / two_jobs.seconds
    );
    Ok(())
}

/// Campaigns of this build beside those of the spvtrip that `SPVTRIP_BASELINE` names.
pub fn beside_another_build() -> Result {
    let Some(baseline) = std::env::var_os("SPVTRIP_BASELINE") else {
        println!("- not measured: SPVTRIP_BASELINE names no other build of spvtrip");
        return Ok(());
    };
    let targets = [
        ("builtin", 4000),
        ("spirt", 3000),
        ("naga", 3000),
        ("spirv-opt", 1500),
    ];
    for (target, cases) in targets {
        let flags = format!("--target {target} --cases {cases} --jobs 1");
        let [ours, theirs] = [spvtrip(), Command::new(&baseline)]
            .map(|program| Campaign::run_by(program, &flags).map(|it| it.cases / it.cpu_seconds));
        row(
            &format!("cases on {target}"),
            ours?,
            "the baseline",
            theirs?,
        );
    }
    Ok(())
}
