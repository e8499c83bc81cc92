//! Rendering the names and bodies of a template's own files.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jigworks_harness::{Diagnostic, Result};
use rayon::prelude::*;

use crate::copier::Patterns;
use crate::files::Segment;
use crate::foreign::Sight;
use crate::jinja::{Evaluation, Program};
use crate::python::{YIELDED, object};
use crate::render::refusal;
use crate::{Context, File, Kind, Rendering, SourceFile};

/// The most paths that `yield` tags may make of one.
const MOST_PLACES: usize = 100_000;

/// What the answers decide about where files go.
#[derive(Default)]
pub(crate) struct Layout {
    /// The folder to render, if it is not the whole of the root.
    pub top: Option<String>,
    pub exclusions: Option<Arc<Patterns>>,
    /// A file whose name renders to this path goes there, wherever it is.
    pub answers_file: Option<String>,
    /// Folders to make even if no file is rendered into them.
    pub folders: Vec<String>,
    /// Whether a folder whose name is empty is an error, in place of being left out.
    pub needs_folder_names: bool,
}

/// A rendered path. A folder's is empty or ends in `/`.
#[derive(Clone)]
struct Place<'a> {
    path: String,
    /// For Copier and Cookiecutter, the names there, with those that `yield` tags have bound.
    sight: Option<Sight<'a>>,
}

struct Walk<'a> {
    evaluation: Evaluation<'a>,
    layout: Layout,
    top: Vec<Place<'a>>,
    /// For each folder of the template so far, the places that it renders to.
    folders: Vec<Vec<Place<'a>>>,
}

impl Context {
    /// In the order of their sources. A rendered body that is not kept is empty.
    pub(crate) fn own_files(
        &self,
        sight: Option<&Sight<'_>>,
        is_picked: &(dyn Fn(&SourceFile) -> bool + Sync),
        is_kept: &(dyn Fn(&File) -> bool + Sync),
    ) -> Result<Rendering> {
        let template = self.template();
        let compiled = &template.0.compiled;
        let top = vec![Place {
            path: String::new(),
            sight: sight.cloned(),
        }];
        let layout = sight.map(Sight::layout).transpose()?.unwrap_or_default();
        let mut walk = Walk {
            evaluation: self.scope.evaluation(&template.bodies).reusing_results(),
            top: if layout.top.is_none() {
                top.clone()
            } else {
                Vec::new()
            },
            layout,
            folders: Vec::with_capacity(compiled.folders.len()),
        };
        let mut picked: Vec<_> = template.files.iter().zip(&compiled.files).collect();
        picked.retain(|(file, _)| is_picked(file));
        let is_needed = compiled.folders_above(picked.iter().map(|(_, (name, _))| name));
        for (folder, is_needed) in compiled.folders.iter().zip(is_needed) {
            let is_top = walk.layout.top.as_ref() == Some(&folder.source);
            walk.folders.push(if !is_needed {
                Vec::new()
            } else if is_top {
                top.clone()
            } else {
                walk.places(folder, false)?
            });
        }
        // The first error in the files' order is the one reported, so later files need not run.
        let first_failure = AtomicUsize::new(usize::MAX);
        let nothing = Arc::default();
        let render = |(index, (file, (name, body))): (usize, (&SourceFile, &(Segment, _)))| {
            if index > first_failure.load(Ordering::Relaxed) {
                return Ok(Vec::new());
            }
            let mut files = walk.files(file, name, Option::as_ref(body));
            for file in files
                .iter_mut()
                .flatten()
                .filter(|file| file.templated && !is_kept(file))
            {
                file.bytes = Arc::clone(&nothing);
            }
            files.inspect_err(|_| _ = first_failure.fetch_min(index, Ordering::Relaxed))
        };
        // The order in which data is first read is recorded, so it must not depend on threads.
        let is_orderly = template.data_sources().len() > self.scope.loaded().len() + 1
            || !template.bodies.dialect().is_pure;
        let files = picked.into_par_iter().enumerate();
        let results: Vec<_> = files
            .with_min_len(if is_orderly {
                usize::MAX
            } else {
                compiled.grain
            })
            .map(render)
            .collect();
        let mut files = Vec::with_capacity(results.len());
        results
            .into_iter()
            .try_for_each(|result| result.map(|more| files.extend(more)))?;
        let rendered = walk
            .folders
            .iter()
            .flatten()
            .filter_map(|place| place.path.strip_suffix('/'));
        let bare = walk
            .layout
            .folders
            .iter()
            .map(String::as_str)
            .filter(|path| path.split('/').all(|part| refusal(part).is_none()));
        let folders: BTreeSet<_> = rendered.chain(bare).filter(|_| sight.is_some()).collect();
        let folders = folders
            .into_iter()
            .filter(|path| !walk.is_excluded(path))
            .map(str::to_owned);
        Ok(Rendering {
            files,
            folders: folders.collect(),
            ..Rendering::default()
        })
    }
}

impl<'a> Walk<'a> {
    fn is_excluded(&self, path: &str) -> bool {
        self.layout
            .exclusions
            .as_ref()
            .is_some_and(|patterns| patterns.covers(path))
    }

