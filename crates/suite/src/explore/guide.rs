//! Looking for answers that take a branch which nothing has taken yet.
//!
//! It starts from answers that got near the branch, varies only what its condition reads, and renders
//! only its file.

use std::collections::BTreeMap;
use std::sync::Arc;

use jigworks_harness::interrupt;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::chooser::Answered;
use super::explorer::Explorer;
use super::space::{Atlas, Picks};
use super::steer::Effort;

const BATCH: usize = 16;
/// The least that it costs to render every file.
pub(super) const WHOLE_RENDERING: usize = 8;

pub(super) struct Guide<'a> {
    explorer: &'a Explorer<'a>,
    /// What it may still spend: one for each answer set, and one for each eight files.
    allowance: usize,
    /// For each branch, the last try: its effort, and the taken branch that it started from.
    tried: Vec<Option<(Effort, Option<usize>)>>,
}

impl<'a> Guide<'a> {
    pub fn new(explorer: &'a Explorer<'a>, allowance: usize) -> Self {
        let tried = vec![None; explorer.template.branches().len()];
        Self {
            explorer,
            allowance,
            tried,
        }
    }

    /// Gives the answer sets that took a new branch.
    pub fn run(&mut self, atlas: &mut Atlas) -> Vec<Arc<Picks>> {
        let mut found = Vec::new();
        let efforts = [Effort::Bare, Effort::Wish, Effort::Condition, Effort::File];
        while efforts
            .into_iter()
            .any(|effort| self.round(atlas, effort, &mut found))
        {}
        found
    }

    /// Gives whether it made progress.
    fn round(&mut self, atlas: &mut Atlas, effort: Effort, found: &mut Vec<Arc<Picks>>) -> bool {
        let before = found.len();
        // A wish is a single answer set, so all of them can be made at once and equal ones shared.
        let batch = if effort <= Effort::Wish {
            usize::MAX
        } else {
            BATCH
        };
        let mut branches = 0..self.tried.len();
        while !branches.is_empty() && self.allowance > 0 && !interrupt::requested() {
            let groups = self.plan(atlas, effort, &mut branches, batch);
            let groups: Vec<_> = groups.into_iter().take(self.allowance).collect();
            let share = self.allowance.div_ceil(groups.len().max(1));
            let results = groups
                .par_iter()
                .map(|(attempts, wanted)| self.reach(atlas, wanted, attempts, share));
            for (spent, probes) in results.collect::<Vec<_>>() {
                self.allowance = self.allowance.saturating_sub(spent);
                for answered in probes {
                    atlas.learn(&answered.picks, &answered.asked);
                    if atlas.witness(&answered.picks, &answered.taken()) {
                        found.push(answered.picks);
                    }
                }
            }
        }
        found.len() > before
    }

    /// The answer sets to try for the next missed branches, each list with the branches that it is for.
    fn plan(
        &mut self,
        atlas: &Atlas,
        effort: Effort,
        branches: &mut std::ops::Range<usize>,
        most: usize,
    ) -> BTreeMap<Vec<Picks>, Vec<usize>> {
        let explorer = self.explorer;
        let missed = branches.filter(|&branch| atlas.witnesses[branch].is_none());
        let starts = missed.map(|branch| {
            (
                branch,
                (effort > Effort::Bare)
                    .then(|| explorer.neighbour(atlas, branch))
                    .flatten(),
            )
        });
        let is_new = |&(branch, near): &(usize, _)| {
            self.tried[branch]
                .is_none_or(|last| last.0 < effort || (effort > Effort::Bare && last.1 != near))
        };
        let starts: Vec<_> = starts.filter(is_new).take(most).collect();
        let attempts = starts
            .par_iter()
            .map(|&(branch, near)| explorer.attempts(atlas, branch, near, effort));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (attempts, (branch, near)) in attempts.collect::<Vec<_>>().into_iter().zip(starts) {
            self.tried[branch] = Some((effort, near));
            groups.entry(attempts).or_default().push(branch);
        }
        groups
    }

    /// Gives what it spent, and the answer sets that took something new.
    fn reach(
        &self,
        atlas: &Atlas,
        wanted: &[usize],
        attempts: &[Picks],
        allowance: usize,
    ) -> (usize, Vec<Answered>) {
        let (mut spent, mut useful) = (0, Vec::new());
        let mut seen = FxHashSet::default();
        let mut wanted = wanted.to_vec();
        for picks in attempts {
            let answered = self.explorer.answer(picks);
            spent += if seen.insert(Arc::clone(&answered.picks)) {
                self.probe(&answered, &wanted)
            } else {
                1
            };
            let taken = answered.taken();
            if taken.iter().any(|&other| atlas.witnesses[other].is_none()) {
                useful.push(answered);
            }
            wanted.retain(|branch| taken.binary_search(branch).is_err());
            if wanted.is_empty() || spent >= allowance {
                break;
            }
        }
        (spent, useful)
    }

    /// Renders the files that the branches are in, and gives what that cost.
    fn probe(&self, answered: &Answered, wanted: &[usize]) -> usize {
        let template = self.explorer.template;
        let branches = wanted.iter().map(|&branch| &template.branches()[branch]);
        let paths: FxHashSet<_> = branches
            .clone()
            .filter(|branch| !branch.outcome.starts_with("when"))
            .map(|branch| &*branch.path)
            .collect();
        let (Ok(context), false) = (&answered.context, paths.is_empty()) else {
            return 1;
        };
        // Any file may use a partial.
        let has_partial = template
            .partials()
            .any(|(partial, _)| paths.contains(partial));
        let folders: Vec<_> = branches
            .filter(|branch| branch.outcome.starts_with("path"))
            .map(|branch| &*branch.path)
            .collect();
        let files = context.render_only(&|file| {
            has_partial
                || paths.contains(&*file.path)
                || folders.iter().any(|folder| file.path.starts_with(folder))
        });
        let cost = 1 + files.map_or(0, |files| files.len() / 8);
        if has_partial {
            cost.max(WHOLE_RENDERING)
        } else {
            cost
        }
    }

    /// Drops the picks that a branch does not need, as far as the allowance goes.
    pub fn shrink(&mut self, branch: usize, picks: &Picks) -> Picks {
        let mut smallest = picks.clone();
        for knob in picks.keys().rev() {
            if self.allowance == 0 || smallest.len() == 1 {
                break;
            }
            let mut fewer = smallest.clone();
            fewer.remove(knob);
            let answered = self.explorer.answer(&fewer);
            self.allowance = self
                .allowance
                .saturating_sub(self.probe(&answered, &[branch]));
            if answered.taken().contains(&branch) {
                smallest = Arc::unwrap_or_clone(answered.picks);
            }
        }
        smallest
    }
}
