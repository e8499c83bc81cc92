//! A template with its questions answered.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};

use jigworks_harness::{Diagnostic, Location, Result, text};

use crate::native::{SUFFIX, references};
use crate::scope::Scope;
use crate::{
    Answers, Choice, Composed, Formula, Inputs, Message, Migration, Question, Template, Value,
};

/// Stands in for a secret answer wherever we would have shown it.
pub const SECRET: &str = "<secret>";

pub struct Context {
    pub(crate) scope: Arc<Scope>,
    pub(crate) answers: Answers,
    pub(crate) skipped_defaults: Answers,
    ignored: Vec<String>,
    pub(crate) pins: Vec<Composed>,
    pub(crate) is_interactive: bool,
}

impl Context {
    pub(crate) fn new(scope: Arc<Scope>, inputs: &Inputs, ignored: Vec<String>) -> Self {
        let (answers, skipped_defaults) = Default::default();
        Self {
            scope,
            answers,
            skipped_defaults,
            ignored,
            pins: inputs.composed.clone(),
            is_interactive: inputs.interactive,
        }
    }

    pub fn template(&self) -> &Template {
        &self.scope.template
    }

    /// The answer to each question that applies, secret ones included.
    pub fn answers(&self) -> &Answers {
        &self.answers
    }

    /// The answers that may be stored.
    pub fn recorded(&self) -> Answers {
        let public = self
            .template()
            .questions()
            .iter()
            .filter(|question| !question.secret);
        let mut recorded = public
            .filter_map(|question| {
                Some((
                    question.name.clone(),
                    self.answers.get(&question.name)?.clone(),
                ))
            })
            .collect();
        self.scope
            .sight()
            .inspect(|sight| sight.revise_recorded(&mut recorded));
        recorded
    }

    /// For Copier and Cookiecutter, the pinned time, which [`crate::Pins::at`] takes back.
    pub fn clock(&self) -> Option<String> {
        Some(self.scope.session.as_ref()?.pins.clock())
    }

    /// The defaults of skipped questions that templates still see.
    pub fn skipped_defaults(&self) -> &Answers {
        &self.skipped_defaults
    }

    /// The names of typed and supplied answers that match no question.
    pub fn ignored_answers(&self) -> &[String] {
        &self.ignored
    }

    /// What a question offers, given these answers.
    pub fn choices(&self, question: &Question) -> Result<Vec<Choice>> {
        self.scope
            .choices(question)
            .map(std::borrow::Cow::into_owned)
    }

    /// Works out every computed value.
    pub fn computed(&self) -> Result<Answers> {
        let values = self.template().computed().map(|(name, _)| {
            let value = self
                .scope
                .value(name)
                .map_err(|error| self.without_secrets(error))?;
            Ok((
                name.to_owned(),
                value.map_or_default(|(value, _)| value.clone()),
            ))
        });
        values.collect()
    }

    /// The data that has been read so far.
    pub fn data(&self) -> Answers {
        self.scope
            .loaded()
            .into_iter()
            .map(|(name, data)| (name.to_owned(), data.value.clone()))
            .collect()
    }

    /// `NAME = PROVENANCE` for the data that has been read so far, in that order.
    pub fn data_used(&self) -> Vec<String> {
        self.scope
            .loaded()
            .into_iter()
            .map(|(name, data)| self.masked(&format!("{name} = {}", data.provenance)))
            .collect()
    }

    /// The value of `template`.
    pub fn about(&self) -> Value {
        self.scope.about()
    }

    /// The outcomes taken so far, as sorted indices into [`Template::branches`].
    pub fn taken(&self) -> Vec<usize> {
        let taken = self
            .scope
            .taken
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let ids = &self.template().0.coverage.ids;
        (0..ids.len())
            .filter(|&index| taken.contains(ids[index]))
            .collect()
    }

    /// Evaluates text as a computed value would be. A result that needs a secret is withheld.
    pub fn evaluate(&self, text: &str) -> Result<Value> {
        let program = self
            .template()
            .formulas
            .compile_value(text, &Location::default())?;
        let formula = Formula {
            written: text.into(),
            place: Location::default(),
            program: Some(Arc::new(program)),
        };
        let value = self
            .scope
            .evaluate(&formula)
            .map_err(|error| self.without_secrets(error))?;
        Ok(if self.needs_any(&formula, &self.secret_names()) {
            SECRET.into()
        } else {
            value
        })
    }

    /// Renders text as the body of the file `path` would be.
    pub fn render_text(&self, path: &str, text: &[u8]) -> Result<Vec<u8>> {
        let bodies = &self.template().bodies;
        let program = bodies.compile_file(&path.into(), &Arc::new(text.to_vec()))?;
        match self.scope.sight() {
            Some(sight) => sight.for_files().and_then(|sight| sight.body(&program)),
            None => self.scope.evaluation(bodies).bytes(&program),
        }
        .map_err(|error| self.without_secrets(error))
    }

