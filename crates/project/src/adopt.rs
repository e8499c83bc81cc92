//! Attaching a template to a project that was made from it some other way. No file of the project changes.

use std::fs;
use std::sync::Arc;

use jigworks_git::url;
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, text};
use jigworks_template::{
    Answers, Kind, Occasion, Pins, Request, Template, Value, Version, read_copier_answers,
};
use serde::Deserialize;

use crate::{Init, Made, Options, Project, Settings, Workspace, foreign};

const RECORD: &str = "tpl::adopt::record";
const CRUFT: &str = ".cruft.json";

/// What is known of how a project was made.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// The other tool's file, from the project's folder.
    pub file: Option<String>,
    /// `source` is as it was written or typed.
    pub settings: Settings,
    pub revision: Option<String>,
    pub answers: Answers,
    /// The source as the other tool's files give it.
    pub(crate) address: Option<String>,
    pub(crate) chosen_answers_file: Option<String>,
    /// It is that of an attachment, which is replaced.
    pub(crate) is_attached: bool,
}

impl Provenance {
    /// As Copier has to be told with `--answers-file`, unless it is the one that it looks for.
    fn answers_file(&self) -> Option<&String> {
        let named = self
            .file
            .as_ref()
            .filter(|name| *name != ".copier-answers.yml" && !name.ends_with(CRUFT));
        named.or(self.chosen_answers_file.as_ref())
    }
}

pub struct Adopted<'w> {
    pub project: Project<'w>,
    pub made: Made,
    /// The rendered commit.
    pub commit: String,
    /// The rendered files that the project has edited or deleted.
    pub edited: Vec<String>,
}

#[derive(Deserialize)]
struct Cruft {
    template: String,
    commit: Option<String>,
    checkout: Option<String>,
    #[serde(default)]
    context: Value,
    directory: Option<String>,
    #[serde(default)]
    skip: Vec<String>,
}

impl Workspace {
    /// What Copier and cruft have recorded in the current folder, or in this one file.
    pub fn provenances(&self, only: Option<&str>) -> Result<Vec<Provenance>> {
        let top = self.path(&self.repository.prefix);
        let names = ["", ".copier/", ".config/"].into_iter().flat_map(|folder| {
            let entries = fs::read_dir(top.join(folder))
                .into_iter()
                .flatten()
                .flatten();
            entries.map(move |entry| format!("{folder}{}", entry.file_name().to_string_lossy()))
        });
        let is_record = |name: &String| {
            name == CRUFT
                || (name.contains("copier")
                    && name.contains("answers")
                    && matches!(name.rsplit('.').next(), Some("yml" | "yaml")))
        };
        let mut names: Vec<_> = only.map_or_else(
            || names.filter(is_record).collect(),
            |name| vec![name.trim_start_matches("./").to_owned()],
        );
        // The plainest name first: it becomes the project's first template.
        names.sort_by_key(|name| (name.len(), name.clone()));
        let read = |name: &String| {
            let bytes =
                fs::read(top.join(name)).or_diagnostic(RECORD, || format!("cannot read {name}"))?;
            let mut found = if name.ends_with(CRUFT) {
                self.read_cruft(name, &bytes)
            } else {
                read_copier(name, &bytes)
            }?;
            let source = &mut found.settings.source;
            found.address = Some(source.clone());
            if let Some(address) = source.strip_prefix("git+") {
                *source = address.to_owned();
            } else if !url::is_url(source) {
                // Copier keeps a path as it was typed, which was often in a folder above.
                let most = self.repository.prefix.matches('/').count() + 1;
                let mut ups = (0..=most).map(|count| "../".repeat(count));
                let up = ups.find(|up| top.join(up).join(&*source).exists());
                source.insert_str(0, &up.unwrap_or_default());
            }
            Ok(Provenance {
                file: Some(name.clone()),
                ..found
            })
        };
        names.iter().map(read).collect()
    }

    fn read_cruft(&self, name: &str, bytes: &[u8]) -> Result<Provenance> {
        let cruft: Cruft = text::parse_json(RECORD, name, &text::decode(RECORD, name, bytes)?)?;
        let project =
            fs::read(self.path(&self.repository.prefix).join("pyproject.toml")).unwrap_or_default();
        let project: Value = text::parse_toml(
            RECORD,
            "pyproject.toml",
            &text::decode(RECORD, "pyproject.toml", &project)?,
        )?;
        let more = ["tool", "cruft", "skip"]
            .into_iter()
            .try_fold(&project, Value::get)
            .and_then(Value::as_array)
            .unwrap_or_default();
        let answers = match cruft.context.get("cookiecutter") {
            Some(Value::Table(table)) => foreign::public(table.clone().into_iter().collect()),
            _ => Answers::new(),
        };
        let settings = Settings {
            source: cruft.template,
            reference: cruft.checkout,
            root: cruft.directory,
            kind: Some(Kind::Cookiecutter),
            skip: cruft
                .skip
                .into_iter()
                .chain(more.iter().map(Value::to_string))
                .collect(),
            id: None,
        };
        Ok(Provenance {
            settings,
            revision: cruft.commit,
            answers,
            ..Provenance::default()
        })
    }

