//! One walk over a module that collects what the rules look at, each thing with its context.

use std::cell::RefCell;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, PythonVersion, Stmt};
use ruff_python_parser::semantic_errors::{
    LazyImportContext, SemanticSyntaxChecker, SemanticSyntaxContext, SemanticSyntaxError,
};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Module, last_name, literal};
use crate::source::Site;
use crate::tree::FileId;

/// Where in a module something stands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Context<'a> {
    pub scope: usize,
    pub function: Option<&'a ast::StmtFunctionDef>,
    pub in_lambda: bool,
    pub in_class: bool,
    pub in_loop: bool,
    pub in_generator: bool,
    /// In a `try` that has a handler, or in such a handler.
    pub guarded: bool,
    /// Under a condition of its own function, or of the module.
    pub conditional: bool,
    /// Under `if __name__ == "__main__"` or `if TYPE_CHECKING`, so ComfyUI never runs it.
    pub dormant: bool,
}

impl Context<'_> {
    pub fn at_import(&self) -> bool {
        self.function.is_none() && !self.in_lambda && !self.dormant
    }
}

pub(crate) struct Call<'a> {
    pub node: &'a ast::ExprCall,
    /// The callee's dotted name, if it is imported or built in; else empty.
    pub name: String,
    /// The last part of the callee as written.
    pub method: &'a str,
    pub context: Context<'a>,
}

pub(crate) struct Assignment<'a> {
    pub target: &'a Expr,
    pub value: &'a Expr,
    pub context: Context<'a>,
}

/// One name of an import statement.
pub(crate) struct Import<'a> {
    pub statement: &'a Stmt,
    pub alias: &'a ast::Alias,
    pub level: usize,
    pub module: &'a str,
    /// What `from` takes from the module.
    pub member: Option<&'a str>,
    pub context: Context<'a>,
}

pub(crate) struct Survey<'a> {
    pub file: FileId,
    pub module: &'a Module,
    pub imports: Vec<Import<'a>>,
    pub calls: Vec<Call<'a>>,
    pub assignments: Vec<Assignment<'a>>,
    /// Whole chains such as `a.b.c` that are read.
    pub attributes: Vec<(&'a Expr, Context<'a>)>,
    /// Without docstrings.
    pub strings: Vec<&'a ast::ExprStringLiteral>,
    /// Lists and tuples that start with a string.
    pub word_lists: Vec<&'a [Expr]>,
    pub tries: Vec<&'a ast::StmtTry>,
    pub classes: Vec<&'a ast::StmtClassDef>,
    /// Names that are read, alone or as an attribute, and that start with a capital.
    pub mentioned: FxHashSet<&'a str>,
    /// Errors that Python's compiler finds after parsing.
    pub errors: Vec<SemanticSyntaxError>,
    /// By scope: a dotted name for an import, `None` for any other binding.
    bindings: FxHashMap<(usize, &'a str), Option<String>>,
    parents: Vec<usize>,
}

impl<'a> Survey<'a> {
    pub fn of(file: FileId, module: &'a Module, minor: u8) -> Self {
        let survey = Self {
            file,
            module,
            imports: Vec::new(),
            calls: Vec::new(),
            assignments: Vec::new(),
            attributes: Vec::new(),
            strings: Vec::new(),
            word_lists: Vec::new(),
            tries: Vec::new(),
            classes: Vec::new(),
            mentioned: FxHashSet::default(),
            errors: Vec::new(),
            bindings: FxHashMap::default(),
            parents: vec![0],
        };
        let mut walk = Walk {
            survey,
            context: Context::default(),
            checker: SemanticSyntaxChecker::new(),
            errors: RefCell::default(),
            minor,
        };
        walk.visit_body(&module.body);
        let mut survey = walk.survey;
        survey.errors = walk.errors.into_inner();
        let mut calls = std::mem::take(&mut survey.calls);
        for call in &mut calls {
            call.name = survey
                .resolve(&call.node.func, call.context)
                .unwrap_or_default();
        }
        Self { calls, ..survey }
    }

    pub fn site(&self, node: &impl Ranged) -> Site {
        Site {
            file: self.file,
            offset: node.start().into(),
        }
    }

    pub fn text(&self, node: &impl Ranged) -> &'a str {
        &self.module.source.text[node.range()]
    }

    /// The dotted name of an expression that starts from an import or a built-in.
    pub fn resolve(&self, expression: &Expr, context: Context) -> Option<String> {
        match expression {
            Expr::Attribute(attribute) => {
                Some(self.resolve(&attribute.value, context)? + "." + &attribute.attr)
            }
            Expr::Name(name) => {
                let mut scopes = std::iter::successors(Some(context.scope), |&scope| {
                    (scope > 0).then(|| self.parents[scope])
                });
                match scopes.find_map(|scope| self.bindings.get(&(scope, name.id.as_str()))) {
                    Some(binding) => binding.clone(),
                    None => super::stdlib::is_builtin(&name.id).then(|| name.id.to_string()),
                }
            }
            _ => None,
        }
    }
}

