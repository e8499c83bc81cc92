//! `comfy-test settings` and `comfy-test paths`.

use jigworks::{Exit, output};
use jigworks_comfy::settings::{Setting, Settings};
use jigworks_git::url;
use jigworks_harness::{Result, text};
use serde_json::{Map, json};

#[derive(Debug, clap::Args)]
pub struct SettingsArgs {
    /// Save settings in ~/.comfy-test/settings.env; an empty value removes one
    #[arg(long, value_name = "NAME=VALUE", num_args = 1..)]
    set: Vec<String>,

    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}

impl SettingsArgs {
    pub fn run(self, shown: &[Setting]) -> Result<Exit> {
        if !self.set.is_empty() {
            Settings::load()?.save(&self.set)?;
        }
        let (settings, mut document) = (Settings::load()?, Map::new());
        for &setting in shown {
            let (name, value) = (setting.name(), settings.expanded(setting));
            let value = if value.contains("://") {
                url::redacted(&value)
            } else {
                value
            };
            let from = settings.find(setting).map_or("default", |(_, from)| from);
            if !self.json {
                output::data(format!(
                    "{name:<27} {:<14} {}\n",
                    format!("({from})"),
                    text::printable(&value)
                ))?;
            }
            document.insert(name, json!({ "value": value, "from": from }));
        }
        if self.json {
            output::json(&document.into())?;
        }
        Ok(Exit::Success)
    }
}
