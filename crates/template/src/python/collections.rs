//! The methods of Python's lists, tuples and dictionaries.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::call::Call;
use super::object::{self, Dict, List, View, dict, items, list, locked, storable, tuple};
use super::{Result, fail, operators, print};

/// The methods that change a container.
const MUTATORS: [&str; 13] = [
    "append",
    "extend",
    "insert",
    "pop",
    "remove",
    "reverse",
    "sort",
    "clear",
    "update",
    "setdefault",
    "popitem",
    "__setitem__",
    "__delitem__",
];

pub(super) fn method(value: &Value, call: &Call<'_>) -> Result {
    let changes = MUTATORS.contains(&call.name);
    match (
        value.downcast_object_ref(),
        value.downcast_object_ref(),
        value.kind(),
    ) {
        (Some(list), ..) if changes => change_list(value, list, call),
        (_, Some(dict), _) if changes => change_dict(value, dict, call),
        (.., ValueKind::Seq) => read_sequence(value, call),
        (.., ValueKind::Map) => read_mapping(value, call),
        (.., ValueKind::Bytes) if call.name == "hex" => {
            Ok(hex::encode(value.as_bytes().unwrap_or_default()).into())
        }
        (.., ValueKind::Bytes) if call.name == "decode" => Ok(value.to_string().into()),
        (.., ValueKind::Number) if call.name == "is_integer" => Ok(object::float(value)
            .is_some_and(|number| number.fract() == 0.0)
            .into()),
        _ => protocol(value, call),
    }
}

/// The methods behind Python's operators.
pub(super) fn protocol(value: &Value, call: &Call<'_>) -> Result {
    match (call.name, value.len()) {
        ("__len__", Some(length)) => Ok(length.into()),
        ("__contains__", _) => operators::apply("in", call.one("key")?.required()?, value),
        ("__getitem__", _) => value.get_item(call.one("key")?.required()?),
        ("__str__", _) => Ok(print::text(value)?.into()),
        ("__repr__", _) => Ok(print::representation(value)?.into()),
        _ => call.unknown(value),
    }
}

fn position(sequence: &Value, call: &Call<'_>) -> Result<usize> {
    let wanted = call.one("value")?.required()?;
    let found = items(sequence)?.iter().position(|item| item == wanted);
    found.map_or_else(|| fail(format!("`{wanted}` is not in the list")), Ok)
}

fn read_sequence(value: &Value, call: &Call<'_>) -> Result {
    match call.name {
        "index" => position(value, call).map(Value::from),
        "count" => {
            let wanted = call.one("value")?.required()?;
            Ok(items(value)?
                .iter()
                .filter(|item| *item == wanted)
                .count()
                .into())
        }
        "copy" => items(value).map(list),
        _ => protocol(value, call),
    }
}

/// Each arm computes first and locks last, since an argument may be the list itself.
fn change_list(value: &Value, List(own): &List, call: &Call<'_>) -> Result {
    let length = value.len().unwrap_or(0);
    match call.name {
        "append" => {
            let item = storable(value, call.one("object")?.required()?)?;
            locked(own).push(item);
        }
        "extend" => {
            let more = items(call.one("iterable")?.required()?)?;
            let more = more
                .iter()
                .map(|item| storable(value, item))
                .collect::<Result<Vec<_>>>()?;
            super::check_count(length + more.len())?;
            locked(own).extend(more);
        }
        "insert" => {
            let [index, item] = call.bind(["index", "object"])?;
            let index = operators::position(length, index.integer()?);
            let item = storable(value, item.required()?)?;
            locked(own).insert(index, item);
        }
        "pop" => {
            let index = call.one("index")?.integer_or(-1)?;
            let distance = usize::try_from(index.unsigned_abs()).unwrap_or(usize::MAX);
            let index = if index < 0 {
                length.checked_sub(distance)
            } else {
                Some(distance)
            };
            return match index.filter(|&index| index < length) {
                Some(index) => Ok(locked(own).remove(index)),
                None => fail("the list has no such item to pop"),
            };
        }
        "remove" => {
            let index = position(value, call)?;
            locked(own).remove(index);
        }
        "reverse" => locked(own).reverse(),
        "clear" => locked(own).clear(),
        "sort" => {
            let mut pairs: Vec<_> = items(value)?.into_iter().map(|item| (item, ())).collect();
            operators::sort(&mut pairs, call.one("reverse")?.flag(false))?;
            *locked(own) = pairs.into_iter().map(|(item, ())| item).collect();
        }
        _ => return call.unknown(value),
    }
    Ok(().into())
}

fn read_mapping(value: &Value, call: &Call<'_>) -> Result {
    let view = |name, part: fn((Value, Value)) -> Value| {
        Ok(Value::from_object(View(
            name,
            object::pairs(value)?.into_iter().map(part).collect(),
        )))
    };
    match call.name {
        "keys" => view("dict_keys", |(key, _)| key),
        "values" => view("dict_values", |(_, item)| item),
        "items" => view("dict_items", |(key, item)| tuple([key, item])),
        "copy" => object::pairs(value).map(dict),
        "get" => {
            let [key, default] = call.bind(["key", "default"])?;
            Ok(object::get(value, key.required()?)
                .or(default.value.cloned())
                .unwrap_or(().into()))
        }
        _ => protocol(value, call),
    }
}

/// What `dict(…)` and `update(…)` take: a mapping or pairs, then named values.
pub(super) fn entries(call: &Call<'_>) -> Result<Vec<(Value, Value)>> {
    let mut entries = match call.positional {
        [] => Vec::new(),
        [mapping] if mapping.kind() == ValueKind::Map => object::pairs(mapping)?,
        [pairs] => {
            let entry = |pair: &Value| match &items(pair)?[..] {
                [key, value] => Ok((object::key(key)?, value.clone())),
                _ => fail("a dictionary is made from pairs"),
            };
            items(pairs)?.iter().map(entry).collect::<Result<_>>()?
        }
        _ => return fail(format!("`{}` takes at most one mapping", call.name)),
    };
    entries.extend(call.named.iter().cloned());
    Ok(entries)
}

fn change_dict(value: &Value, Dict(own, _): &Dict, call: &Call<'_>) -> Result {
    match call.name {
        "update" => {
            for (key, item) in entries(call)? {
                let item = storable(value, &item)?;
                locked(own).insert(key, item);
            }
        }
        "clear" => locked(own).clear(),
        "popitem" => {
            return locked(own).pop().map_or_else(
                || fail("the dictionary is empty"),
                |(key, item)| Ok(tuple([key, item])),
            );
        }
        "setdefault" | "__setitem__" => {
            let [key, item] = call.bind(["key", "default"])?;
            let (key, item) = (
                object::key(key.required()?)?,
                storable(value, item.value.unwrap_or(&().into()))?,
            );
            if call.name == "setdefault" {
                return Ok(locked(own).entry(key).or_insert(item).clone());
            }
            locked(own).insert(key, item);
        }
        "pop" | "__delitem__" => {
            let [key, default] = call.bind(["key", "default"])?;
            let key = object::key(key.required()?)?;
            let Some(item) = locked(own).shift_remove(&key).or(default.value.cloned()) else {
                return fail(format!("the dictionary has no key `{key}`"));
            };
            return Ok(if call.name == "pop" { item } else { ().into() });
        }
        _ => return call.unknown(value),
    }
    Ok(().into())
}
