//! Which questions the template's conditions read, and what they compare them with.
//!
//! This only steers the search, so it goes by the words of a tag and serves every dialect. Whether a
//! branch was taken is always measured.

use std::collections::BTreeMap;
use std::ops::Range;

use super::words::{Word, words};

/// How far a computed value or a `set` is followed into others.
const DEPTH: usize = 4;
const LONGEST_TAG: usize = 2000;
const DELIMITERS: [(&str, &str); 4] = [("{%", "%}"), ("{{", "}}"), ("[%", "%]"), ("[[", "]]")];

/// One question's part in a condition, such as `kind != "cli"`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Clause {
    pub question: usize,
    pub texts: Vec<String>,
    pub numbers: Vec<String>,
    pub is_negated: bool,
    /// It is compared with the whole of a text, not searched for a part.
    pub is_equation: bool,
    /// The condition names the question itself.
    pub is_direct: bool,
    /// Only whether it is empty or zero matters.
    pub is_bare: bool,
}

/// The bytes of each tag, and what is inside it.
pub(super) fn tags(source: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    // Some Copier templates have square brackets, which in others are TOML's.
    let is_square = source.contains("[%") || !source.contains('{');
    let opener = if is_square { b'[' } else { b'{' };
    memchr::memchr2_iter(b'{', opener, source.as_bytes()).filter_map(|start| {
        let rest = &source[start..source.floor_char_boundary(start + LONGEST_TAG)];
        let (_, close) = DELIMITERS.iter().find(|(open, _)| rest.starts_with(open))?;
        let length = rest[2..].find(close)?;
        Some((start..start + length + 4, &rest[2..length + 2]))
    })
}

/// The part of a tag that chooses or repeats: the `c` of `a if c else b`.
pub(super) fn condition(tag: &str) -> Option<&str> {
    let keywords = || words(tag).filter_map(Word::name);
    let Some(first) = keywords().find(|name| matches!(*name, "if" | "elif" | "for")) else {
        return (tag.contains("==") || tag.contains("split(',')") || tag.contains("split(\",\")"))
            .then_some(tag);
    };
    let last = keywords()
        .filter(|name| matches!(*name, "if" | "else"))
        .last();
    let end = last
        .filter(|&name| name == "else")
        .map_or(tag.len(), |word| offset(tag, word));
    tag.get(offset(tag, first)..end)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Reads<'a> {
    pub questions: BTreeMap<&'a str, usize>,
    /// The Jinja behind each computed value.
    pub computed: BTreeMap<&'a str, &'a str>,
}

impl Reads<'_> {
    /// The clauses of a tag of `source`, whose `set` statements are followed.
    pub fn clauses(&self, tag: &str, source: &str) -> Vec<Clause> {
        let mut clauses = Vec::new();
        self.collect(tag, source, None, DEPTH, &mut clauses);
        clauses
    }

    fn collect(
        &self,
        text: &str,
        source: &str,
        outer: Option<&Clause>,
        depth: usize,
        found: &mut Vec<Clause>,
    ) {
        for part in split(text) {
            let mut clause = outer.cloned().unwrap_or_default();
            clause.is_direct = outer.is_none();
            clause.is_negated ^= part.contains("!=");
            clause.is_equation |= ["==", "!=", "in [", "in ("]
                .iter()
                .any(|sign| part.contains(sign));
            let mut names = Vec::new();
            let mut arguments_end = 0;
            for word in words(part) {
                match word {
                    // Their arguments are not what the answer is compared with.
                    Word::Name(name @ ("replace" | "regex_replace" | "default" | "join")) => {
                        let start = offset(part, name);
                        arguments_end = part[start..].find(')').map_or(0, |length| start + length);
                    }
                    Word::Text(text) | Word::Number(text) if offset(part, text) < arguments_end => {
                    }
                    Word::Name("not" | "false" | "False") => clause.is_negated ^= true,
                    Word::Name(name) => names.push(name),
                    // As in `cookiecutter["name"]`.
                    Word::Text(name) if names.last() == Some(&"cookiecutter") => names.push(name),
                    Word::Text(text) => clause.texts.push(text.to_owned()),
                    Word::Number(number) => clause.numbers.push(number.to_owned()),
                }
            }
            let is_zero = |number: &String| number == "0";
            clause.is_bare = clause.texts.is_empty()
                && clause.numbers.iter().all(is_zero)
                && !clause.is_equation
                && !names.iter().any(|name| matches!(*name, "defined" | "in"));
            for name in names {
                if let Some(&question) = self.questions.get(name) {
                    let clause = Clause {
                        question,
                        ..clause.clone()
                    };
                    if !found.contains(&clause) {
                        found.push(clause);
                    }
                }
                let computed = self
                    .computed
                    .get(name)
                    .into_iter()
                    .flat_map(|text| tags(text));
                let definitions = computed
                    .map(|(_, tag)| tag)
                    .chain(assignments(name, source));
                for definition in definitions.filter(|_| depth > 0).take(DEPTH) {
                    self.collect(definition, source, Some(&clause), depth - 1, found);
                }
            }
        }
    }
}

/// Where a slice of the text starts.
fn offset(text: &str, word: &str) -> usize {
    word.as_ptr().addr() - text.as_ptr().addr()
}

/// What `{% set NAME = … %}` gives a name.
fn assignments<'a>(name: &str, source: &'a str) -> impl Iterator<Item = &'a str> {
    let statement = format!("set {name}");
    let starts: Vec<_> = memchr::memmem::find_iter(source.as_bytes(), &statement).collect();
    starts.into_iter().filter_map(move |start| {
        let value = source[start + statement.len()..]
            .trim_start()
            .strip_prefix('=')?;
        Some(&value[..value.find('%')?])
    })
}

/// The parts between `and`, `or`, `if` and `else`.
fn split(text: &str) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for word in words(text) {
        if let Word::Name(name @ ("and" | "or" | "if" | "elif" | "else")) = word {
            parts.push(&text[start..offset(text, name)]);
            start = offset(text, name) + name.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_a_condition_through_computed_values_and_set() {
        let reads = Reads {
            questions: [("kind", 0), ("ci", 1), ("tools", 2)].into(),
            computed: [("is_app", "{{ kind != 'lib and more' }}")].into(),
        };
        let source = "{% set lints = 'ruff' in tools %}";
        let clauses = reads.clauses(" if not is_app and ci or lints ", source);
        let summary: Vec<_> = (clauses.iter())
            .map(|clause| (clause.question, clause.texts.join(""), clause.is_negated))
            .collect();
        let expected = [
            (0, "lib and more", false),
            (1, "", false),
            (2, "ruff", false),
        ];
        assert_eq!(
            summary,
            expected.map(|(question, text, not)| (question, text.to_owned(), not))
        );
    }
}
