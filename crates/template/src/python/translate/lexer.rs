//! Splits a source into tokens as Jinja2 does, with all whitespace control applied.

use super::{Syntax, SyntaxError};
use crate::python::strings::is_space;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Data(&'a str),
    VariableStart,
    BlockStart,
    TagEnd,
    Name(&'a str),
    Text(String),
    Integer(i128),
    Float(f64),
    Operator(&'static str),
    End,
}

#[derive(Clone, Copy, PartialEq)]
enum Opening {
    Variable,
    Block,
    Comment,
    LineStatement,
    LineComment,
}

const OPERATORS: [&str; 26] = [
    "//", "**", "==", "!=", ">=", "<=", "+", "-", "/", "*", "%", "~", "[", "]", "(", ")", "{", "}",
    ">", "<", "=", ".", ":", "|", ",", ";",
];

struct Lexer<'a, 's> {
    source: &'a str,
    syntax: &'s Syntax,
    position: usize,
    tokens: Vec<(Token<'a>, usize)>,
}

/// Each token with the offset where it starts. The last is [`Token::End`].
pub(super) fn tokenize<'a>(
    source: &'a str,
    syntax: &Syntax,
) -> Result<Vec<(Token<'a>, usize)>, SyntaxError> {
    let source = match source.strip_suffix('\n') {
        Some(rest) if !syntax.keep_trailing_newline => rest.strip_suffix('\r').unwrap_or(rest),
        _ => source,
    };
    let mut lexer = Lexer {
        source,
        syntax,
        position: 0,
        tokens: Vec::new(),
    };
    let mut openings = vec![
        (Opening::Variable, &*syntax.variable.0),
        (Opening::Block, &*syntax.block.0),
        (Opening::Comment, &*syntax.comment.0),
    ];
    openings.extend((syntax.line_statement.as_deref()).map(|text| (Opening::LineStatement, text)));
    openings.extend((syntax.line_comment.as_deref()).map(|text| (Opening::LineComment, text)));
    openings.sort_by_key(|(_, text)| std::cmp::Reverse(text.len()));
    let mut is_first = [false; 256];
    for byte in openings.iter().filter_map(|(_, text)| text.bytes().next()) {
        is_first[usize::from(byte)] = true;
    }
    while let Some((opening, start, end)) = lexer.find_opening(&openings, &is_first) {
        lexer.tag(opening, start, end)?;
    }
    lexer.data(&source[lexer.position..]);
    lexer.tokens.push((Token::End, source.len()));
    Ok(lexer.tokens)
}

impl<'a> Lexer<'a, '_> {
    fn rest(&self) -> &'a str {
        &self.source[self.position..]
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.position += if found { text.len() } else { 0 };
        found
    }

    fn skip_space(&mut self) {
        self.position = self.source.len() - self.rest().trim_start_matches(is_space).len();
    }

    fn data(&mut self, text: &'a str) {
        if !text.is_empty() {
            self.tokens.push((Token::Data(text), self.position));
        }
    }

    fn starts_line(&self, offset: usize) -> bool {
        offset == 0 || self.source.as_bytes()[offset - 1] == b'\n'
    }

    fn find_opening(
        &self,
        openings: &[(Opening, &str)],
        is_first: &[bool; 256],
    ) -> Option<(Opening, usize, usize)> {
        let bytes = self.source.as_bytes();
        let mut candidates =
            (self.position..bytes.len()).filter(|&index| is_first[usize::from(bytes[index])]);
        candidates.find_map(|index| {
            openings.iter().find_map(|&(opening, text)| {
                if !bytes[index..].starts_with(text.as_bytes()) {
                    return None;
                }
                let before = &self.source[self.position..index];
                let indented = self.position + before.trim_end_matches([' ', '\t', '\x0b']).len();
                let start = match opening {
                    Opening::LineStatement if !self.starts_line(indented) => return None,
                    Opening::LineStatement | Opening::LineComment => indented,
                    _ => index,
                };
                Some((opening, start, index + text.len()))
            })
        })
    }

    /// Takes the text before a tag, less what the tag strips, and the tag's sign.
    fn data_before(&mut self, opening: Opening, start: usize, end: usize) {
        let mut text = &self.source[self.position..start];
        let sign = self.source[end..].chars().next();
        if sign == Some('-') {
            text = text.trim_end_matches(is_space);
        } else if sign != Some('+') && self.syntax.lstrip_blocks && opening != Opening::Variable {
            let line = text.rfind('\n').map_or(0, |index| index + 1);
            if self.starts_line(self.position + line) && text[line..].chars().all(is_space) {
                text = &text[..line];
            }
        }
        self.data(text);
        self.position = end + usize::from(matches!(sign, Some('-' | '+')));
    }

    fn tag(&mut self, opening: Opening, start: usize, end: usize) -> Result<(), SyntaxError> {
        self.data_before(opening, start, end);
        match opening {
            Opening::Comment => self.comment(start),
            Opening::LineComment => {
                self.position += self.rest().find(['\r', '\n']).unwrap_or(self.rest().len());
                Ok(())
            }
            Opening::Block if self.eat_whole_tag("raw", false) => self.raw(start),
            _ => self.code(opening, start),
        }
    }

    fn eat_closing(&mut self, closing: &str, is_block: bool, trims: bool) -> bool {
        let start = self.position;
        if self.eat("-") && self.eat(closing) {
            self.skip_space();
            return true;
        }
        self.position = start;
        if is_block && self.eat("+") && self.eat(closing) {
            return true;
        }
        self.position = start;
        let found = self.eat(closing);
        if found && trims && !self.eat("\n") {
            self.eat("\r\n");
        }
        found
    }

    /// The rest of a block tag that holds only this word.
    fn eat_whole_tag(&mut self, word: &str, is_end: bool) -> bool {
        let (start, syntax) = (self.position, self.syntax);
        self.skip_space();
        if self.eat(word) {
            self.skip_space();
            if self.eat_closing(&syntax.block.1, is_end, is_end && syntax.trim_blocks) {
                return true;
            }
        }
        self.position = start;
        false
    }

    fn comment(&mut self, start: usize) -> Result<(), SyntaxError> {
        let closing = &self.syntax.comment.1;
        let unclosed = || SyntaxError::new(start, "this comment is never closed");
        let length = self.rest().find(closing).ok_or_else(unclosed)?;
        self.position += length - usize::from(self.rest()[..length].ends_with(['-', '+']));
        self.eat_closing(closing, true, self.syntax.trim_blocks);
        Ok(())
    }

    fn raw(&mut self, tag: usize) -> Result<(), SyntaxError> {
        let (content, opening) = (self.position, &self.syntax.block.0);
        for (index, _) in self.rest().match_indices(opening) {
            let (start, end) = (content + index, content + index + opening.len());
            self.position = end + usize::from(self.source[end..].starts_with(['-', '+']));
            if self.eat_whole_tag("endraw", true) {
                let after = std::mem::replace(&mut self.position, content);
                self.data_before(Opening::Block, start, end);
                self.position = after;
                return Ok(());
            }
        }
        Err(SyntaxError::new(tag, "this raw block is never closed"))
    }

    fn eat_line_end(&mut self) -> bool {
        let rest = self.rest();
        let blank = &rest[..rest.len() - rest.trim_start_matches(is_space).len()];
        let length = match blank.rfind('\n') {
            _ if blank.len() == rest.len() => rest.len(),
            Some(index) => index + 1,
            None => return false,
        };
        self.position += length;
        true
    }

    fn code(&mut self, opening: Opening, start: usize) -> Result<(), SyntaxError> {
        let syntax = self.syntax;
        let first = match opening {
            Opening::Variable => Token::VariableStart,
            _ => Token::BlockStart,
        };
        self.tokens.push((first, start));
        let mut depth = 0_usize;
        loop {
            let offset = self.position;
            let has_ended = depth == 0
                && match opening {
                    Opening::Variable => self.eat_closing(&syntax.variable.1, false, false),
                    Opening::Block => self.eat_closing(&syntax.block.1, true, syntax.trim_blocks),
                    _ => self.eat_line_end(),
                };
            if has_ended {
                self.tokens.push((Token::TagEnd, offset));
                return Ok(());
            }
            let token = match self.rest().chars().next() {
                None => return Err(SyntaxError::new(start, "this tag is never closed")),
                Some(first) if is_space(first) => {
                    self.skip_space();
                    continue;
                }
                Some(first) => self.word(first)?,
            };
            match token {
                Token::Operator("(" | "[" | "{") => depth += 1,
                Token::Operator(bracket @ (")" | "]" | "}")) => {
                    let stray = || SyntaxError::new(offset, format!("unexpected `{bracket}`"));
                    depth = depth.checked_sub(1).ok_or_else(stray)?;
                }
                _ => {}
            }
            self.tokens.push((token, offset));
        }
    }

    fn word(&mut self, first: char) -> Result<Token<'a>, SyntaxError> {
        let (rest, offset) = (self.rest(), self.position);
        let is_name = |letter: char| letter == '_' || letter.is_alphanumeric();
        let (token, length) = if first.is_ascii_digit() {
            let is_index = self.source[..offset].ends_with('.');
            number(rest, is_index).ok_or_else(|| SyntaxError::new(offset, "unsupported number"))?
        } else if is_name(first) {
            let length = rest.find(|letter| !is_name(letter)).unwrap_or(rest.len());
            (Token::Name(&rest[..length]), length)
        } else if matches!(first, '"' | '\'') {
            string(rest, first).map_err(|message| SyntaxError::new(offset, message))?
        } else {
            let operator = OPERATORS.iter().find(|text| rest.starts_with(**text));
            let unexpected = || SyntaxError::new(offset, format!("unexpected `{first}`"));
            let operator = operator.ok_or_else(unexpected)?;
            (Token::Operator(operator), operator.len())
        };
        self.position += length;
        Ok(token)
    }
}

