//! What a run does on one lane. The config alone decides it.

use std::fmt;
use std::path::{Path, PathBuf};

use jigworks_harness::{Diagnostic, Result, text};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use crate::config::{PathKind, Selection, Written};
use crate::{Backend, Config, Lane, Level, tree, workflow};

const UNKNOWN_WORKFLOW: &str = "comfy::config::unknown_workflow";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub lane: Lane,
    /// In the order in which they run.
    pub levels: Vec<Step>,
    /// Every workflow of the pack.
    pub workflows: Vec<PlannedWorkflow>,
    /// Workflows that [`Plan::narrow`] took out of the execution levels.
    pub left_out: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub level: Level,
    pub reason: Reason,
}

/// Why a level is in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Listed,
    NeededBy(Level),
    Terminal,
    Hook,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedWorkflow {
    /// The file's name without `.json`.
    pub name: String,
    /// From the pack's root.
    pub path: PathBuf,
    /// Whether this lane executes it.
    pub execute: bool,
    /// Whether its outputs are compared with recorded ones.
    pub snapshot: bool,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listed => formatter.write_str("listed"),
            Self::NeededBy(level) => write!(formatter, "needed by {level}"),
            Self::Terminal => formatter.write_str("the lane's terminal level"),
            Self::Hook => formatter.write_str("a hook is configured"),
        }
    }
}

impl Plan {
    /// The plan of each lane that the config lists.
    pub fn all(pack: &Path, config: &Config) -> Result<Vec<Self>> {
        if config.lanes.is_empty() {
            let error = Diagnostic::error(
                "comfy::config::empty_plan",
                "the config enables no lane, so CI would check nothing",
            );
            return Err(
                error.with_help("list one under `[test.lanes]`, as in `lanes = [\"linux-cpu\"]`")
            );
        }
        config
            .lanes
            .iter()
            .map(|lane| Self::new(pack, config, *lane))
            .collect()
    }

    pub fn new(pack: &Path, config: &Config, lane: Lane) -> Result<Self> {
        check_paths(pack, config)?;
        let levels = levels(config, lane);
        if levels.is_empty() {
            let message =
                format!("the lane `{lane}` has no level left, so nothing would be checked");
            return Err(Diagnostic::error("comfy::config::empty_plan", message)
                .with_help("list another level, or remove `skip_workflow`"));
        }
        let paths = workflow_paths(pack, config)?;
        let lists = &config.workflows;
        let [cpu, cuda, snapshot] = [&lists.cpu, &lists.cuda, &lists.snapshot]
            .map(|selection| select(config, selection, &paths));
        let (cpu, cuda, snapshot) = (cpu?, cuda?, snapshot?);
        let chosen = if lane.backend == Backend::Cpu {
            cpu
        } else {
            cuda
        };
        let everything = lists.cpu.is_empty() && lists.cuda.is_empty();
        let executes = levels.iter().any(|step| step.level.executes());
        let workflows = paths
            .iter()
            .enumerate()
            .map(|(index, path)| PlannedWorkflow {
                name: workflow::stem(path).to_owned(),
                path: path.into(),
                execute: executes && (everything || chosen[index]),
                snapshot: snapshot[index],
            });
        Ok(Self {
            lane,
            levels,
            workflows: workflows.collect(),
            left_out: Vec::new(),
        })
    }

    pub fn has(&self, level: Level) -> bool {
        self.levels.iter().any(|step| step.level == level)
    }

    pub fn executed(&self) -> impl Iterator<Item = &PlannedWorkflow> {
        self.workflows.iter().filter(|workflow| workflow.execute)
    }

    /// Executes only one of the planned workflows. It never adds one.
    pub fn narrow(&mut self, name: &str) -> Result<()> {
        let is_wanted =
            |workflow: &PlannedWorkflow| is_named(&workflow.path.to_string_lossy(), name);
        if !self.executed().any(is_wanted) {
            let message = format!("the lane `{}` executes no workflow `{name}`", self.lane);
            let error = Diagnostic::error(UNKNOWN_WORKFLOW, message)
                .with_help("`comfy-test plan` shows the workflows that it executes");
            return Err(error.suggesting(
                workflow::stem(name),
                self.executed().map(|workflow| &workflow.name),
            ));
        }
        for workflow in self
            .workflows
            .iter_mut()
            .filter(|workflow| workflow.execute && !is_wanted(workflow))
        {
            workflow.execute = false;
            self.left_out.push(workflow.name.clone());
        }
        Ok(())
    }

    pub fn to_json(&self) -> Value {
        let names = |keep: fn(&PlannedWorkflow) -> bool| -> Vec<&str> {
            self.workflows
                .iter()
                .filter(|workflow| keep(workflow))
                .map(|workflow| workflow.name.as_str())
                .collect()
        };
        let pulled_in = self
            .levels
            .iter()
            .filter(|step| step.reason != Reason::Listed);
        json!({
            "lane": self.lane.id,
            "levels": self.levels.iter().map(|step| step.level).collect::<Vec<_>>(),
            "workflows": names(|workflow| workflow.execute),
            "not_executed": names(|workflow| !workflow.execute),
            "snapshots": names(|workflow| workflow.execute && workflow.snapshot),
            "pulled_in": pulled_in.map(|step| json!({"level": step.level, "reason": step.reason.to_string()})).collect::<Vec<_>>(),
            "runner": self.lane.runner(),
            "flags": self.lane.flags(),
        })
    }
}

