//! Where a template is, and which version of it is meant.

use std::fmt;
use std::path::{Path, PathBuf};

use jigworks_git::{Repository, Tree, short, url};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, platform, snapshot};
use serde::Serialize;

use crate::{Hooks, Host, Kind, builtin, copier};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Version {
    /// A local repository's current branch, or a remote's default one; for Copier, the highest tag.
    #[default]
    Default,
    /// A branch, tag or commit.
    Named(String),
    WorkingTree,
}

/// Which of a template's files a command needs in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    /// None: the template can answer questions but not render.
    Manifest,
    /// Those that hold Jinja, uncompiled: enough to lint.
    Text,
    #[default]
    Everything,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub source: String,
    /// Where a relative source starts.
    pub base: PathBuf,
    pub version: Version,
    /// Overrides the manifest's `root`.
    pub root: Option<String>,
    /// The folder of cases. Its snapshots are no part of the template.
    pub tests: String,
    /// Turns the author's slips that do not stop a rendering into warnings.
    pub lenient: bool,
    /// Records which branches a rendering takes.
    pub coverage: bool,
    /// Records them too if the manifest's test settings call for it.
    pub testing: bool,
    pub reading: Reading,
    /// `None` goes by the manifest that is there.
    pub kind: Option<Kind>,
    pub hooks: Hooks,
}

impl Request {
    pub fn new(source: impl Into<String>, version: Version) -> Self {
        Self {
            source: source.into(),
            base: PathBuf::from("."),
            version,
            root: None,
            tests: "tests".to_owned(),
            lenient: false,
            coverage: false,
            testing: false,
            reading: Reading::Everything,
            kind: None,
            hooks: Hooks::IfTrusted,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Revision {
    /// As it was asked for, else the default branch's name, or [`Revision::WORKING_TREE`].
    pub reference: String,
    /// For a working tree, its HEAD; `None` if there is none.
    pub commit: Option<String>,
    /// Read from the working tree.
    pub dirty: bool,
}

impl Revision {
    pub const WORKING_TREE: &str = "<worktree>";
}

impl fmt::Display for Revision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.commit.as_deref().map(short) {
            None if self.dirty => formatter.write_str("the working tree"),
            None => formatter.write_str(&self.reference),
            Some(commit) if self.dirty => write!(formatter, "{commit} (+ uncommitted changes)"),
            Some(commit) => write!(formatter, "{} ({commit})", self.reference),
        }
    }
}

/// A source whose files have not been listed yet.
#[derive(Clone, Debug)]
pub struct Located {
    pub address: String,
    pub folder: Option<PathBuf>,
    pub repository: Option<Repository>,
    pub revision: Revision,
}

#[derive(Clone, Debug)]
pub struct Source {
    /// As it was written.
    pub address: String,
    /// The real location of a local template.
    pub folder: Option<PathBuf>,
    /// `None` for a plain folder.
    pub repository: Option<Repository>,
    pub revision: Revision,
    /// Without the snapshots.
    pub tree: Tree,
    snapshots: String,
}

impl Source {
    pub fn open(request: &Request, host: &Host) -> Result<Self> {
        Self::locate(request, host)?.list(&request.tests)
    }

    pub fn locate(request: &Request, host: &Host) -> Result<Located> {
        let address = request.source.clone();
        let name = match &request.version {
            Version::Named(name) => Some(name.as_str()),
            Version::Default if address.starts_with(builtin::SCHEME) => Some(builtin::TAG),
            Version::Default | Version::WorkingTree => None,
        };
        let is_dirty = request.version == Version::WorkingTree;
        let (folder, repository) = Self::find(request, host, name)?;
        let working_tree = |commit| Revision {
            reference: Revision::WORKING_TREE.into(),
            commit,
            dirty: true,
        };
        let revision = match &repository {
            Some(repository) if !is_dirty => {
                let release =
                    name.map_or_else(|| latest_release(repository, request), |_| Ok(None))?;
                release.map_or_else(|| commit_revision(repository, name), Ok)?
            }
            Some(repository) if !repository.is_bare => {
                working_tree(repository.head_when_found.clone().map(|(commit, _)| commit))
            }
            None if folder.is_some() && name.is_none() => working_tree(None),
            None if folder.is_some() => {
                let message =
                    format!("`{address}` is not in a Git repository, so it has no revisions");
                return Err(Diagnostic::error(NOT_A_REPOSITORY, message).with_help("drop --ref"));
            }
            _ => {
                let message = format!("{} has no working tree here", url::redacted(&address));
                return Err(
                    Diagnostic::error("tpl::resolve::dirty_needs_local", message)
                        .with_help("drop --dirty, or name a local clone"),
                );
            }
        };
        Ok(Located {
            address,
            folder,
            repository,
            revision,
        })
    }

    /// The folder of a local source, and the repository in which `revision` can be looked up.
    pub(crate) fn find(
        request: &Request,
        host: &Host,
        revision: Option<&str>,
    ) -> Result<(Option<PathBuf>, Option<Repository>)> {
        let address = &request.source;
        if !url::is_url(address) {
            let (folder, repository) = find_local(&request.base.join(address), address)?;
            Ok((Some(folder), repository))
        } else if request.version == Version::WorkingTree {
            Ok((None, None))
        } else if let Some(name) = address.strip_prefix(builtin::SCHEME) {
            Ok((None, Some(builtin::open(name, host)?)))
        } else {
            Ok((None, Some(host.cache.open(address, revision)?)))
        }
    }

