//! What has to hold before the branch or the working tree is changed.

use std::collections::{BTreeSet, HashMap, HashSet};

use jigworks_harness::{Diagnostic, Result, files, text};

use super::Taking;
use crate::Workspace;
use crate::workspace::{BUSY, folder_of};

const MOST_NAMED: usize = 20;

impl Workspace {
    pub fn is_merging(&self) -> bool {
        self.repository.git_dir.join("MERGE_HEAD").exists()
    }

    /// No operation of Git is under way, and nothing but the attachment is staged.
    pub(crate) fn check_idle(&self, attachment: &str) -> Result<()> {
        let has = |name: &str| self.repository.git_dir.join(name).exists();
        let operations = [
            (self.is_merging(), "merge"),
            (has("rebase-merge") || has("rebase-apply"), "rebase"),
            (
                self.store.commit("CHERRY_PICK_HEAD")?.is_some(),
                "cherry-pick",
            ),
            (self.store.commit("REVERT_HEAD")?.is_some(), "revert"),
        ];
        if let Some((_, name)) = operations.iter().find(|(is_under_way, _)| *is_under_way) {
            return Err(
                Diagnostic::error(BUSY, format!("a {name} is under way")).with_help(format!(
                    "finish it with `git {name} --continue`, or drop it with `git {name} --abort`"
                )),
            );
        }
        self.check_index_is_free()?;
        let git = self.repository.git([
            "diff-index",
            "--cached",
            "--name-only",
            "-z",
            &self.head_tree()?,
        ]);
        let staged: Vec<_> = git
            .run()?
            .items()
            .into_iter()
            .filter(|path| path != attachment)
            .collect();
        refuse(
            "tpl::git::dirty_index",
            &staged,
            "staged changes would become part of the merge",
            "commit or stash them",
        )
    }

    pub(crate) fn check_index_is_free(&self) -> Result<()> {
        let lock = self.repository.git_dir.join("index.lock");
        // An editor's Git, or that of an interrupted run, is often about to end.
        let is_free = (0..40).any(|_| {
            let is_free = !lock.exists();
            if !is_free {
                std::thread::sleep(std::time::Duration::from_millis(25));
            }
            is_free
        });
        if is_free {
            return Ok(());
        }
        Err(
            Diagnostic::error(BUSY, "the index is locked").with_help(format!(
                "if no Git is running, one was killed: delete {} and run this again",
                lock.display()
            )),
        )
    }

    /// No tracked file is edited, attachments aside.
    pub(crate) fn check_no_edits(&self) -> Result<()> {
        let edited: Vec<_> = self
            .edited_paths()?
            .into_iter()
            .filter(|path| folder_of(path).is_none())
            .collect();
        refuse_edits(&edited)
    }

    /// Looks at every tracked file of the repository.
    pub fn edited_paths(&self) -> Result<Vec<String>> {
        let status = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=no",
        ];
        let lines = self.repository.git(status).run()?.items();
        Ok(lines
            .iter()
            .filter_map(|line| line.get(3..))
            .map(str::to_owned)
            .collect())
    }

    /// No file, link or submodule is where the attachment needs a folder: it would be replaced.
    pub(crate) fn check_folders_of(&self, attachment: &str) -> Result<()> {
        let (head, mut obstacles) = (self.head_tree()?, Vec::new());
        for (end, _) in attachment.match_indices('/') {
            let folder = &attachment[..end];
            if self
                .store
                .at(&head, folder)?
                .is_some_and(|item| !item.is_folder())
                || self
                    .path(folder)
                    .symlink_metadata()
                    .is_ok_and(|found| !found.is_dir())
            {
                obstacles.push(folder.to_owned());
            }
        }
        let problem = format!("{attachment} needs a folder where there is a file or a link");
        refuse(
            "tpl::git::in_the_way",
            &obstacles,
            &problem,
            "rename it, and commit that",
        )
    }

    /// Nothing that Git does not track, ignored or not, is where a new file goes.
    pub(crate) fn check_way(&self, taking: &Taking) -> Result<()> {
        let ignores_case = self.config.flag("core.ignoreCase") == Some(true);
        let key = |path: &str| {
            if ignores_case {
                path.to_lowercase()
            } else {
                path.to_owned()
            }
        };
        let changes = || {
            taking
                .changes
                .iter()
                .filter(|change| change.path != taking.path)
        };
        let leaving: HashSet<_> = changes()
            .filter(|change| change.new.is_none())
            .map(|change| key(&change.path))
            .collect();
        let mut kinds = HashMap::new();
        let mut obstacles = BTreeSet::new();
        for path in changes()
            .filter(|change| change.old.is_none())
            .map(|change| &*change.path)
        {
            for end in path
                .match_indices('/')
                .map(|(at, _)| at)
                .chain([path.len()])
            {
                let part = &path[..end];
                match kinds.entry(part).or_insert_with(|| {
                    self.path(part)
                        .symlink_metadata()
                        .ok()
                        .map(|found| found.is_dir())
                }) {
                    Some(true) if end < path.len() => continue,
                    Some(true) => {
                        let inside = files::list(&self.path(part)).unwrap_or_default();
                        obstacles.extend(inside.iter().map(|(name, _)| format!("{part}/{name}")));
                    }
                    Some(false) => obstacles.extend([part.to_owned()]),
                    None => {}
                }
                break;
            }
        }
        let obstacles: Vec<_> = obstacles
            .into_iter()
            .filter(|path| !leaving.contains(&key(path)))
            .collect();
        refuse(
            "tpl::git::in_the_way",
            &obstacles,
            "untracked or ignored files would be overwritten",
            "move them away, or commit them so that they are merged",
        )?;
        // Git would quietly bring back a file whose deletion is not committed.
        let rewritten = changes()
            .filter(|change| change.old.is_some() && change.new.is_some() && !self.is_sparse());
        let deleted =
            rewritten.filter(|change| self.path(&change.path).symlink_metadata().is_err());
        refuse_edits(
            &deleted
                .map(|change| change.path.clone())
                .collect::<Vec<_>>(),
        )
    }
}

pub(super) fn refuse_edits(paths: &[String]) -> Result<()> {
    refuse(
        "tpl::git::dirty_worktree",
        paths,
        "uncommitted edits are in the way",
        "commit or stash them",
    )
}

fn refuse(code: &'static str, paths: &[String], problem: &str, remedy: &str) -> Result<()> {
    let more = match paths.len() {
        0 => return Ok(()),
        1..=MOST_NAMED => String::new(),
        count => format!(" and {} more", count - MOST_NAMED),
    };
    Err(Diagnostic::error(
        code,
        format!(
            "{problem}: {}{more}",
            text::quoted(paths.iter().take(MOST_NAMED))
        ),
    )
    .with_help(remedy))
}