fn levels(config: &Config, lane: Lane) -> Vec<Step> {
    let ending = config.endings.iter().find(|ending| ending.lane == lane);
    let mut wanted: Vec<Step> = config
        .levels
        .iter()
        .map(|&level| Step {
            level,
            reason: Reason::Listed,
        })
        .collect();
    if let Some(level) = ending.and_then(|ending| ending.terminal) {
        wanted.retain(|step| !step.level.is_terminal());
        wanted.push(Step {
            level,
            reason: Reason::Terminal,
        });
    }
    wanted.extend(config.custom.iter().map(|_| Step {
        level: Level::Custom,
        reason: Reason::Hook,
    }));
    wanted.sort_by_key(|step| step.level);
    let skips = ending.is_some_and(|ending| ending.skip_workflow);
    let step = |level: Level| {
        let needing = wanted
            .iter()
            .find(|step| step.level.needs().contains(&level));
        let needed = needing.map(|step| Step {
            level,
            reason: Reason::NeededBy(step.level),
        });
        wanted
            .iter()
            .copied()
            .find(|step| step.level == level)
            .or(needed)
    };
    Level::ALL
        .into_iter()
        .filter(|level| !(skips && level.executes()))
        .filter_map(step)
        .collect()
}

fn check_paths(pack: &Path, config: &Config) -> Result<()> {
    for (Written { text, span }, kind) in &config.paths {
        let path = pack.join(text);
        let (exists, noun) = match kind {
            PathKind::File => (path.is_file(), "file"),
            PathKind::Folder => (path.is_dir(), "folder"),
        };
        if !exists {
            let error = config.origin.error(
                "comfy::config::missing_path",
                format!("the pack has no {noun} `{text}`"),
                span.clone(),
            );
            return Err(error.with_help("write its path from the pack's folder"));
        }
    }
    Ok(())
}

/// The pack's workflows: those in its workflow folders, unless a deprecated key names others.
fn workflow_paths(pack: &Path, config: &Config) -> Result<Vec<String>> {
    let mut found = workflow::discover(pack)?;
    let mut seen = FxHashSet::default();
    found.retain(|path| seen.insert(workflow::stem(path).to_owned()));
    let lists = &config.workflows;
    let named = if !lists.run.inverted && !lists.run.is_empty() {
        &lists.run.names
    } else if found.is_empty() {
        &lists.files
    } else {
        let kept = select(
            config,
            &Selection {
                inverted: true,
                ..lists.run.clone()
            },
            &found,
        )?;
        return Ok(found
            .into_iter()
            .zip(kept)
            .filter_map(|(path, kept)| kept.then_some(path))
            .collect());
    };
    let locate = |name: &Written| {
        let path = tree::normalize(&name.text);
        let direct = (!path.starts_with(['/', '.']) && pack.join(&path).is_file()).then_some(path);
        let path = direct.or_else(|| {
            found
                .iter()
                .find(|path| is_named(path, &name.text))
                .cloned()
        });
        path.ok_or_else(|| unknown_workflow(config, name, &found))
    };
    named.iter().map(locate).collect()
}

/// For each path, whether the selection holds it.
fn select(config: &Config, selection: &Selection, paths: &[String]) -> Result<Vec<bool>> {
    let mut selected = vec![selection.inverted; paths.len()];
    let by_stem: FxHashMap<_, _> = paths
        .iter()
        .enumerate()
        .rev()
        .map(|(at, path)| (workflow::stem(path), at))
        .collect();
    for name in &selection.names {
        let from = by_stem
            .get(workflow::stem(&name.text))
            .copied()
            .unwrap_or(0);
        let position = (from..paths.len()).find(|at| is_named(&paths[*at], &name.text));
        selected[position.ok_or_else(|| unknown_workflow(config, name, paths))?] =
            !selection.inverted;
    }
    Ok(selected)
}

fn unknown_workflow(config: &Config, name: &Written, paths: &[String]) -> Diagnostic {
    let known = paths.iter().map(|path| workflow::stem(path));
    let help = match paths {
        [] => format!(
            "put the workflow in one of {}",
            text::quoted(workflow::FOLDERS)
        ),
        _ => format!("use one of {}", text::quoted(known.clone())),
    };
    let error = config.origin.error(
        UNKNOWN_WORKFLOW,
        format!("unknown workflow `{}`", name.text),
        name.span.clone(),
    );
    if name.text == "all" {
        return error.with_help("write `\"all\"` with no brackets around it");
    }
    error
        .with_help(help)
        .suggesting(workflow::stem(&name.text), known.chain(["all"]))
}

/// Whether `name` is the end of the path, with or without `.json`.
fn is_named(path: &str, name: &str) -> bool {
    let name = tree::normalize(&name.replace('\\', "/"));
    workflow::stem(path) == workflow::stem(&name)
        && format!("/{}", tree::parent(path)).ends_with(tree::parent(&format!("/{name}")))
}
