//! The pack's uses of ComfyUI's own modules, checked against one ComfyUI's sources.

use std::path::Path;

use jigworks_harness::text::quoted;
use ruff_python_ast::{self as ast, Expr, Stmt};
use rustc_hash::FxHashSet;

use super::release::{ComfyUi, Found, Signature};
use super::sources::Sources;
use super::{Finding, Rule};
use crate::comfyui;
use crate::python::exports::Exports;
use crate::python::survey::{Assignment, Context, Survey};
use crate::python::{self, literal};
use crate::source::Site;

pub(super) fn check(sources: &Sources, root: &Path) -> Vec<Finding> {
    let mut comfyui = ComfyUi::at(root);
    let live: Vec<_> = sources
        .surveys
        .iter()
        .filter(|survey| sources.live.contains(&survey.file))
        .collect();
    // Names that the pack adds to ComfyUI's modules itself, or asks about before it uses them.
    let mut expected = FxHashSet::default();
    for survey in &live {
        let targets = survey
            .assignments
            .iter()
            .filter_map(|assignment| assignment.target.as_attribute_expr());
        expected.extend(
            targets
                .filter(|target| python::last_name(&target.value) != Some("self"))
                .map(|target| target.attr.as_str()),
        );
        let probes = survey
            .calls
            .iter()
            .filter(|call| matches!(&*call.name, "hasattr" | "getattr" | "setattr"));
        expected.extend(probes.filter_map(|call| literal(call.node.arguments.args.get(1)?)));
    }
    let mut findings = Vec::new();
    for survey in live {
        // A module whose own import is allowed to fail here registers no node that could break.
        let mut is_dropped = false;
        for used in uses(sources, survey) {
            if let Found::Missing { owner, name, near } = comfyui.find(&used.name, 0)
                && (used.is_import || !expected.contains(&*name))
                && (used.is_import
                    || !survey
                        .imports
                        .iter()
                        .any(|import| import.member == Some(&name)))
            {
                let finding = Finding::warning(
                    Rule::ComfyMissingName,
                    used.site,
                    format!("`{owner}` has no `{name}` in the ComfyUI under test"),
                );
                findings.push(
                    finding
                        .certain(used.is_certain && !is_dropped)
                        .suggesting(&name, near, 0),
                );
                is_dropped |= used.stops_module && !used.is_certain;
            }
        }
        findings.extend(
            survey
                .assignments
                .iter()
                .filter_map(|assignment| patch(sources, survey, assignment, &mut comfyui)),
        );
    }
    findings
}

struct Use {
    name: String,
    site: Site,
    is_import: bool,
    is_certain: bool,
    /// If it fails, so does the import of its module.
    stops_module: bool,
}

/// Whether a fault here is met by loading the pack, or by any call of the function around it.
fn is_certain(sources: &Sources, survey: &Survey, context: Context) -> bool {
    let is_reached = if context.at_import() {
        sources.discovery.loaded.contains(&survey.file)
    } else {
        sources.always_runs(survey, context)
    };
    is_reached && !context.conditional && !context.guarded
}

fn uses(sources: &Sources, survey: &Survey) -> Vec<Use> {
    // These names are so common that the pack, or a package, may well have taken them.
    let is_comfyui = |name: &str| {
        comfyui::is_module(name)
            && !matches!(
                python::top(name),
                "utils" | "app" | "main" | "middleware" | "protocol"
            )
    };
    let mut uses = Vec::new();
    for import in survey
        .imports
        .iter()
        .filter(|import| import.level == 0 && !import.context.dormant && is_comfyui(import.module))
    {
        let name = import
            .member
            .filter(|member| *member != "*")
            .map_or(import.module.to_owned(), |member| {
                format!("{}.{member}", import.module)
            });
        let is_certain = sources.always_runs(survey, import.context)
            || sources
                .discovery
                .unguarded_imports
                .contains(&survey.site(import.statement));
        let is_own = import.context.guarded
            && !matches!(
                sources.module_at(python::top(import.module)),
                super::sources::Target::Missing
            );
        uses.extend((!is_own).then(|| Use {
            name,
            site: survey.site(import.alias),
            is_import: true,
            is_certain,
            stops_module: import.context.at_import()
                && !import.context.guarded
                && !import.context.conditional,
        }));
    }
    for (expression, context) in survey
        .attributes
        .iter()
        .filter(|(_, context)| !context.dormant)
    {
        if let Some(name) = survey
            .resolve(expression, *context)
            .filter(|name| is_comfyui(name))
        {
            uses.push(Use {
                name,
                site: survey.site(*expression),
                is_import: false,
                stops_module: false,
                is_certain: is_certain(sources, survey, *context),
            });
        }
    }
    uses.sort_by_key(|used| !used.stops_module);
    uses
}

