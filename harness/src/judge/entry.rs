//! Where a subject enters a tool, and in what form.

use std::borrow::Cow;

use spvtrip_dialect::passes::{Pass, PassError};
use spvtrip_dialect::{self as dialect, Syntax};

use super::walk::Trip;
use super::{Focus, Judge};
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::base::text::one_line;
use crate::model::{
    Defect, Module, Reference, Stage, Subject, Verdict, completed_words, parse_one,
};
use crate::tool::Wording;

/// A subject, as the tool is given it.
struct Entry<'a> {
    /// The subject's place among all.
    index: usize,
    input: Cow<'a, Module>,
    /// Where the subject's own does not stand for `input`.
    remade: Option<Reference>,
    first_edge: usize,
}

impl Judge {
    /// The verdicts on this build alone.
    pub(super) fn own_verdicts(
        &self,
        subjects: &[&Subject],
        focus: Option<Focus>,
        runner: &mut Runner,
    ) -> Result<Vec<Option<Verdict>>> {
        let mut verdicts = vec![None; subjects.len()];
        let (mut entries, mut from_binaries) = (Vec::new(), Vec::new());
        for (index, subject) in subjects.iter().enumerate() {
            runner.check_interrupt()?;
            match self.entry(index, subject, focus) {
                Ok(entry) if entry.first_edge > 0 => entries.push(entry),
                Ok(entry) => from_binaries.push(entry),
                Err(verdict) => verdicts[index] = Some(verdict),
            }
        }
        // Texts first, since the binaries that they give then make the whole trip with the others.
        let goes_on = focus.is_none_or(|focus| focus.whole_trip);
        let mut lap_focus = focus.filter(|_| !goes_on);
        while !entries.is_empty() || !from_binaries.is_empty() {
            if entries.is_empty() {
                (entries, lap_focus) = (std::mem::take(&mut from_binaries), focus);
            }
            let mut trips = Vec::from_iter(entries.iter().map(|it| it.trip(subjects[it.index])));
            self.walk(&mut trips, lap_focus, runner)?;
            let mut respelled = Vec::new();
            for (entry, trip) in entries.iter().zip(trips) {
                if entry.first_edge > 0 {
                    let is_as_written = matches!(entry.input, Cow::Borrowed(_));
                    respelled.extend(
                        (trip.is_unread && is_as_written)
                            .then(|| self.respelled(entry))
                            .flatten(),
                    );
                    from_binaries.extend(goes_on.then(|| way_back(entry.index, &trip)).flatten());
                }
                verdicts[entry.index] = trip.verdict;
            }
            entries = respelled;
        }
        Ok(verdicts)
    }

