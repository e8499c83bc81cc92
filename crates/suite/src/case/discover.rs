//! Finding the case files.

use jigworks_git::Tree;
use jigworks_harness::{Diagnostic, Mode, Result, text};
use jigworks_template::{Format, Value};

use super::{PARSE, SHAPE};

const KEYS: [&str; 7] = [
    "answers",
    "expect",
    "commands",
    "migration",
    "snapshot",
    "git",
    "trust",
];
/// A file in a subfolder that is larger than this is a fixture.
const LARGEST_STRAY: usize = 256 * 1024;

#[derive(Debug)]
pub(crate) struct Found {
    pub name: String,
    pub path: String,
    pub format: Format,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct Discovered {
    /// Sorted by name.
    pub cases: Vec<Found>,
    /// Paths that look like cases but never run: in subfolders, or links.
    pub strays: Vec<String>,
}

/// With `is_shared`, other tools keep files in the folder too, and those are left alone.
pub(crate) fn discover(tree: &Tree, folder: &str, is_shared: bool) -> Result<Discovered> {
    let (entries, formats): (Vec<_>, Vec<_>) = (tree.under(folder).iter())
        .filter_map(|entry| Some((entry, Format::of(&entry.path)?)))
        .unzip();
    let contents = tree.read(&entries)?;
    let mut discovered = Discovered::default();
    for ((entry, format), bytes) in entries.into_iter().zip(formats).zip(contents) {
        let within = entry.path[folder.len()..].trim_start_matches('/');
        let name = within.rsplit_once('.').map_or(within, |(name, _)| name);
        let found = Found {
            name: name.to_owned(),
            path: entry.path.clone(),
            format,
            bytes,
        };
        if within.contains('/') {
            if found.bytes.len() <= LARGEST_STRAY && found.looks_like_case() == Some(true) {
                discovered.strays.push(found.path);
            }
        } else if entry.mode == Mode::Symlink || matches!(name, "" | "." | "..") {
            discovered.strays.push(found.path);
        } else if !is_shared || found.looks_like_case().unwrap_or(format == Format::Toml) {
            discovered.cases.push(found);
        }
    }
    let cases = &mut discovered.cases;
    cases.sort_by(|left, right| left.name.cmp(&right.name));
    if let Some([first, second]) = cases.array_windows().find(|[a, b]| a.name == b.name) {
        let message = format!("`{}` and `{}` are one case", first.path, second.path);
        return Err(Diagnostic::error(SHAPE, message)
            .in_file(&second.path)
            .with_help("rename or remove one of them"));
    }
    Ok(discovered)
}

impl Found {
    /// Generous, so that a misspelt case is an error and not another tool's file. `None` if empty.
    fn looks_like_case(&self) -> Option<bool> {
        let is_near = |key: &str, known: &[&str]| text::closest(key, known).is_some();
        match self.format.parse::<Value>(PARSE, &self.path, &self.bytes) {
            Ok(Value::Table(table)) if table.is_empty() => None,
            Ok(Value::Table(table)) => Some(
                table.keys().all(|key| is_near(key, &KEYS))
                    || table.keys().any(|key| KEYS[..2].contains(&key.as_str())),
            ),
            Ok(_) => Some(false),
            Err(_) => Some(String::from_utf8_lossy(&self.bytes).lines().any(|line| {
                let line = line.trim_start_matches(|first: char| !first.is_alphabetic());
                KEYS[..5].iter().any(|key| line.starts_with(key))
            })),
        }
    }
}
