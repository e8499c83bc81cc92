//! A template and its chain of parents.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jigworks_git::{Entry, url};
use jigworks_harness::{Diagnostic, Mode, Result, text};

use super::manifest::{Document, Extends, MANIFEST};
use crate::host::HOW_TO_TRUST;
use crate::jinja::Partial;
use crate::{Consent, Host, Request, Source};

const MOST_ANCESTORS: usize = 8;
pub const SUFFIX: &str = ".jinja";

pub struct Layer {
    pub source: Source,
    pub document: Document,
    pub root: String,
    /// What its child leaves out.
    removed: Vec<String>,
    /// Goes before its paths in messages: empty for the template that was asked for.
    pub label: String,
}

/// The template that was asked for, then its ancestors, nearest first.
pub fn chain(
    source: Source,
    request: &Request,
    host: &Host,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Layer>> {
    let mut open =
        |source, label| Layer::open(source, label, request.lenient.then_some(&mut *warnings));
    let mut layers = vec![open(source, String::new())?];
    if let Some(root) = &request.root {
        layers[0].root = tidy(root);
    }
    while let Some((child, extends)) = layers
        .last()
        .and_then(|child| Some((child, child.document.manifest.extends.as_ref()?)))
    {
        let source = parent_of(child, extends, host)?;
        let error = |code, message: String, help| {
            Err(child
                .document
                .error(code, &["extends", "source"], message, help))
        };
        let is_same = |layer: &Layer| {
            let seen = &layer.source;
            let is_same_place = if seen.folder.is_some() {
                seen.folder == source.folder
            } else {
                seen.address == source.address
            };
            is_same_place && !seen.revision.dirty && seen.revision.commit == source.revision.commit
        };
        if layers.iter().any(is_same) {
            return error(
                "tpl::extends::cycle",
                "the template is its own ancestor".into(),
                "extend another template or revision",
            );
        } else if layers.len() > MOST_ANCESTORS {
            return error(
                "tpl::extends::depth",
                format!("the template has more than {MOST_ANCESTORS} ancestors"),
                "shorten the chain",
            );
        }
        if let Some(path) = extends
            .remove
            .iter()
            .find(|path| source.tree.get(path).is_none())
        {
            let message = format!("the parent has no file `{path}`");
            return Err(child
                .document
                .error(
                    "tpl::extends::remove_missing",
                    &["extends", "remove"],
                    message,
                    "give its path from the parent's top",
                )
                .suggesting(path, source.tree.entries().iter().map(|entry| &entry.path)));
        }
        let (removed, label) = (
            extends.remove.clone(),
            format!("{}@{}:", url::redacted(&extends.source), extends.rev),
        );
        layers.push(Layer {
            removed,
            ..open(source, label)?
        });
    }
    Ok(layers)
}

fn parent_of(child: &Layer, extends: &Extends, host: &Host) -> Result<Source> {
    let error = |code, key, message: String, help| {
        child.document.error(code, &["extends", key], message, help)
    };
    if [&extends.source, &extends.rev]
        .into_iter()
        .chain(&extends.remove)
        .any(|text| text.trim().is_empty())
    {
        return Err(error(
            "tpl::manifest::invalid_extends",
            "",
            "`[extends]` has a blank entry".into(),
            "fill in `source`, `rev` and each of `remove`",
        ));
    }
    let tag = format!("refs/tags/{}", extends.rev.trim_start_matches("refs/tags/"));
    let mut request = child.source.neighbour(&extends.source, &extends.rev);
    let shown = url::redacted(&request.source);
    match host.consent_to_template(&request.source, true)? {
        Consent::Allow => {}
        Consent::Skip => {
            return Err(error(
                "tpl::extends::untrusted",
                "source",
                format!("the parent {shown} is not trusted"),
                HOW_TO_TRUST,
            ));
        }
        Consent::Abort => return Err(Diagnostic::error("tpl::extends::cancelled", "cancelled")),
    }
    let (folder, repository) = Source::find(&request, host, Some(&extends.rev))?;
    let is_hex = extends.rev.len() >= 7 && extends.rev.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut commit = None;
    if let Some(repository) = &repository {
        commit = repository.commit(&tag)?;
        if commit.is_none() && is_hex {
            commit = repository
                .commit(&extends.rev)?
                .filter(|id| id.starts_with(&extends.rev.to_ascii_lowercase()));
        }
    }
    let Some(commit) = commit else {
        let message = format!("`{}` is neither a tag nor a commit of {shown}", extends.rev);
        return Err(error(
            "tpl::extends::unpinned",
            "rev",
            message,
            "name a tag or a commit: a branch could change under your users",
        ));
    };
    let revision = crate::Revision {
        reference: extends.rev.clone(),
        commit: Some(commit),
        dirty: false,
    };
    crate::Located {
        address: std::mem::take(&mut request.source),
        folder,
        repository,
        revision,
    }
    .list(&request.tests)
}

fn tidy(root: &str) -> String {
    root.split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect::<Vec<_>>()
        .join("/")
}

impl Layer {
    fn open(
        source: Source,
        label: String,
        leniently: Option<&mut Vec<Diagnostic>>,
    ) -> Result<Self> {
        let bytes = source
            .tree
            .read_path(MANIFEST)?
            .ok_or_else(|| missing(&source))?;
        let document = Document::parse(format!("{label}{MANIFEST}"), &bytes, leniently)?;
        let root = tidy(document.manifest.root.as_deref().unwrap_or("template"));
        Ok(Self {
            source,
            document,
            root,
            removed: Vec::new(),
            label,
        })
    }

    /// The path of a file below the root.
    pub fn within_root<'a>(&self, path: &'a str) -> Option<&'a str> {
        if self.root.is_empty() {
            Some(path)
        } else {
            path.strip_prefix(&self.root)?.strip_prefix('/')
        }
    }

    fn kept(&self) -> impl Iterator<Item = &Entry> {
        self.source
            .tree
            .entries()
            .iter()
            .filter(|entry| !self.removed.contains(&entry.path))
    }
}

