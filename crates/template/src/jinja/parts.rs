//! Where the text, the values and the statements of a body are.

use std::ops::Range;

use minijinja::machinery::{self, Token};

use super::parse::range;
use crate::Template;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part<'a> {
    /// Printed as it stands.
    Text(Range<usize>),
    /// An expression, with its delimiters.
    Value(Range<usize>),
    Statement {
        at: usize,
        keyword: &'a str,
        /// It has an `=`, as a `set` without a body does.
        assigns: bool,
    },
}

impl Template {
    /// In order. Comments and trimmed white space are in no part.
    pub fn parts<'a>(&self, text: &'a str) -> Vec<Part<'a>> {
        let tokens = machinery::tokenize(text, false, self.bodies.dialect().syntax.clone());
        let mut parts = Vec::new();
        for (token, span) in tokens.map_while(Result::ok) {
            let span = range(span);
            match (token, parts.last_mut()) {
                (Token::TemplateData(data), _) => {
                    // The token's span also covers what was trimmed, and the tags of a raw block.
                    let start = data.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
                    parts.extend(
                        (start < text.len()).then(|| Part::Text(start..start + data.len())),
                    );
                }
                (Token::VariableStart, _) => parts.push(Part::Value(span)),
                (Token::VariableEnd, Some(Part::Value(value))) => value.end = span.end,
                (Token::BlockStart, _) => parts.push(Part::Statement {
                    at: span.start,
                    keyword: "",
                    assigns: false,
                }),
                (Token::Ident(name), Some(Part::Statement { keyword, .. }))
                    if keyword.is_empty() =>
                {
                    *keyword = name;
                }
                (Token::Assign, Some(Part::Statement { assigns, .. })) => *assigns = true,
                _ => {}
            }
        }
        parts
    }
}
