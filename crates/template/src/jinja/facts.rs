//! What can be said about a text without running it.

use std::ops::Range;
use std::rc::Rc;

use jigworks_harness::{Diagnostic, Result};
use minijinja::machinery::Span;
use minijinja::machinery::ast::{CallArg, Expr, Filter, Macro, Stmt};

use super::Dialect;
use super::error::Fault;
use super::expression::is_guard;
use super::parse::{children, parse, range};
use super::shapes::conditions;

/// A name at some bytes of the text.
#[derive(Clone, Debug)]
pub struct Mention<'a> {
    pub name: &'a str,
    pub span: Range<usize>,
}

/// A read of a name that the text does not bind itself.
#[derive(Clone, Debug)]
pub struct Read<'a> {
    pub mention: Mention<'a>,
    /// The `b` of `a.b` or `a["b"]`.
    pub member: Option<String>,
    /// It is the subject of `is defined` or `| default`.
    pub is_guarded: bool,
    /// Only its truth matters.
    pub is_condition: bool,
    /// The conditions that hold wherever it is reached.
    pub given: Rc<[String]>,
}

#[derive(Debug, Default)]
pub struct Facts<'a> {
    pub reads: Vec<Read<'a>>,
    /// Macros' parameters and `set x = x …` are not among these.
    pub bindings: Vec<Mention<'a>>,
    /// Every name that is bound anywhere.
    pub locals: Vec<&'a str>,
    /// The names that a file on the other side of an `include`, `import` or `extends` can see.
    pub shared: Vec<&'a str>,
    pub filters: Vec<Mention<'a>>,
    pub tests: Vec<Mention<'a>>,
    /// The partials that have to exist.
    pub partials: Vec<(String, Range<usize>)>,
    /// `${{ … }}`, which is likely another language's.
    pub foreign: Vec<Range<usize>>,
}

impl<'a> Facts<'a> {
    /// `place` gives a syntax error its location, from its span.
    pub fn of(
        text: &'a str,
        dialect: &Dialect,
        place: impl Fn(Diagnostic, Range<usize>) -> Diagnostic,
    ) -> Result<Self> {
        let template = parse(text, &dialect.syntax)
            .map_err(|Fault { diagnostic, span }| place(diagnostic, span.unwrap_or_default()))?;
        let mut walk = Walk {
            text,
            dialect,
            facts: Facts::default(),
            scope: Vec::new(),
            given: Rc::new([]),
        };
        walk.statements(children(&template));
        walk.facts.shared.append(&mut walk.scope);
        Ok(walk.facts)
    }
}

/// How an expression's value is used.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Value,
    Condition,
    Guard,
}

struct Walk<'a, 'd> {
    text: &'a str,
    dialect: &'d Dialect,
    facts: Facts<'a>,
    scope: Vec<&'a str>,
    given: Rc<[String]>,
}

