//! Git's own three-way merge, in memory, against a base of our choosing.

use std::sync::Arc;

use jigworks_harness::{Diagnostic, Result};
use memchr::memmem;

use crate::command::BACKEND;
use crate::object::Kind;
use crate::{Item, Store};

#[derive(Clone, Debug)]
pub struct Merged {
    /// Conflicted files have their markers in it.
    pub tree: String,
    /// Sorted by path.
    pub stages: Vec<Stage>,
    pub is_clean: bool,
}

/// One version of a conflicted file, as the index holds it.
#[derive(Clone, Debug)]
pub struct Stage {
    pub path: String,
    /// 1 for the base, 2 for ours, 3 for theirs.
    pub number: u8,
    pub item: Item,
}

impl Merged {
    pub fn conflicts(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.stages.iter().map(|stage| stage.path.clone()).collect();
        paths.dedup();
        paths
    }
}

impl Store {
    /// Merges trees with the user's drivers and settings. Conflict markers get the two labels.
    ///
    /// Each tree is wrapped in a throwaway commit, so that the base is the only one that Git can
    /// find, and finding it takes no time however long the project's history is.
    pub fn merge(&self, base: &str, sides: [&str; 2], labels: [&str; 2]) -> Result<Merged> {
        let [ours, theirs] = sides;
        if base == ours || base == theirs || ours == theirs {
            let tree = if base == ours { theirs } else { ours }.to_owned();
            return Ok(Merged {
                tree,
                stages: Vec::new(),
                is_clean: true,
            });
        }
        let root = self.wrap(base, "");
        let commits = sides.map(|tree| self.wrap(tree, &format!("parent {root}\n")));
        self.save(&[base, ours, theirs, &root, &commits[0], &commits[1]])?;
        let options = ["merge-tree", "--write-tree", "-z", "--no-messages"];
        let output = self.repository.git(options).args(&commits).output()?;
        let mut items = output.items().into_iter();
        let (Some(tree), Some(0 | 1)) = (items.next(), output.code) else {
            return Err(
                Diagnostic::error(BACKEND, format!("Git cannot merge: {}", output.stderr))
                    .with_help("merging needs Git 2.38 or later; `git --version` shows yours"),
            );
        };
        let stages = items.filter_map(|line| parse_stage(&line)).collect();
        let mut merged = Merged {
            tree,
            stages,
            is_clean: output.succeeded(),
        };
        self.relabel(
            &mut merged,
            &[(&commits[0], labels[0]), (&commits[1], labels[1])],
        )?;
        Ok(merged)
    }

    fn wrap(&self, tree: &str, parent: &str) -> String {
        let nobody = "git-tpl <> 0 +0000";
        let text = format!("tree {tree}\n{parent}author {nobody}\ncommitter {nobody}\n\n");
        self.add(Kind::Commit, Arc::new(text.into_bytes()))
    }

    /// Git names each side by the id of its throwaway commit: in markers, and in a file that gives way to a folder.
    fn relabel(&self, merged: &mut Merged, labels: &[(&str, &str)]) -> Result<()> {
        let mut edits = Vec::new();
        for path in merged.conflicts() {
            let Some(item) = self
                .at(&merged.tree, &path)?
                .filter(|item| item.mode().is_some())
            else {
                continue;
            };
            let mut bytes = self.read(&item.id)?.to_vec();
            for (id, label) in labels {
                let (mut relabelled, mut from) = (Vec::new(), 0);
                for at in memmem::find_iter(&bytes, id) {
                    relabelled.extend([&bytes[from..at], label.as_bytes()].concat());
                    from = at + id.len();
                }
                bytes.splice(..from, relabelled);
            }
            let renamed = labels.iter().find_map(|(id, label)| {
                Some(path.strip_suffix(id)?.to_owned() + &label.replace('/', "_"))
            });
            let name = match renamed {
                Some(name) if self.at(&merged.tree, &name)?.is_none() => {
                    let stages = merged.stages.iter_mut().filter(|stage| stage.path == path);
                    stages.for_each(|stage| stage.path.clone_from(&name));
                    edits.push((path, None));
                    name
                }
                _ => path,
            };
            edits.push((name, Some(item.with_id(self.add_blob(bytes)))));
        }
        merged.tree = self.edit(&merged.tree, edits)?;
        Ok(())
    }
}

/// Reads `MODE ID STAGE<tab>PATH`.
fn parse_stage(line: &str) -> Option<Stage> {
    let (head, path) = line.split_once('\t')?;
    let [mode, id, number] = head.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let item = Item {
        mode: u32::from_str_radix(mode, 8).ok()?,
        id: id.to_owned(),
    };
    Some(Stage {
        path: path.to_owned(),
        number: number.parse().ok()?,
        item,
    })
}
