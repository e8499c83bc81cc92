//! Which of a pack's nodes, and which declared input values, its workflows use.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jigworks_harness::{Diagnostic, Result, text};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::config::InputValues;
use crate::nodes::ENTRY;
use crate::rules::{self, Finding, Place, Rule};
use crate::workflow::{self, members};
use crate::{Node, Nodes, Pack, Workflow, WorkflowNode, comfyui, tree};

/// The names of workflow files, by what they hold.
type Users = BTreeMap<String, BTreeSet<String>>;

pub struct Coverage<'a> {
    pack: &'a Pack,
    by_id: FxHashMap<&'a str, &'a Node>,
    folder: PathBuf,
    workflow_count: usize,
    used: Users,
    /// Nodes that another one hands over to, through its `backend` input.
    dispatched: Users,
    /// Node types that occur muted or bypassed.
    inactive: BTreeSet<String>,
    /// For each entry of the config's declared inputs, by value.
    hits: Vec<Users>,
    unreadable: Vec<Diagnostic>,
}

impl<'a> Coverage<'a> {
    /// Reads the pack's workflow folders, or else `folder` and its `tests/`.
    pub fn of(pack: &'a Pack, folder: Option<&Path>) -> Result<Self> {
        let root = folder.unwrap_or(pack.folder());
        let paths = match folder {
            Some(folder) => {
                let tests = folder
                    .join("tests")
                    .is_dir()
                    .then(|| workflow::list(&folder.join("tests")))
                    .transpose()?;
                let tests = tests
                    .into_iter()
                    .flatten()
                    .map(|name| tree::join("tests", &name));
                workflow::list(folder)?.into_iter().chain(tests).collect()
            }
            None => workflow::discover(root)?,
        };
        let read = || {
            paths
                .par_iter()
                .map(|path| Workflow::read(root, Path::new(path)))
                .collect::<Vec<_>>()
        };
        let (nodes, workflows) = rayon::join(|| pack.nodes(), read);
        let first = paths
            .first()
            .and_then(|path| path.split('/').next())
            .unwrap_or("workflows");
        let mut coverage = Self {
            pack,
            by_id: nodes
                .nodes
                .iter()
                .map(|node| (node.id.as_str(), node))
                .collect(),
            folder: folder.map_or_else(|| root.join(first), Path::to_owned),
            workflow_count: 0,
            used: Users::new(),
            dispatched: Users::new(),
            inactive: BTreeSet::new(),
            hits: vec![Users::new(); pack.policy.input_values.len()],
            unreadable: Vec::new(),
        };
        for (path, workflow) in paths.iter().zip(workflows) {
            let name = if folder.is_some() {
                path
            } else {
                tree::below(path, first).unwrap_or(path)
            };
            match workflow {
                Ok(workflow) => {
                    coverage.workflow_count += 1;
                    workflow
                        .nodes()
                        .iter()
                        .for_each(|node| coverage.count(node, name));
                }
                Err(fault) => coverage.unreadable.push(fault),
            }
        }
        Ok(coverage)
    }

    fn count(&mut self, used: &WorkflowNode, file: &str) {
        if !used.active {
            self.inactive.insert(used.kind.to_owned());
            return;
        }
        let record = |users: &mut Users, key: &str| {
            users
                .entry(key.to_owned())
                .or_default()
                .insert(file.to_owned())
        };
        record(&mut self.used, used.kind);
        let node = self.by_id.get(used.kind).copied();
        if let Some(node) = node.filter(|node| !node.backends.is_empty())
            && let Some(backend) = value(used, "backend", Some(node))
            && let Some((_, target)) = node.backends.iter().find(|(key, _)| *key == backend)
        {
            record(&mut self.dispatched, target);
        }
        for (declared, hits) in self.pack.policy.input_values.iter().zip(&mut self.hits) {
            if declared.node == used.kind
                && let Some(value) = value(used, &declared.input, node)
            {
                record(hits, &value);
            }
        }
    }

