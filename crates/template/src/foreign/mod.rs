//! What the front ends for Copier and Cookiecutter share.

mod asking;
mod chance;
mod dialect;
mod hooks;
mod original;
mod rendering;
mod scratch;
mod shelf;
mod sight;
mod submodules;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use jigworks_harness::{Diagnostic, Location, Result, text};
use minijinja::UndefinedBehavior;

use crate::jinja::{Engine, Facts, Names, Partial, Partials, Probes, Settings};
use crate::model::Model;
use crate::template::{Core, Strictness};
use crate::{
    File, Formula, Host, Kind, Pins, Reading, Request, Source, SourceFile, TestSettings, Value,
    cookiecutter, copier,
};
pub(crate) use dialect::Options;
pub use hooks::Hooks;
pub(crate) use hooks::{Action, Hook, Runner};
pub(crate) use original::refusal;
pub(crate) use rendering::Plan;
pub(crate) use scratch::Scratch;
pub(crate) use shelf::Shelf;
pub(crate) use sight::{Session, Sight, from_python, placed, to_python};

/// What a Copier or Cookiecutter rendering depends on, besides the answers.
#[derive(Clone, Debug, Default)]
pub struct Occasion {
    /// `None` takes the present, or under test a fixed time.
    pub pins: Option<Pins>,
    /// The project's folder.
    pub destination: Option<PathBuf>,
    /// Stands in for that folder's name.
    pub folder_name: Option<String>,
    /// Stands in for the template's address.
    pub address: Option<String>,
    /// Stands in for Copier's `_commit`.
    pub described: Option<String>,
    /// As Copier's `--answers-file`.
    pub answers_file: Option<String>,
    /// Gives Cookiecutter the context that cruft gives it.
    pub is_cruft: bool,
    /// For an update, the template's commit before it.
    pub update_from: Option<String>,
    /// The last rendering, from which random values are kept.
    pub previous: Arc<Vec<File>>,
    /// The last rendering's [`crate::Rendering::carried`].
    pub carried: BTreeMap<String, String>,
    /// The names of the given answers in the order in which they came, which Copier keeps.
    pub order: Vec<String>,
}

pub(crate) enum Manifest {
    Copier(copier::Manifest),
    Cookiecutter(cookiecutter::Manifest),
}

/// The part of a loaded template that only these two kinds have.
pub(crate) struct Foreign {
    pub manifest: Manifest,
    pub shelf: Arc<Shelf>,
    pub options: Options,
    pub hooks: Hooks,
    /// Whether its code may run.
    pub is_trusted: bool,
    /// Nothing may depend on the time, the commit or where things are.
    pub is_under_test: bool,
    /// The revision, if one was asked for by name.
    pub named_revision: Option<String>,
    /// From the user's settings for the original tool.
    pub user_defaults: Value,
}

impl Foreign {
    pub fn needs_original(&self) -> bool {
        !self.options.python_extensions.is_empty()
    }

    /// Whether the answers choose which folder is rendered.
    pub fn has_varying_root(&self) -> bool {
        matches!(&self.manifest, Manifest::Copier(manifest) if manifest.has_varying_root())
    }

    /// Whether a value can be given for this name, although it is no question.
    pub fn has_private(&self, name: &str) -> bool {
        matches!(&self.manifest, Manifest::Cookiecutter(manifest) if manifest.has_private(name))
    }

    pub fn has_hooks(&self, is_update: bool) -> bool {
        match &self.manifest {
            Manifest::Copier(manifest) => manifest.has_tasks(is_update),
            Manifest::Cookiecutter(manifest) => manifest.has_hooks(),
        }
    }
}

/// A template on its way to being loaded.
pub(crate) struct Loading<'a> {
    pub source: Source,
    pub request: &'a Request,
    pub host: &'a Arc<Host>,
    pub shelf: Arc<Shelf>,
    pub warnings: Vec<Diagnostic>,
}

/// What a front end makes of its manifest.
pub(crate) struct Parts {
    pub manifest: Manifest,
    pub engines: Engines,
    pub model: Model,
    pub names: Names,
    pub root: String,
    pub files: Vec<SourceFile>,
}

pub(crate) struct Engines {
    pub formulas: Engine,
    pub options: Options,
    bodies: Engine,
    loader: Partials,
    test_settings: TestSettings,
    probes: Option<Arc<Probes>>,
}

impl Engines {
    /// A value of the manifest. An extension may add tags, which only the original tool can read.
    pub fn formula(&self, written: Value, place: Location) -> Result<Formula> {
        match Formula::with_text(&self.formulas, written.clone(), place.clone()) {
            Err(_) if !self.options.python_extensions.is_empty() => Ok(Formula {
                written,
                place,
                program: None,
            }),
            result => result,
        }
    }
}