impl<'a> Walk<'a, '_> {
    fn statements(&mut self, statements: &[Stmt<'a>]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Stmt<'a>) {
        match statement {
            Stmt::EmitExpr(emit) => {
                let before = self.text[..range(emit.span()).start]
                    .trim_end()
                    .trim_end_matches('-');
                if before.ends_with("${{") && !matches!(emit.expr, Expr::Const(_)) {
                    self.facts.foreign.push(range(emit.span()));
                }
                self.value(&emit.expr);
            }
            Stmt::IfCond(conditional) => {
                self.expression(&conditional.expr, Use::Condition);
                self.assuming(&conditional.expr, true, |walk| {
                    walk.statements(&conditional.true_body);
                });
                if !conditional.false_body.is_empty() {
                    self.assuming(&conditional.expr, false, |walk| {
                        walk.statements(&conditional.false_body);
                    });
                }
            }
            Stmt::ForLoop(repeated) => {
                self.value(&repeated.iter);
                self.scoped(|walk| {
                    walk.bind(&repeated.target, true);
                    repeated
                        .filter_expr
                        .iter()
                        .for_each(|filter| walk.expression(filter, Use::Condition));
                    walk.statements(&repeated.body);
                });
                self.statements(&repeated.else_body);
            }
            Stmt::WithBlock(with) => self.scoped(|walk| {
                with.assignments
                    .iter()
                    .for_each(|(target, value)| walk.assign(target, value));
                walk.statements(&with.body);
            }),
            Stmt::Set(set) => self.assign(&set.target, &set.expr),
            Stmt::SetBlock(set) => {
                set.filter.iter().for_each(|filter| self.value(filter));
                self.statements(&set.body);
                self.bind(&set.target, true);
            }
            Stmt::AutoEscape(block) => self.wrapped(&block.enabled, &block.body),
            Stmt::FilterBlock(block) => self.wrapped(&block.filter, &block.body),
            Stmt::Block(block) => self.scoped(|walk| walk.statements(&block.body)),
            Stmt::Extends(extends) => self.partial(&extends.name),
            Stmt::Include(include) => {
                self.facts.shared.extend(&self.scope);
                if include.ignore_missing {
                    self.value(&include.name);
                } else {
                    self.partial(&include.name);
                }
            }
            Stmt::Import(import) => {
                self.partial(&import.expr);
                self.bind(&import.name, true);
            }
            Stmt::FromImport(import) => {
                self.partial(&import.expr);
                import
                    .names
                    .iter()
                    .for_each(|(name, alias)| self.bind(alias.as_ref().unwrap_or(name), true));
            }
            Stmt::Macro(declared) => {
                self.bind_name(declared.name, declared.span(), true);
                self.function(declared);
            }
            Stmt::CallBlock(block) => {
                self.applied(Some(&block.call.expr), Use::Value, &block.call.args);
                self.function(&block.macro_decl);
            }
            Stmt::Do(call) => self.applied(Some(&call.call.expr), Use::Value, &call.call.args),
            Stmt::Template(_) | Stmt::EmitRaw(_) | Stmt::Break(_) | Stmt::Continue(_) => {}
        }
    }

    fn wrapped(&mut self, head: &Expr<'a>, body: &[Stmt<'a>]) {
        self.value(head);
        self.statements(body);
    }

    fn function(&mut self, declared: &Macro<'a>) {
        self.scoped(|walk| {
            declared
                .args
                .iter()
                .for_each(|parameter| walk.bind(parameter, false));
            declared
                .defaults
                .iter()
                .for_each(|default| walk.value(default));
            walk.statements(&declared.body);
        });
    }

    fn partial(&mut self, name: &Expr<'a>) {
        match name.as_const().as_ref().and_then(|name| name.as_str()) {
            Some(fixed) => self
                .facts
                .partials
                .push((fixed.to_owned(), range(name.span()))),
            None => self.value(name),
        }
    }

    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let outer = self.scope.len();
        inside(self);
        self.scope.truncate(outer);
    }

    fn assuming(&mut self, condition: &Expr<'a>, holds: bool, inside: impl FnOnce(&mut Self)) {
        const MOST_CONDITIONS: usize = 64;
        let kept = self
            .given
            .iter()
            .skip(self.given.len().saturating_sub(MOST_CONDITIONS))
            .cloned();
        let given = kept
            .chain(conditions(condition, holds, self.dialect))
            .collect();
        let outer = std::mem::replace(&mut self.given, given);
        inside(self);
        self.given = outer;
    }

    fn assign(&mut self, target: &Expr<'a>, value: &Expr<'a>) {
        let earlier = self.facts.reads.len();
        self.value(value);
        let is_read = |name| {
            self.facts.reads[earlier..]
                .iter()
                .any(|read| read.mention.name == name)
        };
        let refines = matches!(target, Expr::Var(variable) if is_read(variable.id) || self.scope.contains(&variable.id));
        self.bind(target, !refines);
    }

    fn bind(&mut self, target: &Expr<'a>, is_reported: bool) {
        match target {
            Expr::Var(variable) => self.bind_name(variable.id, variable.span(), is_reported),
            Expr::List(list) => list
                .items
                .iter()
                .for_each(|item| self.bind(item, is_reported)),
            Expr::Tuple(tuple) => tuple
                .items
                .iter()
                .for_each(|item| self.bind(item, is_reported)),
            other => self.value(other),
        }
    }

    fn bind_name(&mut self, name: &'a str, span: Span, is_reported: bool) {
        if !self.scope.contains(&name) {
            self.scope.push(name);
            self.facts.locals.push(name);
        }
        if is_reported {
            self.facts.bindings.push(Mention {
                name,
                span: range(span),
            });
        }
    }

    fn value(&mut self, expression: &Expr<'a>) {
        self.expression(expression, Use::Value);
    }

    fn values<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr<'a>>)
    where
        'a: 'e,
    {
        expressions
            .into_iter()
            .for_each(|expression| self.value(expression));
    }

    fn expression(&mut self, expression: &Expr<'a>, usage: Use) {
        use minijinja::machinery::ast::{BinOpKind, UnaryOpKind};
        let subject_of = |name| {
            if is_guard(name) {
                Use::Guard
            } else {
                Use::Value
            }
        };
        match expression {
            Expr::Const(_) => {}
            Expr::Var(_) => self.read(expression, None, usage),
            Expr::GetAttr(attribute) => {
                self.read(&attribute.expr, Some(attribute.name.to_owned()), usage);
            }
            Expr::GetItem(item) => {
                let key = item
                    .subscript_expr
                    .as_const()
                    .and_then(|key| key.as_str().map(str::to_owned));
                self.read(&item.expr, key, usage);
                self.value(&item.subscript_expr);
            }
            Expr::Slice(slice) => self.values(
                [&slice.start, &slice.stop, &slice.step]
                    .into_iter()
                    .flatten()
                    .chain([&slice.expr]),
            ),
            Expr::UnaryOp(unary) if matches!(unary.op, UnaryOpKind::Not) => {
                self.expression(&unary.expr, Use::Condition);
            }
            Expr::UnaryOp(unary) => self.value(&unary.expr),
            Expr::BinOp(binary) if matches!(binary.op, BinOpKind::ScAnd | BinOpKind::ScOr) => {
                self.expression(&binary.left, Use::Condition);
                let usage = if usage == Use::Condition {
                    usage
                } else {
                    Use::Value
                };
                self.assuming(
                    &binary.left,
                    matches!(binary.op, BinOpKind::ScAnd),
                    |walk| walk.expression(&binary.right, usage),
                );
            }
            Expr::BinOp(binary) => self.values([&binary.left, &binary.right]),
            Expr::Compare(chain) => self.values(
                [&chain.expr]
                    .into_iter()
                    .chain(chain.ops.iter().map(|step| &step.expr)),
            ),
            Expr::IfExpr(conditional) => {
                self.expression(&conditional.test_expr, Use::Condition);
                self.assuming(&conditional.test_expr, true, |walk| {
                    walk.value(&conditional.true_expr);
                });
                self.assuming(&conditional.test_expr, false, |walk| {
                    walk.values(&conditional.false_expr);
                });
            }
            Expr::Filter(filter) => {
                self.facts.filters.push(Mention {
                    name: filter.name,
                    span: range(filter.span()),
                });
                self.forwarded(filter);
                self.applied(filter.expr.as_ref(), subject_of(filter.name), &filter.args);
            }
            Expr::Test(test) => {
                self.facts.tests.push(Mention {
                    name: test.name,
                    span: range(test.span()),
                });
                self.applied(Some(&test.expr), subject_of(test.name), &test.args);
            }
            Expr::Call(call) => match &call.expr {
                Expr::GetAttr(method) => self.applied(Some(&method.expr), Use::Value, &call.args),
                function => self.applied(Some(function), Use::Value, &call.args),
            },
            Expr::List(list) => self.values(&list.items),
            Expr::Tuple(tuple) => self.values(&tuple.items),
            Expr::Map(map) => self.values(map.keys.iter().chain(&map.values)),
        }
    }

    /// The filter or test that a filter such as `map` is given by name.
    fn forwarded(&mut self, filter: &Filter<'a>) {
        let (index, mentions) = match filter.name {
            "map" => (0, &mut self.facts.filters),
            "select" | "reject" => (0, &mut self.facts.tests),
            "selectattr" | "rejectattr" => (1, &mut self.facts.tests),
            _ => return,
        };
        if let Some(CallArg::Pos(Expr::Const(constant))) = filter.args.get(index) {
            let span = range(constant.span());
            let written = self.text[span.clone()].trim_matches(['"', '\'']);
            let is_plain = constant.value.as_str() == Some(written);
            mentions.extend(is_plain.then_some(Mention {
                name: written,
                span,
            }));
        }
    }

    fn applied(&mut self, subject: Option<&Expr<'a>>, usage: Use, arguments: &[CallArg<'a>]) {
        subject.inspect(|subject| self.expression(subject, usage));
        for CallArg::Pos(value)
        | CallArg::Kwarg(_, value)
        | CallArg::PosSplat(value)
        | CallArg::KwargSplat(value) in arguments
        {
            self.value(value);
        }
    }

    fn read(&mut self, expression: &Expr<'a>, member: Option<String>, usage: Use) {
        match expression {
            Expr::Var(variable) if self.scope.contains(&variable.id) => {}
            Expr::Var(variable) => self.facts.reads.push(Read {
                mention: Mention {
                    name: variable.id,
                    span: range(variable.span()),
                },
                is_guarded: usage == Use::Guard,
                is_condition: usage == Use::Condition && member.is_none(),
                member,
                given: Rc::clone(&self.given),
            }),
            other => self.value(other),
        }
    }
}
