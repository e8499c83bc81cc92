//! Carrying a job out: once, or again after each save.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use jigworks_git::Tree;
use jigworks_harness::report::Reporter;
use jigworks_harness::run::{self, LeftOut, Outcome, Run, Status};
use jigworks_harness::watch::Watcher;
use jigworks_harness::{Diagnostic, Result, interrupt, platform};
use jigworks_pack::Level;

use crate::job::Job;
use crate::levels::{self, Pass, Verdict};
use crate::output::OutputFolder;
use crate::problem::{OnDisk, Problem};
use crate::progress::Progress;
use crate::results::{
    self, InstallMode, LevelResult, Provenance, Results, Totals, WorkflowResult, WorkflowStatus,
};
use crate::settings::Setting;
use crate::site::Site;
use crate::{hardware, levels::execution};

pub struct Session {
    site: Option<Site>,
    job: Job,
    output: OutputFolder,
    watcher: Option<Watcher>,
    /// The pack's files when it was last looked at, if it is watched.
    files: Tree,
    /// The files saved since the site was last brought up to date.
    changed: BTreeSet<String>,
}

impl Session {
    pub fn new(job: Job) -> Result<Self> {
        let output = OutputFolder::claim(&job)?;
        let watcher = job
            .request
            .watch
            .then(|| Watcher::new(&job.folder))
            .transpose()?;
        let files = if job.request.watch {
            job.source.tree(&job.skipped())?
        } else {
            Tree::default()
        };
        Ok(Self {
            site: None,
            files,
            job,
            output,
            watcher,
            changed: BTreeSet::new(),
        })
    }

    pub fn output_folder(&self) -> &Path {
        &self.output.path
    }

    /// Runs the plan, and writes the output folder whatever comes of it.
    pub fn run(&mut self, reporters: Vec<Box<dyn Reporter>>) -> Result<Results> {
        let (job, output) = (&self.job, &self.output);
        output.clear()?;
        output.write(
            "comfy-test.toml".into(),
            std::fs::read(&job.config.path).on(&job.config.path)?,
        )?;
        let (run, started) = (Run::start(steps(job), reporters), Instant::now());
        let progress = Progress {
            run: &run,
            step: 0,
            log: &output.log,
        };
        let mut pass = Pass {
            job,
            output,
            progress,
            results: outline(job)?,
            total_ram: 0.0,
            pack: std::cell::OnceCell::new(),
            changed: &mut self.changed,
        };
        let mut blocker = None;
        for level in job.plan.levels.iter().map(|step| step.level) {
            let result = carry_out(level, &mut pass, &mut self.site, &mut blocker);
            pass.results.levels.push(result);
        }
        let mut results = pass.results;
        if let Some(site) = &mut self.site {
            output.write("server.log".into(), site.take_log(job))?;
        }
        results.duration_seconds = started.elapsed().as_secs_f64();
        job.config
            .notices
            .iter()
            .for_each(|notice| run.add_finding(notice.clone()));
        let mut written = Ok(String::new());
        run.finish(|summary| {
            results.findings = summary
                .findings
                .iter()
                .map(|found| Problem::from(found.clone()).to_finding())
                .collect();
            results.left_out.clone_from(&summary.plan.left_out);
            conclude(&mut results, summary.passed());
            let document = serde_json::json!(results);
            written = output.write(results::FILE.into(), format!("{document:#}\n"));
            document
        })?;
        written.map(|_| results)
    }

    /// Waits for a save, and reads the config again. Gives `None` after Ctrl-C, and an inner error
    /// if the pack cannot be run as it is now.
    pub fn wait(&mut self) -> Result<Option<Result<()>>> {
        let Some(watcher) = &self.watcher else {
            return Ok(None);
        };
        let job = &self.job;
        let is_ours = |path: &str| {
            let is_recorded = job.request.write && path.starts_with("tests/__snapshots__");
            is_recorded
                || job
                    .skipped
                    .iter()
                    .any(|folder| Path::new(path).starts_with(folder))
        };
        let mut changed = BTreeSet::new();
        while changed.is_empty() {
            let Some(saved) = watcher.wait(|path| !is_ours(path))? else {
                return Ok(None);
            };
            // What Git ignores is not installed, so it changes nothing.
            let before = std::mem::replace(&mut self.files, job.source.tree(&job.skipped())?);
            let is_in =
                |tree: &Tree, path: &str| tree.get(path).is_some() || !tree.under(path).is_empty();
            changed.extend(
                saved
                    .into_iter()
                    .filter(|path| is_in(&before, path) || is_in(&self.files, path)),
            );
        }
        self.changed.extend(changed);
        Ok(Some(job.again().map(|job| self.job = job)))
    }
}

