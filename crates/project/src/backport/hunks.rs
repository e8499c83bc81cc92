//! The hunks of a difference: to choose among, and to write as a patch.

use std::fmt::Write;
use std::ops::Range;

use jigworks_harness::files;
use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

use super::trace::lines;

#[derive(Clone, Debug, Serialize)]
pub struct Hunk {
    /// Changes with any edit to the file.
    pub id: String,
    /// `PATH:ID`.
    pub spec: String,
    pub header: String,
    pub insertions: usize,
    pub deletions: usize,
    /// Each with its sign, and without its line end.
    pub lines: Vec<String>,
    #[serde(skip)]
    ranges: [Range<usize>; 2],
}

pub(super) fn operations(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices(Algorithm::Patience, old, new)
}

pub(super) fn hunks(path: &str, old: &str, new: &str) -> Vec<Hunk> {
    let content = files::sha256(format!("{path}\0{old}\0{new}").as_bytes());
    let (old, new) = (lines(old), lines(new));
    let groups = similar::group_diff_ops(operations(&old, &new), 3);
    let hunk = |group: Vec<DiffOp>| {
        let (first, last) = (group.first()?, group.last()?);
        let ranges = [
            first.old_range().start..last.old_range().end,
            first.new_range().start..last.new_range().end,
        ];
        let mut signed = Vec::new();
        for operation in &group {
            let is_same = operation.tag() == DiffTag::Equal;
            signed.extend(
                old[operation.old_range()]
                    .iter()
                    .map(|line| (if is_same { ' ' } else { '-' }, line)),
            );
            signed.extend(
                new[operation.new_range()]
                    .iter()
                    .filter(|_| !is_same)
                    .map(|line| ('+', line)),
            );
        }
        let count = |wanted| signed.iter().filter(|(sign, _)| *sign == wanted).count();
        let written = signed
            .iter()
            .flat_map(|(sign, line)| match line.strip_suffix('\n') {
                Some(line) => vec![format!("{sign}{line}")],
                None => vec![
                    format!("{sign}{line}"),
                    "\\ No newline at end of file".to_owned(),
                ],
            });
        let [from, to] = ranges.clone().map(|range| {
            format!(
                "{},{}",
                range.start + usize::from(!range.is_empty()),
                range.len()
            )
        });
        let header = format!("@@ -{from} +{to} @@");
        let id = files::sha256(format!("{content}{header}").as_bytes())[..12].to_owned();
        Some(Hunk {
            spec: format!("{path}:{id}"),
            id,
            header,
            insertions: count('+'),
            deletions: count('-'),
            lines: written.collect(),
            ranges,
        })
    };
    groups.into_iter().filter_map(hunk).collect()
}

/// The old text with only these hunks of the new.
pub(super) fn apply(old: &str, new: &str, chosen: &[&Hunk]) -> String {
    let (mut text, new) = (lines(old), lines(new));
    for Hunk {
        ranges: [from, to], ..
    } in chosen.iter().rev()
    {
        text.splice(from.clone(), new[to.clone()].iter().copied());
    }
    text.concat()
}

/// One file of a Git patch. A new file has its mode.
pub(super) fn patch(path: &str, new_mode: Option<&str>, hunks: &[Hunk]) -> String {
    let [old, new] = ["a", "b"].map(|side| quoted(&format!("{side}/{path}")));
    let mut text = format!("diff --git {old} {new}\n");
    if let Some(mode) = new_mode {
        writeln!(text, "new file mode {mode}").ok();
    }
    if !hunks.is_empty() {
        // Git ends a name that has spaces with a tab.
        let tab = if path.contains(' ') { "\t" } else { "" };
        let old = if new_mode.is_some() {
            "/dev/null".to_owned()
        } else {
            old + tab
        };
        writeln!(text, "--- {old}\n+++ {new}{tab}").ok();
    }
    for hunk in hunks {
        writeln!(text, "{}\n{}", hunk.header, hunk.lines.join("\n")).ok();
    }
    text
}

fn quoted(path: &str) -> String {
    let pairs = [
        ("\\", "\\\\"),
        ("\"", "\\\""),
        ("\t", "\\t"),
        ("\n", "\\n"),
        ("\r", "\\r"),
    ];
    let escaped = pairs
        .iter()
        .fold(path.to_owned(), |path, (from, to)| path.replace(from, to));
    if escaped == path {
        escaped
    } else {
        format!("\"{escaped}\"")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn all_the_hunks_give_the_new_text(old in "([a-h]\r?\n){0,30}a?", new in "([a-h]\n){0,30}b?") {
            let hunks = hunks("f", &old, &new);
            prop_assert_eq!(apply(&old, &new, &hunks.iter().collect::<Vec<_>>()), new);
        }
    }
}
