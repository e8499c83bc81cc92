//! Requirement lines, and which modules a distribution supplies.

use std::str::FromStr;

use pep440_rs::{Operator, VersionSpecifiers};

use crate::source::{self, Site};
use crate::tree::FileId;

/// Modules whose distribution has a name that does not resemble theirs: `module:start-of-name`.
const RENAMED: &str = include_str!("../data/renamed-modules.txt");

pub(crate) struct Requirement {
    /// Normalized; for an address with no name, the last part of its path.
    pub name: String,
    pub site: Site,
    /// Its specifiers, if they shut out newer releases.
    pub cap: Option<String>,
    /// It has an environment marker.
    pub is_conditional: bool,
    /// Why pip would refuse the line.
    pub fault: Option<String>,
}

/// A distribution's name as PEP 503 compares it.
pub(crate) fn normalize(name: &str) -> String {
    let parts = name
        .trim()
        .split(['-', '_', '.'])
        .filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("-").to_lowercase()
}

impl Requirement {
    pub fn parse(line: &str, site: Site) -> Self {
        let (line, marker) = line
            .split_once(';')
            .map_or((line, None), |(line, marker)| (line, Some(marker)));
        let line = line.trim();
        let (name, rest) = line.split_at(
            line.find(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter))
                .unwrap_or(line.len()),
        );
        let rest = rest.trim_start();
        let rest = rest
            .strip_prefix('[')
            .and_then(|extras| extras.split_once(']'))
            .map_or(rest, |(_, rest)| rest.trim_start());
        let mut requirement = Self {
            name: normalize(name),
            site,
            cap: None,
            is_conditional: marker.is_some(),
            fault: None,
        };
        if rest.starts_with('@') {
            return requirement;
        }
        if line.contains(['/', '\\']) || line.starts_with('.') || line.contains(".whl") {
            let path = line.split('#').next().unwrap_or(line).trim_end_matches('/');
            let name = line
                .split_once("egg=")
                .map_or(crate::tree::file_name(path), |(_, name)| name);
            requirement.name = normalize(name.split(['@', '&', '.', '[']).next().unwrap_or(name));
            return requirement;
        }
        let is_edge = |letter: char| letter.is_ascii_alphanumeric();
        match VersionSpecifiers::from_str(rest.trim_matches(['(', ')', ',', ' '])) {
            _ if !name.starts_with(is_edge) || !name.ends_with(is_edge) => {
                requirement.fault = Some("it does not start with a package's name".to_owned());
            }
            Ok(specifiers) => {
                let is_floor = |operator| {
                    matches!(
                        operator,
                        Operator::GreaterThan
                            | Operator::GreaterThanEqual
                            | Operator::NotEqual
                            | Operator::NotEqualStar
                    )
                };
                let caps = specifiers
                    .iter()
                    .any(|specifier| !is_floor(*specifier.operator()));
                requirement.cap = caps.then(|| specifiers.to_string());
            }
            Err(_) => requirement.fault = Some(format!("`{rest}` does not specify versions")),
        }
        requirement
    }
}

/// The requirements of a pip requirements file. Options are passed over.
pub(crate) fn parse_file(file: FileId, text: &str) -> Vec<Requirement> {
    let (mut requirements, mut start, mut line) = (Vec::new(), 0, String::new());
    let mut position = 0;
    for physical in text.split_inclusive(['\n', '\r']) {
        if line.is_empty() {
            start = position;
        }
        position += physical.len();
        let comment = physical.match_indices('#').find(|(at, _)| {
            physical[..*at]
                .chars()
                .next_back()
                .is_none_or(char::is_whitespace)
        });
        line.push_str(physical[..comment.map_or(physical.len(), |(at, _)| at)].trim());
        if line.ends_with('\\') {
            if physical.ends_with('\n') {
                line.replace_range(line.len() - 1.., " ");
            }
            continue;
        }
        let whole = std::mem::take(&mut line);
        let wanted = whole
            .strip_prefix("-e ")
            .unwrap_or(&whole)
            .split(" -")
            .next()
            .unwrap_or_default()
            .trim();
        if !wanted.is_empty() && !wanted.starts_with('-') && !wanted.contains("${") {
            requirements.push(Requirement::parse(
                wanted,
                Site {
                    file,
                    offset: source::offset(start),
                },
            ));
        }
    }
    requirements
}

fn renamed() -> impl Iterator<Item = (&'static str, &'static str)> {
    RENAMED
        .split_ascii_whitespace()
        .filter_map(|pair| pair.split_once(':'))
}

/// Whether a distribution is likely to hold a top-level module.
pub(crate) fn supplies(distribution: &str, module: &str) -> bool {
    let (name, wanted) = (
        distribution.replace('-', ""),
        normalize(module).replace('-', ""),
    );
    let bare = |name: &str| {
        name.trim_start_matches("python")
            .trim_start_matches("py")
            .trim_end_matches("py")
            .to_owned()
    };
    bare(&name) == bare(&wanted)
        || (wanted.len() >= 3 && distribution.split('-').any(|part| part == wanted))
        || (wanted.len() >= 5 && name.starts_with(&wanted))
        || renamed().any(|(known, start)| known == module && distribution.starts_with(start))
}

/// The distribution that users install for a module.
pub(crate) fn distribution_of(module: &str) -> String {
    renamed()
        .find(|(known, _)| *known == module)
        .map_or_else(|| normalize(module), |(_, name)| name.to_owned())
}

/// The module of a distribution, and whether that is known rather than guessed.
pub(crate) fn module_of(distribution: &str) -> (String, bool) {
    let name = normalize(distribution);
    match renamed().find(|(_, known)| *known == name) {
        Some((module, _)) => (module.to_owned(), true),
        None => (distribution.replace('-', "_"), false),
    }
}
