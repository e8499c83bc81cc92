//! The template's commits up to the one that the branch took, or from there to another.

use jigworks_harness::{Diagnostic, Result};
use jigworks_template::{Revision, Source, Version};
use serde::Serialize;

use crate::taken::nothing_taken;
use crate::{Options, Project};

pub struct Log {
    /// The rendered commit, if the repository has it.
    pub rendering: Option<String>,
    pub applied: Revision,
    pub target: Revision,
    pub descends: bool,
    pub entries: Vec<LogEntry>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LogEntry {
    pub commit: String,
    pub subject: String,
    /// Seconds since 1970.
    pub committed_at: i64,
    pub conventional: Option<Conventional>,
    /// As in `3 days ago`.
    #[serde(skip)]
    pub age: String,
}

impl LogEntry {
    pub fn date(&self) -> String {
        jiff::Timestamp::from_second(self.committed_at)
            .unwrap_or_default()
            .strftime("%Y-%m-%d %H:%M UTC")
            .to_string()
    }
}

/// The start of a subject such as `feat(ci)!: …`.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Conventional {
    #[serde(rename = "type")]
    pub kind: String,
    pub scope: Option<String>,
    pub breaking: bool,
}

impl Project<'_> {
    /// With a named version in the options, the commits that lead on to it.
    pub fn log(&self, options: &Options, most: Option<usize>) -> Result<Log> {
        let state = self.state(None)?;
        let taken = state.taken.as_ref().ok_or_else(nothing_taken)?;
        let applied = taken.origin.revision();
        let commit = match taken.origin.commit_name() {
            _ if applied.dirty => Err(("tpl::log::dirty", "was made from uncommitted changes")),
            None => Err(("tpl::log::provenance", "names no commit of the template")),
            Some(commit) => Ok(commit),
        };
        let commit = commit.map_err(|(code, problem)| {
            Diagnostic::error(
                code,
                format!("the rendering that this branch took {problem}"),
            )
            .with_help("update to a commit of the template")
        })?;
        let locate = |version| {
            Source::locate(
                &self.request(self.source(), version, options),
                &options.host,
            )
        };
        let located =
            locate(Version::Named(commit.clone())).map_err(|cause| match &*cause.code {
                "tpl::git::no_such_revision" => Diagnostic::error(
                    "tpl::log::missing_commit",
                    format!("the template no longer has {applied}"),
                )
                .with_help("restore that commit, or update to one that it has"),
                _ => cause,
            })?;
        let is_range = options.version != Version::Default;
        let target = if is_range {
            locate(options.version.clone())?.revision
        } else {
            applied.clone()
        };
        let (Some(repository), Some(end)) = (&located.repository, &target.commit) else {
            return Err(nothing_taken());
        };
        let git = repository.git([
            "log",
            "-z",
            "--date-order",
            "--no-show-signature",
            "--format=%H%n%ct%n%cr%n%s%n%b",
            end,
        ]);
        let git = git
            .args(most.map(|count| format!("-n{count}")))
            .args(is_range.then(|| format!("^{commit}")));
        Ok(Log {
            rendering: state
                .chain
                .position(taken)
                .map(|position| state.chain.links[position].commit.id.clone()),
            descends: repository.is_ancestor(commit, end)?,
            entries: git
                .arg("--")
                .run()?
                .items()
                .iter()
                .filter_map(|text| entry(text))
                .collect(),
            applied,
            target,
        })
    }
}

fn entry(text: &str) -> Option<LogEntry> {
    let mut lines = text.lines();
    let (commit, time, age, subject) = (
        lines.next()?,
        lines.next()?,
        lines.next()?,
        lines.next().unwrap_or_default(),
    );
    let has_footer = lines
        .any(|line| line.starts_with("BREAKING CHANGE:") || line.starts_with("BREAKING-CHANGE:"));
    Some(LogEntry {
        commit: commit.to_owned(),
        subject: subject.to_owned(),
        committed_at: time.parse().ok()?,
        conventional: conventional(subject).map(|parsed| Conventional {
            breaking: parsed.breaking || has_footer,
            ..parsed
        }),
        age: age.to_owned(),
    })
}

fn conventional(subject: &str) -> Option<Conventional> {
    let (head, _) = subject.split_once(": ")?;
    let (head, breaking) = head
        .strip_suffix('!')
        .map_or((head, false), |head| (head, true));
    let scoped = head.strip_suffix(')').and_then(|head| head.split_once('('));
    let (kind, scope) = scoped.map_or((head, None), |(kind, scope)| (kind, Some(scope.to_owned())));
    (!kind.is_empty() && kind.bytes().all(|byte| byte.is_ascii_alphabetic())).then(|| {
        Conventional {
            kind: kind.to_owned(),
            scope,
            breaking,
        }
    })
}
