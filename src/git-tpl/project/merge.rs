use jigworks::Exit;
use jigworks_harness::Result;
use jigworks_project::{MergeOptions, Outcome, Workspace};
use serde_json::json;

use super::{IdArgs, here, report, within};
use crate::options::Global;

/// Merge the newest rendering into the current branch
#[derive(Debug, clap::Args)]
pub struct MergeArgs {
    /// Stop before the commit
    #[arg(long)]
    no_commit: bool,

    /// The commit's message
    #[arg(short, long, value_name = "MSG")]
    message: Option<String>,

    /// Drop the merge that is under way; new answers stay in the attachment
    #[arg(long, conflicts_with_all = ["no_commit", "message"])]
    abort: bool,

    #[command(flatten)]
    id: IdArgs,
}

impl MergeArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        within(here()?.locked()?, |workspace| {
            if !self.abort {
                return self.merge_all(global, workspace);
            }
            workspace.abort_merge()?;
            global.say("Aborted the merge");
            global.finish(json!({"result": "aborted"}))
        })
    }

    fn merge_all(&self, global: &Global, workspace: &Workspace) -> Result<Exit> {
        let options = MergeOptions {
            no_commit: self.no_commit,
            message: self.message.clone(),
        };
        let projects = workspace.projects(self.id.get())?;
        let (mut payloads, mut conflict) = (Vec::new(), None);
        for project in &projects {
            let merge = project.merge(&options)?;
            let mut payload = report::merge(global, project, &merge);
            payload["id"] = json!(project.id);
            payload["ref"] = json!(project.ref_name());
            payloads.push(payload);
            conflict = report::conflict(&merge);
            if conflict.is_some() || merge.outcome == Outcome::Staged {
                break;
            }
        }
        report::finish(global, payloads, projects.len() == 1, conflict)
    }
}
