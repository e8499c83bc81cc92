//! From the faults that trials met to findings: one for each cause, with the fewest answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jigworks_harness::{Diagnostic, Severity};
use jigworks_template::{Answers, File, Value};
use rayon::prelude::*;
use serde_json::json;

use super::check::Rule;
use super::chooser::Answered;
use super::explorer::{Explorer, Sighting};
use super::locate;
use super::search::{Trial, with};
use super::space::{Knob, Picks, Setting};

/// Of the answer sets that are shrunk for one kind of fault in one file.
const MOST_SHRUNK: usize = 24;
/// What only a project or the user's trust could supply.
const OUT_OF_REACH: [&str; 4] = [
    "tpl::data::needs_project",
    "tpl::data::untrusted",
    "tpl::data::offline",
    "tpl::compose::untrusted",
];

#[derive(Clone, Debug)]
pub struct Finding {
    /// Those that differ from the defaults, and those that have no default.
    pub answers: Answers,
    /// Placed in the template.
    pub diagnostic: Diagnostic,
    /// The rendered file; `None` if rendering failed.
    pub output: Option<String>,
    /// Why it is only a warning.
    pub doubt: Option<&'static str>,
    /// The question whose text it takes, if ordinary text cures it.
    pub(super) text_question: Option<usize>,
    pub(super) rule: Option<Rule>,
}

impl Finding {
    pub(super) fn place(&self) -> (&str, Option<usize>) {
        self.diagnostic
            .origin()
            .map_or(("", None), |place| (&place.file, place.line))
    }

    pub(super) fn message(&self) -> String {
        let messages = self
            .diagnostic
            .chain()
            .into_iter()
            .map(|link| &*link.message);
        messages.collect::<Vec<_>>().join(": ")
    }

    pub fn to_json(&self) -> serde_json::Value {
        let (path, line) = self.place();
        json!({
            "answers": self.answers,
            "path": path,
            "line": line,
            "output": self.output,
            "severity": self.diagnostic.severity,
            "code": self.diagnostic.code,
            "message": self.message(),
        })
    }

    /// For people: with the answers, and why it is only a warning.
    pub fn explained(&self) -> Diagnostic {
        let mut diagnostic = self.diagnostic.clone();
        diagnostic.message = format!(
            "with {}, {}",
            super::describe(&self.answers),
            diagnostic.message
        );
        let help: Vec<_> = diagnostic
            .help
            .as_deref()
            .into_iter()
            .chain(self.doubt)
            .collect();
        diagnostic.help = (!help.is_empty()).then(|| help.join("\n"));
        diagnostic
    }
}

/// What sightings of one cause have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// The innermost code, the file and the line.
    Failure(String, String, Option<usize>),
    Fault(Arc<str>, Rule),
}

impl Kind {
    fn of(sighting: &Sighting) -> Self {
        match sighting {
            Sighting::Fault { source, fault, .. } => Self::Fault(Arc::clone(source), fault.rule),
            Sighting::Failure(error) => {
                let code = error.chain().last().map(|link| link.code.to_string());
                let place = error.origin().cloned().unwrap_or_default();
                Self::Failure(code.unwrap_or_default(), place.file, place.line)
            }
        }
    }
}

pub(super) fn gather(explorer: &Explorer<'_>, trials: &[Trial]) -> Vec<Finding> {
    let mut kinds = BTreeMap::<Kind, Vec<&Arc<Picks>>>::new();
    for trial in trials {
        for sighting in &trial.sightings {
            kinds
                .entry(Kind::of(sighting))
                .or_default()
                .push(&trial.picks);
        }
    }
    let causes = kinds
        .into_par_iter()
        .flat_map_iter(|(kind, sets)| Cause { explorer, kind }.findings(sets));
    let mut findings: Vec<_> = causes.collect();
    findings.sort_by(|left, right| {
        let key = |finding: &Finding| (finding.diagnostic.severity, finding.answers.len());
        key(left).cmp(&key(right))
    });
    let mut places = BTreeSet::new();
    findings.retain(|finding| {
        let (path, line) = finding.place();
        // A file that quotes an answer nowhere has one fault, however often it prints it.
        let cause = finding
            .text_question
            .map_or((None, line), |question| (Some(question), None));
        let mut is_new =
            |cause| places.insert((finding.diagnostic.code.clone(), path.to_owned(), cause));
        is_new(cause) && (cause.0.is_none() || is_new((None, line)))
    });
    findings.sort_by(|left, right| {
        (left.diagnostic.severity, left.place()).cmp(&(right.diagnostic.severity, right.place()))
    });
    findings
}

struct Cause<'a> {
    explorer: &'a Explorer<'a>,
    kind: Kind,
}

