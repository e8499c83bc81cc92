//! Migration cases: make a project at an old revision, edit it, update it, and check the merge.

use jigworks_harness::{Diagnostic, Result};

use crate::case::{Case, Migration};
use crate::case_run::CaseRun;

const ATTACHMENT: &str = ".config/git.tpl.toml";

/// Refuses edits that would leave the project, touch what `git tpl` keeps, or undo one another.
pub(crate) fn check_edits(case: &Case) -> Result<()> {
    let Some(migration) = &case.file.migration else {
        return Ok(());
    };
    let revisions = [Some(&migration.from), migration.to.as_ref()];
    if revisions
        .into_iter()
        .flatten()
        .any(|revision| revision.trim().is_empty())
    {
        return Err(case.refusal(
            "migration",
            "a revision is blank",
            "name a branch, a tag or a commit",
        ));
    }
    let paths: Vec<_> = migration.files.keys().chain(&migration.absent).collect();
    for (index, path) in paths.iter().enumerate() {
        let is_bad = |part: &str| {
            matches!(part, "" | "." | "..")
                || part.eq_ignore_ascii_case(".git")
                || part.contains(['\\', ':', '\0'])
        };
        let (problem, help) = if path.split('/').any(is_bad) {
            (
                "is no plain path inside the project",
                "write it from the project's top, with `/`",
            )
        } else if overlap(&path.to_lowercase(), ATTACHMENT) {
            (
                "is where the project keeps its answers",
                "change answers with `[answers]`",
            )
        } else if paths[..index].iter().any(|earlier| overlap(earlier, path)) {
            ("overlaps another edit", "write or delete each file once")
        } else {
            continue;
        };
        return Err(case.refusal(path, format!("`{path}` {problem}"), help));
    }
    Ok(())
}

/// Whether they are one path, or one is a folder of the other.
fn overlap(first: &str, second: &str) -> bool {
    first
        .split('/')
        .zip(second.split('/'))
        .all(|(left, right)| left == right)
}

impl CaseRun<'_> {
    pub fn migrate(&mut self, _: &Migration) {
        self.result.failures.push(
            Diagnostic::error(
                "tpl::testing::case_shape",
                "migration cases are not built yet",
            )
            .into(),
        );
    }
}
