//! From a fault in a rendered file back to a line of the template.

use std::ops::Range;

use jigworks_harness::{Diagnostic, Severity, text};
use jigworks_template::{File, Template};
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::check::{Fault, Rule};
use super::reads::tags;
use super::words::is_in_name;

/// How many words on each side of the fault are aligned, which bounds the cost in a huge file.
const MOST_TOKENS: usize = 10_000;

/// `sound` is the same file from nearly the same answers, without the fault.
pub(super) fn diagnose(
    template: &Template,
    file: &File,
    fault: &Fault,
    sound: Option<&File>,
) -> Diagnostic {
    let severity = if fault.rule.is_doubtful() {
        Severity::Warning
    } else {
        Severity::Error
    };
    let error = Diagnostic::error(
        fault.rule.code(),
        format!("`{}` {}", file.path, fault.message),
    );
    let error = error.with_severity(severity);
    let source = template
        .files()
        .iter()
        .find(|source| source.path == file.source);
    let (Some(offset), Some(source)) = (fault.offset, source) else {
        let error = error.in_file(&*file.source);
        return match fault.rule {
            Rule::Stump => {
                error.with_help("put the whole name, extension included, inside the condition")
            }
            _ => error,
        };
    };
    let [source, output] = [source.bytes.as_slice(), &file.bytes].map(String::from_utf8_lossy);
    let mut line = text::line_number(&output, offset.min(output.trim_end().len()));
    if !file.templated {
        return error.at_line(&*file.source, &source, line);
    }
    if let Some(sound) = sound {
        line = blame(&String::from_utf8_lossy(&sound.bytes), &output, line);
    }
    let span = text::line_span(&output, line);
    let shown: String = output[span.clone()].chars().take(120).collect();
    let error = error.at_line(&*file.source, &source, source_line(&source, &output, &span));
    if shown.is_empty() {
        return error;
    }
    error.with_help(format!("line {line} comes out as `{shown}`"))
}

/// A parser notices a fault late. It is likelier in the last line that the answers brought in.
fn blame(sound: &str, faulty: &str, noticed: usize) -> usize {
    let [old, new] = [sound, faulty].map(|text| text.lines().collect::<Vec<_>>());
    let changes = capture_diff_slices(Algorithm::Myers, &old, &new);
    let mut changes = changes
        .iter()
        .rev()
        .filter(|change| !matches!(change, DiffOp::Equal { .. }));
    let last = changes.find(|change| change.new_range().start < noticed);
    let mut lines = last.map_or(0..0, DiffOp::new_range).rev();
    let line = lines.find(|&index| index < noticed && !new[index].trim().is_empty());
    line.map_or(noticed, |index| index + 1)
}

/// Words and single signs, with their offsets.
fn tokens(text: &str) -> Vec<(usize, &str)> {
    let mut tokens: Vec<(usize, &str)> = Vec::new();
    for (offset, letter) in text
        .char_indices()
        .filter(|(_, letter)| !letter.is_whitespace())
    {
        let end = offset + letter.len_utf8();
        match tokens.last_mut() {
            Some((start, word))
                if *start + word.len() == offset
                    && is_in_name(letter)
                    && word.starts_with(is_in_name) =>
            {
                *word = &text[*start..end];
            }
            _ => tokens.push((offset, &text[offset..end])),
        }
    }
    tokens
}

/// The line of the source that some bytes of its output came from, by aligning their words.
fn source_line(source: &str, output: &str, span: &Range<usize>) -> usize {
    let spans: Vec<_> = tags(source).map(|(span, _)| span).collect();
    let is_literal = |offset: usize| {
        let before = spans.partition_point(|span| span.start <= offset);
        before == 0 || spans[before - 1].end <= offset
    };
    let (mut old, mut new) = (tokens(source), tokens(output));
    old.retain(|(offset, _)| is_literal(*offset));
    let start = new.partition_point(|(offset, _)| *offset < span.start);
    let skipped = start.saturating_sub(MOST_TOKENS);
    old.drain(..skipped * old.len() / new.len().max(1));
    new.drain(..skipped);
    old.truncate(3 * MOST_TOKENS);
    new.truncate(2 * MOST_TOKENS);
    let [old_words, new_words] =
        [&old, &new].map(|tokens| tokens.iter().map(|(_, word)| *word).collect::<Vec<_>>());
    let mut counts = FxHashMap::<&str, usize>::default();
    for word in &old_words {
        *counts.entry(word).or_default() += 1;
    }
    let changes = capture_diff_slices(Algorithm::Patience, &old_words, &new_words);
    let equal = changes
        .iter()
        .filter(|change| matches!(change, DiffOp::Equal { .. }));
    let matched: Vec<_> = equal
        .flat_map(|change| change.old_range().zip(change.new_range()))
        .collect();
    // A rare word is the surest sign. A line with no literal text is from the next tag that prints.
    let on_line = matched
        .iter()
        .filter(|(_, index)| span.contains(&new[*index].0));
    let offset = on_line
        .min_by_key(|(index, _)| counts[old_words[*index]])
        .map(|(index, _)| old[*index].0);
    let offset = offset.unwrap_or_else(|| {
        let before = matched
            .iter()
            .rfind(|(_, index)| new[*index].0 < span.start);
        let after = before.map_or(0, |(index, _)| old[*index].0);
        spans
            .iter()
            .find(|tag| tag.start >= after)
            .map_or(after, |tag| tag.start)
    });
    text::line_number(source, offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_branch_that_a_line_came_from() {
        let source =
            "[\n{% if a %}\n  \"one\",\n{% else %}\n  \"two {{ b }}\"\n{% endif %}\n{{ c }}\n]\n";
        let output = "[\n\n  \"two 2\"\n\n3\n]\n";
        let line = |line| source_line(source, output, &text::line_span(output, line));
        assert_eq!([1, 3, 6].map(line), [1, 5, 8]);
    }

    #[test]
    fn blames_the_line_that_the_answers_brought_in() {
        assert_eq!(blame("[\n1,\n3\n]", "[\n1,\n2\n\n3\n]", 5), 3);
        assert_eq!(blame("[\n1,\n2\n]", "[\n1,\n]", 3), 3);
    }
}
