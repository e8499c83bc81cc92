//! The user's own settings: prefills, shortcuts and trusted templates.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use jigworks_git::url;
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, platform};
use serde::Deserialize;

use crate::{Answers, Format, Kind, Value, read_copier_answers};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserConfig {
    pub defaults: Answers,
    shortcuts: BTreeMap<String, String>,
    trust: Trust,
    /// Where Copier's settings would be.
    #[serde(skip)]
    pub copier_file: Option<PathBuf>,
    /// Where Cookiecutter's would be.
    #[serde(skip)]
    pub cookiecutter_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Trust {
    templates: Vec<String>,
}

const PARSE: &str = "tpl::userconfig::parse";

/// An absent file is an empty one.
fn content(path: &Path) -> Result<Vec<u8>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        result => result.or_diagnostic("tpl::userconfig::io", || {
            format!("cannot read {}", path.display())
        }),
    }
}

impl UserConfig {
    pub fn read(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        let config: Self = Format::Toml.parse(PARSE, &file, &content(path)?)?;
        let is_reserved =
            |name: &str| ["https", "http", "ssh", "git", "file", "builtin"].contains(&name);
        match config
            .shortcuts
            .keys()
            .find(|name| name.contains('/') || is_reserved(name))
        {
            Some(name) => Err(Diagnostic::error(
                "tpl::userconfig::shortcut",
                format!("`{name}` cannot be a shortcut"),
            )
            .in_file(file)
            .with_help("choose a name that has no `/` and is not the scheme of an address")),
            None => Ok(config),
        }
    }

    /// The defaults that the user gave to the original tool.
    pub(crate) fn defaults_for(&self, kind: Kind) -> Result<Value> {
        let (path, key) = match (kind, &self.copier_file, &self.cookiecutter_file) {
            (Kind::Copier, Some(path), _) => (path, "defaults"),
            (Kind::Cookiecutter, _, Some(path)) => (path, "default_context"),
            _ => return Ok(Value::Null),
        };
        let mut settings = read_copier_answers(&path.display().to_string(), &content(path)?)
            .map_err(|cause| {
                Diagnostic::error(PARSE, format!("cannot read your settings for {kind}"))
                    .caused_by(cause)
            })?;
        Ok(settings.remove(key).unwrap_or_default())
    }

    /// Replaces a leading `name:` that the user defined, or one of Copier's and Cookiecutter's.
    pub fn expand(&self, source: &str) -> String {
        let usual = |name| match name {
            "gh" => Some("https://github.com/"),
            "gl" => Some("https://gitlab.com/"),
            "bb" => Some("https://bitbucket.org/"),
            _ => None,
        };
        let source = source
            .strip_prefix("git+")
            .filter(|rest| rest.contains("://"))
            .unwrap_or(source);
        let shortcut = source.split_once(':').and_then(|(name, rest)| {
            Some((
                self.shortcuts
                    .get(name)
                    .map(String::as_str)
                    .or(usual(name))?,
                rest,
            ))
        });
        shortcut.map_or_else(
            || source.to_owned(),
            |(prefix, rest)| format!("{prefix}{rest}"),
        )
    }

    /// Whether a pattern matches a template's address or, for a local one, its real location.
    pub fn trusts(&self, source: &str, folder: Option<&Path>) -> bool {
        let names = [Some(source.to_owned()), folder.map(platform::slashed)];
        let names: Vec<_> = names
            .iter()
            .flatten()
            .map(|name| comparable(name))
            .collect();
        // `trusted/../other` is not below `trusted`.
        let names = || {
            names
                .iter()
                .filter(|name| !name.trim_start_matches("../").contains("/../"))
        };
        self.trust.templates.iter().any(|pattern| {
            let glob = GlobBuilder::new(&comparable(pattern))
                .literal_separator(true)
                .build();
            glob.map(|glob| glob.compile_matcher())
                .is_ok_and(|glob| names().any(|name| glob.is_match(name)))
        })
    }
}

fn comparable(source: &str) -> String {
    let url::Parts { host, path } = url::parts(source.trim());
    let separator = if host.is_empty() { "" } else { "/" };
    format!("{host}{separator}{path}")
        .replace('\\', "/")
        .to_lowercase()
        .replace("%2e", ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_every_spelling_of_its_own_host_and_no_more() {
        let config: UserConfig =
            toml::from_str("trust.templates = ['a.org/acme/*', 'https://b.org/**']").unwrap();
        for source in [
            "https://A.org/acme/kit.git",
            "git@a.org:acme/kit",
            "ssh://b.org:22/x/y/",
        ] {
            assert!(config.trusts(source, None), "{source}");
        }
        for source in [
            "https://a.org/acme/x/y",
            "https://a.org@c.org/acme/kit",
            "https://b.org/x/../../y",
        ] {
            assert!(!config.trusts(source, None), "{source}");
        }
    }
}
