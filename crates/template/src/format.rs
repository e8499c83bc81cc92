//! The three formats of data, answers and cases.

use jigworks_harness::{Diagnostic, Result, text};
use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Toml,
    Json,
    /// Version 1.2: `no` is a string and `<<` is a plain key.
    Yaml,
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            "toml" => Some(Self::Toml),
            "json" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }

    /// By a path's extension, in any letter case.
    pub fn of(path: &str) -> Option<Self> {
        Self::named(path.rsplit_once('.')?.1)
    }

    pub fn parse<T: DeserializeOwned>(
        self,
        code: &'static str,
        file: &str,
        bytes: &[u8],
    ) -> Result<T> {
        let text = text::decode(code, file, bytes)?;
        match self {
            Self::Toml => text::parse_toml(code, file, &text),
            Self::Json => text::parse_json(code, file, &text),
            Self::Yaml => parse_yaml(&text).map_err(|error| yaml_error(code, file, &text, &error)),
        }
    }
}

fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, serde_saphyr::Error> {
    let mut options = serde_saphyr::Options::default();
    options.strict_booleans = true;
    options.merge_keys = serde_saphyr::MergeKeyPolicy::AsOrdinary;
    options.with_snippet = false;
    options.allow_numeric_underscores = false;
    serde_saphyr::from_str_with_options(&without_leading_zeros(text), options)
}

/// In YAML 1.2 a plain `0755` is the integer 755, which the library would read as a float.
fn without_leading_zeros(text: &str) -> String {
    let mut characters: Vec<_> = text.chars().map(Some).collect();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let Event::Scalar {
            value: scalar,
            style: ScalarStyle::Plain { .. },
            tag: None,
            ..
        } = event
        else {
            continue;
        };
        let digits = scalar.trim_start_matches(['-', '+']);
        if digits.len() > 1 && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            let zeros = digits.len() - digits.trim_start_matches('0').len().max(1);
            characters[span.start.index() + scalar.len() - digits.len()..][..zeros].fill(None);
        }
    }
    characters.into_iter().flatten().collect()
}

fn yaml_error(
    code: &'static str,
    file: &str,
    source: &str,
    error: &serde_saphyr::Error,
) -> Diagnostic {
    let message = error.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(head, _)| head);
    let diagnostic = text::schema_error(code, message);
    match error
        .location()
        .and_then(|place| usize::try_from(place.line()).ok())
    {
        Some(line) => diagnostic.at_line(file, source, line),
        None => diagnostic.in_file(file),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    fn read(format: Format, text: &str) -> Result<String> {
        format
            .parse::<Value>("a::b", "f", text.as_bytes())
            .map(|value| value.to_string())
    }

    #[test]
    fn yaml_is_version_1_2() {
        let text = "\u{feff}a: no\r\nb: !tag x\r\n<<: {c: 1}\r\n1: ~\r\n";
        assert_eq!(
            read(Format::Yaml, text).unwrap(),
            r#"{"a":"no","b":"x","<<":{"c":1},"1":null}"#
        );
        assert_eq!(
            read(Format::Yaml, "[é, -00, 0755, '0755', 1.0]").unwrap(),
            r#"["é",0,755,"0755",1.0]"#
        );
        assert_eq!(
            read(Format::Yaml, "a: 1\na: 2\n")
                .unwrap_err()
                .origin()
                .unwrap()
                .line,
            Some(2)
        );
        assert!(read(Format::Yaml, "a: 1\n---\nb: 2\n").is_err());
    }

    #[test]
    fn a_toml_date_is_a_string() {
        assert_eq!(
            read(Format::Toml, "a = 2020-01-02").unwrap(),
            r#"{"a":"2020-01-02"}"#
        );
    }
}
