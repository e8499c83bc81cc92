//! Findings in the Jinja of bodies, partials and names.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

use jigworks_harness::{Diagnostic, Severity, text};

use super::recoded;
use crate::foreign::Foreign;
use crate::jinja::{self, Facts, Mention, Read, Shape};
use crate::template::{Core, Strictness};
use crate::{Formula, SourceFile};

pub const UNDECLARED: &str = "tpl::lint::undeclared";
const SYNTAX: &str = "tpl::lint::syntax";

pub struct Checker<'a> {
    core: &'a Core,
    /// For each question that may be undefined, the conditions under which it is not.
    gates: HashMap<&'a str, Vec<String>>,
    /// Every name that any file binds: a partial sees those of the file that includes it.
    locals: OnceLock<HashSet<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Body,
    Partial,
    Name,
    /// A parent's file is checked only for what stops it from rendering.
    Inherited,
}

struct Subject<'a> {
    path: &'a str,
    text: &'a str,
    role: Role,
    /// The path, whose conditions hold whenever this is rendered.
    reached_by: &'a str,
}

impl Subject<'_> {
    fn place(&self, finding: Diagnostic, span: Range<usize>) -> Diagnostic {
        if self.role == Role::Name {
            finding.in_file(self.path)
        } else {
            finding.at(self.path, self.text, span)
        }
    }
}

impl<'a> Checker<'a> {
    pub fn new(core: &'a Core) -> Self {
        let conditional = core
            .model
            .questions
            .iter()
            .filter(|question| !question.default_when_skipped)
            // The choice of the root is a condition that no path shows.
            .filter(|_| !core.foreign.as_ref().is_some_and(Foreign::has_varying_root));
        let gates = conditional.filter_map(|question| {
            let when = question.when.as_ref()?.source()?;
            Some((
                question.name.as_str(),
                Shape::conditions_of(when, core.bodies.dialect()),
            ))
        });
        Self {
            core,
            gates: gates.collect(),
            locals: OnceLock::new(),
        }
    }

    pub fn body(&self, file: &SourceFile) -> Vec<Diagnostic> {
        let role = if file.layer == 0 {
            Role::Body
        } else {
            Role::Inherited
        };
        match file
            .is_templated
            .then(|| text::utf8(SYNTAX, &file.path, &file.bytes))
        {
            Some(Ok(text)) => self.check(&Subject {
                path: &file.path,
                text,
                role,
                reached_by: &file.name,
            }),
            Some(Err(error)) => vec![error],
            None => Vec::new(),
        }
    }

    pub fn names_and_partials(&self) -> Vec<Diagnostic> {
        let mut findings = Vec::new();
        let mut seen = HashSet::new();
        for file in self.core.files.iter().filter(|file| {
            file.templated_names == usize::MAX && self.core.bodies.dialect().has_tags(&file.name)
        }) {
            let mut above = file.name.as_str();
            while !above.is_empty() && seen.insert(above) {
                let (rest, text) = above.rsplit_once('/').unwrap_or(("", above));
                findings.extend(self.check(&Subject {
                    path: &file.path,
                    text,
                    role: Role::Name,
                    reached_by: rest,
                }));
                above = rest;
            }
        }
        for (name, partial) in &self.core.partials {
            let role = if *name == partial.path {
                Role::Partial
            } else {
                Role::Inherited
            };
            findings.extend(self.check(&Subject {
                path: &partial.path,
                text: &String::from_utf8_lossy(&partial.text),
                role,
                reached_by: "",
            }));
        }
        findings
    }

    /// Unknown filters and partials in a string of the manifest.
    pub fn formula(&self, formula: &Formula) -> Vec<Diagnostic> {
        let text = formula
            .source()
            .filter(|_| !self.has_extensions())
            .and_then(|text| self.core.formulas.dialect().readable(text).ok());
        let facts = text
            .as_ref()
            .and_then(|text| Facts::of(text, self.core.formulas.dialect(), |error, _| error).ok());
        facts
            .iter()
            .flat_map(|facts| self.unknown(facts))
            .map(|(finding, _)| finding.located(formula.place.clone()))
            .collect()
    }

