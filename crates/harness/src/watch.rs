//! Waiting for the author to save.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::{Diagnostic, OrDiagnostic, Result, interrupt, platform};

const CODE: &str = "run::watch_failed";
/// A save is often several writes and a rename; this much quiet ends it.
const QUIET: Duration = Duration::from_millis(15);
const POLL: Duration = Duration::from_millis(50);

pub struct Watcher {
    root: PathBuf,
    events: Receiver<notify::Result<notify::Event>>,
    _source: RecommendedWatcher,
}

impl Watcher {
    /// Start before the first run, so that a save during it is not missed.
    pub fn new(root: &Path) -> Result<Self> {
        let doing = || format!("cannot watch {}", root.display());
        let root = platform::canonical(root).or_diagnostic(CODE, doing)?;
        let (sender, events) = mpsc::channel();
        let handler = move |event: notify::Result<notify::Event>| {
            if !event
                .as_ref()
                .is_ok_and(|event| matches!(event.kind, EventKind::Access(_)))
            {
                sender.send(event).ok();
            }
        };
        let mut source = notify::recommended_watcher(handler).or_diagnostic(CODE, doing)?;
        source
            .watch(&root, RecursiveMode::Recursive)
            .or_diagnostic(CODE, doing)?;
        Ok(Self {
            root,
            events,
            _source: source,
        })
    }

    /// Waits for a save of files that `matters` accepts, and gives their paths from the root.
    /// The empty path means that events were lost and anything may have changed. `None` after Ctrl-C.
    pub fn wait(&self, matters: impl Fn(&str) -> bool) -> Result<Option<BTreeSet<String>>> {
        let _deferred = interrupt::defer();
        let mut changed = BTreeSet::new();
        while !interrupt::requested() {
            match self
                .events
                .recv_timeout(if changed.is_empty() { POLL } else { QUIET })
            {
                Ok(Ok(event)) if !event.need_rescan() => {
                    let paths = event
                        .paths
                        .iter()
                        .filter_map(|path| path.strip_prefix(&self.root).ok());
                    let paths = paths.map(platform::slashed);
                    changed.extend(paths.filter(|path| !is_noise(path) && matters(path)));
                }
                Ok(_) => changed.extend([String::new()]),
                Err(RecvTimeoutError::Timeout) if changed.is_empty() => {}
                Err(RecvTimeoutError::Timeout) => return Ok(Some(changed)),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Diagnostic::error(
                        CODE,
                        "the system stopped reporting changes",
                    ));
                }
            }
        }
        Ok(None)
    }
}

/// What Git, Python and editors write for themselves.
fn is_noise(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    path.split('/')
        .any(|part| matches!(part, "" | ".git" | "__pycache__"))
        || [".swp", ".swx", "~"]
            .iter()
            .any(|ending| name.ends_with(ending))
        || name.starts_with(".#")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_a_save_and_not_the_editors_own_files() {
        let folder = tempfile::tempdir().unwrap();
        let watcher = Watcher::new(folder.path()).unwrap();
        for name in [".a.swp", "out.log", "a"] {
            std::fs::write(folder.path().join(name), "x").unwrap();
        }
        let changed = watcher.wait(|path| path != "out.log").unwrap().unwrap();
        assert_eq!(Vec::from_iter(changed), ["a"]);
    }
}
