//! Branch coverage: which outcomes of the template's conditionals were taken.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files, platform};
use jigworks_template::{Answers, Branch, Template};
use serde_json::json;

use crate::explore::describe;

#[derive(Clone, Debug)]
pub struct Coverage {
    /// By file and line, each with how many cases took it.
    outcomes: Vec<(Branch, usize)>,
    /// Answers that take a missed outcome, by its index.
    pub(crate) suggestions: BTreeMap<usize, Answers>,
}

impl Coverage {
    pub(crate) fn new(template: &Template, hits: Vec<usize>) -> Self {
        Self {
            outcomes: template.branches().iter().cloned().zip(hits).collect(),
            suggestions: BTreeMap::new(),
        }
    }

    pub(crate) fn missed(&self) -> impl Iterator<Item = (&Branch, Option<&Answers>)> {
        let missed = self
            .outcomes
            .iter()
            .enumerate()
            .filter(|(_, (_, hits))| *hits == 0);
        missed.map(|(index, (branch, _))| (branch, self.suggestions.get(&index)))
    }

    fn covered(&self) -> usize {
        self.outcomes.len() - self.missed().count()
    }

    /// A template with no conditional is covered whole.
    #[expect(clippy::cast_precision_loss, reason = "the counts are small")]
    fn percent(&self) -> f64 {
        match self.outcomes.len() {
            0 => 100.0,
            total => (100 * self.covered()) as f64 / total as f64,
        }
    }

    /// Rounded down, so that 100% means all.
    pub fn summary(&self) -> String {
        let percent = (self.percent() * 10.0).floor() / 10.0;
        format!(
            "{} of {} branch outcomes ({percent}%)",
            self.covered(),
            self.outcomes.len()
        )
    }

    /// A line for each missed outcome.
    pub fn missed_lines(&self) -> Vec<String> {
        let lines = self.missed().map(
            |(
                Branch {
                    path,
                    line,
                    outcome,
                    ..
                },
                answers,
            )| {
                let hint = answers.map(|answers| format!("  (take it with {})", describe(answers)));
                format!("{path}:{line}: {outcome}{}", hint.unwrap_or_default())
            },
        );
        lines.collect()
    }

    /// The error of a run that stays below the manifest's threshold.
    pub(crate) fn shortfall(&self, threshold: f64) -> Option<Diagnostic> {
        (self.percent() < threshold).then(|| {
            let message = format!(
                "the cases take {}, below `min_coverage = {threshold}`",
                self.summary()
            );
            Diagnostic::error("tpl::testing::coverage", message).with_help(
                "add cases for the missed outcomes, or let `git tpl explore --write` make them",
            )
        })
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        let missed = self.missed().map(
            |(
                Branch {
                    path,
                    line,
                    outcome,
                    ..
                },
                answers,
            )| {
                json!({ "path": path, "line": line, "outcome": outcome, "answers": answers })
            },
        );
        json!({ "total": self.outcomes.len(), "covered": self.covered(), "missed": missed.collect::<Vec<_>>() })
    }

    /// Writes LCOV, with paths that start where the user's path to the template does.
    pub(crate) fn write_lcov(&self, file: &Path, template: &Path) -> Result<()> {
        let mut text = String::new();
        for outcomes in self
            .outcomes
            .chunk_by(|left, right| left.0.path == right.0.path)
        {
            let path = platform::slashed(&template.join(&outcomes[0].0.path));
            lcov_record(&mut text, path.trim_start_matches("./"), outcomes).ok();
        }
        files::write_atomically(file, text.as_bytes())
            .or_diagnostic("tpl::ops::write_failed", || {
                format!("cannot write {}", file.display())
            })
    }
}

fn lcov_record(text: &mut String, path: &str, outcomes: &[(Branch, usize)]) -> std::fmt::Result {
    writeln!(text, "TN:\nSF:{}", path.replace(char::is_control, "?"))?;
    let mut lines = BTreeMap::<usize, usize>::new();
    let blocks = outcomes
        .chunk_by(|(left, _), (right, _)| (left.line, left.block) == (right.line, right.block));
    for (number, (Branch { line, block, .. }, hits)) in
        blocks.flat_map(|block| block.iter().enumerate())
    {
        writeln!(text, "BRDA:{line},{block},{number},{hits}")?;
        *lines.entry(*line).or_default() += hits;
    }
    let taken = outcomes.iter().filter(|(_, hits)| *hits > 0).count();
    writeln!(text, "BRF:{}\nBRH:{taken}", outcomes.len())?;
    for (line, hits) in &lines {
        writeln!(text, "DA:{line},{hits}")?;
    }
    let reached = lines.values().filter(|hits| **hits > 0).count();
    writeln!(text, "LF:{}\nLH:{reached}\nend_of_record", lines.len())
}
