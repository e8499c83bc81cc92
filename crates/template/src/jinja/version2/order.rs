//! Maps are sorted by key, and letter case counts as it did.

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value, filters};

use crate::jinja::{DEEPEST, MOST_ITEMS, too_large};

pub fn restore(environment: &mut Environment<'static>) {
    environment.add_filter("__list", shallow);
    // The engine joins lists lazily and for free, so that a doubled one would outgrow memory unnoticed.
    environment.add_filter("__short", |sum: Value| {
        match sum.as_object().and_then(|_| sum.len()) {
            Some(length) if length > MOST_ITEMS => Err(too_large()),
            _ => Ok(sum),
        }
    });
    environment.add_filter("__map", sorted_map);
    environment.add_function("dict", |base: Option<Value>, entries: Kwargs| {
        sorted_map(minijinja::functions::dict(base, entries)?)
    });
    for (name, filter) in [
        ("min", Value::from_function(filters::min)),
        ("max", Value::from_function(filters::max)),
    ] {
        environment.add_filter(
            name,
            move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
                let mut arguments = arguments.into_values();
                if arguments.len() == 1 {
                    arguments
                        .push(Kwargs::from_iter([("case_sensitive", Value::from(true))]).into());
                }
                filter.call(state, &arguments)
            },
        );
    }
    environment.add_filter("sort", |state: &State, items: Value, options: Kwargs| {
        sort(state, items, &options)
    });
    environment.add_filter("dictsort", |map: &Value, options: Kwargs| {
        let column = usize::from(
            options
                .get::<Option<&str>>("by")?
                .is_some_and(|by| by == "value"),
        );
        let pairs = filters::items(map)?.try_iter()?;
        sorted(pairs, &options, |pair| {
            pair.get_item_by_index(column).unwrap_or_default()
        })
    });
    environment.add_filter("reverse", |value: &Value| match value.kind() {
        ValueKind::None => Ok(value.clone()),
        ValueKind::Map => Ok(value.try_iter()?.collect()),
        _ => filters::reverse(value),
    });
}

fn sort(state: &State, items: Value, options: &Kwargs) -> Result<Value, Error> {
    let paths: Vec<_> = options
        .get::<Option<&str>>("attribute")?
        .unwrap_or_default()
        .split(',')
        .map(str::trim)
        .collect();
    let follow = |item: &Value, path: &str| {
        let step = |value: Value, part: &str| {
            part.parse().map_or_else(
                |_| value.get_attr(part),
                |index| value.get_item_by_index(index),
            )
        };
        path.split_terminator('.')
            .try_fold(item.clone(), step)
            .unwrap_or_default()
    };
    sorted(
        filters::list(state, items)?.try_iter()?,
        options,
        |item| match paths[..] {
            [path] => follow(item, path),
            _ => paths.iter().map(|path| follow(item, path)).collect(),
        },
    )
}

/// Only ASCII letters are equal in either case.
fn sorted(
    items: impl Iterator<Item = Value>,
    options: &Kwargs,
    key: impl Fn(&Value) -> Value,
) -> Result<Value, Error> {
    let flag = |name| {
        options
            .get::<Option<bool>>(name)
            .map(Option::unwrap_or_default)
    };
    let (keeps_case, is_reversed) = (flag("case_sensitive")?, flag("reverse")?);
    options.assert_all_used()?;
    let folded = |key: Value| {
        key.as_str()
            .filter(|_| !keeps_case)
            .map(|text| text.to_ascii_lowercase().into())
            .unwrap_or(key)
    };
    let mut keyed: Vec<(Value, _)> = items.map(|item| (folded(key(&item)), item)).collect();
    keyed.sort_by(|(left, _), (right, _)| {
        if is_reversed {
            right.cmp(left)
        } else {
            left.cmp(right)
        }
    });
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}

fn sorted_map(map: Value) -> Result<Value, Error> {
    let entries = map
        .try_iter()?
        .map(|key| Ok((key.clone(), map.get_item(&key)?)));
    let entries: std::collections::BTreeMap<Value, Value> =
        entries.collect::<Result<_, Error>>()?;
    drop(map);
    shallow(Value::from_pairs(entries))
}

/// Refuses a value that a loop keeps wrapping in another, long before dropping it would overflow the stack.
fn shallow(value: Value) -> Result<Value, Error> {
    fn is_too_deep(value: &Value, depth: usize, effort: &mut usize) -> bool {
        let Some(pairs) = value
            .as_object()
            .and_then(minijinja::value::DynObject::try_iter_pairs)
        else {
            return false;
        };
        depth > DEEPEST
            || pairs.take(*effort).any(|(_, item)| {
                *effort = effort.saturating_sub(1);
                is_too_deep(&item, depth + 1, effort)
            })
    }
    if is_too_deep(&value, 0, &mut (10 * DEEPEST)) {
        Err(too_large())
    } else {
        Ok(value)
    }
}
