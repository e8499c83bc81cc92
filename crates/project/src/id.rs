//! The id of an attachment, which names its ref.

use jigworks_harness::{Diagnostic, Result};

const SCHEMES: [&str; 6] = [
    "https://",
    "http://",
    "ssh://",
    "git://",
    "git+ssh://",
    "file://",
];

/// The id that a source has unless one is given.
pub fn derive(source: &str) -> Result<String> {
    let source = source.trim();
    let rest = SCHEMES
        .iter()
        .find_map(|scheme| source.strip_prefix(scheme))
        .unwrap_or(source);
    let rest = match rest.split_once('@') {
        Some((user, rest)) if !user.contains(['/', '\\']) => rest,
        _ => rest,
    };
    let rest = rest.replace(':', "/");
    let mut rest = rest.strip_suffix(".git").unwrap_or(&rest);
    let has_host = rest
        .split('/')
        .next()
        .is_some_and(|first| first.contains('.'));
    let looks_local = source.starts_with(['.', '/', '~']) || source.contains('\\') || !has_host;
    if looks_local && !source.contains("://") && !source.contains('@') {
        rest = rest
            .rsplit(['/', '\\'])
            .find(|part| !matches!(*part, "" | "." | ".."))
            .unwrap_or_default();
    }
    let id = slug(rest);
    if id.is_empty() {
        let message = format!("no id can be made from `{source}`");
        return Err(
            Diagnostic::error("tpl::refs::underivable", message).with_help("give one with --id")
        );
    }
    Ok(id)
}

pub fn in_folder(id: &str, folder: &str) -> String {
    slug(&format!("{id}-{folder}"))
}

fn slug(text: &str) -> String {
    let runs = text.split(|character: char| !character.is_ascii_alphanumeric());
    runs.filter(|run| !run.is_empty())
        .collect::<Vec<_>>()
        .join("-")
        .to_ascii_lowercase()
}

pub fn check(id: &str) -> Result<()> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    let is_bad = id.is_empty()
        || !id.chars().all(is_allowed)
        || id.contains("..")
        || id.trim_matches(['-', '.']) != id
        || id.rsplit_once('.').is_some_and(|(_, end)| end == "lock");
    if is_bad {
        return Err(Diagnostic::error("tpl::refs::invalid", format!("`{id}` cannot be an id"))
            .with_help("use letters, digits, `.`, `_` and `-`, with no `..`, no `.` or `-` at either end, and no final `.lock`"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_those_of_git_tpl() {
        for (source, id) in [
            (
                "https://Example.com/Acme/My_Tpl.git",
                "example-com-acme-my-tpl",
            ),
            ("git@example.com:acme/my-tpl.git", "example-com-acme-my-tpl"),
            ("example.com:acme/my-tpl", "example-com-acme-my-tpl"),
            (
                "ssh://git@example.com:2222/acme/my-tpl",
                "example-com-2222-acme-my-tpl",
            ),
            (
                "https://example.com/acme/my-tpl.git/",
                "example-com-acme-my-tpl-git",
            ),
            ("box:acme/my-tpl", "my-tpl"),
            ("../kit.git", "kit"),
            ("file:///srv/kit", "srv-kit"),
            ("v1.2/kit", "v1-2-kit"),
            ("../a@b/kit", "a-b-kit"),
            ("builtin:comfy-pack", "comfy-pack"),
        ] {
            assert_eq!(derive(source).unwrap(), id);
        }
        assert_eq!(derive("..").unwrap_err().code, "tpl::refs::underivable");
    }

    #[test]
    fn an_id_is_always_a_valid_ref_name() {
        assert!(check("A_b.1-c").is_ok());
        for id in ["", "a/b", "a..b", "-a", "a.", "a.lock", "é"] {
            assert!(check(id).is_err(), "{id}");
        }
    }
}