/// After a dot a number is an index, as in `pairs.0.1`, and has no fraction.
fn number(text: &str, is_index: bool) -> Option<(Token<'static>, usize)> {
    let digits = |from: usize, radix| {
        let is_digit = |letter: char| letter.is_digit(radix) || letter == '_';
        text.len() - text[from..].trim_start_matches(is_digit).len()
    };
    let (start, radix) = match text.get(..2).map(str::to_ascii_lowercase).as_deref() {
        Some("0x") => (2, 16),
        Some("0o") => (2, 8),
        Some("0b") => (2, 2),
        _ => (0, 10),
    };
    let whole = digits(start, radix);
    let mut end = whole;
    if radix == 10 && !is_index {
        for marks in [&["."][..], &["e+", "e-", "E+", "E-", "e", "E"]] {
            let mark = marks.iter().find(|mark| text[end..].starts_with(**mark));
            let from = mark.map(|mark| end + mark.len());
            if let Some(from) = from.filter(|&from| digits(from, 10) > from) {
                end = digits(from, 10);
            }
        }
    }
    let written = text[start..end].replace('_', "");
    let token = if end == whole {
        Token::Integer(i128::from_str_radix(&written, radix).ok()?)
    } else {
        Token::Float(
            written
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())?,
        )
    };
    Some((token, end))
}

