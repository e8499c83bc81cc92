//! Reading `copier.yml`, with the files that it includes.

use std::collections::HashMap;

use globset::GlobBuilder;
use indexmap::IndexMap;
use jigworks_harness::{Diagnostic, Location, Result, text};
use minijinja::value::ValueKind;

use crate::foreign::{self, Shelf, from_python};
use crate::python::object::{self, list};
use crate::python::yaml::{self, Fault, Loader};
use crate::{Answers, Kind, Value};

const PARSE: &str = "tpl::manifest::parse";
const ACCUMULATING: [&str; 4] = [
    "_exclude",
    "_skip_if_exists",
    "_jinja_extensions",
    "_secret_questions",
];
const MOST_FILES: usize = 1000;

#[derive(Default)]
pub(super) struct Document {
    entries: IndexMap<String, minijinja::Value>,
    /// Of `key` and `key.inner`.
    places: HashMap<String, Location>,
    file: String,
    files_read: usize,
}

fn documents(code: &'static str, file: &str, source: &str) -> Result<Vec<yaml::Document>> {
    Loader::documents(source).map_err(|Fault { line, message }| {
        Diagnostic::error(code, message)
            .at_line(file, source, line)
            .with_help("correct the YAML")
    })
}

impl Document {
    /// To Copier, a folder with no manifest is a template with no questions.
    pub fn read(shelf: &Shelf) -> Result<Self> {
        let mut document = Self::default();
        let names: Vec<_> = Kind::Copier
            .manifests()
            .iter()
            .filter(|name| shelf.is_file(name))
            .collect();
        match names[..] {
            [] => {}
            [name] => {
                document.file.push_str(name);
                document.add_file(shelf, name, &mut Vec::new())?;
            }
            _ => {
                return Err(Diagnostic::error(
                    "tpl::manifest::ambiguous",
                    "the template has both copier.yml and copier.yaml",
                )
                .with_help("keep one"));
            }
        }
        Ok(document)
    }

    fn add_file(&mut self, all: &Shelf, file: &str, chain: &mut Vec<String>) -> Result<()> {
        let source = text::decode(PARSE, file, &all.read_path(file)?.unwrap_or_default())?;
        let starts: Vec<_> = [0]
            .into_iter()
            .chain(source.match_indices('\n').map(|(index, _)| index + 1))
            .collect();
        // Counting lines from the top for each key would take quadratic time.
        let place = |line: usize| {
            let rest = &source[starts.get(line.saturating_sub(1)).copied().unwrap_or(0)..];
            let own = rest.lines().next().unwrap_or_default();
            Location {
                line: Some(line),
                span: None,
                ..Location::new(file, own, 0..own.len())
            }
        };
        chain.push(file.to_owned());
        self.files_read += 1;
        for document in documents(PARSE, file, &source)? {
            let refuse = |message: String| {
                Err(Diagnostic::error(PARSE, message).located(place(document.line)))
            };
            if document.is_include {
                let pattern = foreign::folder_path(&document.value.to_string());
                let glob = GlobBuilder::new(&pattern)
                    .literal_separator(true)
                    .build()
                    .map(|glob| glob.compile_matcher());
                let is_meant = |path: &&str| {
                    *path == pattern || glob.as_ref().is_ok_and(|glob| glob.is_match(path))
                };
                for path in all.paths().filter(is_meant) {
                    if chain.iter().any(|outer| outer == path) || self.files_read > MOST_FILES {
                        return refuse(format!("`{path}` is included without end"));
                    }
                    self.add_file(all, path, chain)?;
                }
            } else if document.value.kind() == ValueKind::Map {
                self.places.extend(
                    document
                        .lines
                        .iter()
                        .map(|(key, line)| (key.clone(), place(*line))),
                );
                object::pairs(&document.value)
                    .into_iter()
                    .flatten()
                    .for_each(|(key, value)| self.add(key.to_string(), value));
            } else if document.value.is_true() {
                return refuse("a document of the manifest is not a mapping".to_owned());
            }
        }
        chain.pop();
        Ok(())
    }

    fn add(&mut self, key: String, value: minijinja::Value) {
        let earlier = self
            .entries
            .get(&key)
            .filter(|_| ACCUMULATING.contains(&&*key));
        let joined = earlier.map(|earlier| {
            list(
                [earlier, &value]
                    .into_iter()
                    .flat_map(|items| object::items(items).unwrap_or_default()),
            )
        });
        self.entries.insert(key, joined.unwrap_or(value));
    }

    pub fn questions(&self) -> impl Iterator<Item = (&str, &minijinja::Value)> {
        self.entries
            .iter()
            .filter(|(key, _)| !key.starts_with('_'))
            .map(|(key, value)| (key.as_str(), value))
    }

    pub fn setting(&self, key: &str) -> Option<Value> {
        from_python(self.entries.get(key).filter(|value| !value.is_none())?).ok()
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.setting(key).map(|value| value.to_string())
    }

    pub fn strings(&self, key: &str) -> Vec<String> {
        foreign::strings(self.setting(key).as_ref())
    }

    /// Of `key.inner`, else of `key`, else of the file.
    pub fn place(&self, key: &str) -> Location {
        let outer = || self.places.get(key.rsplit_once('.')?.0);
        self.places
            .get(key)
            .or_else(outer)
            .cloned()
            .unwrap_or_else(|| Location {
                file: self.file.clone(),
                ..Location::default()
            })
    }
}

/// The entries of an answers file, in its own order.
pub(super) fn answers_in_order(file: &str, bytes: &[u8]) -> Result<IndexMap<String, Value>> {
    const CODE: &str = "tpl::answers::parse";
    let source = text::decode(CODE, file, bytes)?;
    let value = documents(CODE, file, &source)?
        .pop()
        .map(|document| from_python(&document.value))
        .transpose()?;
    let mut answers = match value.unwrap_or_default() {
        Value::Table(table) => table,
        Value::Null => IndexMap::new(),
        other => {
            return Err(Diagnostic::error(
                "tpl::answers::shape",
                format!("the answers are {}, not a mapping", other.type_name()),
            )
            .in_file(file));
        }
    };
    // A tag such as `1.10`, or a hash of digits, would be read as a number.
    let written = source
        .lines()
        .find_map(|line| line.strip_prefix("_commit:")?.split_whitespace().next());
    if let Some((commit, written)) = answers
        .get_mut("_commit")
        .filter(|commit| commit.as_str().is_none())
        .zip(written)
    {
        *commit = written.into();
    }
    Ok(answers)
}

/// Reads a project's `.copier-answers.yml` as Copier does.
pub fn read_copier_answers(file: &str, bytes: &[u8]) -> Result<Answers> {
    Ok(answers_in_order(file, bytes)?.into_iter().collect())
}
