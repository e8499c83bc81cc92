//! From answers to a tree in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jigworks_harness::files::FileRef;
use jigworks_harness::{Diagnostic, Mode, Result};
use rayon::prelude::*;

use crate::files::Segment;
use crate::jinja::{Evaluation, Program};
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
}

impl File {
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
        let rendering = self.own_files(&|_| true).and_then(|mut files| {
            sort_apart(&mut files, "tpl::render::collision")?;
            self.compose(Rendering {
                files,
                ..Rendering::default()
            })
        });
        rendering.map_err(|error| self.without_secrets(error))
    }

    /// Renders only the picked files, with no children and no check for collisions.
    pub fn render_only(
        &self,
        is_picked: &(dyn Fn(&SourceFile) -> bool + Sync),
    ) -> Result<Vec<File>> {
        self.own_files(is_picked)
            .map_err(|error| self.without_secrets(error))
    }

    fn own_files(&self, is_picked: &(dyn Fn(&SourceFile) -> bool + Sync)) -> Result<Vec<File>> {
        let template = self.template();
        let compiled = &template.0.compiled;
        let evaluation = self.scope.evaluation(&template.bodies).reusing_results();
        let mut folders: Vec<Option<String>> = Vec::with_capacity(compiled.folders.len());
        for folder in &compiled.folders {
            let path = render_path(folder, &folders, &evaluation, false)?;
            folders.push(path.map(|path| if path.is_empty() { path } else { path + "/" }));
        }
        // The first error in the files' order is the one reported, so later files need not run.
        let first_failure = AtomicUsize::new(usize::MAX);
        let render = |(index, (file, (name, body))): (usize, (&SourceFile, &(Segment, _)))| {
            if index > first_failure.load(Ordering::Relaxed) || !is_picked(file) {
                return None;
            }
            let path = render_path(name, &folders, &evaluation, true).transpose()?;
            let result =
                path.and_then(|path| render_file(file, path, Option::as_ref(body), &evaluation));
            Some(result.inspect_err(|_| _ = first_failure.fetch_min(index, Ordering::Relaxed)))
        };
        // The order in which data is first read is recorded, so it must not depend on threads.
        let is_orderly = template.data_sources().len() > self.scope.loaded().len() + 1
            || !template.bodies.dialect().is_pure;
        let files = template.files.par_iter().zip(&compiled.files).enumerate();
        let results: Vec<_> = files
            .with_min_len(if is_orderly { usize::MAX } else { 64 })
            .filter_map(render)
            .collect();
        results.into_iter().collect()
    }
}

fn render_file(
    file: &SourceFile,
    path: String,
    body: Option<&Result<Program>>,
    evaluation: &Evaluation<'_>,
) -> Result<File> {
    let bytes = match body {
        None => Arc::clone(&file.bytes),
        Some(program) => Arc::new(run(program, evaluation).map_err(|cause| {
            Diagnostic::error(
                "tpl::render::content",
                format!("cannot render `{}`", file.path),
            )
            .caused_by(cause)
        })?),
    };
    Ok(File {
        path,
        mode: file.mode,
        bytes,
        source: Arc::clone(&file.path),
        templated: body.is_some(),
        is_own: file.layer == 0,
    })
}

fn run(program: &Result<Program>, evaluation: &Evaluation<'_>) -> Result<Vec<u8>> {
    evaluation.bytes(program.as_ref().map_err(Clone::clone)?)
}

/// `None` if this part, or one above it, is empty.
fn render_path(
    segment: &Segment,
    folders: &[Option<String>],
    evaluation: &Evaluation<'_>,
    is_file: bool,
) -> Result<Option<String>> {
    let Some(above) = segment
        .parent
        .map_or(Some(""), |parent| folders[parent].as_deref())
    else {
        return Ok(None);
    };
    let rendered = segment
        .program
        .as_ref()
        .map(|program| run(program, evaluation))
        .transpose()
        .map_err(|cause| {
            Diagnostic::error(
                "tpl::render::path",
                format!("cannot render the name `{}`", segment.text),
            )
            .caused_by(cause)
        })?;
    let rendered = rendered
        .as_deref()
        .map_or((&*segment.text).into(), String::from_utf8_lossy);
    let text = rendered.trim();
    if text.is_empty() {
        return Ok(None);
    }
    let is_nothing = |part: &&str| matches!(*part, "" | ".");
    let vanishes = is_file
        && text
            .rsplit('/')
            .next()
            .is_some_and(|last| is_nothing(&last));
    if let Some(problem) = text
        .split('/')
        .find_map(refusal)
        .or(vanishes.then_some("is no file name"))
    {
        return Err(Diagnostic::error("tpl::render::escapes_tree", format!("the path `{above}{text}` {problem}"))
            .in_file(&segment.source)
            .with_help("a rendered path has to name a place inside the project; check the answers that it is made from"));
    }
    let parts: Vec<_> = text.split('/').filter(|part| !is_nothing(part)).collect();
    Ok(Some(format!("{above}{}", parts.join("/"))))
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
fn is_git_folder(part: &str) -> bool {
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
            let file = |path: &String| File { path: path.clone(), mode: Mode::Regular, bytes: Arc::default(), source: "".into(), templated: false, is_own: true };
            let clashes = |one: usize, two: usize| one != two && format!("{}/", paths[two]).starts_with(&format!("{}/", paths[one]));
            let expected = (0..paths.len()).any(|one| (0..paths.len()).any(|two| clashes(one, two)));
            prop_assert_eq!(sort_apart(&mut paths.iter().map(file).collect::<Vec<_>>(), "a::b").is_err(), expected);
        }
    }
}
