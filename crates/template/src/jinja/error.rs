//! From MiniJinja's errors to diagnostics.

use std::error::Error as _;
use std::ops::Range;

use jigworks_harness::{Diagnostic, text};
use minijinja::{Error, ErrorKind, Value};

pub const EXPRESSION: &str = "tpl::eval::expression";
pub const LIMIT: &str = "tpl::eval::limit";

pub const HOW_TO_INCLUDE: &str = "give its path from the template's top, or for Cookiecutter from the project's \
    folder; with template.toml it has to be a `.jinja` file outside the root";

pub const LONGEST_STRING: usize = 32 << 20;
pub const MOST_ITEMS: usize = 1_000_000;
pub const DEEPEST: usize = 100;

/// An error at some bytes of a text whose file is not known yet.
#[derive(Clone, Debug)]
pub struct Fault {
    pub diagnostic: Diagnostic,
    pub span: Option<Range<usize>>,
}

impl Fault {
    pub fn syntax(error: &Error, source: &str) -> Self {
        let span = error
            .range()
            .or_else(|| Some(text::line_span(source, error.line()?)));
        Self::malformed(error.detail().unwrap_or("malformed tag"), span)
    }

    pub fn malformed(detail: &str, span: Option<Range<usize>>) -> Self {
        let help = "mend the tag; if these braces are another language's, put them between {% raw %} and {% endraw %}";
        let message = format!("syntax error: {detail}");
        Self {
            diagnostic: Diagnostic::error(EXPRESSION, message).with_help(help),
            span,
        }
    }
}

/// Carries one of our diagnostics through the engine unchanged.
pub fn failure(diagnostic: Diagnostic) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(diagnostic)
}

pub fn too_large() -> Error {
    let message = format!(
        "a value is over the limit of {} MiB, {MOST_ITEMS} items or {DEEPEST} levels",
        LONGEST_STRING >> 20
    );
    failure(Diagnostic::error(LIMIT, message).with_help("look for a value that grows without end"))
}

/// The error that an invalid value holds.
pub fn of_invalid(value: &Value) -> Error {
    let items = Value::from(vec![value.clone()]).try_iter().ok();
    let error = items.and_then(|items| items.checked().next()?.err());
    error.unwrap_or_else(|| ErrorKind::InvalidOperation.into())
}

/// The engine's errors, from the outermost template to the innermost.
pub fn chain(error: &Error) -> impl Iterator<Item = &Error> {
    std::iter::successors(Some(error), |&error| error.source()?.downcast_ref())
}

/// What went wrong while rendering, and what to do about it.
pub fn describe(error: &Error) -> Diagnostic {
    let innermost = chain(error).last().unwrap_or(error);
    if let Some(ours) = innermost
        .source()
        .and_then(|source| source.downcast_ref::<Diagnostic>())
    {
        return ours.clone();
    }
    let message = match innermost.detail() {
        Some(detail) => format!("{}: {detail}", innermost.kind()),
        None => innermost.kind().to_string(),
    };
    let help = match innermost.kind() {
        ErrorKind::OutOfFuel => {
            let message = "this takes more than the limit of 4 million steps or 256 MB";
            return Diagnostic::error(LIMIT, message)
                .with_help("look for a loop or a value that grows without end");
        }
        ErrorKind::UndefinedError => {
            "check the name; guard a value that may be absent with `is defined` or `| default(…)`"
        }
        ErrorKind::UnknownFilter
        | ErrorKind::UnknownTest
        | ErrorKind::UnknownFunction
        | ErrorKind::UnknownMethod => "check its spelling",
        ErrorKind::TemplateNotFound => HOW_TO_INCLUDE,
        _ => "correct this expression",
    };
    Diagnostic::error(EXPRESSION, message).with_help(help)
}