struct Walk<'a> {
    survey: Survey<'a>,
    context: Context<'a>,
    checker: SemanticSyntaxChecker,
    errors: RefCell<Vec<SemanticSyntaxError>>,
    minor: u8,
}

impl<'a> Walk<'a> {
    fn within(&mut self, context: Context<'a>, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.context, context);
        visit(self);
        self.context = outer;
    }

    fn bind(&mut self, name: &'a str) {
        self.survey
            .bindings
            .entry((self.context.scope, name))
            .or_insert(None);
    }

    fn new_scope(&mut self) -> Context<'a> {
        self.survey.parents.push(self.context.scope);
        let scope = self.survey.parents.len() - 1;
        Context {
            scope,
            in_class: false,
            in_loop: false,
            in_generator: false,
            ..self.context
        }
    }

    fn import(
        &mut self,
        statement: &'a Stmt,
        alias: &'a ast::Alias,
        from: Option<&'a ast::StmtImportFrom>,
    ) {
        let level = from.map_or(0, |from| from.level as usize);
        let module = from.map_or(alias.name.as_str(), |from| {
            from.module.as_deref().unwrap_or_default()
        });
        let member = from.map(|_| alias.name.as_str());
        let (name, dotted) = match (member, alias.asname.as_deref()) {
            (Some(member), name) => (
                name.unwrap_or(member),
                format!("{}{module}.{member}", ".".repeat(level)),
            ),
            (None, Some(name)) => (name, module.to_owned()),
            (None, None) => (super::top(module), super::top(module).to_owned()),
        };
        self.survey
            .bindings
            .insert((self.context.scope, name), Some(dotted));
        self.survey.imports.push(Import {
            statement,
            alias,
            level,
            module,
            member,
            context: self.context,
        });
    }

    fn function(&mut self, function: &'a ast::StmtFunctionDef) {
        self.bind(&function.name);
        function
            .decorator_list
            .iter()
            .for_each(|decorator| self.visit_decorator(decorator));
        let defaults = function
            .parameters
            .iter_non_variadic_params()
            .filter_map(|parameter| parameter.default());
        defaults.for_each(|default| self.visit_expr(default));
        let context = Context {
            function: Some(function),
            guarded: false,
            conditional: false,
            ..self.new_scope()
        };
        self.within(context, |walk| {
            function
                .parameters
                .iter()
                .for_each(|parameter| walk.bind(parameter.name()));
            walk.visit_body(&function.body);
        });
    }

    fn branch(&mut self, branch: &'a ast::StmtIf) {
        self.visit_expr(&branch.test);
        let is_main = branch.test.as_compare_expr().is_some_and(|test| {
            last_name(&test.left) == Some("__name__")
                && test.ops[0].is_eq()
                && literal(&test.comparators[0]) == Some("__main__")
        });
        let conditional = Context {
            conditional: true,
            ..self.context
        };
        let dormant =
            conditional.dormant || is_main || last_name(&branch.test) == Some("TYPE_CHECKING");
        self.within(
            Context {
                dormant,
                ..conditional
            },
            |walk| walk.visit_body(&branch.body),
        );
        self.within(conditional, |walk| {
            branch
                .elif_else_clauses
                .iter()
                .for_each(|clause| walk.visit_elif_else_clause(clause))
        });
    }

    fn repeat(&mut self, body: &'a [Stmt], otherwise: &'a [Stmt]) {
        self.within(
            Context {
                in_loop: true,
                conditional: true,
                ..self.context
            },
            |walk| walk.visit_body(body),
        );
        self.visit_body(otherwise);
    }

    fn attempt(&mut self, attempt: &'a ast::StmtTry) {
        self.survey.tries.push(attempt);
        let guarded = self.context.guarded || !attempt.handlers.is_empty();
        self.within(
            Context {
                guarded,
                ..self.context
            },
            |walk| {
                walk.visit_body(&attempt.body);
                attempt
                    .handlers
                    .iter()
                    .for_each(|handler| walk.visit_except_handler(handler));
                walk.visit_body(&attempt.orelse);
            },
        );
        self.visit_body(&attempt.finalbody);
    }

    fn assignment(&mut self, target: &'a Expr, value: &'a Expr) {
        self.survey.assignments.push(Assignment {
            target,
            value,
            context: self.context,
        });
    }

    fn mention(&mut self, name: &'a str) {
        if name.trim_start_matches('_').starts_with(char::is_uppercase) {
            self.survey.mentioned.insert(name);
        }
    }
}

