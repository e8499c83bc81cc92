//! The front end for `copier.yml`.

mod answers;
mod context;
mod document;
mod patterns;
mod tasks;
mod version;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jigworks_harness::{Diagnostic, Mode, Result};

use crate::foreign::{self, Engines, Loading, Options, Parts, Shelf, Sight};
use crate::jinja::{self, Names, Shape};
use crate::model::Model;
use crate::walk::Layout;
use crate::{Kind, Message, Reading, Rendering, SourceFile, Value};
pub(crate) use answers::Rules;
pub(crate) use context::{forget, settle};
use document::Document;
pub use document::read_copier_answers;
pub(crate) use patterns::Patterns;
pub(crate) use version::highest_tag;

const DEFAULT_EXCLUSIONS: [&str; 8] = [
    "copier.yaml",
    "copier.yml",
    "~*",
    "*.py[co]",
    "__pycache__",
    ".git",
    ".DS_Store",
    ".svn",
];

pub(crate) struct Manifest {
    document: Document,
    pub rules: HashMap<String, Rules>,
    /// The folder to render, if the answers choose it.
    varying_root: Option<String>,
    exclusions: Vec<String>,
    /// The same, if they hold no Jinja.
    fixed_exclusions: Option<Arc<Patterns>>,
    /// What `git describe` says of the commit.
    described: Option<String>,
}

pub(crate) fn load(loading: &mut Loading<'_>) -> Result<Parts> {
    if !loading.source.tree.submodules().is_empty() {
        loading.shelf = Arc::new(Shelf::with_submodules(&loading.source, loading.host)?);
    }
    let loading = &*loading;
    let is_described = loading.request.reading == Reading::Everything && !loading.request.testing;
    let describing = || {
        is_described
            .then(|| version::of_source(&loading.source))
            .transpose()
    };
    let (parts, described) = rayon::join(|| read(loading), describing);
    let mut parts = parts?;
    if let foreign::Manifest::Copier(manifest) = &mut parts.manifest {
        manifest.described = described?.unwrap_or_else(|| Some("HEAD".to_owned()));
    }
    Ok(parts)
}

fn read(loading: &Loading<'_>) -> Result<Parts> {
    let document = Document::read(&loading.shelf)?;
    version::check_minimum(&document)?;
    let declared: BTreeSet<_> = document
        .questions()
        .map(|(name, _)| name)
        .chain(context::NAMES)
        .map(str::to_owned)
        .collect();
    let mut options = Options::new(
        Kind::Copier,
        &document.strings("_jinja_extensions"),
        declared.iter().cloned().collect(),
    );
    options.configure(
        document.setting("_envops").as_ref(),
        &document.place("_envops"),
    )?;
    let test = document
        .setting("_test")
        .map(|value| (value, document.place("_test")));
    let engines = loading.engines(options, vec![String::new()], test)?;
    let (mut model, mut rules) = (Model::default(), HashMap::new());
    for (name, written) in document.questions() {
        let (question, own) = Rules::question(&document, name, written, &engines)?;
        model.order.push(name.to_owned());
        model.questions.push(question);
        rules.insert(name.to_owned(), own);
    }
    let is_plain = |text: &str| engines.options.syntax.is_plain(text);
    let root = loading
        .request
        .root
        .clone()
        .or(document.text("_subdirectory"))
        .unwrap_or_default();
    // What a templated root can be decides which files are worth reading.
    let shapes =
        jinja::shapes(&root, engines.formulas.dialect()).unwrap_or_else(|| vec![Shape::default()]);
    let (root, is_fixed) = match &shapes[..] {
        _ if is_plain(&root) => (root, true),
        [only] if only.text == only.literal && !only.text.is_empty() => (only.text.clone(), true),
        _ => (root, false),
    };
    let beginnings = shapes
        .iter()
        .map(|shape| foreign::folder_path(shape.text.split("{{").next().unwrap_or_default()));
    let beginnings: Vec<_> = if is_fixed {
        vec![String::new()]
    } else {
        beginnings.collect()
    };
    let exclusions = match document.setting("_exclude") {
        None if foreign::folder_path(&root).is_empty() => {
            DEFAULT_EXCLUSIONS.map(String::from).into()
        }
        _ => document.strings("_exclude"),
    };
    let manifest = Manifest {
        fixed_exclusions: exclusions
            .iter()
            .all(|line| is_plain(line))
            .then(|| Arc::new(Patterns::new(&exclusions))),
        varying_root: (!is_fixed).then(|| root.clone()),
        described: None,
        exclusions,
        document,
        rules,
    };
    let root = if is_fixed {
        foreign::folder_path(&root)
    } else {
        String::new()
    };
    let files = if loading.request.reading == Reading::Manifest {
        Vec::new()
    } else {
        manifest.files(&loading.shelf, (&root, &beginnings), &engines)?
    };
    let names = Names {
        declared,
        closed: Vec::new(),
    };
    Ok(Parts {
        manifest: foreign::Manifest::Copier(manifest),
        engines,
        model,
        names,
        root,
        files,
    })
}

