//! `spvtrip opt`: our passes behind `mlir-opt`'s flags.

use clap::{Arg, ArgAction, ArgMatches, Command};
use spvtrip_dialect::{self as dialect, passes::Pass};

use super::Status;
use super::translate::Streams;
use crate::base::error::Result;

const FLAGS: [(&str, Pass, &str); 4] = [
    (
        "canonicalize",
        Pass::Canonicalize,
        "Fold constants, simplify ops and remove unused ones",
    ),
    (
        "decorate-spirv-composite-type-layout",
        Pass::VulkanLayout,
        "Give the types in buffers their offsets and strides",
    ),
    (
        "spirv-lower-abi-attrs",
        Pass::LowerAbi,
        "Turn functions with ABI attributes into entry points, and their arguments into variables",
    ),
    (
        "spirv-update-vce",
        Pass::UpdateVce,
        "Deduce the least version, capabilities and extensions",
    ),
];

/// The passes, in the order of their flags, which may repeat.
struct Pipeline(Vec<Pass>);

impl clap::FromArgMatches for Pipeline {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut passes: Vec<(usize, Pass)> = Vec::new();
        for (flag, pass, _) in FLAGS {
            let places = matches.indices_of(flag).into_iter().flatten();
            passes.extend(places.map(|place| (place, pass)));
        }
        passes.sort_by_key(|&(place, _)| place);
        Ok(Self(passes.into_iter().map(|(_, pass)| pass).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|pipeline| *self = pipeline)
    }
}

impl clap::Args for Pipeline {
    fn augment_args(command: Command) -> Command {
        // Only an appended value keeps the place of each occurrence.
        command.args(FLAGS.map(|(flag, _, help)| {
            let appended = Arg::new(flag).long(flag).action(ArgAction::Append);
            let bare = appended.num_args(0).default_missing_value("on");
            bare.help(help)
                .help_heading("Passes, run in the order given")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    streams: Streams,
    #[command(flatten)]
    pipeline: Pipeline,
}

pub(super) fn run(Args { streams, pipeline }: &Args) -> Result<Status> {
    streams.process_wrapped(|text| {
        let mut output = String::new();
        for mut module in dialect::parse(text)? {
            dialect::verify(&module)?;
            (pipeline.0.iter()).try_for_each(|pass| pass.run(&mut module))?;
            output += &streams.print(&module)?;
        }
        Ok(output.into_bytes())
    })
}
