use jigworks::Exit;
use jigworks_git::url;
use jigworks_harness::{Result, text};
use serde_json::json;

use super::{IdArgs, RemoteArgs, here, refuse_offline, report, within};
use crate::options::Global;

/// Push the rendered refs to a remote, never by force
#[derive(Debug, clap::Args)]
pub struct PushArgs {
    #[command(flatten)]
    remote: RemoteArgs,

    /// Say what would be pushed
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    id: IdArgs,
}

impl PushArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        if !self.dry_run {
            refuse_offline(global, "pushing")?;
        }
        within(here()?, |workspace| {
            let (projects, remote) = (
                workspace.projects(self.id.get())?,
                self.remote.name(workspace),
            );
            let mut payloads = Vec::new();
            for project in &projects {
                project.push(remote, self.dry_run)?;
                let (verb, shown) = (
                    if self.dry_run { "Would push" } else { "Pushed" },
                    url::redacted(remote),
                );
                global.say(text::printable(&format!(
                    "{verb} {} to {shown}",
                    project.ref_name()
                )));
                let mut payload = json!({"remote": shown, "ref": project.ref_name()});
                if self.dry_run {
                    payload["dryRun"] = true.into();
                }
                payloads.push(payload);
            }
            report::finish(global, payloads, projects.len() == 1, None)
        })
    }
}
