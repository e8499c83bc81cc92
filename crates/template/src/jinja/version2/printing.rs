//! Lists and maps print as Rust prints them, with double quotes and sorted keys.

use std::fmt::{self, Write};

use minijinja::value::{Kwargs, StringInput, ValueKind};
use minijinja::{Environment, Error, State, Value, filters};

use crate::jinja::{DEEPEST, LONGEST_STRING, too_large};

pub fn restore(environment: &mut Environment<'static>) {
    environment.set_formatter(|output, state, value| match value.as_object() {
        Some(_) => minijinja::escape_formatter(output, state, &as_text(value.clone())?),
        None => minijinja::escape_formatter(output, state, value),
    });
    environment.add_filter("__text", as_text);
    environment.add_filter("string", |state: &State, value: Value| {
        filters::string(state, &as_text(value)?)
    });
    environment.add_filter("pprint", |value: &Value| {
        bounded(format_args!("{:#?}", Printed(value, 0)))
    });
    environment.add_filter("__concat", |state: &State, left: &Value, right: &Value| {
        let [left, right] =
            [left, right].map(|value| filters::string(state, &as_text(value.clone())?));
        bounded(format_args!("{}{}", left?, right?))
    });
    environment.add_filter("join", join);
    environment.add_filter("tojson", to_json);
}

/// The engine's filter, which would build an indented text of any size.
fn to_json(
    state: &State,
    value: &Value,
    indent: Option<Value>,
    options: Kwargs,
) -> Result<Value, Error> {
    let width = indent.clone().or(options.peek("indent")?);
    // The pretty form has the same lines, indented by four.
    let times = width.and_then(|width| width.as_usize()).unwrap_or(0) / 4;
    if times > 1 {
        let pretty = bounded(format_args!("{:#?}", Printed(value, 0)))?;
        if pretty.len().saturating_mul(times) > LONGEST_STRING {
            return Err(too_large());
        }
    }
    let json = filters::tojson(value, indent, options)?;
    state.consume_fuel(json.as_str().map_or(0, str::len) as u64 / 64)?;
    Ok(json)
}

fn join(
    state: &mut State,
    items: &Value,
    joiner: Option<StringInput<'_>>,
    options: Kwargs,
) -> Result<Value, Error> {
    let items = filters::list(
        state,
        if items.is_undefined() {
            Vec::<Value>::new().into()
        } else {
            items.clone()
        },
    )?;
    let items = if options.has("attribute") {
        items
    } else {
        items.try_iter()?.map(as_text).collect::<Result<_, _>>()?
    };
    filters::join(state, &items, joiner, None, options)
}

/// A list or map as its text, with double quotes; anything else as it is.
fn as_text(value: Value) -> Result<Value, Error> {
    if is_container(&value) {
        bounded(format_args!("{:?}", Printed(&value, 0))).map(Value::from)
    } else {
        Ok(value)
    }
}

pub fn string(value: &Value) -> Result<String, Error> {
    as_text(value.clone()).map(|text| text.to_string())
}

fn is_container(value: &Value) -> bool {
    /// Takes the first character and refuses the rest.
    struct First(Option<char>);
    impl Write for First {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 = text.chars().next();
            Err(fmt::Error)
        }
    }
    match value.kind() {
        ValueKind::Seq => true,
        ValueKind::Iterable => value.len().is_some(),
        // Loops, macros and modules are maps too, but print in their own ways.
        ValueKind::Map => {
            let mut first = First(None);
            write!(first, "{value}").is_err() && first.0 == Some('{')
        }
        _ => false,
    }
}

/// A value at some depth, printed as Rust prints it.
struct Printed<'a>(&'a Value, usize);

impl fmt::Debug for Printed<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value, depth) = *self;
        if let Some(text) = value.as_str() {
            return text.fmt(formatter);
        } else if !is_container(value) {
            return value.fmt(formatter);
        } else if depth > DEEPEST {
            return Err(fmt::Error);
        }
        let items = value.try_iter().map_err(|_| fmt::Error)?;
        if value.kind() == ValueKind::Map {
            let mut keys: Vec<_> = items.collect();
            keys.sort();
            let mut map = formatter.debug_map();
            for key in keys {
                map.entry(
                    &Printed(&key, depth + 1),
                    &Printed(&value.get_item(&key).unwrap_or_default(), depth + 1),
                );
            }
            return map.finish();
        }
        let mut list = formatter.debug_list();
        for item in items.take(LONGEST_STRING) {
            list.entry(&Printed(&item, depth + 1));
        }
        list.finish()
    }
}

fn bounded(text: fmt::Arguments<'_>) -> Result<String, Error> {
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            if self.0.len() + text.len() > LONGEST_STRING {
                Err(fmt::Error)
            } else {
                self.0.write_str(text)
            }
        }
    }
    let mut output = Bounded(String::new());
    output.write_fmt(text).map_err(|_| too_large())?;
    Ok(output.0)
}
