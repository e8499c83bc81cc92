//! Users' text: reading it as people save it, finding places in it, and showing it safely.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::DeserializeOwned;

use crate::{Diagnostic, Result};

/// The text of a file that people write, without a byte-order mark and with LF line ends.
pub fn decode(code: &'static str, file: &str, bytes: &[u8]) -> Result<String> {
    let text = utf8(code, file, bytes)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// The bytes as they are, or an error at the first one that is not UTF-8.
pub fn utf8<'a>(code: &'static str, file: &str, bytes: &'a [u8]) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to();
        Diagnostic::error(code, format!("`{file}` is not UTF-8 text"))
            .at(file, &String::from_utf8_lossy(bytes), at..at + 3)
            .with_help("save the file with the encoding UTF-8")
    })
}

/// Parses TOML. An unknown key or variant gets a suggestion.
pub fn parse_toml<T: DeserializeOwned>(code: &'static str, file: &str, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let diagnostic = schema_error(code, error.message());
        match error.span() {
            Some(span) => diagnostic.at(file, text, span),
            None => diagnostic.in_file(file),
        }
    })
}

/// Parses JSON. An unknown key or variant gets a suggestion.
pub fn parse_json<T: DeserializeOwned>(code: &'static str, file: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let message = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(head, _)| head);
        let line_start: usize = (text.split_inclusive('\n'))
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let at = line_start + error.column().saturating_sub(1);
        schema_error(code, message).at(file, text, at..at + 1)
    })
}

/// Turns one of Serde's messages into a diagnostic with a remedy.
pub fn schema_error(code: &'static str, message: &str) -> Diagnostic {
    let unknown = [("unknown field `", "key"), ("unknown variant `", "value")];
    let Some((_, noun)) = unknown.iter().find(|(start, _)| message.starts_with(start)) else {
        return Diagnostic::error(code, message.trim()).with_help("correct this part of the file");
    };
    let mut names = message.split('`').skip(1).step_by(2);
    let name = names.next().unwrap_or_default();
    let known: Vec<_> = names.collect();
    Diagnostic::error(code, format!("unknown {noun} `{name}`"))
        .with_help(format!("use one of {}", quoted(&known)))
        .suggesting(name, known)
}

/// The candidate that `name` is most likely a misspelling of.
pub fn closest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let name = name.to_lowercase();
    let tolerance = name.chars().count().div_ceil(3);
    let scored = candidates.into_iter().map(|candidate| {
        let distance = strsim::osa_distance(&name, &candidate.as_ref().to_lowercase());
        (distance, candidate)
    });
    let best = scored.min_by_key(|(distance, _)| *distance)?;
    (best.0 <= tolerance).then_some(best.1)
}

/// Names in backticks, joined by commas.
pub fn quoted<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let names = names.into_iter().map(|name| format!("`{}`", name.as_ref()));
    names.collect::<Vec<_>>().join(", ")
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The line, counted from 1, that holds a byte.
pub fn line_number(source: &str, offset: usize) -> usize {
    let before = &source.as_bytes()[..offset.min(source.len())];
    memchr::memchr_iter(b'\n', before).count() + 1
}

/// The bytes of a line, counted from 1, without the space around it.
pub fn line_span(source: &str, line: usize) -> Range<usize> {
    let mut lines = source.split_inclusive('\n');
    let start: usize = lines
        .by_ref()
        .take(line.saturating_sub(1))
        .map(str::len)
        .sum();
    let text = lines.next().unwrap_or_default().trim_end();
    start + text.len() - text.trim_start().len()..start + text.len()
}

/// Spells out control characters, so that text cannot drive a terminal. Lines and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_control = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(is_control) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_control(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

/// A program's output without its colours and cursor movements.
pub fn strip_escapes(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Sample {
        strict: bool,
    }

    #[test]
    fn a_windows_file_reads_like_a_clean_one() {
        let text = decode("a::b", "f", b"\xef\xbb\xbf\r\nstrict = true\r\n").unwrap();
        assert!(parse_toml::<Sample>("a::b", "f", &text).unwrap().strict);
    }

    #[test]
    fn another_encoding_is_named_with_its_line() {
        let error = decode("a::b", "f", b"one\ncaf\xe9\n").unwrap_err();
        assert_eq!(error.to_string(), "f:2: `f` is not UTF-8 text");
    }

    #[test]
    fn an_unknown_key_gets_its_line_and_a_suggestion() {
        let toml = parse_toml::<Sample>("a::b", "f", "\nstrcit = true").unwrap_err();
        let json = parse_json::<Sample>("a::b", "f", "{\n\"strcit\": true}").unwrap_err();
        for error in [toml, json] {
            assert_eq!(error.to_string(), "f:2: unknown key `strcit`");
            assert!(
                error
                    .help
                    .as_ref()
                    .unwrap()
                    .starts_with("did you mean `strict`?")
            );
        }
    }

    #[test]
    fn a_distant_name_is_not_suggested() {
        assert_eq!(closest("docker", ["name", "port"]), None);
    }
}
