//! `git tpl explore`: rendering answer sets that no case has, and checking what comes out.

mod check;
mod chooser;
mod explorer;
mod finding;
mod guide;
mod locate;
mod pairs;
mod reads;
mod save;
mod search;
mod space;
mod steer;
mod texts;
mod words;

use std::collections::BTreeMap;

pub(crate) use explorer::Inspector;
pub use finding::Finding;
use jigworks_harness::files::FileRef;
use jigworks_harness::{Diagnostic, Mode, Result, interrupt, text};
use jigworks_template::{Answers, Template};
pub use pairs::PairCount;
use rayon::prelude::*;
use serde_json::json;

use self::explorer::Explorer;
use self::guide::Guide;
use self::search::Search;
use self::space::Atlas;
use crate::case::{Case, Discovered};
use crate::pattern::Pattern;
use crate::{Coverage, Target};

#[derive(Clone, Debug)]
pub struct Exploration {
    pub tried: usize,
    /// How many answer sets there are at most, text aside.
    pub space: u64,
    /// `None` if every answer set was tried.
    pub pairs: Option<PairCount>,
    pub coverage: Coverage,
    /// Errors first, then by file and line.
    pub findings: Vec<Finding>,
    /// Those that the manifest accepts.
    pub accepted: Vec<Finding>,
    /// What else the author should know.
    pub warnings: Vec<Diagnostic>,
    /// The cases that `--write` saved, from the template's top.
    pub written: Vec<String>,
    /// A few answer sets that take every branch that was reached.
    covering: Vec<Answers>,
}

/// With `write`, the findings and a covering set of answers are saved as cases.
pub fn explore(template: &Template, target: &Target, write: bool) -> Result<Exploration> {
    crate::target::refuse_python(template, "explore")?;
    let folder = write.then(|| target.writable_tests(template)).transpose()?;
    // Exploring needs no case, so a malformed one is no reason to stop.
    let discovered = target.discover(template).unwrap_or_default();
    let mut exploration = Exploration::of(template, &discovered)?;
    if let Some(folder) = folder {
        let names = save::save(&exploration, &folder)?;
        exploration.written = names
            .iter()
            .map(|name| format!("{}/{name}", target.tests()))
            .collect();
    }
    Ok(exploration)
}

impl Exploration {
    pub(crate) fn of(template: &Template, discovered: &Discovered) -> Result<Self> {
        let cases = discovered
            .cases
            .iter()
            .filter(|found| !save::is_saved(&found.name));
        let cases: Vec<_> = cases.filter_map(|found| Case::parse(found).ok()).collect();
        let explorer = Explorer::new(template, &seeds(&cases));
        let search = Search::run(&explorer);
        interrupt::check()?;
        let findings = finding::gather(&explorer, &search.trials);
        let accept = &template.test_settings.accept;
        let is_accepted = |finding: &Finding| accept.iter().any(|entry| accepts(entry, finding));
        let (accepted, mut findings): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(is_accepted);
        let unused = accept
            .iter()
            .filter(|entry| !accepted.iter().any(|finding| accepts(entry, finding)));
        let warnings = unused.map(|entry| {
            Diagnostic::warning(
                "tpl::explore::unused_accept",
                format!("`accept` lists `{entry}`, where nothing was found"),
            )
            .with_help("remove it from the manifest")
        });
        let warnings = warnings.collect();
        if !search.trials.iter().any(search::Trial::rendered) {
            // Nothing was checked, so no excuse can make this a success.
            findings.extend(accepted.iter().cloned());
            for finding in &mut findings {
                finding.diagnostic.severity = jigworks_harness::Severity::Error;
            }
        }
        let hits = search
            .atlas
            .witnesses
            .iter()
            .map(|witness| usize::from(witness.is_some()));
        Ok(Self {
            tried: search.trials.len(),
            space: search.atlas.size(),
            pairs: search.pairs,
            coverage: Coverage::new(template, hits.collect()),
            findings,
            accepted,
            warnings,
            written: Vec::new(),
            covering: search
                .covering()
                .iter()
                .map(|picks| explorer.answer(picks).answers)
                .collect(),
        })
    }

    pub fn passed(&self) -> bool {
        !self
            .findings
            .iter()
            .any(|finding| finding.diagnostic.is_error())
    }

