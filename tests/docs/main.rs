//! Keeps the manual true: its examples run, its references are generated or checked, its links resolve.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod examples;
mod references;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};

fn top() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The path and text of each file with this ending below these folders.
fn files(folders: &[&str], ending: &str) -> Vec<(PathBuf, String)> {
    let listed = folders.iter().flat_map(|folder| {
        let names = jigworks_harness::files::list(&top().join(folder)).unwrap();
        names
            .into_iter()
            .map(move |(name, _)| top().join(folder).join(name))
    });
    listed
        .filter(|path| path.to_string_lossy().ends_with(ending))
        .map(with_text)
        .collect()
}

fn with_text(path: PathBuf) -> (PathBuf, String) {
    let text = std::fs::read_to_string(&path)
        .unwrap()
        .replace("\r\n", "\n");
    (path, text)
}

fn pages() -> Vec<(PathBuf, String)> {
    let at_top =
        ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| with_text(top().join(name)));
    files(&["docs"], ".md").into_iter().chain(at_top).collect()
}
