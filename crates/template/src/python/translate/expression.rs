//! Jinja2's grammar of expressions, one function for each level of precedence.

use std::fmt::{self, Display, Write};

use super::lexer::Token;
use super::{Parsed, SyntaxError, Translator, literal};
use crate::python::methods::is_method;
use crate::python::operators::filter_name;

/// Attributes that reach into the interpreter, which has no counterpart here.
const INTERNALS: [&str; 8] = [
    "__class__",
    "__mro__",
    "__globals__",
    "__init__",
    "__dict__",
    "__doc__",
    "__builtins__",
    "__subclasses__",
];
/// The most operators in a row, since MiniJinja compiles a row recursively.
const LONGEST_ROW: usize = 400;

/// What may follow a piece of code without parentheses round it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Nothing,
    Filter,
    Anything,
}

#[derive(Clone)]
pub(super) struct Code(String, Binding);

impl Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Code {
    fn bound(self, binding: Binding) -> String {
        if self.1 >= binding {
            self.0
        } else {
            format!("({})", self.0)
        }
    }

    /// Safe beside any operator.
    pub(super) fn operand(self) -> String {
        self.bound(Binding::Filter)
    }

    pub(super) fn filtered(self, filter: impl Display) -> Self {
        let mut text = self.operand();
        let _ = write!(text, "|{filter}");
        Self(text, Binding::Filter)
    }

    fn followed(self, postfix: impl Display) -> Self {
        let mut text = self.bound(Binding::Anything);
        let _ = write!(text, "{postfix}");
        Self(text, Binding::Anything)
    }

    fn operated(self, operator: &str, right: &Self) -> Self {
        self.filtered(format_args!("{}({right})", filter_name(operator)))
    }

    fn negated(self) -> Self {
        Self(format!("not {}", self.operand()), Binding::Nothing)
    }
}

fn joined(items: &[Code]) -> String {
    items
        .iter()
        .map(|item| &*item.0)
        .collect::<Vec<_>>()
        .join(", ")
}

