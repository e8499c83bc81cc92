//! Settling each question's answer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use jigworks_git::url;
use jigworks_harness::{Diagnostic, Result};

use crate::scope::Scope;
use crate::{
    Answers, Choice, Choices, Composed, Consent, Context, Prompt, Prompter, Question, Template,
    Value, seed,
};

/// All that a rendering depends on, besides the template.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Answers as they were typed on the command line. These win over all others.
    pub typed: BTreeMap<String, String>,
    pub supplied: Answers,
    /// A project's earlier answers. One for a question that is gone is dropped.
    pub recorded: Answers,
    /// A typed or supplied answer to no question is an error.
    pub strict_answers: bool,
    /// Ask for what is missing, if the host can.
    pub interactive: bool,
    pub project: Option<PathBuf>,
    /// Allows or forbids data from the network, whatever the user trusts.
    pub network: Option<bool>,
    /// Commits to use for children, in place of looking their `ref` up again.
    pub composed: Vec<Composed>,
}

/// A question that applies and has no answer yet.
pub struct Open<'a> {
    pub question: &'a Question,
    pub choices: &'a [Choice],
    pub default: Option<&'a Value>,
}

impl Open<'_> {
    pub fn accepts(&self, value: &Value) -> bool {
        self.question.check(value, self.choices).is_ok()
    }
}

/// Whether text that a `when` rendered means no.
pub(crate) fn reads_as_false(text: &str) -> bool {
    matches!(
        &*text.trim().to_ascii_lowercase(),
        "" | "false" | "0" | "none"
    )
}

impl Template {
    /// Asks and checks the questions. Computed values and data are left for when they are read.
    pub fn answer(&self, inputs: &Inputs) -> Result<Context> {
        self.answer_with(inputs, &mut |_| None)
    }

    /// As [`Template::answer`], but `choose` may answer each question that is still open when it is reached.
    pub fn answer_with(
        &self,
        inputs: &Inputs,
        choose: &mut dyn FnMut(&Open<'_>) -> Option<Value>,
    ) -> Result<Context> {
        let ignored = self.unknown_answers(inputs)?;
        let prompter = self.host.prompter.as_deref().filter(|_| inputs.interactive);
        let scope = Scope::new(
            self,
            inputs.project.clone(),
            self.allowed_data(inputs, prompter)?,
        );
        let mut context = Context::new(Arc::clone(&scope), inputs, ignored);
        let asking = Asking {
            scope: &scope,
            inputs,
            prompter,
        };
        for question in self.questions() {
            let (value, kept) = match asking
                .settle(question, choose)
                .map_err(|error| context.without_secrets(error))?
            {
                Settled::Answer(value) => (value, &mut context.answers),
                Settled::SkippedDefault(value) => (value, &mut context.skipped_defaults),
                Settled::Skipped => continue,
            };
            scope.set(&question.name, &value);
            kept.insert(question.name.clone(), value);
        }
        Ok(context)
    }

    pub fn unknown_answers(&self, inputs: &Inputs) -> Result<Vec<String>> {
        let names = || self.questions().iter().map(|question| &question.name);
        let given: BTreeSet<_> = inputs.typed.keys().chain(inputs.supplied.keys()).collect();
        let unknown: Vec<_> = given
            .into_iter()
            .filter(|key| !names().any(|name| name == *key))
            .cloned()
            .collect();
        match unknown.first() {
            Some(key) if inputs.strict_answers => Err(Diagnostic::error(
                "tpl::answers::unknown_key",
                format!("the template has no question `{key}`"),
            )
            .with_help("`git tpl questions` lists them")
            .suggesting(key, names())),
            _ => Ok(unknown),
        }
    }

    /// Settles, before any question, which data may come from the network.
    fn allowed_data(
        &self,
        inputs: &Inputs,
        prompter: Option<&dyn Prompter>,
    ) -> Result<BTreeSet<String>> {
        let mut allowed = BTreeSet::new();
        for data in self
            .data_sources()
            .iter()
            .filter(|data| data.uses_network())
        {
            let is_trusted = || {
                self.host
                    .trusts(&self.source().address, self.source().folder.as_deref())
            };
            let consent = match (inputs.network, prompter) {
                (Some(true), _) => Consent::Allow,
                (None, _) if is_trusted() => Consent::Allow,
                (None, Some(prompter)) => prompter.consent(&format!(
                    "the data `{}` from {}",
                    data.name,
                    url::without_user(&data.source.written.to_string())
                ))?,
                _ => Consent::Skip,
            };
            match consent {
                Consent::Allow => allowed.extend([data.name.clone()]),
                Consent::Skip => {}
                Consent::Abort => {
                    return Err(Diagnostic::error("tpl::data::cancelled", "cancelled"));
                }
            }
        }
        Ok(allowed)
    }
}

enum Settled {
    Answer(Value),
    /// Templates see it, but it is no answer.
    SkippedDefault(Value),
    Skipped,
}

struct Asking<'a> {
    scope: &'a Arc<Scope>,
    inputs: &'a Inputs,
    prompter: Option<&'a dyn Prompter>,
}

