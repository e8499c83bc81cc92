//! Workflow files: where a pack keeps them, and the nodes in them.

use std::path::Path;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, platform, text};
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::{source, tree};

const INVALID: &str = "comfy::workflow::invalid";

/// The folders whose workflows ComfyUI offers as templates, in the order in which names win.
pub const FOLDERS: [&str; 5] = [
    "example_workflows",
    "example",
    "examples",
    "workflow",
    "workflows",
];

/// Values of a node's `mode` in which it does not run.
const MUTED: u64 = 2;
const BYPASSED: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// As the editor saves it.
    Ui,
    /// As `/prompt` takes it.
    Api,
}

#[derive(Clone, Debug)]
pub struct Workflow {
    pub format: Format,
    /// In API format, the prompt alone.
    pub json: Value,
}

#[derive(Clone, Debug)]
pub struct WorkflowNode<'a> {
    /// In a subgraph, the ids from the outermost graph inwards, joined by `:`.
    pub id: String,
    /// The node's type.
    pub kind: &'a str,
    /// Neither it nor a subgraph around it is muted or bypassed.
    pub active: bool,
    pub json: &'a Value,
}

/// The paths of a pack's workflows: those of each folder, then those of each folder's `tests/`.
pub(crate) fn discover(pack: &Path) -> Result<Vec<String>> {
    let folders = FOLDERS
        .map(str::to_owned)
        .into_iter()
        .chain(FOLDERS.map(|folder| format!("{folder}/tests")));
    let mut paths = Vec::new();
    for folder in folders.filter(|folder| pack.join(folder).is_dir()) {
        paths.extend(
            list(&pack.join(&folder))?
                .iter()
                .map(|name| tree::join(&folder, name)),
        );
    }
    Ok(paths)
}

/// The sorted names of the JSON files directly in a folder.
pub(crate) fn list(folder: &Path) -> Result<Vec<String>> {
    let entries = std::fs::read_dir(folder)
        .or_diagnostic(INVALID, || format!("cannot list `{}`", folder.display()))?;
    let names = entries
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let is_workflow =
        |name: &String| !name.starts_with('.') && stem(name) != name && folder.join(name).is_file();
    let mut names: Vec<String> = names.filter(is_workflow).collect();
    names.sort_unstable();
    Ok(names)
}

/// A workflow's name: that of its file, without `.json`.
pub(crate) fn stem(path: &str) -> &str {
    let name = tree::file_name(path);
    name.rsplit_once('.')
        .filter(|(_, extension)| extension.eq_ignore_ascii_case("json"))
        .map_or(name, |(stem, _)| stem)
}

impl Workflow {
    pub fn read(pack: &Path, path: &Path) -> Result<Self> {
        let name = platform::slashed(path);
        let bytes = source::read_bytes(&pack.join(path))
            .or_diagnostic(INVALID, || "cannot read the workflow");
        let text = text::decode(
            INVALID,
            &name,
            &bytes.map_err(|error| error.in_file(&name))?,
        )?;
        let mut json: Value = text::parse_json(INVALID, &name, &text)?;
        if json["nodes"].is_array() {
            return Ok(Self {
                format: Format::Ui,
                json,
            });
        }
        if is_prompt(&json["prompt"]) {
            json = json["prompt"].take();
        }
        if !is_prompt(&json) {
            let error =
                Diagnostic::error(INVALID, "this is a workflow in neither UI nor API format")
                    .in_file(name);
            return Err(error
                .with_help("export it from ComfyUI again, or move it out of the workflow folder"));
        }
        Ok(Self {
            format: Format::Api,
            json,
        })
    }

    /// Every node. One in a subgraph comes once, under an active use of the subgraph if there is one.
    pub fn nodes(&self) -> Vec<WorkflowNode<'_>> {
        match self.format {
            Format::Ui => self.graph_nodes(),
            Format::Api => {
                let members = self.json.as_object().into_iter().flatten();
                let node = |(id, json): (&String, _)| {
                    let json: &Value = json;
                    Some(WorkflowNode {
                        id: id.clone(),
                        kind: json["class_type"].as_str()?,
                        active: true,
                        json,
                    })
                };
                members.filter_map(node).collect()
            }
        }
    }

    fn graph_nodes(&self) -> Vec<WorkflowNode<'_>> {
        let mut inner: FxHashMap<String, Option<&Value>> = FxHashMap::default();
        let mut definers = vec![&self.json];
        while let Some(graph) = definers.pop() {
            for subgraph in members(&graph["definitions"]["subgraphs"]) {
                inner.extend(
                    subgraph["id"]
                        .as_str()
                        .map(|id| (id.to_owned(), Some(subgraph))),
                );
                definers.push(subgraph);
            }
        }
        // Group nodes came before subgraphs, and were spelt in two ways.
        for (name, group) in self.json["extra"]["groupNodes"]
            .as_object()
            .into_iter()
            .flatten()
        {
            inner.extend(
                ['>', '/'].map(|separator| (format!("workflow{separator}{name}"), Some(group))),
            );
        }
        let mut nodes = Vec::new();
        let mut queue = std::collections::VecDeque::from([(None, String::new(), true)]);
        while let Some((kind, prefix, enclosing)) = queue.pop_front() {
            let graph = kind.map_or(Some(&self.json), |kind: &str| inner.get_mut(kind)?.take());
            for json in graph.into_iter().flat_map(|graph| members(&graph["nodes"])) {
                let Some(kind) = json["type"].as_str() else {
                    continue;
                };
                let id = format!("{prefix}{}", json["id"].to_string().trim_matches('"'));
                let active = enclosing && !matches!(json["mode"].as_u64(), Some(MUTED | BYPASSED));
                match (inner.contains_key(kind), active) {
                    (true, true) => queue.push_front((Some(kind), id + ":", true)),
                    (true, false) => queue.push_back((Some(kind), id + ":", false)),
                    (false, _) => nodes.push(WorkflowNode {
                        id,
                        kind,
                        active,
                        json,
                    }),
                }
            }
        }
        nodes
    }
}

pub(crate) fn members(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn is_prompt(json: &Value) -> bool {
    json.as_object()
        .is_some_and(|nodes| nodes.values().any(|node| node["class_type"].is_string()))
}
