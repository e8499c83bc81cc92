//! A run: a plan of steps, carried out on any number of threads, as one stream of typed events.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::report::Reporter;
use crate::{Diagnostic, Result};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// What is under test, such as `rust at main (1a2b3c4)`.
    pub title: String,
    pub steps: Vec<Step>,
    /// What a flag took out of the run.
    pub left_out: Vec<LeftOut>,
}

/// A case, a level or a workflow.
#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    /// The file that defines it, for annotations.
    pub file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub name: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    /// An earlier failure or an interruption prevented it.
    Blocked,
    /// There was nothing for it to do in this mode.
    Skipped,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub status: Status,
    pub duration: Duration,
    pub findings: Vec<Diagnostic>,
    /// A few words after the name, such as `12 files, snapshot compared`.
    pub remark: String,
}

impl Outcome {
    /// Failed if any finding is an error, else passed.
    pub fn of(findings: Vec<Diagnostic>, duration: Duration) -> Self {
        let failed = findings.iter().any(Diagnostic::is_error);
        let status = if failed {
            Status::Failed
        } else {
            Status::Passed
        };
        Self {
            status,
            duration,
            findings,
            remark: String::new(),
        }
    }

    pub fn not_run(status: Status, why: impl Into<String>) -> Self {
        Self {
            status,
            duration: Duration::ZERO,
            findings: Vec::new(),
            remark: why.into(),
        }
    }

    pub fn with_remark(mut self, remark: impl Into<String>) -> Self {
        self.remark = remark.into();
        self
    }
}

/// All that a run found.
#[derive(Clone, Debug)]
pub struct Summary {
    pub plan: Plan,
    /// One for each step of the plan.
    pub outcomes: Vec<Outcome>,
    /// Findings that belong to no step.
    pub findings: Vec<Diagnostic>,
    pub duration: Duration,
}

impl Summary {
    pub fn count(&self, status: Status) -> usize {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.status == status)
            .count()
    }

    pub fn passed(&self) -> bool {
        self.count(Status::Failed) + self.count(Status::Blocked) == 0
            && !self.findings.iter().any(Diagnostic::is_error)
    }
}

/// Steps are named by their index in the plan.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    RunStarted,
    StepStarted(usize),
    /// What a step is doing now.
    Phase(usize, &'a str),
    /// A line that one of the step's commands printed.
    Output(usize, &'a str),
    /// Always in the plan's order, whichever step ends first, so that reports are stable.
    StepFinished(usize, &'a Outcome),
    /// With the command's own document for `--json`.
    RunFinished(&'a Summary, &'a serde_json::Value),
}

pub struct Run {
    plan: Plan,
    started: Instant,
    state: Mutex<State>,
}

struct State {
    reporters: Vec<Box<dyn Reporter>>,
    outcomes: Vec<Option<Outcome>>,
    reported: usize,
    findings: Vec<Diagnostic>,
    /// The first failure to report, kept until the run is over.
    failure: Option<Diagnostic>,
}

impl Run {
    pub fn start(plan: Plan, reporters: Vec<Box<dyn Reporter>>) -> Self {
        let outcomes = vec![None; plan.steps.len()];
        let state = State {
            reporters,
            outcomes,
            reported: 0,
            findings: Vec::new(),
            failure: None,
        };
        let run = Self {
            plan,
            started: Instant::now(),
            state: Mutex::new(state),
        };
        run.emit(Event::RunStarted);
        run
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn begin(&self, step: usize) {
        self.emit(Event::StepStarted(step));
    }

    pub fn phase(&self, step: usize, text: &str) {
        self.emit(Event::Phase(step, text));
    }

    pub fn output(&self, step: usize, line: &str) {
        self.emit(Event::Output(step, line));
    }

    pub fn end(&self, step: usize, outcome: Outcome) {
        let mut state = self.state();
        state.outcomes[step] = Some(outcome);
        while let Some(Some(outcome)) = state.outcomes.get(state.reported).cloned() {
            let step = state.reported;
            state.emit(&self.plan, Event::StepFinished(step, &outcome));
            state.reported += 1;
        }
    }

    /// Records a finding about the run as a whole. An error fails the run.
    pub fn add_finding(&self, finding: Diagnostic) {
        self.state().findings.push(finding);
    }

    /// Ends the run. A step that never ended is blocked, so it cannot pass by being forgotten.
    pub fn finish(self, document: impl FnOnce(&Summary) -> serde_json::Value) -> Result<Summary> {
        let why = if crate::interrupt::requested() {
            "interrupted"
        } else {
            "not reached"
        };
        for step in 0..self.plan.steps.len() {
            if self.state().outcomes[step].is_none() {
                self.end(step, Outcome::not_run(Status::Blocked, why));
            }
        }
        let mut state = self
            .state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let summary = Summary {
            plan: self.plan,
            outcomes: state.outcomes.drain(..).flatten().collect(),
            findings: std::mem::take(&mut state.findings),
            duration: self.started.elapsed(),
        };
        state.emit(
            &summary.plan,
            Event::RunFinished(&summary, &document(&summary)),
        );
        state.failure.map_or(Ok(summary), Err)
    }

    fn emit(&self, event: Event<'_>) {
        self.state().emit(&self.plan, event);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn emit(&mut self, plan: &Plan, event: Event<'_>) {
        for reporter in &mut self.reporters {
            // Once a report is lost, the command's result is that error, not the document.
            if self.failure.is_some() && matches!(event, Event::RunFinished(..)) {
                break;
            }
            match reporter.report(plan, event) {
                Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                    let message = format!("cannot write the report: {error}");
                    self.failure
                        .get_or_insert(Diagnostic::error("run::report_failed", message));
                }
                _ => {}
            }
        }
    }
}
