//! Settling each question's answer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use jigworks_git::url;
use jigworks_harness::{Diagnostic, Result};

use crate::Message;
use crate::Occasion;
use crate::foreign::{self, Session, Sight};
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
    pub occasion: Occasion,
}

impl Inputs {
    pub(crate) fn gives(&self, name: &str) -> bool {
        self.typed.contains_key(name) || self.supplied.contains_key(name)
    }
}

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
        self.answer_shifted(inputs, false, choose)
    }

    /// `is_shifted` moves each random value to its neighbour.
    pub(crate) fn answer_shifted(
        &self,
        inputs: &Inputs,
        is_shifted: bool,
        choose: &mut dyn FnMut(&Open<'_>) -> Option<Value>,
    ) -> Result<Context> {
        if let Some(foreign) = self
            .foreign
            .as_ref()
            .filter(|foreign| foreign.needs_original() && !foreign.is_trusted)
        {
            return Err(foreign::refusal(foreign, self.kind));
        }
        let session = self
            .foreign
            .as_ref()
            .map(|foreign| Session::new(foreign, inputs, is_shifted))
            .transpose()?;
        let ignored = self.unknown_answers(inputs)?;
        let prompter = self.host.prompter.as_deref().filter(|_| inputs.interactive);
        let scope = Scope::new(
            self,
            inputs.project.clone(),
            self.allowed_data(inputs, prompter)?,
            session,
        );
        let mut context = Context::new(Arc::clone(&scope), inputs, ignored);
        let asking = Asking {
            scope: &scope,
            sight: scope.sight(),
            inputs,
            prompter,
        };
        let sight = asking.sight.as_ref();
        if let Some((sight, prompter)) = sight.zip(prompter) {
            sight.prepare(self.questions().first())?;
            if let Some(Message::Text(words)) = sight.message("before")? {
                prompter.introduce(&scope.evaluate(&words)?.to_string());
            }
        }
        for question in self.questions() {
            sight.map_or(Ok(()), |sight| sight.prepare(Some(question)))?;
            let (value, is_skipped) = match asking.settle(question, choose) {
                Ok(Settled::Answer(value)) => (value, false),
                Ok(Settled::SkippedDefault(value)) => (value, true),
                Ok(Settled::Skipped) => continue,
                // What needs an extension is left to the original tool.
                Err(error) if self.needs_original() && error.code != CANCELLED => continue,
                Err(error) => return Err(context.without_secrets(error)),
            };
            scope.set(&question.name, &value);
            sight.inspect(|sight| sight.settle(question, &value, is_skipped));
            let kept = if is_skipped {
                &mut context.skipped_defaults
            } else {
                &mut context.answers
            };
            kept.insert(question.name.clone(), value);
        }
        sight.map_or(Ok(()), |sight| sight.prepare(None))?;
        Ok(context)
    }

    pub fn unknown_answers(&self, inputs: &Inputs) -> Result<Vec<String>> {
        let names = || self.questions().iter().map(|question| &question.name);
        let given: BTreeSet<_> = inputs.typed.keys().chain(inputs.supplied.keys()).collect();
        let unknown: Vec<_> = given
            .into_iter()
            .filter(|key| !names().any(|name| name == *key))
            .filter(|key| {
                !self
                    .foreign
                    .as_ref()
                    .is_some_and(|foreign| foreign.has_private(key))
            })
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

const CANCELLED: &str = "tpl::eval::cancelled";

enum Settled {
    Answer(Value),
    /// Templates see it, but it is no answer.
    SkippedDefault(Value),
    Skipped,
}

struct Asking<'a> {
    scope: &'a Arc<Scope>,
    /// For Copier and Cookiecutter, which have rules of their own for each step.
    sight: Option<Sight<'a>>,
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
