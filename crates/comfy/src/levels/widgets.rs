//! The faults of a saved workflow that ComfyUI lets through: values in the wrong widget, values
//! that do not survive loading, and links that lead nowhere.

use jigworks_harness::text;
use jigworks_pack::Format;
use serde_json::Value;

use super::capture::Surveyed;
use super::refusals::{BAD_VALUE, specification};
use crate::browser::frontend::LoadedNode;
use crate::document::{Document, SavedNode, entries, items, plain};
use crate::problem::{Fallible, Problem};
use crate::progress::Progress;
use crate::site::Site;

const MISPLACED: &str = "comfy::validation::misplaced_value";
const SAVE_AGAIN: &str = "open the workflow, put each value in its place and save it again";

/// The findings for each workflow, in order.
pub fn check_all(
    surveys: &[Surveyed],
    site: &mut Site,
    progress: Progress<'_>,
) -> Fallible<Vec<Vec<Problem>>> {
    if surveys.is_empty() {
        return Ok(Vec::new());
    }
    let catalog = site.catalog()?;
    let check = |(document, survey): &Surveyed| {
        let mut problems = mistyped(document, &survey.conversion.prompt, &catalog.nodes);
        if document.workflow.format == Format::Ui {
            for (saved, loaded) in pairs(document, &survey.conversion.nodes) {
                problems.extend(
                    Pair {
                        document,
                        saved: &saved,
                        loaded,
                        catalog: &catalog.nodes,
                    }
                    .check(),
                );
            }
        }
        problems
    };
    let mut all: Vec<_> = surveys.iter().map(check).collect();
    // The frontend migrates old values itself. Only what differs without the pack's scripts is theirs.
    let frontend = site.shown()?;
    if frontend.web().folders.is_empty() {
        return Ok(all);
    }
    for ((document, survey), problems) in surveys.iter().zip(&mut all) {
        let suspects = changes(document, &survey.conversion.nodes, &catalog.nodes);
        if !suspects.is_empty() {
            progress.phase(&format!(
                "loading {} without the pack's scripts",
                document.name
            ));
            let control = changes(document, &frontend.without_pack(document)?, &catalog.nodes);
            problems.extend(
                suspects
                    .into_iter()
                    .filter(|suspect| !control.contains(suspect)),
            );
        }
    }
    frontend.close_control()?;
    Ok(all)
}

/// Adds ComfyUI's refusals, but not a second finding about a value that is known to be misplaced.
pub fn merge(problems: &mut Vec<Problem>, refusals: Vec<Problem>) {
    for refusal in refusals {
        let is_known = |known: &Problem| {
            known.is_error() && known.diagnostic.code == MISPLACED && known.about == refusal.about
        };
        if refusal.diagnostic.code != BAD_VALUE || !problems.iter().any(is_known) {
            problems.push(refusal);
        }
    }
}

/// ComfyUI converts whatever it is given: 0.5 becomes the integer 0, and any word becomes true.
fn mistyped(document: &Document, prompt: &Value, catalog: &Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (id, node) in entries(prompt) {
        let node_type = node["class_type"].as_str().unwrap_or_default();
        for (input, value) in entries(&node["inputs"]) {
            let number = value
                .as_f64()
                .or_else(|| value.as_str()?.trim().parse().ok());
            let wanted = match specification(catalog, node_type, input)[0].as_str() {
                _ if value.is_array() || value.is_object() || value.is_null() => continue,
                Some("INT") if number.is_none_or(|number| number.fract() != 0.0) => {
                    "a whole number"
                }
                Some("FLOAT") if number.is_none() => "a number",
                Some("STRING") if !value.is_string() => "text",
                Some("BOOLEAN") if !value.is_boolean() && *value != 0 && *value != 1 => {
                    "true or false"
                }
                _ => continue,
            };
            let problem = Problem::error(
                MISPLACED,
                format!("`{input}` takes {wanted}, but holds {value}"),
            );
            let problem = problem
                .node(node_type, Some(id))
                .value(plain(value))
                .help(SAVE_AGAIN);
            problems.push(document.place(problem, Some((input, value))));
        }
    }
    problems
}

/// Each saved node with what the frontend made of it, which in a subgraph may have a new id.
fn pairs<'a>(
    document: &'a Document,
    loaded: &'a [LoadedNode],
) -> impl Iterator<Item = (SavedNode<'a>, &'a LoadedNode)> {
    document.saved_nodes().into_iter().filter_map(|saved| {
        let alike = || {
            loaded.iter().filter(|node| {
                node.subgraph.as_deref() == saved.subgraph && node.node_type == saved.node_type
            })
        };
        let node = alike()
            .find(|node| node.id == saved.id)
            .or_else(|| alike().find(|node| node.index == saved.index))?;
        Some((saved, node))
    })
}

