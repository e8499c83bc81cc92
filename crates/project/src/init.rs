//! Attaching a template to a folder, and merging its first rendering.

use std::path::Path;

use jigworks_git::{Change, Git, Repository, url};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, platform};
use jigworks_template::{Kind, Source, Template, Version};
use serde::Serialize;

use crate::merge::Taking;
use crate::state::State;
use crate::taken::NO_BASE;
use crate::workspace::folder_of;
use crate::{ATTACHMENT, Attachment, Made, Merge, Options, Project, Settings, Workspace, id};

#[derive(Clone, Debug, Default)]
pub struct Init {
    pub id: Option<String>,
    /// Starts over on an attachment, ignoring its answers.
    pub force: bool,
    /// Commits the attachment alone.
    pub no_merge: bool,
    /// Stored even if it is `Native`, which is otherwise left unsaid.
    pub kind: Option<Kind>,
}

pub struct Initialised<'w> {
    pub project: Project<'w>,
    pub made: Made,
    /// The rendered commit.
    pub commit: String,
    pub changes: Vec<Change>,
    pub merge: Option<Merge>,
    pub note: Option<String>,
    pub remotes: Vec<AddedRemote>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AddedRemote {
    pub name: String,
    pub url: String,
    /// `added`, `unchanged` or `skipped`.
    pub status: &'static str,
    /// The other address that a skipped remote has.
    pub existing: Option<String>,
}

impl Workspace {
    /// For a project in this folder, which need not exist yet if it is in a repository.
    pub fn for_folder(folder: &Path, new_repository: bool) -> Result<Self> {
        // `git init` makes `objects` last, so one that was killed is run again.
        let git_dir = folder.join(".git");
        if new_repository && !git_dir.is_file() && !git_dir.join("objects").exists() {
            std::fs::create_dir_all(folder).or_diagnostic("tpl::ops::write_failed", || {
                format!("cannot make {}", folder.display())
            })?;
            Git::new(folder, ["init", "--quiet"]).run()?;
        }
        let absolute = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
        let existing = absolute
            .ancestors()
            .find(|folder| folder.exists())
            .unwrap_or(&absolute);
        let rest = platform::slashed(absolute.strip_prefix(existing).unwrap_or(Path::new("")));
        let opened = Self::open(existing).and_then(|mut workspace| {
            for name in rest.split('/').filter(|name| !name.is_empty()) {
                workspace.repository.prefix.extend([name, "/"]);
            }
            refuse_ignored(&workspace.repository).map(|()| workspace)
        });
        match opened {
            Ok(workspace) if !rest.split('/').any(|name| name == "..") => Ok(workspace),
            Err(error) if rest.is_empty() => Err(error),
            _ => Err(Diagnostic::error(
                "tpl::ops::no_such_directory",
                format!("there is no folder {}", folder.display()),
            )
            .with_help("pass --init to make it, with a new repository")),
        }
    }

    /// Attaches a template to the folder that the workspace was opened from.
    pub fn init(
        &self,
        template: &Template,
        options: &Options,
        init: &Init,
    ) -> Result<Initialised<'_>> {
        let reference = if let Version::Named(name) = &options.version {
            Some(name.clone())
        } else {
            None
        };
        let mut project = self.attach(
            template,
            Settings {
                reference,
                ..Settings::default()
            },
            init,
        )?;
        self.check_idle(&project.path)?;
        if !init.no_merge {
            self.check_no_edits()?;
        }
        if options.inputs.interactive {
            // Before the questions, so that no answer is typed in vain.
            self.repository.author()?;
        }
        let mut state = project.state_for_init(init.force)?;
        let made = project.make_after(template, &mut state, options)?;
        let (note, remotes) = (made.context.note()?, made.context.remotes()?);
        project.attachment = project
            .attachment
            .with_answers(&made.context.recorded(), &made.rendering.composed)?;
        state.base = project.base(&state, options)?;
        let changes = self
            .store
            .changes(&project.tree_of(state.base.as_ref()), &made.rendered.tree)?;
        project.append_base(&mut state, &template.name)?;
        project.append(&mut state.chain, &template.name, made.rendered.clone())?;
        let taking = project.first_taking(&state, &template.name, init.no_merge)?;
        self.check_way(&taking)?;

