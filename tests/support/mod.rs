//! A scratch folder and a cleared environment for end-to-end tests.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const GIT_CONFIG: &str =
    "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n";

pub struct Sandbox {
    _folder: tempfile::TempDir,
    root: PathBuf,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let sandbox = Self {
            root: folder.path().canonicalize().unwrap(),
            _folder: folder,
        };
        sandbox.write("home/.gitconfig", GIT_CONFIG);
        fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// A program in a folder of the sandbox, with its own home and both of our commands on `PATH`.
    pub fn command(&self, folder: &str, program: impl AsRef<OsStr>) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_git-tpl"))
            .parent()
            .unwrap()
            .to_owned();
        let inherited = std::env::var_os("PATH").unwrap();
        let path = [binaries]
            .into_iter()
            .chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command
            .current_dir(self.path(folder))
            .env_clear()
            .envs(
                ["SYSTEMROOT", "PYENV_ROOT"]
                    .iter()
                    .filter_map(|name| Some((name, std::env::var_os(name)?))),
            )
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", self.root.parent().unwrap());
        command
    }

    /// Runs `git tpl` with arguments split as a shell would.
    pub fn tpl(&self, folder: &str, arguments: &str) -> Ran {
        Ran::of(
            self.command(folder, env!("CARGO_BIN_EXE_git-tpl"))
                .args(split(arguments)),
        )
    }

    pub fn comfy_test(&self, folder: &str, arguments: &str) -> Ran {
        Ran::of(
            self.command(folder, env!("CARGO_BIN_EXE_comfy-test"))
                .args(split(arguments)),
        )
    }

    /// Runs Git, which has to succeed, and gives its trimmed output.
    #[track_caller]
    pub fn git(&self, folder: &str, arguments: &str) -> String {
        Ran::of(self.command(folder, "git").args(split(arguments)))
            .success()
            .stdout
            .trim()
            .to_owned()
    }

    /// Commits everything in a folder, making it a repository first if it is none. Gives the id.
    #[track_caller]
    pub fn commit(&self, folder: &str) -> String {
        if !self.exists(Path::new(folder).join(".git")) {
            self.git("", &format!("init -q '{folder}'"));
        }
        self.git(folder, "add -A");
        self.git(folder, "commit -q --allow-empty -m change");
        self.git(folder, "rev-parse HEAD")
    }
}

fn split(arguments: &str) -> Vec<String> {
    shlex::split(arguments).unwrap()
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts that stderr holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in:\n{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    /// The code of a `--json` run that has to fail.
    #[track_caller]
    pub fn error_code(self) -> String {
        self.exits(1).json()["error"]["code"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}
