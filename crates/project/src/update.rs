//! Rendering again, onto the ref. HEAD, the index and the rendered files stay as they are.

use jigworks_git::Change;
use jigworks_harness::{Diagnostic, Result};
use jigworks_template::{Context, Located, Rendering, Revision, Source, Version};

use crate::state::State;
use crate::{Crossed, Made, Options, Origin, Project, migrations};

pub struct Update {
    pub revision: Revision,
    pub previous: Option<Revision>,
    /// Whether the ref gained a rendering, or would have.
    pub is_new: bool,
    pub commit: Option<String>,
    pub moved_commit: Option<String>,
    pub changes: Vec<Change>,
    pub migrations: Vec<Crossed>,
    pub started_new_history: bool,
    pub answers_changed: bool,
    pub composed_changed: bool,
    /// The ref has a rendering that the branch has not taken.
    pub is_pending: bool,
    /// `None` if nothing had to be rendered.
    pub context: Option<Context>,
    pub rendering: Option<Rendering>,
}

impl Project<'_> {
    /// `remote` is where the ref is shared; the new rendering follows what was last fetched from there.
    pub fn update(&mut self, options: &Options, remote: &str, dry_run: bool) -> Result<Update> {
        let (located, mut state) = self.survey(options, Some(remote))?;
        let mut update = Update {
            revision: located.revision.clone(),
            previous: state.latest().map(Origin::revision),
            is_new: false,
            commit: None,
            moved_commit: None,
            changes: Vec::new(),
            migrations: Vec::new(),
            started_new_history: false,
            answers_changed: false,
            composed_changed: false,
            is_pending: state.pending().is_some(),
            context: None,
            rendering: None,
        };
        let is_settled = state
            .pending()
            .zip(state.taken_origin())
            .is_none_or(|(tip, taken)| {
                // The tip may have been made on a branch that had other migrations to cross.
                taken
                    .lacks(&tip.origin)
                    .eq(tip.migrations.iter().map(|crossing| &crossing.path))
            });
        if is_settled
            && !options.has_answers()
            && state
                .latest()
                .is_some_and(|origin| self.is_current(origin, &located))
        {
            if !dry_run {
                self.settle_ref(&mut state)?;
            }
            return Ok(update);
        }
        self.warn_of_going_back(&located, &state, options)?;
        let mut made = self.make(located, &mut state, options)?;
        self.warn_of_stray_answers(&made.context, &state);
        let answers = made.context.recorded();
        update.answers_changed = answers != self.attachment.answers;
        update.composed_changed = made.rendering.composed != self.attachment.composed;
        let attachment = self
            .attachment
            .with_answers(&answers, &made.rendering.composed)?;
        self.follow(&mut state, &mut made, options, &mut update)?;
        update.is_pending |= update.is_new;
        // What a teammate changed through Copier waits for a merge to commit it: Copier needs a clean tree.
        update.answers_changed &=
            update.is_pending || answers != self.answers_after(state.taken.as_ref());
        if !dry_run {
            if update.is_new {
                self.extend(&mut state, &made, &mut update)?;
            }
            // The answers first: with them, running again finishes an interrupted update.
            if update.answers_changed || update.composed_changed {
                self.save(attachment)?;
            }
            self.settle_ref(&mut state)?;
        }
        self.warn_of_untracked(&made.rendering);
        (update.context, update.rendering) = (Some(made.context), Some(made.rendering));
        Ok(update)
    }

    /// Even with nothing new, the ref comes to hold what the branch took, so that a push shares it.
    fn settle_ref(&self, state: &mut State) -> Result<()> {
        self.append_base(state, &self.id)?;
        self.move_ref(state.local.as_deref(), &state.chain)
    }

    /// The revision to render, and where the branch stands.
    pub(crate) fn survey(
        &self,
        options: &Options,
        to_extend: Option<&str>,
    ) -> Result<(Located, State)> {
        let (located, state) = rayon::join(
            || self.locate(options),
            || self.state_online(to_extend, options),
        );
        let (located, state) = (located?, state?);
        let held = state
            .taken_origin()
            .map_or(Ok(None), |taken| self.hold(&located, taken, options))?;
        Ok((held.unwrap_or(located), state))
    }

    /// After `--ref` took a branch past its pin, a plain update stays there. Going back takes
    /// `--ref`, or an edit of the pin.
    fn hold(
        &self,
        located: &Located,
        taken: &Origin,
        options: &Options,
    ) -> Result<Option<Located>> {
        let Some(commit) = self.goes_back(located, taken, options)? else {
            return Ok(None);
        };
        let name = &located.revision.reference;
        let message = format!(
            "staying at {}, since {} is older",
            taken.revision(),
            located.revision
        );
        let help = format!(
            "set `ref` in {} to follow another revision, or pass `--ref {name}` to go back",
            self.path
        );
        self.workspace
            .warn([Diagnostic::warning("tpl::ops::held", message).with_help(help)]);
        let request = self.request(self.source(), Version::Named(commit.clone()), options);
        Ok(Some(Located {
            revision: taken.revision(),
            ..Source::locate(&request, &options.host)?
        }))
    }

    /// The commit of a rendering, if the revision to render is older and nobody asked for that.
    fn goes_back<'o>(
        &self,
        located: &Located,
        from: &'o Origin,
        options: &Options,
    ) -> Result<Option<&'o String>> {
        let (Some(repository), Some(wanted), Some(commit)) = (
            &located.repository,
            &located.revision.commit,
            from.commit_name(),
        ) else {
            return Ok(None);
        };
        let is_asked_for = options.version != Version::Default
            || (from.answers.is_some() && from.pin != self.attachment.settings.reference);
        let is_older = !is_asked_for
            && wanted != commit
            && located.revision.reference != from.reference
            && repository.is_ancestor(wanted, commit)?;
        Ok(is_older.then_some(commit))
    }

    /// The ref's tip may be another branch's, so one that this branch has not merged holds nothing back.
    fn warn_of_going_back(
        &self,
        located: &Located,
        state: &State,
        options: &Options,
    ) -> Result<()> {
        if let Some(tip) = state.pending().map(|tip| &tip.origin)
            && self.goes_back(located, tip, options)?.is_some()
        {
            let message = format!(
                "going back to {}: this branch has not merged {}",
                located.revision,
                tip.revision()
            );
            let help = format!(
                "`git tpl update --merge --ref {}` takes it for good",
                tip.reference
            );
            self.workspace
                .warn([Diagnostic::warning("tpl::ops::superseded", message).with_help(help)]);
        }
        Ok(())
    }

    /// An answer that was written into the attachment by hand, under a name that no question has.
    fn warn_of_stray_answers(&self, context: &Context, state: &State) {
        let Some(known) = state.latest().and_then(|origin| origin.answers.as_ref()) else {
            return;
        };
        let questions = || {
            context
                .template()
                .questions()
                .iter()
                .map(|question| &question.name)
        };
        let names = self.attachment.answers.keys();
        let strays = names
            .filter(|name| !known.contains_key(*name) && !questions().any(|known| known == *name));
        self.workspace.warn(strays.map(|name| {
            let message = format!("there is no question `{name}`, so its answer is dropped");
            Diagnostic::warning("tpl::answers::unknown_key", message)
                .in_file(&self.path)
                .suggesting(name, questions())
        }));
    }

    /// Settles whether a fresh rendering is new, and what it changes. If it is, the state gets its base.
    fn follow(
        &self,
        state: &mut State,
        made: &mut Made,
        options: &Options,
        update: &mut Update,
    ) -> Result<()> {
        let store = &self.workspace.store;
        let crossed = state.taken_origin().map_or(Ok(Vec::new()), |taken| {
            migrations::crossed(&made.context, taken)
        })?;
        made.rendered.migrations = crossed
            .iter()
            .map(|crossed| crossed.crossing.clone())
            .collect();
        made.rendered.base = self.taken_tree(state, options)?;
        let new = &made.rendered;
        let has_same_inputs =
            |origin: &Origin| origin.digest == new.origin.digest && self.has_settings_of(origin);
        let is_like = |tree: Option<&String>, origin: &Origin| {
            // Only a record can tell `status`, and the next update, that these give the same files.
            let is_worth_recording = new.origin.needs_the_user()
                && (origin.commit != new.origin.commit || !has_same_inputs(origin));
            tree == Some(&new.tree)
                && !is_worth_recording
                && origin.composed == new.origin.composed
                && (new.origin.dirty || !origin.dirty)
        };
        update.is_new = match (state.pending(), &state.taken) {
            (Some(tip), _) => {
                !is_like(Some(&tip.tree), &tip.origin)
                    || tip.migrations != new.migrations
                    || !has_same_inputs(&tip.origin)
            }
            (None, Some(taken)) => {
                !is_like(new.base.as_ref(), &taken.origin) || !crossed.is_empty()
            }
            (None, None) => true,
        };
        if !update.is_new {
            return Ok(());
        }
        let mut with_secrets = options.clone();
        with_secrets
            .inputs
            .supplied
            .extend(made.context.answers().clone());
        state.base = self.base(state, &with_secrets)?;
        if let Some(base) = &state.base {
            migrations::check_moves(store, base, made)?;
        }
        let previous = self.tree_of(state.pending().or(state.base.as_ref()));
        update.changes = store.changes(&previous, &new.tree)?;
        update.migrations = crossed;
        Ok(())
    }

    fn extend(&self, state: &mut State, made: &Made, update: &mut Update) -> Result<()> {
        let name = &made.context.template().name;
        update.started_new_history = state.chain.links.is_empty() && state.base.is_none();
        self.append_base(state, name)?;
        let chain = &mut state.chain;
        if let Some(previous) = chain.tip().map(|tip| tip.tree.clone()) {
            let [moved, _] = migrations::moved(
                &self.workspace.store,
                [&previous, &previous],
                &made.rendered.migrations,
            )?;
            if moved != previous && moved != made.rendered.tree {
                self.append_moves(chain, &moved)?;
                update.moved_commit = chain.tip_id().map(str::to_owned);
            }
        }
        self.append(chain, name, made.rendered.clone())?;
        update.commit = chain.tip_id().map(str::to_owned);
        Ok(())
    }
}
