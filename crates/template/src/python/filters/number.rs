//! Jinja2's filters on numbers, and Python's `int` and `float`.

use minijinja::{ErrorKind, State, Value};

use super::Table;
use crate::python::call::Call;
use crate::python::operators::whole;
use crate::python::strings::is_space;
use crate::python::{Result, fail, object, print};

pub(super) const FILTERS: Table = &[
    ("int", |_, value, call| {
        let [default, base] = call.bind(["default", "base"])?;
        let base = u32::try_from(base.integer_or(10)?).unwrap_or(10);
        let exact = value
            .as_str()
            .map_or_else(|| object::integer(value), |text| parse_integer(text, base));
        let number = exact.or(to_float(value)?.and_then(truncated));
        Ok(number
            .map(whole)
            .or(default.value.cloned())
            .unwrap_or(0.into()))
    }),
    ("float", |_, value, call| {
        let default = call.one("default")?.value.cloned();
        Ok(to_float(value)?
            .map(Value::from)
            .or(default)
            .unwrap_or(0.0.into()))
    }),
    ("abs", |_, value, _| match object::integer(value) {
        Some(number) => Ok(whole(number.saturating_abs())),
        None => Ok(number(value)?.abs().into()),
    }),
    ("round", round),
    ("filesizeformat", file_size),
];

fn number(value: &Value) -> Result<f64> {
    object::float(value).map_or_else(
        || fail(format!("a {} is not a number", print::type_name(value))),
        Ok,
    )
}

#[expect(
    clippy::cast_possible_truncation,
    reason = "dropping the fraction is the point"
)]
fn truncated(number: f64) -> Option<i128> {
    (number.abs() < 1e38).then_some(number as i128)
}

/// Digits with single underscores between them, without those.
fn digits(text: &str) -> Option<String> {
    let text = text.trim_matches(is_space);
    let is_joined = |part: &str| {
        part.starts_with(char::is_alphanumeric) && part.ends_with(char::is_alphanumeric)
    };
    (!text.contains('_')
        || text
            .trim_start_matches(['+', '-'])
            .split('_')
            .all(is_joined))
    .then(|| text.replace('_', ""))
}

fn parse_integer(text: &str, base: u32) -> Option<i128> {
    let text = digits(text)?.to_lowercase();
    let mut prefixes = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter();
    let has_prefix = |&(prefix, own): &(&str, u32)| {
        (base == own || base == 0) && text.trim_start_matches(['+', '-']).starts_with(prefix)
    };
    match prefixes.find(has_prefix) {
        Some((prefix, base)) => i128::from_str_radix(&text.replacen(prefix, "", 1), base).ok(),
        None if (2..=36).contains(&base) => i128::from_str_radix(&text, base).ok(),
        None => text.parse().ok(),
    }
}

pub(crate) fn to_float(value: &Value) -> Result<Option<f64>> {
    match value.as_str() {
        Some(text) => Ok(digits(text).and_then(|text| text.parse().ok())),
        None if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
        None => Ok(object::float(value)),
    }
}

pub(crate) fn to_integer(value: &Value) -> Result {
    let number = match value.as_str() {
        Some(text) => parse_integer(text, 10),
        None => object::integer(value).or_else(|| truncated(object::float(value)?)),
    };
    number.map_or_else(
        || fail(format!("`{value}` is not an integer")),
        |number| Ok(whole(number)),
    )
}

fn round(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [precision, method] = call.bind(["precision", "method"])?;
    let (number, precision) = (number(value)?, precision.integer_or(0)?.clamp(-300, 300));
    let scale = 10_f64.powi(i32::try_from(precision).unwrap_or(0));
    let rounded = match (method.string_or("common")?, usize::try_from(precision)) {
        ("ceil", _) => return Ok(((number * scale).ceil() / scale + 0.0).into()),
        ("floor", _) => return Ok(((number * scale).floor() / scale + 0.0).into()),
        ("common", Ok(places)) => format!("{number:.places$}").parse().unwrap_or(number),
        ("common", Err(_)) => (number * scale).round_ties_even() * scale.recip().round(),
        _ => return fail("the method is `common`, `ceil` or `floor`"),
    };
    match object::integer(value) {
        Some(exact) if precision >= 0 => Ok(whole(exact)),
        Some(_) => to_integer(&rounded.into()),
        None => Ok(rounded.into()),
    }
}

fn file_size(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let bytes = to_float(value)?.map_or_else(|| number(value), Ok)?;
    let is_binary = call.one("binary")?.flag(false);
    let base: f64 = if is_binary { 1024.0 } else { 1000.0 };
    if bytes < base {
        let unit = if Value::from(bytes) == 1.into() {
            "Byte"
        } else {
            "Bytes"
        };
        return Ok(format!("{} {unit}", bytes.trunc()).into());
    }
    let prefixes = (2..).zip(if is_binary { "KMGTPEZY" } else { "kMGTPEZY" }.chars());
    let (power, prefix) = prefixes
        .into_iter()
        .find(|&(power, _)| bytes < base.powi(power))
        .unwrap_or((9, 'Y'));
    Ok(format!(
        "{:.1} {prefix}{}B",
        base * bytes / base.powi(power),
        if is_binary { "i" } else { "" }
    )
    .into())
}
