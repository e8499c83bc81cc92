//! The snapshot store: recorded trees of files, kept in the user's repository.
//!
//! A snapshot is a folder with a `MANIFEST` and the files below `files/`. The manifest is the record;
//! the files are there for people to read and review, and must agree with it, short of what Git
//! itself does to them: converting line ends, and leaving out what a recorded `.gitignore` names.

mod compare;
mod manifest;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use compare::{Change, ChangeKind};
pub use manifest::Entry;

use crate::Mode;
use crate::files::{self, FileRef};

pub const FOLDER: &str = "__snapshots__";
const MANIFEST: &str = "MANIFEST";

/// These keep the user's own Git settings away from the snapshots.
const GUARDS: [(&str, &str); 2] = [
    (
        ".gitattributes",
        "# Snapshots are compared byte for byte.\n* -text -filter -ident\n",
    ),
    (
        ".gitignore",
        "# Commit every snapshot file, whatever its name.\n!*\n/.*.new/\n",
    ),
];

/// Why a snapshot cannot be trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage(pub String);

impl std::fmt::Display for Damage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A `__snapshots__` folder on disk.
#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn in_tests(tests: &Path) -> Self {
        Self {
            folder: tests.join(FOLDER),
        }
    }

    /// The snapshots that exist, sorted.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter(|entry| entry.path().is_dir())
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .filter(|name| !name.starts_with('.'))
            .collect();
        names.sort();
        names
    }

    /// `None` if it was never recorded.
    pub fn open(&self, name: &str) -> Result<Option<Snapshot>, Damage> {
        let folder = self.folder.join(name);
        if !folder.exists() {
            return Ok(None);
        }
        let unreadable = |error| Damage(format!("cannot list its files: {error}"));
        let listed = files::list(&folder).map_err(unreadable)?;
        if let Some((path, _)) = listed.iter().find(|(_, kind)| !kind.is_file()) {
            return Err(Damage(format!("`{path}` is not a regular file")));
        }
        let paths = listed.into_iter().map(|(path, _)| path).collect();
        Snapshot::new(paths, Place::Disk(folder)).map(Some)
    }

    /// A snapshot whose files are known to agree with its manifest, as when it was found equal and
    /// has been watched since. Comparing it reads only the files that differ.
    pub fn open_intact(&self, name: &str) -> Result<Snapshot, Damage> {
        let snapshot = Snapshot::new(Vec::new(), Place::Disk(self.folder.join(name)))?;
        Ok(Snapshot {
            is_intact: true,
            ..snapshot
        })
    }

    /// Records the files, replacing the old snapshot in one step.
    pub fn write(&self, name: &str, recorded: &[FileRef<'_>]) -> io::Result<()> {
        let manifest = manifest::write(name, recorded)?;
        self.guard()?;
        let new = self.folder.join(format!(".{name}.new"));
        if new.exists() {
            fs::remove_dir_all(&new)?;
        }
        let unlinked = recorded.iter().map(|&file| match file.mode {
            Mode::Symlink => FileRef {
                mode: Mode::Regular,
                ..file
            },
            _ => file,
        });
        files::write_tree(&new.join("files"), &unlinked.collect::<Vec<_>>())?;
        fs::write(new.join(MANIFEST), manifest)?;
        files::replace_folder(&new, &self.folder.join(name))
    }

    fn guard(&self) -> io::Result<()> {
        let mut missing = GUARDS
            .iter()
            .filter(|(name, _)| !self.folder.join(name).exists());
        missing.try_for_each(|(name, text)| {
            files::write_atomically(&self.folder.join(name), text.as_bytes())
        })
    }
}

#[derive(Debug)]
enum Place {
    Disk(PathBuf),
    Memory(BTreeMap<String, Vec<u8>>),
}

impl Place {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Damage> {
        match self {
            Self::Memory(files) => Ok(files.get(path).cloned()),
            Self::Disk(folder) => match fs::read(folder.join(path)) {
                Ok(bytes) => Ok(Some(bytes)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(Damage(format!("cannot read `{path}`: {error}"))),
            },
        }
    }
}

#[derive(Debug)]
pub struct Snapshot {
    entries: Vec<Entry>,
    place: Place,
    is_intact: bool,
}

impl Snapshot {
    /// A snapshot read from a commit: every file of its folder, by path within that folder.
    pub fn from_files(files: BTreeMap<String, Vec<u8>>) -> Result<Self, Damage> {
        Self::new(files.keys().cloned().collect(), Place::Memory(files))
    }

    fn new(paths: Vec<String>, place: Place) -> Result<Self, Damage> {
        let text = place
            .read(MANIFEST)?
            .ok_or_else(|| Damage(format!("it has no {MANIFEST}")))?;
        let snapshot = Self {
            entries: manifest::read(&text)?,
            place,
            is_intact: false,
        };
        for path in paths {
            if path
                .strip_prefix("files/")
                .is_some_and(|path| snapshot.entry(path).is_none())
            {
                return Err(Damage(format!("`{path}` is not listed in its {MANIFEST}")));
            }
        }
        Ok(snapshot)
    }

    /// Sorted by path.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn entry(&self, path: &str) -> Option<&Entry> {
        let index = self
            .entries
            .binary_search_by(|entry| entry.path.as_str().cmp(path));
        index.ok().map(|index| &self.entries[index])
    }

    /// The recorded bytes of a file, checked against the manifest.
    pub fn read(&self, entry: &Entry) -> Result<Vec<u8>, Damage> {
        let stored = self.stored(entry)?.ok_or_else(|| entry.missing())?;
        entry.restore(stored).ok_or_else(|| entry.edited())
    }

    fn stored(&self, entry: &Entry) -> Result<Option<Vec<u8>>, Damage> {
        self.place.read(&format!("files/{}", entry.path))
    }
}

#[cfg(test)]
mod tests;
