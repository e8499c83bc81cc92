//! Jinja2's filters on text.

use std::fmt::Write;

use minijinja::value::ValueKind;
use minijinja::{State, Value};

use super::Table;
use crate::python::call::Call;
use crate::python::object::{self, dict, tuple};
use crate::python::print::{self, text};
use crate::python::regex::Pattern;
use crate::python::strings::{self, is_space, is_word};
use crate::python::{Result, check_size, collections, fail, format, json, unsupported, wrap};

pub(super) const FILTERS: Table = &[
    ("string", |_, value, _| Ok(like(value, text(value)?))),
    ("lower", method),
    ("upper", method),
    ("capitalize", method),
    ("title", |_, value, _| {
        let starts_word = |letter| is_space(letter) || "-({[<".contains(letter);
        let capitalize = |word: &str| {
            let (first, rest) = word.split_at(word.ceil_char_boundary(1));
            first.to_uppercase() + &rest.to_lowercase()
        };
        Ok(text(value)?
            .split_inclusive(starts_word)
            .map(capitalize)
            .collect::<String>()
            .into())
    }),
    ("trim", |_, value, call| {
        Ok(like(
            value,
            strings::strip(&text(value)?, call.one("chars")?, "strip")?,
        ))
    }),
    ("center", |_, value, call| {
        Ok(like(
            value,
            strings::pad(
                &text(value)?,
                call.one("width")?.size_or(80)?,
                " ",
                "center",
            ),
        ))
    }),
    ("replace", |_, value, call| {
        let [old, new, count] = call.bind(["old", "new", "count"])?;
        strings::replace(&text(value)?, &old.text()?, &new.text()?, count.limit()?).map(Value::from)
    }),
    ("format", |_, value, call| {
        let operand = if call.named.is_empty() {
            tuple(call.positional)
        } else {
            dict(call.named.clone())
        };
        format::percent(&text(value)?, &operand).map(Value::from)
    }),
    ("default", default),
    ("d", default),
    ("safe", |_, value, _| {
        Ok(Value::from_safe_string(text(value)?.into_owned()))
    }),
    ("escape", |_, value, _| {
        print::markup(value).map(Value::from_safe_string)
    }),
    ("e", |_, value, _| {
        print::markup(value).map(Value::from_safe_string)
    }),
    ("forceescape", |_, value, _| {
        Ok(Value::from_safe_string(print::escape_html(&text(value)?)))
    }),
    ("pprint", |_, value, _| {
        print::pretty(value, 0, 0).map(Value::from)
    }),
    ("tojson", |_, value, call| {
        let plain = json::Style::new(call.one("indent")?, None, true)?.dump(value)?;
        let escape = |text: String, letter: char| {
            text.replace(letter, &format!("\\u{:04x}", u32::from(letter)))
        };
        Ok(Value::from_safe_string("<>&'".chars().fold(plain, escape)))
    }),
    ("wordcount", |_, value, _| {
        Ok(text(value)?
            .split(|letter| !is_word(letter))
            .filter(|word| !word.is_empty())
            .count()
            .into())
    }),
    ("indent", indent),
    ("truncate", truncate),
    ("wordwrap", wordwrap),
    ("striptags", strip_tags),
    ("urlencode", url_encode),
    ("xmlattr", |_, value, call| {
        let pairs = object::pairs(value)?
            .into_iter()
            .filter(|(_, item)| !item.is_none() && !item.is_undefined());
        let written = pairs.map(|(key, item)| {
            Ok(format!(
                " {}=\"{}\"",
                print::markup(&key)?,
                print::markup(&item)?
            ))
        });
        let written = written.collect::<Result<String>>()?;
        Ok(if call.one("autospace")?.flag(true) {
            &*written
        } else {
            written.trim_start()
        }
        .into())
    }),
    ("urlize", |_, _, _| unsupported("the filter `urlize`")),
];

/// Text that is markup if the value that it came from was.
pub(super) fn like(original: &Value, text: impl Into<String>) -> Value {
    if original.is_safe() {
        Value::from_safe_string(text.into())
    } else {
        text.into().into()
    }
}

fn method(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    Ok(like(
        value,
        strings::method(&text(value)?, call)?.to_string(),
    ))
}

fn default(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [default, boolean] = call.bind(["default_value", "boolean"])?;
    let is_absent = value.is_undefined() || (boolean.flag(false) && !value.is_true());
    Ok(if is_absent {
        default.value.cloned().unwrap_or("".into())
    } else {
        value.clone()
    })
}

