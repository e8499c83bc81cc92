//! The methods of Python's strings.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::call::{Argument, Call};
use super::object::{self, list, tuple};
use super::{
    MOST_ITEMS, Result, check_count, check_size, fail, format, operators, print, unsupported,
};

pub fn is_space(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\x1c'..='\x1f')
}

pub(super) fn is_word(letter: char) -> bool {
    letter == '_' || letter.is_alphanumeric()
}

pub(super) fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_numeric()) && text.chars().all(is_word)
}

fn is_cased(letter: char) -> bool {
    letter.is_lowercase() || letter.is_uppercase()
}

pub(super) fn method(text: &str, call: &Call<'_>) -> Result {
    if let Some(value) = without_arguments(text, call.name) {
        return call.bind([]).map(|[]| value);
    }
    Ok(match call.name {
        "strip" | "lstrip" | "rstrip" => strip(text, call.one("chars")?, call.name)?.into(),
        "removeprefix" => text
            .strip_prefix(call.one("prefix")?.string()?)
            .unwrap_or(text)
            .into(),
        "removesuffix" => text
            .strip_suffix(call.one("suffix")?.string()?)
            .unwrap_or(text)
            .into(),
        "replace" => {
            let [old, new, count] = call.bind(["old", "new", "count"])?;
            replace(text, old.string()?, new.string()?, count.limit()?)?.into()
        }
        "split" | "rsplit" => list(split(text, call)?),
        "splitlines" => {
            check_count(text.matches('\n').count())?;
            list(lines(text, call.one("keepends")?.flag(false)))
        }
        "partition" | "rpartition" => {
            let separator = call.one("sep")?.string()?;
            let is_left = call.name == "partition";
            tuple(
                match if is_left {
                    text.split_once(separator)
                } else {
                    text.rsplit_once(separator)
                } {
                    Some((before, after)) => [before, separator, after],
                    None if is_left => [text, "", ""],
                    None => ["", "", text],
                },
            )
        }
        "join" => {
            let items = object::items(call.one("iterable")?.required()?)?;
            let Some(parts) = items.iter().map(Value::as_str).collect::<Option<Vec<_>>>() else {
                return fail("`join` takes only strings");
            };
            check_size(parts.iter().map(|part| part.len() + text.len()).sum())?;
            parts.join(text).into()
        }
        "format" => format::braces(text, call)?.into(),
        "format_map" => {
            let named = object::pairs(call.one("mapping")?.required()?)?;
            format::braces(
                text,
                &Call {
                    name: call.name,
                    positional: &[],
                    named,
                },
            )?
            .into()
        }
        "center" | "ljust" | "rjust" => {
            let [width, fill] = call.bind(["width", "fillchar"])?;
            pad(text, width.size()?, fill.string_or(" ")?, call.name).into()
        }
        "zfill" => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            let width = call.one("width")?.size()?.saturating_sub(sign.len());
            format!("{sign}{}", pad(digits, width, "0", "rjust")).into()
        }
        "expandtabs" => expand_tabs(text, call.one("tabsize")?.size_or(8)?)?.into(),
        "encode" => Value::from_bytes(encode(text, call)?.into()),
        "find" | "rfind" | "index" | "rindex" | "count" | "startswith" | "endswith" => {
            search(text, call)?
        }
        _ => return super::collections::protocol(&text.into(), call),
    })
}

fn encode(text: &str, call: &Call<'_>) -> Result<String> {
    let [encoding, errors] = call.bind(["encoding", "errors"])?;
    let encoding = encoding.string_or("utf-8")?.to_lowercase();
    let is_foreign = |letter: char| !letter.is_ascii();
    match (&*encoding, errors.string_or("strict")?) {
        ("utf-8" | "utf8", _) => Ok(text.to_owned()),
        ("ascii", "replace") => Ok(text.replace(is_foreign, "?")),
        ("ascii", errors) if errors == "ignore" || text.is_ascii() => {
            Ok(text.replace(is_foreign, ""))
        }
        _ => unsupported(format_args!("encoding this text as {encoding}")),
    }
}

