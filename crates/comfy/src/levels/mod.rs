//! The levels. Each looks at the pack or the site, and gives a verdict.

mod capture;
mod custom;
pub mod execution;
mod install;
mod instantiation;
mod outputs;
mod refusals;
pub mod registration;
mod snapshots;
mod validation;
mod widgets;
mod workflow;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use jigworks_pack::{Level, Pack};

use crate::document::Document;
use crate::job::{Job, REFUSED};
use crate::output::OutputFolder;
use crate::problem::{Fallible, Problem};
use crate::progress::Progress;
use crate::results::{Results, WorkflowResult};
use crate::site::Site;

/// One run through the plan.
pub struct Pass<'a> {
    pub job: &'a Job,
    pub output: &'a OutputFolder,
    pub progress: Progress<'a>,
    pub results: Results,
    /// The pack at rest, read once for all levels.
    pub pack: OnceCell<Pack>,
    /// The bytes of memory of the server's machine, once it has said.
    pub total_ram: f64,
    /// The files saved since an earlier pass installed the pack.
    pub changed: &'a mut BTreeSet<String>,
}

pub struct Verdict {
    pub problems: Vec<Problem>,
    /// How many of the first problems the reporters have had already.
    pub reported: usize,
    pub remark: String,
}

impl Verdict {
    pub fn new(problems: Vec<Problem>, remark: impl Into<String>) -> Self {
        Self {
            problems,
            reported: 0,
            remark: remark.into(),
        }
    }
}

pub fn run(level: Level, pass: &mut Pass<'_>, site: &mut Option<Site>) -> Fallible<Verdict> {
    let job = pass.job;
    match (level, site) {
        (Level::Install, site) => install::run(pass, site),
        (Level::Javascript, Some(site)) => {
            let pack = Pack::open(&site.pack, Some(&job.config))?;
            pass.output.write(
                "javascript.json".into(),
                format!("{:#}\n", pack.javascript_report()),
            )?;
            Ok(Verdict::new(
                pack.check(level).into_iter().map(Problem::from).collect(),
                "",
            ))
        }
        (Level::Syntax | Level::Coverage | Level::Warnings | Level::Hazards, _) => {
            Ok(Verdict::new(
                pass.pack()?
                    .check(level)
                    .into_iter()
                    .map(Problem::from)
                    .collect(),
                "",
            ))
        }
        (Level::Registration, Some(site)) => registration::run(pass, site),
        (Level::Instantiation, Some(site)) => instantiation::run(pass, site),
        (Level::StaticCapture, Some(site)) => capture::run(pass, site),
        (Level::Validation, Some(site)) => validation::run(pass, site),
        (Level::ExecutionLight | Level::Execution, Some(site)) => execution::run(level, pass, site),
        (Level::Custom, Some(site)) => custom::run(pass, site),
        (_, None) => Err(Problem::error(
            REFUSED,
            format!("{level} needs the install level"),
        )),
    }
}

impl Pass<'_> {
    fn pack(&self) -> Fallible<&Pack> {
        if let Some(pack) = self.pack.get() {
            return Ok(pack);
        }
        let pack = Pack::open(&self.job.folder, Some(&self.job.config))?;
        Ok(self.pack.get_or_init(|| pack))
    }

    /// The workflows that can be read. Each of the others adds to `problems`.
    fn documents(&self, problems: &mut Vec<Problem>) -> Vec<Document> {
        let read = self.job.plan.workflows.iter().filter_map(|planned| {
            let document = Document::read(&self.job.folder, planned);
            document
                .map_err(|error| problems.push(Problem::from(error).workflow(&planned.name)))
                .ok()
        });
        read.collect()
    }

    /// Changes what `results.json` says of a workflow.
    fn record(&mut self, name: &str, change: impl FnOnce(&mut WorkflowResult)) {
        if let Some(workflow) = self
            .results
            .workflows
            .iter_mut()
            .find(|workflow| workflow.name == name)
        {
            change(workflow);
        }
    }

    fn is_executed(&self, document: &Document) -> bool {
        document.is_executed && self.job.executing_level().is_some()
    }

    /// Whether this is the plan's first level to use the page, which reports what goes wrong there.
    fn opens_the_page(&self, level: Level) -> bool {
        self.job
            .plan
            .levels
            .iter()
            .map(|step| step.level)
            .find(|level| level.is_terminal())
            == Some(level)
    }
}
