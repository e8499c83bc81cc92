//! The file that attaches a template to a project. Edits keep its comments, order and line ends.

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, text};
use jigworks_template::{Answers, Composed, Kind, Value};
use serde::Deserialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table};

use crate::Origin;

const PARSE: &str = "tpl::config::parse";
/// TOML has no null, which Copier's answers may be.
const NULL: &str = "$null";
const HEADER: &str = "\
# The template that this project follows, and the answers to its questions.
#
# Commit this file. To change an answer, edit it here and run
# `git tpl update`, then `git tpl merge`.

[template]
";
const RECORD_COMMENT: &str = "
# Written by `git tpl merge`: the base of the next merge. If two branches
# conflict here, keep the whole of the newer side.
";

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// An address, or a path from the project's folder.
    pub source: String,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub id: Option<String>,
    pub root: Option<String>,
    pub kind: Option<Kind>,
    /// Files, folders or globs that updates leave alone.
    #[serde(default)]
    pub skip: Vec<String>,
}

/// The rendering that a branch has taken. It names no commit of the project, so two branches that
/// take the same rendering write the same record. An empty one means that none was taken yet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub tree: String,
    pub inputs: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Schema {
    template: Settings,
    taken: Option<Record>,
    #[serde(default)]
    answers: Answers,
    #[serde(default)]
    composed: Vec<Composed>,
}

#[derive(Clone, Debug)]
pub struct Attachment {
    pub settings: Settings,
    pub answers: Answers,
    pub composed: Vec<Composed>,
    pub(crate) record: Option<Record>,
    /// Exactly as it is saved.
    pub(crate) text: String,
}

impl Attachment {
    pub(crate) fn new(settings: Settings) -> Self {
        let text = |text: &Option<String>| text.clone().map(Value::from);
        let skipped = settings.skip.iter().map(|path| path.as_str().into());
        let keys = [
            ("source", Some(settings.source.as_str().into())),
            ("ref", text(&settings.reference)),
            ("id", text(&settings.id)),
            ("root", text(&settings.root)),
            ("kind", settings.kind.map(|kind| kind.name().into())),
            (
                "skip",
                Some(Value::Array(skipped.collect())).filter(Value::is_true),
            ),
        ];
        let lines = keys
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key} = {}\n", laid_out(&value?))));
        let text = HEADER.to_owned() + &lines.collect::<String>();
        Self {
            settings,
            answers: Answers::new(),
            composed: Vec::new(),
            record: None,
            text,
        }
    }

    pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let clean = text::decode(PARSE, file, bytes)?;
        if let Some(line) = clean.lines().position(|line| line.starts_with("<<<<<<< ")) {
            return Err(Diagnostic::error(PARSE, "the attachment has an unresolved conflict")
                .at_line(file, &clean, line + 1)
                .with_help("resolve it; in `[taken]`, keep the whole of the side with the newer template"));
        }
        let schema: Schema = text::parse_toml(PARSE, file, &clean)?;
        Ok(Self {
            settings: schema.template,
            answers: schema
                .answers
                .into_iter()
                .map(|(name, value)| (name, with_nulls(value)))
                .collect(),
            composed: schema.composed,
            record: schema.taken,
            text: String::from_utf8_lossy(bytes).into_owned(),
        })
    }

    /// Only the answers that differ are rewritten.
    pub(crate) fn with_answers(&self, answers: &Answers, composed: &[Composed]) -> Result<Self> {
        self.edited(|document| {
            let mut new = Table::new();
            new.set_implicit(true);
            if let Some(table) = document
                .entry("answers")
                .or_insert(Item::Table(new))
                .as_table_like_mut()
            {
                let was_sorted = table.iter().map(|(name, _)| name).is_sorted();
                for name in self
                    .answers
                    .keys()
                    .filter(|name| !answers.contains_key(*name))
                {
                    table.remove(name);
                }
                for (name, value) in answers
                    .iter()
                    .filter(|(name, value)| self.answers.get(*name) != Some(value))
                {
                    set(table.entry(name).or_insert(Item::None), laid_out(value));
                }
                if was_sorted {
                    table.sort_values();
                }
            }
            if composed != self.composed {
                set_composed(document, composed);
            }
        })
    }

    /// With `None`, it records that nothing was taken.
    pub(crate) fn with_record(&self, taken: Option<(&str, &Origin)>) -> Result<Self> {
        self.edited(|document| {
            let mut new = Table::new();
            new.decor_mut().set_prefix(RECORD_COMMENT);
            // Between the others, so that what people append to the file is still an answer.
            new.set_position(
                document
                    .get("template")
                    .and_then(Item::as_table)
                    .and_then(Table::position),
            );
            let record = document.entry("taken").or_insert(Item::None);
            if !record.is_table_like() {
                *record = Item::Table(new);
            }
            let (tree, origin) = taken.unzip();
            set(
                &mut record["revision"],
                origin
                    .map_or("none".into(), |origin| origin.revision().to_string())
                    .into(),
            );
            set(&mut record["tree"], tree.unwrap_or_default().into());
            set(
                &mut record["inputs"],
                origin.map_or_default(Origin::encode).into(),
            );
        })
    }

    fn edited(&self, edit: impl FnOnce(&mut DocumentMut)) -> Result<Self> {
        let body = self.text.trim_start_matches('\u{feff}');
        let mut document: DocumentMut = (body.replace("\r\n", "\n").parse())
            .or_diagnostic("tpl::config::serialise", || "cannot edit the attachment")?;
        edit(&mut document);
        let line_end = if body.contains("\r\n") { "\r\n" } else { "\n" };
        let mark = &self.text[..self.text.len() - body.len()];
        Self::parse(
            "the attachment",
            (mark.to_owned() + &document.to_string().replace('\n', line_end)).as_bytes(),
        )
    }
}

