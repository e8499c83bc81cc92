//! The paths of an expectation: a file, a folder or a glob, however it is spelt.

use globset::{Glob, GlobBuilder};
use jigworks_harness::files::FileRef;

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// From the top, without `.`, `..` or doubled slashes.
    path: String,
    /// A glob with no folder in it matches at any depth, as in `.gitignore`.
    is_anchored: bool,
}

impl Pattern {
    /// `None` if it names the top itself or something outside.
    pub fn new(written: &str) -> Option<Self> {
        let written = written.trim();
        let mut parts = Vec::new();
        for part in written.split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()?),
                name => parts.push(name),
            }
        }
        (!parts.is_empty()).then(|| Self {
            path: parts.join("/"),
            is_anchored: written.trim_end_matches('/').contains(['/', '\\']),
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// The matches among files sorted by path. A real name wins over its reading as a glob, so
    /// that `app/[id].tsx` means itself.
    pub fn select<'a>(&self, files: &[FileRef<'a>]) -> Vec<FileRef<'a>> {
        if let Ok(index) = files.binary_search_by(|file| file.path.cmp(&self.path)) {
            return vec![files[index]];
        }
        let folder = format!("{}/", self.path);
        let rest = &files[files.partition_point(|file| file.path < &*folder)..];
        match &rest[..rest.partition_point(|file| file.path.starts_with(&folder))] {
            [] => self.select_by_glob(files),
            inside => inside.to_vec(),
        }
    }

    fn select_by_glob<'a>(&self, files: &[FileRef<'a>]) -> Vec<FileRef<'a>> {
        if !self.may_be_glob() {
            return Vec::new();
        }
        let depth = if self.is_anchored { "" } else { "**/" };
        let glob = format!("{depth}{}", self.path);
        let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).build() else {
            return Vec::new();
        };
        let glob = glob.compile_matcher();
        let matches = |file: &&FileRef<'_>| and_folders(file.path).any(|path| glob.is_match(path));
        files.iter().filter(matches).copied().collect()
    }

    /// Why it is no glob, if a `*` shows that it is meant as one. It would match nothing.
    pub fn flaw(&self) -> Option<String> {
        let error = self
            .path
            .contains('*')
            .then(|| Glob::new(&self.path).err())??;
        Some(error.kind().to_string())
    }

    pub fn may_be_glob(&self) -> bool {
        self.path.contains(['*', '?', '[', '{'])
    }

    pub fn is_or_holds(&self, path: &str) -> bool {
        path.strip_prefix(&self.path)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Whether the path is this file, or in this folder, on a file system that ignores letter case.
    pub fn names_loosely(&self, path: &str) -> bool {
        let head = path.get(..self.path.len());
        matches!(path.as_bytes().get(self.path.len()), None | Some(b'/'))
            && head.is_some_and(|head| head.eq_ignore_ascii_case(&self.path))
    }
}

/// A path's folders, then the path itself.
fn and_folders(path: &str) -> impl Iterator<Item = &str> {
    let folders = path.match_indices('/').map(|(index, _)| &path[..index]);
    folders.chain([path])
}

#[cfg(test)]
mod tests {
    use jigworks_harness::Mode;

    use super::*;

    fn selected(pattern: &str) -> Vec<&'static str> {
        let paths = [
            "README.md",
            "app/[id].tsx",
            "app/i.tsx",
            "src.rs",
            "src/a/b.md",
            "src/x",
        ];
        let files = paths.map(|path| FileRef {
            path,
            mode: Mode::Regular,
            bytes: b"",
        });
        let selected = Pattern::new(pattern).unwrap().select(&files);
        selected.iter().map(|file| file.path).collect()
    }

    #[test]
    fn every_spelling_of_a_path_means_the_same() {
        for spelling in [
            "src",
            "src/",
            "./src",
            "/src//",
            r".\src",
            "app/../src",
            "sr?/",
        ] {
            assert_eq!(selected(spelling), ["src/a/b.md", "src/x"], "{spelling}");
        }
        assert_eq!(selected("sr"), [] as [&str; 0]);
    }

    #[test]
    fn a_glob_without_a_folder_matches_at_any_depth() {
        assert_eq!(selected("*.md"), ["README.md", "src/a/b.md"]);
        assert_eq!(selected("./*.md"), ["README.md"]);
        assert_eq!(selected("src/**/*.md"), ["src/a/b.md"]);
        assert_eq!(selected("src/*.md"), [] as [&str; 0]);
    }

    #[test]
    fn a_real_name_wins_over_a_glob() {
        assert_eq!(selected("app/[id].tsx"), ["app/[id].tsx"]);
    }

    #[test]
    fn the_top_and_what_lies_outside_are_no_paths() {
        for written in ["", ".", "/", "../a", "a/../.."] {
            assert!(Pattern::new(written).is_none(), "{written}");
        }
    }
}
