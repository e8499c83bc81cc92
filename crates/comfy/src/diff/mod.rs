//! `comfy-test diff`: the changes since a revision that break users' saved workflows.
//!
//! Both revisions are installed and loaded in a real ComfyUI, since a node's inputs are computed.

mod rules;

use std::sync::Arc;
use std::time::Instant;

use jigworks_harness::report::Reporter;
use jigworks_harness::run::{self, Outcome, Run, Status};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, text};
use jigworks_pack::{Config, Plan};
use serde_json::{Map, Value, json};

use crate::cache::Cache;
use crate::job::{self, Job, Request};
use crate::levels::registration;
use crate::problem::{Fallible, Problem};
use crate::progress::Progress;
use crate::settings::Settings;
use crate::site::Site;
use crate::source::Source;

/// Compares the working tree of `request.target` with `request.revision`, or with the latest tag.
/// Gives whether saved workflows are safe.
pub fn run(
    request: &Request,
    settings: &Settings,
    reporters: Vec<Box<dyn Reporter>>,
) -> Result<bool> {
    let cache = Cache::new(settings);
    let now = Source::open(&request.target, None, &cache)?;
    let revision = request
        .revision
        .clone()
        .map_or_else(|| latest_tag(&now), Ok)?;
    let then = now.at(&revision, &cache)?;
    // Today's config serves both, so that only the pack differs.
    let config = match &request.config {
        Some(file) => Config::load(&now.folder, Some(file))?,
        None => Config::find(&now.folder)?.unwrap_or_else(|| Config::defaults(&now.folder)),
    };
    let plan = Plan::new(&now.folder, &config, job::lane(request, settings)?)?;
    let job = |source| {
        Job::assemble(
            request.clone(),
            settings.clone(),
            Arc::new(source),
            (config.clone(), plan.clone()),
        )
    };
    let (mut then, now) = (job(then)?, job(now)?);
    then.config.inputs = config.inputs.as_ref().map(|inputs| now.folder.join(inputs));
    let names = [
        format!("load {revision}"),
        "load the working tree".to_owned(),
        "compare".to_owned(),
    ];
    let steps = names.map(|name| run::Step { name, file: None }).into();
    let run = Run::start(
        run::Plan {
            title: format!("{} against {revision}", now.name),
            steps,
            left_out: Vec::new(),
        },
        reporters,
    );
    let log =
        tempfile::tempfile().or_diagnostic("comfy::run::io", || "cannot make a temporary file")?;
    let load = |job, step| {
        load(
            job,
            Progress {
                run: &run,
                step,
                log: &log,
            },
        )
    };
    let (old, new) = std::thread::scope(|scope| {
        let old = scope.spawn(|| load(&then, 0));
        let new = load(&now, 1);
        (old.join().ok().flatten(), new)
    });
    let mut changes = Vec::new();
    if let (Some(old), Some(new)) = (old, new) {
        let started = Instant::now();
        changes = registration::place_at_nodes(&now, rules::breaking(&old, &new));
        let outcome = Outcome::of(
            changes.iter().map(Problem::to_diagnostic).collect(),
            started.elapsed(),
        );
        run.end(
            2,
            outcome.with_remark(text::count(changes.len(), "breaking change")),
        );
    } else {
        run.end(
            2,
            Outcome::not_run(Status::Blocked, "a revision did not load"),
        );
    }
    let summary = run.finish(|summary| {
        let failures = summary.outcomes[..2]
            .iter()
            .flat_map(|outcome| &outcome.findings);
        json!({
            "ok": summary.passed(),
            "ref": revision,
            "changes": changes.iter().map(Problem::to_finding).collect::<Vec<_>>(),
            "errors": failures.map(Diagnostic::to_json).collect::<Vec<_>>(),
        })
    })?;
    Ok(summary.passed())
}

fn latest_tag(source: &Source) -> Result<String> {
    source
        .repository()?
        .git(["describe", "--tags", "--abbrev=0"])
        .answer()?
        .ok_or_else(|| {
            Diagnostic::error(
                "comfy::diff::no_tag",
                "no tag leads to HEAD, so there is no release to compare with",
            )
            .with_help("name a revision, as in `comfy-test diff HEAD`")
        })
}

/// The pack's part of `/object_info`. Ends the step either way.
fn load(job: &Job, progress: Progress<'_>) -> Option<Map<String, Value>> {
    let started = Instant::now();
    progress.run.begin(progress.step);
    let attempt = || -> Fallible<Map<String, Value>> {
        let (mut site, found) = Site::new(job, progress)?;
        // What a revision does to ComfyUI's packages is for `run` to judge.
        found
            .into_iter()
            .find(|found| found.diagnostic.code.ends_with("script_failed"))
            .map_or(Ok(()), Err)?;
        progress.phase("starting ComfyUI");
        let (ids, found) = registration::check(job, &mut site)?;
        found
            .into_iter()
            .find(|found| found.is_error() && found.about.node_type.is_none())
            .map_or(Ok(()), Err)?;
        let catalog = site.catalog()?;
        Ok(ids
            .into_iter()
            .filter_map(|id| Some((id.clone(), catalog.nodes.get(&id)?.clone())))
            .collect())
    };
    let nodes = attempt();
    let outcome = Outcome::of(
        nodes
            .as_ref()
            .err()
            .map(Problem::to_diagnostic)
            .into_iter()
            .collect(),
        started.elapsed(),
    );
    let remark = nodes
        .as_ref()
        .map_or_default(|nodes| text::count(nodes.len(), "node"));
    progress.run.end(progress.step, outcome.with_remark(remark));
    nodes.ok()
}
