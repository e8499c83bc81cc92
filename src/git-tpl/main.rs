//! `git tpl`: makes projects from templates, updates them by Git merge, and tests templates.

mod author;
mod options;
mod project;
mod prompt;
mod suite;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use jigworks::manual::{CompletionArgs, ManArgs};

/// Make projects from templates, update them by Git merge, and test templates
#[derive(Debug, Parser)]
#[command(name = "git-tpl", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    global: options::Global,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Project(project::Command),
    #[command(flatten)]
    Author(author::Command),
    #[command(flatten)]
    Suite(suite::Command),
    Completion(CompletionArgs),
    Man(ManArgs),
}

fn main() -> ExitCode {
    let Arguments { command, global } = Arguments::parse();
    global.color.apply();
    jigworks::main(global.json, || match command {
        Command::Project(command) => command.run(&global),
        Command::Author(command) => command.run(&global),
        Command::Suite(command) => command.run(&global),
        Command::Completion(command) => command.run(Arguments::command()),
        Command::Man(command) => command.run(Arguments::command()),
    })
}
