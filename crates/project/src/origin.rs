//! What a rendering was made from, and how commit messages and the attachment say so.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jigworks_git::{is_commit_id, url};
use jigworks_harness::files;
use jigworks_template::{Answers, Composed, Move, Revision, Value};
use serde::{Deserialize, Serialize};

use crate::Foreign;

/// Every rendered commit has this trailer, whichever version of `git tpl` made it.
pub const SOURCE: &str = "Template-Source";

/// Enough to render the same tree again. Releases may add keys, so unknown ones are passed over.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Origin {
    pub source: String,
    pub reference: String,
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub dirty: bool,
    #[serde(skip)]
    pub digest: String,
    /// `None` in a rendering by git-tpl 0.16, which keeps only the digest.
    pub answers: Option<Answers>,
    /// The attachment's `ref` at the time, which `--ref` may have overridden.
    #[serde(skip_serializing_if = "is_default")]
    pub pin: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub root: Option<String>,
    /// The names of the secret questions that were not left at their default.
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Vec<String>,
    /// The values of the `Data-Source` trailers.
    #[serde(skip_serializing_if = "is_default")]
    pub data: Vec<String>,
    /// Of the project's own data files.
    #[serde(skip_serializing_if = "is_default")]
    pub local_digest: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub extends: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub composed: Vec<Composed>,
    /// The paths of all the migrations that the template had.
    #[serde(skip_serializing_if = "is_default")]
    pub migrations: Vec<String>,
    /// Rendered files that are made when absent, but never changed.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub ran_hooks: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub foreign: Option<Foreign>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Origin {
    pub fn revision(&self) -> Revision {
        Revision {
            reference: self.reference.clone(),
            commit: self.commit.clone(),
            dirty: self.dirty,
        }
    }

    pub(crate) fn former_answers(&self) -> Answers {
        self.foreign
            .as_ref()
            .map_or_default(|foreign| foreign.former.clone())
    }

    /// What Git knows the template's commit by: its id, or the name in Copier's answers file.
    pub(crate) fn commit_name(&self) -> Option<&String> {
        let described = self
            .foreign
            .as_ref()
            .and_then(|foreign| foreign.described.as_ref());
        self.commit
            .as_ref()
            .or(described)
            .filter(|name| !self.dirty && !name.starts_with('-'))
    }

    /// The migrations that a later rendering's template has, and this one's had not.
    pub(crate) fn lacks<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = &'a String> {
        later
            .migrations
            .iter()
            .filter(|path| !self.migrations.contains(path))
    }

    /// Whether the template's commit alone holds all the data that was read.
    pub(crate) fn has_only_template_data(&self) -> bool {
        self.data_places()
            .all(|place| place.starts_with("template:"))
    }

    /// Each `KIND:WHERE` that data was read from.
    pub(crate) fn data_places(&self) -> impl Iterator<Item = &str> {
        self.data
            .iter()
            .filter_map(|line| Some(line.split_once(" = ")?.1))
    }

    /// Whether anyone who can reach the template can be sure to render this again.
    pub(crate) fn is_reproducible(&self) -> bool {
        !self.dirty
            && !self.ran_hooks
            && self.kept.is_empty()
            && !self.source.starts_with("builtin:")
            && self.has_only_template_data()
    }

    /// Whether rendering this takes trust or a secret, which `status` does not have.
    pub(crate) fn needs_the_user(&self) -> bool {
        let children = self.composed.iter().map(|child| &child.source);
        self.ran_hooks
            || !self.secrets.is_empty()
            || self
                .extends
                .iter()
                .chain(children)
                .any(|source| url::is_url(source))
            || self
                .data_places()
                .any(|place| place.starts_with("remote:") || place.starts_with("git:"))
    }

    /// One opaque word, so that neither a merge nor a search-and-replace can change a part of it.
    pub(crate) fn encode(&self) -> String {
        BASE64.encode(serde_json::to_vec(self).unwrap_or_default())
    }

    pub(crate) fn decode(word: &str) -> Option<Self> {
        let origin: Self = serde_json::from_slice(&BASE64.decode(word).ok()?).ok()?;
        let is_sound = origin.commit.as_deref().is_none_or(is_commit_id);
        let digest = digest(origin.answers.as_ref()?);
        is_sound.then_some(Self { digest, ..origin })
    }
}

/// A migration that an update crossed.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Crossing {
    pub path: String,
    pub moves: Vec<Move>,
}

/// The trailers of a rendered commit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trailers {
    pub origin: Origin,
    /// The rendering without the project's folder around it. git-tpl 0.16 writes neither this nor what follows.
    pub tree: Option<String>,
    /// From the top of the repository.
    pub attachment: Option<String>,
    /// The rendering that the branch had taken when this one was made.
    pub base: Option<String>,
    pub migrations: Vec<Crossing>,
}

impl Trailers {
    pub fn write(&self, null_id: &str) -> String {
        let origin = &self.origin;
        let mut text = String::new();
        let mut line = |key: &str, value: &str| {
            writeln!(text, "{key}: {}", value.replace(['\n', '\r'], " ")).ok();
        };
        line(SOURCE, &origin.source);
        line("Template-Ref", &origin.reference);
        line(
            "Template-Commit",
            origin.commit.as_deref().unwrap_or(null_id),
        );
        if origin.dirty {
            line("Template-Dirty", "true");
        }
        line("Answers-Digest", &origin.digest);
        let lists = [
            ("Data-Source", origin.data.clone()),
            ("Template-Extends", origin.extends.clone()),
            ("Template-Compose", as_json(&origin.composed)),
            ("Tpl-Version", vec![env!("CARGO_PKG_VERSION").to_owned()]),
            (
                "Template-Attachment",
                Vec::from_iter(self.attachment.clone()),
            ),
            ("Template-Tree", Vec::from_iter(self.tree.clone())),
            ("Template-Base", Vec::from_iter(self.base.clone())),
            ("Template-Migration", as_json(&self.migrations)),
            (
                "Template-Inputs",
                origin.answers.iter().map(|_| origin.encode()).collect(),
            ),
        ];
        for (key, values) in lists {
            for value in values {
                line(key, &value);
            }
        }
        text
    }

