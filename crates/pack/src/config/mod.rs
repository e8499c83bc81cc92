//! `comfy-test.toml`: one model, whichever spelling the file uses.

mod file;
mod lanes;
mod lists;
mod read;

use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jigworks_harness::{Diagnostic, Result, Severity, text};

use crate::{Lane, Level};

pub const CONFIG_FILE: &str = "comfy-test.toml";

#[derive(Clone, Debug)]
pub struct Config {
    pub path: PathBuf,
    /// Warnings about keys that have no effect.
    pub notices: Vec<Diagnostic>,
    pub comfyui_version: String,
    pub python_version: String,
    pub torch_version: Option<String>,
    pub extra_pip_indices: Vec<String>,
    pub res: u32,
    /// The hook, from the pack's root.
    pub custom: Option<PathBuf>,
    /// For each workflow.
    pub timeout: Duration,
    /// The largest accepted difference in one channel of one pixel.
    pub tolerance: u8,
    /// The folder of input files, from the pack's root.
    pub inputs: Option<PathBuf>,
    pub models: Vec<Model>,
    /// Normalized names of packages whose version may change.
    pub accept: Vec<String>,
    /// The lanes that CI runs.
    pub lanes: Vec<Lane>,
    pub(crate) levels: Vec<Level>,
    pub(crate) endings: Vec<Ending>,
    pub(crate) workflows: Workflows,
    pub(crate) policy: Policy,
    /// Where `custom` and `inputs` are written.
    pub(crate) paths: Vec<(Written, PathKind)>,
    pub(crate) origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Model {
    pub url: String,
    /// In lowercase.
    pub sha256: String,
    /// From the models folder, which it does not leave.
    pub path: PathBuf,
}

/// The part of the config that static checks read; the default is that of a pack with no config.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    /// The minor version of the oldest Python that is configured.
    pub python: Option<u8>,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub namespaces: Vec<String>,
    pub input_values: Vec<InputValues>,
}

/// Values that workflows must give one input of one node.
#[derive(Clone, Debug)]
pub(crate) struct InputValues {
    pub node: String,
    pub input: String,
    pub values: Vec<String>,
    pub place: jigworks_harness::Location,
}

/// How one lane's plan ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    pub lane: Lane,
    pub terminal: Option<Level>,
    pub skip_workflow: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PathKind {
    File,
    Folder,
}

/// A string of the config, with its place.
#[derive(Clone, Debug)]
pub(crate) struct Written {
    pub text: String,
    pub span: Range<usize>,
}

/// Some of the pack's workflows: those named, or all but those.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub names: Vec<Written>,
    pub inverted: bool,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && !self.inverted
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Workflows {
    pub cpu: Selection,
    pub cuda: Selection,
    pub snapshot: Selection,
    pub run: Selection,
    pub files: Vec<Written>,
}

/// The config's name and text, to point into.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    name: String,
    text: String,
}

impl Origin {
    fn no_effect(&self, span: Range<usize>, what: &str, help: &str) -> Diagnostic {
        let notice = self.error(
            "comfy::config::no_effect",
            format!("{what} has no effect"),
            span,
        );
        notice.with_severity(Severity::Warning).with_help(help)
    }

    pub fn error(
        &self,
        code: &'static str,
        message: impl Into<String>,
        span: Range<usize>,
    ) -> Diagnostic {
        Diagnostic::error(code, message).at(&self.name, &self.text, span)
    }
}

impl Config {
    /// Reads `file`, or else the pack's own config.
    pub fn load(pack: &Path, file: Option<&Path>) -> Result<Self> {
        let path = file.map_or_else(|| pack.join(CONFIG_FILE), Path::to_owned);
        let bytes = std::fs::read(&path).map_err(|error| {
            let message = format!("cannot read `{}`: {error}", path.display());
            Diagnostic::error("comfy::config::missing", message).with_help(
                match (error.kind(), file) {
                    (ErrorKind::NotFound, None) => {
                        "run `comfy-test init` in the pack's folder to write one"
                    }
                    _ => "name a config file that can be read",
                },
            )
        })?;
        let name = file.map_or_else(|| CONFIG_FILE.to_owned(), |file| file.display().to_string());
        let text = text::decode(read::INVALID, &name, &bytes)?;
        let mut config = read::read(Origin { name, text }, path)?;
        if let Some(first) = config.workflows.files.first()
            && crate::workflow::discover(pack).is_ok_and(|found| !found.is_empty())
        {
            let help =
                "remove it: the pack has workflow folders, and `cpu` chooses among their files";
            config
                .notices
                .push(config.origin.no_effect(first.span.clone(), "`files`", help));
        }
        Ok(config)
    }

    /// The pack's own config, if it has one.
    pub fn find(pack: &Path) -> Result<Option<Self>> {
        pack.join(CONFIG_FILE)
            .exists()
            .then(|| Self::load(pack, None))
            .transpose()
    }

    /// What a config that sets nothing would give.
    pub fn defaults(pack: &Path) -> Self {
        let origin = Origin {
            name: CONFIG_FILE.to_owned(),
            text: "[test.workflows]".to_owned(),
        };
        read::read(origin, pack.join(CONFIG_FILE)).expect("an empty table is a valid config")
    }

    /// A JSON Schema of the file, for editors.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(file::File).into()
    }
}
