//! Guessing which answers would take a branch, from the words of its condition.

use std::collections::BTreeMap;

use jigworks_harness::text;
use jigworks_template::{Branch, Value};

use super::explorer::Explorer;
use super::reads::{self, Clause};
use super::space::{Atlas, Knob, Picks};

const MOST_COMBINATIONS: usize = 256;

/// How hard a branch is looked for. Every branch gets the cheap tries before any gets the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    /// What its condition seems to ask for, on top of the defaults.
    Bare,
    /// The same, on top of answers that got near it.
    Wish,
    /// The combinations of what its condition reads.
    Condition,
    /// Combinations of all that its file reads.
    File,
}

/// A knob's levels, those that would make a clause true first.
struct Ranked {
    levels: Vec<usize>,
}

impl Explorer<'_> {
    /// The taken branch that is likeliest to lie on the way to this one.
    pub fn neighbour(&self, atlas: &Atlas, index: usize) -> Option<usize> {
        const REACH: usize = 64;
        let branches = self.template.branches();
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

    /// Answer sets that may take a branch, starting from those that took `near`.
    pub fn attempts(
        &self,
        atlas: &Atlas,
        index: usize,
        near: Option<usize>,
        effort: Effort,
    ) -> Vec<Picks> {
        let branch = &self.template.branches()[index];
        let knobs = rank(atlas, &self.clauses(branch, effort));
        let defaults = Picks::new();
        let base = near
            .and_then(|near| atlas.witnesses[near].as_deref())
            .unwrap_or(&defaults);
        if effort <= Effort::Wish {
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
        } = self;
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
