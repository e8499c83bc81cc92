//! Which differences between two definitions of a node break a workflow saved with the first.
//!
//! A saved workflow has widget values by position, input links by name and output links by
//! position. An API prompt has every input by name.

use jigworks_harness::text;
use serde_json::{Map, Value};

use crate::document::{entries, items, plain};
use crate::problem::Problem;

const TYPE_CHANGED: &str = "comfy::diff::type_changed";
const WIDGETS: [&str; 6] = [
    "INT",
    "FLOAT",
    "STRING",
    "BOOLEAN",
    "COMBO",
    "COMFY_DYNAMICCOMBO_V3",
];

struct Input<'a> {
    name: &'a str,
    kind: &'a str,
    options: &'a Value,
    choices: Vec<String>,
    is_required: bool,
}

impl Input<'_> {
    fn is_widget(&self) -> bool {
        (WIDGETS.contains(&self.kind) || self.options["widgetType"].is_string())
            && self.options["forceInput"] != true
    }

    /// Whether a widget that says what to do after each run follows it, and takes a place.
    fn has_control(&self) -> bool {
        let declared = self
            .options
            .get("control_after_generate")
            .filter(|control| !control.is_null());
        declared.map_or(
            self.kind == "INT" && matches!(self.name, "seed" | "noise_seed"),
            |control| *control != false,
        )
    }
}

fn inputs(node: &Value) -> Vec<Input<'_>> {
    let group = |group: &'static str| {
        entries(&node["input"][group]).map(move |(name, specification)| {
            let (kind, options) = (&specification[0], &specification[1]);
            let choices = items(if kind.is_array() {
                kind
            } else {
                &options["options"]
            });
            let choices = choices
                .iter()
                .map(|choice| plain(choice.get("key").unwrap_or(choice)))
                .collect();
            Input {
                name,
                kind: kind.as_str().unwrap_or("COMBO"),
                options,
                choices,
                is_required: group == "required",
            }
        })
    };
    group("required").chain(group("optional")).collect()
}

fn places(inputs: &[Input<'_>]) -> Vec<String> {
    let widgets = inputs.iter().filter(|input| input.is_widget());
    let places = widgets.flat_map(|input| {
        [
            Some(input.name.to_owned()),
            input
                .has_control()
                .then(|| format!("{} control", input.name)),
        ]
    });
    places.flatten().collect()
}

pub fn breaking(old: &Map<String, Value>, new: &Map<String, Value>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (id, was) in old {
        let found = if let Some(is) = new.get(id) {
            let (before, after) = (inputs(was), inputs(is));
            let mut found = Vec::from_iter(moved_widgets(&places(&before), &places(&after)));
            found.extend(before.iter().flat_map(|input| changed_input(input, &after)));
            found.extend(
                after
                    .iter()
                    .filter_map(|input| newly_required(input, &before)),
            );
            found.extend(changed_outputs(was, is));
            found
        } else {
            let mut problem = Problem::error("comfy::diff::node_removed", "it is gone")
                .help("keep the id, with DEPRECATED = True if it should not be offered");
            problem.diagnostic = problem
                .diagnostic
                .suggesting(id, new.keys().filter(|id| !old.contains_key(*id)));
            vec![problem]
        };
        problems.extend(found.into_iter().map(|problem| problem.node(id, None)));
    }
    problems
}

fn moved_widgets(before: &[String], after: &[String]) -> Option<Problem> {
    let (was, is) = before.iter().zip(after).find(|(was, is)| was != is)?;
    let how = match (after.contains(was), before.contains(is)) {
        (true, true) => "its widgets are reordered".to_owned(),
        (true, false) => format!("the widget `{is}` is inserted"),
        (false, true) => format!("the widget `{was}` is taken out"),
        // A new name in the same place keeps the value. The old name is reported as removed.
        (false, false) => return moved_widgets(&without(before, was), &without(after, is)),
    };
    let problem = Problem::error(
        "comfy::diff::widgets_moved",
        format!("{how}: what was saved for `{was}` loads into `{is}`"),
    );
    Some(problem.value(is).help(
        "values are saved by position: keep the order, and add widgets last, as optional inputs",
    ))
}

fn without(names: &[String], name: &str) -> Vec<String> {
    names
        .iter()
        .filter(|other| *other != name)
        .cloned()
        .collect()
}

fn changed_input(was: &Input<'_>, after: &[Input<'_>]) -> Vec<Problem> {
    let name = was.name;
    let Some(is) = after.iter().find(|input| input.name == name) else {
        let problem = Problem::error(
            "comfy::diff::input_removed",
            format!("the input `{name}` is gone"),
        );
        return vec![
            problem
                .value(name)
                .help("links and prompts find an input by its name: keep it"),
        ];
    };
    let is_accepted =
        |kind: &str| is.kind == "*" || is.kind.split(',').any(|accepted| accepted == kind);
    if !was.kind.split(',').all(is_accepted) {
        let problem = Problem::error(
            TYPE_CHANGED,
            format!(
                "the input `{name}` changes from {} to {}",
                was.kind, is.kind
            ),
        );
        return vec![
            problem
                .value(name)
                .help("add an input of the new type, or a new node"),
        ];
    }
    let mut problems = Vec::new();
    let dropped: Vec<_> = was
        .choices
        .iter()
        .filter(|choice| !is.choices.contains(choice))
        .collect();
    if let Some(first) = dropped.first() {
        let problem = Problem::error(
            "comfy::diff::choice_dropped",
            format!("`{name}` no longer offers {}", text::quoted(&dropped)),
        );
        problems.push(
            problem
                .value(*first)
                .help("ComfyUI refuses a workflow that chose it: keep the choice"),
        );
    }
    for (bound, sign) in [("min", -1.0), ("max", 1.0)] {
        let old = was.options[bound]
            .as_f64()
            .map_or(f64::INFINITY, |old| old * sign);
        if is.options[bound]
            .as_f64()
            .is_some_and(|new| new * sign < old)
        {
            let was = was.options.get(bound).map_or("none".to_owned(), plain);
            let message = format!(
                "the {bound} of `{name}` goes from {was} to {}",
                is.options[bound]
            );
            problems.push(
                Problem::error("comfy::diff::range_narrowed", message)
                    .value(name)
                    .help("ComfyUI refuses a saved value outside the range"),
            );
        }
    }
    problems
}

