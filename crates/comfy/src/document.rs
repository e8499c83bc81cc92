//! A workflow's file, and the place in it of each node and value.

use std::path::Path;

use jigworks_harness::{Result, files, platform};
use jigworks_pack::{Format, PlannedWorkflow, Workflow};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::problem::{OnDisk, Problem};

pub struct Document {
    pub name: String,
    pub file: String,
    pub workflow: Workflow,
    pub is_executed: bool,
    /// Of its name and text.
    pub digest: String,
    text: String,
}

/// A node of a UI-format workflow.
pub struct SavedNode<'a> {
    pub subgraph: Option<&'a str>,
    /// Among the nodes of its graph.
    pub index: usize,
    pub id: String,
    pub node_type: &'a str,
    pub json: &'a Value,
    pub graph: &'a Value,
    pub pointer: String,
}

impl Document {
    pub fn read(pack: &Path, planned: &PlannedWorkflow) -> Result<Self> {
        let relative = Path::new(&planned.path);
        let workflow = Workflow::read(pack, relative)?;
        let bytes = std::fs::read(pack.join(relative)).on(relative)?;
        let text = String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned();
        let digest = files::sha256(format!("{}\0{text}", planned.name).as_bytes());
        let (name, file) = (planned.name.clone(), platform::slashed(relative));
        Ok(Self {
            name,
            file,
            workflow,
            is_executed: planned.execute,
            digest,
            text,
        })
    }

    pub fn saved_nodes(&self) -> Vec<SavedNode<'_>> {
        let mut nodes = Vec::new();
        let mut graphs = vec![(None, &self.workflow.json, String::new())];
        while let Some((subgraph, graph, pointer)) = graphs.pop() {
            for (index, json) in items(&graph["nodes"]).iter().enumerate() {
                let (id, node_type) = (
                    plain(&json["id"]),
                    json["type"].as_str().unwrap_or_default(),
                );
                nodes.push(SavedNode {
                    subgraph,
                    index,
                    id,
                    node_type,
                    json,
                    graph,
                    pointer: format!("{pointer}/nodes/{index}"),
                });
            }
            for (index, inner) in items(&graph["definitions"]["subgraphs"]).iter().enumerate() {
                graphs.push((
                    inner["id"].as_str(),
                    inner,
                    format!("{pointer}/definitions/subgraphs/{index}"),
                ));
            }
        }
        nodes
    }

    /// The saved node behind an id of the prompt, which is `outer:inner` within a subgraph. The
    /// frontend renumbers nodes whose ids clash, and then the type alone has to do.
    pub fn find(&self, id: &str, node_type: Option<&str>) -> Option<SavedNode<'_>> {
        let mut nodes = self.saved_nodes();
        let mut found: Option<usize> = None;
        for part in id.split(':') {
            let within = found.map(|outer| nodes[outer].node_type);
            found = nodes
                .iter()
                .position(|node| node.subgraph == within && node.id == part);
            if found.is_none() {
                break;
            }
        }
        let fits = |node: &SavedNode<'_>| node_type.is_none_or(|wanted| node.node_type == wanted);
        let found = found.filter(|index| fits(&nodes[*index]));
        let found = found.or_else(|| {
            nodes
                .iter()
                .position(|node| node_type.is_some() && fits(node))
        });
        found.map(|index| nodes.swap_remove(index))
    }

    pub fn whole(&self, mut problem: Problem) -> Problem {
        problem.diagnostic = problem.diagnostic.in_file(&self.file);
        problem
    }

    /// Points a problem at its node, or at the node's input and value if they can be found.
    pub fn place(&self, problem: Problem, input: Option<(&str, &Value)>) -> Problem {
        let (Some(id), node_type) = (
            problem.about.node_id.clone(),
            problem.about.node_type.clone(),
        ) else {
            return self.whole(problem);
        };
        if self.workflow.format == Format::Api {
            let wrapper = if offset(&self.text, &format!("/{id}")).is_some() {
                ""
            } else {
                "/prompt"
            };
            let given =
                input.filter(|(name, _)| self.workflow.json[&id]["inputs"].get(name).is_some());
            let field = given.map_or("class_type".to_owned(), |(name, _)| {
                format!("inputs/{name}")
            });
            return self.point(problem, &format!("{wrapper}/{id}/{field}"));
        }
        let Some(node) = self.find(&id, node_type.as_deref()) else {
            return self.whole(problem);
        };
        let is_it = |saved: &Value, value: &Value| {
            saved == value || (saved.is_number() && saved.as_f64() == value.as_f64())
        };
        let index = input.and_then(|(_, value)| {
            items(&node.json["widgets_values"])
                .iter()
                .position(|saved| is_it(saved, value))
        });
        let field = index.map_or("type".to_owned(), |index| format!("widgets_values/{index}"));
        self.point(problem, &format!("{}/{field}", node.pointer))
    }

    /// Points a problem at a JSON pointer.
    pub fn point(&self, mut problem: Problem, pointer: &str) -> Problem {
        let span =
            offset(&self.text, pointer).and_then(|start| Some(start..skip(&self.text, start)?));
        let Some(span) = span else {
            return self.whole(problem);
        };
        problem.diagnostic = problem.diagnostic.at(&self.file, &self.text, span);
        problem
    }
}

/// The items of an array, and none of anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of an object, and none of anything else.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A string without its quotes, or else JSON.
pub fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Where the value at a pointer starts.
fn offset(text: &str, pointer: &str) -> Option<usize> {
    let next = |at: usize| {
        text.len()
            - text[at..]
                .trim_start_matches([' ', '\t', '\r', '\n', ',', ':'])
                .len()
    };
    let mut at = next(0);
    for step in pointer.split('/').skip(1) {
        let is_object = text[at..].starts_with('{');
        text[at..].strip_prefix(['{', '['])?;
        at = next(at + 1);
        for index in 0.. {
            let mut key = index.to_string();
            if is_object {
                let end = skip(text, at)?;
                (key, at) = (serde_json::from_str(&text[at..end]).ok()?, next(end));
            }
            let end = skip(text, at)?;
            if key == step {
                break;
            }
            at = next(end);
        }
    }
    Some(at)
}

/// The end of the value that starts here.
fn skip(text: &str, start: usize) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(start + values.byte_offset())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn pointers(value: &Value, pointer: String, all: &mut Vec<String>) {
        let keyed = entries(value).map(|(key, inner)| (key.clone(), inner));
        for (key, inner) in keyed.chain(
            items(value)
                .iter()
                .enumerate()
                .map(|(index, inner)| (index.to_string(), inner)),
        ) {
            pointers(inner, format!("{pointer}/{key}"), all);
        }
        all.push(pointer);
    }

    fn json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<i32>().prop_map(Value::from),
            "[é,:\"\\]{ ]{0,4}".prop_map(Value::from),
            Just(Value::Null)
        ];
        leaf.prop_recursive(3, 20, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map("[a1é\"]{1,2}", inner, 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn every_pointer_finds_its_value_however_the_file_is_laid_out(value in json(), is_pretty: bool) {
            let text = if is_pretty { format!("{value:#}").replace('\n', "\r\n") } else { value.to_string() };
            let mut all = Vec::new();
            pointers(&value, String::new(), &mut all);
            for pointer in all {
                let start = offset(&text, &pointer).unwrap();
                let found: Value = serde_json::from_str(&text[start..skip(&text, start).unwrap()]).unwrap();
                prop_assert_eq!(Some(&found), value.pointer(&pointer));
                prop_assert_eq!(offset(&text, &format!("{pointer}/9")), None);
            }
        }
    }
}
