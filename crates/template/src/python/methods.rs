//! Finding a value's method, whether it is called or only named.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{State, Value};

use super::call::{Call, require_defined};
use super::{Result, collections, object, print, strings};

const OF_STRINGS: &str = "capitalize casefold center count encode endswith expandtabs find format index \
    isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isspace istitle isupper join \
    ljust lower lstrip partition removeprefix removesuffix replace rfind rjust rsplit rstrip split \
    splitlines startswith strip swapcase title translate upper zfill";
const OF_LISTS: &str = "append clear copy count extend index insert pop remove reverse sort";
const OF_DICTIONARIES: &str = "clear copy get items keys pop popitem setdefault update values";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// Whether `subject.name` may be a method. Where it cannot, an error can still name the subject.
pub(super) fn is_method(subject: &str, name: &str) -> bool {
    is_among(OF_DICTIONARIES, name)
        || (subject != "cookiecutter" && (is_among(OF_STRINGS, name) || is_among(OF_LISTS, name)))
}

pub(super) fn call(state: &mut State, value: &Value, name: &str, arguments: &[Value]) -> Result {
    require_defined(state, value)?;
    let call = Call::new(name, arguments);
    if name != "get" && name != "setdefault" {
        call.require_defined(state)?;
    }
    match value.as_str().filter(|_| value.kind() == ValueKind::String) {
        Some(text) if value.is_safe() => of_markup(text, call),
        Some(text) => strings::method(text, &call),
        None => collections::method(value, &call),
    }
}

/// What goes into markup is escaped, and what comes out is markup.
fn of_markup(text: &str, call: Call<'_>) -> Result {
    let mut arguments = call.positional.to_vec();
    match (call.name, &mut arguments[..]) {
        ("replace", [_, new, ..]) => *new = escaped(new)?,
        ("join", [items]) => *items = escaped(&object::tuple(object::items(items)?))?,
        ("format", all) => {
            for argument in all {
                *argument = escaped(argument)?;
            }
        }
        _ => {}
    }
    let positional = &arguments;
    let result = strings::method(text, &Call { positional, ..call })?;
    with_strings(&result, &|text| {
        Ok(Value::from_safe_string(text.to_string()))
    })
}

pub(super) fn escaped(value: &Value) -> Result {
    with_strings(value, &|text| print::markup(text).map(Value::from))
}

/// Changes a string, or the strings of a sequence.
fn with_strings(value: &Value, change: &dyn Fn(&Value) -> Result) -> Result {
    let one = |item: &Value| item.as_str().map_or(Ok(item.clone()), |_| change(item));
    if value.kind() != ValueKind::Seq {
        return one(value);
    }
    let items = object::items(value)?;
    let items = items.iter().map(one).collect::<Result<Vec<_>>>()?;
    Ok(object::like(value, items))
}

/// Goes before `.name` where that is not called, since in Python a method comes before a key.
pub(super) fn named(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let name = call.one("name")?.string()?;
    let names = match print::type_name(value) {
        "str" | "Markup" => OF_STRINGS,
        "list" => OF_LISTS,
        _ if object::is::<object::Dict>(value) => OF_DICTIONARIES,
        _ => "",
    };
    Ok(if is_among(names, name) {
        let method = Method(value.clone(), name.to_owned());
        Value::from_pairs([(name, Value::from_object(method))])
    } else {
        value.clone()
    })
}

#[derive(Debug)]
struct Method(Value, String);

impl Object for Method {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, state: &mut State<'_, '_>, arguments: &[Value]) -> Result {
        call(state, &self.0, &self.1, arguments)
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, kind) = (&self.1, print::type_name(&self.0));
        write!(
            formatter,
            "<built-in method {name} of {kind} object at 0x0>"
        )
    }
}
