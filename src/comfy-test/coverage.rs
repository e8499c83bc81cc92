//! `comfy-test coverage`: which of a pack's nodes its workflows use.

use std::fmt::Write;
use std::path::PathBuf;

use jigworks::{Exit, output};
use jigworks_harness::{Result, text};
use jigworks_pack::Coverage;

use crate::opened::Opened;

/// Show which nodes no workflow uses
#[derive(Debug, clap::Args)]
pub struct CoverageArgs {
    /// The pack's folder
    #[arg(default_value = ".")]
    path: PathBuf,

    /// Read the workflows of this folder instead of the pack's
    #[arg(long, value_name = "DIR")]
    workflows: Option<PathBuf>,

    /// Also list the nodes that are used, and by which workflows
    #[arg(short, long)]
    verbose: bool,

    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,

    /// Fail if a node or a declared input value is in no workflow
    #[arg(long)]
    strict: bool,
}

impl CoverageArgs {
    pub fn run(&self) -> Result<Exit> {
        let Some(Opened { pack, .. }) = Opened::at(&self.path, self.json)? else {
            return Ok(Exit::Attention);
        };
        let coverage = Coverage::of(&pack, self.workflows.as_deref())?;
        let findings = coverage.findings();
        if self.json {
            output::json(&coverage.to_json())?;
        } else {
            findings
                .iter()
                .filter(|finding| finding.code != "untested-node")
                .for_each(output::diagnostic);
            if pack.nodes().nodes.is_empty() {
                return Ok(Exit::Attention);
            }
            output::data(text::printable(&self.describe(&coverage)).as_bytes())?;
        }
        Ok(Exit::passed(
            !self.strict || !findings.iter().any(jigworks_harness::Diagnostic::is_error),
        ))
    }

    fn describe(&self, coverage: &Coverage) -> String {
        let (tested, untested) = (coverage.tested(), coverage.untested());
        let nodes = coverage.nodes();
        let mut lines = String::new();
        let mut section = |title: &str, rows: Vec<String>| {
            if !rows.is_empty() {
                let _ = writeln!(
                    lines,
                    "{title} ({}):\n  {}\n",
                    rows.len(),
                    rows.join("\n  ")
                );
            }
        };
        if self.verbose {
            section(
                "Tested",
                tested
                    .iter()
                    .map(|node| format!("{}  {}", node.id, coverage.users(&node.id).join(", ")))
                    .collect(),
            );
            section(
                "From elsewhere",
                coverage.external().into_iter().map(str::to_owned).collect(),
            );
        }
        section(
            "In no workflow",
            untested
                .iter()
                .map(|node| format!("{}  {}:{}", node.id, node.file, node.line))
                .collect(),
        );
        let conditional = nodes.nodes.iter().filter_map(|node| {
            let condition = node.condition.as_ref()?;
            let counted = if node.registered {
                "counted"
            } else {
                "not counted"
            };
            Some(format!(
                "{} ({counted})  {}:{}: {}",
                node.id, condition.file, condition.line, condition.reason
            ))
        });
        section("Not registered for every user", conditional.collect());
        let _ = writeln!(
            lines,
            "{} of {}{} ({:.0}%) in {}",
            tested.len(),
            if nodes.gaps.is_empty() {
                ""
            } else {
                "at least "
            },
            text::count(tested.len() + untested.len(), "node"),
            coverage.percent().floor(),
            text::count(coverage.workflow_count(), "workflow"),
        );
        lines
    }
}
