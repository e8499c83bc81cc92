//! `template.toml` as it is written.

use std::fmt;

use indexmap::IndexMap;
use jigworks_harness::{Diagnostic, Location, Result, Severity, text};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer};
use toml::de::{DeTable, DeValue};

use crate::{Choice, LENIENT_HINT, QuestionType, TestSettings, Value};

pub const MANIFEST: &str = "template.toml";
const PARSE: &str = "tpl::manifest::parse";
pub const TOP_LEVEL_KEYS: [&str; 6] =
    ["name", "description", "root", "strict", "note", "note_file"];

/// The manifest of a template.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Shown to users, and in the subjects of commits.
    pub(super) name: String,
    pub(super) description: Option<String>,
    /// The folder that is rendered. Default: `template`.
    pub(super) root: Option<String>,
    /// `true`: any undefined value is an error. `false`: not even an undeclared name is.
    pub(super) strict: Option<bool>,
    /// Shown after `git tpl init`.
    pub(super) note: Option<String>,
    /// A file with that note, by its path from the template's top.
    pub(super) note_file: Option<String>,
    #[serde(default)]
    pub(super) questions: IndexMap<String, QuestionEntry>,
    /// Values worked out from the answers. They are never recorded.
    #[serde(default)]
    pub(super) computed: IndexMap<String, Value>,
    /// Files whose content templates see as `data.NAME`.
    #[serde(default)]
    pub(super) data: IndexMap<String, DataEntry>,
    /// Git remotes that `git tpl init` adds.
    #[serde(default)]
    pub(super) remotes: IndexMap<String, String>,
    pub(super) extends: Option<Extends>,
    #[serde(default)]
    pub(super) compose: Vec<ComposeEntry>,
    #[serde(default)]
    pub(super) test: TestSettings,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct QuestionEntry {
    #[serde(rename = "type")]
    pub kind: QuestionType,
    /// Default: the question's name.
    pub prompt: Option<String>,
    pub help: Option<String>,
    /// A value of the question's type, or an expression that gives one.
    pub default: Option<Value>,
    /// An expression in braces. If it is false, the question is skipped and undefined.
    pub when: Option<String>,
    /// Let templates see the default of a skipped question.
    #[serde(default)]
    pub default_when_skipped: bool,
    pub choices: Option<Vec<ChoiceEntry>>,
    /// A dotted path to an array in data, a computed value or an answer.
    pub choices_from: Option<String>,
    /// Prefills the prompt: `git:KEY`, or an expression over `git`, `dir` and `remote`.
    pub default_from: Option<String>,
    /// A regular expression that a string has to match.
    pub pattern: Option<String>,
    /// What to say when it does not.
    pub message: Option<String>,
    /// A regular expression that each item of a list has to match.
    pub item_pattern: Option<String>,
    pub item_message: Option<String>,
    /// Hide the typing, and never record or show the answer.
    #[serde(default)]
    pub secret: bool,
}

#[derive(Debug, JsonSchema)]
#[serde(untagged)]
pub(super) enum ChoiceEntry {
    Value(String),
    Labelled(Choice),
}

/// Serde's own `untagged` would hide what is wrong with a table.
impl<'de> Deserialize<'de> for ChoiceEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> serde::de::Visitor<'de> for Either {
            type Value = ChoiceEntry;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a string, or a table with `value`")
            }

            fn visit_str<E>(self, value: &str) -> Result<ChoiceEntry, E> {
                Ok(ChoiceEntry::Value(value.to_owned()))
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(
                self,
                table: A,
            ) -> Result<ChoiceEntry, A::Error> {
                Choice::deserialize(MapAccessDeserializer::new(table)).map(ChoiceEntry::Labelled)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DataEntry {
    /// A path in the template, `./path` in the project, a URL, or `URL@REF:PATH` in a repository.
    pub source: String,
    /// `template`, `local`, `remote` or `git`. Default: by the form of `source`.
    pub kind: Option<String>,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub path: Option<String>,
    /// `toml`, `json` or `yaml`. Default: by the extension, else TOML.
    pub format: Option<String>,
    /// What the file's SHA-256 has to be.
    pub sha256: Option<String>,
}

/// A parent template.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Extends {
    pub source: String,
    /// A tag or a commit.
    pub rev: String,
    /// The parent's files to leave out, by their paths from its top.
    #[serde(default)]
    pub remove: Vec<String>,
}

/// A child template, rendered once for each item of a list.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ComposeEntry {
    pub source: String,
    #[serde(rename = "ref")]
    pub reference: String,
    /// The `list` question that holds the ids.
    pub from: String,
    /// The start of each child's `module_path`. Default: `modules`.
    pub path: Option<String>,
}

