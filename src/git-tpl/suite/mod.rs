//! The subcommands of the `suite` crate.

mod explore;
mod test;

use jigworks::Exit;
use jigworks_harness::Result;
use jigworks_suite::Target;

use crate::options::{FormatArgs, Global};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Test(test::TestArgs),
    Explore(explore::ExploreArgs),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Test(command) => command.run(global),
            Self::Explore(command) => command.run(global),
        }
    }
}

#[derive(Debug, clap::Args)]
struct TargetArgs {
    /// The template's folder
    #[arg(long, value_name = "PATH", default_value = ".")]
    template: String,

    /// Read this branch, tag or commit in place of the working tree
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,

    #[command(flatten)]
    format: FormatArgs,

    /// The folder of cases, from the template's top
    #[arg(long, value_name = "DIR", default_value = "tests")]
    tests: String,

    /// How many threads to use [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl TargetArgs {
    fn target(&self) -> Result<Target> {
        let target = Target::new(&self.template, self.reference.as_deref(), &self.tests)?;
        Ok(target.of_kind(self.format.kind))
    }

    fn on_threads(&self, work: impl FnOnce() -> Result<Exit> + Send) -> Result<Exit> {
        match self.jobs {
            Some(jobs) => jigworks::thread_pool(jobs.into())?.install(work),
            None => work(),
        }
    }
}
