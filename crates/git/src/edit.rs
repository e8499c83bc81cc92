//! Comparing and editing stored trees. Only the folders on the way to a difference are read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jigworks_harness::{Mode, Result};

use crate::Store;
use crate::object::Kind;

const FOLDER: u32 = 0o40_000;
const SUBMODULE: u32 = 0o160_000;

/// What a tree holds under one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub(crate) mode: u32,
    pub id: String,
}

impl Item {
    pub fn file(mode: Mode, id: String) -> Self {
        Self {
            mode: u32::from_str_radix(mode.octal(), 8).unwrap_or_default(),
            id,
        }
    }

    pub fn folder(id: impl Into<String>) -> Self {
        Self {
            mode: FOLDER,
            id: id.into(),
        }
    }

    /// The same mode with other content.
    pub fn with_id(&self, id: String) -> Self {
        Self {
            mode: self.mode,
            id,
        }
    }

    pub fn is_folder(&self) -> bool {
        self.mode == FOLDER
    }

    /// `None` for a folder or a submodule.
    pub fn mode(&self) -> Option<Mode> {
        Mode::from_octal(&self.octal())
    }

    pub fn octal(&self) -> String {
        format!("{:o}", self.mode)
    }
}

/// A file that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    pub old: Option<Item>,
    pub new: Option<Item>,
}

impl Change {
    pub fn kind(&self) -> &'static str {
        match (&self.old, &self.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "modified",
        }
    }
}

/// Names are bytes, so that a neighbour whose name is not UTF-8 survives an edit.
type Children = BTreeMap<Vec<u8>, Item>;

impl Store {
    /// What is at a path; the empty path is the tree itself.
    pub fn at(&self, tree: &str, path: &str) -> Result<Option<Item>> {
        let mut item = Some(Item::folder(tree));
        for name in path.split_terminator('/') {
            item = self.children(item.as_ref())?.remove(name.as_bytes());
        }
        Ok(item)
    }

    /// The content of the file at a path, if there is one.
    pub fn file_at(&self, tree: &str, path: &str) -> Result<Option<Arc<Vec<u8>>>> {
        let item = self.at(tree, path)?.filter(|item| item.mode().is_some());
        item.map(|item| self.read(&item.id)).transpose()
    }

    /// The names in a folder of a tree.
    pub fn names(&self, tree: &str, folder: &str) -> Result<Vec<String>> {
        let children = self.children(self.at(tree, folder)?.as_ref())?;
        Ok(children
            .keys()
            .map(|name| String::from_utf8_lossy(name).into_owned())
            .collect())
    }

    /// Every file of a tree, by path.
    pub fn files(&self, tree: &str) -> Result<BTreeMap<String, Item>> {
        let changes = self.changes(&self.empty_tree(), tree)?.into_iter();
        Ok(changes
            .filter_map(|change| Some((change.path, change.new?)))
            .collect())
    }

    /// Sorted by path.
    pub fn changes(&self, old: &str, new: &str) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let mut pending = vec![(
            String::new(),
            Some(Item::folder(old)),
            Some(Item::folder(new)),
        )];
        while let Some((path, old, new)) = pending.pop() {
            if old == new {
                continue;
            }
            let (before, after) = (self.children(old.as_ref())?, self.children(new.as_ref())?);
            for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let (old, new) = (before.get(name), after.get(name));
                if old != new {
                    let separator = if path.is_empty() { "" } else { "/" };
                    let path = format!("{path}{separator}{}", String::from_utf8_lossy(name));
                    pending.push((path, old.cloned(), new.cloned()));
                }
            }
            let [old, new] = [old, new].map(|side| side.filter(|item| !item.is_folder()));
            if old.is_some() || new.is_some() {
                changes.push(Change { path, old, new });
            }
        }
        changes.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        Ok(changes)
    }

    /// A tree with each path set to an item, or removed. The empty path stands for the whole tree.
    pub fn edit<S: AsRef<str>>(
        &self,
        tree: &str,
        edits: impl IntoIterator<Item = (S, Option<Item>)>,
    ) -> Result<String> {
        let edits: Vec<_> = edits.into_iter().collect();
        let edits = edits
            .iter()
            .map(|(path, item)| (path.as_ref(), item.as_ref()));
        let edited = self.edit_item(Some(Item::folder(tree)), edits.collect())?;
        Ok(edited.map_or_else(|| self.empty_tree(), |item| item.id))
    }

    fn edit_item(
        &self,
        mut item: Option<Item>,
        edits: Vec<(&str, Option<&Item>)>,
    ) -> Result<Option<Item>> {
        let mut below: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (path, new) in edits {
            if path.is_empty() {
                item = new.cloned();
            } else {
                let (name, rest) = path.split_once('/').unwrap_or((path, ""));
                below.entry(name).or_default().push((rest, new));
            }
        }
        if below.is_empty() {
            return Ok(item.filter(|item| !item.is_folder() || item.id != self.empty_tree()));
        }
        let mut children = self.children(item.as_ref())?;
        for (name, edits) in below {
            if let Some(child) = self.edit_item(children.remove(name.as_bytes()), edits)? {
                children.insert(name.into(), child);
            }
        }
        if children.is_empty() {
            // Removals below a file leave the file alone.
            return Ok(item.filter(|item| !item.is_folder()));
        }
        Ok(Some(Item::folder(
            self.add(Kind::Tree, Arc::new(serialize(children))),
        )))
    }

    /// Empty for what is not a folder.
    fn children(&self, item: Option<&Item>) -> Result<Children> {
        let Some(folder) = item.filter(|item| item.is_folder()) else {
            return Ok(Children::new());
        };
        let children = self.parse_tree(&self.read(&folder.id)?);
        let mut memory = self.memory();
        if !memory.made.contains_key(&folder.id) {
            let here = children.values().filter(|item| item.mode != SUBMODULE);
            memory.stored.extend(here.map(|item| item.id.clone()));
        }
        Ok(children)
    }

    pub(crate) fn parse_tree(&self, mut bytes: &[u8]) -> Children {
        let next = || {
            let (space, end) = (memchr::memchr(b' ', bytes)?, memchr::memchr(0, bytes)?);
            let mode = u32::from_str_radix(str::from_utf8(&bytes[..space]).ok()?, 8).ok()?;
            let name = bytes.get(space + 1..end)?.to_vec();
            let (id, rest) = bytes[end + 1..].split_at_checked(self.hash.length())?;
            bytes = rest;
            Some((
                name,
                Item {
                    mode,
                    id: hex::encode(id),
                },
            ))
        };
        std::iter::from_fn(next).collect()
    }
}

