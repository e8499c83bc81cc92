//! Picking some of a project's files by paths and globs.

use globset::{GlobBuilder, GlobMatcher};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Files, folders or globs, from the current folder. Empty means every rendered file.
    pub paths: Vec<String>,
    pub excluded: Vec<String>,
}

pub(crate) struct Selector {
    /// From the project's folder.
    pub named: Vec<(String, Option<GlobMatcher>)>,
    excluded: Vec<GlobMatcher>,
}

impl Selector {
    /// `here` leads from the project's folder to the current one.
    pub fn new(selection: &Selection, here: &str) -> Result<Self> {
        let named = selection.paths.iter().map(|path| {
            let mut parts = Vec::new();
            for part in here
                .split('/')
                .chain(path.split(['/', std::path::MAIN_SEPARATOR]))
                .filter(|part| !matches!(*part, "" | "."))
            {
                if part != ".." {
                    parts.push(part);
                } else if parts.pop().is_none() {
                    return Err(unknown_path(path));
                }
            }
            let path = parts.join("/");
            // As in a pathspec, `*` crosses folders.
            let glob = GlobBuilder::new(&path)
                .build()
                .ok()
                .map(|glob| glob.compile_matcher());
            Ok((path, glob))
        });
        let excluded = selection.excluded.iter().map(|pattern| {
            let trimmed = pattern.trim_start_matches("./").trim_end_matches('/');
            let anywhere = if trimmed.contains('/') { "" } else { "**/" };
            let glob = GlobBuilder::new(&format!("{anywhere}{trimmed}"))
                .literal_separator(true)
                .build();
            Ok(glob
                .or_diagnostic("tpl::ops::invalid_argument", || {
                    format!("cannot exclude `{pattern}`")
                })?
                .compile_matcher())
        });
        Ok(Self {
            named: named.collect::<Result<_>>()?,
            excluded: excluded.collect::<Result<_>>()?,
        })
    }

    pub fn picks(&self, path: &str) -> bool {
        let is_excluded =
            with_folders(path).any(|path| self.excluded.iter().any(|glob| glob.is_match(path)));
        !is_excluded
            && (self.named.is_empty() || self.named.iter().any(|named| covers(named, path)))
    }
}

pub(crate) fn covers((name, glob): &(String, Option<GlobMatcher>), path: &str) -> bool {
    name.is_empty()
        || with_folders(path)
            .any(|path| path == name || glob.as_ref().is_some_and(|glob| glob.is_match(path)))
}

/// The folders above a path, then the path.
fn with_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/')
        .map(|(at, _)| &path[..at])
        .chain([path])
}

pub(crate) fn unknown_path(path: &str) -> Diagnostic {
    Diagnostic::error(
        "tpl::backport::unknown_path",
        format!("`{path}` is neither rendered nor a file of the project"),
    )
    .with_help("`git tpl show .` lists the rendered files; a new file has to be named exactly")
}
