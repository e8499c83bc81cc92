//! Migration cases: make a project at an old revision, edit it, update it, and check the merge.

mod edits;

use jigworks_harness::{Result, text};
use jigworks_project::{ATTACHMENT, Crossed, Init, MergeOptions, Options, Outcome, Workspace};
use jigworks_template::{File, Rendering, Request, Template, Version};

pub(crate) use self::edits::check_edits;
use crate::case::{Expect, Migration, Stage};
use crate::case_run::CaseRun;
use crate::expect;
use crate::failure::Failure;
use crate::pattern::Pattern;

/// How far the update has come.
#[derive(Default)]
struct Journey {
    phase: &'static str,
    crossed: Vec<Crossed>,
}

impl CaseRun<'_> {
    pub fn migrate(&mut self, migration: &Migration) {
        let mut journey = Journey::default();
        if let Err(error) = self.travel(migration, &mut journey) {
            self.result.failures.push(self.placed(error).into());
        }
        self.commands(Stage::Finally);
        let tested = &self.suite.template.source().revision.reference;
        let wrap = |failure| Failure::Migration {
            from: migration.from.clone(),
            to: migration.to.as_ref().unwrap_or(tested).clone(),
            phase: journey.phase,
            migrations: paths(&journey.crossed),
            failure: Box::new(failure),
        };
        self.result.failures = self.result.failures.drain(..).map(wrap).collect();
    }

    fn travel(&mut self, migration: &Migration, journey: &mut Journey) -> Result<()> {
        let (case, suite) = (self.case, self.suite);
        journey.phase = "setup";
        let sandbox = self.open_sandbox()?;
        let settings = [("core.autocrlf", "false"), ("core.eol", "lf")];
        sandbox.init_repository(&case.git_identity().unwrap_or_default(), &settings)?;
        let (folder, isolation) = (sandbox.folder().to_owned(), sandbox.isolation());
        if !self.commands(Stage::Before) {
            return Ok(());
        }
        let workspace = Workspace::open_with(&folder, isolation.into())?;

        self.enter(journey, "init");
        let mut options = Options {
            inputs: self.inputs(),
            ..Options::new(suite.host)
        };
        self.init(migration, &workspace, options.clone())?;

        self.enter(journey, "local-edits");
        edits::commit(case, migration, &workspace)?;

        self.enter(journey, "update");
        options.version = migration
            .to
            .clone()
            .map_or(suite.target.request(false).version, Version::Named);
        let mut project = workspace.project(None)?;
        match project.update(&options, workspace.remote(), false) {
            Ok(update) if case.file.expect.error.is_none() => journey.crossed = update.migrations,
            other => {
                let error = other.err().map(|error| self.placed(error));
                self.result
                    .failures
                    .extend(expect::check_error(&case.file.expect, error));
                return Ok(());
            }
        }

        self.enter(journey, "merge");
        if let Outcome::Conflicted(paths) = project.merge(&MergeOptions::default())?.outcome {
            self.result.failures.push(Failure::MigrationAssertion {
                assertion: "merge",
                message: format!("the merge conflicts in {}", text::quoted(&paths)),
                path: paths.into_iter().next(),
            });
            return Ok(());
        }

        self.enter(journey, "assertions");
        let unmet = check_crossed(&case.file.expect, &journey.crossed);
        let merged = merged_files(&workspace)?;
        self.result.files = merged.files.len();
        self.check(&merged, unmet)
    }

    fn enter(&self, journey: &mut Journey, phase: &'static str) {
        journey.phase = phase;
        self.progress.phase(phase);
    }

    fn init(
        &self,
        migration: &Migration,
        workspace: &Workspace,
        mut options: Options,
    ) -> Result<()> {
        let request = Request {
            version: Version::Named(migration.from.clone()),
            ..self.suite.target.request(false)
        };
        let template =
            Template::load(&request, self.suite.host).map_err(|error| match error.origin() {
                Some(_) => error,
                None => self.case.pointing(error, "from", &migration.from),
            })?;
        if let Some(answers) = &migration.answers {
            options.inputs.supplied.clone_from(answers);
        }
        let init = Init {
            id: Some("migration-test".to_owned()),
            ..Init::default()
        };
        workspace.init(&template, &options, &init).map(drop)
    }
}

fn paths(crossed: &[Crossed]) -> Vec<String> {
    crossed
        .iter()
        .map(|crossed| crossed.crossing.path.clone())
        .collect()
}

fn check_crossed(expect: &Expect, crossed: &[Crossed]) -> Vec<Failure> {
    let plain = |written: &String| {
        Pattern::new(written).map_or_else(|| written.clone(), |path| path.path().to_owned())
    };
    let list = |paths: &[String]| {
        if paths.is_empty() {
            "none".to_owned()
        } else {
            text::quoted(paths)
        }
    };
    let actual = paths(crossed);
    let mut failures = Vec::new();
    if let Some(expected) = expect
        .migrations
        .as_ref()
        .filter(|expected| !expected.iter().map(plain).eq(actual.clone()))
    {
        failures.push(Failure::MigrationAssertion {
            assertion: "expect.migrations",
            path: None,
            message: format!(
                "expected the migrations {}, but the update applied {}",
                list(expected),
                list(&actual)
            ),
        });
    }
    for (path, needles) in &expect.messages {
        let found = crossed
            .iter()
            .find(|crossed| crossed.crossing.path == plain(path));
        let problems: Vec<_> = match found.map(|crossed| &crossed.message) {
            None => vec![format!("the update did not apply `{path}`")],
            Some(None) => vec![format!("`{path}` has no message")],
            Some(Some(message)) => {
                let lacking = needles
                    .0
                    .iter()
                    .filter(|needle| !message.contains(needle.as_str()));
                lacking
                    .map(|needle| {
                        format!("the message of `{path}` does not contain `{needle}`: {message}")
                    })
                    .collect()
            }
        };
        failures.extend(
            problems
                .into_iter()
                .map(|message| Failure::MigrationAssertion {
                    assertion: "expect.messages",
                    path: Some(path.clone()),
                    message,
                }),
        );
    }
    failures
}

/// The project as it is committed, without what `git tpl` keeps for itself.
fn merged_files(workspace: &Workspace) -> Result<Rendering> {
    let store = &workspace.store;
    let tree = store.commit("HEAD")?.map_or_default(|commit| commit.tree);
    let mut rendering = Rendering::default();
    for (path, item) in store.files(&tree)? {
        if let Some(mode) = item.mode().filter(|_| path != ATTACHMENT) {
            rendering.files.push(File {
                bytes: store.read(&item.id)?,
                source: path.as_str().into(),
                templated: true,
                ..File::stored(path, mode, Vec::new())
            });
        }
    }
    Ok(rendering)
}
