//! Reading `copier.yml`, with the files that it includes.

use std::collections::HashMap;

use globset::GlobBuilder;
use indexmap::IndexMap;
use jigworks_harness::{Diagnostic, Location, Result, text};
use minijinja::value::ValueKind;

use crate::foreign::{self, Shelf, from_python};
use crate::python::object::{self, list};
use crate::python::yaml::{self, Fault, Loader, Reading};
use crate::{Answers, Kind, Value};

type Python = minijinja::Value;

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

fn documents(
    code: &'static str,
    file: &str,
    source: &str,
    reading: Reading,
) -> Result<Vec<yaml::Document>> {
    Loader::documents(source, reading).map_err(|Fault { line, message }| {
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
                for part in document.read_file(shelf, name, &mut Vec::new(), true)? {
                    let not_mapping = |_| {
                        Diagnostic::error(PARSE, "a document of the manifest is not a mapping")
                            .in_file(*name)
                    };
                    let pairs = if part.is_true() {
                        object::pairs(&part).map_err(not_mapping)?
                    } else {
                        Vec::new()
                    };
                    for (key, value) in pairs {
                        document.add(key.to_string(), value);
                    }
                }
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

    /// The documents of a file, with what they include. `is_top` if their keys are the manifest's.
    fn read_file(
        &mut self,
        all: &Shelf,
        file: &str,
        chain: &mut Vec<String>,
        is_top: bool,
    ) -> Result<Vec<Python>> {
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
        self.files_read += 1;
        if chain.iter().any(|outer| outer == file) || self.files_read > MOST_FILES {
            return Err(
                Diagnostic::error(PARSE, format!("`{file}` is included without end")).in_file(file),
            );
        }
        chain.push(file.to_owned());
        let mut parts = Vec::new();
        for document in documents(PARSE, file, &source, Reading::WithIncludes)? {
            self.places.extend(
                document
                    .lines
                    .iter()
                    .filter(|_| is_top)
                    .map(|(key, line)| (key.clone(), place(*line))),
            );
            let value = if source.contains("!include") {
                self.resolved(&document.value, all, chain, is_top)?
            } else {
                document.value
            };
            parts.extend(if object::is_list(&value) {
                object::items(&value).unwrap_or_default()
            } else {
                vec![value]
            });
        }
        chain.pop();
        Ok(parts)
    }

    /// The value with each `!include` replaced by the list of what its files hold.
    fn resolved(
        &mut self,
        value: &Python,
        all: &Shelf,
        chain: &mut Vec<String>,
        is_top: bool,
    ) -> Result<Python> {
        let items = || object::items(value).unwrap_or_default();
        match value.kind() {
            ValueKind::Seq if value.is_tuple() => {
                let pattern = foreign::folder_path(
                    &items().iter().map(ToString::to_string).collect::<String>(),
                );
                let glob = GlobBuilder::new(&pattern)
                    .literal_separator(true)
                    .build()
                    .ok()
                    .filter(|_| pattern.contains(['*', '?', '[']));
                let glob = glob.map(|glob| glob.compile_matcher());
                let paths = all.paths().filter(|path| {
                    *path == pattern || glob.as_ref().is_some_and(|glob| glob.is_match(path))
                });
                Ok(list(
                    paths
                        .map(|path| self.read_file(all, path, chain, is_top))
                        .collect::<Result<Vec<_>>>()?
                        .concat(),
                ))
            }
            ValueKind::Seq => items()
                .iter()
                .map(|item| self.resolved(item, all, chain, false))
                .collect::<Result<Vec<_>>>()
                .map(list),
            ValueKind::Map => {
                let pairs = object::pairs(value).unwrap_or_default().into_iter();
                pairs
                    .map(|(key, item)| Ok((key, self.resolved(&item, all, chain, false)?)))
                    .collect::<Result<Vec<_>>>()
                    .map(object::dict)
            }
            _ => Ok(value.clone()),
        }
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
    let value = documents(CODE, file, &source, Reading::Plain)?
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
