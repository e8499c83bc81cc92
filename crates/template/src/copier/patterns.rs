//! Copier's lists of paths. Unlike in Git, the last line that covers a path wins, at any depth.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub(crate) struct Patterns(Vec<Run>);

/// Lines in a row that work alike.
struct Run {
    lines: Gitignore,
    is_exception: bool,
    /// A line that ends in `/*` covers nothing deeper.
    is_shallow: bool,
}

impl Patterns {
    pub fn new(texts: &[String]) -> Self {
        let lines: Vec<_> = texts
            .iter()
            .flat_map(|text| text.lines())
            .map(str::trim)
            .collect();
        let sort = |line: &str| (line.starts_with('!'), line.ends_with("/*"));
        let runs = lines
            .chunk_by(|left, right| sort(left) == sort(right))
            .filter_map(|run| {
                let mut builder = GitignoreBuilder::new("");
                for line in run {
                    builder
                        .add_line(
                            None,
                            &line
                                .trim_start_matches('!')
                                .replace('{', "\\{")
                                .replace('}', "\\}"),
                        )
                        .ok();
                }
                let (is_exception, is_shallow) = sort(run[0]);
                Some(Run {
                    lines: builder.build().ok()?,
                    is_exception,
                    is_shallow,
                })
            });
        Self(runs.collect())
    }

    pub fn covers(&self, path: &str) -> bool {
        let matches = |run: &&Run| {
            if run.is_shallow {
                run.lines.matched(path, false)
            } else {
                run.lines.matched_path_or_any_parents(path, false)
            }
            .is_ignore()
        };
        self.0
            .iter()
            .rev()
            .find(matches)
            .is_some_and(|run| !run.is_exception)
    }

    /// Whether a path is covered whatever the Jinja in it gives. The answers file moves to its own place.
    pub fn covers_every_rendering(&self, path: &str, is_plain: impl Fn(&str) -> bool) -> bool {
        if is_plain(path) {
            return self.covers(path);
        }
        let folders: Vec<_> = path.split('/').take_while(|name| is_plain(name)).collect();
        let covers_folder = |run: &Run| {
            !run.is_shallow
                && run
                    .lines
                    .matched_path_or_any_parents(folders.join("/"), true)
                    .is_ignore()
        };
        !folders.is_empty()
            && !path.contains("answers_file")
            && !self.0.iter().any(|run| run.is_exception)
            && self.0.iter().any(covers_folder)
    }
}
