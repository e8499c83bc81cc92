//! The one type for errors and findings: a stable code, a place, an excerpt and a remedy.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut, Range};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text;

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Bytes of a line kept on each side of the fault, so that a minified file gives a short excerpt.
const EXCERPT_MARGIN: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    /// Counted from 1.
    pub line: Option<usize>,
    /// That line, or the part of it around the fault.
    pub excerpt: Option<String>,
    /// The bytes of the excerpt to underline.
    pub highlight: Range<usize>,
    /// The bytes of the whole file that are at fault.
    pub span: Option<Range<usize>>,
}

impl Location {
    pub fn new(file: impl Into<String>, source: &str, span: Range<usize>) -> Self {
        let start = source.floor_char_boundary(span.start);
        let line_start = source[..start].rfind('\n').map_or(0, |index| index + 1);
        let rest = source[start..].lines().next().unwrap_or_default();
        let line_end = start + rest.len();
        let end = source
            .floor_char_boundary(span.end.min(start + EXCERPT_MARGIN))
            .clamp(start, line_end);
        let from = source.ceil_char_boundary(start.saturating_sub(EXCERPT_MARGIN).max(line_start));
        let to = source.floor_char_boundary((end + EXCERPT_MARGIN).min(line_end));
        Self {
            file: file.into(),
            line: Some(text::line_number(source, start)),
            excerpt: Some(source[from..to].trim_end_matches('\r').to_owned()),
            highlight: start - from..end - from,
            span: Some(span),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    pub code: Cow<'static, str>,
    pub severity: Severity,
    /// A lowercase fragment that says what is wrong. Further lines hold a diff or a program's output.
    pub message: String,
    /// The remedy.
    pub help: Option<String>,
    pub location: Option<Location>,
    pub causes: Vec<Diagnostic>,
}

/// Boxed, so that a `Result` stays small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

impl Diagnostic {
    pub fn error(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            code: code.into(),
            severity: Severity::Error,
            message: message.into(),
            help: None,
            location: None,
            causes: Vec::new(),
        }))
    }

    pub fn warning(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self::error(code, message).with_severity(Severity::Warning)
    }

    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Starts the remedy with the candidate closest to a misspelt name, if one is close.
    pub fn suggesting<S: AsRef<str>>(
        mut self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Self {
        if let Some(closest) = text::closest(name, candidates) {
            let question = format!("did you mean `{}`?", closest.as_ref());
            self.help = Some(match self.help.take() {
                Some(help) => format!("{question} Otherwise {help}"),
                None => question,
            });
        }
        self
    }

    pub fn in_file(self, file: impl Into<String>) -> Self {
        self.located(Location {
            file: file.into(),
            ..Location::default()
        })
    }

    /// Points at bytes of a file's text.
    pub fn at(self, file: impl Into<String>, source: &str, span: Range<usize>) -> Self {
        self.located(Location::new(file, source, span))
    }

    /// Points at a whole line, counted from 1.
    pub fn at_line(self, file: impl Into<String>, source: &str, line: usize) -> Self {
        self.at(file, source, text::line_span(source, line))
    }

    pub fn located(mut self, location: Location) -> Self {
        self.location = Some(location);
        self
    }

    pub fn caused_by(mut self, cause: Self) -> Self {
        self.causes.push(cause);
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// This diagnostic and its causes, outermost first.
    pub fn chain(&self) -> Vec<&Self> {
        let causes = self.causes.iter().flat_map(Self::chain);
        std::iter::once(self).chain(causes).collect()
    }

    /// The innermost location, which is the most exact.
    pub fn origin(&self) -> Option<&Location> {
        let mut chain = self.chain().into_iter().rev();
        chain.find_map(|diagnostic| diagnostic.location.as_ref())
    }

    /// The error shape of `--json`.
    pub fn to_json(&self) -> Value {
        let mut value = json!({ "message": self.message, "code": self.code });
        if let Some(help) = &self.help {
            value["help"] = json!(help);
        }
        if !self.causes.is_empty() {
            value["causes"] = self.causes.iter().map(Self::to_json).collect();
        }
        if let Some(span) = self.location.as_ref().and_then(|place| place.span.as_ref()) {
            value["labels"] =
                json!([{"offset": span.start, "length": span.len(), "label": "here"}]);
        }
        if let Some(place) = self.origin() {
            value["file"] = json!(place.file);
            value["line"] = json!(place.line);
            value["excerpt"] = json!(place.excerpt);
        }
        value
    }

    /// For people, with colour codes: write it to a stream of `anstream`, which drops them.
    pub fn styled(&self) -> String {
        self.render(&Renderer::styled(), crate::diff::colored)
    }

    /// For people, without colour.
    pub fn plain(&self) -> String {
        self.render(&Renderer::plain(), |detail| {
            text::printable(detail).into_owned()
        })
    }

    fn render(&self, renderer: &Renderer, show_detail: fn(&str) -> String) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let (headline, detail) = self.message.split_once('\n').unwrap_or((&self.message, ""));
        let title = level.primary_title(text::printable(headline));
        let mut group = Group::with_title(title.id(self.code.as_ref()));
        if let Some(place) = self.origin() {
            let path = text::printable(&place.file);
            group = match (place.line, &place.excerpt) {
                (Some(line), Some(excerpt)) => {
                    let end = place.highlight.end.min(excerpt.len());
                    let mark = AnnotationKind::Primary.span(place.highlight.start.min(end)..end);
                    let snippet = Snippet::source(excerpt).path(path).line_start(line);
                    group.element(snippet.annotation(mark))
                }
                (Some(line), None) => group.element(Origin::path(path).line(line)),
                (None, _) => group.element(Origin::path(path)),
            };
        }
        if !detail.is_empty() {
            group = group.element(Level::NOTE.no_name().message(show_detail(detail)));
        }
        let chain = self.chain();
        for cause in &chain[1..] {
            let message = text::printable(&cause.message);
            group = group.element(Level::NOTE.with_name("cause").message(message));
        }
        for help in chain.iter().rev().filter_map(|link| link.help.as_deref()) {
            group = group.element(Level::HELP.message(text::printable(help)));
        }
        renderer.render(&[group])
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

/// One line: the place, then the message and its causes.
impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.origin() {
            write!(formatter, "{}:", place.file)?;
            if let Some(line) = place.line {
                write!(formatter, "{line}:")?;
            }
            formatter.write_str(" ")?;
        }
        let messages: Vec<_> = self.chain().iter().map(|link| &*link.message).collect();
        formatter.write_str(&messages.join(": "))
    }
}

