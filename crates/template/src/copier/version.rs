//! Copier's versions: tags, ordered by PEP 440.

use jigworks_git::Repository;
use jigworks_harness::{Diagnostic, Result};
use pep440_rs::Version;

use super::Document;
use crate::Source;

/// The release of Copier whose behaviour this follows.
const FOLLOWED: [u64; 3] = [9, 19, 1];

/// The index of the highest tag that is no prerelease.
pub(crate) fn highest_tag(tags: &[&str]) -> Option<usize> {
    let releases = tags.iter().enumerate().filter_map(|(index, tag)| {
        Some((
            tag.parse::<Version>()
                .ok()
                .filter(|version| !version.any_prerelease())?,
            index,
        ))
    });
    releases
        .rev()
        .max_by(|left, right| left.0.cmp(&right.0))
        .map(|(_, index)| index)
}

pub(super) fn describe(repository: &Repository, commit: &str) -> Result<String> {
    Ok(repository
        .git(["describe", "--tags", "--always", "--end-of-options", commit])
        .run()?
        .text()
        .trim()
        .to_owned())
}

/// Copier takes a folder inside a repository for a plain folder, which has no version.
pub(super) fn of_source(source: &Source) -> Result<Option<String>> {
    let repository = source
        .repository
        .as_ref()
        .filter(|repository| repository.prefix.is_empty());
    repository
        .zip(source.revision.commit.as_deref())
        .map(|(repository, commit)| describe(repository, commit))
        .transpose()
}

/// The version of a described commit. One past a tag is a development version after it.
pub(super) fn of_description(described: &str) -> Version {
    let mut parts = described.rsplitn(3, '-');
    let spelt = match (
        parts.next().and_then(|hash| hash.strip_prefix('g')),
        parts.next(),
        parts.next(),
    ) {
        (Some(hash), Some(distance), Some(tag)) => format!("{tag}.post{distance}.dev0+{hash}"),
        _ if described.len() >= 7 && !described.contains('.') => String::new(),
        _ => described.to_owned(),
    };
    spelt.parse().unwrap_or_else(|_| Version::new([0, 0, 0]))
}

pub(super) fn check_minimum(document: &Document) -> Result<()> {
    let followed = Version::new(FOLLOWED);
    match document
        .text("_min_copier_version")
        .and_then(|text| text.parse::<Version>().ok())
    {
        Some(minimum) if minimum > followed => Err(Diagnostic::error(
            "tpl::manifest::unsupported",
            format!("the template needs Copier {minimum}, and this follows Copier {followed}"),
        )
        .located(document.place("_min_copier_version"))
        .with_help("choose an older version of the template with --ref")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_tag_is_no_prerelease_and_need_not_be_semver() {
        let tags = ["latest", "v1", "v1.40", "v1.9.0", "v2.0.0rc1"];
        assert_eq!(highest_tag(&tags), Some(2));
        assert_eq!(highest_tag(&tags[..1]), None);
    }

    #[test]
    fn a_commit_past_a_tag_lies_between_two_releases() {
        let versions = ["1234567", "v1.0", "v1.0-3-gabc1234", "v1.0.1"].map(of_description);
        assert!(
            versions.is_sorted_by(|left, right| left < right),
            "{versions:?}"
        );
    }
}
