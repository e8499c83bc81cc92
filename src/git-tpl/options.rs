//! Flags that several subcommands share.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use jigworks::Exit;
use jigworks::output::{self, Color};
use jigworks_git::cache::Cache;
use jigworks_harness::report::Reporting;
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, text};
use jigworks_template::{
    Context, Format, Hooks, Host, Inputs, Kind, Rendering, Request, Template, UserConfig, Value,
    Version,
};

use crate::prompt;

pub const INVALID_ARGUMENT: &str = "tpl::ops::invalid_argument";

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Print the result, or the error, as one line of JSON on stdout
    #[arg(long, global = true)]
    pub json: bool,

    /// Say only what went wrong
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,

    /// Say more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,

    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: Color,

    /// Use no network
    #[arg(long, global = true)]
    pub offline: bool,

    /// Where to keep copies of remote templates
    #[arg(long, global = true, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl Global {
    /// Narration, which `--quiet` and `--json` silence.
    pub fn say(&self, line: impl Display) {
        if !self.quiet && !self.json {
            output::say(line);
        }
    }

    /// Ends a command that ran; under `--json`, prints its payload.
    pub fn finish(&self, mut payload: serde_json::Value) -> Result<Exit> {
        if self.json {
            payload["ok"] = true.into();
            output::json(&payload)?;
        }
        Ok(Exit::Success)
    }

    /// Says which of the template's programs ran, and what they printed.
    pub fn show_hooks(&self, rendering: &Rendering) {
        for hook in &rendering.hooks {
            self.say(format!("Ran {}", text::printable(hook)));
        }
        for line in text::strip_escapes(&rendering.hook_output)
            .trim_end()
            .lines()
        {
            self.say(format!("  {}", text::printable(line)));
        }
    }

    pub fn reporting(&self, junit: Option<PathBuf>) -> Reporting {
        Reporting {
            json: self.json,
            quiet: self.quiet,
            verbose: self.verbose > 0,
            junit,
        }
    }

    pub fn host(&self, trust: bool, interactive: bool) -> Result<Arc<Host>> {
        let config = user_folder("XDG_CONFIG_HOME", ".config")
            .map(|folder| UserConfig::read(&folder.join("git-tpl/config.toml")));
        let mut user = config.transpose()?.unwrap_or_default();
        user.copier_file = variable("COPIER_SETTINGS_PATH")
            .or_else(|| Some(copier_folder()?.join("copier/settings.yml")));
        user.cookiecutter_file =
            variable("COOKIECUTTER_CONFIG").or_else(|| Some(home()?.join(".cookiecutterrc")));
        let prompter = interactive.then(prompt::prompter);
        Ok(Arc::new(Host {
            cache: self.cache()?,
            user,
            trust,
            prompter,
        }))
    }

    pub fn cache(&self) -> Result<Cache> {
        let chosen = self
            .cache_dir
            .clone()
            .or_else(|| variable("GIT_TPL_CACHE_DIR"));
        if let Some(folder) = chosen.as_ref().filter(|folder| folder.is_relative()) {
            let error = Diagnostic::error(
                INVALID_ARGUMENT,
                format!("the cache folder `{}` is relative", folder.display()),
            );
            return Err(error.with_help("give an absolute path"));
        }
        Ok(Cache::new(
            chosen
                .or_else(|| Some(user_folder("XDG_CACHE_HOME", ".cache")?.join("git-tpl")))
                .unwrap_or_default(),
            self.offline,
        ))
    }

    /// Warns of the files that ignore rules kept out of a working tree's rendering, and gives them.
    pub fn warn_of_ignored_files(&self, template: &Template) -> Result<Vec<String>> {
        const MOST_SHOWN: usize = 5;
        let ignored = template.ignored_files()?;
        if !ignored.is_empty() {
            let shown = if self.verbose > 0 {
                ignored.len()
            } else {
                MOST_SHOWN
            };
            let more = if ignored.len() > shown {
                ", and more that -v lists"
            } else {
                ""
            };
            let message = format!(
                "Git ignores {}{more}, so the rendering lacks them",
                text::quoted(ignored.iter().take(shown))
            );
            let warning = Diagnostic::warning("tpl::render::ignored_files", message);
            output::diagnostic(&warning.with_help(
                "`git check-ignore -v PATH` names the rule; `git add -f PATH` overrides it",
            ));
        }
        Ok(ignored)
    }
}

/// Loads a template, and passes on its warnings.
pub fn load(request: &Request, host: &Arc<Host>) -> Result<Template> {
    let template = Template::load(request, host)?;
    template.warnings.iter().for_each(output::diagnostic);
    Ok(template)
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn home() -> Option<PathBuf> {
    variable("HOME").or_else(|| variable("USERPROFILE"))
}

/// The same place on every system, as Git's own settings have.
fn user_folder(base: &str, in_home: &str) -> Option<PathBuf> {
    variable(base)
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(home()?.join(in_home)))
}

