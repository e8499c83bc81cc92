//! Copier's lists of paths. Unlike in Git, the last line that covers a path wins, at any depth.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub(crate) struct Patterns {
    /// Runs of lines of one sense, each with whether it covers or excepts.
    runs: Vec<(bool, Gitignore)>,
}

impl Patterns {
    pub fn new(texts: &[String]) -> Self {
        let lines: Vec<_> = texts
            .iter()
            .flat_map(|text| text.lines())
            .map(str::trim)
            .collect();
        let runs = lines
            .chunk_by(|left, right| left.starts_with('!') == right.starts_with('!'))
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
                Some((!run[0].starts_with('!'), builder.build().ok()?))
            });
        Self {
            runs: runs.collect(),
        }
    }

    pub fn covers(&self, path: &str) -> bool {
        let mut runs = self.runs.iter().rev();
        runs.find(|(_, run)| run.matched_path_or_any_parents(path, false).is_ignore())
            .is_some_and(|(covers, _)| *covers)
    }

    /// Whether a path is covered whatever the Jinja in it gives.
    pub fn covers_every_rendering(&self, path: &str, is_plain: impl Fn(&str) -> bool) -> bool {
        if is_plain(path) {
            return self.covers(path);
        }
        let folders: Vec<_> = path.split('/').take_while(|name| is_plain(name)).collect();
        !folders.is_empty()
            && self.runs.iter().all(|(covers, _)| *covers)
            && self.covers(&folders.join("/"))
    }
}
