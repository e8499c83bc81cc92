//! Trying one answer set: answering, rendering in memory, and checking what comes out.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use jigworks_harness::{Diagnostic, Result};
use jigworks_template::{Answers, File, Kind, Rendering, Template};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::check::{Checker, Fault, Output};
use super::chooser::{self, Answered, Candidates};
use super::reads::{self, Clause, Reads};
use super::space::Picks;

/// What is wrong with one rendering, in one place.
#[derive(Clone, Debug)]
pub(super) enum Sighting {
    Failure(Diagnostic),
    Fault {
        source: Arc<str>,
        path: String,
        fault: Fault,
    },
}

/// The text of each file and partial that holds Jinja, and the checks of what comes of them.
pub(crate) struct Inspector<'a> {
    sources: FxHashMap<&'a str, &'a str>,
    checker: Checker,
}

impl<'a> Inspector<'a> {
    pub fn new(template: &'a Template) -> Self {
        let files = template.files().iter().filter(|file| file.is_templated);
        let sources = files
            .map(|file| (&*file.path, &file.bytes[..]))
            .chain(template.partials());
        let questions = template
            .questions()
            .iter()
            .map(|question| question.name.as_str());
        let names = match template.kind {
            Kind::Native => questions
                .chain(template.computed().map(|(name, _)| name))
                .collect(),
            Kind::Copier => questions
                .chain(["_copier_answers", "_copier_conf"])
                .collect(),
            Kind::Cookiecutter => vec!["cookiecutter"],
        };
        Self {
            sources: sources
                .filter_map(|(path, bytes)| Some((path, str::from_utf8(bytes).ok()?)))
                .collect(),
            checker: Checker::new(names, template.kind != Kind::Cookiecutter),
        }
    }

    pub(super) fn source(&self, path: &str) -> Option<&'a str> {
        self.sources.get(path).copied()
    }

    pub(super) fn check(&self, file: &File) -> Option<Fault> {
        self.checker.check(&Output {
            file: file.as_ref(),
            source_path: &file.source,
            source: file
                .templated
                .then(|| self.source(&file.source).unwrap_or_default()),
        })
    }

    /// What `explore` would find in a file, placed in the template.
    pub fn diagnose(&self, template: &Template, file: &File) -> Option<Diagnostic> {
        Some(super::locate::diagnose(
            template,
            file,
            &self.check(file)?,
            None,
        ))
    }
}

pub(super) struct Explorer<'a> {
    pub template: &'a Template,
    pub inspector: Inspector<'a>,
    pub reads: Reads<'a>,
    /// For each question.
    pub candidates: Vec<Candidates>,
    /// Most files come out the same for many answer sets, and are checked once.
    verdicts: Mutex<FxHashMap<u64, Option<Fault>>>,
}

impl<'a> Explorer<'a> {
    /// `seeds` are real answers, which serve for questions that have no default.
    pub fn new(template: &'a Template, seeds: &[&Answers]) -> Self {
        let questions = template.questions().iter().enumerate();
        // Copier and Cookiecutter compute a value as the default of a question.
        let defaults = template
            .questions()
            .iter()
            .filter(|_| template.kind != Kind::Native);
        let defaults =
            defaults.filter_map(|question| Some((&*question.name, question.default.as_ref()?)));
        let computed = template
            .computed()
            .chain(defaults)
            .filter_map(|(name, formula)| Some((name, formula.written.as_str()?)));
        let reads = Reads {
            questions: questions
                .clone()
                .map(|(index, question)| (&*question.name, index))
                .collect(),
            computed: computed.collect(),
        };
        let inspector = Inspector::new(template);
        let clauses = all_clauses(template, &inspector, &reads);
        let candidates = questions.map(|(index, question)| {
            let own = clauses.iter().filter(|clause| clause.question == index);
            Candidates::new(question, &own.cloned().collect(), seeds)
        });
        Self {
            candidates: candidates.collect(),
            template,
            inspector,
            reads,
            verdicts: Mutex::default(),
        }
    }

    pub fn answer(&self, picks: &Picks) -> Answered {
        chooser::answer(self.template, &self.candidates, &|knob| {
            picks.get(knob).cloned()
        })
    }

    pub fn check(&self, rendering: &Result<Rendering>) -> Vec<Sighting> {
        let files = match rendering {
            Ok(rendering) => &rendering.files,
            Err(error) => return vec![Sighting::Failure(error.clone())],
        };
        let verdicts = || self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        let faults = files.iter().filter_map(|file| {
            let content = file.templated.then_some(&file.bytes);
            let key = FxBuildHasher.hash_one((&file.source, &file.path, content));
            let known = verdicts().get(&key).cloned();
            let fault = known.unwrap_or_else(|| {
                let fault = self.inspector.check(file);
                verdicts().insert(key, fault.clone());
                fault
            })?;
            let (source, path) = (Arc::clone(&file.source), file.path.clone());
            Some(Sighting::Fault {
                source,
                path,
                fault,
            })
        });
        faults.collect()
    }
}

impl Answered {
    /// With `only`, just the files at or below that path of the template.
    pub fn render(&self, only: Option<&str>) -> Result<Rendering> {
        let context = self.context.as_ref().map_err(Clone::clone)?;
        let Some(path) = only else {
            return context.render();
        };
        let files = context.render_only(&|file| file.path.starts_with(path))?;
        Ok(Rendering {
            files,
            ..Rendering::default()
        })
    }

    pub fn taken(&self) -> Vec<usize> {
        self.context
            .as_ref()
            .map_or_default(jigworks_template::Context::taken)
    }
}

/// The clauses of every condition in a body, a path or a `when`.
fn all_clauses(
    template: &Template,
    inspector: &Inspector<'_>,
    reads: &Reads<'_>,
) -> BTreeSet<Clause> {
    let paths = template.files().iter().map(|file| &*file.path);
    let texts: Vec<_> = inspector
        .sources
        .values()
        .copied()
        .chain(paths)
        .chain(reads.computed.values().copied())
        .collect();
    let tags = texts
        .par_iter()
        .flat_map_iter(|text| reads::tags(text))
        .map(|(_, tag)| tag);
    let tags: FxHashSet<_> = tags
        .filter(|tag| ["if", "==", "split"].iter().any(|sign| tag.contains(sign)))
        .collect();
    let whens = template
        .questions()
        .iter()
        .filter_map(|question| question.when.as_ref()?.written.as_str());
    let whens = whens.flat_map(reads::tags).map(|(_, tag)| tag);
    let conditions = tags.into_iter().filter_map(reads::condition).chain(whens);
    conditions.flat_map(|tag| reads.clauses(tag, "")).collect()
}
