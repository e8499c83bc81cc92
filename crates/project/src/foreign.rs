//! What a project made from a Copier or Cookiecutter template has to remember.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jigworks_harness::files::{self, FileRef};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, text};
use jigworks_template::{
    Answers, Context, File, Inputs, Kind, Occasion, Pins, Rendering, Template, Value,
    read_copier_answers,
};
use serde::{Deserialize, Serialize};

use crate::taken::Taken;
use crate::{Made, Options, Origin, Project, Rendered, origin};

/// A project with more files than this is not searched whole for what hooks drew at random.
const MOST_READ: usize = 5000;

/// There is no seed for random values, since it would reveal them: they are read back from the last rendering.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Foreign {
    pub kind: Kind,
    pub clock: Option<String>,
    /// As it was at first, since a clone may have any name.
    pub folder_name: Option<String>,
    /// The template's address as the rendered files give it.
    pub address: Option<String>,
    /// Copier's name for the commit, which a later tag would change.
    pub described: Option<String>,
    pub is_cruft: bool,
    pub is_update: bool,
    pub carried: BTreeMap<String, String>,
    /// The path of Copier's answers file, and a digest of what it said.
    pub answers_file: Option<(String, String)>,
    /// The name that it was given in place of the template's own.
    pub chosen_answers_file: Option<String>,
    /// Answers to questions that are gone. Copier lets templates go on reading them.
    pub former: Answers,
    /// The project's absolute path at first, if a rendered file shows it.
    pub destination: Option<PathBuf>,
}

impl Foreign {
    /// For the same rendering again.
    pub(crate) fn occasion(&self, previous: Vec<File>) -> Result<Occasion> {
        Ok(Occasion {
            pins: self.clock.as_deref().map(Pins::at).transpose()?,
            folder_name: self.folder_name.clone(),
            address: self.address.clone(),
            described: self.described.clone(),
            answers_file: self.chosen_answers_file.clone(),
            is_cruft: self.is_cruft,
            destination: self.destination.clone(),
            previous: Arc::new(previous),
            carried: self.carried.clone(),
            ..Occasion::default()
        })
    }

    pub(crate) fn of(context: &Context, rendering: &Rendering, inputs: &Inputs) -> Option<Self> {
        let kind = Some(context.template().kind).filter(|kind| *kind != Kind::Native)?;
        let occasion = &inputs.occasion;
        let mut former = if kind == Kind::Copier {
            inputs.recorded.clone()
        } else {
            Answers::new()
        };
        former.retain(|name, _| {
            !context
                .template()
                .questions()
                .iter()
                .any(|question| question.name == *name)
        });
        let is_shown = |path: &PathBuf| {
            let above = path
                .parent()
                .map(Path::to_string_lossy)
                .filter(|above| above.len() > 1 && kind == Kind::Cookiecutter);
            above.is_some_and(|above| {
                rendering.files.iter().any(|file| {
                    str::from_utf8(&file.bytes).is_ok_and(|text| text.contains(&*above))
                })
            })
        };
        let file = rendering
            .answers_file
            .as_ref()
            .and_then(|path| rendering.get(path));
        let said = file.and_then(|file| {
            Some((
                &file.path,
                read_copier_answers(&file.path, &file.bytes).ok()?,
            ))
        });
        Some(Self {
            kind,
            clock: context.clock(),
            former,
            destination: occasion
                .destination
                .clone()
                .or(inputs.project.clone())
                .filter(is_shown),
            folder_name: occasion.folder_name.clone(),
            address: occasion.address.clone(),
            described: said.as_ref().and_then(|(_, said)| described(said)),
            chosen_answers_file: occasion.answers_file.clone(),
            is_cruft: occasion.is_cruft,
            is_update: occasion.update_from.is_some(),
            carried: rendering.carried.clone(),
            answers_file: said.map(|(path, said)| (path.clone(), origin::digest(&said))),
        })
    }
}

pub(crate) fn described(said: &Answers) -> Option<String> {
    said.get("_commit")
        .and_then(Value::as_str)
        .map(str::to_owned)
}

/// Without the entries that the tool keeps for itself.
pub(crate) fn public(said: Answers) -> Answers {
    said.into_iter()
        .filter(|(name, _)| !name.starts_with('_'))
        .collect()
}

