//! What a template declares, whatever the format that it was written in.

use std::sync::Arc;

use indexmap::IndexMap;
use jigworks_harness::{Diagnostic, Location, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::jinja::{Engine, Program};
use crate::{Choices, DataSource, Question, Value};

/// A value in a manifest: a literal, or a string with Jinja in it.
#[derive(Clone, Debug)]
pub struct Formula {
    /// As it was written.
    pub written: Value,
    pub place: Location,
    pub(crate) program: Option<Arc<Program>>,
}

impl Formula {
    /// One `{{ … }}` keeps the type of its value; other Jinja gives a string.
    pub(crate) fn typed(engine: &Engine, written: Value, place: Location) -> Result<Self> {
        Self::new(engine, written, place, |text, place| {
            engine.compile_value(text, place)
        })
    }

    /// Always gives a string.
    pub(crate) fn text(engine: &Engine, written: &str, place: Location) -> Result<Self> {
        Self::with_text(engine, written.into(), place)
    }

    /// A string always gives a string; any other value stays as it is.
    pub(crate) fn with_text(engine: &Engine, written: Value, place: Location) -> Result<Self> {
        Self::new(engine, written, place, |text, place| {
            engine.compile_text(text, place)
        })
    }

    fn new(
        engine: &Engine,
        written: Value,
        place: Location,
        compile: impl Fn(&str, &Location) -> Result<Program>,
    ) -> Result<Self> {
        let text = written
            .as_str()
            .filter(|text| engine.dialect().has_tags(text));
        let program = text
            .map(|text| compile(text, &place))
            .transpose()
            .map_err(|cause| {
                Diagnostic::error(
                    "tpl::graph::invalid_expression",
                    "an expression of the manifest is malformed",
                )
                .caused_by(cause)
            })?;
        Ok(Self {
            written,
            place,
            program: program.map(Arc::new),
        })
    }

    pub fn is_expression(&self) -> bool {
        self.program.is_some()
    }

    /// The text of a string with no Jinja in it.
    pub fn literal(&self) -> Option<&str> {
        self.written.as_str().filter(|_| self.program.is_none())
    }

    /// Its Jinja, if it has any.
    pub(crate) fn source(&self) -> Option<&str> {
        self.written.as_str().filter(|_| self.program.is_some())
    }
}

/// Words for the user: given in place, or in a file of the template.
#[derive(Clone, Debug)]
pub enum Message {
    Text(Formula),
    File(Formula),
}

/// A child template, rendered once for each item of a list.
#[derive(Clone, Debug)]
pub(crate) struct Composition {
    pub source: Formula,
    pub reference: String,
    pub from: String,
    pub path: String,
}

/// What `git tpl test` demands beyond the cases.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TestSettings {
    /// The share of branch outcomes, in percent, that a full run has to take.
    #[schemars(range(min = 0, max = 100))]
    pub min_coverage: Option<f64>,
    /// Run `git tpl explore` as part of the suite.
    pub explore: bool,
    /// Findings of `explore` to accept.
    pub accept: Vec<String>,
    /// A finding that only an unusual text answer causes is an error, not a warning.
    pub strict_text: bool,
}

impl TestSettings {
    pub(crate) fn needs_coverage(&self, request: &crate::Request) -> bool {
        request.coverage || (request.testing && (self.explore || self.min_coverage.is_some()))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Model {
    /// In asking order.
    pub questions: Vec<Question>,
    pub computed: IndexMap<String, Formula>,
    /// Sorted by name.
    pub data: Vec<DataSource>,
    /// The names of questions and computed values, and `data.NAME`, each after what it needs.
    pub order: Vec<String>,
    pub remotes: IndexMap<String, Formula>,
    pub note: Option<Message>,
    pub compositions: Vec<Composition>,
}

impl Model {
    /// Each string of the manifest that can name an answer.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let questions = self.questions.iter();
        let paths = questions
            .clone()
            .filter_map(|question| match &question.choices {
                Choices::From(path) => Some(path.as_str()),
                _ => None,
            });
        let optional = (questions.flat_map(|question| [&question.default, &question.when])).chain(
            self.data
                .iter()
                .flat_map(|data| [&data.reference, &data.path]),
        );
        let note = self
            .note
            .iter()
            .map(|(Message::Text(note) | Message::File(note))| note);
        let formulas = (optional.flatten().chain(note))
            .chain(self.data.iter().map(|data| &data.source))
            .chain(self.compositions.iter().map(|child| &child.source))
            .chain(self.computed.values().chain(self.remotes.values()));
        let lists = self.compositions.iter().map(|child| child.from.as_str());
        formulas
            .filter_map(Formula::source)
            .chain(paths)
            .chain(lists)
    }
}
