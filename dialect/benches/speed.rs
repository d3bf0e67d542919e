//! The dialect's speed beside `mlir-translate-22`'s, and its growth with a function's size.
//!
//! `cargo bench -p spvtrip-dialect -- FILE.spv...` uses those of the files that MLIR takes both ways.

use std::error::Error;
use std::hint::black_box;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use spvtrip_dialect::{Syntax, deserialize, parse, print, serialize};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const MARKER: &str = "NEXT_MODULE";

fn to_text(words: &[u32]) -> Outcome<String> {
    Ok(print(&deserialize(words)?, Syntax::Extended)?)
}

fn to_binary(text: &str) -> Outcome<Vec<u32>> {
    Ok(serialize(&parse(text)?[0])?)
}

/// The shortest of five runs, in seconds, since other work can only lengthen one.
fn time(mut work: impl FnMut() -> Outcome) -> Outcome<f64> {
    (0..5).try_fold(f64::MAX, |best, _| {
        let start = Instant::now();
        work().map(|()| best.min(start.elapsed().as_secs_f64()))
    })
}

fn mlir(direction: &str, inputs: &[&[u8]]) -> Outcome {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(&inputs.join(MARKER.as_bytes()))?;
    let mut command = Command::new("mlir-translate-22");
    command
        .args([
            direction,
            "--no-implicit-module",
            &format!("--split-input-file={MARKER}"),
        ])
        .arg(file.path());
    let status = command
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()?;
    if status.success() {
        Ok(())
    } else {
        Err("mlir-translate-22 refused its input".into())
    }
}

fn beside_mlir(paths: &[String]) -> Outcome {
    const BATCH: usize = 500;
    let mut cases = Vec::new();
    for path in paths {
        let bytes = std::fs::read(path)?;
        let words: Vec<u32> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect();
        if let Ok(text) = print(&deserialize(&words)?, Syntax::Mlir22)
            && mlir("--deserialize-spirv", &[&bytes])
                .and_then(|()| mlir("--serialize-spirv", &[text.as_bytes()]))
                .is_ok()
        {
            cases.push((bytes, words, text));
        }
    }
    println!(
        "MLIR 22 takes {} of {} files both ways",
        cases.len(),
        paths.len()
    );
    let batch: Vec<_> = cases.iter().cycle().take(BATCH).collect();
    if batch.is_empty() {
        return Ok(());
    }
    let (binaries, texts): (Vec<&[u8]>, Vec<&[u8]>) = batch
        .iter()
        .map(|case| (&case.0[..], case.2.as_bytes()))
        .unzip();
    let ours = [
        time(|| {
            batch
                .iter()
                .try_for_each(|case| to_text(black_box(&case.1)).map(drop))
        })?,
        time(|| {
            batch
                .iter()
                .try_for_each(|case| to_binary(black_box(&case.2)).map(drop))
        })?,
    ];
    for ((direction, inputs), ours) in [
        ("--deserialize-spirv", binaries),
        ("--serialize-spirv", texts),
    ]
    .into_iter()
    .zip(ours)
    {
        // The launch is taken out, as a long batch would spread it thin.
        let theirs = time(|| mlir(direction, &inputs))? - time(|| mlir(direction, &inputs[..1]))?;
        let [each, their_each] = [ours, theirs].map(|seconds| seconds * 1e3 / BATCH as f64);
        println!(
            "{direction}: {each:.3} ms a module, MLIR {their_each:.3} ms, {:.1} times",
            theirs / ours
        );
    }
    Ok(())
}

fn growth() -> Outcome {
    let open = "spirv.mlir.selection { spirv.BranchConditional %c, ^then, ^merge ^then:\n";
    let close = "spirv.Branch ^merge ^merge: spirv.mlir.merge }\n";
    for (shape, sizes) in [("nested", [1000, 10_000]), ("in a row", [3000, 30_000])] {
        for size in sizes {
            let body = match shape {
                "nested" => open.repeat(size) + &close.repeat(size),
                _ => [open, close].concat().repeat(size),
            };
            let text = format!(
                "spirv.module Logical GLSL450 requires #spirv.vce<v1.0, [Shader], []> {{
                 spirv.func @f(%c: i1) \"None\" {{ {body} spirv.Return }} }}"
            );
            let words = to_binary(&text)?;
            let [read, write] = [
                time(|| to_text(&words).map(drop))?,
                time(|| to_binary(&text).map(drop))?,
            ]
            .map(|seconds| seconds * 1e3);
            println!("{size} selections {shape}: to text {read:.1} ms, to binary {write:.1} ms");
        }
    }
    Ok(())
}

fn main() -> Outcome {
    let paths: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with("--"))
        .collect();
    growth()?;
    beside_mlir(&paths)
}
