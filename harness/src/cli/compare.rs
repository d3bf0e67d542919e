//! `spvtrip compare`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use spvtrip_oracles::structure;

use super::options::{Expect, Validating};
use super::{Status, print};
use crate::base::error::{Error, Result};
use crate::base::text::one_line;
use crate::files;
use crate::judge::{compare, loss};
use crate::knowledge::case::parse_buffers;
use crate::model::{Module, Subject, Verdict, completed_words};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The module before a round trip: .spv, .spvasm or .mlir
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The module after it
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Judge B as a target's output for A, with every oracle [default: only compare their structure]
    #[arg(long, value_enum)]
    expect: Option<Expect>,
    /// A JSON file of inputs to run them on, before seeded ones; repeatable
    #[arg(long, value_name = "FILE", requires = "expect")]
    inputs: Vec<PathBuf>,
    /// What the interface may change, as `interface` in spvtrip.toml names it; repeatable
    #[arg(long, value_name = "CHANGE", requires = "expect")]
    allow: Vec<String>,
    /// Print the verdict as one JSON object
    #[arg(long, requires = "expect")]
    json: bool,
    #[command(flatten)]
    validating: Validating,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    args.expect.map_or_else(
        || by_structure(args),
        |expect| by_every_oracle(args, expect),
    )
}

fn by_every_oracle(args: &Args, expect: Expect) -> Result<Status> {
    args.validating.start()?;
    let read = |path: &Path| match files::read_module(path)? {
        Module::Binary(words) => Ok(words),
        Module::Text(text) => completed_words(&text).map_err(|error| Error::bad_file(path, error)),
    };
    let allowed = Value::Object(
        args.allow
            .iter()
            .map(|it| (it.clone(), true.into()))
            .collect(),
    );
    let allowances = serde_json::from_value(allowed)
        .map_err(|error| Error::Usage(format!("--allow: {error}")))?;
    let inputs = args
        .inputs
        .iter()
        .map(|path| parse_buffers(&files::read_bytes(path)?, path));
    let before = Subject::new(Module::Binary(read(&args.before)?))
        .with_buffers(&inputs.collect::<Result<Vec<_>>>()?);
    let verdict = match &before.reference {
        Ok(reference) => compare(reference, &read(&args.after)?, expect.into(), &allowances),
        Err(defect) => defect.verdict(),
    };
    let (failure, detail) = (verdict.failure(), verdict.detail());
    let (checked, losses) = match &verdict {
        Verdict::Pass(passed) => (
            &passed.checked[..],
            Vec::from_iter(passed.notes.iter().filter_map(|it| Some(loss(it)?.0))),
        ),
        _ => (&[][..], Vec::new()),
    };
    match args.json {
        true => print(json!({
            "verdict": verdict.name(), "checked": checked, "losses": losses, "detail": detail,
            "kind": failure.map(|it| it.kind), "signature": failure.map(|it| &it.signature.text),
        })),
        false => print(format_args!(
            "{}{}",
            verdict.name(),
            detail.map(|it| format!(": {it}")).unwrap_or_default()
        )),
    }?;
    Ok(match verdict {
        Verdict::Pass(_) => Status::NothingNew,
        Verdict::Finding(_) => Status::News,
        _ => Status::Trouble,
    })
}

fn by_structure(args: &Args) -> Result<Status> {
    let read = |path: &Path| {
        files::read_module(path)?
            .to_words()
            .map_err(|error| Error::bad_file(path, error))
    };
    let comparison =
        structure::compare(&read(&args.before)?, &read(&args.after)?).map_err(|error| {
            Error::Usage(format!(
                "cannot compare {} and {}: {error}",
                args.before.display(),
                args.after.display()
            ))
        })?;
    if let Some(difference) = &comparison.difference {
        print(format_args!(
            "different: {difference}\n{}",
            difference.excerpt().trim_end()
        ))?;
        return Ok(Status::News);
    }
    print("same")?;
    for note in &comparison.notes {
        print(format_args!("note: {}", one_line(&note.to_string())))?;
    }
    Ok(Status::NothingNew)
}
