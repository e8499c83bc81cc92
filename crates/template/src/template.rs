//! A template, read and compiled once, and shared by every thread.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use jigworks_harness::{Diagnostic, Result};

use crate::Kind;
use crate::files::Compiled;
use crate::foreign::{self, Foreign};
use crate::jinja::{Engine, Names, Partial, Probes};
use crate::model::Model;
use crate::{
    Branch, DataSource, Formula, Host, Question, Reading, Request, Source, SourceFile,
    TestSettings, compose, data, lint, native,
};

/// What is an error in a body or a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strictness {
    Nothing,
    /// A name that the template never declares.
    Undeclared,
    /// Any undefined value.
    Undefined,
}

/// What a front end makes of a source.
pub struct Core {
    pub kind: Kind,
    pub name: String,
    pub description: Option<String>,
    /// The folder that is rendered.
    pub root: String,
    pub test_settings: TestSettings,
    pub warnings: Vec<Diagnostic>,
    /// The template's own, then each ancestor's.
    pub(crate) sources: Vec<Source>,
    pub(crate) host: Arc<Host>,
    pub(crate) model: Model,
    pub(crate) names: Arc<Names>,
    pub(crate) strictness: Strictness,
    pub(crate) files: Vec<SourceFile>,
    pub(crate) partials: BTreeMap<String, Partial>,
    /// For the manifest's strings.
    pub(crate) formulas: Engine,
    /// For bodies and paths.
    pub(crate) bodies: Engine,
    pub(crate) probes: Option<Arc<Probes>>,
    pub(crate) foreign: Option<Foreign>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Template(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    core: Core,
    pub is_lenient: bool,
    pub compiled: Compiled,
    pub data: data::Loads,
    pub children: compose::Children,
    pub coverage: Coverage,
}

#[derive(Default)]
pub(crate) struct Coverage {
    branches: Vec<Branch>,
    /// The id of each branch's probe.
    pub ids: Vec<usize>,
    /// For each question with a `when`, the id of `true`; that of `false` follows it.
    pub conditions: BTreeMap<String, usize>,
}

impl Deref for Template {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.0.core
    }
}

impl Template {
    pub fn load(request: &Request, host: &Arc<Host>) -> Result<Self> {
        Self::from_source(Source::open(request, host)?, request, host)
    }

    /// Loads a source that is open already.
    pub fn from_source(source: Source, request: &Request, host: &Arc<Host>) -> Result<Self> {
        let detect = || {
            Kind::among(
                |name| source.tree.get(name).is_some(),
                request.root.as_deref(),
            )
        };
        let mut core = match request.kind.map_or_else(detect, Ok)? {
            Kind::Native => native::load(source, request, host)?,
            kind => foreign::load(kind, source, request, host)?,
        };
        if request.lenient && core.kind == Kind::Native {
            core.warnings.extend(lint::undeclared_names(&core));
        }
        let compiled = match request.reading {
            Reading::Everything => Compiled::new(
                &core.files,
                &core.bodies,
                !request.testing && !request.coverage,
            ),
            Reading::Manifest | Reading::Text => Compiled::default(),
        };
        let coverage = core
            .probes
            .as_deref()
            .map_or_default(|probes| Coverage::new(&core, probes));
        let (data, children) = Default::default();
        Ok(Self(Arc::new(Loaded {
            core,
            is_lenient: request.lenient,
            compiled,
            data,
            children,
            coverage,
        })))
    }

    pub fn source(&self) -> &Source {
        &self.sources[0]
    }

    /// The ancestors, nearest first.
    pub fn parents(&self) -> &[Source] {
        &self.sources[1..]
    }

    /// In asking order.
    pub fn questions(&self) -> &[Question] {
        &self.model.questions
    }

    /// As declared.
    pub fn computed(&self) -> impl Iterator<Item = (&str, &Formula)> {
        self.model
            .computed
            .iter()
            .map(|(name, formula)| (name.as_str(), formula))
    }

