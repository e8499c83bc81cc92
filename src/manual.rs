//! The `completion` and `man` subcommands.

use std::path::PathBuf;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, platform};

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

/// Print or install the manual pages
#[derive(Debug, clap::Args)]
pub struct ManArgs {
    /// Write a page for each subcommand into this folder instead
    #[arg(short, long, value_name = "DIR")]
    out_dir: Option<PathBuf>,

    /// Write those pages beside the program, where `man` and `git tpl --help` find them
    #[arg(long, conflicts_with = "out_dir")]
    install: bool,
}

impl ManArgs {
    pub fn run(&self, command: clap::Command) -> Result<Exit> {
        let name = command.get_name();
        let installed = self.install.then(|| manual_folder(name)).transpose()?;
        if let Some(folder) = self.out_dir.as_ref().or(installed.as_ref()) {
            std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(command, folder))
                .or_diagnostic(WRITE_FAILED, || {
                    format!("cannot write to {}", folder.display())
                })?;
            if self.install {
                output::say(format!("installed the manual in {}", folder.display()));
            }
        } else {
            let mut page = Vec::new();
            let rendered = clap_mangen::Man::new(command).render(&mut page);
            rendered.or_diagnostic(WRITE_FAILED, || "cannot make the page")?;
            output::data(page)?;
        }
        Ok(Exit::Success)
    }
}

/// `man` searches `../share/man` from each folder on `PATH`, so a link there is not followed.
fn manual_folder(program: &str) -> Result<PathBuf> {
    let refusal = |message: &str| Diagnostic::error(WRITE_FAILED, message);
    if cfg!(windows) {
        return Err(refusal("Windows has no manual pages").with_help("use `-h` or `help`"));
    }
    let found = platform::find_program(program).and_then(|path| std::path::absolute(path).ok());
    let top = found.as_deref().and_then(|path| path.parent()?.parent());
    top.map(|top| top.join("share/man/man1")).ok_or_else(|| {
        refusal(&format!("`{program}` is not on PATH"))
            .with_help("add its folder to PATH, or name a folder of pages with --out-dir")
    })
}
