//! Searching the branch's history for the commits that describe or take a rendering.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jigworks_git::Commit;
use jigworks_harness::{Result, files};

use crate::{Project, origin};

/// The trailer of a commit that writes the record. It lets a search stop early.
const TAKEN: &str = "Template-Taken";

/// For each search, the commit that it last started from and what it found.
type Memo = BTreeMap<String, (String, Vec<String>)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    All,
    /// Up to the last commit that says that it wrote the record, which ends the list.
    SinceRecord,
}

impl Project<'_> {
    pub(crate) fn taken_trailer(&self, tree: &str) -> String {
        format!("{TAKEN}: {} {tree}", self.path)
    }

    /// Newest first. A search resumes from the last, so that a long history is walked once.
    pub(crate) fn marked(&self, head: &Commit, reach: Reach) -> Result<Vec<Commit>> {
        let workspace = self.workspace;
        if reach == Reach::SinceRecord && head.message.contains(&self.taken_trailer("")) {
            return Ok(vec![head.clone()]);
        }
        let key = format!("{reach:?} {}", self.path);
        let mut memo: Memo =
            serde_json::from_slice(&std::fs::read(self.memo_path()).unwrap_or_default())
                .unwrap_or_default();
        let ids = match memo.remove(&key) {
            Some((from, ids)) if from == head.id => return self.commits(&ids),
            Some((from, ids)) if self.has_nothing_since(&from, &head.id)? => ids,
            _ => self.search(&head.id, reach)?,
        };
        let commits = self.commits(&ids);
        // A shallow history may grow at its far end.
        if !workspace.repository.is_shallow() {
            memo.insert(key, (head.id.clone(), ids));
            files::write_atomically(
                &self.memo_path(),
                &serde_json::to_vec(&memo).unwrap_or_default(),
            )
            .ok();
        }
        commits
    }

    fn memo_path(&self) -> PathBuf {
        self.workspace.repository.git_dir.join("tpl-searches.json")
    }

    fn has_nothing_since(&self, from: &str, head: &str) -> Result<bool> {
        Ok(self.workspace.repository.is_ancestor(from, head)?
            && self.grep(&[head, &format!("^{from}")])?.is_empty())
    }

    fn search(&self, head: &str, reach: Reach) -> Result<Vec<String>> {
        let taking = [
            "-n1",
            "-F",
            &format!("--grep={}", self.taken_trailer("")),
            head,
            "--",
        ];
        let last = if reach == Reach::SinceRecord {
            self.workspace.repository.list_commits(taking)?.pop()
        } else {
            None
        };
        match last {
            Some(last) => Ok([self.grep(&[head, &format!("^{last}")])?, vec![last]].concat()),
            None => self.grep(&[head]),
        }
    }

    fn grep(&self, range: &[&str]) -> Result<Vec<String>> {
        let [renders, takes] = [origin::SOURCE, TAKEN].map(|key| format!("--grep={key}: "));
        self.workspace
            .repository
            .list_commits([&["--date-order", "-F", &renders, &takes], range, &["--"]].concat())
    }

    fn commits(&self, ids: &[String]) -> Result<Vec<Commit>> {
        ids.iter()
            .filter_map(|id| self.workspace.store.commit(id).transpose())
            .collect()
    }
}
