//! The front end for `cookiecutter.json`.

mod files;
mod hooks;
mod variables;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jigworks_harness::{Diagnostic, Location, Result, text};

use crate::foreign::{self, Engines, Loading, Options, Parts, Sight, join};
use crate::jinja::Names;
use crate::model::Model;
use crate::walk::Layout;
use crate::{Choice, Choices, Kind, Question, QuestionType, Reading, Value};
pub(crate) use variables::settle;

const PARSE: &str = "tpl::manifest::parse";
const PROMPTS: &str = "__prompts__";
/// The most menus of templates, one within the other.
const MOST_MENUS: usize = 8;

pub(crate) struct Manifest {
    /// The folder of `cookiecutter.json`.
    pub top: String,
    /// The name of the folder to render.
    project: String,
    variables: IndexMap<String, (Value, Location)>,
    /// The paths of the hooks.
    hooks: Vec<String>,
}

pub(crate) fn load(loading: &mut Loading<'_>) -> Result<Parts> {
    let mut top = foreign::folder_path(loading.request.root.as_deref().unwrap_or_default());
    let mut variables = IndexMap::new();
    for _ in 0..MOST_MENUS {
        hooks::run_before_prompts(loading, &top)?;
        variables = read(loading, &top)?;
        let Some(chosen) = menu(&variables, &top, &mut loading.warnings) else {
            break;
        };
        top = chosen;
    }
    let prompts = variables
        .shift_remove(PROMPTS)
        .map_or_default(|(prompts, _)| prompts);
    let setting = |key: &str| variables.get(key).map(|(value, _)| value);
    let mut options = Options::new(
        Kind::Cookiecutter,
        &foreign::strings(setting("_extensions")),
        vec!["cookiecutter".into(), "_cookiecutter".into()],
    );
    if let Some((settings, place)) = variables.get("_jinja2_env_vars") {
        options.configure(Some(settings), place)?;
    }
    options.line_end = setting("_new_lines")
        .filter(|value| value.is_true())
        .map(Value::to_string)
        .or(options.line_end);
    let project = files::project_folder(loading, &top, &options)?;
    let root = join(&top, &project);
    let engines = loading.engines(
        options,
        vec![root.clone(), join(&top, "templates")],
        variables.get("_test").cloned(),
    )?;
    let files = match loading.request.reading {
        Reading::Manifest => Vec::new(),
        _ => files::read(
            &loading.shelf,
            &root,
            &foreign::strings(setting("_copy_without_render")),
            &engines.options,
        )?,
    };
    let manifest = Manifest {
        hooks: hooks::find(&loading.shelf, &top),
        top,
        project,
        variables,
    };
    let model = manifest.model(&prompts, &engines)?;
    let names = manifest.names(loading)?;
    Ok(Parts {
        manifest: foreign::Manifest::Cookiecutter(manifest),
        engines,
        model,
        names,
        root,
        files,
    })
}

fn read(loading: &Loading<'_>, top: &str) -> Result<IndexMap<String, (Value, Location)>> {
    let file = join(top, Kind::Cookiecutter.manifests()[0]);
    let missing = || {
        Diagnostic::error(
            "tpl::manifest::missing",
            format!(
                "the template has no `{file}` at {}",
                loading.source.revision
            ),
        )
        .with_help("commit it, or read the working tree with --dirty")
    };
    let source = text::decode(
        PARSE,
        &file,
        &loading.shelf.read_path(&file)?.ok_or_else(missing)?,
    )?;
    let variables: IndexMap<String, Value> = text::parse_json(PARSE, &file, &source)?;
    let mut from = 0;
    let placed = variables.into_iter().map(|(name, value)| {
        let key = format!("\"{name}\"");
        let mut starts = source[from..]
            .match_indices(&key)
            .map(|(index, _)| from + index);
        from = starts
            .find(|start| source[start + key.len()..].trim_start().starts_with(':'))
            .unwrap_or(from);
        (
            name,
            (value, Location::new(&file, &source, from..from + key.len())),
        )
    });
    Ok(placed.collect())
}

/// The first folder of a menu of templates, which is what Cookiecutter takes by default.
fn menu(
    variables: &IndexMap<String, (Value, Location)>,
    top: &str,
    warnings: &mut Vec<Diagnostic>,
) -> Option<String> {
    let (listed, place) = variables.get("templates").or(variables.get("template"))?;
    let paths: Option<Vec<_>> = match listed {
        Value::Table(entries) => entries
            .values()
            .map(|entry| entry.get("path")?.as_str())
            .collect(),
        Value::Array(labels) => labels
            .iter()
            .map(|label| Some(label.as_str()?.split_once('(')?.1.rsplit_once(')')?.0))
            .collect(),
        _ => None,
    };
    let paths: Vec<_> = paths?
        .into_iter()
        .map(|path| join(top, &foreign::folder_path(path)))
        .collect();
    let warning = Diagnostic::warning(
        "tpl::manifest::menu",
        format!(
            "this is a menu of templates, so the first, `{}`, is taken",
            paths.first()?
        ),
    );
    warnings.push(
        warning
            .located(place.clone())
            .with_help(format!("choose with --root from {}", text::quoted(&paths))),
    );
    paths.into_iter().next()
}

