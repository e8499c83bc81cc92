//! `comfy-test init`: a config and a CI workflow for an existing pack.

use std::path::PathBuf;

use jigworks::{Exit, output};
use jigworks_harness::{Result, style};

/// Write a config and a GitHub Actions workflow for a pack, overwriting nothing
#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// The pack's folder
    #[arg(default_value = ".")]
    pack: PathBuf,
}

impl InitArgs {
    pub fn run(&self) -> Result<Exit> {
        for (file, written) in jigworks_pack::init(&self.pack)? {
            output::say(if written {
                format!("{} {file}", style::paint(style::GOOD, "wrote"))
            } else {
                format!(
                    "{} {file}, which exists",
                    style::paint(style::NOTICE, "kept")
                )
            });
        }
        output::say("`comfy-test plan` shows what will run, and `comfy-test run` runs it");
        Ok(Exit::Success)
    }
}
