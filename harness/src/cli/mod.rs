//! The command line.

mod bisect;
mod check;
mod check_line;
mod compare;
mod config;
mod corpus;
mod coverage;
mod doctor;
mod gaps;
mod generate;
mod locate;
mod merge;
mod opt;
mod options;
mod profile;
mod reduce;
mod report;
mod run;
mod translate;

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::config::Config;
use crate::base::error::{At, Error, Result};
use crate::base::text::{for_terminal, name};
use crate::base::threads;
use crate::targets::Registry;

/// Finds, reduces and reports bugs in SPIR-V serializers and deserializers.
#[derive(Parser)]
#[command(
    name = "spvtrip",
    version,
    after_help = "Exit status: 0 nothing new; 1 new findings; 2 bad usage, unreadable input, a missing tool, \
                  a harness fault, or too little judged."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Named targets and defaults [default: spvtrip.toml, if the working folder has one]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a campaign: generate modules, round-trip them, and triage what fails
    Run(Box<run::Args>),
    /// Round-trip your own modules, and give each a verdict
    Check(check::Args),
    /// Say whether two modules are the same, in structure or in behaviour
    Compare(compare::Args),
    /// Write random modules
    Generate(generate::Args),
    /// Shrink a module on which a target fails, keeping the same failure
    Reduce(reduce::Args),
    /// Name the first of several builds that has a fault
    Bisect(bisect::Args),
    /// Rank the functions and lines that may hold a fault, on a build with LLVM source coverage
    Locate(locate::Args),
    /// Keep findings as regression tests, and replay them
    #[command(subcommand)]
    Corpus(corpus::Command),
    /// Join the shards of a campaign
    Merge(merge::Args),
    /// Write a campaign's reports again, and compare it with an earlier one
    Report(report::Args),
    /// Print which features a campaign sent and which got through, and what of the grammar it never sent
    Coverage(coverage::Args),
    /// Measure which features a target lacks, and whether its profile hides any that work
    Profile(profile::Args),
    /// List the generator's features
    Features,
    /// Serialize or deserialize with spvtrip's own dialect
    Translate(translate::Args),
    /// Run the passes of spvtrip's own dialect
    Opt(opt::Args),
    /// Say which targets and GPU adapters are present, and whether they work
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    NothingNew = 0,
    News = 1,
    Trouble = 2,
}

impl Status {
    /// For a run that judged too little. New findings are the more useful thing to say.
    fn or_too_little(self) -> Self {
        if self == Self::News {
            self
        } else {
            Self::Trouble
        }
    }
}

pub(crate) fn run(registry: Registry) -> ExitCode {
    let cli = Cli::parse();
    let outcome =
        std::thread::scope(|scope| threads::spawn(scope, || dispatch(cli, registry)).join());
    let status = match outcome {
        Ok(Ok(status)) => status,
        // The reader has seen enough, as `head` does.
        Ok(Err(Error::Io { source, .. })) if source.kind() == ErrorKind::BrokenPipe => {
            Status::Trouble
        }
        Ok(Err(error)) => {
            warn(format_args!("spvtrip: {error}"));
            Status::Trouble
        }
        Err(_panic) => Status::Trouble,
    };
    ExitCode::from(status as u8)
}

fn dispatch(cli: Cli, mut registry: Registry) -> Result<Status> {
    let mut load_config = || -> Result<Config> {
        let mut config = Config::load(cli.config.as_deref(), &registry)?;
        config
            .path
            .iter()
            .for_each(|path| warn(format_args!("using {}", name(path.display()))));
        registry.declared = std::mem::take(&mut config.targets);
        registry.folder = config.folder();
        Ok(config)
    };
    let uses_config = matches!(
        cli.command,
        Command::Run(_)
            | Command::Check(_)
            | Command::Generate(_)
            | Command::Reduce(_)
            | Command::Bisect(_)
            | Command::Locate(_)
            | Command::Corpus(_)
            | Command::Profile(_)
            | Command::Doctor(_)
    );
    let config = if uses_config {
        load_config()?
    } else {
        Config::default()
    };
    match cli.command {
        Command::Run(args) => run::run(*args, registry, &config.run),
        Command::Check(args) => check::run(args, registry, &config),
        Command::Compare(args) => compare::run(&args),
        Command::Generate(args) => generate::run(args, &config.run),
        Command::Reduce(args) => reduce::run(&args, registry, &config.run),
        Command::Bisect(args) => bisect::run(&args, registry, &config.run),
        Command::Locate(args) => locate::run(&args, registry, &config.run),
        Command::Corpus(command) => corpus::run(&command, registry, &config.run),
        Command::Merge(args) => merge::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Coverage(args) => coverage::run(&args),
        Command::Profile(args) => profile::run(&args, registry, &config.run),
        Command::Features => coverage::list_features(),
        Command::Translate(args) => translate::run(&args),
        Command::Opt(args) => opt::run(&args),
        Command::Doctor(args) => doctor::run(&args, registry, &config.run),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "spvtrip", &mut script);
            std::io::stdout().write_all(&script).at("stdout")?;
            Ok(Status::NothingNew)
        }
    }
}

fn print(line: impl Display) -> Result<()> {
    writeln!(std::io::stdout(), "{}", for_terminal(line)).at("stdout")
}

fn warn(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", for_terminal(line));
}
