use jigworks::output::Color;
use jigworks::{Exit, output};
use jigworks_harness::{Diagnostic, Result, text};
use jigworks_project::{Options, Project, Workspace};
use serde_json::{Value, json};

use super::{FreshArgs, IdArgs, here, report, within};
use crate::options::Global;

/// Show what a merge would change, or how the project has drifted from its template
#[derive(Debug, clap::Args)]
pub struct DiffArgs {
    /// Show how the working tree differs from the rendering that the branch last took
    #[arg(long, conflicts_with = "dirty")]
    drift: bool,

    /// Show the size of each change
    #[arg(long)]
    stat: bool,

    /// Show only the paths
    #[arg(long)]
    name_only: bool,

    /// Swap the two sides
    #[arg(long)]
    reverse: bool,

    /// Exit with 1 if there is a difference
    #[arg(long)]
    exit_code: bool,

    #[command(flatten)]
    fresh: FreshArgs,

    #[command(flatten)]
    id: IdArgs,

    /// Show only these paths
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
}

impl DiffArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        if !self.drift {
            self.fresh.check();
        }
        within(here()?, |workspace| {
            let projects = workspace.projects(self.id.get())?;
            let options = self.fresh.options(global, workspace)?;
            let (mut payloads, mut differs) = (Vec::new(), false);
            for project in &projects {
                if projects.len() > 1 {
                    report::heading(global, project);
                }
                let payload = self.compare(global, project, &options)?;
                differs |= payload["changes"] != json!([]);
                payloads.push(payload);
            }
            report::finish(global, payloads, projects.len() == 1, None)?;
            Ok(Exit::passed(!self.exit_code || !differs))
        })
    }

    fn compare(&self, global: &Global, project: &Project<'_>, options: &Options) -> Result<Value> {
        let workspace = project.workspace;
        let preview = if self.drift {
            project.drift(options)?
        } else {
            project.diff(self.fresh.dirty.then_some(options))?
        };
        let ignored = report::passed_over(global, preview.context.as_ref())?;
        let trees = if self.reverse {
            [&*preview.tree, &preview.from]
        } else {
            [&*preview.from, &preview.tree]
        };
        let changes = if global.json || self.exit_code {
            workspace.count_changes(trees, &self.paths)?
        } else {
            Vec::new()
        };
        if !global.json {
            self.display(global, workspace, trees)?;
        }
        if !preview.conflicts.is_empty() && !global.json {
            let message = format!(
                "the merge would stop at conflicts in {}",
                text::quoted(&preview.conflicts)
            );
            output::diagnostic(&Diagnostic::warning("tpl::git::conflict", message));
        }
        Ok(json!({
            "id": project.id,
            "conflicts": preview.conflicts,
            "ignoredAnswers": ignored,
            "changes": changes,
            "insertions": changes.iter().map(|change| change.insertions).sum::<usize>(),
            "deletions": changes.iter().map(|change| change.deletions).sum::<usize>(),
        }))
    }

    fn display(&self, global: &Global, workspace: &Workspace, trees: [&str; 2]) -> Result<()> {
        if trees[0] == trees[1] {
            global.say("No differences");
            return Ok(());
        }
        let flags = [
            (self.name_only, "--name-only"),
            (self.stat && !self.name_only, "--stat"),
            (global.color == Color::Always, "--color=always"),
            (global.color == Color::Never, "--color=never"),
        ];
        let flags: Vec<_> = flags
            .into_iter()
            .filter_map(|(is_set, flag)| is_set.then_some(flag))
            .collect();
        // A reader that has gone ends Git by a signal, or with the status that a shell gives for it.
        match workspace
            .git_diff(trees, &flags, &self.paths)?
            .attached()?
            .code()
        {
            None | Some(0 | 141) => Ok(()),
            Some(_) => Err(
                Diagnostic::error("tpl::ops::diff_display", "`git diff` failed")
                    .with_help("Git's own message is above"),
            ),
        }
    }
}
