//! Layers: folders that are built once, named by what went into them, and never changed.
//!
//! A layer is built in a folder of its own and exists once its label names that folder, so a
//! killed build leaves only litter. Users hold a shared lock, and removal needs the exclusive one.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jigworks_harness::{Result, files, interrupt};
use serde::{Deserialize, Serialize};

use crate::problem::{Fallible, OnDisk};
use crate::settings::{Setting, Settings};

const LABEL: &str = "label.json";
const NOTES: &str = "notes";
const RUN_PREFIX: &str = "comfy-test-run-";
const RUN_LOCK: &str = "run.lock";
pub const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
    workspaces: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Label {
    folder: String,
    description: String,
}

/// A finished layer, safe from removal while this lives.
#[derive(Debug)]
pub struct Layer {
    pub id: String,
    pub path: PathBuf,
    _lock: File,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: String,
    /// `None` for a build that never finished.
    pub description: Option<String>,
    pub unused_for: Duration,
}

/// A run's own folder, deleted with this value.
#[derive(Debug)]
pub struct Workspace {
    _lock: File,
    _folder: tempfile::TempDir,
    pub path: PathBuf,
}

impl Cache {
    pub fn new(settings: &Settings) -> Self {
        Self {
            root: settings.folder(Setting::CACHE_DIR),
            workspaces: settings.folder(Setting::WORKSPACE_DIR),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A small file of remembered facts, which may be deleted at any time.
    pub(crate) fn note(&self, kind: &str, key: &str) -> PathBuf {
        self.root.join(NOTES).join(format!("{kind}-{key}"))
    }

    pub fn forget_notes(&self, older_than: Duration) {
        for note in fs::read_dir(self.root.join(NOTES))
            .into_iter()
            .flatten()
            .flatten()
        {
            let written = note.metadata().and_then(|metadata| metadata.modified());
            if written.is_ok_and(|time| time.elapsed().unwrap_or_default() >= older_than) {
                fs::remove_file(note.path()).ok();
            }
        }
    }

    /// The layer made from `inputs`. If `is_sound` doubts a finished one, it is built again.
    pub(crate) fn layer(
        &self,
        (kind, inputs): (&str, &[&str]),
        is_sound: impl Fn(&Path) -> bool,
        build: impl FnOnce(&Path) -> Fallible<String>,
    ) -> Fallible<Layer> {
        let id = format!(
            "{kind}-{}",
            &files::sha256(inputs.join("\0").as_bytes())[..16]
        );
        let home = self.layers().join(&id);
        let lock = self.lock_file(&id, "use")?;
        lock.lock_shared().on(&home)?;
        let finished = || {
            label(&home)
                .map(|label| home.join(label.folder))
                .filter(|path| is_sound(path))
        };
        let mut path = finished();
        if path.is_none() {
            let building = self.lock_file(&id, "build")?;
            while matches!(building.try_lock(), Err(TryLockError::WouldBlock)) {
                interrupt::check()?;
                std::thread::sleep(Duration::from_millis(100));
            }
            path = Some(finished().map_or_else(|| build_in(&home, build), Ok)?);
        }
        // A layer that cannot be marked as used is still a good one.
        lock.set_modified(SystemTime::now()).ok();
        Ok(Layer {
            id,
            path: path.unwrap_or_default(),
            _lock: lock,
        })
    }

    /// Makes a folder for one run, and clears away those that killed runs left.
    pub(crate) fn workspace(&self) -> Result<Workspace> {
        fs::create_dir_all(&self.workspaces).on(&self.workspaces)?;
        self.sweep_workspaces();
        let folder = tempfile::Builder::new()
            .prefix(RUN_PREFIX)
            .tempdir_in(&self.workspaces);
        let folder = folder.on(&self.workspaces)?;
        let path = jigworks_harness::platform::canonical(folder.path()).on(folder.path())?;
        // The lock gets its name only once it is held, so no sweep takes a folder just made.
        let unnamed = path.join("lock");
        let lock = File::create(&unnamed).on(&path)?;
        lock.lock()
            .and_then(|()| fs::rename(unnamed, path.join(RUN_LOCK)))
            .on(&path)?;
        Ok(Workspace {
            _lock: lock,
            _folder: folder,
            path,
        })
    }

    pub fn sweep_workspaces(&self) {
        for folder in fs::read_dir(&self.workspaces)
            .into_iter()
            .flatten()
            .flatten()
        {
            let is_ours = folder.file_name().to_string_lossy().starts_with(RUN_PREFIX);
            let lock = || File::open(folder.path().join(RUN_LOCK));
            if is_ours && lock().is_ok_and(|lock| lock.try_lock().is_ok()) {
                // What stays is tried again by the next run.
                fs::remove_dir_all(folder.path()).ok();
            }
        }
    }

    /// Sorted by id.
    pub fn entries(&self) -> Vec<Entry> {
        let folders = fs::read_dir(self.layers()).into_iter().flatten().flatten();
        let mut entries: Vec<_> = folders
            .filter_map(|folder| {
                let id = folder.file_name().into_string().ok()?;
                // Only what has a lock was made by us.
                let used = self
                    .lock_path(&id, "use")
                    .metadata()
                    .ok()?
                    .modified()
                    .ok()?;
                let description = label(&folder.path()).map(|label| label.description);
                Some(Entry {
                    id,
                    description,
                    unused_for: used.elapsed().unwrap_or_default(),
                })
            })
            .collect();
        entries.sort_by(|left, right| left.id.cmp(&right.id));
        entries
    }

    /// Files that uv linked from its own cache count in full.
    pub fn bytes(&self, id: &str) -> u64 {
        let home = self.layers().join(id);
        let listed = files::list(&home).unwrap_or_default();
        let sizes = listed
            .iter()
            .filter_map(|(name, _)| home.join(name).symlink_metadata().ok());
        sizes.map(|metadata| metadata.len()).sum()
    }

    /// Deletes a layer, unless a run is using it.
    pub fn remove(&self, id: &str) -> Result<bool> {
        let lock = self.lock_file(id, "use")?;
        if lock.try_lock().is_err() {
            return Ok(false);
        }
        let home = self.layers().join(id);
        // The label goes first, so that a half-deleted layer is never used.
        fs::remove_file(home.join(LABEL)).ok();
        fs::remove_dir_all(&home).on(&home)?;
        Ok(true)
    }

    fn layers(&self) -> PathBuf {
        self.root.join("layers")
    }

    fn lock_path(&self, id: &str, purpose: &str) -> PathBuf {
        self.root.join("locks").join(format!("{id}.{purpose}"))
    }

    pub(crate) fn lock_file(&self, id: &str, purpose: &str) -> Result<File> {
        fs::create_dir_all(self.root.join("locks")).on(&self.root)?;
        let path = self.lock_path(id, purpose);
        File::options()
            .create(true)
            .truncate(false)
            .read(true)
            .write(true)
            .open(&path)
            .on(&path)
    }
}

fn label(home: &Path) -> Option<Label> {
    serde_json::from_slice(&fs::read(home.join(LABEL)).ok()?).ok()
}

fn build_in(home: &Path, build: impl FnOnce(&Path) -> Fallible<String>) -> Fallible<PathBuf> {
    fs::remove_file(home.join(LABEL)).ok();
    // What a killed build left may be impossible to delete yet, and is never in the way.
    fs::remove_dir_all(home).ok();
    fs::create_dir_all(home).on(home)?;
    let folder = tempfile::Builder::new()
        .prefix("b")
        .tempdir_in(home)
        .on(home)?;
    let description = build(folder.path())?;
    let path = folder.keep();
    let folder = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let label = serde_json::json!(Label {
        folder,
        description
    })
    .to_string();
    files::write_atomically(&home.join(LABEL), label.as_bytes()).on(home)?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::problem::Problem;

    fn cache(folder: &Path) -> Cache {
        Cache {
            root: folder.join("cache"),
            workspaces: folder.join("runs"),
        }
    }

    #[test]
    fn runs_that_need_one_layer_at_once_build_it_once() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, builds) = (cache(folder.path()), AtomicUsize::new(0));
        let build = |path: &Path| {
            builds.fetch_add(1, Ordering::SeqCst);
            std::thread::sleep(Duration::from_millis(50));
            fs::write(path.join("made"), "x").unwrap();
            Ok("a layer".to_owned())
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let layer = cache.layer(("kind", &["a"]), |_| true, build).unwrap();
                    assert!(layer.path.join("made").exists());
                });
            }
        });
        assert_eq!(builds.into_inner(), 1);
    }

    #[test]
    fn an_unfinished_layer_is_built_again_and_one_in_use_stays() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(folder.path());
        let failing = |_: &Path| Err(Problem::error("a::b", "no"));
        assert!(cache.layer(("kind", &["a"]), |_| true, failing).is_err());
        assert_eq!(cache.entries()[0].description, None);
        let layer = cache
            .layer(("kind", &["a"]), |_| true, |_| Ok("good".into()))
            .unwrap();
        assert_eq!(cache.entries()[0].description.as_deref(), Some("good"));
        let id = layer.id.clone();
        assert!(!cache.remove(&id).unwrap());
        drop(layer);
        assert!(cache.remove(&id).unwrap() && cache.entries().is_empty());
    }

    #[test]
    fn only_the_workspaces_of_dead_runs_are_swept() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(folder.path());
        let living = cache.workspace().unwrap();
        let [dead, foreign] =
            ["comfy-test-run-dead", "mine"].map(|name| cache.workspaces.join(name));
        for path in [&dead, &foreign] {
            fs::create_dir(path).unwrap();
            fs::write(path.join(RUN_LOCK), "").unwrap();
        }
        cache.sweep_workspaces();
        assert!(living.path.exists() && foreign.exists() && !dead.exists());
    }
}
