//! `git tpl test`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use jigworks::{Exit, output};
use jigworks_git::Config;
use jigworks_harness::report::Reporting;
use jigworks_harness::style::{FAINT, GOOD, NOTICE, STRONG, paint};
use jigworks_harness::watch::Watcher;
use jigworks_harness::{Result, interrupt, platform, snapshot, text};
use jigworks_suite::{Options, Report, Target};
use jigworks_template::Host;

use super::TargetArgs;
use crate::options::{self, Global};

/// Run a template's test cases on its working tree
#[derive(Debug, clap::Args)]
pub struct TestArgs {
    /// Run only these cases
    #[arg(value_name = "CASE", value_parser = case_name)]
    cases: Vec<String>,

    #[command(flatten)]
    target: TargetArgs,

    /// Record the snapshots in place of testing
    #[arg(long)]
    write: bool,

    /// Leave out the cases' commands, and the cases that need the template's hooks
    #[arg(long)]
    skip_commands: bool,

    /// Run one part of the suite, such as 2/4
    #[arg(long, value_name = "INDEX/TOTAL")]
    shard: Option<String>,

    /// Record how long each case takes, to balance shards
    #[arg(long, conflicts_with_all = ["shard", "write"])]
    record_durations: bool,

    /// List the branches that no case takes, with answers that would
    #[arg(long, conflicts_with = "write")]
    coverage: bool,

    /// Write branch coverage as LCOV
    #[arg(long, value_name = "FILE", conflicts_with = "write")]
    lcov: Option<PathBuf>,

    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Run again on every save, and show what changed
    #[arg(long, conflicts_with_all = ["reference", "write", "record_durations"])]
    watch: bool,
}

fn case_name(text: &str) -> Result<String, String> {
    if !text.contains(['/', '\\']) && !matches!(text, "." | "..") {
        return Ok(text.to_owned());
    }
    Err(format!(
        "a CASE is a name such as `minimal`, for `tests/minimal.toml`, and not a path\n\n  \
         to test the template there, write `--template {}`",
        text::printable(text)
    ))
}

impl TestArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let session = Session {
            target: self.target.target()?,
            host: global.host(false, false)?,
            arguments: &self,
            global,
        };
        self.target.on_threads(|| {
            if self.watch {
                return session.watch();
            }
            let report = session.run(&global.reporting(self.junit.clone()), BTreeSet::new())?;
            Ok(Exit::passed(report.passed))
        })
    }
}

struct Session<'a> {
    arguments: &'a TestArgs,
    global: &'a Global,
    target: Target,
    host: Arc<Host>,
}

impl Session<'_> {
    fn run(&self, reporting: &Reporting, intact_snapshots: BTreeSet<String>) -> Result<Report> {
        let Self {
            arguments,
            global,
            target,
            host,
        } = self;
        let shard = arguments.shard.as_deref().map(str::parse).transpose()?;
        let coverage = arguments.coverage || arguments.lcov.is_some();
        let template = options::load(&target.request(coverage), host)?;
        let (ignored, config) = rayon::join(
            || global.warn_of_ignored_files(&template),
            || Config::read(target.folder()),
        );
        ignored?;
        let options = Options {
            cases: arguments.cases.clone(),
            write: arguments.write,
            skip_commands: match config?.flag("tpl.testCommands") {
                _ if arguments.skip_commands => Some("--skip-commands"),
                Some(false) => Some("tpl.testCommands is false"),
                _ => None,
            },
            shard,
            record_durations: arguments.record_durations,
            coverage,
            lcov: arguments.lcov.clone(),
            intact_snapshots,
            colored: output::is_colored() && !global.json,
            verbose: global.verbose > 0,
        };
        let report =
            jigworks_suite::test(&template, target, host, &options, reporting.reporters())?;
        if let Some(coverage) = &report.coverage {
            let mut lines = vec![format!(
                "{} {}",
                paint(STRONG, "coverage:"),
                coverage.summary()
            )];
            let (missed, label) = (coverage.missed_lines(), paint(NOTICE, "missed"));
            lines.extend(
                missed
                    .iter()
                    .map(|line| format!("  {label} {}", text::printable(line))),
            );
            global.say(lines.join(
                "
",
            ));
        }
        Ok(report)
    }

    fn watch(&self) -> Result<Exit> {
        let watcher = Watcher::new(self.target.folder())?;
        let mut reporting = self.global.reporting(self.arguments.junit.clone());
        let mut last: Option<Report> = None;
        let mut intact = BTreeSet::new();
        loop {
            match self.run(&reporting, intact.clone()) {
                Ok(_) if interrupt::requested() => return Ok(Exit::Failure),
                Ok(report) => {
                    self.show_changes(&report, last.as_ref());
                    intact.extend(report.equal_snapshots());
                    last = Some(report);
                }
                Err(error) if self.global.json => {
                    output::json(&serde_json::json!({ "ok": false, "error": error.to_json() }))?;
                }
                Err(error) => output::diagnostic(&error),
            }
            self.global
                .say(paint(FAINT, "Waiting for a save; Ctrl-C ends."));
            let own = self.own_files();
            let Some(changed) =
                watcher.wait(|path| !own.iter().any(|own| is_within_write(path, own)))?
            else {
                return Ok(Exit::Success);
            };
            self.global.say(format!(
                "\n{} {}",
                paint(STRONG, "Saved"),
                text::printable(&text::quoted(changed.iter().take(3)))
            ));
            let snapshots = format!("{}/{}", self.target.tests(), snapshot::FOLDER);
            if changed
                .iter()
                .any(|path| path.starts_with(&snapshots) || snapshots.starts_with(path))
            {
                intact.clear();
            }
            reporting.quiet = !reporting.verbose;
        }
    }

    fn show_changes(&self, report: &Report, last: Option<&Report>) {
        let Some(last) = last else { return };
        let changes = report.changes_since(last);
        for line in &changes {
            self.global.say(format!(
                "{} {}",
                paint(NOTICE, "changed:"),
                text::printable(line)
            ));
        }
        if report.passed {
            let same = if changes.is_empty() {
                "; no verdict changed"
            } else {
                ""
            };
            self.global
                .say(format!("{} {}{same}", paint(GOOD, "ok:"), report.totals()));
        }
    }

    /// The reports that we write inside the template, which must not start another run.
    fn own_files(&self) -> Vec<String> {
        let top = platform::canonical(self.target.folder()).unwrap_or_default();
        let reports = [&self.arguments.junit, &self.arguments.lcov]
            .into_iter()
            .flatten();
        let reports = reports.filter_map(|path| platform::canonical(path).ok());
        reports
            .filter_map(|path| path.strip_prefix(&top).ok().map(platform::slashed))
            .collect()
    }
}

/// Whether a path is the file, or the temporary one that an atomic write puts beside it.
fn is_within_write(path: &str, file: &str) -> bool {
    let folder = &file[..file.rfind('/').map_or(0, |slash| slash + 1)];
    path == file
        || path
            .strip_prefix(folder)
            .is_some_and(|name| name.starts_with(".tmp"))
}
