//! Merging the manifests of a template and its ancestors into one model.

use indexmap::IndexMap;
use jigworks_harness::{Diagnostic, Result};

use super::layers::Layer;
use super::manifest::{ComposeEntry, DataEntry, Document};
use super::questions::Declaration;
use crate::jinja::Engine;
use crate::model::{Composition, Model};
use crate::{DataSource, Formula, Message, Question, QuestionType};

/// Entries merge whole, oldest ancestor first; an override keeps the old position.
pub fn merge(
    layers: &[Layer],
    engine: &Engine,
    always_true: &mut Vec<(String, Diagnostic)>,
) -> Result<Model> {
    let mut model = Model::default();
    let (mut questions, mut data) = (IndexMap::new(), IndexMap::new());
    for (index, Layer { document, .. }) in layers.iter().enumerate().rev() {
        let manifest = &document.manifest;
        for (name, entry) in &manifest.questions {
            let declaration = Declaration {
                document,
                name,
                entry,
            };
            questions.insert(name, declaration.question(engine, index)?);
            always_true.retain(|(overridden, _)| overridden != name);
            always_true.extend(
                declaration
                    .always_true(engine)
                    .map(|error| (name.clone(), error)),
            );
        }
        for (name, value) in &manifest.computed {
            let formula = Formula::typed(
                engine,
                value.clone().normalized(),
                document.place(&["computed", name]),
            )?;
            model.computed.insert(name.clone(), formula);
        }
        if let Some(name) = questions
            .keys()
            .find(|name| model.computed.contains_key(**name))
        {
            return Err(collision(document, name));
        }
        for (name, entry) in &manifest.data {
            data.insert(name, data_source(document, name, entry, engine, index)?);
        }
        for (name, address) in &manifest.remotes {
            model
                .remotes
                .insert(name.clone(), remote(document, name, address, engine)?);
        }
    }
    data.sort_keys();
    (model.questions, model.data) = (
        questions.into_values().collect(),
        data.into_values().collect(),
    );
    let leaf = &layers[0].document;
    model.note = note(leaf, engine)?;
    for (index, entry) in leaf.manifest.compose.iter().enumerate() {
        check_composition(leaf, index, entry, &model.questions)?;
        model.compositions.push(Composition {
            source: Formula::text(
                engine,
                &entry.source,
                leaf.place(&["compose", &index.to_string(), "source"]),
            )?,
            reference: entry.reference.clone(),
            from: entry.from.clone(),
            path: entry.path.clone().unwrap_or_else(|| "modules".to_owned()),
        });
    }
    Ok(model)
}

fn collision(document: &Document, name: &str) -> Diagnostic {
    let manifest = &document.manifest;
    let table = if manifest.computed.contains_key(name) {
        "computed"
    } else {
        "questions"
    };
    let (code, message) = if manifest.computed.contains_key(name)
        && manifest.questions.contains_key(name)
    {
        (
            "tpl::manifest::name_collision",
            format!("`{name}` is both a question and a computed value"),
        )
    } else {
        (
            "tpl::manifest::extends_kind_collision",
            format!(
                "`{name}` is a question in one template of the chain and a computed value in another"
            ),
        )
    };
    document.error(code, &[table, name], message, "rename one of them")
}

fn data_source(
    document: &Document,
    name: &str,
    entry: &DataEntry,
    engine: &Engine,
    layer: usize,
) -> Result<DataSource> {
    let formula =
        |key, text: &str| Formula::text(engine, text, document.place(&["data", name, key]));
    Ok(DataSource {
        name: name.to_owned(),
        source: formula("source", &entry.source)?,
        reference: entry
            .reference
            .as_deref()
            .map(|text| formula("ref", text))
            .transpose()?,
        path: entry
            .path
            .as_deref()
            .map(|text| formula("path", text))
            .transpose()?,
        kind: entry.kind.clone(),
        format: entry.format.clone(),
        sha256: entry.sha256.clone(),
        layer,
    })
}

fn remote(document: &Document, name: &str, address: &str, engine: &Engine) -> Result<Formula> {
    if name.is_empty()
        || name.starts_with('-')
        || name.contains(|character: char| character == '/' || character.is_whitespace())
        || address.trim().is_empty()
    {
        let help = "give it a name with no `/`, space or leading `-`, and an address";
        return Err(document.error(
            "tpl::manifest::invalid_remote",
            &["remotes", name],
            format!("`{name}` cannot be a remote"),
            help,
        ));
    }
    Formula::text(engine, address, document.place(&["remotes", name]))
}

fn note(document: &Document, engine: &Engine) -> Result<Option<Message>> {
    let formula = |key, text: &str| Formula::text(engine, text, document.place(&[key]));
    match (&document.manifest.note, &document.manifest.note_file) {
        (Some(_), Some(_)) => Err(document.error(
            "tpl::manifest::conflicting_note",
            &["note_file"],
            "the manifest has both `note` and `note_file`",
            "keep one",
        )),
        (Some(text), None) => formula("note", text).map(Message::Text).map(Some),
        (None, Some(path)) => formula("note_file", path).map(Message::File).map(Some),
        (None, None) => Ok(None),
    }
}

fn check_composition(
    document: &Document,
    index: usize,
    entry: &ComposeEntry,
    questions: &[Question],
) -> Result<()> {
    const LONGEST_PATH: usize = 240;
    let is_safe = |part: &str| {
        let is_plain = part
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        is_plain && !matches!(&*part.to_ascii_lowercase(), "" | "." | ".." | ".git")
    };
    let is_list =
        |question: &Question| question.name == entry.from && question.kind == QuestionType::List;
    let rules = [
        (
            "source",
            !entry.source.trim().is_empty(),
            "name the child template",
        ),
        (
            "ref",
            !entry.reference.trim().is_empty() && !crate::jinja::has_tags(&entry.reference),
            "name a branch, tag or commit, with no braces",
        ),
        (
            "from",
            questions.iter().any(is_list),
            "name a question of the type `list`",
        ),
        (
            "from",
            document.manifest.compose[..index]
                .iter()
                .all(|other| other.from != entry.from),
            "give each entry a list of its own",
        ),
        (
            "path",
            entry
                .path
                .as_ref()
                .is_none_or(|path| path.len() <= LONGEST_PATH && path.split('/').all(is_safe)),
            "use a relative path of letters, digits, `.`, `_` and `-`",
        ),
    ];
    match rules.into_iter().find(|(_, is_kept, _)| !is_kept) {
        Some((key, _, help)) => Err(document.error(
            "tpl::manifest::invalid_compose",
            &["compose", &index.to_string(), key],
            format!("`[[compose]]` has a bad `{key}`"),
            help,
        )),
        None => Ok(()),
    }
}
