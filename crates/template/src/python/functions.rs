//! The global functions of Jinja2 and of Copier.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::value::{Kwargs, Object, ObjectRepr, ValueKind};
use minijinja::{Environment, State, Value, functions};

use super::call::{Arguments, Call};
use super::clock::Moment;
use super::object::{self, dict, tuple};
use super::{Draws, Result, collections, fail, print, unsupported};

pub(super) fn add_function(
    environment: &mut Environment<'static>,
    name: &'static str,
    function: fn(&mut State, &Call<'_>) -> Result,
) {
    environment.add_function(name, move |state: &mut State, arguments: Arguments| {
        function(state, &Call::new(name, &arguments.into_values()))
    });
}

pub(super) fn install(environment: &mut Environment<'static>) {
    environment.add_function("range", functions::range);
    environment.add_function("namespace", functions::namespace);
    add_function(environment, "dict", |_, call| {
        collections::entries(call).map(dict)
    });
    add_function(environment, "lipsum", |_, _| unsupported("`lipsum`"));
    add_function(environment, "cycler", |_, call| match call.positional {
        [] => fail("`cycler` needs at least one item"),
        items => Ok(Value::from_object(Cycler(
            items.to_vec(),
            AtomicUsize::new(0),
        ))),
    });
    add_function(environment, "joiner", |_, call| {
        let separator = call.one("sep")?.value.cloned().unwrap_or(", ".into());
        let calls = AtomicUsize::new(0);
        Ok(Value::from_function(move || {
            if calls.fetch_add(1, Ordering::Relaxed) == 0 {
                "".into()
            } else {
                separator.clone()
            }
        }))
    });
    environment.add_filter(
        "__macro",
        |inner: Value, count: usize, has_varargs: bool, has_kwargs: bool, boxes: bool| {
            Value::from_object(Macro {
                inner,
                count,
                has_varargs,
                has_kwargs,
                boxes,
            })
        },
    );
    environment.add_filter("__unbox", |value: Value| {
        let inner = value
            .downcast_object_ref()
            .map(|Boxed(inner)| inner.clone());
        inner.unwrap_or(value)
    });
}

pub(crate) fn add_copier_functions(environment: &mut Environment<'static>) {
    add_function(environment, "now", |state, _| {
        Ok(Value::from_object(Moment::utc(&Draws::of(state)?.pins)))
    });
    add_function(environment, "make_secret", |state, _| {
        Ok(Draws::of(state)?.letters(128, "0123456789abcdef").into())
    });
    add_function(environment, "pathjoin", |_, call| {
        let parts = call
            .positional
            .iter()
            .map(print::text)
            .collect::<Result<Vec<_>>>()?;
        let parts = &parts[parts
            .iter()
            .rposition(|part| part.starts_with('/'))
            .unwrap_or(0)..];
        let root = if parts.first().is_some_and(|part| part.starts_with('/')) {
            "/"
        } else {
            ""
        };
        let names: Vec<_> = parts
            .iter()
            .flat_map(|part| part.split('/'))
            .filter(|name| !matches!(*name, "" | "."))
            .collect();
        let separator = match call.keyword("mode").string_or("posix")? {
            "windows" => "\\",
            "native" => std::path::MAIN_SEPARATOR_STR,
            _ => "/",
        };
        let path = format!("{root}{}", names.join("/")).replace('/', separator);
        Ok(if path.is_empty() {
            ".".into()
        } else {
            path.into()
        })
    });
}

pub(super) fn is_callable(value: &Value) -> bool {
    let is_macro = value.kind() == ValueKind::Map
        && !object::is::<object::Dict>(value)
        && object::get(value, &"arguments".into()).is_some();
    is_macro
        || (value.kind() == ValueKind::Plain
            && !object::is::<Moment>(value)
            && !object::is::<Cycler>(value))
}

#[derive(Debug)]
struct Cycler(Vec<Value>, AtomicUsize);

impl Object for Cycler {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (key.as_str()? == "current")
            .then(|| self.0[self.1.load(Ordering::Relaxed) % self.0.len()].clone())
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, name: &str, _: &[Value]) -> Result {
        match name {
            "next" => Ok(self.0[self.1.fetch_add(1, Ordering::Relaxed) % self.0.len()].clone()),
            "reset" => {
                self.1.store(0, Ordering::Relaxed);
                Ok(().into())
            }
            _ => Err(minijinja::ErrorKind::UnknownMethod.into()),
        }
    }
}

#[derive(Debug)]
struct Boxed(Value);

impl Object for Boxed {}

/// A macro that gets `varargs` and `kwargs` as two more parameters, or undefined arguments boxed.
#[derive(Debug)]
struct Macro {
    inner: Value,
    count: usize,
    has_varargs: bool,
    has_kwargs: bool,
    boxes: bool,
}

impl Object for Macro {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        object::get(&self.inner, key)
    }

    fn call(self: &Arc<Self>, state: &mut State<'_, '_>, arguments: &[Value]) -> Result {
        let call = Call::new("", arguments);
        let kept = if self.has_varargs {
            self.count
        } else {
            usize::MAX
        };
        let (positional, more) = call.positional.split_at(call.positional.len().min(kept));
        let declared = object::items(&self.inner.get_attr("arguments")?)?;
        let is_declared = |(key, _): &(Value, _)| {
            !self.has_kwargs || declared.contains(key) || key.as_str() == Some("caller")
        };
        let (mut named, others): (Vec<_>, Vec<_>) =
            call.named.iter().cloned().partition(is_declared);
        named.extend(self.has_varargs.then(|| ("varargs".into(), tuple(more))));
        named.extend(self.has_kwargs.then(|| ("kwargs".into(), dict(others))));
        let passed = |value: Value| {
            if self.boxes && value.is_undefined() {
                Value::from_object(Boxed(value))
            } else {
                value
            }
        };
        let named: Kwargs = named
            .into_iter()
            .map(|(key, value)| (key.to_string(), passed(value)))
            .collect();
        let all = positional.iter().cloned().map(passed).chain([named.into()]);
        self.inner.call(state, &all.collect::<Vec<_>>())
    }
}
