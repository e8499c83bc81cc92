//! Python's built-in functions.

use super::statement::Flow;
use super::value::{Item, Kind, List, Shape, Value};
use super::{Arguments, Machine, Outcome};

/// The longest `range` that is unrolled.
const MAX_RANGE: i64 = 10_000;

impl Machine<'_> {
    pub(super) fn builtin(&mut self, name: &str, arguments: &Arguments) -> Outcome {
        let scope = self.heap.scopes[self.frame.scope];
        let value = match (name, arguments.positional.as_slice()) {
            ("print", _) => Some(Value::None),
            ("dict", _) => {
                let dict = self.heap.dict();
                self.dict_method(dict, "update", arguments)?;
                Some(Value::Dict(dict))
            }
            ("list" | "tuple" | "set" | "frozenset" | "sorted" | "reversed" | "iter", _) => {
                Some(self.collect(name, arguments)?)
            }
            // An iterator stands as the list of what it has left.
            ("next", [Value::List(rest), default @ ..]) => {
                match self.heap.truth(&Value::List(*rest)) {
                    Some(false) => default.first().cloned(),
                    _ => Some(self.list_method(*rest, "pop", &Arguments::of([Value::Int(0)]))?),
                }
            }
            ("len", [Value::Str(text)]) => i64::try_from(text.chars().count()).ok().map(Value::Int),
            ("len", [value]) => self
                .exact_members(value)?
                .and_then(|members| i64::try_from(members.len()).ok())
                .map(Value::Int),
            ("str", [value]) => value.display().map(Value::Str),
            ("int", [value]) => value
                .display()
                .and_then(|text| text.trim().parse().ok())
                .map(Value::Int),
            ("bool", [value]) => self.heap.truth(value).map(Value::Bool),
            ("sum", [parts, start]) => match self.exact_members(parts)? {
                Some(parts) => Some(parts.iter().try_fold(start.clone(), |sum, part| {
                    self.binary(&sum, ruff_python_ast::Operator::Add, part)
                })?),
                None => None,
            },
            ("range", bounds) => range(bounds).map(|numbers| self.sequence(Shape::List, numbers)),
            ("any" | "all", [values]) => self.quantify(values, name == "any")?.map(Value::Bool),
            ("enumerate" | "zip", _) => self.zip(name == "enumerate", arguments)?,
            ("map" | "filter", [function, values]) => {
                Some(self.apply(name == "map", function, values)?)
            }
            ("globals", []) => Some(Value::Dict(self.heap.objects[scope.module].names)),
            ("locals" | "vars", []) => Some(Value::Dict(scope.names)),
            ("classmethod" | "staticmethod" | "property", [Value::Object(function)]) => {
                self.wrap(*function, name);
                Some(Value::Object(*function))
            }
            ("open", _) => Some(self.open(arguments)?),
            ("__import__", [name, ..]) => {
                let module = self.import_module(name, None)?;
                let top = name
                    .as_str()
                    .and_then(|name| name.split('.').next())
                    .filter(|_| arguments.get(3, "fromlist").is_none());
                Some(match top {
                    Some(top) => self.import_module(&Value::text(top), None)?,
                    None => module,
                })
            }
            ("eval", [Value::Str(name)]) if !name.contains('(') => self
                .holder(self.frame.scope, name)
                .and_then(|names| self.heap.dicts[names].get(name).cloned()),
            ("exec", _) | ("eval", [Value::Str(_), ..]) => {
                let doubt = self.doubt("this runs text as code, which is not followed");
                self.heap.dicts[scope.names].open = Some(doubt);
                self.trace.gaps.push(doubt);
                None
            }
            _ => self.reflect(name, arguments)?,
        };
        Ok(self.or_unknown(value))
    }

    fn reflect(&mut self, name: &str, arguments: &Arguments) -> Outcome<Option<Value>> {
        Ok(match (name, arguments.positional.as_slice()) {
            ("getattr", [owner, Value::Str(name)]) => Some(self.attribute(owner, name)?),
            ("getattr", [owner, Value::Str(name), default]) => {
                let doubt = self
                    .heap
                    .kind(owner)
                    .and_then(|(object, _)| self.heap.inherited(object, name)?.doubt);
                Some(match (self.find_attribute(owner, name)?, doubt) {
                    (Some(found), Some(doubt)) => self.join(&found, default, doubt),
                    (Some(Value::External(_)), _) if matches!(owner, Value::External(_)) => {
                        self.unknown()
                    }
                    (found, _) => found.unwrap_or_else(|| default.clone()),
                })
            }
            ("hasattr", [owner, Value::Str(name)]) => {
                self.has_attribute(owner, name)?.map(Value::Bool)
            }
            ("setattr", [Value::Object(owner), name, value]) => {
                self.set_item(
                    &Value::Dict(self.heap.objects[*owner].names),
                    name.clone(),
                    value.clone(),
                );
                Some(Value::None)
            }
            ("getattr" | "setattr", [owner @ (Value::Dict(_) | Value::List(_)), ..])
            | ("setattr", [_, _, owner]) => {
                self.lose(owner);
                None
            }
            ("vars", [Value::Object(owner)]) => Some(Value::Dict(self.heap.objects[*owner].names)),
            ("dir", [Value::Object(owner)]) => {
                let names = self.heap.dict();
                for holder in self
                    .heap
                    .lineage(*owner)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .rev()
                {
                    self.update(names, &Value::Dict(self.heap.objects[holder].names))?;
                }
                Some(self.collect("sorted", &Arguments::of([Value::Dict(names)]))?)
            }
            ("type", [value]) => self.type_of(value),
            ("type", [name, bases, members]) => Some(self.new_type(None, [name, bases, members])?),
            ("isinstance", [value, class]) => self.is_instance(value, class).map(Value::Bool),
            ("issubclass", [class, parent]) => self.is_subclass(class, parent).map(Value::Bool),
            ("callable", [value]) if !value.is_opaque() => {
                let kind = self.heap.kind(value);
                Some(Value::Bool(
                    matches!(value, Value::Bound(..))
                        || matches!(kind, Some((_, Kind::Class(_) | Kind::Function(_)))),
                ))
            }
            ("callable", [Value::External(_)]) => Some(Value::Bool(true)),
            ("super", _) => {
                let owner = self.frame.function.and_then(|function| {
                    match &self.heap.objects[function].kind {
                        Kind::Function(function) => function.owner,
                        _ => None,
                    }
                });
                owner
                    .zip(self.frame.receiver.clone())
                    .map(|(owner, receiver)| {
                        let names = self.heap.dict();
                        Value::Object(self.heap.object(
                            Kind::Super(owner, receiver),
                            names,
                            self.here,
                        ))
                    })
            }
            _ => None,
        })
    }

    fn type_of(&self, value: &Value) -> Option<Value> {
        let name = match value {
            Value::None => "NoneType",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Float => "float",
            Value::External(name) => super::value::external_type(name)?,
            Value::Str(_) => "str",
            Value::Path(_) => "pathlib.Path",
            Value::Dict(_) => "dict",
            Value::List(list) => match self.heap.lists[*list].shape {
                Shape::List => "list",
                Shape::Tuple => "tuple",
                Shape::Set => "set",
            },
            _ => match self.heap.kind(value)?.1 {
                Kind::Instance(class) => return Some(Value::Object(*class)),
                Kind::Class(_) => "type",
                Kind::Module(_) => "module",
                Kind::Function(_) => "function",
                Kind::Record(..) | Kind::Super(..) => "record",
            },
        };
        Some(Value::External(name.into()))
    }

    pub(super) fn is_instance(&self, value: &Value, class: &Value) -> Option<bool> {
        self.is_subclass(&self.type_of(value)?, class)
    }

    fn collect(&mut self, name: &str, arguments: &Arguments) -> Outcome {
        let mut list = arguments
            .positional
            .first()
            .map(|values| self.members(values))
            .transpose()?
            .unwrap_or_default();
        match name {
            "sorted" => list.items = self.sorted(list.items, arguments)?,
            "reversed" => list.items.reverse(),
            _ => {}
        }
        let shape = match name {
            "tuple" => Shape::Tuple,
            "set" | "frozenset" => Shape::Set,
            _ => Shape::List,
        };
        Ok(self.reshape(list, shape))
    }

    fn quantify(&mut self, values: &Value, decisive: bool) -> Outcome<Option<bool>> {
        let list = self.members(values)?;
        let mut result = list.open.is_none().then_some(!decisive);
        for item in &list.items {
            match self.heap.truth(&item.value) {
                Some(truth) if truth != decisive => {}
                Some(_) if item.doubt.is_none() => return Ok(Some(decisive)),
                _ => result = None,
            }
        }
        Ok(result)
    }

    fn zip(&mut self, numbered: bool, arguments: &Arguments) -> Outcome<Option<Value>> {
        if numbered {
            let (Some(values), Value::Int(start)) = (
                arguments.positional.first(),
                arguments.get(1, "start").unwrap_or(&Value::Int(0)),
            ) else {
                return Ok(None);
            };
            let mut list = self.members(values)?;
            let exact = list.is_exact();
            for (item, number) in list.items.iter_mut().zip(0..) {
                let number =
                    self.or_unknown(start.checked_add(number).filter(|_| exact).map(Value::Int));
                item.value = self.sequence(Shape::Tuple, [number, item.value.clone()]);
            }
            return Ok(Some(self.heap.list(list)));
        }
        let mut columns = Vec::new();
        for column in &arguments.positional {
            let Some(column) = self.exact_members(column)? else {
                return Ok(None);
            };
            columns.push(column);
        }
        let rows: Vec<Value> = (0..columns.iter().map(Vec::len).min().unwrap_or(0))
            .map(|row| {
                self.sequence(
                    Shape::Tuple,
                    columns.iter().map(|column| column[row].clone()),
                )
            })
            .collect();
        Ok(Some(self.sequence(Shape::List, rows)))
    }

    /// `map`, or else `filter`.
    pub(super) fn apply(&mut self, maps: bool, function: &Value, values: &Value) -> Outcome {
        let (list, members): (_, List) = (self.new_list(), self.members(values)?);
        self.each(members, &[], |machine, value| {
            let result = match function {
                Value::None => value.clone(),
                _ => machine.call(function, Arguments::of([value.clone()]))?,
            };
            match machine.heap.truth(&result) {
                _ if maps => machine.push(list, machine.item(result)),
                Some(false) => {}
                truth => {
                    let doubt = truth.is_none().then(|| machine.doubt_about(&result));
                    machine.push(
                        list,
                        Item {
                            doubt,
                            ..machine.item(value)
                        },
                    );
                }
            }
            Ok(Flow::Next)
        })?;
        Ok(Value::List(list))
    }
}

fn range(bounds: &[Value]) -> Option<impl Iterator<Item = Value> + use<>> {
    let (start, end, step) = match bounds {
        [Value::Int(end)] => (0, *end, 1),
        [Value::Int(start), Value::Int(end)] => (*start, *end, 1),
        [Value::Int(start), Value::Int(end), Value::Int(step)] => (*start, *end, *step),
        _ => return None,
    };
    let span = end.checked_sub(start)?.checked_mul(step.signum())?;
    let stride = usize::try_from(step.unsigned_abs())
        .ok()
        .filter(|stride| *stride > 0)?;
    let number = move |distance: i64| Value::Int(start + distance * step.signum());
    (span <= MAX_RANGE).then(|| (0..span).step_by(stride).map(number))
}
