//! A run of the suite: its plan, its cases in parallel, and what concerns the whole.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use jigworks_harness::report::Reporter;
use jigworks_harness::run::{Outcome, Plan, Run, Status, Step};
use jigworks_harness::{Diagnostic, Result, interrupt, snapshot, text};
use jigworks_template::{Host, Template};

use crate::case::{Case, Discovered};
use crate::case_run::{CaseResult, CaseRun};
use crate::durations::{self, Durations};
use crate::explore::{self, Exploration};
use crate::report::Report;
use crate::selection::Selection;
use crate::snapshots::{Snapshots, State};
use crate::target::{self, Target};
use crate::{Coverage, Shard};

const EXPLORE: &str = "(explore)";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The names of the cases to run; none means all.
    pub cases: Vec<String>,
    /// Record snapshots in place of testing.
    pub write: bool,
    /// Why no command may run, if none may.
    pub skip_commands: Option<&'static str>,
    pub shard: Option<Shard>,
    pub record_durations: bool,
    pub coverage: bool,
    pub lcov: Option<PathBuf>,
    /// The snapshots that an earlier run found equal, and that nothing has touched since.
    pub intact_snapshots: BTreeSet<String>,
    /// Ask commands for colour.
    pub colored: bool,
    /// Show diffs and commands' output in full.
    pub verbose: bool,
}

/// What the cases of a run share.
pub(crate) struct Suite<'a> {
    pub template: &'a Template,
    pub target: &'a Target,
    pub host: &'a Arc<Host>,
    pub options: &'a Options,
    pub snapshots: Snapshots,
    pub runs_commands: bool,
}

/// How one case tells the reporters what it is doing.
#[derive(Clone, Copy)]
pub(crate) struct Progress<'a>(&'a Run, usize);

impl Progress<'_> {
    pub fn phase(self, text: &str) {
        self.0.phase(self.1, text);
    }

    pub fn output(self, line: &str) {
        self.0.output(self.1, line);
    }
}

/// Runs the suite on the current thread pool, one case on each thread.
pub fn test(
    template: &Template,
    target: &Target,
    host: &Arc<Host>,
    options: &Options,
    reporters: Vec<Box<dyn Reporter>>,
) -> Result<Report> {
    let settings = &template.test_settings;
    if options.coverage || settings.min_coverage.is_some() || settings.explore {
        target::refuse_python(template, "measure or explore branches")?;
    }
    let discovered = target.discover(template)?;
    let mut selection = Selection::new(template, target, &discovered, options)?;
    let folder = (options.write || options.record_durations)
        .then(|| target.writable_tests(template))
        .transpose()?;
    let suite = Suite {
        template,
        target,
        host,
        options,
        snapshots: Snapshots::new(template.source(), target.folder(), target.tests()),
        runs_commands: options.skip_commands.is_none() && !options.write,
    };
    let demands = suite.narrow(&mut selection);
    let oddities = suite.oddities(&discovered, &mut selection)?;
    let _deferred = interrupt::defer();
    let run = Run::start(suite.plan(&selection, demands.explore), reporters);
    let results = suite.run_cases(&run, &selection.cases);
    let mut report = Report::new(selection, results);
    if demands.explore && !interrupt::requested() {
        report.exploration = suite.explore(&run, &discovered);
    }
    if (options.coverage || demands.min_coverage.is_some()) && !interrupt::requested() {
        report.coverage = Some(suite.measure(&run, &report, demands.min_coverage));
    }
    if let Some(folder) = folder.filter(|_| options.record_durations && !interrupt::requested()) {
        match record_durations(&report, &folder.join(durations::FILE)) {
            Ok(()) => report.durations_recorded = true,
            Err(error) => run.add_finding(error),
        }
    }
    if run.plan().steps.is_empty() {
        let error = Diagnostic::error(
            "tpl::testing::no_tests",
            "every case was left out, so nothing was checked",
        );
        run.add_finding(error.with_help(
            "let the hooks run, or set `explore = true` in the manifest's test settings",
        ));
    }
    for warning in oddities {
        run.add_finding(warning);
    }
    report.passed = run
        .finish(|summary| report.to_json(&suite, summary))?
        .passed();
    Ok(report)
}

