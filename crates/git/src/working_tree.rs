//! Listing a folder as Git would commit it.

use std::collections::HashSet;
use std::path::Path;

use ignore::WalkBuilder;
use jigworks_harness::{Mode, OrDiagnostic, Result, files, platform};
use rayon::prelude::*;

use crate::command::BACKEND;
use crate::{Config, Entry, Repository, Tree};

/// Beyond this many, naming paths costs Git more than listing everything does.
const MOST_PATHSPECS: usize = 200;

pub(crate) fn list(
    folder: &Path,
    repository: Option<&Repository>,
    skipped: &[&str],
) -> Result<Tree> {
    let mut tree = Tree {
        folder: Some(folder.to_owned()),
        ..Tree::default()
    };
    match repository.filter(|repository| !repository.is_bare) {
        Some(repository) if !repository.ignores_folder()? => {
            tree.repository = Some(repository.clone());
            list_with_git(&mut tree, repository, skipped)?;
        }
        _ => tree.entries = walk(folder, skipped)?,
    }
    Ok(tree)
}

impl Repository {
    /// Whether the folder that it was found from is ignored, and so no part of it.
    pub fn ignores_folder(&self) -> Result<bool> {
        if self.prefix.is_empty() {
            return Ok(false);
        }
        let git = self
            .git(["check-ignore", "--quiet", "--"])
            .arg(self.prefix.trim_end_matches('/'));
        Ok(git.env("GIT_LITERAL_PATHSPECS", "0").answer()?.is_some())
    }
}

/// Paths from the top that cover the repository's prefix but not the skipped folders, so that Git
/// never descends into those.
fn paths_around(repository: &Repository, skipped: &[String]) -> Vec<String> {
    let prefix = &repository.prefix;
    let mut paths = Vec::new();
    let mut pending = vec![prefix.clone()];
    while let Some(path) = pending.pop() {
        let folder = if path == *prefix {
            path.clone()
        } else {
            format!("{path}/")
        };
        if skipped.iter().any(|skipped| skipped.starts_with(&folder)) {
            let entries = std::fs::read_dir(repository.top.join(&folder))
                .into_iter()
                .flatten()
                .flatten();
            let names = entries
                .map(|entry| entry.file_name())
                .filter(|name| name != ".git");
            pending.extend(names.map(|name| format!("{folder}{}", name.display())));
        } else if !skipped.contains(&path) {
            paths.push(path);
        }
    }
    few_enough(prefix, paths)
}

/// The paths, or else their whole prefix; the caller filters what that lets through.
pub(crate) fn few_enough(prefix: &str, paths: Vec<String>) -> Vec<String> {
    if paths.len() > MOST_PATHSPECS {
        vec![prefix.to_owned()]
    } else {
        paths
    }
}

fn list_with_git(tree: &mut Tree, repository: &Repository, skipped: &[&str]) -> Result<()> {
    let prefix = &repository.prefix;
    let skipped: Vec<_> = skipped
        .iter()
        .map(|path| format!("{prefix}{path}"))
        .collect();
    let skipped: Vec<_> = skipped
        .into_iter()
        .filter(|path| repository.top.join(path).exists())
        .collect();
    let paths = paths_around(repository, &skipped);
    if paths.is_empty() {
        return Ok(());
    }
    let git = repository.git([
        "ls-files",
        "-z",
        "-t",
        "--stage",
        "--others",
        "--exclude-standard",
        "--",
    ]);
    let listing = git
        .args(paths.iter().filter(|path| !path.is_empty()))
        .run()?
        .text();
    let mut listed = Vec::new();
    for line in listing.split_terminator('\0') {
        let (tag, rest) = line.split_at(2);
        let (staged, path) = rest
            .split_once('\t')
            .filter(|_| tag != "? ")
            .unwrap_or(("", rest));
        let mut staged = staged.split(' ');
        let (mode, id) = (
            staged.next().unwrap_or_default(),
            staged.next().unwrap_or_default(),
        );
        if mode == "160000" {
            tree.submodules
                .push((path[prefix.len()..].to_owned(), id.to_owned()));
        } else {
            listed.push((path, Mode::from_octal(mode), (tag == "S ").then_some(id)));
        }
    }
    let entries =
        listed
            .par_iter()
            .with_min_len(256)
            .filter_map(|&(path, staged, outside_cone)| {
                let found = repository.top.join(path).symlink_metadata().ok();
                let (mode, id) = match found {
                    // Windows has no executable bit, and often no links.
                    Some(found) if cfg!(windows) => (staged.or(Mode::of(&found))?, None),
                    Some(found) => (Mode::of(&found)?, None),
                    None => (staged?, Some(outside_cone?.to_owned())),
                };
                Some(Entry {
                    path: path[prefix.len()..].to_owned(),
                    mode,
                    id,
                })
            });
    tree.entries = entries.collect();
    Ok(())
}

