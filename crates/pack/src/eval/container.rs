//! What lists and dictionaries share, and the methods of dictionaries.

use rustc_hash::FxHashSet;

use super::value::{DictId, Doubt, Entry, Item, Kind, List, ListId, Shape, Value};
use super::{Arguments, Clash, Machine, Outcome, Raise};

const UNKNOWN_MEMBERS: &str = "this value is known only at run time";

impl Machine<'_> {
    pub(super) fn doubt_about(&self, value: &Value) -> Doubt {
        match value {
            Value::Unknown(site) => Doubt {
                site: *site,
                why: UNKNOWN_MEMBERS,
            },
            _ => self.doubt(UNKNOWN_MEMBERS),
        }
    }

    /// What iterating over the value gives.
    pub fn members(&mut self, value: &Value) -> Outcome<List> {
        let list = match value {
            Value::List(list) => self.heap.lists[*list].clone(),
            Value::Dict(dict) => self.view(*dict, |_, entry| entry.key.clone()),
            Value::Object(class)
                if let Some(Value::Dict(members)) = self.heap.names(*class).get("__members__") =>
            {
                self.view(*members, |_, entry| entry.item.value.clone())
            }
            Value::Object(file)
                if let Kind::Record(kind, fields) = &self.heap.objects[*file].kind
                    && &**kind == super::files::OPEN_FILE
                    && let Some(Value::Str(text)) = self.read(&fields[0]) =>
            {
                let lines = text
                    .lines()
                    .map(|line| self.item(Value::text(format!("{line}\n"))));
                List {
                    items: lines.collect(),
                    ..List::default()
                }
            }
            Value::Str(text) => {
                let items = text
                    .chars()
                    .map(|letter| self.item(Value::text(letter.to_string())));
                List {
                    items: items.collect(),
                    ..List::default()
                }
            }
            _ => List {
                open: Some(self.doubt_about(value)),
                ..List::default()
            },
        };
        self.spend(list.items.len())?;
        Ok(list)
    }

    pub(super) fn exact_members(&mut self, value: &Value) -> Outcome<Option<Vec<Value>>> {
        let list = self.members(value)?;
        Ok(list
            .is_exact()
            .then(|| list.items.into_iter().map(|item| item.value).collect()))
    }

    pub(super) fn view(
        &mut self,
        dict: DictId,
        project: impl Fn(&mut Self, &Entry) -> Value,
    ) -> List {
        let dict = self.heap.dicts[dict].clone();
        self.spent += dict.entries.len();
        let items = dict.entries.values().map(|entry| Item {
            value: project(self, entry),
            ..entry.item.clone()
        });
        List {
            shape: Shape::List,
            items: items.collect(),
            open: dict.open,
        }
    }

    pub(super) fn pairs(&mut self, dict: DictId) -> Value {
        let pairs = self.view(dict, |machine, entry| {
            machine.sequence(Shape::Tuple, [entry.key.clone(), entry.item.value.clone()])
        });
        self.heap.list(pairs)
    }

    pub(super) fn reshape(&mut self, mut list: List, shape: Shape) -> Value {
        if shape == Shape::Set {
            let mut seen = FxHashSet::default();
            list.items.retain(|item| {
                item.doubt.is_some() || item.value.key().is_none_or(|key| seen.insert(key))
            });
        }
        self.heap.list(List { shape, ..list })
    }

    pub(super) fn extend(&mut self, list: ListId, more: &Value) -> Outcome<()> {
        let more = self.members(more)?;
        more.items
            .into_iter()
            .for_each(|item| self.push(list, item));
        let list = &mut self.heap.lists[list];
        list.open = list.open.or(more.open);
        Ok(())
    }

    /// The class that a table's value names: itself, or a member of a row.
    pub fn class_in(&self, value: &Value) -> Option<usize> {
        let class = |item: &Item| self.heap.as_class(&item.value);
        match value {
            Value::Dict(row) => self.heap.dicts[*row]
                .entries
                .values()
                .take(8)
                .find_map(|entry| class(&entry.item)),
            Value::List(row) => self.heap.lists[*row].items.iter().take(8).find_map(class),
            _ => self.heap.as_class(value),
        }
    }

    pub(super) fn insert(&mut self, dict: DictId, key: Value, mut item: Item) {
        let Some(name) = key.key() else {
            let doubt = self.doubt_about(&key);
            self.heap.dicts[dict].open.get_or_insert(doubt);
            return;
        };
        if let Some(old) = self.heap.dicts[dict].item(&name) {
            let classes = (self.class_in(&old.value), self.class_in(&item.value));
            if matches!(classes, (Some(first), Some(second)) if first != second)
                && self.is_certain()
                && old.doubt.or(item.doubt).is_none()
            {
                self.trace.clashes.push(Clash {
                    key: name.clone(),
                    first: old.clone(),
                    second: item.clone(),
                });
            }
            item.doubt = item.doubt.filter(|_| old.doubt.is_some());
        }
        self.write(dict, name, Some(Entry { key, item }));
    }

    pub(super) fn update(&mut self, dict: DictId, other: &Value) -> Outcome<()> {
        let open = if let Value::Dict(other) = other {
            let other = self.heap.dicts[*other].clone();
            self.spend(other.entries.len() / 8)?;
            other
                .entries
                .into_values()
                .for_each(|entry| self.insert(dict, entry.key, entry.item));
            other.open
        } else {
            let pairs = self.members(other)?;
            for pair in pairs.items {
                let (key, value) = match self.exact_members(&pair.value)?.as_deref() {
                    Some([key, value]) => (key.clone(), value.clone()),
                    _ => (self.unknown(), self.unknown()),
                };
                self.insert(dict, key, Item { value, ..pair });
            }
            pairs.open
        };
        let dict = &mut self.heap.dicts[dict];
        dict.open = dict.open.or(open);
        Ok(())
    }

    pub(super) fn get_item(&mut self, container: &Value, key: &Value) -> Outcome {
        self.spend(match container {
            Value::List(list) => self.heap.lists[*list].items.len() / 64,
            Value::Str(text) => text.len() / 64,
            _ => 0,
        })?;
        match (container, key) {
            (Value::Dict(dict), _) => match self.find(*dict, key) {
                Some(value) => Ok(value),
                None => self.fail(Raise::Key),
            },
            (Value::List(list), Value::Int(index)) if self.heap.lists[*list].is_exact() => {
                let items = &self.heap.lists[*list].items;
                match position(*index, items.len()).and_then(|index| items.get(index)) {
                    Some(item) => Ok(item.value.clone()),
                    None => self.fail(Raise::Key),
                }
            }
            (Value::Str(text), Value::Int(index)) => {
                let letter = position(*index, text.chars().count())
                    .and_then(|index| text.chars().nth(index));
                Ok(self.or_unknown(letter.map(|letter| Value::text(letter.to_string()))))
            }
            // `Base[T]` is `Base` as far as inheritance goes.
            (Value::External(name), _) if name.starts_with("typing.") => Ok(container.clone()),
            (Value::Object(object), _)
                if matches!(self.heap.objects[*object].kind, Kind::Class(_)) =>
            {
                Ok(container.clone())
            }
            (Value::Unknown(_), _) => Ok(container.clone()),
            _ => Ok(self.unknown()),
        }
    }

    /// The value under a key; `None` only if it is certainly absent.
    fn find(&self, dict: DictId, key: &Value) -> Option<Value> {
        let dict = &self.heap.dicts[dict];
        match key.key().map(|key| dict.get(&key)) {
            Some(Some(value)) => Some(value.clone()),
            Some(None) if dict.open.is_none() => None,
            _ => Some(self.unknown()),
        }
    }

    pub(super) fn set_item(&mut self, container: &Value, key: Value, value: Value) {
        match container {
            Value::Dict(dict) => self.insert(*dict, key, self.item(value)),
            Value::List(list) => {
                self.push(*list, self.item(value));
                self.disturb(*list);
            }
            _ => self.lose(&value),
        }
    }

    /// `list[:] = members`.
    pub(super) fn refill(&mut self, list: ListId, members: &Value) -> Outcome<()> {
        let members = self.members(members)?;
        self.heap.lists[list] = List {
            shape: Shape::List,
            ..members
        };
        Ok(())
    }

    /// Marks a list that changed in a way that is not followed.
    pub(super) fn disturb(&mut self, list: ListId) {
        let doubt = self.doubt("this changes a list in a way that is not followed");
        let list = &mut self.heap.lists[list];
        self.spent += list.items.len() / 16;
        list.open.get_or_insert(doubt);
        list.items
            .iter_mut()
            .for_each(|item| item.doubt = Some(doubt));
    }

    pub(super) fn remove(&mut self, container: &Value, key: &Value) {
        match (container, key.key()) {
            (Value::Dict(dict), Some(key)) => self.write(*dict, key, None),
            (Value::Dict(dict), None) => {
                let doubt =
                    Some(self.doubt("this removes an entry that is known only at run time"));
                self.heap.dicts[*dict]
                    .entries
                    .values_mut()
                    .for_each(|entry| entry.item.doubt = doubt);
            }
            (Value::List(list), _) => self.disturb(*list),
            _ => {}
        }
    }

    pub(super) fn slice(&mut self, container: &Value, [lower, upper]: [Option<i64>; 2]) -> Outcome {
        let mut list = self.members(container)?;
        if !list.is_exact() {
            return Ok(if lower.or(upper).is_none() {
                self.heap.list(list)
            } else {
                self.unknown()
            });
        }
        let length = list.items.len();
        let clamp = |bound| position(bound, length).unwrap_or(0).min(length);
        list.items.truncate(upper.map_or(length, clamp));
        list.items
            .drain(..lower.map_or(0, clamp).min(list.items.len()));
        if matches!(container, Value::Str(_)) {
            let letters: Vec<Value> = list.items.into_iter().map(|item| item.value).collect();
            return self.concatenate(&letters, "");
        }
        Ok(self.heap.list(list))
    }

    pub(super) fn dict_method(
        &mut self,
        dict: DictId,
        name: &str,
        arguments: &Arguments,
    ) -> Outcome {
        let (key, default) = (arguments.get(0, "key"), arguments.get(1, "default"));
        Ok(match (name, key) {
            ("update", _) => {
                if let Some(other) = arguments.positional.first() {
                    self.update(dict, other)?;
                }
                for (name, value) in &arguments.keywords {
                    self.insert(dict, Value::Str(name.clone()), self.item(value.clone()));
                }
                if arguments.open {
                    self.update(dict, &self.unknown())?;
                }
                Value::None
            }
            ("items", _) => self.pairs(dict),
            ("keys" | "values", _) => {
                let view = self.view(dict, |_, entry| {
                    if name == "keys" {
                        entry.key.clone()
                    } else {
                        entry.item.value.clone()
                    }
                });
                self.heap.list(view)
            }
            ("copy", _) => {
                let copy = self.heap.dict();
                self.update(copy, &Value::Dict(dict))?;
                Value::Dict(copy)
            }
            ("clear", _) => {
                let keys: Vec<_> = self.heap.dicts[dict].entries.keys().cloned().collect();
                for key in keys.into_iter().rev() {
                    self.write(dict, key, None);
                }
                Value::None
            }
            ("__setitem__", Some(key)) => {
                self.insert(
                    dict,
                    key.clone(),
                    self.item(self.or_unknown(default.cloned())),
                );
                Value::None
            }
            ("__getitem__", Some(key)) => self.get_item(&Value::Dict(dict), key)?,
            ("popitem" | "__delitem__", _) => {
                self.remove(&Value::Dict(dict), &self.or_unknown(key.cloned()));
                self.unknown()
            }
            ("__contains__", Some(key)) => {
                let found = self.contains(&Value::Dict(dict), key)?;
                self.answer(found)
            }
            ("get" | "pop" | "setdefault", Some(key)) => {
                let default = default.cloned().unwrap_or(Value::None);
                let found = self.find(dict, key);
                let doubt = key
                    .key()
                    .and_then(|key| self.heap.dicts[dict].item(&key)?.doubt);
                match name {
                    "pop" => self.remove(&Value::Dict(dict), key),
                    "setdefault" if found.as_ref().is_none_or(Value::is_opaque) => {
                        self.insert(dict, key.clone(), self.item(default.clone()));
                    }
                    _ => {}
                }
                match (found, doubt) {
                    (Some(found), Some(doubt)) => self.join(&found, &default, doubt),
                    (found, _) => found.unwrap_or(default),
                }
            }
            // A `ConfigParser` stands as a dictionary, empty until it reads a file that exists.
            _ => {
                if name.starts_with("read")
                    && key.is_none_or(|path| self.exists(path) != Some(false))
                {
                    self.update(dict, &self.unknown())?;
                }
                self.unknown()
            }
        })
    }
}

/// A Python index as a position, unless it lies before the start.
pub(super) fn position(index: i64, length: usize) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 {
        length.checked_sub(distance)
    } else {
        Some(distance)
    }
}
