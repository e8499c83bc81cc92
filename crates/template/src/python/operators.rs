//! Python's operators, as the filters that the translation puts in their place.

use std::cmp::Ordering;

use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, State, Value};

use super::call::require_defined;
use super::object::{self, float, integer, items};
use super::print::{self, type_name};
use super::{Result, charge, check_count, check_size, deeper, fail, format, methods, unsupported};

const OPERATORS: [(&str, &str); 13] = [
    ("+", "__add"),
    ("-", "__subtract"),
    ("*", "__multiply"),
    ("/", "__divide"),
    ("//", "__quotient"),
    ("%", "__remainder"),
    ("**", "__power"),
    ("~", "__concatenate"),
    ("<", "__below"),
    ("<=", "__at_most"),
    (">", "__above"),
    (">=", "__at_least"),
    ("in", "__in"),
];

pub(super) fn filter_name(operator: &str) -> &'static str {
    OPERATORS
        .iter()
        .find(|(symbol, _)| *symbol == operator)
        .map_or("", |(_, name)| name)
}

pub(super) fn install(environment: &mut Environment<'static>) {
    for (operator, name) in OPERATORS {
        environment.add_filter(
            name,
            move |state: &mut State, left: &Value, right: &Value| {
                require_defined(state, left)?;
                require_defined(state, right)?;
                charge(state, left).and_then(|()| charge(state, right))?;
                let is_escaping = !matches!(state.auto_escape(), AutoEscape::None);
                match operator {
                    "~" if is_escaping && (left.is_safe() || right.is_safe()) => {
                        markup(left, right)
                    }
                    "/" if left.kind() == ValueKind::Plain => {
                        left.call_method(state, "joinpath", std::slice::from_ref(right))
                    }
                    _ => apply(operator, left, right),
                }
            },
        );
    }
}

fn markup(left: &Value, right: &Value) -> Result {
    let joined = print::markup(left)? + &print::markup(right)?;
    check_size(joined.len()).map(|()| Value::from_safe_string(joined))
}

fn mismatch<T>(operator: &str, left: &Value, right: &Value) -> Result<T> {
    fail(format!(
        "`{operator}` does not apply to {} and {}",
        type_name(left),
        type_name(right)
    ))
}

pub(super) fn apply(operator: &str, left: &Value, right: &Value) -> Result {
    let is_ordered =
        |wanted: fn(Ordering) -> bool| Ok(compare(left, right)?.is_some_and(wanted).into());
    match (operator, left.kind(), right.kind()) {
        ("<", ..) => is_ordered(Ordering::is_lt),
        ("<=", ..) => is_ordered(Ordering::is_le),
        (">", ..) => is_ordered(Ordering::is_gt),
        (">=", ..) => is_ordered(Ordering::is_ge),
        ("in", ..) => contains(right, left).map(Value::from),
        ("+", ValueKind::String, ValueKind::String) if left.is_safe() || right.is_safe() => {
            markup(left, right)
        }
        ("~", ..) | ("+", ValueKind::String, ValueKind::String) => {
            let (left, right) = (print::text(left)?, print::text(right)?);
            check_size(left.len() + right.len())?;
            Ok([left, right].concat().into())
        }
        ("+", ValueKind::Seq, ValueKind::Seq) if left.is_tuple() == right.is_tuple() => {
            check_count(left.len().unwrap_or(0) + right.len().unwrap_or(0))?;
            Ok(object::like(left, [items(left)?, items(right)?].concat()))
        }
        ("%", ValueKind::String, _) if left.is_safe() => {
            let operand = methods::escaped(right)?;
            format::percent(&left.to_string(), &operand).map(Value::from_safe_string)
        }
        ("%", ValueKind::String, _) => format::percent(&left.to_string(), right).map(Value::from),
        ("*", ValueKind::Number | ValueKind::Bool, ValueKind::String | ValueKind::Seq) => {
            apply("*", right, left)
        }
        ("*", ValueKind::String | ValueKind::Seq, _) => {
            let Some(times) = integer(right) else {
                return mismatch(operator, left, right);
            };
            let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
            let size = left.len().unwrap_or(0).saturating_mul(times);
            if let Some(text) = left.as_str() {
                return check_size(size).map(|()| text.repeat(times).into());
            }
            check_count(size)?;
            let repeated = items(left)?.into_iter().cycle().take(size);
            Ok(object::like(left, repeated.collect()))
        }
        _ => arithmetic(operator, left, right),
    }
}