    /// What to show after `init`, or for Copier also after `update`.
    pub fn note(&self) -> Result<Option<String>> {
        let own = self
            .scope
            .sight()
            .map(|sight| sight.message("after"))
            .transpose()?
            .flatten();
        self.message(
            own.as_ref().or(self.template().model.note.as_ref()),
            [
                "tpl::ops::missing_note_file",
                "tpl::ops::note_file_not_utf8",
            ],
        )
    }

    pub fn migration_message(&self, migration: &Migration) -> Result<Option<String>> {
        self.message(
            migration.message.as_ref(),
            [
                "tpl::ops::missing_migration_message_file",
                "tpl::ops::migration_message_file_not_utf8",
            ],
        )
    }

    /// The name and address of each remote to add.
    pub fn remotes(&self) -> Result<Vec<(String, String)>> {
        let remotes = self.template().model.remotes.iter();
        remotes
            .map(|(name, address)| Ok((name.clone(), self.text_of(address)?.trim().to_owned())))
            .collect()
    }

    fn text_of(&self, formula: &Formula) -> Result<String> {
        self.scope
            .evaluate(formula)
            .map(|value| value.to_string())
            .map_err(|error| self.without_secrets(error))
    }

    fn message(
        &self,
        message: Option<&Message>,
        [missing, not_text]: [&'static str; 2],
    ) -> Result<Option<String>> {
        let text = match message {
            None => return Ok(None),
            Some(Message::Text(text)) => self.text_of(text)?,
            Some(Message::File(formula)) => {
                let path = self.text_of(formula)?;
                let path = path.trim().trim_start_matches("./");
                if path.is_empty() {
                    return Ok(None);
                }
                let bytes = self.template().source().tree.read_path(path)?;
                let bytes =
                    bytes.ok_or_else(|| self.template().no_such_file(missing, path, formula))?;
                let text = text::decode(not_text, path, &bytes)?;
                if path.ends_with(SUFFIX) {
                    let engine = &self.template().formulas;
                    self.scope
                        .evaluation(engine)
                        .text(&engine.compile_file(&path.into(), &Arc::new(text.into()))?)?
                } else {
                    text
                }
            }
        };
        Ok(Some(self.masked(&text)))
    }

    /// The secret questions, and the computed values that need one.
    pub fn secret_names(&self) -> BTreeSet<String> {
        let template = self.template();
        let secret = template
            .questions()
            .iter()
            .filter(|question| question.secret);
        let mut names: BTreeSet<_> = secret.map(|question| question.name.clone()).collect();
        for name in template.order() {
            if template
                .model
                .computed
                .get(name)
                .is_some_and(|formula| self.needs_any(formula, &names))
            {
                names.insert(name.clone());
            }
        }
        names
    }

    fn needs_any(&self, formula: &Formula, names: &BTreeSet<String>) -> bool {
        // A partial may read anything.
        let imports = formula
            .source()
            .is_some_and(|text| ["import", "include"].iter().any(|word| text.contains(word)));
        let reads = || {
            references(formula, &self.template().formulas)
                .map_or(true, |read| read.iter().any(|name| names.contains(name)))
        };
        !names.is_empty() && (imports || reads())
    }

    /// The text with each secret answer replaced by [`SECRET`].
    pub fn masked(&self, text: &str) -> String {
        let secrets = self
            .template()
            .questions()
            .iter()
            .filter(|question| question.secret);
        let values = secrets.filter_map(|question| self.answers.get(&question.name));
        let texts = values
            .flat_map(|value| value.as_array().unwrap_or(std::slice::from_ref(value)))
            .filter_map(Value::as_str);
        texts
            .filter(|secret| !secret.is_empty())
            .fold(text.to_owned(), |text, secret| text.replace(secret, SECRET))
    }

    pub(crate) fn without_secrets(&self, mut error: Diagnostic) -> Diagnostic {
        error.message = self.masked(&error.message);
        error.causes = std::mem::take(&mut error.causes)
            .into_iter()
            .map(|cause| self.without_secrets(cause))
            .collect();
        error
    }
}

impl Template {
    pub(crate) fn no_such_file(
        &self,
        code: &'static str,
        path: &str,
        named_by: &Formula,
    ) -> Diagnostic {
        Diagnostic::error(code, format!("the template has no file `{path}`"))
            .located(named_by.place.clone())
            .with_help("give its path from the template's top")
            .suggesting(
                path,
                self.source().tree.entries().iter().map(|entry| &entry.path),
            )
    }
}
