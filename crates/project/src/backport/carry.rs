//! Carrying the edits of a rendered file over to the lines of its source.

use std::collections::BTreeMap;
use std::ops::Range;

use jigworks_harness::{Diagnostic, Result};
use serde::Serialize;

use super::hunks;
use super::trace::{Traced, lines, without_end};

/// An edited line whose values were turned back into their expressions.
#[derive(Clone, Debug, Serialize)]
pub struct Unsubstituted {
    pub path: String,
    pub source: String,
    /// In the rendered file, from 1.
    pub line: usize,
    pub rendered: String,
    pub project: String,
    pub patched: String,
    pub expressions: Vec<String>,
}

pub(super) struct Carrier<'a> {
    pub path: &'a str,
    pub source_path: &'a str,
    pub source: Vec<&'a str>,
    pub rendered: Vec<&'a str>,
    pub traced: Vec<Option<Traced>>,
    /// By a line of the source: what goes before it, and what takes its place.
    pub inserted: BTreeMap<usize, String>,
    pub replaced: BTreeMap<usize, String>,
    pub unsubstituted: Vec<Unsubstituted>,
}

impl Carrier<'_> {
    /// The source that should render to `wanted`.
    pub fn carry(&mut self, wanted: &str) -> Result<String> {
        let wanted = lines(wanted);
        for operation in hunks::operations(&self.rendered, &wanted) {
            if operation.tag() != similar::DiffTag::Equal {
                self.change(operation.old_range(), &wanted[operation.new_range()])?;
            }
        }
        let mut patched = String::new();
        for index in 0..=self.source.len() {
            patched.extend(self.inserted.get(&index).map(String::as_str));
            patched.extend(
                self.replaced
                    .get(&index)
                    .map(String::as_str)
                    .or(self.source.get(index).copied()),
            );
        }
        Ok(patched)
    }

    /// Lines with values are matched up first; the plain ones between them follow.
    fn change(&mut self, old: Range<usize>, mut new: &[&str]) -> Result<()> {
        let mut from = old.start;
        for index in old.clone() {
            let traced = self.traced[index].clone().ok_or_else(|| {
                self.refusal(index, "comes from a loop, or from a line with tags")
            })?;
            if traced.values.is_empty() {
                continue;
            }
            let (source, rendered) = (self.source[traced.line], without_end(self.rendered[index]));
            let likeness = |line: &str| {
                shared_ends(rendered, without_end(line))
                    .iter()
                    .sum::<usize>()
            };
            let fits = new.iter().enumerate().filter_map(|(at, line)| {
                Some((
                    at,
                    with_expressions(&traced, source, rendered, without_end(line))?,
                ))
            });
            let best = fits.min_by_key(|(at, _)| std::cmp::Reverse(likeness(new[*at])));
            let (at, patched) = best.ok_or_else(|| {
                self.refusal(index, "was changed in a value, or right against one")
            })?;
            self.change_plain(from..index, &new[..at])?;
            self.replace(index, &patched, new[at]);
            self.unsubstituted.push(Unsubstituted {
                path: self.path.to_owned(),
                source: self.source_path.to_owned(),
                line: index + 1,
                rendered: rendered.to_owned(),
                project: without_end(new[at]).to_owned(),
                patched,
                expressions: traced
                    .values
                    .iter()
                    .map(|(_, expression)| source[expression.clone()].to_owned())
                    .collect(),
            });
            (from, new) = (index + 1, &new[at + 1..]);
        }
        self.change_plain(from..old.end, new)
    }

    fn change_plain(&mut self, old: Range<usize>, new: &[&str]) -> Result<()> {
        for (offset, index) in old.clone().enumerate() {
            let line = new.get(offset).copied().unwrap_or_default();
            self.replace(index, without_end(line), line);
        }
        let Some(rest) = new.get(old.len()..).filter(|rest| !rest.is_empty()) else {
            return Ok(());
        };
        let anchor = |index: Option<usize>, offset| {
            Some(self.traced.get(index?)?.as_ref()?)
                .map(|traced| (traced.depth, traced.line + offset))
        };
        let edge = (old.end == 0)
            .then_some((0, 0))
            .or((old.end == self.rendered.len()).then_some((0, self.source.len())));
        let (after, before) = (anchor(old.end.checked_sub(1), 1), anchor(Some(old.end), 0));
        // More of an edit stays with it. A new line goes under as few conditions as it can.
        let places = if old.is_empty() {
            [after, before, edge]
        } else {
            [after, None, None]
        };
        let (_, place) = (places.into_iter().flatten().min_by_key(|(depth, _)| *depth))
            .ok_or_else(|| self.refusal(old.end, "was put between generated lines"))?;
        self.inserted
            .entry(place)
            .or_default()
            .push_str(&rest.concat());
        Ok(())
    }

    /// `model` is the project's line. The source keeps its own line end, which a tag may trim, unless that was edited.
    fn replace(&mut self, index: usize, text: &str, model: &str) {
        let Some(traced) = &self.traced[index] else {
            return;
        };
        let end = |line: &str| line[without_end(line).len()..].to_owned();
        let is_same = end(model) == end(self.rendered[index]) && !model.is_empty();
        self.replaced.insert(
            traced.line,
            format!(
                "{text}{}",
                end(if is_same {
                    self.source[traced.line]
                } else {
                    model
                })
            ),
        );
    }

    pub fn refusal(&self, index: usize, problem: &str) -> Diagnostic {
        Diagnostic::error(
            "tpl::backport::substituted_region",
            format!(
                "line {} of the rendered `{}` {problem}",
                index + 1,
                self.path
            ),
        )
        .with_help(format!(
            "edit `{}` by hand, or leave this change out with --exclude or --hunk",
            self.source_path
        ))
    }
}

