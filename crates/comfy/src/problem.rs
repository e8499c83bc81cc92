//! A finding of a live level: a diagnostic, and the workflow, node or package that it is about.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use jigworks_harness::{Diagnostic, Severity, text};

use crate::results::Finding;

/// How many lines from the end of a finding's detail the terminal shows.
const SHOWN_LINES: usize = 14;

pub type Fallible<T> = Result<T, Problem>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub diagnostic: Diagnostic,
    pub about: Box<About>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct About {
    pub workflow: Option<String>,
    pub node_type: Option<String>,
    pub node_id: Option<String>,
    pub package: Option<String>,
    pub value: Option<String>,
    pub detail: Option<String>,
}

impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostic,
            about: Box::default(),
        }
    }
}

impl Problem {
    pub fn error(code: &'static str, message: impl Into<String>) -> Self {
        Diagnostic::error(code, message).into()
    }

    pub fn warning(code: &'static str, message: impl Into<String>) -> Self {
        Diagnostic::warning(code, message).into()
    }

    pub fn is_error(&self) -> bool {
        self.diagnostic.is_error()
    }

    /// Turns it into a warning unless the condition holds.
    pub fn error_only_if(mut self, condition: bool) -> Self {
        if !condition {
            self.diagnostic.severity = Severity::Warning;
        }
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.diagnostic.help = Some(help.into());
        self
    }

    pub fn workflow(mut self, name: &str) -> Self {
        self.about.workflow = Some(name.to_owned());
        self
    }

    pub fn node(mut self, node_type: &str, id: Option<&str>) -> Self {
        self.about.node_type = Some(node_type.to_owned());
        self.about.node_id = id.map(str::to_owned);
        self
    }

    pub fn package(mut self, name: &str) -> Self {
        self.about.package = Some(name.to_owned());
        self
    }

    pub fn value(mut self, value: impl Into<String>) -> Self {
        self.about.value = Some(value.into());
        self
    }

    pub fn detail(mut self, detail: &str) -> Self {
        let detail = text::strip_escapes(detail.trim_end());
        self.about.detail = Some(detail).filter(|detail| !detail.is_empty());
        self
    }

    /// Points at a file of the pack in `folder`, with an excerpt if the line is there.
    pub fn at(mut self, folder: &Path, file: &str, line: Option<usize>) -> Self {
        self.diagnostic = match (line, fs::read(folder.join(file))) {
            (Some(line), Ok(bytes)) => {
                let source = String::from_utf8_lossy(&bytes);
                self.diagnostic
                    .at_line(file, source.trim_start_matches('\u{feff}'), line)
            }
            _ => self.diagnostic.in_file(file),
        };
        self
    }

    /// The message, led by the workflow and the node.
    pub fn sentence(&self) -> String {
        let mut sentence = String::new();
        if let Some(workflow) = &self.about.workflow {
            write!(sentence, "workflow `{workflow}`: ").ok();
        }
        match (&self.about.node_type, &self.about.node_id) {
            (Some(node_type), Some(id)) => write!(sentence, "node `{node_type}` (#{id}): ").ok(),
            (Some(node_type), None) => write!(sentence, "node `{node_type}`: ").ok(),
            (None, _) => None,
        };
        sentence + &self.diagnostic.message
    }

    /// For the reporters.
    pub fn to_diagnostic(&self) -> Diagnostic {
        let mut diagnostic = self.diagnostic.clone();
        diagnostic.message = self.sentence();
        if let Some(detail) = &self.about.detail {
            let shown = last_lines(detail, SHOWN_LINES);
            diagnostic =
                diagnostic.caused_by(Diagnostic::error(self.diagnostic.code.clone(), shown));
        }
        diagnostic
    }

    /// For `results.json`.
    pub fn to_finding(&self) -> Finding {
        let (place, chain) = (self.diagnostic.origin(), self.diagnostic.chain());
        let causes = chain[1..].iter().map(|cause| cause.message.clone());
        let about = (*self.about).clone();
        Finding {
            severity: self.diagnostic.severity,
            code: self.diagnostic.code.to_string(),
            message: [self.sentence()]
                .into_iter()
                .chain(causes)
                .collect::<Vec<_>>()
                .join(": "),
            help: chain.iter().find_map(|link| link.help.clone()),
            file: place.map(|place| place.file.clone()),
            line: place.and_then(|place| place.line),
            excerpt: place.and_then(|place| place.excerpt.clone()),
            workflow: about.workflow,
            node_type: about.node_type,
            node_id: about.node_id,
            package: about.package,
            value: about.value,
            detail: about.detail,
        }
    }
}

pub fn last_lines(text: &str, count: usize) -> &str {
    let start = text.trim_end().rmatch_indices('\n').nth(count - 1);
    text[start.map_or(0, |(index, _)| index + 1)..].trim_end()
}

/// Says what failed in a file operation.
pub trait OnDisk<T> {
    fn on(self, path: &Path) -> Result<T, Diagnostic>;
}

impl<T> OnDisk<T> for std::io::Result<T> {
    fn on(self, path: &Path) -> Result<T, Diagnostic> {
        self.map_err(|error| {
            Diagnostic::error(
                "comfy::run::io",
                format!("cannot use {}: {error}", path.display()),
            )
        })
    }
}
