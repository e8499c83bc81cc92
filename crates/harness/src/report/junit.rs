//! JUnit XML, written when the run ends.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Reporter;
use crate::run::{Event, Outcome, Plan, Status, Summary};
use crate::{Diagnostic, files};

pub struct JUnit {
    path: PathBuf,
}

impl JUnit {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }
}

impl Reporter for JUnit {
    fn report(&mut self, _: &Plan, event: Event<'_>) -> io::Result<()> {
        let Event::RunFinished(summary, _) = event else {
            return Ok(());
        };
        let xml = report(summary).to_string().map_err(io::Error::other)?;
        files::write_atomically(&self.path, xml.as_bytes())
            .map_err(|error| io::Error::other(format!("{}: {error}", self.path.display())))
    }
}

fn report(summary: &Summary) -> Report {
    let plan = &summary.plan;
    let mut suite = TestSuite::new(&plan.title);
    let mut add = |name: &str, outcome: &Outcome| {
        let mut case = TestCase::new(name, status(outcome));
        case.set_classname(&plan.title).set_time(outcome.duration);
        suite.add_test_case(case);
    };
    for (step, outcome) in plan.steps.iter().zip(&summary.outcomes) {
        add(&step.name, outcome);
    }
    for left_out in &plan.left_out {
        add(
            &left_out.name,
            &Outcome::not_run(Status::Skipped, &left_out.reason),
        );
    }
    for finding in summary.findings.iter().filter(|finding| finding.is_error()) {
        add(
            &finding.code,
            &Outcome::of(vec![finding.clone()], Duration::ZERO),
        );
    }
    suite.set_time(summary.duration);
    let mut report = Report::new("jigworks");
    report.set_time(summary.duration).add_test_suite(suite);
    report
}

fn status(outcome: &Outcome) -> TestCaseStatus {
    let mut status = match outcome.status {
        Status::Passed => return TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Blocked => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    if let Some(error) = outcome.findings.iter().find(|finding| finding.is_error()) {
        let all: Vec<_> = outcome.findings.iter().map(Diagnostic::plain).collect();
        status
            .set_type(error.code.as_ref())
            .set_message(error.to_string());
        status.set_description(all.join("\n"));
    } else {
        status.set_message(&outcome.remark);
    }
    status
}
