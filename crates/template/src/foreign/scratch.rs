//! The folder in which a template's code runs, and what is taken back from it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::GitignoreBuilder;
use jigworks_harness::{Diagnostic, Mode, OrDiagnostic, Result, files, platform};

use crate::{File, Rendering};

pub(super) const SCRATCH: &str = "tpl::hooks::scratch";
const MOST_BYTES: u64 = 2 << 30;

/// A temporary folder with room for a project, a copy of the template and scripts.
pub(crate) struct Scratch {
    _folder: tempfile::TempDir,
    pub top: PathBuf,
    pub project: PathBuf,
}

impl Scratch {
    pub fn new(project_name: &str) -> Result<Self> {
        let made = || -> std::io::Result<Self> {
            let folder = tempfile::Builder::new().prefix("git-tpl-").tempdir()?;
            // Answers may be secret.
            let top = platform::canonical(folder.path())?.join("private");
            platform::create_private_folder(&top)?;
            let name = project_name
                .rsplit(['/', '\\'])
                .next()
                .filter(|name| !matches!(*name, "" | "." | ".."));
            let project = top.join("output").join(name.unwrap_or("project"));
            std::fs::create_dir_all(&project).map(|()| Self {
                _folder: folder,
                top,
                project,
            })
        };
        made().or_diagnostic(SCRATCH, || "cannot make a scratch folder")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.top.join(name)
    }

    pub fn template(&self) -> PathBuf {
        self.path("template")
    }

    pub fn write(&self, all: &[File], folders: &[String]) -> Result<()> {
        let written = folders
            .iter()
            .try_for_each(|folder| std::fs::create_dir_all(self.project.join(folder)));
        let all: Vec<_> = all.iter().map(File::as_ref).collect();
        written
            .and_then(|()| files::write_tree(&self.project, &all))
            .or_diagnostic(SCRATCH, || "cannot fill the scratch folder")
    }

    /// The files and the empty folders, without any `.git`. What differs from `before` is marked as
    /// hooked, and has each of the first paths in `moves` replaced by the second.
    pub fn read(
        &self,
        before: &[File],
        moves: &[(PathBuf, PathBuf)],
    ) -> Result<(Vec<File>, Vec<String>)> {
        let before: HashMap<_, _> = before.iter().map(|file| (&*file.path, file)).collect();
        let (mut found, mut empty, mut size) = (Vec::new(), Vec::new(), 0);
        let mut pending = vec![String::new()];
        while let Some(folder) = pending.pop() {
            let doing = || format!("cannot read back `{folder}/` after the template's code ran");
            let entries = std::fs::read_dir(self.project.join(&folder))
                .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
                .or_diagnostic(SCRATCH, doing)?;
            empty.extend((entries.is_empty() && !folder.is_empty()).then(|| folder.clone()));
            for entry in entries
                .iter()
                .filter(|entry| !crate::render::is_git_folder(&entry.file_name().to_string_lossy()))
            {
                let path = super::join(&folder, &entry.file_name().to_string_lossy());
                let metadata = entry.metadata().or_diagnostic(SCRATCH, doing)?;
                let Some(mode) = Mode::of(&metadata) else {
                    pending.extend(metadata.is_dir().then_some(path));
                    continue;
                };
                size += metadata.len();
                if size > MOST_BYTES {
                    return Err(Diagnostic::error(
                        SCRATCH,
                        "the template's code left more than the limit of 2 GiB",
                    )
                    .with_help("render with --skip-hooks"));
                }
                let bytes = files::read(&entry.path(), mode).or_diagnostic(SCRATCH, doing)?;
                found.push(match before.get(&*path) {
                    Some(&old) if *old.bytes == bytes => File {
                        mode,
                        ..old.clone()
                    },
                    old => {
                        let bytes = Arc::new(
                            moves
                                .iter()
                                .fold(bytes, |bytes, (from, to)| relocated(bytes, from, to)),
                        );
                        File {
                            bytes,
                            mode,
                            hooked: true,
                            ..old.map_or_else(
                                || File::stored(path, mode, Vec::new()),
                                |&old| old.clone(),
                            )
                        }
                    }
                });
            }
        }
        found.sort_by(|left, right| left.path.cmp(&right.path));
        Ok((found, empty))
    }
}

fn relocated(bytes: Vec<u8>, from: &Path, to: &Path) -> Vec<u8> {
    let from = from.to_string_lossy();
    match str::from_utf8(&bytes) {
        Ok(text) if text.contains(&*from) => {
            text.replace(&*from, &to.to_string_lossy()).into_bytes()
        }
        _ => bytes,
    }
}

impl Rendering {
    /// Moves every file that the rendering's ignore rules cover to `ignored`, Copier's answers aside.
    pub fn set_ignored_apart(&mut self) {
        let answers = self.answers_file.clone();
        separate_ignored(self, |file| answers.as_ref() != Some(&file.path));
        self.skip_if_exists.retain(|path| {
            self.files
                .binary_search_by(|file| file.path.cmp(path))
                .is_ok()
        });
    }
}

/// Sets apart those of the picked files that the rendering's ignore rules cover.
pub(super) fn separate_ignored(rendering: &mut Rendering, is_picked: impl Fn(&File) -> bool) {
    let rules = rendering.files.iter().filter_map(|file| {
        let folder = file
            .path
            .strip_suffix(".gitignore")
            .filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
        let mut builder = GitignoreBuilder::new("");
        for line in String::from_utf8_lossy(&file.bytes)
            .trim_start_matches('\u{feff}')
            .lines()
        {
            builder.add_line(None, line).ok();
        }
        Some((folder.to_owned(), builder.build().ok()?))
    });
    let rules: BTreeMap<_, _> = rules.collect();
    // The deepest file with a verdict decides, and nothing below an ignored folder comes back.
    let is_covered = |path: &str, is_folder| {
        let mut verdicts = rules.iter().rev().filter_map(|(folder, rules)| {
            Some(rules.matched(path.strip_prefix(folder)?, is_folder))
        });
        verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    };
    let is_ignored = |file: &File| {
        is_picked(file)
            && (file
                .path
                .match_indices('/')
                .any(|(end, _)| is_covered(&file.path[..end], true))
                || is_covered(&file.path, false))
    };
    let (ignored, kept): (Vec<_>, _) = std::mem::take(&mut rendering.files)
        .into_iter()
        .partition(is_ignored);
    rendering.ignored.extend(ignored);
    rendering.files = kept;
}