fn indent(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [width, first, blank] = call.bind(["width", "first", "blank"])?;
    let margin = match width.value.and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => " ".repeat(width.size_or(4)?),
    };
    let whole = format!("{}\n", call.string(value)?);
    let lines = strings::lines(&whole, false);
    check_size(lines.len().saturating_mul(margin.len()))?;
    let lines = lines.iter().enumerate().map(|(index, line)| {
        let is_indented = if index == 0 {
            first.flag(false)
        } else {
            blank.flag(false) || !line.is_empty()
        };
        format!("{}{line}", if is_indented { &margin } else { "" })
    });
    Ok(like(value, lines.collect::<Vec<_>>().join("\n")))
}

fn truncate(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [length, kills_words, end, leeway] = call.bind(["length", "killwords", "end", "leeway"])?;
    let (length, end) = (length.size_or(255)?, end.string_or("...")?);
    let Some(room) = length.checked_sub(end.chars().count()) else {
        return fail("the length is shorter than the ending");
    };
    if value.is_undefined() || call.string(value)?.chars().count() <= length + leeway.size_or(5)? {
        return Ok(value.clone());
    }
    let kept: String = call.string(value)?.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').filter(|_| !kills_words.flag(false));
    Ok(like(
        value,
        format!("{}{end}", whole_words.map_or(&*kept, |(words, _)| words)),
    ))
}

fn wordwrap(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [width, long_words, separator, hyphens] = call.bind([
        "width",
        "break_long_words",
        "wrapstring",
        "break_on_hyphens",
    ])?;
    let (width, separator) = (width.size_or(79)?, separator.string_or("\n")?);
    if width == 0 {
        return fail("the width must be more than zero");
    }
    let wrap = |line| wrap::wrap(line, width, long_words.flag(true), hyphens.flag(true));
    let lines = strings::lines(call.string(value)?, false);
    let paragraphs: Vec<_> = lines.into_iter().map(wrap).collect();
    let breaks: usize = paragraphs.iter().map(|lines| lines.len().max(1)).sum();
    check_size(breaks.saturating_mul(separator.len()))?;
    let paragraphs = paragraphs.iter().map(|lines| lines.join(separator));
    Ok(paragraphs.collect::<Vec<_>>().join(separator).into())
}

fn strip_tags(_: &mut State, value: &Value, _: &Call<'_>) -> Result {
    let whole = text(value)?;
    let bare = Pattern::new("(?s)<!--.*?-->|<.*?>", &whole)?.substitute(&whole, "")?;
    let words: Vec<_> = bare
        .split(is_space)
        .filter(|word| !word.is_empty())
        .collect();
    unescape_html(&words.join(" ")).map(Value::from)
}

/// Numeric entities and the common named ones. Any other is an error.
pub(super) fn unescape_html(text: &str) -> Result<String> {
    const NAMED: [(&str, char); 10] = [
        ("amp", '&'),
        ("lt", '<'),
        ("gt", '>'),
        ("quot", '"'),
        ("apos", '\''),
        ("nbsp", '\u{a0}'),
        ("copy", '©'),
        ("reg", '®'),
        ("mdash", '—'),
        ("ndash", '–'),
    ];
    let mut parts = text.split('&');
    let mut output = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || letter == '#')
        };
        let Some((name, rest)) = part.split_once(';').filter(|(name, _)| is_name(name)) else {
            output.extend(["&", part]);
            continue;
        };
        let letter = match name
            .strip_prefix('#')
            .map(|code| (code, code.strip_prefix(['x', 'X'])))
        {
            Some((_, Some(code))) => u32::from_str_radix(code, 16).ok().and_then(char::from_u32),
            Some((code, None)) => code.parse().ok().and_then(char::from_u32),
            None => NAMED
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, letter)| *letter),
        };
        output.push(letter.map_or_else(|| unsupported(format_args!("the entity `&{name};`")), Ok)?);
        output.push_str(rest);
    }
    Ok(output)
}

fn url_encode(_: &mut State, value: &Value, _: &Call<'_>) -> Result {
    let quote = |value: &Value, safe: &str| -> Result<String> {
        Ok(text(value)?
            .bytes()
            .fold(String::new(), |mut output, byte| {
                if byte.is_ascii_alphanumeric() || safe.as_bytes().contains(&byte) {
                    output.push(byte.into());
                } else {
                    let _ = write!(output, "%{byte:02X}");
                }
                output
            }))
    };
    if !matches!(
        value.kind(),
        ValueKind::Map | ValueKind::Seq | ValueKind::Iterable
    ) {
        return quote(value, "_.-~/").map(Value::from);
    }
    let pairs = collections::entries(&Call::new("urlencode", std::slice::from_ref(value)))?;
    let fields = pairs.iter().map(|(key, item)| {
        Ok(format!(
            "{}={}",
            quote(key, "_.-~ ")?,
            quote(item, "_.-~ ")?
        ))
    });
    Ok(fields
        .collect::<Result<Vec<_>>>()?
        .join("&")
        .replace(' ', "+")
        .into())
}
