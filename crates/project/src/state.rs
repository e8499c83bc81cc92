//! Where a branch stands: the rendering that it took, and the renderings made since.

use jigworks_git::Commit;
use jigworks_harness::{Diagnostic, Result};

use crate::chain::Chain;
use crate::taken::{NO_BASE, Taken};
use crate::{Options, Origin, Project, Rendered};

pub(crate) struct State {
    pub head: Option<Commit>,
    pub taken: Option<Taken>,
    /// Where the local ref is.
    pub local: Option<String>,
    /// Where it should be: a clone lacks it, and a teammate's update leaves it behind.
    pub chain: Chain,
    /// What was taken, if the repository has it.
    pub base: Option<Rendered>,
}

impl State {
    /// The ref's tip, if it came after what was taken, and is not another branch's return to an older version.
    pub fn pending(&self) -> Option<&Rendered> {
        let (tip, Some(taken)) = (self.chain.tip()?, &self.taken) else {
            return self.chain.tip();
        };
        let position = self
            .chain
            .position(taken)
            .filter(|position| *position > 0)?;
        let mut older = self.chain.links[position..]
            .iter()
            .filter_map(|link| link.rendered.as_ref());
        let tree = &older.next()?.tree;
        let goes_back = tip.origin.commit != taken.origin.commit
            && older.any(|old| old.origin.commit == tip.origin.commit);
        Some(tip).filter(|tip| !goes_back || tip.base.as_ref().is_none_or(|base| base == tree))
    }

    pub fn taken_origin(&self) -> Option<&Origin> {
        self.taken.as_ref().map(|taken| &taken.origin)
    }

    /// Of the newest rendering, whether or not it is merged.
    pub fn latest(&self) -> Option<&Origin> {
        self.pending()
            .map(|tip| &tip.origin)
            .or_else(|| self.taken_origin())
    }
}

