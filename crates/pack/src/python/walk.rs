//! The visitor that fills a survey, and that asks for the errors of Python's compiler on the way.

use super::survey::{Assignment, Call, Context, Import, Survey};
use super::{last_name, literal};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, PythonVersion, Stmt};
use ruff_python_parser::semantic_errors::{
    LazyImportContext, SemanticSyntaxChecker, SemanticSyntaxContext, SemanticSyntaxError,
};
use ruff_text_size::{Ranged, TextRange};
use std::cell::RefCell;

pub(super) struct Walk<'a> {
    pub survey: Survey<'a>,
    pub context: Context<'a>,
    pub checker: SemanticSyntaxChecker,
    pub errors: RefCell<Vec<(TextRange, String)>>,
    pub minor: u8,
    /// The function may have ended above, so what follows need not run.
    pub has_returned: bool,
    /// Names declared `nonlocal`, each with its scope.
    pub nonlocals: Vec<(usize, &'a ast::Identifier)>,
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
        let outer = std::mem::take(&mut self.has_returned);
        self.within(context, |walk| {
            function
                .parameters
                .iter()
                .for_each(|parameter| walk.bind(parameter.name()));
            walk.visit_body(&function.body);
        });
        self.has_returned = outer;
    }

    /// A name may not be a parameter, or be used, before it is declared to be from outside.
    fn declare(&mut self, names: &'a [ast::Identifier], keyword: &str) {
        let Some(function) = self.context.function.filter(|_| !self.context.in_class) else {
            return;
        };
        for name in names {
            let why = if function.parameters.includes(name) {
                "a parameter"
            } else if is_used_before(&function.body, name) {
                "used above"
            } else {
                continue;
            };
            let message = format!("`{name}` is {why}, so it cannot be declared `{keyword}` here");
            self.errors.get_mut().push((name.range, message));
        }
    }

    pub fn check_nonlocals(&mut self) {
        let Survey {
            bindings,
            parents,
            module,
            ..
        } = &self.survey;
        for (scope, name) in &self.nonlocals {
            let mut outer = std::iter::successors(Some(*scope), |scope| Some(parents[*scope]))
                .take_while(|scope| *scope > 0)
                .skip(1);
            let text = &module.source.text;
            // Patterns and handlers bind names that the survey does not list.
            let may_be_bound = || {
                ["case ", &format!("as {name}"), "__class__"]
                    .iter()
                    .any(|sign| text.contains(sign))
            };
            if !outer.any(|scope| bindings.contains_key(&(scope, name.as_str()))) && !may_be_bound()
            {
                let message =
                    format!("no enclosing function binds `{name}`, so it cannot be `nonlocal`");
                self.errors.get_mut().push((name.range, message));
            }
        }
    }

    fn branch(&mut self, branch: &'a ast::StmtIf) {
        self.visit_expr(&branch.test);
        let is_main = branch.test.as_compare_expr().is_some_and(|test| {
            last_name(test.first_operand()) == Some("__name__")
                && test.first_operator().is_eq()
                && literal(test.second_operand()) == Some("__main__")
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
                .for_each(|clause| walk.visit_elif_else_clause(clause));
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

/// Whether a function's own statements have the name before this place of it.
fn is_used_before(body: &[Stmt], name: &ast::Identifier) -> bool {
    struct Search<'n>(&'n ast::Identifier, bool);
    impl<'a> Visitor<'a> for Search<'_> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            // Python reads the `else` of a `try` before its handlers, and so not in the text's order.
            let is_reordered = statement
                .as_try_stmt()
                .is_some_and(|attempt| !attempt.orelse.is_empty());
            if statement.start() < self.0.start()
                && !is_reordered
                && !matches!(statement, Stmt::FunctionDef(_) | Stmt::ClassDef(_))
            {
                visitor::walk_stmt(self, statement);
            }
        }

        fn visit_annotation(&mut self, _: &'a Expr) {}

        fn visit_expr(&mut self, expression: &'a Expr) {
            match expression {
                Expr::Name(name) => self.1 |= name.id == self.0.id && name.start() < self.0.start(),
                Expr::Lambda(_)
                | Expr::Generator(_)
                | Expr::ListComp(_)
                | Expr::SetComp(_)
                | Expr::DictComp(_) => {}
                _ => visitor::walk_expr(self, expression),
            }
        }
    }
    let mut search = Search(name, false);
    search.visit_body(body);
    search.1
}

impl<'a> Visitor<'a> for Walk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let mut checker = std::mem::take(&mut self.checker);
        checker.visit_stmt(statement, self);
        self.checker = checker;
        self.context.conditional |= self.has_returned;
        let mut context = self.context;
        match statement {
            Stmt::Return(_) => self.has_returned = self.context.function.is_some(),
            Stmt::Global(global) => self.declare(&global.names, "global"),
            Stmt::Nonlocal(nonlocal) if !context.in_class => {
                self.declare(&nonlocal.names, "nonlocal");
                let names = nonlocal.names.iter().filter(|_| context.scope > 0);
                self.nonlocals
                    .extend(names.map(|name| (context.scope, name)));
            }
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
            Expr::Name(name) if !name.ctx.is_load() => return self.bind(&name.id),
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
        self.errors
            .borrow_mut()
            .push((error.range, error.to_string()));
    }
    fn in_loop_context(&self) -> bool {
        self.context.in_loop
    }
    fn is_bound_parameter(&self, _: &str) -> bool {
        false
    }
}