impl<'a> Visitor<'a> for Walk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let mut checker = std::mem::take(&mut self.checker);
        checker.visit_stmt(statement, self);
        self.checker = checker;
        let mut context = self.context;
        match statement {
            Stmt::FunctionDef(function) => return self.function(function),
            Stmt::If(branch) => return self.branch(branch),
            Stmt::Try(attempt) => return self.attempt(attempt),
            Stmt::Expr(docstring) if docstring.value.is_string_literal_expr() => return,
            Stmt::For(repeated) => {
                self.visit_expr(&repeated.iter);
                self.visit_expr(&repeated.target);
                return self.repeat(&repeated.body, &repeated.orelse);
            }
            Stmt::While(repeated) => {
                self.visit_expr(&repeated.test);
                return self.repeat(&repeated.body, &repeated.orelse);
            }
            Stmt::ClassDef(class) => {
                self.bind(&class.name);
                self.survey.classes.push(class);
                context.in_class = true;
                context.in_loop = false;
            }
            Stmt::Import(import) => import
                .names
                .iter()
                .for_each(|alias| self.import(statement, alias, None)),
            Stmt::ImportFrom(import) => import
                .names
                .iter()
                .for_each(|alias| self.import(statement, alias, Some(import))),
            Stmt::Assign(assign) => assign
                .targets
                .iter()
                .for_each(|target| self.assignment(target, &assign.value)),
            Stmt::AugAssign(ast::StmtAugAssign { target, value, .. })
            | Stmt::AnnAssign(ast::StmtAnnAssign {
                target,
                value: Some(value),
                ..
            }) => self.assignment(target, value),
            Stmt::Match(_) => context.conditional = true,
            Stmt::With(with) => {
                let mut managers = with
                    .items
                    .iter()
                    .filter_map(|item| item.context_expr.as_call_expr());
                context.guarded |=
                    managers.any(|manager| last_name(&manager.func) == Some("suppress"));
            }
            _ => {}
        }
        self.within(context, |walk| visitor::walk_stmt(walk, statement));
    }

    /// Annotations may never be evaluated.
    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
        self.bind(&parameter.name);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if !matches!(expression, Expr::Name(_) | Expr::Attribute(_))
            && !expression.is_literal_expr()
        {
            let mut checker = std::mem::take(&mut self.checker);
            checker.visit_expr(expression, self);
            self.checker = checker;
        }
        let context = match expression {
            Expr::Name(name) if name.ctx.is_store() => return self.bind(&name.id),
            Expr::Name(name) => return self.mention(&name.id),
            Expr::StringLiteral(string) => return self.survey.strings.push(string),
            Expr::Attribute(attribute) => {
                let read = if attribute.ctx.is_load() {
                    expression
                } else {
                    &attribute.value
                };
                self.survey.attributes.push((read, self.context));
                let mut base = expression;
                while let Expr::Attribute(attribute) = base {
                    self.mention(&attribute.attr);
                    base = &attribute.value;
                }
                return self.visit_expr(base);
            }
            Expr::Call(node) => {
                let method = last_name(&node.func).unwrap_or_default();
                self.survey.calls.push(Call {
                    node,
                    name: String::new(),
                    method,
                    context: self.context,
                });
                None
            }
            Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. }) => {
                if elts.len() > 1 && elts[..2].iter().all(Expr::is_string_literal_expr) {
                    self.survey.word_lists.push(elts);
                }
                None
            }
            Expr::Lambda(_) => Some(Context {
                in_lambda: true,
                ..self.new_scope()
            }),
            Expr::Generator(_) => Some(Context {
                in_generator: true,
                ..self.context
            }),
            Expr::If(_) | Expr::BoolOp(_) => Some(Context {
                conditional: true,
                ..self.context
            }),
            _ => None,
        };
        match context {
            Some(context) => self.within(context, |walk| visitor::walk_expr(walk, expression)),
            None => visitor::walk_expr(self, expression),
        }
    }
}

/// Where an answer would take a full semantic model, it is the one that raises no error.
impl SemanticSyntaxContext for Walk<'_> {
    fn future_annotations_or_stub(&self) -> bool {
        false
    }
    fn lazy_import_context(&self) -> Option<LazyImportContext> {
        None
    }
    fn python_version(&self) -> PythonVersion {
        PythonVersion {
            major: 3,
            minor: self.minor,
        }
    }
    fn source(&self) -> &str {
        &self.survey.module.source.text
    }
    fn global(&self, _: &str) -> Option<TextRange> {
        None
    }
    fn has_nonlocal_binding(&self, _: &str) -> bool {
        true
    }
    fn in_async_context(&self) -> bool {
        !self.context.in_lambda
            && self
                .context
                .function
                .is_some_and(|function| function.is_async)
    }
    fn in_await_allowed_context(&self) -> bool {
        self.in_function_scope() || self.context.in_generator
    }
    fn in_yield_allowed_context(&self) -> bool {
        self.in_function_scope()
    }
    fn in_sync_comprehension(&self) -> bool {
        false
    }
    fn in_class_body_comprehension(&self) -> bool {
        false
    }
    fn in_module_scope(&self) -> bool {
        self.context.scope == 0 && !self.context.in_class
    }
    fn in_function_scope(&self) -> bool {
        self.context.scope > 0 && !self.context.in_class
    }
    fn in_generator_context(&self) -> bool {
        self.context.in_generator
    }
    fn in_notebook(&self) -> bool {
        false
    }
    fn report_semantic_error(&self, error: SemanticSyntaxError) {
        self.errors.borrow_mut().push(error);
    }
    fn in_loop_context(&self) -> bool {
        self.context.in_loop
    }
    fn is_bound_parameter(&self, _: &str) -> bool {
        false
    }
}
