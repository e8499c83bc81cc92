//! The `completion` and `man` subcommands.

use std::path::PathBuf;

use jigworks_harness::{OrDiagnostic, Result};

use crate::{Exit, output};

const WRITE_FAILED: &str = "tpl::ops::write_failed";

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
pub struct CompletionArgs {
    shell: clap_complete::Shell,
}

impl CompletionArgs {
    pub fn run(&self, mut command: clap::Command) -> Result<Exit> {
        let (name, mut script) = (command.get_name().to_owned(), Vec::new());
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        output::data(script)?;
        Ok(Exit::Success)
    }
}

/// Print the manual page
#[derive(Debug, clap::Args)]
pub struct ManArgs {
    /// Write a page for each subcommand into this folder instead
    #[arg(short, long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
}

impl ManArgs {
    pub fn run(&self, command: clap::Command) -> Result<Exit> {
        if let Some(folder) = &self.out_dir {
            std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(command, folder))
                .or_diagnostic(WRITE_FAILED, || {
                    format!("cannot write to {}", folder.display())
                })?;
        } else {
            let mut page = Vec::new();
            let rendered = clap_mangen::Man::new(command).render(&mut page);
            rendered.or_diagnostic(WRITE_FAILED, || "cannot make the page")?;
            output::data(page)?;
        }
        Ok(Exit::Success)
    }
}