    /// Python extensions may add any name, filter or test.
    fn has_extensions(&self) -> bool {
        self.core
            .foreign
            .as_ref()
            .is_some_and(Foreign::needs_original)
    }

    fn check(&self, subject: &Subject<'_>) -> Vec<Diagnostic> {
        let dialect = self.core.bodies.dialect();
        let text = match dialect.readable(subject.text) {
            Ok(text) => text,
            Err(fault)
                if self.has_extensions() && fault.diagnostic.message.contains("unexpected tag") =>
            {
                return Vec::new();
            }
            Err(fault) => {
                return vec![recoded(
                    subject.place(fault.diagnostic, fault.span.unwrap_or_default()),
                    SYNTAX,
                )];
            }
        };
        let place =
            |finding, span| subject.place(finding, dialect.span_in(subject.text, &text, span));
        let facts = match Facts::of(&text, dialect, place) {
            Ok(facts) => facts,
            Err(_)
                if !jinja::has_tags(subject.text)
                    && self.core.bodies.dialect().is_pure
                    && subject.role != Role::Partial =>
            {
                return Vec::new();
            }
            Err(error) => return vec![recoded(error, SYNTAX)],
        };
        let mut found = Vec::new();
        if !self.has_extensions() {
            found.extend(self.unknown(&facts));
            found.extend(self.undeclared(subject, &facts));
        }
        if subject.role != Role::Inherited {
            found.extend(self.shadowing(&facts));
            found.extend(facts.foreign.iter().map(|span| {
                let finding = Diagnostic::warning("tpl::lint::foreign_expression", "Jinja will take this `${{ … }}` for its own");
                (finding.with_help("if it is meant for another program, put it between {% raw %} and {% endraw %}"), span.clone())
            }));
        }
        if matches!(subject.role, Role::Body | Role::Name) {
            found.extend(self.unguarded(subject, &facts));
        }
        found
            .into_iter()
            .map(|(finding, span)| place(finding, span))
            .collect()
    }

