//! Passing rendered files through the project's attributes, as `git add` would.
//!
//! The ref holds the bytes that were rendered. The branch holds what line-end rules and clean
//! filters (such as LFS) make of them, so both sides of the template's change are converted first.

use std::collections::BTreeSet;
use std::path::Path;

use jigworks_git::{Change, Item, Repository};
use jigworks_harness::files::{self, FileRef};
use jigworks_harness::{Mode, OrDiagnostic, Result};

use crate::Workspace;

const ATTRIBUTES: &str = ".gitattributes";
const WRITE_FAILED: &str = "tpl::ops::write_failed";

impl Workspace {
    /// The base and the rendering, with the files that differ between them as the branch would store them.
    pub(crate) fn as_committed(&self, trees: [String; 2], ours: &str) -> Result<[String; 2]> {
        let changes = self.store.changes(&trees[0], &trees[1])?;
        let rules = self.attribute_files(&changes)?;
        let has_other_rules = self.config.get("core.attributesFile").is_some()
            || self
                .repository
                .common_dir()
                .join("info/attributes")
                .exists();
        if rules.is_empty() && !has_other_rules {
            return Ok(trees);
        }
        // A working tree of its own, since the rendering's attributes are not checked out yet.
        let folder =
            tempfile::tempdir().or_diagnostic(WRITE_FAILED, || "cannot make a temporary folder")?;
        let mut scratch = Repository {
            top: folder.path().to_owned(),
            ..self.repository.clone()
        };
        scratch.environment.extend([
            ("GIT_DIR".into(), scratch.git_dir.clone().into()),
            ("GIT_WORK_TREE".into(), folder.path().into()),
        ]);
        write(
            folder.path(),
            rules.iter().map(|(path, bytes)| (&**path, &bytes[..])),
        )?;
        let mut sides = [Vec::new(), Vec::new()];
        for change in self.converted(&scratch, &changes)? {
            let committed = self.store.at(ours, &change.path)?;
            // A file that was committed as rendered stays comparable with what was rendered.
            if !self.has_crlf(committed.as_ref())? {
                sides[0].extend(
                    change
                        .old
                        .as_ref()
                        .filter(|_| committed != change.old)
                        .map(|item| (&*change.path, item)),
                );
                sides[1].extend(change.new.as_ref().map(|item| (&*change.path, item)));
            }
        }
        Ok([
            self.clean(&scratch, &trees[0], &sides[0])?,
            self.clean(&scratch, &trees[1], &sides[1])?,
        ])
    }

    /// The attribute files that bear on the changes: the project's, followed by what the rendering adds.
    fn attribute_files(&self, changes: &[Change]) -> Result<Vec<(String, Vec<u8>)>> {
        let folders = changes.iter().flat_map(|change| {
            change
                .path
                .match_indices('/')
                .map(|(at, _)| &change.path[..=at])
        });
        let mut rules = Vec::new();
        for folder in folders.chain([""]).collect::<BTreeSet<_>>() {
            let path = format!("{folder}{ATTRIBUTES}");
            let mut bytes = std::fs::read(self.path(&path)).unwrap_or_default();
            let change = changes.binary_search_by(|change| change.path.cmp(&path));
            if let Some(item) = change.ok().and_then(|index| changes[index].new.as_ref()) {
                bytes.extend([b"\n", &self.store.read(&item.id)?[..]].concat());
            }
            rules.extend((!bytes.is_empty()).then_some((path, bytes)));
        }
        Ok(rules)
    }

    /// The changes that a filter or a line-end rule may alter.
    fn converted<'c>(
        &self,
        scratch: &Repository,
        changes: &'c [Change],
    ) -> Result<Vec<&'c Change>> {
        let mut filtered = BTreeSet::new();
        if self
            .config
            .entries()
            .any(|(key, _)| key.starts_with("filter."))
        {
            let git = scratch
                .git(["check-attr", "-z", "--stdin", "filter"])
                .items(changes.iter().map(|change| &change.path));
            let answers = git.run()?.items();
            filtered.extend(
                answers
                    .as_chunks::<3>()
                    .0
                    .iter()
                    .filter(|answer| answer[2] != "unspecified")
                    .map(|answer| answer[0].clone()),
            );
        }
        let mut converted = Vec::new();
        for change in changes
            .iter()
            .filter(|change| !change.path.ends_with(ATTRIBUTES) && !change.path.contains('\n'))
        {
            if filtered.contains(&change.path)
                || self.has_crlf(change.old.as_ref())?
                || self.has_crlf(change.new.as_ref())?
            {
                converted.push(change);
            }
        }
        Ok(converted)
    }

    fn has_crlf(&self, item: Option<&Item>) -> Result<bool> {
        let bytes = item
            .filter(|item| item.mode().is_some())
            .map(|item| self.store.read(&item.id))
            .transpose()?;
        Ok(bytes.is_some_and(|bytes| bytes.contains(&b'\r') && !files::is_binary(&bytes)))
    }

    fn clean(&self, scratch: &Repository, tree: &str, items: &[(&str, &Item)]) -> Result<String> {
        let items: Vec<_> = items
            .iter()
            .filter(|(_, item)| item.mode() != Some(Mode::Symlink))
            .collect();
        if items.is_empty() {
            return Ok(tree.to_owned());
        }
        let contents = items
            .iter()
            .map(|(_, item)| self.store.read(&item.id))
            .collect::<Result<Vec<_>>>()?;
        write(
            &scratch.top,
            items
                .iter()
                .zip(&contents)
                .map(|((path, _), bytes)| (*path, &bytes[..])),
        )?;
        // Only committed rules count, so that every teammate converts alike.
        let git = scratch.git([
            "-c",
            "core.autocrlf=false",
            "-c",
            "core.safecrlf=false",
            "hash-object",
            "-w",
            "--stdin-paths",
        ]);
        let paths: Vec<_> = items
            .iter()
            .map(|(path, _)| format!("./{path}\n"))
            .collect();
        let ids = git.input(paths.concat()).run()?.text();
        self.store.edit(
            tree,
            items
                .iter()
                .zip(ids.lines())
                .map(|((path, item), id)| (path, Some(item.with_id(id.to_owned())))),
        )
    }
}

fn write<'a>(folder: &Path, contents: impl Iterator<Item = (&'a str, &'a [u8])>) -> Result<()> {
    let contents: Vec<_> = contents
        .map(|(path, bytes)| FileRef {
            path,
            mode: Mode::Regular,
            bytes,
        })
        .collect();
    files::write_tree(folder, &contents)
        .or_diagnostic(WRITE_FAILED, || "cannot write to a temporary folder")
}
