//! Reporters: each turns a run's events into one kind of output, and decides nothing.

mod github;
mod junit;
mod terminal;

use std::io::{self, Write};
use std::path::PathBuf;

pub use github::{GitHub, annotation};
pub use junit::JUnit;
pub use terminal::Terminal;

use crate::run::{Event, Plan};

pub trait Reporter: Send {
    fn report(&mut self, plan: &Plan, event: Event<'_>) -> io::Result<()>;
}

/// Writes the run's document as one line.
pub struct Json<W>(pub W);

impl<W: Write + Send> Reporter for Json<W> {
    fn report(&mut self, _: &Plan, event: Event<'_>) -> io::Result<()> {
        match event {
            Event::RunFinished(_, document) => self.0.write_all(format!("{document}\n").as_bytes()),
            _ => Ok(()),
        }
    }
}

/// The user's choice of output.
#[derive(Clone, Debug, Default)]
pub struct Reporting {
    pub json: bool,
    /// Show only failures.
    pub quiet: bool,
    /// Show commands' output as it comes.
    pub verbose: bool,
    pub junit: Option<PathBuf>,
}

impl Reporting {
    /// Data goes to stdout and words for people to stderr. GitHub reads its commands from stdout.
    pub fn reporters(&self) -> Vec<Box<dyn Reporter>> {
        let mut reporters: Vec<Box<dyn Reporter>> = Vec::new();
        if !self.json {
            if !self.quiet && on_github() {
                reporters.push(Box::new(GitHub::new(anstream::stdout())));
            }
            reporters.push(Box::new(Terminal::new(
                self.quiet,
                self.verbose && !on_github(),
            )));
        }
        if let Some(path) = &self.junit {
            reporters.push(Box::new(JUnit::new(path.clone())));
        }
        if self.json {
            reporters.push(Box::new(Json(io::stdout())));
        }
        reporters
    }
}

pub fn on_github() -> bool {
    std::env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Diagnostic;
    use crate::run::{Outcome, Run, Status, Step};

    fn run_with(reporter: impl Reporter + 'static) {
        let step = |name: &str| Step {
            name: name.into(),
            file: Some(format!("tests/{name}.toml")),
        };
        let steps = vec![step("a<,b"), step("second"), step("forgotten")];
        let run = Run::start(
            Plan {
                steps,
                ..Plan::default()
            },
            vec![Box::new(reporter)],
        );
        run.output(1, "::error::forged");
        run.output(1, "x ##[error]forged");
        run.end(1, Outcome::of(Vec::new(), Duration::ZERO));
        let failure = Diagnostic::error("a::b", "50% <bad>\nline");
        run.end(0, Outcome::of(vec![failure], Duration::ZERO));
        let summary = run.finish(|_| serde_json::Value::Null).unwrap();
        assert_eq!(summary.outcomes[2].status, Status::Blocked);
        assert!(!summary.passed());
    }

    #[test]
    fn github_groups_keep_the_plans_order_and_output_stays_text() {
        let file = tempfile::NamedTempFile::new().unwrap();
        run_with(GitHub::new(file.reopen().unwrap()));
        let text = std::fs::read_to_string(file).unwrap();
        let commands: Vec<_> = text.lines().filter(|line| line.starts_with("::")).collect();
        assert_eq!(commands[0], "::group::a<,b");
        let error =
            "::error file=tests/a<%2Cb.toml,title=a<%2Cb failed::error[a::b]: 50%25 <bad>%0A";
        assert!(commands[1].starts_with(error), "{text}");
        assert_eq!(
            commands[2..5],
            ["::endgroup::", "::group::second", "::endgroup::"]
        );
        assert!(!text.contains("##[") && text.contains("error::forged"));
    }

    #[test]
    fn junit_counts_a_blocked_step_as_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/junit.xml");
        run_with(JUnit::new(path.clone()));
        let text = std::fs::read_to_string(path).unwrap();
        assert!(
            text.contains(r#"failures="1""#) && text.contains(r#"errors="1""#),
            "{text}"
        );
        assert!(text.contains(r#"name="a&lt;,b""#) && !text.contains("<bad>"));
    }
}