fn arithmetic(operator: &str, left: &Value, right: &Value) -> Result {
    let (Some(first), Some(second)) = (float(left), float(right)) else {
        return mismatch(operator, left, right);
    };
    if second == 0.0 && matches!(operator, "/" | "//" | "%") {
        return fail("division by zero");
    }
    if let (Some(first), Some(second)) = (integer(left), integer(right))
        && operator != "/"
        && (operator != "**" || second >= 0)
    {
        let remainder = || {
            first.checked_rem(second).map(|rest| {
                if rest != 0 && (rest < 0) != (second < 0) {
                    rest + second
                } else {
                    rest
                }
            })
        };
        let result = match operator {
            "+" => first.checked_add(second),
            "-" => first.checked_sub(second),
            "*" => first.checked_mul(second),
            "%" => remainder(),
            "//" => remainder().and_then(|rest| first.checked_sub(rest)?.checked_div(second)),
            _ => u32::try_from(second)
                .ok()
                .and_then(|power| first.checked_pow(power)),
        };
        return result.map_or_else(
            || unsupported("an integer of more than 127 bits"),
            |number| Ok(whole(number)),
        );
    }
    let rest = first % second;
    let rest = if rest != 0.0 && (rest < 0.0) != (second < 0.0) {
        rest + second
    } else {
        rest.copysign(second)
    };
    Ok(Value::from(match operator {
        "+" => first + second,
        "-" => first - second,
        "*" => first * second,
        "/" => first / second,
        "%" => rest,
        "//" => ((first - rest) / second).round(),
        _ if first < 0.0 && second.fract() != 0.0 => return unsupported("a complex number"),
        _ => first.powf(second),
    }))
}

pub(super) fn whole(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| number.into(), Value::from)
}

fn contains(container: &Value, item: &Value) -> Result<bool> {
    match (container.as_str(), item.as_str()) {
        (Some(text), Some(part)) => Ok(text.contains(part)),
        (Some(_), None) => mismatch("in", item, container),
        _ if container.kind() == ValueKind::Map => {
            Ok(object::get(container, &object::key(item)?).is_some())
        }
        _ if container.is_none() => mismatch("in", item, container),
        _ => Ok(container.try_iter()?.any(|member| member == *item)),
    }
}

/// `None` when a number is not a number.
pub(super) fn compare(left: &Value, right: &Value) -> Result<Option<Ordering>> {
    fn at(left: &Value, right: &Value, depth: usize) -> Result<Option<Ordering>> {
        if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
            return Ok(Some(left.cmp(right)));
        } else if let (Some(left), Some(right)) = (integer(left), integer(right)) {
            return Ok(Some(left.cmp(&right)));
        } else if let (Some(left), Some(right)) = (float(left), float(right)) {
            return Ok(left.partial_cmp(&right));
        } else if left.kind() != ValueKind::Seq || type_name(left) != type_name(right) {
            return mismatch("<", left, right);
        }
        let (left, right) = (items(left)?, items(right)?);
        match left.iter().zip(&right).find(|(left, right)| left != right) {
            Some((left, right)) => at(left, right, deeper(depth)?),
            None => Ok(Some(left.len().cmp(&right.len()))),
        }
    }
    at(left, right, 0)
}

/// A stable sort by each pair's first value.
pub(super) fn sort<T>(pairs: &mut [(Value, T)], is_reversed: bool) -> Result<()> {
    // The engine's order is total, and is Python's wherever Python has one.
    pairs.sort_by(|(left, _), (right, _)| {
        if is_reversed {
            right.cmp(left)
        } else {
            left.cmp(right)
        }
    });
    pairs
        .windows(2)
        .try_for_each(|pair| compare(&pair[0].0, &pair[1].0).map(drop))
}

/// Where a bound of a forward slice falls in a sequence of this length.
pub(super) fn position(length: usize, index: i64) -> usize {
    let distance = usize::try_from(index.unsigned_abs()).unwrap_or(usize::MAX);
    if index < 0 {
        length.saturating_sub(distance)
    } else {
        distance.min(length)
    }
}

/// The positions that a slice takes from a sequence of this length.
pub(super) fn slice_positions(
    length: usize,
    start: Option<i64>,
    stop: Option<i64>,
    stride: i64,
) -> Vec<usize> {
    let length = i64::try_from(length).unwrap_or(i64::MAX);
    let (lowest, highest) = if stride > 0 {
        (0, length)
    } else {
        (-1, length - 1)
    };
    let bound =
        |index: i64| (if index < 0 { index + length } else { index }).clamp(lowest, highest);
    let (first, last) = if stride > 0 {
        (lowest, highest)
    } else {
        (highest, lowest)
    };
    let (start, stop) = (start.map_or(first, bound), stop.map_or(last, bound));
    std::iter::successors(Some(start), |index| index.checked_add(stride))
        .take_while(|&index| {
            if stride > 0 {
                index < stop
            } else {
                index > stop
            }
        })
        .filter_map(|index| usize::try_from(index).ok())
        .collect()
}
