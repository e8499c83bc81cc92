//! Sharing the rendered refs through a remote.

use jigworks_git::cache::transport_error;
use jigworks_harness::{Diagnostic, Result};

use crate::{Project, Workspace};

/// Commits that the local ref has and the remote one lacks, and the reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation {
    pub ahead: usize,
    pub behind: usize,
}

impl Relation {
    pub fn name(self) -> &'static str {
        match (self.ahead, self.behind) {
            (0, 0) => "synced",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        }
    }
}

impl Workspace {
    pub fn fetch_refspec(remote: &str) -> String {
        format!("+refs/tpl/*:refs/remotes/{remote}/tpl/*")
    }

    /// No local ref moves.
    pub fn fetch(&self, remote: &str) -> Result<()> {
        let git = self.repository.git([
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--",
        ]);
        let output = git.args([remote, &Self::fetch_refspec(remote)]).output()?;
        if output.succeeded() {
            Ok(())
        } else {
            Err(transport_error(remote, &output))
        }
    }
}

impl Project<'_> {
    /// The tips of the local ref, and of the remote one when it was last fetched.
    pub fn tips(&self, remote: &str) -> Result<[Option<String>; 2]> {
        let tip = |name: String| {
            self.workspace
                .store
                .commit(&name)
                .map(|commit| Some(commit?.id))
        };
        Ok([tip(self.ref_name())?, tip(self.tracking_ref(remote))?])
    }

    /// `None` unless both exist.
    pub fn relation(&self, remote: &str) -> Result<Option<Relation>> {
        let [Some(local), Some(theirs)] = self.tips(remote)? else {
            return Ok(None);
        };
        let sides = self
            .workspace
            .repository
            .list_commits(["--left-right", &format!("{local}...{theirs}")])?;
        let ahead = sides.iter().filter(|line| line.starts_with('<')).count();
        Ok(Some(Relation {
            ahead,
            behind: sides.len() - ahead,
        }))
    }

    /// Never forces. A clone that has no ref yet pushes the renderings in its history.
    pub fn push(&self, remote: &str, dry_run: bool) -> Result<()> {
        let repository = &self.workspace.repository;
        let state = self.state(None)?;
        let tip = state.chain.tip_id().ok_or_else(|| self.no_rendered_ref())?;
        if dry_run {
            return Ok(());
        }
        let git = repository.git([
            "push",
            "--porcelain",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--",
            remote,
        ]);
        let output = git
            .arg(format!("{tip}:{}", self.ref_name()))
            .with_globs()
            .output()?;
        let report = output.text();
        if report.contains("[rejected]") {
            return Err(Diagnostic::error("tpl::git::diverged", format!("{remote} has renderings on {} that this clone lacks", self.ref_name()))
                .with_help("run `git tpl fetch` and `git tpl update`, which continues from them; then push again"));
        } else if report.contains("[remote rejected]") || output.stderr.contains("failed to push") {
            let message = format!("the push to {remote} was refused: {}", output.stderr);
            return Err(Diagnostic::error("tpl::git::push_rejected", message)
                .with_help("check that you may push refs/tpl/* there"));
        } else if !output.succeeded() {
            return Err(transport_error(remote, &output));
        }
        // An address in place of a remote's name has no tracking ref.
        repository
            .git(["update-ref", &self.tracking_ref(remote), tip])
            .output()?;
        self.move_ref(state.local.as_deref(), &state.chain)
    }
}