/// The values that loading and saving changes, and the widgets that are not in their declared order.
fn changes(document: &Document, loaded: &[LoadedNode], catalog: &Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (saved, loaded) in pairs(document, loaded) {
        let before = &saved.json["widgets_values"];
        let by_position = items(before).iter().zip(items(&loaded.values)).enumerate();
        let by_position = by_position
            .map(|(index, (old, new))| (index.to_string(), loaded.widgets.get(index), old, new));
        let by_name = entries(before).filter_map(|(name, old)| {
            Some((name.clone(), Some(name), old, loaded.values.get(name)?))
        });
        for (key, name, old, new) in by_position.chain(by_name) {
            let is_same = old == new || (old.is_number() && old.as_f64() == new.as_f64());
            // Objects hold a widget's own state, such as a preview's, and null is no value yet.
            if !is_same && !old.is_null() && !old.is_object() {
                let message = format!(
                    "`{}` changes from {old} to {new} on loading and saving",
                    name.unwrap_or(&key)
                );
                let problem =
                    Problem::error("comfy::validation::value_changed", message).value(plain(old));
                let problem = problem
                    .node(saved.node_type, Some(&saved.id))
                    .help("the pack's JavaScript does this: make it keep saved values");
                problems.push(
                    document.point(problem, &format!("{}/widgets_values/{key}", saved.pointer)),
                );
            }
        }
        let declared = declared_order(catalog, saved.node_type);
        let places: Vec<_> = loaded
            .widgets
            .iter()
            .filter_map(|name| declared.iter().position(|input| input == name))
            .collect();
        let is_core =
            !plain(&catalog[saved.node_type]["python_module"]).starts_with("custom_nodes");
        if is_core && !places.is_sorted() {
            let problem = Problem::error(
                MISPLACED,
                "the pack's JavaScript reorders its widgets, so saved values land in the wrong ones",
            );
            let problem = problem
                .node(saved.node_type, Some(&saved.id))
                .help("limit the hook to the pack's own nodes");
            problems.push(document.point(problem, &format!("{}/type", saved.pointer)));
        }
    }
    problems
}

fn declared_order<'a>(catalog: &'a Value, node_type: &str) -> Vec<&'a str> {
    let order = &catalog[node_type]["input_order"];
    items(&order["required"])
        .iter()
        .chain(items(&order["optional"]))
        .filter_map(Value::as_str)
        .collect()
}

struct Pair<'a> {
    document: &'a Document,
    saved: &'a SavedNode<'a>,
    loaded: &'a LoadedNode,
    catalog: &'a Value,
}

impl Pair<'_> {
    fn check(&self) -> Vec<Problem> {
        let is_active = !matches!(self.saved.json["mode"].as_u64(), Some(2 | 4));
        if !is_active || self.catalog.get(self.saved.node_type).is_none() {
            return Vec::new();
        }
        let found = [
            (self.exchanged(), "widgets_values"),
            (self.miscounted(), "widgets_values"),
            (self.dangling(), "inputs"),
        ];
        let placed = found.into_iter().filter_map(|(problem, field)| {
            let problem = problem?.node(self.saved.node_type, Some(&self.saved.id));
            Some(
                self.document
                    .point(problem, &format!("{}/{field}", self.saved.pointer)),
            )
        });
        placed.collect()
    }

    /// A file that names its widgets shows when two of one type have changed places since.
    fn exchanged(&self) -> Option<Problem> {
        let inputs = items(&self.saved.json["inputs"])
            .iter()
            .filter(|input| input["link"].is_null());
        let then: Vec<_> = inputs
            .filter_map(|input| input["widget"]["name"].as_str())
            .collect();
        let now: Vec<_> = self
            .loaded
            .widgets
            .iter()
            .enumerate()
            .filter(|(_, name)| then.contains(&name.as_str()))
            .collect();
        let values = items(&self.saved.json["widgets_values"]);
        let ((index, name), meant) = now
            .iter()
            .zip(&then)
            .filter(|_| now.len() == then.len())
            .find(|((index, name), meant)| {
                let own = then
                    .iter()
                    .position(|saved| saved == name)
                    .map(|position| now[position].0);
                name != meant && own.and_then(|own| values.get(own)) != values.get(*index)
            })?;
        let value = values.get(*index)?;
        let message = format!("{value} was saved for `{meant}`, but now loads into `{name}`");
        Some(
            Problem::error(MISPLACED, message)
                .value(plain(value))
                .help("put the node's inputs back in their old order, or save the workflow again"),
        )
    }

    fn miscounted(&self) -> Option<Problem> {
        let saved = self.saved.json["widgets_values"].as_array()?;
        let declared = declared_order(self.catalog, self.saved.node_type);
        let missing: Vec<_> = self
            .loaded
            .widgets
            .iter()
            .skip(saved.len())
            .filter(|name| declared.contains(&name.as_str()))
            .collect();
        let kept = self
            .loaded
            .widgets
            .len()
            .max(items(&self.loaded.values).len());
        let surplus: Vec<_> = saved
            .iter()
            .skip(kept)
            .filter(|value| !value.is_null() && *value != "")
            .collect();
        let message = match surplus.first() {
            Some(value) => format!(
                "{} more than it has widgets, from {value} on",
                text::count(surplus.len(), "value")
            ),
            None if missing.is_empty() => return None,
            None => format!(
                "no value is saved for {}, so the default is used",
                text::quoted(missing)
            ),
        };
        Some(
            Problem::warning("comfy::validation::value_count", message)
                .help("check the node's values and save the workflow again"),
        )
    }

    /// The frontend drops such a link without a word, and the input gets nothing.
    fn dangling(&self) -> Option<Problem> {
        let graph = self.saved.graph;
        let input = items(&self.saved.json["inputs"]).iter().find(|input| {
            let field = |link: &'_ Value, index: usize, name: &str| {
                link.get(index).or(link.get(name)).map(plain)
            };
            let link = items(&graph["links"])
                .iter()
                .find(|link| field(link, 0, "id") == Some(plain(&input["link"])));
            let origin = link.and_then(|link| field(link, 1, "origin_id"));
            // A subgraph's own inputs have a negative id.
            origin.is_some_and(|origin| {
                !origin.starts_with('-')
                    && !items(&graph["nodes"])
                        .iter()
                        .any(|node| plain(&node["id"]) == origin)
            })
        })?;
        let message = format!(
            "`{}` is linked to a node that is not there",
            plain(&input["name"])
        );
        Some(
            Problem::error("comfy::validation::dangling_link", message)
                .help("connect the input and save the workflow again"),
        )
    }
}