impl Manifest {
    /// Cookiecutter settles mappings after everything else.
    fn in_asking_order(&self) -> impl Iterator<Item = (&String, &(Value, Location))> {
        let is_late =
            |name: &str, value: &Value| matches!(value, Value::Table(_)) && !name.starts_with('_');
        let pass = move |late| {
            self.variables
                .iter()
                .filter(move |(name, (value, _))| is_late(name, value) == late)
        };
        pass(false).chain(pass(true))
    }

    fn model(&self, prompts: &Value, engines: &Engines) -> Result<Model> {
        let mut model = Model::default();
        for (name, (value, place)) in self
            .in_asking_order()
            .filter(|(name, _)| !name.starts_with('_') || name.starts_with("__"))
        {
            model.order.push(name.clone());
            if name.starts_with('_') {
                model
                    .computed
                    .insert(name.clone(), engines.formula(value.clone(), place.clone())?);
            } else {
                model
                    .questions
                    .push(question(name, (value, place), prompts.get(name), engines)?);
            }
        }
        Ok(model)
    }

    fn names(&self, loading: &Loading<'_>) -> Result<Names> {
        let members = self.variables.keys().map(String::as_str).chain([
            "_template",
            "_output_dir",
            "_repo_dir",
            "_checkout",
            "_commit",
        ]);
        let declared: BTreeSet<_> = members
            .map(|name| format!("cookiecutter.{name}"))
            .chain(["cookiecutter".into(), "_cookiecutter".into()])
            .collect();
        let mut is_open = false;
        for path in self
            .hooks
            .iter()
            .filter(|_| loading.request.reading == Reading::Text)
        {
            let code = loading.shelf.read_path(path)?.unwrap_or_default();
            is_open |= path.contains("pre_prompt")
                || String::from_utf8_lossy(&code).contains("cookiecutter.update");
        }
        Ok(Names {
            declared,
            closed: if is_open {
                Vec::new()
            } else {
                vec!["cookiecutter"]
            },
        })
    }

    pub fn has_private(&self, name: &str) -> bool {
        name.starts_with('_') && self.variables.contains_key(name)
    }

    pub fn project_name(&self, sight: &Sight<'_>) -> Result<String> {
        sight.text(
            &self.project,
            &Location {
                file: join(&self.top, &self.project),
                ..Location::default()
            },
        )
    }

    pub fn layout(&self, sight: &Sight<'_>) -> Layout {
        let root = join(&join(&self.top, &self.project), "");
        let submodules = sight.template().source().tree.submodules().iter();
        let folders = submodules
            .filter_map(|(path, _)| path.strip_prefix(&root).map(str::to_owned))
            .collect();
        Layout {
            folders,
            needs_folder_names: true,
            ..Layout::default()
        }
    }
}

fn question(
    name: &str,
    (value, place): (&Value, &Location),
    prompt: Option<&Value>,
    engines: &Engines,
) -> Result<Question> {
    let (kind, declared, default) = match value {
        Value::Array(items) if items.is_empty() => {
            let error = Diagnostic::error(
                "tpl::manifest::invalid_question",
                format!("`{name}` has an empty list of choices"),
            );
            return Err(error.located(place.clone()).with_help("list at least one"));
        }
        Value::Array(items) => (QuestionType::Choice, "choice", &items[0]),
        Value::Bool(_) => (QuestionType::Boolean, "bool", value),
        Value::Table(_) => (QuestionType::String, "json", value),
        _ => (QuestionType::String, "str", value),
    };
    let choices = match value.as_array() {
        Some(items)
            if items
                .iter()
                .filter_map(Value::as_str)
                .all(|text| engines.options.syntax.is_plain(text)) =>
        {
            Choices::Listed(items.iter().map(|item| choice(item, prompt)).collect())
        }
        Some(_) => Choices::From(value.to_string()),
        None => Choices::None,
    };
    let label = prompt.and_then(|prompt| prompt.get("__prompt__").unwrap_or(prompt).as_str());
    Ok(Question {
        name: name.to_owned(),
        kind,
        prompt: label.map_or_else(|| name.to_owned(), without_markup),
        help: None,
        default: Some(engines.formula(default.clone(), place.clone())?),
        when: None,
        default_when_skipped: false,
        choices,
        default_from: None,
        pattern: None,
        secret: false,
        place: place.clone(),
        layer: 0,
        declared_type: Some(declared.to_owned()),
    })
}

fn choice(item: &Value, labels: Option<&Value>) -> Choice {
    let value = item.to_string();
    Choice {
        label: labels
            .and_then(|labels| labels.get(&value)?.as_str())
            .map(without_markup),
        value,
        help: None,
    }
}

/// Drops Rich's styles, such as `[bold]`.
fn without_markup(label: &str) -> String {
    let is_style = |inside: &str| {
        inside.starts_with('/')
            || inside.split(' ').all(|word| {
                [
                    "bold", "italic", "dim", "red", "green", "yellow", "blue", "magenta", "cyan",
                ]
                .contains(&word)
            })
    };
    let mut parts = label.split('[');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| match part.split_once(']') {
        Some((inside, rest)) if is_style(inside) => text + rest,
        _ => text + "[" + part,
    })
}