    /// The newest rendering that a message describes. A squash may quote several: `git merge
    /// --squash` indents them and puts the newest first, and forges put it last.
    pub fn read(message: &str) -> Option<Self> {
        let mut found: Option<Self> = None;
        for line in message.lines() {
            let Some((key, value)) = line.trim_start().split_once(": ") else {
                continue;
            };
            if key == SOURCE {
                if found.is_some() && line.starts_with(' ') {
                    break;
                }
                found = Some(Self::default());
            }
            if let Some(trailers) = &mut found {
                trailers.set(key, value.trim_end());
            }
        }
        found.filter(|trailers| !trailers.origin.digest.is_empty())
    }

    fn set(&mut self, key: &str, value: &str) {
        let origin = &mut self.origin;
        let id = || {
            (is_commit_id(value) && value.contains(|digit| digit != '0')).then(|| value.to_owned())
        };
        match key {
            SOURCE => value.clone_into(&mut origin.source),
            "Template-Ref" => value.clone_into(&mut origin.reference),
            "Template-Commit" => origin.commit = id(),
            "Template-Dirty" => origin.dirty = value == "true",
            "Answers-Digest" => value.clone_into(&mut origin.digest),
            "Data-Source" => origin.data.push(value.to_owned()),
            "Template-Extends" => origin.extends.push(value.to_owned()),
            "Template-Compose" => origin
                .composed
                .extend(serde_json::from_str::<Composed>(value)),
            "Template-Attachment" => self.attachment = Some(value.to_owned()),
            "Template-Tree" => self.tree = id(),
            "Template-Base" => self.base = id(),
            "Template-Migration" => self
                .migrations
                .extend(serde_json::from_str::<Crossing>(value)),
            "Template-Inputs" => {
                if let Some(whole) = Origin::decode(value) {
                    *origin = whole;
                }
            }
            _ => {}
        }
    }
}

fn as_json<T: Serialize>(items: &[T]) -> Vec<String> {
    items
        .iter()
        .filter_map(|item| serde_json::to_string(item).ok())
        .collect()
}

/// The value of `Answers-Digest`.
pub fn digest(answers: &Answers) -> String {
    let mut bytes = Vec::new();
    for (name, value) in answers {
        for part in [name, &encode(value)] {
            bytes.extend((part.len() as u64).to_le_bytes());
            bytes.extend(part.as_bytes());
        }
    }
    format!("sha256:{}", files::sha256(&bytes))
}

fn encode(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(",");
    match value {
        Value::Null => "n:".to_owned(),
        Value::Bool(value) => format!("b:{value}"),
        Value::Integer(number) => format!("i:{number}"),
        Value::Float(number) => format!("f:{number}"),
        Value::String(text) => format!("s:{}:{text}", text.len()),
        Value::Array(items) => format!("a:[{}]", join(items.iter().map(encode).collect())),
        Value::Table(table) => {
            let entries = table
                .iter()
                .map(|(key, value)| format!("{}:{key}={}", key.len(), encode(value)));
            format!("t:{{{}}}", join(entries.collect()))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn digests_are_those_of_git_tpl() {
        for (answers, hex) in [
            (
                "",
                "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
            ),
            (
                "ci = true\ntitle = 'Café'",
                "165a033583e4752a8d8826df672e124a8ae0124efa34cf4624261d6b94e817cb",
            ),
            (
                "ci = true\nmods = ['a', 'bc']\npick = 'x'\nport = 8080\ntitle = 'Hi'",
                "7ff1398e245a9a6a236df0ecbed556c56e6718468f24098648f11c8430c4c50c",
            ),
        ] {
            assert_eq!(
                digest(&toml::from_str(answers).unwrap()),
                format!("sha256:{hex}")
            );
        }
    }

    #[test]
    fn a_squash_message_gives_its_newest_rendering() {
        let block = |indent: &str, name: &str| {
            format!("{indent}{SOURCE}: {name}\n{indent}Answers-Digest: d\n\n")
        };
        for message in [
            block("    ", "new") + &block("    ", "old"),
            block("", "old") + &block("", "new"),
        ] {
            assert_eq!(Trailers::read(&message).unwrap().origin.source, "new");
        }
        assert_eq!(Trailers::read("Fix Template-Source: parsing"), None);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn any_text_survives_the_trailers(text in "(.|\n|\nTemplate-Source: x){0,20}", dirty: bool) {
            let answers = Answers::from([(text.clone(), text.as_str().into())]);
            let origin = Origin {
                source: format!("s{text}"),
                reference: text.clone(),
                dirty,
                digest: digest(&answers),
                answers: Some(answers),
                data: vec![text.clone()],
                ..Origin::default()
            };
            let migrations = vec![Crossing { path: text, moves: Vec::new() }];
            let trailers = Trailers { origin, migrations, ..Trailers::default() };
            prop_assert_eq!(Trailers::read(&trailers.write(&"0".repeat(40))), Some(trailers));
        }
    }
}
