//! Taking a rendering into the branch.
//!
//! The result is worked out in memory (`preview`), checked against the working tree (`checks`),
//! then written and committed (`apply`), with a `journal` that lets an interrupted run be undone.

mod apply;
mod checks;
mod filters;
mod journal;
mod preview;

use jigworks_git::{Change, Item};
use jigworks_harness::{Diagnostic, Mode, Result};
pub use preview::{Counted, Preview};

use crate::chain::Link;
use crate::state::State;
use crate::{Attachment, Project, Rendered, Workspace};

/// More renderings than this behind the branch are not worth testing one by one.
const MOST_REPLAYS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct MergeOptions {
    pub no_commit: bool,
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    UpToDate,
    /// The branch had no commit, and starts at this rendering.
    FastForward(String),
    Merged(String),
    Staged,
    /// By paths from the top of the repository.
    Conflicted(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Merge {
    pub outcome: Outcome,
    /// Files that the project had deleted, and that the template makes whenever they are absent.
    pub recreated: Vec<String>,
}

/// All that a commit on the branch will be, before anything is written.
pub(crate) struct Taking {
    /// With the attachment in it.
    pub preview: Preview,
    /// From HEAD's tree.
    pub changes: Vec<Change>,
    pub head: Option<String>,
    /// HEAD first.
    pub parents: Vec<String>,
    pub message: String,
    /// False if the commit only adds the attachment.
    pub is_merge: bool,
    pub path: String,
    /// The attachment as it was before: what an abort puts back.
    pub before: String,
    pub recorded: Item,
}

impl Project<'_> {
    pub fn merge(&self, options: &MergeOptions) -> Result<Merge> {
        let workspace = self.workspace;
        let (idle, state) = rayon::join(|| workspace.check_idle(&self.path), || self.state(None));
        let state = idle.and(state)?;
        let (Some(tip), Some(rendered)) = (state.chain.tip_id(), self.mergeable(&state)?) else {
            return Ok(Merge {
                outcome: Outcome::UpToDate,
                recreated: Vec::new(),
            });
        };
        let mut taking = self.taking(&state, rendered)?;
        workspace.check_way(&taking)?;
        let trailer = self.taken_trailer(&rendered.tree);
        let joins_ref = match self.replay(&state, tip)? {
            Replay::Misleading => false,
            Replay::Exact if !taking.preview.is_adjusted => true,
            // A rendering that cannot be rebuilt is worth having in history all the same.
            Replay::Exact | Replay::Noisy => !rendered.origin.is_reproducible(),
        };
        let message = if joins_ref {
            taking.parents.push(tip.to_owned());
            taking
                .parents
                .extend(self.record_commit(&state, &taking, rendered)?);
            format!("Merge {}\n\n{trailer}\n", self.ref_name())
        } else {
            format!(
                "Merge {}\n\n{}{trailer}\n",
                self.ref_name(),
                self.trailers_of(rendered)
            )
        };
        taking.message = options
            .message
            .as_ref()
            .map_or(message, |message| format!("{}\n", message.trim_end()));
        self.check_unchanged()?;
        workspace.take(&taking, !options.no_commit)
    }

    /// The rendering that a merge would take. The ref is shared by all branches, so it may be another's.
    pub(crate) fn mergeable<'s>(&self, state: &'s State) -> Result<Option<&'s Rendered>> {
        match state.pending() {
            Some(tip) if self.describes(&tip.origin) => Ok(Some(tip)),
            Some(_) => {
                let message = format!(
                    "{} was rendered from other answers or settings than {} has",
                    self.ref_name(),
                    self.path
                );
                Err(Diagnostic::error("tpl::ops::other_rendering", message)
                    .with_help("run `git tpl update` on this branch first"))
            }
            None if state.taken.is_some() => Ok(None),
            None => Err(self.no_rendered_ref()),
        }
    }

    pub(crate) fn no_rendered_ref(&self) -> Diagnostic {
        Diagnostic::error(
            "tpl::ops::no_rendered_ref",
            format!("there is no {} yet", self.ref_name()),
        )
        .with_help("run `git tpl update`")
    }

    pub(crate) fn taking(&self, state: &State, rendered: &Rendered) -> Result<Taking> {
        let preview = self.preview(&self.tree_of(state.base.as_ref()), rendered)?;
        let attachment = self
            .attachment
            .with_record(Some((&rendered.tree, &rendered.origin)))?;
        Ok(Taking {
            is_merge: state.head.is_some(),
            ..self.taking_of(state, preview, &attachment)?
        })
    }

    /// A commit of the attachment alone.
    pub(crate) fn attachment_taking(
        &self,
        state: &State,
        attachment: &Attachment,
        message: String,
    ) -> Result<Taking> {
        Ok(Taking {
            message,
            ..self.taking_of(
                state,
                Preview::of_nothing(self.workspace.head_tree()?),
                attachment,
            )?
        })
    }

    fn taking_of(
        &self,
        state: &State,
        mut preview: Preview,
        attachment: &Attachment,
    ) -> Result<Taking> {
        let store = &self.workspace.store;
        // CRLF in the working tree is the checkout's doing, unless the committed file has it too.
        let keeps_crlf = store
            .file_at(&preview.from, &self.path)?
            .is_some_and(|bytes| bytes.contains(&b'\r'));
        let text = if keeps_crlf {
            attachment.text.clone()
        } else {
            attachment.text.replace("\r\n", "\n")
        };
        let recorded = Item::file(Mode::Regular, store.add_blob(text.into_bytes()));
        preview.tree = store.edit(&preview.tree, [(&self.path, Some(recorded.clone()))])?;
        let head = state.head.as_ref().map(|head| head.id.clone());
        Ok(Taking {
            changes: store.changes(&preview.from, &preview.tree)?,
            preview,
            parents: Vec::from_iter(head.clone()),
            head,
            message: String::new(),
            is_merge: false,
            path: self.path.clone(),
            before: self.attachment.text.clone(),
            recorded,
        })
    }

    /// A rebase drops a merge commit with all that only it changed. So the attachment's change is also
    /// a commit of its own, beside the rendering: a rebase keeps it, and a revert of the merge undoes it.
    fn record_commit(
        &self,
        state: &State,
        taking: &Taking,
        rendered: &Rendered,
    ) -> Result<Option<String>> {
        let Workspace {
            repository,
            config,
            store,
            ..
        } = self.workspace;
        let Some(head) = &state.head else {
            return Ok(None);
        };
        let tree = store.edit(&head.tree, [(&self.path, Some(taking.recorded.clone()))])?;
        store.save(&[&tree, &taking.preview.tree])?;
        let message = format!(
            "chore(tpl): record {}\n\n{}\n",
            rendered.origin.revision(),
            self.taken_trailer(&rendered.tree)
        );
        Ok(Some(
            repository
                .make_commit(config, &tree, &[&head.id], &message)?
                .id,
        ))
    }

    /// A rebase would replay each commit of the ref that the branch lacks.
    fn replay(&self, state: &State, tip: &str) -> Result<Replay> {
        let (Some(head), Some(taken)) = (&state.head, &state.taken) else {
            return Ok(Replay::Exact);
        };
        let (store, links) = (&self.workspace.store, &state.chain.links);
        let position = state.chain.position(taken).unwrap_or_default();
        let lacking = if taken.commit.as_ref() == Some(&links[position].commit.id) {
            position
        } else {
            let range = [tip, &format!("^{}", head.id)];
            let commits = self.workspace.repository.list_commits(range)?;
            commits.len().min(links.len())
        };
        if lacking < position || self.claims_another_branch(&links[..lacking])? {
            return Ok(Replay::Misleading);
        } else if lacking == position {
            return Ok(Replay::Exact);
        } else if lacking > position + MOST_REPLAYS {
            return Ok(Replay::Noisy);
        }
        let ours = self.placed(&self.part_of(&head.tree)?)?;
        for index in position..lacking {
            let parent = links
                .get(index + 1)
                .map_or_else(|| store.empty_tree(), |link| link.commit.tree.clone());
            let replayed = store.merge(&parent, [&ours, &links[index].commit.tree], ["", ""])?;
            if !replayed.is_clean || replayed.tree != ours {
                return Ok(Replay::Noisy);
            }
        }
        Ok(Replay::Exact)
    }

    /// Whether these commits of the ref include a rendering that another branch has merged, and that
    /// the newest does not continue. With it in both histories, a merge of the two branches would undo it.
    fn claims_another_branch(&self, links: &[Link]) -> Result<bool> {
        let mut renderings = links
            .iter()
            .filter_map(|link| Some((&link.commit.id, link.rendered.as_ref()?)));
        let Some((_, tip)) = renderings.next() else {
            return Ok(false);
        };
        let (mut continued, mut conditions) = (&tip.base, Vec::new());
        for (id, rendered) in renderings {
            let (old, new) = (&rendered.origin, &tip.origin);
            if continued.as_ref() == Some(&rendered.tree) {
                continued = &rendered.base;
            } else if old.digest != new.digest || old.reference != new.reference {
                conditions.push(format!("--contains={id}"));
            }
        }
        if conditions.is_empty() {
            return Ok(false);
        }
        let branches = [
            "for-each-ref",
            "--format=%(refname)",
            "refs/heads",
            "refs/remotes",
        ];
        let git = self.workspace.repository.git(branches).args(conditions);
        let own = format!("/tpl/{}", self.id);
        Ok(git
            .run()?
            .text()
            .lines()
            .any(|name| name.starts_with("refs/heads/") || !name.ends_with(&own)))
    }
}

/// What a later rebase or merge would make of a merge with the ref as a parent.
enum Replay {
    /// This update and no more.
    Exact,
    /// Older updates too, which were squashed or rebased: they would conflict.
    Noisy,
    /// Only a part of this update, since an older one was reverted; or the undoing of another branch's.
    Misleading,
}
