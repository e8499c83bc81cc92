//! A template's files, and their compiled names and bodies.

use std::sync::Arc;

use jigworks_harness::{Mode, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::jinja::{Engine, Program};

const BYTES_FOR_A_THREAD: usize = 256 << 10;

/// A file below a template's root.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// From the template's top. A parent's file starts with that parent's address.
    pub path: Arc<str>,
    /// Where its content is, if a link leads there.
    pub target: Option<String>,
    /// The path to render: from the root, without the suffix.
    pub name: String,
    pub mode: Mode,
    pub bytes: Arc<Vec<u8>>,
    /// Whether its body is Jinja.
    pub is_templated: bool,
    /// 0 for the template's own, 1 for its parent's, and so on.
    pub layer: usize,
    /// How many parts of its name are Jinja; the rest stay as they are.
    pub(crate) templated_names: usize,
}

/// One part of a path. An error in its Jinja counts only when a rendering reaches it.
pub(crate) struct Segment {
    /// An index into [`Compiled::folders`].
    pub parent: Option<usize>,
    pub text: String,
    /// Its path from the template's top.
    pub source: String,
    pub program: Option<Result<Program>>,
}

#[derive(Default)]
pub(crate) struct Compiled {
    /// Each folder once, after its parent.
    pub folders: Vec<Segment>,
    /// For each source file, its name and its body.
    pub files: Vec<(Segment, Option<Result<Program>>)>,
    /// How many files are worth handing to another thread.
    pub grain: usize,
}

/// Whether the files' pieces are mostly their own, going by a sample. Few files are not worth sampling.
fn share_little(files: &[SourceFile], engine: &Engine) -> bool {
    const SAMPLE: usize = 24;
    let bodies: Vec<_> = files
        .iter()
        .filter(|file| file.is_templated)
        .map(|file| &file.bytes)
        .collect();
    bodies.len() > 4 * SAMPLE
        && !engine.pieces_repeat(bodies.iter().step_by(bodies.len() / SAMPLE).copied())
}

impl Compiled {
    /// For each folder, whether one of the names is somewhere below it.
    pub fn folders_above<'a>(&self, names: impl Iterator<Item = &'a Segment>) -> Vec<bool> {
        let mut is_above = vec![false; self.folders.len()];
        for name in names {
            let mut next = name.parent;
            while let Some(folder) = next.filter(|&folder| !is_above[folder]) {
                (is_above[folder], next) = (true, self.folders[folder].parent);
            }
        }
        is_above
    }

    /// `is_rendered_once` allows bodies to be compiled as they run, which keeps less in memory.
    pub fn new(files: &[SourceFile], engine: &Engine, is_rendered_once: bool) -> Self {
        let defers = is_rendered_once && engine.dialect().is_pure && share_little(files, engine);
        let body = |file: &SourceFile| {
            if defers {
                Ok(Engine::defer_file(&file.path, &file.bytes))
            } else {
                engine.compile_file(&file.path, &file.bytes)
            }
        };
        let bytes: usize = files.iter().map(|file| file.bytes.len()).sum();
        let grain = (BYTES_FOR_A_THREAD * files.len() / bytes.max(1)).clamp(1, 64);
        let segment = |parent, text: &str, source: &str, is_templated: bool| Segment {
            parent,
            text: text.to_owned(),
            source: source.to_owned(),
            program: (is_templated && engine.dialect().has_tags(text))
                .then(|| engine.compile_name(text, source)),
        };
        let mut folders = Vec::new();
        let mut known = FxHashMap::default();
        let parents = files.iter().map(|file| {
            let depth = file.name.matches('/').count();
            let mut ends: Vec<_> = file
                .path
                .rmatch_indices('/')
                .take(depth)
                .map(|(end, _)| end)
                .collect();
            file.name
                .split('/')
                .take(depth)
                .enumerate()
                .fold(None, |parent, (index, text)| {
                    let source = &file.path[..ends.pop().unwrap_or_default()];
                    Some(*known.entry((parent, text)).or_insert_with(|| {
                        folders.push(segment(parent, text, source, index < file.templated_names));
                        folders.len() - 1
                    }))
                })
        });
        let parents: Vec<_> = parents.collect();
        let files = files
            .par_iter()
            .zip(parents)
            .with_min_len(grain.div_ceil(8))
            .map(|(file, parent)| {
                let name = segment(
                    parent,
                    file.name.rsplit('/').next().unwrap_or_default(),
                    &file.path,
                    file.name.matches('/').count() < file.templated_names,
                );
                (name, file.is_templated.then(|| body(file)))
            });
        Self {
            files: files.collect(),
            folders,
            grain,
        }
    }
}