impl Translator<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Code> {
        self.nested(|this| {
            let (mut code, mut length) = (this.logical(0)?, 0);
            while this.eat("if") {
                length += 1;
                this.check_row(length)?;
                let mut text = format!("{} if {}", code.operand(), this.logical(0)?.operand());
                if this.eat("else") {
                    let _ = write!(text, " else {}", this.expression()?);
                }
                code = Code(text, Binding::Nothing);
            }
            Ok(code)
        })
    }

    /// An expression, or several between commas. In the head of `if` and `for`, `if` ends it.
    pub(super) fn tuple(&mut self, allows_if: bool) -> Parsed<Code> {
        let mut items = Vec::new();
        loop {
            let item = if allows_if {
                self.expression()?
            } else {
                self.logical(0)?
            };
            let has_comma = self.eat(",");
            if items.is_empty() && !has_comma {
                return Ok(item);
            }
            items.push(item);
            if !has_comma || self.is(")") || *self.peek() == Token::TagEnd {
                return Ok(Code(format!("({},)", joined(&items)), Binding::Anything));
            }
        }
    }

    fn check_row(&self, length: usize) -> Parsed<()> {
        if length < LONGEST_ROW {
            return Ok(());
        }
        let message = format!("more than {LONGEST_ROW} operators in a row are not supported");
        Err(SyntaxError::new(self.offset(), message))
    }

    fn logical(&mut self, level: usize) -> Parsed<Code> {
        let Some(word) = ["or", "and"].get(level) else {
            if self.eat("not") {
                return Ok(self.nested(|this| this.logical(level))?.negated());
            }
            return self.comparison();
        };
        let mut operands = vec![self.logical(level + 1)?];
        while self.eat(word) {
            self.check_row(operands.len())?;
            operands.push(self.logical(level + 1)?);
        }
        Ok(chained(operands, word))
    }

    fn comparison(&mut self) -> Parsed<Code> {
        let mut left = self.arithmetic(0)?;
        let mut links = Vec::new();
        loop {
            let is_negated =
                self.is("not") && *self.look(1) == Token::Name("in") && self.eat("not");
            let Some(operator) = self.eat_any(&["==", "!=", "<", "<=", ">", ">=", "in"]) else {
                return Ok(if links.is_empty() {
                    left
                } else {
                    chained(links, "and")
                });
            };
            self.check_row(links.len())?;
            let right = self.arithmetic(0)?;
            let link = if matches!(operator, "==" | "!=") {
                let text = format!("{} {operator} {}", left.operand(), right.clone().operand());
                Code(text, Binding::Nothing)
            } else {
                left.operated(operator, &right)
            };
            links.push(if is_negated { link.negated() } else { link });
            left = right;
        }
    }

    fn arithmetic(&mut self, level: usize) -> Parsed<Code> {
        const LEVELS: [&[&str]; 4] = [&["+", "-"], &["~"], &["*", "/", "//", "%"], &["**"]];
        let Some(operators) = LEVELS.get(level) else {
            let code = self.unary()?;
            return self.filters(code);
        };
        let (mut code, mut length) = (self.arithmetic(level + 1)?, 0);
        while let Some(operator) = self.eat_any(operators) {
            length += 1;
            self.check_row(length)?;
            code = code.operated(operator, &self.arithmetic(level + 1)?);
        }
        Ok(code)
    }

    /// The zone of a `now` tag, and any shift as further arguments.
    pub(super) fn shifted(&mut self) -> Parsed<(Code, String)> {
        let zone = self.arithmetic(1)?;
        Ok(match self.eat_any(&["+", "-"]) {
            Some(sign) => (zone, format!(", \"{sign}\", {}", self.arithmetic(1)?)),
            None => (zone, String::new()),
        })
    }

    fn unary(&mut self) -> Parsed<Code> {
        let code = match self.eat_any(&["-", "+"]) {
            Some(sign) => {
                let factor = if sign == "-" { -1 } else { 1 };
                self.nested(Self::unary)?
                    .filtered(format_args!("__sign({factor})"))
            }
            None => self.primary()?,
        };
        self.postfix(code)
    }

    fn primary(&mut self) -> Parsed<Code> {
        let token = self.peek().clone();
        self.index += 1;
        let text = match token {
            Token::Name(name) => {
                self.read.push(name);
                self.met.extend((self.scopes == 0).then_some(name));
                name.to_owned()
            }
            Token::Text(mut text) => {
                while let Token::Text(more) = self.peek() {
                    text.push_str(more);
                    self.index += 1;
                }
                literal(&text)
            }
            Token::Integer(number) => number.to_string(),
            Token::Float(number) => format!("{number:?}"),
            Token::Operator("(") if self.eat(")") => "()".to_owned(),
            Token::Operator("(") => {
                let code = self.tuple(true)?;
                self.expect(")")?;
                return Ok(code);
            }
            Token::Operator("[") => {
                let items = self.separated("]", Self::expression)?;
                return Ok(Code(format!("[{}]|list", joined(&items)), Binding::Filter));
            }
            Token::Operator("{") => {
                let pairs = self.separated("}", |this| {
                    let key = this.expression()?;
                    this.expect(":")?;
                    Ok(format!("({key}, {})", this.expression()?))
                })?;
                return Ok(Code(
                    format!("[{}]|__dict", pairs.join(", ")),
                    Binding::Filter,
                ));
            }
            _ => {
                self.index -= 1;
                return Err(self.unexpected("an expression"));
            }
        };
        Ok(Code(text, Binding::Anything))
    }

    fn postfix(&mut self, mut code: Code) -> Parsed<Code> {
        for length in 0.. {
            self.check_row(length)?;
            code = if self.eat(".") {
                self.attribute(code)?
            } else if self.eat("[") {
                self.subscript(code)?
            } else if self.is("(") {
                code.followed(self.arguments()?)
            } else {
                break;
            };
        }
        Ok(code)
    }

    fn attribute(&mut self, mut code: Code) -> Parsed<Code> {
        if let &Token::Integer(index) = self.peek() {
            self.index += 1;
            return Ok(code.followed(format_args!("[{index}]")));
        }
        let (offset, name) = (self.offset(), self.name()?);
        if name == "__class__" && self.is(".") && *self.look(1) == Token::Name("__name__") {
            self.index += 2;
            return Ok(code.filtered("__type"));
        } else if INTERNALS.contains(&name) {
            let message = format!("the Python attribute `{name}` is not supported");
            return Err(SyntaxError::new(offset, message));
        } else if !self.is("(") && !self.is_for_reading && is_method(&code.0, name) {
            code = code.filtered(format_args!("__method({})", literal(name)));
        }
        Ok(code.followed(format_args!(".{name}")))
    }

    fn subscript(&mut self, code: Code) -> Parsed<Code> {
        let mut parts = Vec::new();
        loop {
            let is_absent = self.is(":") || (!parts.is_empty() && self.is("]"));
            parts.push(if is_absent {
                Code("none".to_owned(), Binding::Anything)
            } else {
                self.tuple(true)?
            });
            if parts.len() == 3 || !self.eat(":") {
                break;
            }
        }
        self.expect("]")?;
        Ok(match &parts[..] {
            [index] => code.followed(format_args!("[{index}]")),
            _ => code.filtered(format_args!("__slice({})", joined(&parts))),
        })
    }

    /// With their parentheses.
    pub(super) fn arguments(&mut self) -> Parsed<String> {
        self.expect("(")?;
        let arguments = self.separated(")", |this| {
            let mut prefix = this.eat_any(&["**", "*"]).unwrap_or_default().to_owned();
            if let (Token::Name(name), Token::Operator("=")) = (this.peek(), this.look(1)) {
                prefix = format!("{name}=");
                this.index += 2;
            }
            Ok(format!("{prefix}{}", this.expression()?))
        })?;
        Ok(format!("({})", arguments.join(", ")))
    }

    fn dotted_name(&mut self) -> Parsed<String> {
        let mut name = self.name()?.to_owned();
        while self.eat(".") {
            name = format!("{name}.{}", self.name()?);
        }
        Ok(name)
    }

    /// A filter's name with its arguments, if it has any.
    pub(super) fn filter(&mut self) -> Parsed<String> {
        let name = self.dotted_name()?;
        Ok(if self.is("(") {
            name + &self.arguments()?
        } else {
            name
        })
    }

    fn filters(&mut self, mut code: Code) -> Parsed<Code> {
        for length in 0.. {
            self.check_row(length)?;
            code = if self.eat("|") {
                code.filtered(self.filter()?)
            } else if self.eat("is") {
                self.test(code)?
            } else if self.is("(") {
                code.followed(self.arguments()?)
            } else {
                break;
            };
        }
        Ok(code)
    }

    fn test(&mut self, code: Code) -> Parsed<Code> {
        let is_negated = self.eat("not");
        let name = self.dotted_name()?;
        let arguments = match self.peek() {
            Token::Operator("(") => self.arguments()?,
            Token::Name("else" | "or" | "and") => "()".to_owned(),
            Token::Name(_)
            | Token::Text(_)
            | Token::Integer(_)
            | Token::Float(_)
            | Token::Operator("[" | "{") => {
                let argument = self.primary()?;
                format!("({})", self.postfix(argument)?)
            }
            _ => "()".to_owned(),
        };
        let code = Code(
            format!("{} is {name}{arguments}", code.operand()),
            Binding::Filter,
        );
        Ok(if is_negated { code.negated() } else { code })
    }
}

fn chained(mut operands: Vec<Code>, word: &str) -> Code {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    let operands: Vec<_> = operands.into_iter().map(Code::operand).collect();
    Code(operands.join(&format!(" {word} ")), Binding::Nothing)
}
