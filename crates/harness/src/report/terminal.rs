//! The report for people, on stderr, with a live line of progress on a terminal.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::{Reporter, github, on_github};
use crate::run::{Event, Outcome, Plan, Status, Summary};
use crate::style::{BAD, FAINT, GOOD, NOTICE, STRONG, paint};
use crate::text;

/// How long a phase lasts before a log without a live line mentions the next one.
const SLOW_PHASE: Duration = Duration::from_secs(3);

pub struct Terminal {
    quiet: bool,
    verbose: bool,
    progress: ProgressBar,
    /// What each running step is doing.
    running: BTreeMap<usize, String>,
    last_line: std::time::Instant,
}

impl Terminal {
    pub fn new(quiet: bool, verbose: bool) -> Self {
        let is_live = !quiet && io::stderr().is_terminal();
        let progress = if is_live {
            ProgressBar::new(0)
        } else {
            ProgressBar::hidden()
        };
        if let Ok(style) =
            ProgressStyle::with_template("{spinner} {pos}/{len} {elapsed} {wide_msg}")
        {
            progress.set_style(style);
        }
        Self {
            quiet,
            verbose,
            progress,
            running: BTreeMap::new(),
            last_line: std::time::Instant::now(),
        }
    }

    fn print(&mut self, text: &str) -> io::Result<()> {
        let text = if on_github() {
            github::inert(text)
        } else {
            text.into()
        };
        self.last_line = std::time::Instant::now();
        self.progress
            .suspend(|| anstream::stderr().write_all(format!("{text}\n").as_bytes()))
    }

    fn show_running(&self) {
        if !self.progress.is_hidden() {
            let steps: Vec<_> = self.running.values().map(String::as_str).collect();
            self.progress
                .set_message(text::printable(&steps.join(", ")).replace('\n', " "));
        }
    }

    fn step_finished(&mut self, name: &str, outcome: &Outcome) -> io::Result<()> {
        if self.quiet && outcome.status != Status::Failed {
            return Ok(());
        }
        self.print(&verdict(name, outcome))?;
        let mut findings = outcome.findings.iter();
        findings.try_for_each(|finding| self.print(&format!("{}\n", finding.styled())))
    }

    fn run_finished(&mut self, summary: &Summary) -> io::Result<()> {
        self.progress.finish_and_clear();
        for finding in &summary.findings {
            self.print(&format!("{}\n", finding.styled()))?;
        }
        if self.quiet && summary.passed() {
            return Ok(());
        }
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for left_out in &summary.plan.left_out {
            by_reason
                .entry(&left_out.reason)
                .or_default()
                .push(&*left_out.name);
        }
        for (reason, names) in by_reason {
            let names = text::printable(&names.join(", ")).into_owned();
            self.print(&format!(
                "{} {names}",
                paint(NOTICE, format!("left out ({reason}):"))
            ))?;
        }
        self.print(&totals(summary))
    }
}

impl Reporter for Terminal {
    fn report(&mut self, plan: &Plan, event: Event<'_>) -> io::Result<()> {
        match event {
            Event::RunStarted if self.quiet => {}
            Event::RunStarted => {
                self.print(&format!(
                    "{} {}",
                    paint(STRONG, "Testing"),
                    text::printable(&plan.title)
                ))?;
                self.progress.set_length(plan.steps.len() as u64);
                if !self.progress.is_hidden() {
                    self.progress.enable_steady_tick(Duration::from_millis(100));
                }
            }
            Event::StepStarted(step) => {
                self.running.insert(step, plan.steps[step].name.clone());
                self.show_running();
            }
            Event::Phase(step, phase) => {
                let line = format!("{}: {phase}", plan.steps[step].name);
                let is_silent = self.progress.is_hidden() && self.last_line.elapsed() > SLOW_PHASE;
                if self.verbose || (is_silent && !self.quiet) {
                    self.print(&paint(FAINT, format!("        {line}")))?;
                }
                self.running.insert(step, line);
                self.show_running();
            }
            Event::Output(step, line) if self.verbose => {
                let name = paint(FAINT, format!("        {} |", plan.steps[step].name));
                self.print(&format!(
                    "{name} {}",
                    text::printable(&text::strip_escapes(line))
                ))?;
            }
            Event::Output(..) => {}
            Event::StepFinished(step, outcome) => {
                self.running.remove(&step);
                self.progress.inc(1);
                self.show_running();
                self.step_finished(&plan.steps[step].name, outcome)?;
            }
            Event::RunFinished(summary, _) => self.run_finished(summary)?,
        }
        Ok(())
    }
}

pub(super) fn verdict(name: &str, outcome: &Outcome) -> String {
    let (style, word) = match outcome.status {
        Status::Passed => (GOOD, "PASS"),
        Status::Failed => (BAD, "FAIL"),
        Status::Blocked => (NOTICE, "BLOCKED"),
        Status::Skipped => (FAINT, "SKIP"),
    };
    let ran = matches!(outcome.status, Status::Passed | Status::Failed);
    let remarks = [
        outcome.remark.clone(),
        if ran {
            time(outcome.duration)
        } else {
            String::new()
        },
    ];
    let remarks: Vec<_> = remarks
        .into_iter()
        .filter(|remark| !remark.is_empty())
        .collect();
    let (word, name) = (paint(style, format!("{word:>7}")), text::printable(name));
    format!("{word} {name}  {}", paint(FAINT, remarks.join(", ")))
}

fn totals(summary: &Summary) -> String {
    let mut parts = vec![
        format!("{} passed", summary.count(Status::Passed)),
        format!("{} failed", summary.count(Status::Failed)),
    ];
    let others = [
        (summary.count(Status::Blocked), "blocked"),
        (summary.count(Status::Skipped), "skipped"),
        (summary.plan.left_out.len(), "left out"),
    ];
    let others = others.into_iter().filter(|(count, _)| *count > 0);
    parts.extend(others.map(|(count, word)| format!("{count} {word}")));
    let result = if summary.passed() {
        paint(GOOD, "ok:")
    } else {
        paint(BAD, "FAILED:")
    };
    format!(
        "{result} {} in {}",
        parts.join(", "),
        time(summary.duration)
    )
}

fn time(duration: Duration) -> String {
    if duration < Duration::from_secs(1) {
        format!("{} ms", duration.as_millis())
    } else {
        format!("{:.1} s", duration.as_secs_f64())
    }
}