        project.move_ref(state.local.as_deref(), &state.chain)?;
        let remotes = remotes
            .into_iter()
            .map(|(name, url)| self.add_remote(name, url))
            .collect::<Result<_>>()?;
        project.write_untracked(&made.rendering)?;
        let taken = self.take(&taking, true)?;
        let merge = (!init.no_merge).then_some(taken);
        let commit = state.chain.tip_id().unwrap_or_default().to_owned();
        Ok(Initialised {
            project,
            made,
            commit,
            changes,
            merge,
            note,
            remotes,
        })
    }

    /// The project that a template would be here. Nothing is written.
    pub(crate) fn attach(
        &self,
        template: &Template,
        settings: Settings,
        init: &Init,
    ) -> Result<Project<'_>> {
        let (folder, source) = (&self.repository.prefix, template.source());
        let stored = self.spelling(source);
        let derived = || id::derive(&source.address).or_else(|_| id::derive(&name_of(source)));
        let id = match &init.id {
            Some(id) => id.clone(),
            None if folder.is_empty() => derived()?,
            None => self.id_below_top(&derived()?, folder)?,
        };
        let settings = Settings {
            id: (id::derive(&stored).ok().as_ref() != Some(&id)).then(|| id.clone()),
            source: stored,
            kind: init
                .kind
                .or(Some(template.kind).filter(|kind| *kind != Kind::Native)),
            ..settings
        };
        let mut attachment = Attachment::new(settings);
        let others = self.projects_in(folder)?;
        let replaces_any = init.force && init.id.is_none() && others.len() == 1;
        let is_same = |other: &&Project| {
            other.id == id
                || replaces_any
                || (init.id.is_none() && other.source() == attachment.settings.source)
        };
        let path = match others.iter().find(is_same) {
            Some(other) if init.force => other.path.clone(),
            // An aborted or interrupted `init` leaves its answers, uncommitted.
            Some(other) if self.store.at(&self.head_tree()?, &other.path)?.is_none() => {
                attachment = attachment.with_answers(&other.attachment.answers, &[])?;
                other.path.clone()
            }
            Some(other) => {
                return Err(Diagnostic::error("tpl::ops::already_initialised", format!("the template `{}` is attached here already", other.id))
                    .in_file(&other.path)
                    .with_help("run `git tpl update`; or pass --force to start over, or another --id to attach it twice"));
            }
            None if others.is_empty() => format!("{folder}{ATTACHMENT}"),
            None => format!("{folder}.config/git.tpl.{id}.toml"),
        };
        id::check(&id)?;
        self.check_folders_of(&path)?;
        Project::new(self, path, attachment)
    }

    /// Refs are shared by the whole repository, so the id has the folder in it. Two names may give one slug.
    fn id_below_top(&self, plain: &str, folder: &str) -> Result<String> {
        let paths = self.attachments_below("")?.into_iter();
        let elsewhere = paths.filter(|path| folder_of(path) != Some(folder));
        let projects = elsewhere.flat_map(|path| self.load(vec![path]).unwrap_or_default());
        let used: Vec<_> = projects.map(|project| project.id).collect();
        let first = id::in_folder(plain, folder);
        let (mut id, mut number) = (first.clone(), 1);
        while id == plain || used.contains(&id) {
            number += 1;
            id = format!("{first}-{number}");
        }
        Ok(id)
    }

    /// A source as the attachment stores it: a path from the project's folder, or an address with no password.
    fn spelling(&self, source: &Source) -> String {
        let Some(template) = &source.folder else {
            let is_web = source.address.starts_with("http");
            return if is_web {
                url::without_user(&source.address)
            } else {
                source.address.clone()
            };
        };
        let own = platform::canonical(&self.repository.top)
            .unwrap_or_else(|_| self.repository.top.clone());
        let top = self
            .main_worktree()
            .filter(|_| !template.starts_with(&own))
            .unwrap_or(own);
        let from = top.join(&self.repository.prefix);
        let shared = from
            .components()
            .zip(template.components())
            .take_while(|(left, right)| left == right)
            .count();
        if shared == 0 {
            return platform::slashed(template);
        }
        let up = from.components().skip(shared).map(|_| "..".into());
        let parts: Vec<_> = up
            .chain(
                template
                    .iter()
                    .skip(shared)
                    .map(|name| name.to_string_lossy()),
            )
            .collect();
        if parts.first().is_some_and(|first| first == "..") {
            parts.join("/")
        } else {
            format!("./{}", parts.join("/"))
        }
    }

    fn add_remote(&self, name: String, url: String) -> Result<AddedRemote> {
        let existing = self
            .config
            .get(&format!("remote.{name}.url"))
            .map(str::to_owned);
        let status = match &existing {
            None => self
                .repository
                .git(["remote", "add", "--", &name, &url])
                .run()
                .map(|_| "added")?,
            Some(existing) if *existing == url => "unchanged",
            Some(_) => "skipped",
        };
        Ok(AddedRemote {
            name,
            url,
            status,
            existing: existing.filter(|_| status == "skipped"),
        })
    }
}

impl Project<'_> {
    /// Without a committed attachment nothing counts as taken, so that an `init` that was reverted can be redone.
    pub(crate) fn state_for_init(&self, force: bool) -> Result<State> {
        let is_attached = self
            .workspace
            .store
            .at(&self.workspace.head_tree()?, &self.path)?
            .is_some();
        match (is_attached && force).then(|| self.state(Some(self.workspace.remote()))) {
            Some(Err(error)) if error.code == NO_BASE => {
                self.state_with(None, Some(self.workspace.remote()))
            }
            Some(state) => state,
            None => self.state_with(None, Some(self.workspace.remote())),
        }
    }

    fn first_taking(&self, state: &State, name: &str, no_merge: bool) -> Result<Taking> {
        let attach = format!("chore(tpl): attach the {name} template");
        let (Some(tip), Some(rendered), false) =
            (state.chain.tip_id(), state.chain.tip(), no_merge)
        else {
            let taken = state.base.as_ref().map(|base| (&*base.tree, &base.origin));
            return self.attachment_taking(
                state,
                &self.attachment.with_record(taken)?,
                format!("{attach}\n"),
            );
        };
        let subject = match &state.head {
            Some(_) => format!(
                "Merge template {name} into {}",
                self.workspace
                    .repository
                    .branch()?
                    .unwrap_or_else(|| "HEAD".into())
            ),
            None => attach,
        };
        let mut taking = self.taking(state, rendered)?;
        taking.parents.push(tip.to_owned());
        taking.message = format!("{subject}\n\n{}\n", self.taken_trailer(&rendered.tree));
        Ok(taking)
    }
}

/// For a source such as `..`, which names nothing.
fn name_of(source: &Source) -> String {
    source.folder.as_deref().map_or_default(platform::slashed)
}

fn refuse_ignored(repository: &Repository) -> Result<()> {
    if !repository.ignores_folder()? {
        return Ok(());
    }
    let message = format!(
        "the repository at {} ignores {}",
        repository.top.display(),
        repository.prefix
    );
    Err(Diagnostic::error("tpl::git::not_a_repository", message)
        .with_help("pass --init to give the project a repository of its own"))
}
