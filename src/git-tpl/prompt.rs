//! Asking questions: with menus on a terminal, else line by line from stdin.

use std::io::{BufRead, IsTerminal};

use inquire::{Confirm, MultiSelect, Password, PasswordDisplayMode, Select, Text};
use jigworks::output;
use jigworks_harness::style::{BAD, FAINT, STRONG, paint};
use jigworks_harness::{Diagnostic, Result, text};
use jigworks_template::{Choice, Consent, Prompt, Prompter, QuestionType, Value};

pub fn prompter() -> Box<dyn Prompter> {
    if !output::is_colored() {
        inquire::set_global_render_config(inquire::ui::RenderConfig::empty());
    }
    if std::io::stdin().is_terminal() {
        Box::new(Menus)
    } else {
        Box::new(Lines)
    }
}

fn cancelled() -> Diagnostic {
    Diagnostic::error("tpl::eval::cancelled", "cancelled; nothing was written")
}

/// Reads text until it is a value of the question's type. An empty line takes the prefill.
fn ask_typed(
    prompt: &Prompt<'_>,
    read: impl Fn(&str, Option<&str>, Option<&Value>) -> Result<String>,
) -> Result<Value> {
    let question = prompt.question;
    if question.kind == QuestionType::List {
        return ask_items(prompt, read);
    }
    loop {
        let line = read(&question.prompt, question.help.as_deref(), prompt.prefill)?;
        match prompt
            .prefill
            .filter(|_| line.is_empty())
            .map_or_else(|| question.parse(&line), |value| Ok(value.clone()))
        {
            Ok(value) => return Ok(value),
            Err(problem) if std::io::stdin().is_terminal() => show_problem(&problem),
            Err(problem) => return Err(problem),
        }
    }
}

fn ask_items(
    prompt: &Prompt<'_>,
    read: impl Fn(&str, Option<&str>, Option<&Value>) -> Result<String>,
) -> Result<Value> {
    let prefills = prompt.prefill.and_then(Value::as_array).unwrap_or_default();
    let mut items = Vec::new();
    prompt
        .question
        .help
        .iter()
        .for_each(|help| output::say(paint(FAINT, help)));
    for index in 0.. {
        let prefill = prefills.get(index);
        let help = if prefill.is_some() {
            "Enter keeps this item, and `-` drops it"
        } else {
            "an empty line ends the list"
        };
        match (
            read(
                &format!("{}, item {}", prompt.question.prompt, index + 1),
                Some(help),
                prefill,
            )?
            .trim(),
            prefill,
        ) {
            ("", None) => break,
            ("", Some(item)) => items.push(item.clone()),
            ("-", Some(_)) => {}
            (line, _) => items.push(line.into()),
        }
    }
    Ok(Value::Array(items))
}

fn show_problem(problem: &Diagnostic) {
    output::say(paint(
        BAD,
        format!(
            "{}: {}",
            problem.message,
            problem.help.as_deref().unwrap_or("try again")
        ),
    ));
}

struct Menus;

impl Menus {
    fn text(
        prompt: &str,
        help: Option<&str>,
        prefill: Option<&Value>,
        is_secret: bool,
    ) -> Result<String> {
        let (prompt, help) = (text::printable(prompt), help.map(text::printable));
        let prefill = prefill.map(|value| text::printable(&value.to_string()).into_owned());
        let answer = if is_secret {
            let field = Password::new(&prompt)
                .without_confirmation()
                .with_display_mode(PasswordDisplayMode::Hidden);
            Password {
                help_message: help.as_deref(),
                ..field
            }
            .prompt()
        } else {
            let echo = |typed: &str| {
                if typed.is_empty() {
                    prefill.clone().unwrap_or_default()
                } else {
                    typed.to_owned()
                }
            };
            Text {
                help_message: help.as_deref(),
                placeholder: prefill.as_deref(),
                formatter: &echo,
                ..Text::new(&prompt)
            }
            .prompt()
        };
        answer.map_err(|_| cancelled())
    }
}

impl Prompter for Menus {
    fn introduce(&self, words: &str) {
        output::say(text::printable(words.trim_end()));
    }