fn walk(folder: &Path, skipped: &[&str]) -> Result<Vec<Entry>> {
    let doing = || format!("cannot list {}", folder.display());
    let skipped: Vec<_> = skipped.iter().map(|path| folder.join(path)).collect();
    let walker = WalkBuilder::new(folder)
        .standard_filters(false)
        .git_ignore(true)
        .git_global(true)
        .require_git(false)
        .filter_entry(move |entry| {
            entry.file_name() != ".git" && !skipped.iter().any(|path| path == entry.path())
        })
        .build();
    let mut entries = Vec::new();
    for found in walker {
        let found = found.or_diagnostic(BACKEND, doing)?;
        let mode = Mode::of(&found.metadata().or_diagnostic(BACKEND, doing)?);
        if let (Some(mode), Ok(path), 1..) =
            (mode, found.path().strip_prefix(folder), found.depth())
        {
            entries.push(Entry {
                path: platform::slashed(path),
                mode,
                id: None,
            });
        }
    }
    Ok(entries)
}

/// Gives LF back to the files that `git add` would store with LF, so that a clean working tree reads
/// like its commit whatever `core.autocrlf` and the attributes say.
pub(crate) fn undo_checkout(
    repository: &Repository,
    entries: &[&Entry],
    contents: &mut [Vec<u8>],
) -> Result<()> {
    let has_crlf =
        |bytes: &[u8]| memchr::memmem::find(bytes, b"\r\n").is_some() && !files::is_binary(bytes);
    let mut suspects: Vec<_> = (entries.iter().zip(contents))
        .filter(|(entry, bytes)| entry.id.is_none() && has_crlf(bytes))
        .map(|(entry, bytes)| (format!("{}{}", repository.prefix, entry.path), bytes))
        .collect();
    if suspects.is_empty() {
        return Ok(());
    }
    let autocrlf = Config::read(&repository.top)?.flag("core.autocrlf") == Some(true);
    let mut git = repository.git([
        "ls-files",
        "-z",
        "--eol",
        "--cached",
        "--others",
        "--exclude-standard",
        "--",
    ]);
    if suspects.len() <= MOST_PATHSPECS {
        git = git.args(suspects.iter().map(|(path, _)| path));
    }
    let listing = git.run()?.text();
    let lines = listing
        .split_terminator('\0')
        .filter_map(|line| line.split_once('\t'));
    let converted: HashSet<_> = lines
        .filter(|(state, _)| is_converted(state, autocrlf))
        .map(|(_, path)| path)
        .collect();
    for (_, bytes) in suspects
        .iter_mut()
        .filter(|(path, _)| converted.contains(&**path))
    {
        **bytes = files::with_line_ends(bytes, b"\n");
    }
    Ok(())
}

/// Reads the columns of `ls-files --eol`: `i/lf w/crlf attr/text=auto eol=crlf`.
fn is_converted(state: &str, autocrlf: bool) -> bool {
    let (ends, attributes) = state.split_once("attr/").unwrap_or((state, ""));
    // When Git has to guess, it leaves alone a file that was committed with CR.
    let is_guessed = !["i/crlf", "i/mixed", "w/-text"]
        .iter()
        .any(|end| ends.contains(end));
    match attributes.split_whitespace().next() {
        Some("text") => true,
        Some("text=auto") => is_guessed,
        None => autocrlf && is_guessed,
        Some(_) => false,
    }
}
