//! What is wrong with a template, as far as can be told without answers. No data is loaded.

mod declarations;
mod paths;
mod texts;

use std::collections::BTreeMap;

use jigworks_harness::{Diagnostic, Result, Severity};
use rayon::prelude::*;

use crate::Template;
use crate::jinja::Facts;
use crate::template::{Core, Strictness};

const PREFIX: &str = "tpl::lint::";

pub const CODES: [&str; 20] = [
    "tpl::lint::absorbed_key",
    "tpl::lint::case_collision",
    "tpl::lint::collision",
    "tpl::lint::degenerate_path",
    "tpl::lint::foreign_expression",
    "tpl::lint::invalid_data",
    "tpl::lint::invalid_default",
    "tpl::lint::invalid_migration",
    "tpl::lint::literal_when",
    "tpl::lint::missing_migration_file",
    "tpl::lint::missing_note_file",
    "tpl::lint::missing_partial",
    "tpl::lint::reserved_name",
    "tpl::lint::shadowed_builtin",
    "tpl::lint::shadowed_name",
    "tpl::lint::submodule",
    "tpl::lint::syntax",
    "tpl::lint::undeclared",
    "tpl::lint::unguarded_gate",
    "tpl::lint::unknown_filter",
];

/// Every finding, sorted by file and line. The template has to be loaded with its text.
pub fn check(template: &Template) -> Result<Vec<Diagnostic>> {
    let mut findings = jinja_findings(template);
    findings.extend(paths::check(template));
    findings.extend(declarations::check(template)?);
    findings.sort_by_cached_key(|finding| {
        finding
            .origin()
            .map(|place| (place.file.clone(), place.line))
    });
    findings.dedup();
    Ok(findings)
}

/// What `--lenient` lets through.
pub(crate) fn undeclared_names(core: &Core) -> Vec<Diagnostic> {
    if core.strictness == Strictness::Nothing {
        return Vec::new();
    }
    let findings = jinja_findings(core)
        .into_iter()
        .filter(|finding| finding.code == texts::UNDECLARED);
    findings
        .map(|finding| finding.with_severity(Severity::Warning))
        .collect()
}

/// Whether a question has a default and, for its `when`, the bare name of a boolean question; and is
/// used only in bodies, where that is true.
pub(crate) fn is_read_only_under_its_condition(core: &Core, name: &str) -> bool {
    let (model, dialect) = (&core.model, core.bodies.dialect());
    let question = |name: &str| {
        model
            .questions
            .iter()
            .find(|question| question.name == name)
    };
    let gate = question(name)
        .filter(|question| question.default.is_some())
        .and_then(|own| question(own.when.as_ref()?.literal()?))
        .filter(|gate| gate.kind == crate::QuestionType::Boolean);
    let Some(needed) = gate.map(|gate| &gate.name) else {
        return false;
    };
    let mentions = |text: &[u8]| memchr::memmem::find(text, name.as_bytes()).is_some();
    let formulas = model.texts().map(str::as_bytes);
    let others = formulas.chain(core.partials.values().map(|partial| &partial.text[..]));
    let is_used_elsewhere = others
        .chain(core.files.iter().map(|file| file.name.as_bytes()))
        .any(mentions);
    let mut verdicts = Vec::new();
    for file in core
        .files
        .iter()
        .filter(|file| file.is_templated && mentions(&file.bytes))
    {
        let (text, by_path) = (
            String::from_utf8_lossy(&file.bytes),
            paths::conditions(&file.name, core),
        );
        let reads = Facts::of(&text, dialect, |error, _| error)
            .into_iter()
            .flat_map(|facts| facts.reads);
        let reads = reads.filter(|read| read.mention.name == name);
        verdicts.extend(reads.map(|read| read.given.contains(needed) || by_path.contains(needed)));
    }
    !is_used_elsewhere && !verdicts.is_empty() && !verdicts.contains(&false)
}

fn jinja_findings(core: &Core) -> Vec<Diagnostic> {
    let checker = texts::Checker::new(core);
    let bodies = core
        .files
        .par_iter()
        .flat_map_iter(|file| checker.body(file));
    let mut findings: Vec<_> = bodies.collect();
    findings.extend(checker.names_and_partials());
    findings
}

/// The findings to treat as failures, or to drop: `--deny` and `--allow`.
#[derive(Debug, Default)]
pub struct Policy(BTreeMap<String, Verdict>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    Denied,
}

impl Policy {
    const WARNINGS: &str = "warnings";

    pub fn new(denied: &[String], allowed: &[String]) -> Result<Self> {
        let mut verdicts = BTreeMap::new();
        let denied = denied.iter().map(|name| (name, Verdict::Denied));
        for (name, verdict) in denied.chain(allowed.iter().map(|name| (name, Verdict::Allowed))) {
            if name != Self::WARNINGS && !CODES.contains(&name.as_str()) {
                let full = if name.contains("::") {
                    name.clone()
                } else {
                    format!("{PREFIX}{name}")
                };
                return Err(Diagnostic::error(
                    "tpl::lint::unknown_code",
                    format!("no lint has the code `{name}`"),
                )
                .with_help("give a full code, or `warnings`")
                .suggesting(&full, CODES));
            }
            if verdicts
                .insert(name.clone(), verdict)
                .is_some_and(|earlier| earlier != verdict)
            {
                let error = Diagnostic::error(
                    "tpl::lint::conflicting_level",
                    format!("`{name}` is both denied and allowed"),
                );
                return Err(error.with_help("keep one of the two flags"));
            }
        }
        Ok(Self(verdicts))
    }

    /// A code outranks `warnings`.
    pub fn verdict(&self, finding: &Diagnostic) -> Option<Verdict> {
        let of_warnings = self.0.get(Self::WARNINGS).filter(|_| !finding.is_error());
        self.0.get(finding.code.as_ref()).or(of_warnings).copied()
    }
}

/// Another error, reported under a lint's code.
fn recoded(mut error: Diagnostic, code: &'static str) -> Diagnostic {
    error.code = code.into();
    error
}
