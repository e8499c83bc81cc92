//! What installing a pack did to the packages that ComfyUI came with.

use std::path::Path;

use pep508_rs::{Requirement, VerbatimUrl, VersionOrUrl};

use super::venv::{Packages, normalised};
use crate::problem::Problem;

pub const TORCH: [&str; 3] = ["torch", "torchvision", "torchaudio"];
const BROKEN: &str = "comfy::install::requirement_broken";

pub struct Judge<'a> {
    /// The text of ComfyUI's requirements.txt.
    pub requirements: &'a str,
    /// ComfyUI's packages before any pack was installed.
    pub original: &'a Packages,
    pub accepted: &'a [String],
}

impl Judge<'_> {
    /// One finding for each package: an error if there is any. `conflicts` are before and after too.
    pub fn verdict(&self, [before, after]: [&Packages; 2], conflicts: [&str; 2]) -> Vec<Problem> {
        let known = before
            .iter()
            .filter(|(name, _)| self.original.contains_key(*name));
        let changes = known.filter_map(|(name, old)| {
            self.change(name, &old.version, after.get(name).map(|new| &*new.version))
        });
        let mut problems: Vec<_> = changes
            .chain(self.conflicts(conflicts[0], conflicts[1]))
            .collect();
        problems.sort_by_key(|problem| (problem.about.package.clone(), !problem.is_error()));
        problems.dedup_by_key(|problem| problem.about.package.clone());
        problems
    }

    pub fn change(&self, name: &str, old: &str, new: Option<&str>) -> Option<Problem> {
        if new == Some(old) || self.accepted.iter().any(|accepted| accepted == name) {
            return None;
        }
        let change = match new {
            Some(new) => format!("installing the pack changes {name} from {old} to {new}"),
            None => format!("installing the pack removes {name} {old}"),
        };
        let problem = if TORCH.contains(&name) || name == "numpy" {
            Problem::error("comfy::install::package_replaced", change)
                .help(format!("ComfyUI and every other pack share {name}: require it without a version, or not at all"))
        } else if let Some(requirement) = self.broken_requirement(name, new) {
            Problem::error(
                BROKEN,
                format!("{change}, but ComfyUI requires {requirement}"),
            )
            .help("allow the version that ComfyUI needs")
        } else {
            Problem::warning("comfy::install::package_changed", change).help(format!(
                "loosen the requirement, or list \"{name}\" in `accept` under [test.install]"
            ))
        };
        Some(problem.package(name).value(new.unwrap_or("removed")))
    }

    fn broken_requirement(&self, name: &str, version: Option<&str>) -> Option<String> {
        let mut lines = self
            .requirements
            .lines()
            .map(|line| line.split('#').next().unwrap_or_default().trim());
        let line = lines.find(|line| required_name(line) == name)?;
        let requirement: Requirement<VerbatimUrl> = line.parse().ok()?;
        let is_met = match (version, requirement.version_or_url) {
            (None, _) => false,
            (Some(version), Some(VersionOrUrl::VersionSpecifier(range))) => {
                range.contains(&version.parse().ok()?)
            }
            (Some(_), _) => true,
        };
        (!is_met).then(|| line.to_owned())
    }

    /// The lines of `uv pip check` that are new: "The package `a` requires `b>2`, but …".
    fn conflicts(&self, before: &str, after: &str) -> Vec<Problem> {
        let new = after.lines().filter(|line| !before.contains(line));
        let conflicts = new.filter_map(|line| {
            let sentence = line.strip_prefix("The package ")?;
            let mut quoted = sentence.split('`').skip(1).step_by(2);
            let (needy, needed) = (normalised(quoted.next()?), required_name(quoted.next()?));
            let problem = Problem::error(BROKEN, format!("once the pack is installed, {sentence}"))
                .error_only_if(self.original.contains_key(&needy) && needy != needed)
                .help(format!("allow a version of {needed} that {needy} accepts"));
            (sentence.contains("` requires `") && !self.accepted.contains(&needed))
                .then(|| problem.package(&needed))
        });
        conflicts.collect()
    }
}

/// The package that a line of a requirements file starts with.
pub fn required_name(line: &str) -> String {
    let line = line.trim_start_matches(['\u{feff}', ' ', '\t']);
    let is_in_name = |character: char| character.is_alphanumeric() || "-_.".contains(character);
    normalised(
        line.split(|character| !is_in_name(character))
            .next()
            .unwrap_or_default(),
    )
}

/// Points a problem at the line of a requirements file or install script that names its package.
pub fn blame(problem: Problem, pack: &Path, file: &str) -> Problem {
    let text = std::fs::read(pack.join(file)).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let line = problem.about.package.as_ref().and_then(|package| {
        let names_it = |line: &str| {
            line.split(['"', '\''])
                .any(|part| required_name(part) == *package)
        };
        text.lines().position(names_it)
    });
    problem.at(pack, file, line.map(|index| index + 1))
}

#[cfg(test)]
mod tests {
    use super::super::venv::Package;
    use super::*;

    fn judged(
        accepted: &[String],
        judge: impl Fn(&Judge<'_>) -> Vec<Problem>,
    ) -> Vec<(String, bool)> {
        let package = Package {
            version: "1".into(),
            metadata: "x".into(),
        };
        let original = Packages::from([("kornia".to_owned(), package)]);
        let requirements = "PyYAML\nsafe_tensors>=0.4.2 # weights\n";
        let problems = judge(&Judge {
            requirements,
            original: &original,
            accepted,
        });
        problems
            .iter()
            .map(|problem| {
                (
                    problem.diagnostic.code.replace("comfy::install::", ""),
                    problem.is_error(),
                )
            })
            .collect()
    }

    #[test]
    fn a_change_is_an_error_only_where_it_hurts_comfyui() {
        for (name, new, code, is_error) in [
            ("numpy", Some("1.26.4"), "package_replaced", true),
            ("safe-tensors", Some("0.4.1"), "requirement_broken", true),
            ("safe-tensors", Some("0.4.2"), "package_changed", false),
            ("pyyaml", None, "requirement_broken", true),
            ("idna", Some("1"), "package_changed", false),
        ] {
            let judge = |judge: &Judge<'_>| Vec::from_iter(judge.change(name, "9", new));
            assert_eq!(judged(&[], judge), [(code.to_owned(), is_error)], "{name}");
            assert_eq!(judged(&[name.to_owned()], judge), []);
        }
    }

    #[test]
    fn only_new_conflicts_count_and_only_comfyuis_are_errors() {
        let old = "The package `kornia` requires `a>2`, but `1` is installed\n";
        let new = format!(
            "Found 3 incompatibilities\n{old}The package `kornia` requires `b>2`, but `1` is installed\n\
             The package `mine` requires `c`, but it's not installed"
        );
        let errors = judged(&[], |judge| judge.conflicts(old, &new))
            .into_iter()
            .map(|(_, is_error)| is_error);
        assert_eq!(errors.collect::<Vec<_>>(), [true, false]);
    }
}
