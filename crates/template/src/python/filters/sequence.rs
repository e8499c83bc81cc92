//! Jinja2's filters on sequences and mappings.

use std::cmp::Ordering;

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{AutoEscape, State, Value};

use super::Table;
use crate::python::call::{Argument, Call, require_defined};
use crate::python::object::{self, Generator, Group, generator, items, list, tuple};
use crate::python::{Draws, Result, check_count, check_size, fail, operators, print};

pub(super) const FILTERS: Table = &[
    ("list", |_, value, _| items(value).map(list)),
    ("length", length),
    ("count", length),
    ("first", |_, value, _| {
        let first = if object::is::<Generator>(value) {
            value.try_iter()?.next()
        } else {
            items(value)?.into_iter().next()
        };
        Ok(first.unwrap_or_default())
    }),
    ("last", |state, value, call| {
        length(state, value, call).and_then(|_| Ok(items(value)?.pop().unwrap_or_default()))
    }),
    ("random", |state, value, _| match &items(value)?[..] {
        [] => Ok(Value::UNDEFINED),
        all => Ok(all[Draws::of(state)?.index(all.len())].clone()),
    }),
    ("reverse", |_, value, _| match value.as_str() {
        Some(text) => Ok(text.chars().rev().collect::<String>().into()),
        None if object::is::<Generator>(value) => Ok(list(items(value)?.into_iter().rev())),
        None => Ok(generator(items(value)?.into_iter().rev())),
    }),
    ("items", |_, value, _| {
        let pairs = if value.is_undefined() {
            Vec::new()
        } else {
            object::pairs(value)?
        };
        Ok(generator(
            pairs.into_iter().map(|(key, item)| tuple([key, item])),
        ))
    }),
    // The keys of a dictionary are not its attributes.
    ("attr", |_, value, call| {
        if object::is::<object::Dict>(value) {
            Ok(Value::UNDEFINED)
        } else {
            value.get_attr(call.one("name")?.string()?)
        }
    }),
    ("sum", |_, value, call| {
        let [attribute, start] = call.bind(["attribute", "start"])?;
        let add = |total, item: &Value| {
            operators::apply("+", &total, &member(item, attribute.given(), None)?)
        };
        items(value)?
            .iter()
            .try_fold(start.value.cloned().unwrap_or(0.into()), add)
    }),
    ("join", join),
    ("sort", sort),
    ("dictsort", sort_mapping),
    ("unique", |_, value, call| {
        let [is_exact, attribute] = call.bind(["case_sensitive", "attribute"])?;
        let mut firsts = indexmap::IndexMap::new();
        for (key, item) in keyed(value, attribute, is_exact, None)? {
            firsts.entry(object::key(&key)?).or_insert(item);
        }
        Ok(generator(firsts.into_values()))
    }),
    ("min", extreme),
    ("max", extreme),
    ("groupby", group),
    ("batch", batch),
    ("slice", columns),
    ("map", map),
    ("select", select),
    ("reject", select),
    ("selectattr", select),
    ("rejectattr", select),
];

fn length(_: &mut State, value: &Value, _: &Call<'_>) -> Result {
    let length = value.len().or(value.is_undefined().then_some(0));
    length.map_or_else(
        || fail(format!("a {} has no length", print::type_name(value))),
        |length| Ok(length.into()),
    )
}

/// What a dotted path such as `address.0` names in an item.
fn member(item: &Value, path: Option<&Value>, default: Option<&Value>) -> Result {
    let steps = match path.map(|path| (path, path.as_str())) {
        Some((_, Some(path))) => path
            .split('.')
            .map(|step| {
                step.parse::<u32>()
                    .map_or_else(|_| step.into(), Value::from)
            })
            .collect(),
        Some((index, None)) => vec![index.clone()],
        None => Vec::new(),
    };
    steps.iter().try_fold(item.clone(), |item, step| {
        let found = item.get_item(step)?;
        Ok(default
            .filter(|_| found.is_undefined())
            .cloned()
            .unwrap_or(found))
    })
}

fn folded(key: Value, is_exact: Argument<'_>) -> Value {
    key.as_str()
        .filter(|_| !is_exact.flag(false))
        .map(|text| Value::from(text.to_lowercase()))
        .unwrap_or(key)
}

/// Each item after the key that it is compared by.
fn keyed(
    value: &Value,
    attribute: Argument<'_>,
    is_exact: Argument<'_>,
    default: Option<&Value>,
) -> Result<Vec<(Value, Value)>> {
    items(value)?
        .into_iter()
        .map(|item| {
            Ok((
                folded(member(&item, attribute.given(), default)?, is_exact),
                item,
            ))
        })
        .collect()
}

fn join(state: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [separator, attribute] = call.bind(["d", "attribute"])?;
    let all = items(value)?
        .iter()
        .map(|item| member(item, attribute.given(), None))
        .collect::<Result<Vec<_>>>()?;
    all.iter()
        .try_for_each(|item| require_defined(state, item))?;
    let separator = separator.value.cloned().unwrap_or("".into());
    check_size(all.len().saturating_mul(separator.len().unwrap_or(0)))?;
    let is_markup = !matches!(state.auto_escape(), AutoEscape::None)
        && all.iter().chain([&separator]).any(Value::is_safe);
    let write = |item: &Value| {
        if is_markup {
            print::markup(item)
        } else {
            print::text(item).map(Into::into)
        }
    };
    let mut size = 0;
    let joined = all
        .iter()
        .map(|item| {
            let text: String = write(item)?;
            size += text.len();
            check_size(size).map(|()| text)
        })
        .collect::<Result<Vec<_>>>()?
        .join(&write(&separator)?);
    Ok(if is_markup {
        Value::from_safe_string(joined)
    } else {
        joined.into()
    })
}

