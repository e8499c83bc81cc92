//! Why a case failed: as `--json` gives it, and as people read it.

use std::fmt::Write;

use jigworks_harness::snapshot::{Change, ChangeKind};
use jigworks_harness::{Diagnostic, text};
use serde::Serialize;

use crate::case::Case;

const EXPECTATION: &str = "tpl::testing::expectation";
/// How many lines of a diff or of a command's output are shown without `--verbose`.
const SHOWN_LINES: usize = 40;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub(crate) enum Failure {
    MissingFile {
        path: String,
        closest: Option<String>,
    },
    UnexpectedFile {
        path: String,
    },
    ContainsMissingFile {
        path: String,
    },
    ContainsNotUtf8 {
        path: String,
    },
    LacksMissingFile {
        path: String,
    },
    LacksNotUtf8 {
        path: String,
    },
    ContainsMissing {
        path: String,
        needle: String,
    },
    LacksPresent {
        path: String,
        needle: String,
    },
    InvalidFile {
        path: String,
        message: String,
        #[serde(serialize_with = "as_json")]
        error: Diagnostic,
    },
    ExpectedError {
        expected: String,
    },
    UnexpectedError {
        code: String,
        message: String,
        #[serde(serialize_with = "as_json")]
        error: Diagnostic,
    },
    WrongError {
        expected: String,
        actual: Vec<String>,
        message: String,
        #[serde(serialize_with = "as_json")]
        error: Diagnostic,
    },
    SnapshotDiff {
        changes: Vec<Change>,
    },
    SnapshotMissing,
    CommandFailed(CommandFailure),
    Migration {
        from: String,
        to: String,
        phase: &'static str,
        migrations: Vec<String>,
        failure: Box<Failure>,
    },
    MigrationAssertion {
        assertion: &'static str,
        path: Option<String>,
        message: String,
    },
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CommandFailure {
    pub step: &'static str,
    /// As the case has it, before its Jinja is rendered.
    pub command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Completes `the command …`.
    pub reason: String,
    pub timed_out: bool,
}

fn as_json<S: serde::Serializer>(error: &Diagnostic, serializer: S) -> Result<S::Ok, S::Error> {
    error.to_json().serialize(serializer)
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self::UnexpectedError {
            code: error.code.to_string(),
            message: error.to_string(),
            error,
        }
    }
}

impl Failure {
    /// Without the wrapper that a migration case puts around it.
    pub fn unwrapped(&self) -> &Self {
        match self {
            Self::Migration { failure, .. } => failure,
            other => other,
        }
    }

