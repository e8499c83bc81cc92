//! The Jinja layer. MiniJinja's unstable syntax tree is used here and nowhere else.
//!
//! A text is parsed once and lowered: printed back as canonical Jinja, with the dialect's operators,
//! the checks of undeclared names and the coverage probes put in. MiniJinja compiles and runs that.

mod convert;
mod dialect;
mod engine;
mod error;
mod evaluation;
mod expression;
mod facts;
mod jumps;
mod lower;
pub(crate) mod native;
mod parse;
mod parts;
mod probes;
mod program;
mod shapes;
mod version2;

use std::sync::Arc;

pub(crate) use convert::{from_jinja, to_jinja};
pub(crate) use dialect::Dialect;
pub(crate) use engine::{Engine, Names, Partial, Partials, Settings};
pub(crate) use error::{
    DEEPEST, HOW_TO_INCLUDE, LONGEST_STRING, MOST_ITEMS, describe, failure, too_large,
};
pub(crate) use evaluation::Evaluation;
pub(crate) use facts::{Facts, Mention, Read};
use jigworks_harness::{Location, Result};
pub use parts::Part;
pub use probes::Branch;
pub(crate) use probes::{Probes, Taken};
pub(crate) use program::Program;
pub(crate) use shapes::{Shape, shapes};

use crate::Value;

/// The filters to suggest for a misspelt one.
pub(crate) const FILTERS: [&str; 40] = [
    "abs",
    "batch",
    "bool",
    "camel_case",
    "capitalize",
    "constant_case",
    "default",
    "dictsort",
    "escape",
    "first",
    "float",
    "format",
    "groupby",
    "indent",
    "int",
    "items",
    "join",
    "kebab_case",
    "last",
    "length",
    "list",
    "lower",
    "map",
    "pascal_case",
    "reject",
    "replace",
    "reverse",
    "round",
    "select",
    "selectattr",
    "slugify",
    "snake_case",
    "sort",
    "split",
    "string",
    "title",
    "tojson",
    "trim",
    "unique",
    "upper",
];

/// A string of a manifest, or a path, is Jinja only if this holds.
pub fn has_tags(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// Renders a text that stands alone, such as a test's command. An undefined name is an error.
pub fn render_strict(text: &str, context: &Value) -> Result<String> {
    render_strict_in(text, &Location::default(), to_jinja(context))
}

pub(crate) fn render_strict_in(
    text: &str,
    place: &Location,
    context: minijinja::Value,
) -> Result<String> {
    let settings = Settings {
        undefined: minijinja::UndefinedBehavior::Strict,
        ..Settings::default()
    };
    let engine = Engine::new(Arc::new(native::dialect()), settings);
    let program = engine.compile_text(text, place)?;
    Evaluation::new(&engine, context).text(&program)
}

#[cfg(test)]
mod tests;
