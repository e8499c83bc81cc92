//! Jinja2 as Python runs it, on MiniJinja: its grammar, values, methods, filters and tests.
//!
//! What is not supported is an error that names it, never other output.

mod call;
mod checks;
mod clock;
mod collections;
mod filters;
mod format;
mod functions;
pub(crate) mod json;
mod methods;
pub(crate) mod object;
mod operators;
pub(crate) mod print;
mod random;
mod regex;
pub(crate) mod strings;
mod translate;
mod twister;
mod wrap;
pub(crate) mod yaml;

use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value};

use crate::jinja::{DEEPEST, LONGEST_STRING, MOST_ITEMS, too_large};
use call::Call;
pub(crate) use filters::{
    YIELDED, add_ansible_filters, add_cookiecutter_extensions, add_filters_named, to_float,
    to_integer,
};
pub(crate) use functions::add_copier_functions;
pub use random::Pins;
pub(crate) use random::{Draws, PINS};
pub(crate) use translate::{Syntax, is_crlf, translate};

type Result<T = Value> = std::result::Result<T, Error>;

/// The functions that every template sees, also one that is imported without context.
const GLOBALS: [&str; 9] = [
    "range",
    "dict",
    "namespace",
    "cycler",
    "joiner",
    "lipsum",
    "pathjoin",
    "uuid4",
    "random_ascii_string",
];

/// Fills an empty environment with what Jinja2 itself has.
pub(crate) fn configure(environment: &mut Environment<'static>) {
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_formatter(|output, state, value| {
        let text = print::text(value)?;
        if matches!(state.auto_escape(), AutoEscape::None) || value.is_safe() {
            return Ok(output.write_str(&text)?);
        }
        Ok(output.write_str(&print::escape_html(&text))?)
    });
    environment.set_unknown_method_callback(methods::call);
    operators::install(environment);
    filters::install(environment);
    checks::install(environment);
    functions::install(environment);
}

/// Calls one of the methods of Python's strings.
pub(crate) fn string_method(text: &str, name: &str, arguments: &[Value]) -> Result {
    strings::method(text, &Call::new(name, arguments))
}

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidOperation, message.into()))
}

fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    fail(format!("{what} is not supported"))
}

fn check_size(size: usize) -> Result<()> {
    (size <= LONGEST_STRING).then_some(()).ok_or_else(too_large)
}

fn check_count(items: usize) -> Result<()> {
    (items <= MOST_ITEMS).then_some(()).ok_or_else(too_large)
}

fn deeper(depth: usize) -> Result<usize> {
    (depth < DEEPEST).then_some(depth + 1).ok_or_else(too_large)
}

/// The engine counts the work on its own lists, but not on ours.
fn charge(state: &State, value: &Value) -> Result<()> {
    let length = value.as_object().and_then(|_| value.len()).unwrap_or(0);
    state.consume_fuel(length as u64 / 4)
}

fn is_variable_name(name: &str) -> bool {
    let reserved = [
        "true", "True", "false", "False", "none", "None", "loop", "self",
    ];
    strings::is_identifier(name) && !reserved.contains(&name)
}

#[cfg(test)]
mod tests;
