//! A rule's raw finding, and the policy that turns it into a diagnostic or drops it.

use jigworks_harness::{Diagnostic, Location, Severity};

use super::Rule;
use crate::Pack;
use crate::source::{Site, Source};

/// How far from a finding its comment may be, so that a minified line is not searched whole.
const COMMENT_REACH: usize = 1000;

/// Findings of a kind that get a suggestion. Each compares every name, so all would take square time.
const SUGGESTED: usize = 50;

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub place: Place,
    pub message: String,
    /// A remedy in place of the rule's usual one.
    pub help: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    At(Site),
    Elsewhere(Location),
}

impl From<Site> for Place {
    fn from(site: Site) -> Self {
        Self::At(site)
    }
}

/// A whole file, which need not exist or be text.
impl From<&str> for Place {
    fn from(file: &str) -> Self {
        Self::Elsewhere(Location {
            file: file.to_owned(),
            line: Some(1),
            ..Location::default()
        })
    }
}

impl Finding {
    pub fn warning(rule: Rule, place: impl Into<Place>, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity: Severity::Warning,
            place: place.into(),
            message: message.into(),
            help: None,
        }
    }

    pub fn error(rule: Rule, place: impl Into<Place>, message: impl Into<String>) -> Self {
        Self::warning(rule, place, message).certain(true)
    }

    /// The finding that a file's reader gave, under a rule.
    pub fn of(rule: Rule, diagnostic: &Diagnostic) -> Self {
        let mut place = diagnostic.location.clone().unwrap_or_default();
        place.line.get_or_insert(1);
        Self::error(rule, Place::Elsewhere(place), &diagnostic.message)
    }

    /// An error is certain breakage; all else is a warning.
    pub fn certain(self, certain: bool) -> Self {
        Self {
            severity: if certain {
                Severity::Error
            } else {
                Severity::Warning
            },
            ..self
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Puts a likely correction before the usual remedy, unless too many findings came `earlier`.
    pub fn suggesting<S: AsRef<str> + Ord>(
        self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
        earlier: usize,
    ) -> Self {
        if earlier >= SUGGESTED {
            return self;
        }
        let mut candidates = Vec::from_iter(candidates);
        candidates.sort_unstable();
        let help = Diagnostic::error("", "")
            .with_help(self.rule.remedy())
            .suggesting(name, candidates)
            .help
            .take();
        Self { help, ..self }
    }

    fn report(self, pack: &Pack) -> Option<Diagnostic> {
        let name = self.rule.name();
        let location = match self.place {
            Place::Elsewhere(location) => location,
            Place::At(site) => match pack.source(site.file) {
                Ok(source) => locate(pack.tree.path(site.file), source, site.offset, name)?,
                Err(_) => Location {
                    file: pack.tree.path(site.file).to_owned(),
                    line: Some(1),
                    ..Location::default()
                },
            },
        };
        let severity = if pack.policy.deny.iter().any(|denied| denied == name) {
            Severity::Error
        } else {
            self.severity
        };
        let help = self.help.unwrap_or_else(|| self.rule.remedy().to_owned());
        Some(
            Diagnostic::error(name, self.message)
                .with_severity(severity)
                .with_help(help)
                .located(location),
        )
    }
}

/// Applies the config's policy and the comments in the sources, and puts what is left in order.
pub(crate) fn report(pack: &Pack, findings: Vec<Finding>) -> Vec<(Rule, Diagnostic)> {
    let wanted = findings.into_iter().filter(|finding| {
        pack.policy
            .allow
            .iter()
            .all(|allowed| allowed != finding.rule.name())
    });
    let mut reported: Vec<_> = wanted
        .filter_map(|finding| Some((finding.rule, finding.report(pack)?)))
        .collect();
    reported.sort_by(|one, other| order(one).cmp(&order(other)));
    reported.dedup_by(|one, other| order(one) == order(other));
    reported
}

fn order((rule, finding): &(Rule, Diagnostic)) -> impl Ord + '_ {
    let place = finding
        .location
        .as_ref()
        .map(|place| (&place.file, place.line));
    (
        rule.check(),
        place,
        *rule,
        &finding.message,
        finding.severity,
    )
}

/// The excerpt at an offset, unless a comment on its line allows the rule.
fn locate(file: &str, source: &Source, offset: u32, rule: &str) -> Option<Location> {
    let number = source.line_of(offset);
    let (line_start, line) = source.line(number);
    let column = line.floor_char_boundary(offset as usize - line_start);
    let from = line.ceil_char_boundary(column.saturating_sub(COMMENT_REACH));
    let near = &line[from..line.floor_char_boundary(column + COMMENT_REACH)];
    if allows(near, rule) {
        return None;
    }
    let rest = &near[column - from..];
    let ends = |letter: char| !letter.is_alphanumeric() && !"_.\"'`/-".contains(letter);
    let length = rest.find(ends).unwrap_or(rest.len()).max(1);
    let start = line_start + column;
    let location = Location::new(file, near, column - from..column - from + length);
    Some(Location {
        line: Some(number),
        span: Some(start..start + length),
        ..location
    })
}

/// Whether a line has a comment such as `# comfy-test: allow rule-a, rule-b` that names the rule.
fn allows(line: &str, rule: &str) -> bool {
    line.rsplit_once("comfy-test:")
        .is_some_and(|(before, after)| {
            let mut words = after
                .split(|letter: char| !letter.is_alphanumeric() && letter != '-')
                .filter(|word| !word.is_empty());
            before.trim_end().ends_with(['#', '/', '*'])
                && words.next() == Some("allow")
                && words.any(|word| word == rule)
        })
}
