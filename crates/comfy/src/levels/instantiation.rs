//! `instantiation`: each node can be constructed, and its function fits its inputs.

use std::time::{Duration, Instant};

use jigworks_harness::{interrupt, text};
use jigworks_pack::Level;
use serde_json::json;

use super::{Pass, Verdict, registration};
use crate::problem::{Fallible, Problem};
use crate::server::journal::{Kind, Record};
use crate::server::{POLL, STACK_GRACE, Server};
use crate::site::Site;

/// For one constructor, unless the config gives whole workflows less.
const PATIENCE: Duration = Duration::from_mins(4);

pub fn run(pass: &mut Pass<'_>, site: &mut Site) -> Fallible<Verdict> {
    let mut problems = Vec::new();
    if !pass.job.plan.has(Level::Registration) {
        pass.progress.phase("starting ComfyUI");
        problems = registration::check(pass.job, site)?.1;
    }
    let server = site.probed()?;
    let mut pending = server.ready()?.nodes;
    let remark = text::count(pending.len(), "node");
    pending.retain(|id| {
        !problems
            .iter()
            .any(|problem| problem.about.node_type.as_ref() == Some(id))
    });
    while !pending.is_empty() {
        construct(
            server,
            &mut pending,
            PATIENCE.min(pass.job.config.timeout),
            &mut problems,
        )?;
    }
    Ok(Verdict::new(
        registration::place_at_nodes(pass.job, problems),
        remark,
    ))
}

/// Constructs nodes until all are done or one takes the server down, and takes those off the list.
fn construct(
    server: &mut Server,
    pending: &mut Vec<String>,
    limit: Duration,
    problems: &mut Vec<Problem>,
) -> Fallible<()> {
    let (api, mark) = (server.ready()?.api, server.mark());
    // A constructor can end the server before it has answered, which the journal then shows.
    let asked = api.post(
        "/comfy-test/instantiate",
        &json!({ "nodes": pending, "seconds": limit.as_secs_f64() }),
    );
    let (mut current, mut since) = (None, Instant::now());
    let ending = loop {
        interrupt::check()?;
        let (records, ending) = server.poll();
        for record in records {
            match record {
                Record::Node { node_type, .. } => {
                    pending.retain(|id| *id != node_type);
                    (current, since) = (Some(node_type), Instant::now());
                }
                Record::Fault(fault) => problems.push(fault.to_problem(&server.launch.pack)),
                Record::Finished => return Ok(()),
                _ => {}
            }
        }
        match ending {
            Some(ending) => break format!("ComfyUI {ending} in the constructor"),
            None if since.elapsed() > limit + STACK_GRACE => {
                break format!(
                    "the constructor was still running after {} s",
                    limit.as_secs_f64()
                );
            }
            None => std::thread::sleep(POLL),
        }
    };
    let problem = server.explain(Kind::ConstructorRaised.problem(&ending), mark);
    server.stop();
    let Some(node) = current else {
        return Err(asked.err().map_or(problem, Problem::from));
    };
    problems.push(problem.node(&node, None));
    Ok(())
}
