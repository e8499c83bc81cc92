//! Statements, and the names that they bind.

use ruff_python_ast::{self as ast, Expr, Stmt};

use super::value::{DictId, Doubt, Kind, List, Shape, Value};
use super::{Arguments, Machine, Outcome, Raise};

/// Rounds of a `while` loop that are followed.
const MAX_ROUNDS: usize = 10_000;

/// How a statement ended.
#[derive(Clone, PartialEq)]
pub(super) enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
}

impl<'a> Machine<'a> {
    pub(super) fn block(&mut self, body: &'a [Stmt]) -> Outcome<Flow> {
        for statement in body {
            match self.statement(statement)? {
                Flow::Next => {}
                exit => return Ok(exit),
            }
        }
        Ok(Flow::Next)
    }

    pub(super) fn statement(&mut self, statement: &'a Stmt) -> Outcome<Flow> {
        self.here = self.site(statement);
        self.spend(1)?;
        match statement {
            Stmt::Expr(statement) if statement.value.is_string_literal_expr() => {}
            Stmt::Expr(statement) => drop(self.evaluate(&statement.value)?),
            Stmt::Assign(assign) => {
                let value = self.evaluate(&assign.value)?;
                for target in &assign.targets {
                    self.assign(target, value.clone())?;
                }
            }
            Stmt::AnnAssign(ast::StmtAnnAssign {
                target,
                value: Some(value),
                ..
            }) => {
                let value = self.evaluate(value)?;
                self.assign(target, value)?;
            }
            Stmt::AugAssign(assign) => {
                let (left, right) = (
                    self.evaluate(&assign.target)?,
                    self.evaluate(&assign.value)?,
                );
                let value = self.augment(left, assign.op, &right)?;
                self.assign(&assign.target, value)?;
            }
            Stmt::FunctionDef(definition) => self.define_function(definition)?,
            Stmt::ClassDef(definition) => self.define_class(definition)?,
            Stmt::Import(import) => self.import(import)?,
            Stmt::ImportFrom(import) => self.import_from(import)?,
            Stmt::Return(statement) => {
                let value = statement.value.as_deref().map(|value| self.evaluate(value));
                return Ok(Flow::Return(value.transpose()?.unwrap_or(Value::None)));
            }
            Stmt::If(branch) => {
                return self.branch(Some(&branch.test), &branch.body, &branch.elif_else_clauses);
            }
            Stmt::For(statement) => return self.for_loop(statement),
            Stmt::While(statement) => return self.while_loop(statement),
            Stmt::Try(statement) => return self.try_statement(statement),
            Stmt::With(statement) => return self.with_statement(statement),
            Stmt::Match(statement) => return self.match_statement(statement),
            Stmt::Raise(_) => return Err(Raise::Explicit),
            Stmt::Break(_) => return Ok(Flow::Break),
            Stmt::Continue(_) => return Ok(Flow::Continue),
            Stmt::Delete(delete) => delete
                .targets
                .iter()
                .try_for_each(|target| self.delete(target))?,
            Stmt::Global(global) => self.declare_outer(&global.names, true),
            Stmt::Nonlocal(nonlocal) => self.declare_outer(&nonlocal.names, false),
            Stmt::TypeAlias(alias) => self.assign(&alias.name, self.unknown())?,
            Stmt::Assert(claim) if self.handlers > 0 && self.test(&claim.test)? == Some(false) => {
                return Err(Raise::Explicit);
            }
            Stmt::AnnAssign(_) | Stmt::Assert(_) | Stmt::Pass(_) | Stmt::IpyEscapeCommand(_) => {}
        }
        Ok(Flow::Next)
    }

    pub(super) fn condition(&self, test: &Expr) -> Doubt {
        Doubt {
            site: self.site(test),
            why: "this condition is known only at run time",
        }
    }

    fn branch(
        &mut self,
        test: Option<&'a Expr>,
        body: &'a [Stmt],
        rest: &'a [ast::ElifElseClause],
    ) -> Outcome<Flow> {
        let Some(test) = test else {
            return self.block(body);
        };
        let otherwise = |machine: &mut Self| match rest.split_first() {
            Some((next, rest)) => {
                machine.depth += 1;
                let end = machine.branch(next.test.as_ref(), &next.body, rest);
                machine.depth -= 1;
                end
            }
            None => Ok(Flow::Next),
        };
        match self.test(test)? {
            Some(true) => self.block(body),
            Some(false) => otherwise(self),
            None => self.fork(
                self.condition(test),
                |machine| machine.block(body),
                otherwise,
            ),
        }
    }

