//! Printing expressions back as canonical Jinja, with no more brackets than they need.

use minijinja::Value;
use minijinja::machinery::ast::{
    BinOp, BinOpKind, Call, CallArg, CompareOpKind, Expr, Filter, IfExpr, Spanned, UnaryOpKind,
};
use minijinja::value::ValueKind;

use super::engine::DECLARED;
use super::lower::Lowering;

/// How tightly a form binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Conditional,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Concatenation,
    Product,
    Power,
    /// Filters and tests.
    Pipe,
    Negation,
    Postfix,
}

/// An operator's symbol, its level, and the level of its right operand.
fn operator(kind: BinOpKind) -> (&'static str, Level, Level) {
    let comparison = |symbol| (symbol, Level::Comparison, Level::Sum);
    match kind {
        BinOpKind::ScOr => ("or", Level::Or, Level::And),
        BinOpKind::ScAnd => ("and", Level::And, Level::Not),
        BinOpKind::Eq => comparison("=="),
        BinOpKind::Ne => comparison("!="),
        BinOpKind::Lt => comparison("<"),
        BinOpKind::Lte => comparison("<="),
        BinOpKind::Gt => comparison(">"),
        BinOpKind::Gte => comparison(">="),
        BinOpKind::In => comparison("in"),
        BinOpKind::Add => ("+", Level::Sum, Level::Concatenation),
        BinOpKind::Sub => ("-", Level::Sum, Level::Concatenation),
        BinOpKind::Concat => ("~", Level::Concatenation, Level::Product),
        BinOpKind::Mul => ("*", Level::Product, Level::Power),
        BinOpKind::Div => ("/", Level::Product, Level::Power),
        BinOpKind::FloorDiv => ("//", Level::Product, Level::Power),
        BinOpKind::Rem => ("%", Level::Product, Level::Power),
        BinOpKind::Pow => ("**", Level::Power, Level::Pipe),
    }
}

fn comparison(kind: CompareOpKind) -> &'static str {
    match kind {
        CompareOpKind::Eq => " == ",
        CompareOpKind::Ne => " != ",
        CompareOpKind::Lt => " < ",
        CompareOpKind::Lte => " <= ",
        CompareOpKind::Gt => " > ",
        CompareOpKind::Gte => " >= ",
        CompareOpKind::In => " in ",
        CompareOpKind::NotIn => " not in ",
    }
}

/// Whether a filter or test is one way to ask about a name that may not exist.
pub fn is_guard(name: &str) -> bool {
    matches!(name, "default" | "d" | "defined" | "undefined")
}

impl<'a> Lowering<'a> {
    pub fn expression(&mut self, expression: &Expr<'a>) {
        self.at(Level::Conditional, expression);
    }

    /// An expression that a keyword `if` may follow.
    pub fn operand(&mut self, expression: &Expr<'a>) {
        self.at(Level::Or, expression);
    }

    fn at(&mut self, needed: Level, expression: &Expr<'a>) {
        let start = self.text.len();
        // A space keeps the place of a bracket, so that no offset moves.
        self.put(" ");
        if self.form(expression) < needed {
            self.text.replace_range(start..=start, "(");
            self.put(")");
        }
    }