pub(super) fn without_arguments(text: &str, name: &str) -> Option<Value> {
    let all = |test: fn(char) -> bool| Value::from(!text.is_empty() && text.chars().all(test));
    let only = |has: fn(char) -> bool, lacks: fn(char) -> bool| {
        Value::from(text.contains(has) && !text.contains(lacks))
    };
    Some(match name {
        "lower" => text.to_lowercase().into(),
        "upper" => text.to_uppercase().into(),
        "casefold" => text
            .to_uppercase()
            .chars()
            .flat_map(char::to_lowercase)
            .collect::<String>()
            .into(),
        "capitalize" => capitalize(text).into(),
        "title" => title(text).into(),
        "swapcase" => {
            let swap = |letter: char| {
                if letter.is_uppercase() {
                    letter.to_lowercase().to_string()
                } else {
                    letter.to_uppercase().to_string()
                }
            };
            text.chars().map(swap).collect::<String>().into()
        }
        "islower" => only(char::is_lowercase, char::is_uppercase),
        "isupper" => only(char::is_uppercase, char::is_lowercase),
        "istitle" => (text.contains(is_cased) && title(text) == text).into(),
        "isalpha" => all(char::is_alphabetic),
        "isalnum" => all(char::is_alphanumeric),
        "isspace" => all(is_space),
        "isnumeric" => all(char::is_numeric),
        "isdigit" => all(|letter| letter.is_numeric() && !matches!(letter, '¼'..='¾' | '⅐'..='↉')),
        "isdecimal" => {
            all(|letter| letter.is_numeric() && !matches!(letter, '²'..='¾' | '⁰'..='➓'))
        }
        "isascii" => text.is_ascii().into(),
        "isprintable" => text.chars().all(print::is_printable).into(),
        "isidentifier" => is_identifier(text).into(),
        _ => return None,
    })
}

pub(super) fn capitalize(text: &str) -> String {
    let Some(first) = text.chars().next() else {
        return String::new();
    };
    // A letter whose capital is two letters, such as ß, starts a word with only one capital.
    let mut capitals = first.to_uppercase();
    let head: String = capitals
        .next()
        .into_iter()
        .chain(capitals.flat_map(char::to_lowercase))
        .collect();
    head + &text.to_lowercase()[first.to_lowercase().map(char::len_utf8).sum()..]
}

fn title(text: &str) -> String {
    text.split_inclusive(|letter| !is_cased(letter))
        .map(capitalize)
        .collect()
}

pub(super) fn strip<'a>(mut text: &'a str, letters: Argument<'_>, name: &str) -> Result<&'a str> {
    let letters = letters.optional_string()?;
    let is_stripped =
        |letter| letters.map_or_else(|| is_space(letter), |letters| letters.contains(letter));
    if name != "rstrip" {
        text = text.trim_start_matches(is_stripped);
    }
    Ok(if name == "lstrip" {
        text
    } else {
        text.trim_end_matches(is_stripped)
    })
}

pub(super) fn replace(text: &str, old: &str, new: &str, limit: usize) -> Result<String> {
    if new.len() > old.len() {
        check_size(
            text.matches(old)
                .take(limit)
                .count()
                .saturating_mul(new.len()),
        )?;
    }
    Ok(text.replacen(old, new, limit))
}

