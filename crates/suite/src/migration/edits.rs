//! What the user of a migration case does to the project before the update.

use jigworks_harness::files::FileRef;
use jigworks_harness::{Mode, Result};
use jigworks_project::{ATTACHMENT, Workspace};

use crate::case::{Case, Migration};
use crate::sandbox;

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

/// Commits the edits, as the project's owner would have.
pub(super) fn commit(case: &Case, migration: &Migration, workspace: &Workspace) -> Result<()> {
    let Workspace {
        repository, store, ..
    } = workspace;
    let tree = store.commit("HEAD")?.map_or_default(|commit| commit.tree);
    let mode = |path| Ok(store.at(&tree, path)?.and_then(|item| item.mode()));
    for path in &migration.absent {
        if mode(path)?.is_none() {
            let message = format!("the project has no file `{path}` to delete");
            return Err(case.refusal(path, message, "name a file that the old revision renders"));
        }
    }
    let written = migration.files.iter().map(|(path, text)| {
        let mode = mode(path)?
            .filter(|mode| *mode == Mode::Executable)
            .unwrap_or(Mode::Regular);
        Ok(FileRef {
            path,
            mode,
            bytes: text.as_bytes(),
        })
    });
    let written: Vec<_> = written.collect::<Result<_>>()?;
    sandbox::write(&repository.top, &written)?;
    if !written.is_empty() {
        repository
            .git(["add", "--force", "--"])
            .args(migration.files.keys())
            .run()?;
    }
    if !migration.absent.is_empty() {
        repository
            .git(["rm", "--quiet", "--force", "--"])
            .args(&migration.absent)
            .run()?;
    }
    repository
        .git([
            "commit",
            "--quiet",
            "--allow-empty",
            "-m",
            "Edit the project",
        ])
        .run()
        .map(drop)
}
