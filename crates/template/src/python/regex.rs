//! Python's `re`, as far as filters reach it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use fancy_regex::Regex;
use minijinja::{Error, ErrorKind, State, Value};

use super::call::{Argument, Call};
use super::object::{list, locked, tuple};
use super::{Result, check_count, check_size, fail, print, unsupported};

/// The text of each group of one match, the whole match first, and where that starts.
struct Found<'a> {
    start: usize,
    groups: Vec<Option<&'a str>>,
}

enum Compiled {
    /// Far quicker to compile, and the same on ASCII text.
    Light(regex_lite::Regex),
    Full(Regex),
}

pub(super) struct Pattern(Arc<Compiled>);

fn invalid(error: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidOperation,
        format!("in a regular expression: {error}"),
    )
}

/// Rewrites what Rust's syntax reads differently. `$` also matches before a final line end.
fn translate(pattern: &str, ends_in_newline: bool) -> String {
    let mut output = String::new();
    let mut letters = pattern.chars().peekable();
    let mut class_start = None;
    while let Some(letter) = letters.next() {
        match (letter, class_start) {
            ('\\', _) => match letters.next() {
                Some('Z') => output.push_str(r"\z"),
                Some('b') if class_start.is_some() => output.push_str(r"\x08"),
                Some(next) if matches!(next, '<' | '>') || !next.is_ascii() => output.push(next),
                next => output.extend(std::iter::once('\\').chain(next)),
            },
            ('[', None) => {
                output.push('[');
                output.extend(letters.next_if_eq(&'^'));
                class_start = Some(output.len());
            }
            (']', Some(start)) if output.len() > start => {
                output.push(']');
                class_start = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => output.extend(['\\', letter]),
            // After a class such as `\w`, and beside another, a dash is only a dash.
            ('-', Some(_))
                if [r"\w", r"\d", r"\s", "-"]
                    .iter()
                    .any(|end| output.ends_with(end)) =>
            {
                output.push_str(r"\-");
            }
            ('$', None) if ends_in_newline => output.push_str(r"(?:$|(?=\n\z))"),
            ('{', None) => {
                let inside: String = letters
                    .clone()
                    .take_while(|&letter| letter != '}')
                    .collect();
                let repeats = !inside.is_empty()
                    && inside
                        .chars()
                        .all(|letter| letter.is_ascii_digit() || letter == ',');
                output.push_str(if !repeats {
                    r"\{"
                } else if inside.starts_with(',') {
                    "{0"
                } else {
                    "{"
                });
            }
            _ => output.push(letter),
        }
    }
    output
}

impl Pattern {
    /// A pattern for use on this text.
    pub fn new(pattern: &str, text: &str) -> Result<Self> {
        type Cache = Mutex<HashMap<(String, bool), Arc<Compiled>>>;
        static CACHE: LazyLock<Cache> = LazyLock::new(Mutex::default);
        let key = (translate(pattern, text.ends_with('\n')), text.is_ascii());
        if let Some(known) = locked(&CACHE).get(&key) {
            return Ok(Self(Arc::clone(known)));
        }
        let light = key.1.then(|| regex_lite::Regex::new(&key.0).ok()).flatten();
        let compiled = Arc::new(match light {
            Some(light) => Compiled::Light(light),
            None => Compiled::Full(Regex::new(&key.0).map_err(invalid)?),
        });
        locked(&CACHE).insert(key, Arc::clone(&compiled));
        Ok(Self(compiled))
    }

    fn with_flags(
        pattern: Argument<'_>,
        text: &str,
        ignore_case: Argument<'_>,
        multiline: bool,
    ) -> Result<Self> {
        let flags = [(ignore_case.flag(false), "(?i)"), (multiline, "(?m)")];
        let flags: String = flags
            .iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, flag)| *flag)
            .collect();
        Self::new(&(flags + pattern.string()?), text)
    }

    fn find<'a>(&self, text: &'a str, from: usize) -> Result<Option<Found<'a>>> {
        let ranges: Vec<_> = match &*self.0 {
            Compiled::Light(regex) => regex
                .captures_at(text, from)
                .iter()
                .flat_map(|found| found.iter().map(|group| Some(group?.range())))
                .collect(),
            Compiled::Full(regex) => {
                let found = regex.captures_from_pos(text, from).map_err(invalid)?;
                found
                    .iter()
                    .flat_map(|found| found.iter().map(|group| Some(group?.range())))
                    .collect()
            }
        };
        let start = ranges.first().cloned().flatten().map(|range| range.start);
        Ok(start.map(|start| Found {
            start,
            groups: ranges
                .into_iter()
                .map(|range| Some(&text[range?]))
                .collect(),
        }))
    }

    /// Unlike Rust's own iterator, this finds an empty match right after another match.
    fn find_all<'a>(&self, text: &'a str) -> Result<Vec<Found<'a>>> {
        let (mut all, mut from) = (Vec::new(), 0);
        while let Some(found) = self.find(text, from)? {
            let (start, length) = (found.start, found.groups[0].map_or(0, str::len));
            all.push(found);
            check_count(all.len())?;
            from = match text[start..].chars().next() {
                _ if length > 0 => start + length,
                Some(next) => start + next.len_utf8(),
                None => break,
            };
        }
        Ok(all)
    }

    /// A group by its number or its name.
    fn group<'a>(&self, found: &Found<'a>, name: &str) -> Result<Option<&'a str>> {
        let index = name.parse().ok().or_else(|| match &*self.0 {
            Compiled::Light(regex) => regex.capture_names().position(|group| group == Some(name)),
            Compiled::Full(regex) => regex.capture_names().position(|group| group == Some(name)),
        });
        index
            .and_then(|index| found.groups.get(index).copied())
            .ok_or_else(|| invalid(format!("there is no group `{name}`")))
    }

    pub fn substitute(&self, text: &str, replacement: &str) -> Result<String> {
        let (mut output, mut copied) = (String::new(), 0);
        for found in self.find_all(text)? {
            check_size(output.len())?;
            output.push_str(&text[copied..found.start]);
            copied = found.start + found.groups[0].map_or(0, str::len);
            let mut rest = replacement;
            while let Some((before, after)) = rest.split_once('\\') {
                output.push_str(before);
                if let Some((name, after)) = reference(after) {
                    output.push_str(self.group(&found, name)?.unwrap_or_default());
                    rest = after;
                    continue;
                }
                let mut letters = after.chars();
                match letters
                    .next()
                    .map(|letter| (letter, "abfnrtv\\".find(letter)))
                {
                    Some((_, Some(index))) => {
                        output.push(b"\x07\x08\x0c\n\r\t\x0b\\"[index].into());
                    }
                    Some((letter, None)) if !letter.is_ascii_alphanumeric() => {
                        output.extend(['\\', letter]);
                    }
                    _ => {
                        return unsupported(format_args!(
                            "the escape in the replacement `{replacement}`"
                        ));
                    }
                }
                rest = letters.as_str();
            }
            output.push_str(rest);
        }
        Ok(output + &text[copied..])
    }
}