impl Project<'_> {
    /// Reads only. With `to_extend`, the chain is one that the remote would accept a push onto.
    pub(crate) fn state(&self, to_extend: Option<&str>) -> Result<State> {
        let Some(head) = self.workspace.head()? else {
            return self.state_with(None, to_extend);
        };
        let taken = self
            .taken(&head)?
            .map(|taken| self.after_copier(taken, &head.tree))
            .transpose()?;
        self.state_with(taken, to_extend)
    }

    pub(crate) fn state_with(
        &self,
        taken: Option<Taken>,
        to_extend: Option<&str>,
    ) -> Result<State> {
        let workspace = self.workspace;
        let head = workspace.head()?;
        let has_taken = |chain: &Chain| match &taken {
            // A new rendering should follow the very commit that the branch merged.
            Some(Taken {
                commit: Some(commit),
                ..
            }) if to_extend.is_some() => chain.has_commit(commit),
            Some(taken) => chain.position(taken).is_some(),
            None => !chain.links.is_empty(),
        };
        let mut chain = Chain::read(workspace, &self.ref_name())?;
        let local = workspace
            .store
            .commit(&self.ref_name())?
            .map(|commit| commit.id);
        let remote = Chain::read(
            workspace,
            &self.tracking_ref(to_extend.unwrap_or(workspace.remote())),
        )?;
        let mut base = taken
            .as_ref()
            .and_then(|taken| chain.find(taken).or_else(|| remote.find(taken)))
            .cloned();
        if (to_extend.is_some() || !has_taken(&chain)) && !chain.extends(&remote) {
            chain = remote.clone();
        }
        if let Some((head, taken)) = head
            .as_ref()
            .zip(taken.as_ref())
            .filter(|_| !has_taken(&chain))
        {
            let merged = self.chain_in_history(head, taken)?;
            base = base.or_else(|| merged.find(taken).cloned());
            let is_better = merged.position(taken).is_some() || merged.extends(&chain);
            if is_better && (to_extend.is_none() || merged.extends(&remote)) {
                chain = merged;
            }
        }
        Ok(State {
            head,
            taken,
            local,
            chain,
            base,
        })
    }

    /// As [`Project::state`], but a shallow clone whose record is missing gets its history first.
    pub(crate) fn state_online(&self, to_extend: Option<&str>, options: &Options) -> Result<State> {
        match self.state(to_extend) {
            Err(error) if error.code == NO_BASE && self.unshallow(options)? => {
                self.state(to_extend)
            }
            state => state,
        }
    }

    /// Puts what was taken on the chain if it is not there, so that the next rendering follows it.
    pub(crate) fn append_base(&self, state: &mut State, name: &str) -> Result<()> {
        match (&state.base, &state.taken) {
            (Some(base), Some(taken)) if state.chain.position(taken).is_none() => {
                self.append(&mut state.chain, name, base.clone())
            }
            _ => Ok(()),
        }
    }

    /// The id of what was taken, which is rebuilt only if nothing recorded it.
    pub(crate) fn taken_tree(
        &self,
        state: &mut State,
        options: &Options,
    ) -> Result<Option<String>> {
        if let Some(tree) = state.taken.as_ref().and_then(|taken| taken.tree.clone()) {
            return Ok(Some(tree));
        }
        state.base = self.base(state, options)?;
        Ok(state.base.as_ref().map(|base| base.tree.clone()))
    }

    /// What was taken: found, else rebuilt exactly, else fetched. Never a guess.
    pub(crate) fn base(&self, state: &State, options: &Options) -> Result<Option<Rendered>> {
        let (Some(taken), Some(head), None) = (&state.taken, &state.head, &state.base) else {
            return Ok(state.base.clone());
        };
        let rebuild = || self.rebuild(taken, None, options).map(|made| made.rendered);
        // Rebuilding needs no project's remote, but it would run hooks a second time.
        let attempt = match (!taken.origin.ran_hooks).then(rebuild) {
            Some(Ok(rendered)) => return Ok(Some(rendered)),
            failed => failed,
        };
        if let Some(rendered) = self.fetch_base(head, taken, options)? {
            return Ok(Some(rendered));
        }
        let attempt = attempt.unwrap_or_else(rebuild);
        // The project may have changed a random value, which an older rendering still has.
        if attempt.is_err()
            && taken.origin.foreign.is_some()
            && let Some(older) = self.chain_in_history(head, taken)?.tip()
            && let Ok(made) = self.rebuild(taken, Some(&older.tree), options)
        {
            return Ok(Some(made.rendered));
        }
        attempt.map(Some).map_err(|cause| {
            let message = format!(
                "the rendering of {} that this branch took is not here, and cannot be rebuilt",
                taken.origin.revision()
            );
            let help = if self.workspace.repository.is_shallow() {
                "this clone is shallow: run `git fetch --unshallow`"
            } else {
                "run `git tpl push` in the clone where it was merged; if there is none, `git tpl adopt --ref REVISION` starts over from a fresh rendering"
            };
            Diagnostic::error(NO_BASE, message)
                .with_help(help)
                .caused_by(cause)
        })
    }

    fn fetch_base(
        &self,
        head: &Commit,
        taken: &Taken,
        options: &Options,
    ) -> Result<Option<Rendered>> {
        let workspace = self.workspace;
        if !options.host.cache.is_offline() {
            // Whether it helped is all that matters here.
            workspace.fetch(workspace.remote()).ok();
        }
        // Under any id, since an id changes with the template's address.
        let refs = [
            "for-each-ref",
            "--format=%(objectname)",
            "refs/tpl",
            "refs/remotes/*/tpl/*",
        ];
        for tip in workspace.repository.git(refs).run()?.text().lines() {
            if let Some(rendered) = Chain::read(workspace, tip)?.find(taken) {
                return Ok(Some(rendered.clone()));
            }
        }
        if !self.unshallow(options)? {
            return Ok(None);
        }
        Ok(self.chain_in_history(head, taken)?.find(taken).cloned())
    }

    /// Whether there is more history now.
    fn unshallow(&self, options: &Options) -> Result<bool> {
        let repository = &self.workspace.repository;
        if !repository.is_shallow() || options.host.cache.is_offline() {
            return Ok(false);
        }
        let fetch = repository.git([
            "fetch",
            "--quiet",
            "--unshallow",
            "--",
            self.workspace.remote(),
        ]);
        let deepened = fetch.answer()?.is_some();
        let message =
            "the history of this shallow clone was fetched, to find the rendering that it took";
        self.workspace
            .warn(deepened.then(|| Diagnostic::warning("tpl::ops::unshallowed", message)));
        Ok(deepened)
    }
}
