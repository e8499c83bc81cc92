//! How each step of settling an answer goes for the two kinds.

use jigworks_harness::Result;

use super::{Manifest, Sight, from_python, to_python};
use crate::python::object::locked;
use crate::settle::Origin;
use crate::{Choice, Question, Value, cookiecutter, copier};

impl Sight<'_> {
    /// Makes the names ready for a question, or with `None` for rendering.
    pub fn prepare(&self, question: Option<&Question>) -> Result<()> {
        let prepared = match &self.foreign.manifest {
            Manifest::Copier(manifest) => {
                manifest.prepare(self);
                Ok(())
            }
            Manifest::Cookiecutter(manifest) => manifest.prepare(self, question),
        };
        prepared.or_else(|error| {
            if self.foreign.needs_original() {
                Ok(())
            } else {
                Err(error)
            }
        })
    }

    fn rules(&self, question: &Question) -> Option<&copier::Rules> {
        match &self.foreign.manifest {
            Manifest::Copier(manifest) => manifest.rules.get(&question.name),
            Manifest::Cookiecutter(_) => None,
        }
    }

    /// `key` is `when` or `ask`.
    pub fn holds(&self, question: &Question, key: &str) -> Result<bool> {
        self.rules(question)
            .map_or(Ok(true), |rules| rules.holds(self, key))
    }

    /// What templates see of a question that does not apply. A given answer still counts.
    pub fn skipped(&self, question: &Question) -> Result<Option<Value>> {
        copier::forget(self, &question.name);
        let Some(rules) = self.rules(question) else {
            return Ok(None);
        };
        let value = match self.get(&question.name) {
            Some(given) if self.session.inputs.gives(&question.name) => Some(given),
            _ => rules.default(self, question)?,
        };
        value
            .map(|value| self.accepted(rules.convert(self, question, &value)?))
            .transpose()
    }

    /// The question with its words rendered.
    pub fn shown(&self, question: &Question) -> Question {
        let whole = [Some(&*question.prompt), question.help.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n");
        let whole = self.text(&whole, &question.place).unwrap_or(whole);
        let (prompt, help) = whole
            .trim()
            .split_once('\n')
            .map_or((whole.trim(), None), |(first, rest)| {
                (first, Some(rest.to_owned()))
            });
        Question {
            prompt: prompt.to_owned(),
            help,
            ..question.clone()
        }
    }

    pub fn choices(&self, question: &Question) -> Result<Vec<Choice>> {
        match &self.foreign.manifest {
            Manifest::Copier(manifest) => manifest.rules[&question.name].choices(self),
            Manifest::Cookiecutter(manifest) => manifest.choices(self, question),
        }
    }

    /// It is meant for all templates, so one that this question refuses is passed over.
    fn user_default(&self, question: &Question) -> Option<minijinja::Value> {
        let own = self.foreign.user_defaults.get(&question.name)?;
        let written = to_python(own);
        let work = || match &self.foreign.manifest {
            Manifest::Copier(manifest) => {
                let (rules, value) = (
                    &manifest.rules[&question.name],
                    self.rendered(&written, &question.place)?,
                );
                let value = rules.convert(self, question, &value)?;
                rules.validate(self, question, &value).map(|()| value)
            }
            Manifest::Cookiecutter(manifest) => manifest.convert(self, question, own, false),
        };
        self.noting_chance(&question.name, &written, work).ok()
    }

    /// A default that its own question would refuse is given as it is.
    pub fn default(&self, question: &Question) -> Result<Option<Value>> {
        if let Some(value) = self.user_default(question) {
            return self.accepted(value).map(Some);
        }
        let rules = match &self.foreign.manifest {
            Manifest::Copier(manifest) => &manifest.rules[&question.name],
            Manifest::Cookiecutter(manifest) => {
                return self.accepted(manifest.default(self, question)?).map(Some);
            }
        };
        let converted = |value| {
            rules
                .convert(self, question, &value)
                .map_or_else(|_| from_python(&value), |value| self.accepted(value))
        };
        let is_usable = |value: &minijinja::Value| {
            !value.is_none() || rules.convert(self, question, value).is_ok()
        };
        rules
            .default(self, question)?
            .filter(is_usable)
            .map(converted)
            .transpose()
    }

    /// Converts and validates an answer.
    pub fn accept(&self, question: &Question, value: &Value, origin: Origin) -> Result<Value> {
        let default = locked(&self.session.exact)
            .clone()
            .filter(|(plain, _)| origin == Origin::Default && plain == value);
        let converted = match (default, &self.foreign.manifest) {
            (Some((_, exact)), _) => exact,
            (_, Manifest::Copier(manifest)) => {
                manifest.rules[&question.name].convert(self, question, &to_python(value))?
            }
            (_, Manifest::Cookiecutter(manifest)) => {
                manifest.convert(self, question, value, origin == Origin::Final)?
            }
        };
        if let Some(rules) = self
            .rules(question)
            .filter(|_| !(question.secret && origin == Origin::Default))
        {
            rules.validate(self, question, &converted)?;
        }
        self.accepted(converted)
    }

    /// An accepted answer in the model's terms.
    fn accepted(&self, value: minijinja::Value) -> Result<Value> {
        let plain = from_python(&value)?;
        *locked(&self.session.exact) = Some((plain.clone(), value));
        Ok(plain)
    }

    /// Notes that a user chose this answer, whatever its default was.
    pub fn note_given(&self, question: &Question, value: &Value) {
        locked(&self.session.by_chance).remove(&question.name);
        locked(&self.session.given)
            .entry(question.name.clone())
            .or_insert_with(|| value.clone());
    }

    pub fn settle(&self, question: &Question, value: &Value, is_skipped: bool) {
        let exact = locked(&self.session.exact)
            .take()
            .filter(|(plain, _)| plain == value);
        let value = exact.map_or_else(|| to_python(value), |(_, exact)| exact);
        match &self.foreign.manifest {
            Manifest::Copier(_) => copier::settle(self, question, value, is_skipped),
            Manifest::Cookiecutter(_) => cookiecutter::settle(self, &question.name, value),
        }
    }

    /// Makes the public answers into those to store.
    pub fn revise_recorded(&self, recorded: &mut crate::Answers) {
        let (session, template) = (self.session, self.template());
        if let Some(original) = session.of_original.get() {
            let public = template
                .questions()
                .iter()
                .filter(|question| !question.secret);
            let settled = public.filter_map(|question| {
                Some((question.name.clone(), original.get(&question.name)?.clone()))
            });
            let own = std::mem::replace(recorded, settled.collect());
            // What an extension makes may be a secret too, if it looks like one.
            let is_token = |text: &str| text.len() >= 12 && !text.contains([' ', '@']);
            let made = recorded.iter().filter(|(name, value)| {
                own.get(*name) != Some(value) && !locked(&session.given).contains_key(*name)
            });
            let tokens: Vec<_> = made
                .filter(|(_, value)| value.as_str().is_some_and(is_token))
                .map(|(name, _)| name.clone())
                .collect();
            locked(&session.by_chance).extend(tokens);
        }
        // A value drawn at random may be a secret, unless Copier's answers file shows it anyway.
        if !template.files().iter().any(|file| {
            file.is_templated
                && (file.name.contains("answers_file") || file.name.contains("copier-answers"))
        }) {
            recorded.retain(|name, _| !locked(&session.by_chance).contains(name));
        }
        let given = session
            .inputs
            .recorded
            .clone()
            .into_iter()
            .chain(locked(&session.given).clone());
        recorded.extend(given.filter(|(name, _)| self.foreign.has_private(name)));
    }
}