impl Cause<'_> {
    /// An answer set that holds all the answers of a finding is explained by it.
    fn findings(&self, mut sets: Vec<&Arc<Picks>>) -> Vec<Finding> {
        sets.sort_by_key(|picks| picks.len());
        let mut shrunk: Vec<Arc<Picks>> = Vec::new();
        for picks in sets {
            let explains = |known: &Arc<Picks>| {
                known
                    .iter()
                    .all(|(knob, setting)| picks.get(knob) == Some(setting))
            };
            if shrunk.len() < MOST_SHRUNK && !shrunk.iter().any(explains) {
                shrunk.push(self.shrink(picks));
            }
        }
        shrunk
            .iter()
            .filter_map(|picks| self.finding(picks))
            .collect()
    }

    fn only(&self) -> Option<&str> {
        let is_own = |source: &str| {
            self.explorer
                .template
                .files()
                .iter()
                .any(|file| &*file.path == source)
        };
        match &self.kind {
            Kind::Fault(source, _) if is_own(source) => Some(source),
            _ => None,
        }
    }

    fn occurs(&self, picks: &Picks) -> Option<(Answered, Sighting)> {
        let answered = self.explorer.answer(picks);
        let mut sightings = self
            .explorer
            .check(&answered.render(self.only()))
            .into_iter();
        let sighting = sightings.find(|sighting| Kind::of(sighting) == self.kind)?;
        Some((answered, sighting))
    }

    fn shrink(&self, picks: &Arc<Picks>) -> Arc<Picks> {
        let mut smallest = Arc::clone(picks);
        loop {
            let before = smallest.len();
            for knob in smallest.keys().rev().cloned().collect::<Vec<_>>() {
                if let Some((answered, _)) = self.occurs(&without(&smallest, &knob)) {
                    smallest = answered.picks;
                }
            }
            // Two picks may have to go together, as when one undoes the other.
            let knobs: Vec<_> = smallest.keys().take(8).collect();
            let mut pairs =
                (0..knobs.len()).flat_map(|first| (0..first).map(move |second| (first, second)));
            let fewer = pairs.find_map(|(first, second)| {
                self.occurs(&without(&without(&smallest, knobs[first]), knobs[second]))
            });
            match fewer {
                Some((answered, _)) => smallest = answered.picks,
                None if smallest.len() == before => return smallest,
                None => {}
            }
        }
    }

    fn finding(&self, picks: &Picks) -> Option<Finding> {
        let (answered, sighting) = self.occurs(picks)?;
        let (mut diagnostic, output, rule) = match sighting {
            Sighting::Failure(error) => (error, None, None),
            Sighting::Fault { path, fault, .. } => {
                let file = answered
                    .render(self.only())
                    .ok()?
                    .files
                    .into_iter()
                    .find(|file| file.path == path)?;
                let sound = picks
                    .keys()
                    .rev()
                    .find_map(|knob| self.sound_file(&without(picks, knob), &file));
                let diagnostic =
                    locate::diagnose(self.explorer.template, &file, &fault, sound.as_ref());
                (diagnostic, Some(path), Some(fault.rule))
            }
        };
        let text_question = self.text_question(&answered);
        let doubt = self.doubt(&diagnostic, text_question.is_some());
        if doubt.is_some() {
            diagnostic.severity = Severity::Warning;
        }
        let answers = answered.answers;
        Some(Finding {
            answers,
            diagnostic,
            output,
            doubt,
            text_question,
            rule,
        })
    }

    fn sound_file(&self, picks: &Picks, faulty: &File) -> Option<File> {
        let files = self.explorer.answer(picks).render(self.only()).ok()?.files;
        files.into_iter().find(|file| file.source == faulty.source)
    }

    fn doubt(&self, diagnostic: &Diagnostic, is_down_to_text: bool) -> Option<&'static str> {
        let template = self.explorer.template;
        if diagnostic
            .chain()
            .iter()
            .any(|link| OUT_OF_REACH.contains(&&*link.code))
        {
            Some(
                "`explore` has no project and trusts only what you list, so these answers went unchecked",
            )
        } else if diagnostic.code == "tpl::eval::unanswered" {
            Some(
                "`explore` could not make up an answer that it accepts; a case that gives one would help",
            )
        } else if matches!(self.kind, Kind::Fault(..)) && template.runs_code() {
            Some("only a warning, because the template's hooks did not run and may change the file")
        } else if !template.test_settings.strict_text && is_down_to_text {
            Some(
                "only a warning, because it takes this text; quote the answer, or restrict it with a pattern",
            )
        } else {
            None
        }
    }

    /// The question at which an ordinary text cures it, in place of one that we made up or left blank.
    fn text_question(&self, answered: &Answered) -> Option<usize> {
        let mut free = answered.free.iter();
        let found = free.find(|(question, default)| self.is_down_to(answered, *question, default));
        found.map(|(question, _)| *question)
    }

    fn is_down_to(&self, answered: &Answered, question: usize, default: &Value) -> bool {
        let candidates = &self.explorer.candidates[question];
        let name = &self.explorer.template.questions()[question].name;
        let knob = Knob {
            question,
            item: None,
        };
        let cures = |plain| {
            let picks = with(&answered.picks, &knob, Setting::of(plain));
            let is_accepted = self.explorer.answer(&picks).answers.get(name) == Some(plain);
            is_accepted.then(|| self.occurs(&picks).is_none())
        };
        let mut results = candidates.plain.iter().filter_map(cures);
        match answered.answers.get(name) {
            value if candidates.named.contains(value.unwrap_or(default)) => false,
            Some(value) if candidates.unusual.contains(value) => results.next().unwrap_or(true),
            Some(_) => !candidates.is_plain_certain && results.any(|is_cured| is_cured),
            // A blank default for a name is how Cookiecutter templates demand one.
            None => {
                !default.is_true()
                    && matches!(&self.kind, Kind::Failure(_, _, None))
                    && results.next() == Some(true)
            }
        }
    }
}

fn without(picks: &Picks, knob: &Knob) -> Picks {
    let mut picks = picks.clone();
    picks.remove(knob);
    picks
}
