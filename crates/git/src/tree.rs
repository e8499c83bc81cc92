//! A tree of files, from a commit or from disk. Listing is cheap; content is read on request.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use jigworks_harness::{Mode, OrDiagnostic, Result, files};
use rayon::prelude::*;

use crate::command::BACKEND;
use crate::object::{Hash, Kind};
use crate::{Repository, working_tree};

/// Below this many blobs a second `cat-file` costs more than it saves.
const BLOBS_FOR_EACH_PROCESS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// From the tree's own top, with `/`.
    pub path: String,
    pub mode: Mode,
    /// The blob; `None` for a file on disk.
    pub id: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub(crate) entries: Vec<Entry>,
    pub(crate) submodules: Vec<(String, String)>,
    pub(crate) repository: Option<Repository>,
    /// Where these files are on disk, or may be if they come from a commit.
    pub(crate) folder: Option<PathBuf>,
}

impl Tree {
    /// The files of a commit below the repository's `prefix`, less the folders in `skipped`.
    pub fn of_commit(repository: &Repository, commit: &str, skipped: &[&str]) -> Result<Self> {
        let mut tree = Self {
            folder: (!repository.is_bare).then(|| repository.top.join(&repository.prefix)),
            repository: Some(repository.clone()),
            ..Self::default()
        };
        let list = |option: &str, paths: &[String]| {
            let git = repository.git(["ls-tree", "-z", option, "--end-of-options", commit]);
            git.args(paths.iter().map(|path| format!("./{path}")))
                .run()
                .map(|output| output.text())
        };
        let mut paths = vec![repository.prefix.clone()];
        // Going round a folder costs a spawn, which a checkout that lacks it suggests is not worth it.
        let is_there = |path: &&str| {
            tree.folder
                .as_ref()
                .is_none_or(|folder| folder.join(path).exists())
        };
        if skipped.iter().any(is_there) {
            let avoided: Vec<_> = skipped
                .iter()
                .map(|path| format!("{}{path}", repository.prefix))
                .collect();
            let above = avoided.iter().flat_map(|path| {
                path.match_indices('/')
                    .map(|(end, _)| path[..=end].to_owned())
            });
            paths.extend(above.filter(|folder| folder.len() > repository.prefix.len()));
            let names = list("--name-only", &paths)?;
            paths = working_tree::few_enough(
                &repository.prefix,
                names
                    .split_terminator('\0')
                    .map(str::to_owned)
                    .filter(|name| !avoided.contains(name))
                    .collect(),
            );
        }
        let listing = if paths.is_empty() {
            String::new()
        } else {
            list("-r", &paths)?
        };
        for line in listing.split_terminator('\0') {
            let Some((head, path)) = line.split_once('\t') else {
                continue;
            };
            let (mode, id) = (
                &head[..6],
                head.rsplit(' ').next().unwrap_or_default().to_owned(),
            );
            let path = path[repository.prefix.len()..].to_owned();
            match Mode::from_octal(mode) {
                Some(mode) => tree.entries.push(Entry {
                    path,
                    mode,
                    id: Some(id),
                }),
                None => tree.submodules.push((path, id)),
            }
        }
        Ok(tree.without(skipped))
    }

    /// The files of a folder as they would be committed: tracked, or untracked and not ignored.
    /// `repository` is the one found from that folder. No object is written.
    pub fn of_folder(
        folder: &Path,
        repository: Option<&Repository>,
        skipped: &[&str],
    ) -> Result<Self> {
        working_tree::list(folder, repository, skipped).map(|tree| tree.without(skipped))
    }

    fn without(mut self, skipped: &[&str]) -> Self {
        for folder in skipped.iter().map(|folder| format!("{folder}/")) {
            self.entries
                .retain(|entry| !entry.path.starts_with(&folder));
        }
        self.entries
            .sort_by(|left, right| left.path.cmp(&right.path));
        self.entries.dedup_by(|left, right| left.path == right.path);
        self
    }

    /// Sorted by the bytes of their paths.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The path and commit of each submodule. Their files are not among the entries.
    pub fn submodules(&self) -> &[(String, String)] {
        &self.submodules
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        let index = self
            .entries
            .binary_search_by(|entry| entry.path.as_str().cmp(path));
        index.ok().map(|index| &self.entries[index])
    }

