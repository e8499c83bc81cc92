//! Writing a merge to the index and the working tree, and committing it as `git merge` would.

use std::fs;

use jigworks_git::{Git, Item};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result};

use super::checks::refuse_edits;
use super::{Merge, Outcome, Taking};
use crate::Workspace;

const WRITE_FAILED: &str = "tpl::ops::write_failed";
/// By these Git knows that a merge is under way. `MERGE_HEAD` is written last.
const MERGE_FILES: [&str; 3] = ["MERGE_MSG", "MERGE_MODE", "MERGE_HEAD"];

impl Workspace {
    pub(crate) fn take(&self, taking: &Taking, commits: bool) -> Result<Merge> {
        let preview = &taking.preview;
        let stages = preview.stages.iter().map(|stage| &*stage.item.id);
        self.store
            .save(&stages.chain([&*preview.tree]).collect::<Vec<_>>())?;
        let journal = self.begin(taking)?;
        let origin = taking
            .head
            .as_ref()
            .filter(|_| taking.is_merge)
            .map(|head| self.repository.git(["update-ref", "ORIG_HEAD", head]));
        if let (Err(error), _) = rayon::join(|| self.check_out(taking), || origin.map(Git::run)) {
            self.roll_back(&journal, error.code != "tpl::git::dirty_worktree")?;
            return Err(error);
        }
        self.write_merge_files(taking)?;
        let outcome = if !preview.is_clean {
            self.stage_conflicts(taking)
                .map(|()| Outcome::Conflicted(preview.conflicts.clone()))
        } else if commits {
            self.commit(taking)
        } else {
            Ok(Outcome::Staged)
        };
        self.end(
            journal,
            matches!(outcome, Ok(Outcome::Merged(_) | Outcome::FastForward(_))),
        )?;
        let outcome = outcome?;
        if matches!(outcome, Outcome::Merged(_) | Outcome::FastForward(_)) {
            let (name, arguments): (_, &[_]) = if taking.is_merge {
                ("post-merge", &["0"])
            } else {
                ("post-commit", &[])
            };
            // As in Git, it is too late for this hook to refuse.
            self.run_hook(name, arguments).ok();
        }
        Ok(Merge {
            outcome,
            recreated: preview.recreated.clone(),
        })
    }

    /// Git checks every file before it writes any.
    fn check_out(&self, taking: &Taking) -> Result<()> {
        let preview = &taking.preview;
        let attachment = taking
            .changes
            .iter()
            .find(|change| change.path == taking.path);
        if attachment.is_some() {
            // It may hold new answers. The journal has them, and the merge writes them back.
            fs::remove_file(self.path(&taking.path)).ok();
        }
        let workers = format!(
            "checkout.workers={}",
            self.config.get("checkout.workers").unwrap_or("0")
        );
        let read_tree = || {
            self.repository
                .git([
                    "-c",
                    &workers,
                    "read-tree",
                    "-m",
                    "-u",
                    &preview.from,
                    &preview.tree,
                ])
                .with_globs()
                .run()
        };
        if read_tree().is_ok() {
            return Ok(());
        }
        // The attachment may be staged, and files that were only touched look edited until a refresh.
        self.set_index(attachment.map(|change| (&*change.path, change.old.as_ref(), 0)))?;
        self.repository
            .git(["update-index", "-q", "--refresh"])
            .output()?;
        let is_changed = |path: &String| {
            *path != taking.path && taking.changes.iter().any(|change| change.path == *path)
        };
        refuse_edits(
            &self
                .edited_paths()?
                .into_iter()
                .filter(is_changed)
                .collect::<Vec<_>>(),
        )?;
        read_tree().map(drop).or_else(|error| {
            // `git status` hides the edits to a file that is marked as unchanged or skipped.
            let hidden = error
                .message
                .split_once("Entry '")
                .and_then(|(_, rest)| rest.split_once("' not uptodate"));
            refuse_edits(hidden.map(|(path, _)| path.to_owned()).as_slice()).and(Err(error))
        })
    }

