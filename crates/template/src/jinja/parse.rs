//! Parsing, within a limit on nesting that keeps every later recursion off the end of the stack.

use std::ops::Range;

use minijinja::machinery::ast::Stmt;
use minijinja::machinery::{self, Span, Token};
use minijinja::syntax::SyntaxConfig;

use super::error::{Fault, LIMIT};

/// Tokens in one expression, not counting the siblings in a list; and `elif`s in one text.
const LONGEST_CHAIN: usize = 4000;

pub fn range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

pub fn parse<'a>(text: &'a str, syntax: &SyntaxConfig) -> Result<Stmt<'a>, Fault> {
    // A shorter text is harmless whatever it holds.
    if text.len() > 2 * LONGEST_CHAIN {
        check_chains(text, syntax)?;
    }
    machinery::parse(text, "", syntax.clone()).map_err(|error| Fault::syntax(&error, text))
}

/// The statements of a whole text.
pub fn children<'t, 'a>(template: &'t Stmt<'a>) -> &'t [Stmt<'a>] {
    match template {
        Stmt::Template(template) => &template.children,
        other => std::slice::from_ref(other),
    }
}

/// MiniJinja limits brackets and blocks, but not chains, which nest in the tree as deep as they are long.
fn check_chains(text: &str, syntax: &SyntaxConfig) -> Result<(), Fault> {
    let (mut length, mut branches) = (0, 0);
    let mut brackets = Vec::new();
    for (token, span) in machinery::tokenize(text, false, syntax.clone()).map_while(Result::ok) {
        match token {
            Token::VariableStart | Token::BlockStart => length = 0,
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => brackets.push(length),
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                length = brackets.pop().unwrap_or(0) + 1;
            }
            Token::Comma => length = brackets.last().copied().unwrap_or(0),
            Token::Ident("elif") => branches += 1,
            Token::Ident("endif") => branches = branches.max(1) - 1,
            _ => length += 1,
        }
        if length.max(branches) > LONGEST_CHAIN {
            let message = format!(
                "this chain is longer than the limit of {LONGEST_CHAIN} operators, operands or `elif`s"
            );
            let diagnostic = jigworks_harness::Diagnostic::error(LIMIT, message)
                .with_help("use a loop or a table instead");
            return Err(Fault {
                diagnostic,
                span: Some(range(span)),
            });
        }
    }
    Ok(())
}
