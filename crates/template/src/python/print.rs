//! Python's `str`, `repr` and `pprint`.

use std::borrow::Cow;
use std::fmt::Write;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::object::{self, Generator, View};
use super::{Result, check_size, deeper, operators, unsupported};

pub fn text(value: &Value) -> Result<Cow<'_, str>> {
    Ok(match value.kind() {
        ValueKind::String => value.as_str().unwrap_or_default().into(),
        ValueKind::Undefined => "".into(),
        ValueKind::Plain => value.to_string().into(),
        _ => representation(value)?.into(),
    })
}

pub fn representation(value: &Value) -> Result<String> {
    let mut output = String::new();
    represent(value, false, 0, &mut output).map(|()| output)
}

fn represent(value: &Value, is_sorted: bool, depth: usize, output: &mut String) -> Result<()> {
    check_size(output.len())?;
    if object::is_ordered(value) {
        output.push_str("OrderedDict(");
        if value.is_true() {
            represent(&as_pairs(value)?, is_sorted, depth, output)?;
        }
        output.push(')');
        return Ok(());
    }
    let (opening, closing) = match value.kind() {
        ValueKind::Map => ("{".to_owned(), "}"),
        ValueKind::Seq if object::is_list(value) => ("[".to_owned(), "]"),
        ValueKind::Seq => (
            "(".to_owned(),
            if value.len() == Some(1) { ",)" } else { ")" },
        ),
        ValueKind::Iterable if object::is::<View>(value) => {
            (format!("{}([", type_name(value)), "])")
        }
        _ => return scalar(value).map(|text| output.push_str(&text)),
    };
    output.push_str(&opening);
    for (index, (key, item)) in members(value, is_sorted)?.iter().enumerate() {
        output.push_str(if index > 0 { ", " } else { "" });
        if let Some(key) = key {
            represent(key, is_sorted, deeper(depth)?, output)?;
            output.push_str(": ");
        }
        represent(item, is_sorted, deeper(depth)?, output)?;
    }
    output.push_str(closing);
    Ok(())
}

fn as_pairs(mapping: &Value) -> Result {
    Ok(object::list(
        object::pairs(mapping)?
            .into_iter()
            .map(|(key, item)| object::tuple([key, item])),
    ))
}

/// The items of a container, with their keys if it is a mapping.
pub(super) fn members(value: &Value, is_sorted: bool) -> Result<Vec<(Option<Value>, Value)>> {
    if value.kind() != ValueKind::Map {
        return Ok(object::items(value)?
            .into_iter()
            .map(|item| (None, item))
            .collect());
    }
    let mut pairs = object::pairs(value)?;
    if is_sorted {
        operators::sort(&mut pairs, false)?;
    }
    Ok(pairs
        .into_iter()
        .map(|(key, item)| (Some(key), item))
        .collect())
}

fn scalar(value: &Value) -> Result<String> {
    Ok(match value.kind() {
        ValueKind::String if value.is_safe() => format!("Markup({})", quote(&value.to_string())),
        ValueKind::String => quote(&value.to_string()),
        ValueKind::Bytes => {
            let bytes = value.as_bytes().unwrap_or_default().iter();
            format!(
                "b{}",
                ascii(&quote(
                    &bytes.map(|&byte| char::from(byte)).collect::<String>()
                ))
            )
        }
        ValueKind::Undefined => "Undefined".to_owned(),
        ValueKind::Number if !value.is_integer() => float(object::float(value).unwrap_or_default()),
        ValueKind::Iterable | ValueKind::Plain | ValueKind::Invalid => {
            return unsupported(format_args!(
                "printing a {} (add `| list` or `| string`)",
                type_name(value)
            ));
        }
        _ => value.to_string(),
    })
}

pub fn float(number: f64) -> String {
    let written = format!("{number:?}").to_lowercase();
    match written.split_once('e') {
        Some((digits, exponent)) => format!("{digits}e{:+03}", exponent.parse().unwrap_or(0)),
        None => written,
    }
}

pub(super) fn is_printable(letter: char) -> bool {
    // Rust prints a character as it is by nearly Python's rule, but for a mark that starts a text.
    matches!(letter, ' '..='~')
        || (!letter.is_ascii() && format!("a{letter}").escape_debug().count() == 2)
}

