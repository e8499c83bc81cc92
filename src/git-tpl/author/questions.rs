use jigworks::Exit;
use jigworks_harness::style::{FAINT, NAME, STRONG, paint};
use jigworks_harness::{Result, text};
use jigworks_template::{
    Choice, Choices, Formula, Question, QuestionType, Reading, Request, SECRET, Template,
};
use serde_json::{Value, json};

use crate::options::{Global, SourceArgs, load};

/// List a template's questions, in the order in which they are asked
#[derive(Debug, clap::Args)]
pub struct QuestionsArgs {
    /// A folder, or the address of a repository
    #[arg(default_value = ".")]
    template: String,

    #[command(flatten)]
    source: SourceArgs,
}

impl QuestionsArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let host = global.host(false, false)?;
        let template = load(
            &Request {
                reading: Reading::Manifest,
                ..self.source.request(&self.template, &host)
            },
            &host,
        )?;
        let questions = template.questions().iter().enumerate();
        let questions: Vec<_> = questions
            .map(|(order, question)| describe(&template, question, order))
            .collect();
        global.say(paint(
            STRONG,
            format!(
                "{} has {}",
                template.name,
                text::count(questions.len(), "question")
            ),
        ));
        for question in &questions {
            show(question, global);
        }
        let data = template.data_sources().iter().map(|data| {
            json!({"name": data.name, "source": data.source.written, "kind": data.kind, "format": data.format, "sha256": data.sha256})
        });
        global.finish(json!({
            "template": {"name": template.name, "description": template.description, "root": template.root, "kind": template.kind},
            "questions": questions,
            "computed": template.computed().map(|(name, _)| name).collect::<Vec<_>>(),
            "data": data.collect::<Vec<_>>(),
        }))
    }
}

fn describe(template: &Template, question: &Question, order: usize) -> Value {
    let pattern = |is_for_items| {
        question
            .pattern
            .as_ref()
            .filter(|_| (question.kind == QuestionType::List) == is_for_items)
    };
    let default = question.default.as_ref();
    let mut value = json!({
        "name": question.name,
        "order": order,
        "type": question.kind,
        "prompt": question.prompt,
        "help": question.help,
        "default": default.map(|default| if question.secret && default.written.is_true() { SECRET.into() } else { default.written.clone() }),
        "defaultIsExpression": default.is_some_and(Formula::is_expression),
        "when": question.when.as_ref().map(|when| &when.written),
        "defaultWhenSkipped": question.default_when_skipped,
        "pattern": pattern(false).map(|pattern| pattern.regex.as_str()),
        "message": pattern(false).map(|pattern| &pattern.message),
        "itemPattern": pattern(true).map(|pattern| pattern.regex.as_str()),
        "itemMessage": pattern(true).map(|pattern| &pattern.message),
        "defaultFrom": question.default_from,
    });
    match &question.choices {
        Choices::None => {}
        Choices::Listed(choices) => value["choices"] = json!(choices),
        Choices::From(path) => value["choicesFrom"] = json!(path),
    }
    if let Some(choices) = template.fixed_choices(question) {
        let labelled = |choice: &Choice| json!({"value": choice.value, "label": choice.label(), "help": choice.help});
        value["choicesResolved"] = choices.iter().map(|choice| json!(choice.value)).collect();
        value["choicesResolvedDetails"] = choices.iter().map(labelled).collect();
    }
    if let Some(name) = question.type_name() {
        value["declaredType"] = name.into();
    }
    if question.secret {
        value["secret"] = true.into();
    }
    value
}

fn show(question: &Value, global: &Global) {
    let plain = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    global.say(format!(
        "\n{} {}",
        paint(NAME, plain(&question["name"])),
        paint(FAINT, plain(&question["type"]))
    ));
    let choices = question["choices"]
        .as_array()
        .or(question["choicesResolvedDetails"].as_array());
    let choices = choices.map(|choices| {
        choices
            .iter()
            .map(|choice| plain(&choice["value"]))
            .collect::<Vec<_>>()
            .join(", ")
    });
    let keys = [
        "prompt",
        "help",
        "default",
        "when",
        "choicesFrom",
        "pattern",
        "itemPattern",
        "defaultFrom",
    ];
    let rows = keys.into_iter().filter(|key| {
        !question[key].is_null() && (*key != "prompt" || question[key] != question["name"])
    });
    for (key, value) in rows
        .map(|key| (key, plain(&question[key])))
        .chain(choices.map(|choices| ("choices", choices)))
    {
        global.say(format!(
            "  {} {}",
            paint(FAINT, format!("{key:<11}")),
            text::printable(&value)
        ));
    }
}
