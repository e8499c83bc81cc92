//! `comfy-test publish`.

use std::path::PathBuf;

use jigworks::{Exit, output};
use jigworks_harness::{Result, text};
use jigworks_report::BRANCH;

/// Publish runs and their reports to a repository's gh-pages branch
#[derive(Debug, clap::Args)]
pub struct PublishArgs {
    /// A run's output folder, or any folder above some
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// `owner/repo` on GitHub, a Git URL or a repository's folder [default: origin]
    #[arg(short, long, value_name = "REPOSITORY")]
    repo: Option<String>,

    /// Print the result as JSON, and nothing else
    #[arg(long)]
    pub json: bool,
}

impl PublishArgs {
    pub fn run(self) -> Result<Exit> {
        let published = jigworks_report::publish(&self.folder, self.repo.as_deref())?;
        if self.json {
            output::json(&serde_json::json!({ "ok": true, "published": published }))?;
            return Ok(Exit::Success);
        }
        let (lanes, remote) = (published.lanes.join(", "), &published.remote);
        let commit = jigworks_git::short(&published.commit);
        output::say(text::printable(&if published.pushed {
            format!("published {lanes} to {BRANCH} of {remote} ({commit})")
        } else {
            format!("{BRANCH} of {remote} already has {lanes}")
        }));
        if published.page != jigworks_report::PAGE {
            let page = published.page;
            output::say(format!(
                "the front page is yours, so the list of branches is {page}"
            ));
        }
        if let Some(address) = &published.url {
            output::say(text::printable(address));
        }
        Ok(Exit::Success)
    }
}
