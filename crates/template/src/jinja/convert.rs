//! Between our values and MiniJinja's.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind};

use crate::Value;

pub(super) const MOST_ITEMS: usize = 1_000_000;
pub(super) const DEEPEST: usize = 100;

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

pub fn from_jinja(value: &minijinja::Value) -> Result<Value, Error> {
    convert(value, 0, &mut 0)
}

fn convert(value: &minijinja::Value, depth: usize, items: &mut usize) -> Result<Value, Error> {
    *items += 1;
    if *items > MOST_ITEMS || depth > DEEPEST {
        let message = format!("a value has more than {MOST_ITEMS} items or {DEEPEST} levels");
        return Err(Error::new(ErrorKind::InvalidOperation, message));
    }
    let mut inner = |value: &minijinja::Value| convert(value, depth + 1, items);
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => Value::Bool(value.is_true()),
        // A whole float, such as `4 / 2`, becomes an integer.
        ValueKind::Number => match value.as_i64() {
            Some(number) => Value::Integer(number),
            None => Value::Float(f64::try_from(value.clone())?),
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
