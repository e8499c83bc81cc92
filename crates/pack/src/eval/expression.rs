//! Expressions.

use ruff_python_ast::{self as ast, Expr};

use super::statement::Flow;
use super::value::{Code, DictId, Item, List, ListId, Scope, ScopeId, Shape, Value};
use super::{Machine, Outcome, Raise};

impl<'a> Machine<'a> {
    pub(super) fn test(&mut self, expression: &'a Expr) -> Outcome<Option<bool>> {
        // `unknown and False` has no known value, but its truth is known.
        if let Expr::BoolOp(operation) = expression {
            let decisive = operation.op.is_or();
            let mut doubt = None;
            for operand in &operation.values {
                match self
                    .perhaps(doubt, |machine| machine.test(operand))?
                    .flatten()
                {
                    Some(truth) if truth == decisive => return Ok(Some(decisive)),
                    Some(_) => {}
                    None => doubt = Some(self.condition(operand)),
                }
            }
            return Ok(doubt.is_none().then_some(!decisive));
        }
        let value = self.evaluate(expression)?;
        Ok(self.heap.truth(&value))
    }

    pub(super) fn evaluate(&mut self, expression: &'a Expr) -> Outcome {
        self.spend(1)?;
        self.depth += 1;
        let value = self.dispatch(expression);
        self.depth -= 1;
        value
    }

    fn dispatch(&mut self, expression: &'a Expr) -> Outcome {
        Ok(match expression {
            Expr::StringLiteral(literal) => Value::text(literal.value.to_str()),
            Expr::BooleanLiteral(literal) => Value::Bool(literal.value),
            Expr::NoneLiteral(_) => Value::None,
            Expr::NumberLiteral(literal) => literal
                .value
                .as_int()
                .and_then(ast::Int::as_i64)
                .map_or(Value::Float, Value::Int),
            Expr::Name(name) => self.look_up(name)?,
            Expr::Attribute(attribute) => {
                let owner = self.evaluate(&attribute.value)?;
                if let Some(value) = self.find_attribute(&owner, &attribute.attr)? {
                    value
                } else {
                    self.note_absent(&owner, &attribute.attr, false);
                    self.fail(Raise::Attribute)?
                }
            }
            Expr::Call(call) => self.call_expression(call)?,
            Expr::Subscript(subscript) => self.subscript(subscript)?,
            Expr::List(list) => self.display(Shape::List, &list.elts)?,
            Expr::Tuple(tuple) => self.display(Shape::Tuple, &tuple.elts)?,
            Expr::Set(set) => self.display(Shape::Set, &set.elts)?,
            Expr::Dict(dict) => self.dict_display(dict)?,
            Expr::ListComp(ast::ExprListComp {
                elt, generators, ..
            })
            | Expr::Generator(ast::ExprGenerator {
                elt, generators, ..
            }) => self.list_comprehension(Shape::List, elt, generators)?,
            Expr::SetComp(set) => self.list_comprehension(Shape::Set, &set.elt, &set.generators)?,
            Expr::DictComp(dict) => self.dict_comprehension(dict)?,
            Expr::FString(string) => self.f_string(string)?,
            Expr::BinOp(operation) => {
                let (left, right) = (
                    self.evaluate(&operation.left)?,
                    self.evaluate(&operation.right)?,
                );
                self.binary(&left, operation.op, &right)?
            }
            Expr::UnaryOp(operation) => self.unary(operation)?,
            Expr::BoolOp(operation) => self.boolean(operation)?,
            Expr::Compare(comparison) => self.comparison(comparison)?,
            Expr::If(choice) => self.choice(choice)?,
            Expr::Lambda(lambda) => self.function(Code::Lambda(lambda))?,
            Expr::Named(named) => {
                let value = self.evaluate(&named.value)?;
                self.assign(&named.target, value.clone())?;
                value
            }
            Expr::Await(awaited) => self.evaluate(&awaited.value)?,
            Expr::Yield(ast::ExprYield {
                value: Some(value), ..
            }) => self.produce(value, false)?,
            Expr::YieldFrom(delegated) => self.produce(&delegated.value, true)?,
            _ => self.unknown(),
        })
    }

    /// The nearest namespace, from `scope` outwards, that has the name.
    pub(super) fn holder(&self, scope: ScopeId, name: &str) -> Option<DictId> {
        std::iter::successors(Some(scope), |&scope| self.heap.scopes[scope].parent)
            .map(|scope| self.heap.scopes[scope].names)
            .find(|&names| self.heap.dicts[names].entries.contains_key(name))
    }

