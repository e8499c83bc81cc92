//! A note of the merge in hand, so that neither an interruption nor an abort loses anything.

use std::fs;
use std::path::PathBuf;

use jigworks_git::Change;
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files};
use serde::{Deserialize, Serialize};

use super::Taking;
use crate::Workspace;
use crate::workspace::CONFIG_IO;

/// A write that is killed stops between two pages.
const PAGE: usize = 4096;

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Journal {
    head: Option<String>,
    from: String,
    tree: String,
    path: String,
    /// The attachment, with answers that may be in no commit.
    attachment: String,
    /// The merge was left for the user to finish.
    is_waiting: bool,
    /// The branch's position before this one, which tells an abort from a commit that was undone.
    previous: Option<String>,
}

impl Workspace {
    pub(crate) fn journal_path(&self) -> PathBuf {
        self.repository.git_dir.join("tpl-merge.json")
    }

    fn write_journal(&self, journal: &Journal) -> Result<()> {
        let bytes = serde_json::to_vec(journal).unwrap_or_default();
        files::write_atomically(&self.journal_path(), &bytes)
            .or_diagnostic(CONFIG_IO, || "cannot write to the Git directory")
    }

    pub(super) fn begin(&self, taking: &Taking) -> Result<Journal> {
        let journal = Journal {
            head: taking.head.clone(),
            from: taking.preview.from.clone(),
            tree: taking.preview.tree.clone(),
            path: taking.path.clone(),
            attachment: taking.before.clone(),
            is_waiting: false,
            previous: None,
        };
        self.write_journal(&journal).map(|()| journal)
    }

    pub(super) fn end(&self, journal: Journal, is_committed: bool) -> Result<()> {
        if is_committed {
            return self.forget();
        }
        self.write_journal(&Journal {
            is_waiting: true,
            previous: self.repository.commit("@{1}")?,
            ..journal
        })
    }

    fn forget(&self) -> Result<()> {
        fs::remove_file(self.journal_path())
            .or_diagnostic(CONFIG_IO, || "cannot write to the Git directory")
    }

    /// Undoes a merge that was interrupted, and brings back the answers of one that was aborted.
    pub(crate) fn recover(&self) -> Result<()> {
        let bytes = fs::read(self.journal_path()).unwrap_or_default();
        let Ok(journal) = serde_json::from_slice::<Journal>(&bytes) else {
            return Ok(());
        };
        let head = self.head()?;
        if head.as_ref().map(|head| &head.id) != journal.head.as_ref() {
            if !journal.is_waiting && head.is_some_and(|head| head.tree == journal.tree) {
                self.remove_merge_files();
            }
            return self.forget();
        }
        if !journal.is_waiting {
            self.check_index_is_free()?;
            self.warn([Diagnostic::warning(
                "tpl::ops::recovered",
                "a merge was interrupted; what it had written is undone",
            )]);
            return self.roll_back(&journal, true);
        }
        if self.is_merging() {
            return Ok(());
        }
        if self.repository.commit("@{1}")? == journal.previous
            && self.restore_attachment(&journal)?
        {
            let message = format!(
                "{} has the answers of the aborted merge again, uncommitted",
                journal.path
            );
            self.warn([Diagnostic::warning("tpl::ops::recovered", message)]);
        }
        self.forget()
    }

    /// Back to HEAD, for the files of this merge alone. One that the user has edited since is left as it is.
    pub(super) fn roll_back(&self, journal: &Journal, has_written: bool) -> Result<()> {
        if has_written {
            let changes = self.store.changes(&journal.from, &journal.tree)?;
            // If the index was written, Git knows best which files are its own, filters and all.
            self.repository
                .git(["read-tree", "-m", "-u", &journal.tree, &journal.from])
                .output()?;
            for change in &changes {
                if self.is_written(change)? {
                    fs::remove_file(self.path(&change.path)).ok();
                }
            }
            let removals = changes.iter().map(|change| (&*change.path, None, 0));
            let old = changes.iter().filter(|change| change.old.is_some());
            self.set_index(
                removals.chain(
                    old.clone()
                        .map(|change| (&*change.path, change.old.as_ref(), 0)),
                ),
            )?;
            let absent = old
                .map(|change| &change.path)
                .filter(|path| self.path(path).symlink_metadata().is_err());
            self.repository
                .git(["checkout-index", "-q", "-f", "-u", "-z", "--stdin"])
                .items(absent)
                .run()?;
            self.remove_merge_files();
        }
        self.restore_attachment(journal)?;
        self.forget()
    }

    /// Whether it had to be put back. One that the user has edited since is left as it is.
    fn restore_attachment(&self, journal: &Journal) -> Result<bool> {
        let plain = |bytes: &[u8]| files::with_line_ends(bytes, b"\n");
        let committed = self
            .store
            .file_at(&journal.from, &journal.path)?
            .map(|bytes| plain(&bytes));
        let on_disk = self
            .read_attachment(&journal.path)?
            .map(|bytes| plain(&bytes));
        let is_lost = (on_disk.is_none() || on_disk == committed)
            && on_disk != Some(plain(journal.attachment.as_bytes()));
        if is_lost {
            self.write_attachment(&journal.path, &journal.attachment)?;
        }
        Ok(is_lost)
    }

    /// Whether the file on disk is what the merge wrote, or began to write.
    fn is_written(&self, change: &Change) -> Result<bool> {
        let Some((item, mode)) = change
            .new
            .as_ref()
            .and_then(|item| Some((item, item.mode()?)))
        else {
            return Ok(false);
        };
        let Ok(found) = files::read(&self.path(&change.path), mode) else {
            return Ok(false);
        };
        let [written, meant] =
            [&found, &*self.store.read(&item.id)?].map(|bytes| files::with_line_ends(bytes, b"\n"));
        Ok(written == meant || (found.len() % PAGE == 0 && meant.starts_with(&written)))
    }
}
