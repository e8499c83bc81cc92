//! What is left of `{% if ci %}build{% endif %}.yml` when the condition is false.

use super::{Fault, Output, Rule};

/// Whole names that a conditional prefix may be meant to leave.
const DOTFILES: [&str; 6] = [
    ".env",
    ".gitignore",
    ".gitkeep",
    ".keep",
    ".dockerignore",
    ".editorconfig",
];
const TAG_ENDS: [&str; 4] = ["%}", "}}", "%]", "]]"];

pub(super) fn find(output: &Output<'_>) -> Option<Fault> {
    let mut names = output
        .file
        .path
        .split('/')
        .filter(|name| name.starts_with('.'));
    let stump = names.find(|name| {
        !DOTFILES.iter().any(|dotfile| name.starts_with(dotfile))
            && !output
                .source_path
                .split('/')
                .any(|written| written == *name)
            && output
                .source_path
                .split('/')
                .any(|written| leaves(written, name))
    })?;
    Some(Fault {
        rule: Rule::Stump,
        message: format!("has the name `{stump}`, the stump of one that came out empty"),
        offset: None,
    })
}

/// Whether the name is all that follows the last tag, but for the template suffix.
fn leaves(written: &str, name: &str) -> bool {
    let last_tag = TAG_ENDS.iter().filter_map(|end| written.rfind(end)).max();
    let rest = last_tag.and_then(|index| written[index + 2..].strip_prefix(name));
    rest.is_some_and(|rest| rest.is_empty() || rest.rfind('.') == Some(0))
}