    /// The options' version is the one that the project last took.
    pub fn adopt(
        &self,
        provenance: &Provenance,
        options: &Options,
        init: &Init,
    ) -> Result<Adopted<'_>> {
        let version = match (&options.version, &provenance.revision) {
            (Version::Default, Some(revision)) => Version::Named(revision.clone()),
            (Version::Default, None) if provenance.file.is_some() => {
                return Err(
                    Diagnostic::error(RECORD, "the template's commit is not recorded")
                        .in_file(provenance.file.clone().unwrap_or_default())
                        .with_help("name the revision that the project last took with --ref"),
                );
            }
            (version, _) => version.clone(),
        };
        let settings = Settings {
            kind: init.kind.or(provenance.settings.kind),
            ..provenance.settings.clone()
        };
        let request = Request {
            base: self.path(&self.repository.prefix),
            ..options.request(&settings, version)
        };
        let template = Template::load(&request, &options.host)?;
        if request.version == Version::Default {
            let message = format!(
                "with no --ref, the project counts as having taken all of {}",
                template.source().revision
            );
            let help = "if it was made from an older revision, undo this commit and name that one";
            self.warn([Diagnostic::warning("tpl::adopt::no_revision", message).with_help(help)]);
        }
        let init = Init {
            force: init.force || provenance.is_attached,
            id: init.id.clone().or(settings.id.clone()),
            ..init.clone()
        };
        let mut project = self.attach(&template, settings, &init)?;
        project.attachment = project.attachment.with_answers(&provenance.answers, &[])?;
        self.check_idle(&project.path)?;
        let mut state = project.state_with(None, Some(self.remote()))?;
        if state.head.is_none() {
            return Err(Diagnostic::error(
                "tpl::adopt::no_commit",
                "the project has no commit yet",
            )
            .with_help("commit its files, then adopt it"));
        }
        let occasion = project.occasion_of_adoption(provenance, &template, options)?;
        let made = project.make_from(&template, &project.inputs(None, occasion, options), None)?;
        project.attachment = project
            .attachment
            .with_answers(&made.context.recorded(), &made.rendering.composed)?;
        project.append(&mut state.chain, &template.name, made.rendered.clone())?;
        let commit = state.chain.tip_id().unwrap_or_default().to_owned();
        let recorded = project
            .attachment
            .with_record(Some((&made.rendered.tree, &made.rendered.origin)))?;
        let message = format!(
            "chore(tpl): adopt the {} template\n\n{}\n",
            template.name,
            project.taken_trailer(&made.rendered.tree)
        );
        let mut taking = project.attachment_taking(&state, &recorded, message)?;
        taking.parents.push(commit.clone());
        project.move_ref(state.local.as_deref(), &state.chain)?;
        self.take(&taking, true)?;
        let edited = project
            .edited_files(&made.rendered.tree)?
            .into_iter()
            .map(|(path, _)| path)
            .collect();
        Ok(Adopted {
            project,
            made,
            commit,
            edited,
        })
    }
}

impl Project<'_> {
    /// For a branch whose record of what it took is lost.
    pub fn provenance(&self) -> Provenance {
        let settings = Settings {
            id: Some(self.id.clone()),
            ..self.attachment.settings.clone()
        };
        Provenance {
            settings,
            answers: self.attachment.answers.clone(),
            chosen_answers_file: self.answers_file(),
            is_attached: true,
            ..Provenance::default()
        }
    }

    /// As near as can be to the first rendering: at the time of the project's commit, with its random values.
    fn occasion_of_adoption(
        &self,
        provenance: &Provenance,
        template: &Template,
        options: &Options,
    ) -> Result<Occasion> {
        if template.kind == Kind::Native {
            return Ok(Occasion::default());
        }
        let file = format!(
            "./{}{}",
            self.folder,
            provenance.file.as_deref().unwrap_or_default()
        );
        let first = [
            "log",
            "-1",
            "--no-show-signature",
            "--format=%aI",
            "--diff-filter=A",
            "--",
            &file,
        ];
        let time = self.workspace.repository.git(first).run()?.text();
        let is_pinned = std::env::var_os("SOURCE_DATE_EPOCH").is_some();
        let occasion = Occasion {
            pins: Pins::at(&time).ok().filter(|_| !is_pinned),
            described: provenance
                .revision
                .clone()
                .filter(|_| template.kind == Kind::Copier && options.version == Version::Default),
            answers_file: provenance.answers_file().cloned(),
            is_cruft: provenance
                .file
                .as_ref()
                .is_some_and(|name| name.ends_with(CRUFT)),
            ..self.occasion_after(None, provenance.address.as_deref().unwrap_or(self.source()))?
        };
        let unattended = jigworks_template::Inputs {
            interactive: false,
            ..self.inputs(None, occasion.clone(), options)
        };
        let previous =
            self.committed_files(|| template.answer(&unattended)?.render_only(&|_| true))?;
        Ok(Occasion {
            previous: Arc::new(previous),
            ..occasion
        })
    }
}

fn read_copier(name: &str, bytes: &[u8]) -> Result<Provenance> {
    let said = read_copier_answers(name, bytes)?;
    let source = said.get("_src_path").map(Value::to_string);
    let source = source.ok_or_else(|| {
        Diagnostic::error(RECORD, "there is no `_src_path`")
            .in_file(name)
            .with_help("add the template's address under that key")
    })?;
    let settings = Settings {
        source,
        kind: Some(Kind::Copier),
        ..Settings::default()
    };
    Ok(Provenance {
        settings,
        revision: foreign::described(&said),
        answers: foreign::public(said),
        ..Provenance::default()
    })
}
