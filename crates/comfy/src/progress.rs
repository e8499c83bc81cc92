//! Where a level says what it is doing: the reporters, and `session.log`.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use jigworks_harness::process::{self, Finished, Limits};
use jigworks_harness::run::Run;
use jigworks_harness::{OrDiagnostic, interrupt, text};

use crate::problem::{Fallible, Problem};

/// For installs, which may download gigabytes.
const COMMAND_LIMIT: Duration = Duration::from_hours(2);

#[derive(Clone, Copy)]
pub struct Progress<'a> {
    pub run: &'a Run,
    pub step: usize,
    pub log: &'a File,
}

impl Progress<'_> {
    /// The same, for the step with this name.
    pub fn named(self, name: &str) -> Self {
        let step = self
            .run
            .plan()
            .steps
            .iter()
            .position(|step| step.name == name);
        Self {
            step: step.unwrap_or(self.step),
            ..self
        }
    }

    pub fn phase(&self, phase: &str) {
        self.run.phase(self.step, phase);
        self.note(&format!(
            "{}: {phase}",
            self.run.plan().steps[self.step].name
        ));
    }

    pub fn output(&self, line: &str) {
        self.run.output(self.step, line);
        self.note(&format!("    {}", text::strip_escapes(line)));
    }

    /// Writes to the log alone. A full disk is reported when the results are written.
    pub fn note(&self, line: &str) {
        let (mut log, now) = (self.log, jiff::ZonedDateTime::now());
        log.write_all(format!("{} {line}\n", now.strftime("%T%.3f")).as_bytes())
            .ok();
    }

    pub fn command(&self, command: Command) -> Fallible<Finished> {
        self.command_within(command, COMMAND_LIMIT)
    }

    pub fn command_within(&self, command: Command, limit: Duration) -> Fallible<Finished> {
        let program = command.get_program().display().to_string();
        let finished = process::run(command, Limits::timeout(limit), |_, line| {
            self.output(line);
            if line.starts_with("Downloading ") || line.starts_with("Installed ") {
                self.run
                    .phase(self.step, &(line[..1].to_lowercase() + &line[1..]));
            }
        });
        interrupt::check()?;
        Ok(finished.or_diagnostic("comfy::run::cannot_start", || {
            format!("cannot run {program}")
        })?)
    }

    /// Runs a command that has to succeed. `failure` gets the end of its output.
    pub fn require(&self, command: Command, failure: Problem) -> Fallible<Finished> {
        let finished = self.command(command)?;
        if !finished.succeeded() {
            return Err(failure.detail(&format!("{}{}", finished.stdout, finished.stderr)));
        }
        Ok(finished)
    }
}
