//! A test case: the file's schema, and what is checked before anything runs.

mod discover;
mod forms;

use std::collections::BTreeMap;

pub(crate) use discover::{Discovered, Found, discover};
pub(crate) use forms::{Needles, ShortOrTable};
use jigworks_harness::{Diagnostic, Result, text};
use jigworks_template::{Answers, Format, Value};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::pattern::Pattern;

const PARSE: &str = "tpl::testing::case_parse";
pub(crate) const SHAPE: &str = "tpl::testing::case_shape";

/// A test case of `git tpl test`. With no expectation, it asserts that its answers render.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CaseFile {
    /// Typed answers. The other questions take their defaults.
    pub(crate) answers: Answers,
    /// Whether the template may read its remote and Git data. The default is true.
    pub(crate) trust: Option<bool>,
    /// Compare the whole rendering with the snapshot that `--write` records.
    pub(crate) snapshot: bool,
    /// Make the commands' folder a Git repository.
    pub(crate) git: Option<ShortOrTable<bool, GitSettings>>,
    pub(crate) expect: Expect,
    pub(crate) commands: Commands,
    /// Test an update from an older revision.
    pub(crate) migration: Option<Migration>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GitSettings {
    pub user: Identity,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Identity {
    pub name: Option<String>,
    pub email: Option<String>,
}

/// What the rendering has to be like. A path may name a file, a folder or a glob.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expect {
    /// Paths that have to exist.
    pub files: Vec<String>,
    /// Paths that must not exist.
    pub absent: Vec<String>,
    /// Text that each file has to contain.
    pub contains: BTreeMap<String, Needles>,
    /// Text that no file may contain.
    pub lacks: BTreeMap<String, Needles>,
    /// Files that have to pass the checks of `explore`: they parse, and no Jinja is left in them.
    pub valid: Vec<String>,
    /// The code with which rendering has to fail, such as `tpl::eval::pattern_mismatch`.
    pub error: Option<String>,
    /// The migration files that the update has to apply, in order.
    pub migrations: Option<Vec<String>>,
    /// Text that each migration's message has to contain.
    pub messages: BTreeMap<String, Needles>,
}

type CommandList = Option<ShortOrTable<Vec<String>, CommandTable>>;

/// Programs to run in a scratch folder. They are split into words and run without a shell.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Commands {
    /// Run in the empty folder.
    before: CommandList,
    /// Run once the rendering is in the folder.
    rendered: CommandList,
    /// Run after the expectations and the snapshot are checked.
    after: CommandList,
    /// Always run, all of them, even after Ctrl-C.
    finally: CommandList,
    /// Environment variables for all four lists.
    pub env: BTreeMap<String, String>,
    /// Seconds that each command may take. The default is 600.
    pub timeout: Option<f64>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CommandTable {
    run: Vec<String>,
    /// Environment variables for this list.
    env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Migration {
    /// The revision that the project is made from.
    pub from: String,
    /// The revision to update to. The default is what the suite tests.
    pub to: Option<String>,
    /// The answers for the old revision. The default is the case's own.
    pub answers: Option<Answers>,
    /// Files that the user adds or replaces before the update.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// Files that the user deletes before the update.
    #[serde(default)]
    pub absent: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Before,
    Rendered,
    After,
    Finally,
}

impl Stage {
    const ALL: [Self; 4] = [Self::Before, Self::Rendered, Self::After, Self::Finally];

    pub fn name(self) -> &'static str {
        match self {
            Self::Before => "before",
            Self::Rendered => "rendered",
            Self::After => "after",
            Self::Finally => "finally",
        }
    }
}

