//! From a manifest's question to the model's, refusing keys that do not go together.

use jigworks_harness::{Diagnostic, Result};
use regex_lite::Regex;

use super::manifest::{ChoiceEntry, Document, QuestionEntry};
use crate::ask::reads_as_false;
use crate::jinja::{self, Engine};
use crate::{Choice, Choices, Formula, Pattern, Question, QuestionType, seed};

const INVALID: &str = "tpl::manifest::invalid_question";

pub struct Declaration<'a> {
    pub document: &'a Document,
    pub name: &'a str,
    pub entry: &'a QuestionEntry,
}

impl Declaration<'_> {
    pub fn question(&self, engine: &Engine, layer: usize) -> Result<Question> {
        self.check_keys()?;
        let entry = self.entry;
        let formula = |key, written: crate::Value| {
            Formula::typed(
                engine,
                written.normalized(),
                self.document.place(&["questions", self.name, key]),
            )
        };
        if let Some(from) = &entry.default_from {
            seed::check(from).map_err(|cause| {
                self.error("default_from", "has a bad `default_from`", "")
                    .caused_by(cause)
            })?;
        }
        let choices = match (&entry.choices, &entry.choices_from) {
            (Some(listed), _) => Choices::Listed(listed.iter().map(choice).collect()),
            (_, Some(path)) => Choices::From(path.trim().to_owned()),
            (None, None) => Choices::None,
        };
        let pattern = self.pattern(
            "pattern",
            entry.pattern.as_deref(),
            entry.message.as_deref(),
        )?;
        Ok(Question {
            name: self.name.to_owned(),
            kind: entry.kind,
            prompt: entry.prompt.clone().unwrap_or_else(|| self.name.to_owned()),
            help: entry.help.clone(),
            default: entry
                .default
                .clone()
                .map(|value| formula("default", value))
                .transpose()?,
            when: entry
                .when
                .as_deref()
                .map(|when| formula("when", when.into()))
                .transpose()?,
            default_when_skipped: entry.default_when_skipped,
            choices,
            default_from: entry.default_from.clone(),
            pattern: pattern.or(self.pattern(
                "item_pattern",
                entry.item_pattern.as_deref(),
                entry.item_message.as_deref(),
            )?),
            secret: entry.secret,
            place: self.document.place(&["questions", self.name]),
            layer,
            declared_type: None,
        })
    }

    /// The error for a `when` that is true whatever the answers are, since it is mostly plain text.
    pub fn always_true(&self, engine: &Engine) -> Option<Diagnostic> {
        let when = self.entry.when.as_deref()?;
        let shapes = jinja::shapes(when, engine.dialect())?;
        let is_only_values = !when.contains("{%")
            && when.trim().starts_with("{{")
            && when.matches("{{").count() == 1
            && when.trim().ends_with("}}");
        let is_always_true = if jinja::has_tags(when) {
            !is_only_values && shapes.iter().all(|shape| !reads_as_false(&shape.literal))
        } else {
            !when.trim().is_empty()
        };
        let help = format!(
            "put the whole condition in one pair of braces: `when = \"{{{{ {} }}}}\"`",
            when.replace("{{", "").replace("}}", "").trim()
        );
        is_always_true.then(|| {
            self.error(
                "when",
                "has a `when` that is plain text, and so never false",
                &help,
            )
        })
    }

    fn check_keys(&self) -> Result<()> {
        let entry = self.entry;
        let is_choice = matches!(entry.kind, QuestionType::Choice | QuestionType::MultiChoice);
        let (is_string, is_list) = (
            entry.kind == QuestionType::String,
            entry.kind == QuestionType::List,
        );
        let has_both = entry.when.is_some() && entry.default.is_some();
        let needs = [
            (
                "choices",
                entry.choices.is_some(),
                is_choice,
                "the type `choice` or `multi_choice`",
            ),
            (
                "choices_from",
                entry.choices_from.is_some(),
                is_choice,
                "the type `choice` or `multi_choice`",
            ),
            (
                "choices_from",
                entry.choices_from.is_some(),
                entry.choices.is_none(),
                "`choices` to be absent",
            ),
            (
                "type",
                is_choice,
                entry.choices.is_some() || entry.choices_from.is_some(),
                "`choices` or `choices_from`",
            ),
            (
                "choices",
                entry.choices.as_ref().is_some_and(Vec::is_empty),
                false,
                "at least one choice",
            ),
            (
                "choices_from",
                entry.choices_from.as_deref().is_some_and(jinja::has_tags),
                false,
                "a dotted path with no braces",
            ),
            (
                "default_when_skipped",
                entry.default_when_skipped,
                has_both,
                "both `when` and `default`",
            ),
            (
                "default_from",
                entry.default_from.is_some(),
                is_string,
                "the type `string`",
            ),
            (
                "pattern",
                entry.pattern.is_some(),
                is_string,
                "the type `string`",
            ),
            (
                "message",
                entry.message.is_some(),
                entry.pattern.is_some(),
                "`pattern`",
            ),
            (
                "item_pattern",
                entry.item_pattern.is_some(),
                is_list,
                "the type `list`",
            ),
            (
                "item_message",
                entry.item_message.is_some(),
                entry.item_pattern.is_some(),
                "`item_pattern`",
            ),
        ];
        match needs
            .into_iter()
            .find(|&(_, applies, is_met, _)| applies && !is_met)
        {
            Some((key, _, _, needed)) => Err(self.error(
                key,
                &format!("cannot have this `{key}`"),
                &format!("this `{key}` needs {needed}"),
            )),
            None => Ok(()),
        }
    }

    fn pattern(
        &self,
        key: &str,
        pattern: Option<&str>,
        message: Option<&str>,
    ) -> Result<Option<Pattern>> {
        let Some(pattern) = pattern else {
            return Ok(None);
        };
        let regex = Regex::new(pattern).map_err(|error| {
            self.error(
                key,
                &format!("has a malformed `{key}`: {error}"),
                "look-around and back-references are not supported",
            )
        })?;
        Ok(Some(Pattern {
            regex,
            message: message.map_or_else(|| format!("must match `{pattern}`"), str::to_owned),
        }))
    }

    fn error(&self, key: &str, problem: &str, help: &str) -> Diagnostic {
        let message = format!("the question `{}` {problem}", self.name);
        let mut error = self
            .document
            .error(INVALID, &["questions", self.name, key], message, help);
        error.help.take_if(|help| help.is_empty());
        error
    }
}

fn choice(entry: &ChoiceEntry) -> Choice {
    match entry {
        ChoiceEntry::Value(value) => Choice {
            value: value.clone(),
            label: None,
            help: None,
        },
        ChoiceEntry::Labelled(choice) => choice.clone(),
    }
}
