//! Strings and their methods.

use super::value::{Shape, Value};
use super::{Arguments, Machine, Outcome};

impl Machine<'_> {
    pub(super) fn concatenate(&mut self, pieces: &[Value], separator: &str) -> Outcome {
        let mut texts = Vec::with_capacity(pieces.len());
        for piece in pieces {
            let Some(text) = piece.display() else {
                return Ok(Value::Unknown(self.doubt_about(piece).site));
            };
            self.spend((text.len() + separator.len()) / 16)?;
            texts.push(text);
        }
        Ok(Value::text(texts.join(separator)))
    }

    pub(super) fn text_method(&mut self, text: &str, name: &str, arguments: &Arguments) -> Outcome {
        self.spend(text.len() / 16)?;
        let first = arguments.positional.first();
        let value = match (name, first) {
            ("join", Some(pieces)) => match self.exact_members(pieces)? {
                Some(pieces) => Some(self.concatenate(&pieces, text)?),
                None => None,
            },
            ("format", _) => match fields(text, arguments) {
                Some(pieces) => Some(self.concatenate(&pieces, "")?),
                None => None,
            },
            ("startswith" | "endswith", Some(affix)) if arguments.positional.len() == 1 => {
                let affixes = match affix {
                    Value::Str(_) => Some(vec![affix.clone()]),
                    _ => self.exact_members(affix)?,
                };
                affixes
                    .and_then(|affixes| {
                        affixes.iter().try_fold(false, |found, affix| {
                            let affix = affix.as_str()?;
                            Some(
                                found
                                    || if name == "startswith" {
                                        text.starts_with(affix)
                                    } else {
                                        text.ends_with(affix)
                                    },
                            )
                        })
                    })
                    .map(Value::Bool)
            }
            ("zfill", Some(Value::Int(width @ 0..100))) if !text.starts_with(['+', '-']) => {
                usize::try_from(*width)
                    .ok()
                    .map(|width| Value::text(format!("{text:0>width$}")))
            }
            ("split" | "rsplit" | "splitlines" | "partition" | "rpartition", _) => {
                split(text, name, arguments)
                    .map(|parts| self.sequence(Shape::List, parts.into_iter().map(Value::text)))
            }
            _ => {
                let texts: Option<Vec<&str>> =
                    arguments.positional.iter().map(Value::as_str).collect();
                if let Some([old, new]) = texts.as_deref() {
                    self.spend(text.matches(old).count().saturating_mul(new.len()) / 16)?;
                }
                texts.and_then(|texts| transform(text, name, &texts))
            }
        };
        Ok(self.or_unknown(value))
    }
}

fn transform(text: &str, name: &str, arguments: &[&str]) -> Option<Value> {
    let strips = |letter: char| {
        arguments
            .first()
            .map_or(letter.is_whitespace(), |set| set.contains(letter))
    };
    let all = |test: fn(char) -> bool| Value::Bool(!text.is_empty() && text.chars().all(test));
    Some(match (name, arguments) {
        ("lower" | "casefold", []) => Value::text(text.to_lowercase()),
        ("upper", []) => Value::text(text.to_uppercase()),
        ("title", []) => Value::text(
            text.split_inclusive(|letter: char| !letter.is_alphabetic())
                .map(capitalize)
                .collect::<String>(),
        ),
        ("capitalize", []) => Value::text(capitalize(text)),
        ("strip", _) => Value::text(text.trim_matches(strips)),
        ("lstrip", _) => Value::text(text.trim_start_matches(strips)),
        ("rstrip", _) => Value::text(text.trim_end_matches(strips)),
        ("replace", [old, new]) => Value::text(text.replace(old, new)),
        ("removeprefix", [prefix]) => Value::text(text.strip_prefix(prefix).unwrap_or(text)),
        ("removesuffix", [suffix]) => Value::text(text.strip_suffix(suffix).unwrap_or(text)),
        ("isdigit", []) => all(|letter| letter.is_ascii_digit()),
        ("isalpha", []) => all(char::is_alphabetic),
        ("isalnum", []) => all(char::is_alphanumeric),
        ("isupper", []) => Value::Bool(
            text.chars().any(char::is_uppercase) && !text.chars().any(char::is_lowercase),
        ),
        ("islower", []) => Value::Bool(
            text.chars().any(char::is_lowercase) && !text.chars().any(char::is_uppercase),
        ),
        _ => return None,
    })
}

fn capitalize(word: &str) -> String {
    let mut letters = word.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters.flat_map(char::to_lowercase)).collect()
}

fn split<'t>(text: &'t str, name: &str, arguments: &'t Arguments) -> Option<Vec<&'t str>> {
    let limit = match arguments.get(1, "maxsplit") {
        Some(Value::Int(limit)) => usize::try_from(*limit).map_or(usize::MAX, |limit| limit + 1),
        Some(_) => return None,
        None => usize::MAX,
    };
    let Some(separator) = arguments.get(0, "sep") else {
        return match name {
            "splitlines" => Some(text.lines().collect()),
            _ => (limit == usize::MAX).then(|| text.split_whitespace().collect()),
        };
    };
    let separator = separator.as_str()?;
    Some(match name {
        "split" => text.splitn(limit, separator).collect(),
        "rsplit" => {
            let mut parts: Vec<_> = text.rsplitn(limit, separator).collect();
            parts.reverse();
            parts
        }
        "partition" => text
            .split_once(separator)
            .map_or(vec![text, "", ""], |(head, tail)| {
                vec![head, separator, tail]
            }),
        _ => text
            .rsplit_once(separator)
            .map_or(vec!["", "", text], |(head, tail)| {
                vec![head, separator, tail]
            }),
    })
}

/// A value under a format specification; only plain and zero-padded forms are known.
pub(super) fn formatted(value: &Value, specification: &str) -> Option<Value> {
    match (value, specification.trim_end_matches(['d', 's'])) {
        (Value::Str(_) | Value::Int(_), "") => Some(value.clone()),
        _ if specification.is_empty() => Some(value.clone()),
        (Value::Int(number), width) if width.starts_with('0') => {
            let width = usize::from(width.parse::<u8>().ok()?);
            Some(Value::text(format!("{number:0width$}")))
        }
        _ => None,
    }
}

/// The pieces of `template.format(...)`.
fn fields(mut template: &str, arguments: &Arguments) -> Option<Vec<Value>> {
    if template.contains("{{") || template.contains("}}") {
        return None;
    }
    let (mut pieces, mut next) = (Vec::new(), 0);
    while let Some((literal, rest)) = template.split_once('{') {
        let (field, rest) = rest.split_once('}')?;
        let (name, specification) = field.split_once(':').unwrap_or((field, ""));
        let value = if name.is_empty() {
            next += 1;
            arguments.positional.get(next - 1)
        } else {
            arguments.get(name.parse().unwrap_or(usize::MAX), name)
        };
        pieces.extend([Value::text(literal), formatted(value?, specification)?]);
        template = rest;
    }
    pieces.push(Value::text(template));
    Some(pieces)
}

/// `template % values`, for `%s` and `%d`.
pub(super) fn percent(template: &str, values: &[Value]) -> Option<String> {
    let mut parts = template.split('%');
    let mut text = parts.next()?.to_owned();
    let mut values = values.iter();
    for part in parts {
        let literal = part.strip_prefix(['s', 'd'])?;
        text.push_str(&values.next()?.display()?);
        text.push_str(literal);
    }
    Some(text)
}
