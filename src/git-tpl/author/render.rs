use std::path::PathBuf;

use jigworks::{Exit, output};
use jigworks_harness::style::{GOOD, NAME, paint};
use jigworks_harness::{Mode, Result, text};
use jigworks_template::{Output, Request};
use serde_json::json;

use crate::options::{AnswerArgs, Global, HookArgs, SourceArgs, load, warn_of_ignored_answers};

/// Render a template into a folder, with no repository
#[derive(Debug, clap::Args)]
pub struct RenderArgs {
    /// A folder, or the address of a repository
    template: String,

    /// The folder to write
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    answers: AnswerArgs,

    /// Let the template use the network and run its hooks
    #[arg(long)]
    trust: bool,

    #[command(flatten)]
    hooks: HookArgs,

    /// Delete what the folder holds first; never a repository or the template
    #[arg(long)]
    force: bool,

    /// Only warn of unknown manifest keys, a `when` with no braces and undeclared names
    #[arg(long)]
    lenient: bool,
}

impl RenderArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let mut inputs = self.answers.inputs()?;
        inputs.occasion.destination = Some(self.output.clone());
        let host = global.host(self.trust, inputs.interactive)?;
        let request = Request {
            lenient: self.lenient,
            hooks: self.hooks.hooks(),
            ..self.source.request(&self.template, &host)
        };
        let template = load(&request, &host)?;
        let ignored_files = global.warn_of_ignored_files(&template)?;
        let folder = Output::check(&self.output, &template, self.force)?;
        let context = template.answer(&inputs)?;
        warn_of_ignored_answers(&context);
        let (rendering, sizes) = folder.render(&context)?;
        rendering.warnings.iter().for_each(output::diagnostic);
        global.show_hooks(&rendering);

        let (revision, paths) = (&template.source().revision, || {
            rendering
                .files
                .iter()
                .map(|file| context.masked(&file.path))
        });
        if global.verbose > 0 {
            paths().for_each(|path| global.say(format!("  {}", text::printable(&path))));
        }
        let what = format!(
            "{} of {} at {revision}",
            text::count(rendering.files.len(), "file"),
            template.name
        );
        global.say(format!(
            "{} {} into {}",
            paint(GOOD, "Rendered"),
            text::printable(&what),
            paint(NAME, self.output.display())
        ));
        if !global.json {
            return Ok(Exit::Success);
        }
        let files = rendering.files.iter().zip(paths()).zip(sizes).map(|((file, path), size)| {
            let executable = file.mode == Mode::Executable;
            json!({"path": path, "bytes": size, "executable": executable, "mode": file.mode.octal(), "templated": file.templated})
        });
        let mut payload = json!({
            "template": {"name": template.name, "description": template.description},
            "revision": revision,
            "output": self.output.to_string_lossy(),
            "files": files.collect::<Vec<_>>(),
            "ignoredAnswers": context.ignored_answers(),
            "skippedByGitignore": ignored_files,
        });
        if template.runs_code() {
            payload["hooks"] = json!({"ran": rendering.hooks, "skipped": self.hooks.skip_hooks, "byOriginalTool": template.needs_original()});
        }
        if !rendering.composed.is_empty() {
            payload["composed"] = json!(rendering.composed);
        }
        global.finish(payload)
    }
}
