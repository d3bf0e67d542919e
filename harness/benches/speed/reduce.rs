//! `spvtrip reduce` beside `spirv-reduce`, on the same binaries from a short MLIR campaign.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex_lite::Regex;
use serde::Deserialize;
use spvtrip_oracles::assembly;

use crate::Result;
use crate::measure::{spvtrip, timed, tool};

const CASES: &str = "600";
/// `spirv-reduce` takes tens of CPU-seconds on each.
const MOST_PER_KIND: usize = 3;
/// The kinds that a script of MLIR's and Khronos's own programs can tell.
const KINDS: [&str; 3] = ["crash", "rejected", "invalid-output"];

#[derive(Deserialize)]
struct Summary {
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    kind: String,
    stage: String,
    reproducer: PathBuf,
}

struct Outcome {
    /// `None` if the reducer left no file.
    instructions: Option<usize>,
    seconds: f64,
}

struct Bench {
    mlir: PathBuf,
    spirv_reduce: PathBuf,
    folder: tempfile::TempDir,
}

pub fn run() -> Result {
    tool(&["spirv-val"])?;
    let bench = Bench {
        mlir: tool(&["mlir-translate-22", "mlir-translate"])?,
        spirv_reduce: tool(&["spirv-reduce"])?,
        folder: tempfile::tempdir()?,
    };
    let findings = bench.findings()?;
    println!("| Finding | Instructions | spvtrip | CPU s | spirv-reduce | CPU s | CPU ratio |");
    println!("|---|---|---|---|---|---|---|");
    let (mut our_total, mut their_total) = (0.0, 0.0);
    for kind in KINDS {
        let scripted = findings.iter().filter(|finding| finding.kind == kind);
        let scripted = scripted.filter_map(|finding| Some((finding, bench.pattern(finding)?)));
        for (finding, pattern) in scripted.take(MOST_PER_KIND) {
            let (ours, theirs) = (bench.ours(finding)?, bench.theirs(finding, &pattern)?);
            let show =
                |count: Option<usize>| count.map_or("no output".to_owned(), |n| n.to_string());
            println!(
                "| {kind}, {} | {} | {} | {:.2} | {} | {:.1} | {:.1} |",
                finding.stage,
                show(instructions(&finding.reproducer)),
                show(ours.instructions),
                ours.seconds,
                show(theirs.instructions),
                theirs.seconds,
                theirs.seconds / ours.seconds,
            );
            if theirs.instructions.is_some() {
                our_total += ours.seconds;
                their_total += theirs.seconds;
            }
        }
    }
    if our_total == 0.0 {
        return Err("the campaign found nothing that a script can tell".into());
    }
    println!(
        "| All that both reduced | | | {our_total:.2} | | {their_total:.1} | {:.1} |",
        their_total / our_total
    );
    Ok(())
}

fn instructions(binary: &Path) -> Option<usize> {
    let bytes = fs::read(binary).ok()?;
    let words: Vec<u32> = bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect();
    Some(assembly::instruction_count(&words)).filter(|&count| count > 0)
}

/// A shell pipeline that goes only as far as the stage that fails, and prints the diagnostics.
fn pipeline(finding: &Finding) -> String {
    let translate = "\"$MLIR\" --no-implicit-module";
    let mut stages = format!("{translate} --deserialize-spirv \"$1\"");
    if finding.stage != "deserialize" {
        stages += &format!(" 2>/dev/null | {translate} --serialize-spirv");
    }
    if finding.stage == "serialize" && finding.kind == "invalid-output" {
        stages += " 2>/dev/null | spirv-val -";
    }
    format!("{stages} 2>&1 >/dev/null")
}

impl Bench {
    fn target(&self) -> String {
        format!("--target=mlir:{}", self.mlir.display())
    }

    /// Unreduced findings that start from a binary.
    fn findings(&self) -> Result<Vec<Finding>> {
        let out = self.folder.path().join("campaign");
        let flags = [
            "--seed=1",
            "--cases",
            CASES,
            "--known=none",
            "--gpu=off",
            "--no-reduce",
            "--json",
        ];
        let output = spvtrip()
            .arg("run")
            .arg(self.target())
            .args(flags)
            .arg("--out")
            .arg(&out)
            .output()?;
        let Summary { mut findings } = serde_json::from_slice(&output.stdout).map_err(|_| {
            format!(
                "the campaign failed: {}",
                String::from_utf8_lossy(&output.stderr)
            )
        })?;
        for finding in &mut findings {
            finding.reproducer = out.join(&finding.reproducer);
        }
        findings.retain(|finding| {
            finding
                .reproducer
                .extension()
                .is_some_and(|found| found == "spv")
        });
        Ok(findings)
    }

    fn with_tools(&self, mut command: Command) -> Command {
        command
            .env("MLIR", &self.mlir)
            .env("LLVM_DISABLE_SYMBOLIZATION", "1");
        command
    }

    /// The first diagnostic as a pattern for `grep -E`, with numbers, names and types left open.
    fn pattern(&self, finding: &Finding) -> Option<String> {
        let mut shell = self.with_tools(Command::new("sh"));
        let output = shell
            .args(["-c", &pipeline(finding), "sh"])
            .arg(&finding.reproducer)
            .output()
            .ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        if finding.kind == "crash" {
            return Some("PLEASE submit a bug report".to_owned())
                .filter(|banner| text.contains(banner));
        }
        let message = text.lines().find_map(|line| line.split_once("error: "))?.1;
        let varying = Regex::new(r"('[^']*'|[^A-Za-z ,:-])+").ok()?;
        Some(varying.replace_all(message, ".*").into_owned())
    }

    fn ours(&self, finding: &Finding) -> Result<Outcome> {
        let out = finding.reproducer.with_extension("ours.spv");
        let mut command = spvtrip();
        command
            .arg("reduce")
            .arg(&finding.reproducer)
            .arg(self.target())
            .arg("-o")
            .arg(&out);
        let (output, seconds) = timed(&mut command)?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(Outcome {
            instructions: instructions(&out),
            seconds,
        })
    }

    fn theirs(&self, finding: &Finding, pattern: &str) -> Result<Outcome> {
        let script = self.folder.path().join("interesting.sh");
        fs::write(
            &script,
            format!(
                "#!/bin/sh\n{} | grep -qE -e \"$PATTERN\"\n",
                pipeline(finding)
            ),
        )?;
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
        let out = finding.reproducer.with_extension("theirs.spv");
        let mut command = self.with_tools(Command::new(&self.spirv_reduce));
        command
            .current_dir(self.folder.path())
            .env("PATTERN", pattern);
        command
            .arg(&finding.reproducer)
            .arg("-o")
            .arg(&out)
            .args(["--", "./interesting.sh"]);
        let (_, seconds) = timed(&mut command)?;
        Ok(Outcome {
            instructions: instructions(&out),
            seconds,
        })
    }
}
