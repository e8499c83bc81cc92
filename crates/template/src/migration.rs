//! Migrations: moves to make, and words to say, when a project crosses a change of its template.

use jigworks_git::{Entry, Tree};
use jigworks_harness::{Diagnostic, Location, Result, text};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::{Formula, Message, Template};

const FOLDER: &str = "migrations";
const PARSE: &str = "tpl::migration::parse";

#[derive(Clone, Debug)]
pub struct Migration {
    /// From the template's top.
    pub path: String,
    pub message: Option<Message>,
    pub moves: Vec<Move>,
}

/// From one rendered file's path to another.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub from: String,
    pub to: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    message: Option<Spanned<String>>,
    message_file: Option<Spanned<String>>,
    #[serde(default)]
    moves: Vec<Spanned<Move>>,
}

impl Migration {
    /// The migrations in a template's tree, sorted by path.
    pub fn entries(tree: &Tree) -> impl Iterator<Item = &Entry> {
        tree.under(FOLDER).iter().filter(|entry| {
            std::path::Path::new(&entry.path)
                .extension()
                .is_some_and(|extension| extension == "toml")
        })
    }
}

impl Template {
    /// The template's own migrations that `is_wanted` picks by path, in order. Others are not parsed.
    pub fn migrations(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Migration>> {
        let tree = &self.source().tree;
        let entries: Vec<_> = Migration::entries(tree)
            .filter(|entry| is_wanted(&entry.path))
            .collect();
        entries
            .iter()
            .zip(tree.read(&entries)?)
            .map(|(entry, bytes)| self.migration(&entry.path, &bytes))
            .collect()
    }

    pub(crate) fn migration(&self, path: &str, bytes: &[u8]) -> Result<Migration> {
        let source = text::decode("tpl::ops::migration_file_not_utf8", path, bytes)?;
        let written: Written = text::parse_toml(PARSE, path, &source)?;
        let error = |code, span, message: &str, help: &str| {
            Err(Diagnostic::error(code, message)
                .at(path, &source, span)
                .with_help(help))
        };
        let formula = |text: Spanned<String>| {
            Formula::text(
                &self.formulas,
                text.get_ref(),
                Location::new(path, &source, text.span()),
            )
        };
        let message = match (written.message, written.message_file) {
            (Some(_), Some(file)) => {
                return error(
                    "tpl::migration::conflicting_message",
                    file.span(),
                    "the migration has both `message` and `message_file`",
                    "keep one",
                );
            }
            (Some(text), None) => Some(Message::Text(formula(text)?)),
            (None, file) => file.map(formula).transpose()?.map(Message::File),
        };
        let mut targets = std::collections::HashSet::new();
        for step in &written.moves {
            let Move { from, to } = step.get_ref();
            let is_path = |path: &str| {
                path.split('/').all(|part| {
                    !matches!(part.trim(), "" | ".") && crate::render::refusal(part).is_none()
                })
            };
            if !is_path(from) || !is_path(to) || from == to {
                return error(
                    "tpl::migration::invalid_move",
                    step.span(),
                    "this move goes nowhere",
                    "give `from` and `to` two different paths from the project's top",
                );
            } else if !targets.insert(to) {
                return error(
                    "tpl::migration::duplicate_target",
                    step.span(),
                    &format!("two files move to `{to}`"),
                    "give each a place of its own",
                );
            }
        }
        Ok(Migration {
            path: path.to_owned(),
            message,
            moves: written.moves.into_iter().map(Spanned::into_inner).collect(),
        })
    }
}
