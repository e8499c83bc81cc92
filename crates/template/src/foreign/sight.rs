//! The names that Jinja sees. They are Python's values, which a template may change.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use jigworks_harness::{Diagnostic, Location, Result};
use minijinja::value::{ValueKind, merge_maps};

use super::{Foreign, Occasion};
use crate::jinja::{self, Engine, Evaluation, Program};
use crate::python::object::{self, dict, list, locked};
use crate::python::{Draws, PINS};
use crate::scope::Scope;
use crate::{Answers, Inputs, Pins, Template, Value};

type Python = minijinja::Value;

pub(crate) fn to_python(value: &Value) -> Python {
    match value {
        Value::Array(items) => list(items.iter().map(to_python)),
        Value::Table(table) => dict(
            table
                .iter()
                .map(|(key, value)| (key.as_str(), to_python(value))),
        ),
        scalar => jinja::to_jinja(scalar),
    }
}

pub(crate) fn from_python(value: &Python) -> Result<Value> {
    jinja::from_jinja(value, true).map_err(|error| jinja::describe(&error))
}

/// One set of answers in the making.
pub(crate) struct Session {
    pub inputs: Inputs,
    pub pins: Pins,
    /// Whether each random value is moved to its neighbour.
    pub is_shifted: bool,
    pub has_drawn: Arc<AtomicBool>,
    /// The names as the questions left them.
    pub names: Python,
    streams: Streams,
    /// The questions whose defaults came about by chance.
    pub by_chance: Mutex<BTreeSet<String>>,
    /// The answers that a user gave in any way.
    pub given: Mutex<Answers>,
    /// The answers that the original tool arrived at.
    pub of_original: OnceLock<Answers>,
    /// The last accepted answer, and the same with keys that are not strings.
    pub(super) exact: Mutex<Option<(Value, Python)>>,
    /// How many of Cookiecutter's variables are settled.
    pub progress: AtomicUsize,
}

/// The random values of each file.
type Streams = Arc<Mutex<HashMap<String, Python>>>;

impl Session {
    pub fn new(foreign: &Foreign, inputs: &Inputs, is_shifted: bool) -> Result<Self> {
        let pins = match &inputs.occasion.pins {
            Some(pins) => pins.clone(),
            None if foreign.is_under_test => Pins::fixed(),
            None => Pins::fresh()?,
        };
        let typed = inputs
            .typed
            .iter()
            .map(|(name, text)| (name.clone(), text.as_str().into()));
        Ok(Self {
            inputs: inputs.clone(),
            pins,
            is_shifted,
            has_drawn: Arc::default(),
            names: dict::<Python>([]),
            streams: Streams::default(),
            by_chance: Mutex::default(),
            given: Mutex::new(inputs.supplied.clone().into_iter().chain(typed).collect()),
            of_original: OnceLock::new(),
            exact: Mutex::default(),
            progress: AtomicUsize::new(0),
        })
    }
}

/// A view of the names, in which texts are rendered.
#[derive(Clone)]
pub(crate) struct Sight<'a> {
    pub scope: &'a Scope,
    pub session: &'a Session,
    pub foreign: &'a Foreign,
    names: Python,
    streams: Streams,
    phase: &'static str,
}

impl Scope {
    /// `None` for a `template.toml` template.
    pub fn sight(&self) -> Option<Sight<'_>> {
        let (session, foreign) = self.session.as_ref().zip(self.template.foreign.as_ref())?;
        let (names, streams) = (session.names.clone(), Arc::clone(&session.streams));
        Some(Sight {
            scope: self,
            session,
            foreign,
            names,
            streams,
            phase: "asking",
        })
    }
}

