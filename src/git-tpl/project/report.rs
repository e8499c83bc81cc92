//! Words and JSON that several subcommands share.

use std::fmt::Display;

use jigworks::{Exit, output};
use jigworks_git::{Change, short, url};
use jigworks_harness::style::{BAD, FAINT, GOOD, NOTICE, paint};
use jigworks_harness::{Diagnostic, Result, text};
use jigworks_project::{Merge, Outcome, Project, Workspace};
use jigworks_template::Context;
use serde_json::{Value, json};

use crate::options::{Global, warn_of_ignored_answers};

/// Without `-v`, a longer list of files is cut.
const MOST_LISTED: usize = 50;

pub fn warnings(workspace: &Workspace) {
    workspace
        .take_warnings()
        .iter()
        .for_each(output::diagnostic);
}

/// Warns of what a rendering passed over, and gives the names of the ignored answers.
pub fn passed_over(global: &Global, context: Option<&Context>) -> Result<Vec<String>> {
    let Some(context) = context else {
        return Ok(Vec::new());
    };
    global.warn_of_ignored_files(context.template())?;
    warn_of_ignored_answers(context);
    Ok(context.ignored_answers().to_vec())
}

pub fn field(global: &Global, name: &str, value: impl Display) {
    global.say(format!(
        "{} {}",
        paint(FAINT, format!("{name:<9}")),
        text::printable(&value.to_string())
    ));
}

pub fn heading(global: &Global, project: &Project<'_>) {
    let place = if project.folder.is_empty() {
        String::new()
    } else {
        format!(" in {}", project.folder)
    };
    field(
        global,
        "Template",
        format!("{}{place}", url::redacted(project.source())),
    );
}

/// Lists the changes, and gives them as JSON. A path may be made from a secret.
pub fn changes(global: &Global, changes: &[Change], context: Option<&Context>) -> Value {
    let path = |change: &Change| {
        context.map_or_else(
            || change.path.clone(),
            |context| context.masked(&change.path),
        )
    };
    let listed = if global.verbose > 0 {
        changes.len()
    } else {
        MOST_LISTED
    };
    for change in changes.iter().take(listed) {
        let style = match change.kind() {
            "added" => GOOD,
            "deleted" => BAD,
            _ => NOTICE,
        };
        global.say(format!(
            "  {} {}",
            paint(style, format!("{:<8}", change.kind())),
            text::printable(&path(change))
        ));
    }
    if changes.len() > listed {
        global.say(format!(
            "  and {} more, which -v lists",
            changes.len() - listed
        ));
    }
    changes
        .iter()
        .map(|change| json!({"path": path(change), "kind": change.kind()}))
        .collect()
}

/// Says how a merge went, and gives that as JSON.
pub fn merge(global: &Global, project: &Project<'_>, merge: &Merge) -> Value {
    for path in &merge.recreated {
        let message = format!("`{path}` is back: the template makes it whenever it is absent");
        super::warn(
            "tpl::ops::recreated",
            message,
            "empty it rather than delete it, and it stays as you leave it".into(),
        );
    }
    let name = project.ref_name();
    let (line, mut payload) = match &merge.outcome {
        Outcome::UpToDate => (
            format!("Nothing to merge from {name}"),
            json!({"result": "upToDate"}),
        ),
        Outcome::FastForward(commit) => (
            format!("{} the branch at {name}", paint(GOOD, "Started")),
            json!({"result": "fastForward", "commit": commit}),
        ),
        Outcome::Merged(commit) => (
            format!("{} {name} as {}", paint(GOOD, "Merged"), short(commit)),
            json!({"result": "merged", "commit": commit}),
        ),
        Outcome::Staged => (
            format!(
                "{} the merge of {name}; finish it with `git commit`",
                paint(GOOD, "Staged")
            ),
            json!({"result": "staged"}),
        ),
        Outcome::Conflicted(paths) => return json!({"result": "conflicted", "conflicts": paths}),
    };
    global.say(line);
    if !merge.recreated.is_empty() {
        payload["recreated"] = json!(merge.recreated);
    }
    payload
}

pub fn conflict(merge: &Merge) -> Option<Diagnostic> {
    let Outcome::Conflicted(paths) = &merge.outcome else {
        return None;
    };
    let message = format!(
        "the merge stopped at conflicts in {}:\n{}",
        text::count(paths.len(), "file"),
        paths.join("\n")
    );
    let help = "resolve each, `git add` it, then `git commit`; or go back with `git tpl merge --abort`, which keeps your answers";
    Some(Diagnostic::error("tpl::git::conflict", message).with_help(help))
}

/// Ends a command that covers each template in turn. With several, the payloads are under `templates`.
pub fn finish(
    global: &Global,
    mut payloads: Vec<Value>,
    is_one: bool,
    conflict: Option<Diagnostic>,
) -> Result<Exit> {
    let mut payload = if is_one {
        payloads.remove(0)
    } else {
        json!({ "templates": payloads })
    };
    let Some(conflict) = conflict else {
        return global.finish(payload);
    };
    output::diagnostic(&conflict);
    if global.json {
        payload["error"] = conflict.to_json();
        payload["ok"] = false.into();
        output::json(&payload)?;
    }
    Ok(Exit::Failure)
}
