//! What surrounds the rendering of files: kept random values, hooks, and the original tool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files, text};

use super::hooks::{Hook, Runner};
use super::scratch::{self, SCRATCH, Scratch};
use super::{Hooks, Manifest, Sight, chance, original};
use crate::python::object::locked;
use crate::render::sort_apart;
use crate::walk::Layout;
use crate::{Context, File, Inputs, Rendering, SourceFile};

/// A template's code for one rendering, in the order in which it runs.
#[derive(Default)]
pub(crate) struct Plan {
    /// Migrations that see the last rendering.
    pub on_previous: Vec<Hook>,
    /// Hooks that see an empty folder.
    pub before: Vec<Hook>,
    pub after: Vec<Hook>,
}

impl Plan {
    fn all(&self) -> impl Iterator<Item = &Hook> {
        self.on_previous
            .iter()
            .chain(&self.before)
            .chain(&self.after)
    }
}

impl<'a> Sight<'a> {
    pub(crate) fn folder_name(&self) -> String {
        let own = || {
            Some(
                std::path::absolute(self.destination())
                    .ok()?
                    .file_name()?
                    .to_string_lossy()
                    .into_owned(),
            )
        };
        self.occasion()
            .folder_name
            .clone()
            .or_else(own)
            .unwrap_or_default()
    }

