//! The snapshots of the revision under test, and the recording of new ones.

use std::path::Path;

use jigworks_git::{Repository, Tree};
use jigworks_harness::files::FileRef;
use jigworks_harness::snapshot::{self, Change, Damage, Entry, Snapshot, Store};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result};
use jigworks_template::{File, Source};
use serde::Serialize;

use crate::case::Case;
use crate::failure::{Failure, write_command};

/// What became of a case's snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    #[default]
    None,
    /// `--write` passed over a case that has none.
    Skipped,
    Compared,
    Written,
    Updated,
    Unchanged,
}

pub(crate) struct Snapshots {
    store: Store,
    /// The repository as seen from the folder of snapshots, and the commit, when one is tested.
    committed: Option<(Repository, String)>,
}

impl Snapshots {
    pub fn new(source: &Source, folder: &Path, tests: &str) -> Self {
        let commit = source
            .revision
            .commit
            .clone()
            .filter(|_| !source.revision.dirty);
        let within = |repository| below(repository, &format!("{tests}/{}", snapshot::FOLDER));
        Self {
            store: Store::in_tests(&folder.join(tests)),
            committed: source.repository.as_ref().map(within).zip(commit),
        }
    }

    pub fn names(&self) -> Result<Vec<String>> {
        let Some((repository, commit)) = &self.committed else {
            return Ok(self.store.names());
        };
        let git = repository.git([
            "ls-tree",
            "-z",
            "-d",
            "--name-only",
            commit,
            &repository.prefix,
        ]);
        let listing = git.run()?.text();
        let paths = listing.split_terminator('\0');
        Ok(paths
            .filter_map(|path| path.strip_prefix(&repository.prefix))
            .map(str::to_owned)
            .collect())
    }

    fn open(&self, name: &str) -> Result<Option<Snapshot>, Damage> {
        let Some((repository, commit)) = &self.committed else {
            return self.store.open(name);
        };
        let unreadable = |error: Diagnostic| Damage(error.to_string());
        let tree = Tree::of_commit(&below(repository, name), commit, &[]).map_err(unreadable)?;
        let entries: Vec<_> = tree.entries().iter().collect();
        let contents = tree.read(&entries).map_err(unreadable)?;
        let files = entries.iter().map(|entry| entry.path.clone()).zip(contents);
        (!entries.is_empty())
            .then(|| Snapshot::from_files(files.collect()))
            .transpose()
    }

    /// What was recorded, from which hooks keep the values that they make at random.
    pub fn files(&self, name: &str, from_disk: bool) -> Vec<File> {
        let snapshot = if from_disk {
            self.store.open(name)
        } else {
            self.open(name)
        };
        // Damage is reported when the snapshot is compared.
        let Ok(Some(snapshot)) = snapshot else {
            return Vec::new();
        };
        let read = |entry: &Entry| {
            Some(File::stored(
                entry.path.clone(),
                entry.mode,
                snapshot.read(entry).ok()?,
            ))
        };
        snapshot.entries().iter().filter_map(read).collect()
    }

    pub fn compare(
        &self,
        case: &Case,
        files: &[FileRef<'_>],
        is_intact: bool,
    ) -> Result<Vec<Change>, Box<Failure>> {
        let damaged = |damage| {
            let message = format!("the snapshot of `{}` is damaged: {damage}", case.name);
            let error = Diagnostic::error("tpl::testing::snapshot_read", message);
            Failure::from(error.with_help(format!("record it again with {}", write_command(case))))
        };
        let snapshot = if is_intact {
            self.store.open_intact(&case.name).map(Some)
        } else {
            self.open(&case.name)
        };
        let snapshot = snapshot.map_err(damaged)?;
        Ok(snapshot
            .ok_or(Failure::SnapshotMissing)?
            .compare(files)
            .map_err(damaged)?)
    }

    /// Leaves an equal snapshot untouched, and replaces any other, damaged or not.
    pub fn record(&self, case: &Case, files: &[FileRef<'_>]) -> Result<(State, Vec<Change>)> {
        let old = self.store.open(&case.name).transpose();
        let outcome = match old.map(|old| old?.compare(files)) {
            None => (State::Written, Vec::new()),
            Some(Ok(changes)) if changes.is_empty() => return Ok((State::Unchanged, changes)),
            Some(changes) => (State::Updated, changes.unwrap_or_default()),
        };
        let doing = || format!("cannot record the snapshot of `{}`", case.name);
        (self.store.write(&case.name, files))
            .or_diagnostic("tpl::testing::snapshot_write", doing)?;
        Ok(outcome)
    }
}

fn below(repository: &Repository, folder: &str) -> Repository {
    Repository {
        prefix: format!("{}{folder}/", repository.prefix),
        ..repository.clone()
    }
}
