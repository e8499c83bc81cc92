//! The names that a module binds at its top level, on any path through it.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::{self as ast, Expr, Stmt};
use rustc_hash::FxHashMap;

use super::{Module, own_statements};

#[derive(Default)]
pub(crate) struct Exports<'a> {
    /// Each name with the last statement that binds it.
    pub names: FxHashMap<&'a str, &'a Stmt>,
    pub stars: Vec<&'a ast::StmtImportFrom>,
    /// It can have names that its text does not show.
    pub open: bool,
}

impl<'a> Exports<'a> {
    pub fn of(module: &'a Module) -> Self {
        let mut exports = Self::of_body(&module.body);
        let text = &module.source.text;
        exports.open |= module.damage().is_some()
            || exports.names.contains_key("__getattr__")
            || [
                "globals()",
                "locals()",
                "modules[__name__]",
                "get(__name__)",
                "exec(",
            ]
            .iter()
            .any(|sign| text.contains(sign));
        if text.contains("global ") {
            exports.declared_global(&module.body);
        }
        exports
    }

    pub fn of_body(body: &'a [Stmt]) -> Self {
        let mut exports = Self::default();
        for statement in own_statements(body) {
            exports.statement(statement);
        }
        exports
    }

    fn declared_global(&mut self, body: &'a [Stmt]) {
        for statement in own_statements(body) {
            match statement {
                Stmt::Global(global) => self
                    .names
                    .extend(global.names.iter().map(|name| (name.as_str(), statement))),
                Stmt::FunctionDef(function) => self.declared_global(&function.body),
                Stmt::ClassDef(class) => self.declared_global(&class.body),
                _ => {}
            }
        }
    }

    fn statement(&mut self, statement: &'a Stmt) {
        let mut names: Vec<&'a str> = Vec::new();
        match statement {
            Stmt::FunctionDef(function) => names.push(&function.name),
            Stmt::ClassDef(class) => names.push(&class.name),
            Stmt::Import(import) => {
                names.extend(
                    import
                        .names
                        .iter()
                        .map(|alias| alias.asname.as_deref().unwrap_or(super::top(&alias.name))),
                );
            }
            Stmt::ImportFrom(import) if import.names.iter().any(|alias| &alias.name == "*") => {
                self.stars.push(import);
            }
            Stmt::ImportFrom(import) => {
                names.extend(
                    import
                        .names
                        .iter()
                        .map(|alias| alias.asname.as_ref().unwrap_or(&alias.name).as_str()),
                );
            }
            Stmt::Assign(assign) => assign
                .targets
                .iter()
                .for_each(|target| stored(target, &mut names)),
            Stmt::AnnAssign(ast::StmtAnnAssign { target, .. })
            | Stmt::For(ast::StmtFor { target, .. })
            | Stmt::TypeAlias(ast::StmtTypeAlias { name: target, .. }) => {
                stored(target, &mut names);
            }
            Stmt::With(with) => {
                with.items
                    .iter()
                    .filter_map(|item| item.optional_vars.as_deref())
                    .for_each(|target| stored(target, &mut names));
            }
            Stmt::If(branch) => self.open |= any_over_expr(&branch.test, Expr::is_named_expr),
            Stmt::Match(_) => self.open = true,
            _ => {}
        }
        self.names
            .extend(names.into_iter().map(|name| (name, statement)));
    }
}

fn stored<'a>(target: &'a Expr, names: &mut Vec<&'a str>) {
    match target {
        Expr::Name(name) => names.push(&name.id),
        Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
            for element in elts {
                stored(element, names);
            }
        }
        Expr::Starred(starred) => stored(&starred.value, names),
        _ => {}
    }
}
