//! The subcommands that need a ComfyUI, or manage what running one leaves on the machine.

use jigworks::Exit;
use jigworks_harness::Result;

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn wants_json(&self) -> bool {
        match *self {}
    }

    pub fn run(self) -> Result<Exit> {
        match self {}
    }
}
