//! Keeping random values from one rendering to the next.
//!
//! No seed is stored, since it would give away every secret made from it. Instead the parts of a
//! new rendering that are due to chance are found, and filled from the previous rendering.

mod hooks;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::File;
pub(super) use hooks::keep_from_hooks;

/// A value at least this long is taken to be the same value wherever it occurs.
const DISTINCTIVE: usize = 8;
/// The most lines of the previous file that one line is tried against.
const MOST_TRIES: usize = 2000;

type Spans = Vec<Range<usize>>;

fn lines(file: &File) -> Option<Vec<&str>> {
    Some(
        str::from_utf8(&file.bytes)
            .ok()?
            .split_inclusive('\n')
            .collect(),
    )
}

/// Widens spans to whole words, and joins those that only a little punctuation parts.
fn tidied(line: &str, spans: impl Iterator<Item = Range<usize>>) -> Spans {
    let mut tidy: Spans = Vec::new();
    for span in spans.collect::<Vec<_>>() {
        if tidy.last().is_some_and(|last| span.end <= last.end) {
            continue;
        }
        let (start, end) = (
            line.floor_char_boundary(span.start),
            line.ceil_char_boundary(span.end),
        );
        let start = line[..start].trim_end_matches(char::is_alphanumeric).len();
        let end = line.len() - line[end..].trim_start_matches(char::is_alphanumeric).len();
        match tidy.last_mut() {
            Some(last)
                if start <= last.end
                    || (start - last.end < 3
                        && !line[last.end..start].contains(char::is_whitespace)) =>
            {
                last.end = end;
            }
            _ => tidy.push(start..end),
        }
    }
    tidy
}

/// Where a line differs from the same line with other random values.
fn differing(line: &str, other: &str) -> Spans {
    let pairs = || line.bytes().zip(other.bytes());
    if line.len() == other.len() {
        return tidied(
            line,
            pairs()
                .enumerate()
                .filter(|(_, (one, two))| one != two)
                .map(|(index, _)| index..index + 1),
        );
    }
    let start = pairs().take_while(|(one, two)| one == two).count();
    let shared_end = line
        .bytes()
        .skip(start)
        .rev()
        .zip(other.bytes().skip(start).rev())
        .take_while(|(one, two)| one == two)
        .count();
    tidied(line, std::iter::once(start..line.len() - shared_end))
}

/// What stands in the place of each span, if the old line is the same everywhere else.
fn counterparts<'a>(line: &str, spans: &[Range<usize>], old: &'a str) -> Option<Vec<&'a str>> {
    let mut rest = old
        .strip_prefix(&line[..spans.first()?.start])?
        .strip_suffix(&line[spans.last()?.end..])?;
    let mut values = Vec::new();
    for pair in spans.windows(2) {
        let (value, after) = rest.split_once(&line[pair[0].end..pair[1].start])?;
        values.push(value);
        rest = after;
    }
    values.push(rest);
    Some(values)
}

fn filled(line: &str, spans: &[Range<usize>], values: &[&str]) -> String {
    let mut line = line.to_owned();
    spans
        .iter()
        .zip(values)
        .rev()
        .for_each(|(span, value)| line.replace_range(span.clone(), value));
    line
}

/// The lines of an old text that a new one lacks, each to be claimed once.
struct Gone<'a>(Vec<&'a str>);

impl<'a> Gone<'a> {
    fn new(old: &[&'a str], steady: impl Iterator<Item = &'a str>) -> Self {
        let mut counts = HashMap::new();
        steady.for_each(|line| *counts.entry(line).or_insert(0_usize) += 1);
        let mut is_gone = |line: &&str| {
            counts
                .get_mut(*line)
                .filter(|count| **count > 0)
                .map(|count| *count -= 1)
                .is_none()
        };
        Self(old.iter().copied().filter(|line| is_gone(line)).collect())
    }

    fn claim<T>(&mut self, fits: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) = self
            .0
            .iter()
            .take(MOST_TRIES)
            .enumerate()
            .find_map(|(index, line)| Some((index, fits(line)?)))?;
        self.0.remove(index);
        Some(found)
    }
}

