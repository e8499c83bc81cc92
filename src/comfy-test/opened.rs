//! Opening a pack for `lint` and `coverage`, which need no config and outlive a bad one.

use std::mem::ManuallyDrop;
use std::path::Path;

use jigworks::output;
use jigworks_harness::{Diagnostic, Result, Severity};
use jigworks_pack::{Config, Pack};
use serde_json::json;

pub struct Opened {
    /// The process ends with the command, so freeing the syntax trees would be wasted time.
    pub pack: ManuallyDrop<Pack>,
    /// Why the pack's config was not used.
    pub config_warning: Option<String>,
}

impl Opened {
    /// `None`, once that is reported, if the path is not a folder.
    pub fn at(path: &Path, json: bool) -> Result<Option<Self>> {
        if !path.is_dir() {
            let error = Diagnostic::error(
                "comfy::pack::not_a_folder",
                format!("`{}` is not a folder", path.display()),
            )
            .with_help("name the folder that holds the pack's `__init__.py`");
            output::diagnostic(&error);
            if json {
                output::json(&json!({ "ok": false, "error": error.to_json() }))?;
            }
            return Ok(None);
        }
        let (config, config_warning) = match Config::find(path) {
            Ok(config) => (config, None),
            Err(mut fault) => {
                fault.message.push_str(", so the config is not used");
                output::diagnostic(&fault.clone().with_severity(Severity::Warning));
                (None, Some(fault.to_string()))
            }
        };
        config
            .iter()
            .flat_map(|config| &config.notices)
            .for_each(output::diagnostic);
        Ok(Some(Self {
            pack: ManuallyDrop::new(Pack::open(path, config.as_ref())?),
            config_warning,
        }))
    }
}
