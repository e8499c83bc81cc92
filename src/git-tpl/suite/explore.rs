//! `git tpl explore`.

use jigworks::{Exit, output};
use jigworks_harness::style::{BAD, GOOD, NOTICE, STRONG, paint};
use jigworks_harness::{Result, report, text};
use jigworks_suite::explore::{self, Exploration};

use super::TargetArgs;
use crate::options::{self, Global};

/// Render answers that no case has, and check that what comes out parses
#[derive(Debug, clap::Args)]
pub struct ExploreArgs {
    #[command(flatten)]
    target: TargetArgs,

    /// Save each finding as a case, and a few cases that take every branch reached
    #[arg(long)]
    write: bool,
}

impl ExploreArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let target = self.target.target()?;
        self.target.on_threads(|| {
            let template =
                options::load(&target.request_to_explore(), &global.host(false, false)?)?;
            global.warn_of_ignored_files(&template)?;
            global.say(format!(
                "{} {}",
                paint(STRONG, "Exploring"),
                text::printable(&jigworks_suite::title(&template))
            ));
            let exploration = explore::explore(&template, &target, self.write)?;
            if !global.json {
                show(&exploration, global)?;
            }
            global.finish(exploration.to_json())?;
            Ok(Exit::passed(exploration.passed()))
        })
    }
}

fn show(exploration: &Exploration, global: &Global) -> Result<()> {
    let diagnostics = exploration.diagnostics();
    for diagnostic in diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.is_error() || !global.quiet)
    {
        if report::on_github() {
            output::data(format!("{}\n", report::annotation(diagnostic)))?;
        } else {
            output::say(format!("{}\n", diagnostic.styled()));
        }
    }
    let missed = exploration.coverage.missed_lines();
    let shown = if global.verbose > 0 { missed.len() } else { 10 };
    for line in missed.iter().take(shown) {
        global.say(format!(
            "{} {}",
            paint(NOTICE, "not reached:"),
            text::printable(line)
        ));
    }
    if missed.len() > shown {
        global.say(format!(
            "and {} more, which --verbose lists",
            missed.len() - shown
        ));
    }
    for path in &exploration.written {
        global.say(format!(
            "{} {}",
            paint(STRONG, "wrote"),
            text::printable(path)
        ));
    }
    let errors = diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.is_error())
        .count();
    let mut counts = vec![
        text::count(errors, "error"),
        text::count(diagnostics.len() - errors, "warning"),
    ];
    counts.extend(
        (!exploration.accepted.is_empty())
            .then(|| format!("{} accepted", exploration.accepted.len())),
    );
    let verdict = if exploration.passed() {
        paint(GOOD, "ok:")
    } else {
        paint(BAD, "FAILED:")
    };
    global.say(format!(
        "{verdict} {} in {}",
        counts.join(", "),
        exploration.reach()
    ));
    Ok(())
}