impl Loading<'_> {
    pub fn is_trusted(&self) -> bool {
        self.request.hooks == Hooks::Run
            || self
                .host
                .trusts(&self.source.address, self.source.folder.as_deref())
    }

    /// `folders` are where included files are looked for, and `test` is the manifest's `_test`.
    pub fn engines(
        &self,
        options: Options,
        folders: Vec<String>,
        test: Option<(Value, Location)>,
    ) -> Result<Engines> {
        let test_settings = match test {
            Some((value, place)) => {
                serde_json::from_value(serde_json::json!(value)).map_err(|error| {
                    text::schema_error("tpl::manifest::parse", &format!("in `_test`: {error}"))
                        .located(place)
                })?
            }
            None => TestSettings::default(),
        };
        let files = Arc::clone(&self.shelf);
        let loader: Partials = Arc::new(move |name| {
            let names: Vec<_> = name
                .split('/')
                .filter(|part| !matches!(*part, "" | "."))
                .collect();
            let mut paths = folders
                .iter()
                .filter(|_| !names.contains(&".."))
                .map(|folder| join(folder, &names.join("/")));
            paths.find_map(|path| {
                Some(Partial {
                    text: files.read_path(&path).ok()??,
                    path,
                })
            })
        });
        let is_covered =
            test_settings.needs_coverage(self.request) && options.python_extensions.is_empty();
        let settings = Settings {
            undefined: options.undefined,
            partials: Some(Arc::clone(&loader)),
            probes: is_covered.then(Arc::default),
            names: None,
        };
        let dialect = Arc::new(options.dialect());
        Ok(Engines {
            formulas: Engine::new(Arc::clone(&dialect), settings.clone()),
            probes: settings.probes.clone(),
            bodies: Engine::new(dialect, settings),
            options,
            loader,
            test_settings,
        })
    }

    fn finish(self, kind: Kind, parts: Parts, user_defaults: Value) -> Core {
        let Parts {
            manifest,
            engines,
            model,
            names,
            root,
            mut files,
        } = parts;
        // A file may change what later ones see, so they come in Cookiecutter's order: each folder's own first.
        files.sort_by_cached_key(|file| {
            let (folder, name) = file.name.rsplit_once('/').unwrap_or(("", &file.name));
            (folder.replace('/', "\0"), name.to_owned())
        });
        let wants_partials = self.request.reading == Reading::Text || engines.probes.is_some();
        let place = self
            .source
            .folder
            .as_deref()
            .map(jigworks_harness::platform::slashed);
        let address = place
            .as_deref()
            .unwrap_or(&self.source.address)
            .trim_end_matches('/');
        let foreign = Foreign {
            is_trusted: self.is_trusted(),
            hooks: self.request.hooks,
            is_under_test: self.request.testing,
            named_revision: match &self.request.version {
                crate::Version::Named(name) if !self.request.testing => Some(name.clone()),
                _ => None,
            },
            user_defaults,
            shelf: self.shelf,
            manifest,
            options: engines.options.clone(),
        };
        Core {
            kind,
            name: address
                .rsplit(['/', ':'])
                .next()
                .unwrap_or_default()
                .trim_end_matches(".git")
                .to_owned(),
            description: None,
            root,
            partials: if wants_partials {
                named_partials(&files, &engines)
            } else {
                BTreeMap::new()
            },
            strictness: if engines.options.undefined == UndefinedBehavior::Strict {
                Strictness::Undefined
            } else {
                Strictness::Nothing
            },
            test_settings: engines.test_settings,
            warnings: self.warnings,
            sources: vec![self.source],
            host: Arc::clone(self.host),
            model,
            names: Arc::new(names),
            files,
            formulas: engines.formulas,
            bodies: engines.bodies,
            probes: engines.probes,
            foreign: Some(foreign),
        }
    }
}

pub(crate) fn load(
    kind: Kind,
    source: Source,
    request: &Request,
    host: &Arc<Host>,
) -> Result<Core> {
    let shelf = Arc::new(Shelf::new(&source, &request.tests)?);
    let mut loading = Loading {
        source,
        request,
        host,
        shelf,
        warnings: Vec::new(),
    };
    let parts = if kind == Kind::Copier {
        copier::load(&mut loading)
    } else {
        cookiecutter::load(&mut loading)
    }?;
    let is_personal = !request.testing && request.reading == Reading::Everything;
    let user_defaults = is_personal
        .then(|| host.user.defaults_for(kind))
        .transpose()?;
    Ok(loading.finish(kind, parts, user_defaults.unwrap_or_default()))
}

/// The files that others name in an `include`, `import` or `extends`, at any depth.
fn named_partials(files: &[SourceFile], engines: &Engines) -> BTreeMap<String, Partial> {
    let dialect = engines.bodies.dialect();
    let mut pending: Vec<_> = files
        .iter()
        .filter(|file| file.is_templated)
        .map(|file| Arc::clone(&file.bytes))
        .collect();
    let (mut found, mut seen) = (BTreeMap::new(), BTreeSet::new());
    while let Some(bytes) = pending.pop() {
        let source = String::from_utf8_lossy(&bytes);
        let is_relevant = ["include", "import", "extends"]
            .iter()
            .any(|word| source.contains(word));
        let Some(Ok(text)) = is_relevant.then(|| dialect.readable(&source)) else {
            continue;
        };
        let names =
            Facts::of(&text, dialect, |error, _| error).map_or_default(|facts| facts.partials);
        for (name, _) in names {
            if let Some(partial) = seen
                .insert(name.clone())
                .then(|| (engines.loader)(&name))
                .flatten()
            {
                pending.push(Arc::clone(&partial.text));
                found.insert(name, partial);
            }
        }
    }
    found
}

/// A path below a folder, where the empty folder is the top.
pub(crate) fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() {
        path.to_owned()
    } else {
        format!("{folder}/{path}")
    }
}

/// A folder as a manifest or a flag spells it, as a path from the top.
pub(crate) fn folder_path(written: &str) -> String {
    let names: Vec<_> = written
        .split(['/', '\\'])
        .filter(|name| !matches!(*name, "" | "."))
        .collect();
    names.join("/")
}

/// The items of a setting that is a list.
pub(crate) fn strings(value: Option<&Value>) -> Vec<String> {
    let items = value
        .filter(|value| value.is_true())
        .map_or(&[][..], |value| {
            value.as_array().unwrap_or(std::slice::from_ref(value))
        });
    items.iter().map(Value::to_string).collect()
}
