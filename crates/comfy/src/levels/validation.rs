//! `validation`: ComfyUI would accept all of each workflow, with its values in their right places.

use jigworks_harness::text;
use jigworks_pack::Level;
use serde_json::json;

use super::capture::survey_all;
use super::refusals::Refusals;
use super::{Pass, Verdict, widgets};
use crate::problem::Fallible;
use crate::server::api;
use crate::site::Site;

pub fn run(pass: &mut Pass<'_>, site: &mut Site) -> Fallible<Verdict> {
    let (surveys, mut problems) = survey_all(Level::Validation, pass, site)?;
    let catalog = site.catalog()?;
    let mut checked = widgets::check_all(&surveys, site, pass.progress)?.into_iter();
    for (document, survey) in &surveys {
        let (mut found, prompt) = (
            checked.next().unwrap_or_default(),
            &survey.conversion.prompt,
        );
        let refusals = Refusals {
            document,
            prompt,
            catalog: &catalog.nodes,
            is_executed: pass.is_executed(document),
        };
        let unknown = refusals.unknown_nodes();
        if unknown.is_empty() && !prompt.is_null() {
            let server = site.probed()?;
            let (api, mark) = (server.ready()?.api, server.mark());
            match api.post("/comfy-test/validate", &json!({ "prompt": prompt })) {
                Ok(answer) => widgets::merge(&mut found, refusals.of(&answer)),
                Err(error) => {
                    let is_lost = error.code == api::LOST;
                    found.push(server.explain(document.whole(error.into()), mark));
                    if is_lost {
                        server.stop();
                    }
                }
            }
        }
        problems.extend(
            unknown
                .into_iter()
                .chain(found)
                .map(|problem| problem.workflow(&document.name)),
        );
    }
    Ok(Verdict::new(
        problems,
        text::count(surveys.len(), "workflow"),
    ))
}