impl Asking<'_> {
    fn settle(
        &self,
        question: &Question,
        choose: &mut dyn FnMut(&Open<'_>) -> Option<Value>,
    ) -> Result<Settled> {
        if !self.applies(question)? {
            let Some(default) = question
                .default
                .as_ref()
                .filter(|_| question.default_when_skipped)
            else {
                return Ok(Settled::Skipped);
            };
            let value = self.scope.evaluate(default)?;
            return question
                .check_type(&value)
                .map(|()| Settled::SkippedDefault(value));
        }
        let choices = self.scope.choices(question)?;
        if choices.is_empty() && matches!(question.choices, Choices::From(_)) {
            return Ok(Settled::Skipped);
        }
        let name = &question.name;
        let default = || {
            question
                .default
                .as_ref()
                .map(|default| self.scope.evaluate(default))
                .transpose()
        };
        let given = self
            .inputs
            .supplied
            .get(name)
            .or(self.inputs.recorded.get(name));
        let value = match (self.inputs.typed.get(name), given, self.prompter) {
            (Some(typed), _, _) => question.parse(typed)?,
            (None, Some(value), _) => value.clone().normalized(),
            (None, None, Some(prompter)) => {
                return self
                    .ask(prompter, question, &choices, default()?)
                    .map(Settled::Answer);
            }
            (None, None, None) => {
                let default = default()?;
                choose(&Open {
                    question,
                    choices: &choices,
                    default: default.as_ref(),
                })
                .or(default)
                .ok_or_else(|| {
                    Diagnostic::error(
                        "tpl::eval::unanswered",
                        format!("the question `{name}` has no answer and no default"),
                    )
                    .located(question.place.clone())
                    .with_help(format!(
                        "pass `--answer {name}=VALUE`, or give it in an answers file or a case"
                    ))
                })?
            }
        };
        question
            .check(&value, &choices)
            .map(|()| Settled::Answer(value))
    }

    fn applies(&self, question: &Question) -> Result<bool> {
        let Some(when) = &question.when else {
            return Ok(true);
        };
        let applies = match (self.scope.evaluate(when)?, &when.program) {
            (Value::String(text), Some(program)) if !program.is_typed() => !reads_as_false(&text),
            (value, _) => value.is_true(),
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
        default: Option<Value>,
    ) -> Result<Value> {
        const MOST_TRIES: usize = 100;
        default
            .iter()
            .try_for_each(|default| question.check_type(default))?;
        let users = self.scope.template.host.user.defaults.get(&question.name);
        let mut prefill = users
            .filter(|value| question.check(value, choices).is_ok())
            .cloned();
        if let (None, Some(from), Some(project)) =
            (&prefill, &question.default_from, &self.inputs.project)
        {
            prefill = seed::prefill(from, project, &question.place)?;
        }
        let (prefill, mut problem) = (prefill.or(default), None);
        for _ in 0..MOST_TRIES {
            let value = prompter.ask(&Prompt {
                question,
                choices,
                prefill: prefill.as_ref(),
                problem: problem.as_ref(),
            })?;
            match question.check(&value, choices) {
                Ok(()) => return Ok(value),
                Err(error) => problem = Some(error),
            }
        }
        Err(problem.unwrap_or_else(|| Diagnostic::error("tpl::eval::cancelled", "cancelled")))
    }
}

impl Scope {
    pub fn choices<'a>(
        self: &Arc<Self>,
        question: &'a Question,
    ) -> Result<std::borrow::Cow<'a, [Choice]>> {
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
        Scope::new(self, None, BTreeSet::new())
            .choices(question)
            .ok()
            .map(std::borrow::Cow::into_owned)
    }
}
