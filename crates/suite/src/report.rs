//! What a run found: the document of `--json`, and how it differs from the run before.

use jigworks_harness::run::Summary;
use jigworks_harness::snapshot::Change;
use serde_json::{Value, json};

use crate::Coverage;
use crate::case::Case;
use crate::case_run::CaseResult;
use crate::explore::Exploration;
use crate::failure::{Failure, summarize};
use crate::runner::Suite;
use crate::selection::Selection;
use crate::snapshots::State;

#[derive(Debug)]
pub struct Report {
    pub passed: bool,
    pub coverage: Option<Coverage>,
    pub(crate) exploration: Option<Exploration>,
    pub(crate) selection: Selection,
    /// For each selected case; `None` if an interruption prevented it.
    pub(crate) results: Vec<Option<CaseResult>>,
    pub(crate) durations_recorded: bool,
}

impl Report {
    pub(crate) fn new(selection: Selection, results: Vec<Option<CaseResult>>) -> Self {
        Self {
            passed: false,
            coverage: None,
            exploration: None,
            selection,
            results,
            durations_recorded: false,
        }
    }

    pub(crate) fn finished(&self) -> impl Iterator<Item = (&Case, &CaseResult)> + Clone {
        let cases = self.selection.cases.iter().zip(&self.results);
        cases.filter_map(|(case, result)| Some((case, result.as_ref()?)))
    }

    pub(crate) fn to_json(&self, suite: &Suite<'_>, summary: &Summary) -> Value {
        let results = || self.finished().map(|(_, result)| result);
        let with = |states: &[State]| {
            results()
                .filter(|result| states.contains(&result.snapshot))
                .count()
        };
        let passed = results()
            .filter(|result| result.failures.is_empty())
            .count();
        let cases = self.selection.cases.iter().zip(&self.results);
        let findings = summary.findings.iter().map(|finding| {
            let mut value = finding.to_json();
            value["severity"] = json!(finding.severity);
            value
        });
        let mut document = json!({
            "template": { "name": suite.template.name, "description": suite.template.description },
            "revision": suite.template.source().revision,
            "tests": suite.target.tests(),
            "summary": {
                "total": self.results.len(),
                "passed": passed,
                "failed": self.results.len() - passed,
                "snapshotsWritten": with(&[State::Written, State::Updated]),
                "snapshotsCompared": with(&[State::Compared]),
                "commandsEnabled": suite.options.skip_commands.is_none(),
                "commandsRun": results().map(|result| result.commands_run).sum::<usize>(),
                "durationsRecorded": self.durations_recorded,
            },
            "shard": self.selection.shard,
            "cases": cases.map(|(case, result)| case_json(case, result.as_ref())).collect::<Vec<_>>(),
            "leftOut": summary.plan.left_out,
            "findings": findings.collect::<Vec<_>>(),
        });
        if let Some(coverage) = &self.coverage {
            document["coverage"] = coverage.to_json();
        }
        if let Some(exploration) = &self.exploration {
            document["explore"] = exploration.to_json();
        }
        document["passed"] = json!(summary.passed());
        document["ok"] = json!(true);
        document
    }

    /// The cases whose snapshots were read and found equal.
    pub fn equal_snapshots(&self) -> impl Iterator<Item = String> {
        let equal = self.finished().filter(|(_, result)| {
            result.snapshot == State::Compared && result.differences().is_empty()
        });
        equal.map(|(case, _)| case.name.clone())
    }

    /// `3 passed, 1 left out`.
    pub fn totals(&self) -> String {
        let passed = self
            .finished()
            .filter(|(_, result)| result.failures.is_empty())
            .count();
        match self.selection.left_out.len() {
            0 => format!("{passed} passed"),
            left_out => format!("{passed} passed, {left_out} left out"),
        }
    }

    /// A line for each verdict and each snapshot that is not as it was in the earlier run.
    pub fn changes_since(&self, earlier: &Self) -> Vec<String> {
        let verdict = |passed| if passed { "passes" } else { "fails" };
        let mut lines = Vec::new();
        let before: std::collections::BTreeMap<_, _> = earlier
            .finished()
            .map(|(case, result)| (&case.name, result))
            .collect();
        for (Case { name, .. }, now) in self.finished() {
            let (passes, differences) = (now.failures.is_empty(), now.differences());
            match before.get(name) {
                None => lines.push(format!("{name} is new, and {}", verdict(passes))),
                Some(old) if old.failures.is_empty() != passes => {
                    lines.push(format!("{name} now {}", verdict(passes)));
                }
                Some(_) => {}
            }
            if before
                .get(name)
                .is_none_or(|old| old.differences() != differences)
                && !differences.is_empty()
            {
                lines.push(format!(
                    "{name} against its snapshot: {}",
                    summarize(differences)
                ));
            }
        }
        let gone = before
            .keys()
            .filter(|name| !self.finished().any(|(case, _)| case.name == ***name));
        lines.extend(gone.map(|name| format!("{name} is gone")));
        let [was, is] =
            [earlier, self].map(|report| report.exploration.as_ref().map(Exploration::passed));
        lines.extend(
            is.filter(|_| is != was)
                .map(|passed| format!("explore now {}", verdict(passed))),
        );
        let [was, is] =
            [earlier, self].map(|report| report.coverage.as_ref().map(Coverage::summary));
        lines.extend(
            is.clone()
                .filter(|_| is != was)
                .map(|summary| format!("coverage is now {summary}")),
        );
        lines
    }
}

impl CaseResult {
    /// How the rendering differed from the snapshot.
    fn differences(&self) -> &[Change] {
        let diff = self
            .failures
            .iter()
            .find_map(|failure| match failure.unwrapped() {
                Failure::SnapshotDiff { changes } => Some(changes),
                _ => None,
            });
        diff.unwrap_or(&self.snapshot_changes)
    }
}

fn case_json(case: &Case, result: Option<&CaseResult>) -> Value {
    let blocked = CaseResult::default();
    let CaseResult {
        files,
        snapshot,
        snapshot_changes,
        commands_run,
        duration,
        failures,
        ..
    } = result.unwrap_or(&blocked);
    let status = match result {
        None => "blocked",
        Some(_) if !failures.is_empty() => "failed",
        Some(_) if *snapshot == State::Skipped => "skipped",
        Some(_) => "passed",
    };
    json!({
        "name": case.name,
        "path": case.path,
        "passed": result.is_some() && failures.is_empty(),
        "status": status,
        "files": files,
        "snapshot": snapshot,
        "snapshotChanges": snapshot_changes,
        "commandsRun": commands_run,
        "durationMs": duration.as_millis(),
        "failures": failures,
    })
}