fn sort(state: &mut State, value: &Value, call: &Call<'_>) -> Result {
    state.consume_fuel(value.len().unwrap_or(0) as u64 * 4)?;
    let [reverse, is_exact, attribute] = call.bind(["reverse", "case_sensitive", "attribute"])?;
    let paths: Vec<Option<Value>> = match attribute.given().and_then(Value::as_str) {
        Some(paths) => paths.split(',').map(|path| Some(path.into())).collect(),
        None => vec![attribute.given().cloned()],
    };
    let key = |item: &Value| {
        paths
            .iter()
            .map(|path| Ok(folded(member(item, path.as_ref(), None)?, is_exact)))
            .collect::<Result>()
    };
    let mut pairs = items(value)?
        .into_iter()
        .map(|item| Ok((key(&item)?, item)))
        .collect::<Result<Vec<_>>>()?;
    operators::sort(&mut pairs, reverse.flag(false))?;
    Ok(list(pairs.into_iter().map(|(_, item)| item)))
}

fn sort_mapping(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [is_exact, by, reverse] = call.bind(["case_sensitive", "by", "reverse"])?;
    let is_by_value = by.string_or("key")? == "value";
    let keyed = |(key, item): (Value, Value)| {
        (
            folded(if is_by_value { &item } else { &key }.clone(), is_exact),
            tuple([key, item]),
        )
    };
    let mut pairs: Vec<_> = object::pairs(value)?.into_iter().map(keyed).collect();
    operators::sort(&mut pairs, reverse.flag(false))?;
    Ok(list(pairs.into_iter().map(|(_, item)| item)))
}

fn extreme(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [is_exact, attribute] = call.bind(["case_sensitive", "attribute"])?;
    let better = Some(if call.name == "min" {
        Ordering::Less
    } else {
        Ordering::Greater
    });
    let mut pairs = keyed(value, attribute, is_exact, None)?.into_iter();
    let Some(first) = pairs.next() else {
        return Ok(Value::UNDEFINED);
    };
    let choose = |best: (Value, Value), next: (Value, Value)| -> Result<_> {
        Ok(if operators::compare(&next.0, &best.0)? == better {
            next
        } else {
            best
        })
    };
    Ok(pairs.try_fold(first, choose)?.1)
}

pub(super) fn group(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [attribute, default, is_exact] = call.bind(["attribute", "default", "case_sensitive"])?;
    let mut pairs = keyed(value, attribute, is_exact, default.given())?;
    operators::sort(&mut pairs, false)?;
    let groups = pairs
        .chunk_by(|left, right| left.0 == right.0)
        .map(|chunk| {
            let grouper = member(&chunk[0].1, attribute.given(), default.given())?;
            Ok(Value::from_object(Group([
                grouper,
                list(chunk.iter().map(|(_, item)| item)),
            ])))
        });
    groups.collect::<Result<Vec<_>>>().map(list)
}

fn batch(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [size, fill] = call.bind(["linecount", "fill_with"])?;
    let size = size.size()?.max(1);
    check_count(size)?;
    let filled = |chunk: &[Value]| {
        list(
            chunk
                .iter()
                .chain(fill.given().into_iter().cycle())
                .take(size),
        )
    };
    Ok(generator(items(value)?.chunks(size).map(filled)))
}

fn columns(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [count, fill] = call.bind(["slices", "fill_with"])?;
    let (all, count) = (items(value)?, count.size()?.max(1));
    check_count(count)?;
    let (size, longer) = (all.len() / count, all.len() % count);
    let start = |index: usize| index * size + index.min(longer);
    let column = |index| {
        list(
            all[start(index)..start(index + 1)]
                .iter()
                .chain(fill.given().filter(|_| index >= longer)),
        )
    };
    Ok(generator((0..count).map(column)))
}

/// The arguments for the filter or test that another filter applies to an item.
fn forwarded(item: Value, rest: &[Value], call: &Call<'_>) -> Vec<Value> {
    let named: Kwargs = call
        .named
        .iter()
        .map(|(key, value)| (key.to_string(), value.clone()))
        .collect();
    [item]
        .into_iter()
        .chain(rest.iter().cloned())
        .chain((!call.named.is_empty()).then(|| named.into()))
        .collect()
}

fn items_if_any(value: &Value) -> Result<Vec<Value>> {
    if value.is_true() || value.kind() == ValueKind::Iterable {
        items(value)
    } else {
        Ok(Vec::new())
    }
}

fn map(state: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let mapped = items_if_any(value)?.into_iter().map(|item| {
        if let Some((name, rest)) = call.positional.split_first() {
            return state.apply_filter(&name.to_string(), &forwarded(item, rest, call));
        }
        let [attribute, default] = call.bind(["attribute", "default"])?;
        member(&item, Some(attribute.required()?), default.given())
    });
    mapped.collect::<Result<Vec<_>>>().map(generator)
}

fn select(state: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let (path, test) = call
        .positional
        .split_at(usize::from(call.name.ends_with("attr")).min(call.positional.len()));
    let mut kept = Vec::new();
    for item in items_if_any(value)? {
        let subject = member(&item, path.first(), None)?;
        let holds = match test.split_first() {
            Some((name, rest)) => {
                state.perform_test(&name.to_string(), &forwarded(subject, rest, call))?
            }
            None => require_defined(state, &subject).map(|()| subject.is_true())?,
        };
        kept.extend((holds == call.name.starts_with("select")).then_some(item));
    }
    Ok(generator(kept))
}
