//! The text answers that `explore` makes up.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

/// What people really type, and templates forget to quote.
pub(super) const UNUSUAL: [&str; 4] = ["Two Words", "O'Brien", "The \"Best\" One", "Zoë"];

/// Ordinary answers, each with words that a question's name may have to suggest it.
const PLAIN: [(&str, &[&str]); 12] = [
    ("demo", &[]),
    (
        "1",
        &["number", "count", "size", "length", "width", "timeout"],
    ),
    ("1.0.0", &["version"]),
    ("2024", &["year"]),
    ("8080", &["port"]),
    ("ada@example.com", &["email", "mail"]),
    (
        "https://example.com/demo",
        &["url", "homepage", "website", "uri"],
    ),
    ("example.com", &["domain", "host", "hostname"]),
    ("Demo", &["class"]),
    ("demo-project", &[]),
    ("demo_project", &[]),
    ("Demo Project", &[]),
];

/// Questions with these words in their names surely take the first of the ordinary answers.
const WORDY: [&str; 8] = [
    "name",
    "title",
    "description",
    "summary",
    "author",
    "owner",
    "slug",
    "package",
];

fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    name.split(['_', '-']).any(|word| words.contains(&word))
}

/// Whether a question's name shows what kind of text it takes.
pub(super) fn is_telling(name: &str) -> bool {
    has_word(name, &WORDY) || PLAIN.iter().any(|(_, hints)| has_word(name, hints))
}

/// Ordinary answers to a question, the likeliest first.
pub(super) fn plain(name: &str, pattern: Option<&str>) -> Vec<String> {
    let mut ranked = PLAIN.to_vec();
    ranked.sort_by_key(|(_, hints)| !has_word(name, hints));
    let texts = ranked.into_iter().map(|(text, _)| text.to_owned());
    texts.chain(pattern.and_then(matching)).collect()
}

/// Cookiecutter templates ask for yes or no in text.
pub(super) fn opposite(text: &str) -> Option<&'static str> {
    let pairs = [
        ["y", "n"],
        ["Y", "N"],
        ["yes", "no"],
        ["Yes", "No"],
        ["true", "false"],
        ["True", "False"],
    ];
    pairs
        .iter()
        .find_map(|pair| Some(pair[1 - pair.iter().position(|word| *word == text)?]))
}

/// Whether a default shows that the answer is a number, an address or a yes, where nobody types prose.
pub(super) fn is_technical(default: &str) -> bool {
    let is_number = default
        .trim_start_matches(['v', '>', '=', '^', '~'])
        .starts_with(|first: char| first.is_ascii_digit());
    !default.contains(' ')
        && (is_number
            || opposite(default).is_some()
            || default.contains("://")
            || default.contains('@'))
}

/// A text that the pattern is likely to match.
fn matching(pattern: &str) -> Option<String> {
    let tree = ParserBuilder::new()
        .unicode(false)
        .utf8(false)
        .build()
        .parse(pattern)
        .ok()?;
    let mut bytes = Vec::new();
    spell(&tree, &mut bytes);
    String::from_utf8(bytes).ok()
}

fn spell(tree: &Hir, bytes: &mut Vec<u8>) {
    const LONGEST: usize = 1024;
    match tree.kind() {
        _ if bytes.len() > LONGEST => {}
        HirKind::Literal(literal) => bytes.extend(&literal.0),
        HirKind::Class(Class::Bytes(class)) => {
            let has = |byte: &u8| {
                class
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(byte))
            };
            bytes.extend(b"aA1".iter().copied().chain(b' '..=b'~').find(has));
        }
        HirKind::Class(Class::Unicode(class)) => {
            let first = class.iter().next().map(|range| range.start().to_string());
            bytes.extend(first.unwrap_or_default().bytes());
        }
        HirKind::Repetition(repetition) => {
            (0..repetition.min).for_each(|_| spell(&repetition.sub, bytes));
        }
        HirKind::Capture(capture) => spell(&capture.sub, bytes),
        HirKind::Concat(parts) => parts.iter().for_each(|part| spell(part, bytes)),
        HirKind::Alternation(options) => spell(&options[0], bytes),
        HirKind::Empty | HirKind::Look(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_suggests_the_answer_and_a_pattern_gives_one() {
        assert_eq!(plain("author_email", None)[0], "ada@example.com");
        assert_eq!(plain("report", None)[0], "demo");
        assert_eq!(matching(r"^(dev|prod)-[A-Z]{2}\d+x?$").unwrap(), "dev-AA1");
    }
}
