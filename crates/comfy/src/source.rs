//! The pack under test: a working tree, a commit of it, or a remote repository.

use std::path::{Path, PathBuf};

use jigworks_git::{Repository, Tree, short, url};
use jigworks_harness::files::{self, FileRef};
use jigworks_harness::{Diagnostic, Mode, Result, platform};

use crate::cache::{Cache, Workspace};
use crate::problem::OnDisk;
use crate::remote;

const NOT_FOUND: &str = "comfy::source::not_found";

pub struct Source {
    /// The folder's name, which is the pack's name in ComfyUI.
    pub name: String,
    pub folder: PathBuf,
    pub commit: Option<String>,
    label: Option<String>,
    repository: Option<Repository>,
    /// Holds the files of anything but a working tree.
    copy: Option<Workspace>,
}

impl Source {
    pub fn open(target: &str, revision: Option<&str>, cache: &Cache) -> Result<Self> {
        if Path::new(target).is_dir() {
            let local = Self::local(Path::new(target))?;
            return match revision {
                Some(revision) => local.at(revision, cache),
                None => Ok(local),
            };
        }
        let address = remote::address(target).ok_or_else(|| {
            Diagnostic::error(NOT_FOUND, format!("`{target}` is not a folder"))
                .with_help("name a pack's folder, `owner/repo` or a Git URL")
        })?;
        let name = url::parts(&address)
            .path
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let copy = cache.workspace()?;
        let folder = copy.path.join("pack").join(name.trim_start_matches('.'));
        remote::fetch(&address, revision.unwrap_or("HEAD"), &folder)?;
        Ok(Self {
            label: revision.map(str::to_owned),
            copy: Some(copy),
            ..Self::local(&folder)?
        })
    }

    fn local(folder: &Path) -> Result<Self> {
        let folder = platform::canonical(folder).on(folder)?;
        let name = folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let mut source = Self {
            name,
            folder,
            commit: None,
            label: None,
            repository: None,
            copy: None,
        };
        if let Some(repository) = Repository::discover(&source.folder)?
            && !repository.ignores_folder()?
        {
            source.commit = repository.commit("HEAD")?;
            source.label = repository.branch()?;
            source.repository = Some(repository);
        }
        Ok(source)
    }

    /// The same pack as it is in a commit.
    pub fn at(&self, revision: &str, cache: &Cache) -> Result<Self> {
        let repository = self.repository()?;
        let commit = repository.find_commit(revision)?;
        let copy = cache.workspace()?;
        let folder = copy.path.join("pack").join(&self.name);
        let tree = Tree::of_commit(repository, &commit, &[])?;
        if tree.entries().is_empty() {
            let message = format!("`{revision}` holds no folder `{}`", repository.prefix);
            return Err(Diagnostic::error(NOT_FOUND, message).with_help("name a later commit"));
        }
        export(&tree, &self.folder, &folder, true)?;
        let (name, label) = (self.name.clone(), Some(revision.to_owned()));
        Ok(Self {
            name,
            folder,
            commit: Some(commit),
            label,
            repository: None,
            copy: Some(copy),
        })
    }

    pub fn repository(&self) -> Result<&Repository> {
        self.repository.as_ref().ok_or_else(|| {
            let message = format!("{} is not in a Git repository", self.folder.display());
            Diagnostic::error(NOT_FOUND, message).with_help("commit the pack first")
        })
    }

    pub fn is_working_tree(&self) -> bool {
        self.copy.is_none()
    }

    pub fn is_dirty(&self) -> Result<bool> {
        self.repository.as_ref().map_or(Ok(false), |repository| {
            repository.has_changes([if repository.prefix.is_empty() {
                "."
            } else {
                &repository.prefix
            }])
        })
    }

    /// The branch or revision, else the short commit.
    pub fn label(&self) -> String {
        let label = self.label.as_deref().or(self.commit.as_deref().map(short));
        label.unwrap_or("local").to_owned()
    }

    /// The files that a user who clones the pack would get, less the folders in `skipped`.
    pub fn tree(&self, skipped: &[&str]) -> Result<Tree> {
        Tree::of_folder(&self.folder, self.repository.as_ref(), skipped)
    }

    pub fn install(&self, target: &Path, skipped: &[&str]) -> Result<()> {
        if self.is_working_tree() || self.repository.is_some() {
            return export(&self.tree(skipped)?, &self.folder, target, false);
        }
        // A commit may hold files that its own .gitignore names.
        copy_folder(&self.folder, target, |_| true)
    }
}

/// Writes a tree with its submodules, which are read from their checkouts below `origin`.
fn export(tree: &Tree, origin: &Path, target: &Path, is_commit: bool) -> Result<()> {
    std::fs::create_dir_all(target).on(target)?;
    for entries in tree.entries().chunks(512) {
        let contents = tree.read(&entries.iter().collect::<Vec<_>>())?;
        let files = entries.iter().zip(&contents);
        let files = files.map(|(entry, bytes)| FileRef {
            path: &entry.path,
            mode: entry.mode,
            bytes,
        });
        files::write_tree(target, &files.collect::<Vec<_>>()).on(target)?;
    }
    for (path, commit) in tree.submodules() {
        let origin = origin.join(path);
        let found = if origin.join(".git").exists() {
            Repository::discover(&origin)?
        } else {
            None
        };
        let Some(repository) = found else {
            let error = Diagnostic::error(
                NOT_FOUND,
                format!("the submodule `{path}` is not checked out"),
            );
            return Err(error.with_help("run `git submodule update --init --recursive`"));
        };
        let tree = if is_commit {
            Tree::of_commit(&repository, commit, &[])?
        } else {
            Tree::of_folder(&origin, Some(&repository), &[])?
        };
        export(&tree, &origin, &target.join(path), is_commit)?;
    }
    Ok(())
}

/// Copies the files and links below a folder whose paths are wanted.
pub fn copy_folder(from: &Path, to: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    let mut listed = files::list(from).on(from)?;
    listed.retain(|(path, _)| is_wanted(path));
    for chunk in listed.chunks(512) {
        let mut read = Vec::new();
        for (path, _) in chunk {
            let file = from.join(path);
            if let Some(mode) = Mode::of(&file.symlink_metadata().on(&file)?) {
                read.push((path, mode, files::read(&file, mode).on(&file)?));
            }
        }
        let files = read.iter().map(|(path, mode, bytes)| FileRef {
            path,
            mode: *mode,
            bytes,
        });
        files::write_tree(to, &files.collect::<Vec<_>>()).on(to)?;
    }
    Ok(())
}
