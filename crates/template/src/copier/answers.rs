//! Copier's questions: how an answer is converted, offered and validated.

use jigworks_harness::{Diagnostic, Location, Result, text};
use minijinja::value::ValueKind;

use super::Document;
use super::context::UNSET;
use crate::foreign::{Engines, Sight, from_python, placed};
use crate::python::object::{self, list};
use crate::python::{self, json, print, yaml};
use crate::question::{INVALID_CHOICE, WRONG_TYPE};
use crate::{Choice, Choices, Question, QuestionType};

type Python = minijinja::Value;

const TYPES: [&str; 7] = ["str", "bool", "int", "float", "json", "yaml", "path"];

/// A question as it was written.
pub(crate) struct Rules {
    fields: Python,
    /// Of `type`, `default`, `choices` and so on.
    places: Vec<(&'static str, Location)>,
}

struct Offer {
    label: String,
    value: Python,
    /// Why it cannot be chosen.
    objection: String,
}

/// Copier's reading of a value as a boolean.
pub(super) fn is_true(value: &Python) -> bool {
    let Some(text) = value.as_str() else {
        return value.is_true();
    };
    let text = text.trim().to_lowercase();
    text.parse::<f64>().map_or_else(
        |_| !["", "n", "no", "f", "false", "off", "~", "null", "none"].contains(&&*text),
        |number| number != 0.0,
    )
}

fn cast(kind: &str, value: &Python) -> Option<Python> {
    match (kind, value.as_str()) {
        ("json", Some(text)) => json::load(text).ok(),
        ("yaml", Some(text)) => yaml::load_one(text).ok(),
        ("json" | "yaml", None) => Some(value.clone()),
        _ if value.is_none() => None,
        ("bool", _) => Some(is_true(value).into()),
        ("int", _) => python::to_integer(value).ok(),
        ("float", _) => python::to_float(value).ok()?.map(Python::from),
        _ if matches!(value.kind(), ValueKind::Seq | ValueKind::Map) => None,
        _ => print::text(value).ok().map(Python::from),
    }
}

/// Each choice with its label. A label may stand before its value, and a validator beside it.
fn offers(written: &Python, render: &dyn Fn(&Python) -> Result<Python>) -> Result<Vec<Offer>> {
    let entries = match object::pairs(written) {
        Ok(pairs) => pairs
            .into_iter()
            .map(|(label, value)| list([label, value]))
            .collect(),
        Err(_) => object::items(written).unwrap_or_default(),
    };
    let offer = |entry: &Python| {
        let pair = object::items(entry)
            .ok()
            .filter(|pair| entry.kind() == ValueKind::Seq && pair.len() == 2);
        let (label, value) = pair
            .as_ref()
            .map_or((entry, entry), |pair| (&pair[0], &pair[1]));
        let field = |key: &str| object::get(value, &key.into()).filter(|_| pair.is_some());
        let shown = |value: &Python| {
            render(value).map(|value| print::text(&value).unwrap_or_default().into_owned())
        };
        let (label, value) = (
            shown(label)?,
            render(&field("value").unwrap_or_else(|| value.clone()))?,
        );
        let objection = field("validator")
            .as_ref()
            .map(shown)
            .transpose()?
            .unwrap_or_default();
        Ok(Offer {
            value: if value.is_none() {
                label.as_str().into()
            } else {
                value
            },
            label,
            objection,
        })
    };
    entries.iter().map(offer).collect()
}

impl Offer {
    fn choice(&self, kind: &str) -> Choice {
        let value = from_python(&cast(kind, &self.value).unwrap_or_else(|| self.value.clone()))
            .unwrap_or_default()
            .to_string();
        Choice {
            label: (self.label != value).then(|| self.label.clone()),
            value,
            help: None,
        }
    }
}

impl Rules {
    pub(super) fn question(
        document: &Document,
        name: &str,
        written: &Python,
        engines: &Engines,
    ) -> Result<(Question, Self)> {
        let fields = if written.kind() == ValueKind::Map {
            written.clone()
        } else {
            object::dict([("default", written.clone())])
        };
        let keys = ["type", "default", "choices", "when", "validator", "help"];
        let rules = Self {
            fields,
            places: keys
                .map(|key| (key, document.place(&format!("{name}.{key}"))))
                .into(),
        };
        let formula = |key| {
            rules
                .field(key)
                .map(|value| engines.formula(from_python(&value)?, rules.place(key).clone()))
                .transpose()
        };
        formula("validator")?;
        let declared = rules.kind(&|text| Ok(text.to_owned()))?;
        let is_plain = |text: &str| engines.options.syntax.is_plain(text);
        if is_plain(&declared) && !TYPES.contains(&&*declared) {
            let error = Diagnostic::error(
                "tpl::manifest::invalid_question",
                format!("the question `{name}` has the unknown type `{declared}`"),
            );
            return Err(error
                .located(rules.place("type").clone())
                .with_help(format!("choose from {}", text::quoted(TYPES)))
                .suggesting(&declared, TYPES));
        }
        let choices = match rules.field("choices").filter(Python::is_true) {
            None => Choices::None,
            Some(listed)
                if listed.as_str().is_none()
                    && is_plain(&listed.to_string().replace("{\"", "").replace("{'", "")) =>
            {
                Choices::Listed(
                    offers(&listed, &|value| Ok(value.clone()))?
                        .iter()
                        .map(|offer| offer.choice(&declared))
                        .collect(),
                )
            }
            Some(computed) => Choices::From(from_python(&computed)?.to_string()),
        };
        let help = rules
            .field("help")
            .filter(Python::is_true)
            .map(|help| help.to_string());
        let (prompt, help) = help.as_deref().map_or((name, ""), |help| {
            help.trim().split_once('\n').unwrap_or((help.trim(), ""))
        });
        let question = Question {
            name: name.to_owned(),
            kind: match (&choices, &*declared) {
                (Choices::None, "bool") => QuestionType::Boolean,
                (Choices::None, "int") => QuestionType::Integer,
                (Choices::None, _) => QuestionType::String,
                _ if rules.is("multiselect", false) => QuestionType::MultiChoice,
                _ => QuestionType::Choice,
            },
            prompt: prompt.to_owned(),
            help: (!help.trim().is_empty()).then(|| help.trim().to_owned()),
            default_when_skipped: rules.field("default").is_some(),
            default: formula("default")?,
            when: formula("when")?,
            choices,
            default_from: None,
            pattern: None,
            secret: rules.is("secret", false)
                || document
                    .strings("_secret_questions")
                    .iter()
                    .any(|secret| secret == name),
            place: document.place(name),
            layer: 0,
            declared_type: Some(declared),
        };
        Ok((question, rules))
    }

