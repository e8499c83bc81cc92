use std::path::PathBuf;

use jigworks::{Exit, output};
use jigworks_git::url;
use jigworks_harness::style::{BAD, GOOD, NAME, paint};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files, text};
use jigworks_project::{Backport, Patch, Project, Selection, Unsubstituted};
use jigworks_template::Version;
use serde_json::json;

use super::{IdArgs, RenderingArgs, here, may_ask, report, within};
use crate::options::Global;

const CANCELLED: &str = "tpl::backport::cancelled";

/// Turn the project's edits into a patch for its template
#[derive(Debug, clap::Args)]
pub struct BackportArgs {
    /// Send only these files; a new file is sent only if it is named
    #[arg(value_name = "PATHSPEC")]
    paths: Vec<String>,

    /// Leave out the files that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Write the patch here, not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Send edits beside a value without asking, with its expression put back
    #[arg(long)]
    unsubstitute: bool,

    /// Pick hunks in the terminal
    #[arg(short, long, group = "choice")]
    patch: bool,

    /// List the hunks, with the names that --hunk takes
    #[arg(long, group = "choice", conflicts_with = "output")]
    list_hunks: bool,

    /// Send only this hunk
    #[arg(long, value_name = "PATH:ID", group = "choice")]
    hunk: Vec<String>,

    /// Only secret answers are read, since the others are recorded.
    #[command(flatten)]
    rendering: RenderingArgs,

    #[command(flatten)]
    id: IdArgs,
}

impl BackportArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        if self.patch && !output::is_interactive() {
            return Err(Diagnostic::error(
                "tpl::backport::not_interactive",
                "--patch needs a terminal",
            )
            .with_help("use --list-hunks, then --hunk"));
        }
        within(here()?, |workspace| {
            self.send(global, &workspace.project(self.id.get())?)
        })
    }

    fn send(&self, global: &Global, project: &Project<'_>) -> Result<Exit> {
        let selection = Selection {
            paths: self.paths.clone(),
            excluded: self.exclude.clone(),
        };
        let backport = project.backport(
            &selection,
            &self.rendering.options(global, Version::Default, false)?,
        )?;
        report::heading(global, project);
        report::field(global, "Revision", backport.revision());
        let asks = output::is_interactive() && may_ask(project.workspace) && !global.json;
        let patch = if self.list_hunks {
            list(&backport, |line| global.say(line));
            Patch::default()
        } else {
            let chosen = if self.patch {
                Some(pick(&backport)?)
            } else {
                Some(self.hunk.clone()).filter(|specs| !specs.is_empty())
            };
            backport.patch(chosen.as_deref(), &mut |line| {
                Ok(self.unsubstitute || (asks && confirm(line)?))
            })?
        };
        let command = apply_command(&backport, &patch);
        self.deliver(global, &backport, &patch, &command)?;
        let mut payload = json!({
            "result": if self.list_hunks { "plan" } else if patch.files.is_empty() { "nothingToBackport" } else { "patched" },
            "template": url::redacted(project.source()),
            "revision": backport.revision(),
            "patch": patch.text,
            "output": self.output.as_ref().filter(|_| !patch.files.is_empty()).map(|path| path.to_string_lossy()),
            "applyCommand": command,
            "files": patch.files,
            "skipped": backport.skipped,
            "unsubstituted": patch.unsubstituted,
            "insertions": patch.files.iter().map(|file| file.insertions).sum::<usize>(),
            "deletions": patch.files.iter().map(|file| file.deletions).sum::<usize>(),
        });
        if self.list_hunks {
            payload["plan"] = json!(backport.files);
        }
        global.finish(payload)
    }

    fn deliver(
        &self,
        global: &Global,
        backport: &Backport<'_>,
        patch: &Patch,
        command: &str,
    ) -> Result<()> {
        let say = |line: String| global.say(text::printable(&line));
        for skipped in &backport.skipped {
            say(format!("  skipped {}: {}", skipped.path, skipped.reason));
        }
        for file in &patch.files {
            say(format!(
                "  {} ← {} (+{} -{})",
                file.source, file.rendered, file.insertions, file.deletions
            ));
        }
        for line in &patch.unsubstituted {
            say(format!(
                "  line {} of {} is sent as: {}",
                line.line, line.path, line.patched
            ));
        }
        if patch.files.is_empty() {
            if !self.list_hunks {
                global.say("Nothing to backport");
            }
            return Ok(());
        }
        match &self.output {
            Some(file) => files::write_atomically(file, patch.text.as_bytes())
                .or_diagnostic("tpl::backport::output_write", || {
                    format!("cannot write {}", file.display())
                })?,
            None if global.json => {}
            None => output::data(&patch.text)?,
        }
        say(format!("To apply it: {command}"));
        Ok(())
    }
}

fn apply_command(backport: &Backport<'_>, patch: &Patch) -> String {
    let is_plain = |path: &str| {
        path.chars()
            .all(|character| character.is_alphanumeric() || "/._-".contains(character))
    };
    let folder = match backport.template_folder() {
        Some(folder) if is_plain(&folder) => folder,
        Some(folder) => format!("'{}'", folder.replace('\'', r"'\''")),
        None => "<your-template-clone>".to_owned(),
    };
    format!(
        "git tpl backport | git -C {folder} am{}",
        if patch.text.contains('\r') {
            " --keep-cr"
        } else {
            ""
        }
    )
}

fn list(backport: &Backport<'_>, say: impl Fn(String)) {
    for hunk in backport.files.iter().flat_map(|file| &file.hunks) {
        say(format!("\n{} {}", paint(NAME, &hunk.spec), hunk.header));
        for line in hunk.lines.iter().map(|line| line.trim_end_matches('\r')) {
            say(match line.chars().next() {
                Some('+') => paint(GOOD, line),
                Some('-') => paint(BAD, line),
                _ => text::printable(line).into_owned(),
            });
        }
    }
}

fn pick(backport: &Backport<'_>) -> Result<Vec<String>> {
    list(backport, output::say);
    let hunks: Vec<_> = backport.files.iter().flat_map(|file| &file.hunks).collect();
    if hunks.is_empty() {
        return Ok(Vec::new());
    }
    let labels = hunks.iter().map(|hunk| {
        format!(
            "{} +{} -{}",
            text::printable(&hunk.spec),
            hunk.insertions,
            hunk.deletions
        )
    });
    let picked = inquire::MultiSelect::new("Hunks to send", labels.collect())
        .with_all_selected_by_default()
        .raw_prompt();
    let picked = picked.or_diagnostic(CANCELLED, || "nothing was sent")?;
    Ok(picked
        .iter()
        .map(|option| hunks[option.index].spec.clone())
        .collect())
}

fn confirm(line: &Unsubstituted) -> Result<bool> {
    output::say(format!(
        "{}, line {}:\n{}\n{}",
        paint(NAME, &line.path),
        line.line,
        paint(BAD, format!("-{}", line.rendered)),
        paint(GOOD, format!("+{}", line.project))
    ));
    let question = format!("Send it as `{}`?", text::printable(&line.patched));
    inquire::Confirm::new(&question)
        .with_default(true)
        .prompt()
        .or_diagnostic(CANCELLED, || "nothing was sent")
}
