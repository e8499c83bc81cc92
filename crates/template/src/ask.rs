//! Going through a template's questions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use jigworks_git::url;
use jigworks_harness::{Diagnostic, Result};

use crate::foreign::{self, Session};
use crate::scope::Scope;
use crate::settle::{Asking, CANCELLED, Settled};
use crate::{
    Answers, Composed, Consent, Context, Message, Occasion, Open, Prompter, Template, Value,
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