    fn entry<'a>(
        &self,
        index: usize,
        subject: &'a Subject,
        focus: Option<Focus>,
    ) -> Result<Entry<'a>, Verdict> {
        let entry = |input, first_edge| Entry {
            index,
            input,
            remade: None,
            first_edge,
        };
        let own = Cow::Borrowed(&subject.input);
        match (&subject.input, &subject.reference, self.tool.text_entry()) {
            (_, Err(defect @ Defect::Undecided(_)), _) => Err(defect.verdict()),
            (.., Some((0, syntax))) => {
                let text = self.text_for_pass(subject, syntax, focus)?;
                let is_own = matches!(&subject.input, Module::Text(own) if *own == text);
                let remade =
                    (!is_own || subject.reference.is_err()).then(|| reference_of_text(&text));
                Ok(Entry {
                    remade: remade.transpose().map_err(|defect| defect.verdict())?,
                    ..entry(Cow::Owned(Module::Text(text)), 0)
                })
            }
            (Module::Text(_), _, Some((edge, _))) => Ok(entry(own, edge)),
            (Module::Text(_), Ok(reference), None) => Ok(entry(
                Cow::Owned(Module::Binary(reference.words().to_vec())),
                0,
            )),
            (Module::Binary(_), Ok(_), _) => Ok(entry(own, 0)),
            // Our own dialect promises an error, and no crash, whatever words it is given.
            (Module::Binary(_), Err(_), _) if self.tool.is_our_dialect() => Ok(entry(own, 0)),
            (_, Err(defect), _) => Err(defect.verdict()),
        }
    }

    /// Our own dialect makes the text, and the binary of either side, so no fault of the tool's
    /// serializer or deserializer is blamed on a pass.
    fn text_for_pass(
        &self,
        subject: &Subject,
        syntax: Syntax,
        focus: Option<Focus>,
    ) -> Result<String, Verdict> {
        let adapt =
            |module: &mut dialect::Module| self.tool.adapt.as_ref().is_some_and(|it| it(module));
        let print = |module: &dialect::Module| {
            dialect::print(module, syntax).map_err(|error| {
                let fault = Wording::plain().rejection(&error.to_string());
                Verdict::Unsupported(Box::new(fault.at(Stage::Translate, &subject.input)))
            })
        };
        match (&subject.input, &subject.reference) {
            // A reproducer must fail just as it is written.
            (Module::Text(text), _) if focus.is_some() => Ok(text.clone()),
            (Module::Text(text), _) => {
                let mut module = parse_one(text)
                    .ok()
                    .filter(|it| dialect::verify(it).is_ok());
                module.iter().try_for_each(fits_its_target)?;
                let is_adapted = module.as_mut().is_some_and(adapt);
                match module {
                    Some(module) if is_adapted => print(&module),
                    // The text may be in the syntax of another version.
                    Some(module) if syntax != Syntax::of_mlir(u32::MAX) => {
                        print(&module).or_else(|_| Ok(text.clone()))
                    }
                    _ => Ok(text.clone()),
                }
            }
            (Module::Binary(words), Ok(_)) => {
                let mut module = dialect::deserialize(words)
                    .map_err(|error| Verdict::Inconclusive(one_line(&error.to_string())))?;
                adapt(&mut module);
                print(&module)
            }
            (Module::Binary(_), Err(defect)) => Err(defect.verdict()),
        }
    }

    /// The same text in the syntax of the tool's version, if that is any different.
    fn respelled<'a>(&self, entry: &Entry) -> Option<Entry<'a>> {
        let Module::Text(text) = &*entry.input else {
            return None;
        };
        let printed = dialect::print(&parse_one(text).ok()?, self.tool.syntax()?).ok()?;
        (printed != *text).then_some(Entry {
            index: entry.index,
            input: Cow::Owned(Module::Text(printed)),
            remade: None,
            first_edge: entry.first_edge,
        })
    }
}

impl Entry<'_> {
    fn trip<'a>(&'a self, subject: &'a Subject) -> Trip<'a> {
        let reference = self.remade.as_ref().map_or(subject.reference.as_ref(), Ok);
        Trip::new(&self.input, reference, self.first_edge)
    }
}

/// The binary that a text became, if it is sound so far.
fn way_back<'a>(index: usize, trip: &Trip) -> Option<Entry<'a>> {
    let (Some(Verdict::Pass(passed)), Ok(reference)) = (&trip.verdict, trip.reference) else {
        return None;
    };
    Some(Entry {
        index,
        input: Cow::Owned(Module::Binary(passed.output.clone())),
        remade: Some(Reference {
            environment: reference.environment,
            baseline: reference.baseline.for_same_structure(&passed.output),
        }),
        first_edge: 0,
    })
}

pub(super) fn reference_of_text(text: &str) -> Result<Reference, Defect> {
    let words =
        completed_words(text).map_err(|error| Defect::IllFormed(one_line(&error.to_string())))?;
    Reference::of(&words)
}

/// A pass is right to refuse a module that needs more than its own `spirv.target_env` allows.
fn fits_its_target(module: &dialect::Module) -> Result<(), Verdict> {
    let has_target = module.attributes.contains("spirv.target_env");
    match has_target.then(|| Pass::UpdateVce.run(&mut module.clone())) {
        Some(Err(error @ PassError::NotAllowed { .. })) => {
            Err(Verdict::InvalidInput(error.to_string()))
        }
        _ => Ok(()),
    }
}