fn split<'a>(text: &'a str, call: &Call<'_>) -> Result<Vec<&'a str>> {
    let [separator, limit] = call.bind(["sep", "maxsplit"])?;
    let (limit, is_left) = (limit.limit()?.min(MOST_ITEMS), call.name == "split");
    let mut parts = Vec::new();
    match separator.optional_string()? {
        Some("") => return fail("the separator is empty"),
        Some(separator) if is_left => parts.extend(text.splitn(limit.saturating_add(1), separator)),
        Some(separator) => parts.extend(text.rsplitn(limit.saturating_add(1), separator)),
        None => {
            let trim = |text: &'a str| {
                if is_left {
                    text.trim_start_matches(is_space)
                } else {
                    text.trim_end_matches(is_space)
                }
            };
            let mut rest = trim(text);
            while !rest.is_empty() {
                let cut = if is_left {
                    rest.split_once(is_space)
                } else {
                    rest.rsplit_once(is_space)
                        .map(|(after, word)| (word, after))
                };
                let (word, after) = cut.filter(|_| parts.len() < limit).unwrap_or((rest, ""));
                parts.push(word);
                rest = trim(after);
            }
        }
    }
    check_count(parts.len())?;
    if !is_left {
        parts.reverse();
    }
    Ok(parts)
}

pub(super) fn lines(text: &str, keeps_ends: bool) -> Vec<&str> {
    let is_break = |letter| matches!(letter, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let (mut lines, mut rest) = (Vec::new(), text);
    while let Some((start, found)) = rest.match_indices(is_break).next() {
        let end = start
            + if rest[start..].starts_with("\r\n") {
                2
            } else {
                found.len()
            };
        lines.push(&rest[..if keeps_ends { end } else { start }]);
        rest = &rest[end..];
    }
    lines.extend((!rest.is_empty()).then_some(rest));
    lines
}

pub(super) fn pad(text: &str, width: usize, fill: &str, name: &str) -> String {
    let room = width.saturating_sub(text.chars().count());
    let left = match name {
        "ljust" => 0,
        "rjust" => room,
        _ => room / 2 + (room & width & 1),
    };
    format!("{}{text}{}", fill.repeat(left), fill.repeat(room - left))
}

fn expand_tabs(text: &str, size: usize) -> Result<String> {
    check_size(text.matches('\t').count().saturating_mul(size))?;
    let (mut output, mut column) = (String::new(), 0_usize);
    for letter in text.chars() {
        let (letter, count) = match letter {
            '\t' => (' ', size - column.checked_rem(size).unwrap_or(0)),
            _ => (letter, 1),
        };
        output.extend(std::iter::repeat_n(letter, count));
        column = if matches!(letter, '\n' | '\r') {
            0
        } else {
            column + count
        };
    }
    Ok(output)
}

/// The methods that look for a part, optionally between two positions.
fn search(text: &str, call: &Call<'_>) -> Result {
    let [part, start, end] = call.bind(["sub", "start", "end"])?;
    let (start, end) = (start.optional_integer()?, end.optional_integer()?);
    let length = text.chars().count();
    let [start, end] = [start.unwrap_or(0), end.unwrap_or(i64::MAX)]
        .map(|index| operators::position(length, index));
    let window: String = text.chars().take(end).skip(start).collect();
    if call.name.ends_with("with") {
        let part = part.required()?;
        let parts = if part.kind() == ValueKind::Seq {
            object::items(part)?
        } else {
            vec![part.clone()]
        };
        let Some(parts) = parts.iter().map(Value::as_str).collect::<Option<Vec<_>>>() else {
            return fail(format!(
                "`{}` takes a string or a tuple of strings",
                call.name
            ));
        };
        let fits = |part: &&str| {
            if call.name == "startswith" {
                window.starts_with(part)
            } else {
                window.ends_with(part)
            }
        };
        return Ok(parts.iter().any(fits).into());
    }
    let part = part.string()?;
    let found = match call.name {
        "count" => return Ok(window.matches(part).count().into()),
        "find" | "index" => window.find(part),
        _ => window.rfind(part),
    };
    match found {
        Some(offset) => Ok((start + window[..offset].chars().count()).into()),
        None if call.name.ends_with("find") => Ok((-1).into()),
        None => fail(format!("`{part}` is not in the string")),
    }
}
