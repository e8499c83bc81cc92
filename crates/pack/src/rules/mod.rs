//! The static rules, and the order in which their inputs are worked out.

mod finding;
mod sources;
mod syntax;
mod table;

use jigworks_harness::Diagnostic;
use rayon::prelude::*;

pub(crate) use self::finding::{Finding, Place};
use self::sources::Sources;
pub use self::table::{Check, Rule};
use crate::Pack;

pub(crate) fn run(pack: &Pack, checks: &[Check]) -> Vec<(Check, Diagnostic)> {
    let sources = Sources::of(pack);
    let findings = checks.par_iter().flat_map_iter(|check| match check {
        Check::Syntax => syntax::check(&sources),
        _ => Vec::new(),
    });
    finding::report(pack, findings.collect())
        .into_iter()
        .map(|(rule, finding)| (rule.check(), finding))
        .collect()
}
