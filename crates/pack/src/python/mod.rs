//! Python files: decoded as Python would, parsed by Ruff's parser.

pub(crate) mod exports;
pub(crate) mod stdlib;
pub(crate) mod survey;
mod walk;

use std::path::Path;

use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, PySourceType, PythonVersion, Stmt};
use ruff_python_parser::{ParseOptions, Parsed};
use ruff_text_size::Ranged;

use crate::source::{self, Source};

/// No Python compiles an expression that is nested deeper.
const MAX_DEPTH: usize = 10_000;

/// What Python gives every module.
pub(crate) const MODULE_ATTRIBUTES: [&str; 8] = [
    "__dict__",
    "__doc__",
    "__file__",
    "__loader__",
    "__name__",
    "__package__",
    "__path__",
    "__spec__",
];

#[derive(Default)]
pub(crate) struct Module {
    pub source: Source,
    pub body: ast::Suite,
    pub problems: Vec<Problem>,
}

pub(crate) struct Problem {
    pub kind: ProblemKind,
    pub offset: u32,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProblemKind {
    Unreadable,
    Encoding,
    Syntax,
    /// Valid, but too new for the configured Python.
    TooNew,
    /// Valid on the configured Python, but not on the oldest that the pack supports.
    NewerThanOldest,
}

/// Minor versions of Python 3.
#[derive(Clone, Copy)]
pub(crate) struct Versions {
    pub configured: u8,
    pub oldest: u8,
}

impl Module {
    pub fn read(path: &Path, versions: Versions) -> Self {
        let decoded = source::read_bytes(path).map_err(|error| {
            Self::broken(
                String::new(),
                ProblemKind::Unreadable,
                0,
                format!("cannot read the file: {error}"),
            )
        });
        decoded
            .and_then(decode)
            .map_or_else(|broken| broken, |text| Self::parse(text, versions))
    }

    fn broken(text: String, kind: ProblemKind, offset: u32, message: String) -> Self {
        Self {
            source: Source::new(text),
            problems: vec![Problem {
                kind,
                offset,
                message,
            }],
            ..Self::default()
        }
    }

    fn parse(text: String, versions: Versions) -> Self {
        let parsed = parse(&text, versions.oldest);
        // What follows the first error is the parser's guess.
        let first = parsed
            .errors()
            .iter()
            .min_by_key(|error| error.location.start());
        let mut problems: Vec<_> = first
            .map(|error| problem(ProblemKind::Syntax, error.location, &error.error))
            .into_iter()
            .collect();
        if let Some(offset) = too_deep(&parsed) {
            // Dropping the tree would recurse as deep as it is.
            std::mem::forget(parsed);
            let message = format!(
                "this expression is nested more than {MAX_DEPTH} deep, which Python cannot compile"
            );
            return Self::broken(text, ProblemKind::Syntax, offset, message);
        }
        if problems.is_empty() && !parsed.unsupported_syntax_errors().is_empty() {
            let again = parse(&text, versions.configured);
            let (kind, errors) = match again.unsupported_syntax_errors() {
                [] => (
                    ProblemKind::NewerThanOldest,
                    parsed.unsupported_syntax_errors(),
                ),
                errors => (ProblemKind::TooNew, errors),
            };
            problems.extend(errors.iter().map(|error| problem(kind, error.range, error)));
        }
        let body = parsed.try_into_module().map_or_default(Parsed::into_suite);
        Self {
            source: Source::new(text),
            body,
            problems,
        }
    }

