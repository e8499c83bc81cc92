//! The static rules, and the order in which their inputs are worked out.

mod accel;
mod devices;
mod finding;
mod hazards;
mod imports;
mod internals;
mod portability;
mod project;
mod release;
mod sources;
mod syntax;
mod table;
mod warnings;

use std::path::Path;

use jigworks_harness::Diagnostic;
use rayon::prelude::*;

pub(crate) use self::finding::{Finding, Place, report};
use self::sources::Sources;
pub(crate) use self::sources::{ignore_rules, is_vendored};
pub use self::table::{Check, Rule};
use crate::pack::with_room;
use crate::{Coverage, Pack, javascript};

pub(crate) fn run(pack: &Pack, checks: &[Check]) -> Vec<(Check, Diagnostic)> {
    let (python, others): (Vec<Check>, Vec<Check>) = checks
        .iter()
        .partition(|check| !matches!(check, Check::Javascript | Check::Coverage));
    let (mut findings, more) = rayon::join(
        || python_checks(pack, &python),
        || {
            others
                .iter()
                .flat_map(|check| {
                    if *check == Check::Coverage {
                        coverage(pack)
                    } else {
                        javascript::check(pack)
                    }
                })
                .collect::<Vec<_>>()
        },
    );
    findings.extend(more);
    report(pack, findings)
        .into_iter()
        .map(|(rule, finding)| (rule.check(), finding))
        .collect()
}

pub(crate) fn run_internals(pack: &Pack, comfyui: &Path) -> Vec<Diagnostic> {
    let findings = internals::check(&Sources::of(pack), comfyui);
    report(pack, findings)
        .into_iter()
        .map(|(_, finding)| finding)
        .collect()
}

fn python_checks(pack: &Pack, checks: &[Check]) -> Vec<Finding> {
    if checks.is_empty() {
        return Vec::new();
    }
    let sources = Sources::of(pack);
    let run = |check: &Check| match check {
        Check::Syntax => syntax::check(&sources),
        Check::Accel => accel::check(&sources),
        Check::Warnings => warnings::check(&sources),
        Check::Hazards => [hazards::check(&sources), devices::check(&sources)].concat(),
        Check::Coverage | Check::Internals | Check::Javascript => Vec::new(),
    };
    checks
        .par_iter()
        .flat_map_iter(|check| with_room(|| run(check)))
        .collect()
}

fn coverage(pack: &Pack) -> Vec<Finding> {
    match Coverage::of(pack, None) {
        Ok(coverage) => coverage.raw_findings(),
        Err(fault) => vec![Finding::of(Rule::UnreadableWorkflow, &fault)],
    }
}