    fn look_up(&mut self, written: &ast::ExprName) -> Outcome {
        let name = written.id.as_str();
        let holder = self.holder(self.frame.scope, name);
        if let Some(value) = holder.and_then(|names| self.heap.dicts[names].get(name)) {
            return Ok(value.clone());
        }
        if crate::python::stdlib::is_builtin(name) {
            return Ok(Value::External(name.into()));
        }
        // `__doc__`, `__spec__` and their kin, which Python binds.
        if name.starts_with("__") && name.ends_with("__") {
            return Ok(self.unknown());
        }
        let module = self.heap.scopes[self.frame.scope].module;
        match self.starred.get(&module).cloned() {
            Some(origin) => Ok(self.external(&origin, name)),
            None if self.heap.names(module).open.is_some() => Ok(self.unknown()),
            None => {
                if self.is_exposed() {
                    self.trace
                        .undefined
                        .push((self.site(written), name.to_owned()));
                }
                self.fail(Raise::Name)
            }
        }
    }

    fn display(&mut self, shape: Shape, elements: &'a [Expr]) -> Outcome {
        let mut list = List {
            shape,
            ..List::default()
        };
        for element in elements {
            if let Expr::Starred(starred) = element {
                let value = self.evaluate(&starred.value)?;
                let members = self.members(&value)?;
                list.items.extend(members.items);
                list.open = list.open.or(members.open);
            } else {
                let value = self.evaluate(element)?;
                list.items.push(Item {
                    value,
                    doubt: None,
                    site: self.site(element),
                });
            }
        }
        Ok(self.reshape(list, shape))
    }

    fn dict_display(&mut self, display: &'a ast::ExprDict) -> Outcome {
        let dict = self.heap.dict();
        self.heap.dicts[dict]
            .entries
            .reserve_exact(display.items.len());
        for item in &display.items {
            self.dict_item(dict, item.key.as_ref(), &item.value)?;
        }
        Ok(Value::Dict(dict))
    }

    fn dict_item(&mut self, dict: DictId, key: Option<&'a Expr>, value: &'a Expr) -> Outcome<()> {
        let Some(key) = key else {
            let other = self.evaluate(value)?;
            return self.update(dict, &other);
        };
        let site = self.site(key);
        let (key, value) = (self.evaluate(key)?, self.evaluate(value)?);
        self.insert(
            dict,
            key,
            Item {
                value,
                doubt: None,
                site,
            },
        );
        Ok(())
    }

    pub(super) fn new_list(&mut self) -> ListId {
        self.heap.list(List::default());
        self.heap.lists.len() - 1
    }

    fn list_comprehension(
        &mut self,
        shape: Shape,
        element: &'a Expr,
        clauses: &'a [ast::Comprehension],
    ) -> Outcome {
        let list = self.new_list();
        self.comprehension(clauses, &mut |machine| {
            let value = machine.evaluate(element)?;
            machine.push(list, machine.item(value));
            Ok(())
        })?;
        let list = std::mem::take(&mut self.heap.lists[list]);
        Ok(self.reshape(list, shape))
    }

    fn dict_comprehension(&mut self, comprehension: &'a ast::ExprDictComp) -> Outcome {
        let dict = self.heap.dict();
        self.comprehension(&comprehension.generators, &mut |machine| {
            machine.dict_item(dict, comprehension.key.as_deref(), &comprehension.value)
        })?;
        Ok(Value::Dict(dict))
    }

