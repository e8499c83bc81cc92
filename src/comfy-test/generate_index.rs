//! `comfy-test generate-index`.

use std::path::PathBuf;

use jigworks::{Exit, output};
use jigworks_harness::{Result, text};

/// Write the pages of a folder that holds runs as BRANCH/LANE/
#[derive(Debug, clap::Args)]
pub struct GenerateIndexArgs {
    /// The top of the site
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// Write only this branch's pages, and the list of branches
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    /// The title of the pages [default: the pack's name]
    #[arg(long, value_name = "NAME")]
    repo_name: Option<String>,
}

impl GenerateIndexArgs {
    pub fn run(self) -> Result<Exit> {
        let (branch, title) = (self.branch.as_deref(), self.repo_name.as_deref());
        for path in jigworks_report::generate_index(&self.folder, branch, title)? {
            output::say(text::printable(&format!("wrote {}", path.display())));
        }
        Ok(Exit::Success)
    }
}
