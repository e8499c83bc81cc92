//! `[[compose]]`: rendering a child template once for each item of a list.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use jigworks_git::url;
use jigworks_harness::{Diagnostic, Result};
use serde::{Deserialize, Serialize};

use crate::host::HOW_TO_TRUST;
use crate::jinja::render_strict_in;
use crate::model::Composition;
use crate::render::sort_apart;
use crate::{Answers, Consent, Context, File, Inputs, Rendering, Template, Value};

const MOST_CHILDREN: usize = 32;
const LONGEST_ID: usize = 48;
/// The parent's answers that a child gets, if it has such questions.
const INHERITED: [&str; 2] = ["version", "memcastle"];

/// The child that one list was rendered with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Composed {
    pub from: String,
    pub source: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub commit: String,
}

/// The children that this run has loaded, by source and revision.
#[derive(Default)]
pub(crate) struct Children(Mutex<HashMap<(String, String), Template>>);

impl Context {
    pub(crate) fn compose(&self, mut rendering: Rendering) -> Result<Rendering> {
        for composition in &self.template().model.compositions {
            let ids = self.ids(composition)?;
            if ids.is_empty() {
                continue;
            }
            let source = match composition.source.source() {
                Some(text) => {
                    render_strict_in(text, &composition.source.place, self.scope.for_jinja())?
                }
                None => composition.source.written.to_string(),
            };
            let source = source.trim().to_owned();
            let child = self.child(composition, &source)?;
            rendering.warnings.extend(child.warnings.iter().cloned());
            for id in ids {
                let files = self
                    .render_child(&child, composition, id)
                    .map_err(|cause| failed(composition, &format!("for `{id}`"), cause))?;
                rendering.files.extend(files);
            }
            sort_apart(&mut rendering.files, "tpl::compose::collision")?;
            let commit = child.source().revision.commit.clone().unwrap_or_default();
            rendering.composed.push(Composed {
                from: composition.from.clone(),
                source,
                reference: composition.reference.clone(),
                commit,
            });
        }
        Ok(rendering)
    }

    fn ids(&self, composition: &Composition) -> Result<Vec<&str>> {
        let invalid = |problem: String, help: String| {
            let error = Diagnostic::error(
                "tpl::compose::invalid",
                format!("the list `{}` {problem}", composition.from),
            );
            Err(error
                .located(composition.source.place.clone())
                .with_help(help))
        };
        let Some(items) = self
            .answers
            .get(&composition.from)
            .and_then(Value::as_array)
        else {
            return invalid(
                "was skipped".into(),
                "ask it always, and let it be empty instead".into(),
            );
        };
        let ids: Vec<_> = items.iter().filter_map(Value::as_str).collect();
        if ids.len() > MOST_CHILDREN {
            return invalid(
                format!("has {} items", ids.len()),
                format!("keep it to {MOST_CHILDREN}"),
            );
        }
        for (index, id) in ids.iter().enumerate() {
            let is_plain = id
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
            if !is_plain
                || id.len() > LONGEST_ID
                || id.starts_with('-')
                || id.ends_with('-')
                || ids[..index].contains(id)
            {
                let help = format!(
                    "each id is unique, and up to {LONGEST_ID} of `a-z`, `0-9` and inner hyphens"
                );
                return invalid(format!("cannot hold `{id}`"), help);
            }
        }
        Ok(ids)
    }

    fn child(&self, composition: &Composition, source: &str) -> Result<Template> {
        let parent = self.template();
        let pin = self
            .pins
            .iter()
            .find(|pin| pin.from == composition.from && pin.source == source);
        let revision = pin.map_or(&composition.reference, |pin| &pin.commit);
        let children = || {
            parent
                .0
                .children
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let key = (source.to_owned(), revision.clone());
        if let Some(child) = children().get(&key) {
            return Ok(child.clone());
        }
        let mut request = parent.source().neighbour(source, revision);
        request.lenient = parent.0.is_lenient;
        let error = |code, problem| {
            Diagnostic::error(
                code,
                format!("the child {} {problem}", url::redacted(source)),
            )
            .located(composition.source.place.clone())
        };
        if parent
            .host
            .consent_to_template(&request.source, self.is_interactive)?
            != Consent::Allow
        {
            return Err(error("tpl::compose::untrusted", "is not trusted").with_help(HOW_TO_TRUST));
        }
        let child = Template::load(&request, &parent.host)
            .map_err(|cause| failed(composition, "at all", cause))?;
        if child.composes() {
            return Err(
                error("tpl::compose::nested", "composes children of its own")
                    .with_help("compose them from the top template instead"),
            );
        }
        Ok(children().entry(key).or_insert(child).clone())
    }

    fn render_child(
        &self,
        child: &Template,
        composition: &Composition,
        id: &str,
    ) -> Result<Vec<File>> {
        let inherited = INHERITED
            .iter()
            .filter_map(|name| Some(((*name).to_owned(), self.answers.get(*name)?.clone())));
        let mut supplied: Answers = inherited.collect();
        supplied.insert("module_name".into(), id.into());
        supplied.insert(
            "module_path".into(),
            format!("{}/{id}", composition.path).into(),
        );
        let files = child
            .answer(&Inputs {
                supplied,
                ..Inputs::default()
            })?
            .render()?
            .files;
        let label = url::redacted(&child.source().address);
        Ok(files
            .into_iter()
            .map(|file| File {
                source: format!("{label}:{}", file.source).into(),
                is_own: false,
                ..file
            })
            .collect())
    }
}

fn failed(composition: &Composition, when: &str, cause: Diagnostic) -> Diagnostic {
    let message = format!(
        "the child of the list `{}` cannot be rendered {when}",
        composition.from
    );
    Diagnostic::error("tpl::compose::child_failed", message)
        .located(composition.source.place.clone())
        .caused_by(cause)
}
