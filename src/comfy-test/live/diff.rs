//! `comfy-test diff`.

use std::path::PathBuf;

use jigworks::Exit;
use jigworks_comfy::settings::Settings;
use jigworks_comfy::{Request, diff};
use jigworks_harness::{Result, interrupt};

use super::ReportArgs;

/// Name the changes that break users' saved workflows
#[derive(Debug, clap::Args)]
pub struct DiffArgs {
    /// The revision to compare the working tree with [default: the latest tag]
    #[arg(value_name = "REF")]
    revision: Option<String>,

    /// The pack's folder
    #[arg(long, default_value = ".", value_name = "DIR")]
    pack: String,

    /// Read this config instead of the pack's comfy-test.toml
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    pub(super) report: ReportArgs,
}

impl DiffArgs {
    pub fn run(self) -> Result<Exit> {
        let settings = Settings::load()?;
        let request = Request {
            target: self.pack,
            revision: self.revision,
            config: self.config,
            ..Request::default()
        };
        let _deferred = interrupt::defer();
        diff::run(
            &request,
            &settings,
            self.report.reporting(&settings).reporters(),
        )
        .map(Exit::passed)
    }
}
