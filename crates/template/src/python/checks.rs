//! Jinja2's tests, as in `x is odd`.

use minijinja::value::ValueKind;
use minijinja::{Environment, State, Value, tests};

use super::call::require_defined;
use super::object::{self, Dict};
use super::operators::apply;
use super::{Result, functions, print, strings};

type Kind = fn(&Value) -> bool;

const KINDS: [(&str, Kind); 15] = [
    ("defined", |value| !value.is_undefined()),
    ("undefined", Value::is_undefined),
    ("none", Value::is_none),
    ("boolean", |value| value.kind() == ValueKind::Bool),
    ("true", |value| {
        value.kind() == ValueKind::Bool && value.is_true()
    }),
    ("false", |value| {
        value.kind() == ValueKind::Bool && !value.is_true()
    }),
    ("integer", Value::is_integer),
    ("float", |value| value.is_number() && !value.is_integer()),
    ("number", |value| object::float(value).is_some()),
    ("string", |value| value.kind() == ValueKind::String),
    ("escaped", Value::is_safe),
    ("mapping", |value| object::is::<Dict>(value)),
    ("sequence", |value| {
        value.is_undefined() || (value.len().is_some() && !object::is::<object::View>(value))
    }),
    ("iterable", |value| {
        !value.is_none() && value.try_iter().is_ok()
    }),
    ("callable", |value| {
        value.is_undefined() || functions::is_callable(value)
    }),
];

const COMPARISONS: [(&str, &[&str]); 7] = [
    ("==", &["==", "eq", "equalto"]),
    ("!=", &["!=", "ne"]),
    ("<", &["<", "lt", "lessthan"]),
    ("<=", &["<=", "le"]),
    (">", &[">", "gt", "greaterthan"]),
    (">=", &[">=", "ge"]),
    ("in", &["in"]),
];

pub(super) fn install(environment: &mut Environment<'static>) {
    for (name, test) in KINDS {
        environment.add_test(name, move |value: &Value| test(value));
    }
    for (operator, names) in COMPARISONS {
        for &name in names {
            environment.add_test(
                name,
                move |state: &mut State, left: &Value, right: &Value| -> Result<bool> {
                    require_defined(state, left)?;
                    require_defined(state, right)?;
                    match operator {
                        "==" | "!=" => Ok((left == right) == (operator == "==")),
                        _ => Ok(apply(operator, left, right)?.is_true()),
                    }
                },
            );
        }
    }
    for name in ["lower", "upper"] {
        environment.add_test(name, move |value: &Value| -> Result<bool> {
            let answer = strings::without_arguments(&print::text(value)?, &format!("is{name}"));
            Ok(answer.is_some_and(|answer| answer.is_true()))
        });
    }
    let leaves = |value: &Value, divisor: Value, rest: i64| -> Result<bool> {
        Ok(apply("%", value, &divisor)? == rest.into())
    };
    environment.add_test("odd", move |value: &Value| leaves(value, 2.into(), 1));
    environment.add_test("even", move |value: &Value| leaves(value, 2.into(), 0));
    environment.add_test("divisibleby", move |value: &Value, divisor: Value| {
        leaves(value, divisor, 0)
    });
    environment.add_test("sameas", tests::is_sameas);
    environment.add_test("filter", tests::is_filter);
    environment.add_test("test", tests::is_test);
}
