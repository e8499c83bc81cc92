//! What `explore` checks in one rendered file.

mod json;
mod leftover;
mod python;
mod stump;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jigworks_harness::{Mode, files};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Rule {
    Syntax,
    RepeatedKey,
    Stump,
    Leftover,
    MisplacedSuffix,
    Unrendered,
}

impl Rule {
    pub fn code(self) -> &'static str {
        match self {
            Self::Syntax => "tpl::explore::syntax",
            Self::RepeatedKey => "tpl::explore::repeated_key",
            Self::Stump => "tpl::explore::stump",
            Self::Leftover | Self::MisplacedSuffix | Self::Unrendered => "tpl::explore::leftover",
        }
    }

    /// Whether it may well be meant, or many tools let it pass.
    pub fn is_doubtful(self) -> bool {
        matches!(self, Self::RepeatedKey | Self::Unrendered)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Fault {
    pub rule: Rule,
    /// Completes a sentence that starts with the rendered file's path.
    pub message: String,
    /// The byte of the rendered file, unless the fault is in its name.
    pub offset: Option<usize>,
}

/// A rendered file, and the template's file that it came from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Output<'a> {
    pub file: files::FileRef<'a>,
    pub source_path: &'a str,
    /// The text that was rendered; `None` for a file that was copied.
    pub source: Option<&'a str>,
}

/// What the checks have to know about the template.
#[derive(Debug)]
pub(super) struct Checker {
    /// The questions and computed values.
    names: BTreeSet<String>,
    /// Whether a file needs a suffix to be rendered. If not, the manifest lists what is copied.
    has_suffix: bool,
    python: python::Python,
}

impl Checker {
    pub fn new(names: impl IntoIterator<Item = impl Into<String>>, has_suffix: bool) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            has_suffix,
            python: python::Python::default(),
        }
    }

    pub fn check(&self, output: &Output<'_>) -> Option<Fault> {
        stump::find(output).or_else(|| self.check_content(output))
    }

    fn check_content(&self, output: &Output<'_>) -> Option<Fault> {
        let files::FileRef { path, mode, bytes } = output.file;
        let text = str::from_utf8(bytes).ok();
        let text = text.filter(|_| mode != Mode::Symlink && !files::is_binary(bytes))?;
        let leftover = match output.source {
            Some(source) => leftover::in_rendered(&self.names, text, source),
            None => leftover::in_copied(self, text, output),
        };
        if leftover
            .as_ref()
            .is_some_and(|fault| !fault.rule.is_doubtful())
        {
            return leftover;
        }
        let is_placeholder = output.source.is_none() && text.trim().is_empty();
        if is_placeholder || is_fixture(path) {
            return leftover;
        }
        let fault = syntax::find(&self.python, path, text);
        fault
            .filter(|fault| !leftover::excuses(path, text, fault))
            .or(leftover)
    }
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// In lower case.
fn extension_of(path: &str) -> String {
    let extension = name_of(path)
        .rsplit_once('.')
        .map(|(_, extension)| extension);
    extension.unwrap_or_default().to_ascii_lowercase()
}

fn is_in_folder(path: &str, folders: &[&str]) -> bool {
    path.rsplit('/')
        .skip(1)
        .any(|folder| folders.contains(&folder))
}

/// Test data that is broken on purpose says so in its path.
fn is_fixture(path: &str) -> bool {
    let is_test_data = is_in_folder(
        path,
        &["fixtures", "__fixtures__", "testdata", "test", "tests"],
    );
    let path = path.to_ascii_lowercase();
    let mut words = path.split(|letter: char| !letter.is_ascii_alphabetic());
    is_test_data
        && words.any(|word| matches!(word, "bad" | "broken" | "corrupt" | "invalid" | "malformed"))
}
