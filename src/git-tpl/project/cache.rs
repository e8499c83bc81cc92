use std::time::{Duration, SystemTime};

use jigworks::Exit;
use jigworks_git::cache::{Cache, Cached};
use jigworks_git::url;
use jigworks_harness::{Diagnostic, Result, text};
use serde_json::json;

use super::refuse_offline;
use crate::options::{Global, INVALID_ARGUMENT};

const DAY: u64 = 24 * 60 * 60;

/// Look after the copies of remote templates
#[derive(Debug, clap::Args)]
pub struct CacheArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the copies
    List,
    /// Copy a template, or refresh its copy, for use with --offline
    Fetch {
        /// The address of a repository
        source: String,
    },
    /// Delete one copy, or all
    Clear {
        /// The address of a repository
        source: Option<String>,
    },
    /// Delete the copies that have not been used for a while
    Prune {
        /// How long
        #[arg(long, value_name = "DAYS", default_value_t = 30)]
        older_than: u64,
    },
}

impl CacheArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let host = global.host(false, false)?;
        let cache = &host.cache;
        match self.action {
            Action::List => list(global, cache),
            Action::Fetch { source } => {
                refuse_offline(global, "refreshing the cache")?;
                let source = host.user.expand(&source);
                if !url::is_url(&source) {
                    let error = Diagnostic::error(
                        INVALID_ARGUMENT,
                        format!("`{source}` is a local path, which is never cached"),
                    );
                    return Err(error.with_help("give the address of a repository"));
                }
                cache.open(&source, None)?;
                global.say(text::printable(&format!(
                    "Refreshed {}",
                    url::redacted(&source)
                )));
                global.finish(json!({"source": url::redacted(&source), "refreshed": true}))
            }
            Action::Clear { source } => {
                let id = source.map(|source| Cache::id(&host.user.expand(&source)));
                remove(global, cache, |entry| {
                    id.as_ref().is_none_or(|id| *id == entry.id)
                })
            }
            Action::Prune { older_than } => remove(global, cache, |entry| {
                idle(entry).as_secs() >= older_than.saturating_mul(DAY)
            }),
        }
    }
}

fn idle(entry: &Cached) -> Duration {
    entry.last_used.elapsed().unwrap_or_default()
}

fn list(global: &Global, cache: &Cache) -> Result<Exit> {
    global.say(text::printable(&cache.root().to_string_lossy()));
    let mut entries = Vec::new();
    for entry in cache.entries() {
        let line = format!(
            "  {}  {} KiB, idle for {} days",
            entry.source,
            entry.bytes >> 10,
            idle(&entry).as_secs() / DAY
        );
        global.say(text::printable(&line));
        let used = entry
            .last_used
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        entries.push(json!({"id": entry.id, "source": entry.source, "lastUsed": used.as_secs(), "bytes": entry.bytes}));
    }
    global.finish(json!({"root": cache.root().to_string_lossy(), "entries": entries}))
}

fn remove(global: &Global, cache: &Cache, is_picked: impl Fn(&Cached) -> bool) -> Result<Exit> {
    let (mut removed, mut skipped) = (Vec::new(), Vec::new());
    for entry in cache.entries().into_iter().filter(is_picked) {
        if cache.remove(&entry.id)? {
            &mut removed
        } else {
            &mut skipped
        }
        .push(entry.id);
    }
    global.say(format!(
        "Deleted {}; {} in use",
        text::count(removed.len(), "template"),
        skipped.len()
    ));
    global.finish(json!({"removed": removed, "skipped": skipped}))
}
