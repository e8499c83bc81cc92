//! Python's containers: lists and dictionaries that can change, their views, and generators.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr, Tuple, ValueKind};

use super::{Result, check_count, fail, print};

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct List(pub Mutex<Vec<Value>>);
/// With whether it prints as an `OrderedDict`.
pub struct Dict(pub Mutex<IndexMap<Value, Value>>, pub bool);

/// Always true, has no length, and gives its items once.
#[derive(Debug)]
pub struct Generator(pub Mutex<VecDeque<Value>>);

/// What `keys()`, `values()` and `items()` give.
#[derive(Debug)]
pub struct View(pub &'static str, pub Vec<Value>);

/// A pair that `groupby` gives.
#[derive(Debug)]
pub struct Group(pub [Value; 2]);

pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Value::from_object(List(Mutex::new(
        items.into_iter().map(Into::into).collect(),
    )))
}

pub fn dict<K: Into<Value>>(pairs: impl IntoIterator<Item = (K, Value)>) -> Value {
    mapping(pairs, false)
}

pub fn ordered<K: Into<Value>>(pairs: impl IntoIterator<Item = (K, Value)>) -> Value {
    mapping(pairs, true)
}

fn mapping<K: Into<Value>>(pairs: impl IntoIterator<Item = (K, Value)>, is_ordered: bool) -> Value {
    let pairs = pairs.into_iter().map(|(key, value)| (key.into(), value));
    Value::from_object(Dict(Mutex::new(pairs.collect()), is_ordered))
}

pub fn is_ordered(value: &Value) -> bool {
    value
        .downcast_object_ref::<Dict>()
        .is_some_and(|dict| dict.1)
}

pub fn insert(mapping: &Value, key: &str, item: Value) {
    mapping
        .downcast_object_ref::<Dict>()
        .map(|dict| locked(&dict.0).insert(key.into(), item));
}

pub fn remove(mapping: &Value, key: &str) {
    mapping
        .downcast_object_ref::<Dict>()
        .map(|dict| locked(&dict.0).shift_remove(&Value::from(key)));
}

/// A copy that shares no list or dictionary with the original.
pub fn copied(value: &Value) -> Value {
    if let Some(List(items)) = value.downcast_object_ref() {
        list(locked(items).iter().map(copied))
    } else if let Some(Dict(pairs, is_ordered)) = value.downcast_object_ref() {
        mapping(
            locked(pairs).iter().map(|(key, item)| (key, copied(item))),
            *is_ordered,
        )
    } else {
        value.clone()
    }
}

pub fn tuple<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Tuple::new(items.into_iter().map(Into::into).collect()).into()
}

/// A tuple if the model is one, else a list.
pub fn like(model: &Value, items: Vec<Value>) -> Value {
    if model.is_tuple() {
        tuple(items)
    } else {
        list(items)
    }
}

pub fn generator(items: impl IntoIterator<Item = Value>) -> Value {
    Value::from_object(Generator(Mutex::new(items.into_iter().collect())))
}

pub fn is<T: 'static>(value: &Value) -> bool {
    value.downcast_object_ref::<T>().is_some()
}

pub fn is_list(value: &Value) -> bool {
    value.kind() == ValueKind::Seq && !is_tuple(value)
}

pub fn is_tuple(value: &Value) -> bool {
    value.is_tuple() || is::<Group>(value)
}

/// An integer, which in Python a boolean is too.
pub fn integer(value: &Value) -> Option<i128> {
    match value.kind() {
        ValueKind::Bool => Some(value.is_true().into()),
        _ if value.is_integer() => value.clone().try_into().ok(),
        _ => None,
    }
}

#[expect(clippy::cast_precision_loss, reason = "Python rounds the same way")]
pub fn float(value: &Value) -> Option<f64> {
    match integer(value) {
        Some(number) => Some(number as f64),
        None => value.is_number().then(|| value.clone().try_into().ok())?,
    }
}

/// What a loop over the value gives.
pub fn items(value: &Value) -> Result<Vec<Value>> {
    let Some(items) = value.try_iter().ok().filter(|_| !value.is_none()) else {
        return fail(format!("a {} is not iterable", print::type_name(value)));
    };
    check_count(value.len().unwrap_or(0))?;
    items.checked().collect()
}

/// The entries of a mapping.
pub fn pairs(value: &Value) -> Result<Vec<(Value, Value)>> {
    let object = value.as_object().filter(|_| value.kind() == ValueKind::Map);
    match object.and_then(DynObject::try_iter_pairs) {
        Some(pairs) => Ok(pairs.collect()),
        None => fail(format!("a {} is not a mapping", print::type_name(value))),
    }
}

pub fn get(mapping: &Value, key: &Value) -> Option<Value> {
    mapping
        .as_object()
        .filter(|_| mapping.kind() == ValueKind::Map)?
        .get_value(key)
}

/// Refuses what Python cannot hash.
pub fn key(value: &Value) -> Result {
    if is_list(value) || value.kind() == ValueKind::Map {
        return fail(format!("a {} cannot be a key", print::type_name(value)));
    }
    Ok(value.clone())
}

/// Refuses to put a container into itself, which the engine could neither compare nor free.
pub fn storable(container: &Value, item: &Value) -> Result {
    fn check(container: &Value, item: &Value, depth: usize) -> Result<()> {
        let address = |value: &Value| {
            let list = value
                .downcast_object_ref::<List>()
                .map(|list| std::ptr::from_ref(list).addr());
            list.or_else(|| Some(std::ptr::from_ref(value.downcast_object_ref::<Dict>()?).addr()))
        };
        if address(container) == address(item) {
            return super::unsupported("a container that holds itself");
        }
        let inner = match item.kind() {
            ValueKind::Seq => items(item)?,
            ValueKind::Map if is::<Dict>(item) => {
                pairs(item)?.into_iter().map(|(_, value)| value).collect()
            }
            _ => Vec::new(),
        };
        inner
            .iter()
            .try_for_each(|inner| check(container, inner, super::deeper(depth)?))
    }
    check(container, item, 0).map(|()| item.clone())
}

impl fmt::Debug for List {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        locked(&self.0).clone().fmt(formatter)
    }
}

impl fmt::Debug for Dict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        locked(&self.0).clone().fmt(formatter)
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        locked(&self.0).get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Iter(Box::new(Cursor(Arc::clone(self), 0)))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(locked(&self.0).len())
    }
}

/// A loop sees what its body does to the list.
struct Cursor(Arc<List>, usize);

impl Iterator for Cursor {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let item = locked(&self.0.0).get(self.1).cloned()?;
        self.1 += 1;
        Some(item)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = locked(&self.0.0).len().saturating_sub(self.1);
        (left, Some(left))
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        locked(&self.0).get(key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(locked(&self.0).keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(locked(&self.0).len())
    }
}

impl Object for Generator {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let generator = Arc::clone(self);
        Enumerator::Iter(Box::new(std::iter::from_fn(move || {
            locked(&generator.0).pop_front()
        })))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        None
    }
}

impl Object for View {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.1.clone())
    }
}

impl Object for Group {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let named = || {
            ["grouper", "list"]
                .iter()
                .position(|name| key.as_str() == Some(name))
        };
        self.0.get(key.as_usize().or_else(named)?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(2)
    }
}
