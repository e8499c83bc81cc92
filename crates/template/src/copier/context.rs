//! The names that Copier gives a template, besides the answers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, platform};
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State};

use super::Manifest;
use super::document::answers_in_order;
use crate::foreign::{self, Hooks, Sight, to_python};
use crate::python::object::{self, dict, list};
use crate::{Question, Value, jinja};

type Python = minijinja::Value;

/// What `UNSET` prints, which makes a default count as absent.
pub(super) const UNSET: &str = "\0UNSET\0";
const ANSWERS: &str = "_copier_answers";
const CONFIGURATION: &str = "_copier_conf";

pub(super) const NAMES: [&str; 10] = [
    ANSWERS,
    CONFIGURATION,
    "_folder_name",
    "_copier_python",
    "_copier_phase",
    "_copier_operation",
    "_commit",
    "_src_path",
    "_external_data",
    "UNSET",
];

pub(super) fn operation(sight: &Sight<'_>) -> &'static str {
    if sight.occasion().update_from.is_some() {
        "update"
    } else {
        "copy"
    }
}

pub(super) fn configure(sight: &Sight<'_>, key: &str, value: Python) {
    object::insert(&sight.get(CONFIGURATION).unwrap_or_default(), key, value);
}

pub(super) fn path(path: impl Into<PathBuf>) -> Python {
    Python::from_object(PurePath(path.into()))
}

pub(crate) fn settle(sight: &Sight<'_>, question: &Question, value: Python, is_skipped: bool) {
    let answers = sight.get(ANSWERS).unwrap_or_default();
    if !is_skipped && !question.secret {
        object::insert(&answers, &question.name, value.clone());
    }
    sight.set(&question.name, value);
}

/// Takes back what the project recorded for a question that no longer applies.
pub(crate) fn forget(sight: &Sight<'_>, name: &str) {
    object::remove(&sight.get(ANSWERS).unwrap_or_default(), name);
    if !sight.session.inputs.gives(name) {
        sight.unset(name);
    }
}

impl Manifest {
    pub fn usual_answers_file(&self) -> String {
        let written = self.document.text("_answers_file");
        written.unwrap_or_else(|| ".copier-answers.yml".to_owned())
    }

    pub(super) fn answers_file(&self, sight: &Sight<'_>) -> Result<String> {
        let chosen = sight.occasion().answers_file.clone();
        let written = chosen.unwrap_or_else(|| self.usual_answers_file());
        Ok(foreign::folder_path(
            &sight.text(&written, &self.document.place("_answers_file"))?,
        ))
    }

    pub fn prepare(&self, sight: &Sight<'_>) {
        if sight.get(CONFIGURATION).is_none() {
            self.begin(sight);
        }
        // Both may be named after answers that are still to come.
        configure(
            sight,
            "answers_file",
            path(self.answers_file(sight).unwrap_or_default()),
        );
        if let Some(Value::Table(files)) = self.document.setting("_external_data") {
            let place = self.document.place("_external_data");
            let data = files.iter().map(|(name, file)| {
                let read = sight
                    .text(&file.to_string(), &place)
                    .and_then(|file| external_data(sight, &file));
                (
                    name.as_str(),
                    read.unwrap_or_else(|error| {
                        jinja::failure(error.located(place.clone())).into()
                    }),
                )
            });
            sight.set("_external_data", dict(data));
        }
    }

    fn begin(&self, sight: &Sight<'_>) {
        let (inputs, occasion) = (&sight.session.inputs, sight.occasion());
        let typed = inputs
            .typed
            .iter()
            .map(|(name, text)| (name, Python::from(text)));
        let mut data: indexmap::IndexMap<_, _> = inputs
            .supplied
            .iter()
            .map(|(name, value)| (name, to_python(value)))
            .chain(typed)
            .collect();
        data.sort_by_cached_key(|name, _| {
            occasion
                .order
                .iter()
                .position(|other| other == *name)
                .unwrap_or(usize::MAX)
        });
        let described = occasion.described.clone().or(self.described.clone());
        let origin = described
            .map(|commit| ("_commit", commit.into()))
            .into_iter()
            .chain([("_src_path", sight.address().into())]);
        let origin: Vec<(&str, Python)> = origin.collect();
        for (name, value) in &origin {
            sight.set(name, value);
        }
        inputs
            .recorded
            .iter()
            .for_each(|(name, value)| sight.set(name, to_python(value)));
        data.iter().for_each(|(name, value)| sight.set(name, value));
        // The answers keep the order of the project's own file, and then that in which they were given.
        let file = self.answers_file(sight).unwrap_or_default();
        let earlier = occasion
            .previous
            .iter()
            .find(|old| old.path == file)
            .and_then(|old| answers_in_order(&file, &old.bytes).ok())
            .unwrap_or_default();
        let is_recorded = |name: &&String| {
            sight
                .template()
                .questions()
                .iter()
                .any(|question| question.name == **name && !question.secret)
        };
        let early = earlier
            .keys()
            .chain(data.keys().copied())
            .filter(is_recorded)
            .filter_map(|name| Some((name.as_str(), sight.get(name)?)));
        sight.set(ANSWERS, dict(origin.into_iter().chain(early)));
        sight.set(CONFIGURATION, configuration(sight, dict(data)));
        sight.set("_folder_name", sight.folder_name());
        sight.set("_copier_python", "python3");
        sight.set("_copier_phase", "prompt");
        sight.set("_external_data", dict::<Python>([]));
        sight.set("UNSET", UNSET);
    }
}

fn configuration(sight: &Sight<'_>, data: Python) -> Python {
    let (source, foreign) = (sight.template().source(), sight.foreign);
    let folder = source.folder.clone().filter(|_| !foreign.is_under_test);
    let is_update = sight.occasion().update_from.is_some();
    let commit = if foreign.is_under_test {
        Some("0".repeat(40))
    } else {
        source.revision.commit.clone()
    };
    dict([
        (
            "src_path",
            path(folder.unwrap_or_else(|| sight.address().into())),
        ),
        ("dst_path", path(sight.destination())),
        ("answers_file", ().into()),
        ("vcs_ref", foreign.named_revision.clone().into()),
        ("vcs_ref_hash", commit.into()),
        ("data", data),
        ("exclude", list::<Python>([])),
        ("use_prereleases", false.into()),
        ("skip_if_exists", list::<Python>([])),
        ("cleanup_on_error", true.into()),
        ("defaults", (!sight.session.inputs.interactive).into()),
        ("user_defaults", dict::<Python>([])),
        ("overwrite", is_update.into()),
        ("pretend", false.into()),
        ("quiet", false.into()),
        ("conflict", "inline".into()),
        ("context_lines", 3.into()),
        ("unsafe", foreign.is_trusted.into()),
        ("skip_answered", false.into()),
        ("skip_tasks", (foreign.hooks == Hooks::Skip).into()),
        ("sep", std::path::MAIN_SEPARATOR_STR.into()),
        ("os", std::env::consts::OS.into()),
    ])
}

/// A YAML file of the project. An absent one is empty.
fn external_data(sight: &Sight<'_>, file: &str) -> Result<Python> {
    let top = platform::canonical(&sight.destination())
        .ok()
        .filter(|_| !sight.foreign.is_under_test);
    let Some((real, top)) = top.and_then(|top| {
        Some((
            platform::canonical(&top.join(file))
                .ok()
                .filter(|real| real.is_file())?,
            top,
        ))
    }) else {
        return Ok(dict::<Python>([]));
    };
    if !real.starts_with(top) && !sight.foreign.is_trusted {
        let error = Diagnostic::error(
            "tpl::data::escapes_root",
            format!("the external data `{file}` is outside the project"),
        );
        return Err(error.with_help(crate::host::HOW_TO_TRUST));
    }
    let bytes =
        std::fs::read(real).or_diagnostic("tpl::data::load", || format!("cannot read `{file}`"))?;
    Ok(to_python(&Value::Table(answers_in_order(file, &bytes)?)))
}

/// The part of Python's `Path` that templates use.
#[derive(Debug)]
struct PurePath(PathBuf);

impl Object for PurePath {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Python) -> Option<Python> {
        let text = |part: Option<&std::ffi::OsStr>| {
            Python::from(part.unwrap_or_default().to_string_lossy())
        };
        Some(match key.as_str()? {
            "name" => text(self.0.file_name()),
            "stem" => text(self.0.file_stem()),
            "suffix" => self
                .0
                .extension()
                .map_or_default(|extension| format!(".{}", extension.display()))
                .into(),
            "parent" => path(
                self.0
                    .parent()
                    .filter(|parent| *parent != Path::new(""))
                    .unwrap_or(Path::new(".")),
            ),
            "parts" => object::tuple(self.0.iter().map(|part| text(Some(part)))),
            _ => return None,
        })
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        name: &str,
        arguments: &[Python],
    ) -> Result<Python, Error> {
        match name {
            "as_posix" => Ok(platform::slashed(&self.0).into()),
            "is_absolute" => Ok(self.0.is_absolute().into()),
            "absolute" | "resolve" => Ok(path(
                std::path::absolute(&self.0).unwrap_or_else(|_| self.0.clone()),
            )),
            "joinpath" => Ok(path(
                arguments
                    .iter()
                    .fold(self.0.clone(), |whole, part| whole.join(part.to_string())),
            )),
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn render(self: &Arc<Self>, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}", self.0.components().as_path().display())
    }
}