    fn ask(&self, prompt: &Prompt<'_>) -> Result<Value> {
        prompt.problem.inspect(|problem| show_problem(problem));
        let question = prompt.question;
        let (title, help) = (
            text::printable(&question.prompt),
            question.help.as_deref().map(text::printable),
        );
        let label = |choice: &Choice| {
            let help = choice
                .help
                .as_ref()
                .map_or_default(|help| format!(" ({help})"));
            text::printable(&format!("{}{help}", choice.label())).into_owned()
        };
        let labels = prompt.choices.iter().map(label).collect();
        let prefills = prompt.prefill.map_or(&[][..], |value| {
            value.as_array().unwrap_or(std::slice::from_ref(value))
        });
        let is_prefilled = |index: &usize| {
            prefills
                .iter()
                .any(|value| value.as_str() == Some(&prompt.choices[*index].value))
        };
        let prefilled: Vec<_> = (0..prompt.choices.len()).filter(is_prefilled).collect();
        let value_at = |index: usize| Value::from(prompt.choices[index].value.as_str());
        let answer = match question.kind {
            QuestionType::Boolean if !question.secret => {
                let default = prompt.prefill.map(Value::is_true);
                Confirm {
                    help_message: help.as_deref(),
                    default,
                    ..Confirm::new(&title)
                }
                .prompt()
                .map(Value::from)
            }
            QuestionType::Choice if !question.secret => {
                let mut menu = Select::new(&title, labels)
                    .with_starting_cursor(prefilled.first().copied().unwrap_or(0));
                menu.help_message = help.as_deref().or(menu.help_message);
                menu.raw_prompt().map(|picked| value_at(picked.index))
            }
            QuestionType::MultiChoice if !question.secret => {
                let mut menu = MultiSelect::new(&title, labels).with_default(&prefilled);
                menu.help_message = help.as_deref().or(menu.help_message);
                menu.raw_prompt().map(|picked| {
                    Value::Array(picked.iter().map(|item| value_at(item.index)).collect())
                })
            }
            _ => {
                return ask_typed(prompt, |title, help, prefill| {
                    Self::text(title, help, prefill, question.secret)
                });
            }
        };
        answer.map_err(|_| cancelled())
    }

    fn consent(&self, what: &str) -> Result<Consent> {
        let title = format!("Fetch {}?", text::printable(what));
        let picked = Select::new(&title, vec!["allow", "skip", "abort"])
            .with_starting_cursor(1)
            .raw_prompt();
        Ok(picked.map_or(Consent::Abort, |picked| {
            [Consent::Allow, Consent::Skip, Consent::Abort][picked.index]
        }))
    }
}

struct Lines;

impl Lines {
    /// `None` at the end of the input.
    fn read(title: &str, remark: &str) -> Option<String> {
        output::say(format!("{} {}", paint(STRONG, title), paint(FAINT, remark)));
        std::io::stdin().lock().lines().next()?.ok()
    }
}

impl Prompter for Lines {
    fn introduce(&self, words: &str) {
        output::say(text::printable(words.trim_end()));
    }

    fn ask(&self, prompt: &Prompt<'_>) -> Result<Value> {
        // Nobody is there to correct it, and the next line belongs to the next question.
        if let Some(problem) = prompt.problem {
            return Err(problem.clone());
        }
        let question = prompt.question;
        let offered: Vec<_> = prompt
            .choices
            .iter()
            .map(|choice| choice.value.as_str())
            .collect();
        ask_typed(prompt, |title, _, prefill| {
            let shown = prefill
                .filter(|_| !question.secret)
                .map(|value| format!("[{value}]"));
            let remark = format!("{} {}", offered.join(" | "), shown.unwrap_or_default());
            let may_end = prompt.prefill.is_some() || question.kind == QuestionType::List;
            Self::read(title, remark.trim())
                .or(may_end.then(String::new))
                .ok_or_else(|| {
                    Diagnostic::error(
                        "tpl::eval::cancelled",
                        format!("the input ended before `{}` was answered", question.name),
                    )
                    .with_help(format!("pass `--answer {}=VALUE`", question.name))
                })
        })
    }

    fn consent(&self, what: &str) -> Result<Consent> {
        Ok(
            match Self::read(&format!("Fetch {what}?"), "allow | skip | abort [skip]")
                .as_deref()
                .map(str::trim)
            {
                Some("allow") => Consent::Allow,
                Some("abort") => Consent::Abort,
                _ => Consent::Skip,
            },
        )
    }
}
