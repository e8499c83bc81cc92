//! One call of the `git` program.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use jigworks_harness::{Diagnostic, OrDiagnostic, Result};

pub(crate) const BACKEND: &str = "tpl::git::backend";

/// Git sets these for hooks and aliases. Inherited, they would aim our calls at the wrong repository.
const REPOSITORY_VARIABLES: [&str; 9] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Git stays in our process group, unlike other children: it may need the terminal for a password.
#[derive(Debug)]
pub struct Git {
    command: Command,
    input: Option<Vec<u8>>,
}

#[derive(Debug)]
pub struct Output {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Stdout without its final line end.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout)
            .trim_end_matches(['\n', '\r'])
            .to_owned()
    }

    /// Stdout as `-z` writes it.
    pub fn items(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.stdout);
        text.split_terminator('\0').map(str::to_owned).collect()
    }
}

impl Git {
    /// Messages are untranslated, and pathspecs are literal. Put `--end-of-options` or `--` before
    /// any argument that a user wrote.
    pub fn new(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut command = Command::new("git");
        command.arg("-C").arg(folder).args(arguments);
        command
            .env("LANGUAGE", "C")
            .env("GIT_LITERAL_PATHSPECS", "1");
        command
            .env_remove("GIT_GLOB_PATHSPECS")
            .env_remove("GIT_ICASE_PATHSPECS");
        Self::forget_repository(&mut command);
        Self {
            command,
            input: None,
        }
    }

    /// Keeps the Git calls of any program away from the repository whose hook started us.
    pub fn forget_repository(command: &mut Command) {
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
    }

    /// For calls that start the user's own programs (hooks, pagers), whose calls of Git expect globs to work.
    pub fn with_globs(mut self) -> Self {
        self.command.env_remove("GIT_LITERAL_PATHSPECS");
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Gives each item on stdin, ended by a NUL.
    pub fn items(self, items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut input = String::new();
        for item in items {
            input.extend([item.as_ref(), "\0"]);
        }
        self.input(input)
    }

    /// Runs it; only a failure to start is an error.
    pub fn output(&mut self) -> Result<Output> {
        let input = self.input.take();
        let stdin = if input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        };
        let mut child = self.spawn([stdin, Stdio::piped(), Stdio::piped()])?;
        let output = std::thread::scope(|scope| {
            if let Some((mut pipe, bytes)) = child.stdin.take().zip(input) {
                // If Git stops reading, its status says why.
                scope.spawn(move || pipe.write_all(&bytes).ok());
            }
            child.wait_with_output()
        });
        let output = output.or_diagnostic(BACKEND, || "cannot read Git's output")?;
        let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        Ok(Output {
            code: output.status.code(),
            stdout: output.stdout,
            stderr,
        })
    }

    /// Runs it on our own terminal, for a pager.
    pub fn attached(mut self) -> Result<ExitStatus> {
        let mut child = self.spawn([Stdio::inherit(), Stdio::inherit(), Stdio::inherit()])?;
        child
            .wait()
            .or_diagnostic(BACKEND, || "cannot wait for Git")
    }

    pub(crate) fn spawn(&mut self, [stdin, stdout, stderr]: [Stdio; 3]) -> Result<Child> {
        let command = self.command.stdin(stdin).stdout(stdout).stderr(stderr);
        (command
            .spawn()
            .or_diagnostic(BACKEND, || "cannot start `git`"))
        .map_err(|error| error.with_help("install Git and put it on PATH"))
    }

    /// Runs it; a failure is an error in Git's own words.
    pub fn run(mut self) -> Result<Output> {
        let output = self.output()?;
        if output.succeeded() {
            return Ok(output);
        }
        let mut words = self.command.get_args().skip(2).map(OsStr::to_string_lossy);
        let name = words.find(|word| !word.starts_with('-') && !word.contains('='));
        let said = if output.stderr.is_empty() {
            output.text()
        } else {
            output.stderr
        };
        Err(Diagnostic::error(
            BACKEND,
            format!("`git {}` failed: {said}", name.unwrap_or_default()),
        ))
    }

    /// Stdout as text, or `None` if Git failed: for questions that may have no answer.
    pub fn answer(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        Ok(output.succeeded().then(|| output.text()))
    }
}
