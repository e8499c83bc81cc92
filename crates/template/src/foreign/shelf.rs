//! A template's files as a checkout would show them: with links, submodules and line endings.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use jigworks_git::{Entry, Tree};
use jigworks_harness::files::{self, FileRef};
use jigworks_harness::{Diagnostic, Mode, OrDiagnostic, Result};

use super::join;
use crate::{Source, SourceFile};

/// Links in a row, and submodules within submodules.
pub(super) const MOST_STEPS: usize = 32;
/// Files that links to folders may multiply a template to.
const MOST_FILES: usize = 500_000;

#[derive(Default)]
pub(crate) struct Shelf {
    trees: Vec<Tree>,
    /// Each file with the index of its tree.
    entries: BTreeMap<String, (usize, Entry)>,
    targets: BTreeMap<String, String>,
    /// For each `.gitattributes` that asks for CRLF, its folder and the files that it means.
    attributes: Vec<(String, Gitignore)>,
    /// The contents of files that are in no tree.
    held: BTreeMap<String, Arc<Vec<u8>>>,
}

/// A file to render: where it appears, and where its content is.
pub(crate) struct Listed {
    pub path: String,
    real: String,
}

impl Shelf {
    /// Outside Git no ignore rule counts: a `.gitignore` there is meant for the project.
    pub fn new(source: &Source, tests: &str) -> Result<Self> {
        let (mut shelf, mut entries) = (Self::default(), source.tree.entries().to_vec());
        if let Some(folder) = source
            .folder
            .as_ref()
            .filter(|_| source.repository.is_none())
        {
            let snapshots = format!("{tests}/{}/", jigworks_harness::snapshot::FOLDER);
            let all = files::list(folder).or_diagnostic("tpl::git::backend", || {
                format!("cannot list {}", folder.display())
            })?;
            let is_ignored = |path: &String| {
                source.tree.get(path).is_none()
                    && !path.starts_with(&snapshots)
                    && !path.split('/').any(|name| name == ".git")
            };
            let ignored = all.into_iter().map(|(path, _)| path).filter(is_ignored);
            entries.extend(ignored.filter_map(|path| {
                Some(Entry {
                    mode: Mode::of(&folder.join(&path).symlink_metadata().ok()?)?,
                    path,
                    id: None,
                })
            }));
            // An empty folder gets a file with no name, which is never written.
            for path in empty_folders(folder) {
                shelf.held.insert(path.clone(), Arc::default());
                entries.push(Entry {
                    path,
                    mode: Mode::Regular,
                    id: None,
                });
            }
        }
        shelf.add("", source.tree.clone(), entries).map(|()| shelf)
    }

    pub fn of_files(all: Vec<crate::File>) -> Self {
        let mut shelf = Self {
            trees: vec![Tree::default()],
            ..Self::default()
        };
        for crate::File {
            path, mode, bytes, ..
        } in all
        {
            shelf.targets.extend(
                (mode == Mode::Symlink)
                    .then(|| (path.clone(), String::from_utf8_lossy(&bytes).into_owned())),
            );
            shelf.held.insert(path.clone(), bytes);
            shelf.entries.insert(
                path.clone(),
                (
                    0,
                    Entry {
                        path,
                        mode,
                        id: None,
                    },
                ),
            );
        }
        shelf
    }

    pub(super) fn add(&mut self, folder: &str, tree: Tree, entries: Vec<Entry>) -> Result<()> {
        let is_wanted = |entry: &&Entry| {
            entry.mode == Mode::Symlink || entry.path.rsplit('/').next() == Some(".gitattributes")
        };
        let wanted: Vec<_> = entries.iter().filter(is_wanted).collect();
        for (entry, bytes) in wanted.iter().zip(tree.read(&wanted)?) {
            let (path, text) = (join(folder, &entry.path), String::from_utf8_lossy(&bytes));
            if entry.mode == Mode::Symlink {
                self.targets.insert(path, text.into_owned());
            } else if text.contains("eol=crlf") {
                self.attributes.push((
                    path.trim_end_matches(".gitattributes").to_owned(),
                    crlf_rules(&text),
                ));
            }
        }
        let index = self.trees.len();
        self.entries.extend(
            entries
                .into_iter()
                .map(|entry| (join(folder, &entry.path), (index, entry))),
        );
        self.trees.push(tree);
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn below<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = join(folder, "");
        let paths = self
            .entries
            .range(prefix.clone()..)
            .map(|(path, _)| path.as_str());
        paths.take_while(move |path| path.starts_with(&prefix))
    }

