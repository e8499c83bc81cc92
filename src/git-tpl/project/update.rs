use jigworks::Exit;
use jigworks_git::url;
use jigworks_harness::style::{GOOD, paint};
use jigworks_harness::{Result, text};
use jigworks_project::{MergeOptions, Project, Update, Workspace};
use jigworks_template::Kind;
use serde_json::{Value, json};

use super::{
    IdArgs, RemoteArgs, RenderingArgs, here, may_ask, note, refuse_offline, report, within,
};
use crate::options::{Global, VersionArgs};

/// Render the template again onto its ref, leaving HEAD and the rendered files as they are
#[derive(Debug, clap::Args)]
pub struct UpdateArgs {
    #[command(flatten)]
    version: VersionArgs,

    #[command(flatten)]
    rendering: RenderingArgs,

    #[command(flatten)]
    id: IdArgs,

    /// Merge the new rendering too
    #[arg(long, conflicts_with = "dry_run")]
    merge: bool,

    /// Push the ref if it gained a rendering
    #[arg(long)]
    push: bool,

    #[command(flatten)]
    remote: RemoteArgs,

    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl UpdateArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let workspace = if self.dry_run {
            here()?
        } else {
            here()?.locked()?
        };
        within(workspace, |workspace| self.update_all(global, workspace))
    }

    fn update_all(&self, global: &Global, workspace: &Workspace) -> Result<Exit> {
        let options = self
            .rendering
            .options(global, self.version.version(), may_ask(workspace))?;
        let pushes =
            !self.dry_run && (self.push || workspace.config.flag("tpl.autoPush") == Some(true));
        if pushes {
            refuse_offline(global, "pushing")?;
        }
        // A revision means something to one template only.
        let projects = if self.version.reference.is_some() {
            vec![workspace.project(self.id.get())?]
        } else {
            workspace.projects(self.id.get())?
        };
        let (is_one, remote) = (projects.len() == 1, self.remote.name(workspace));
        let (mut payloads, mut conflict) = (Vec::new(), None);
        for mut project in projects {
            report::heading(global, &project);
            let update = project.update(&options, remote, self.dry_run)?;
            update
                .rendering
                .iter()
                .for_each(|rendering| global.show_hooks(rendering));
            report::warnings(workspace);
            let mut payload = self.describe(global, &project, &update)?;
            if pushes && update.is_new {
                project.push(remote, false)?;
                global.say(format!(
                    "Pushed to {}",
                    text::printable(&url::redacted(remote))
                ));
                payload["pushed"] = url::redacted(remote).into();
            }
            if self.merge {
                let merge = project.merge(&MergeOptions::default())?;
                payload["merge"] = report::merge(global, &project, &merge);
                conflict = report::conflict(&merge);
            }
            payloads.push(payload);
            if conflict.is_some() {
                break;
            }
        }
        report::finish(global, payloads, is_one, conflict)
    }

    fn describe(&self, global: &Global, project: &Project<'_>, update: &Update) -> Result<Value> {
        let before = update
            .previous
            .as_ref()
            .filter(|previous| **previous != update.revision);
        report::field(
            global,
            "Revision",
            format!(
                "{}{}",
                before.map_or_default(|before| format!("{before} → ")),
                update.revision
            ),
        );
        let ignored = report::passed_over(global, update.context.as_ref())?;
        let changes = report::changes(global, &update.changes, update.context.as_ref());
        let mut migrations = Vec::new();
        for crossed in &update.migrations {
            let (path, moves) = (&crossed.crossing.path, &crossed.crossing.moves);
            for step in moves {
                global.say(text::printable(&format!(
                    "  moved    {} → {}",
                    step.from, step.to
                )));
            }
            note::show(
                global,
                &format!("from the template's {path}"),
                crossed.message.as_deref().unwrap_or_default(),
            );
            migrations.push(json!({"path": path, "message": crossed.message, "moves": moves}));
        }
        if let Some(context) = update
            .context
            .as_ref()
            .filter(|context| update.is_new && context.template().kind == Kind::Copier)
        {
            note::show(
                global,
                "from the template",
                &context.note()?.unwrap_or_default(),
            );
        }
        let result = self.conclude(global, project, update);
        let mut payload = json!({
            "result": result,
            "id": project.id,
            "ref": project.ref_name(),
            "template": url::redacted(project.source()),
            "revision": update.revision,
            "answersChanged": update.answers_changed,
            "ignoredAnswers": ignored,
        });
        let made = update.is_new && !self.dry_run;
        let more = [
            (self.dry_run, "dryRun", true.into()),
            (made, "commit", json!(update.commit)),
            (made, "previousRevision", json!(update.previous)),
            (self.dry_run || made, "changes", changes),
            (made, "startedNewHistory", update.started_new_history.into()),
            (update.is_new, "migrations", migrations.into()),
            (made, "movedCommit", json!(update.moved_commit)),
            (made, "pushed", Value::Null),
            (
                self.dry_run || update.composed_changed,
                "composedChanged",
                update.composed_changed.into(),
            ),
        ];
        for (_, key, value) in more.into_iter().filter(|(applies, ..)| *applies) {
            payload[key] = value;
        }
        Ok(payload)
    }

    /// Says what happened and what comes next, and gives the `result`.
    fn conclude(&self, global: &Global, project: &Project<'_>, update: &Update) -> &'static str {
        let name = project.ref_name();
        let (result, line) = match (update.is_new, self.dry_run) {
            (false, _) => ("upToDate", format!("{name} is up to date")),
            (true, true) => (
                "wouldUpdate",
                format!("Would update {name}; nothing was written"),
            ),
            (true, false) => ("updated", format!("{} {name}", paint(GOOD, "Updated"))),
        };
        global.say(line);
        if update.answers_changed && !self.dry_run {
            let next = if update.is_pending {
                "the merge commits them"
            } else {
                "they change no file, so commit them yourself"
            };
            global.say(format!(
                "Saved the answers in {}; {next}",
                text::printable(&project.path)
            ));
        }
        if update.is_pending && !self.dry_run && !self.merge {
            global.say("Your files are as they were: `git tpl diff` previews the merge, and `git tpl merge` makes it");
        }
        result
    }
}
