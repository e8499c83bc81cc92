use jigworks::{Exit, output};
use jigworks_harness::style::{FAINT, NAME, STRONG, paint};
use jigworks_harness::{Result, text};
use jigworks_template::{Answers, Context, Request, SECRET, Template};
use serde_json::{Map, json};

use crate::options::{AnswerArgs, Global, HookArgs, SourceArgs, load, warn_of_ignored_answers};

/// Show the values that a template's Jinja sees
#[derive(Debug, clap::Args)]
pub struct ContextArgs {
    /// A folder, or the address of a repository
    #[arg(default_value = ".")]
    template: String,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    answers: AnswerArgs,

    /// Let the template use the network and run its hooks
    #[arg(long)]
    trust: bool,

    #[command(flatten)]
    hooks: HookArgs,

    /// Print the value of one expression, such as '{{ name | upper }}'
    #[arg(long, value_name = "EXPR")]
    eval: Option<String>,
}

impl ContextArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let inputs = self.answers.inputs()?;
        let host = global.host(self.trust, inputs.interactive)?;
        let request = Request {
            hooks: self.hooks.hooks(),
            ..self.source.request(&self.template, &host)
        };
        let template = load(&request, &host)?;
        global.warn_of_ignored_files(&template)?;
        let context = template.answer(&inputs)?;
        warn_of_ignored_answers(&context);
        // Rendering reads the data that files use. Hooks change no value, so they need not run.
        if !template.runs_code() {
            context.render()?;
        }
        match self.eval {
            Some(expression) => evaluate(&context, &expression, global),
            None => show(&context, global),
        }
    }
}

fn evaluate(context: &Context, expression: &str, global: &Global) -> Result<Exit> {
    let value = context.evaluate(expression)?;
    if !global.json {
        output::json(&json!(value))?;
    }
    global.say(paint(FAINT, value.type_name()));
    global.finish(json!({"expression": expression, "type": value.type_name(), "value": value}))
}

fn show(context: &Context, global: &Global) -> Result<Exit> {
    let secret_names = context.secret_names();
    let shown = |mut values: Answers| {
        values
            .iter_mut()
            .filter(|(name, _)| secret_names.contains(*name))
            .for_each(|(_, value)| *value = SECRET.into());
        values
    };
    let [answers, computed, skipped] = [
        context.answers().clone(),
        context.computed()?,
        context.skipped_defaults().clone(),
    ]
    .map(shown);
    let data = context.data();
    let sections = [
        ("Answers", &answers),
        ("Computed", &computed),
        ("Defaults of skipped questions", &skipped),
        ("Data", &data),
    ];
    for (title, values) in sections
        .into_iter()
        .filter(|(_, values)| !values.is_empty())
    {
        global.say(paint(STRONG, title));
        for (name, value) in values {
            global.say(format!(
                "  {} = {}",
                paint(NAME, name),
                text::printable(&json!(value).to_string())
            ));
        }
    }
    let flat: std::collections::BTreeMap<_, _> =
        answers.iter().chain(&computed).chain(&skipped).collect();
    global.finish(json!({
        "answers": answers,
        "computed": computed,
        "gatedDefaults": skipped,
        "data": data,
        "template": context.about(),
        "flat": flat,
        "extends": inheritance(context.template()),
    }))
}

fn inheritance(template: &Template) -> serde_json::Value {
    let inherited = |entries: Vec<(&String, usize)>| -> Map<_, _> {
        entries
            .into_iter()
            .filter_map(|(name, layer)| Some((name.clone(), json!(layer.checked_sub(1)?))))
            .collect()
    };
    let chain = template
        .parents()
        .iter()
        .map(|parent| json!({"source": parent.address, "revision": parent.revision.commit}));
    json!({
        "chain": chain.collect::<Vec<_>>(),
        "questions": inherited(template.questions().iter().map(|question| (&question.name, question.layer)).collect()),
        "data": inherited(template.data_sources().iter().map(|data| (&data.name, data.layer)).collect()),
    })
}
