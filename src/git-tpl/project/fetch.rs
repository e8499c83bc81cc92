use jigworks::Exit;
use jigworks_git::url;
use jigworks_harness::{Result, text};
use jigworks_project::{Relation, Workspace};
use serde_json::json;

use super::{IdArgs, RemoteArgs, here, refuse_offline, report, within};
use crate::options::Global;

/// Fetch the rendered refs from a remote; the next update continues from them
#[derive(Debug, clap::Args)]
pub struct FetchArgs {
    #[command(flatten)]
    remote: RemoteArgs,

    /// Say what would be fetched
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    id: IdArgs,
}

impl FetchArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        within(here()?, |workspace| {
            let (projects, remote) = (
                workspace.projects(self.id.get())?,
                self.remote.name(workspace),
            );
            let shown = url::redacted(remote);
            if self.dry_run {
                let refspec = Workspace::fetch_refspec(remote);
                global.say(text::printable(&format!(
                    "Would fetch {refspec} from {shown}"
                )));
                return global.finish(json!({"dryRun": true, "remote": shown, "refspec": refspec}));
            }
            refuse_offline(global, "fetching")?;
            workspace.fetch(remote)?;
            let mut payloads = Vec::new();
            for project in &projects {
                let ([local, theirs], relation) =
                    (project.tips(remote)?, project.relation(remote)?);
                let words = match relation {
                    Some(Relation { ahead, behind }) => {
                        format!("{ahead} ahead of {shown}, {behind} behind")
                    }
                    None if theirs.is_some() => format!("fetched from {shown}"),
                    None => format!("not on {shown}"),
                };
                global.say(text::printable(&format!("{}: {words}", project.ref_name())));
                let state = relation.map_or("absent", Relation::name);
                payloads.push(json!({
                    "remote": shown,
                    "ref": project.ref_name(),
                    "state": state,
                    "localPresent": local.is_some(),
                    "remotePresent": theirs.is_some(),
                    "relation": relation.map(|Relation { ahead, behind }| json!({"ahead": ahead, "behind": behind, "synced": state == "synced", "diverged": state == "diverged"})),
                }));
            }
            report::finish(global, payloads, projects.len() == 1, None)
        })
    }
}
