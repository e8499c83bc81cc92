//! Cookiecutter's variables: each is rendered with those before it.

use std::sync::atomic::Ordering;

use jigworks_harness::{Location, Result, text};
use minijinja::value::ValueKind;

use super::Manifest;
use crate::foreign::{Sight, from_python, to_python};
use crate::python::object::{self, dict, list, ordered};
use crate::python::{json, print};
use crate::question::{INVALID_CHOICE, WRONG_TYPE};
use crate::{Choice, Choices, Question, Value};

type Python = minijinja::Value;

const NAME: &str = "cookiecutter";

pub(crate) fn settle(sight: &Sight<'_>, name: &str, value: Python) {
    object::insert(&sight.get(NAME).unwrap_or_default(), name, value);
}

/// Renders keys and values alike. A number becomes a string.
fn rendered(sight: &Sight<'_>, value: &Python, place: &Location) -> Result<Python> {
    let inner = |value: &Python| rendered(sight, value, place);
    match value.kind() {
        ValueKind::None | ValueKind::Bool => Ok(value.clone()),
        ValueKind::Seq => object::items(value)
            .unwrap_or_default()
            .iter()
            .map(inner)
            .collect::<Result<Vec<_>>>()
            .map(list),
        ValueKind::Map => object::pairs(value)
            .unwrap_or_default()
            .iter()
            .map(|(key, item)| Ok((inner(key)?, inner(item)?)))
            .collect::<Result<Vec<_>>>()
            .map(dict),
        _ => sight
            .text(&print::text(value).unwrap_or_default(), place)
            .map(Python::from),
    }
}

/// A mapping is merged into its default; anything else replaces it.
fn overridden(default: &Value, given: &Value) -> Value {
    let (Value::Table(defaults), Value::Table(more)) = (default, given) else {
        return given.clone();
    };
    let mut merged = defaults.clone();
    merged.extend(more.iter().map(|(key, item)| {
        (
            key.clone(),
            defaults
                .get(key)
                .map_or_else(|| item.clone(), |old| overridden(old, item)),
        )
    }));
    Value::Table(merged)
}

impl Manifest {
    /// A variable as it stands before rendering, with what was given in place of its default.
    fn unrendered(&self, sight: &Sight<'_>, name: &str) -> Value {
        let (inputs, written) = (&sight.session.inputs, &self.variables[name].0);
        let given = inputs
            .typed
            .get(name)
            .map(|text| text.as_str().into())
            .or(inputs.supplied.get(name).cloned());
        let given = given.or(inputs
            .recorded
            .get(name)
            .filter(|_| self.has_private(name))
            .cloned());
        match (written, given) {
            (Value::Array(items), Some(given)) if items.contains(&given) => Value::Array(
                [given.clone()]
                    .into_iter()
                    .chain(items.iter().filter(|item| **item != given).cloned())
                    .collect(),
            ),
            (_, Some(given)) => overridden(written, &given),
            (_, None) => written.clone(),
        }
    }

    /// Settles the variables that are not asked, up to a question or to the end.
    pub fn prepare(&self, sight: &Sight<'_>, question: Option<&Question>) -> Result<()> {
        if sight.get(NAME).is_none() {
            sight.set(NAME, ordered::<Python>([]));
        }
        let progress = &sight.session.progress;
        let pending = self
            .in_asking_order()
            .skip(progress.load(Ordering::Relaxed));
        for (name, (_, place)) in
            pending.take_while(|(name, _)| question.is_none_or(|question| question.name != **name))
        {
            progress.fetch_add(1, Ordering::Relaxed);
            if name.starts_with("__") {
                let written = to_python(&self.unrendered(sight, name));
                let value =
                    sight.noting_chance(name, &written, || rendered(sight, &written, place))?;
                sight.scope.set(name, &from_python(&value)?);
                settle(sight, name, value);
            } else if name.starts_with('_') {
                settle(sight, name, as_loaded(&self.unrendered(sight, name)));
            }
        }
        if question.is_none() {
            let settled = sight.get(NAME).unwrap_or_default();
            let values = self
                .variables
                .keys()
                .filter_map(|name| Some((name.as_str(), object::get(&settled, &name.into())?)));
            // A default may have added variables of its own.
            let all = ordered(
                values
                    .map(|(name, value)| (Python::from(name), value))
                    .chain(object::pairs(&settled).unwrap_or_default()),
            );
            for (name, value) in self.places(sight) {
                object::insert(&all, name, value);
            }
            sight.set(NAME, all);
            let public = self.variables.keys().filter(|name| !name.starts_with('_'));
            sight.set(
                "_cookiecutter",
                dict(public.map(|name| (name, as_loaded(&self.unrendered(sight, name))))),
            );
        }
        Ok(())
    }

