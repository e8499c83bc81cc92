//! `comfy-test`: tests a ComfyUI node pack.

mod live;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use jigworks::manual::{CompletionArgs, ManArgs};
use jigworks::output::Color;

/// Test a ComfyUI node pack, up to its workflows on a real ComfyUI
#[derive(Debug, Parser)]
#[command(name = "comfy-test", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: Color,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Live(live::Command),
    Completion(CompletionArgs),
    #[command(hide = true)]
    Man(ManArgs),
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    arguments.color.apply();
    let json = matches!(&arguments.command, Command::Live(command) if command.wants_json());
    jigworks::main(json, || match arguments.command {
        Command::Live(command) => command.run(),
        Command::Completion(command) => command.run(Arguments::command()),
        Command::Man(command) => command.run(Arguments::command()),
    })
}
