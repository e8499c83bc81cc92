//! The history of renderings that `refs/tpl/<id>` points to.

use jigworks_git::Commit;
use jigworks_harness::Result;

use crate::taken::Taken;
use crate::workspace::folder_of;
use crate::{Crossing, Origin, Project, Trailers, Workspace};

/// The subject of a commit that only moves files. It has no trailers.
const MOVES: &str = "tpl: apply migration moves";

/// A rendered tree, without the project's folder around it.
#[derive(Clone, Debug)]
pub struct Rendered {
    pub tree: String,
    pub origin: Origin,
    pub migrations: Vec<Crossing>,
    /// The tree that the branch had taken when this one was made.
    pub base: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub commit: Commit,
    /// `None` for a commit that only moves files.
    pub rendered: Option<Rendered>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Chain {
    /// Newest first.
    pub links: Vec<Link>,
}

impl Chain {
    /// Follows first parents for as long as they are renderings. Empty if there is no such commit.
    pub fn read(workspace: &Workspace, name: &str) -> Result<Self> {
        let mut links = Vec::new();
        let mut next = workspace.store.commit(name)?;
        while let Some(commit) = next {
            let rendered = match Trailers::read(&commit.message) {
                Some(Trailers {
                    origin,
                    attachment,
                    migrations,
                    base,
                    ..
                }) => {
                    let folder = attachment
                        .as_deref()
                        .and_then(folder_of)
                        .unwrap_or_default();
                    Some(Rendered {
                        tree: workspace.subtree(&commit.tree, folder)?,
                        origin,
                        migrations,
                        base,
                    })
                }
                None if commit.message.starts_with(MOVES) => None,
                None => break,
            };
            next = commit
                .parents
                .first()
                .map_or(Ok(None), |parent| workspace.store.commit(parent))?;
            links.push(Link { commit, rendered });
        }
        Ok(Self { links })
    }

    pub fn tip_id(&self) -> Option<&str> {
        self.links.first().map(|link| &*link.commit.id)
    }

    pub fn tip(&self) -> Option<&Rendered> {
        self.renderings().next()
    }

    pub fn renderings(&self) -> impl Iterator<Item = &Rendered> {
        self.links.iter().filter_map(|link| link.rendered.as_ref())
    }

    pub fn has_commit(&self, id: &str) -> bool {
        self.links.iter().any(|link| link.commit.id == id)
    }

    /// Whether this is the other, or grew from it.
    pub fn extends(&self, other: &Self) -> bool {
        other.tip_id().is_none_or(|id| self.has_commit(id))
    }

    pub fn position(&self, taken: &Taken) -> Option<usize> {
        self.links.iter().position(|link| {
            link.rendered
                .as_ref()
                .is_some_and(|rendered| taken.is(rendered))
        })
    }

    pub fn find(&self, taken: &Taken) -> Option<&Rendered> {
        self.links[self.position(taken)?].rendered.as_ref()
    }
}

impl Project<'_> {
    /// No rendering is an empty one.
    pub(crate) fn tree_of(&self, rendered: Option<&Rendered>) -> String {
        rendered.map_or_else(
            || self.workspace.store.empty_tree(),
            |rendered| rendered.tree.clone(),
        )
    }

    /// Adds a rendered commit to a chain. The ref stays where it is.
    pub(crate) fn append(&self, chain: &mut Chain, name: &str, rendered: Rendered) -> Result<()> {
        let subject =
            format!("tpl: render {name} at {}", rendered.origin.reference).replace('\n', " ");
        let message = format!("{subject}\n\n{}", self.trailers_of(&rendered));
        let commit = self.commit_after(chain, &rendered.tree, &message)?;
        chain.links.insert(
            0,
            Link {
                commit,
                rendered: Some(rendered),
            },
        );
        Ok(())
    }

    /// Files that move in a commit of their own are followed by `git log` and `git rebase`.
    pub(crate) fn append_moves(&self, chain: &mut Chain, tree: &str) -> Result<()> {
        let commit = self.commit_after(chain, tree, &format!("{MOVES}\n"))?;
        chain.links.insert(
            0,
            Link {
                commit,
                rendered: None,
            },
        );
        Ok(())
    }

    pub(crate) fn trailers_of(&self, rendered: &Rendered) -> String {
        let Rendered {
            tree,
            origin,
            migrations,
            base,
        } = rendered.clone();
        let trailers = Trailers {
            origin,
            tree: Some(tree),
            attachment: Some(self.path.clone()),
            base,
            migrations,
        };
        trailers.write(&self.workspace.store.null_id())
    }

    fn commit_after(&self, chain: &Chain, tree: &str, message: &str) -> Result<Commit> {
        let Workspace {
            repository,
            config,
            store,
            ..
        } = self.workspace;
        let tree = self.placed(tree)?;
        if let Some(previous) = chain.links.first() {
            // Comparing teaches the store which objects it need not write.
            store.changes(&previous.commit.tree, &tree)?;
        }
        store.save(&[&tree])?;
        repository.make_commit(config, &tree, chain.tip_id().as_slice(), message)
    }

    /// Points the ref at a chain, if it is still at `from`.
    pub(crate) fn move_ref(&self, from: Option<&str>, chain: &Chain) -> Result<()> {
        match chain.tip_id() {
            Some(tip) if Some(tip) != from => {
                self.workspace
                    .repository
                    .move_ref(&self.ref_name(), from, tip, "git tpl")
            }
            _ => Ok(()),
        }
    }
}
