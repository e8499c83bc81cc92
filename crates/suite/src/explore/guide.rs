//! Looking for answers that take a branch which nothing has taken yet.
//!
//! It starts from answers that got near the branch, varies only what its condition reads, and renders
//! only its file.

use std::collections::BTreeMap;
use std::sync::Arc;

use jigworks_harness::text;
use jigworks_template::{Branch, Value};
use rayon::prelude::*;

use super::chooser::Answered;
use super::explorer::Explorer;
use super::reads::{self, Clause};
use super::space::{Atlas, Knob, Picks};

/// How hard a branch is looked for. Every branch gets the cheap tries before any gets the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Effort {
    /// What its condition seems to ask for.
    Wish,
    /// The combinations of what its condition reads.
    Condition,
    /// Combinations of all that its file reads.
    File,
}

const BATCH: usize = 16;
const MOST_COMBINATIONS: usize = 256;

pub(super) struct Guide<'a> {
    explorer: &'a Explorer<'a>,
    /// How many more files it may render.
    allowance: usize,
    /// For each branch, the last try: its effort, and the taken branch that it started from.
    tried: Vec<Option<(Effort, Option<usize>)>>,
}

/// A knob's levels, those that would make a clause true first.
struct Ranked {
    levels: Vec<usize>,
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
        let efforts = [Effort::Wish, Effort::Condition, Effort::File];
        while efforts
            .into_iter()
            .any(|effort| self.round(atlas, effort, &mut found))
        {}
        found
    }

    /// Gives whether it made progress.
    fn round(&mut self, atlas: &mut Atlas, effort: Effort, found: &mut Vec<Arc<Picks>>) -> bool {
        let before = found.len();
        let mut branches = 0..self.tried.len();
        while !branches.is_empty()
            && self.allowance > 0
            && !jigworks_harness::interrupt::requested()
        {
            let missed = branches
                .by_ref()
                .filter(|&branch| atlas.witnesses[branch].is_none());
            let batch = missed.map(|branch| (branch, self.neighbour(atlas, branch)));
            let is_new = |&(branch, near): &(usize, _)| {
                self.tried[branch].is_none_or(|last| last.0 < effort || last.1 != near)
            };
            let batch: Vec<_> = batch.filter(is_new).take(BATCH).collect();
            let share = self.allowance.div_ceil(batch.len().max(1));
            let reach = |&(branch, near): &(usize, _)| {
                self.reach(
                    atlas,
                    branch,
                    self.attempts(atlas, branch, near, effort),
                    share,
                )
            };
            let results: Vec<_> = batch.par_iter().map(reach).collect();
            for ((branch, near), (spent, probes)) in batch.into_iter().zip(results) {
                self.tried[branch] = Some((effort, near));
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

    /// Gives what it spent, and the answer sets that took something new.
    fn reach(
        &self,
        atlas: &Atlas,
        branch: usize,
        attempts: Vec<Picks>,
        allowance: usize,
    ) -> (usize, Vec<Answered>) {
        let (mut spent, mut useful) = (0, Vec::new());
        let mut seen = rustc_hash::FxHashSet::default();
        for picks in attempts {
            let (answered, cost) =
                self.probe(&picks, branch, |picks| seen.insert(Arc::clone(picks)));
            let taken = answered.taken();
            if taken.iter().any(|&other| atlas.witnesses[other].is_none()) {
                useful.push(answered);
            }
            spent += cost;
            if taken.contains(&branch) || spent >= allowance {
                break;
            }
        }
        (spent, useful)
    }

    fn probe(
        &self,
        picks: &Picks,
        branch: usize,
        is_new: impl FnOnce(&Arc<Picks>) -> bool,
    ) -> (Answered, usize) {
        let template = self.explorer.template;
        let Branch { path, outcome, .. } = &template.branches()[branch];
        let answered = self.explorer.answer(picks);
        if outcome.starts_with("when") || !is_new(&answered.picks) {
            return (answered, 1);
        }
        // Any file may use a partial.
        let is_partial = template.partials().any(|(partial, _)| partial == path);
        let rendering = answered.render((!is_partial).then_some(path));
        (
            answered,
            1 + rendering.map_or(0, |rendering| rendering.files.len() / 8),
        )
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
            let (answered, cost) = self.probe(&fewer, branch, |_| true);
            self.allowance = self.allowance.saturating_sub(cost);
            if answered.taken().contains(&branch) {
                smallest = Arc::unwrap_or_clone(answered.picks);
            }
        }
        smallest
    }

    /// The taken branch that is likeliest to lie on the way to this one.
    fn neighbour(&self, atlas: &Atlas, index: usize) -> Option<usize> {
        const REACH: usize = 64;
        let branches = self.explorer.template.branches();
        let branch = &branches[index];
        let near = index.saturating_sub(REACH)..branches.len().min(index + REACH);
        let same_file = near.filter(|&other| branches[other].path == branch.path);
        let is_taken = |other: &usize| atlas.witnesses[*other].is_some();
        let distance = |other: &usize| {
            let other = &branches[*other];
            (
                other.block != branch.block,
                other.line.abs_diff(branch.line),
                !is_positive(other),
            )
        };
        same_file.filter(is_taken).min_by_key(distance).or_else(|| {
            let opens = |other: &Branch| is_positive(other) && branch.path.starts_with(&other.path);
            (0..index)
                .rev()
                .filter(is_taken)
                .find(|&other| opens(&branches[other]))
        })
    }

    fn attempts(
        &self,
        atlas: &Atlas,
        index: usize,
        near: Option<usize>,
        effort: Effort,
    ) -> Vec<Picks> {
        let branch = &self.explorer.template.branches()[index];
        let knobs = rank(atlas, &self.clauses(branch, effort));
        let defaults = Picks::new();
        let base = near
            .and_then(|near| atlas.witnesses[near].as_deref())
            .unwrap_or(&defaults);
        if effort == Effort::Wish {
            let end = |ranked: &Ranked| {
                if is_positive(branch) {
                    ranked.levels.first().copied()
                } else {
                    ranked.levels.last().copied()
                }
            };
            let wish: Vec<_> = knobs.iter().filter_map(end).collect();
            return vec![atlas.setting(base, &wish)];
        }
        let count = knobs.iter().fold(1, |count: usize, ranked| {
            count.saturating_mul(ranked.levels.len())
        });
        let mut random = fastrand::Rng::with_seed(index as u64);
        let combinations = (0..count.min(MOST_COMBINATIONS)).map(|mut number| {
            let levels = knobs.iter().map(|Ranked { levels }| {
                let digit = if count > MOST_COMBINATIONS {
                    random.usize(..levels.len())
                } else {
                    number % levels.len()
                };
                number /= levels.len();
                levels[digit]
            });
            atlas.setting(base, &levels.collect::<Vec<_>>())
        });
        combinations.collect()
    }

    fn clauses(&self, branch: &Branch, effort: Effort) -> Vec<Clause> {
        let Explorer {
            template,
            inspector,
            reads,
            ..
        } = self.explorer;
        let source = inspector.source(&branch.path).unwrap_or_default();
        let conditions: Vec<_> = if branch.outcome.starts_with("when") {
            let whens = template
                .questions()
                .iter()
                .filter_map(|question| question.when.as_ref());
            let whens = whens.filter(|when| when.place.line.unwrap_or(1) == branch.line);
            whens
                .filter_map(|when| when.written.as_str())
                .flat_map(reads::tags)
                .map(|(_, tag)| tag)
                .collect()
        } else if effort == Effort::File && template.partials().any(|(path, _)| path == branch.path)
        {
            // A macro's arguments may come from any answer.
            return (0..template.questions().len())
                .map(|question| Clause {
                    question,
                    ..Clause::default()
                })
                .collect();
        } else if effort == Effort::File {
            reads::tags(source)
                .chain(reads::tags(&branch.path))
                .map(|(_, tag)| tag)
                .collect()
        } else if branch.outcome.starts_with("path") {
            reads::tags(&branch.path)
                .filter_map(|(_, tag)| reads::condition(tag))
                .collect()
        } else {
            let line = text::line_span(source, branch.line);
            let tags =
                reads::tags(&source[line.start..]).take_while(|(span, _)| span.start < line.len());
            tags.filter_map(|(_, tag)| reads::condition(tag)).collect()
        };
        let distinct: std::collections::BTreeSet<_> = conditions.into_iter().collect();
        let clauses = distinct
            .into_iter()
            .take(MOST_COMBINATIONS)
            .flat_map(|tag| reads.clauses(tag, source));
        clauses
            .map(|clause| {
                if effort == Effort::File {
                    Clause {
                        question: clause.question,
                        ..Clause::default()
                    }
                } else {
                    clause
                }
            })
            .collect()
    }
}

fn is_positive(branch: &Branch) -> bool {
    branch.outcome.ends_with("true") || branch.outcome.ends_with("not empty")
}

/// The knobs that the clauses read, each with the levels that they can tell apart.
fn rank(atlas: &Atlas, clauses: &[Clause]) -> Vec<Ranked> {
    let mut knobs = BTreeMap::<&Knob, Ranked>::new();
    for clause in clauses {
        let is_named = |value: &Value| {
            let text = value.to_string();
            clause
                .texts
                .iter()
                .any(|named| named.eq_ignore_ascii_case(&text))
                || clause.numbers.contains(&text)
        };
        for (knob, levels) in atlas
            .knobs
            .iter()
            .filter(|(knob, _)| knob.question == clause.question)
        {
            let item = knob.item.as_ref().and_then(super::space::Setting::value);
            if item.is_some_and(|item| !clause.texts.is_empty() && !is_named(&item)) {
                continue;
            }
            let satisfies = |level: &usize| match atlas.levels[*level].setting.value() {
                Some(Value::Bool(is_on)) => is_on,
                Some(value) if clause.is_equation => is_named(&value),
                Some(value) => value.is_true(),
                None => false,
            };
            let (mut yes, mut no): (Vec<_>, Vec<_>) = levels.iter().copied().partition(satisfies);
            if clause.is_equation && !yes.is_empty() {
                // The values that it does not name are alike, unless an earlier `elif` takes one.
                no.truncate(4);
            }
            if clause.is_negated {
                std::mem::swap(&mut yes, &mut no);
            }
            let ranked = &mut knobs
                .entry(knob)
                .or_insert(Ranked { levels: Vec::new() })
                .levels;
            for level in yes.into_iter().chain(no.into_iter().rev()) {
                if !ranked.contains(&level) {
                    ranked.push(level);
                }
            }
        }
    }
    knobs.into_values().collect()
}
