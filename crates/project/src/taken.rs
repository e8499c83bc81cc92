//! Which rendering HEAD has taken: the base of the next merge.
//!
//! The record in HEAD's attachment says, since it travels with the files through clones, squashes,
//! rebases and reverts. Only git-tpl 0.16 and a plain `git merge` take a rendering without writing
//! it, so a rendering in history counts only if it came after the record and nothing recorded it.

use jigworks_git::{Commit, is_commit_id};
use jigworks_harness::{Diagnostic, Result};
use jigworks_template::Answers;

use crate::attachment::Record;
use crate::chain::Chain;
use crate::search::Reach;
use crate::{Origin, Project, Rendered, Trailers};

pub(crate) const NO_BASE: &str = "tpl::ops::no_base";
const TOUCHES_RECORD: &str = "-G^inputs *=";

#[derive(Clone, Debug)]
pub(crate) struct Taken {
    pub origin: Origin,
    /// Unknown for a rendering by git-tpl 0.16 that was squashed or rebased.
    pub tree: Option<String>,
    /// The rendered commit, if it is known to be in HEAD's history.
    pub commit: Option<String>,
    /// The answers in the record, if Copier has updated the project since.
    pub recorded_answers: Option<Answers>,
}

impl Taken {
    pub fn is(&self, rendered: &Rendered) -> bool {
        let (ours, theirs) = (&self.origin, &rendered.origin);
        let has_same_tree = match &self.tree {
            Some(tree) => *tree == rendered.tree,
            None => !ours.dirty && ours.data == theirs.data && ours.composed == theirs.composed,
        };
        has_same_tree
            && ours.commit_name() == theirs.commit_name()
            && ours.digest == theirs.digest
            && ours.dirty == theirs.dirty
    }
}

