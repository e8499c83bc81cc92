//! A first config and CI workflow for an existing pack.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result};

use crate::nodes::ENTRY;
use crate::{CONFIG_FILE, Level, Pack, workflow};

const WORKFLOW_FILE: &str = ".github/workflows/comfy-test.yml";

const WORKFLOW: &str =
    include_str!("../../../templates/comfy-pack/template/.github/workflows/comfy-test.yml");

/// Writes the files that the pack lacks. Gives each file's path, and whether it was written.
pub fn init(folder: &Path) -> Result<Vec<(&'static str, bool)>> {
    if !folder.join(ENTRY).is_file() {
        let error = Diagnostic::error(
            "comfy::pack::not_a_pack",
            format!(
                "`{}` has no `{ENTRY}`, so it is not a node pack",
                folder.display()
            ),
        );
        return Err(error.with_help("run this in the pack's folder, or name that folder"));
    }
    let files = [
        (CONFIG_FILE, config(folder)?),
        (WORKFLOW_FILE, WORKFLOW.to_owned()),
    ];
    let write = |(name, text): (&'static str, String)| {
        let written = create(&folder.join(name), &text)
            .or_diagnostic("comfy::pack::write_failed", || {
                format!("cannot write `{name}`")
            })?;
        Ok((name, written))
    };
    files.into_iter().map(write).collect()
}

/// The default levels that the pack has the means for, and `javascript` if it has any.
fn config(folder: &Path) -> Result<String> {
    let pack = Pack::open(folder, None)?;
    let has_workflows = !workflow::discover(folder)?.is_empty();
    let has_javascript = !crate::javascript::Web::of(&pack).folders.is_empty();
    let levels = Level::ALL.into_iter().filter(|level| match level {
        Level::Javascript => has_javascript,
        _ => Level::DEFAULT.contains(level) && (has_workflows || !level.is_terminal()),
    });
    let levels: Vec<_> = levels.map(|level| format!("    \"{level}\",\n")).collect();
    let advice = if has_workflows {
        ""
    } else {
        "    # Save a workflow in example_workflows/, then add \"validation\" and \"execution\".\n"
    };
    Ok(include_str!("../data/config.toml").replace("    # levels\n", &(levels.concat() + advice)))
}

/// Makes a file whole or not at all, and never in place of anything.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        result => Ok(result.map(|_| true)?),
    }
}
