//! Templates: from a source and answers to a tree in memory.
//!
//! A [`Request`] names a [`Source`]. [`Template::load`] reads and compiles it once. Each set of
//! [`Inputs`] then gives a [`Context`] of answers, and that gives a [`Rendering`].

mod ask;
mod builtin;
mod compose;
mod context;
mod cookiecutter;
mod copier;
mod data;
mod files;
mod foreign;
mod format;
mod host;
pub mod jinja;
mod kind;
pub mod lint;
mod migration;
mod model;
mod native;
mod output;
mod python;
mod question;
mod render;
mod scope;
mod seed;
mod settle;
mod source;
mod template;
mod user_config;
mod value;
mod walk;

pub use ask::Inputs;
pub use compose::Composed;
pub use context::{Context, SECRET};
pub use copier::read_copier_answers;
pub use data::DataSource;
pub use files::SourceFile;
pub use foreign::{Hooks, Occasion};
pub use format::Format;
pub use host::{Consent, Host, Prompt, Prompter};
pub use jinja::Branch;
pub use kind::Kind;
pub use migration::{Migration, Move};
pub use model::{Formula, Message, TestSettings};
pub use native::{MANIFEST, Manifest};
pub use output::Output;
pub use python::Pins;
pub use question::{Choice, Choices, Pattern, Question, QuestionType};
pub use render::{File, Rendering};
pub use settle::Open;
pub use source::{Located, Reading, Request, Revision, Source, Version};
pub use template::Template;
pub use user_config::UserConfig;
pub use value::{Answers, Value};

/// Ends the remedy of each error that `--lenient` makes a warning.
const LENIENT_HINT: &str = "\nif you cannot edit the template, --lenient on `render`, `init` and `update` makes this a warning";