/// A parsed manifest that can say where each of its keys is.
pub(super) struct Document {
    pub manifest: Manifest,
    file: String,
    text: String,
    spans: std::collections::HashMap<String, std::ops::Range<usize>>,
}

impl Document {
    /// With `leniently`, unknown keys are dropped and reported there.
    pub fn parse(
        file: String,
        bytes: &[u8],
        mut leniently: Option<&mut Vec<Diagnostic>>,
    ) -> Result<Self> {
        let text = text::decode(PARSE, &file, bytes)?;
        let explain = |error: &toml::de::Error| {
            text::schema_error(PARSE, error.message()).at(
                &file,
                &text,
                error.span().unwrap_or_default(),
            )
        };
        let mut table = DeTable::parse(&text).map_err(|error| explain(&error))?;
        let manifest = loop {
            let error = match Manifest::deserialize(toml::de::Deserializer::from(table.clone())) {
                Ok(manifest) => break manifest,
                Err(error) => error,
            };
            let (mut diagnostic, span) = (explain(&error), error.span().unwrap_or_default());
            if !error.message().starts_with("unknown field") || !remove_key(table.get_mut(), &span)
            {
                return Err(diagnostic);
            }
            if TOP_LEVEL_KEYS.contains(&&text[span]) {
                diagnostic = diagnostic.with_help("move this key above the first `[table]`");
            }
            let Some(warnings) = &mut leniently else {
                diagnostic
                    .help
                    .get_or_insert_default()
                    .push_str(LENIENT_HINT);
                return Err(diagnostic);
            };
            warnings.push(diagnostic.with_severity(Severity::Warning));
        };
        let mut spans = std::collections::HashMap::new();
        collect_spans(table.get_ref(), "", &mut spans);
        drop(table);
        Ok(Self {
            manifest,
            file,
            text,
            spans,
        })
    }

    /// Where a key is written, or else the nearest table that holds it.
    pub fn place(&self, keys: &[&str]) -> Location {
        let span = (1..=keys.len())
            .rev()
            .find_map(|length| self.spans.get(&keys[..length].join("\0")));
        Location::new(&self.file, &self.text, span.cloned().unwrap_or_default())
    }

    pub fn error(
        &self,
        code: &'static str,
        keys: &[&str],
        message: impl Into<String>,
        help: &str,
    ) -> Diagnostic {
        Diagnostic::error(code, message)
            .located(self.place(keys))
            .with_help(help)
    }
}

fn remove_key(table: &mut DeTable<'_>, span: &std::ops::Range<usize>) -> bool {
    fn inside(value: &mut DeValue<'_>, span: &std::ops::Range<usize>) -> bool {
        match value {
            DeValue::Table(table) => remove_key(table, span),
            DeValue::Array(items) => items.iter_mut().any(|item| inside(item.get_mut(), span)),
            _ => false,
        }
    }
    let found = table.keys().find(|key| key.span() == *span).cloned();
    found.is_some_and(|key| table.remove(&key).is_some())
        || table
            .iter_mut()
            .any(|(_, value)| inside(value.get_mut(), span))
}

fn collect_spans(
    table: &DeTable<'_>,
    prefix: &str,
    spans: &mut std::collections::HashMap<String, std::ops::Range<usize>>,
) {
    for (key, value) in table {
        let path = format!("{prefix}{}", key.get_ref());
        match value.get_ref() {
            DeValue::Table(inner) => collect_spans(inner, &format!("{path}\0"), spans),
            DeValue::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    if let DeValue::Table(inner) = item.get_ref() {
                        collect_spans(inner, &format!("{path}\0{index}\0"), spans);
                    }
                }
            }
            _ => {}
        }
        let end = if value.get_ref().is_table() {
            key.span().end
        } else {
            value.span().end
        };
        spans.insert(path, key.span().start..end.max(key.span().end));
    }
}
