//! Python's `json` module.

use std::fmt::Write;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::call::Argument;
use super::{Result, check_size, deeper, fail, object, print};

pub(super) struct Style {
    pub indent: Option<String>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    pub separators: (String, String),
}

impl Style {
    /// `default` stands for an absent argument, but not for `None`.
    pub fn new(indent: Argument<'_>, default: Option<usize>, sort_keys: bool) -> Result<Self> {
        let indent = match indent.value {
            None => default.map(|width| " ".repeat(width)),
            Some(value) if value.is_none() => None,
            Some(value) => Some(value.as_str().map_or_else(
                || indent.size().map(|width| " ".repeat(width)),
                |text| Ok(text.to_owned()),
            )?),
        };
        let comma = if indent.is_some() { "," } else { ", " };
        Ok(Self {
            indent,
            sort_keys,
            ensure_ascii: true,
            separators: (comma.into(), ": ".into()),
        })
    }

    pub fn dump(&self, value: &Value) -> Result<String> {
        let mut output = String::new();
        self.write(value, 0, &mut output).map(|()| output)
    }

    fn write(&self, value: &Value, depth: usize, output: &mut String) -> Result<()> {
        check_size(output.len())?;
        let brackets = match (value.kind(), value.as_str()) {
            (ValueKind::Map, _) => ['{', '}'],
            (ValueKind::Seq, _) => ['[', ']'],
            (_, Some(text)) => {
                self.string(text, output);
                return Ok(());
            }
            // Copier's paths.
            (ValueKind::Plain, _) => {
                self.string(&value.to_string(), output);
                return Ok(());
            }
            _ => return scalar(value).map(|text| output.push_str(&text)),
        };
        let new_line = |depth, output: &mut String| {
            output.extend(
                self.indent
                    .iter()
                    .map(|indent| format!("\n{}", indent.repeat(depth))),
            );
        };
        let members = print::members(value, self.sort_keys)?;
        output.push(brackets[0]);
        for (index, (key, item)) in members.iter().enumerate() {
            output.push_str(if index > 0 { &self.separators.0 } else { "" });
            new_line(depth + 1, output);
            if let Some(key) = key {
                self.string(
                    &key.as_str()
                        .map_or_else(|| scalar(key), |text| Ok(text.to_owned()))?,
                    output,
                );
                output.push_str(&self.separators.1);
            }
            self.write(item, deeper(depth)?, output)?;
        }
        if !members.is_empty() {
            new_line(depth, output);
        }
        output.push(brackets[1]);
        Ok(())
    }

    fn string(&self, text: &str, output: &mut String) {
        for letter in serde_json::Value::from(text).to_string().chars() {
            if self.ensure_ascii && letter > '~' {
                for unit in letter.encode_utf16(&mut [0; 2]) {
                    let _ = write!(output, "\\u{unit:04x}");
                }
            } else {
                output.push(letter);
            }
        }
    }
}

fn scalar(value: &Value) -> Result<String> {
    match value.kind() {
        ValueKind::None => Ok("null".to_owned()),
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::Number => Ok(print::text(value)?
            .replace("inf", "Infinity")
            .replace("nan", "NaN")),
        _ => fail(format!(
            "a {} cannot be written as JSON",
            print::type_name(value)
        )),
    }
}

pub fn load(text: &str) -> Result {
    fn convert(value: serde_json::Value) -> Value {
        match value {
            serde_json::Value::Null => ().into(),
            serde_json::Value::Bool(value) => value.into(),
            serde_json::Value::Number(number) => number
                .as_i128()
                .map_or_else(|| number.as_f64().into(), super::operators::whole),
            serde_json::Value::String(text) => text.into(),
            serde_json::Value::Array(items) => object::list(items.into_iter().map(convert)),
            serde_json::Value::Object(pairs) => {
                object::dict(pairs.into_iter().map(|(key, value)| (key, convert(value))))
            }
        }
    }
    serde_json::from_str(text).map_or_else(
        |error| fail(format!("this is not JSON: {error}")),
        |value| Ok(convert(value)),
    )
}