/// What the manifest demands of this run beyond its cases.
struct Demands {
    explore: bool,
    min_coverage: Option<f64>,
}

impl Suite<'_> {
    /// Names all that the flags take out of the run.
    fn narrow(&self, selection: &mut Selection) -> Demands {
        let (options, settings) = (self.options, &self.template.test_settings);
        if let Some(reason) = options.skip_commands.filter(|_| self.template.runs_code()) {
            for case in std::mem::take(&mut selection.cases) {
                selection.leave_out(&case.name, &format!("{reason}, and the template has hooks"));
            }
        }
        let is_whole = selection.left_out.is_empty() && !options.write;
        // One job of a CI matrix has to explore.
        let explores = options.cases.is_empty()
            && !options.write
            && options.shard.is_none_or(|shard| shard.index == 1);
        if let Some(reason) = options.skip_commands.filter(|_| !options.write) {
            let cases = selection
                .cases
                .iter()
                .filter(|case| case.file.commands.all().next().is_some());
            for name in cases
                .map(|case| format!("the commands of {}", case.name))
                .collect::<Vec<_>>()
            {
                selection.leave_out(&name, reason);
            }
        }
        if settings.explore && !explores {
            selection.leave_out("explore", "not a full run");
        }
        if settings.min_coverage.is_some() && !is_whole {
            selection.leave_out("min_coverage", "not a full run");
        }
        Demands {
            explore: settings.explore && explores,
            min_coverage: settings.min_coverage.filter(|_| is_whole),
        }
    }

    /// Warnings about case files that never run, and snapshots that nothing compares.
    fn oddities(
        &self,
        discovered: &Discovered,
        selection: &mut Selection,
    ) -> Result<Vec<Diagnostic>> {
        let tests = self.target.tests();
        let mut warnings = Vec::new();
        for path in &discovered.strays {
            selection.leave_out(path, "never runs");
            let warning = Diagnostic::warning(
                "tpl::testing::stray_case",
                format!("`{path}` looks like a case, but never runs"),
            );
            warnings.push(warning.in_file(path).with_help(format!(
                "a case is a regular file directly in `{tests}`; --tests runs another folder"
            )));
        }
        for name in self.snapshots.names()? {
            let help = match selection.cases.iter().find(|case| case.name == name) {
                Some(case) if !case.file.snapshot => {
                    "delete it, or put `snapshot = true` in the case"
                }
                None if !discovered.cases.iter().any(|found| found.name == name) => {
                    "delete it, or rename it after its case"
                }
                _ => continue,
            };
            let warning = Diagnostic::warning(
                "tpl::testing::orphan_snapshot",
                format!("no case compares the snapshot `{name}`"),
            );
            warnings.push(
                warning
                    .in_file(format!("{tests}/{}/{name}", snapshot::FOLDER))
                    .with_help(help),
            );
        }
        Ok(warnings)
    }

    fn plan(&self, selection: &Selection, explores: bool) -> Plan {
        // GitHub wants a path from the repository's top.
        let prefix = self
            .template
            .source()
            .repository
            .as_ref()
            .map_or("", |repository| &repository.prefix);
        let steps = selection.cases.iter().map(|case| Step {
            name: case.name.clone(),
            file: Some(format!("{prefix}{}", case.path)),
        });
        let explore = explores.then(|| Step {
            name: EXPLORE.to_owned(),
            file: None,
        });
        Plan {
            title: target::title(self.template),
            steps: steps.chain(explore).collect(),
            left_out: selection.left_out.clone(),
        }
    }

    /// `None` for a case that an interruption prevented.
    fn run_cases(&self, run: &Run, cases: &[Case]) -> Vec<Option<CaseResult>> {
        let results = vec![OnceLock::new(); cases.len()];
        let next = AtomicUsize::new(0);
        // Not a parallel iterator: a thread that waits inside one case must not start another.
        rayon::broadcast(|_| {
            while !interrupt::requested() {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(case) = cases.get(index) else { break };
                run.begin(index);
                let result = CaseRun::run(self, case, Progress(run, index));
                run.end(index, self.outcome(case, &result));
                results[index].get_or_init(|| result);
            }
        });
        results.into_iter().map(OnceLock::into_inner).collect()
    }

    fn outcome(&self, case: &Case, result: &CaseResult) -> Outcome {
        let snapshot = match result.snapshot {
            State::Skipped => return Outcome::not_run(Status::Skipped, "no snapshot to record"),
            State::None => None,
            State::Compared => Some("snapshot compared".to_owned()),
            State::Written => Some("snapshot written".to_owned()),
            State::Unchanged => Some("snapshot unchanged".to_owned()),
            State::Updated if result.snapshot_changes.is_empty() => {
                Some("snapshot repaired".to_owned())
            }
            State::Updated => Some(format!(
                "snapshot updated ({})",
                crate::failure::summarize(&result.snapshot_changes)
            )),
        };
        let counted = |number, noun| (number > 0).then(|| text::count(number, noun));
        let refused = case
            .file
            .expect
            .error
            .as_ref()
            .filter(|_| result.failures.is_empty());
        let refused = refused.map(|_| "fails as expected".to_owned());
        let remarks = [
            refused,
            counted(result.files, "file"),
            counted(result.commands_run, "command"),
            snapshot,
        ];
        let failures = result
            .failures
            .iter()
            .map(|failure| failure.explain(case, self.options.verbose));
        Outcome::of(
            failures.chain(result.warnings.iter().cloned()).collect(),
            result.duration,
        )
        .with_remark(remarks.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    fn explore(&self, run: &Run, discovered: &Discovered) -> Option<Exploration> {
        let (step, started) = (run.plan().steps.len() - 1, Instant::now());
        run.begin(step);
        let template = if self.template.runs_code() {
            Template::load(&self.target.request_to_explore(), self.host)
        } else {
            Ok(self.template.clone())
        };
        let exploration = template.and_then(|template| Exploration::of(&template, discovered));
        let exploration = exploration
            .inspect_err(|error| run.add_finding(error.clone()))
            .ok()?;
        run.end(
            step,
            Outcome::of(exploration.diagnostics(), started.elapsed())
                .with_remark(exploration.reach()),
        );
        Some(exploration)
    }

    fn measure(&self, run: &Run, report: &Report, threshold: Option<f64>) -> Coverage {
        let taken = report
            .results
            .iter()
            .map(|result| result.as_ref().map_or(&[][..], |result| &result.taken));
        let taken: Vec<_> = taken.collect();
        let mut hits = vec![0; self.template.branches().len()];
        taken
            .iter()
            .copied()
            .flatten()
            .for_each(|&branch| hits[branch] += 1);
        let mut coverage = Coverage::new(self.template, hits);
        if coverage.missed().next().is_some() {
            coverage.suggestions = explore::suggest(self.template, &report.selection.cases, &taken);
        }
        let shortfall = threshold.and_then(|threshold| coverage.shortfall(threshold));
        let unwritten = self
            .options
            .lcov
            .as_ref()
            .and_then(|file| coverage.write_lcov(file, self.target.folder()).err());
        shortfall
            .into_iter()
            .chain(unwritten)
            .for_each(|error| run.add_finding(error));
        coverage
    }
}

/// Merges over the old entries. A damaged file is replaced.
fn record_durations(report: &Report, path: &std::path::Path) -> Result<()> {
    let mut durations = Durations::read(path).unwrap_or_default();
    for (case, result) in report.finished() {
        durations.record(
            &case.name,
            u64::try_from(result.duration.as_millis()).unwrap_or(u64::MAX),
        );
    }
    durations.write(path)
}
