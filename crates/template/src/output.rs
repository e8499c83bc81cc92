//! Writing a rendering into a folder, without losing anything that cannot be made again.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use jigworks_harness::{Diagnostic, Mode, OrDiagnostic, Result, files, platform};
use rustc_hash::FxHashMap;

use crate::{Context, File, Rendering, Template};

const WRITE_FAILED: &str = "tpl::ops::write_failed";
/// Where files wait until all are written. A fixed name lets the next run clear an interrupted one.
const STAGING: &str = ".git-tpl-staging";

/// A folder that has been found safe to write to.
pub struct Output(PathBuf);

impl Output {
    /// With `force`, what the folder holds will be deleted.
    pub fn check(folder: &Path, template: &Template, force: bool) -> Result<Self> {
        let shown = folder.display();
        let refuse = |problem: &str, help: &str| {
            Err(
                Diagnostic::error("tpl::ops::invalid_argument", format!("`{shown}` {problem}"))
                    .with_help(help),
            )
        };
        let doing = || format!("cannot use `{shown}`");
        let real = real_location(folder).or_diagnostic(WRITE_FAILED, doing)?;
        let exists = real.exists();
        // With a final slash, the system would follow a link.
        if folder.components().as_path().is_symlink() || (exists && !real.is_dir()) {
            return refuse(
                "is a file or a link",
                "name a real folder, or one that does not exist yet",
            );
        }
        if real.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            return refuse("is inside a `.git`", "choose another folder");
        }
        let mut entries = exists
            .then(|| fs::read_dir(&real))
            .transpose()
            .or_diagnostic(WRITE_FAILED, doing)?
            .into_iter()
            .flatten();
        if entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == STAGING)) {
            return Ok(Self(real));
        }
        let elsewhere =
            "choose another folder; to put a template into a repository, use `git tpl init`";
        if template.own_places().iter().any(|(place, is_whole)| {
            place.starts_with(&real) || (*is_whole && real.starts_with(place))
        }) {
            refuse("holds the template, or a part of it", elsewhere)
        } else if holds_repository(&real).or_diagnostic(WRITE_FAILED, doing)? {
            refuse("holds a Git repository", elsewhere)
        } else if force {
            Ok(Self(real))
        } else {
            refuse(
                "is not empty",
                "choose another folder, or pass --force to delete all that it holds",
            )
        }
    }

    /// Renders into the folder, which changes only once all is written. Gives each file's size too,
    /// since bodies go to disk as they are made and the rendering no longer holds them.
    pub fn render(&self, context: &Context) -> Result<(Rendering, Vec<usize>)> {
        let doing = || format!("cannot write to {}", self.0.display());
        let staging = self.staging();
        if staging.exists() {
            fs::remove_dir_all(&staging).or_diagnostic(WRITE_FAILED, doing)?;
        }
        let written = Mutex::new(FxHashMap::default());
        // What fails here is tried again below, after the check for collisions.
        let is_kept = |file: &File| {
            let is_written = write_early(&staging, file).is_ok();
            let mut written = written.lock().unwrap_or_else(PoisonError::into_inner);
            written.extend(is_written.then(|| (file.path.clone(), file.bytes.len())));
            !is_written
        };
        let staged = context.render_keeping(&is_kept).and_then(|rendering| {
            let written = written.lock().unwrap_or_else(PoisonError::into_inner);
            let all = rendering.files.iter().chain(&rendering.ignored);
            let rest: Vec<_> = all
                .filter(|file| !written.contains_key(&file.path))
                .map(File::as_ref)
                .collect();
            let make = |folder: &String| fs::create_dir_all(staging.join(folder));
            let result = files::write_tree(&staging, &rest)
                .and_then(|()| rendering.folders.iter().try_for_each(make));
            result.or_diagnostic(WRITE_FAILED, doing)?;
            let size = |file: &File| written.get(&file.path).copied().unwrap_or(file.bytes.len());
            let sizes = rendering.files.iter().map(size).collect();
            Ok((rendering, sizes))
        });
        let staged = staged.inspect_err(|_| _ = fs::remove_dir_all(&staging))?;
        self.replace(&staging).or_diagnostic(WRITE_FAILED, doing)?;
        Ok(staged)
    }

    /// In the folder or, if it does not exist yet, in the nearest one above it that does.
    fn staging(&self) -> PathBuf {
        match self.0.ancestors().find(|folder| folder.exists()) {
            Some(above) if above != self.0 => {
                let id = files::sha256(self.0.as_os_str().as_encoded_bytes());
                above.join(format!("{STAGING}-{}", &id[..12]))
            }
            _ => self.0.join(STAGING),
        }
    }

    /// An existing folder stays the same folder, since it may be a mount or a shell's current one.
    fn replace(&self, staging: &Path) -> io::Result<()> {
        let folder = &self.0;
        if !staging.starts_with(folder) {
            folder.parent().map_or(Ok(()), fs::create_dir_all)?;
            return fs::rename(staging, folder);
        }
        for entry in fs::read_dir(folder)? {
            match entry? {
                entry if entry.file_name() == STAGING => {}
                entry if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path())?,
                entry => fs::remove_file(entry.path())?,
            }
        }
        for entry in fs::read_dir(staging)?.collect::<io::Result<Vec<_>>>()? {
            fs::rename(entry.path(), folder.join(entry.file_name()))?;
        }
        fs::remove_dir(staging)
    }
}

/// No link has been written yet, so none can be followed.
fn write_early(staging: &Path, file: &File) -> io::Result<()> {
    if file.mode == Mode::Symlink {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let path = staging.join(&file.path);
    let create = || platform::create(&path, file.mode == Mode::Executable);
    let created =
        create().or_else(|_| fs::create_dir_all(path.with_file_name("")).and_then(|()| create()));
    created?.write_all(&file.bytes)
}

/// Resolves the links and `..` of a path whose last parts may not exist.
fn real_location(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == std::path::Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        real = platform::canonical(&real).unwrap_or(real);
    }
    Ok(real)
}

fn holds_repository(folder: &Path) -> io::Result<bool> {
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let name = entry.file_name();
            if name.eq_ignore_ascii_case(".git")
                || (name == "HEAD" && folder.join("objects").is_dir())
            {
                return Ok(true);
            } else if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    Ok(false)
}

impl Template {
    /// The places on disk that make up the template, and whether all that is below each belongs to it too.
    fn own_places(&self) -> Vec<(PathBuf, bool)> {
        let mut places: Vec<_> = self
            .parents()
            .iter()
            .filter_map(|parent| Some((parent.folder.clone()?, true)))
            .collect();
        let Some(folder) = &self.source().folder else {
            return places;
        };
        let data = self
            .data_sources()
            .iter()
            .filter(|data| data.is_fixed())
            .filter_map(|data| data.source.literal());
        let files = self
            .partials()
            .map(|(path, _)| path)
            .chain(data)
            .chain(self.kind.manifests().iter().copied());
        places.extend(files.map(|path| (folder.join(path), false)));
        places.extend(
            [&*self.root, "tests", "migrations", "hooks"].map(|path| (folder.join(path), true)),
        );
        let is_bare = self
            .source()
            .repository
            .as_ref()
            .is_some_and(|repository| repository.is_bare);
        places.push((folder.clone(), is_bare));
        places
    }
}