/// `\xe9`, `\u5317` or `\U0001f600`.
fn escape_letter(letter: char, output: &mut String) {
    let _ = match u32::from(letter) {
        code @ ..0x100 => write!(output, "\\x{code:02x}"),
        code @ ..0x10000 => write!(output, "\\u{code:04x}"),
        code => write!(output, "\\U{code:08x}"),
    };
}

fn quote(text: &str) -> String {
    let mark = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let mut output = String::from(mark);
    for letter in text.chars() {
        match letter {
            '\n' | '\r' | '\t' | '\\' => output.extend(letter.escape_default()),
            _ if letter == mark => output.extend(['\\', mark]),
            _ if is_printable(letter) => output.push(letter),
            _ => escape_letter(letter, &mut output),
        }
    }
    output.push(mark);
    output
}

pub(super) fn ascii(text: &str) -> String {
    text.chars().fold(String::new(), |mut output, letter| {
        if letter.is_ascii() {
            output.push(letter);
        } else {
            escape_letter(letter, &mut output);
        }
        output
    })
}

pub fn escape_html(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&#34;"),
        ('\'', "&#39;"),
    ];
    entities
        .iter()
        .fold(text.to_owned(), |text, (letter, entity)| {
            text.replace(*letter, entity)
        })
}

/// The value as markup: escaped, unless it is markup already.
pub(super) fn markup(value: &Value) -> Result<String> {
    text(value).map(|text| {
        if value.is_safe() {
            text.into_owned()
        } else {
            escape_html(&text)
        }
    })
}

pub fn type_name(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::Undefined => "Undefined",
        ValueKind::None => "NoneType",
        ValueKind::Bool => "bool",
        ValueKind::Number if value.is_integer() => "int",
        ValueKind::Number => "float",
        ValueKind::String if value.is_safe() => "Markup",
        ValueKind::String => "str",
        ValueKind::Bytes => "bytes",
        ValueKind::Seq if object::is_list(value) => "list",
        ValueKind::Seq => "tuple",
        ValueKind::Map if object::is_ordered(value) => "OrderedDict",
        ValueKind::Map => "dict",
        ValueKind::Iterable if object::is::<Generator>(value) => "generator",
        ValueKind::Iterable => value
            .downcast_object_ref::<View>()
            .map_or("range", |view| view.0),
        _ => "object",
    }
}

/// `allowance` is the room to leave for what closes the containers round this value.
pub(super) fn pretty(value: &Value, indent: usize, allowance: usize) -> Result<String> {
    const WIDTH: usize = 80;
    let mut flat = String::new();
    represent(value, true, 0, &mut flat)?;
    if flat.chars().count() + indent + allowance <= WIDTH {
        return Ok(flat);
    } else if value
        .as_str()
        .is_some_and(|text| text.trim_end().contains(char::is_whitespace))
    {
        return unsupported("`pprint` of a string that needs several lines");
    } else if object::is_ordered(value) {
        return Ok(format!(
            "OrderedDict({})",
            pretty(
                &as_pairs(value)?,
                indent + "OrderedDict(".len(),
                allowance + 1
            )?
        ));
    } else if !matches!(value.kind(), ValueKind::Seq | ValueKind::Map) {
        return Ok(flat);
    }
    let is_single = object::is_tuple(value) && value.len() == Some(1);
    let closing = &flat[flat.len() - 1 - usize::from(is_single)..];
    let members = members(value, true)?;
    let lines = members.iter().enumerate().map(|(index, (key, item))| {
        let key = key.as_ref().map(representation).transpose()?;
        let head = key.map_or_default(|key| key + ": ");
        let room = if index + 1 == members.len() {
            allowance + closing.len()
        } else {
            1
        };
        Ok(format!(
            "{head}{}",
            pretty(item, indent + 1 + head.chars().count(), room)?
        ))
    });
    let lines = lines.collect::<Result<Vec<_>>>()?;
    Ok(format!(
        "{}{}{closing}",
        &flat[..1],
        lines.join(&format!(",\n {}", " ".repeat(indent)))
    ))
}
