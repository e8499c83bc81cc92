//! Filters, in one table for each subject.

mod ansible;
mod cookiecutter;
mod number;
mod path;
mod sequence;
mod text;

use minijinja::value::ValueKind;
use minijinja::{Environment, State, Value};

use super::call::{Arguments, Call, require_defined};
use super::object::{self, dict, items, locked};
use super::{Result, charge, clock, collections, fail, methods, operators, print};
pub(crate) use cookiecutter::add_cookiecutter_extensions;
pub(crate) use number::{to_float, to_integer};

/// The name in the context of the list to which a `yield` tag adds its name and its items, or
/// of a tuple of the one item that it is to take.
pub(crate) const YIELDED: &str = "__yielded";

type Filter = fn(&mut State, &Value, &Call<'_>) -> Result;
type Table = &'static [(&'static str, Filter)];

fn add(environment: &mut Environment<'static>, table: &[(&'static str, Filter)]) {
    for &(name, filter) in table {
        environment.add_filter(
            name,
            move |state: &mut State, value: &Value, arguments: Arguments| {
                let arguments = arguments.into_values();
                let call = Call::new(name, &arguments);
                if !matches!(
                    name,
                    "default" | "d" | "mandatory" | "items" | "__type" | "__discard"
                ) {
                    require_defined(state, value)?;
                    if name != "ternary" {
                        call.require_defined(state)?;
                    }
                }
                if !matches!(name, "default" | "d" | "length" | "count" | "__method") {
                    charge(state, value)?;
                }
                filter(state, value, &call)
            },
        );
    }
}

pub(super) fn install(environment: &mut Environment<'static>) {
    for table in [GRAMMAR, text::FILTERS, number::FILTERS, sequence::FILTERS] {
        add(environment, table);
    }
}

pub(crate) fn add_ansible_filters(environment: &mut Environment<'static>) {
    add(environment, ansible::FILTERS);
    add(environment, path::FILTERS);
}

/// Lends some of the filters to another dialect.
pub(crate) fn add_filters_named(environment: &mut Environment<'static>, names: &[&str]) {
    let all = text::FILTERS.iter().chain(ansible::FILTERS).copied();
    add(
        environment,
        &all.filter(|(name, _)| names.contains(name))
            .collect::<Vec<_>>(),
    );
}

/// What the translation puts in the place of Jinja2's own forms.
const GRAMMAR: Table = &[
    ("__discard", |_, _, _| Ok("".into())),
    ("__type", |_, value, _| Ok(print::type_name(value).into())),
    ("__sign", |_, value, call| match object::float(value) {
        Some(_) => operators::apply("*", value, call.one("factor")?.required()?),
        None => fail(format!("a {} has no sign", print::type_name(value))),
    }),
    ("__dict", |_, pairs, _| {
        collections::entries(&Call::new("dict", std::slice::from_ref(pairs))).map(dict)
    }),
    ("__iterate", |_, value, _| {
        if value.kind() == ValueKind::Seq {
            Ok(value.clone())
        } else {
            items(value).map(Value::from)
        }
    }),
    ("__method", methods::named),
    ("__slice", slice),
    ("__now", clock::now_tag),
    ("__yield", |state, value, call| {
        let found = state.lookup(YIELDED).unwrap_or_default();
        let Some(found) = found.downcast_object_ref::<object::List>() else {
            return if found.is_tuple() {
                Ok(found)
            } else {
                fail("the tag `yield` belongs only in a path")
            };
        };
        let items = Value::from(items(value)?);
        locked(&found.0).extend([call.one("name")?.required()?.clone(), items.clone()]);
        Ok(items)
    }),
];

fn slice(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [start, stop, stride] = call.bind(["start", "stop", "step"])?;
    let stride = stride.integer_or(1)?;
    if stride == 0 {
        return fail("the step of a slice is zero");
    } else if value.is_undefined() {
        return Err(minijinja::ErrorKind::UndefinedError.into());
    } else if value.len().is_none() || value.kind() == ValueKind::Map {
        return fail(format!("a {} cannot be sliced", print::type_name(value)));
    }
    let all = items(value)?;
    let positions = operators::slice_positions(
        all.len(),
        start.optional_integer()?,
        stop.optional_integer()?,
        stride,
    );
    let taken = positions.into_iter().map(|index| &all[index]);
    Ok(match value.kind() {
        ValueKind::String => text::like(value, taken.filter_map(Value::as_str).collect::<String>()),
        _ => object::like(value, taken.cloned().collect()),
    })
}
