//! `static_capture`: the real frontend loads the pack's scripts and each workflow.

use std::sync::Arc;

use jigworks_harness::{interrupt, text};
use jigworks_pack::Level;

use super::{Pass, Verdict};
use crate::browser::frontend::Survey;
use crate::document::Document;
use crate::problem::{Fallible, Problem};
use crate::site::Site;

pub fn run(pass: &mut Pass<'_>, site: &mut Site) -> Fallible<Verdict> {
    let (surveys, problems) = survey_all(Level::StaticCapture, pass, site)?;
    for (document, survey) in &surveys {
        if let Some(picture) = &survey.screenshot {
            let path = pass
                .output
                .write(format!("screenshots/{}.png", document.name), picture)?;
            pass.record(&document.name, |record| record.screenshot = Some(path));
        }
    }
    Ok(Verdict::new(
        problems,
        text::count(surveys.len(), "workflow"),
    ))
}

pub type Surveyed = (Document, Arc<Survey>);

/// Has the page load each workflow that the level works on, unless it has already. What goes
/// wrong in the page is a finding of the first level that opens it.
pub fn survey_all(
    level: Level,
    pass: &mut Pass<'_>,
    site: &mut Site,
) -> Fallible<(Vec<Surveyed>, Vec<Problem>)> {
    let (mut surveys, mut problems) = (Vec::new(), Vec::new());
    let mut documents = pass.documents(&mut problems);
    if level.executes() {
        documents.retain(|document| document.is_executed);
        problems.retain(|problem| {
            pass.job
                .executed()
                .any(|workflow| Some(&workflow.name) == problem.about.workflow.as_ref())
        });
    }
    if documents.is_empty() && site.web(pass.job)?.folders.is_empty() {
        return Ok((surveys, problems));
    }
    let is_first = pass.opens_the_page(level);
    if is_first {
        pass.progress.phase("loading the frontend");
    }
    let frontend = if is_first {
        site.frontend(pass.job)?
    } else {
        site.shown()?
    };
    if is_first {
        problems.extend(frontend.startup.iter().cloned());
        pass.results
            .provenance
            .browser_version
            .clone_from(&frontend.version);
    }
    for document in documents {
        if is_first {
            pass.progress.phase(&format!("loading {}", document.name));
        }
        match frontend.survey(&document, level == Level::StaticCapture) {
            Ok(survey) if is_first => {
                problems.extend(
                    survey
                        .problems
                        .iter()
                        .map(|problem| problem.clone().workflow(&document.name)),
                );
                save_console(pass, &document.name, &survey.console)?;
                surveys.push((document, survey));
            }
            Ok(survey) => surveys.push((document, survey)),
            Err(failure) => problems.push(document.whole(failure).workflow(&document.name)),
        }
        interrupt::check()?;
    }
    let stage = site.stage()?;
    stage.save_recording()?;
    if let Some(remark) = stage.remark.take() {
        pass.progress.note(&remark);
    }
    Ok((surveys, problems))
}

pub fn save_console(pass: &mut Pass<'_>, name: &str, lines: &[String]) -> Fallible<()> {
    if !lines.is_empty() {
        let path = pass
            .output
            .write(format!("logs/{name}_console.log"), lines.join("\n") + "\n")?;
        pass.record(name, |record| record.console_log = Some(path));
    }
    Ok(())
}
