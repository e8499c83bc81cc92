//! What a scalar without quotes means in YAML 1.1.

use minijinja::Value;

use crate::python::operators::whole;

/// The value of a plain scalar, unless it is a string.
pub(super) fn implicit(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => ().into(),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        ".nan" | ".NaN" | ".NAN" => f64::NAN.into(),
        _ => {
            let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
            let sign = if text.starts_with('-') { -1_i8 } else { 1 };
            match integer(unsigned) {
                Some(number) => whole(number * i128::from(sign)),
                None => (float(unsigned, unsigned.len() < text.len())? * f64::from(sign)).into(),
            }
        }
    })
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    let is_valid = text
        .chars()
        .all(|letter| letter.is_digit(radix) || letter == '_');
    i128::from_str_radix(&text.replace('_', ""), radix)
        .ok()
        .filter(|_| is_valid)
}

/// Digits that may go on in base 60, as in `12:30`.
fn sexagesimal(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = digits(parts.next().filter(|first| !first.starts_with('_'))?, 10)?;
    parts.try_fold(first, |total, part| {
        let part = digits(part, 10)
            .filter(|number| *number < 60 && part.len() <= 2 && !part.contains('_'))?;
        total.checked_mul(60)?.checked_add(part)
    })
}

fn integer(text: &str) -> Option<i128> {
    match text.as_bytes() {
        [b'0', b'b', ..] => digits(&text[2..], 2),
        [b'0', b'x', ..] => digits(&text[2..], 16),
        [b'0', ..] => digits(text, 8),
        _ => sexagesimal(text),
    }
}

fn float(text: &str, is_signed: bool) -> Option<f64> {
    if matches!(text, ".inf" | ".Inf" | ".INF") {
        return Some(f64::INFINITY);
    }
    let (before, after) = text.split_once('.')?;
    let (fraction, exponent) = after.split_once(['e', 'E']).unwrap_or((after, "+0"));
    let before = match before {
        "" if !is_signed && fraction.starts_with(|first: char| first.is_ascii_digit()) => 0,
        _ if before.contains(':') && fraction.len() < after.len() => return None,
        _ => sexagesimal(before)?,
    };
    let is_valid = exponent.starts_with(['+', '-'])
        && fraction
            .chars()
            .all(|letter| letter.is_ascii_digit() || letter == '_');
    format!("{before}.{}e{exponent}", fraction.replace('_', ""))
        .parse()
        .ok()
        .filter(|_| is_valid)
}

/// Whether a string has to be quoted to stay one.
pub(super) fn is_ambiguous(text: &str) -> bool {
    const MOMENT: &str = r"^(\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$";
    let is_moment = || {
        text.get(4..5) == Some("-")
            && text.starts_with(char::is_numeric)
            && regex_lite::Regex::new(MOMENT).is_ok_and(|moment| moment.is_match(text))
    };
    let is_huge =
        text.len() > 38 && !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
    implicit(text).is_some() || matches!(text, "<<" | "=") || is_huge || is_moment()
}
