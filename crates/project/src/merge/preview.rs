//! What a merge would give, and how the project differs from what it took. Nothing is checked out.

use jigworks_git::{Git, Item, Stage};
use jigworks_harness::Result;
use jigworks_template::Context;
use serde::Serialize;

use crate::select::{Selection, Selector};
use crate::taken::nothing_taken;
use crate::{Options, Project, Rendered, Workspace, migrations};

/// Two trees of the whole repository.
pub struct Preview {
    pub from: String,
    /// Conflicted files have their markers in it.
    pub tree: String,
    pub conflicts: Vec<String>,
    pub recreated: Vec<String>,
    /// The answers of a fresh rendering, if one was made.
    pub context: Option<Context>,
    pub(crate) stages: Vec<Stage>,
    pub(crate) is_clean: bool,
    /// The outcome is not that of replaying the rendering's own change.
    pub(crate) is_adjusted: bool,
}

impl Preview {
    pub(crate) fn of_nothing(tree: String) -> Self {
        let (conflicts, recreated, stages) = Default::default();
        Self {
            from: tree.clone(),
            tree,
            conflicts,
            recreated,
            context: None,
            stages,
            is_clean: true,
            is_adjusted: false,
        }
    }
}

/// How much one file differs.
#[derive(Clone, Debug, Serialize)]
pub struct Counted {
    pub path: String,
    pub kind: &'static str,
    pub insertions: usize,
    pub deletions: usize,
    pub binary: bool,
}

impl Workspace {
    /// `git diff` of a preview, with pathspecs read from the current folder.
    pub fn git_diff(&self, trees: [&str; 2], options: &[&str], paths: &[String]) -> Result<Git> {
        self.store.save(&trees)?;
        let git = self
            .repository
            .git(["-C", &self.repository.prefix, "diff"])
            .with_globs();
        Ok(git.args(options).args(trees).arg("--").args(paths))
    }

    pub fn count_changes(&self, trees: [&str; 2], paths: &[String]) -> Result<Vec<Counted>> {
        let changes = self.store.changes(trees[0], trees[1])?;
        let lines = self
            .git_diff(
                trees,
                &["--numstat", "-z", "--no-renames", "--no-relative"],
                paths,
            )?
            .run()?
            .items();
        let count = |line: &String| {
            let [added, removed, path] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
                return None;
            };
            let change = &changes[changes
                .binary_search_by(|change| change.path.as_str().cmp(path))
                .ok()?];
            let (insertions, deletions) =
                (added.parse().unwrap_or(0), removed.parse().unwrap_or(0));
            Some(Counted {
                path: path.to_owned(),
                kind: change.kind(),
                insertions,
                deletions,
                binary: added == "-",
            })
        };
        Ok(lines.iter().filter_map(count).collect())
    }
}

