//! Comparing files with a snapshot.

use ignore::Match;
use ignore::gitignore::GitignoreBuilder;
use rayon::prelude::*;
use serde::Serialize;

use super::{Damage, Entry, Snapshot};
use crate::diff;
use crate::files::{FileRef, is_binary, with_line_ends};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
    pub mode_only: bool,
    /// A unified diff, for modified text.
    pub patch: Option<String>,
}

impl Change {
    fn new(path: &str, kind: ChangeKind) -> Self {
        Self {
            path: path.to_owned(),
            kind,
            mode_only: false,
            patch: None,
        }
    }
}

impl Snapshot {
    /// How the files differ from the snapshot in paths, bytes and modes, sorted by path.
    pub fn compare(&self, files: &[FileRef<'_>]) -> Result<Vec<Change>, Damage> {
        let compared = files
            .par_iter()
            .with_min_len(64)
            .map(|file| match self.entry(file.path) {
                Some(entry) => self.compare_one(entry, file, files),
                None => Ok(Some(Change::new(file.path, ChangeKind::Added))),
            });
        let compared: Vec<_> = compared.filter_map(Result::transpose).collect();
        let mut changes = compared.into_iter().collect::<Result<Vec<_>, _>>()?;
        let added = changes
            .iter()
            .filter(|change| change.kind == ChangeKind::Added)
            .count();
        if files.len() - added < self.entries.len() {
            let present: std::collections::HashSet<_> =
                files.iter().map(|file| file.path).collect();
            let gone = self
                .entries
                .iter()
                .filter(|entry| !present.contains(&*entry.path));
            changes.extend(gone.map(|entry| Change::new(&entry.path, ChangeKind::Deleted)));
        }
        changes.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(changes)
    }

    fn compare_one(
        &self,
        entry: &Entry,
        file: &FileRef<'_>,
        all: &[FileRef<'_>],
    ) -> Result<Option<Change>, Damage> {
        let modified = || Change::new(file.path, ChangeKind::Modified);
        let fits = entry.describes(file.bytes);
        let converted = |stored: &[u8]| {
            !is_binary(stored) && with_line_ends(stored, b"\n") == with_line_ends(file.bytes, b"\n")
        };
        let of_mode = (entry.mode != file.mode).then(|| Change {
            mode_only: true,
            ..modified()
        });
        if fits && self.is_intact && entry.digest.is_some() {
            return Ok(of_mode);
        }
        match self.stored(entry)? {
            Some(stored) if fits && (stored == file.bytes || converted(&stored)) => {}
            Some(stored) => {
                let recorded = entry.restore(stored).ok_or_else(|| entry.edited())?;
                return Ok(Some(Change {
                    patch: patch(&recorded, file.bytes),
                    ..modified()
                }));
            }
            None if entry.digest.is_none() || !is_ignored(file.path, all) => {
                return Err(entry.missing());
            }
            None if fits => {}
            None => return Ok(Some(modified())),
        }
        Ok(of_mode)
    }
}

fn patch(recorded: &[u8], actual: &[u8]) -> Option<String> {
    let [old, new] =
        [recorded, actual].map(|bytes| str::from_utf8(bytes).ok().filter(|_| !is_binary(bytes)));
    Some(diff::unified(old?, new?, ["snapshot", "rendered"]))
}

/// Whether a `.gitignore` among the files hides a path from `git add`.
fn is_ignored(path: &str, files: &[FileRef<'_>]) -> bool {
    files.iter().any(|file| {
        let folder = file.path.strip_suffix(".gitignore");
        let folder = folder.filter(|folder| folder.is_empty() || folder.ends_with('/'));
        let Some(within) = folder.and_then(|folder| path.strip_prefix(folder)) else {
            return false;
        };
        let mut rules = GitignoreBuilder::new("");
        for line in String::from_utf8_lossy(file.bytes)
            .trim_start_matches('\u{feff}')
            .lines()
        {
            // Git skips a malformed pattern too.
            rules.add_line(None, line).ok();
        }
        rules.build().is_ok_and(|rules| {
            let folders = within
                .match_indices('/')
                .map(|(index, _)| (&within[..index], true));
            let mut steps = folders.chain([(within, false)]);
            steps
                .any(|(step, is_folder)| matches!(rules.matched(step, is_folder), Match::Ignore(_)))
        })
    })
}
