//! Turning the project's edits into a patch for its template.

mod carry;
mod hunks;
mod patch;
mod trace;

use std::collections::BTreeMap;

pub use carry::Unsubstituted;
pub use hunks::Hunk;
use jigworks_git::Item;
use jigworks_harness::{Diagnostic, Mode, Result, files};
use jigworks_template::{File, Revision, SourceFile};
pub use patch::{Patch, Patched};

use serde::Serialize;

use crate::taken::nothing_taken;
use crate::workspace::folder_of;
use crate::{Made, Options, Origin, Project, Selection, select};

/// The project's edits, before any is carried over.
pub struct Backport<'p> {
    project: &'p Project<'p>,
    made: Made,
    pub files: Vec<Edited>,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Serialize)]
pub struct Edited {
    pub rendered: String,
    /// From the template's top.
    pub source: String,
    pub added: bool,
    pub hunks: Vec<Hunk>,
    /// What was rendered and what the project has, or why that cannot go back.
    #[serde(skip)]
    texts: Result<[String; 2]>,
    #[serde(skip)]
    mode: Mode,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub path: String,
    pub reason: &'static str,
}

impl Project<'_> {
    /// Compares the working tree with the rendering that the branch took.
    pub fn backport(&self, selection: &Selection, options: &Options) -> Result<Backport<'_>> {
        let state = self.state_online(None, options)?;
        let taken = state.taken.as_ref().ok_or_else(nothing_taken)?;
        let (tree, made) = if taken.origin.foreign.is_some() {
            // No hook runs: a file that is not as the template alone renders it is refused.
            let tree = self.tree_of(self.base(&state, options)?.as_ref());
            let made = self.render_again(
                &Origin {
                    ran_hooks: false,
                    ..taken.origin.clone()
                },
                Some(&tree),
                options,
            )?;
            (tree, made)
        } else {
            let made = self.rebuild(taken, None, options)?;
            (made.rendered.tree.clone(), made)
        };
        let selector = select::Selector::new(
            selection,
            self.workspace
                .repository
                .prefix
                .strip_prefix(&self.folder)
                .unwrap_or_default(),
        )?;
        let mut edits = self.edited_files(&tree)?;
        for named in &selector.named {
            if !made
                .rendering
                .files
                .iter()
                .any(|file| select::covers(named, &file.path))
            {
                let is_ours =
                    folder_of(&named.0).is_some() || named.0.split('/').any(|name| name == ".git");
                let found = self
                    .read_files([&*named.0].into_iter())?
                    .pop()
                    .flatten()
                    .filter(|_| !is_ours);
                edits.push((
                    named.0.clone(),
                    Some(found.ok_or_else(|| select::unknown_path(&named.0))?),
                ));
            }
        }
        let mut backport = Backport {
            project: self,
            made,
            files: Vec::new(),
            skipped: Vec::new(),
        };
        for (path, found) in edits
            .into_iter()
            .filter(|(path, _)| selector.picks(path))
            .collect::<BTreeMap<_, _>>()
        {
            match found {
                None => backport.skipped.push(Skipped {
                    path,
                    reason: "deleted in the project; a template drops a file by a condition",
                }),
                Some(found) => {
                    let rendered = self.workspace.store.at(&tree, &path)?;
                    backport
                        .files
                        .extend(backport.edited(path, rendered.as_ref(), &found)?);
                }
            }
        }
        Ok(backport)
    }
}

