//! Which nodes and input values workflows use.

use jigworks_pack::{Coverage, Level};
use serde_json::{Value, json};

use crate::{Folder, brief};

const BOTH: &str = "NODE_CLASS_MAPPINGS['B'] = B";

fn measure(files: &str) -> Value {
    Coverage::of(&Folder::with(files).pack(), None)
        .unwrap()
        .to_json()
}

#[test]
fn every_folder_and_both_formats_count() {
    let formats = [
        json!({"nodes": [{"id": 1, "type": "B"}]}),
        json!({"1": {"class_type": "B"}}),
        json!({"prompt": {"1": {"class_type": "B"}}}),
    ];
    let folders = [
        "example_workflows",
        "example",
        "examples",
        "workflow",
        "workflows",
        "workflows/tests",
    ];
    for (folder, workflow) in folders.iter().zip(formats.iter().cycle()) {
        let coverage = measure(&format!("{BOTH}\n--- {folder}/w.json\n\u{feff}{workflow}"));
        assert_eq!(
            (
                &coverage["tested"],
                &coverage["untested"],
                &coverage["coverage_pct"]
            ),
            (&json!(["B"]), &json!(["A"]), &json!(50.0)),
            "{folder}"
        );
    }
}

#[test]
fn a_node_that_does_not_run_is_not_covered() {
    let subgraphs = json!([
        {"id": "outer", "nodes": [{"id": 1, "type": "inner"}, {"id": 2, "type": "outer"}]},
        {"id": "inner", "nodes": [{"id": 1, "type": "A"}, {"id": 2, "type": "B", "mode": 4}]},
    ]);
    let cases = [
        (
            json!([{"id": 1, "type": "A", "mode": 2}, {"id": 2, "type": "B", "mode": 4}]),
            json!([]),
        ),
        (json!([{"id": 1, "type": "outer"}]), json!(["A"])),
        (json!([{"id": 1, "type": "outer", "mode": 2}]), json!([])),
        (
            json!([{"id": 1, "type": "inner", "mode": 2}, {"id": 2, "type": "outer"}]),
            json!(["A"]),
        ),
        (json!([{"id": 1, "type": "Note"}]), json!([])),
    ];
    for (nodes, tested) in cases {
        let workflow = json!({"nodes": nodes, "definitions": {"subgraphs": subgraphs}});
        let coverage = measure(&format!("{BOTH}\n--- workflows/w.json\n{workflow}"));
        assert_eq!(
            (&coverage["tested"], &coverage["external"]),
            (&tested, &json!([])),
            "{nodes}"
        );
    }
}

#[test]
fn declared_values_and_backends_are_found_by_name_and_position() {
    let pack = "class N(Node):
 BACKEND_MAP = {'fast': 'B'}
 INPUT_TYPES = classmethod(lambda c: {'required': {'image': ('IMAGE',), 'seed': ('INT',), 'backend': (['fast'],)}})
NODE_CLASS_MAPPINGS = {'N': N, 'B': B}
--- comfy-test.toml
[test.coverage.inputs]
N = { backend = ['fast', 'slow', 'other'] }
--- workflows/api.json
{\"1\": {\"class_type\": \"N\", \"inputs\": {\"backend\": \"slow\"}}}
--- workflows/ui.json
{\"nodes\": [{\"type\": \"N\", \"widgets_values\": [1, \"fixed\", \"fast\"]}]}";
    let coverage = measure(pack);
    assert_eq!(coverage["dispatched"], json!({"B": ["ui.json"]}));
    assert_eq!(
        coverage["untested_input_values"],
        json!([{"node": "N", "input": "backend", "missing": ["other"]}])
    );
}

#[test]
fn the_level_fails_on_a_gap_and_on_no_nodes() {
    let level = |files: &str| {
        Folder::with(files)
            .pack()
            .check(Level::Coverage)
            .iter()
            .map(brief)
            .collect::<Vec<_>>()
    };
    let workflow = "\n--- workflows/w.json\n{\"1\": {\"class_type\": \"A\"}}";
    assert_eq!(level(workflow), [""; 0]);
    assert_eq!(
        level(&format!("{BOTH}{workflow}\n--- workflows/bad.json\n{{")),
        [
            "code/classes.py:9 untested-node!",
            "workflows/bad.json:1 unreadable-workflow"
        ]
    );
    assert_eq!(
        level("NODE_CLASS_MAPPINGS = {}"),
        ["__init__.py:1 unknown-nodes!"]
    );
}
