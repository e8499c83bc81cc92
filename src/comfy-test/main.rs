//! `comfy-test`: tests a ComfyUI node pack.

mod coverage;
mod generate_index;
mod init;
mod lint;
mod live;
mod opened;
mod plan;
mod publish;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use jigworks::Exit;
use jigworks::manual::{CompletionArgs, ManArgs};
use jigworks::output::{self, Color};
use jigworks_pack::Config;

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
    Plan(plan::PlanArgs),
    Lint(lint::LintArgs),
    Coverage(coverage::CoverageArgs),
    Init(init::InitArgs),
    Publish(publish::PublishArgs),
    GenerateIndex(generate_index::GenerateIndexArgs),
    /// Print a JSON Schema of comfy-test.toml, for editors
    Schema,
    Completion(CompletionArgs),
    Man(ManArgs),
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    arguments.color.apply();
    let json = match &arguments.command {
        Command::Live(command) => command.wants_json(),
        Command::Plan(command) => command.json,
        Command::Lint(command) => command.json,
        Command::Coverage(command) => command.json,
        Command::Publish(command) => command.json,
        _ => false,
    };
    jigworks::main(json, || match arguments.command {
        Command::Live(command) => command.run(),
        Command::Plan(command) => command.run(),
        Command::Lint(command) => command.run(),
        Command::Coverage(command) => command.run(),
        Command::Init(command) => command.run(),
        Command::Publish(command) => command.run(),
        Command::GenerateIndex(command) => command.run(),
        Command::Schema => {
            output::data(format!("{:#}\n", Config::schema())).map(|()| Exit::Success)
        }
        Command::Completion(command) => command.run(Arguments::command()),
        Command::Man(command) => command.run(Arguments::command()),
    })
}