fn newly_required(is: &Input<'_>, before: &[Input<'_>]) -> Option<Problem> {
    let message = match before.iter().find(|input| input.name == is.name) {
        _ if !is.is_required => return None,
        None => format!("the input `{}` is new and required", is.name),
        Some(was) if !was.is_required || (was.is_widget() && !is.is_widget()) => {
            format!("the input `{}` must now be supplied", is.name)
        }
        Some(_) => return None,
    };
    Some(
        Problem::error("comfy::diff::input_required", message)
            .value(is.name)
            .help("make it optional, with a default"),
    )
}

fn changed_outputs(was: &Value, is: &Value) -> Vec<Problem> {
    let kind = |output: &Value| output.as_str().unwrap_or("COMBO").to_owned();
    let changed = items(&was["output"])
        .iter()
        .enumerate()
        .filter_map(|(slot, old)| {
            let name = &was["output_name"][slot];
            let (code, change) = match is["output"].get(slot) {
                None => ("comfy::diff::output_moved", "is gone".to_owned()),
                Some(new) if kind(new) != kind(old) && *new != "*" => (
                    TYPE_CHANGED,
                    format!("changes from {} to {}", kind(old), kind(new)),
                ),
                Some(_) if is["output_name"][slot] == *name => return None,
                Some(_) => {
                    let now = items(&is["output_name"])
                        .iter()
                        .position(|other| other == name)?;
                    ("comfy::diff::output_moved", format!("is now output {now}"))
                }
            };
            let problem =
                Problem::error(code, format!("output {slot} (`{}`) {change}", kind(name)));
            Some(
                problem
                    .value(kind(name))
                    .help("links find an output by its position: add new outputs last"),
            )
        });
    changed.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn codes(change: impl FnOnce(&mut Value)) -> Vec<String> {
        let old = json!({ "A": {
            "input": {
                "required": { "image": ["IMAGE"], "w": ["INT", { "max": 9 }], "h": ["INT"], "mode": [["a", "b"]] },
                "optional": { "mask": ["MASK"] },
            },
            "output": ["INT", "INT"],
            "output_name": ["x", "y"],
        }});
        let mut new = old.clone();
        change(&mut new["A"]);
        new.as_object_mut()
            .unwrap()
            .retain(|_, node| !node.is_null());
        let found = breaking(old.as_object().unwrap(), new.as_object().unwrap());
        found
            .iter()
            .map(|problem| problem.diagnostic.code.replace("comfy::diff::", ""))
            .collect()
    }

    fn required(name: &str, specification: Value) -> Vec<String> {
        codes(|node| node["input"]["required"][name] = specification)
    }

    #[test]
    fn each_breaking_change_is_named() {
        assert_eq!(codes(|node| *node = Value::Null), ["node_removed"]);
        assert_eq!(required("w", json!(["FLOAT"])), ["type_changed"]);
        assert_eq!(
            required("w", json!(["INT", { "max": 8 }])),
            ["range_narrowed"]
        );
        assert_eq!(
            required("w", json!(["INT", { "control_after_generate": true }])),
            ["widgets_moved"]
        );
        assert_eq!(
            required("w", json!(["INT", { "forceInput": true }])),
            ["widgets_moved", "input_required"]
        );
        assert_eq!(required("mode", json!([["a"]])), ["choice_dropped"]);
        assert_eq!(required("clip", json!(["CLIP"])), ["input_required"]);
        assert_eq!(
            codes(|node| node["input"]["optional"] = json!({})),
            ["input_removed"]
        );
        assert_eq!(
            codes(|node| node["output"] = json!(["INT"])),
            ["output_moved"]
        );
        assert_eq!(
            codes(|node| node["output_name"] = json!(["y", "x"])),
            ["output_moved"; 2]
        );
        let swapped =
            json!({ "image": ["IMAGE"], "h": ["INT"], "w": ["INT"], "mode": [["a", "b"]] });
        assert_eq!(
            codes(|node| node["input"]["required"] = swapped),
            ["widgets_moved"]
        );
    }

    #[test]
    fn what_saved_workflows_survive_is_not() {
        assert_eq!(
            required("mode", json!(["COMBO", { "options": ["c", "b", "a"] }])),
            [] as [&str; 0]
        );
        assert_eq!(
            required("w", json!(["INT", { "max": 99, "default": 3 }])),
            [] as [&str; 0]
        );
        assert_eq!(required("image", json!(["IMAGE,MASK"])), [] as [&str; 0]);
        assert_eq!(
            codes(|node| node["input"]["optional"]["last"] = json!(["INT"])),
            [] as [&str; 0]
        );
        assert_eq!(
            codes(|node| node["output"] = json!(["INT", "INT", "MASK"])),
            [] as [&str; 0]
        );
        assert_eq!(
            codes(|node| node["output_name"] = json!(["left", "top"])),
            [] as [&str; 0]
        );
    }
}