impl Backport<'_> {
    pub fn revision(&self) -> Revision {
        self.made.rendered.origin.revision()
    }

    /// The top of the template's repository, if it is on this machine.
    pub fn template_folder(&self) -> Option<String> {
        let source = self.made.context.template().source();
        let up = source
            .repository
            .as_ref()?
            .prefix
            .matches('/')
            .map(|_| "/..");
        let written = self.project.source().to_owned() + &up.collect::<String>();
        let is_from_here = self.project.workspace.repository.prefix == self.project.folder
            && self.project.workspace.main_worktree().is_none();
        source.folder.as_ref()?;
        Some(if is_from_here {
            written
        } else {
            source.repository.as_ref()?.top.display().to_string()
        })
    }

    /// `None` if only the mode differs.
    fn edited(
        &self,
        path: String,
        rendered: Option<&Item>,
        found: &Item,
    ) -> Result<Option<Edited>> {
        let store = &self.project.workspace.store;
        let file = self.made.rendering.get(&path);
        let mode = found.mode().unwrap_or(Mode::Regular);
        let (old, new) = (
            rendered
                .map(|item| store.read(&item.id))
                .transpose()?
                .unwrap_or_default(),
            store.read(&found.id)?,
        );
        let is_link = mode == Mode::Symlink || rendered.and_then(Item::mode) == Some(Mode::Symlink);
        if rendered.is_some() && old == new && !is_link {
            return Ok(None);
        }
        let refuse = |code: &'static str, problem: &str| {
            Err(Diagnostic::error(code, format!("`{path}` {problem}"))
                .with_help("change the template by hand, and leave this file out with --exclude"))
        };
        let text = |bytes: &[u8]| {
            String::from_utf8(bytes.to_vec())
                .ok()
                .filter(|_| !files::is_binary(bytes))
        };
        let source = file.map_or_else(
            || self.place_for(&path),
            |file| self.stored_at(file).to_owned(),
        );
        let tree = &self.made.context.template().source().tree;
        let texts = match (text(&old), text(&new)) {
            _ if is_link => refuse("tpl::backport::symlink", "is a symbolic link"),
            _ if file.is_some_and(|file| !file.is_own) => refuse(
                "tpl::backport::non_leaf",
                "comes from a parent or a child of the template",
            ),
            _ if rendered.is_some() && file.is_none_or(|file| file.bytes != old) => {
                refuse("tpl::backport::generated", "was made or changed by a hook")
            }
            _ if file.is_some() && tree.get(&source).is_none() => refuse(
                "tpl::backport::non_leaf",
                "comes from a submodule of the template",
            ),
            (Some(old), Some(new)) => Ok([old, new]),
            _ => refuse("tpl::backport::binary", "is not UTF-8 text"),
        };
        let mut hunks = texts
            .as_ref()
            .map_or_default(|[old, new]| hunks::hunks(&path, old, new));
        hunks
            .iter_mut()
            .flat_map(|hunk| &mut hunk.lines)
            .for_each(|line| *line = self.made.context.masked(line));
        Ok(Some(Edited {
            rendered: path,
            source,
            added: rendered.is_none(),
            hunks,
            texts,
            mode,
        }))
    }

    fn source_of(&self, file: &File) -> Option<&SourceFile> {
        let sources = self.made.context.template().files();
        sources.iter().find(|source| source.path == file.source)
    }

    /// Copier and Cookiecutter follow links, and a patch has to name what they lead to.
    fn stored_at<'a>(&'a self, file: &'a File) -> &'a str {
        let target = self
            .source_of(file)
            .and_then(|source| source.target.as_deref());
        target.unwrap_or(&file.source)
    }

    /// A new file goes beside its nearest rendered neighbour, whose folders' names may be Jinja.
    fn place_for(&self, path: &str) -> String {
        let tree = &self.made.context.template().source().tree;
        let is_link = |file: &File| {
            tree.get(&file.source)
                .is_some_and(|entry| entry.mode == Mode::Symlink)
        };
        let own = || {
            self.made
                .rendering
                .files
                .iter()
                .filter(|file| file.is_own && !is_link(file))
        };
        let beside = path.rmatch_indices('/').find_map(|(at, _)| {
            let (file, rest) =
                own().find_map(|file| Some((file, file.path.strip_prefix(&path[..=at])?)))?;
            let source = self.stored_at(file);
            let (end, _) = source.rmatch_indices('/').nth(rest.matches('/').count())?;
            Some(format!("{}{}", &source[..end], &path[at..]))
        });
        let root = self.made.context.template().root.trim_matches('/');
        beside.unwrap_or_else(|| {
            if matches!(root, "" | ".") {
                path.to_owned()
            } else {
                format!("{root}/{path}")
            }
        })
    }
}
