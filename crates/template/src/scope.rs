//! What Jinja sees. Computed values and data are worked out when they are first read.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jigworks_harness::{Diagnostic, Result};
use minijinja::value::{Enumerator, Object};
use rustc_hash::FxHashMap;

use crate::data::Data;
use crate::foreign::Session;
use crate::jinja::{Engine, Evaluation, Taken, failure, to_jinja};
use crate::{Formula, Template, Value};

pub(crate) struct Scope {
    pub template: Template,
    pub project: Option<PathBuf>,
    /// The data sources that may use the network.
    pub allowed: BTreeSet<String>,
    pub taken: Mutex<Taken>,
    /// For Copier and Cookiecutter.
    pub session: Option<Session>,
    /// Each question and computed value, once it is known.
    values: FxHashMap<String, OnceLock<(Value, minijinja::Value)>>,
    /// The data that was read, in that order, by index into the model's.
    loaded: Mutex<Vec<(usize, Arc<Data>)>>,
}

thread_local! {
    /// The values being worked out. An imported macro can reach one in a way that no check foresees.
    static UNDER_WAY: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

impl Scope {
    pub fn new(
        template: &Template,
        project: Option<PathBuf>,
        allowed: BTreeSet<String>,
        session: Option<Session>,
    ) -> Arc<Self> {
        let names = template
            .questions()
            .iter()
            .map(|question| &question.name)
            .chain(template.model.computed.keys());
        Arc::new(Self {
            values: names.map(|name| (name.clone(), OnceLock::new())).collect(),
            template: template.clone(),
            project,
            allowed,
            session,
            taken: Mutex::default(),
            loaded: Mutex::default(),
        })
    }

    /// Gives a question its value.
    pub fn set(&self, name: &str, value: &Value) {
        if let Some(cell) = self.values.get(name) {
            cell.get_or_init(|| (value.clone(), to_jinja(value)));
        }
    }

    pub fn for_jinja(self: &Arc<Self>) -> minijinja::Value {
        minijinja::Value::from_dyn_object(Arc::clone(self))
    }

    pub fn evaluation<'a>(self: &'a Arc<Self>, engine: &'a Engine) -> Evaluation<'a> {
        match self.sight() {
            Some(sight) => sight.evaluation(engine, ""),
            None => Evaluation::new(engine, self.for_jinja()).recording(&self.taken),
        }
    }

    pub fn evaluate(self: &Arc<Self>, formula: &Formula) -> Result<Value> {
        match &formula.program {
            Some(program) => self
                .evaluation(&self.template.formulas)
                .value(program)
                .map(|value| {
                    if self.session.is_some() {
                        value
                    } else {
                        value.normalized()
                    }
                }),
            None => Ok(formula.written.clone()),
        }
    }

    /// A question's or computed value; `None` for a skipped question or an unknown name.
    pub fn value(self: &Arc<Self>, name: &str) -> Result<Option<&(Value, minijinja::Value)>> {
        let Some(cell) = self.values.get(name) else {
            return Ok(None);
        };
        if cell.get().is_none()
            && let Some(formula) = self.template.model.computed.get(name)
        {
            self.set(name, &once_at_a_time(name, || self.evaluate(formula))?);
        }
        Ok(cell.get())
    }

    pub fn data(self: &Arc<Self>, name: &str) -> Result<Option<Arc<Data>>> {
        let sources = self.template.data_sources();
        let Some(index) = sources.iter().position(|source| source.name == name) else {
            return Ok(None);
        };
        let find = |loaded: &[(usize, Arc<Data>)]| {
            loaded
                .iter()
                .find(|(known, _)| *known == index)
                .map(|(_, data)| Arc::clone(data))
        };
        if let Some(data) = find(&self.lock_loaded()) {
            return Ok(Some(data));
        }
        let data = once_at_a_time(&format!("data.{name}"), || sources[index].load(self))?;
        let mut loaded = self.lock_loaded();
        if find(&loaded).is_none() {
            loaded.push((index, Arc::clone(&data)));
        }
        Ok(Some(data))
    }

    /// The data that has been read so far, in that order.
    pub fn loaded(&self) -> Vec<(&str, Arc<Data>)> {
        let sources = self.template.data_sources();
        self.lock_loaded()
            .iter()
            .map(|(index, data)| (sources[*index].name.as_str(), Arc::clone(data)))
            .collect()
    }

    fn lock_loaded(&self) -> std::sync::MutexGuard<'_, Vec<(usize, Arc<Data>)>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value of `template`.
    pub fn about(&self) -> Value {
        let entries = [
            ("description", self.template.description.as_deref()),
            ("name", Some(&*self.template.name)),
        ];
        Value::Table(
            entries
                .into_iter()
                .filter_map(|(key, text)| Some((key.to_owned(), text?.into())))
                .collect(),
        )
    }
}

fn once_at_a_time<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if UNDER_WAY.with_borrow(|names| names.iter().any(|other| other == name)) {
        let error = Diagnostic::error(
            "tpl::graph::cycle",
            format!("`{name}` needs itself, by way of a partial"),
        );
        return Err(error.with_help("pass the macro what it needs as arguments"));
    }
    UNDER_WAY.with_borrow_mut(|names| names.push(name.to_owned()));
    let result = work();
    UNDER_WAY.with_borrow_mut(Vec::pop);
    result
}

/// An invalid value is an error as soon as Jinja uses it.
fn or_invalid(result: Result<Option<minijinja::Value>>) -> Option<minijinja::Value> {
    result.unwrap_or_else(|error| Some(failure(error).into()))
}

impl std::fmt::Debug for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Scope")
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        match key.as_str()? {
            "data" => Some(minijinja::Value::from_object(AllData(Arc::clone(self)))),
            "template" => Some(to_jinja(&self.about())),
            name => or_invalid(
                self.value(name)
                    .map(|known| known.map(|(_, value)| value.clone())),
            ),
        }
    }
}

#[derive(Debug)]
struct AllData(Arc<Scope>);

impl Object for AllData {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        or_invalid(
            self.0
                .data(key.as_str()?)
                .map(|data| data.map(|data| data.for_jinja.clone())),
        )
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(
            self.0
                .template
                .data_sources()
                .iter()
                .map(|source| source.name.as_str().into())
                .collect(),
        )
    }
}