/// Each level is a step, and so is each executed workflow, just before its level.
fn steps(job: &Job) -> run::Plan {
    let mut steps = Vec::new();
    for level in job.plan.levels.iter().map(|step| step.level) {
        if job.executing_level() == Some(level) {
            steps.extend(job.executed().map(|workflow| run::Step {
                name: execution::step_name(&workflow.name),
                file: Some(platform::slashed(&workflow.path)),
            }));
        }
        steps.push(run::Step {
            name: level.name().to_owned(),
            file: None,
        });
    }
    let left_out = job.plan.left_out.iter().map(|name| LeftOut {
        name: name.clone(),
        reason: "--workflow".to_owned(),
    });
    let revision = if job.source.is_working_tree() {
        String::new()
    } else {
        format!(" at {}", job.source.label())
    };
    run::Plan {
        title: format!("{}{revision} on {}", job.name, job.plan.lane),
        steps,
        left_out: left_out.collect(),
    }
}

fn outline(job: &Job) -> Result<Results> {
    let workflows = job.plan.workflows.iter().map(|workflow| WorkflowResult {
        name: workflow.name.clone(),
        file: platform::slashed(&workflow.path),
        status: if job.executed().any(|executed| executed == workflow) {
            WorkflowStatus::Blocked
        } else {
            WorkflowStatus::Skipped
        },
        ..WorkflowResult::default()
    });
    Ok(Results {
        pack: job.name.clone(),
        timestamp: jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
        lane: job.plan.lane.id.to_owned(),
        branch: job.branch(),
        hardware: hardware::observe(),
        commit_hash: job.source.commit.clone(),
        dirty: job.source.is_dirty()?,
        run_url: job.settings.get(Setting::RUN_URL),
        provenance: Provenance {
            comfy_test_version: env!("CARGO_PKG_VERSION").to_owned(),
            install_mode: if job.request.server_url.is_some() {
                InstallMode::Attach
            } else {
                InstallMode::Fresh
            },
            ..Provenance::default()
        },
        workflows: workflows.collect(),
        ..Results::default()
    })
}

/// Runs one level, unless `blocker` says why not. A failure becomes the blocker of the rest.
fn carry_out(
    level: Level,
    pass: &mut Pass<'_>,
    site: &mut Option<Site>,
    blocker: &mut Option<String>,
) -> LevelResult {
    let (run, started) = (pass.progress.run, Instant::now());
    pass.progress = pass.progress.named(level.name());
    let mut problems = Vec::new();
    let mut outcome = Outcome::not_run(
        Status::Blocked,
        blocker.clone().unwrap_or_else(|| "interrupted".to_owned()),
    );
    if blocker.is_none() && !interrupt::requested() {
        run.begin(pass.progress.step);
        pass.progress.note(&format!("{level}: started"));
        let verdict = levels::run(level, pass, site)
            .unwrap_or_else(|failure| Verdict::new(vec![failure], ""));
        if !interrupt::requested() {
            // A workflow's own step has shown its findings already.
            let shown: Vec<Diagnostic> = verdict.problems[verdict.reported..]
                .iter()
                .map(Problem::to_diagnostic)
                .collect();
            outcome = Outcome::of(shown, started.elapsed()).with_remark(verdict.remark);
            problems = verdict.problems;
            if problems.iter().any(Problem::is_error) {
                (outcome.status, *blocker) = (Status::Failed, Some(format!("{level} failed")));
            }
            pass.results.provenance.levels.push(level.name().to_owned());
        }
    } else if pass.job.executing_level() == Some(level) {
        for workflow in pass.job.executed() {
            run.end(
                pass.progress
                    .named(&execution::step_name(&workflow.name))
                    .step,
                outcome.clone(),
            );
        }
    }
    for problem in &problems {
        pass.progress.note(&problem.to_diagnostic().plain());
    }
    pass.progress
        .note(&format!("{level}: {:?}", outcome.status).to_lowercase());
    let result = LevelResult {
        name: level.name().to_owned(),
        status: outcome.status,
        duration_seconds: outcome.duration.as_secs_f64(),
        remark: outcome.remark.clone(),
        findings: problems.iter().map(Problem::to_finding).collect(),
    };
    if pass.job.executing_level() == Some(level) {
        // A step that is left open would hold back the reports of all that follow it.
        let unreached = pass
            .results
            .workflows
            .iter()
            .filter(|workflow| workflow.status == WorkflowStatus::Blocked);
        for workflow in unreached.filter(|_| outcome.status == Status::Failed) {
            let step = pass
                .progress
                .named(&execution::step_name(&workflow.name))
                .step;
            run.end(
                step,
                Outcome::not_run(Status::Blocked, "there is no server to run it on"),
            );
        }
    }
    run.end(pass.progress.step, outcome);
    result
}

/// A workflow fails by an error at any level.
fn conclude(results: &mut Results, success: bool) {
    let findings = || results.levels.iter().flat_map(|level| &level.findings);
    for workflow in &mut results.workflows {
        let mut own =
            findings().filter(|finding| finding.workflow.as_ref() == Some(&workflow.name));
        if let Some(error) =
            own.find(|finding| finding.severity == jigworks_harness::Severity::Error)
        {
            (workflow.status, workflow.error) = (WorkflowStatus::Fail, Some(error.message.clone()));
        }
    }
    let count = |status| {
        results
            .workflows
            .iter()
            .filter(|workflow| workflow.status == status)
            .count()
    };
    results.summary = Totals {
        total: results.workflows.len(),
        passed: count(WorkflowStatus::Pass),
        failed: count(WorkflowStatus::Fail),
    };
    results.success = success;
}
