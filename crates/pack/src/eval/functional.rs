//! `copy`, `collections`, `functools` and `itertools`.

use super::value::{Item, Kind, ObjectId, Shape, Value};
use super::{Arguments, Machine, Outcome};

pub(super) const PARTIAL: &str = "functools.partial";

impl Machine<'_> {
    pub(super) fn container_function(
        &mut self,
        module: &str,
        function: &str,
        arguments: &Arguments,
    ) -> Outcome {
        match (module, function, arguments.positional.first()) {
            ("copy", "copy", Some(value @ (Value::Dict(_) | Value::List(_)))) => {
                let copy = self.attribute(value, "copy")?;
                self.call(&copy, Arguments::default())
            }
            ("copy", "deepcopy", Some(value)) => self.deep_copy(value),
            ("functools", "partial", Some(_)) => Ok(self.record(PARTIAL, arguments)),
            ("functools", "update_wrapper", Some(function)) => Ok(function.clone()),
            ("functools", "lru_cache", None | Some(Value::None | Value::Int(_))) => {
                Ok(Value::External("functools.cache".into()))
            }
            ("functools", "reduce", Some(function)) => self.reduce(function, arguments),
            ("dict", "update", Some(Value::Dict(dict))) => {
                let mut rest = arguments.clone();
                rest.positional.remove(0);
                self.dict_method(*dict, "update", &rest)
            }
            ("itertools", "product", _) if arguments.keywords.is_empty() => self.product(arguments),
            ("itertools.chain", "from_iterable", Some(parts)) => match self.exact_members(parts)? {
                Some(parts) => self.container_function("itertools", "chain", &Arguments::of(parts)),
                None => Ok(self.unknown()),
            },
            ("collections", "OrderedDict", _) => self.builtin("dict", arguments),
            ("dict", "fromkeys", Some(keys)) => {
                let (dict, keys) = (self.heap.dict(), self.members(keys)?);
                self.heap.dicts[dict].open = keys.open;
                let value = arguments.positional.get(1).unwrap_or(&Value::None);
                for key in keys.items {
                    self.insert(
                        dict,
                        key.value.clone(),
                        Item {
                            value: value.clone(),
                            ..key
                        },
                    );
                }
                Ok(Value::Dict(dict))
            }
            ("collections", "ChainMap", _) => {
                let dict = self.heap.dict();
                arguments
                    .positional
                    .iter()
                    .rev()
                    .try_for_each(|layer| self.update(dict, layer))?;
                Ok(Value::Dict(dict))
            }
            ("itertools", "chain", _) => {
                let list = self.new_list();
                arguments
                    .positional
                    .iter()
                    .try_for_each(|part| self.extend(list, part))?;
                Ok(Value::List(list))
            }
            _ => self.escape(arguments),
        }
    }

    /// Classes and functions are their own copies; that of an instance is not followed.
    pub(super) fn deep_copy(&mut self, value: &Value) -> Outcome {
        self.spend(1)?;
        self.depth += 1;
        let copy = self.copy_members(value);
        self.depth -= 1;
        copy
    }

    fn copy_members(&mut self, value: &Value) -> Outcome {
        Ok(match value {
            Value::Dict(dict) => {
                let mut dict = self.heap.dicts[*dict].clone();
                for entry in dict.entries.values_mut() {
                    entry.item.value = self.deep_copy(&entry.item.value)?;
                }
                self.heap.dicts.push(dict);
                Value::Dict(self.heap.dicts.len() - 1)
            }
            Value::List(_) => {
                let mut list = self.members(value)?;
                for item in &mut list.items {
                    item.value = self.deep_copy(&item.value)?;
                }
                self.heap.list(list)
            }
            _ if matches!(self.heap.kind(value), Some((_, Kind::Instance(_)))) => self.unknown(),
            _ => value.clone(),
        })
    }

    /// `fields` are the function and its first arguments.
    pub(super) fn call_partial(
        &mut self,
        partial: ObjectId,
        fields: &[Value],
        more: &Arguments,
    ) -> Outcome {
        let (mut arguments, given) = (more.clone(), self.heap.names(partial));
        arguments
            .positional
            .splice(..0, fields[1..].iter().cloned());
        arguments.open |= given.open.is_some();
        let keywords = given
            .entries
            .iter()
            .filter(|(name, _)| more.keyword(name).is_none());
        arguments
            .keywords
            .extend(keywords.map(|(name, entry)| (name.clone(), entry.item.value.clone())));
        self.call(&fields[0], arguments)
    }

    fn reduce(&mut self, function: &Value, arguments: &Arguments) -> Outcome {
        let values = self.or_unknown(arguments.positional.get(1).cloned());
        let Some(values) = self.exact_members(&values)? else {
            return self.escape(arguments);
        };
        let mut values = arguments
            .positional
            .get(2)
            .cloned()
            .into_iter()
            .chain(values);
        let first = self.or_unknown(values.next());
        values.try_fold(first, |sum, value| {
            self.call(function, Arguments::of([sum, value]))
        })
    }

    fn product(&mut self, arguments: &Arguments) -> Outcome {
        let mut rows = vec![Vec::new()];
        for column in &arguments.positional {
            let Some(column) = self.exact_members(column)? else {
                return Ok(self.unknown());
            };
            self.spend(rows.len() * column.len() * arguments.positional.len())?;
            let longer = |row: &Vec<Value>| -> Vec<_> {
                column
                    .iter()
                    .map(|value| [&row[..], std::slice::from_ref(value)].concat())
                    .collect()
            };
            rows = rows.iter().flat_map(longer).collect();
        }
        let rows: Vec<_> = rows
            .into_iter()
            .map(|row| self.sequence(Shape::Tuple, row))
            .collect();
        Ok(self.sequence(Shape::List, rows))
    }
}
