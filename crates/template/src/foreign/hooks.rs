//! Running a template's own code in a scratch folder, and reading back what it leaves.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use ignore::gitignore::GitignoreBuilder;
use jigworks_git::Git;
use jigworks_harness::process::{self, Limits};
use jigworks_harness::{Diagnostic, Location, Mode, OrDiagnostic, Result, files, platform};

use super::original;
use crate::host::HOW_TO_TRUST;
use crate::{File, Host, Kind, Rendering};

pub(super) const SCRATCH: &str = "tpl::hooks::scratch";
const FAILED: &str = "tpl::hooks::failed";
const TIMEOUT: Duration = Duration::from_mins(30);
const MOST_BYTES: u64 = 2 << 30;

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

/// A temporary folder with room for a project, a copy of the template and scripts.
pub(crate) struct Scratch {
    _folder: tempfile::TempDir,
    top: PathBuf,
    pub project: PathBuf,
}

impl Scratch {
    pub fn new(project_name: &str) -> Result<Self> {
        let made = || -> std::io::Result<Self> {
            let folder = tempfile::Builder::new().prefix("git-tpl-").tempdir()?;
            // Answers may be secret.
            let top = platform::canonical(folder.path())?.join("private");
            platform::create_private_folder(&top)?;
            let name = project_name
                .rsplit(['/', '\\'])
                .next()
                .filter(|name| !matches!(*name, "" | "." | ".."));
            let project = top.join("output").join(name.unwrap_or("project"));
            std::fs::create_dir_all(&project).map(|()| Self {
                _folder: folder,
                top,
                project,
            })
        };
        made().or_diagnostic(SCRATCH, || "cannot make a scratch folder")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.top.join(name)
    }

    pub fn template(&self) -> PathBuf {
        self.path("template")
    }

    pub fn write(&self, all: &[File], folders: &[String]) -> Result<()> {
        let written = folders
            .iter()
            .try_for_each(|folder| std::fs::create_dir_all(self.project.join(folder)));
        let all: Vec<_> = all.iter().map(File::as_ref).collect();
        written
            .and_then(|()| files::write_tree(&self.project, &all))
            .or_diagnostic(SCRATCH, || "cannot fill the scratch folder")
    }

    /// The files and the empty folders, without any `.git`. What differs from `before` is marked as
    /// hooked, and has each of the first paths in `moves` replaced by the second.
    pub fn read(
        &self,
        before: &[File],
        moves: &[(PathBuf, PathBuf)],
    ) -> Result<(Vec<File>, Vec<String>)> {
        let before: HashMap<_, _> = before.iter().map(|file| (&*file.path, file)).collect();
        let (mut found, mut empty, mut size) = (Vec::new(), Vec::new(), 0);
        let mut pending = vec![String::new()];
        while let Some(folder) = pending.pop() {
            let doing = || format!("cannot read back `{folder}/` after the template's code ran");
            let entries = std::fs::read_dir(self.project.join(&folder))
                .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
                .or_diagnostic(SCRATCH, doing)?;
            empty.extend((entries.is_empty() && !folder.is_empty()).then(|| folder.clone()));
            for entry in entries
                .iter()
                .filter(|entry| !crate::render::is_git_folder(&entry.file_name().to_string_lossy()))
            {
                let path = super::join(&folder, &entry.file_name().to_string_lossy());
                let metadata = entry.metadata().or_diagnostic(SCRATCH, doing)?;
                let Some(mode) = Mode::of(&metadata) else {
                    pending.extend(metadata.is_dir().then_some(path));
                    continue;
                };
                size += metadata.len();
                if size > MOST_BYTES {
                    return Err(Diagnostic::error(
                        SCRATCH,
                        "the template's code left more than the limit of 2 GiB",
                    )
                    .with_help("render with --skip-hooks"));
                }
                let bytes = files::read(&entry.path(), mode).or_diagnostic(SCRATCH, doing)?;
                found.push(match before.get(&*path) {
                    Some(&old) if *old.bytes == bytes => File {
                        mode,
                        ..old.clone()
                    },
                    old => {
                        let bytes = Arc::new(
                            moves
                                .iter()
                                .fold(bytes, |bytes, (from, to)| relocated(bytes, from, to)),
                        );
                        File {
                            bytes,
                            mode,
                            hooked: true,
                            ..old.map_or_else(
                                || File::stored(path, mode, Vec::new()),
                                |&old| old.clone(),
                            )
                        }
                    }
                });
            }
        }
        found.sort_by(|left, right| left.path.cmp(&right.path));
        Ok((found, empty))
    }
}

fn relocated(bytes: Vec<u8>, from: &Path, to: &Path) -> Vec<u8> {
    let from = from.to_string_lossy();
    match str::from_utf8(&bytes) {
        Ok(text) if text.contains(&*from) => {
            text.replace(&*from, &to.to_string_lossy()).into_bytes()
        }
        _ => bytes,
    }
}

impl Rendering {
    /// Moves every file that the rendering's ignore rules cover to `ignored`, Copier's answers aside.
    pub fn set_ignored_apart(&mut self) {
        let answers = self.answers_file.clone();
        separate_ignored(self, |file| answers.as_ref() != Some(&file.path));
        self.skip_if_exists.retain(|path| {
            self.files
                .binary_search_by(|file| file.path.cmp(path))
                .is_ok()
        });
    }
}

/// Sets apart those of the picked files that the rendering's ignore rules cover.
pub(super) fn separate_ignored(rendering: &mut Rendering, is_picked: impl Fn(&File) -> bool) {
    let rules = rendering.files.iter().filter_map(|file| {
        let folder = file
            .path
            .strip_suffix(".gitignore")
            .filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
        let mut builder = GitignoreBuilder::new("");
        for line in String::from_utf8_lossy(&file.bytes)
            .trim_start_matches('\u{feff}')
            .lines()
        {
            builder.add_line(None, line).ok();
        }
        Some((folder.to_owned(), builder.build().ok()?))
    });
    let rules: BTreeMap<_, _> = rules.collect();
    // The deepest file with a verdict decides, and nothing below an ignored folder comes back.
    let is_covered = |path: &str, is_folder| {
        let mut verdicts = rules.iter().rev().filter_map(|(folder, rules)| {
            Some(rules.matched(path.strip_prefix(folder)?, is_folder))
        });
        verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    };
    let is_ignored = |file: &File| {
        is_picked(file)
            && (file
                .path
                .match_indices('/')
                .any(|(end, _)| is_covered(&file.path[..end], true))
                || is_covered(&file.path, false))
    };
    let (ignored, kept): (Vec<_>, _) = std::mem::take(&mut rendering.files)
        .into_iter()
        .partition(is_ignored);
    rendering.ignored.extend(ignored);
    rendering.files = kept;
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
