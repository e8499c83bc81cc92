//! Output folders to make pages from.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Would end a quoted attribute, a `pre`, the title or a script, and then run.
pub const MARKUP: &str =
    r#""'></pre></title></script><img src=x onerror="document.body.remove()">"#;

pub fn passing(branch: &str, lane: &str) -> Value {
    json!({
        "pack": "ComfyUI-Demo", "timestamp": "2027-01-02T10:00:00Z", "branch": branch, "lane": lane,
        "success": true,
        "levels": [{ "name": "syntax", "status": "passed", "duration_seconds": 0.012, "findings": [] }],
    })
}

pub fn write(sandbox: &Sandbox, folder: &str, results: &Value) {
    sandbox.write(format!("{folder}/results.json"), results.to_string());
}

/// A failed run with every part of the page, and `text` wherever a pack can put its own.
pub fn write_failed(sandbox: &Sandbox, folder: &str, text: &str) {
    let image = std::fs::read(crate::source("examples/pack/tests/inputs/sunset.png")).unwrap();
    for name in [
        "é #1?.png",
        "ran.png",
        "0.png",
        "1.png",
        "was.png",
        "is.png",
        "marks.png",
    ] {
        sandbox.write(format!("{folder}/outputs/{name}"), &image);
    }
    for name in ["session.log", "logs/flow.log", "outputs/said.txt"] {
        sandbox.write(format!("{folder}/{name}"), format!("{name} has {text}\n"));
    }
    let finding = json!({
        "severity": "error", "code": "comfy::snapshot::differs", "message": format!("`{text}` differs"),
        "help": text, "file": text, "line": 7, "excerpt": text, "workflow": text, "node_type": text,
        "package": text, "value": "image.png", "detail": text,
    });
    let sample = |seconds, size| json!({ "seconds": seconds, "ram_gb": size, "vram_gb": 2.0 });
    let workflow = json!({
        "name": text, "file": text, "status": "fail", "duration_seconds": 2.0, "error": text,
        "screenshot": "outputs/é #1?.png", "executed_screenshot": "outputs/ran.png", "log": "logs/flow.log",
        "frames": [{ "seconds": 0.0, "path": "outputs/0.png" }, { "seconds": 0.3, "path": "outputs/1.png" }],
        "outputs": [{ "name": text, "kind": "text", "path": "outputs/said.txt" }],
        "comparisons": [{
            "name": "image.png", "kind": "image", "status": "different", "remark": text,
            "expected": "outputs/was.png", "actual": "outputs/is.png", "difference": "outputs/marks.png",
        }],
        "resources": { "ram": { "peak": 1.5, "avg": 1.0 }, "timeline": [sample(0.0, 0.5), sample(2.0, 1.5)] },
    });
    let results = json!({
        "pack": text, "timestamp": text, "branch": "main", "lane": "linux-cpu", "commit_hash": text,
        "run_url": "javascript:alert(1)", "hardware": { "os": text }, "provenance": { "torch_version": "2.10.0" },
        "summary": { "total": 2, "failed": 1 },
        "levels": [
            { "name": "execution", "status": "failed", "duration_seconds": 75.0, "remark": text, "findings": [finding] },
            { "name": "custom", "status": "blocked", "duration_seconds": 0.0, "findings": [] },
        ],
        "workflows": [workflow, { "name": "gpu_only", "status": "skipped" }],
        "left_out": [{ "name": text, "reason": text }],
    });
    write(sandbox, folder, &results);
}
