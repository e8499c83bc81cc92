//! From a parser's events to values, by `PyYAML`'s rules.

use std::collections::HashMap;

use minijinja::Value;
use minijinja::value::ValueKind;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, Tag};

use super::resolve::implicit;
use crate::python::object::{self, dict, list};
use crate::python::{DEEPEST, Result, fail};

/// The most values in one text, with its aliases written out.
const MOST_VALUES: usize = 1_000_000;

#[derive(Debug)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

pub struct Document {
    pub value: Value,
    /// The line of each key of the top two levels, as `key` or `key.inner`.
    pub lines: Vec<(String, usize)>,
}

/// A list or a mapping that is still being read.
struct Open {
    items: Vec<Value>,
    is_mapping: bool,
    anchor: usize,
    /// How many values came before it.
    start: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Reading {
    #[default]
    Plain,
    /// `!include PATTERN` gives a tuple of the pattern, which no other YAML gives.
    WithIncludes,
    /// Every scalar is a string.
    Texts,
}

#[derive(Default)]
pub struct Loader {
    reading: Reading,
    open: Vec<Open>,
    /// Each value with its size.
    anchors: HashMap<usize, (Value, usize)>,
    count: usize,
    lines: Vec<(String, usize)>,
    documents: Vec<Document>,
}

impl Loader {
    pub fn documents(text: &str, reading: Reading) -> std::result::Result<Vec<Document>, Fault> {
        let mut loader = Self {
            reading,
            ..Self::default()
        };
        let options = granit_parser::options! { block_scalar_eof_without_line_feed: true, emit_comments: false };
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| Fault {
                line: error.marker().line(),
                message: error.info(),
            })?;
            let line = span.start.line();
            loader
                .take(event, line)
                .map_err(|message| Fault { line, message })?;
        }
        Ok(loader.documents)
    }

    fn take(&mut self, event: Event<'_>, line: usize) -> std::result::Result<(), String> {
        let start = self.count;
        let (value, anchor, start) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                self.note_key(&value, line);
                let value = match self.reading {
                    Reading::WithIncludes
                        if tag.as_ref().is_some_and(|tag| tag.original() == "!include") =>
                    {
                        object::tuple([value])
                    }
                    Reading::Texts => value.into(),
                    _ => scalar(&value, style, tag.as_deref())?,
                };
                (value, anchor_id, start)
            }
            Event::Alias { anchor_id, .. } => {
                let (value, size) = self
                    .anchors
                    .get(&anchor_id)
                    .ok_or("an alias refers to the value that it is in")?;
                self.count += size;
                (value.clone(), 0, start)
            }
            Event::SequenceStart {
                anchor_id: anchor, ..
            }
            | Event::MappingStart {
                anchor_id: anchor, ..
            } => {
                let is_mapping = matches!(event, Event::MappingStart { .. });
                self.open.push(Open {
                    items: Vec::new(),
                    is_mapping,
                    anchor,
                    start,
                });
                return if self.open.len() > DEEPEST {
                    Err(format!("this nests deeper than {DEEPEST} levels"))
                } else {
                    Ok(())
                };
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let open = self.open.pop().ok_or("unbalanced collection")?;
                (
                    if open.is_mapping {
                        mapping(&open.items)?
                    } else {
                        list(open.items)
                    },
                    open.anchor,
                    open.start,
                )
            }
            _ => return Ok(()),
        };
        self.count += 1;
        if self.count > MOST_VALUES {
            return Err(format!("this has more than {MOST_VALUES} values"));
        } else if anchor != 0 {
            self.anchors
                .insert(anchor, (value.clone(), self.count - start));
        }
        match self.open.last_mut() {
            Some(parent) => parent.items.push(value),
            None => self.documents.push(Document {
                value,
                lines: std::mem::take(&mut self.lines),
            }),
        }
        Ok(())
    }

    fn note_key(&mut self, key: &str, line: usize) {
        let wants_key = |open: &Open| open.is_mapping && open.items.len().is_multiple_of(2);
        match &self.open[..] {
            [top] if wants_key(top) => self.lines.push((key.to_owned(), line)),
            [top, inner] if wants_key(inner) => self.lines.extend(
                top.items
                    .last()
                    .map(|outer| (format!("{outer}.{key}"), line)),
            ),
            _ => {}
        }
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> std::result::Result<Value, String> {
    let resolved = || implicit(text).unwrap_or_else(|| text.into());
    match tag.map(|tag| (tag, tag.core_suffix())) {
        None if matches!(style, ScalarStyle::Plain { .. }) => Ok(resolved()),
        None | Some((_, Some("str"))) => Ok(text.into()),
        Some((_, Some("int" | "bool" | "null"))) => Ok(resolved()),
        Some((_, Some("float"))) => text
            .parse::<f64>()
            .map(Value::from)
            .map_err(|error| error.to_string()),
        Some((tag, _)) => Err(format!(
            "the tag `{}` is not supported here",
            tag.original()
        )),
    }
}

/// Merged keys come first; of two equal keys the later one wins.
fn mapping(items: &[Value]) -> std::result::Result<Value, String> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    for [key, value] in items.as_chunks().0 {
        if key.as_str() != Some("<<") {
            own.push((
                object::key(key).map_err(
                    |_| "a key is a list or a mapping; quote a value that starts with `{{`",
                )?,
                value.clone(),
            ));
            continue;
        }
        let sources = if value.kind() == ValueKind::Seq {
            object::items(value).unwrap_or_default()
        } else {
            vec![value.clone()]
        };
        for source in sources.iter().rev() {
            merged.extend(
                object::pairs(source).map_err(|_| "only mappings can be merged with `<<`")?,
            );
        }
    }
    Ok(dict(merged.into_iter().chain(own)))
}

pub fn load_all(text: &str, reading: Reading) -> Result<Vec<Value>> {
    match Loader::documents(text, reading) {
        Ok(documents) => Ok(documents
            .into_iter()
            .map(|document| document.value)
            .collect()),
        Err(Fault { line, message }) => fail(format!("this is not YAML: {message} on line {line}")),
    }
}

pub fn load_one(text: &str) -> Result {
    match &load_all(text, Reading::Plain)?[..] {
        [] => Ok(().into()),
        [only] => Ok(only.clone()),
        _ => fail("this YAML has several documents"),
    }
}
