//! The formats that templates are written in.

use std::fmt;
use std::str::FromStr;

use jigworks_git::Tree;
use jigworks_harness::{Diagnostic, Result};
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Native,
    Copier,
    Cookiecutter,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Native, Self::Copier, Self::Cookiecutter];

    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Copier => "copier",
            Self::Cookiecutter => "cookiecutter",
        }
    }

    pub fn manifests(self) -> &'static [&'static str] {
        match self {
            Self::Native => &[crate::MANIFEST],
            Self::Copier => &["copier.yml", "copier.yaml"],
            Self::Cookiecutter => &["cookiecutter.json"],
        }
    }

    pub fn detect(tree: &Tree) -> Result<Self> {
        Self::among(|name| tree.get(name).is_some(), None)
    }

    /// `template.toml` wins. With no manifest at the top, `root` may name a folder for Cookiecutter.
    pub(crate) fn among(has: impl Fn(&str) -> bool, root: Option<&str>) -> Result<Self> {
        let mut found = Self::ALL
            .into_iter()
            .filter(|kind| kind.manifests().iter().any(|name| has(name)));
        match (found.next(), found.next()) {
            (Some(Self::Copier), Some(_)) => Err(Diagnostic::error(
                "tpl::manifest::ambiguous",
                "the template has manifests for both Copier and Cookiecutter",
            )
            .with_help("choose one with `--kind copier` or `--kind cookiecutter`")),
            (None, _)
                if root.is_some_and(|root| {
                    has(&format!("{}/cookiecutter.json", root.trim_end_matches('/')))
                }) =>
            {
                Ok(Self::Cookiecutter)
            }
            (kind, _) => Ok(kind.unwrap_or_default()),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| "the kinds are `native`, `copier` and `cookiecutter`".to_owned())
    }
}