impl std::error::Error for Diagnostic {}

/// Turns another library's error into a [`Diagnostic`].
pub trait OrDiagnostic<T> {
    /// `doing` says what failed, as in `cannot read a.txt`; the error's own text follows it.
    fn or_diagnostic<S: fmt::Display>(
        self,
        code: &'static str,
        doing: impl FnOnce() -> S,
    ) -> Result<T>;
}

impl<T, E: fmt::Display> OrDiagnostic<T> for Result<T, E> {
    fn or_diagnostic<S: fmt::Display>(
        self,
        code: &'static str,
        doing: impl FnOnce() -> S,
    ) -> Result<T> {
        self.map_err(|error| Diagnostic::error(code, format!("{}: {error}", doing())))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn shows_the_innermost_place_the_causes_and_the_remedy() {
        let cause = Diagnostic::error("a::inner", "no name `nmae`")
            .at("t.jinja", "one\r\nhi {{ nmae }}\r\n", 11..15)
            .suggesting("nmae", ["port", "name"]);
        let error = Diagnostic::error("a::outer", "cannot render").caused_by(cause);
        assert_eq!(
            error.to_string(),
            "t.jinja:2: cannot render: no name `nmae`"
        );
        let text = error.plain();
        assert!(text.contains("2 | hi {{ nmae }}\n  |       ^^^^"), "{text}");
        assert!(text.ends_with("help: did you mean `name`?"), "{text}");
        assert_eq!(error.to_json()["causes"][0]["code"], "a::inner");
    }

    #[test]
    fn further_lines_of_a_message_follow_the_excerpt() {
        let error =
            Diagnostic::error("a::b", "it differs\n@@ -1 +1 @@\n-old\n+new").at("f", "x", 0..1);
        let text = error.plain();
        assert!(
            text.starts_with("error[a::b]: it differs\n --> f:1:1"),
            "{text}"
        );
        assert!(
            text.ends_with("  = @@ -1 +1 @@\n    -old\n    +new"),
            "{text}"
        );
        assert!(error.styled().contains("\x1b[31m-old\x1b[0m\n"));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn any_span_gives_a_short_harmless_excerpt(
            source in "[aé北\r\n\t\x1b ]{0,40}|[aé北]{300}",
            start in 0..700usize,
            length in 0..700usize,
        ) {
            let error = Diagnostic::error("a::b", &source).at("f", &source, start..start + length);
            let excerpt = error.origin().unwrap().excerpt.clone().unwrap();
            prop_assert!(excerpt.len() <= 3 * EXCERPT_MARGIN && !excerpt.contains('\n'));
            prop_assert!(!error.plain().contains('\x1b'));
        }
    }
}
