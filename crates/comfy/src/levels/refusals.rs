//! What ComfyUI's own validator says of a prompt, as findings.

use std::path::Path;

use serde_json::Value;

use crate::document::{Document, entries, items, plain};
use crate::problem::Problem;

pub const BAD_VALUE: &str = "comfy::validation::bad_value";
const INVALID: &str = "comfy::validation::invalid_prompt";
const CUSTOM: &str = "custom_validation_failed";
const MODEL_ENDINGS: [&str; 11] = [
    "safetensors",
    "sft",
    "ckpt",
    "pt",
    "pt2",
    "pth",
    "bin",
    "pkl",
    "gguf",
    "onnx",
    "engine",
];

pub struct Refusals<'a> {
    pub document: &'a Document,
    pub prompt: &'a Value,
    /// `/object_info`.
    pub catalog: &'a Value,
    pub is_executed: bool,
}

impl Refusals<'_> {
    /// ComfyUI stops at the first of these, and has no name for one that the frontend did not know.
    pub fn unknown_nodes(&self) -> Vec<Problem> {
        let unknown = entries(self.prompt).filter_map(|(id, node)| {
            let saved = || {
                self.document
                    .find(id, None)
                    .map(|saved| saved.node_type.to_owned())
            };
            let name = node["class_type"]
                .as_str()
                .map(str::to_owned)
                .or_else(saved)
                .unwrap_or_else(|| plain(&node["_meta"]["title"]));
            if node["class_type"].is_string() && self.catalog.get(&name).is_some() {
                return None;
            }
            let mut problem = Problem::error(
                "comfy::validation::unknown_node",
                "neither ComfyUI nor the pack has this node",
            )
            .help("list the pack that has it under [node_packs] in comfy-env-root.toml")
            .node(&name, Some(id));
            problem.diagnostic = problem
                .diagnostic
                .suggesting(&name, entries(self.catalog).map(|(known, _)| known));
            Some(self.document.place(problem, None))
        });
        unknown.collect()
    }

    /// `answer` is that of `POST /prompt`, or the probe's.
    pub fn of(&self, answer: &Value) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (table, is_used) in [("node_errors", true), ("unused_errors", false)] {
            for (id, node) in entries(&answer[table]) {
                let errors = once_each(items(&node["errors"]), &self.prompt[id]["inputs"]);
                let found = errors.into_iter().filter_map(|error| {
                    self.node_error(id, &plain(&node["class_type"]), error, is_used)
                });
                problems.extend(found);
            }
        }
        problems.dedup();
        let error = &answer["error"];
        if error["type"] == "prompt_no_outputs" {
            let problem = Problem::error(
                "comfy::validation::no_output",
                "it has no output node, so ComfyUI would run nothing",
            );
            problems.push(
                self.document
                    .whole(problem.help("add one, such as PreviewImage, or unmute it")),
            );
        } else if !error.is_null() && entries(&answer["node_errors"]).next().is_none() {
            let message = format!(
                "ComfyUI refuses it: {} {}",
                plain(&error["message"]),
                plain(&error["details"])
            );
            problems.push(self.document.whole(Problem::error(INVALID, message.trim())));
        }
        problems
    }

    /// ComfyUI ignores a node that leads to no output, so only its values matter, and little.
    fn node_error(
        &self,
        id: &str,
        node_type: &str,
        error: &Value,
        is_used: bool,
    ) -> Option<Problem> {
        let (kind, details) = (error["type"].as_str()?, plain(&error["details"]));
        let input = error["extra_info"]["input_name"]
            .as_str()
            .unwrap_or_default();
        let value = &self.prompt[id]["inputs"][input];
        let options = &specification(self.catalog, node_type, input)[1];
        let is_upload = entries(options).any(|(key, on)| key.ends_with("upload") && *on != false)
            || options["upload"].is_string();
        let is_model = value
            .as_str()
            .and_then(|name| Path::new(name).extension())
            .is_some_and(|ending| {
                MODEL_ENDINGS
                    .iter()
                    .any(|model| ending.eq_ignore_ascii_case(model))
            });
        let listed = &specification(self.catalog, node_type, input)[0];
        let choices = items(if listed.is_array() {
            listed
        } else {
            &options["options"]
        });
        let is_unlisted = matches!(kind, "value_not_in_list" | CUSTOM) && !choices.contains(value);
        let problem = match kind {
            _ if is_unlisted && is_model => Problem::error("comfy::validation::missing_model", format!("the model {value} is not in the models folder"))
                .help("list it under [[test.models]], point COMFY_TEST_MODELS_DIR at your models, or keep this lane from executing the workflow")
                .error_only_if(self.is_executed),
            _ if is_unlisted && is_upload => Problem::error("comfy::validation::missing_input", format!("the input file {value} is not there"))
                .help("put it in a folder of the pack, and name that folder as `inputs` under [test.workflows]")
                .error_only_if(self.is_executed),
            "value_not_in_list" => {
                let mut problem = Problem::error(BAD_VALUE, format!("`{input}` is {value}, which is not among its choices"));
                problem.diagnostic = problem.diagnostic.suggesting(&plain(value), choices.iter().map(plain));
                problem
            }
            "value_bigger_than_max" | "value_smaller_than_min" | "invalid_input_type" => {
                Problem::error(BAD_VALUE, format!("`{input}` is {value}: {}", lowered(&error["message"])))
                    .help("correct the value; if it is another widget's, open the workflow, repair it and save it again")
            }
            _ if !is_used => return None,
            _ => Problem::error(INVALID, format!("{}: {details}", lowered(&error["message"])))
                .detail(&items(&error["extra_info"]["traceback"]).iter().map(plain).collect::<String>())
                .help("ComfyUI skips each output that depends on this node, and may still report success"),
        };
        let mut problem = problem.node(node_type, Some(id)).error_only_if(is_used);
        if !value.is_null() && !value.is_array() {
            problem = problem.value(plain(value));
        }
        Some(self.document.place(problem, Some((input, value))))
    }
}

/// ComfyUI repeats what a node's own check says for each input that the check takes. This keeps
/// the one whose value it mentions, or else the first.
fn once_each<'a>(errors: &'a [Value], inputs: &Value) -> Vec<&'a Value> {
    let (custom, mut kept): (Vec<_>, Vec<_>) =
        errors.iter().partition(|error| error["type"] == CUSTOM);
    let mentions_its_value = |error: &&&Value| {
        let value = inputs[plain(&error["extra_info"]["input_name"])].as_str();
        value.is_some_and(|value| !value.is_empty() && plain(&error["details"]).contains(value))
    };
    kept.extend(custom.iter().find(mentions_its_value).or(custom.first()));
    kept
}

/// An input's `[type, options]` in `/object_info`, or null.
pub fn specification<'a>(catalog: &'a Value, node_type: &str, input: &str) -> &'a Value {
    let inputs = &catalog[node_type]["input"];
    inputs["required"]
        .get(input)
        .unwrap_or(&inputs["optional"][input])
}

fn lowered(sentence: &Value) -> String {
    let mut sentence = plain(sentence);
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    sentence
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_nodes_own_refusal_counts_once_against_the_input_that_it_means() {
        let error = |name| json!({ "type": CUSTOM, "details": format!("{name} - no toy.glb"), "extra_info": { "input_name": name } });
        let errors = [error("width"), error("file"), error("height")];
        assert_eq!(
            once_each(&errors, &json!({ "width": 1, "file": "toy.glb" })),
            [&errors[1]]
        );
        assert_eq!(once_each(&errors, &json!({})), [&errors[0]]);
    }
}