    /// Sorted by name.
    pub fn data_sources(&self) -> &[DataSource] {
        &self.model.data
    }

    /// The names of questions and computed values, and `data.NAME`, each after what it needs.
    pub fn order(&self) -> &[String] {
        &self.model.order
    }

    /// Whether it has hooks, tasks or Python extensions. Migrations do not count.
    pub fn runs_code(&self) -> bool {
        self.foreign
            .as_ref()
            .is_some_and(|foreign| foreign.has_hooks(false))
            || self.needs_original()
    }

    /// Where a Copier template puts its answers unless it is told otherwise.
    pub fn usual_answers_file(&self) -> Option<String> {
        match &self.foreign.as_ref()?.manifest {
            crate::foreign::Manifest::Copier(manifest) => Some(manifest.usual_answers_file()),
            crate::foreign::Manifest::Cookiecutter(_) => None,
        }
    }

    pub fn skips_hooks(&self) -> bool {
        self.foreign
            .as_ref()
            .is_some_and(|foreign| foreign.hooks == crate::Hooks::Skip)
    }

    /// Whether only Copier or Cookiecutter itself can render it, for its Python extensions.
    pub fn needs_original(&self) -> bool {
        self.foreign.as_ref().is_some_and(Foreign::needs_original)
    }

    /// Whether it has `[[compose]]` entries.
    pub fn composes(&self) -> bool {
        !self.model.compositions.is_empty()
    }

    /// In the order in which they are rendered.
    pub fn files(&self) -> &[SourceFile] {
        &self.files
    }

    /// The path and text of each partial.
    pub fn partials(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.partials
            .values()
            .map(|partial| (&*partial.path, &partial.text[..]))
    }

    /// What ignore rules keep out of a working tree's root, by paths from the template's top.
    pub fn ignored_files(&self) -> Result<Vec<String>> {
        let Some(repository) = self
            .source()
            .repository
            .as_ref()
            .filter(|_| self.source().revision.dirty)
        else {
            return Ok(Vec::new());
        };
        let git = repository.git([
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "--",
        ]);
        let listing = git
            .arg(format!("./{}{}", repository.prefix, self.root))
            .run()?
            .text();
        let listed: Vec<_> = listing
            .split_terminator('\0')
            .filter_map(|path| path.strip_prefix(&repository.prefix))
            .collect();
        // Git also names a folder in which everything is ignored, just before those things.
        let leaves = listed.iter().enumerate().filter(|(index, path)| {
            !path.ends_with('/')
                || listed
                    .get(index + 1)
                    .is_none_or(|next| !next.starts_with(**path))
        });
        Ok(leaves
            .map(|(_, path)| path.trim_end_matches('/').to_owned())
            .collect())
    }

    /// Every outcome of every conditional, by file and line. Empty unless coverage was requested.
    pub fn branches(&self) -> &[Branch] {
        &self.0.coverage.branches
    }
}

impl Coverage {
    fn new(core: &Core, probes: &Probes) -> Self {
        core.partials
            .keys()
            .for_each(|name| core.bodies.prepare_partial(name));
        let conditions = core
            .model
            .questions
            .iter()
            .enumerate()
            .filter_map(|(block, question)| {
                let place = &question
                    .when
                    .as_ref()
                    .filter(|when| when.is_expression())?
                    .place;
                let branch = |outcome: &str| Branch {
                    path: place.file.clone(),
                    line: place.line.unwrap_or(1),
                    block,
                    outcome: outcome.into(),
                };
                Some((
                    question.name.clone(),
                    probes.register(vec![branch("when: true"), branch("when: false")]),
                ))
            });
        let conditions = conditions.collect();
        let (ids, branches): (Vec<_>, Vec<_>) = probes.sorted().into_iter().unzip();
        Self {
            branches,
            ids,
            conditions,
        }
    }
}