impl Commands {
    /// A stage's commands, and the variables that only they get.
    pub fn of(&self, stage: Stage) -> (&[String], Option<&BTreeMap<String, String>>) {
        let list = match stage {
            Stage::Before => &self.before,
            Stage::Rendered => &self.rendered,
            Stage::After => &self.after,
            Stage::Finally => &self.finally,
        };
        match list {
            None => (&[], None),
            Some(ShortOrTable::Short(run)) => (run, None),
            Some(ShortOrTable::Table(table)) => (&table.run, Some(&table.env)),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        Stage::ALL.into_iter().flat_map(|stage| self.of(stage).0)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub name: String,
    /// From the template's top.
    pub path: String,
    text: String,
    pub file: CaseFile,
}

impl Case {
    pub fn parse(found: &Found) -> Result<Self> {
        let Found {
            name,
            path,
            format,
            bytes,
        } = found;
        let text = text::decode(PARSE, path, bytes)?;
        let file = match format.parse::<CaseFile>(SHAPE, path, bytes) {
            Ok(file) => file,
            // An empty YAML file is a case too.
            Err(error) => match format.parse::<Value>(PARSE, path, bytes)? {
                Value::Null if *format == Format::Yaml => CaseFile::default(),
                _ => return Err(error),
            },
        };
        let case = Self {
            name: name.clone(),
            path: path.clone(),
            text,
            file,
        };
        case.check_expectations()?;
        case.check_commands()?;
        crate::migration::check_edits(&case)?;
        Ok(case)
    }

    /// Points a diagnostic at where the case file says `words`, preferably after `key`, or else at `key`.
    pub fn pointing(&self, diagnostic: Diagnostic, key: &str, words: &str) -> Diagnostic {
        let find = |from: usize| Some(from + self.text[from..].find(words)?);
        let at_key = self.text.find(key);
        let exact = at_key.and_then(find).or_else(|| find(0));
        let spans = [(exact, words), (at_key, key)].into_iter();
        let mut spans = spans.filter(|(_, text)| !text.is_empty());
        match spans.find_map(|(start, text)| Some(start?..start? + text.len())) {
            Some(span) => diagnostic.at(&self.path, &self.text, span),
            None => diagnostic.in_file(&self.path),
        }
    }

    /// An error in the case file, at `words`.
    pub fn refusal(&self, words: &str, message: impl Into<String>, help: &str) -> Diagnostic {
        let error = Diagnostic::error(SHAPE, message).with_help(help);
        self.pointing(error, "", words)
    }

    /// A warning for each command that seems to count on a shell, and so may check less than it says.
    pub fn shell_warnings(&self) -> impl Iterator<Item = Diagnostic> {
        self.file.commands.all().filter_map(|command| {
            let mut operators = ["&&", "||", "|", ">", ">>", "<"].into_iter();
            let words = shlex::split(command)?;
            let operator = operators.find(|operator| {
                words.iter().any(|word| word == operator)
                    && command.contains(&format!(" {operator} "))
            })?;
            let message =
                format!("`{operator}` is a plain argument here: commands run without a shell");
            let warning = Diagnostic::warning("tpl::testing::no_shell", message)
                .with_help("make each command an entry of its own, or write `sh -c '…'`");
            Some(self.pointing(warning, "", command))
        })
    }

    /// The identity of the sandbox's repository, if the case asks for one.
    pub fn git_identity(&self) -> Option<Identity> {
        match self.file.git.as_ref()? {
            ShortOrTable::Short(is_wanted) => is_wanted.then(Identity::default),
            ShortOrTable::Table(settings) => Some(settings.user.clone()),
        }
    }

    fn check_expectations(&self) -> Result<()> {
        let expect = &self.file.expect;
        let mut paths = (expect
            .files
            .iter()
            .chain(&expect.absent)
            .chain(&expect.valid))
        .chain(expect.contains.keys().chain(expect.lacks.keys()));
        for path in paths.clone() {
            let Some(pattern) = Pattern::new(path) else {
                let message = format!("`{path}` names nothing inside the rendering");
                return Err(self.refusal(path, message, "write the path from the project's top"));
            };
            if let Some(flaw) = pattern.flaw() {
                let message = format!("`{path}` is not a glob: {flaw}");
                return Err(self.refusal(
                    path,
                    message,
                    "write `[{]` or `[[]` for the character itself",
                ));
            }
        }
        let is_about_update = expect.migrations.is_some() || !expect.messages.is_empty();
        if is_about_update && self.file.migration.is_none() {
            let message = "`expect.migrations` and `expect.messages` need a `[migration]` table";
            return Err(self.refusal("expect", message, "add `[migration]` with `from`"));
        }
        if let Some((path, _)) = expect.messages.iter().find(|(_, text)| text.0.is_empty()) {
            let message = format!("nothing is expected of the message of `{path}`");
            return Err(self.refusal(path, message, "list some text, or remove the entry"));
        }
        let Some(code) = &expect.error else {
            return Ok(());
        };
        let is_word = |part: &str| !part.is_empty() && !part.contains([' ', ':']);
        if code.split("::").count() < 3 || !code.split("::").all(is_word) {
            let help = "write it in full, such as `tpl::eval::pattern_mismatch`";
            return Err(self.refusal(code, format!("`{code}` is not a diagnostic code"), help));
        }
        let runs = |stage| !self.file.commands.of(stage).0.is_empty();
        let needs_files = paths.next().is_some() || self.file.snapshot || is_about_update;
        if needs_files || runs(Stage::Rendered) || runs(Stage::After) {
            let message = "a case that expects an error has no rendering to check";
            let help = "move the other expectations, the snapshot and the `rendered` and `after` \
                        commands to a case of their own";
            return Err(self.refusal(code, message, help));
        }
        Ok(())
    }

    fn check_commands(&self) -> Result<()> {
        let commands = &self.file.commands;
        if commands
            .timeout
            .is_some_and(|seconds| !(seconds > 0.0 && seconds < 1e9))
        {
            let message = "`commands.timeout` is not a positive number of seconds";
            return Err(self.refusal("timeout", message, "write `timeout = 60`, for example"));
        }
        Ok(())
    }
}
