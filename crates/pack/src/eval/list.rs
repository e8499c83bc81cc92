//! The methods of lists and sets.

use super::container::position;
use super::value::{Item, ListId, Shape, Value};
use super::{Arguments, Machine, Outcome};

impl Machine<'_> {
    pub(super) fn list_method(
        &mut self,
        list: ListId,
        name: &str,
        arguments: &Arguments,
    ) -> Outcome {
        let length = self.heap.lists[list].items.len();
        let is_set = self.heap.lists[list].shape == Shape::Set;
        if is_set || name != "append" {
            self.spend(length / 64)?;
        }
        // Only growth can be taken back, so all else is followed only where it surely happens.
        let is_certain = self.is_certain();
        match (name, arguments.positional.as_slice()) {
            ("insert", [Value::Int(index), value]) if is_certain => {
                let (at, item) = (position(*index, length), self.item(value.clone()));
                self.heap.lists[list]
                    .items
                    .insert(at.unwrap_or(0).min(length), item);
            }
            ("add", [value]) if self.contains(&Value::List(list), value)? == Some(true) => {}
            ("append" | "add", [value]) | ("insert", [_, value]) => {
                self.push(list, self.item(value.clone()));
            }
            ("extend" | "update", parts) => {
                parts.iter().try_for_each(|more| self.extend(list, more))?;
            }
            ("copy", []) => return self.slice(&Value::List(list), [None, None]),
            ("remove" | "discard", [value]) if is_certain && !value.is_opaque() => {
                let mut is_gone = false;
                self.heap.lists[list].items.retain(|item| {
                    let goes = item.value == *value && (is_set || !is_gone);
                    is_gone |= goes;
                    !goes
                });
            }
            ("pop", [] | [Value::Int(_)]) if is_certain && self.heap.lists[list].is_exact() => {
                let index = match arguments.positional.first() {
                    Some(Value::Int(index)) => *index,
                    _ => -1,
                };
                let at = position(index, length).filter(|at| *at < length);
                let popped = at.map(|at| self.heap.lists[list].items.remove(at).value);
                return Ok(self.or_unknown(popped));
            }
            ("sort" | "reverse", _) if is_certain => {
                let mut items = self.members(&Value::List(list))?.items;
                if name == "sort" {
                    items = self.sorted(items, arguments)?;
                } else {
                    items.reverse();
                }
                self.heap.lists[list].items = items;
            }
            ("sort" | "reverse", _) => {}
            _ => {
                if matches!(name, "remove" | "discard" | "pop" | "clear")
                    || name.ends_with("_update")
                {
                    self.disturb(list);
                }
                return Ok(self.unknown());
            }
        }
        Ok(Value::None)
    }

    /// Sorts by text or number; members with any other key keep their order.
    pub(super) fn sorted(&mut self, items: Vec<Item>, options: &Arguments) -> Outcome<Vec<Item>> {
        let mut keyed = Vec::with_capacity(items.len());
        for item in items {
            let mut key = match options.keyword("key") {
                None | Some(Value::None) => item.value.clone(),
                Some(key) => self.call(key, Arguments::of([item.value.clone()]))?,
            };
            if let Value::List(row) = key {
                key = self.or_unknown(
                    self.heap.lists[row]
                        .items
                        .first()
                        .map(|first| first.value.clone()),
                );
            }
            keyed.push(match key {
                Value::Int(number) => ((Some(number), None), item),
                _ => ((None, key.display()), item),
            });
        }
        let descends = options.keyword("reverse") == Some(&Value::Bool(true));
        keyed.sort_by(|(one, _), (other, _)| {
            if descends {
                other.cmp(one)
            } else {
                one.cmp(other)
            }
        });
        Ok(keyed.into_iter().map(|(_, item)| item).collect())
    }
}
