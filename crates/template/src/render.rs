//! From answers to a tree in memory.

use std::sync::Arc;

use jigworks_harness::files::FileRef;
use jigworks_harness::{Diagnostic, Mode, Result};

use crate::{Composed, Context, SourceFile};

#[derive(Clone, Debug)]
pub struct File {
    pub path: String,
    pub mode: Mode,
    /// Shared with the template if the file is copied.
    pub bytes: Arc<Vec<u8>>,
    /// The file that it came from, as in [`SourceFile::path`].
    pub source: Arc<str>,
    pub templated: bool,
    /// False for a parent's or a composed child's file.
    pub is_own: bool,
    /// A hook, or the original tool, made or changed it.
    pub hooked: bool,
}

impl File {
    /// A file that is known only by its content.
    pub fn stored(path: String, mode: Mode, bytes: Vec<u8>) -> Self {
        Self {
            path,
            mode,
            bytes: Arc::new(bytes),
            source: "".into(),
            templated: false,
            is_own: true,
            hooked: false,
        }
    }

    pub fn as_ref(&self) -> FileRef<'_> {
        FileRef {
            path: &self.path,
            mode: self.mode,
            bytes: &self.bytes,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rendering {
    /// Sorted by path.
    pub files: Vec<File>,
    pub composed: Vec<Composed>,
    pub warnings: Vec<Diagnostic>,
    /// Folders that may be empty, which Copier and Cookiecutter make all the same.
    pub folders: Vec<String>,
    /// What hooks made and the rendering's own `.gitignore` ignores. These are not among `files`.
    pub ignored: Vec<File>,
    /// The hooks, tasks and migrations that ran.
    pub hooks: Vec<String>,
    pub hook_output: String,
    /// The files that code which runs only once has changed, each with a digest of what it found.
    pub carried: std::collections::BTreeMap<String, String>,
    /// The paths that an update must not overwrite.
    pub skip_if_exists: Vec<String>,
    /// The path of Copier's answers file.
    pub answers_file: Option<String>,
}

impl Rendering {
    pub fn get(&self, path: &str) -> Option<&File> {
        let index = self
            .files
            .binary_search_by(|file| file.path.as_str().cmp(path));
        index.ok().map(|index| &self.files[index])
    }

    pub fn file_refs(&self) -> Vec<FileRef<'_>> {
        self.files.iter().map(File::as_ref).collect()
    }
}

impl Context {
    pub fn render(&self) -> Result<Rendering> {
        self.render_keeping(&|_| true)
    }

    /// Renders every file, but may drop at once the content of those that are not kept.
    pub fn render_keeping(&self, is_kept: &(dyn Fn(&File) -> bool + Sync)) -> Result<Rendering> {
        let rendering = match self.scope.sight() {
            Some(sight) => self.render_foreign(&sight),
            None => self
                .own_files(None, &|_| true, is_kept)
                .and_then(|mut rendering| {
                    sort_apart(&mut rendering.files, "tpl::render::collision")?;
                    self.compose(rendering)
                }),
        };
        rendering.map_err(|error| self.without_secrets(error))
    }

    /// Renders only the picked files, with no children, no hooks and no check for collisions.
    pub fn render_only(
        &self,
        is_picked: &(dyn Fn(&SourceFile) -> bool + Sync),
    ) -> Result<Vec<File>> {
        let sight = self
            .scope
            .sight()
            .map(|sight| sight.for_files())
            .transpose();
        let rendering =
            sight.and_then(|sight| self.own_files(sight.as_ref(), is_picked, &|_| true));
        rendering
            .map(|rendering| rendering.files)
            .map_err(|error| self.without_secrets(error))
    }
}

/// Why one part of a path cannot be written.
pub(crate) fn refusal(part: &str) -> Option<&'static str> {
    if part == ".." {
        Some("leads out of the project")
    } else if part.contains(['\\', '\0']) {
        Some("holds a backslash or a NUL")
    } else if part.contains(char::REPLACEMENT_CHARACTER) {
        Some("is not UTF-8")
    } else {
        is_git_folder(part).then_some("leads into `.git`")
    }
}

/// Whether Git, Windows or macOS would take a name for `.git`.
pub(crate) fn is_git_folder(part: &str) -> bool {
    let is_invisible = |character| matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name = part
        .split(':')
        .next()
        .unwrap_or_default()
        .trim_end_matches(['.', ' ']);
    let letters = || {
        name.chars()
            .filter(|&character| !is_invisible(character))
            .map(|character| character.to_ascii_lowercase())
    };
    letters().eq(".git".chars()) || letters().eq("git~1".chars())
}

/// Sorts the files, and refuses two at one path or one below another.
pub(crate) fn sort_apart(files: &mut [File], code: &'static str) -> Result<()> {
    files.sort_by(|left, right| left.path.cmp(&right.path));
    for (index, file) in files.iter().enumerate() {
        let rests = files[index + 1..]
            .iter()
            .map_while(|other| Some((other, other.path.strip_prefix(&file.path)?)));
        let mut clashing = rests.take_while(|(_, rest)| rest.as_bytes().first() <= Some(&b'/'));
        if let Some((other, _)) =
            clashing.find(|(_, rest)| rest.is_empty() || rest.starts_with('/'))
        {
            let message = format!(
                "`{}` and `{}` both need the path `{}`",
                file.source, other.source, file.path
            );
            return Err(Diagnostic::error(code, message)
                .in_file(&*other.source)
                .with_help("rename one, or make their conditions exclude each other"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn every_spelling_of_git_is_refused() {
        assert!(
            [
                ".git",
                ".GiT",
                ".git. ",
                "GIT~1",
                ".git::$INDEX_ALLOCATION",
                ".g\u{200c}it"
            ]
            .into_iter()
            .all(is_git_folder)
        );
        assert!(
            ![".github", ".gitignore", "git"]
                .into_iter()
                .any(is_git_folder)
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn finds_exactly_the_paths_that_clash(paths in prop::collection::vec("[a.]{1,2}(/[a0-]{1,2}){0,2}", 0..6)) {
            let file = |path: &String| File::stored(path.clone(), Mode::Regular, Vec::new());
            let clashes = |one: usize, two: usize| one != two && format!("{}/", paths[two]).starts_with(&format!("{}/", paths[one]));
            let expected = (0..paths.len()).any(|one| (0..paths.len()).any(|two| clashes(one, two)));
            prop_assert_eq!(sort_apart(&mut paths.iter().map(file).collect::<Vec<_>>(), "a::b").is_err(), expected);
        }
    }
}