/// The lengths of the common start and the common end.
fn shared_ends(old: &str, new: &str) -> [usize; 2] {
    let start = old
        .bytes()
        .zip(new.bytes())
        .take_while(|(left, right)| left == right)
        .count();
    let ends = old
        .bytes()
        .skip(start)
        .rev()
        .zip(new.bytes().skip(start).rev());
    [
        start,
        ends.take_while(|(left, right)| left == right).count(),
    ]
}

/// The edited line with its expressions back, if every value is still there and stands apart from the edit.
fn with_expressions(traced: &Traced, source: &str, old: &str, new: &str) -> Option<String> {
    let [start, end] = shared_ends(old, new);
    let (mut patched, mut from) = (String::new(), 0);
    for (range, expression) in &traced.values {
        let value = Some(&old[range.clone()]).filter(|value| !value.is_empty())?;
        let at = if range.end <= start {
            range.start
        } else if old.len() - range.start <= end {
            new.len() - (old.len() - range.start)
        } else {
            let position = old
                .match_indices(value)
                .position(|(at, _)| at == range.start)?;
            new.match_indices(value)
                .nth(position)
                .filter(|_| old.matches(value).count() == new.matches(value).count())?
                .0
        };
        let grew_before = is_joined(old[..range.start].chars().rev(), new[..at].chars().rev());
        if grew_before || is_joined(old[range.end..].chars(), new[at + value.len()..].chars()) {
            return None;
        }
        patched.extend([new.get(from..at)?, &source[expression.clone()]]);
        from = at + value.len();
    }
    Some(patched + &new[from..])
}

/// Whether new text, read outward from a value, could as well be more of the value: `demo` to `demo-2`.
fn is_joined(old: impl Iterator<Item = char>, new: impl Iterator<Item = char>) -> bool {
    fn continues(mut text: impl Iterator<Item = char>) -> Option<char> {
        let first = text.next()?;
        let is_word = first.is_alphanumeric()
            || first == '_'
            || ("-.".contains(first) && text.next()?.is_alphanumeric());
        is_word.then_some(first)
    }
    let now = continues(new);
    now.is_some() && now != continues(old)
}