    pub fn explain(&self, case: &Case, verbose: bool) -> Diagnostic {
        let shown = if verbose { usize::MAX } else { SHOWN_LINES };
        let unmet = |key: &str, words: &str, message: String| {
            case.pointing(Diagnostic::error(EXPECTATION, message), key, words)
        };
        let missing = |key, path| unmet(key, path, format!("`{path}` was not rendered"));
        let binary = |key, path| unmet(key, path, format!("`{path}` is not UTF-8 text"));
        match self {
            Self::MissingFile {
                path,
                closest: None,
            } => missing("files", path),
            Self::MissingFile {
                path,
                closest: Some(closest),
            } => missing("files", path).with_help(format!("did you mean `{closest}`?")),
            Self::UnexpectedFile { path } => {
                let message = format!("`{path}` was rendered, but should be absent");
                unmet("absent", path, message)
            }
            Self::ContainsMissingFile { path } => missing("contains", path),
            Self::LacksMissingFile { path } => missing("lacks", path),
            Self::ContainsNotUtf8 { path } => binary("contains", path),
            Self::LacksNotUtf8 { path } => binary("lacks", path),
            Self::ContainsMissing { path, needle } => unmet(
                "contains",
                needle,
                format!("`{path}` does not contain `{needle}`"),
            ),
            Self::LacksPresent { path, needle } => {
                unmet("lacks", needle, format!("`{path}` contains `{needle}`"))
            }
            Self::ExpectedError { expected } => {
                let message = format!("the answers rendered, but should fail with `{expected}`");
                unmet("error", expected, message)
            }
            Self::InvalidFile { error, .. } => error.clone(),
            Self::UnexpectedError { error, .. } if error.origin().is_some() => error.clone(),
            Self::UnexpectedError { error, .. } => error.clone().in_file(&case.path),
            Self::WrongError {
                expected,
                actual,
                error,
                ..
            } => {
                let message = format!("expected `{expected}`, but got {}", text::quoted(actual));
                unmet("error", expected, message).caused_by(error.clone())
            }
            Self::SnapshotDiff { changes } => {
                let message = describe_changes(changes, shown);
                Diagnostic::error("tpl::testing::snapshot_differs", message)
                    .with_help(format!("if that is intended, run {}", write_command(case)))
            }
            Self::SnapshotMissing => {
                let error =
                    Diagnostic::error("tpl::testing::snapshot_missing", "no snapshot is recorded");
                (case.pointing(error, "", "snapshot"))
                    .with_help(format!("run {}", write_command(case)))
            }
            Self::CommandFailed(failure) => failure.explain(case, shown),
            Self::Migration {
                from,
                to,
                phase,
                failure,
                ..
            } => {
                let mut inner = failure.explain(case, verbose);
                inner.message =
                    format!("updating from {from} to {to} ({phase}): {}", inner.message);
                inner
            }
            Self::MigrationAssertion {
                assertion, message, ..
            } => {
                let key = assertion.trim_start_matches("expect.");
                unmet("", key, message.clone())
            }
        }
    }
}

impl CommandFailure {
    fn explain(&self, case: &Case, shown: usize) -> Diagnostic {
        let mut message = format!(
            "the `{}` command `{}` {}",
            self.step, self.command, self.reason
        );
        for stream in [&self.stdout, &self.stderr] {
            let stream = text::strip_escapes(stream);
            let lines: Vec<_> = stream.lines().collect();
            let hidden = lines.len().saturating_sub(shown);
            if hidden > 0 {
                write!(message, "\n({} before these)", text::count(hidden, "line")).ok();
            }
            message.extend(lines[hidden..].iter().flat_map(|line| ["\n", line]));
        }
        let error = Diagnostic::error("tpl::testing::command_failed", message);
        let error = case.pointing(error, self.step, &self.command);
        if self.timed_out {
            return error.with_help("if it needs longer, set `commands.timeout` in seconds");
        }
        error
    }
}

pub(crate) fn write_command(case: &Case) -> String {
    let name = shlex::try_quote(&case.name).unwrap_or_default();
    format!("`git tpl test --write {name}`")
}

/// `modified a.txt`.
pub(crate) fn describe_change(change: &Change) -> String {
    let what = match change.kind {
        ChangeKind::Added => "added",
        ChangeKind::Deleted => "deleted",
        ChangeKind::Modified if change.mode_only => "changed the mode of",
        ChangeKind::Modified => "modified",
    };
    format!("{what} {}", change.path)
}

fn describe_changes(changes: &[Change], shown: usize) -> String {
    let files = text::count(changes.len(), "file");
    let mut lines = vec![format!(
        "the rendering differs from the snapshot in {files}"
    )];
    for change in changes {
        lines.push(describe_change(change));
        let patch = change
            .patch
            .iter()
            .flat_map(|patch| patch.split_terminator('\n').skip(2));
        lines.extend(patch.map(|line| line.replace('\r', "\\r")));
    }
    if lines.len() > shown {
        let hidden = text::count(lines.len() - shown, "more line");
        lines.truncate(shown);
        lines.push(format!("({hidden}; --verbose shows all)"));
    }
    lines.join("\n")
}

/// The first few changes, on one line.
pub(crate) fn summarize(changes: &[Change]) -> String {
    const SHOWN: usize = 3;
    let mut parts: Vec<_> = changes.iter().take(SHOWN).map(describe_change).collect();
    if changes.len() > SHOWN {
        parts.push(format!("and {} more", changes.len() - SHOWN));
    }
    parts.join(", ")
}
