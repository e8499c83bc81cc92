//! `execution` and `execution_light`: each workflow really runs, once, and gets its own verdict.

use std::time::Instant;

use jigworks_harness::run::Outcome;
use jigworks_harness::{interrupt, text};
use jigworks_pack::{Level, PlannedWorkflow};

use super::capture::{Surveyed, survey_all};
use super::workflow::{Execution, Ran};
use super::{Pass, Verdict, registration, widgets};
use crate::problem::{Fallible, Problem};
use crate::results::WorkflowStatus;
use crate::site::Site;

pub fn step_name(workflow: &str) -> String {
    format!("workflow {workflow}")
}

pub fn run(level: Level, pass: &mut Pass<'_>, site: &mut Site) -> Fallible<Verdict> {
    let (job, total) = (pass.job, pass.job.executed().count());
    if total == 0 {
        let problem = Problem::error(
            "comfy::execution::no_workflows",
            "there is no workflow to execute on this lane",
        );
        return Err(problem.help("add one to `workflows/`, list it for this lane under [test.workflows], or set `skip_workflow`"));
    }
    if job.executing_level() != Some(level) {
        return Ok(Verdict::new(
            Vec::new(),
            "each workflow ran once, recorded, under execution_light",
        ));
    }
    let (surveys, mut pending) = survey_all(level, pass, site)?;
    if !job.plan.has(Level::Validation) {
        for ((document, _), found) in
            surveys
                .iter()
                .zip(widgets::check_all(&surveys, site, pass.progress)?)
        {
            pending.extend(
                found
                    .into_iter()
                    .map(|problem| problem.workflow(&document.name)),
            );
        }
    }
    let (mut problems, mut unshown) = (Vec::new(), Vec::new());
    for planned in job.executed() {
        let is_own = |problem: &mut Problem| problem.about.workflow.as_ref() == Some(&planned.name);
        let known = pending.extract_if(.., is_own).collect();
        let surveyed = surveys
            .iter()
            .find(|(document, _)| document.name == planned.name);
        let ran = judge(pass, site, (planned, surveyed), known)?;
        problems.extend(ran.problems);
        unshown.extend(surveyed.zip(ran.unshown));
        if ran.is_last {
            break;
        }
    }
    let reported = problems.len();
    for (surveyed, messages) in unshown {
        let found = Execution::new(pass, site, surveyed).replay(&messages)?;
        pending.extend(
            found
                .into_iter()
                .map(|problem| problem.workflow(&surveyed.0.name)),
        );
    }
    if site.is_attached() {
        let message =
            "nodes' return values were not checked, since the attached server has no probe in it";
        pending.push(
            Problem::warning("comfy::attach::unseen", message)
                .help("run without --server-url to check them"),
        );
    }
    problems.extend(pending);
    Ok(Verdict {
        problems,
        reported,
        remark: text::count(total, "workflow"),
    })
}

/// Runs a workflow, unless the page could make no prompt of it, and ends its step. `known` is what
/// was found wrong with it before.
fn judge(
    pass: &mut Pass<'_>,
    site: &mut Site,
    (planned, surveyed): (&PlannedWorkflow, Option<&Surveyed>),
    mut known: Vec<Problem>,
) -> Fallible<Ran> {
    let (progress, started) = (
        pass.progress.named(&step_name(&planned.name)),
        Instant::now(),
    );
    progress.run.begin(progress.step);
    progress.note(&format!("running {}", planned.name));
    let ran = match surveyed.filter(|(_, survey)| !survey.conversion.prompt.is_null()) {
        Some(surveyed) => Execution::new(pass, site, surveyed).run(planned.snapshot),
        None if known.iter().any(Problem::is_error) => Ok(Ran::default()),
        None => Err(Problem::error(
            "comfy::browser::load_failed",
            "the frontend made no prompt of it",
        )),
    };
    interrupt::check()?;
    let mut ran = ran.unwrap_or_else(|failure| Ran {
        problems: vec![failure],
        ..Ran::default()
    });
    widgets::merge(&mut known, ran.problems);
    let place = |problem: Problem| match surveyed {
        Some((document, _)) if problem.diagnostic.location.is_none() => {
            document.place(problem, None)
        }
        _ => problem,
    };
    let placed = registration::place_at_nodes(pass.job, known)
        .into_iter()
        .map(place);
    ran.problems = placed
        .map(|problem| problem.workflow(&planned.name))
        .collect();
    // The errors among the findings turn this into a failure when the results are concluded.
    pass.record(&planned.name, |record| record.status = WorkflowStatus::Pass);
    let outcome = Outcome::of(
        ran.problems.iter().map(Problem::to_diagnostic).collect(),
        started.elapsed(),
    );
    progress
        .run
        .end(progress.step, outcome.with_remark(&ran.remark));
    Ok(ran)
}