impl<'a> Sight<'a> {
    pub fn template(&self) -> &'a Template {
        &self.scope.template
    }

    pub fn occasion(&self) -> &'a Occasion {
        &self.session.inputs.occasion
    }

    /// The project's folder, as it was given.
    pub fn destination(&self) -> PathBuf {
        let given = self
            .occasion()
            .destination
            .clone()
            .or(self.session.inputs.project.clone());
        given
            .filter(|_| !self.foreign.is_under_test)
            .unwrap_or_else(|| "project".into())
    }

    /// The template's address, as it was given.
    pub fn address(&self) -> String {
        let own = || {
            if self.foreign.is_under_test {
                "."
            } else {
                &self.template().source().address
            }
        };
        let address = self.occasion().address.as_deref().unwrap_or_else(own);
        // The user of a web address is a token as often as not.
        if address.starts_with("http") {
            jigworks_git::url::without_user(address)
        } else {
            address.to_owned()
        }
    }

    /// A copy for one rendering, so that what its templates change is gone afterwards.
    pub fn fork(&self) -> Self {
        Self {
            names: object::copied(&self.names),
            streams: Streams::default(),
            phase: "rendering",
            ..self.clone()
        }
    }

    /// The same names with some more.
    pub fn with(&self, more: Python) -> Self {
        Self {
            names: merge_maps([self.names.clone(), more]),
            ..self.clone()
        }
    }

    pub fn get(&self, name: &str) -> Option<Python> {
        object::get(&self.names, &name.into())
    }

    pub fn set(&self, name: &str, value: impl Into<Python>) {
        object::insert(&self.names, name, value.into());
    }

    pub fn unset(&self, name: &str) {
        object::remove(&self.names, name);
    }

    pub fn run(&self, engine: &Engine, program: &Program) -> Result<Vec<u8>> {
        self.evaluation(engine, program.path()).bytes(program)
    }

    /// Renders a file. If all its lines end in CRLF, all those of the result do.
    pub fn body(&self, program: &Program) -> Result<Vec<u8>> {
        let bytes = self.run(&self.template().bodies, program)?;
        let own = crate::python::is_crlf(program.source()).then_some("\r\n");
        Ok(match self.foreign.options.line_end.as_deref().or(own) {
            Some(end) => jigworks_harness::files::with_line_ends(&bytes, end.as_bytes()),
            None => bytes,
        })
    }

    pub fn evaluation<'e>(&self, engine: &'e Engine, path: &str) -> Evaluation<'e>
    where
        'a: 'e,
    {
        let session = self.session;
        let stream = || {
            let draws = Draws::new(
                &session.pins,
                &format!("{} {path}", self.phase),
                session.is_shifted,
                &session.has_drawn,
            );
            Python::from_pairs([(PINS, Python::from_object(draws))])
        };
        let pins = locked(&self.streams)
            .entry(path.to_owned())
            .or_insert_with(stream)
            .clone();
        Evaluation::new(engine, merge_maps([pins, self.names.clone()])).recording(&self.scope.taken)
    }

    /// Renders a string of the manifest.
    pub fn text(&self, text: &str, place: &Location) -> Result<String> {
        let engine = &self.template().formulas;
        if !engine.dialect().has_tags(text) {
            return Ok(text.to_owned());
        }
        self.evaluation(engine, &place.file)
            .text(&engine.compile_text(text, place)?)
    }

    /// Renders a string, and the strings in a list. Any other value stays as it is.
    pub fn rendered(&self, value: &Python, place: &Location) -> Result<Python> {
        match (value.as_str(), value.kind()) {
            (Some(text), _) => self.text(text, place).map(Python::from),
            (_, ValueKind::Seq) => value
                .try_iter()
                .into_iter()
                .flatten()
                .map(|item| self.rendered(&item, place))
                .collect::<Result<Vec<_>>>()
                .map(list),
            _ => Ok(object::copied(value)),
        }
    }

    /// Works a default out, and notes if it depends on chance, even by way of another answer.
    pub fn noting_chance<T>(
        &self,
        name: &str,
        written: &Python,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let session = self.session;
        let had_drawn = session.has_drawn.swap(false, Ordering::Relaxed);
        let result = work();
        let by_chance = &mut *locked(&session.by_chance);
        let reads = |other: &String| {
            written
                .to_string()
                .split(|letter: char| letter != '_' && !letter.is_alphanumeric())
                .any(|word| word == other)
        };
        if session.has_drawn.fetch_or(had_drawn, Ordering::Relaxed) || by_chance.iter().any(reads) {
            by_chance.insert(name.to_owned());
        }
        result
    }
}

/// An error of Python's values, at a place of the manifest.
pub(crate) fn placed(error: &minijinja::Error, place: &Location) -> Diagnostic {
    jinja::describe(error).located(place.clone())
}