    fn form(&mut self, expression: &Expr<'a>) -> Level {
        match expression {
            Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) => {
                return self.name(expression, true);
            }
            Expr::Const(constant) => self.constant(&constant.value),
            Expr::BinOp(binary) => return self.binary(binary),
            Expr::IfExpr(conditional) => return self.inline_conditional(conditional),
            Expr::Filter(filter) => return self.filter(filter),
            Expr::Call(call) => self.call(call),
            Expr::List(list) => return self.sequence("[", &list.items, "]"),
            Expr::Tuple(tuple) if self.dialect.has_tuples => {
                return self.sequence("(", &tuple.items, ")");
            }
            Expr::Tuple(tuple) => return self.sequence("[", &tuple.items, "]"),
            Expr::Map(map) => {
                self.put("{");
                self.separated(map.keys.iter().zip(&map.values), |out, (key, value)| {
                    out.expression(key);
                    out.put(":");
                    out.expression(value);
                });
                self.put(" }");
                return self.replaced("{}");
            }
            Expr::UnaryOp(unary) => {
                let (symbol, level) = match unary.op {
                    UnaryOpKind::Not => ("not", Level::Not),
                    UnaryOpKind::Neg => ("-", Level::Negation),
                };
                self.put(symbol);
                self.at(level, &unary.expr);
                return level;
            }
            Expr::Compare(chain) => {
                self.at(Level::Sum, &chain.expr);
                for step in &chain.ops {
                    self.put(comparison(step.op));
                    self.at(Level::Sum, &step.expr);
                }
                return Level::Comparison;
            }
            Expr::Test(test) => {
                self.subject(&test.expr, test.name);
                self.put(" is ");
                self.put(test.name);
                self.arguments(&test.args, None);
                return Level::Pipe;
            }
            Expr::Slice(slice) => {
                self.at(Level::Postfix, &slice.expr);
                for (before, bound) in [("[", &slice.start), (":", &slice.stop), (":", &slice.step)]
                {
                    self.put(before);
                    if let Some(bound) = bound {
                        self.expression(bound);
                    }
                }
                self.put("]");
            }
        }
        Level::Postfix
    }

    /// A name or a member, with a check if the template does not declare it.
    fn name(&mut self, expression: &Expr<'a>, is_checked: bool) -> Level {
        let undeclared = match expression {
            Expr::Var(variable) => {
                self.mark(variable.span());
                self.put(variable.id);
                let is_bound = self.bound.contains(&variable.id);
                self.reads_bound |= is_bound;
                self.names
                    .filter(|names| !is_bound && !names.has(variable.id))
                    .map(|_| variable.id.to_owned())
            }
            Expr::GetAttr(attribute) => {
                self.at(Level::Postfix, &attribute.expr);
                self.put(" .");
                self.put(attribute.name);
                self.missing_member(&attribute.expr, attribute.name)
            }
            Expr::GetItem(item) => {
                self.at(Level::Postfix, &item.expr);
                self.put("[");
                self.expression(&item.subscript_expr);
                self.put("]");
                match &item.subscript_expr {
                    Expr::Const(key) => key
                        .value
                        .as_str()
                        .and_then(|key| self.missing_member(&item.expr, key)),
                    _ => None,
                }
            }
            other => return self.form(other),
        };
        let Some(name) = undeclared.filter(|_| is_checked) else {
            return Level::Postfix;
        };
        self.put(&format!("|{DECLARED}("));
        self.string(&name);
        self.put(")");
        Level::Pipe
    }

    fn missing_member(&self, table: &Expr<'a>, member: &str) -> Option<String> {
        match table {
            Expr::Var(table) if !self.bound.contains(&table.id) => {
                self.names?.missing_member(table.id, member)
            }
            _ => None,
        }
    }

    /// What a filter or test is applied to.
    fn subject(&mut self, subject: &Expr<'a>, applied: &str) {
        if is_guard(applied)
            && matches!(subject, Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_))
        {
            self.name(subject, false);
        } else {
            self.at(Level::Pipe, subject);
        }
    }

    fn filter(&mut self, filter: &Spanned<Filter<'a>>) -> Level {
        let coercion = self.dialect.coercion(filter.name);
        if let Some(subject) = &filter.expr {
            self.subject(subject, filter.name);
            self.put("|");
            coercion.inspect(|coercion| self.put(&format!("{coercion}|")));
        }
        self.mark(filter.span());
        self.put(filter.name);
        self.arguments(&filter.args, coercion);
        Level::Pipe
    }

    pub fn call(&mut self, call: &Spanned<Call<'a>>) {
        match &call.expr {
            // The engine itself names an unknown function, and a method is no attribute.
            Expr::Var(_) | Expr::GetAttr(_) => drop(self.name(&call.expr, false)),
            other => self.at(Level::Postfix, other),
        }
        self.arguments(&call.args, None);
    }

    fn arguments(&mut self, arguments: &[CallArg<'a>], coercion: Option<&str>) {
        self.put("(");
        self.separated(arguments, |out, argument| {
            let (prefix, value) = match argument {
                CallArg::Pos(value) => ("", value),
                CallArg::PosSplat(value) => ("*", value),
                CallArg::KwargSplat(value) => ("**", value),
                CallArg::Kwarg(name, value) => {
                    out.put(name);
                    ("=", value)
                }
            };
            out.put(prefix);
            match coercion.filter(|_| prefix.is_empty() && !matches!(value, Expr::Const(_))) {
                Some(coercion) => {
                    out.at(Level::Pipe, value);
                    out.put(&format!("|{coercion}"));
                }
                None => out.expression(value),
            }
        });
        self.put(")");
    }

    fn binary(&mut self, binary: &Spanned<BinOp<'a>>) -> Level {
        let (symbol, level, right) = operator(binary.op);
        if let Some(filter) = self.dialect.replacement(symbol) {
            self.at(Level::Pipe, &binary.left);
            self.put(&format!("|{filter}("));
            self.expression(&binary.right);
            self.put(")");
            return Level::Pipe;
        }
        if symbol == "+" && self.dialect.replacement("(+)").is_some() {
            self.put("(");
            self.sum(binary);
            self.put(")");
            return self.replaced("(+)");
        }
        self.at(
            if level == Level::Comparison {
                right
            } else {
                level
            },
            &binary.left,
        );
        self.put(" ");
        self.put(symbol);
        self.at(right, &binary.right);
        level
    }

    /// A whole chain of additions, with no brackets between them.
    fn sum(&mut self, binary: &BinOp<'a>) {
        match &binary.left {
            Expr::BinOp(left) if matches!(left.op, BinOpKind::Add) => self.sum(left),
            left => self.at(Level::Sum, left),
        }
        self.put(" +");
        self.at(Level::Concatenation, &binary.right);
    }

    fn inline_conditional(&mut self, conditional: &Spanned<IfExpr<'a>>) -> Level {
        let span = conditional.test_expr.span();
        let taken = self.probe(span, "inline if: true");
        let missed = self.probe(span, "inline if: false");
        let probed = |out: &mut Self, probe: Option<String>, level, value: &Expr<'a>| match probe {
            Some(probe) => {
                out.put(&format!("{probe} or"));
                out.at(Level::And, value);
            }
            None => out.at(level, value),
        };
        probed(self, taken, Level::Or, &conditional.true_expr);
        self.put(" if");
        self.operand(&conditional.test_expr);
        match (&conditional.false_expr, missed) {
            (Some(otherwise), missed) => {
                self.put(" else ");
                probed(self, missed, Level::Conditional, otherwise);
            }
            // Only a conditional with no `else` gives the undefined value that is never an error.
            (None, Some(probe)) => self.put(&format!(" else (0 if {probe})")),
            (None, None) => {}
        }
        Level::Conditional
    }

    fn sequence(&mut self, open: &str, items: &[Expr<'a>], close: &str) -> Level {
        self.put(open);
        self.separated(items, Self::expression);
        self.put(if items.len() == 1 { "," } else { "" });
        self.put(close);
        self.replaced(if open == "[" { "[]" } else { "()" })
    }

    /// Passes the literal just printed through the dialect's filter for its kind.
    fn replaced(&mut self, kind: &str) -> Level {
        let Some(filter) = self.dialect.replacement(kind) else {
            return Level::Postfix;
        };
        self.put("|");
        self.put(filter);
        Level::Pipe
    }

    fn constant(&mut self, value: &Value) {
        match (value.as_str(), value.kind()) {
            (Some(text), _) => self.string(text),
            (None, ValueKind::Number) if !value.is_integer() => {
                self.put(&format!("{value:?}").replace("inf", "1e999"));
            }
            (None, _) => self.put(&value.to_string()),
        }
    }

    pub fn string(&mut self, text: &str) {
        self.put("\"");
        self.put(&text.replace('\\', "\\\\").replace('"', "\\\""));
        self.put("\"");
    }
}