    fn files(
        &self,
        file: &SourceFile,
        name: &Segment,
        body: Option<&Result<Program>>,
    ) -> Result<Vec<File>> {
        let places = self
            .places(name, true)?
            .into_iter()
            .filter(|place| !self.is_excluded(&place.path));
        let files = places.map(|Place { path, sight }| {
            let run = |program: &Result<Program>| {
                let program = program.as_ref().map_err(Clone::clone)?;
                sight.as_ref().map_or_else(
                    || self.evaluation.bytes(program),
                    |sight| sight.body(program),
                )
            };
            let bytes = body
                .map(run)
                .transpose()
                .map_err(|cause| unrendered(file, cause, sight.as_ref()))?;
            Ok(File {
                path,
                mode: file.mode,
                bytes: bytes.map_or_else(|| Arc::clone(&file.bytes), Arc::new),
                source: Arc::clone(&file.path),
                templated: body.is_some(),
                is_own: file.layer == 0,
                hooked: false,
            })
        });
        files.collect()
    }

    /// None if this part, or one above it, is empty.
    fn places(&self, segment: &Segment, is_file: bool) -> Result<Vec<Place<'a>>> {
        let mut places = Vec::new();
        for above in segment
            .parent
            .map_or(&self.top, |parent| &self.folders[parent])
        {
            let names = self.names(segment, above.sight.as_ref()).map_err(|cause| {
                Diagnostic::error(
                    "tpl::render::path",
                    format!("cannot render the name `{}`", segment.text),
                )
                .caused_by(cause)
            })?;
            for (name, sight) in names {
                places.extend(
                    self.below(&above.path, &name, segment, is_file)?
                        .map(|path| Place { path, sight }),
                );
            }
            if places.len() > MOST_PLACES {
                let error = Diagnostic::error(
                    "tpl::eval::limit",
                    format!("this name yields more than {MOST_PLACES} paths"),
                );
                return Err(error
                    .in_file(&segment.source)
                    .with_help("yield from a shorter list"));
            }
        }
        Ok(places)
    }

    /// What a part of a path renders to: one name, or one for each item of a `yield` tag.
    fn names(
        &self,
        segment: &Segment,
        sight: Option<&Sight<'a>>,
    ) -> Result<Vec<(String, Option<Sight<'a>>)>> {
        let program = segment
            .program
            .as_ref()
            .map(|program| program.as_ref().map_err(Clone::clone))
            .transpose()?;
        let Some(sight) = sight else {
            let text = program
                .map(|program| self.evaluation.text(program))
                .transpose()?;
            return Ok(vec![(
                text.as_deref().unwrap_or(&segment.text).trim().to_owned(),
                None,
            )]);
        };
        let Some(program) = program else {
            return Ok(vec![(segment.text.clone(), Some(sight.clone()))]);
        };
        let yielded = object::list::<minijinja::Value>([]);
        let listening = sight.with(minijinja::Value::from_pairs([(YIELDED, yielded.clone())]));
        let run = |sight: &Sight<'_>| -> Result<String> {
            Ok(
                String::from_utf8_lossy(&sight.run(&sight.template().bodies, program)?)
                    .into_owned(),
            )
        };
        let text = run(&listening)?;
        match &object::items(&yielded).unwrap_or_default()[..] {
            [] => Ok(vec![(text, Some(sight.clone()))]),
            [name, items] => {
                let each = object::items(items)
                    .unwrap_or_default()
                    .into_iter()
                    .map(|item| {
                        let bound = sight
                            .with(minijinja::Value::from_pairs([(name.clone(), item.clone())]));
                        let only = minijinja::Value::from_pairs([(YIELDED, object::tuple([item]))]);
                        Ok((run(&bound.with(only))?, Some(bound)))
                    });
                each.collect()
            }
            _ => Err(Diagnostic::error(
                "tpl::eval::expression",
                "a name has more than one `yield` tag",
            )
            .in_file(&segment.source)),
        }
    }

    fn below(
        &self,
        above: &str,
        text: &str,
        segment: &Segment,
        is_file: bool,
    ) -> Result<Option<String>> {
        let above =
            if self.layout.answers_file.as_deref() == Some(text) && segment.program.is_some() {
                ""
            } else {
                above
            };
        let is_nothing = |part: &&str| matches!(*part, "" | ".");
        let problem = match text {
            "" if is_file || !self.layout.needs_folder_names => return Ok(None),
            "" => Some("ends in a folder with no name"),
            _ if is_file
                && text
                    .rsplit('/')
                    .next()
                    .is_some_and(|last| is_nothing(&last)) =>
            {
                Some("is no file name")
            }
            _ => None,
        };
        if let Some(problem) = text.split('/').find_map(refusal).or(problem) {
            return Err(Diagnostic::error("tpl::render::escapes_tree", format!("the path `{above}{text}` {problem}"))
                .in_file(&segment.source)
                .with_help("a rendered path has to name a place inside the project; check the answers that it is made from"));
        }
        let parts: Vec<_> = text.split('/').filter(|part| !is_nothing(part)).collect();
        Ok(Some(format!(
            "{above}{}{}",
            parts.join("/"),
            if is_file || parts.is_empty() { "" } else { "/" }
        )))
    }
}

fn unrendered(file: &SourceFile, cause: Diagnostic, sight: Option<&Sight<'_>>) -> Diagnostic {
    let error = Diagnostic::error(
        "tpl::render::content",
        format!("cannot render `{}`", file.path),
    );
    match sight.map(|sight| sight.template().kind) {
        Some(Kind::Cookiecutter) => error.with_help(
            "for braces that are another language's, use {% raw %} and {% endraw %}, or list the file in `_copy_without_render`",
        ),
        _ => error,
    }
    .caused_by(cause)
}
