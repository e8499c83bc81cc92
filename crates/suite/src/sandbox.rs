//! The scratch folder of one case, and the commands that run in it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jigworks_git::Git;
use jigworks_harness::files::{self, FileRef};
use jigworks_harness::process::{self, Ending, Finished, Limits};
use jigworks_harness::{OrDiagnostic, Result, platform};
use jigworks_template::{Value, jinja};

use crate::case::{Case, Identity, Stage};
use crate::failure::{CommandFailure, Failure};
use crate::runner::Progress;

const DEFAULT_TIMEOUT_SECONDS: f64 = 600.0;
const BUSY_RETRIES: u32 = 20;

type Variables = BTreeMap<OsString, OsString>;

pub(crate) fn write(folder: &Path, files: &[FileRef<'_>]) -> Result<()> {
    files::write_tree(folder, files).or_diagnostic(
        "tpl::testing::sandbox_write",
        || "cannot write to the scratch folder",
    )
}

pub(crate) struct Sandbox<'a> {
    case: &'a Case,
    progress: Progress<'a>,
    folder: PathBuf,
    _guard: tempfile::TempDir,
    /// What commands get on top of our own environment.
    variables: Variables,
    pub commands_run: usize,
}

impl<'a> Sandbox<'a> {
    pub fn new(
        case: &'a Case,
        template: &Path,
        colored: bool,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let create = || {
            let guard = tempfile::Builder::new().prefix("git-tpl-test-").tempdir()?;
            io::Result::Ok((platform::canonical(guard.path())?, guard))
        };
        let (folder, guard) = create().or_diagnostic(
            "tpl::testing::sandbox_failed",
            || "cannot make a scratch folder",
        )?;
        let mut variables = Variables::from([("TEMPLATE_ROOT".into(), template.into())]);
        if colored {
            variables
                .extend(["CLICOLOR_FORCE", "FORCE_COLOR"].map(|name| (name.into(), "1".into())));
        }
        Ok(Self {
            case,
            progress,
            folder,
            _guard: guard,
            variables,
            commands_run: 0,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What keeps the user's own Git settings out of the repository.
    pub fn isolation(&self) -> [(OsString, OsString); 2] {
        let nowhere = self.folder.join(".git/no-global-config");
        [
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
            ("GIT_CONFIG_GLOBAL".into(), nowhere.into()),
        ]
    }

    fn git(&self, arguments: &[&str]) -> Git {
        let variables = self.isolation().into_iter();
        variables.fold(Git::new(&self.folder, arguments), |git, (name, value)| {
            git.env(name, value)
        })
    }

    /// Makes the folder a repository with one empty commit on `main`.
    pub fn init_repository(&mut self, identity: &Identity, more: &[(&str, &str)]) -> Result<()> {
        let settings = [
            (
                "user.name",
                identity.name.as_deref().unwrap_or("git-tpl test"),
            ),
            (
                "user.email",
                identity.email.as_deref().unwrap_or("test@git-tpl.invalid"),
            ),
            ("commit.gpgsign", "false"),
        ];
        self.git(&["init", "--quiet", "--initial-branch=main"])
            .run()?;
        for (key, value) in settings.iter().chain(more) {
            self.git(&["config", "--", key, value]).run()?;
        }
        self.git(&["commit", "--quiet", "--allow-empty", "-m", "Start"])
            .run()?;
        self.variables.extend(self.isolation());
        Ok(())
    }

    /// Every stage but `finally` stops at its first failure.
    pub fn run(&mut self, stage: Stage) -> Vec<Failure> {
        let commands = &self.case.file.commands;
        let (list, own_variables) = commands.of(stage);
        let mut variables = self.variables.clone();
        let added = commands
            .env
            .iter()
            .chain(own_variables.into_iter().flatten());
        variables.extend(added.map(|(name, value)| (name.into(), value.into())));
        let mut failures = Vec::new();
        for written in list {
            self.progress.phase(&format!("{}: {written}", stage.name()));
            self.commands_run += 1;
            let mut failure = CommandFailure {
                step: stage.name(),
                command: written.clone(),
                ..CommandFailure::default()
            };
            match self.run_one(written, &variables, stage) {
                Ok(finished) if finished.succeeded() => {
                    self.progress.output(&format!("`{written}` succeeded"));
                    continue;
                }
                Ok(finished) => {
                    failure.code = finished.code();
                    failure.reason = finished.ending.to_string();
                    failure.timed_out = matches!(finished.ending, Ending::TimedOut(_));
                    (failure.stdout, failure.stderr) = (finished.stdout, finished.stderr);
                }
                Err(why) => (failure.reason, failure.stderr) = ("did not start".to_owned(), why),
            }
            self.progress
                .output(&format!("`{written}` {}", failure.reason));
            failures.push(Failure::CommandFailed(failure));
            if stage != Stage::Finally {
                break;
            }
        }
        failures
    }

    fn run_one(
        &self,
        written: &str,
        variables: &Variables,
        stage: Stage,
    ) -> Result<Finished, String> {
        let words = shlex::split(&self.expand(written, variables)?);
        let words = words.ok_or("a quote is not closed")?;
        let (program, arguments) = words.split_first().ok_or("the command is empty")?;
        let seconds = self
            .case
            .file
            .commands
            .timeout
            .unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let limits = Limits {
            interruptible: stage != Stage::Finally,
            ..Limits::timeout(Duration::from_secs_f64(seconds))
        };
        let mut retries = 0..BUSY_RETRIES;
        loop {
            let mut command = if program.contains('/') {
                Command::new(self.folder.join(program))
            } else {
                Command::new(program)
            };
            Git::forget_repository(&mut command);
            command.args(arguments).current_dir(&self.folder);
            command.env("PWD", &self.folder).envs(variables);
            match process::run(command, limits, |_, line| self.progress.output(line)) {
                // Another case's child holds our new script open until it calls `exec`.
                Err(error)
                    if error.kind() == ErrorKind::ExecutableFileBusy
                        && retries.next().is_some() =>
                {
                    std::thread::sleep(Duration::from_millis(10));
                }
                result => {
                    return result.map_err(|error| format!("cannot run `{program}`: {error}"));
                }
            }
        }
    }

    fn expand(&self, written: &str, variables: &Variables) -> Result<String, String> {
        if !written.contains("{{") && !written.contains("{%") {
            return Ok(written.to_owned());
        }
        let lossy = |text: OsString| text.to_string_lossy().into_owned();
        let environment = std::env::vars_os().chain(variables.clone());
        let environment =
            environment.map(|(name, value)| (lossy(name), Value::String(lossy(value))));
        let answers = self.case.file.answers.clone().into_iter();
        let names = [
            ("env".to_owned(), Value::Table(environment.collect())),
            ("answers".to_owned(), Value::Table(answers.collect())),
        ];
        jinja::render_strict(written, &Value::Table(names.into()))
            .map_err(|error| error.to_string())
    }
}
