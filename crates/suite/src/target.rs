//! The template under test: always a local one, and its working tree unless a revision is named.

use std::path::{Path, PathBuf};

use jigworks_git::url;
use jigworks_harness::{Diagnostic, Result, platform};
use jigworks_template::{Hooks, Kind, Request, Template, Version};

use crate::case::{self, Discovered};
use crate::pattern::Pattern;

#[derive(Clone, Debug)]
pub struct Target {
    template: String,
    reference: Option<String>,
    kind: Option<Kind>,
    /// The folder of cases, from the template's top.
    tests: String,
}

impl Target {
    /// Refuses a remote template. Nothing can be tested without passing through here.
    pub fn new(template: &str, reference: Option<&str>, tests: &str) -> Result<Self> {
        if url::is_url(template) {
            let message = format!(
                "cannot test the remote template {}",
                url::redacted(template)
            );
            return Err(
                Diagnostic::error("tpl::testing::remote_not_supported", message)
                    .with_help("clone it, then pass the clone's path to --template"),
            );
        }
        Ok(Self {
            template: template.to_owned(),
            reference: reference.map(str::to_owned),
            kind: None,
            tests: within(template, tests)?,
        })
    }

    /// Settles the format of a template that has several manifests.
    pub fn of_kind(self, kind: Option<Kind>) -> Self {
        Self { kind, ..self }
    }

    /// As the user wrote it.
    pub fn folder(&self) -> &Path {
        Path::new(&self.template)
    }

    pub fn tests(&self) -> &str {
        &self.tests
    }

    /// For `test`, under which the hooks are part of rendering.
    pub fn request(&self, coverage: bool) -> Request {
        let version = self
            .reference
            .clone()
            .map_or(Version::WorkingTree, Version::Named);
        Request {
            tests: self.tests.clone(),
            testing: true,
            kind: self.kind,
            hooks: Hooks::Run,
            coverage,
            ..Request::new(&self.template, version)
        }
    }

    /// For `explore`, which executes nothing.
    pub fn request_to_explore(&self) -> Request {
        Request {
            hooks: Hooks::Skip,
            ..self.request(true)
        }
    }

    pub(crate) fn discover(&self, template: &Template) -> Result<Discovered> {
        case::discover(
            &template.source().tree,
            &self.tests,
            template.kind != Kind::Native,
        )
    }

    /// Where snapshots, durations and new cases are written, whichever revision is tested.
    pub(crate) fn writable_tests(&self, template: &Template) -> Result<PathBuf> {
        if (template.source().repository.as_ref()).is_some_and(|repository| repository.is_bare) {
            let message = format!("`{}` has no working tree to write to", self.template);
            return Err(
                Diagnostic::error("tpl::resolve::dirty_needs_local", message)
                    .with_help("clone it, then pass the clone's path to --template"),
            );
        }
        Ok(self.folder().join(&self.tests))
    }
}

/// Only the original tool can render a template with Python extensions, and it cannot be watched.
pub(crate) fn refuse_python(template: &Template, wanted: &str) -> Result<()> {
    if !template.needs_original() {
        return Ok(());
    }
    let message = format!(
        "cannot {wanted}: only {} itself can render this template, with its Python extensions",
        template.kind
    );
    Err(Diagnostic::error("tpl::testing::needs_python", message)
        .with_help("test it with cases alone; `expect.valid = [\"*\"]` gives a case the checks of `explore`"))
}

/// `rust in the working tree`, or `rust at main (1a2b3c4)`.
pub fn title(template: &Template) -> String {
    match &template.source().revision {
        revision if revision.dirty => format!("{} in the working tree", template.name),
        revision => format!("{} at {revision}", template.name),
    }
}

fn within(template: &str, tests: &str) -> Result<String> {
    let relative = if Path::new(tests).is_absolute() {
        let [top, tests] = [template, tests].map(|path| platform::canonical(path.as_ref()).ok());
        let inside = top.zip(tests);
        inside.and_then(|(top, tests)| tests.strip_prefix(top).ok().map(platform::slashed))
    } else {
        Some(tests.to_owned())
    };
    let folder = relative.as_deref().and_then(Pattern::new).ok_or_else(|| {
        let message = format!("`{tests}` is not a folder inside the template");
        Diagnostic::error("tpl::ops::invalid_argument", message)
            .with_help("give --tests a path from the template's top, such as `tests`")
    })?;
    Ok(folder.path().to_owned())
}