fn missing(source: &Source) -> Diagnostic {
    let message = format!(
        "`{}` has no {MANIFEST}, copier.yml or cookiecutter.json at {}",
        url::redacted(&source.address),
        source.revision
    );
    let is_uncommitted = !source.revision.dirty
        && source
            .folder
            .as_ref()
            .is_some_and(|folder| folder.join(MANIFEST).exists());
    let help = if is_uncommitted {
        "commit it, or read the working tree with --dirty"
    } else {
        "name the folder that holds the manifest"
    };
    let names = source.tree.entries().iter().map(|entry| &entry.path);
    Diagnostic::error("tpl::manifest::missing", message)
        .with_help(help)
        .suggesting(MANIFEST, names)
}

/// Each file to render, by its path below its root, with its layer. The nearest layer wins.
pub fn outputs(layers: &[Layer]) -> BTreeMap<&str, (usize, &Entry)> {
    let files = layers.iter().enumerate().rev().flat_map(|(index, layer)| {
        layer
            .kept()
            .filter_map(move |entry| Some((layer.within_root(&entry.path)?, (index, entry))))
    });
    files.collect()
}

/// Each partial by its name: the nearest declaration, and the next as `parent:NAME`.
pub fn partials(layers: &[Layer]) -> Result<HashMap<String, Partial>> {
    let mut partials = HashMap::new();
    for layer in layers {
        let is_partial = |entry: &&Entry| {
            entry.path.ends_with(SUFFIX)
                && entry.mode != Mode::Symlink
                && layer.within_root(&entry.path).is_none()
        };
        let entries: Vec<_> = layer.kept().filter(is_partial).collect();
        for (entry, bytes) in entries.iter().zip(layer.source.tree.read(&entries)?) {
            let path = format!("{}{}", layer.label, entry.path);
            text::utf8("tpl::render::partial_not_utf8", &path, &bytes)?;
            let name = if partials.contains_key(&entry.path) {
                format!("parent:{}", entry.path)
            } else {
                entry.path.clone()
            };
            partials.entry(name).or_insert(Partial {
                path,
                text: Arc::new(bytes),
            });
        }
    }
    Ok(partials)
}
