//! `registration`: the pack loads in a real server, and each of its nodes arrives.

use std::fs;
use std::path::Path;

use jigworks_harness::{Result, files, text};
use jigworks_pack::{Backend, Pack};

use super::{Pass, Verdict};
use crate::document::{entries, plain};
use crate::job::Job;
use crate::problem::{Fallible, Problem, last_lines};
use crate::server::api::Api;
use crate::server::journal::Kind;
use crate::site::{Host, Site};
use crate::traceback;

pub fn run(pass: &mut Pass<'_>, site: &mut Site) -> Fallible<Verdict> {
    pass.progress.phase("starting ComfyUI");
    let (nodes, mut problems) = check(pass.job, site)?;
    let stats = observe(pass, &site.api()?)?;
    if pass.job.plan.lane.backend == Backend::Cuda && stats["devices"][0]["type"] != "cuda" {
        let problem = Problem::error(
            "comfy::run::lane_not_served",
            "ComfyUI found no CUDA device",
        );
        problems.push(problem.help("check the driver, and that torch is a CUDA build"));
    }
    let remark = if nodes.is_empty() && !problems.iter().any(Problem::is_error) {
        "JavaScript alone".to_owned()
    } else {
        text::count(nodes.len(), "node")
    };
    Ok(Verdict::new(problems, remark))
}

/// The ids that the pack registered, and what is wrong with how it loaded.
pub fn check(job: &Job, site: &mut Site) -> Fallible<(Vec<String>, Vec<Problem>)> {
    let (mut nodes, mut faults) = (Vec::new(), Vec::new());
    if let Some(server) = &mut site.server {
        let loaded = server.ready()?;
        (nodes, faults) = (loaded.nodes, loaded.faults);
    }
    let has_failed = faults.iter().any(|fault| fault.kind == Kind::ImportFailed);
    let mut problems: Vec<_> = faults
        .iter()
        .map(|fault| fault.to_problem(&site.pack))
        .collect();
    if has_failed {
        return Ok((nodes, problems));
    }
    let catalog = site.catalog()?;
    for id in nodes.iter().filter(|id| catalog.nodes.get(id).is_none()) {
        if !problems
            .iter()
            .any(|problem| problem.about.node_type.as_ref() == Some(id))
        {
            let problem =
                Kind::DefinitionRaised.problem("the server does not list it in /object_info");
            problems.push(
                problem
                    .node(id, None)
                    .help("see server.log; an attached server may need a restart"),
            );
        }
    }
    if let Host::Attached(attached) = &site.host {
        let module = format!("custom_nodes.{}", job.name);
        let own = entries(&catalog.nodes).filter(|(_, node)| node["python_module"] == module);
        nodes = own.map(|(id, _)| id.clone()).collect();
        if let Some(failure) =
            logged_failure(&attached.startup_log(job), job, &site.pack).filter(|_| nodes.is_empty())
        {
            return Ok((nodes, vec![failure]));
        }
    }
    if nodes.is_empty()
        && !problems
            .iter()
            .any(|problem| problem.about.node_type.is_some())
    {
        let unexported = Kind::NoMappings.problem("the pack registers no nodes").at(
            &site.pack,
            "__init__.py",
            None,
        );
        let is_unexported =
            |problem: &Problem| problem.diagnostic.code == unexported.diagnostic.code;
        if !site.web(job)?.folders.is_empty() && !defines_nodes(&site.pack) {
            let soften = |problem: Problem| {
                if !is_unexported(&problem) {
                    return problem;
                }
                problem.error_only_if(false).help("its scripts load, but ComfyUI logs IMPORT FAILED: add `NODE_CLASS_MAPPINGS = {}`")
            };
            problems = problems.into_iter().map(soften).collect();
        } else if !problems.iter().any(is_unexported) {
            problems.push(unexported);
        }
    }
    Ok((nodes, place_at_nodes(job, problems)))
}

/// Notes what the server says of itself. Gives `/system_stats`.
pub fn observe(pass: &mut Pass<'_>, api: &Api) -> Result<serde_json::Value> {
    let stats = api.get("/system_stats")?;
    let first_word = |name: &str| {
        Some(
            stats["system"][name]
                .as_str()?
                .split(' ')
                .next()?
                .to_owned(),
        )
    };
    let (results, device) = (&mut pass.results, &stats["devices"][0]);
    results.comfyui_version = first_word("comfyui_version");
    results.provenance.python_version = first_word("python_version");
    results.provenance.torch_version = first_word("pytorch_version");
    results.hardware.cuda = (device["type"] == "cuda").then(|| plain(&device["name"]));
    pass.total_ram = stats["system"]["ram_total"].as_f64().unwrap_or_default();
    Ok(stats)
}

/// Gives a problem that names one of the pack's nodes, and no line, that node's class.
pub fn place_at_nodes(job: &Job, problems: Vec<Problem>) -> Vec<Problem> {
    let pack = std::cell::LazyCell::new(|| Pack::open(&job.folder, Some(&job.config)).ok());
    let place = |problem: Problem| {
        let unplaced = problem
            .about
            .node_type
            .as_ref()
            .filter(|_| problem.diagnostic.location.is_none());
        match unplaced.and_then(|id| pack.as_ref()?.nodes().find(id)) {
            Some(node) => problem.at(&job.folder, &node.file, Some(node.line)),
            None => problem,
        }
    };
    problems.into_iter().map(place).collect()
}

fn logged_failure(log: &str, job: &Job, pack: &Path) -> Option<Problem> {
    let marks = [
        format!("{} module for custom nodes: ", job.name),
        format!("comfy_entrypoint in {}: ", pack.display()),
    ];
    let (before, after) = marks.iter().find_map(|mark| log.rsplit_once(mark))?;
    let stack = last_lines(
        before.rsplit("Traceback (most recent call last)").next()?,
        40,
    );
    let problem = Kind::ImportFailed
        .problem(&format!(
            "importing the pack raised: {}",
            after.lines().next()?
        ))
        .detail(stack);
    Some(match traceback::last_frame(stack, pack) {
        Some((file, line)) => problem.at(pack, &file, Some(line)),
        None => problem,
    })
}

/// Whether the pack's Python has anything that looks like a node.
fn defines_nodes(pack: &Path) -> bool {
    let listed = files::list(pack).unwrap_or_default();
    let sources = listed
        .iter()
        .map(|(path, _)| pack.join(path))
        .filter(|path| path.extension().is_some_and(|extension| extension == "py"));
    let mut texts = sources.filter_map(|path| fs::read_to_string(path).ok());
    texts.any(|text| text.contains("def INPUT_TYPES") || text.contains("def define_schema"))
}
