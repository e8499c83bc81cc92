use jigworks::{Exit, output};
use jigworks_harness::{Diagnostic, Result};

use super::{FreshArgs, IdArgs, here, report, within};
use crate::options::{Global, INVALID_ARGUMENT};

/// Print a file of the rendering, or list a folder of it
#[derive(Debug, clap::Args)]
pub struct ShowArgs {
    /// From the project's folder; `.` lists everything
    path: String,

    #[command(flatten)]
    fresh: FreshArgs,

    #[command(flatten)]
    id: IdArgs,
}

impl ShowArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        self.fresh.check();
        let parts: Vec<_> = self
            .path
            .split(['/', std::path::MAIN_SEPARATOR])
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        if std::path::Path::new(&self.path).has_root() || parts.contains(&"..") {
            let message = format!("`{}` is not a path inside the project", self.path);
            return Err(Diagnostic::error(INVALID_ARGUMENT, message)
                .with_help("give it from the project's folder, with no `..`"));
        }
        let path = parts.join("/");
        within(here()?, |workspace| {
            let (project, store) = (workspace.project(self.id.get())?, &workspace.store);
            let (tree, context) =
                project.rendered_tree(&self.fresh.options(global, workspace)?, self.fresh.dirty)?;
            report::passed_over(global, context.as_ref())?;
            match store.at(&tree, &path)? {
                Some(folder) if folder.is_folder() => {
                    let prefix = if path.is_empty() {
                        String::new()
                    } else {
                        format!("{path}/")
                    };
                    let lines: Vec<_> = store
                        .files(&folder.id)?
                        .keys()
                        .map(|name| format!("{prefix}{name}\n"))
                        .collect();
                    output::data(lines.concat())?;
                }
                Some(file) => output::data(&*store.read(&file.id)?)?,
                None => {
                    return Err(Diagnostic::error(
                        "tpl::ops::no_such_path",
                        format!("the rendering has no `{path}`"),
                    )
                    .with_help("`git tpl show .` lists its files")
                    .suggesting(&path, store.files(&tree)?.keys()));
                }
            }
            Ok(Exit::Success)
        })
    }
}
