//! Jinja that was meant to be rendered and was not, told apart from other tools' templates.

use std::collections::BTreeSet;

use super::{Checker, Fault, Output, Rule, extension_of, is_in_folder, name_of};
use crate::explore::words::{Word, words};

const SUFFIXES: [&str; 3] = ["jinja", "jinja2", "j2"];
/// Files in which other tools read braces of their own.
const TEMPLATE_LANGUAGES: [&str; 20] = [
    "html",
    "mjml",
    "htm",
    "vue",
    "svelte",
    "jsx",
    "tsx",
    "hbs",
    "handlebars",
    "mustache",
    "njk",
    "liquid",
    "twig",
    "tera",
    "tmpl",
    "tpl",
    "gotmpl",
    "sls",
    "just",
    "http",
];
const LONGEST_TAG: usize = 300;

struct Tag<'a> {
    offset: usize,
    text: &'a str,
}

impl<'a> Tag<'a> {
    /// The first variable that it reads. Go's `{{ .Name }}` has none.
    fn name(&self) -> Option<&'a str> {
        let inner = self.text[2..].trim_start_matches(['-', '+', ' ', '\t', '(']);
        if !inner.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            return None;
        }
        let mut names = words(inner)
            .filter_map(Word::name)
            .filter(|&name| name != "not");
        match (self.text.starts_with("{{"), names.next()?) {
            (true, name) => Some(name),
            (false, "if" | "elif") => names.next(),
            (false, "for") => names.skip_while(|&name| name != "in").nth(1),
            (false, _) => None,
        }
    }

    fn fault(&self, rule: Rule, why: &str) -> Fault {
        Fault {
            rule,
            message: format!("still has `{}`: {why}", self.text),
            offset: Some(self.offset),
        }
    }
}

/// `{{ … }}` and `{% … %}` on one line, but not GitHub's `${{ … }}`.
fn tags(text: &str) -> impl Iterator<Item = Tag<'_>> {
    memchr::memchr_iter(b'{', text.as_bytes()).filter_map(|offset| {
        let end = match text.as_bytes().get(offset + 1)? {
            b'{' if !text[..offset].ends_with('$') => "}}",
            b'%' => "%}",
            _ => return None,
        };
        let line = text[offset..text.floor_char_boundary(offset + LONGEST_TAG)]
            .lines()
            .next()?;
        let text = &line[..line[2..].find(end)? + 4];
        Some(Tag { offset, text })
    })
}

/// Another tool's template may have a `name` or a `version` too, but hardly our `project_slug`.
fn is_distinctive(name: &str) -> bool {
    name.contains('_') || name == "cookiecutter"
}

/// `templates/`, `_templates/`, `email-templates/`.
fn is_among_templates(path: &str) -> bool {
    path.rsplit('/')
        .skip(1)
        .any(|folder| folder.ends_with("templates"))
}

fn is_template_language(path: &str) -> bool {
    let name = name_of(path).to_ascii_lowercase();
    TEMPLATE_LANGUAGES.contains(&&*extension_of(path))
        || matches!(&*name, "justfile" | ".justfile" | "cliff.toml")
        || is_in_folder(path, &["roles", "playbooks"])
        || is_among_templates(path)
}

/// A file that was copied although it reads the template's own names.
pub(super) fn in_copied(checker: &Checker, text: &str, output: &Output<'_>) -> Option<Fault> {
    let path = output.file.path;
    let has_suffix = SUFFIXES.contains(&&*extension_of(path));
    let is_suffix_misplaced = has_suffix && !output.source_path.ends_with(&extension_of(path));
    if has_suffix && !is_suffix_misplaced {
        return None;
    }
    let locals: Vec<_> = tags(text)
        .filter(|tag| tag.text.starts_with("{%"))
        .filter_map(|tag| {
            let mut names = words(tag.text).filter_map(Word::name);
            names
                .next()
                .filter(|keyword| matches!(*keyword, "for" | "set"))
                .and(names.next())
        })
        .chain(["loop"])
        .collect();
    let (ours, foreign): (Vec<_>, Vec<_>) = tags(text)
        .filter_map(|tag| Some((tag.name()?, tag)))
        .filter(|(name, _)| !locals.contains(name))
        .partition(|(name, _)| checker.names.contains(*name));
    let distinctive = ours.iter().find(|(name, _)| is_distinctive(name));
    let (_, tag) = match (is_template_language(path), foreign.is_empty()) {
        (false, true) => ours.first()?,
        (false, false) if ours.len() >= foreign.len() => distinctive?,
        // An application's own templates may well know the project's name.
        (true, true) if !is_among_templates(path) => distinctive?,
        _ => return None,
    };
    Some(if !checker.has_suffix {
        tag.fault(Rule::Unrendered, "`_copy_without_render` lists it")
    } else if is_suffix_misplaced {
        tag.fault(
            Rule::MisplacedSuffix,
            "it was copied, because its suffix is inside a condition",
        )
    } else {
        tag.fault(
            Rule::Leftover,
            "it was copied, because its name lacks the template suffix",
        )
    })
}

/// A tag inside a string of another tag, as in `{{ "v{{ the_version }}" }}`, comes out as it is.
pub(super) fn in_rendered(names: &BTreeSet<String>, text: &str, source: &str) -> Option<Fault> {
    let is_nested = |tag: &Tag<'_>| {
        let is_escape = ['"', '\''].map(|quote| format!("{quote}{}{quote}", tag.text));
        source.contains(tag.text) && !is_escape.iter().any(|escape| source.contains(escape))
    };
    let is_ours = |name: &str| names.contains(name) && is_distinctive(name);
    let tag = tags(text).find(|tag| tag.name().is_some_and(is_ours))?;
    (!source.contains("endraw") && is_nested(&tag)).then(|| {
        tag.fault(
            Rule::Unrendered,
            "a tag inside a Jinja string is not rendered",
        )
    })
}

/// Whether a parser stumbled only because the file is a template for another tool.
pub(super) fn excuses(path: &str, text: &str, fault: &Fault) -> bool {
    let offset = fault.offset.unwrap_or_default();
    let end = text[offset..]
        .find('\n')
        .map_or(text.len(), |length| offset + length);
    let lines = text[..end]
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty());
    let is_python = extension_of(path).starts_with("py");
    let is_template = is_among_templates(path);
    let near = if is_template { usize::MAX } else { 3 };
    lines.take(near).enumerate().any(|(distance, line)| {
        // Within quotes, a placeholder is just text to the parser.
        let is_bare =
            |at: usize| ['"', '\''].map(|quote| line[..at].matches(quote).count() % 2) == [0, 0];
        let others = ["<%", "${", "$(", "%(", "@"]
            .iter()
            .filter(|_| !is_python && distance == 0);
        let others = others
            .flat_map(|marker| line.match_indices(marker))
            .map(|(at, _)| at);
        let starts_value = |at: &usize| {
            line[..*at].trim_end().ends_with([':', '=']) || line[..*at].trim().is_empty()
        };
        let others =
            others.filter(|&at| !line[at..].starts_with("${{") && is_placeholder(&line[at..]));
        let mut markers = tags(line)
            .map(|tag| tag.offset)
            .chain(others.filter(starts_value));
        markers.any(|at| is_template || is_bare(at))
    })
}

/// `@NAME@` is one, and `@scope/name` is not.
fn is_placeholder(text: &str) -> bool {
    text.strip_prefix('@').is_none_or(|rest| {
        let rest = rest
            .trim_start_matches(|letter: char| letter.is_alphanumeric() || "_.".contains(letter));
        rest.starts_with('@')
    })
}