impl Manifest {
    /// The files below the root whose paths have one of the beginnings.
    fn files(
        &self,
        all: &Shelf,
        (root, beginnings): (&str, &[String]),
        engines: &Engines,
    ) -> Result<Vec<SourceFile>> {
        let suffix = self
            .document
            .text("_templates_suffix")
            .unwrap_or_else(|| ".jinja".to_owned());
        let plain_name = |name: &str| {
            let stem = name
                .rsplit_once('.')
                .map(|(stem, _)| stem)
                .filter(|stem| !stem.is_empty() && !stem.ends_with('/'));
            stem.filter(|stem| {
                !suffix.is_empty() && name.ends_with(&suffix) && !name[stem.len()..].contains('/')
            })
            .unwrap_or(name)
            .to_owned()
        };
        let exclusions = self
            .fixed_exclusions
            .as_ref()
            .filter(|_| self.varying_root.is_none());
        let is_wanted = |path: &str| {
            let name = plain_name(&path[foreign::join(root, "").len()..]);
            let is_replaced = !suffix.is_empty() && all.is_file(&format!("{path}{suffix}"));
            let is_plain = |name: &str| engines.options.syntax.is_plain(name);
            // A link may lead to where a beginning points.
            let is_near = beginnings
                .iter()
                .any(|start| path.starts_with(start) || start.starts_with(path));
            is_near
                && !is_replaced
                && !exclusions
                    .is_some_and(|patterns| patterns.covers_every_rendering(&name, is_plain))
        };
        let keeps_links = self
            .document
            .setting("_preserve_symlinks")
            .is_some_and(|value| value.is_true());
        let listed = all.list(
            root,
            &is_wanted,
            if keeps_links { |_| true } else { |_| false },
        )?;
        if listed.is_empty() && !root.is_empty() {
            return Err(self.missing_root(root));
        }
        let mut files = all.source_files(&listed, root)?;
        for file in &mut files {
            file.is_templated = file.name.ends_with(&suffix)
                && (!suffix.is_empty()
                    || file.mode == Mode::Symlink
                    || str::from_utf8(&file.bytes).is_ok());
            file.name = plain_name(&file.name);
        }
        Ok(files)
    }

    pub fn has_varying_root(&self) -> bool {
        self.varying_root.is_some()
    }

    fn missing_root(&self, root: &str) -> Diagnostic {
        Diagnostic::error(
            "tpl::resolve::missing_root",
            format!("the template has no files in `{root}/`"),
        )
        .located(self.document.place("_subdirectory"))
        .with_help("put the files to render there, or correct `_subdirectory`")
    }

    fn patterns(
        &self,
        sight: &Sight<'_>,
        key: &str,
        lines: &[String],
        operation: &str,
    ) -> Result<Patterns> {
        let sight = sight.with(minijinja::Value::from_pairs([(
            "_copier_operation",
            operation,
        )]));
        let place = self.document.place(key);
        Ok(Patterns::new(
            &lines
                .iter()
                .map(|line| sight.text(line, &place))
                .collect::<Result<Vec<_>>>()?,
        ))
    }

    pub fn layout(&self, sight: &Sight<'_>) -> Result<Layout> {
        let rendered = self
            .varying_root
            .as_ref()
            .map(|root| sight.text(root, &self.document.place("_subdirectory")))
            .transpose()?;
        let top = rendered
            .map(|root| foreign::folder_path(&root))
            .filter(|root| !root.is_empty());
        if let Some(root) = top
            .as_ref()
            .filter(|root| sight.foreign.shelf.below(root).next().is_none())
        {
            return Err(self.missing_root(root));
        }
        let exclusions = match &self.fixed_exclusions {
            Some(fixed) => Arc::clone(fixed),
            None => Arc::new(self.patterns(sight, "_exclude", &self.exclusions, "copy")?),
        };
        // Copier makes a folder even if all that is in it is excluded.
        let root = foreign::join(&sight.template().root, "");
        let all = sight
            .foreign
            .shelf
            .below(&sight.template().root)
            .filter(|_| self.varying_root.is_none());
        let ancestors = all.flat_map(|path| {
            path.match_indices('/')
                .filter_map(|(end, _)| path.get(root.len()..end))
        });
        let folders = ancestors
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter(|folder| sight.foreign.options.syntax.is_plain(folder));
        Ok(Layout {
            top,
            folders: folders.map(str::to_owned).collect(),
            exclusions: Some(exclusions),
            answers_file: Some(self.answers_file(sight)?),
            ..Layout::default()
        })
    }

    /// Names the files that an update treats specially, and holds back those that it must not touch.
    pub fn finish(&self, sight: &Sight<'_>, rendering: &mut Rendering) -> Result<()> {
        let occasion = sight.occasion();
        if occasion.update_from.is_some() && self.fixed_exclusions.is_none() {
            let frozen = self.patterns(sight, "_exclude", &self.exclusions, "update")?;
            rendering.files.retain(|file| !frozen.covers(&file.path));
            rendering.files.extend(
                occasion
                    .previous
                    .iter()
                    .filter(|file| frozen.covers(&file.path))
                    .cloned(),
            );
            rendering
                .files
                .sort_by(|left, right| left.path.cmp(&right.path));
        }
        let kept = self.patterns(
            sight,
            "_skip_if_exists",
            &self.document.strings("_skip_if_exists"),
            context::operation(sight),
        )?;
        rendering.skip_if_exists = rendering
            .files
            .iter()
            .filter(|file| kept.covers(&file.path))
            .map(|file| file.path.clone())
            .collect();
        rendering.answers_file =
            Some(self.answers_file(sight)?).filter(|path| rendering.get(path).is_some());
        Ok(())
    }

    /// `moment` is `before` or `after`.
    pub fn message(&self, sight: &Sight<'_>, moment: &str) -> Result<Option<Message>> {
        let key = format!("_message_{moment}_{}", context::operation(sight));
        let written = self
            .document
            .text(&key)
            .filter(|text| !text.trim().is_empty());
        let formula = |text| {
            crate::Formula::with_text(
                &sight.template().formulas,
                Value::String(text),
                self.document.place(&key),
            )
        };
        written
            .map(|text| formula(text).map(Message::Text))
            .transpose()
    }
}
