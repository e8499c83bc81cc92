//! Data goes to stdout, and words for people to stderr.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};

use anstream::ColorChoice;
use jigworks_harness::{Diagnostic, OrDiagnostic, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Color {
    #[default]
    Auto,
    Always,
    Never,
}

impl Color {
    /// Settles the choice for all later output.
    pub fn apply(self) {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let is_forced = |name| variable(name).is_some_and(|value| value != "0");
        let choice = match self {
            Self::Always => ColorChoice::Always,
            Self::Auto if is_forced("FORCE_COLOR") || is_forced("CLICOLOR_FORCE") => {
                ColorChoice::Always
            }
            Self::Auto if variable("NO_COLOR").is_none() => ColorChoice::Auto,
            Self::Auto | Self::Never => ColorChoice::Never,
        };
        choice.write_global();
    }
}

/// Whether stderr gets colour.
pub fn is_colored() -> bool {
    anstream::AutoStream::choice(&std::io::stderr()) != ColorChoice::Never
}

/// Whether somebody is there to answer a prompt.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Bytes on stdout, exactly. A reader that has gone is no error.
pub fn data(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout
        .write_all(bytes.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.or_diagnostic("tpl::ops::stdout_failed", || "cannot write to stdout"),
    }
}

/// One compact line on stdout.
pub fn json(document: &serde_json::Value) -> Result<()> {
    data(format!("{document}\n"))
}

/// A line on stderr. Pass users' text through `style::paint` or `text::printable` first.
pub fn say(line: impl Display) {
    // There is nowhere left to report a failure of stderr.
    anstream::stderr()
        .write_all(format!("{line}\n").as_bytes())
        .ok();
}

pub fn diagnostic(diagnostic: &Diagnostic) {
    say(diagnostic.styled());
}
