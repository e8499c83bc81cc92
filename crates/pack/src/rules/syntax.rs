//! The `syntax` check: whether the pack will load, and whether its nodes can be called.

use jigworks_harness::Severity;
use rustc_hash::FxHashSet;

use super::sources::Sources;
use super::{Finding, Rule};
use crate::nodes::ENTRY;
use crate::python::exports::Exports;
use crate::python::survey::Survey;
use crate::python::{ProblemKind, last_name};
use crate::source::{self, Site};

pub(super) fn check(sources: &Sources) -> Vec<Finding> {
    let mut findings = sources.discovery.findings.clone();
    if sources.pack.tree.file(ENTRY).is_none() {
        let finding = Finding::error(
            Rule::NoNodes,
            ENTRY,
            "the folder has no `__init__.py`, so ComfyUI cannot import it",
        );
        findings.push(
            finding.help("add one that exports the pack's nodes, or name the pack's own folder"),
        );
    }
    for survey in &sources.surveys {
        let counts = sources.is_own(survey.file) || sources.live.contains(&survey.file);
        let found = problems(survey)
            .filter(|finding| finding.severity == Severity::Error || sources.is_own(survey.file));
        findings.extend(found.map(|finding| {
            if counts {
                finding
            } else {
                finding.certain(false)
            }
        }));
    }
    findings.extend(undefined(sources));
    findings.extend(unregistered(sources));
    findings.extend(super::imports::check(sources));
    findings.extend(super::portability::check(sources));
    findings.extend(super::project::check(sources.pack));
    findings
}

fn problems<'s>(survey: &'s Survey) -> impl Iterator<Item = Finding> + 's {
    let parsing = survey.module.problems.iter().map(|problem| {
        let (site, message) = (
            Site {
                file: survey.file,
                offset: problem.offset,
            },
            &problem.message,
        );
        match problem.kind {
            ProblemKind::Unreadable => Finding::error(Rule::UnreadableFile, site, message),
            ProblemKind::Encoding => Finding::error(Rule::SourceEncoding, site, message),
            ProblemKind::Syntax => Finding::error(Rule::PythonSyntax, site, message),
            ProblemKind::TooNew => Finding::error(Rule::PythonSyntax, site, message)
                .help("use syntax that the configured `python_version` has"),
            ProblemKind::NewerThanOldest => Finding::warning(Rule::PythonVersion, site, message),
        }
    });
    let compiling = survey
        .errors
        .iter()
        .filter(|_| survey.module.damage().is_none());
    parsing.chain(compiling.map(|error| {
        Finding::error(
            Rule::PythonSyntax,
            survey.site(&error.range),
            source::fragment(&error.to_string()),
        )
    }))
}

/// Names that loading the pack reads, and that their file binds nowhere.
fn undefined(sources: &Sources) -> Vec<Finding> {
    let mut seen = FxHashSet::default();
    let names = sources
        .discovery
        .undefined
        .iter()
        .filter(|(site, name)| !name.starts_with("__") && seen.insert((site.file, name)));
    let finding = |(site, name): &(Site, String)| {
        let survey = sources
            .survey(site.file)
            .filter(|survey| !survey.binds(name))?;
        let exports = Exports::of(survey.module);
        // Patterns, type parameters and other modules can bind names too.
        let text = &survey.module.source.text;
        let may_be_bound = !exports.stars.is_empty()
            || ["case ", "builtins", &format!("[{name}")]
                .iter()
                .any(|sign| text.contains(sign));
        let mut known: Vec<_> = exports.names.into_keys().collect();
        known.sort_unstable();
        let finding = Finding::warning(
            Rule::UndefinedName,
            *site,
            format!("`{name}` is read while the pack loads, but is not defined"),
        );
        (!exports.open).then(|| finding.certain(!may_be_bound).suggesting(name, known))
    };
    names.filter_map(finding).collect()
}

/// Finished node classes that nothing registers, derives from or even mentions.
fn unregistered(sources: &Sources) -> Vec<Finding> {
    let nodes = &sources.discovery.nodes;
    if !nodes.gaps.is_empty() {
        return Vec::new();
    }
    let registered: FxHashSet<Site> = nodes.nodes.iter().map(|node| node.site).collect();
    let mut used: FxHashSet<&str> = FxHashSet::default();
    for survey in &sources.surveys {
        if sources.live.contains(&survey.file) {
            used.extend(&survey.mentioned);
        }
        for class in &survey.classes {
            used.extend(class.bases().iter().filter_map(last_name));
            used.extend(
                registered
                    .contains(&survey.site(&class.name))
                    .then_some(class.name.as_str()),
            );
        }
    }
    sources.each_own(|survey, findings| {
        for class in survey
            .classes
            .iter()
            .filter(|class| !used.contains(class.name.as_str()))
        {
            let members = Exports::of_body(&class.body).names;
            let has = |names: &[&str]| names.iter().all(|name| members.contains_key(name));
            if has(&["INPUT_TYPES", "RETURN_TYPES", "FUNCTION"])
                || has(&["define_schema", "execute"])
            {
                let why = if sources.live.contains(&survey.file) {
                    ""
                } else {
                    ": nothing imports this file"
                };
                let message = format!(
                    "`{}` looks like a node, but is not registered{why}",
                    class.name
                );
                findings.push(Finding::warning(
                    Rule::UnregisteredNode,
                    survey.site(&class.name),
                    message,
                ));
            }
        }
    })
}