    /// Follows every link. `None` if that leaves the template or never ends.
    fn resolve(&self, path: &str) -> Option<String> {
        let mut pending: Vec<_> = path.rsplit('/').collect();
        let (mut real, mut steps) = (Vec::new(), 0);
        while let Some(name) = pending.pop() {
            match name {
                "" | "." => continue,
                ".." => drop(real.pop()?),
                _ => real.push(name),
            }
            if let Some(target) = self.targets.get(&real.join("/")) {
                steps += 1;
                (steps < MOST_STEPS && !target.starts_with('/')).then(|| real.pop())?;
                pending.extend(target.rsplit('/'));
            }
        }
        Some(real.join("/"))
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.resolve(path)
            .is_some_and(|real| self.entries.contains_key(&real))
    }

    pub fn read_path(&self, path: &str) -> Result<Option<Arc<Vec<u8>>>> {
        let real = self
            .resolve(path)
            .filter(|real| self.entries.contains_key(real));
        real.map_or(Ok(None), |real| {
            Ok(self.read(&[&real])?.pop().map(Arc::new))
        })
    }

    /// The text of the scripts whose names occur in some commands.
    pub fn scripts_named_in(&self, commands: &str) -> Result<String> {
        let is_named = |path: &&str| {
            let name = path
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .trim_end_matches(".jinja");
            matches!(
                name.rsplit_once('.'),
                Some((_, "py" | "sh" | "bash" | "js" | "ps1"))
            ) && commands.contains(name)
        };
        self.texts(&self.paths().filter(is_named).collect::<Vec<_>>())
    }

    /// The files' text, one after the other.
    pub fn texts(&self, paths: &[&str]) -> Result<String> {
        let contents = self.read(paths)?.into_iter();
        Ok(contents
            .filter_map(|bytes| Some(String::from_utf8(bytes).ok()? + "\n"))
            .collect())
    }

    fn read(&self, paths: &[&str]) -> Result<Vec<Vec<u8>>> {
        let mut contents = vec![Vec::new(); paths.len()];
        for (index, tree) in self.trees.iter().enumerate() {
            let own = paths.iter().zip(&mut contents).filter_map(|(path, slot)| {
                let (owner, entry) = self.entries.get(*path)?;
                if let Some(known) = self
                    .targets
                    .get(*path)
                    .map(String::as_bytes)
                    .or(self.held.get(*path).map(|bytes| &bytes[..]))
                {
                    *slot = known.to_vec();
                    return None;
                }
                (*owner == index).then_some((entry, (path, slot)))
            });
            let (entries, slots): (Vec<_>, Vec<_>) = own.unzip();
            for ((path, slot), bytes) in slots.into_iter().zip(tree.read(&entries)?) {
                *slot = if self.wants_crlf(path) && !files::is_binary(&bytes) {
                    files::with_line_ends(&bytes, b"\r\n")
                } else {
                    bytes
                };
            }
        }
        Ok(contents)
    }

    fn wants_crlf(&self, path: &str) -> bool {
        let verdicts = self.attributes.iter().filter_map(|(folder, rules)| {
            Some((
                folder.len(),
                rules.matched(path.strip_prefix(folder)?, false),
            ))
        });
        verdicts
            .filter(|(_, verdict)| !verdict.is_none())
            .max_by_key(|(depth, _)| *depth)
            .is_some_and(|(_, verdict)| verdict.is_ignore())
    }