    pub(crate) fn runner<'s>(&self, scratch: &'s Scratch) -> Runner<'s>
    where
        'a: 's,
    {
        let template = self.template();
        Runner {
            scratch,
            host: &template.host,
            kind: template.kind,
            clock: Some(self.session.pins.seconds()),
            output: String::new(),
        }
    }

    /// A copy of the template, with enough of a repository that its code can ask Git for the commit.
    pub(super) fn check_out(&self, folder: &Path) -> Result<()> {
        self.foreign.shelf.write_to(folder)?;
        let source = self.template().source();
        let (Some(repository), Some(commit)) = (&source.repository, &source.revision.commit) else {
            return Ok(());
        };
        let format = if commit.len() == 64 { "sha256" } else { "sha1" };
        let parts = [
            ("HEAD", commit.clone()),
            (
                "config",
                format!(
                    "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}"
                ),
            ),
            (
                "objects/info/alternates",
                repository.git_dir.join("objects").display().to_string(),
            ),
        ];
        let own = folder.join(".git");
        let written = std::fs::create_dir_all(own.join("refs")).and_then(|()| {
            parts.into_iter().try_for_each(|(name, text)| {
                files::write_atomically(&own.join(name), (text + "\n").as_bytes())
            })
        });
        written.or_diagnostic(SCRATCH, || "cannot copy the template")
    }

    /// From the places of a scratch folder to the real ones.
    pub(super) fn moves(&self, scratch: &Scratch) -> [(PathBuf, PathBuf); 2] {
        let destination = self.destination();
        let real = std::path::absolute(&destination)
            .ok()
            .filter(|_| !self.foreign.is_under_test);
        [
            (scratch.project.clone(), real.unwrap_or(destination)),
            (scratch.template(), self.address().into()),
        ]
    }

    /// A copy of the names as files see them, which a hook's own Jinja may have changed.
    pub(crate) fn for_files(&self) -> Result<Self> {
        let sight = self.fork();
        match &self.foreign.manifest {
            Manifest::Cookiecutter(manifest) if self.foreign.hooks != Hooks::Skip => {
                drop(manifest.hooks(&sight, "pre_gen_project", None)?);
            }
            Manifest::Cookiecutter(_) => {}
            Manifest::Copier(_) => sight.set("_copier_phase", "render"),
        }
        Ok(sight)
    }

    /// `moment` is `before` or `after`.
    pub(crate) fn message(&self, moment: &str) -> Result<Option<crate::Message>> {
        match &self.foreign.manifest {
            Manifest::Copier(manifest) if !self.foreign.needs_original() => {
                manifest.message(self, moment)
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn layout(&self) -> Result<Layout> {
        match &self.foreign.manifest {
            Manifest::Copier(manifest) => manifest.layout(self),
            Manifest::Cookiecutter(manifest) => Ok(manifest.layout(self)),
        }
    }
}

impl Context {
    pub(crate) fn render_foreign(&self, asked: &Sight<'_>) -> Result<Rendering> {
        let (foreign, occasion) = (asked.foreign, asked.occasion());
        let (sight, mut rendering, shifted) = if foreign.needs_original() {
            (asked.fork(), self.by_original(asked)?, Vec::new())
        } else {
            let sight = asked.for_files()?;
            let mut rendering = self.own_files(Some(&sight), &|_| true, &|_| true)?;
            let shifted = self.keep_random_values(asked, &mut rendering.files)?;
            merge_duplicates(&mut rendering, &foreign.manifest);
            sort_apart(&mut rendering.files, "tpl::render::collision")?;
            (sight, rendering, shifted)
        };
        let has_hooks = foreign.has_hooks(occasion.update_from.is_some());
        if (has_hooks && foreign.hooks != Hooks::Skip) || !occasion.carried.is_empty() {
            self.run_hooks(&sight, &mut rendering, &shifted)?;
        }
        if has_hooks && foreign.hooks == Hooks::Skip {
            let message =
                "the template's hooks and tasks were skipped, so the result may be incomplete";
            rendering
                .warnings
                .push(Diagnostic::warning("tpl::hooks::skipped", message));
        } else if has_hooks {
            scratch::separate_ignored(&mut rendering, |file| file.hooked);
        }
        if let Manifest::Copier(manifest) = &foreign.manifest {
            manifest.finish(asked, &mut rendering)?;
        }
        rendering.hook_output = self.masked(&rendering.hook_output);
        Ok(rendering)
    }

    /// The whole template counts as code here, since any of it may draw on chance.
    fn by_original(&self, asked: &Sight<'_>) -> Result<Rendering> {
        let (all, previous) = (&asked.foreign.shelf, &asked.occasion().previous);
        let mut rendering = original::render(asked)?;
        if !previous.is_empty() {
            let code = all.texts(&all.paths().collect::<Vec<_>>())?;
            chance::keep_from_hooks(&mut rendering.files, previous, &code, &self.known_text(&[]));
        }
        Ok(rendering)
    }

    /// Gives the files as they are with other random values, if there are any.
    fn keep_random_values(&self, asked: &Sight<'_>, files: &mut [File]) -> Result<Vec<File>> {
        let (session, previous) = (asked.session, &asked.occasion().previous);
        if previous.is_empty() || !session.has_drawn.load(Ordering::Relaxed) {
            return Ok(Vec::new());
        }
        let mut inputs = Inputs {
            interactive: false,
            ..session.inputs.clone()
        };
        inputs.occasion.pins = Some(session.pins.clone());
        let by_chance = locked(&session.by_chance).clone();
        inputs.recorded.extend(
            self.answers()
                .clone()
                .into_iter()
                .filter(|(name, _)| !by_chance.contains(name)),
        );
        let other = self
            .template()
            .answer_shifted(&inputs, true, &mut |_| None)?;
        let sight = other
            .scope
            .sight()
            .map(|sight| sight.for_files())
            .transpose()?;
        let shifted = other
            .own_files(sight.as_ref(), &|_: &SourceFile| true, &|_| true)?
            .files;
        chance::keep_from_template(files, &shifted, previous);
        Ok(shifted)
    }

    /// All that the template itself puts into a project.
    fn known_text(&self, files: &[File]) -> String {
        let files = files
            .iter()
            .map(|file| format!("{}\n{}\n", file.path, String::from_utf8_lossy(&file.bytes)));
        let answers = self.recorded().into_values();
        // Code often joins the words of an answer, as in `MyApp`.
        let spellings = |text: String| {
            format!(
                "{text}\n{}\n",
                text.replace(|letter: char| !letter.is_alphanumeric(), "")
            )
        };
        files
            .chain(answers.map(|answer| spellings(answer.to_string())))
            .collect()
    }

    fn run_hooks(
        &self,
        sight: &Sight<'_>,
        rendering: &mut Rendering,
        shifted: &[File],
    ) -> Result<()> {
        let (foreign, occasion) = (sight.foreign, sight.occasion());
        let scratch = Scratch::new(&match &foreign.manifest {
            Manifest::Cookiecutter(manifest) if !foreign.needs_original() => {
                manifest.project_name(sight)?
            }
            _ => sight.folder_name(),
        })?;
        let mut runner = sight.runner(&scratch);
        let plan = match &foreign.manifest {
            _ if foreign.hooks == Hooks::Skip => Plan::default(),
            Manifest::Copier(manifest) => manifest.plan(sight, &mut runner)?,
            Manifest::Cookiecutter(_) if foreign.needs_original() => Plan::default(),
            Manifest::Cookiecutter(manifest) => manifest.plan(sight, &scratch)?,
        };
        let copy = scratch.template().display().to_string();
        let labels: Vec<_> = plan
            .all()
            .map(|hook| self.masked(&hook.label().replace(&copy, &sight.address())))
            .collect();
        if labels.is_empty() && occasion.carried.is_empty() {
            return Ok(());
        } else if !labels.is_empty() && !foreign.is_trusted {
            return Err(Hook::refusal(&labels));
        }
        rendering.hooks.extend(labels);
        let mut code = plan.all().map(Hook::code).collect::<Vec<_>>().join("\n");
        let reads_template = code.contains(&copy);
        if reads_template {
            sight.check_out(&scratch.template())?;
        }
        let mut known = self.known_text(if shifted.is_empty() {
            &rendering.files
        } else {
            shifted
        });
        Execution {
            runner,
            moves: sight.moves(&scratch),
            plan: &plan,
            previous: &occasion.previous,
        }
        .run(rendering, &occasion.carried)?;
        if !occasion.previous.is_empty() {
            code.push_str(&foreign.shelf.scripts_named_in(&code)?);
            // A hook may have moved the template's own random values to another file.
            code.push_str(if shifted.is_empty() { "" } else { "\nrandom" });
            known.push_str(
                &foreign.shelf.texts(
                    &foreign
                        .shelf
                        .paths()
                        .filter(|_| reads_template)
                        .collect::<Vec<_>>(),
                )?,
            );
            chance::keep_from_hooks(&mut rendering.files, &occasion.previous, &code, &known);
        }
        Ok(())
    }
}

/// Two files with one path: Cookiecutter keeps the later, and Copier minds only if they differ and
/// are not both the answers file.
fn merge_duplicates(rendering: &mut Rendering, manifest: &Manifest) {
    rendering
        .files
        .sort_by(|left, right| left.path.cmp(&right.path));
    rendering.files.dedup_by(|later, earlier| {
        let differs = later.path == earlier.path && later.bytes != earlier.bytes;
        if differs
            && later.source.contains("answers_file")
            && earlier.source.contains("answers_file")
        {
            if later.source.matches('/').count() > earlier.source.matches('/').count() {
                std::mem::swap(later, earlier);
            }
            return true;
        } else if differs && matches!(manifest, Manifest::Cookiecutter(_)) {
            let message = format!(
                "{} both need the path `{}`; the second is kept",
                text::quoted([&earlier.source, &later.source]),
                later.path
            );
            rendering
                .warnings
                .push(Diagnostic::warning("tpl::render::collision", message));
            std::mem::swap(later, earlier);
            return true;
        }
        later.path == earlier.path && !differs
    });
}

struct Execution<'a> {
    runner: Runner<'a>,
    moves: [(PathBuf, PathBuf); 2],
    plan: &'a Plan,
    previous: &'a [File],
}

fn find<'a>(all: &'a [File], path: &str) -> Option<&'a File> {
    all.iter().find(|file| file.path == path)
}

