//! The subcommands that work on a project.

mod adopt;
mod backport;
mod cache;
mod diff;
mod fetch;
mod init;
mod log;
mod merge;
mod note;
mod push;
mod report;
mod show;
mod status;
mod update;

use std::path::Path;

use jigworks::{Exit, output};
use jigworks_harness::{Diagnostic, Result};
use jigworks_project::{Options, Workspace};
use jigworks_template::Version;

use crate::options::{AnswerArgs, Global, HookArgs};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Init(init::InitArgs),
    Adopt(adopt::AdoptArgs),
    Update(update::UpdateArgs),
    Status(status::StatusArgs),
    Diff(diff::DiffArgs),
    Show(show::ShowArgs),
    Merge(merge::MergeArgs),
    Log(log::LogArgs),
    Fetch(fetch::FetchArgs),
    Push(push::PushArgs),
    Backport(backport::BackportArgs),
    Cache(cache::CacheArgs),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Init(command) => command.run(global),
            Self::Adopt(command) => command.run(global),
            Self::Update(command) => command.run(global),
            Self::Status(command) => command.run(global),
            Self::Diff(command) => command.run(global),
            Self::Show(command) => command.run(global),
            Self::Merge(command) => command.run(global),
            Self::Log(command) => command.run(global),
            Self::Fetch(command) => command.run(global),
            Self::Push(command) => command.run(global),
            Self::Backport(command) => command.run(global),
            Self::Cache(command) => command.run(global),
        }
    }
}

#[derive(Clone, Debug, clap::Args)]
struct IdArgs {
    /// Work on this one of the project's templates
    #[arg(long, value_name = "ID")]
    id: Option<String>,
}

impl IdArgs {
    fn get(&self) -> Option<&str> {
        self.id.as_deref()
    }
}

#[derive(Clone, Debug, clap::Args)]
struct RemoteArgs {
    /// Use this remote, not `tpl.remote` or `origin`
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
}

impl RemoteArgs {
    fn name<'a>(&'a self, workspace: &'a Workspace) -> &'a str {
        self.remote.as_deref().unwrap_or(workspace.remote())
    }
}

/// How a command that renders gets its answers.
#[derive(Clone, Debug, clap::Args)]
struct RenderingArgs {
    #[command(flatten)]
    answers: AnswerArgs,

    /// Let the template use the network and run its hooks
    #[arg(long)]
    trust: bool,

    /// Only warn of unknown manifest keys, a `when` with no braces and undeclared names
    #[arg(long)]
    lenient: bool,

    #[command(flatten)]
    hooks: HookArgs,
}

impl RenderingArgs {
    fn options(&self, global: &Global, version: Version, may_ask: bool) -> Result<Options> {
        let mut inputs = self.answers.inputs()?;
        inputs.interactive &= may_ask;
        let host = global.host(self.trust, inputs.interactive)?;
        Ok(Options {
            version,
            inputs,
            lenient: self.lenient,
            hooks: self.hooks.hooks(),
            ..Options::new(&host)
        })
    }
}

/// For the commands that read the ref, but can read a fresh rendering instead.
#[derive(Clone, Debug, clap::Args)]
struct FreshArgs {
    /// Render the template's working tree now, and record nothing
    #[arg(long)]
    dirty: bool,

    #[command(flatten)]
    rendering: RenderingArgs,
}

impl FreshArgs {
    fn options(&self, global: &Global, workspace: &Workspace) -> Result<Options> {
        let version = if self.dirty {
            Version::WorkingTree
        } else {
            Version::Default
        };
        self.rendering
            .options(global, version, self.dirty && may_ask(workspace))
    }

    /// A usage error, as `clap` would give it, if answers come with nothing to render.
    fn check(&self) {
        let answers = &self.rendering.answers;
        if !self.dirty && (!answers.answers.is_empty() || !answers.answers_from.is_empty()) {
            clap::Error::raw(
                clap::error::ErrorKind::MissingRequiredArgument,
                "answers have no effect without --dirty\n",
            )
            .exit();
        }
    }
}

fn may_ask(workspace: &Workspace) -> bool {
    workspace.config.flag("tpl.interactive") != Some(false)
}

fn here() -> Result<Workspace> {
    Workspace::open(Path::new("."))
}

/// Runs a command, and passes on the warnings that it gathered even if it fails.
fn within(workspace: Workspace, command: impl FnOnce(&Workspace) -> Result<Exit>) -> Result<Exit> {
    let exit = command(&workspace);
    report::warnings(&workspace);
    drop(workspace);
    exit
}

fn refuse_offline(global: &Global, what: &str) -> Result<()> {
    if !global.offline {
        return Ok(());
    }
    Err(
        Diagnostic::error("tpl::cache::offline", format!("{what} needs the network"))
            .with_help("drop --offline"),
    )
}

/// A line that neither `--quiet` nor `--json` silences.
fn warn(code: &'static str, message: String, help: String) {
    output::diagnostic(&Diagnostic::warning(code, message).with_help(help));
}
