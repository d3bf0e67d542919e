//! A campaign with every case on the GPU, beside the driver compiling such programs and nothing else.
//!
//! Both use every core and go by the clock. The campaign's time includes its start and each crash of the driver.

use std::fs;
use std::num::NonZero;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;
use spvtrip_oracles::execution::Interpreter;
use spvtrip_oracles::gpu::Gpu;

use crate::Result;
use crate::measure::spvtrip;

const PROGRAMS: [&str; 4] = ["--seed", "1", "--without", "non-executable"];
const SAMPLE_PER_CORE: usize = 100;
const CAMPAIGN: &str = "run --target builtin --gpu all --time 60s --no-reduce --json";

pub fn run() -> Result {
    let (gpu, folder) = (Gpu::open(None)?, tempfile::tempdir()?);
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let sample = sound_programs(cores * SAMPLE_PER_CORE, &folder.path().join("sample"))?;
    let compiled = compiled_per_second(&gpu, &sample, cores)?;

    let started = Instant::now();
    let output = spvtrip()
        .args(CAMPAIGN.split(' '))
        .args(PROGRAMS)
        .arg("--out")
        .arg(folder.path().join("campaign"))
        .output()?;
    let seconds = started.elapsed().as_secs_f64();
    let summary: Value = serde_json::from_slice(&output.stdout)?;
    let executed = summary["gpu_executed"]
        .as_f64()
        .ok_or("the summary has no count")?
        / seconds;
    println!(
        "- run on {}, with {cores} cores: {executed:.0} programs a second; the driver alone: {compiled:.0}; ratio {:.2}",
        gpu.name(),
        executed / compiled
    );
    Ok(())
}

/// Those of `count` programs that the driver gets right, so that none crashes it in this process.
fn sound_programs(count: usize, folder: &Path) -> Result<Vec<Vec<u32>>> {
    spvtrip()
        .args(["generate", "--count", &count.to_string()])
        .args(PROGRAMS)
        .arg("--out")
        .arg(folder)
        .output()?;
    let verdicts = spvtrip()
        .args(["check", "--target", "driver", "--json"])
        .arg(folder)
        .output()?;
    let mut programs = Vec::new();
    for line in serde_json::Deserializer::from_slice(&verdicts.stdout).into_iter::<Value>() {
        let line = line?;
        if let (Some(file), Some("pass")) = (line["file"].as_str(), line["verdict"].as_str()) {
            let bytes = fs::read(file)?;
            let words = bytes.as_chunks().0.iter().copied();
            programs.push(words.map(u32::from_le_bytes).collect());
        }
    }
    if programs.is_empty() {
        return Err("the driver passed no program".into());
    }
    Ok(programs)
}

/// Counts only the time inside the driver, while every core is compiling.
fn compiled_per_second(gpu: &Gpu, programs: &[Vec<u32>], cores: usize) -> Result<f64> {
    let compile_all = |share: &[Vec<u32>]| -> std::result::Result<Duration, String> {
        let mut total = Duration::ZERO;
        for words in share {
            let all = Interpreter::new(words).and_then(|it| it.device_inputs(0));
            for mut inputs in all.map_err(|stop| stop.to_string())? {
                inputs.subgroup_size = inputs.subgroup_size.and(gpu.subgroup_size());
                total += (gpu.compile_time(words, &inputs)).map_err(|error| error.to_string())?;
            }
        }
        Ok(total)
    };
    let total: std::result::Result<Duration, String> = std::thread::scope(|scope| {
        let threads: Vec<_> = programs
            .chunks(programs.len().div_ceil(cores))
            .map(|share| scope.spawn(move || compile_all(share)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| "a thread panicked".to_owned())?)
            .sum()
    });
    Ok((cores * programs.len()) as f64 / total?.as_secs_f64())
}
