//! Cookiecutter's three hooks.

use std::sync::Arc;

use jigworks_harness::{Diagnostic, Result};

use super::Manifest;
use crate::foreign::{Hook, Hooks, Loading, Plan, Runner, Scratch, Shelf, Sight, join};
use crate::python::object;
use crate::{Kind, Reading};

const STAGES: [&str; 3] = ["pre_prompt", "pre_gen_project", "post_gen_project"];

fn stage_of(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

pub(super) fn find(shelf: &Shelf, top: &str) -> Vec<String> {
    let folder = join(top, "hooks");
    let is_hook = |path: &&str| {
        STAGES.contains(&stage_of(path))
            && !path[folder.len() + 1..].contains('/')
            && !path.ends_with('~')
    };
    shelf
        .below(&folder)
        .filter(is_hook)
        .map(str::to_owned)
        .collect()
}

/// Runs `pre_prompt` in a copy of the template, which then takes the template's place.
pub(super) fn run_before_prompts(loading: &mut Loading<'_>, top: &str) -> Result<()> {
    let all = find(&loading.shelf, top);
    let own: Vec<_> = all
        .iter()
        .filter(|path| stage_of(path) == STAGES[0])
        .collect();
    if own.is_empty()
        || loading.request.hooks == Hooks::Skip
        || loading.request.reading != Reading::Everything
    {
        return Ok(());
    } else if !loading.is_trusted() {
        return Err(Hook::refusal(&all));
    }
    let scratch = Scratch::new("")?;
    let copy = &scratch.project;
    loading.shelf.write_to(copy)?;
    let mut runner = Runner {
        scratch: &scratch,
        host: loading.host,
        kind: Kind::Cookiecutter,
        clock: None,
        output: String::new(),
    };
    for path in own {
        let hook = Hook::script(
            path,
            loading.shelf.read_path(path)?.unwrap_or_default().to_vec(),
        );
        runner.run(
            &Hook {
                is_in_place: true,
                ..hook
            },
            &copy.join(top),
        )?;
    }
    if !runner.output.trim().is_empty() {
        loading.warnings.push(Diagnostic::warning(
            "tpl::hooks::output",
            format!("the hook `pre_prompt` says:\n{}", runner.output.trim_end()),
        ));
    }
    loading.shelf = Arc::new(Shelf::of_files(scratch.read(&[], &[])?.0));
    Ok(())
}

impl Manifest {
    pub fn has_hooks(&self) -> bool {
        !self.hooks.is_empty()
    }

    /// The rendered hooks of a stage. With `scratch`, the places that they are told of lie there.
    pub fn hooks(
        &self,
        sight: &Sight<'_>,
        stage: &str,
        scratch: Option<&Scratch>,
    ) -> Result<Vec<Hook>> {
        if let Some((scratch, variables)) = scratch.zip(sight.get("cookiecutter")) {
            object::insert(
                &variables,
                "_output_dir",
                scratch.path("output").display().to_string().into(),
            );
            object::insert(
                &variables,
                "_repo_dir",
                scratch
                    .template()
                    .join(&self.top)
                    .components()
                    .as_path()
                    .display()
                    .to_string()
                    .into(),
            );
        }
        let engine = &sight.template().bodies;
        let hooks = self
            .hooks
            .iter()
            .filter(|path| stage_of(path) == stage)
            .map(|path| {
                let source = sight.foreign.shelf.read_path(path)?.unwrap_or_default();
                let rendered = engine
                    .compile_file(&path.as_str().into(), &source)
                    .and_then(|program| sight.run(engine, &program));
                let failed = |cause| {
                    Diagnostic::error("tpl::render::content", format!("cannot render `{path}`"))
                        .caused_by(cause)
                };
                Ok(Hook::script(path, rendered.map_err(failed)?))
            });
        hooks.collect()
    }

    /// `sight` has seen the first hook and the files already.
    pub fn plan(&self, sight: &Sight<'_>, scratch: &Scratch) -> Result<Plan> {
        let untouched = sight
            .scope
            .sight()
            .map_or_else(|| sight.clone(), |asked| asked.fork());
        Ok(Plan {
            before: self.hooks(&untouched, STAGES[1], Some(scratch))?,
            after: self.hooks(sight, STAGES[2], Some(scratch))?,
            ..Plan::default()
        })
    }
}
