//! Turns a Jinja2 source into a MiniJinja source that means the same, line for line.
//!
//! The result has the default delimiters and no whitespace control. Operators and literals that
//! differ become filters whose names start with `__`.

mod expression;
mod lexer;
mod macros;
mod statement;

use std::collections::HashSet;

use lexer::Token;

/// Deeper than any real template, and shallow enough for MiniJinja's own parser.
const DEEPEST: usize = 60;

/// The options of a Jinja2 environment that decide how a source is read.
#[derive(Clone, Debug)]
pub struct Syntax {
    pub block: (String, String),
    pub variable: (String, String),
    pub comment: (String, String),
    pub line_statement: Option<String>,
    pub line_comment: Option<String>,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub keep_trailing_newline: bool,
    pub autoescape: bool,
    /// The tags that extensions add: `do`, `break`, `continue`, `now`, `yield`.
    pub tags: Vec<&'static str>,
    /// The names in the context, which a template imported without context must not see.
    pub context_names: Vec<String>,
}

impl Default for Syntax {
    fn default() -> Self {
        let pair = |start: &str, end: &str| (start.to_owned(), end.to_owned());
        Self {
            block: pair("{%", "%}"),
            variable: pair("{{", "}}"),
            comment: pair("{#", "#}"),
            line_statement: None,
            line_comment: None,
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: true,
            autoescape: false,
            tags: Vec::new(),
            context_names: Vec::new(),
        }
    }
}

impl Syntax {
    /// Whether a text renders to itself.
    pub fn is_plain(&self, text: &str) -> bool {
        let openings = [&self.block.0, &self.variable.0, &self.comment.0].into_iter();
        let mut openings = openings
            .chain(&self.line_statement)
            .chain(&self.line_comment);
        (self.keep_trailing_newline || !text.ends_with('\n'))
            && !openings.any(|opening| text.contains(opening))
    }
}

#[derive(Debug)]
pub struct SyntaxError {
    pub offset: usize,
    pub message: String,
}

impl SyntaxError {
    fn new(offset: usize, message: impl Into<String>) -> Self {
        Self {
            offset,
            message: message.into(),
        }
    }
}

type Parsed<T> = Result<T, SyntaxError>;

/// Whether there are lines, and all of them end in CRLF.
pub fn is_crlf(text: &[u8]) -> bool {
    let mut ends = memchr::memchr_iter(b'\n', text).peekable();
    ends.peek().is_some() && ends.all(|end| text[..end].ends_with(b"\r"))
}

/// `is_for_reading` leaves out the scopes that only running needs.
pub fn translate(source: &str, syntax: &Syntax, is_for_reading: bool) -> Parsed<String> {
    let mut translator = Translator {
        source,
        syntax,
        is_for_reading,
        tokens: lexer::tokenize(source, syntax)?,
        index: 0,
        depth: 0,
        output: String::with_capacity(source.len() + source.len() / 8),
        counted: 0,
        owed_lines: 0,
        assigned: Vec::new(),
        read: Vec::new(),
        jumps: 0,
        scopes: 0,
        met: HashSet::new(),
        hidden: Vec::new(),
        has_included: false,
    };
    translator.body(&[], 0)?;
    let hidden = translator.hidden.iter().filter(|_| !is_for_reading);
    let hiding = hidden.map(|name| format!("{{% set {name} = {} %}}", macros::UNDEFINED));
    let mut output = translator.output;
    output.insert_str(0, &hiding.collect::<Vec<_>>().concat());
    Ok(if syntax.autoescape {
        format!("{{% autoescape true %}}{output}{{% endautoescape %}}")
    } else {
        output
    })
}

struct Translator<'a> {
    source: &'a str,
    syntax: &'a Syntax,
    is_for_reading: bool,
    tokens: Vec<(Token<'a>, usize)>,
    index: usize,
    depth: usize,
    output: String,
    /// The offset up to which the source's lines are accounted for.
    counted: usize,
    /// Line ends of the source that the output lacks so far.
    owed_lines: usize,
    assigned: Vec<&'a str>,
    read: Vec<&'a str>,
    /// How many `break` and `continue` tags there have been.
    jumps: usize,
    /// How many blocks other than `if` are open.
    scopes: usize,
    /// The names that have been read or set outside those.
    met: HashSet<&'a str>,
    /// The names that start out undefined, whatever the context holds.
    hidden: Vec<&'a str>,
    /// An included file would still see the context's value of those.
    has_included: bool,
}

impl<'a> Translator<'a> {
    fn look(&self, ahead: usize) -> &Token<'a> {
        self.tokens
            .get(self.index + ahead)
            .map_or(&Token::End, |(token, _)| token)
    }

    fn peek(&self) -> &Token<'a> {
        self.look(0)
    }

    fn offset(&self) -> usize {
        self.tokens
            .get(self.index)
            .map_or(self.source.len(), |(_, offset)| *offset)
    }

    /// Whether the next token is this operator or this word.
    fn is(&self, text: &str) -> bool {
        matches!(self.peek(), Token::Operator(found) | Token::Name(found) if *found == text)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.is(text);
        self.index += usize::from(found);
        found
    }

    fn eat_any(&mut self, texts: &[&'static str]) -> Option<&'static str> {
        texts.iter().copied().find(|text| self.eat(text))
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) {
            return Ok(());
        }
        Err(self.unexpected(&format!("`{text}`")))
    }

    fn name(&mut self) -> Parsed<&'a str> {
        let &Token::Name(name) = self.peek() else {
            return Err(self.unexpected("a name"));
        };
        self.index += 1;
        Ok(name)
    }

    fn unexpected(&self, expected: &str) -> SyntaxError {
        let found = match self.peek() {
            Token::Name(text) | Token::Operator(text) => format!("`{text}`"),
            Token::Text(_) => "a string".to_owned(),
            Token::Integer(_) | Token::Float(_) => "a number".to_owned(),
            _ => "the end of the tag".to_owned(),
        };
        SyntaxError::new(self.offset(), format!("expected {expected}, found {found}"))
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == DEEPEST {
            let message = format!("nesting deeper than {DEEPEST} levels is not supported");
            return Err(SyntaxError::new(self.offset(), message));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// Items up to a closing bracket, between commas.
    fn separated<T>(
        &mut self,
        closing: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(closing) {
            items.push(item(self)?);
            if !self.is(closing) {
                self.expect(",")?;
            }
        }
        Ok(items)
    }
}

/// A MiniJinja string literal on one line.
fn literal(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('\n', r"\n").replace('\r', r"\r"))
}
