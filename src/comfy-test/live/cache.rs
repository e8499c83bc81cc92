//! `comfy-test cache`.

use std::time::Duration;

use jigworks::{Exit, output};
use jigworks_comfy::cache::{Cache, DAY, Entry};
use jigworks_comfy::settings::Settings;
use jigworks_harness::{Result, text};
use serde_json::json;

/// List or delete the cached copies of ComfyUI and its environments
#[derive(Debug, clap::Args)]
pub struct CacheArgs {
    #[command(subcommand)]
    action: Action,

    /// Print JSON
    #[arg(long, global = true)]
    pub(super) json: bool,
}

#[derive(Clone, Copy, Debug, clap::Subcommand)]
enum Action {
    /// Show each layer with its size and last use
    List,
    /// Delete unfinished layers, and those that no run has used lately
    Prune {
        /// Keep what was used within this many days
        #[arg(long, default_value_t = 14)]
        days: u32,
    },
    /// Delete every layer that no run is using; models stay
    Clear,
}

impl CacheArgs {
    pub fn run(self) -> Result<Exit> {
        let cache = Cache::new(&Settings::load()?);
        let mut entries = cache.entries();
        let age = if let Action::Prune { days } = self.action {
            DAY * days
        } else {
            Duration::ZERO
        };
        entries.retain(|entry| entry.description.is_none() || entry.unused_for >= age);
        let (mut rows, mut total) = (Vec::new(), 0);
        for Entry {
            id,
            description,
            unused_for,
        } in entries
        {
            let (bytes, days) = (cache.bytes(&id), unused_for.as_secs() / DAY.as_secs());
            let state = match self.action {
                Action::List => "kept",
                _ if cache.remove(&id)? => "removed",
                _ => "in use",
            };
            total += if state == "in use" { 0 } else { bytes };
            let description = description.unwrap_or_else(|| "unfinished".to_owned());
            if !self.json {
                let note = if state == "kept" {
                    format!("unused for {days} d")
                } else {
                    state.to_owned()
                };
                output::data(format!(
                    "{id:<30} {:>6} MiB  {note:<16} {}\n",
                    bytes >> 20,
                    text::printable(&description)
                ))?;
            }
            rows.push(json!({ "id": id, "description": description, "bytes": bytes, "unused_days": days, "state": state }));
        }
        let is_listing = matches!(self.action, Action::List);
        if !is_listing {
            cache.sweep_workspaces();
            cache.forget_notes(age);
        }
        if self.json {
            output::json(&json!({ "path": cache.root(), "layers": rows }))?;
        } else {
            output::say(format!(
                "{} MiB {} {}",
                total >> 20,
                if is_listing { "in" } else { "removed from" },
                cache.root().display()
            ));
        }
        Ok(Exit::Success)
    }
}
