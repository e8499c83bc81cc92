//! What differs between operating systems in the file system.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

/// A path with `/` between its parts.
pub fn slashed(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// The real location of a path, in a form that other programs accept.
pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    let path = fs::canonicalize(path)?;
    // Git and Python do not take Windows' verbatim paths.
    let plain = path.to_str().and_then(|text| text.strip_prefix(r"\\?\"));
    let plain = plain
        .filter(|text| !text.starts_with("UNC"))
        .map(PathBuf::from);
    Ok(plain.unwrap_or(path))
}

/// The first program of that name on `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let runs =
        |metadata: Metadata| metadata.is_file() && (cfg!(windows) || is_executable(&metadata));
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(&name))
        .find(|path| fs::metadata(path).is_ok_and(runs))
}

/// Makes a folder, and those above it, for the user's eyes only.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Swaps two folders: in one step where the file system can, else by three renames.
pub(crate) fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    let aside = first.with_added_extension("old");
    fs::rename(second, &aside)?;
    fs::rename(first, second)?;
    fs::rename(aside, first)
}

pub use system::{create, is_executable, is_root, symlink};

#[cfg(unix)]
mod system {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

    use super::{File, Metadata, Path, io};

    pub fn is_executable(metadata: &Metadata) -> bool {
        metadata.permissions().mode() & 0o100 != 0
    }

    /// Makes a new file; the user's umask applies, as it does to a checkout.
    pub fn create(path: &Path, executable: bool) -> io::Result<File> {
        let mode = if executable { 0o777 } else { 0o666 };
        File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)
    }

    pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }

    pub fn is_root() -> bool {
        rustix::process::geteuid().is_root()
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::fs::{symlink_dir, symlink_file};

    use super::{File, Metadata, Path, io};

    pub fn is_executable(_: &Metadata) -> bool {
        false
    }

    pub fn create(path: &Path, _executable: bool) -> io::Result<File> {
        File::create_new(path)
    }

    pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        if link.with_file_name(target).is_dir() {
            symlink_dir(target, link)
        } else {
            symlink_file(target, link)
        }
    }

    pub fn is_root() -> bool {
        false
    }
}
