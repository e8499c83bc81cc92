//! The page of one run.

use std::collections::BTreeMap;
use std::path::Path;

use jigworks_comfy::results::{Results, WorkflowResult};
use jigworks_harness::{OrDiagnostic, Result, files};
use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use crate::folder::Folder;
use crate::html::Pages;
use crate::plot::Plot;
use crate::{IO, PAGE};

#[derive(Serialize)]
struct Page<'a> {
    run: &'a Results,
    by_name: BTreeMap<&'a str, &'a WorkflowResult>,
    /// One for each workflow.
    plots: Vec<Option<Plot>>,
    /// Whether a branch's page and the root page are above it.
    in_site: bool,
}

/// Writes `index.html` into a run's output folder.
pub fn write_page(folder: &Path, results: &Results) -> Result<()> {
    write(&folder.join(PAGE), &render(folder, results, false)?)
}

pub(crate) fn write(path: &Path, page: &str) -> Result<()> {
    files::write_atomically(path, page.as_bytes())
        .or_diagnostic(IO, || format!("cannot write {}", path.display()))
}

pub(crate) fn render(folder: &Path, results: &Results, in_site: bool) -> Result<String> {
    let mut run = results.clone();
    if run.levels.is_empty() {
        run.workflows.iter_mut().for_each(name_usual_files);
    }
    let (mut pages, folder) = (Pages::new()?, Folder::open(folder)?);
    let for_tests = folder.clone();
    pages.0.add_test("present", move |path: Option<&str>| {
        path.is_some_and(|path| for_tests.file(path).is_some())
    });
    pages
        .0
        .add_function("excerpt", move |path: &str, from_end: bool| {
            Value::from(Serde(folder.excerpt(path, from_end)))
        });
    let page = Page {
        by_name: run
            .workflows
            .iter()
            .map(|flow| (&*flow.name, flow))
            .collect(),
        plots: run.workflows.iter().map(Plot::of).collect(),
        run: &run,
        in_site,
    };
    pages.render("run.html", &page)
}

/// The peer's results have no levels, and name no files. The page skips those that are absent.
fn name_usual_files(workflow: &mut WorkflowResult) {
    let name = &workflow.name;
    for (field, path) in [
        (&mut workflow.screenshot, format!("screenshots/{name}.png")),
        (
            &mut workflow.executed_screenshot,
            format!("screenshots/{name}_executed.png"),
        ),
        (&mut workflow.log, format!("logs/{name}.log")),
        (
            &mut workflow.console_log,
            format!("logs/{name}_console.log"),
        ),
    ] {
        field.get_or_insert(path);
    }
}
