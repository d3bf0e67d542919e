//! `spvtrip generate`.

use std::fs;
use std::path::PathBuf;

use spvtrip_dialect::Syntax;
use spvtrip_generators::FeatureSet;
use spvtrip_oracles::assembly::disassemble;

use super::config::Defaults;
use super::options::Shape;
use super::{Status, warn};
use crate::base::error::{At, Error, Result};
use crate::cases::{Entry, Recipe, case_seed};
use crate::files::Format;
use crate::knowledge::feature_names;
use crate::model::Module;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[arg(long, value_name = "N", default_value_t = 1)]
    count: u64,
    #[command(flatten)]
    shape: Shape,
    #[arg(long, value_enum, default_value = "spv")]
    format: Format,
    /// The folder for the files, which are named by seed and number
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub(super) fn run(mut args: Args, defaults: &Defaults) -> Result<Status> {
    args.shape.fill_from(defaults);
    fs::create_dir_all(&args.out).at(&args.out)?;
    let is_dialect = args.format == Format::Mlir;
    let mut recipe = Recipe {
        seed: 0,
        size: args.shape.size(),
        entry: if is_dialect {
            Entry::Text
        } else {
            Entry::Binary
        },
        features: FeatureSet::all().difference(&args.shape.features_off()),
        conjunctions: Vec::new(),
        focus: args.shape.focus()?,
        syntax: is_dialect.then_some(Syntax::Mlir22),
    };
    let mut missed = recipe.focus.clone();
    for index in 0..args.count {
        let path = args.out.join(format!(
            "seed{}-{index:06}.{}",
            args.seed,
            args.format.extension()
        ));
        let fault = |problem: &dyn std::fmt::Display| {
            Error::bad_file(&path, format!("harness fault: {problem}"))
        };
        recipe.seed = case_seed(args.seed, index);
        let (module, features) = recipe.module().map_err(|error| fault(&error))?;
        missed = missed.difference(&features);
        let bytes = match (module, args.format) {
            (Module::Binary(words), Format::Spvasm) => disassemble(&words)
                .map_err(|error| fault(&error))?
                .into_bytes(),
            (Module::Binary(_), Format::Mlir) => {
                return Err(fault(&"MLIR 22 cannot say the generated module"));
            }
            (module, _) => module.to_bytes(),
        };
        fs::write(&path, bytes).at(&path)?;
    }
    warn(format_args!(
        "wrote {} modules to {}",
        args.count,
        args.out.display()
    ));
    if missed.is_empty() {
        return Ok(Status::NothingNew);
    }
    let missed = feature_names(&missed).join(", ");
    warn(format_args!("spvtrip: none of them has the focus {missed}"));
    Ok(Status::Trouble)
}