/// A string literal, with Python's escapes.
fn string(text: &str, quote: char) -> Result<(Token<'static>, usize), &'static str> {
    const UNCLOSED: &str = "this string is never closed";
    let mut value = String::new();
    let mut letters = text[1..].chars();
    loop {
        match letters.next().ok_or(UNCLOSED)? {
            letter if letter == quote => {
                return Ok((Token::Text(value), text.len() - letters.as_str().len()));
            }
            '\r' if letters.as_str().starts_with('\n') => {}
            '\\' => {
                let rest = letters.as_str();
                let escape = letters.next().ok_or(UNCLOSED)?;
                let (start, length, radix) = match escape {
                    'x' => (1, 2, 16),
                    'u' => (1, 4, 16),
                    'U' => (1, 8, 16),
                    '0'..='7' => {
                        let digits = rest.chars().take(3).take_while(|digit| digit.is_digit(8));
                        (0, digits.count(), 8)
                    }
                    'N' => return Err("the escape \\N{...} is not supported"),
                    _ => {
                        match "abfnrtv\\'\"".find(escape) {
                            Some(index) => value.push(b"\x07\x08\x0c\n\r\t\x0b\\'\""[index].into()),
                            None if escape == '\n' => {}
                            None => value.extend(['\\', escape]),
                        }
                        continue;
                    }
                };
                let digits = rest.get(start..start + length);
                let code = digits.and_then(|digits| u32::from_str_radix(digits, radix).ok());
                value.push(
                    code.and_then(char::from_u32)
                        .ok_or("this escape is not a character")?,
                );
                letters = rest[start + length..].chars();
            }
            letter => value.push(letter),
        }
    }
}
