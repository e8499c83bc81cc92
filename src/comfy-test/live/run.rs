//! `comfy-test run`.

use std::path::PathBuf;

use jigworks::{Exit, output};
use jigworks_comfy::settings::Settings;
use jigworks_comfy::{Job, Request, Session};
use jigworks_harness::style::{FAINT, paint};
use jigworks_harness::{Result, interrupt};
use jigworks_pack::Method;

use super::ReportArgs;

/// Run the levels that the pack's comfy-test.toml lists
#[derive(Debug, clap::Args)]
pub struct RunArgs {
    /// A pack's folder, `owner/repo` or a Git URL
    #[arg(default_value = ".")]
    pack: String,

    /// Write results.json and the report here
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// Test this commit, branch or tag instead of the working tree
    #[arg(long = "ref", value_name = "REF")]
    revision: Option<String>,

    /// The branch of a remote pack; for a folder, only the label of the results
    #[arg(short, long)]
    branch: Option<String>,

    /// Read this config instead of the pack's comfy-test.toml
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Execute only this workflow
    #[arg(short = 'W', long, value_name = "NAME")]
    workflow: Option<String>,

    /// Record the workflows' outputs under `tests/__snapshots__`
    #[arg(long)]
    write: bool,

    /// Run again after each save, against a preloaded ComfyUI
    #[arg(long, conflicts_with = "server_url")]
    watch: bool,

    /// Attach to a running ComfyUI instead of installing one
    #[arg(long, value_name = "URL", conflicts_with_all = ["comfyui_version", "torch_version"])]
    server_url: Option<String>,

    /// Run this host's CUDA lane
    #[arg(long)]
    cuda: bool,

    /// A tag, a branch, a full commit id or `latest`, instead of the config's
    #[arg(long, value_name = "VERSION")]
    comfyui_version: Option<String>,

    /// `X.Y.Z`, `torch/vision/audio` or `latest`, instead of the config's
    #[arg(long, value_name = "VERSION")]
    torch_version: Option<String>,

    /// Start ComfyUI with --novram
    #[arg(long)]
    novram: bool,

    #[command(flatten)]
    pub(super) report: ReportArgs,

    #[command(flatten)]
    inherited: InheritedArgs,
}

/// Flags that existing scripts pass, which are refused or have nothing left to do.
#[derive(Debug, clap::Args)]
struct InheritedArgs {
    #[arg(short, long, hide = true, value_parser = refuse_level, num_args = 0..=1, default_missing_value = "")]
    level: Option<String>,
    #[arg(long, hide = true)]
    portable: bool,
    #[arg(long, hide = true)]
    desktop: bool,
    #[arg(long, hide = true, requires = "desktop")]
    dev: bool,
    #[arg(long, hide = true, requires = "desktop")]
    refresh_app: bool,
    #[arg(long, hide = true, requires = "desktop")]
    monitor_progress: Option<u16>,
    #[arg(long, hide = true)]
    force: bool,
    #[arg(long, hide = true)]
    vram_debug: bool,
}

fn refuse_level(_: &str) -> Result<String, &'static str> {
    Err(
        "there is no --level flag: `levels` under [test] in comfy-test.toml alone decides what runs",
    )
}

impl RunArgs {
    pub fn run(self) -> Result<Exit> {
        let settings = Settings::load()?;
        let (reporting, watch) = (self.report.reporting(&settings), self.watch);
        let say = |words: String| {
            if !reporting.json && !reporting.quiet {
                output::say(paint(FAINT, words));
            }
        };
        let _deferred = interrupt::defer();
        let mut session = Session::new(Job::new(self.request(), settings)?)?;
        loop {
            let results = session.run(reporting.reporters())?;
            jigworks_report::write_page(session.output_folder(), &results)?;
            say(format!(
                "report: {}",
                session
                    .output_folder()
                    .join(jigworks_report::PAGE)
                    .display()
            ));
            if watch {
                say("watching for changes; Ctrl-C stops\n".to_owned());
            }
            loop {
                match session.wait()? {
                    None => return Ok(Exit::passed(results.success)),
                    Some(Ok(())) => break,
                    Some(Err(refusal)) => output::diagnostic(&refusal),
                }
            }
        }
    }

    fn request(self) -> Request {
        let inherited = self.inherited;
        Request {
            target: self.pack,
            revision: self.revision,
            branch: self.branch,
            config: self.config,
            output: self.output,
            workflow: self.workflow,
            cuda: self.cuda,
            method: inherited
                .desktop
                .then_some(Method::Desktop)
                .or(inherited.portable.then_some(Method::Portable)),
            server_url: self.server_url,
            comfyui_version: self.comfyui_version,
            torch_version: self.torch_version,
            novram: self.novram,
            vram_debug: inherited.vram_debug,
            write: self.write,
            watch: self.watch,
        }
    }
}
