//! Settling one question's answer.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};

use jigworks_harness::{Diagnostic, Result};

use crate::ask::reads_as_false;
use crate::foreign::Sight;
use crate::scope::Scope;
use crate::{Choice, Choices, Inputs, Prompt, Prompter, Question, Template, Value, seed};

/// Where an answer comes from, which decides how it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The command line.
    Typed,
    /// A file or a test case.
    Supplied,
    /// A prompt, or a project's record of one.
    Final,
    Default,
}

/// A question that applies and has no answer yet.
pub struct Open<'a> {
    pub question: &'a Question,
    pub choices: &'a [Choice],
    pub default: Option<&'a Value>,
    asking: &'a Asking<'a>,
}

impl Open<'_> {
    pub fn accepts(&self, value: &Value) -> bool {
        self.asking
            .accept(self.question, self.choices, value, Origin::Final)
            .is_ok()
    }
}

pub(crate) const CANCELLED: &str = "tpl::eval::cancelled";

pub(crate) enum Settled {
    Answer(Value),
    /// Templates see it, but it is no answer.
    SkippedDefault(Value),
    Skipped,
}

pub(crate) struct Asking<'a> {
    pub scope: &'a Arc<Scope>,
    /// For Copier and Cookiecutter, which have rules of their own for each step.
    pub sight: Option<Sight<'a>>,
    pub inputs: &'a Inputs,
    pub prompter: Option<&'a dyn Prompter>,
}

impl Asking<'_> {
    pub fn settle(
        &self,
        question: &Question,
        choose: &mut dyn FnMut(&Open<'_>) -> Option<Value>,
    ) -> Result<Settled> {
        if !self.applies(question)? {
            return Ok(self
                .skipped(question)?
                .map_or(Settled::Skipped, Settled::SkippedDefault));
        }
        let choices = &*self.scope.choices(question)?;
        if choices.is_empty()
            && matches!(question.choices, Choices::From(_))
            && self.sight.is_none()
        {
            return Ok(Settled::Skipped);
        }
        if let Some(value) = self.given(question, choices)? {
            return Ok(Settled::Answer(value));
        }
        let (default, is_asked) = match &self.sight {
            Some(sight) => (sight.default(question)?, sight.holds(question, "ask")?),
            None => (
                question
                    .default
                    .as_ref()
                    .map(|default| self.scope.evaluate(default))
                    .transpose()?,
                true,
            ),
        };
        let chosen = match self.prompter {
            _ if !is_asked => None,
            Some(prompter) => Some(self.ask(prompter, question, choices, default.as_ref())?),
            None => choose(&Open {
                question,
                choices,
                default: default.as_ref(),
                asking: self,
            }),
        };
        if let Some(value) = chosen.filter(|value| Some(value) != default.as_ref()) {
            self.sight
                .as_ref()
                .inspect(|sight| sight.note_given(question, &value));
            return self
                .accept(question, choices, &value, Origin::Final)
                .map(Settled::Answer);
        }
        let name = &question.name;
        let default = default.ok_or_else(|| {
            Diagnostic::error(
                "tpl::eval::unanswered",
                format!("the question `{name}` has no answer and no default"),
            )
            .located(question.place.clone())
            .with_help(format!(
                "pass `--answer {name}=VALUE`, or give it in an answers file or a case"
            ))
        })?;
        self.accept(question, choices, &default, Origin::Default)
            .map(Settled::Answer)
    }

    /// The answer from the command line, a file or the project, in that order.
    fn given(&self, question: &Question, choices: &[Choice]) -> Result<Option<Value>> {
        let (inputs, name) = (self.inputs, &question.name);
        let typed = inputs
            .typed
            .get(name)
            .map(|text| Value::from(text.as_str()));
        let sources = [
            (typed.as_ref(), Origin::Typed),
            (inputs.supplied.get(name), Origin::Supplied),
            (inputs.recorded.get(name), Origin::Final),
        ];
        let Some((value, origin)) = sources
            .into_iter()
            .find_map(|(value, origin)| Some((value?, origin)))
        else {
            return Ok(None);
        };
        let accepted = self.accept(question, choices, value, origin);
        let template = &self.scope.template;
        // Copier asks again when an earlier answer is no longer valid.
        if accepted.is_err()
            && origin == Origin::Final
            && template.kind == crate::Kind::Copier
            && !template.needs_original()
        {
            return Ok(None);
        }
        self.sight
            .as_ref()
            .inspect(|sight| sight.note_given(question, value));
        accepted.map(Some)
    }

    fn accept(
        &self,
        question: &Question,
        choices: &[Choice],
        value: &Value,
        origin: Origin,
    ) -> Result<Value> {
        let value = match (&self.sight, origin) {
            (Some(sight), _) => return sight.accept(question, value, origin),
            (None, Origin::Typed) => question.parse(&value.to_string())?,
            (None, _) => value.clone().normalized(),
        };
        question.check(&value, choices).map(|()| value)
    }

    /// What templates see of a question that does not apply.
    fn skipped(&self, question: &Question) -> Result<Option<Value>> {
        if let Some(sight) = &self.sight {
            return sight.skipped(question);
        }
        let default = question
            .default
            .as_ref()
            .filter(|_| question.default_when_skipped);
        let value = default
            .map(|default| self.scope.evaluate(default))
            .transpose()?;
        value
            .iter()
            .try_for_each(|value| question.check_type(value))
            .map(|()| value)
    }

    fn applies(&self, question: &Question) -> Result<bool> {
        let Some(when) = &question.when else {
            return Ok(true);
        };
        let applies = match &self.sight {
            Some(sight) => sight.holds(question, "when")?,
            None => match (self.scope.evaluate(when)?, &when.program) {
                (Value::String(text), Some(program)) if !program.is_typed() => {
                    !reads_as_false(&text)
                }
                (value, _) => value.is_true(),
            },
        };
        if let Some(id) = self
            .scope
            .template
            .0
            .coverage
            .conditions
            .get(&question.name)
        {
            self.scope
                .taken
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(id + usize::from(!applies));
        }
        Ok(applies)
    }

    fn ask(
        &self,
        prompter: &dyn Prompter,
        question: &Question,
        choices: &[Choice],
        default: Option<&Value>,
    ) -> Result<Value> {
        const MOST_TRIES: usize = 100;
        default
            .filter(|_| self.sight.is_none())
            .iter()
            .try_for_each(|default| question.check_type(default))?;
        let users = self.scope.template.host.user.defaults.get(&question.name);
        let mut prefill = users
            .filter(|value| self.accept(question, choices, value, Origin::Final).is_ok())
            .cloned();
        if let (None, Some(from), Some(project)) =
            (&prefill, &question.default_from, &self.inputs.project)
        {
            prefill = seed::prefill(from, project, &question.place)?;
        }
        let (prefill, mut problem) = (prefill.or(default.cloned()), None);
        let shown = self.sight.as_ref().map(|sight| sight.shown(question));
        let question = shown.as_ref().unwrap_or(question);
        for _ in 0..MOST_TRIES {
            let value = prompter.ask(&Prompt {
                question,
                choices,
                prefill: prefill.as_ref(),
                problem: problem.as_ref(),
            })?;
            match self.accept(question, choices, &value, Origin::Final) {
                Ok(_) => return Ok(value),
                Err(error) => problem = Some(error),
            }
        }
        Err(problem.unwrap_or_else(|| Diagnostic::error(CANCELLED, "cancelled")))
    }
}