    /// Runs `body` for each member, and once more for the members that are unknown. `otherwise`
    /// runs if no round leaves the loop.
    pub(super) fn each(
        &mut self,
        members: List,
        otherwise: &'a [Stmt],
        mut body: impl FnMut(&mut Self, Value) -> Outcome<Flow>,
    ) -> Outcome<Flow> {
        let unknown = members
            .open
            .map(|doubt| (Value::Unknown(doubt.site), Some(doubt)));
        let known = members
            .items
            .into_iter()
            .map(|item| (item.value, item.doubt));
        let outer = self.pending.len();
        for (value, doubt) in known.chain(unknown) {
            if !self.is_pruned(&value) {
                let end = self.maybe(doubt, |machine| body(machine, value));
                match self.absorb(outer, &Flow::Continue, end) {
                    Ok(Flow::Next) => {}
                    end => return self.absorb(outer, &Flow::Break, end),
                }
            }
        }
        self.finish_loop(outer, otherwise)
    }

    fn finish_loop(&mut self, outer: usize, otherwise: &'a [Stmt]) -> Outcome<Flow> {
        let breaks = self.settle(outer, |exit| *exit == Flow::Break);
        self.maybe(breaks.first().map(|(_, doubt)| *doubt), |machine| {
            machine.block(otherwise)
        })
    }

    fn for_loop(&mut self, statement: &'a ast::StmtFor) -> Outcome<Flow> {
        let iterable = self.evaluate(&statement.iter)?;
        let members = self.members(&iterable)?;
        let (length, site) = (members.items.len(), self.here);
        let end = self.each(members, &statement.orelse, |machine, value| {
            machine.assign(&statement.target, value)?;
            machine.block(&statement.body)
        });
        if matches!(iterable, Value::List(list) if self.heap.lists[list].items.len() > length) {
            let why = "this list grows while it is gone through";
            self.trace.gaps.push(Doubt { site, why });
        }
        end
    }

    fn while_loop(&mut self, statement: &'a ast::StmtWhile) -> Outcome<Flow> {
        let outer = self.pending.len();
        let mut uncertain_rounds = 0;
        for _ in 0..MAX_ROUNDS {
            let doubt = match self.test(&statement.test)? {
                Some(false) => return self.finish_loop(outer, &statement.orelse),
                Some(true) => None,
                None => Some(self.condition(&statement.test)),
            };
            let end = self.maybe(doubt, |machine| machine.block(&statement.body));
            match self.absorb(outer, &Flow::Continue, end) {
                Ok(Flow::Next) => {}
                end => return self.absorb(outer, &Flow::Break, end),
            }
            // The second such round meets as unknown whatever the first one changed.
            uncertain_rounds += usize::from(doubt.is_some() || self.pending.len() > outer);
            if uncertain_rounds == 2 {
                return self.finish_loop(outer, &statement.orelse);
            }
        }
        Err(Raise::Exhausted)
    }

    fn try_statement(&mut self, statement: &'a ast::StmtTry) -> Outcome<Flow> {
        let guards = usize::from(!statement.handlers.is_empty());
        self.handlers += guards;
        let end = self.block(&statement.body);
        self.handlers -= guards;
        let end = match end {
            Ok(Flow::Next) => self.block(&statement.orelse),
            Err(raise) if raise != Raise::Exhausted => self.handle(raise, &statement.handlers),
            end => end,
        };
        match self.block(&statement.finalbody)? {
            Flow::Next => end,
            exit => Ok(exit),
        }
    }

    fn handle(&mut self, raise: Raise, handlers: &'a [ast::ExceptHandler]) -> Outcome<Flow> {
        for ast::ExceptHandler::ExceptHandler(handler) in handlers {
            if handler
                .type_
                .as_deref()
                .is_none_or(|caught| catches(caught, raise))
            {
                if let Some(name) = &handler.name {
                    self.bind(name, self.unknown());
                }
                return self.block(&handler.body);
            }
        }
        Err(raise)
    }

    fn with_statement(&mut self, statement: &'a ast::StmtWith) -> Outcome<Flow> {
        let mut suppresses = false;
        for item in &statement.items {
            let callee = item.context_expr.as_call_expr().map(|call| &*call.func);
            suppresses |= callee.and_then(crate::python::last_name) == Some("suppress");
            let mut value = self.evaluate(&item.context_expr)?;
            if matches!(value, Value::List(_)) {
                // A generator has already run past its `yield`.
                value = self.unknown();
            } else if let Some((_, Kind::Instance(_))) = self.heap.kind(&value) {
                let enter = self.attribute(&value, "__enter__")?;
                value = self.call(&enter, Arguments::default())?;
            }
            if let Some(target) = &item.optional_vars {
                self.assign(target, value)?;
            }
        }
        self.handlers += usize::from(suppresses);
        let end = self.block(&statement.body);
        self.handlers -= usize::from(suppresses);
        match end {
            Err(raise) if suppresses && raise != Raise::Exhausted => Ok(Flow::Next),
            end => end,
        }
    }

