//! Running a template's own code.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jigworks_git::Git;
use jigworks_harness::process::{self, Limits};
use jigworks_harness::{Diagnostic, Location, Mode, OrDiagnostic, Result, files, platform};

use super::original;
use super::scratch::{SCRATCH, Scratch};
use crate::host::HOW_TO_TRUST;
use crate::{Host, Kind};

const FAILED: &str = "tpl::hooks::failed";
const TIMEOUT: Duration = Duration::from_mins(30);

/// Whether a template's hooks, tasks and migrations run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hooks {
    /// They run if the user trusts the template, and otherwise rendering is refused.
    #[default]
    IfTrusted,
    Run,
    Skip,
}

pub(crate) enum Action {
    Shell(String),
    Arguments(Vec<String>),
    /// A file's name and content.
    Script(String, Vec<u8>),
}

pub(crate) struct Hook {
    pub action: Action,
    pub place: Location,
    /// Where it runs, from the project's top.
    pub folder: String,
    pub variables: Vec<(String, String)>,
    /// Whether the next update will not run it again.
    pub runs_once: bool,
    /// Whether a script is already in the folder that it runs in, at its own path.
    pub is_in_place: bool,
}

impl Hook {
    pub fn script(path: &str, bytes: Vec<u8>) -> Self {
        Self {
            action: Action::Script(path.to_owned(), bytes),
            place: Location {
                file: path.to_owned(),
                ..Location::default()
            },
            folder: String::new(),
            variables: Vec::new(),
            runs_once: false,
            is_in_place: false,
        }
    }

    pub fn label(&self) -> String {
        match &self.action {
            Action::Shell(text) | Action::Script(text, _) => text.trim().to_owned(),
            Action::Arguments(words) => shlex::try_join(words.iter().map(String::as_str))
                .unwrap_or_else(|_| words.join(" ")),
        }
    }

    pub fn code(&self) -> String {
        match &self.action {
            Action::Script(_, bytes) => String::from_utf8_lossy(bytes).into_owned(),
            _ => self.label(),
        }
    }

    pub fn refusal(labels: &[String]) -> Diagnostic {
        Diagnostic::error(
            "tpl::hooks::untrusted",
            format!(
                "the template is not trusted to run its code:\n  {}",
                labels.join("\n  ")
            ),
        )
        .with_help(format!(
            "read it, then {HOW_TO_TRUST}; or render without it with --skip-hooks"
        ))
    }
}

pub(crate) struct Runner<'a> {
    pub scratch: &'a Scratch,
    pub host: &'a Host,
    pub kind: Kind,
    /// The pinned time, in seconds.
    pub clock: Option<i64>,
    pub output: String,
}

impl Runner<'_> {
    pub fn run(&mut self, hook: &Hook, top: &Path) -> Result<()> {
        let mut command = self.command(hook)?;
        command
            .current_dir(top.join(&hook.folder))
            .envs(hook.variables.iter().cloned());
        self.execute(command, &hook.label())
            .map(drop)
            .map_err(|error| error.located(hook.place.clone()))
    }

    /// Gives what the command wrote to its standard output.
    pub fn execute(&mut self, mut command: Command, label: &str) -> Result<String> {
        Git::forget_repository(&mut command);
        command
            .env("GIT_CEILING_DIRECTORIES", &self.scratch.top)
            .envs(
                self.clock
                    .map(|clock| ("SOURCE_DATE_EPOCH", clock.to_string())),
            );
        command
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("PYTHONUNBUFFERED", "1");
        let finished = process::run(command, Limits::timeout(TIMEOUT), |_, _| {})
            .or_diagnostic(FAILED, || format!("cannot start `{label}`"))
            .map_err(|error| {
                error.with_help("install what it needs, or render without it with --skip-hooks")
            })?;
        let printed = format!("{}{}", finished.stdout, finished.stderr);
        if !finished.succeeded() {
            let printed = jigworks_harness::text::strip_escapes(&printed);
            let lines: Vec<_> = printed.trim_end().lines().collect();
            let message = format!(
                "`{label}` {}\n{}",
                finished.ending,
                lines[lines.len().saturating_sub(20)..].join("\n")
            );
            return Err(Diagnostic::error(FAILED, message.trim_end())
                .with_help("nothing was written; check the answers against what it printed"));
        }
        self.output.push_str(&printed);
        Ok(finished.stdout)
    }

    fn command(&mut self, hook: &Hook) -> Result<Command> {
        let with = |program: &std::ffi::OsStr, arguments: &[String]| {
            let mut command = Command::new(program);
            command.args(arguments);
            command
        };
        let shell = |line: &str| {
            if cfg!(windows) {
                with("cmd".as_ref(), &["/C".into(), line.into()])
            } else {
                with("sh".as_ref(), &["-c".into(), line.into()])
            }
        };
        Ok(match &hook.action {
            Action::Shell(line) => shell(line),
            Action::Arguments(words) => with(words[0].as_ref(), &words[1..]),
            Action::Script(path, bytes) => {
                let (folder, name) = (
                    if hook.is_in_place {
                        self.scratch.project.clone()
                    } else {
                        self.scratch.path("scripts")
                    },
                    path,
                );
                let file = files::FileRef {
                    path: name,
                    mode: Mode::Executable,
                    bytes,
                };
                files::write_tree(&folder, &[file])
                    .or_diagnostic(SCRATCH, || format!("cannot write `{name}`"))?;
                let script = folder.join(name).display().to_string();
                if Path::new(name)
                    .extension()
                    .is_some_and(|extension| extension == "py")
                {
                    with(self.python(&hook.code())?.as_os_str(), &[script])
                } else if cfg!(windows) {
                    shell(&script)
                } else {
                    // By way of the shell, which also runs a script that has no `#!` line.
                    with("sh".as_ref(), &["-c".into(), "exec \"$0\"".into(), script])
                }
            }
        })
    }

    /// The Python for this code: the system's, unless it imports what comes with the original tool.
    pub fn python(&mut self, code: &str) -> Result<PathBuf> {
        if original::is_imported(self.kind, code) {
            return original::interpreter(self, &[]);
        }
        let missing = || {
            Diagnostic::error(
                FAILED,
                "the template's code needs `python3`, which is not on PATH",
            )
            .with_help("install Python 3, or render with --skip-hooks")
        };
        platform::find_program("python3")
            .or_else(|| platform::find_program("python"))
            .ok_or_else(missing)
    }
}
