use jigworks::Exit;
use jigworks_git::url;
use jigworks_harness::style::{GOOD, NOTICE, paint};
use jigworks_harness::{Result, text};
use jigworks_project::{Options, Project, Status};
use jigworks_template::{Hooks, Version};
use serde_json::{Value, json};

use super::{IdArgs, here, report, within};
use crate::options::Global;

/// Say whether an update or a merge is pending; if so, exit with 2
#[derive(Debug, clap::Args)]
pub struct StatusArgs {
    /// Compare with the template's working tree
    #[arg(long)]
    dirty: bool,

    #[command(flatten)]
    id: IdArgs,
}

impl StatusArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let version = if self.dirty {
            Version::WorkingTree
        } else {
            Version::Default
        };
        // A slip of the template's author is for `update` to report.
        let options = Options {
            version,
            lenient: true,
            hooks: Hooks::Skip,
            ..Options::new(&global.host(false, false)?)
        };
        within(here()?, |workspace| {
            let (mut payloads, mut is_pending) = (Vec::new(), false);
            let projects = workspace.projects(self.id.get())?;
            let (statuses, edited) = rayon::join(
                || {
                    projects
                        .iter()
                        .map(|project| project.status(&options))
                        .collect::<Vec<_>>()
                },
                // Only JSON reports it, and it costs as much as the project is large.
                || global.json.then(|| workspace.edited_paths()).transpose(),
            );
            let is_clean = edited?.is_some_and(|paths| paths.is_empty());
            for (project, status) in projects.iter().zip(statuses) {
                let status = status?;
                say(global, project, &status);
                is_pending |= status.is_pending();
                payloads.push(payload(project, &status, is_clean));
            }
            global.finish(if payloads.len() == 1 {
                payloads.remove(0)
            } else {
                json!({"templates": payloads, "pending": is_pending})
            })?;
            Ok(if is_pending {
                Exit::Attention
            } else {
                Exit::Success
            })
        })
    }
}

fn say(global: &Global, project: &Project<'_>, status: &Status) {
    report::heading(global, project);
    report::field(
        global,
        "Ref",
        format!(
            "{}, {}",
            project.ref_name(),
            text::count(status.renderings, "rendering")
        ),
    );
    report::field(
        global,
        "Rendered",
        status
            .rendered
            .as_ref()
            .map_or("never".into(), |origin| origin.revision().to_string()),
    );
    report::field(global, "Available", &status.available);
    if let Some(relation) = status.relation {
        report::field(
            global,
            "Remote",
            format!("{} ahead, {} behind", relation.ahead, relation.behind),
        );
    }
    let pending = paint(NOTICE, "Pending:");
    global.say(match (status.is_merged, status.is_outdated) {
        (false, _) if status.is_merging => {
            format!("{pending} the merge is unfinished; resolve any conflicts, then `git commit`")
        }
        (_, true) if status.answers_changed => {
            format!("{pending} the answers were edited; run `git tpl update`")
        }
        (_, true) => format!("{pending} the template gives something new; run `git tpl update`"),
        (false, false) => format!("{pending} a rendering is waiting; run `git tpl merge`"),
        (true, false) if status.template_moved => format!(
            "{}: the template's changes alter no file here",
            paint(GOOD, "Up to date")
        ),
        (true, false) => paint(GOOD, "Up to date"),
    });
}

fn payload(project: &Project<'_>, status: &Status, is_clean: bool) -> Value {
    let rendered = status.rendered.clone().unwrap_or_default();
    let parents = rendered
        .extends
        .iter()
        .filter_map(|parent| parent.rsplit_once('@'));
    let tracking = project.tracking_ref(project.workspace.remote());
    let mut payload = json!({
        "source": url::redacted(project.source()),
        "id": project.id,
        "ref": project.ref_name(),
        "tip": status.tip,
        "renderedReference": status.rendered.as_ref().map(|origin| &origin.reference),
        "renderedCommit": rendered.commit,
        "dirty": rendered.dirty,
        "renderedExtends": parents.map(|(source, revision)| json!({"source": source, "revision": revision})).collect::<Vec<_>>(),
        "availableReferenceDescription": status.available.to_string(),
        "availableCommit": status.available.commit,
        "templateMoved": status.template_moved,
        "answersChanged": status.answers_changed,
        "outdated": status.is_outdated,
        "merged": status.is_merged,
        "merging": status.is_merging,
        "renderingCount": status.renderings,
        "remote": status.relation.map(|relation| json!({"ref": tracking, "ahead": relation.ahead, "behind": relation.behind})),
        "worktreeClean": is_clean,
        "pending": status.is_pending(),
    });
    let available = status.available_composed.as_ref();
    if !rendered.composed.is_empty() || available.is_some_and(|children| !children.is_empty()) {
        payload["renderedComposed"] = json!(rendered.composed);
        payload["availableComposed"] = json!(available);
        payload["composedMoved"] = available
            .is_some_and(|children| *children != rendered.composed)
            .into();
    }
    payload
}