    /// For people: the findings with their answers, then the other warnings. Those that one
    /// question's text causes are told as one.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics: Vec<Diagnostic> = Vec::new();
        let mut told = BTreeMap::new();
        for finding in &self.findings {
            let key = finding
                .text_question
                .map(|question| (question, finding.diagnostic.severity));
            let index = key.map_or(diagnostics.len(), |key| {
                *told.entry(key).or_insert(diagnostics.len())
            });
            match (diagnostics.get_mut(index), finding.place()) {
                (None, _) => diagnostics.push(finding.explained()),
                (Some(first), (path, line)) => {
                    let line = line.map_or_default(|line| format!(":{line}"));
                    first
                        .help
                        .get_or_insert_default()
                        .extend(["\nalso at ", path, &line]);
                }
            }
        }
        diagnostics.extend(self.warnings.iter().cloned());
        diagnostics
    }

    /// How much of the space was covered, in a few words.
    pub fn reach(&self) -> String {
        let tried = text::count(self.tried, "answer set");
        let space = match (self.pairs, self.space) {
            (None, _) => "every combination of choices".to_owned(),
            (Some(PairCount { covered, total }), space) => {
                let space = if space > 1_000_000_000 {
                    "over a billion".to_owned()
                } else {
                    format!("up to {space}")
                };
                format!("of {space} combinations, with {covered} of {total} pairs of choices")
            }
        };
        format!("{tried} ({space}), {}", self.coverage.summary())
    }

    pub fn to_json(&self) -> serde_json::Value {
        let list = |findings: &[Finding]| findings.iter().map(Finding::to_json).collect::<Vec<_>>();
        json!({
            "tried": self.tried,
            "exhaustive": self.pairs.is_none(),
            "pairs": self.pairs,
            "coverage": self.coverage.to_json(),
            "findings": list(&self.findings),
            "accepted": list(&self.accepted),
            "warnings": self.warnings.iter().map(Diagnostic::to_json).collect::<Vec<_>>(),
            "written": self.written,
            "passed": self.passed(),
        })
    }
}

fn seeds(cases: &[Case]) -> Vec<&Answers> {
    let sound = cases.iter().filter(|case| case.file.expect.error.is_none());
    sound.map(|case| &case.file.answers).collect()
}

/// An entry is a path of the template or of the rendering, perhaps with `:LINE`.
fn accepts(entry: &str, finding: &Finding) -> bool {
    let split = entry
        .rsplit_once(':')
        .and_then(|(path, line)| Some((path, Some(line.parse().ok()?))));
    let (pattern, wanted_line) = split.unwrap_or((entry, None));
    let (source, line) = finding.place();
    let matches = |path| {
        let file = FileRef {
            path,
            mode: Mode::Regular,
            bytes: b"",
        };
        Pattern::new(pattern).is_some_and(|pattern| !pattern.select(&[file]).is_empty())
    };
    (wanted_line.is_none() || wanted_line == line)
        && (matches(source) || finding.output.as_deref().is_some_and(matches))
}

/// For each missed branch that a short search reaches, answers that take it. `taken` has the
/// branches of each case.
pub(crate) fn suggest(
    template: &Template,
    cases: &[Case],
    taken: &[&[usize]],
) -> BTreeMap<usize, Answers> {
    let explorer = Explorer::new(template, &seeds(cases));
    let mut atlas = Atlas::new(template.branches().len());
    let defaults = explorer.answer(&space::Picks::new());
    atlas.learn(&defaults.picks, &defaults.asked);
    let answered = cases.par_iter().map(|case| {
        let wanted = |knob: &space::Knob| {
            space::setting_in(
                &case.file.answers,
                &template.questions()[knob.question].name,
                knob,
            )
        };
        chooser::answer(template, &explorer.candidates, &wanted)
    });
    for (answered, taken) in answered.collect::<Vec<_>>().into_iter().zip(taken) {
        atlas.learn(&answered.picks, &answered.asked);
        atlas.witness(&answered.picks, taken);
    }
    let missed: Vec<_> = (0..atlas.witnesses.len())
        .filter(|&branch| atlas.witnesses[branch].is_none())
        .collect();
    // A fraction of what the cases cost, so that measuring stays cheap.
    let mut guide = Guide::new(&explorer, 120 + cases.len() * template.files().len() / 60);
    guide.run(&mut atlas);
    let mut answers_of = rustc_hash::FxHashMap::default();
    let reached = missed.into_iter().filter_map(|branch| {
        let picks = guide.shrink(branch, atlas.witnesses[branch].as_ref()?);
        let answers = answers_of
            .entry(picks)
            .or_insert_with_key(|picks| explorer.answer(picks).answers);
        Some((branch, answers.clone()))
    });
    reached.collect()
}

/// `kind = "cli", docs = true`.
pub(crate) fn describe(answers: &Answers) -> String {
    if answers.is_empty() {
        return "the defaults".to_owned();
    }
    let answers = answers
        .iter()
        .map(|(name, value)| format!("{name} = {}", json!(value)));
    answers.collect::<Vec<_>>().join(", ")
}