fn serialize(children: Children) -> Vec<u8> {
    let mut children: Vec<_> = children.into_iter().collect();
    // Git sorts a folder as if its name ended in a slash.
    children.sort_by_cached_key(|(name, item)| {
        [&name[..], if item.is_folder() { &b"/"[..] } else { b"" }].concat()
    });
    let mut bytes = Vec::new();
    for (name, item) in children {
        let id = hex::decode(&item.id).unwrap_or_default();
        bytes.extend([item.octal().as_bytes(), b" ", &name, b"\0", &id].concat());
    }
    bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config as Runs, RngSeed};

    use super::*;
    use crate::{Config, Git, Repository};

    /// `a.b`, `a` and `a0` sort differently as files and as folders.
    fn files() -> impl Strategy<Value = BTreeMap<String, String>> {
        let files =
            proptest::collection::btree_map("(a|a\\.b|a0|é)(/(a|a\\.b|a0)){0,2}", "x{0,40}", 0..8);
        files.prop_map(|mut files| {
            let paths: Vec<_> = files.keys().cloned().collect();
            files.retain(|path, _| {
                !paths
                    .iter()
                    .any(|other| other.starts_with(&format!("{path}/")))
            });
            files
        })
    }

    proptest! {
        #![proptest_config(Runs { rng_seed: RngSeed::Fixed(1), cases: 24, ..Runs::default() })]

        #[test]
        fn edited_trees_are_those_that_git_would_write(old in files(), new in files(), hash in "sha1|sha256", shared: bool, extra in 0..200usize) {
            let folder = tempfile::tempdir().unwrap();
            Git::new(folder.path(), ["init", "--template=", "--object-format", &hash]).args(shared.then_some("--shared")).run().unwrap();
            let repository = Repository::discover(folder.path()).unwrap().unwrap();
            let store = Store::open(&repository, &Config::read(folder.path()).unwrap()).unwrap();
            // Enough objects make a pack.
            let more = (0..extra).map(|number| (format!("more/{number}"), number.to_string().repeat(number)));
            let [old, new] = [old, new.into_iter().chain(more).collect()].map(|files| {
                let item = |text: String| Some(Item::file(Mode::Regular, store.add_blob(text.into_bytes())));
                store.edit(&store.empty_tree(), files.into_iter().map(|(path, text)| (path, item(text)))).unwrap()
            });
            let edits = store.changes(&old, &new).unwrap().into_iter().map(|change| (change.path, change.new));
            prop_assert_eq!(&store.edit(&old, edits).unwrap(), &new);
            store.save(&[&new]).unwrap();
            repository.git(["fsck", "--strict"]).run().unwrap();
            repository.git(["read-tree", &new]).run().unwrap();
            repository.git(["checkout-index", "--all"]).run().unwrap();
            repository.git(["read-tree", "--empty"]).run().unwrap();
            repository.git(["add", "--all"]).run().unwrap();
            prop_assert_eq!(repository.git(["write-tree"]).run().unwrap().text(), new);
        }
    }
}
