//! Copier checks a template's submodules out, so their files are the template's too.

use std::path::Path;

use jigworks_git::{Repository, Tree, url};
use jigworks_harness::{Diagnostic, Result};

use super::shelf::MOST_STEPS;
use super::{Shelf, join};
use crate::{Host, Source};

impl Shelf {
    /// With the files of every submodule, from its checkout or else from its address.
    pub fn with_submodules(source: &Source, host: &Host) -> Result<Self> {
        let mut shelf = Self::default();
        let mut pending = vec![(String::new(), source.address.clone(), source.tree.clone())];
        while let Some((folder, address, tree)) = pending.pop() {
            for (path, commit) in tree
                .submodules()
                .iter()
                .filter(|_| folder.matches('/').count() < MOST_STEPS)
            {
                let place = join(&folder, path);
                let own = submodule_address(&tree, path, &address)?;
                let checkout = source
                    .folder
                    .as_ref()
                    .map(|top| top.join(&place))
                    .filter(|path| path.join(".git").exists());
                let inner = submodule(checkout.as_deref(), &own, commit, host).map_err(|cause| {
                    Diagnostic::error("tpl::render::submodule", format!("cannot read the submodule `{place}`"))
                        .with_help("check it out with `git submodule update --init`, or make its address reachable")
                        .caused_by(cause)
                })?;
                pending.push((place, own, inner));
            }
            let entries = tree.entries().to_vec();
            shelf.add(&folder, tree, entries)?;
        }
        Ok(shelf)
    }
}

fn submodule_address(tree: &Tree, path: &str, parent: &str) -> Result<String> {
    let bytes = tree.read_path(".gitmodules")?.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let field = |section: &'_ str, key: &str| {
        let mut pairs = section.lines().filter_map(|line| line.split_once('='));
        pairs
            .find(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim().trim_matches('"').to_owned())
    };
    let section = text
        .split("[submodule")
        .find(|section| field(section, "path").as_deref() == Some(path));
    let address = section
        .and_then(|section| field(section, "url"))
        .unwrap_or_default();
    Ok(if address.starts_with('.') {
        crate::source::join_address(parent, &address)
    } else {
        address
    })
}

fn submodule(checkout: Option<&Path>, address: &str, commit: &str, host: &Host) -> Result<Tree> {
    if let Some(repository) = checkout.map(Repository::discover).transpose()?.flatten()
        && let Ok(tree) = Tree::of_commit(&repository, commit, &[])
    {
        return Ok(tree);
    }
    // As in Git, a submodule may not reach into this machine's other repositories.
    if !url::is_url(address) || address.starts_with("file:") {
        return Err(Diagnostic::error(
            "tpl::render::submodule",
            format!("`{address}` is not a remote address"),
        ));
    }
    Tree::of_commit(&host.cache.open(address, Some(commit))?, commit, &[])
}