/// The group that `1` or `g<name>` names after a backslash, and what follows.
fn reference(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take(2).take_while(u8::is_ascii_digit).count();
    if digits > 0 && !text.starts_with('0') {
        return Some(text.split_at(digits));
    }
    text.strip_prefix("g<")?.split_once('>')
}

pub(super) fn replace(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [pattern, replacement, ignore_case] =
        call.bind(["pattern", "replacement", "ignorecase"])?;
    let text = print::text(value)?;
    Pattern::with_flags(pattern, &text, ignore_case, false)?
        .substitute(&text, replacement.string_or("")?)
        .map(Value::from)
}

pub(super) fn search(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let (first, wanted) = call.positional.split_at(call.positional.len().min(1));
    let call = Call {
        name: call.name,
        positional: first,
        named: call.named.clone(),
    };
    let [pattern, ignore_case, multiline] = call.bind(["regex", "ignorecase", "multiline"])?;
    let text = call.string(value)?;
    let pattern = Pattern::with_flags(pattern, text, ignore_case, multiline.flag(false))?;
    let Some(found) = pattern.find(text, 0)? else {
        return Ok(().into());
    };
    let group = |name: &Value| match name
        .as_str()
        .and_then(|name| reference(name.strip_prefix('\\')?))
    {
        Some((name, _)) => pattern.group(&found, name),
        None => fail(format!("`{name}` names no group")),
    };
    if wanted.is_empty() {
        Ok(found.groups[0].into())
    } else {
        wanted
            .iter()
            .map(group)
            .collect::<Result<Vec<_>>>()
            .map(list)
    }
}

pub(super) fn find_all(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [pattern, multiline, ignore_case] = call.bind(["regex", "multiline", "ignorecase"])?;
    let text = call.string(value)?;
    let all =
        Pattern::with_flags(pattern, text, ignore_case, multiline.flag(false))?.find_all(text)?;
    Ok(list(all.iter().map(|found| match &found.groups[..] {
        [only] | [_, only] => only.unwrap_or_default().into(),
        groups => tuple(groups[1..].iter().map(|group| group.unwrap_or_default())),
    })))
}

pub(super) fn escape(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let special = match call.one("re_type")?.string_or("python")? {
        "python" => "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c",
        "posix_basic" => "].[^$*\\",
        other => return unsupported(format_args!("the kind of pattern `{other}`")),
    };
    let escape = |letter| {
        special
            .contains(letter)
            .then_some('\\')
            .into_iter()
            .chain([letter])
    };
    Ok(call
        .string(value)?
        .chars()
        .flat_map(escape)
        .collect::<String>()
        .into())
}
