//! The subcommands that need a ComfyUI, or manage what running one leaves on the machine.

mod cache;
mod diff;
mod run;
mod settings;

use std::path::PathBuf;

use jigworks::Exit;
use jigworks_comfy::settings::{Setting, Settings};
use jigworks_harness::report::Reporting;
use jigworks_harness::{Diagnostic, Result};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Run(Box<run::RunArgs>),
    Diff(diff::DiffArgs),
    Cache(cache::CacheArgs),
    /// Show the folders that runs use on this machine
    Paths(settings::SettingsArgs),
    /// Show this machine's settings, or save some
    Settings(settings::SettingsArgs),
    #[command(hide = true, aliases = ["vm", "sandbox"])]
    Docker {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        ignored: Vec<String>,
    },
}

impl Command {
    pub fn wants_json(&self) -> bool {
        match self {
            Self::Run(arguments) => arguments.report.json,
            Self::Diff(arguments) => arguments.report.json,
            Self::Cache(arguments) => arguments.json,
            Self::Paths(arguments) | Self::Settings(arguments) => arguments.json,
            Self::Docker { .. } => false,
        }
    }

    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Run(arguments) => arguments.run(),
            Self::Diff(arguments) => arguments.run(),
            Self::Cache(arguments) => arguments.run(),
            Self::Paths(arguments) => arguments.run(&Setting::FOLDERS),
            Self::Settings(arguments) => {
                arguments.run(&[&Setting::FOLDERS[..], &Setting::OTHERS].concat())
            }
            Self::Docker { .. } => {
                let message =
                    "this release has no `docker`, `vm` or `sandbox` command, and ran nothing";
                let error = Diagnostic::error("comfy::run::lane_not_served", message);
                Err(error.with_help(
                    "run `comfy-test run --cuda` on the GPU host, or in your own container",
                ))
            }
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct ReportArgs {
    /// Print the results as JSON, and nothing else
    #[arg(long)]
    json: bool,

    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Show only failures
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,

    /// Show each step, and the output of uv, install.py and the hook
    #[arg(short, long)]
    verbose: bool,
}

impl ReportArgs {
    fn reporting(&self, settings: &Settings) -> Reporting {
        let verbose = self.verbose || (settings.is_on(Setting::VERBOSE) && !self.quiet);
        Reporting {
            json: self.json,
            quiet: self.quiet,
            verbose,
            junit: self.junit.clone(),
        }
    }
}
