//! The front end for `template.toml`.

mod entries;
mod layers;
mod manifest;
mod order;
mod questions;

use std::sync::Arc;

use jigworks_git::Entry;
use jigworks_harness::{Diagnostic, Mode, Result, Severity, files};
use layers::Layer;
pub(crate) use layers::SUFFIX;
pub(crate) use manifest::TOP_LEVEL_KEYS;
pub use manifest::{MANIFEST, Manifest};
use minijinja::UndefinedBehavior;
pub(crate) use order::references;

use crate::jinja::{self, Engine, Names, Partials, Probes, Settings};
use crate::template::{Core, Strictness};
use crate::{Host, LENIENT_HINT, Reading, Request, Source, SourceFile, lint};

pub(crate) fn load(source: Source, request: &Request, host: &Arc<Host>) -> Result<Core> {
    let mut warnings = Vec::new();
    let layers = layers::chain(source, request, host, &mut warnings)?;
    let partials = Arc::new(layers::partials(&layers)?);
    let found = Arc::clone(&partials);
    let loader: Partials = Arc::new(move |name| found.get(name).cloned());
    let dialect = Arc::new(jinja::native::dialect());
    let settings = Settings {
        partials: Some(loader),
        probes: layers[0]
            .document
            .manifest
            .test
            .needs_coverage(request)
            .then(Arc::<Probes>::default),
        ..Settings::default()
    };
    let formulas = Engine::new(Arc::clone(&dialect), settings.clone());

    let mut always_true = Vec::new();
    let mut model = entries::merge(&layers, &formulas, &mut always_true)?;
    let declared = model
        .questions
        .iter()
        .map(|question| question.name.clone())
        .chain(model.computed.keys().cloned());
    let members = model.data.iter().map(|data| format!("data.{}", data.name));
    let members = members.chain(["template.name", "template.description"].map(String::from));
    let declared: std::collections::BTreeSet<_> = declared.chain(members).collect();
    let names = Arc::new(Names {
        declared,
        closed: vec!["data", "template"],
    });
    order::settle(&mut model, &formulas, &names)?;

    let leaf = &layers[0];
    let manifest = &leaf.document.manifest;
    let strictness = match manifest.strict {
        Some(false) => Strictness::Nothing,
        None => Strictness::Undeclared,
        Some(true) => Strictness::Undefined,
    };
    let enforced = if request.lenient {
        Strictness::Nothing
    } else {
        strictness
    };
    let undefined = if enforced == Strictness::Undefined {
        UndefinedBehavior::Strict
    } else {
        UndefinedBehavior::Lenient
    };
    let checked = (enforced != Strictness::Nothing).then(|| Arc::clone(&names));
    let probes = settings.probes.clone();
    let bodies = Engine::new(
        dialect,
        Settings {
            undefined,
            names: checked,
            ..settings
        },
    );
    check_root(&layers, &mut warnings)?;
    let reading = match request.reading {
        Reading::Manifest if !always_true.is_empty() => Reading::Text,
        reading => reading,
    };
    let mut core = Core {
        kind: crate::Kind::Native,
        foreign: None,
        name: manifest.name.clone(),
        description: manifest.description.clone(),
        root: leaf.root.clone(),
        test_settings: manifest.test.clone(),
        files: read_files(&layers, reading)?,
        partials: partials
            .iter()
            .map(|(name, partial)| (name.clone(), partial.clone()))
            .collect(),
        sources: layers.into_iter().map(|layer| layer.source).collect(),
        host: Arc::clone(host),
        model,
        names,
        strictness,
        formulas,
        bodies,
        probes,
        warnings,
    };
    judge_conditions(&mut core, always_true, request.lenient)?;
    Ok(core)
}

/// A `when` that is never false is an error, unless braces would change no file.
fn judge_conditions(
    core: &mut Core,
    always_true: Vec<(String, Diagnostic)>,
    is_lenient: bool,
) -> Result<()> {
    for (name, mut error) in always_true {
        if !is_lenient && !lint::is_read_only_under_its_condition(core, &name) {
            error.help.get_or_insert_default().push_str(LENIENT_HINT);
            return Err(error);
        }
        core.warnings.push(error.with_severity(Severity::Warning));
    }
    Ok(())
}

fn check_root(layers: &[Layer], warnings: &mut Vec<Diagnostic>) -> Result<()> {
    for layer in layers {
        for (path, _) in layer
            .source
            .tree
            .submodules()
            .iter()
            .filter(|(path, _)| layer.within_root(path).is_some())
        {
            let warning = Diagnostic::warning(
                "tpl::render::submodule",
                format!("the submodule `{path}` is not rendered"),
            );
            warnings.push(
                warning
                    .in_file(format!("{}{path}", layer.label))
                    .with_help("commit its files to the template itself"),
            );
        }
    }
    let [only] = layers else { return Ok(()) };
    if only.source.tree.under(&only.root).is_empty() {
        let folders = only
            .source
            .tree
            .entries()
            .iter()
            .filter_map(|entry| Some(entry.path.split_once('/')?.0));
        let message = format!(
            "the template has no files in `{}/` at {}",
            only.root, only.source.revision
        );
        return Err(only
            .document
            .error(
                "tpl::resolve::missing_root",
                &["root"],
                message,
                "put the files to render there, or set `root`",
            )
            .suggesting(&only.root, folders));
    }
    Ok(())
}

fn read_files(layers: &[Layer], reading: Reading) -> Result<Vec<SourceFile>> {
    if reading == Reading::Manifest {
        return Ok(Vec::new());
    }
    let outputs = layers::outputs(layers);
    let may_hold_jinja =
        |entry: &Entry| entry.path.ends_with(SUFFIX) && entry.mode != Mode::Symlink;
    let is_read = |entry: &Entry| reading == Reading::Everything || may_hold_jinja(entry);
    let mut contents = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        let entries = outputs
            .values()
            .filter(|(of, entry)| *of == index && is_read(entry));
        contents.push(
            layer
                .source
                .tree
                .read(&entries.map(|(_, entry)| *entry).collect::<Vec<_>>())?
                .into_iter(),
        );
    }
    let files = outputs.into_iter().map(|(name, (layer, entry))| {
        let bytes = if is_read(entry) {
            contents[layer].next().unwrap_or_default()
        } else {
            Vec::new()
        };
        SourceFile {
            path: format!("{}{}", layers[layer].label, entry.path).into(),
            target: None,
            name: name.strip_suffix(SUFFIX).unwrap_or(name).to_owned(),
            mode: entry.mode,
            is_templated: may_hold_jinja(entry) && !files::is_binary(&bytes),
            bytes: Arc::new(bytes),
            layer,
            templated_names: usize::MAX,
        }
    });
    Ok(files.collect())
}