    /// Sets entries of the index by path, item and stage. No item removes every stage.
    pub(super) fn set_index<'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a str, Option<&'a Item>, u8)>,
    ) -> Result<()> {
        let lines = entries.into_iter().map(|(path, item, stage)| match item {
            Some(item) => format!("{} {} {stage}\t{path}", item.octal(), item.id),
            None => format!("0 {}\t{path}", self.store.null_id()),
        });
        self.repository
            .git(["update-index", "-z", "--index-info"])
            .items(lines)
            .run()
            .map(drop)
    }

    fn stage_conflicts(&self, taking: &Taking) -> Result<()> {
        let preview = &taking.preview;
        if self.is_sparse() {
            // A conflict outside the sparse checkout has to be on disk to be resolved.
            let absent = preview
                .conflicts
                .iter()
                .filter(|path| !self.path(path).exists());
            self.repository
                .git([
                    "checkout-index",
                    "-q",
                    "--ignore-skip-worktree-bits",
                    "-z",
                    "--stdin",
                ])
                .items(absent)
                .output()?;
        }
        let removals = preview.conflicts.iter().map(|path| (&**path, None, 0));
        self.set_index(
            removals.chain(
                preview
                    .stages
                    .iter()
                    .map(|stage| (&*stage.path, Some(&stage.item), stage.number)),
            ),
        )?;
        self.repository.git(["rerere"]).attached().map(drop)
    }

    /// With them `git commit` and `git merge --abort` work as after any merge. For an ordinary
    /// commit the other head is HEAD itself, which `git commit` then counts once.
    fn write_merge_files(&self, taking: &Taking) -> Result<()> {
        let heads = if taking.parents.len() > 1 {
            &taking.parents[1..]
        } else {
            &taking.parents[..]
        };
        let contents = [
            taking.message.clone(),
            if taking.parents.len() > 1 {
                "no-ff".into()
            } else {
                String::new()
            },
            heads.join("\n") + "\n",
        ];
        for (name, content) in MERGE_FILES
            .iter()
            .zip(contents)
            .take(if taking.head.is_some() { 3 } else { 1 })
        {
            fs::write(self.repository.git_dir.join(name), content)
                .or_diagnostic(WRITE_FAILED, || format!("cannot write {name}"))?;
        }
        Ok(())
    }

    pub(super) fn remove_merge_files(&self) {
        for name in MERGE_FILES.iter().rev() {
            fs::remove_file(self.repository.git_dir.join(name)).ok();
        }
    }

    fn commit(&self, taking: &Taking) -> Result<Outcome> {
        let Self {
            repository, config, ..
        } = self;
        let file = repository.git_dir.join("MERGE_MSG");
        let name = file.to_string_lossy();
        let (first, kind) = if taking.is_merge {
            ("pre-merge-commit", "merge")
        } else {
            ("pre-commit", "message")
        };
        let may_have_staged = self.run_hook(first, &[])?;
        self.run_hook("prepare-commit-msg", &[&name, kind])?;
        self.run_hook("commit-msg", &[&name])?;
        let message =
            fs::read_to_string(&file).or_diagnostic(WRITE_FAILED, || "cannot read MERGE_MSG")?;
        let tree = if may_have_staged {
            repository.git(["write-tree"]).run()?.text()
        } else {
            taking.preview.tree.clone()
        };
        let parents: Vec<_> = taking.parents.iter().map(String::as_str).collect();
        let commit = repository.make_commit(config, &tree, &parents, &message)?;
        repository.move_ref(
            "HEAD",
            taking.head.as_deref(),
            &commit.id,
            message.lines().next().unwrap_or("git tpl"),
        )?;
        self.remove_merge_files();
        Ok(match (&taking.head, parents.first()) {
            (None, Some(&rendering)) => Outcome::FastForward(rendering.to_owned()),
            _ => Outcome::Merged(commit.id),
        })
    }

    /// Whether there may be such a hook; an error if it refused.
    fn run_hook(&self, name: &str, arguments: &[&str]) -> Result<bool> {
        let is_configured = self
            .config
            .entries()
            .any(|(key, _)| key == "core.hookspath" || key.starts_with("hook."));
        let file = self.repository.common_dir().join("hooks").join(name);
        if !is_configured && !file.exists() && !file.with_extension("exe").exists() {
            return Ok(false);
        }
        let git = self
            .repository
            .git(["hook", "run", "--ignore-missing", name, "--"])
            .args(arguments);
        if git
            .with_globs()
            .env("GIT_EDITOR", ":")
            .attached()?
            .success()
        {
            return Ok(true);
        }
        Err(Diagnostic::error("tpl::git::hook_refused", format!("the {name} hook refused the commit"))
            .with_help("the result is staged: finish with `git commit`, or drop it with `git tpl merge --abort`"))
    }

    /// Drops a merge that is under way. New answers stay in the attachment.
    pub fn abort_merge(&self) -> Result<()> {
        if !self.is_merging() {
            return Err(
                Diagnostic::error("tpl::git::no_merge", "there is no merge to abort")
                    .with_help("`git status` shows where things stand"),
            );
        }
        self.repository
            .git(["merge", "--abort"])
            .run()
            .map_err(|cause| {
                let error =
                    Diagnostic::error("tpl::git::abort_failed", "Git cannot abort the merge");
                error
                    .with_help("stage or undo the edits that it names, and try again")
                    .caused_by(cause)
            })?;
        self.recover()
    }
}