    pub fn nodes(&self) -> &'a Nodes {
        self.pack.nodes()
    }

    pub fn workflow_count(&self) -> usize {
        self.workflow_count
    }

    /// The workflows that use a node.
    pub fn users(&self, id: &str) -> Vec<&str> {
        let files: BTreeSet<_> = [&self.used, &self.dispatched]
            .into_iter()
            .filter_map(|users| users.get(id))
            .flatten()
            .collect();
        files.into_iter().map(String::as_str).collect()
    }

    fn registered(&self, tested: bool) -> Vec<&'a Node> {
        let mut nodes: Vec<_> = self
            .nodes()
            .registered()
            .filter(|node| self.users(&node.id).is_empty() != tested)
            .collect();
        nodes.sort_by_key(|node| &node.id);
        nodes
    }

    pub fn tested(&self) -> Vec<&'a Node> {
        self.registered(true)
    }

    pub fn untested(&self) -> Vec<&'a Node> {
        self.registered(false)
    }

    /// Node types in the workflows that are not the pack's.
    pub fn external(&self) -> Vec<&str> {
        self.used
            .keys()
            .map(String::as_str)
            .filter(|id| !self.by_id.contains_key(id) && !comfyui::is_editor_node(id))
            .collect()
    }

    pub fn percent(&self) -> f64 {
        let [tested, all] = [self.tested().len(), self.nodes().registered().count()]
            .map(|count| f64::from(u32::try_from(count).unwrap_or(u32::MAX)));
        (1000.0 * tested / all.max(1.0)).round() / 10.0
    }

    fn missing_values(&self) -> impl Iterator<Item = (&InputValues, Vec<&String>)> {
        let declared = self.pack.policy.input_values.iter().zip(&self.hits);
        let missing = declared.map(|(declared, hits)| {
            (
                declared,
                declared
                    .values
                    .iter()
                    .filter(|value| !hits.contains_key(*value))
                    .collect::<Vec<_>>(),
            )
        });
        missing.filter(|(_, values)| !values.is_empty())
    }

    pub(crate) fn raw_findings(&self) -> Vec<Finding> {
        let nodes = self.nodes();
        let mut findings: Vec<_> = self
            .unreadable
            .iter()
            .map(|fault| Finding::of(Rule::UnreadableWorkflow, fault).certain(false))
            .collect();
        let gaps = self.pack.discovery().gaps.iter();
        findings.extend(gaps.map(|gap| {
            Finding::warning(
                Rule::UnknownNodes,
                gap.site,
                format!("the pack may have more nodes than were found: {}", gap.why),
            )
        }));
        if nodes.nodes.is_empty() {
            findings.push(Finding::error(
                Rule::UnknownNodes,
                ENTRY,
                "no node was found, so coverage cannot be measured",
            ));
        }
        // With no certain node to go by, a pass would rest on nothing but the uncertain ones.
        let all_conditional = nodes.registered().next().is_none();
        for node in nodes
            .nodes
            .iter()
            .filter(|node| self.users(&node.id).is_empty())
        {
            let why = if self.inactive.contains(&node.id) {
                "is muted or bypassed wherever it occurs"
            } else {
                "is in no workflow"
            };
            let finding = Finding::warning(
                Rule::UntestedNode,
                node.site,
                format!("the node `{}` {why}", node.id),
            );
            findings.push(finding.certain(node.registered || all_conditional));
        }
        for (declared, missing) in self.missing_values() {
            let message = format!(
                "no workflow sets `{}.{}` to {}",
                declared.node,
                declared.input,
                text::quoted(missing)
            );
            let finding = Finding::error(
                Rule::UntestedInput,
                Place::Elsewhere(declared.place.clone()),
                message,
            );
            findings.push(if self.by_id.contains_key(&*declared.node) {
                finding
            } else {
                finding.suggesting(&declared.node, nodes.nodes.iter().map(|node| &node.id), 0)
            });
        }
        findings
    }

    pub fn findings(&self) -> Vec<Diagnostic> {
        rules::report(self.pack, self.raw_findings())
            .into_iter()
            .map(|(_, finding)| finding)
            .collect()
    }

    pub fn to_json(&self) -> Value {
        let nodes = self.nodes();
        let ids = |nodes: Vec<&'a Node>| -> Vec<&str> {
            nodes.into_iter().map(|node| node.id.as_str()).collect()
        };
        let (tested, untested) = (ids(self.tested()), ids(self.untested()));
        let (mut declared, mut hits) = (json!({}), json!({}));
        for (input, found) in self.pack.policy.input_values.iter().zip(&self.hits) {
            declared[&input.node][&input.input] = json!(input.values);
            hits[&input.node][&input.input] = json!(
                found
                    .iter()
                    .filter(|(value, _)| input.values.contains(value))
                    .collect::<BTreeMap<_, _>>()
            );
        }
        let conditional = nodes.nodes.iter().filter_map(|node| {
            let condition = node.condition.as_ref()?;
            Some(json!({ "id": node.id, "counted": node.registered, "file": condition.file, "line": condition.line, "reason": condition.reason }))
        });
        let missing = self.missing_values().map(|(input, missing)| json!({ "node": input.node, "input": input.input, "missing": missing }));
        let is_remark = |finding: &&Diagnostic| !finding.code.starts_with("untested");
        json!({
            "pack_dir": self.pack.folder().to_string_lossy(),
            "workflows_dir": self.folder.to_string_lossy(),
            "workflow_count": self.workflow_count,
            "registered_count": tested.len() + untested.len(),
            "tested_count": tested.len(),
            "untested_count": untested.len(),
            "coverage_pct": self.percent(),
            "tested": tested,
            "untested": untested,
            "used": self.used,
            "dispatched": self.dispatched,
            "external": self.external(),
            "warnings": self.findings().iter().filter(is_remark).map(ToString::to_string).chain(self.condition_remarks()).collect::<Vec<_>>(),
            "input_declared": declared,
            "input_hits": hits,
            "untested_input_values": missing.collect::<Vec<_>>(),
            "exact": nodes.is_exact(),
            "conditional": conditional.collect::<Vec<_>>(),
            "unknown": nodes.gaps,
        })
    }

    fn condition_remarks(&self) -> impl Iterator<Item = String> {
        self.nodes().nodes.iter().filter_map(|node| {
            let condition = node.condition.as_ref()?;
            Some(format!(
                "{}:{}: `{}` is not registered for every user: {}",
                condition.file, condition.line, node.id, condition.reason
            ))
        })
    }
}

/// The value that a workflow gives one input of a node.
fn value(used: &WorkflowNode, input: &str, node: Option<&Node>) -> Option<String> {
    let (inputs, values) = (&used.json["inputs"], &used.json["widgets_values"]);
    let by_position = || {
        let saved: Vec<_> = members(inputs)
            .iter()
            .filter(|entry| entry.get("widget").is_some())
            .collect();
        let entry = saved.iter().position(|entry| entry["name"] == input);
        if entry.is_some_and(|entry| !saved[entry]["link"].is_null()) {
            return None;
        }
        // A file that names all its widgets says best where they are; else the node's source does.
        let declared = node.and_then(|node| node.widgets.iter().position(|widget| widget == input));
        values.get(
            entry
                .filter(|_| saved.len() == members(values).len())
                .or(declared)
                .or(entry)?,
        )
    };
    match inputs
        .get(input)
        .or_else(|| values.get(input))
        .or_else(by_position)?
    {
        Value::String(text) => Some(text.clone()),
        value @ (Value::Bool(_) | Value::Number(_)) => Some(value.to_string()),
        _ => None,
    }
}
