//! The templates inside the binary, as `builtin:NAME`.
//!
//! Each is written to a repository in the cache, so that every command treats it like any other
//! template. The commit id depends on the files alone, and so is the same on every machine.

use std::fs::File;
use std::path::Path;

use jigworks_git::{Git, Repository};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, platform, text};

use crate::Host;

pub const SCHEME: &str = "builtin:";
/// The name of this release's commit.
pub const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// Each file's template, path and content.
const FILES: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

/// The repository of a built-in template, which also keeps what earlier releases put there.
pub fn open(name: &str, host: &Host) -> Result<Repository> {
    let files: Vec<_> = FILES
        .iter()
        .filter(|(template, ..)| *template == name)
        .collect();
    if files.is_empty() {
        let names: std::collections::BTreeSet<_> =
            FILES.iter().map(|(template, ..)| *template).collect();
        return Err(Diagnostic::error(
            "tpl::resolve::no_such_builtin",
            format!("no built-in template is named `{name}`"),
        )
        .with_help(format!("use one of {}", text::quoted(&names)))
        .suggesting(name, names));
    }
    let folder = host.cache.root().join("builtin").join(name);
    let doing = || format!("cannot use the cache at {}", folder.display());
    let lock =
        platform::create_private_folder(&folder).and_then(|()| File::create(folder.join("lock")));
    let _lock = lock
        .and_then(|file| file.lock().map(|()| file))
        .or_diagnostic("tpl::cache::io", doing)?;
    let mut stream = format!(
        "commit refs/heads/main\ncommitter Jigworks <jigworks@invalid> 0 +0000\ndata {}\n{name}\n",
        name.len()
    )
    .into_bytes();
    for (_, path, bytes) in files {
        stream.extend(format!("M 100644 inline {path}\ndata {}\n", bytes.len()).bytes());
        stream.extend(*bytes);
    }
    let kept = jigworks_harness::files::sha256(&stream);
    for name in [format!("tags/{TAG}"), format!("kept/{kept}")] {
        stream.extend(format!("\nreset refs/{name}\nfrom refs/heads/main\n").bytes());
    }
    let stamp = folder.join("imported");
    let git = |arguments: &[&str]| Git::new(Path::new("."), arguments).env("GIT_DIR", &folder);
    if std::fs::read_to_string(&stamp).ok() != Some(format!("{TAG} {kept}")) {
        git(&[
            "init",
            "--quiet",
            "--bare",
            "--template=",
            "--object-format=sha1",
            "--initial-branch=main",
        ])
        .run()?;
        git(&["fast-import", "--quiet", "--force"])
            .input(stream)
            .run()?;
        std::fs::write(stamp, format!("{TAG} {kept}")).or_diagnostic("tpl::cache::io", doing)?;
    }
    Ok(Repository::bare(folder))
}
