use jigworks::Exit;
use jigworks_git::url;
use jigworks_harness::style::{GOOD, paint};
use jigworks_harness::{Diagnostic, Result, text};
use jigworks_project::{Init, Provenance, Workspace};
use jigworks_template::Version;
use serde_json::json;

use super::{RenderingArgs, here, may_ask, report, within};
use crate::options::{FormatArgs, Global};

/// Attach a project that Copier, cruft, Cookiecutter or a person made, changing none of its files
#[derive(Debug, clap::Args)]
pub struct AdoptArgs {
    /// The template, if no file of Copier or cruft names it, or if it has moved
    template: Option<String>,

    /// The revision of the template that the project last took
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,

    /// Read only this answers file of Copier, or this `.cruft.json`
    #[arg(long, value_name = "FILE")]
    from: Option<String>,

    #[command(flatten)]
    rendering: RenderingArgs,

    #[command(flatten)]
    format: FormatArgs,

    /// Name the template and its ref, `refs/tpl/ID`
    #[arg(long, value_name = "ID")]
    id: Option<String>,

    /// Replace the attachment of a template that is attached already
    #[arg(long)]
    force: bool,
}

impl AdoptArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        within(here()?.locked()?, |workspace| {
            self.adopt_all(global, workspace)
        })
    }

    fn adopt_all(&self, global: &Global, workspace: &Workspace) -> Result<Exit> {
        let version = self
            .reference
            .clone()
            .map_or(Version::Default, Version::Named);
        let options = self
            .rendering
            .options(global, version, may_ask(workspace))?;
        let init = Init {
            id: self.id.clone(),
            force: self.force,
            kind: self.format.kind,
            no_merge: false,
        };
        let provenances = self.provenances(workspace)?;
        let mut payloads = Vec::new();
        for mut provenance in provenances.clone() {
            provenance.settings.source = options.host.user.expand(
                self.template
                    .as_ref()
                    .unwrap_or(&provenance.settings.source),
            );
            let adopted = workspace.adopt(&provenance, &options, &init)?;
            let (project, revision) = (&adopted.project, adopted.made.rendered.origin.revision());
            report::heading(global, project);
            report::field(global, "Revision", &revision);
            report::warnings(workspace);
            global.show_hooks(&adopted.made.rendering);
            let ignored = report::passed_over(global, Some(&adopted.made.context))?;
            let (rendered, edited) = (
                text::count(adopted.made.rendering.files.len(), "file"),
                adopted.edited.len(),
            );
            global.say(format!(
                "{} in {}: the project has edited or deleted {edited} of {rendered}",
                paint(GOOD, "Adopted"),
                project.path
            ));
            payloads.push(json!({
                "id": project.id,
                "ref": project.ref_name(),
                "template": url::redacted(project.source()),
                "revision": revision,
                "from": provenance.file,
                "commit": adopted.commit,
                "configPath": project.path,
                "edited": adopted.edited,
                "ignoredAnswers": ignored,
            }));
        }
        global.say("`git tpl diff --drift` shows those edits; `git tpl update` brings what the template has changed since");
        report::finish(global, payloads, provenances.len() == 1, None)
    }

    fn provenances(&self, workspace: &Workspace) -> Result<Vec<Provenance>> {
        let is_here = |folder: &str| folder == workspace.repository.prefix;
        if self.template.is_none()
            && self.from.is_none()
            && self.reference.is_some()
            && let Some(project) = workspace
                .project(self.id.as_deref())
                .ok()
                .filter(|project| is_here(&project.folder))
        {
            return Ok(vec![project.provenance()]);
        }
        let mut found = workspace.provenances(self.from.as_deref())?;
        // What an earlier run adopted does not stop the rest.
        let attached = workspace.projects_in(&workspace.repository.prefix)?;
        let is_new = |provenance: &Provenance| {
            attached
                .iter()
                .all(|project| project.answers_file() != provenance.file)
        };
        if !self.force && found.iter().any(is_new) {
            found.retain(is_new);
        }
        match found.len() {
            0 if self.template.is_some() => Ok(vec![Provenance::default()]),
            0 => Err(Diagnostic::error(
                "tpl::adopt::no_record",
                "this folder has no `.copier-answers.yml` and no `.cruft.json`",
            )
            .with_help(
                "name what made it: `git tpl adopt TEMPLATE --ref REVISION --answer KEY=VALUE`",
            )),
            2.. if self.template.is_some() || self.reference.is_some() || self.id.is_some() => {
                let files = text::quoted(
                    found
                        .iter()
                        .filter_map(|provenance| provenance.file.as_ref()),
                );
                Err(Diagnostic::error(
                    "tpl::config::ambiguous",
                    "several templates made this project",
                )
                .with_help(format!("choose one of {files} with --from")))
            }
            _ => Ok(found),
        }
    }
}
