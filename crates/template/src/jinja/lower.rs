//! Printing statements back as canonical Jinja. Whitespace control is settled by then.

use std::ops::Range;

use minijinja::machinery::Span;
use minijinja::machinery::ast::{Expr, ForLoop, IfCond, Macro, Spanned, Stmt};

use super::jumps::{UNLESS_JUMPING, jumps};
use super::parse::range;
use super::probes::PROBE;
use super::{Dialect, Names};

/// An outcome of the conditional that starts at an offset of the source.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub offset: usize,
    /// Its line, if the source was translated and so the offset does not tell.
    pub line: Option<usize>,
    pub label: &'static str,
}

pub struct Lowering<'a> {
    pub dialect: &'a Dialect,
    /// When given, any other name is an error if it turns out to be undefined.
    pub names: Option<&'a Names>,
    /// Names that the text has bound so far.
    pub bound: Vec<&'a str>,
    pub text: String,
    /// From offsets in `text` to spans of the source. Kept only to place an error.
    pub marks: Option<Vec<(usize, Range<usize>)>>,
    /// Kept only for coverage. A probe's number is its index here.
    pub outcomes: Option<Vec<Outcome>>,
    /// The id of the partial being lowered, for its probes.
    pub partial: Option<usize>,
    /// Whether it has read a name that the text bound.
    pub reads_bound: bool,
    /// Whether a block stands between here and the nearest loop.
    pub defers_jumps: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(dialect: &'a Dialect) -> Self {
        Self {
            dialect,
            names: None,
            bound: Vec::new(),
            text: String::new(),
            marks: None,
            outcomes: None,
            partial: None,
            reads_bound: false,
            defers_jumps: false,
        }
    }

    pub fn put(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn mark(&mut self, span: Span) {
        if let Some(marks) = &mut self.marks {
            marks.push((self.text.len(), range(span)));
        }
    }

    /// An expression that records an outcome, or `None` without coverage.
    pub fn probe(&mut self, span: Span, label: &'static str) -> Option<String> {
        let outcomes = self.outcomes.as_mut()?;
        outcomes.push(Outcome {
            offset: span.start_offset as usize,
            line: None,
            label,
        });
        let partial = self.partial.map_or_default(|id| id.to_string());
        Some(format!("{}|{PROBE}({partial})", outcomes.len() - 1))
    }

    fn probe_statement(&mut self, span: Span, label: &'static str) {
        if let Some(probe) = self.probe(span, label) {
            self.put(&format!("{{{{ {probe} }}}}"));
        }
    }

    /// Each tag starts a line, since some of the engine's errors give only a line.
    pub fn tag(&mut self, span: Span, keyword: &str, rest: impl FnOnce(&mut Self)) {
        self.put("{%\n");
        self.mark(span);
        self.put(keyword);
        self.put(" ");
        rest(self);
        self.put(" %}");
    }

    fn body(&mut self, body: &[Stmt<'a>], end: &str) {
        self.statements(body);
        self.put("{% ");
        self.put(end);
        self.put(" %}");
    }

    pub fn statement(&mut self, statement: &Stmt<'a>) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(raw) => self.raw(raw.raw),
            Stmt::EmitExpr(emit) => {
                self.put("{{\n");
                self.mark(emit.span());
                self.expression(&emit.expr);
                self.put(" }}");
            }
            Stmt::IfCond(conditional) => self.conditional(conditional),
            Stmt::ForLoop(repeated) => self.repetition(repeated),
            Stmt::Set(set) => self.tag(set.span(), "set", |out| {
                out.assignment(&set.target, &set.expr);
            }),
            Stmt::Do(call) => self.tag(call.span(), "do", |out| out.call(&call.call)),
            Stmt::Break(_) => self.jump("break"),
            Stmt::Continue(_) => self.jump("continue"),
            Stmt::Extends(extends) => self.tag(extends.span(), "extends", |out| {
                out.expression(&extends.name);
            }),
            Stmt::Include(include) => self.tag(include.span(), "include", |out| {
                // The partial sees every name that is bound here.
                out.reads_bound = true;
                out.expression(&include.name);
                out.put(if include.ignore_missing {
                    " ignore missing"
                } else {
                    ""
                });
            }),
            Stmt::Import(import) => self.tag(import.span(), "import", |out| {
                out.expression(&import.expr);
                out.put(" as ");
                out.target(&import.name);
            }),
            Stmt::FromImport(import) => self.tag(import.span(), "from", |out| {
                out.expression(&import.expr);
                out.put(" import ");
                out.separated(&import.names, |out, (name, alias)| {
                    out.target(name);
                    if let Some(alias) = alias {
                        out.put(" as ");
                        out.target(alias);
                    }
                });
            }),
            block if !self.defers_jumps && jumps(block) => self.block_with_jumps(block),
            block => self.block(block),
        }
    }

    /// The statements that wrap a body and have no branches.
    pub fn block(&mut self, statement: &Stmt<'a>) {
        match statement {
            Stmt::WithBlock(with) => {
                let assign =
                    |out: &mut Self, (target, value): &(_, _)| out.assignment(target, value);
                self.tag(with.span(), "with", |out| {
                    out.separated(&with.assignments, assign);
                });
                self.body(&with.body, "endwith");
            }
            Stmt::SetBlock(set) => {
                self.tag(set.span(), "set", |out| {
                    out.target(&set.target);
                    if let Some(filter) = &set.filter {
                        out.put(" | ");
                        out.expression(filter);
                    }
                });
                self.body(&set.body, "endset");
            }
            Stmt::AutoEscape(block) => {
                self.tag(block.span(), "autoescape", |out| {
                    out.expression(&block.enabled);
                });
                self.body(&block.body, "endautoescape");
            }
            Stmt::FilterBlock(block) => {
                self.tag(block.span(), "filter", |out| {
                    out.expression(&block.filter);
                    out.put(if jumps(statement) { UNLESS_JUMPING } else { "" });
                });
                self.body(&block.body, "endfilter");
            }
            Stmt::Block(block) => {
                let required = if block.required { " required" } else { "" };
                self.tag(block.span(), "block", |out| {
                    out.put(&format!("{}{required}", block.name));
                });
                self.body(&block.body, "endblock");
            }
            Stmt::Macro(declared) => {
                self.bound.push(declared.name);
                self.tag(declared.span(), "macro", |out| {
                    out.put(declared.name);
                    out.parameters(declared);
                });
                self.body(&declared.body, "endmacro");
            }
            Stmt::CallBlock(block) => {
                self.tag(block.span(), "call", |out| {
                    out.parameters(&block.macro_decl);
                    out.put(" ");
                    out.call(&block.call);
                });
                self.body(&block.macro_decl.body, "endcall");
            }
            _ => unreachable!("`statement` handles the others"),
        }
    }

    fn raw(&mut self, text: &str) {
        let opens_tag = |index: usize| {
            matches!(
                text.as_bytes().get(index + 1),
                None | Some(b'{' | b'%' | b'#')
            )
        };
        if memchr::memchr_iter(b'{', text.as_bytes()).any(opens_tag) {
            self.put("{{ ");
            self.string(text);
            self.put("|safe }}");
        } else {
            self.put(text);
        }
    }

    fn conditional(&mut self, first: &Spanned<IfCond<'a>>) {
        let (mut conditional, mut words) = (first, ["if", "if: true", "if: false"]);
        loop {
            self.tag(conditional.span(), words[0], |out| {
                out.operand(&conditional.expr);
            });
            self.probe_statement(conditional.span(), words[1]);
            self.statements(&conditional.true_body);
            let [Stmt::IfCond(next)] = &conditional.false_body[..] else {
                break;
            };
            (conditional, words) = (next, ["elif", "elif: true", "elif: false"]);
        }
        self.put("{% else %}");
        self.probe_statement(conditional.span(), words[2]);
        self.body(&conditional.false_body, "endif");
    }

    fn repetition(&mut self, repeated: &Spanned<ForLoop<'a>>) {
        self.tag(repeated.span(), "for", |out| {
            // The target hides nothing from the sequence, so it is bound afterwards.
            let start = out.bound.len();
            out.target(&repeated.target);
            let targets = out.bound.split_off(start);
            out.put(" in ");
            out.operand(&repeated.iter);
            out.bound.extend(targets);
            if let Some(filter) = &repeated.filter_expr {
                out.put(" if ");
                out.expression(filter);
            }
            out.put(if repeated.recursive { " recursive" } else { "" });
        });
        let can_vary = repeated.filter_expr.is_some() || !has_fixed_length(&repeated.iter);
        if can_vary {
            self.probe_statement(repeated.span(), "for: not empty");
        }
        let outer = std::mem::take(&mut self.defers_jumps);
        self.statements(&repeated.body);
        self.defers_jumps = outer;
        if !repeated.else_body.is_empty() || (can_vary && self.outcomes.is_some()) {
            self.put("{% else %}");
        }
        if can_vary {
            self.probe_statement(repeated.span(), "for: empty");
        }
        self.body(&repeated.else_body, "endfor");
    }

    fn assignment(&mut self, target: &Expr<'a>, value: &Expr<'a>) {
        let start = self.bound.len();
        self.target(target);
        let targets = self.bound.split_off(start);
        self.put(" = ");
        self.expression(value);
        self.bound.extend(targets);
    }

    fn target(&mut self, target: &Expr<'a>) {
        let mut unpack = |items: &[Expr<'a>]| {
            self.put("(");
            self.separated(items, Self::target);
            self.put(if items.len() == 1 { ",)" } else { ")" });
        };
        match target {
            Expr::List(list) => unpack(&list.items),
            Expr::Tuple(tuple) => unpack(&tuple.items),
            Expr::Var(variable) => {
                self.bound.push(variable.id);
                self.put(variable.id);
            }
            Expr::GetAttr(attribute) => {
                self.target(&attribute.expr);
                self.put(".");
                self.put(attribute.name);
            }
            other => self.expression(other),
        }
    }

    fn parameters(&mut self, declared: &Macro<'a>) {
        let required = declared.args.len() - declared.defaults.len();
        self.put("(");
        self.separated(
            declared.args.iter().enumerate(),
            |out, (index, name)| match index.checked_sub(required) {
                Some(index) => out.assignment(name, &declared.defaults[index]),
                None => out.target(name),
            },
        );
        self.put(")");
    }

    pub fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut each: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            self.put(if index > 0 { ", " } else { "" });
            each(self, item);
        }
    }
}

/// A loop over such a sequence has only one outcome, so it is no branch.
fn has_fixed_length(sequence: &Expr<'_>) -> bool {
    use minijinja::machinery::ast::CallArg;
    match sequence {
        Expr::List(_) | Expr::Tuple(_) | Expr::Map(_) | Expr::Const(_) => true,
        // What the translation from Jinja2 puts round a sequence.
        Expr::Filter(filter) if matches!(filter.name, "__iterate" | "__dict" | "list") => {
            filter.expr.as_ref().is_some_and(has_fixed_length)
        }
        Expr::Call(call) => {
            let is_constant = |argument| matches!(argument, &CallArg::Pos(Expr::Const(_)));
            matches!(&call.expr, Expr::Var(function) if function.id == "range")
                && call.args.iter().all(is_constant)
        }
        _ => false,
    }
}
