//! The files of a pack, listed once. Every path is relative to the pack and uses `/`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

/// More files than any pack has; a folder past this is someone's home, not a pack.
const MAX_FILES: usize = 500_000;

/// A position in [`Tree::paths`].
pub(crate) type FileId = usize;

pub(crate) struct Tree {
    pub root: PathBuf,
    paths: Vec<String>,
    ids: FxHashMap<String, FileId>,
    /// Sorted entry names by folder; the root is `""`.
    folders: FxHashMap<String, Vec<String>>,
}

impl Tree {
    pub fn read(root: &Path) -> io::Result<Self> {
        let mut tree = Self {
            root: root.canonicalize()?,
            paths: Vec::new(),
            ids: FxHashMap::default(),
            folders: FxHashMap::default(),
        };
        let mut followed = FxHashSet::default();
        let mut queue = vec![String::new()];
        while let Some(folder) = queue.pop() {
            match tree.list(&folder, &mut followed) {
                Ok(children) => queue.extend(children),
                Err(error) if folder.is_empty() => return Err(error),
                // Python could not import from an unreadable folder either.
                Err(_) => {}
            }
            if tree.paths.len() > MAX_FILES {
                let message = format!("it holds more than {MAX_FILES} files");
                return Err(io::Error::other(message));
            }
        }
        tree.paths.sort_unstable();
        tree.ids = tree.paths.iter().cloned().zip(0..).collect();
        Ok(tree)
    }

    /// Records the entries of one folder and returns its subfolders.
    fn list(&mut self, folder: &str, followed: &mut FxHashSet<PathBuf>) -> io::Result<Vec<String>> {
        let location = self.root.join(folder);
        let mut entries: Vec<_> = fs::read_dir(&location)?.flatten().collect();
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        let is_environment = entries.iter().any(|entry| {
            let name = entry.file_name();
            name == "pyvenv.cfg" || name == "conda-meta"
        });
        if is_environment && !folder.is_empty() {
            return Ok(Vec::new());
        }
        let (mut names, mut children) = (Vec::new(), Vec::new());
        for entry in entries {
            let Ok(name) = entry.file_name().into_string() else {
                continue;
            };
            let mut kind = entry.file_type()?;
            if kind.is_symlink() {
                let Ok(target) = entry.path().canonicalize() else {
                    continue;
                };
                kind = target.metadata()?.file_type();
                let loops =
                    self.root.starts_with(&target) || location.canonicalize()?.starts_with(&target);
                if kind.is_dir() && (loops || !followed.insert(target)) {
                    continue;
                }
            }
            if kind.is_file() {
                self.paths.push(join(folder, &name));
            } else if kind.is_dir() && !is_never_source(&name) {
                children.push(join(folder, &name));
            } else {
                continue;
            }
            names.push(name);
        }
        self.folders.insert(folder.to_owned(), names);
        Ok(children)
    }

    /// The name of the pack's folder, which is the pack's name.
    pub fn name(&self) -> &str {
        let name = self.root.file_name().and_then(|name| name.to_str());
        name.unwrap_or("pack")
    }

    pub fn len(&self) -> usize {
        self.paths.len()
    }

    pub fn path(&self, file: FileId) -> &str {
        &self.paths[file]
    }

    pub fn file(&self, path: &str) -> Option<FileId> {
        self.ids.get(path).copied()
    }

    pub fn entries(&self, folder: &str) -> Option<&[String]> {
        self.folders.get(folder).map(Vec::as_slice)
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.folders.contains_key(path)
    }

    pub fn files(&self) -> impl Iterator<Item = (FileId, &str)> {
        self.paths.iter().map(String::as_str).enumerate()
    }

    pub fn with_extension<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = FileId> + 'a {
        self.files()
            .filter(move |(_, path)| extension(path) == wanted)
            .map(|(file, _)| file)
    }

    /// The existing path that differs from `path` only in letter case.
    pub fn other_case(&self, path: &str) -> Option<String> {
        path.split('/').try_fold(String::new(), |folder, part| {
            let entries = self.entries(&folder)?;
            let name = entries
                .iter()
                .find(|name| name.eq_ignore_ascii_case(part))?;
            Some(join(&folder, name))
        })
    }
}

fn is_never_source(folder: &str) -> bool {
    folder.starts_with('.')
        || folder.starts_with("_env_")
        || matches!(
            folder,
            "__pycache__" | "node_modules" | "site-packages" | "venv"
        )
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.to_owned()
    } else {
        format!("{folder}/{name}")
    }
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub(crate) fn extension(path: &str) -> &str {
    let name = file_name(path).trim_start_matches('.');
    name.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// `path` from `folder` down, if it lies there.
pub(crate) fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    match path.strip_prefix(folder)? {
        rest if rest.is_empty() || folder.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

/// Resolves `.` and `..` by text alone. A relative path keeps the `..` that lead out of it.
pub(crate) fn normalize(path: &str) -> String {
    let absolute = path.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if absolute || parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    format!("{}{}", if absolute { "/" } else { "" }, parts.join("/"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_detour_does_not_change_a_normalized_path(path in "/?([ab.]{1,2}/){0,6}") {
            let normal = normalize(&path);
            prop_assert_eq!(&normalize(&normal), &normal);
            prop_assert_eq!(normalize(&format!("{path}x/./..")), normal);
        }
    }
}
