//! The `accel` check: code under a `comfy-env.toml` with CUDA packages has to load without them.

use super::sources::Sources;
use super::{Finding, Rule};
use crate::comfy_env::Environment;
use crate::python::survey::Survey;
use crate::python::{last_name, top};
use crate::source::{self, Site};
use crate::{comfyui, requirements, tree};

pub(super) fn check(sources: &Sources) -> Vec<Finding> {
    let environments = sources
        .pack
        .metadata
        .environments
        .iter()
        .filter(|environment| !environment.cuda.is_empty());
    environments
        .flat_map(|environment| check_environment(sources, environment))
        .collect()
}

fn check_environment(sources: &Sources, environment: &Environment) -> Vec<Finding> {
    let mut findings = Vec::new();
    let is_below = |survey: &&Survey| {
        tree::below(sources.path(survey.file), tree::parent(&environment.file)).is_some()
    };
    let surveys: Vec<_> = sources.surveys.iter().filter(is_below).collect();
    // torch is listed for its CUDA build, but every machine has some torch.
    for package in environment
        .cuda
        .iter()
        .filter(|package| !comfyui::owns(&requirements::normalize(package)))
    {
        let (module, is_known) = requirements::module_of(package);
        let imports = surveys
            .iter()
            .flat_map(|survey| survey.imports.iter().map(move |import| (survey, import)));
        let imports: Vec<_> = imports
            .filter(|(_, import)| {
                import.level == 0 && top(import.module).eq_ignore_ascii_case(&module)
            })
            .collect();
        if imports.is_empty() && !is_known && module != *package {
            let file = sources.pack.tree.file(&environment.file);
            let site = file.and_then(|file| {
                Some(Site {
                    file,
                    offset: source::offset(
                        sources
                            .pack
                            .source(file)
                            .ok()?
                            .text
                            .find(package.as_str())?,
                    ),
                })
            });
            let message = format!(
                "the module of `{package}` is guessed to be `{module}`, which nothing imports"
            );
            findings
                .extend(site.map(|site| Finding::warning(Rule::AccelGuessedName, site, message)));
        }
        for (survey, import) in imports
            .into_iter()
            .filter(|(_, import)| import.context.at_import())
        {
            let site = survey.site(import.statement);
            let certain = sources.discovery.unguarded_imports.contains(&site);
            if certain || sources.is_own(survey.file) {
                let message =
                    format!("`{package}` needs CUDA, but is imported when its module loads");
                findings.push(Finding::warning(Rule::AccelImport, site, message).certain(certain));
            }
        }
    }
    for survey in surveys
        .into_iter()
        .filter(|survey| sources.is_own(survey.file))
    {
        let declares = survey.assignments.iter().any(|assignment| {
            assignment.context.in_class && last_name(assignment.target) == Some("ACCELERATOR")
        });
        if let Some(call) = survey
            .calls
            .iter()
            .find(|call| !declares && super::devices::needs_cuda(call))
        {
            let message = format!(
                "this module calls `{}`, but no class in it sets `ACCELERATOR`",
                call.name
            );
            findings.push(Finding::warning(
                Rule::AccelUndeclared,
                survey.site(call.node),
                message,
            ));
        }
    }
    findings
}
