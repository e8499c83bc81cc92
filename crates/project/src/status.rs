//! Whether the branch has all that its template and its answers give.

use jigworks_harness::{Diagnostic, Result};
use jigworks_template::{Composed, Revision};

use crate::make::SECRET_NEEDED;
use crate::{Options, Origin, Project, Relation, origin};

pub struct Status {
    /// The ref's tip, even if only history has it.
    pub tip: Option<String>,
    /// Of the newest rendering, merged or not.
    pub rendered: Option<Origin>,
    pub available: Revision,
    /// `None` if the template cannot be rendered without asking.
    pub available_composed: Option<Vec<Composed>>,
    pub template_moved: bool,
    pub answers_changed: bool,
    /// An update would give a new rendering.
    pub is_outdated: bool,
    pub is_merged: bool,
    /// A merge is waiting to be finished.
    pub is_merging: bool,
    pub renderings: usize,
    pub relation: Option<Relation>,
}

impl Status {
    pub fn is_pending(&self) -> bool {
        self.is_outdated || !self.is_merged
    }
}

impl Project<'_> {
    pub fn status(&self, options: &Options) -> Result<Status> {
        let workspace = self.workspace;
        let (located, mut state) = self.survey(options, None)?;
        // Another branch's rendering is no business of this one.
        let pending = state
            .pending()
            .filter(|tip| self.describes(&tip.origin))
            .cloned();
        let origin = pending
            .as_ref()
            .map(|tip| &tip.origin)
            .or(state.taken_origin())
            .cloned();
        let rendered = origin.as_ref();

        let available = located.revision.clone();
        let template_moved =
            available.dirty || rendered.is_none_or(|origin| origin.commit != available.commit);
        let answers_changed = rendered.is_some_and(|origin| {
            origin.digest != origin::digest(&self.answers_after(state.taken.as_ref()))
        });
        let (is_outdated, available_composed) = match rendered {
            Some(origin) if self.is_current(origin, &located) => (false, Some(Vec::new())),
            // Running hooks is for `update`.
            Some(origin) if origin.ran_hooks => (true, None),
            _ => match self.make(located, &mut state, options) {
                Ok(made) => {
                    let new = made.rendered;
                    let tree = pending.as_ref().map_or_else(
                        || self.taken_tree(&mut state, options),
                        |tip| Ok(Some(tip.tree.clone())),
                    )?;
                    let has_migrations = rendered.is_some_and(|old| {
                        old.answers.is_some() && old.lacks(&new.origin).next().is_some()
                    });
                    let is_same = tree.as_ref() == Some(&new.tree)
                        && rendered.is_some_and(|old| old.composed == new.origin.composed);
                    (!is_same || has_migrations, Some(new.origin.composed))
                }
                Err(error) if needs_the_user(&error) => (template_moved || answers_changed, None),
                Err(error) => return Err(error),
            },
        };
        Ok(Status {
            tip: state.chain.tip_id().map(str::to_owned),
            rendered: rendered.cloned(),
            available,
            available_composed,
            template_moved,
            answers_changed,
            is_outdated,
            is_merged: pending.is_none(),
            is_merging: workspace.is_merging(),
            renderings: state.chain.renderings().count(),
            relation: self.relation(workspace.remote())?,
        })
    }
}

/// Whether the template is fine, but takes an answer or trust that `status` does not ask for.
fn needs_the_user(error: &Diagnostic) -> bool {
    let answers = [
        "tpl::eval::unanswered",
        "tpl::eval::invalid_choice",
        "tpl::eval::pattern_mismatch",
        SECRET_NEEDED,
    ];
    error
        .chain()
        .iter()
        .any(|link| answers.contains(&&*link.code) || link.code.ends_with("::untrusted"))
}
