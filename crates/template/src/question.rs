//! A question, and what it accepts.

use jigworks_harness::{Diagnostic, Location, Result, text};
use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Formula, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QuestionType {
    String,
    Boolean,
    Integer,
    Choice,
    MultiChoice,
    List,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    /// What is recorded.
    pub value: String,
    /// What is shown.
    pub label: Option<String>,
    pub help: Option<String>,
}

impl Choice {
    pub fn label(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.value)
    }

    /// From a string, or a table with `value` and perhaps `label` and `help`.
    pub(crate) fn of(item: &Value) -> Option<Self> {
        let field = |key| item.get(key).and_then(Value::as_str).map(str::to_owned);
        let value = item
            .as_str()
            .map(str::to_owned)
            .or_else(|| field("value"))?;
        Some(Self {
            value,
            label: field("label"),
            help: field("help"),
        })
    }
}

#[derive(Clone, Debug, Default)]
pub enum Choices {
    #[default]
    None,
    Listed(Vec<Choice>),
    /// A dotted path into data, a computed value or an answer.
    From(String),
}

/// What a text has to match somewhere.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub regex: Regex,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Question {
    pub name: String,
    pub kind: QuestionType,
    pub prompt: String,
    pub help: Option<String>,
    pub default: Option<Formula>,
    pub when: Option<Formula>,
    pub default_when_skipped: bool,
    pub choices: Choices,
    /// Where a prompt's prefill comes from.
    pub default_from: Option<String>,
    /// For a string, or for each item of a list.
    pub pattern: Option<Pattern>,
    /// Neither shown nor recorded.
    pub secret: bool,
    pub place: Location,
    /// The template that declares it: 0 is the one asked for, 1 its parent, and so on.
    pub layer: usize,
    /// For Copier and Cookiecutter, the type in their own terms. They convert and check their answers.
    pub(crate) declared_type: Option<String>,
}

impl Question {
    /// The type that a Copier or Cookiecutter question converts its answer to.
    pub fn type_name(&self) -> Option<&str> {
        self.declared_type.as_deref()
    }

    /// Reads an answer as it is typed on the command line.
    pub fn parse(&self, typed: &str) -> Result<Value> {
        let wrong =
            |code, expected: &str| self.refusal(code, &typed.into(), &format!("is not {expected}"));
        match self.kind {
            QuestionType::String | QuestionType::Choice => Ok(typed.into()),
            QuestionType::Boolean => match &*typed.trim().to_ascii_lowercase() {
                "true" | "yes" | "y" | "1" | "on" => Ok(true.into()),
                "false" | "no" | "n" | "0" | "off" => Ok(false.into()),
                _ => Err(wrong(WRONG_TYPE, "a boolean").with_help("answer `true` or `false`")),
            },
            QuestionType::Integer => (typed.trim().parse().map(Value::Integer)).map_err(|_| {
                wrong(WRONG_TYPE, "an integer").with_help("answer with decimal digits")
            }),
            QuestionType::MultiChoice => {
                let items = typed
                    .split(',')
                    .map(str::trim)
                    .filter(|item| !item.is_empty());
                Ok(Value::Array(items.map(Value::from).collect()))
            }
            QuestionType::List => match serde_json::from_str::<Vec<String>>(typed) {
                Ok(items) => Ok(Value::Array(items.into_iter().map(Value::from).collect())),
                Err(_) => Err(wrong(INVALID_LIST, "a JSON array of strings")
                    .with_help(r#"write it as '["a", "b"]'"#)),
            },
        }
    }

    pub fn check_type(&self, value: &Value) -> Result<()> {
        let expected = match (self.kind, value) {
            (QuestionType::String | QuestionType::Choice, Value::String(_))
            | (QuestionType::Boolean, Value::Bool(_))
            | (QuestionType::Integer, Value::Integer(_))
            | (QuestionType::MultiChoice | QuestionType::List, Value::Array(_)) => return Ok(()),
            (QuestionType::String | QuestionType::Choice, _) => "a string",
            (QuestionType::Boolean, _) => "a boolean",
            (QuestionType::Integer, _) => "an integer",
            (QuestionType::MultiChoice | QuestionType::List, _) => "an array",
        };
        let problem = format!("is {}, not {expected}", value.type_name());
        Err(self
            .refusal(WRONG_TYPE, value, &problem)
            .with_help(format!("give {expected}: values are never converted")))
    }

    /// Checks the type, then the choices and the pattern.
    pub fn check(&self, value: &Value, choices: &[Choice]) -> Result<()> {
        self.check_type(value)?;
        for item in value.as_array().unwrap_or(std::slice::from_ref(value)) {
            let text = item.as_str();
            let offered = || choices.iter().map(|choice| choice.value.as_str());
            match self.kind {
                QuestionType::Choice | QuestionType::MultiChoice
                    if !offered().any(|offer| Some(offer) == text) =>
                {
                    return Err(self
                        .refusal(INVALID_CHOICE, item, "is not offered")
                        .with_help(format!("choose from {}", text::quoted(offered())))
                        .suggesting(text.filter(|_| !self.secret).unwrap_or_default(), offered()));
                }
                QuestionType::List if text.is_none_or(|text| text.trim().is_empty()) => {
                    let error = self.refusal(INVALID_LIST, item, "cannot be an item");
                    return Err(
                        error.with_help("every item of a list is a string that is not blank")
                    );
                }
                _ => {}
            }
            if let Some((pattern, text)) = self.pattern.as_ref().zip(text)
                && !pattern.regex.is_match(text)
            {
                let error = self.refusal("tpl::eval::pattern_mismatch", item, "is not accepted");
                return Err(error.with_help(&pattern.message));
            }
        }
        Ok(())
    }

    pub(crate) fn refusal(&self, code: &'static str, value: &Value, problem: &str) -> Diagnostic {
        let shown = if self.secret {
            "the value".to_owned()
        } else {
            format!("`{value}`")
        };
        Diagnostic::error(
            code,
            format!("{shown} for the question `{}` {problem}", self.name),
        )
        .located(self.place.clone())
    }
}

pub(crate) const INVALID_CHOICE: &str = "tpl::eval::invalid_choice";
pub(crate) const WRONG_TYPE: &str = "tpl::eval::wrong_type";
const INVALID_LIST: &str = "tpl::eval::invalid_list";
