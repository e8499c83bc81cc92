//! Finding a repository, and reading its names and settings.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use jigworks_harness::{Diagnostic, Result};

use crate::command::{BACKEND, Git};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// The top of the working tree, or the Git directory of a bare repository.
    pub top: PathBuf,
    pub git_dir: PathBuf,
    pub is_bare: bool,
    /// From the top to the folder that it was found from: empty, or ending in `/`.
    pub prefix: String,
    /// The commit and the branch (or `HEAD`) of a working tree as it was found, which came for free.
    pub head_when_found: Option<(String, String)>,
    /// Set for each call of Git, as when a test keeps the user's configuration out.
    pub environment: Vec<(OsString, OsString)>,
}

impl Repository {
    /// The repository that a folder is in, if any.
    pub fn discover(folder: &Path) -> Result<Option<Self>> {
        let questions = [
            "--is-inside-work-tree",
            "--absolute-git-dir",
            "--show-prefix",
            "--show-toplevel",
        ];
        // Git answers until the first question that has no answer here.
        let head = ["HEAD^{commit}", "--symbolic-full-name", "HEAD", "--"];
        let output = Git::new(folder, ["rev-parse"])
            .args(questions)
            .args(head)
            .output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        match text.lines().collect::<Vec<_>>()[..] {
            ["true", git_dir, prefix, top, ref head @ ..] => Ok(Some(Self {
                head_when_found: match head {
                    [commit, name, ..] if is_commit_id(commit) => Some((
                        (*commit).to_owned(),
                        name.trim_start_matches("refs/heads/").to_owned(),
                    )),
                    _ => None,
                },
                top: top.into(),
                git_dir: git_dir.into(),
                is_bare: false,
                prefix: prefix.into(),
                environment: Vec::new(),
            })),
            ["false", git_dir, ..] => Ok(Some(Self::bare(git_dir.into()))),
            _ if output.stderr.contains("not a git repository") || !folder.is_dir() => Ok(None),
            _ => Err(Diagnostic::error(BACKEND, output.stderr)),
        }
    }

    pub fn bare(git_dir: PathBuf) -> Self {
        Self {
            head_when_found: None,
            top: git_dir.clone(),
            git_dir,
            is_bare: true,
            prefix: String::new(),
            environment: Vec::new(),
        }
    }

    /// A call of Git at the top of this repository.
    pub fn git(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
        let mut git = Git::new(&self.top, arguments);
        for (name, value) in &self.environment {
            git = git.env(name, value);
        }
        // Naming it keeps `safe.bareRepository = explicit` content.
        if self.is_bare {
            git.env("GIT_DIR", &self.git_dir)
        } else {
            git
        }
    }

    /// The Git directory that all linked worktrees share.
    pub fn common_dir(&self) -> PathBuf {
        let link = std::fs::read_to_string(self.git_dir.join("commondir"));
        link.map_or_else(
            |_| self.git_dir.clone(),
            |link| self.git_dir.join(link.trim_end()),
        )
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir().join("shallow").exists()
    }

    pub fn config(&self) -> Result<Config> {
        Config::list(self.git(["config"]))
    }

    /// The full id of the commit that a revision names exactly as written.
    pub fn commit(&self, revision: &str) -> Result<Option<String>> {
        let git = self.git(["rev-parse", "--verify", "--quiet", "--end-of-options"]);
        let answer = git.arg(format!("{revision}^{{commit}}")).answer()?;
        Ok(answer.filter(|id| is_commit_id(id)))
    }

    /// The commit of a branch, tag or id that a user named, also a branch that only `origin` has.
    pub fn find_commit(&self, name: &str) -> Result<String> {
        for prefix in ["", "refs/remotes/origin/"] {
            if let Some(commit) = self.commit(&format!("{prefix}{name}"))? {
                return Ok(commit);
            }
        }
        let names = self.git([
            "for-each-ref",
            "--format=%(refname:short)",
            "refs/heads",
            "refs/tags",
        ]);
        Err(Diagnostic::error(
            "tpl::git::no_such_revision",
            format!("no revision is named `{name}`"),
        )
        .with_help("name a branch, a tag or a commit that exists")
        .suggesting(name, names.run()?.text().lines()))
    }

    /// The branch that HEAD is on, which may have no commit yet.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.git(["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    pub fn tags(&self) -> Result<Vec<String>> {
        let names = self
            .git(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/tags"])
            .run()?;
        Ok(names.text().lines().map(str::to_owned).collect())
    }

    /// Whether anything under these paths from the top is edited, staged or untracked.
    pub fn has_changes(&self, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<bool> {
        let git = self.git([
            "--no-optional-locks",
            "status",
            "--porcelain",
            "--untracked-files=normal",
            "--",
        ]);
        Ok(!git.args(paths).run()?.stdout.is_empty())
    }
}

/// Whether text is a full object id, in SHA-1 or SHA-256.
pub fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The first seven digits of an id.
pub fn short(id: &str) -> &str {
    id.get(..7).unwrap_or(id)
}

/// All of Git's settings as seen from a folder, read at once.
#[derive(Clone, Debug, Default)]
pub struct Config(Vec<(String, Option<String>)>);

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        Self::list(Git::new(folder, ["config"]))
    }

    fn list(config: Git) -> Result<Self> {
        let text = config.args(["--list", "-z"]).run()?.text();
        let entries = text
            .split_terminator('\0')
            .map(|entry| match entry.split_once('\n') {
                Some((key, value)) => (key.to_owned(), Some(value.to_owned())),
                None => (entry.to_owned(), None),
            });
        Ok(Self(entries.collect()))
    }

    /// A key with no value reads as `true`, as it does in Git.
    pub fn get(&self, key: &str) -> Option<&str> {
        let (_, value) = self
            .0
            .iter()
            .rev()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))?;
        Some(value.as_deref().unwrap_or("true"))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        let value = self.get(key)?.to_ascii_lowercase();
        Some(!matches!(&*value, "false" | "no" | "off" | "0" | ""))
    }

    /// Keys, in lower case but for their subsection, with their values.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (&**key, value.as_deref().unwrap_or("true")))
    }
}
