use jigworks::Exit;
use jigworks_git::{short, url};
use jigworks_harness::style::{FAINT, NOTICE, paint};
use jigworks_harness::{Result, text};
use jigworks_project::Options;
use jigworks_template::Version;
use serde_json::json;

use super::{IdArgs, here, report, within};
use crate::options::Global;

/// List the template's commits that the branch has taken, or those that lead on to a revision
#[derive(Debug, clap::Args)]
pub struct LogArgs {
    /// A branch, tag or commit of the template
    #[arg(value_name = "REF")]
    reference: Option<String>,

    /// List at most this many
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    max_count: usize,

    /// List them all
    #[arg(long, conflicts_with = "max_count")]
    all: bool,

    /// Give dates in UTC
    #[arg(long)]
    no_relative_date: bool,

    #[command(flatten)]
    id: IdArgs,
}

impl LogArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let version = self
            .reference
            .clone()
            .map_or(Version::Default, Version::Named);
        let options = Options {
            version,
            ..Options::new(&global.host(false, false)?)
        };
        let most = (!self.all).then_some(self.max_count);
        within(here()?, |workspace| {
            let project = workspace.project(self.id.get())?;
            let log = project.log(&options, most)?;
            report::heading(global, &project);
            report::field(global, "Applied", &log.applied);
            if self.reference.is_some() {
                report::field(
                    global,
                    "Target",
                    format!(
                        "{}{}",
                        log.target,
                        if log.descends {
                            ""
                        } else {
                            ", which does not descend from it"
                        }
                    ),
                );
            }
            let is_relative = !self.no_relative_date
                && workspace.config.flag("tpl.log.relativeDate") != Some(false);
            for entry in &log.entries {
                let when = if is_relative {
                    entry.age.clone()
                } else {
                    entry.date()
                };
                global.say(format!(
                    "  {} {} {}",
                    paint(NOTICE, short(&entry.commit)),
                    text::printable(&entry.subject),
                    paint(FAINT, format!("({when})"))
                ));
            }
            global.finish(json!({
                "source": url::redacted(project.source()),
                "id": project.id,
                "ref": project.ref_name(),
                "appliedRendering": log.rendering,
                "applied": log.applied,
                "target": log.target,
                "mode": if self.reference.is_some() { "range" } else { "applied" },
                "targetDescendsFromApplied": log.descends,
                "maxCount": most,
                "entries": log.entries,
            }))
        })
    }
}