    /// Patterns are not matched: any case may be the one.
    fn match_statement(&mut self, statement: &'a ast::StmtMatch) -> Outcome<Flow> {
        let doubt = self.condition(&statement.subject);
        for case in &statement.cases {
            self.maybe(Some(doubt), |machine| machine.block(&case.body))?;
        }
        Ok(Flow::Next)
    }

    fn declare_outer(&mut self, names: &[ast::Identifier], global: bool) {
        let scope = self.heap.scopes[self.frame.scope];
        for name in names {
            let enclosing = scope
                .parent
                .filter(|_| !global)
                .and_then(|parent| self.holder(parent, name));
            let names = enclosing.unwrap_or(self.heap.objects[scope.module].names);
            self.frame.outer.push((name.as_str().into(), names));
        }
    }

    /// The namespace that an assignment to `name` goes to.
    fn home(&self, name: &str) -> DictId {
        let declared = self.frame.outer.iter().find(|(outer, _)| &**outer == name);
        declared.map_or(self.heap.scopes[self.frame.scope].names, |(_, names)| {
            *names
        })
    }

    pub(super) fn bind(&mut self, name: &str, value: Value) {
        self.set_name(self.home(name), name, value);
    }

    pub(super) fn assign(&mut self, target: &'a Expr, value: Value) -> Outcome<()> {
        match target {
            Expr::Name(name) => self.bind(&name.id, value),
            Expr::Attribute(attribute) => {
                let owner = self.evaluate(&attribute.value)?;
                if matches!(&owner, Value::External(module) if &**module == "sys")
                    && &attribute.attr == "path"
                {
                    return self.add_import_roots(&value);
                }
                self.set_attribute(&owner, &attribute.attr, value);
            }
            Expr::Subscript(subscript) => {
                let (container, key) = (
                    self.evaluate(&subscript.value)?,
                    self.evaluate(&subscript.slice)?,
                );
                let is_whole = subscript
                    .slice
                    .as_slice_expr()
                    .is_some_and(|slice| slice.lower.is_none() && slice.upper.is_none());
                match container {
                    Value::List(list) if is_whole && self.is_certain() => {
                        self.refill(list, &value)?;
                    }
                    Value::List(list) if subscript.slice.is_slice_expr() => {
                        self.extend(list, &value)?;
                        self.disturb(list);
                    }
                    _ => self.set_item(&container, key, value),
                }
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                self.unpack(elts, &value)?;
            }
            Expr::Starred(starred) => self.assign(&starred.value, value)?,
            _ => {}
        }
        Ok(())
    }

    fn unpack(&mut self, targets: &'a [Expr], value: &Value) -> Outcome<()> {
        let members = self.members(value)?;
        let unknown = members
            .open
            .map_or(self.unknown(), |doubt| Value::Unknown(doubt.site));
        let exact = members.is_exact();
        let mut values: Vec<Value> = members.items.into_iter().map(|item| item.value).collect();
        if let Some(star) = targets.iter().position(Expr::is_starred_expr)
            && let Some(surplus) = (values.len() + 1).checked_sub(targets.len())
        {
            let rest: Vec<Value> = values.drain(star..star + surplus).collect();
            values.insert(star, self.sequence(Shape::List, rest));
        }
        if !exact || values.len() != targets.len() {
            values = vec![unknown; targets.len()];
        }
        targets
            .iter()
            .zip(values)
            .try_for_each(|(target, value)| self.assign(target, value))
    }

    fn delete(&mut self, target: &'a Expr) -> Outcome<()> {
        match target {
            Expr::Name(name) => self.write(self.home(&name.id), name.id.as_str().into(), None),
            Expr::Subscript(subscript) => {
                let (container, key) = (
                    self.evaluate(&subscript.value)?,
                    self.evaluate(&subscript.slice)?,
                );
                self.remove(&container, &key);
            }
            Expr::Attribute(attribute) => {
                if let Value::Object(owner) = self.evaluate(&attribute.value)? {
                    let names = self.heap.objects[owner].names;
                    self.write(names, attribute.attr.as_str().into(), None);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn catches(caught: &Expr, raise: Raise) -> bool {
    if let Expr::Tuple(tuple) = caught {
        return tuple.iter().any(|caught| catches(caught, raise));
    }
    let name = crate::python::last_name(caught).unwrap_or_default();
    matches!(name, "Exception" | "BaseException")
        || match raise {
            Raise::Import => matches!(name, "ImportError" | "ModuleNotFoundError"),
            Raise::Key => matches!(name, "KeyError" | "IndexError" | "LookupError"),
            Raise::Attribute => name == "AttributeError",
            Raise::Name => name == "NameError",
            Raise::File => matches!(name, "FileNotFoundError" | "OSError" | "IOError"),
            Raise::Explicit => true,
            Raise::Exhausted => false,
        }
}