    /// The variables that say where the template and the project are.
    pub fn places(&self, sight: &Sight<'_>) -> Vec<(&'static str, Python)> {
        let (address, foreign) = (sight.address(), sight.foreign);
        if sight.occasion().is_cruft {
            return vec![
                ("_template", address.into()),
                (
                    "_commit",
                    sight.template().source().revision.commit.clone().into(),
                ),
            ];
        }
        let destination = std::path::absolute(sight.destination())
            .ok()
            .filter(|_| !foreign.is_under_test);
        let output =
            destination.and_then(|destination| Some(destination.parent()?.display().to_string()));
        let folder = if self.top.is_empty() {
            address.clone()
        } else {
            format!("{}/{}", address.trim_end_matches('/'), self.top)
        };
        vec![
            ("_template", address.into()),
            (
                "_output_dir",
                output.unwrap_or_else(|| ".".to_owned()).into(),
            ),
            ("_repo_dir", folder.into()),
            ("_checkout", foreign.named_revision.clone().into()),
        ]
    }

    fn offers(&self, sight: &Sight<'_>, question: &Question) -> Result<Vec<(Value, Python)>> {
        let items = self.variables[&question.name]
            .0
            .as_array()
            .unwrap_or_default()
            .iter();
        items
            .map(|item| {
                Ok((
                    item.clone(),
                    rendered(sight, &to_python(item), &question.place)?,
                ))
            })
            .collect()
    }

    pub fn choices(&self, sight: &Sight<'_>, question: &Question) -> Result<Vec<Choice>> {
        if let Choices::Listed(listed) = &question.choices {
            return Ok(listed.clone());
        }
        self.offers(sight, question)?
            .iter()
            .map(|(_, offer)| Ok(super::choice(&from_python(offer)?, None)))
            .collect()
    }

    pub fn default(&self, sight: &Sight<'_>, question: &Question) -> Result<Python> {
        let written = &self.variables[&question.name].0;
        let written = to_python(
            written
                .as_array()
                .and_then(<[Value]>::first)
                .unwrap_or(written),
        );
        sight.noting_chance(&question.name, &written, || {
            rendered(sight, &written, &question.place)
        })
    }

    /// `is_final` for what was recorded or typed at a prompt; any other answer is rendered as a default is.
    pub fn convert(
        &self,
        sight: &Sight<'_>,
        question: &Question,
        given: &Value,
        is_final: bool,
    ) -> Result<Python> {
        let finished = |value: &Value| {
            if is_final {
                Ok(to_python(value))
            } else {
                rendered(sight, &to_python(value), &question.place)
            }
        };
        match (&self.variables[&question.name].0, given) {
            (Value::Array(_), _) => {
                let offers = self.offers(sight, question)?;
                let names: Vec<_> = offers
                    .iter()
                    .map(|(_, offer)| from_python(offer).map(|offer| offer.to_string()))
                    .collect::<Result<_>>()?;
                let position = |given: &Value| {
                    offers.iter().zip(&names).position(|((written, _), name)| {
                        [name, &written.to_string()].contains(&&given.to_string())
                    })
                };
                // Of several choices the first counts.
                match position(given).or_else(|| position(given.as_array()?.first()?)) {
                    Some(index) => Ok(offers[index].1.clone()),
                    None => Err((question
                        .refusal(INVALID_CHOICE, given, "is not offered")
                        .with_help(format!("choose from {}", text::quoted(&names))))
                    .suggesting(&given.to_string(), &names)),
                }
            }
            (Value::Bool(_), Value::String(typed)) => match &*typed.trim().to_lowercase() {
                "1" | "true" | "t" | "yes" | "y" | "on" => Ok(true.into()),
                "0" | "false" | "f" | "no" | "n" | "off" => Ok(false.into()),
                _ => Err(question
                    .refusal(WRONG_TYPE, given, "is not a boolean")
                    .with_help("answer `true` or `false`")),
            },
            (Value::Table(_), Value::String(typed)) => match json::load(typed)
                .ok()
                .filter(|parsed| parsed.kind() == ValueKind::Map)
            {
                Some(parsed) => self.convert(sight, question, &from_python(&parsed)?, is_final),
                None => Err(question
                    .refusal(WRONG_TYPE, given, "is not a JSON object")
                    .with_help(r#"write it as '{"key": "value"}'"#)),
            },
            (Value::Table(_), Value::Table(_)) if is_final => finished(given),
            (_, Value::Array(items)) if !is_final && !items.is_empty() => finished(&items[0]),
            (written, _) => finished(&overridden(written, given)),
        }
    }
}

/// As Cookiecutter reads it from JSON, which shows when a mapping is printed.
fn as_loaded(value: &Value) -> Python {
    match value {
        Value::Array(items) => list(items.iter().map(as_loaded)),
        Value::Table(table) => ordered(table.iter().map(|(key, item)| (key, as_loaded(item)))),
        scalar => to_python(scalar),
    }
}
