//! The subcommands that read a template and need no project.

mod context;
mod lint;
mod questions;
mod render;

use jigworks::Exit;
use jigworks_harness::Result;

use crate::options::Global;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Render(render::RenderArgs),
    Lint(lint::LintArgs),
    Questions(questions::QuestionsArgs),
    Context(context::ContextArgs),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Render(command) => command.run(global),
            Self::Lint(command) => command.run(global),
            Self::Questions(command) => command.run(global),
            Self::Context(command) => command.run(global),
        }
    }
}
