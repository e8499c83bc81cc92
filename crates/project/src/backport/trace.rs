//! Which line of a template's file each rendered line came from.
//!
//! Marks are put into the source, and it is rendered again: they come out wherever its lines do,
//! whatever branches were taken.

use std::ops::Range;

use jigworks_harness::Result;
use jigworks_template::Context;
use jigworks_template::jinja::Part;

/// Characters that Unicode reserves for a program's own use.
const LINE: char = '\u{fdd0}';
const VALUE: char = '\u{fdd1}';

/// A rendered line that is one line of the source, with nothing but text and values in it.
#[derive(Clone, Debug)]
pub(super) struct Traced {
    /// An index into the source's lines.
    pub line: usize,
    /// How many conditions it is under.
    pub depth: usize,
    /// Where each value is in the rendered line, and its expression in the source's line.
    pub values: Vec<(Range<usize>, Range<usize>)>,
}

struct Plain {
    depth: usize,
    expressions: Vec<Range<usize>>,
}

pub(super) fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

pub(super) fn without_end(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// For each rendered line.
pub(super) fn trace(
    context: &Context,
    path: &str,
    source: &str,
    rendered: &str,
) -> Result<Vec<Option<Traced>>> {
    let (source_lines, rendered) = (lines(source), lines(rendered));
    let plain = plain_lines(&source_lines, &context.template().parts(source));
    let mut marked = String::new();
    for (index, (line, plain)) in source_lines.iter().zip(&plain).enumerate() {
        let mut line = (*line).to_owned();
        if let Some(plain) = plain {
            for expression in plain.expressions.iter().rev() {
                line.insert(expression.end, VALUE);
                line.insert(expression.start, VALUE);
            }
            line.insert_str(0, &format!("{LINE}{index}{LINE}"));
        }
        marked += &line;
    }
    let output = context.render_text(path, marked.as_bytes())?;
    let output = String::from_utf8_lossy(&output);
    let mut output = output.split_inclusive('\n');
    let read = |(marked, rendered): (&str, &str)| {
        let (index, rest) = marked.strip_prefix(LINE)?.split_once(LINE)?;
        let index: usize = index.parse().ok()?;
        let plain = plain.get(index)?.as_ref()?;
        let values = values(
            without_end(rest),
            without_end(source_lines[index]),
            &plain.expressions,
        )?;
        (rest.replace(VALUE, "") == rendered).then_some(Traced {
            line: index,
            depth: plain.depth,
            values,
        })
    };
    Ok(rendered
        .into_iter()
        .map(|line| read((output.next()?, line)))
        .collect())
}

/// `None` unless the text around the values is the source's own.
fn values(
    marked: &str,
    source: &str,
    expressions: &[Range<usize>],
) -> Option<Vec<(Range<usize>, Range<usize>)>> {
    let mut pieces = marked.split(VALUE);
    let (mut values, mut in_rendered, mut in_source) = (Vec::new(), 0, 0);
    for expression in expressions {
        let text = pieces
            .next()
            .filter(|text| *text == &source[in_source..expression.start])?;
        let start = in_rendered + text.len();
        (in_rendered, in_source) = (start + pieces.next()?.len(), expression.end);
        values.push((start..in_rendered, expression.clone()));
    }
    (pieces.next() == Some(&source[in_source..]) && pieces.next().is_none()).then_some(values)
}

/// The lines that hold only text and values, and are printed at most once, as they are.
fn plain_lines(lines: &[&str], parts: &[Part<'_>]) -> Vec<Option<Plain>> {
    let mut parts = parts.iter().peekable();
    let (mut start, mut depth, mut repeats) = (0, 0usize, 0usize);
    let plain = lines.iter().map(|line| {
        // Of an empty line, the line end has to be printed.
        let end = start + without_end(line).len().max(1);
        let (mut covered, mut expressions, mut is_plain) = (start, Vec::new(), true);
        while let Some(part) = parts.peek() {
            let (Part::Text(Range {
                start: from,
                end: to,
            })
            | Part::Value(Range {
                start: from,
                end: to,
            })) = part
            else {
                let Some(Part::Statement {
                    keyword, assigns, ..
                }) = parts.next_if(|part| matches!(part, Part::Statement { at, .. } if *at < end))
                else {
                    break;
                };
                is_plain = false;
                match *keyword {
                    "if" => depth += 1,
                    "endif" => depth = depth.saturating_sub(1),
                    "for" | "macro" | "call" | "filter" => repeats += 1,
                    "set" if !assigns => repeats += 1,
                    "endfor" | "endmacro" | "endcall" | "endfilter" | "endset" => {
                        repeats = repeats.saturating_sub(1);
                    }
                    _ => {}
                }
                continue;
            };
            if *from >= end {
                break;
            }
            if matches!(part, Part::Value(_)) && *to > start {
                let text = from
                    .checked_sub(start)
                    .and_then(|from| line.get(from..to - start));
                is_plain &= text.is_some_and(|text| !trims(text));
                expressions.extend(text.map(|_| from - start..to - start));
            }
            if *from <= covered {
                covered = covered.max(*to);
            }
            if *to > start + line.len() {
                break;
            }
            parts.next();
        }
        start += line.len();
        (is_plain && covered >= end && repeats == 0).then_some(Plain { depth, expressions })
    });
    plain.collect()
}

/// Whether an expression controls white space, as `{{- x }}` does. Delimiters vary, but are punctuation.
fn trims(expression: &str) -> bool {
    let is_delimiter = |character: char| "{}[]<>$%@".contains(character);
    let inner = expression.trim_matches(is_delimiter);
    inner.starts_with(['-', '+']) || inner.ends_with(['-', '+'])
}