impl Project<'_> {
    /// Of merging the ref, or with `fresh` a rendering made now and recorded nowhere.
    pub fn diff(&self, fresh: Option<&Options>) -> Result<Preview> {
        let Some(options) = fresh else {
            let state = self.state(None)?;
            return match self.mergeable(&state)? {
                Some(rendered) => self.preview(&self.tree_of(state.base.as_ref()), rendered),
                None => Ok(Preview::of_nothing(self.workspace.head_tree()?)),
            };
        };
        let (located, mut state) = self.survey(options, None)?;
        let mut made = self.make(located, &mut state, options)?;
        let crossed = state.taken_origin().map_or(Ok(Vec::new()), |taken| {
            migrations::crossed(&made.context, taken)
        })?;
        made.rendered.migrations = crossed
            .into_iter()
            .map(|crossed| crossed.crossing)
            .collect();
        let base = self.tree_of(self.base(&state, options)?.as_ref());
        Ok(Preview {
            context: Some(made.context),
            ..self.preview(&base, &made.rendered)?
        })
    }

    /// From the rendering that was taken to the working tree's copy of those files.
    pub fn drift(&self, options: &Options) -> Result<Preview> {
        let base = self
            .base(&self.state_online(None, options)?, options)?
            .ok_or_else(nothing_taken)?;
        let store = &self.workspace.store;
        let is_skipped = self.skipped()?;
        let edits = self
            .edited_files(&base.tree)?
            .into_iter()
            .filter(|(path, _)| !base.origin.kept.contains(path) && !is_skipped(path));
        let tree = self.placed(&store.edit(&base.tree, edits)?)?;
        Ok(Preview {
            tree,
            ..Preview::of_nothing(self.placed(&base.tree)?)
        })
    }

    /// The ref's rendering, or with `is_fresh` one made now.
    pub fn rendered_tree(
        &self,
        options: &Options,
        is_fresh: bool,
    ) -> Result<(String, Option<Context>)> {
        let mut state = self.state(None)?;
        if is_fresh {
            let made = self.make(self.locate(options)?, &mut state, options)?;
            return Ok((made.rendered.tree, Some(made.context)));
        }
        let rendered = state
            .pending()
            .cloned()
            .map_or_else(|| self.base(&state, options), |tip| Ok(Some(tip)))?;
        Ok((rendered.ok_or_else(|| self.no_rendered_ref())?.tree, None))
    }

    /// Git sees only this project's folder, so that it takes no file of a sibling for a renamed one.
    pub(crate) fn preview(&self, base: &str, rendered: &Rendered) -> Result<Preview> {
        let store = &self.workspace.store;
        let mut preview = Preview::of_nothing(self.workspace.head_tree()?);
        let [base, ours] = migrations::moved(
            store,
            [base, &self.part_of(&preview.from)?],
            &rendered.migrations,
        )?;
        let [base, theirs] =
            self.without_kept([base, rendered.tree.clone()], &ours, rendered, &mut preview)?;
        let [base, ours, theirs] = [
            self.placed(&base)?,
            self.placed(&ours)?,
            self.placed(&theirs)?,
        ];
        let [base, theirs] = self.workspace.as_committed([base, theirs], &ours)?;
        let merge =
            |base: &str, ours: &str| store.merge(base, [ours, &theirs], ["HEAD", &self.ref_name()]);
        let mut merged = merge(&base, &ours)?;
        // Copier overwrites its answers file, however a formatter left it. What it said is in the rendering already.
        let foreign = rendered.origin.foreign.as_ref();
        if let Some((name, _)) = foreign.and_then(|foreign| foreign.answers_file.as_ref())
            && let path = format!("{}{name}", self.folder)
            && store.at(&base, &path)?.is_some()
            && merged.conflicts().contains(&path)
        {
            let new = store.at(&theirs, &path)?;
            let kept = store.at(&ours, &path)?.and(new.clone());
            merged = merge(
                &store.edit(&base, [(&path, new)])?,
                &store.edit(&ours, [(&path, kept)])?,
            )?;
            preview.is_adjusted = true;
        }
        Ok(Preview {
            tree: self.graft(&preview.from, &self.part_of(&merged.tree)?)?,
            conflicts: merged.conflicts(),
            stages: merged.stages,
            is_clean: merged.is_clean,
            ..preview
        })
    }

    fn skipped(&self) -> Result<impl Fn(&str) -> bool> {
        let selector = Selector::new(
            &Selection {
                paths: self.attachment.settings.skip.clone(),
                excluded: Vec::new(),
            },
            "",
        )?;
        Ok(move |path: &str| !selector.named.is_empty() && selector.picks(path))
    }

    /// The base and the rendering, such that skipped files do not change, and kept ones are only made when absent.
    fn without_kept(
        &self,
        trees: [String; 2],
        ours: &str,
        rendered: &Rendered,
        preview: &mut Preview,
    ) -> Result<[String; 2]> {
        let store = &self.workspace.store;
        let [mut base, theirs] = trees;
        let is_skipped = self.skipped()?;
        let changes = if self.attachment.settings.skip.is_empty() {
            Vec::new()
        } else {
            store.changes(&base, &theirs)?
        };
        let undone: Vec<_> = changes
            .into_iter()
            .filter(|change| is_skipped(&change.path))
            .map(|change| (change.path, change.old))
            .collect();
        preview.is_adjusted = !undone.is_empty();
        let mut theirs = store.edit(&theirs, undone)?;
        for path in rendered.origin.kept.iter().filter(|path| !is_skipped(path)) {
            let (old, new) = (store.at(&base, path)?, store.at(&theirs, path)?);
            let removal: [(_, Option<Item>); 1] = [(path, None)];
            base = store.edit(&base, removal.clone())?;
            if store.at(ours, path)?.is_some()
                || self.location().join(path).symlink_metadata().is_ok()
            {
                theirs = store.edit(&theirs, removal)?;
                preview.is_adjusted |= old != new;
            } else if old.is_some() {
                preview.recreated.push(path.clone());
                preview.is_adjusted = true;
            }
        }
        Ok([base, theirs])
    }
}
