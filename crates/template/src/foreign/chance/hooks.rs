//! Finding what a hook drew at random, which it cannot be asked.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::{Gone, Spans, are_alike, counterparts, filled, lines, tidied};
use crate::File;

/// The runs of letters and digits.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let all = text
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty());
    all.map(move |word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

/// Whether code draws on chance or on the time, going by its text in lower case.
fn is_erratic(code: &str) -> bool {
    const SIGNS: &str = "random|uuid|import secrets|from secrets|make_secret|openssl rand|keygen|genrsa|pwgen|mktemp|\
        now(|time(|today(|time_ns|$(date|`date|date +|date >|get-date";
    SIGNS.split('|').any(|sign| code.contains(sign))
}

/// A word that a hook wrote is due to chance if it is nowhere in `code` or in `known`, in any case.
pub(crate) fn keep_from_hooks(files: &mut [File], previous: &[File], code: &str, known: &str) {
    let (code, known) = (&code.to_lowercase(), &known.to_lowercase());
    if previous.is_empty() || !is_erratic(code) {
        return;
    }
    let known: HashSet<_> = words(code)
        .chain(words(known))
        .map(|(_, word)| word)
        .collect();
    let previous: HashMap<_, _> = previous.iter().map(|file| (&file.path, file)).collect();
    // A lock file is full of versions and hashes that change for a reason.
    for file in files
        .iter_mut()
        .filter(|file| file.hooked && !file.path.contains("lock"))
    {
        let Some(old) = previous
            .get(&file.path)
            .filter(|old| old.bytes != file.bytes)
        else {
            continue;
        };
        let is_all_new = file.source.is_empty();
        file.bytes = match lines(file).zip(lines(old)) {
            Some((new, _))
                if is_all_new
                    && new
                        .first()
                        .is_some_and(|first| first.starts_with("-----BEGIN")) =>
            {
                Arc::clone(&old.bytes)
            }
            Some((new, old)) => Arc::new(keep_unknown(&new, &old, &known).into_bytes()),
            None if is_all_new && file.bytes.len() == old.bytes.len() => Arc::clone(&old.bytes),
            None => continue,
        };
    }
}

fn keep_unknown(new: &[&str], old: &[&str], known: &HashSet<&str>) -> String {
    let unknown = |text: &str| -> Spans {
        words(text)
            .filter(|(_, word)| !known.contains(&*word.to_lowercase()))
            .map(|(start, word)| start..start + word.len())
            .collect()
    };
    let is_version = |text: &str| {
        text.contains('.') && !text.contains(':') && text.split('.').all(|part| part.len() < 5)
    };
    let old_lines: HashSet<_> = old.iter().collect();
    let mut gone = Gone::new(old, new.iter().copied());
    let lines = new.iter().map(|&line| {
        let tight = if old_lines.contains(&line) {
            Spans::new()
        } else {
            tidied(line, unknown(line).into_iter())
        };
        let Some((first, last)) = tight.first().zip(tight.last()) else {
            return line.to_owned();
        };
        // A password may start and end in punctuation, and have known words in it.
        let chunk = line[..first.start]
            .trim_end_matches(|letter: char| !letter.is_whitespace())
            .len();
        let start = line[chunk..first.start]
            .find('=')
            .map_or(chunk, |index| chunk + index + 1);
        let end = line[last.end..]
            .find(char::is_whitespace)
            .map_or(line.len(), |index| last.end + index);
        let attempts = [tight.clone(), std::iter::once(start..end).collect()];
        let kept = attempts.iter().find_map(|spans| {
            let is_chance = |(span, old): (&Range<usize>, &&str)| {
                are_alike(&line[span.clone()], old) && !unknown(old).is_empty() && !is_version(old)
            };
            let values = gone.claim(|old| {
                counterparts(line, spans, old)
                    .filter(|values| spans.iter().zip(values).all(is_chance))
            })?;
            Some(filled(line, spans, &values))
        });
        kept.unwrap_or_else(|| line.to_owned())
    });
    lines.collect()
}