    /// The files below a folder. A link is followed unless `keeps` it, given whether it is to a folder.
    pub fn list(
        &self,
        folder: &str,
        is_wanted: &dyn Fn(&str) -> bool,
        keeps: fn(bool) -> bool,
    ) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        let mut pending: Vec<_> = self
            .resolve(folder)
            .map(|real| (folder.to_owned(), real, 0))
            .into_iter()
            .collect();
        while let Some((shown, real, steps)) = pending.pop() {
            for inner in self.below(&real) {
                let path = join(&shown, &inner[join(&real, "").len()..]);
                if !is_wanted(&path) {
                    continue;
                }
                if !self.targets.contains_key(inner) {
                    listed.push(Listed {
                        path,
                        real: inner.to_owned(),
                    });
                    continue;
                }
                let target = self.resolve(inner);
                let is_folder = target
                    .as_ref()
                    .is_some_and(|target| self.below(target).next().is_some());
                match target {
                    _ if keeps(is_folder) => listed.push(Listed {
                        path,
                        real: inner.to_owned(),
                    }),
                    Some(real) if self.entries.contains_key(&real) => {
                        listed.push(Listed { path, real });
                    }
                    Some(real)
                        if is_folder
                            && steps < MOST_STEPS
                            && listed.len() + pending.len() < MOST_FILES =>
                    {
                        pending.push((path, real, steps + 1));
                    }
                    _ => {
                        let error = Diagnostic::error(
                            "tpl::render::symlink",
                            format!(
                                "the link to `{}` leads to nothing in the template",
                                self.targets[inner]
                            ),
                        );
                        return Err(error.in_file(path).with_help("point it at a file or folder of the template that does not hold the link itself"));
                    }
                }
            }
        }
        Ok(listed)
    }

    /// Each file as it is, named by its path below `root`.
    pub fn source_files(&self, listed: &[Listed], root: &str) -> Result<Vec<SourceFile>> {
        let contents = self.read(&listed.iter().map(|file| &*file.real).collect::<Vec<_>>())?;
        let files = listed.iter().zip(contents).map(|(file, bytes)| SourceFile {
            path: file.path.as_str().into(),
            target: (file.real != file.path).then(|| file.real.clone()),
            name: file.path[join(root, "").len()..].to_owned(),
            mode: self.entries[&file.real].1.mode,
            bytes: Arc::new(bytes),
            is_templated: false,
            layer: 0,
            templated_names: usize::MAX,
        });
        Ok(files.collect())
    }

    /// Makes a checkout, for the template's own code to read.
    pub fn write_to(&self, folder: &Path) -> Result<()> {
        let contents = self.read(&self.paths().collect::<Vec<_>>())?;
        let all: Vec<_> = self
            .entries
            .iter()
            .zip(&contents)
            .map(|((path, (_, entry)), bytes)| FileRef {
                path,
                mode: entry.mode,
                bytes,
            })
            .collect();
        let is_safe = |file: &FileRef<'_>| {
            file.path
                .split('/')
                .all(|part| crate::render::refusal(part).is_none())
        };
        let (empty, all): (Vec<_>, Vec<_>) = all
            .into_iter()
            .filter(is_safe)
            .partition(|file| file.path.ends_with('/'));
        let submodules = self.trees.iter().take(1).flat_map(Tree::submodules);
        let mut folders = submodules
            .map(|(path, _)| path.as_str())
            .chain(empty.iter().map(|file| file.path));
        let written = files::write_tree(folder, &all)
            .and_then(|()| folders.try_for_each(|path| std::fs::create_dir_all(folder.join(path))));
        written.or_diagnostic(super::scratch::SCRATCH, || "cannot copy the template")
    }
}

/// Each path ends in `/`.
fn empty_folders(top: &Path) -> Vec<String> {
    let (mut empty, mut pending) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = pending.pop() {
        let entries: Vec<_> = std::fs::read_dir(top.join(&folder))
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        let inner = entries.iter().filter(|entry| {
            entry.file_name() != ".git" && entry.file_type().is_ok_and(|kind| kind.is_dir())
        });
        pending.extend(inner.map(|entry| format!("{folder}{}/", entry.file_name().display())));
        empty.extend((entries.is_empty() && !folder.is_empty()).then_some(folder));
    }
    empty
}

/// The patterns that ask for CRLF; those that ask for something else become exceptions.
fn crlf_rules(attributes: &str) -> Gitignore {
    let mut rules = GitignoreBuilder::new("");
    for line in attributes.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        if words
            .iter()
            .any(|word| ["eol=lf", "-text", "binary", "-eol", "!eol"].contains(word))
            && !words[0].starts_with('#')
        {
            rules.add_line(None, &format!("!{}", words[0])).ok();
        } else if words.contains(&"eol=crlf") {
            rules.add_line(None, words[0]).ok();
        }
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
