//! `comfy-test plan`: what a run would do on each lane.

use std::fmt::Write;
use std::path::PathBuf;

use jigworks::{Exit, output};
use jigworks_harness::{Diagnostic, Result, text};
use jigworks_pack::{Config, Plan, Reason};
use serde_json::json;

/// Show the levels and workflows that run on each lane
#[derive(Debug, clap::Args)]
pub struct PlanArgs {
    /// The pack's folder
    #[arg(default_value = ".")]
    pack: PathBuf,

    /// Read this file instead of the pack's comfy-test.toml
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Print the plan as JSON
    #[arg(long)]
    pub json: bool,
}

impl PlanArgs {
    pub fn run(&self) -> Result<Exit> {
        let config = Config::load(&self.pack, self.config.as_deref())?;
        let plans = Plan::all(&self.pack, &config)?;
        let mut notices = config.notices.clone();
        notices.extend(plans.iter().filter_map(idle));
        notices.iter().for_each(output::diagnostic);
        if self.json {
            let lanes: Vec<_> = plans.iter().map(Plan::to_json).collect();
            let notices: Vec<_> = notices.iter().map(Diagnostic::to_json).collect();
            output::json(&json!({ "lanes": lanes, "notices": notices }))?;
        } else {
            let lanes: Vec<_> = plans.iter().map(describe).collect();
            output::data(text::printable(&lanes.join("\n")).as_bytes())?;
        }
        Ok(Exit::Success)
    }
}

/// A warning for a lane whose execution level will fail for want of a workflow.
fn idle(plan: &Plan) -> Option<Diagnostic> {
    let step = plan.levels.iter().find(|step| step.level.executes())?;
    plan.executed().next().is_none().then(|| {
        let message = format!(
            "`{}` will fail on `{}`, which has no workflow to execute",
            step.level, plan.lane
        );
        let help = format!(
            "give it a workflow, or set `skip_workflow = true` under `[test.{}]`",
            plan.lane.key()
        );
        Diagnostic::warning("comfy::config::no_workflow", message).with_help(help)
    })
}

fn describe(plan: &Plan) -> String {
    let mut lines = format!("{}\n  levels\n", plan.lane);
    for step in &plan.levels {
        let _ = match step.reason {
            Reason::Listed => writeln!(lines, "    {}", step.level),
            reason => writeln!(lines, "    {:<17}{reason}", step.level),
        };
    }
    if !plan.workflows.is_empty() && plan.levels.iter().any(|step| step.level.is_terminal()) {
        lines.push_str("  workflows\n");
        for workflow in &plan.workflows {
            let note = match (workflow.execute, workflow.snapshot) {
                (false, _) => " (not executed)",
                (true, true) => " (compared with its snapshot)",
                (true, false) => "",
            };
            let _ = writeln!(lines, "    {}{note}", workflow.name);
        }
    }
    lines
}