impl Scope {
    pub fn choices<'a>(
        self: &Arc<Self>,
        question: &'a Question,
    ) -> Result<std::borrow::Cow<'a, [Choice]>> {
        if let Some(sight) = self.sight() {
            return sight.choices(question).map(Into::into);
        }
        let path = match &question.choices {
            Choices::None => return Ok((&[]).into()),
            Choices::Listed(choices) => return Ok(choices.into()),
            Choices::From(path) => path,
        };
        let mut keys = path.split('.');
        let data;
        let start = match keys.next().unwrap_or_default() {
            "data" => {
                data = self.data(keys.next().unwrap_or_default())?;
                data.as_ref().map(|data| &data.value)
            }
            name => self.value(name)?.map(|(value, _)| value),
        };
        let found = start.and_then(|start| keys.try_fold(start, |value, key| value.get(key)));
        let choices = found
            .and_then(Value::as_array)
            .and_then(|items| items.iter().map(Choice::of).collect::<Option<Vec<_>>>());
        choices.map(Into::into).ok_or_else(|| {
            let is = found.map_or("does not exist", |_| "is not an array of choices");
            Diagnostic::error(
                "tpl::eval::bad_choices",
                format!("`{path}`, the choices of `{}`, {is}", question.name),
            )
            .located(question.place.clone())
            .with_help(
                "point `choices_from` at an array of strings, or of tables with a string `value`",
            )
        })
    }
}

impl Template {
    /// A question's choices, if they come from data that is the same for every project.
    pub fn fixed_choices(&self, question: &Question) -> Option<Vec<Choice>> {
        let Choices::From(path) = &question.choices else {
            return None;
        };
        let name = path.strip_prefix("data.")?.split('.').next()?;
        self.data_sources()
            .iter()
            .find(|data| data.name == name && data.is_fixed())?;
        Scope::new(self, None, BTreeSet::new(), None)
            .choices(question)
            .ok()
            .map(std::borrow::Cow::into_owned)
    }
}
