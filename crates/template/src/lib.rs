//! Templates: from a source and answers to a tree in memory.
//!
//! A [`Request`] names a [`Source`]. [`Template::load`] reads and compiles it once. Each set of
//! [`Inputs`] then gives a [`Context`] of answers, and that gives a [`Rendering`].

mod ask;
mod builtin;
mod compose;
mod context;
mod data;
mod files;
mod format;
mod host;
pub mod jinja;
pub mod lint;
mod migration;
mod model;
mod native;
mod output;
mod question;
mod render;
mod scope;
mod seed;
mod source;
mod template;
mod user_config;
mod value;

pub use ask::{Inputs, Open};
pub use compose::Composed;
pub use context::{Context, SECRET};
pub use data::DataSource;
pub use files::SourceFile;
pub use format::Format;
pub use host::{Consent, Host, Prompt, Prompter};
pub use jinja::Branch;
pub use migration::{Migration, Move};
pub use model::{Formula, Message, TestSettings};
pub use native::{MANIFEST, Manifest};
pub use output::Output;
pub use question::{Choice, Choices, Pattern, Question, QuestionType};
pub use render::{File, Rendering};
pub use source::{Located, Reading, Request, Revision, Source, Version};
pub use template::Template;
pub use user_config::UserConfig;
pub use value::{Answers, Value};

/// Ends the remedy of each error that `--lenient` makes a warning.
const LENIENT_HINT: &str = "\nif you cannot edit the template, --lenient on `render`, `init` and `update` makes this a warning";