impl Project<'_> {
    /// For the rendering that follows `base`, or for the first.
    pub(crate) fn occasion_after(
        &self,
        base: Option<&Rendered>,
        address: &str,
    ) -> Result<Occasion> {
        let Some((base, foreign)) =
            base.and_then(|base| Some((base, base.origin.foreign.as_ref()?)))
        else {
            let folder_name = self
                .location()
                .file_name()
                .map(|name| name.to_string_lossy().into_owned());
            return Ok(Occasion {
                folder_name,
                address: Some(address.to_owned()),
                ..Occasion::default()
            });
        };
        let occasion = foreign.occasion(self.stored_files(&base.tree, |_| true)?)?;
        Ok(Occasion {
            address: occasion
                .address
                .clone()
                .filter(|_| base.origin.source == self.source())
                .or_else(|| Some(address.to_owned())),
            described: None,
            update_from: base
                .origin
                .commit
                .as_ref()
                .or(base.origin.commit_name())
                .cloned(),
            ..occasion
        })
    }

    /// The file in which Copier keeps this template's answers, as the attachment records it.
    pub fn answers_file(&self) -> Option<String> {
        let origin = Origin::decode(&self.attachment.record.as_ref()?.inputs)?;
        Some(origin.foreign?.answers_file?.0)
    }

    /// Another name for Copier's answers file, if a template beside this one uses the usual.
    pub(crate) fn spare_answers_file(&self, template: &Template) -> Result<Option<String>> {
        let Some(usual) = template.usual_answers_file() else {
            return Ok(None);
        };
        let mut others = self.workspace.projects_in(&self.folder)?.into_iter();
        let is_used = others
            .any(|other| other.path != self.path && other.answers_file().as_ref() == Some(&usual));
        Ok(is_used.then(|| format!(".copier-answers.{}.yml", self.id)))
    }

    /// HEAD's files, for the random values of a rendering that is not here.
    pub(crate) fn committed_files(
        &self,
        rendered: impl FnOnce() -> Result<Vec<File>>,
    ) -> Result<Vec<File>> {
        let tree = self.part_of(&self.workspace.head_tree()?)?;
        if self.workspace.store.files(&tree)?.len() <= MOST_READ {
            return self.stored_files(&tree, |_| true);
        }
        let paths: BTreeSet<_> = rendered()?.into_iter().map(|file| file.path).collect();
        self.stored_files(&tree, |path| paths.contains(path))
    }

    pub(crate) fn stored_files(
        &self,
        tree: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<File>> {
        let store = &self.workspace.store;
        let items = store
            .files(tree)?
            .into_iter()
            .filter(|(path, _)| is_wanted(path));
        let items: Vec<_> = items
            .filter_map(|(path, item)| Some((path, item.mode()?, item.id)))
            .collect();
        let contents = items
            .iter()
            .map(|(.., id)| store.read(id).map(Arc::unwrap_or_clone))
            .collect::<Result<Vec<_>>>()?;
        Ok(items
            .into_iter()
            .zip(contents)
            .map(|((path, mode, _), bytes)| File::stored(path, mode, bytes))
            .collect())
    }

    /// A teammate may update with Copier itself. Its answers file then says what was taken, and the record is stale.
    pub(crate) fn after_copier(&self, taken: Taken, head_tree: &str) -> Result<Taken> {
        let Some((foreign, (path, digest))) = taken
            .origin
            .foreign
            .as_ref()
            .and_then(|foreign| Some((foreign, foreign.answers_file.as_ref()?)))
        else {
            return Ok(taken);
        };
        let bytes = self
            .workspace
            .store
            .file_at(head_tree, &format!("{}{path}", self.folder))?;
        let said = bytes
            .and_then(|bytes| read_copier_answers(path, &bytes).ok())
            .filter(|said| origin::digest(said) != *digest);
        let Some((said, reference)) =
            said.and_then(|said| described(&said).map(|name| (said, name)))
        else {
            return Ok(taken);
        };
        // Copier still had the answers that it then dropped from the file.
        let mut former = foreign.former.clone();
        former.extend(taken.origin.answers.clone().unwrap_or_default());
        former.retain(|name, _| !said.contains_key(name));
        let foreign = Foreign {
            former,
            described: Some(reference.clone()),
            address: said.get("_src_path").map(Value::to_string),
            answers_file: Some((path.clone(), origin::digest(&said))),
            ..foreign.clone()
        };
        let answers = public(said);
        let origin = Origin {
            reference,
            commit: None,
            dirty: false,
            digest: origin::digest(&answers),
            answers: Some(answers),
            foreign: Some(foreign),
            ..taken.origin.clone()
        };
        Ok(Taken {
            origin,
            tree: None,
            commit: None,
            recorded_answers: taken.origin.answers,
        })
    }

    /// The attachment's answers, with the changes that a teammate made through Copier.
    pub(crate) fn answers_after(&self, taken: Option<&Taken>) -> Answers {
        let mut answers = self.attachment.answers.clone();
        if let Some((recorded, now)) = taken.and_then(|taken| {
            taken
                .recorded_answers
                .as_ref()
                .zip(taken.origin.answers.as_ref())
        }) {
            answers.retain(|name, value| recorded.get(name) != Some(value));
            let unedited = now
                .iter()
                .filter(|(name, _)| self.attachment.answers.get(*name) == recorded.get(*name));
            answers.extend(unedited.map(|(name, value)| (name.clone(), value.clone())));
        }
        answers
    }

    /// With `--skip-hooks` after a rendering whose hooks ran, keeps what they did: leaving it out would undo it.
    pub(crate) fn keep_hook_work(
        &self,
        made: &mut Made,
        base: &Rendered,
        options: &Options,
    ) -> Result<()> {
        let store = &self.workspace.store;
        let before = self
            .render_again(
                &Origin {
                    ran_hooks: false,
                    ..base.origin.clone()
                },
                Some(&base.tree),
                options,
            )?
            .rendered
            .tree;
        let merged = store.merge(&before, [&base.tree, &made.rendered.tree], ["", ""])?;
        if !merged.is_clean {
            let message = format!(
                "the template changed {}, where its hooks had been at work",
                text::quoted(merged.conflicts())
            );
            return Err(Diagnostic::error("tpl::ops::hooks_needed", message)
                .with_help("let them run: pass --trust in place of --skip-hooks"));
        }
        made.rendered.tree = merged.tree;
        made.rendered.origin.ran_hooks = true;
        if let Some((new, old)) = made
            .rendered
            .origin
            .foreign
            .as_mut()
            .zip(base.origin.foreign.as_ref())
        {
            new.carried.clone_from(&old.carried);
        }
        Ok(())
    }

    /// Empty folders, and the files that the rendering's own `.gitignore` covers. Nothing is replaced.
    pub(crate) fn write_untracked(&self, rendering: &Rendering) -> Result<()> {
        let top = self.location();
        let is_free = |path: &str| {
            let folders = path
                .match_indices('/')
                .map(|(at, _)| top.join(&path[..at]).symlink_metadata());
            folders.flatten().all(|found| found.is_dir())
                && top.join(path).symlink_metadata().is_err()
        };
        let absent: Vec<FileRef<'_>> = rendering
            .ignored
            .iter()
            .filter(|file| is_free(&file.path))
            .map(File::as_ref)
            .collect();
        let mut folders = rendering.folders.iter().filter(|path| is_free(path));
        let written = files::write_tree(&top, &absent)
            .and_then(|()| folders.try_for_each(|path| std::fs::create_dir_all(top.join(path))));
        written.or_diagnostic(
            "tpl::ops::write_failed",
            || "cannot write the template's ignored files",
        )
    }

    /// An update writes no ignored file, so it names those of the template's own that the project lacks.
    pub(crate) fn warn_of_untracked(&self, rendering: &Rendering) {
        let absent = rendering.ignored.iter().filter(|file| {
            !file.hooked && self.location().join(&file.path).symlink_metadata().is_err()
        });
        let paths = text::quoted(absent.map(|file| &file.path));
        let warning = Diagnostic::warning(
            "tpl::ops::not_updated",
            format!("the template also gives {paths}, which its .gitignore keeps out of updates"),
        );
        self.workspace.warn(
            (!paths.is_empty())
                .then(|| warning.with_help("`git tpl render` writes a copy to take them from")),
        );
    }
}
