//! GitHub Actions' workflow commands: a folded group for each step, an annotation for each failure.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};

use super::Reporter;
use super::terminal::verdict;
use crate::run::{Event, Outcome, Plan, Status, Step};
use crate::{Diagnostic, text};

pub struct GitHub<W> {
    out: W,
    /// Groups cannot interleave, so only this step's lines go out as they come.
    current: usize,
    is_open: bool,
    held: HashMap<usize, Vec<String>>,
}

impl<W: Write> GitHub<W> {
    pub fn new(out: W) -> Self {
        Self {
            out,
            current: 0,
            is_open: false,
            held: HashMap::new(),
        }
    }

    fn add(&mut self, plan: &Plan, step: usize, line: String) -> io::Result<()> {
        self.held.entry(step).or_default().push(line);
        if step != self.current {
            return Ok(());
        }
        if !std::mem::replace(&mut self.is_open, true) {
            writeln!(self.out, "::group::{}", escape(&plan.steps[step].name))?;
        }
        let mut lines = self.held.remove(&step).into_iter().flatten();
        lines.try_for_each(|line| writeln!(self.out, "{line}"))
    }

    fn close(&mut self, plan: &Plan, index: usize, outcome: &Outcome) -> io::Result<()> {
        let step = &plan.steps[index];
        self.add(
            plan,
            index,
            inert(&verdict(&step.name, outcome)).into_owned(),
        )?;
        if outcome.status == Status::Failed {
            writeln!(self.out, "{}", failure(step, outcome))?;
        }
        for warning in outcome
            .findings
            .iter()
            .filter(|finding| !finding.is_error())
        {
            writeln!(self.out, "{}", annotation(warning))?;
        }
        self.current += 1;
        self.is_open = false;
        writeln!(self.out, "::endgroup::")
    }
}

impl<W: Write + Send> Reporter for GitHub<W> {
    fn report(&mut self, plan: &Plan, event: Event<'_>) -> io::Result<()> {
        match event {
            Event::RunStarted | Event::StepStarted(_) => Ok(()),
            Event::Phase(step, phase) => {
                let message = escape(&format!("{}: {phase}", plan.steps[step].name));
                self.add(plan, step, format!("::debug::{message}"))
            }
            Event::Output(step, line) => self.add(plan, step, inert(line).into_owned()),
            Event::StepFinished(step, outcome) => self.close(plan, step, outcome),
            Event::RunFinished(summary, _) => (summary.findings.iter())
                .try_for_each(|finding| writeln!(self.out, "{}", annotation(finding))),
        }
    }
}

fn failure(step: &Step, outcome: &Outcome) -> String {
    let errors: Vec<_> = outcome
        .findings
        .iter()
        .filter(|finding| finding.is_error())
        .collect();
    let place = match &step.file {
        Some(file) => format!("file={},", escape_property(file)),
        None => errors.first().map_or_default(|error| place(error)),
    };
    let message: Vec<_> = errors.iter().map(|error| error.plain()).collect();
    let title = escape_property(&format!("{} failed", step.name));
    format!(
        "::error {place}title={title}::{}",
        escape(&message.join("\n"))
    )
}

/// The workflow command that shows a finding beside its line.
pub fn annotation(finding: &Diagnostic) -> String {
    let level = if finding.is_error() {
        "error"
    } else {
        "warning"
    };
    let title = escape_property(&finding.code);
    format!(
        "::{level} {}title={title}::{}",
        place(finding),
        escape(&finding.plain())
    )
}

fn place(finding: &Diagnostic) -> String {
    finding.origin().map_or_else(String::new, |place| {
        let line = place.line.map(|line| format!("line={line},"));
        format!(
            "file={},{}",
            escape_property(&place.file),
            line.unwrap_or_default()
        )
    })
}

fn escape(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape(text).replace(':', "%3A").replace(',', "%2C")
}

/// Keeps text from being read as a workflow command: the runner looks for `::` at the start of a
/// line and for `##[` anywhere, on stdout and stderr alike.
pub(super) fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains("::") && !text.contains('#') {
        return Cow::Borrowed(text);
    }
    let lines = text.split_inclusive(['\n', '\r']).map(|line| {
        let bare = text::strip_escapes(line);
        if bare.trim_start().starts_with("::") || bare.contains("##[") {
            format!("| {}", bare.replace("##[", "## ["))
        } else {
            line.to_owned()
        }
    });
    Cow::Owned(lines.collect())
}
