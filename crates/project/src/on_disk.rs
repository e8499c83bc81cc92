//! The working tree's copy of rendered files.

use jigworks_git::Item;
use jigworks_harness::{Mode, OrDiagnostic, Result, files};

use crate::Project;

impl Project<'_> {
    /// The files of a rendering that the project has changed, with what it has now; `None` if it deleted them.
    pub(crate) fn edited_files(&self, rendering: &str) -> Result<Vec<(String, Option<Item>)>> {
        let store = &self.workspace.store;
        let rendered = store.files(rendering)?;
        let found = self.read_files(rendered.keys().map(String::as_str))?;
        let mut edits = Vec::new();
        for ((path, item), found) in rendered.into_iter().zip(found) {
            let found = match found {
                Some(found) if found.id != item.id => Some(self.with_line_ends_of(&item, found)?),
                found => found,
            };
            if found.as_ref() != Some(&item) {
                edits.push((path, found));
            }
        }
        Ok(edits)
    }

    /// Each file as it is on disk, or in HEAD if a sparse checkout leaves it out.
    pub(crate) fn read_files<'p>(
        &self,
        paths: impl Iterator<Item = &'p str>,
    ) -> Result<Vec<Option<Item>>> {
        let workspace = self.workspace;
        let head = self.part_of(&workspace.head_tree()?)?;
        let trusts_modes = workspace.config.flag("core.fileMode") != Some(false);
        let read = |path: &str| {
            let file = self.location().join(path);
            let committed = || {
                workspace
                    .store
                    .at(&head, path)
                    .map(|item| item.filter(|item| item.mode().is_some()))
            };
            let Some(mut mode) = file
                .symlink_metadata()
                .ok()
                .and_then(|found| Mode::of(&found))
            else {
                return if workspace.is_sparse() {
                    committed()
                } else {
                    Ok(None)
                };
            };
            if !trusts_modes {
                mode = committed()?.and_then(|item| item.mode()).unwrap_or(mode);
            }
            let bytes = files::read(&file, mode)
                .or_diagnostic("tpl::config::io", || format!("cannot read {path}"))?;
            Ok(Some(Item::file(mode, workspace.store.add_blob(bytes))))
        };
        paths.map(read).collect()
    }

    /// Line ends that differ throughout are the checkout's doing, not an edit.
    fn with_line_ends_of(&self, rendered: &Item, found: Item) -> Result<Item> {
        let store = &self.workspace.store;
        let (model, bytes) = (store.read(&rendered.id)?, store.read(&found.id)?);
        let end = [&b"\n"[..], b"\r\n"]
            .into_iter()
            .find(|end| files::with_line_ends(&model, end) == *model);
        Ok(
            match end.filter(|_| !files::is_binary(&model) && !files::is_binary(&bytes)) {
                Some(end) => found.with_id(store.add_blob(files::with_line_ends(&bytes, end))),
                None => found,
            },
        )
    }
}
