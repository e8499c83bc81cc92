//! When no attachment is found. A rebase drops the merge commit of `init`, and the attachment with it.

use std::collections::BTreeSet;

use jigworks_harness::{Diagnostic, Result, text};

use crate::workspace::folder_of;
use crate::{ATTACHMENT, Attachment, Project, Settings, Trailers, Workspace, id, origin};

impl Workspace {
    /// Made again from the replayed rendering. A command that holds the lock also writes it.
    pub(crate) fn dropped_project(&self) -> Result<Option<Project<'_>>> {
        let Some((path, origin)) = self.rendering_without_attachment()? else {
            return Ok(None);
        };
        let folder = folder_of(&path).unwrap_or_default();
        let settings = Settings {
            id: (!folder.is_empty()).then_some(id::in_folder(&id::derive(&origin.source)?, folder)),
            source: origin.source,
            reference: origin.pin,
            root: origin.root,
            kind: origin.foreign.map(|foreign| foreign.kind),
            skip: Vec::new(),
        };
        let attachment = Attachment::new(settings)
            .with_answers(&origin.answers.unwrap_or_default(), &origin.composed)?;
        if self.is_locked() {
            self.write_attachment(&path, &attachment.text)?;
        }
        let message =
            format!("a rebase dropped {path}; it is made again from the branch's history");
        self.warn([Diagnostic::warning("tpl::ops::recovered", message)
            .with_help("`git tpl update` writes it; commit it then")]);
        Project::new(self, path, attachment).map(Some)
    }

    /// The branch's newest rendering, if it is for the current folder and no commit ever had its attachment.
    fn rendering_without_attachment(&self) -> Result<Option<(String, origin::Origin)>> {
        let Some(head) = self.head()? else {
            return Ok(None);
        };
        let repository = &self.repository;
        let grep = format!("--grep=^{}: ", origin::SOURCE);
        let newest = repository
            .list_commits(["-n1", &grep, &head.id, "--"])?
            .pop();
        let commit = newest.map_or(Ok(None), |id| self.store.commit(&id))?;
        let trailers = commit.and_then(|commit| Trailers::read(&commit.message));
        let Some(Trailers {
            origin,
            attachment: Some(path),
            ..
        }) = trailers
        else {
            return Ok(None);
        };
        let is_here = folder_of(&path).is_some_and(|folder| repository.prefix.starts_with(folder));
        let is_dropped = is_here
            && origin.answers.is_some()
            && repository
                .list_commits(["-n1", "--full-history", &head.id, "--", &path])?
                .is_empty();
        Ok(is_dropped.then_some((path, origin)))
    }

    pub(crate) fn nothing_attached(&self, id: Option<&str>, ids: &BTreeSet<String>) -> Diagnostic {
        let error = |message: &str| Diagnostic::error("tpl::config::missing", message);
        if let Some(id) = id.filter(|_| !ids.is_empty()) {
            return error(&format!("no template here has the id `{id}`"))
                .with_help(format!("use one of {}", text::quoted(ids)))
                .suggesting(id, ids);
        }
        if self.journal_path().exists() {
            return error("no template is attached here: its first merge was not finished")
                .with_help("run `git tpl merge`, which has kept its answers");
        }
        let path = format!("{}{ATTACHMENT}", self.repository.prefix);
        let options = [
            "log",
            "-1",
            "--reflog",
            "--format=%h",
            "--no-patch",
            "--diff-merges=first-parent",
            "--diff-filter=AM",
            "--",
        ];
        let help = match self.repository.git(options).arg(&path).answer() {
            Ok(Some(commit)) if !commit.is_empty() => {
                format!("commit {commit} had one: `git checkout {commit} -- {ATTACHMENT}` brings it back")
            }
            _ => "attach one with `git tpl init TEMPLATE`, or `git tpl adopt` if a template made this project".to_owned(),
        };
        error(&format!(
            "no template is attached here: there is no {ATTACHMENT}"
        ))
        .with_help(help)
    }
}
