//! One case, from its first command to its last.

use std::time::{Duration, Instant};

use jigworks_harness::files::FileRef;
use jigworks_harness::snapshot::Change;
use jigworks_harness::{Diagnostic, Result, interrupt};
use jigworks_template::{File, Inputs, Rendering};

use crate::case::{Case, Stage};
use crate::expect;
use crate::failure::Failure;
use crate::runner::{Progress, Suite};
use crate::sandbox::{self, Sandbox};
use crate::snapshots::State;

#[derive(Clone, Debug, Default)]
pub(crate) struct CaseResult {
    pub files: usize,
    pub snapshot: State,
    /// What `--write` changed.
    pub snapshot_changes: Vec<Change>,
    pub commands_run: usize,
    pub duration: Duration,
    pub failures: Vec<Failure>,
    pub warnings: Vec<Diagnostic>,
    /// The branches that it took.
    pub taken: Vec<usize>,
}

pub(crate) struct CaseRun<'a> {
    pub suite: &'a Suite<'a>,
    pub case: &'a Case,
    pub progress: Progress<'a>,
    /// Only a case that runs something has one.
    pub sandbox: Option<Sandbox<'a>>,
    pub result: CaseResult,
}

impl<'a> CaseRun<'a> {
    pub fn run(suite: &'a Suite<'a>, case: &'a Case, progress: Progress<'a>) -> CaseResult {
        let started = Instant::now();
        let (sandbox, result) = Default::default();
        let mut run = Self {
            suite,
            case,
            progress,
            sandbox,
            result,
        };
        match &case.file.migration {
            _ if suite.options.write && !case.file.snapshot => run.result.snapshot = State::Skipped,
            Some(migration) => run.migrate(migration),
            None => {
                if let Err(error) = run.render_and_check() {
                    run.result.failures.push(error.into());
                }
                run.commands(Stage::Finally);
            }
        }
        run.result.warnings.extend(case.shell_warnings());
        run.result.commands_run = run.sandbox.take().map_or(0, |sandbox| sandbox.commands_run);
        run.result.duration = started.elapsed();
        run.result
    }

    pub fn open_sandbox(&mut self) -> Result<&mut Sandbox<'a>> {
        let Suite {
            template,
            target,
            options,
            ..
        } = self.suite;
        let top = template
            .source()
            .folder
            .as_deref()
            .unwrap_or(target.folder());
        Ok(self.sandbox.insert(Sandbox::new(
            self.case,
            top,
            options.colored,
            self.progress,
        )?))
    }

    /// Gives whether they all succeeded.
    pub fn commands(&mut self, stage: Stage) -> bool {
        let sandbox = self.sandbox.as_mut().filter(|_| self.suite.runs_commands);
        let failures = sandbox.map_or_default(|sandbox| sandbox.run(stage));
        let succeeded = failures.is_empty();
        self.result.failures.extend(failures);
        succeeded
    }

    fn render_and_check(&mut self) -> Result<()> {
        let case = self.case;
        if self.suite.runs_commands && case.file.commands.all().next().is_some() {
            let sandbox = self.open_sandbox()?;
            case.git_identity()
                .map(|identity| sandbox.init_repository(&identity, &[]))
                .transpose()?;
        }
        if !self.commands(Stage::Before) {
            return Ok(());
        }
        self.progress.phase("rendering");
        let rendering = match self.render() {
            Ok(rendering) if case.file.expect.error.is_none() => rendering,
            other => {
                self.result
                    .failures
                    .extend(expect::check_error(&case.file.expect, other.err()));
                return Ok(());
            }
        };
        rendering
            .hook_output
            .lines()
            .for_each(|line| self.progress.output(line));
        let files: Vec<_> = rendering
            .files
            .iter()
            .chain(&rendering.ignored)
            .map(File::as_ref)
            .collect();
        self.sandbox
            .iter()
            .try_for_each(|sandbox| sandbox::write(sandbox.folder(), &files))?;
        self.result.warnings.clone_from(&rendering.warnings);
        self.check(&rendering, Vec::new())
    }

    pub fn inputs(&self) -> Inputs {
        Inputs {
            supplied: self.case.file.answers.clone(),
            strict_answers: true,
            network: Some(self.case.file.trust.unwrap_or(true)),
            ..Inputs::default()
        }
    }

    /// Points an error that has no place, such as an unknown answer, at the answer that it names.
    pub fn placed(&self, error: Diagnostic) -> Diagnostic {
        let mut names = self.case.file.answers.keys();
        match names.find(|name| error.message.contains(&format!("`{name}`"))) {
            Some(name) if error.origin().is_none() => self.case.pointing(error, "answers", name),
            _ => error,
        }
    }

    fn render(&mut self) -> Result<Rendering> {
        let Suite {
            template,
            snapshots,
            options,
            ..
        } = self.suite;
        let mut inputs = self.inputs();
        if self.case.file.snapshot && template.runs_code() {
            inputs.occasion.previous = snapshots.files(&self.case.name, options.write).into();
        }
        let context = template.answer(&inputs);
        let context = context.map_err(|error| self.placed(error))?;
        let rendering = match expect::files_to_read(&self.case.file.expect) {
            Some(is_read) if self.sandbox.is_none() && !self.case.file.snapshot => {
                context.render_keeping(&|file| is_read(&file.path))
            }
            _ => context.render(),
        };
        self.result.taken = context.taken();
        self.result.files = rendering
            .as_ref()
            .map_or(0, |rendering| rendering.files.len());
        rendering
    }

    /// All that follows the rendering but `finally`. `unmet` has what the caller checked itself.
    pub fn check(&mut self, rendering: &Rendering, unmet: Vec<Failure>) -> Result<()> {
        let (expected, files) = (&self.case.file.expect, rendering.file_refs());
        self.commands(Stage::Rendered);
        interrupt::check()?;
        if self.suite.options.write {
            self.progress.phase("recording the snapshot");
            (self.result.snapshot, self.result.snapshot_changes) =
                self.suite.snapshots.record(self.case, &files)?;
            return Ok(());
        }
        self.result.failures.extend(expect::check(expected, &files));
        self.result.failures.extend(expect::check_valid(
            expected,
            self.suite.template,
            rendering,
        ));
        self.result.failures.extend(unmet);
        if self.case.file.snapshot {
            self.compare_snapshot(&files);
        }
        self.commands(Stage::After);
        Ok(())
    }

    fn compare_snapshot(&mut self, files: &[FileRef<'_>]) {
        self.progress.phase("comparing the snapshot");
        let is_intact = self
            .suite
            .options
            .intact_snapshots
            .contains(&self.case.name);
        match self.suite.snapshots.compare(self.case, files, is_intact) {
            Ok(changes) => {
                self.result.snapshot = State::Compared;
                if !changes.is_empty() {
                    self.result.failures.push(Failure::SnapshotDiff { changes });
                }
            }
            Err(failure) => self.result.failures.push(*failure),
        }
    }
}