    fn field(&self, key: &str) -> Option<Python> {
        object::get(&self.fields, &key.into())
    }

    fn is(&self, key: &str, default: bool) -> bool {
        self.field(key).map_or(default, |value| is_true(&value))
    }

    fn place(&self, key: &str) -> &Location {
        &self
            .places
            .iter()
            .find(|(known, _)| *known == key)
            .unwrap_or(&self.places[0])
            .1
    }

    fn kind(&self, render: &dyn Fn(&str) -> Result<String>) -> Result<String> {
        if let Some(declared) = self.field("type").filter(Python::is_true) {
            return render(&declared.to_string());
        }
        let implied = self
            .field("default")
            .map(|default| print::type_name(&default));
        Ok(implied
            .filter(|name| TYPES.contains(name))
            .unwrap_or("yaml")
            .to_owned())
    }

    fn kind_in(&self, sight: &Sight<'_>) -> Result<String> {
        self.kind(&|text| sight.text(text, self.place("type")))
    }

    /// `key` is `when` or `ask`.
    pub fn holds(&self, sight: &Sight<'_>, key: &str) -> Result<bool> {
        self.field(key).map_or(Ok(true), |value| {
            Ok(is_true(&sight.rendered(&value, self.place(key))?))
        })
    }

    fn offers(&self, sight: &Sight<'_>) -> Result<Vec<Offer>> {
        let place = self.place("choices");
        let Some(mut written) = self.field("choices").filter(Python::is_true) else {
            return Ok(Vec::new());
        };
        if let Some(text) = written.as_str() {
            written =
                yaml::load_one(&sight.text(text, place)?).map_err(|error| placed(&error, place))?;
        }
        offers(&written, &|value| sight.rendered(value, place))
    }

    pub fn choices(&self, sight: &Sight<'_>) -> Result<Vec<Choice>> {
        let kind = self.kind_in(sight)?;
        Ok(self
            .offers(sight)?
            .iter()
            .filter(|offer| offer.objection.is_empty())
            .map(|offer| offer.choice(&kind))
            .collect())
    }

