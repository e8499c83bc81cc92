//! `custom`: the pack's own hook, run in the pack's environment against the live server.

use std::collections::BTreeMap;
use std::fs;

use jigworks_harness::platform;
use jigworks_harness::process::Ending;
use serde_json::{Value, json};

use super::{Pass, Verdict};
use crate::document::entries;
use crate::problem::{Fallible, OnDisk, last_lines};
use crate::server::journal::{Kind, Record, Tail};
use crate::server::{Loaded, STACK_GRACE};
use crate::site::Site;
use crate::traceback;

pub fn run(pass: &mut Pass<'_>, site: &mut Site) -> Fallible<Verdict> {
    let job = pass.job;
    let Some(hook) = &job.config.custom else {
        return Err(Kind::HookFailed
            .problem("the plan has the custom level, but no hook")
            .help("set `custom` under [test]"));
    };
    let loaded = site.probed()?.ready()?;
    let mut description = describe(pass, site, &loaded)?;
    let launch = &site.probed()?.launch;
    let (file, journal) = (
        launch.folder.join("hook.json"),
        launch.folder.join("hook.jsonl"),
    );
    (description["hook"], description["journal"]) = (json!(job.folder.join(hook)), json!(journal));
    fs::write(&journal, "")
        .and_then(|()| fs::write(&file, description.to_string()))
        .on(&file)?;
    let mut command = launch.python.command(&launch.folder);
    command.args(["-m", "comfy_test.hook"]).arg(file);
    // A hook that imports ComfyUI's modules takes seconds before its own clock starts.
    let finished = pass
        .progress
        .command_within(command, job.config.timeout + STACK_GRACE * 5)?;
    let (mut problems, mut has_returned) = (Vec::new(), false);
    for record in Tail::new(journal).records() {
        match record {
            Record::Fault(fault) => problems.push(fault.to_problem(&job.folder)),
            _ => has_returned = true,
        }
    }
    let hook = platform::slashed(hook);
    if !has_returned {
        let message = match finished.ending {
            Ending::TimedOut(_) => format!(
                "the hook was still running after {} s",
                job.config.timeout.as_secs_f64()
            ),
            ending => format!("the hook never returned: Python {ending}"),
        };
        let (detail, place) = traceback::dumped(&finished.stderr, &job.folder)
            .unwrap_or((last_lines(&finished.stderr, 40), None));
        let (file, line) = place.map_or((hook.clone(), None), |(file, line)| (file, Some(line)));
        problems.push(Kind::HookFailed.problem(&message).detail(detail).at(
            &job.folder,
            &file,
            line,
        ));
    }
    Ok(Verdict::new(problems, hook))
}

/// What `hook.py` builds the hook's `ctx` from.
fn describe(pass: &Pass<'_>, site: &mut Site, loaded: &Loaded) -> Fallible<Value> {
    let (job, config, results) = (pass.job, &pass.job.config, &pass.results);
    let (api, catalog, is_attached) = (site.api()?, site.catalog()?, site.is_attached());
    let work_dir = site.workspace.path.clone();
    let server = site.probed()?;
    let launch = &server.launch;
    let import_errors = loaded
        .faults
        .iter()
        .filter(|fault| fault.kind == Kind::OtherPackFailed);
    Ok(json!({
        "seconds": config.timeout.as_secs_f64(),
        "base_url": api.url,
        "probe_url": loaded.api.url,
        "server": {
            "pid": (!is_attached).then_some(loaded.pid),
            "log": (!is_attached).then(|| server.log_file()),
            "import_errors": import_errors.map(|fault| &fault.message).collect::<Vec<_>>(),
        },
        "context": {
            "node_dir": job.folder,
            "output_base": pass.output.path,
            "work_dir": work_dir,
            "paths": {
                "work_dir": work_dir,
                "comfyui_dir": launch.comfyui,
                "python": launch.python.program,
                "custom_nodes_dir": launch.pack.parent(),
            },
            "config": {
                "name": job.name,
                "comfyui_version": config.comfyui_version,
                "python_version": config.python_version,
                "torch_version": config.torch_version,
                "res": config.res,
                "custom": config.custom,
                "levels": job.plan.levels.iter().map(|step| step.level.name()).collect::<Vec<_>>(),
                "workflow": {
                    "timeout": config.timeout.as_secs_f64(),
                    "workflows": job.plan.workflows.iter().map(|workflow| job.folder.join(&workflow.path)).collect::<Vec<_>>(),
                },
            },
            "registered_nodes": entries(&catalog.nodes).map(|(id, _)| id).collect::<Vec<_>>(),
            "cuda_packages": job.comfy_env.cuda_packages,
            "env_vars": job.comfy_env.env_vars.iter().cloned().collect::<BTreeMap<_, _>>(),
            "platform_name": std::env::consts::OS,
            "lane_id": job.plan.lane.id,
            "workflow_filter": job.request.workflow,
            "server_url": job.request.server_url,
            "novram": job.request.novram,
            "vram_debug": job.request.vram_debug,
            "comfyui_version": results.comfyui_version,
            "comfyui_commit": results.comfyui_commit,
        },
    }))
}