    /// The entries below a folder, which has no final `/`. The empty name is the top.
    pub fn under(&self, folder: &str) -> &[Entry] {
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let rest = &self.entries[self.entries.partition_point(|entry| entry.path < prefix)..];
        &rest[..rest.partition_point(|entry| entry.path.starts_with(&prefix))]
    }

    /// One file's content. For many, [`Tree::read`] is far quicker.
    pub fn read_path(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.get(path)
            .map_or(Ok(None), |entry| Ok(self.read(&[entry])?.pop()))
    }

    /// The content of each entry, in order.
    pub fn read(&self, entries: &[&Entry]) -> Result<Vec<Vec<u8>>> {
        let from_disk = entries
            .par_iter()
            .with_min_len(32)
            .map(|entry| self.read_from_disk(entry));
        let mut contents = from_disk.collect::<Result<Vec<_>>>()?;
        if let Some(repository) = &self.repository {
            let absent = entries
                .iter()
                .zip(&mut contents)
                .filter(|(_, content)| content.is_none());
            let (ids, slots): (Vec<_>, Vec<_>) = absent
                .filter_map(|(entry, slot)| Some((entry.id.as_deref()?, slot)))
                .unzip();
            for (slot, blob) in slots.into_iter().zip(repository.read_blobs(&ids)?) {
                *slot = Some(blob);
            }
        }
        let mut contents: Vec<_> = contents
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect();
        if let Some(repository) = &self.repository {
            working_tree::undo_checkout(repository, entries, &mut contents)?;
        }
        Ok(contents)
    }

    /// A checked-out copy stands in for a blob if it has the blob's id: hashing is several times
    /// quicker than inflating.
    fn read_from_disk(&self, entry: &Entry) -> Result<Option<Vec<u8>>> {
        let Some(folder) = &self.folder else {
            return Ok(None);
        };
        let path = folder.join(&entry.path);
        let Some(id) = &entry.id else {
            let doing = || format!("cannot read {}", path.display());
            return files::read(&path, entry.mode)
                .or_diagnostic(BACKEND, doing)
                .map(Some);
        };
        let is_file = path
            .symlink_metadata()
            .is_ok_and(|found| found.is_file() && found.len() < 1 << 26);
        let copy = is_file.then(|| std::fs::read(path).ok()).flatten();
        Ok(copy.filter(|bytes| has_id(bytes, id)))
    }
}

/// Whether bytes are the blob with this id.
pub fn has_id(bytes: &[u8], id: &str) -> bool {
    Hash::of_id(id).id(Kind::Blob, bytes) == id
}

impl Repository {
    /// The content of each object, in order.
    pub fn read_blobs(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        let share = ids
            .len()
            .div_ceil(rayon::current_num_threads())
            .max(BLOBS_FOR_EACH_PROCESS);
        let batches = ids.par_chunks(share).map(|ids| self.read_batch(ids));
        Ok(batches
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Reads the pipe as it fills, so that each blob is in memory only once.
    fn read_batch(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        let mut git = self.git(["cat-file", "--batch", "--buffer"]);
        let mut child = git.spawn([Stdio::piped(), Stdio::piped(), Stdio::null()])?;
        let (input, mut output) = (child.stdin.take(), child.stdout.take().map(BufReader::new));
        let next = move || {
            let (output, mut header) = (output.as_mut()?, String::new());
            output.read_line(&mut header).ok()?;
            let size: usize = header.trim_end().rsplit(' ').next()?.parse().ok()?;
            let mut blob = vec![0; size + 1];
            output.read_exact(&mut blob).ok()?;
            blob.pop();
            Some(blob)
        };
        let blobs: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(|| {
                input.map(|mut input| input.write_all((ids.join("\n") + "\n").as_bytes()))
            });
            std::iter::from_fn(next).take(ids.len()).collect()
        });
        child.wait().ok();
        match ids.get(blobs.len()) {
            None => Ok(blobs),
            Some(id) => Err(self.missing(id)),
        }
    }
}