impl Project<'_> {
    /// `None` if HEAD has taken nothing yet.
    pub(crate) fn taken(&self, head: &Commit) -> Result<Option<Taken>> {
        let Some(attachment) = self.attachment_in(&head.tree)? else {
            // git-tpl 0.16 can leave the attachment uncommitted.
            return self.newest_in(&self.marked(head, Reach::All)?);
        };
        if let Some(record) = &attachment.record {
            return self.taken_since(head, record, &head.id);
        }
        let marked = self.marked(head, Reach::All)?;
        let newest = self.newest_in(&marked)?;
        let had_record = marked
            .iter()
            .any(|commit| commit.message.contains(&self.taken_trailer("")));
        if newest.is_some() && !had_record {
            return Ok(newest);
        }
        // git-tpl 0.16 drops the record when it saves answers.
        let dropper = self.last_to_touch_record(&head.id)?;
        let before = dropper.map_or(Ok(None), |id| {
            self.workspace.store.commit(&format!("{id}^"))
        })?;
        if let Some(before) = before
            && let Some(record) = self
                .attachment_in(&before.tree)?
                .and_then(|attachment| attachment.record)
        {
            return self.taken_since(head, &record, &before.id);
        }
        if newest.is_none() && !self.was_attached_alone(head)? {
            return Err(self.unknown_base());
        }
        Ok(newest)
    }

    /// The record that the commit `holder` has, unless a newer rendering came unrecorded.
    fn taken_since(&self, head: &Commit, record: &Record, holder: &str) -> Result<Option<Taken>> {
        let repository = &self.workspace.repository;
        let mut recorded = self.read_record(record)?;
        let marked = self.marked(head, Reach::SinceRecord)?;
        // History may hold another project's renderings, as after `git subtree add`.
        let sources = [
            Some(self.source()),
            recorded.as_ref().map(|taken| &*taken.origin.source),
        ];
        let newest = self.newest_commit_in(&marked, |source| sources.contains(&Some(source)))?;
        if let Some((id, newest)) = newest {
            let trailer = newest.tree.as_deref().map(|tree| self.taken_trailer(tree));
            let was_recorded = trailer
                .is_some_and(|line| marked.iter().any(|commit| commit.message.contains(&line)));
            if !was_recorded {
                let writer = self.last_to_touch_record(holder)?;
                if !writer.map_or(Ok(false), |writer| repository.is_ancestor(&id, &writer))? {
                    return Ok(Some(newest));
                }
            }
        }
        if let Some(taken) = &mut recorded {
            // Each side of a merge may have one, and their dates do not say which took more.
            let trailer = self.taken_trailer("");
            for taker in marked.iter().filter(|c| c.message.contains(&trailer)) {
                if let Some(newer) = self.overtaken(taken, taker, &head.id)? {
                    return Ok(Some(newer));
                }
            }
            taken.commit = self.commit_of(taken, &marked)?;
        }
        Ok(recorded)
    }

    /// The later rendering that the commit `taker` merged, if no revert brought the older record
    /// back: then a merge of two branches did, and its files have the later one all the same.
    fn overtaken(&self, recorded: &Taken, taker: &Commit, head: &str) -> Result<Option<Taken>> {
        let Some(id) = taker.parents.get(1) else {
            return Ok(None);
        };
        let chain = self.pure_chain(id)?;
        if chain
            .position(recorded)
            .is_none_or(|position| position == 0)
        {
            return Ok(None);
        }
        let since = [
            TOUCHES_RECORD,
            "--full-history",
            "--no-merges",
            "--ancestry-path",
            &format!("^{id}"),
        ];
        if self.last_change(head, &since)?.is_some() {
            return Ok(None);
        }
        self.newest_in(std::slice::from_ref(&chain.links[0].commit))
    }

    fn read_record(&self, record: &Record) -> Result<Option<Taken>> {
        if record.tree.is_empty() {
            return Ok(None);
        }
        let origin = Origin::decode(&record.inputs)
            .filter(|_| is_commit_id(&record.tree))
            .ok_or_else(|| {
                Diagnostic::error(
                    "tpl::config::parse",
                    "the committed `[taken]` table is damaged",
                )
                .in_file(&self.path)
                .with_help("restore the table from an earlier commit, and commit it")
            })?;
        Ok(Some(Taken {
            origin,
            tree: Some(record.tree.clone()),
            commit: None,
            recorded_answers: None,
        }))
    }

    /// The rendered commit, among these commits and what they merged.
    fn commit_of(&self, taken: &Taken, commits: &[Commit]) -> Result<Option<String>> {
        for id in commits
            .iter()
            .map(|commit| commit.parents.get(1).unwrap_or(&commit.id))
        {
            let chain = self.pure_chain(id)?;
            if let Some(position) = chain.position(taken) {
                return Ok(Some(chain.links[position].commit.id.clone()));
            }
        }
        Ok(None)
    }

    /// The chain of the rendered commit in HEAD's history that has what was taken, else of the newest.
    pub(crate) fn chain_in_history(&self, head: &Commit, taken: &Taken) -> Result<Chain> {
        if let Some(commit) = &taken.commit {
            return Chain::read(self.workspace, commit);
        }
        let mut newest = Chain::default();
        for commit in self.marked(head, Reach::All)? {
            if newest.has_commit(&commit.id) {
                continue;
            }
            let chain = self.pure_chain(&commit.id)?;
            if chain.position(taken).is_some() {
                return Ok(chain);
            }
            if newest.links.is_empty()
                && Trailers::read(&commit.message).is_some_and(|trailers| self.owns(&trailers))
            {
                newest = chain;
            }
        }
        Ok(newest)
    }

    /// Empty unless the commit holds a rendering and nothing else. A rebased or squashed copy has
    /// the same trailers but the whole project as its tree: taken for a base, it would delete files.
    fn pure_chain(&self, id: &str) -> Result<Chain> {
        let store = &self.workspace.store;
        let chain = Chain::read(self.workspace, id)?;
        let (Some(tip), Some(oldest)) = (chain.links.first(), chain.links.last()) else {
            return Ok(chain);
        };
        let is_pure = match (
            Trailers::read(&tip.commit.message).and_then(|trailers| trailers.tree),
            &tip.rendered,
        ) {
            (Some(tree), Some(rendered)) => tree == rendered.tree,
            _ => oldest
                .commit
                .parents
                .first()
                .map_or(Ok(None), |parent| store.commit(parent))?
                .is_none(),
        };
        Ok(
            if is_pure && store.at(&tip.commit.tree, &self.path)?.is_none() {
                chain
            } else {
                Chain::default()
            },
        )
    }

    fn newest_in(&self, commits: &[Commit]) -> Result<Option<Taken>> {
        Ok(self
            .newest_commit_in(commits, |_| true)?
            .map(|(_, taken)| taken))
    }

    /// The first commit that is, or was made from, a rendering for this attachment.
    fn newest_commit_in(
        &self,
        commits: &[Commit],
        is_source: impl Fn(&str) -> bool,
    ) -> Result<Option<(String, Taken)>> {
        let described = commits
            .iter()
            .filter_map(|commit| Some((commit, Trailers::read(&commit.message)?)));
        let Some((commit, trailers)) = described
            .into_iter()
            .find(|(_, trailers)| self.owns(trailers) && is_source(&trailers.origin.source))
        else {
            return Ok(None);
        };
        let pure = self
            .pure_chain(&commit.id)?
            .tip()
            .map(|rendered| rendered.tree.clone());
        let taken = Taken {
            origin: trailers.origin,
            commit: pure.as_ref().map(|_| commit.id.clone()),
            tree: pure.or(trailers.tree),
            recorded_answers: None,
        };
        Ok(Some((commit.id.clone(), taken)))
    }

    fn last_to_touch_record(&self, from: &str) -> Result<Option<String>> {
        self.last_change(from, &[TOUCHES_RECORD])
    }

    fn last_change(&self, from: &str, conditions: &[&str]) -> Result<Option<String>> {
        let options = [
            "log",
            "-1",
            "--format=%H",
            "--no-show-signature",
            "--no-follow",
            "--no-patch",
            "--diff-merges=first-parent",
        ];
        let id = self
            .workspace
            .repository
            .git(options)
            .args(conditions)
            .args([from, "--", &self.path])
            .run()?
            .text();
        Ok(Some(id).filter(|id| !id.is_empty()))
    }

    /// Whether the attachment came in a commit of its own, as `init --no-merge` makes it.
    fn was_attached_alone(&self, head: &Commit) -> Result<bool> {
        let store = &self.workspace.store;
        let added = self.last_change(&head.id, &["--diff-filter=A"])?;
        let Some(added) = added.map_or(Ok(None), |id| store.commit(&id))? else {
            return Ok(false);
        };
        let before = store
            .commit(&format!("{}^", added.id))?
            .map_or_else(|| store.empty_tree(), |parent| parent.tree);
        Ok(store.changes(&before, &added.tree)?.len() == 1)
    }

    fn unknown_base(&self) -> Diagnostic {
        let error = Diagnostic::error(
            NO_BASE,
            "neither the attachment nor this branch's history says which rendering it took",
        );
        if self.workspace.repository.is_shallow() {
            return error.with_help("this clone is shallow: run `git fetch --unshallow`");
        }
        error.with_help("run `git tpl adopt --ref REVISION`, with the revision of the template that the project last took")
    }
}

pub(crate) fn nothing_taken() -> Diagnostic {
    Diagnostic::error(
        "tpl::log::not_applied",
        "this branch has taken no rendering yet",
    )
    .with_help("run `git tpl update --merge`")
}
