//! Bare copies of remote repositories, one for each address.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files};

use crate::{Git, Output, Repository, is_commit_id, url};

const IO: &str = "tpl::cache::io";
/// A file in each copy with its address. Its time of change is the time of last use.
const LABEL: &str = "jigworks-source";

#[derive(Debug)]
pub struct Cache {
    root: PathBuf,
    offline: bool,
    /// What this run uses, each with a shared lock that keeps `remove` away.
    held: Mutex<HashMap<String, Held>>,
}

#[derive(Debug)]
struct Held {
    _lock: File,
    is_fresh: bool,
}

#[derive(Clone, Debug)]
pub struct Cached {
    pub id: String,
    pub source: String,
    pub last_used: SystemTime,
    pub bytes: u64,
}

impl Cache {
    /// Nothing is made on disk until a remote source is used. An empty `root` fails only then.
    pub fn new(root: PathBuf, offline: bool) -> Self {
        Self {
            root,
            offline,
            held: Mutex::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_offline(&self) -> bool {
        self.offline
    }

    pub fn id(address: &str) -> String {
        files::sha256(address.as_bytes())
    }

    /// A copy in which `revision` can be looked up. A full commit id that is already there needs no
    /// network; anything else refreshes the copy, once in a run.
    pub fn open(&self, address: &str, revision: Option<&str>) -> Result<Repository> {
        let id = Self::id(address);
        let repository = Repository::bare(self.copies().join(&id));
        let mut all = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let held = match all.entry(id.clone()) {
            std::collections::hash_map::Entry::Occupied(entry) => entry.into_mut(),
            std::collections::hash_map::Entry::Vacant(entry) => {
                let lock = self.lock_file(&format!("{id}.use"))?;
                lock.lock_shared()
                    .or_diagnostic(IO, || "cannot lock the cache")?;
                entry.insert(Held {
                    _lock: lock,
                    is_fresh: false,
                })
            }
        };
        let pinned = revision.filter(|revision| is_commit_id(revision));
        let has_commit = || {
            pinned.map_or(Ok(false), |id| {
                repository.commit(id).map(|found| found.is_some())
            })
        };
        if !held.is_fresh && !has_commit()? {
            self.refuse_offline(address, pinned)?;
            let lock = self.lock_file(&format!("{id}.fetch"))?;
            lock.lock().or_diagnostic(IO, || "cannot lock the cache")?;
            refresh(&repository, address)?;
            held.is_fresh = true;
        }
        if let Some(commit) = pinned.filter(|_| !self.offline)
            && !has_commit()?
        {
            // No branch or tag leads to it, but many servers still give it out.
            let refspec = format!("{commit}:refs/kept/{commit}");
            repository
                .git(["fetch", "--quiet", "--", address, &refspec])
                .output()?;
        }
        fs::write(repository.top.join(LABEL), url::redacted(address))
            .or_diagnostic(IO, || "cannot write to the cache")?;
        Ok(repository)
    }

    fn refuse_offline(&self, address: &str, pinned: Option<&str>) -> Result<()> {
        let address = url::redacted(address);
        let error = match pinned {
            _ if !self.offline => return Ok(()),
            Some(id) => Diagnostic::error(
                "tpl::cache::offline_miss",
                format!("the commit {id} of {address} is not cached"),
            )
            .with_help("run `git tpl cache fetch` on it while online"),
            None => Diagnostic::error(
                "tpl::cache::offline_reference",
                format!("a branch or tag of {address} cannot be looked up offline"),
            )
            .with_help("name a full commit id, or drop --offline"),
        };
        Err(error)
    }

    /// Sorted by id.
    pub fn entries(&self) -> Vec<Cached> {
        let folders = fs::read_dir(self.copies()).into_iter().flatten().flatten();
        let mut entries: Vec<_> = folders
            .filter_map(|folder| {
                let (id, path) = (folder.file_name().into_string().ok()?, folder.path());
                let label = path.join(LABEL);
                let stamp = label.metadata().or_else(|_| path.metadata());
                let names = files::list(&path).ok().filter(|_| is_commit_id(&id))?;
                let sizes = names
                    .iter()
                    .filter_map(|(name, _)| path.join(name).metadata().ok());
                Some(Cached {
                    id,
                    source: fs::read_to_string(&label).unwrap_or_default(),
                    last_used: stamp.and_then(|found| found.modified()).ok()?,
                    bytes: sizes.map(|found| found.len()).sum(),
                })
            })
            .collect();
        entries.sort_by(|left, right| left.id.cmp(&right.id));
        entries
    }

    /// Deletes a copy, unless a command is using it.
    pub fn remove(&self, id: &str) -> Result<bool> {
        let lock = self.lock_file(&format!("{id}.use"))?;
        if lock.try_lock().is_err() {
            return Ok(false);
        }
        let path = self.copies().join(id);
        fs::remove_dir_all(&path)
            .or_diagnostic(IO, || format!("cannot delete {}", path.display()))?;
        Ok(true)
    }

    /// Apart from git-tpl 0.16's `v1`, so that both can use one root.
    fn copies(&self) -> PathBuf {
        self.root.join("repositories")
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        if self.root.as_os_str().is_empty() {
            let error =
                Diagnostic::error("tpl::cache::location", "there is no folder for the cache");
            return Err(error.with_help("set HOME, or pass --cache-dir"));
        }
        let doing = || format!("cannot use the cache at {}", self.root.display());
        jigworks_harness::platform::create_private_folder(&self.copies())
            .or_diagnostic(IO, doing)?;
        let path = self.copies().join(name);
        File::options()
            .create(true)
            .append(true)
            .read(true)
            .open(path)
            .or_diagnostic(IO, doing)
    }
}

fn refresh(repository: &Repository, address: &str) -> Result<()> {
    let talk = |mut git: Git| match git.output()? {
        output if output.succeeded() => Ok(output),
        output => Err(transport_error(address, &output)),
    };
    if !repository.top.join(LABEL).exists() {
        // Whatever is there is the remains of an interrupted clone.
        fs::remove_dir_all(&repository.top).ok();
        let git = Git::new(
            Path::new("."),
            [
                "clone",
                "--bare",
                "--quiet",
                "--origin=origin",
                "--",
                address,
            ],
        );
        talk(git.arg(&repository.top))?;
        // The address may hold a password, so it is passed each time and never stored.
        return repository
            .git(["config", "--remove-section", "remote.origin"])
            .run()
            .map(drop);
    }
    let refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
    let git = repository.git([
        "fetch",
        "--quiet",
        "--prune",
        "--no-write-fetch-head",
        "--",
        address,
    ]);
    talk(git.args(refspecs))?;
    let head = talk(repository.git(["ls-remote", "--symref", "--", address, "HEAD"]))?.text();
    if let Some(branch) = head
        .strip_prefix("ref: ")
        .and_then(|rest| rest.split('\t').next())
    {
        repository.git(["symbolic-ref", "HEAD", branch]).run()?;
    }
    Ok(())
}

/// Why talking to a remote failed, without its credentials.
pub fn transport_error(address: &str, output: &Output) -> Diagnostic {
    let shown = url::redacted(address);
    let said = output.stderr.replace(address, &shown);
    let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
    let (code, help) = if says(&[
        "Authentication failed",
        "could not read Username",
        "could not read Password",
        "Permission denied (",
        "error: 403",
    ]) {
        (
            "tpl::git::auth",
            "check that `git ls-remote` works on this address with your credentials",
        )
    } else if says(&["No space left", "could not create", "Read-only file system"]) {
        (
            "tpl::git::clone",
            "free some space, or choose another cache folder",
        )
    } else {
        ("tpl::git::network", "check the address and your connection")
    };
    Diagnostic::error(code, format!("cannot reach {shown}: {said}")).with_help(help)
}