/// Copier follows each system's own custom.
fn copier_folder() -> Option<PathBuf> {
    match std::env::consts::OS {
        "windows" => variable("LOCALAPPDATA"),
        "macos" => user_folder("XDG_CONFIG_HOME", "Library/Application Support"),
        _ => user_folder("XDG_CONFIG_HOME", ".config"),
    }
}

/// Which version of a template to read.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct VersionArgs {
    /// Read this branch, tag or commit
    #[arg(long = "ref", value_name = "REF", conflicts_with = "dirty")]
    pub reference: Option<String>,

    /// Read the working tree, uncommitted changes included
    #[arg(long)]
    pub dirty: bool,
}

impl VersionArgs {
    pub fn version(&self) -> Version {
        match &self.reference {
            Some(name) => Version::Named(name.clone()),
            None if self.dirty => Version::WorkingTree,
            None => Version::Default,
        }
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct SourceArgs {
    #[command(flatten)]
    pub version: VersionArgs,

    /// Render this folder in place of the manifest's `root`; for Cookiecutter, the template's folder
    #[arg(long, value_name = "PATH")]
    root: Option<String>,

    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct FormatArgs {
    /// The template's format, if it has several manifests: native, copier or cookiecutter
    #[arg(long, value_name = "KIND")]
    pub kind: Option<Kind>,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct HookArgs {
    /// Render without the template's hooks, tasks and migrations
    #[arg(long)]
    pub skip_hooks: bool,
}

impl HookArgs {
    pub fn hooks(&self) -> Hooks {
        if self.skip_hooks {
            Hooks::Skip
        } else {
            Hooks::IfTrusted
        }
    }
}

impl SourceArgs {
    pub fn request(&self, template: &str, host: &Host) -> Request {
        Request {
            root: self.root.clone(),
            kind: self.format.kind,
            ..Request::new(host.user.expand(template), self.version.version())
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct AnswerArgs {
    /// Answer a question
    #[arg(long = "answer", value_name = "KEY=VALUE")]
    pub answers: Vec<String>,

    /// Take answers from a TOML, JSON or YAML file; a later file wins
    #[arg(long, value_name = "PATH")]
    pub answers_from: Vec<PathBuf>,

    /// Ask nothing, and take the default for whatever has no answer
    #[arg(long)]
    pub defaults: bool,

    /// Fail on an answer that matches no question
    #[arg(long)]
    pub strict_answers: bool,
}

impl AnswerArgs {
    pub fn inputs(&self) -> Result<Inputs> {
        let mut inputs = Inputs {
            strict_answers: self.strict_answers,
            interactive: !self.defaults,
            ..Inputs::default()
        };
        for path in &self.answers_from {
            let answers = read_answers(path)?;
            inputs.occasion.order.extend(answers.keys().cloned());
            inputs.supplied.extend(answers);
        }
        for answer in &self.answers {
            let (key, value) = answer
                .split_once('=')
                .filter(|(key, _)| !key.trim().is_empty())
                .ok_or_else(|| {
                    Diagnostic::error(INVALID_ARGUMENT, "an --answer has no `KEY=` at its start")
                        .with_help("write it as `--answer KEY=VALUE`")
                })?;
            inputs.occasion.order.push(key.trim().to_owned());
            inputs.typed.insert(key.trim().to_owned(), value.to_owned());
        }
        Ok(inputs)
    }
}

fn read_answers(path: &std::path::Path) -> Result<indexmap::IndexMap<String, Value>> {
    let file = path.display().to_string();
    let bytes = std::fs::read(path).or_diagnostic("tpl::answers::read", || {
        format!("cannot read the answers in `{file}`")
    })?;
    let mut document = Format::of(&file)
        .unwrap_or(Format::Toml)
        .parse::<Value>("tpl::answers::parse", &file, &bytes)
        .map_err(|mut error| {
            // The line may hold a secret.
            error
                .location
                .iter_mut()
                .for_each(|place| place.excerpt = None);
            error
        })?;
    if let Some(table @ Value::Table(_)) = document.get("answers") {
        document = table.clone();
    }
    match document {
        Value::Table(table) => Ok(table),
        other => Err(Diagnostic::error(
            "tpl::answers::shape",
            format!("the answers are {}, not a table", other.type_name()),
        )
        .in_file(file)
        .with_help("give each answer under its question's name")),
    }
}

pub fn warn_of_ignored_answers(context: &Context) {
    let names = || {
        context
            .template()
            .questions()
            .iter()
            .map(|question| &question.name)
    };
    for key in context.ignored_answers() {
        let warning = Diagnostic::warning(
            "tpl::answers::unknown_key",
            format!("the answer to `{key}` is ignored: the template has no such question"),
        );
        output::diagnostic(&warning.suggesting(key, names()));
    }
}