    fn comprehension(
        &mut self,
        clauses: &'a [ast::Comprehension],
        emit: &mut dyn FnMut(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        let outer = self.frame.scope;
        let names = self.heap.dict();
        self.heap.scopes.push(Scope {
            names,
            parent: Some(outer),
            is_class: false,
            ..self.heap.scopes[outer]
        });
        self.frame.scope = self.heap.scopes.len() - 1;
        let end = self.clauses(clauses, emit);
        self.frame.scope = outer;
        end.map(drop)
    }

    fn clauses(
        &mut self,
        clauses: &'a [ast::Comprehension],
        emit: &mut dyn FnMut(&mut Self) -> Outcome<()>,
    ) -> Outcome<Flow> {
        let Some((clause, rest)) = clauses.split_first() else {
            return emit(self).map(|()| Flow::Next);
        };
        let iterable = self.evaluate(&clause.iter)?;
        let members = self.members(&iterable)?;
        self.each(members, &[], |machine, value| {
            machine.assign(&clause.target, value)?;
            let mut doubt = None;
            for filter in &clause.ifs {
                match machine.test(filter)? {
                    Some(false) => return Ok(Flow::Next),
                    Some(true) => {}
                    None => doubt = Some(machine.condition(filter)),
                }
            }
            machine.maybe(doubt, |machine| machine.clauses(rest, emit))
        })
    }

    /// A generator is run to its end at once, and stands as the list of what it yields.
    fn produce(&mut self, expression: &'a Expr, many: bool) -> Outcome {
        let value = self.evaluate(expression)?;
        match self.frame.yields {
            Some(list) if many => self.extend(list, &value)?,
            Some(list) => self.push(list, self.item(value)),
            None => {}
        }
        Ok(self.unknown())
    }

    fn choice(&mut self, choice: &'a ast::ExprIf) -> Outcome {
        match self.test(&choice.test)? {
            Some(true) => self.evaluate(&choice.body),
            Some(false) => self.evaluate(&choice.orelse),
            None => {
                let way = |way| move |machine: &mut Self| machine.evaluate(way).map(Flow::Return);
                match self.fork(
                    self.condition(&choice.test),
                    way(&*choice.body),
                    way(&*choice.orelse),
                )? {
                    Flow::Return(value) => Ok(value),
                    _ => Ok(self.unknown()),
                }
            }
        }
    }

    fn boolean(&mut self, operation: &'a ast::ExprBoolOp) -> Outcome {
        let decisive = operation.op.is_or();
        let (mut value, mut doubt) = (Value::None, None);
        for (position, operand) in operation.values.iter().enumerate() {
            let found = self.perhaps(doubt, |machine| machine.evaluate(operand))?;
            value = self.or_unknown(found);
            match self.heap.truth(&value) {
                Some(truth) if truth == decisive => break,
                None if position + 1 < operation.values.len() => {
                    doubt = Some(self.condition(operand));
                }
                _ => {}
            }
        }
        Ok(if doubt.is_none() || value == Value::Bool(decisive) {
            value
        } else {
            self.unknown()
        })
    }

    fn unary(&mut self, operation: &'a ast::ExprUnaryOp) -> Outcome {
        if operation.op.is_not() {
            let truth = self.test(&operation.operand)?;
            return Ok(self.answer(truth.map(|truth| !truth)));
        }
        Ok(match self.evaluate(&operation.operand)? {
            Value::Int(number) if operation.op.is_u_sub() => Value::Int(number.saturating_neg()),
            _ => self.unknown(),
        })
    }

    fn comparison(&mut self, comparison: &'a ast::ExprCompare) -> Outcome {
        let mut left = self.evaluate(comparison.first_operand())?;
        let mut result = Some(true);
        for (_, operator, right) in comparison.iter() {
            let right = self.evaluate(right)?;
            match self.compare(&left, *operator, &right)? {
                Some(false) => return Ok(Value::Bool(false)),
                Some(true) => {}
                None => result = None,
            }
            left = right;
        }
        Ok(self.answer(result))
    }

    fn subscript(&mut self, subscript: &'a ast::ExprSubscript) -> Outcome {
        let container = self.evaluate(&subscript.value)?;
        let Expr::Slice(slice) = &*subscript.slice else {
            let key = self.evaluate(&subscript.slice)?;
            return self.get_item(&container, &key);
        };
        let mut bounds = [None, None];
        for (bound, expression) in bounds.iter_mut().zip([&slice.lower, &slice.upper]) {
            match expression
                .as_deref()
                .map(|bound| self.evaluate(bound))
                .transpose()?
            {
                Some(Value::Int(number)) => *bound = Some(number),
                None | Some(Value::None) => {}
                Some(_) => return Ok(self.unknown()),
            }
        }
        if slice.step.is_some() {
            return Ok(self.unknown());
        }
        self.slice(&container, bounds)
    }

    fn f_string(&mut self, string: &'a ast::ExprFString) -> Outcome {
        let mut pieces = Vec::new();
        for part in &string.value {
            match part {
                ast::FStringPartRef::Literal(literal) => pieces.push(Value::text(&literal.value)),
                ast::FStringPartRef::FString(string) => {
                    for element in &string.elements {
                        pieces.push(self.f_string_element(element)?);
                    }
                }
            }
        }
        self.concatenate(&pieces, "")
    }

    fn f_string_element(&mut self, element: &'a ast::InterpolatedStringElement) -> Outcome {
        let field = match element {
            ast::InterpolatedStringElement::Literal(literal) => {
                return Ok(Value::text(&literal.value));
            }
            ast::InterpolatedStringElement::Interpolation(field) => field,
        };
        let value = self.evaluate(&field.expression)?;
        if field.debug_text.is_some() || field.conversion.is_repr() || field.conversion.is_ascii() {
            return Ok(self.unknown());
        }
        let Some(specification) = &field.format_spec else {
            return Ok(value);
        };
        let specification = match &specification.elements[..] {
            [ast::InterpolatedStringElement::Literal(literal)] => &*literal.value,
            _ => return Ok(self.unknown()),
        };
        Ok(self.or_unknown(super::text::formatted(&value, specification)))
    }
}
