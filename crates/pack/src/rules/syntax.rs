//! The `syntax` check: whether the pack will load, and whether its nodes can be called.

use std::collections::BTreeMap;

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
    parsing.chain(compiling.map(|(place, message)| {
        Finding::error(
            Rule::PythonSyntax,
            survey.site(place),
            source::fragment(message),
        )
    }))
}

/// Names that loading the pack reads, and that their file binds nowhere or only further down.
fn undefined(sources: &Sources) -> Vec<Finding> {
    let mut by_file: BTreeMap<_, BTreeMap<&str, Site>> = BTreeMap::new();
    for (site, name) in &sources.discovery.undefined {
        if !name.starts_with("__") {
            by_file
                .entry(site.file)
                .or_default()
                .entry(name)
                .or_insert(*site);
        }
    }
    let mut imports = sources.surveys.iter().flat_map(|survey| &survey.imports);
    let adds_builtins = imports.any(|import| matches!(import.module, "builtins" | "gettext"));
    let mut findings = Vec::new();
    for (survey, names) in by_file
        .iter()
        .filter_map(|(file, names)| Some((sources.survey(*file)?, names)))
    {
        let (exports, bound, text) = (
            Exports::of(survey.module),
            survey.bound(),
            &survey.module.source.text,
        );
        // Patterns and other modules can bind names too.
        let is_complete = exports.stars.is_empty() && !adds_builtins && !text.contains("case ");
        let is_generic = survey
            .classes
            .iter()
            .any(|class| class.type_params.is_some());
        for (&name, &site) in names.iter().filter(|_| !exports.open) {
            let definition = exports
                .names
                .get(name)
                .filter(|binder| binder.is_class_def_stmt() || binder.is_function_def_stmt());
            let finding = match definition.map(|definition| survey.site(*definition)) {
                Some(below) if below > site => {
                    let message = format!(
                        "`{name}` is read before line {} defines it",
                        sources.pack.line(below)
                    );
                    Finding::warning(Rule::UndefinedName, site, message)
                        .help("move the definition above its use")
                }
                _ if bound.contains(name) || is_generic => continue,
                _ => {
                    let message =
                        format!("`{name}` is read while the pack loads, but is not defined");
                    Finding::warning(Rule::UndefinedName, site, message).suggesting(
                        name,
                        exports.names.keys(),
                        findings.len(),
                    )
                }
            };
            findings.push(finding.certain(is_complete));
        }
    }
    findings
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