/// Whether two values could have come from one generator.
fn are_alike(new: &str, old: &str) -> bool {
    !old.is_empty() && (new.contains(char::is_whitespace) || !old.contains(char::is_whitespace))
}

/// Fills the spans of each line from the old text, and learns which old value each new one has.
fn refill(
    new: &[&str],
    spans: &[Spans],
    old: &[&str],
    learnt: &mut HashMap<String, String>,
) -> Vec<String> {
    let steady = new
        .iter()
        .zip(spans)
        .filter(|(_, spans)| spans.is_empty())
        .map(|(line, _)| *line);
    let mut gone = Gone::new(old, steady);
    let mut found: Vec<_> = (new.iter().zip(spans))
        .map(|(line, spans)| {
            let is_like = |values: &Vec<&str>| {
                spans
                    .iter()
                    .zip(values)
                    .all(|(span, old)| are_alike(&line[span.clone()], old))
            };
            (!spans.is_empty())
                .then(|| gone.claim(|old| counterparts(line, spans, old).filter(is_like)))?
        })
        .collect();
    // Where the template changed the line too, the value is known by its length.
    for ((line, spans), found) in new.iter().zip(spans).zip(&mut found) {
        if let ([span], None) = (&spans[..], &found) {
            let is_value = |token: &&str| {
                token.len() == span.len() && span.len() >= DISTINCTIVE && !line.contains(*token)
            };
            let is_edge =
                |letter: char| !letter.is_alphanumeric() && !line[span.clone()].contains(letter);
            *found = gone.claim(|old| Some(vec![old.split(is_edge).find(is_value)?]));
        }
    }
    let lines = new
        .iter()
        .zip(spans)
        .zip(found)
        .map(|((line, spans), values)| {
            let values = values.unwrap_or_default();
            let pairs = spans
                .iter()
                .zip(&values)
                .filter(|(span, _)| span.len() >= DISTINCTIVE);
            learnt.extend(
                pairs.map(|(span, old)| (line[span.clone()].to_owned(), (*old).to_owned())),
            );
            filled(line, spans, &values)
        });
    lines.collect()
}

fn spans_of(new: &[&str], shifted: &[&str]) -> Vec<Spans> {
    let mut spans = vec![Spans::new(); new.len()];
    let blocks = if new.len() == shifted.len() {
        vec![(DiffTag::Replace, 0..new.len(), 0..new.len())]
    } else {
        capture_diff_slices(Algorithm::Myers, new, shifted)
            .iter()
            .map(similar::DiffOp::as_tag_tuple)
            .collect()
    };
    for (index, other) in blocks
        .into_iter()
        .flat_map(|(_, own, other)| own.zip(other))
    {
        spans[index] = differing(new[index], shifted[other]);
    }
    spans
}

/// `shifted` is the same rendering, in the same order, with other random values.
pub(super) fn keep_from_template(files: &mut [File], shifted: &[File], previous: &[File]) {
    fn paths(all: &[File]) -> Vec<&str> {
        all.iter().map(|file| &*file.path).collect()
    }
    let mut learnt = HashMap::new();
    let kept = refill(
        &paths(files),
        &spans_of(&paths(files), &paths(shifted)),
        &paths(previous),
        &mut learnt,
    );
    let previous: HashMap<_, _> = previous.iter().map(|file| (&file.path, file)).collect();
    let shifted: HashMap<_, _> = shifted.iter().map(|file| (&file.source, file)).collect();
    let mut changing = Vec::new();
    for (file, path) in files.iter_mut().zip(kept) {
        file.path = path;
        let Some(other) = shifted
            .get(&file.source)
            .filter(|other| other.bytes != file.bytes)
        else {
            continue;
        };
        let Some((new, other)) = lines(file).zip(lines(other)) else {
            continue;
        };
        let old = previous
            .get(&file.path)
            .and_then(|old| lines(old))
            .unwrap_or_default();
        let text = refill(&new, &spans_of(&new, &other), &old, &mut learnt).concat();
        changing.push((file, text));
    }
    // A new line that uses an old secret gets the old value too.
    for (file, text) in changing {
        file.bytes = Arc::new(
            learnt
                .iter()
                .fold(text, |text, (new, old)| text.replace(new, old))
                .into_bytes(),
        );
    }
}

