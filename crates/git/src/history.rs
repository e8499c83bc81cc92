//! Making commits, moving refs and searching history.

use jigworks_harness::{Diagnostic, Result};

use crate::{Commit, Config, Repository};

impl Repository {
    /// A commit with the user's identity, signed if their commits are. No ref moves and no hook runs.
    pub fn make_commit(
        &self,
        config: &Config,
        tree: &str,
        parents: &[&str],
        message: &str,
    ) -> Result<Commit> {
        let mut git = self.git(["commit-tree"]);
        if config.flag("commit.gpgsign") == Some(true) {
            git = git.arg("-S");
        }
        let git = git
            .args(parents.iter().flat_map(|parent| ["-p", parent]))
            .arg(tree);
        let output = git.input(message).run().map_err(without_identity)?;
        Ok(Commit {
            id: output.text(),
            tree: tree.to_owned(),
            parents: parents.iter().map(|&parent| parent.to_owned()).collect(),
            message: message.to_owned(),
        })
    }

    /// `Name <address>`, as a commit made now would have it.
    pub fn author(&self) -> Result<String> {
        let line = self
            .git(["var", "GIT_AUTHOR_IDENT"])
            .run()
            .map_err(without_identity)?
            .text();
        Ok(line
            .split_inclusive('>')
            .next()
            .unwrap_or_default()
            .to_owned())
    }

    /// Moves a ref, provided that it is still where it was; `None` means that it did not exist.
    pub fn move_ref(&self, name: &str, from: Option<&str>, to: &str, reason: &str) -> Result<()> {
        let git = self.git([
            "update-ref",
            "--create-reflog",
            "-m",
            reason,
            name,
            to,
            from.unwrap_or_default(),
        ]);
        git.run().map(drop).map_err(|cause| {
            Diagnostic::error("tpl::git::stale_ref", format!("cannot move {name}"))
                .with_help("run the command again; if Git names a lock file and no Git is running, delete that file first")
                .caused_by(cause)
        })
    }

    /// Whether `older` is `newer` or leads to it. False if either is not here.
    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        let git = self.git([
            "merge-base",
            "--is-ancestor",
            "--end-of-options",
            older,
            newer,
        ]);
        Ok(older == newer || git.answer()?.is_some())
    }

    /// The ids that `git rev-list` prints for these arguments.
    pub fn list_commits<S: AsRef<str>>(
        &self,
        arguments: impl IntoIterator<Item = S>,
    ) -> Result<Vec<String>> {
        let arguments = arguments
            .into_iter()
            .map(|argument| argument.as_ref().to_owned());
        let text = self.git(["rev-list"]).args(arguments).run()?.text();
        Ok(text.lines().map(str::to_owned).collect())
    }
}

fn without_identity(error: Diagnostic) -> Diagnostic {
    if !["identity unknown", "empty ident"]
        .iter()
        .any(|sign| error.message.contains(sign))
    {
        return error;
    }
    Diagnostic::error("tpl::git::no_identity", "Git does not know who you are")
        .with_help("set `user.name` and `user.email` with `git config`")
}
