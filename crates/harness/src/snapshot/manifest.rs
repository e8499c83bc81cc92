//! The `MANIFEST` of a snapshot: `<mode> <digest> <size> <path>` for each file.
//!
//! The format gives the word `binary` in place of a binary file's digest. We add that digest in a
//! comment on the line before, which other readers skip.

use std::fmt::Write;
use std::io;

use super::{Damage, MANIFEST};
use crate::Mode;
use crate::files::{FileRef, is_binary, sha256, with_line_ends};

const VERSION: &str = "# git-tpl snapshot ";
const BINARY_DIGEST: &str = "# sha256: ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: String,
    pub mode: Mode,
    pub(super) digest: Option<String>,
    size: usize,
}

impl Entry {
    pub(super) fn describes(&self, bytes: &[u8]) -> bool {
        let has_digest = |digest: &String| *digest == sha256(bytes);
        bytes.len() == self.size && self.digest.as_ref().is_none_or(has_digest)
    }

    /// The recorded bytes, from a stored file whose line ends Git may have converted.
    pub(super) fn restore(&self, stored: Vec<u8>) -> Option<Vec<u8>> {
        if self.describes(&stored) {
            return Some(stored);
        }
        let unix = with_line_ends(&stored, b"\n");
        let windows = with_line_ends(&stored, b"\r\n");
        [unix, windows]
            .into_iter()
            .find(|bytes| self.digest.is_some() && self.describes(bytes))
    }

    pub(super) fn missing(&self) -> Damage {
        Damage(format!("`files/{}` is missing", self.path))
    }

    pub(super) fn edited(&self) -> Damage {
        Damage(format!(
            "`files/{}` does not agree with its {MANIFEST}",
            self.path
        ))
    }
}

pub(super) fn write(name: &str, files: &[FileRef<'_>]) -> io::Result<String> {
    let mut files = files.to_vec();
    files.sort_by_key(|file| file.path);
    let mut text = format!("{VERSION}1\n# case: {name}\n# Recorded by --write. Do not edit.\n");
    for FileRef { path, mode, bytes } in files {
        if path.contains(['\n', '\r']) {
            return Err(io::Error::other(format!(
                "the path {path:?} has a line break"
            )));
        }
        let (digest, size) = (sha256(bytes), bytes.len());
        if is_binary(bytes) {
            writeln!(text, "{BINARY_DIGEST}{digest}\n{mode} binary {size} {path}")
        } else {
            writeln!(text, "{mode} {digest} {size} {path}")
        }
        .map_err(io::Error::other)?;
    }
    Ok(text)
}

pub(super) fn read(bytes: &[u8]) -> Result<Vec<Entry>, Damage> {
    let text = str::from_utf8(bytes).map_err(|_| Damage(format!("its {MANIFEST} is not UTF-8")))?;
    let mut entries = Vec::new();
    let mut binary_digest = None;
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        if line
            .strip_prefix(VERSION)
            .is_some_and(|version| version != "1")
        {
            return Err(Damage("a newer release recorded it".to_owned()));
        } else if line.is_empty() || line.starts_with('#') {
            binary_digest = line.strip_prefix(BINARY_DIGEST);
        } else {
            let malformed = || Damage(format!("line {} of its {MANIFEST} is malformed", index + 1));
            entries.push(read_entry(line, binary_digest.take()).ok_or_else(malformed)?);
        }
    }
    entries.sort_by(|left, right| left.path.cmp(&right.path));
    match entries.windows(2).find(|pair| pair[0].path == pair[1].path) {
        Some(pair) => Err(Damage(format!(
            "its {MANIFEST} lists `{}` twice",
            pair[0].path
        ))),
        None => Ok(entries),
    }
}

fn read_entry(line: &str, binary_digest: Option<&str>) -> Option<Entry> {
    let mut fields = line.splitn(4, ' ');
    let mode = Mode::from_octal(fields.next()?)?;
    let digest = Some(fields.next()?)
        .filter(|&digest| digest != "binary")
        .or(binary_digest);
    let size = fields.next()?.parse().ok()?;
    let path = fields.next()?;
    let stays_inside = path
        .split(['/', '\\'])
        .all(|part| !matches!(part, "" | "." | ".."));
    stays_inside.then(|| Entry {
        path: path.into(),
        mode,
        digest: digest.map(Into::into),
        size,
    })
}