    /// What keeps the tree from being the whole truth about the file.
    pub fn damage(&self) -> Option<&Problem> {
        self.problems.iter().find(|problem| {
            !matches!(
                problem.kind,
                ProblemKind::TooNew | ProblemKind::NewerThanOldest
            )
        })
    }
}

fn parse(text: &str, minor: u8) -> Parsed<ast::Mod> {
    let options = ParseOptions::from(PySourceType::Python)
        .with_target_version(PythonVersion { major: 3, minor });
    ruff_python_parser::parse_unchecked(text, options)
}

fn problem(kind: ProblemKind, place: impl Ranged, error: &impl ToString) -> Problem {
    Problem {
        kind,
        offset: place.start().into(),
        message: source::fragment(&error.to_string()),
    }
}

/// The text under the file's coding line, which is UTF-8 if it has none.
fn decode(mut bytes: Vec<u8>) -> Result<String, Module> {
    if bytes.starts_with(b"\xef\xbb\xbf") {
        bytes.drain(..3);
    }
    let fail = |bytes: &[u8], at: usize, message: String| {
        let offset = source::offset(String::from_utf8_lossy(&bytes[..at]).len());
        Module::broken(
            String::from_utf8_lossy(bytes).into_owned(),
            ProblemKind::Encoding,
            offset,
            message,
        )
    };
    if let Some(at) = memchr::memchr(0, &bytes) {
        return Err(fail(
            &bytes,
            at,
            "the file holds a NUL byte, as UTF-16 text does".to_owned(),
        ));
    }
    match coding(&bytes).filter(|name| !name.starts_with("utf") && name != "u8") {
        None => String::from_utf8(bytes).or_else(|error| match stray_byte(error.as_bytes()) {
            Some(at) => Err(fail(
                error.as_bytes(),
                at,
                "the file is not UTF-8, and no coding line names its encoding".to_owned(),
            )),
            None => Ok(String::from_utf8_lossy(error.as_bytes()).into_owned()),
        }),
        Some(name) => {
            let label = match name.as_str() {
                "cp936" => "gbk",
                "cp932" => "shift_jis",
                "cp949" => "euc-kr",
                "cp950" => "big5",
                name => name,
            };
            let spellings = [
                label.to_owned(),
                label.replace('_', "-"),
                label.replace(['_', '-'], ""),
            ];
            let encoding = spellings
                .iter()
                .find_map(|label| encoding_rs::Encoding::for_label(label.as_bytes()));
            // Python knows more encodings. They agree on ASCII, which is all that syntax needs.
            let text = encoding
                .unwrap_or(encoding_rs::WINDOWS_1252)
                .decode_without_bom_handling_and_without_replacement(&bytes);
            let text = text.filter(|text| name != "ascii" || text.is_ascii());
            text.map(String::from).ok_or_else(|| {
                fail(
                    &bytes,
                    0,
                    format!("the file is not `{name}`, as its coding line says"),
                )
            })
        }
    }
}

/// The first byte that is not UTF-8 and not in a comment, where an import overlooks it.
fn stray_byte(bytes: &[u8]) -> Option<usize> {
    let (mut text, mut strays) = (String::new(), Vec::new());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        strays.extend((!chunk.invalid().is_empty()).then_some(text.len()));
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    let parsed = parse(&text, 13);
    let comments: Vec<_> = parsed
        .tokens()
        .iter()
        .filter(|token| token.kind() == TokenKind::Comment)
        .map(Ranged::range)
        .collect();
    if too_deep(&parsed).is_some() {
        std::mem::forget(parsed);
    }
    strays.into_iter().find(|&at| {
        let next = comments.partition_point(|comment| comment.end().to_usize() <= at);
        comments
            .get(next)
            .is_none_or(|comment| comment.start().to_usize() > at)
    })
}

/// The encoding that a comment on the first two lines names.
fn coding(bytes: &[u8]) -> Option<String> {
    let lines = bytes
        .split(|byte| *byte == b'\n')
        .take(2)
        .map(<[u8]>::trim_ascii);
    lines
        .take_while(|line| line.is_empty() || line.starts_with(b"#"))
        .find_map(|line| {
            let line = String::from_utf8_lossy(line);
            let (_, rest) = line
                .split_once("coding:")
                .or_else(|| line.split_once("coding="))?;
            let name = rest
                .trim_start()
                .split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter))
                .next()?;
            (!name.is_empty()).then(|| name.to_lowercase())
        })
}

/// Where an expression is too deep for Python, and for walking it here.
fn too_deep(parsed: &Parsed<ast::Mod>) -> Option<u32> {
    #[derive(Default)]
    struct Gauge {
        depth: usize,
        found: Option<u32>,
    }
    impl<'a> Visitor<'a> for Gauge {
        fn visit_expr(&mut self, expression: &'a Expr) {
            if self.depth == MAX_DEPTH {
                self.found.get_or_insert(expression.start().into());
                return;
            }
            self.depth += 1;
            visitor::walk_expr(self, expression);
            self.depth -= 1;
        }
    }
    let mut lines = parsed
        .tokens()
        .split(|token| token.kind() == TokenKind::Newline);
    lines.find(|line| line.len() >= MAX_DEPTH)?;
    let mut gauge = Gauge::default();
    gauge.visit_body(&parsed.syntax().as_module()?.body);
    gauge.found
}

/// The first part of a dotted name.
pub(crate) fn top(dotted: &str) -> &str {
    dotted.split_once('.').map_or(dotted, |(top, _)| top)
}

/// `c` of `c` and of `a.b.c`.
pub(crate) fn last_name(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(attribute) => Some(&attribute.attr),
        _ => None,
    }
}

pub(crate) fn literal(expression: &Expr) -> Option<&str> {
    expression
        .as_string_literal_expr()
        .map(|literal| literal.value.to_str())
}

/// The statements of a body at any depth, without those of functions and classes in it.
pub(crate) fn own_statements(body: &[Stmt]) -> Vec<&Stmt> {
    struct Collector<'a>(Vec<&'a Stmt>);
    impl<'a> StatementVisitor<'a> for Collector<'a> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            self.0.push(statement);
            if !matches!(statement, Stmt::FunctionDef(_) | Stmt::ClassDef(_)) {
                statement_visitor::walk_stmt(self, statement);
            }
        }
    }
    let mut collector = Collector(Vec::new());
    collector.visit_body(body);
    collector.0
}

pub(crate) fn is_generator(function: &ast::StmtFunctionDef) -> bool {
    let mut statements = own_statements(&function.body)
        .into_iter()
        .filter_map(Stmt::as_expr_stmt);
    statements.any(|statement| matches!(*statement.value, Expr::Yield(_) | Expr::YieldFrom(_)))
}

/// Whether a folder's entries hold the module in a form other than source.
pub(crate) fn is_compiled(entries: &[String], module: &str) -> bool {
    entries.iter().any(|entry| {
        top(entry) == module
            && matches!(
                crate::tree::extension(entry),
                "so" | "pyd" | "pyc" | "pyx" | "pyi"
            )
    })
}
