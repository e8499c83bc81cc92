use std::path::PathBuf;

use jigworks::Exit;
use jigworks_git::{Config, url};
use jigworks_harness::{Result, text};
use jigworks_project::{AddedRemote, Init, Options, Outcome, Settings, Workspace};
use jigworks_template::{Hooks, Inputs, Template};
use serde_json::json;

use super::{RenderingArgs, note, report, warn, within};
use crate::options::{FormatArgs, Global, VersionArgs};

/// Attach a template to a project, and merge its first rendering
#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// A folder, the address of a repository, or `builtin:NAME`
    template: String,

    /// The project's folder: the top of a repository, or any folder in one
    #[arg(default_value = ".")]
    dir: PathBuf,

    #[command(flatten)]
    version: VersionArgs,

    #[command(flatten)]
    rendering: RenderingArgs,

    #[command(flatten)]
    format: FormatArgs,

    /// Name the template and its ref, `refs/tpl/ID`
    #[arg(long, value_name = "ID")]
    id: Option<String>,

    /// Make the folder, and a repository in it
    #[arg(long)]
    init: bool,

    /// Start over on a template that is attached already, ignoring its answers
    #[arg(long)]
    force: bool,

    /// Commit the attachment, and leave the merge to `git tpl merge`
    #[arg(long)]
    no_merge: bool,

    /// Ask and write nothing; list the questions, and with --defaults the files
    #[arg(long)]
    dry_run: bool,
}

impl InitArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let mut options = self
            .rendering
            .options(global, self.version.version(), !self.dry_run)?;
        let source = options.host.user.expand(&self.template);
        let settings = Settings {
            source: source.clone(),
            kind: self.format.kind,
            ..Settings::default()
        };
        if self.dry_run {
            options.hooks = Hooks::Skip;
        }
        let request = options.request(&settings, options.version.clone());
        let folder = if self.dir.is_dir() {
            self.dir.clone()
        } else {
            ".".into()
        };
        let (template, config) = rayon::join(
            || Template::load(&request, &options.host),
            || Config::read(&folder),
        );
        let template = template?;
        options.inputs.interactive &= config?.flag("tpl.interactive") != Some(false);
        report::field(global, "Template", url::redacted(&source));
        report::field(global, "Revision", &template.source().revision);
        if self.dry_run {
            return self.preview(global, &template, &options);
        }
        within(
            Workspace::for_folder(&self.dir, self.init)?.locked()?,
            |workspace| self.attach(global, workspace, &template, &options),
        )
    }

    fn attach(
        &self,
        global: &Global,
        workspace: &Workspace,
        template: &Template,
        options: &Options,
    ) -> Result<Exit> {
        let done = workspace.init(
            template,
            options,
            &Init {
                id: self.id.clone(),
                force: self.force,
                no_merge: self.no_merge,
                kind: self.format.kind,
            },
        )?;
        global.show_hooks(&done.made.rendering);
        report::warnings(workspace);
        let (project, context) = (&done.project, Some(&done.made.context));
        let ignored = report::passed_over(global, context)?;
        let changes = report::changes(global, &done.changes, context);
        let merge = done
            .merge
            .as_ref()
            .map(|merge| report::merge(global, project, merge));
        if merge.is_none() {
            global.say(format!(
                "Committed {}. `git tpl diff` previews the merge, and `git tpl merge` makes it",
                project.path
            ));
        }
        done.remotes
            .iter()
            .for_each(|remote| report_remote(global, remote));
        note::show(
            global,
            &format!("from the template {}", template.name),
            done.note.as_deref().unwrap_or_default(),
        );
        let payload = json!({
            "id": project.id,
            "ref": project.ref_name(),
            "template": url::redacted(&template.source().address),
            "revision": template.source().revision,
            "commit": done.commit,
            "changes": changes,
            "merge": merge,
            "configPath": project.path,
            "configCommitted": !done.merge.as_ref().is_some_and(|merge| matches!(merge.outcome, Outcome::Conflicted(_))),
            "ignoredAnswers": ignored,
            "note": done.note,
            "remotes": done.remotes,
        });
        report::finish(
            global,
            vec![payload],
            true,
            done.merge.as_ref().and_then(report::conflict),
        )
    }

    fn preview(&self, global: &Global, template: &Template, options: &Options) -> Result<Exit> {
        let inputs = &options.inputs;
        let is_supplied =
            |name: &String| inputs.typed.contains_key(name) || inputs.supplied.contains_key(name);
        let is_question = |name: &String| {
            template
                .questions()
                .iter()
                .any(|question| question.name == *name)
        };
        let mut questions = Vec::new();
        for name in template.order() {
            let data = name.strip_prefix("data.");
            let kind = if is_question(name) {
                "question"
            } else {
                data.map_or("computed", |_| "data")
            };
            global.say(format!(
                "  {kind:<8} {}{}",
                text::printable(name),
                if is_supplied(name) { " (supplied)" } else { "" }
            ));
            questions.push(
                json!({"name": data.unwrap_or(name), "kind": kind, "supplied": is_supplied(name)}),
            );
        }
        let ignored = template.unknown_answers(inputs)?;
        let mut files = None;
        if self.rendering.answers.defaults {
            let context = template.answer(&Inputs {
                project: Some(self.dir.clone()),
                ..inputs.clone()
            })?;
            report::passed_over(global, Some(&context))?;
            let paths: Vec<_> = context
                .render()?
                .files
                .iter()
                .map(|file| context.masked(&file.path))
                .collect();
            for path in &paths {
                global.say(format!("  file     {}", text::printable(path)));
            }
            files = Some(paths);
        }
        global.say("Nothing was written");
        global.finish(json!({
            "dryRun": true,
            "template": url::redacted(&template.source().address),
            "revision": template.source().revision,
            "questions": questions,
            "files": files,
            "ignoredAnswers": ignored,
        }))
    }
}

fn report_remote(global: &Global, remote: &AddedRemote) {
    let (name, address) = (&remote.name, url::redacted(&remote.url));
    if let Some(existing) = &remote.existing {
        let message = format!(
            "the remote `{name}` stays at {}; the template gives {address}",
            url::redacted(existing)
        );
        warn(
            "tpl::git::remote_exists",
            message,
            format!("`git remote set-url {name} ADDRESS` changes it"),
        );
    } else if remote.status == "added" {
        global.say(text::printable(&format!(
            "Added the remote {name}: {address}"
        )));
    }
}
