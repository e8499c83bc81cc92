//! One walk over a module that collects what the rules look at, each thing with its context.

use std::cell::RefCell;

use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_python_parser::semantic_errors::SemanticSyntaxChecker;
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Module;
use super::walk::Walk;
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
    pub errors: Vec<(TextRange, String)>,
    /// By scope: a dotted name for an import, `None` for any other binding.
    pub(super) bindings: FxHashMap<(usize, &'a str), Option<String>>,
    pub(super) parents: Vec<usize>,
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
            has_returned: false,
            nonlocals: Vec::new(),
        };
        walk.visit_body(&module.body);
        walk.check_nonlocals();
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

    /// The names that anything in the module binds, in any scope.
    pub fn bound(&self) -> FxHashSet<&'a str> {
        self.bindings.keys().map(|(_, name)| *name).collect()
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
