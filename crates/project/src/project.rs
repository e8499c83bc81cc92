//! One template attached to one folder.

use std::path::{Path, PathBuf};

use jigworks_git::{Item, url};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files, platform};

use crate::workspace::{CONFIG_IO, folder_of};
use crate::{ATTACHMENT, Attachment, Origin, Trailers, Workspace, id, origin};

#[derive(Clone)]
pub struct Project<'w> {
    pub workspace: &'w Workspace,
    /// The attachment, from the top of the repository.
    pub path: String,
    /// From the top of the repository: empty, or ending in `/`.
    pub folder: String,
    pub attachment: Attachment,
    pub id: String,
}

impl<'w> Project<'w> {
    pub(crate) fn new(
        workspace: &'w Workspace,
        path: String,
        attachment: Attachment,
    ) -> Result<Self> {
        let settings = &attachment.settings;
        let id = settings
            .id
            .clone()
            .map_or_else(|| id::derive(&settings.source), Ok);
        let id = id
            .and_then(|id| id::check(&id).map(|()| id))
            .map_err(|error| error.in_file(&path))?;
        Ok(Self {
            workspace,
            folder: folder_of(&path).unwrap_or_default().to_owned(),
            path,
            attachment,
            id,
        })
    }

    pub fn ref_name(&self) -> String {
        format!("refs/tpl/{}", self.id)
    }

    pub fn tracking_ref(&self, remote: &str) -> String {
        format!("refs/remotes/{remote}/tpl/{}", self.id)
    }

    pub fn source(&self) -> &str {
        &self.attachment.settings.source
    }

    pub fn location(&self) -> PathBuf {
        self.workspace.path(&self.folder)
    }

    /// Where a relative source starts. A linked worktree may be anywhere, so a path that leaves the
    /// repository starts in the main one.
    pub(crate) fn base_of(&self, source: &str) -> PathBuf {
        let own = self.location();
        let leaves = Path::new(source)
            .components()
            .take_while(|part| part.as_os_str() == "..")
            .count()
            > self.folder.matches('/').count();
        let main = self
            .workspace
            .main_worktree()
            .map(|top| top.join(&self.folder));
        main.filter(|main| leaves && !url::is_url(source) && main.join(source).exists())
            .unwrap_or(own)
    }

    /// The part of a repository's tree that is this project.
    pub(crate) fn part_of(&self, tree: &str) -> Result<String> {
        self.workspace.subtree(tree, &self.folder)
    }

    /// A tree that holds nothing but this one, in the project's folder.
    pub(crate) fn placed(&self, tree: &str) -> Result<String> {
        self.graft(&self.workspace.store.empty_tree(), tree)
    }

    pub(crate) fn graft(&self, whole: &str, part: &str) -> Result<String> {
        self.workspace.store.edit(
            whole,
            [(self.folder.trim_end_matches('/'), Some(Item::folder(part)))],
        )
    }

    /// git-tpl 0.16 names no attachment, since it knows only one.
    pub(crate) fn owns(&self, trailers: &Trailers) -> bool {
        trailers.attachment.as_deref().unwrap_or(ATTACHMENT) == self.path
    }

    /// Whether a rendering was made from the attachment as it now is.
    pub(crate) fn describes(&self, origin: &Origin) -> bool {
        origin.digest == origin::digest(&self.attachment.answers) && self.has_settings_of(origin)
    }

    pub(crate) fn has_settings_of(&self, origin: &Origin) -> bool {
        let settings = &self.attachment.settings;
        let has_same_rest = origin.pin == settings.reference && origin.root == settings.root;
        origin.source == settings.source && (has_same_rest || origin.answers.is_none())
    }

    pub(crate) fn attachment_in(&self, tree: &str) -> Result<Option<Attachment>> {
        let bytes = self.workspace.store.file_at(tree, &self.path)?;
        bytes
            .map(|bytes| Attachment::parse(&self.path, &bytes))
            .transpose()
    }

    /// Writes the attachment, unless somebody else did since it was read.
    pub(crate) fn save(&mut self, attachment: Attachment) -> Result<()> {
        self.check_unchanged()?;
        self.workspace
            .write_attachment(&self.path, &attachment.text)?;
        self.attachment = attachment;
        Ok(())
    }

    pub(crate) fn check_unchanged(&self) -> Result<()> {
        if self.workspace.read_attachment(&self.path)?.as_deref()
            == Some(self.attachment.text.as_bytes())
        {
            return Ok(());
        }
        Err(Diagnostic::error(
            "tpl::config::changed",
            format!("{} was edited while this command ran", self.path),
        )
        .with_help("run the command again"))
    }
}

impl Workspace {
    /// The top of the main working tree, if this is a linked one.
    pub(crate) fn main_worktree(&self) -> Option<PathBuf> {
        let common = self.repository.common_dir();
        let common = platform::canonical(&common)
            .ok()
            .filter(|_| common != self.repository.git_dir)?;
        Some(
            common
                .parent()
                .filter(|_| common.ends_with(".git"))?
                .to_owned(),
        )
    }

    pub(crate) fn subtree(&self, tree: &str, folder: &str) -> Result<String> {
        let found = self.store.at(tree, folder)?.filter(Item::is_folder);
        Ok(found.map_or_else(|| self.store.empty_tree(), |item| item.id))
    }

    pub(crate) fn write_attachment(&self, path: &str, text: &str) -> Result<()> {
        files::write_atomically(&self.path(path), text.as_bytes())
            .or_diagnostic(CONFIG_IO, || format!("cannot write {path}"))
    }
}
