//! Files as Git sees them, and writes that leave either the old content or the new.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::{fmt, fs};

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::platform;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Regular,
    Executable,
    /// The content is the link's target.
    Symlink,
}

impl Mode {
    pub fn octal(self) -> &'static str {
        match self {
            Self::Regular => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
        }
    }

    pub fn from_octal(text: &str) -> Option<Self> {
        let modes = [Self::Regular, Self::Executable, Self::Symlink];
        modes.into_iter().find(|mode| mode.octal() == text)
    }

    /// `None` for what Git does not store: folders, pipes and devices.
    pub fn of(metadata: &fs::Metadata) -> Option<Self> {
        if metadata.is_symlink() {
            Some(Self::Symlink)
        } else if !metadata.is_file() {
            None
        } else if platform::is_executable(metadata) {
            Some(Self::Executable)
        } else {
            Some(Self::Regular)
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.octal())
    }
}

/// One file of a tree in memory. The path is relative and uses `/`.
#[derive(Clone, Copy, Debug)]
pub struct FileRef<'a> {
    pub path: &'a str,
    pub mode: Mode,
    pub bytes: &'a [u8],
}

/// Git's test: a NUL in the first 8,000 bytes.
pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, &bytes[..bytes.len().min(8000)]).is_some()
}

/// The text with every LF and CRLF replaced by `end`.
pub fn with_line_ends(bytes: &[u8], end: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\n") {
            Some(line) => {
                converted.extend([line.strip_suffix(b"\r").unwrap_or(line), end].concat());
            }
            None => converted.extend(line),
        }
    }
    converted
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The content that Git would store: a link's target, or a file's bytes.
pub fn read(path: &Path, mode: Mode) -> io::Result<Vec<u8>> {
    if mode == Mode::Symlink && path.is_symlink() {
        return Ok(platform::slashed(&fs::read_link(path)?).into_bytes());
    }
    fs::read(path)
}

/// Every file and link below a folder, sorted, without following links.
pub fn list(folder: &Path) -> io::Result<Vec<(String, fs::FileType)>> {
    let mut found = Vec::new();
    let mut pending = vec![String::new()];
    while let Some(prefix) = pending.pop() {
        for entry in fs::read_dir(folder.join(&prefix))? {
            let entry = entry?;
            let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
            match entry.file_type()? {
                kind if kind.is_dir() => pending.push(path + "/"),
                kind => found.push((path, kind)),
            }
        }
    }
    found.sort_unstable_by(|left, right| left.0.cmp(&right.0));
    Ok(found)
}

/// Replaces one file in a single step, making its folders as needed.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let existing = fs::metadata(&path).ok();
    // A device or pipe, such as /dev/stdout, cannot be replaced.
    if existing
        .as_ref()
        .is_some_and(|metadata| !metadata.is_file())
    {
        return fs::write(path, bytes);
    }
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().make_in(folder, |path| platform::create(path, false))?;
    file.write_all(bytes)?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.persist(path)?;
    Ok(())
}

/// Writes files into a folder, in parallel, replacing files that are there. No link is followed.
pub fn write_tree(folder: &Path, files: &[FileRef<'_>]) -> io::Result<()> {
    let parents = files.iter().flat_map(|file| {
        let slashes = file.path.match_indices('/');
        slashes.map(|(index, _)| &file.path[..index])
    });
    fs::create_dir_all(folder)?;
    for parent in parents.collect::<BTreeSet<_>>() {
        let path = folder.join(parent);
        match fs::create_dir(&path) {
            Err(_) if fs::symlink_metadata(&path).is_ok_and(|found| found.is_dir()) => {}
            result => result.map_err(|error| naming(parent, &error))?,
        }
    }
    files.par_iter().with_min_len(32).try_for_each(|file| {
        let path = folder.join(file.path);
        match write_new(&path, file) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                fs::remove_file(&path).and_then(|()| write_new(&path, file))
            }
            result => result,
        }
        .map_err(|error| naming(file.path, &error))
    })
}

fn write_new(path: &Path, file: &FileRef<'_>) -> io::Result<()> {
    match file.mode {
        Mode::Symlink => platform::symlink(Path::new(&*String::from_utf8_lossy(file.bytes)), path),
        mode => platform::create(path, mode == Mode::Executable)?.write_all(file.bytes),
    }
}

fn naming(path: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{path}: {error}"))
}

/// Puts the folder `new` where `target` is, and deletes what was there.
pub fn replace_folder(new: &Path, target: &Path) -> io::Result<()> {
    if fs::symlink_metadata(target).is_err() {
        return fs::rename(new, target);
    }
    platform::exchange(new, target)?;
    fs::remove_dir_all(new)
}
