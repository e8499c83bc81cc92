//! Reading an output folder, which may have come from another machine or from the peer.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jigworks_comfy::results::{self, Results};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, text};
use serde::Serialize;

use crate::IO;

const UNREADABLE: &str = "comfy::report::bad_results";

/// How much of one text file a page holds. A link leads to the whole.
const SHOWN_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

#[derive(Debug, Serialize)]
pub struct Excerpt {
    text: String,
    is_cut: bool,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let real = fs::canonicalize(path);
        real.map(Self)
            .or_diagnostic(IO, || format!("cannot read {}", path.display()))
    }

    /// The file at a path from `results.json`, unless it is absent or leads out of the folder.
    pub fn file(&self, path: &str) -> Option<PathBuf> {
        let is_plain = |part| !matches!(part, "" | "." | "..");
        let real = fs::canonicalize(self.0.join(path)).ok()?;
        (path.split('/').all(is_plain) && real.starts_with(&self.0) && real.is_file())
            .then_some(real)
    }

    /// The start of a text file, or its end.
    pub fn excerpt(&self, path: &str, from_end: bool) -> Option<Excerpt> {
        let mut file = File::open(self.file(path)?).ok()?;
        let surplus = file.metadata().ok()?.len().saturating_sub(SHOWN_BYTES);
        if from_end {
            file.seek(SeekFrom::Start(surplus)).ok()?;
        }
        let mut bytes = Vec::new();
        file.take(SHOWN_BYTES).read_to_end(&mut bytes).ok()?;
        let text = text::strip_escapes(&String::from_utf8_lossy(&bytes).replace("\r\n", "\n"));
        Some(Excerpt {
            text: text::printable(text.trim_end()).into_owned(),
            is_cut: surplus > 0,
        })
    }
}

pub fn read_results(folder: &Path) -> Result<Results> {
    let path = folder.join(results::FILE);
    let name = path.display().to_string();
    let bytes = fs::read(&path).or_diagnostic(IO, || format!("cannot read {name}"))?;
    parse_results(&name, &bytes)
}

pub fn parse_results(name: &str, bytes: &[u8]) -> Result<Results> {
    let remedy = "run `comfy-test run` again, or remove that folder";
    let results: Results = text::decode(UNREADABLE, name, bytes)
        .and_then(|text| text::parse_json(UNREADABLE, name, &text))
        .map_err(|error| error.with_help(remedy))?;
    // Every field has a default, so any other program's results.json would parse too.
    if results.timestamp.is_empty() {
        let message = format!("{name} is not the result of a run: it has no `timestamp`");
        return Err(Diagnostic::error(UNREADABLE, message).with_help(remedy));
    }
    Ok(results)
}