    /// Whether the working tree, snapshots aside, differs from its HEAD.
    pub fn has_uncommitted_changes(&self) -> Result<bool> {
        let Some(repository) = self
            .repository
            .as_ref()
            .filter(|repository| !repository.is_bare)
        else {
            return Ok(false);
        };
        let prefix = &repository.prefix;
        let paths = [
            format!(":(literal)./{prefix}"),
            format!(":(literal,exclude){prefix}{}", self.snapshots),
        ];
        let git = repository.git([
            "--no-optional-locks",
            "status",
            "--porcelain",
            "--untracked-files=normal",
            "--",
        ]);
        Ok(!git
            .env("GIT_LITERAL_PATHSPECS", "0")
            .args(paths)
            .run()?
            .stdout
            .is_empty())
    }

    /// A request for a source that this template names. A relative one starts at this template.
    pub(crate) fn neighbour(&self, source: &str, revision: &str) -> Request {
        let mut request = Request::new(source, Version::Named(revision.to_owned()));
        match &self.folder {
            Some(folder) => request.base.clone_from(folder),
            None if url::is_url(source) || Path::new(source).is_absolute() => {}
            None => request.source = join_address(&self.address, source),
        }
        request
    }
}

impl Located {
    pub fn list(self, tests: &str) -> Result<Source> {
        let Self {
            address,
            folder,
            repository,
            revision,
        } = self;
        let snapshots = format!("{tests}/{}", snapshot::FOLDER);
        let tree = match (&repository, &revision.commit, &folder) {
            (Some(repository), Some(commit), _) if !revision.dirty => {
                Tree::of_commit(repository, commit, &[&snapshots])?
            }
            (_, _, Some(folder)) => Tree::of_folder(folder, repository.as_ref(), &[&snapshots])?,
            _ => Tree::default(),
        };
        Ok(Source {
            address,
            folder,
            repository,
            revision,
            tree,
            snapshots,
        })
    }
}

const NOT_A_REPOSITORY: &str = "tpl::git::not_a_repository";

fn find_local(path: &Path, address: &str) -> Result<(PathBuf, Option<Repository>)> {
    let folder = platform::canonical(path).and_then(|folder| folder.read_dir().map(|_| folder));
    let folder = (folder.or_diagnostic(NOT_A_REPOSITORY, || {
        format!("cannot open the template `{address}`")
    }))
    .map_err(|error| {
        error.with_help("name a template's folder, or the address of its repository")
    })?;
    match Repository::discover(&folder)? {
        Some(repository) if !repository.ignores_folder()? => Ok((folder, Some(repository))),
        _ => Ok((folder, None)),
    }
}

/// For a Copier template, its highest tag.
fn latest_release(repository: &Repository, request: &Request) -> Result<Option<Revision>> {
    let kind = match request.kind {
        Some(kind) => kind,
        None if !repository.prefix.is_empty() => return Ok(None),
        None if !repository.is_bare => {
            Kind::among(|name| repository.top.join(name).is_file(), None)?
        }
        None => {
            let names = repository
                .git(["ls-tree", "-z", "--name-only", "HEAD"])
                .output()?
                .items();
            Kind::among(|name| names.iter().any(|found| found == name), None)?
        }
    };
    if kind != Kind::Copier || !repository.prefix.is_empty() {
        return Ok(None);
    }
    let format = "--format=%(refname:lstrip=2) %(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)";
    let listing = repository
        .git(["for-each-ref", format, "refs/tags"])
        .run()?
        .text();
    let (tags, commits): (Vec<_>, Vec<_>) = listing
        .lines()
        .filter_map(|line| line.split_once(' '))
        .unzip();
    Ok(copier::highest_tag(&tags).map(|index| Revision {
        reference: tags[index].to_owned(),
        commit: Some(commits[index].to_owned()),
        dirty: false,
    }))
}

fn commit_revision(repository: &Repository, name: Option<&str>) -> Result<Revision> {
    if let Some(name) = name {
        return Ok(Revision {
            reference: name.into(),
            commit: Some(repository.find_commit(name)?),
            dirty: false,
        });
    }
    let (commit, branch) = match repository.head_when_found.clone() {
        Some((commit, branch)) => (Ok(Some(commit)), Ok(Some(branch))),
        None => rayon::join(|| repository.commit("HEAD"), || repository.branch()),
    };
    let commit = commit?.ok_or_else(|| {
        Diagnostic::error(
            "tpl::git::no_such_revision",
            "the template has no commit on its default branch",
        )
        .with_help("commit it, name a revision with --ref, or read the working tree with --dirty")
    })?;
    Ok(Revision {
        reference: branch?.unwrap_or_else(|| "HEAD".into()),
        commit: Some(commit),
        dirty: false,
    })
}

/// As Git does for a submodule: `../base` from `https://host/acme/kit` is `https://host/acme/base`.
pub(crate) fn join_address(address: &str, relative: &str) -> String {
    let mut joined = address.trim_end_matches('/').to_owned();
    for part in relative
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
    {
        if part == ".." {
            joined.truncate(joined.rfind('/').unwrap_or(joined.len()));
        } else {
            joined = format!("{joined}/{part}");
        }
    }
    joined
}
