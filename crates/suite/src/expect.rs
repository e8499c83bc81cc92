//! Checking a case's expectations against a rendering.

use std::collections::{BTreeMap, BTreeSet};

use jigworks_harness::files::FileRef;
use jigworks_harness::{Diagnostic, Severity, text};
use jigworks_template::{Rendering, Template};

use crate::case::{Expect, Needles};
use crate::explore::Inspector;
use crate::failure::Failure;
use crate::pattern::Pattern;

/// `files` is sorted by path.
pub(crate) fn check(expect: &Expect, files: &[FileRef<'_>]) -> Vec<Failure> {
    let mut failures = Vec::new();
    for (written, pattern) in patterns(&expect.files).chain(patterns(&expect.valid)) {
        if pattern.select(files).is_empty() {
            failures.push(Failure::MissingFile {
                path: written.clone(),
                closest: closest(pattern.path(), files),
            });
        }
    }
    for (_, pattern) in patterns(&expect.absent) {
        let mut present = pattern.select(files);
        if present.is_empty() {
            // Another letter case is the same file on macOS and Windows, unless the case wants it.
            let is_wanted = |path| patterns(&expect.files).any(|(_, file)| file.is_or_holds(path));
            present.extend(files.iter().filter(|file| pattern.names_loosely(file.path)));
            present.retain(|file| !is_wanted(file.path));
        }
        failures.extend(present.first().map(|file| Failure::UnexpectedFile {
            path: file.path.to_owned(),
        }));
    }
    check_text(&expect.contains, true, files, &mut failures);
    check_text(&expect.lacks, false, files, &mut failures);
    failures
}

/// Tells which files' content the expectations read, unless a glob makes that any file's.
pub(crate) fn files_to_read(expect: &Expect) -> Option<impl Fn(&str) -> bool + Sync> {
    let paths = expect
        .contains
        .keys()
        .chain(expect.lacks.keys())
        .chain(&expect.valid);
    let read: Vec<_> = paths.filter_map(|path| Pattern::new(path)).collect();
    let is_plain = !read.iter().any(Pattern::may_be_glob);
    is_plain.then_some(move |path: &str| read.iter().any(|pattern| pattern.is_or_holds(path)))
}

/// `expect.valid`: the checks of `explore`, on the files that it names.
pub(crate) fn check_valid(
    expect: &Expect,
    template: &Template,
    rendering: &Rendering,
) -> Vec<Failure> {
    if expect.valid.is_empty() {
        return Vec::new();
    }
    let (inspector, files) = (Inspector::new(template), rendering.file_refs());
    let selected = patterns(&expect.valid).flat_map(|(_, pattern)| pattern.select(&files));
    let paths: BTreeSet<_> = selected.map(|file| file.path).collect();
    let faults = paths.into_iter().filter_map(|path| {
        let error = inspector
            .diagnose(template, rendering.get(path)?)?
            .with_severity(Severity::Error);
        let (path, message) = (path.to_owned(), error.to_string());
        Some(Failure::InvalidFile {
            path,
            message,
            error,
        })
    });
    faults.collect()
}

fn patterns(paths: &[String]) -> impl Iterator<Item = (&String, Pattern)> {
    (paths.iter()).filter_map(|path| Some((path, Pattern::new(path)?)))
}

fn closest(path: &str, files: &[FileRef<'_>]) -> Option<String> {
    let name = |path: &'_ str| path.rsplit('/').next().map(str::to_owned);
    let mut paths = files.iter().map(|file| file.path);
    let found = text::closest(path, paths.clone());
    let moved = || paths.find(|other| name(other) == name(path));
    found.or_else(moved).map(str::to_owned)
}

fn check_text(
    expected: &BTreeMap<String, Needles>,
    is_wanted: bool,
    files: &[FileRef<'_>],
    failures: &mut Vec<Failure>,
) {
    for (written, needles) in expected {
        let selected = Pattern::new(written).map_or_else(Vec::new, |path| path.select(files));
        let is_text = |file: &FileRef<'_>| str::from_utf8(file.bytes).is_ok();
        // A folder or a glob may take in images too; it is about its text files.
        if !selected.iter().any(is_text) {
            let path = written.clone();
            failures.push(match (is_wanted, selected.is_empty()) {
                (true, true) => Failure::ContainsMissingFile { path },
                (true, false) => Failure::ContainsNotUtf8 { path },
                (false, true) => Failure::LacksMissingFile { path },
                (false, false) => Failure::LacksNotUtf8 { path },
            });
        }
        for file in selected {
            let Ok(content) = str::from_utf8(file.bytes) else {
                continue;
            };
            let wrong = |needle: &&String| content.contains(needle.as_str()) != is_wanted;
            failures.extend(needles.0.iter().filter(wrong).map(|needle| {
                let (path, needle) = (file.path.to_owned(), needle.clone());
                if is_wanted {
                    Failure::ContainsMissing { path, needle }
                } else {
                    Failure::LacksPresent { path, needle }
                }
            }));
        }
    }
}

/// Judges an error, or the lack of one, by `expect.error`.
pub(crate) fn check_error(expect: &Expect, error: Option<Diagnostic>) -> Option<Failure> {
    match (expect.error.clone(), error) {
        (None, error) => error.map(Failure::from),
        (Some(expected), None) => Some(Failure::ExpectedError { expected }),
        (Some(expected), Some(error)) => {
            let chain = error.chain();
            let actual: Vec<_> = chain.iter().map(|link| link.code.to_string()).collect();
            (!actual.contains(&expected)).then(|| Failure::WrongError {
                expected,
                actual,
                message: error.to_string(),
                error,
            })
        }
    }
}