/// Of a file's content; empty if there is no such file.
fn digest(file: Option<&File>) -> String {
    file.map_or_default(|file| files::sha256(&file.bytes)[..16].to_owned())
}

/// Each path at which two trees differ, with the digest of what the first has there.
fn changes(before: &[File], after: &[File]) -> BTreeMap<String, String> {
    let [before, after] = [before, after].map(|all| {
        all.iter()
            .map(|file| (&file.path, file))
            .collect::<BTreeMap<_, _>>()
    });
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let differs = |path: &&&String| {
        before.get(*path).map(|file| &file.bytes) != after.get(*path).map(|file| &file.bytes)
    };
    paths
        .into_iter()
        .filter(differs)
        .map(|path| ((*path).clone(), digest(before.get(path).copied())))
        .collect()
}

impl Execution<'_> {
    fn run(mut self, rendering: &mut Rendering, carried: &BTreeMap<String, String>) -> Result<()> {
        let (scratch, plan) = (self.runner.scratch, self.plan);
        let mut carried = carried.clone();
        let mut migrated = self.previous.to_vec();
        if !plan.on_previous.is_empty() {
            scratch.write(self.previous, &[])?;
            plan.on_previous
                .iter()
                .try_for_each(|hook| self.runner.run(hook, &scratch.project))?;
            migrated = scratch.read(self.previous, &self.moves)?.0;
            // What a migration adds stays; the rest is the new version's to say.
            let added = changes(self.previous, &migrated)
                .into_iter()
                .filter(|(_, before)| before.is_empty());
            carried.extend(added);
            let emptied = std::fs::remove_dir_all(&scratch.project)
                .and_then(|()| std::fs::create_dir(&scratch.project));
            emptied.or_diagnostic(SCRATCH, || "cannot clear the scratch folder")?;
        }
        plan.before
            .iter()
            .try_for_each(|hook| self.runner.run(hook, &scratch.project))?;
        scratch.write(&rendering.files, &rendering.folders)?;
        let rendered = rendering.files.clone();
        let mut restored = BTreeMap::new();
        // An update runs first what every rendering runs, and then its migrations.
        let cut = if self.previous.is_empty() {
            0
        } else {
            plan.after.iter().take_while(|hook| !hook.runs_once).count()
        };
        for (index, hook) in plan.after.iter().map(Some).chain([None]).enumerate() {
            if index == cut && !carried.is_empty() {
                restored = self.restore(&carried, &migrated, &rendered)?;
            }
            let Some(hook) = hook else { break };
            let before = hook
                .runs_once
                .then(|| scratch.read(&rendered, &self.moves))
                .transpose()?;
            self.runner.run(hook, &scratch.project)?;
            if let Some((before, _)) = before {
                for (path, digest) in changes(&before, &scratch.read(&rendered, &self.moves)?.0) {
                    restored.entry(path).or_insert(digest);
                }
            }
        }
        (rendering.files, rendering.folders) = scratch.read(&rendered, &self.moves)?;
        rendering.carried = restored;
        rendering.hook_output.push_str(&self.runner.output);
        Ok(())
    }

    /// Puts back what code that ran once did to each file that the template has not changed since.
    fn restore(
        &self,
        carried: &BTreeMap<String, String>,
        previous: &[File],
        rendered: &[File],
    ) -> Result<BTreeMap<String, String>> {
        let scratch = self.runner.scratch;
        let present = scratch.read(rendered, &self.moves)?.0;
        let mut holding = carried.clone();
        holding.retain(|path, before| digest(find(&present, path)) == *before);
        let kept: Vec<_> = previous
            .iter()
            .filter(|file| holding.contains_key(&file.path))
            .cloned()
            .collect();
        for file in present
            .iter()
            .filter(|file| holding.contains_key(&file.path))
        {
            let removed = std::fs::remove_file(scratch.project.join(&file.path));
            removed.or_diagnostic(SCRATCH, || format!("cannot remove `{}`", file.path))?;
        }
        scratch.write(&kept, &[]).map(|()| holding)
    }
}