    pub fn default(&self, sight: &Sight<'_>, question: &Question) -> Result<Option<Python>> {
        let Some(written) = self.field("default") else {
            return Ok(None);
        };
        let value = sight.noting_chance(&question.name, &written, || {
            sight.rendered(&written, self.place("default"))
        })?;
        Ok(Some(value).filter(|value| !value.as_str().is_some_and(|text| text.contains(UNSET))))
    }

    /// The value in the question's type, if it is among the choices.
    pub fn convert(
        &self,
        sight: &Sight<'_>,
        question: &Question,
        value: &Python,
    ) -> Result<Python> {
        let (kind, offers) = (self.kind_in(sight)?, self.offers(sight)?);
        let refuse = |code, value: &Python, problem: &str| {
            question.refusal(code, &from_python(value).unwrap_or_default(), problem)
        };
        let position = |value: &Python| {
            let converted = cast(&kind, value);
            let is_meant = |offer: &Offer| {
                (converted.is_some() && cast(&kind, &offer.value) == converted)
                    || value.as_str() == Some(&offer.choice(&kind).value)
            };
            let open = offers
                .iter()
                .enumerate()
                .filter(|(_, offer)| offer.objection.is_empty());
            open.clone()
                .find(|(_, offer)| is_meant(offer))
                .map(|(index, _)| index)
                .ok_or_else(|| {
                    let names: Vec<_> = open.map(|(_, offer)| offer.choice(&kind).value).collect();
                    let objection = offers
                        .iter()
                        .find(|offer| is_meant(offer))
                        .map(|offer| offer.objection.clone());
                    let error =
                        refuse(INVALID_CHOICE, value, "is not offered")
                            .with_help(objection.unwrap_or_else(|| {
                                format!("choose from {}", text::quoted(&names))
                            }));
                    error.suggesting(
                        value
                            .as_str()
                            .filter(|_| !question.secret)
                            .unwrap_or_default(),
                        &names,
                    )
                })
        };
        let converted = |value: &Python| {
            cast(&kind, value).ok_or_else(|| {
                refuse(WRONG_TYPE, value, &format!("is not of the type `{kind}`"))
                    .with_help("give a value of that type")
            })
        };
        if !self.is("multiselect", false) {
            return converted(if offers.is_empty() {
                value
            } else {
                &offers[position(value)?].value
            });
        }
        // Strings stay as they are written, so that `3.10` is not `3.1`.
        let reading = if kind == "str" {
            yaml::Reading::Texts
        } else {
            yaml::Reading::Plain
        };
        let parsed = |text| yaml::load_all(text, reading).ok()?.pop();
        let items = match value.as_str().map(|text| (text, parsed(text))) {
            Some((_, Some(items))) if object::is_list(&items) => {
                object::items(&items).unwrap_or_default()
            }
            Some((text, _)) => text
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(Python::from)
                .collect(),
            None => object::items(value).map_err(|_| refuse(WRONG_TYPE, value, "is not a list"))?,
        };
        let chosen = items
            .iter()
            .filter(|_| !offers.is_empty())
            .map(position)
            .collect::<Result<std::collections::BTreeSet<_>>>()?;
        chosen
            .into_iter()
            .map(|index| converted(&offers[index].value))
            .collect::<Result<Vec<_>>>()
            .map(list)
    }

    pub fn validate(&self, sight: &Sight<'_>, question: &Question, value: &Python) -> Result<()> {
        let Some(validator) = self.field("validator").filter(Python::is_true) else {
            return Ok(());
        };
        let sight = sight.with(Python::from_pairs([(
            question.name.as_str(),
            value.clone(),
        )]));
        match sight
            .text(&validator.to_string(), self.place("validator"))?
            .trim()
        {
            "" => Ok(()),
            objection => {
                let plain = from_python(value)?;
                let hidden = plain
                    .as_str()
                    .filter(|text| question.secret && !text.is_empty());
                let objection = hidden.map_or_else(
                    || objection.to_owned(),
                    |secret| objection.replace(secret, crate::SECRET),
                );
                Err(question
                    .refusal("tpl::eval::pattern_mismatch", &plain, "is not accepted")
                    .with_help(objection))
            }
        }
    }
}
