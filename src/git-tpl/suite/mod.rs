//! The subcommands of the `suite` crate.

use jigworks::Exit;
use jigworks_harness::Result;

use crate::options::Global;

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _global: &Global) -> Result<Exit> {
        match self {}
    }
}
