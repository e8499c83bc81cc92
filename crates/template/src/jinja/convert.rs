//! Between our values and MiniJinja's.

use minijinja::Error;
use minijinja::value::ValueKind;

use super::{DEEPEST, MOST_ITEMS, too_large};
use crate::Value;

pub fn to_jinja(value: &Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(value) => (*value).into(),
        Value::Integer(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_jinja).collect(),
        Value::Table(table) => minijinja::Value::from_pairs(
            table
                .iter()
                .map(|(key, value)| (key.as_str(), to_jinja(value))),
        ),
    }
}

/// Unless it `keeps_floats`, a whole float such as `4 / 2` becomes an integer.
pub fn from_jinja(value: &minijinja::Value, keeps_floats: bool) -> Result<Value, Error> {
    convert(value, keeps_floats, 0, &mut 0)
}

fn convert(
    value: &minijinja::Value,
    keeps_floats: bool,
    depth: usize,
    items: &mut usize,
) -> Result<Value, Error> {
    *items += 1;
    if *items > MOST_ITEMS || depth > DEEPEST {
        return Err(too_large());
    }
    let mut inner = |value: &minijinja::Value| convert(value, keeps_floats, depth + 1, items);
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => Value::Bool(value.is_true()),
        ValueKind::Number => match value.as_i64() {
            Some(number) if value.is_integer() || !keeps_floats => Value::Integer(number),
            _ => Value::Float(f64::try_from(value.clone())?),
        },
        ValueKind::Seq | ValueKind::Iterable => Value::Array(
            value
                .try_iter()?
                .checked()
                .map(|item| inner(&item?))
                .collect::<Result<_, _>>()?,
        ),
        ValueKind::Map => {
            let entries = value
                .try_iter()?
                .map(|key| Ok((key.to_string(), inner(&value.get_item(&key)?)?)));
            Value::Table(entries.collect::<Result<_, Error>>()?)
        }
        ValueKind::Invalid => return Err(super::error::of_invalid(value)),
        _ => Value::String(value.to_string()),
    })
}
