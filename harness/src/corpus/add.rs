//! Turns a finding, or any module, into a case.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use spvtrip_dialect::binary::HEADER_WORDS;
use spvtrip_oracles::assembly::{assemble, disassemble};

use super::expected::{describe, describe_expected, is_met, record};
use super::replay::try_alone;
use super::tools::Standing;
use super::{Case, Outcome, Tools, input_name, is_plain_name, label};
use crate::base::error::{At, Error, Result};
use crate::base::process::Runner;
use crate::files::{self, Format, PARTIAL_PREFIX, write_whole};
use crate::judge::Judge;
use crate::knowledge::case::{self, Expected, MANIFEST, Manifest, buffers_beside};
use crate::knowledge::feature_names;
use crate::model::{Expectation, Kind, Module, Subject, Verdict};
use crate::triage::Triage;

const BUFFERS: &str = "buffers.json";
/// Runs that must agree for a recorded verdict not to be called flaky.
const RECORDING_RUNS: usize = 3;

pub(crate) struct Adding<'a, 'b> {
    pub(crate) corpus: &'a Path,
    pub(crate) tools: Tools<'a>,
    /// What the named targets are held to, if not their usual standard.
    pub(crate) held_to: Option<Expectation>,
    pub(crate) runner: Runner<'b>,
}

pub(crate) struct Added {
    pub(crate) folder: PathBuf,
    /// One line for each expectation.
    pub(crate) remarks: Vec<String>,
}

impl Adding<'_, '_> {
    /// `source` is a finding's folder or a file in it, or a module to try on the named targets.
    pub(crate) fn add(&mut self, source: &Path, name: Option<&str>) -> Result<Added> {
        let source = fs::canonicalize(source).at(source)?;
        let finding = self.finding_at(&source);
        let own_name = finding.map_or(source.file_stem(), Path::file_name);
        let own_name = own_name.unwrap_or_default().to_string_lossy();
        let name = name.unwrap_or(&own_name);
        let folder = self.vacant_folder(name)?;
        let (mut case, input) = match finding {
            Some(finding) => {
                let case = Case::read(finding)?;
                let input = finding.join(&case.manifest.input);
                (case, input)
            }
            None => (self.case_of_module(&source, name)?, source.clone()),
        };
        self.record_named_targets(&mut case, &source)?;
        let unchecked = self.check(&case)?.map_err(|why| {
            let problem = format!("not added, since it does not reproduce: {why}");
            Error::bad_file(&source, problem)
        })?;
        self.find_triggers(&mut case)?;
        let (format, bytes) = match (Format::of(&input), &case.module) {
            (Some(text @ (Format::Spvasm | Format::Mlir)), _) => (text, files::read_bytes(&input)?),
            _ => match self.as_assembly(&case, unchecked.iter().all(Option::is_none))? {
                Some(text) => (Format::Spvasm, text.into_bytes()),
                None => (Format::Spv, case.module.to_bytes()),
            },
        };
        case.manifest.input = input_name(format);
        case.manifest.buffers = case.buffers.as_ref().map(|_| BUFFERS.to_owned());
        for expected in &mut case.manifest.expectations {
            self.widen_versions(expected);
        }
        self.write(&case, &bytes, &folder)?;
        let remark = |(expected, unchecked): (&Expected, Option<String>)| {
            let caveat = unchecked.map(|why| format!(" (NOT CHECKED: {why})"));
            let (target, verdict) = (label(expected), describe_expected(expected));
            format!("{target}: {verdict}{}", caveat.unwrap_or_default())
        };
        let remarks = case.manifest.expectations.iter().zip(unchecked);
        Ok(Added {
            folder,
            remarks: remarks.map(remark).collect(),
        })
    }

