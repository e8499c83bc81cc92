//! The kinds of Jinja that templates are written for.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use jigworks_harness::text;
use minijinja::Environment;
use minijinja::syntax::SyntaxConfig;

use super::error::Fault;
use crate::python;

/// What differs between the Jinjas that templates are written for.
pub struct Dialect {
    pub syntax: SyntaxConfig,
    /// For Jinja2, whose texts are translated before MiniJinja reads them.
    pub python: Option<python::Syntax>,
    /// Filters that take the place of an operator, such as `%`, or follow a literal: `[]`, `()`, `{}`;
    /// or a sum: `(+)`.
    pub replacements: &'static [(&'static str, &'static str)],
    /// A filter that goes before each of these filters, and after each of their arguments.
    pub coercions: (&'static str, &'static [&'static str]),
    pub has_tuples: bool,
    /// Whether an expression gives the same value every time, so that equal ones need run only once.
    pub is_pure: bool,
    /// Adds the filters, tests and functions.
    pub configure: Arc<Configure>,
}

type Configure = dyn Fn(&mut Environment<'static>) + Send + Sync;

impl Dialect {
    /// Whether a string of a manifest, or a path, is Jinja.
    pub fn has_tags(&self, text: &str) -> bool {
        self.python
            .as_ref()
            .map_or_else(|| super::has_tags(text), |syntax| !syntax.is_plain(text))
    }

    /// The text in MiniJinja's own syntax, with each tag on its own line still, for a lint to read.
    pub fn readable<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, Fault> {
        self.translated(text, true)
    }

    pub(super) fn translated<'a>(
        &self,
        text: &'a str,
        is_for_reading: bool,
    ) -> Result<Cow<'a, str>, Fault> {
        let Some(syntax) = &self.python else {
            return Ok(text.into());
        };
        let plain: Cow<'_, str> = if python::is_crlf(text.as_bytes()) {
            text.replace("\r\n", "\n").into()
        } else {
            text.into()
        };
        python::translate(&plain, syntax, is_for_reading)
            .map(Cow::Owned)
            .map_err(|error| {
                let column =
                    error.offset - plain[..error.offset].rfind('\n').map_or(0, |end| end + 1);
                let start =
                    text::line_span(text, text::line_number(&plain, error.offset)).start + column;
                Fault::malformed(&error.message, Some(start..start + 2))
            })
    }

    /// From some bytes of a translation to their line in its source.
    pub fn span_in(&self, source: &str, translated: &str, span: Range<usize>) -> Range<usize> {
        match self.python {
            Some(_) => text::line_span(source, text::line_number(translated, span.start)),
            None => span,
        }
    }

    pub(super) fn replacement(&self, form: &str) -> Option<&'static str> {
        self.replacements
            .iter()
            .find(|(replaced, _)| *replaced == form)
            .map(|(_, filter)| *filter)
    }

    pub(super) fn coercion(&self, filter: &str) -> Option<&'static str> {
        self.coercions
            .1
            .contains(&filter)
            .then_some(self.coercions.0)
    }
}
