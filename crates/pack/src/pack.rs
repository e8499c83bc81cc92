//! A pack's folder, with everything about it worked out at most once.

use std::path::Path;
use std::sync::OnceLock;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result};

use crate::config::Policy;
use crate::metadata::Metadata;
use crate::nodes::Discovery;
use crate::python::{self, Module, Versions};
use crate::source::Source;
use crate::tree::{self, FileId, Tree};
use crate::{Check, Config, Level, Nodes, comfyui, requirements, rules};

/// Room for the deepest input that the stated limits admit. Unused stack costs nothing.
const STACK_BYTES: usize = 256 << 20;

pub struct Pack {
    pub(crate) tree: Tree,
    pub(crate) policy: Policy,
    pub(crate) metadata: Metadata,
    pub(crate) versions: Versions,
    modules: Vec<OnceLock<Module>>,
    texts: Vec<OnceLock<Result<Source, String>>>,
    discovery: OnceLock<Discovery>,
}

pub(crate) fn read_tree(folder: &Path) -> Result<Tree> {
    let tree = Tree::read(folder).or_diagnostic("comfy::pack::unreadable", || {
        format!("cannot read the folder `{}`", folder.display())
    });
    tree.map_err(|error| error.with_help("name the folder that holds the pack's `__init__.py`"))
}

/// Runs code that recurses as deep as the pack's sources nest.
pub(crate) fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 8, STACK_BYTES, work)
}

impl Pack {
    pub fn open(folder: &Path, config: Option<&Config>) -> Result<Self> {
        let tree = read_tree(folder)?;
        let policy = config.map_or_default(|config| config.policy.clone());
        let metadata = Metadata::read(&tree);
        let configured = policy.python.unwrap_or(13);
        Ok(Self {
            versions: Versions {
                configured,
                oldest: metadata.oldest_python().min(configured),
            },
            modules: (0..tree.len()).map(|_| OnceLock::new()).collect(),
            texts: (0..tree.len()).map(|_| OnceLock::new()).collect(),
            discovery: OnceLock::new(),
            tree,
            policy,
            metadata,
        })
    }

    /// The absolute path of its folder.
    pub fn folder(&self) -> &Path {
        &self.tree.root
    }

    /// The findings of a static level, which fails if one of them is an error.
    pub fn check(&self, level: Level) -> Vec<Diagnostic> {
        self.lint(Check::of(level))
            .into_iter()
            .map(|(_, finding)| finding)
            .collect()
    }

    /// The findings of several checks, by check, file and line.
    pub fn lint(&self, checks: &[Check]) -> Vec<(Check, Diagnostic)> {
        with_room(|| rules::run(self, checks))
    }

    /// The findings on the pack's uses of ComfyUI's own modules, against the ComfyUI in a folder.
    pub fn check_internals(&self, comfyui: &Path) -> Vec<Diagnostic> {
        with_room(|| rules::run_internals(self, comfyui))
    }

    /// The content of `javascript.json`.
    pub fn javascript_report(&self) -> serde_json::Value {
        crate::report::javascript(
            self,
            &self.check(Level::Javascript).iter().collect::<Vec<_>>(),
        )
    }

    /// The nodes that ComfyUI would register.
    pub fn nodes(&self) -> &Nodes {
        &self.discovery().nodes
    }

    pub(crate) fn discovery(&self) -> &Discovery {
        self.discovery
            .get_or_init(|| with_room(|| Discovery::of(self)))
    }

    pub(crate) fn python(&self, file: FileId) -> &Module {
        self.modules[file].get_or_init(|| {
            with_room(|| Module::read(&self.tree.root.join(self.tree.path(file)), self.versions))
        })
    }

    /// The text of any file, or why it cannot be read.
    pub(crate) fn source(&self, file: FileId) -> Result<&Source, &str> {
        let path = self.tree.path(file);
        if tree::extension(path) == "py" {
            return Ok(&self.python(file).source);
        }
        let read = || Source::read(&self.tree.root.join(path)).map_err(|error| error.to_string());
        self.texts[file]
            .get_or_init(read)
            .as_ref()
            .map_err(String::as_str)
    }

    /// Whether Python, ComfyUI or something that the pack names anywhere supplies a module.
    pub(crate) fn provides(&self, dotted: &str) -> bool {
        is_supplied(dotted, &self.metadata.declared)
    }

    /// Whether every install has a module: extras and optional lists do not count.
    pub(crate) fn installs(&self, dotted: &str) -> bool {
        is_supplied(dotted, &self.metadata.required)
    }
}

fn is_supplied(dotted: &str, distributions: &[String]) -> bool {
    python::stdlib::is_module(dotted)
        || comfyui::is_module(dotted)
        || comfyui::installs(dotted)
        || distributions
            .iter()
            .any(|name| requirements::supplies(name, python::top(dotted)))
}
