//! A repository that holds projects, and finding the attachments in it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use jigworks_git::{Commit, Config, Repository, Store};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, text};

use crate::{Attachment, Project};

/// The first template's attachment, from the project's folder. Others have their id before `.toml`.
pub const ATTACHMENT: &str = ".config/git.tpl.toml";
pub(crate) const CONFIG_IO: &str = "tpl::config::io";
pub(crate) const BUSY: &str = "tpl::git::repository_busy";

pub struct Workspace {
    pub repository: Repository,
    pub config: Config,
    pub store: Store,
    warnings: Mutex<Vec<Diagnostic>>,
    lock: Option<File>,
}

impl Workspace {
    /// The repository that a folder is in.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_with(folder, Vec::new())
    }

    /// Each call of Git gets these variables.
    pub fn open_with(folder: &Path, environment: Vec<(OsString, OsString)>) -> Result<Self> {
        let found = Repository::discover(folder)?.filter(|repository| !repository.is_bare);
        let repository = Repository {
            environment,
            ..found.ok_or_else(|| no_repository(folder))?
        };
        let config = repository.config()?;
        Ok(Self {
            store: Store::open(&repository, &config)?,
            repository,
            config,
            warnings: Mutex::default(),
            lock: None,
        })
    }

    /// Keeps other commands that write away, and tidies up after one that was interrupted.
    pub fn locked(mut self) -> Result<Self> {
        let path = self.repository.git_dir.join("tpl-operation.lock");
        let file = File::options()
            .create(true)
            .append(true)
            .read(true)
            .open(&path);
        let file = file.or_diagnostic(CONFIG_IO, || format!("cannot open {}", path.display()))?;
        if matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(
                Diagnostic::error(BUSY, "another `git tpl` is changing this repository")
                    .with_help("wait for it to end"),
            );
        }
        self.lock = Some(file);
        self.recover()?;
        Ok(self)
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.lock.is_some()
    }

    /// What the user should hear of, though it stopped nothing.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn warn(&self, warnings: impl IntoIterator<Item = Diagnostic>) {
        self.warnings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(warnings);
    }

    pub fn remote(&self) -> &str {
        self.config.get("tpl.remote").unwrap_or("origin")
    }

    /// `None` before the first commit.
    pub(crate) fn head(&self) -> Result<Option<Commit>> {
        self.store.commit("HEAD")
    }

    pub(crate) fn head_tree(&self) -> Result<String> {
        Ok(self
            .head()?
            .map_or_else(|| self.store.empty_tree(), |head| head.tree))
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.repository.top.join(path)
    }

    /// The attachments of the nearest folder that has any, upward; failing that, all those below.
    /// With an id, the nearest that has it.
    pub fn projects(&self, id: Option<&str>) -> Result<Vec<Project<'_>>> {
        let prefix = &self.repository.prefix;
        let ends = prefix.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]);
        let above = ends.map(|end| self.projects_in(&prefix[..end]));
        let mut seen = Vec::new();
        for projects in above.chain(std::iter::once_with(|| {
            self.load(self.attachments_below(prefix)?)
        })) {
            let (wanted, others): (Vec<_>, Vec<_>) = projects?
                .into_iter()
                .partition(|project| id.is_none_or(|id| id == project.id));
            if !wanted.is_empty() {
                return Ok(wanted);
            }
            seen.extend(others.into_iter().map(|project| project.id));
        }
        if seen.is_empty()
            && id.is_none()
            && let Some(project) = self.dropped_project()?
        {
            return Ok(vec![project]);
        }
        Err(self.nothing_attached(id, &seen.into_iter().collect()))
    }

    /// For commands that work on one template.
    pub fn project(&self, id: Option<&str>) -> Result<Project<'_>> {
        let mut projects = self.projects(id)?;
        if projects.len() > 1 {
            let ids = text::quoted(projects.iter().map(|project| &project.id));
            return Err(Diagnostic::error(
                "tpl::config::ambiguous",
                "several templates are attached here",
            )
            .with_help(format!("choose one of {ids} with --id")));
        }
        Ok(projects.remove(0))
    }

    /// `folder` is empty or ends in `/`. The first template comes first.
    pub fn projects_in(&self, folder: &str) -> Result<Vec<Project<'_>>> {
        let settings = format!("{folder}.config");
        let on_disk = fs::read_dir(self.path(&settings))
            .into_iter()
            .flatten()
            .flatten();
        let mut names: BTreeSet<_> = on_disk
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        if self.is_sparse() {
            names.extend(self.store.names(&self.head_tree()?, &settings)?);
        }
        let paths = names.iter().map(|name| format!("{settings}/{name}"));
        let mut paths: Vec<_> = paths.filter(|path| folder_of(path).is_some()).collect();
        paths.sort_by_key(|path| !path.ends_with(ATTACHMENT));
        self.load(paths)
    }

    /// The paths of the tracked attachments in a folder, at any depth.
    pub(crate) fn attachments_below(&self, folder: &str) -> Result<Vec<String>> {
        let options = [
            "-C",
            folder,
            "ls-files",
            "-z",
            "--full-name",
            "--deduplicate",
        ];
        let git = self.repository.git(options).with_globs();
        Ok(git.arg(":(glob)**/.config/git.tpl*.toml").run()?.items())
    }

    pub(crate) fn load(&self, paths: Vec<String>) -> Result<Vec<Project<'_>>> {
        let mut projects: Vec<Project<'_>> = Vec::new();
        for path in paths.into_iter().filter(|path| folder_of(path).is_some()) {
            if let Some(bytes) = self.read_attachment(&path)? {
                let project = Project::new(self, path.clone(), Attachment::parse(&path, &bytes)?)?;
                if let Some(twin) = projects.iter().find(|other| other.id == project.id) {
                    let message = format!(
                        "{} has the id `{}` too, so each update hides the other's",
                        twin.path, twin.id
                    );
                    let warning =
                        Diagnostic::warning("tpl::config::ambiguous", message).in_file(&path);
                    self.warn([
                        warning.with_help("give the copy an `id` of its own, under `[template]`")
                    ]);
                }
                projects.push(project);
            }
        }
        Ok(projects)
    }

    /// From the working tree, or from HEAD if a sparse checkout leaves it out.
    pub(crate) fn read_attachment(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match fs::read(self.path(path)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                let stored = self.store.file_at(&self.head_tree()?, path)?;
                Ok(stored
                    .filter(|_| self.is_sparse())
                    .map(|bytes| bytes.to_vec()))
            }
            read => read
                .map(Some)
                .or_diagnostic(CONFIG_IO, || format!("cannot read {path}")),
        }
    }

    pub(crate) fn is_sparse(&self) -> bool {
        self.config.flag("core.sparseCheckout") == Some(true)
    }
}

/// The project's folder, empty or ending in `/`, if the path is that of an attachment.
pub(crate) fn folder_of(path: &str) -> Option<&str> {
    let (folder, name) = path.rsplit_once(".config/git.tpl.")?;
    let is_named = !name.contains('/') && name.rsplit('.').next() == Some("toml");
    (is_named && (folder.is_empty() || folder.ends_with('/'))).then_some(folder)
}

fn no_repository(folder: &Path) -> Diagnostic {
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    if folder.ancestors().any(|folder| folder.join(".jj").is_dir()) {
        return Diagnostic::error(
            "tpl::git::jj_not_colocated",
            "this Jujutsu workspace has no `.git`",
        )
        .with_help("make it colocated, so that Git can work in it");
    }
    Diagnostic::error(
        "tpl::git::not_a_repository",
        format!("{} is not in a Git working tree", folder.display()),
    )
    .with_help("go to the project's folder; for a new project, pass --init to `git tpl init`")
}