    /// A finding's input with `--target` is taken as a plain module, whose verdict may have changed.
    fn finding_at<'p>(&self, source: &'p Path) -> Option<&'p Path> {
        if source.is_dir() {
            return Some(source);
        }
        let is_its_input = source.file_stem()? == "input" && self.tools.named().is_empty();
        (source.parent()).filter(|folder| {
            folder.join(MANIFEST).is_file() && (is_its_input || source.ends_with(MANIFEST))
        })
    }

    fn vacant_folder(&self, name: &str) -> Result<PathBuf> {
        if !is_plain_name(name) || name.starts_with('.') || name.contains(char::is_control) {
            return Err(Error::Usage(format!(
                "`{name}` cannot name a case: give --name one folder's name, with no leading dot"
            )));
        }
        let path = self.corpus.join(name);
        if path.symlink_metadata().is_ok() {
            let problem = "it exists already; give the new case another --name".to_owned();
            return Err(Error::FolderRefused { path, problem });
        }
        Ok(path)
    }

    fn case_of_module(&self, file: &Path, name: &str) -> Result<Case> {
        let module = files::read_module(file)?;
        if self.tools.named().is_empty() {
            let problem = "a plain module needs --target, whose present verdict the case records";
            return Err(Error::bad_file(file, problem));
        }
        Ok(Case {
            module,
            buffers: buffers_beside(file)?,
            manifest: Manifest {
                format: case::FORMAT,
                summary: name.replace(['-', '_'], " "),
                input: String::new(),
                buffers: None,
                origin: None,
                expectations: Vec::new(),
            },
        })
    }

    /// Adds the present verdict of each named target that the case says nothing of.
    fn record_named_targets(&mut self, case: &mut Case, source: &Path) -> Result<()> {
        let subject = case.subject();
        for tool in self.tools.named().to_vec() {
            let covers = |it: &Expected| {
                let mut wider = it.clone();
                self.widen_versions(&mut wider);
                tool.identity.is(&wider.target, &wider.versions)
            };
            if case.manifest.expectations.iter().any(covers) {
                continue;
            }
            let judge = Judge::new(tool, self.held_to);
            let runs = self.several_runs(&judge, &subject)?;
            let verdict = (runs.iter().find(|run| run.failure().is_some())).unwrap_or(&runs[0]);
            // No target is ever given an invalid binary.
            let tests_nothing =
                subject.reference.is_err() && matches!(case.module, Module::Binary(_));
            let Some(mut expected) = record(&judge, verdict).filter(|_| !tests_nothing) else {
                let problem = format!("not added: {}: {}", judge.name(), describe(verdict));
                return Err(Error::bad_file(source, problem));
            };
            expected.flaky = !runs.iter().all(|run| is_met(&expected, run));
            if case.buffers.is_none() {
                case.buffers = verdict.failure().and_then(|it| it.buffers.clone());
            }
            case.manifest.expectations.push(expected);
        }
        Ok(())
    }

    fn several_runs(&mut self, judge: &Judge, subject: &Subject) -> Result<Vec<Verdict>> {
        let hung = |run: &Verdict| run.failure().is_some_and(|it| it.kind == Kind::Hang);
        let mut runs = Vec::new();
        while runs.len() < RECORDING_RUNS && !runs.iter().any(hung) {
            let mut verdict = judge.verdict(subject, &mut self.runner)?;
            if let Verdict::Finding(failure) = &mut verdict {
                judge.place(failure, &mut self.runner)?;
            }
            runs.push(verdict);
        }
        Ok(runs)
    }

    /// Reduces the faults that have no triggers yet. Without them, a known issue would cover every
    /// failure with its symptom.
    fn find_triggers(&mut self, case: &mut Case) -> Result<()> {
        let subject = case.subject();
        let lacks_them = |it: &&mut Expected| {
            it.signature.is_some() && it.triggers.is_empty() && it.kind != Some(Kind::Hang)
        };
        for expected in case.manifest.expectations.iter_mut().filter(lacks_them) {
            let Some(judge) = self.judges(expected).ok().and_then(|mut it| it.pop()) else {
                continue;
            };
            if let Verdict::Finding(failure) = judge.verdict(&subject, &mut self.runner)? {
                let triggers = Triage::alone(&judge, None).triggers(&failure, &mut self.runner)?;
                expected.triggers = feature_names(&triggers.intersection(&case.module.features()));
            }
        }
        Ok(())
    }

    /// One for each installed version that the expectation will name. The error says why there is none.
    fn judges(&mut self, expected: &Expected) -> Result<Vec<Judge>, String> {
        let mut wider = expected.clone();
        self.widen_versions(&mut wider);
        let mut tools =
            (self.tools.of(&wider, &wider.versions, &mut self.runner)).map_err(|it| it.reason)?;
        tools.retain(|(_, standing)| *standing == Standing::Named);
        match tools.is_empty() {
            true => Err(format!("{} is not installed", label(&wider))),
            false => Ok(tools
                .into_iter()
                .map(|(tool, _)| Judge::new(tool, expected.held_to))
                .collect()),
        }
    }

    /// For each expectation, why it could not be tried, if so. The inner error is one that is not met.
    fn check(&mut self, case: &Case) -> Result<Result<Vec<Option<String>>, String>> {
        let subject = case.subject();
        let mut unchecked = Vec::new();
        for expected in &case.manifest.expectations {
            let judges = self.judges(expected);
            for judge in judges.iter().flatten() {
                match try_alone(judge, &subject, expected, Standing::Named, &mut self.runner)? {
                    Outcome::Failed(why) | Outcome::Skipped(why) => return Ok(Err(why)),
                    Outcome::Fixed(_) => {
                        return Ok(Err(format!(
                            "{} passes; to keep it as a passing test, add its input file with --target",
                            judge.identity()
                        )));
                    }
                    Outcome::Ok(_) => {}
                }
            }
            unchecked.push(judges.err());
        }
        Ok(Ok(unchecked))
    }

    /// The binary as text, if nothing that matters is lost: assembling rewrites the header's
    /// generator and id bound, and only a run can show that the fault needs neither.
    fn as_assembly(&mut self, case: &Case, can_run: bool) -> Result<Option<String>> {
        let Module::Binary(words) = &case.module else {
            return Ok(None);
        };
        let both_ways = disassemble(words).ok();
        let Some((again, text)) = both_ways.and_then(|text| Some((assemble(&text).ok()?, text)))
        else {
            return Ok(None);
        };
        if again[1] != words[1] || again[HEADER_WORDS..] != words[HEADER_WORDS..] {
            return Ok(None);
        }
        let is_identical = again == *words;
        let assembled = Case {
            manifest: case.manifest.clone(),
            module: Module::Binary(again),
            buffers: case.buffers.clone(),
        };
        Ok((is_identical || can_run && self.check(&assembled)?.is_ok()).then_some(text))
    }

    /// No other version of a linked library can be installed beside it. LLVM's releases are installed
    /// side by side under the first number of three, which stands for all their patches.
    fn widen_versions(&self, expected: &mut Expected) {
        if self.tools.is_linked(&expected.target) {
            expected.versions.clear();
        }
        for version in &mut expected.versions {
            if let [major @ 16..1000, _, _, ..] = crate::base::text::version_order(version)[..] {
                *version = major.to_string();
            }
        }
        expected.versions.dedup();
    }

    /// The folder appears whole or not at all, and a rename never replaces one that holds anything.
    fn write(&self, case: &Case, input: &[u8], folder: &Path) -> Result<()> {
        fs::create_dir_all(self.corpus).at(self.corpus)?;
        let partial = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .permissions(fs::Permissions::from_mode(0o777))
            .tempdir_in(self.corpus)
            .at(self.corpus)?;
        write_whole(&partial.path().join(&case.manifest.input), input)?;
        if let Some(buffers) = &case.buffers {
            let json = serde_json::to_vec(buffers).expect("buffers have only plain fields");
            write_whole(&partial.path().join(BUFFERS), &json)?;
        }
        case.manifest.write(partial.path())?;
        fs::rename(partial.path(), folder).at(folder)
    }
}