/// A function of ComfyUI's that is replaced by one which cannot take the same calls.
fn patch(
    sources: &Sources,
    survey: &Survey,
    assignment: &Assignment,
    comfyui: &mut ComfyUi,
) -> Option<Finding> {
    assignment.target.as_attribute_expr()?;
    let name = survey
        .resolve(assignment.target, assignment.context)
        .filter(|name| comfyui::is_module(name))?;
    let Found::Function(original) = comfyui.find(&name, 0) else {
        return None;
    };
    let new = Signature::of(replacement(sources, survey, assignment)?);
    let takes = |name: &String| {
        new.takes_keywords || new.positional.contains(name) || new.keyword_only.contains(name)
    };
    let surplus = original
        .positional
        .iter()
        .skip(new.positional.len())
        .filter(|_| !new.takes_more);
    let optional = original
        .positional
        .iter()
        .skip(original.required.max(new.positional.len()))
        .chain(&original.keyword_only);
    let mut lost: Vec<_> = surplus
        .filter(|name| !takes(name) || original.positional[..original.required].contains(name))
        .collect();
    lost.extend(
        optional
            .filter(|name| !takes(name) && !lost.contains(name))
            .collect::<Vec<_>>(),
    );
    let needs_more = !original.takes_more && new.required > original.positional.len();
    if lost.is_empty() && !needs_more {
        return None;
    }
    let detail = if lost.is_empty() {
        String::new()
    } else {
        format!(": it lacks {}", quoted(&lost))
    };
    let counts = [&new, &original]
        .map(|signature| signature.positional.len() + signature.keyword_only.len());
    let message = format!(
        "the replacement for `{name}` takes {}; ComfyUI's takes {}{detail}",
        jigworks_harness::text::count(counts[0], "parameter"),
        counts[1]
    );
    // Only then does every call fail.
    let always_fails = needs_more
        || (!new.takes_more && !new.takes_keywords && new.positional.len() < original.required);
    let certain = always_fails && is_certain(sources, survey, assignment.context);
    Some(
        Finding::warning(
            Rule::ComfyPatchSignature,
            survey.site(assignment.target),
            message,
        )
        .certain(certain),
    )
}

/// The parameters of the pack's function that is assigned.
fn replacement<'a>(
    sources: &Sources<'a>,
    survey: &Survey<'a>,
    assignment: &Assignment<'a>,
) -> Option<&'a ast::Parameters> {
    let defined = |body: &'a [Stmt], name: &str| {
        let function = Exports::of_body(body)
            .names
            .get(name)
            .copied()?
            .as_function_def_stmt()?;
        function
            .decorator_list
            .is_empty()
            .then_some(&*function.parameters)
    };
    if let Expr::Lambda(lambda) = assignment.value {
        return lambda.parameters.as_deref();
    }
    if let Some(dotted) = survey.resolve(assignment.value, assignment.context) {
        let (level, (module, name)) = (
            dotted.len() - dotted.trim_start_matches('.').len(),
            dotted.trim_start_matches('.').rsplit_once('.')?,
        );
        let super::sources::Target::File(file) =
            sources.module_at(&sources.locate(survey.file, level, module)?)
        else {
            return None;
        };
        return defined(&sources.pack.python(file).body, name);
    }
    let name = &assignment.value.as_name_expr()?.id;
    assignment
        .context
        .function
        .and_then(|function| defined(&function.body, name))
        .or_else(|| defined(&survey.module.body, name))
}