    fn unknown(&self, facts: &Facts<'_>) -> Vec<(Diagnostic, Range<usize>)> {
        let engine = &self.core.bodies;
        let unknown = |kind, mention: &Mention<'_>| {
            let finding = Diagnostic::error(
                "tpl::lint::unknown_filter",
                format!("there is no {kind} `{}`", mention.name),
            );
            (
                finding
                    .with_help("check its spelling")
                    .suggesting(mention.name, jinja::FILTERS),
                mention.span.clone(),
            )
        };
        let filters = first_of_each(&facts.filters, |filter| filter.name)
            .filter(|filter| !engine.has_filter(filter.name));
        let tests = first_of_each(&facts.tests, |test| test.name)
            .filter(|test| !engine.has_test(test.name));
        let partials = facts
            .partials
            .iter()
            .filter(|(name, _)| !engine.has_partial(name))
            .map(|(name, span)| {
                let finding = Diagnostic::error(
                    "tpl::lint::missing_partial",
                    format!("there is no partial `{name}`"),
                )
                .with_help(jinja::HOW_TO_INCLUDE)
                .suggesting(name, self.core.partials.keys());
                (finding, span.clone())
            });
        filters
            .map(|filter| unknown("filter", filter))
            .chain(tests.map(|test| unknown("test", test)))
            .chain(partials)
            .collect()
    }

    fn undeclared(
        &self,
        subject: &Subject<'_>,
        facts: &Facts<'_>,
    ) -> Vec<(Diagnostic, Range<usize>)> {
        let names = &self.core.names;
        let is_enforced = self.core.strictness != Strictness::Nothing;
        // A partial and the file that includes it share their variables.
        let shares = subject.role != Role::Body || !facts.partials.is_empty();
        let mut reported = BTreeSet::new();
        let found = facts.reads.iter().filter_map(|read| {
            let Mention { name, span } = &read.mention;
            let name = match &read.member {
                Some(member) if names.has(name) => names.missing_member(name, member)?,
                _ if names.has(name)
                    || self.core.bodies.has_global(name)
                    || facts.locals.contains(name) =>
                {
                    return None;
                }
                _ if shares && self.all_locals().contains(*name) => return None,
                _ => (*name).to_owned(),
            };
            let is_foreign = facts
                .foreign
                .iter()
                .any(|foreign| foreign.contains(&span.start));
            let is_guarded = read.is_guarded || read.given.contains(&format!("{name}?"));
            (!is_guarded && (is_enforced || !is_foreign) && reported.insert(name.clone())).then(
                || {
                    let severity = if is_enforced {
                        Severity::Error
                    } else {
                        Severity::Warning
                    };
                    (
                        names.undeclared(UNDECLARED, &name).with_severity(severity),
                        span.clone(),
                    )
                },
            )
        });
        found.collect()
    }

    fn all_locals(&self) -> &HashSet<String> {
        self.locals.get_or_init(|| {
            let bodies = self
                .core
                .files
                .iter()
                .filter(|file| file.is_templated)
                .map(|file| &file.bytes);
            let texts = bodies
                .chain(self.core.partials.values().map(|partial| &partial.text))
                .filter_map(|bytes| str::from_utf8(bytes).ok());
            let dialect = self.core.bodies.dialect();
            let shared = texts.filter_map(|text| {
                let text = dialect.readable(text).ok()?;
                let facts = Facts::of(&text, dialect, |error, _| error).ok()?;
                Some(
                    facts
                        .shared
                        .into_iter()
                        .map(str::to_owned)
                        .collect::<Vec<_>>(),
                )
            });
            shared.flatten().collect()
        })
    }

    fn unguarded(
        &self,
        subject: &Subject<'_>,
        facts: &Facts<'_>,
    ) -> Vec<(Diagnostic, Range<usize>)> {
        let by_path =
            std::cell::LazyCell::new(|| super::paths::conditions(subject.reached_by, self.core));
        let is_safe = |read: &Read<'_>, needed: &[String]| {
            let name = read.mention.name;
            let holds =
                |condition: &String| read.given.contains(condition) || by_path.contains(condition);
            (read.is_condition && self.core.strictness != Strictness::Undefined)
                || holds(&name.to_owned())
                || (!needed.is_empty() && needed.iter().all(holds))
                || facts
                    .reads
                    .iter()
                    .any(|other| other.is_guarded && other.mention.name == name)
        };
        let reads = facts.reads.iter().filter(|read| {
            self.gates
                .get(read.mention.name)
                .is_some_and(|needed| !is_safe(read, needed))
        });
        let found = first_of_each(reads, |read| read.mention.name).map(|read| {
            let Mention { name, span } = &read.mention;
            let finding = Diagnostic::warning("tpl::lint::unguarded_gate", format!("`{name}` is undefined when its question is skipped"));
            (finding.with_help("use it under the question's own condition, or with `is defined` or `| default(…)`"), span.clone())
        });
        found.collect()
    }

    fn shadowing<'f>(
        &'f self,
        facts: &'f Facts<'_>,
    ) -> impl Iterator<Item = (Diagnostic, Range<usize>)> {
        let shadows = facts
            .bindings
            .iter()
            .filter(|binding| self.core.names.declared.contains(binding.name));
        first_of_each(shadows, |binding| binding.name).map(|Mention { name, span }| {
            let finding = Diagnostic::warning(
                "tpl::lint::shadowed_name",
                format!("this hides the template's own `{name}`"),
            );
            (finding.with_help("choose another name here"), span.clone())
        })
    }
}

fn first_of_each<'a, T: 'a>(
    items: impl IntoIterator<Item = &'a T>,
    name: impl Fn(&'a T) -> &'a str,
) -> impl Iterator<Item = &'a T> {
    let mut seen = rustc_hash::FxHashSet::default();
    items
        .into_iter()
        .filter(move |item| seen.insert(name(item)))
}