#[cfg(test)]
mod tests {
    use jigworks_harness::Mode;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn file(path: &str, text: &str) -> File {
        File {
            source: path.into(),
            hooked: true,
            ..File::stored(path.to_owned(), Mode::Regular, text.into())
        }
    }

    fn text(file: &File) -> &str {
        str::from_utf8(&file.bytes).unwrap()
    }

    #[test]
    fn a_value_survives_a_change_to_its_line_and_reaches_new_files() {
        let rendering = |key: &str| {
            vec![
                file("a", &format!("secret_key = \"{key}\"\n")),
                file("b", &format!("{key}\n")),
            ]
        };
        let mut files = rendering("NewNewNewNew");
        keep_from_template(
            &mut files,
            &rendering("OfxOfxOfxOfx"),
            &[file("a", "KEY=OldOldOldOld\n")],
        );
        assert_eq!(
            [text(&files[0]), text(&files[1])],
            ["secret_key = \"OldOldOldOld\"\n", "OldOldOldOld\n"]
        );
    }

    #[test]
    fn a_hook_keeps_what_it_drew_and_brings_what_it_changed() {
        let mut files = [file(
            "a",
            "mode=fast\nkey=!x7Q$k9_Zp\nport 4711\ntool 1.2.4\n",
        )];
        let previous = [file(
            "a",
            "mode=slow\nkey=Lm2#-8uWe%\nport 52\ntool 1.2.3\n",
        )];
        keep_from_hooks(
            &mut files,
            &previous,
            "import random; write('mode=fast key port tool')",
            "",
        );
        assert_eq!(
            text(&files[0]),
            "mode=fast\nkey=Lm2#-8uWe%\nport 52\ntool 1.2.4\n"
        );
    }

    #[test]
    fn another_spelling_of_a_new_answer_is_no_chance() {
        let mut files = [file("a", "NAME=SECOND\n")];
        keep_from_hooks(
            &mut files,
            &[file("a", "NAME=FIRST\n")],
            "import random; name",
            "second",
        );
        assert_eq!(text(&files[0]), "NAME=SECOND\n");
    }

    #[test]
    fn a_hook_without_chance_is_taken_at_its_word() {
        let mut files = [file("a", "sum=5d41402abc4b2a76\n")];
        keep_from_hooks(
            &mut files,
            &[file("a", "sum=7d793037a0760186\n")],
            "md5sum b",
            "sum",
        );
        assert_eq!(text(&files[0]), "sum=5d41402abc4b2a76\n");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn an_unchanged_template_gives_the_previous_text(
            frames in prop::collection::vec(("[a-cé =:\"]{0,6}", "[a-c ;\"]{0,3}", "[!-}]{12}", "[!-}]{12}"), 1..5),
        ) {
            let shift = |value: &str| value.bytes().map(|byte| char::from(byte + 1)).collect::<String>();
            let render = |value: &dyn Fn(&str, &str) -> String| {
                [file("a", &frames.iter().map(|(before, after, new, old)| [before, &*value(new, old), after, "\n"].concat()).collect::<String>())]
            };
            let (mut files, previous) = (render(&|new, _| new.to_owned()), render(&|_, old| old.to_owned()));
            keep_from_template(&mut files, &render(&|new, _| shift(new)), &previous);
            prop_assert_eq!(text(&files[0]), text(&previous[0]));
        }
    }
}