/// Replaces a value, and keeps the comment after it.
fn set(item: &mut Item, mut value: toml_edit::Value) {
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}

fn set_composed(document: &mut DocumentMut, composed: &[Composed]) {
    let old = document.remove("composed");
    let old = old.as_ref().and_then(Item::as_array_of_tables);
    let mut tables = ArrayOfTables::new();
    for child in composed {
        let is_same =
            |table: &&Table| table.get("from").and_then(Item::as_str) == Some(&child.from);
        let mut table = old
            .into_iter()
            .flatten()
            .find(is_same)
            .cloned()
            .unwrap_or_default();
        for (key, value) in [
            ("from", &child.from),
            ("source", &child.source),
            ("ref", &child.reference),
            ("commit", &child.commit),
        ] {
            set(&mut table[key], value.into());
        }
        tables.push(table);
    }
    document.insert("composed", Item::ArrayOfTables(tables));
}

/// A list of several items gets a line for each, so that it merges well.
fn laid_out(value: &Value) -> toml_edit::Value {
    let mut value = to_toml(value);
    if let Some(items) = value.as_array_mut().filter(|items| items.len() > 1) {
        items
            .iter_mut()
            .for_each(|item| item.decor_mut().set_prefix("\n    "));
        items.set_trailing_comma(true);
        items.set_trailing("\n");
    }
    value
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Null => InlineTable::from_iter([(NULL, true)]).into(),
        Value::Bool(value) => (*value).into(),
        Value::Integer(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        // On one line, where no conversion of line ends can change it. JSON's escapes are TOML's too.
        Value::String(text) if text.contains('\n') => serde_json::Value::from(&**text)
            .to_string()
            .parse()
            .unwrap_or_else(|_| text.into()),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(to_toml).collect::<Array>().into(),
        Value::Table(table) => table
            .iter()
            .map(|(key, value)| (key, to_toml(value)))
            .collect::<InlineTable>()
            .into(),
    }
}

fn with_nulls(value: Value) -> Value {
    match value {
        Value::Table(table) if table.contains_key(NULL) => Value::Null,
        Value::Table(table) => Value::Table(
            table
                .into_iter()
                .map(|(key, value)| (key, with_nulls(value)))
                .collect(),
        ),
        Value::Array(items) => Value::Array(items.into_iter().map(with_nulls).collect()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answers(json: &str) -> Answers {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn an_edit_keeps_comments_and_line_ends() {
        let text = "\u{feff}# ours\r\n[template]\r\nsource = 'a' # here\r\n\r\n[answers]\r\n# why\r\nb = 1 # one\r\nc = 'x'\r\nd = 2\r\n";
        let attachment = Attachment::parse("f", text.as_bytes()).unwrap();
        let edited = attachment
            .with_answers(&answers(r#"{"a": ["p", "q"], "b": 2, "c": "x"}"#), &[])
            .unwrap();
        let expected = "\u{feff}# ours\n[template]\nsource = 'a' # here\n\n[answers]\na = [\n    \"p\",\n    \"q\",\n]\n# why\nb = 2 # one\nc = 'x'\n";
        assert_eq!(edited.text, expected.replace('\n', "\r\n"));
    }

    #[test]
    fn any_answer_reads_back_and_the_answers_stay_last() {
        let given = answers(r#"{"a b": null, "t": {"z": [null, 1.5], "a": "1\r\n2\n'\"\\"}}"#);
        let new = Attachment::new(Settings {
            source: "a".into(),
            ..Settings::default()
        });
        let attachment = new
            .with_answers(&given, &[])
            .unwrap()
            .with_record(None)
            .unwrap();
        assert_eq!(attachment.answers, given);
        assert!(
            attachment.text.find("[taken]") < attachment.text.find("[answers]"),
            "{}",
            attachment.text
        );
    }

    #[test]
    fn a_record_of_another_shape_is_replaced() {
        let attachment = Attachment::parse("f", b"taken = []\n[template]\nsource = 'a'\n").unwrap();
        assert!(
            attachment
                .with_record(None)
                .unwrap()
                .text
                .contains("[taken")
        );
    }

    #[test]
    fn a_misspelt_key_is_an_error() {
        let error = Attachment::parse("f", b"[template]\nsource = 'a'\nrev = 'v1'\n").unwrap_err();
        assert_eq!(error.to_string(), "f:3: unknown key `rev`");
    }
}
