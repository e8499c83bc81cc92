//! What `run` and its kin do before, and without, a ComfyUI.

use serde_json::{Value, json};

use super::rig::levels;
use crate::support::{Ran, Sandbox};

/// A pack, and a ComfyUI source without the version that it asks for: `install` fails at once.
fn sandbox(config: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let source = sandbox.write("source/README", "").path("source");
    sandbox.commit("source");
    let settings = format!(
        "COMFY_TEST_COMFYUI_SOURCE={}\nCOMFY_TEST_TORCH_INDEX=default\n",
        source.display()
    );
    sandbox
        .write("home/.comfy-test/settings.env", settings)
        .write("ComfyUI-demo/__init__.py", "NODE_CLASS_MAPPINGS = {}\n")
        .write("ComfyUI-demo/requirements.txt", "")
        .write("ComfyUI-demo/hook.py", "def run(ctx): pass\n")
        .write(
            "ComfyUI-demo/comfy-test.toml",
            format!("[test]\ncomfyui_version = 'v0'\n{config}"),
        );
    sandbox
}

fn run(sandbox: &Sandbox, arguments: &str) -> Ran {
    sandbox.comfy_test("", &format!("run ComfyUI-demo --json {arguments}"))
}

fn saved(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("out/results.json")).unwrap()
}

#[test]
fn a_static_run_writes_results() {
    let sandbox = sandbox("levels = ['syntax']");
    let printed = run(&sandbox, "--output out --junit junit.xml")
        .success()
        .json();
    assert_eq!(printed, saved(&sandbox));
    assert_eq!(levels(&printed), ["syntax passed"]);
    assert_eq!(printed["provenance"]["levels"], json!(["syntax"]));
    assert_eq!(
        (&printed["success"], &printed["comfyui_version"]),
        (&json!(true), &Value::Null)
    );
    assert!(sandbox.exists("out/comfy-test.toml") && sandbox.read("junit.xml").contains("syntax"));
}

#[test]
fn a_failure_blocks_the_rest_and_the_hook_is_planned_last() {
    let sandbox = sandbox("levels = ['instantiation', 'syntax']\ncustom = 'hook.py'");
    run(&sandbox, "-o out").exits(1);
    let results = saved(&sandbox);
    let expected = [
        "syntax passed",
        "install failed",
        "registration blocked",
        "instantiation blocked",
        "custom blocked",
    ];
    assert_eq!(levels(&results), expected);
    assert_eq!(
        results["provenance"]["levels"],
        json!(["syntax", "install"])
    );
    assert_eq!(
        results["levels"][1]["findings"][0]["code"],
        "comfy::install::no_such_comfyui"
    );
    assert_eq!(results["success"], false);
}

#[test]
fn no_flag_or_variable_changes_the_levels() {
    let sandbox = sandbox("levels = ['syntax']");
    for flag in ["--level install", "-l=install", "--level"] {
        run(&sandbox, flag).exits(2).says("comfy-test.toml");
    }
    let mut command = sandbox.command("ComfyUI-demo", env!("CARGO_BIN_EXE_comfy-test"));
    command
        .args(["run", "--json"])
        .env("COMFY_TEST_LEVEL", "install")
        .env("COMFY_TEST_LEVELS", "all");
    assert_eq!(
        levels(&Ran::of(&mut command).success().json()),
        ["syntax passed"]
    );
}

#[test]
fn the_working_tree_is_tested_unless_a_commit_or_a_remote_is_named() {
    let sandbox = sandbox("levels = ['syntax']");
    let commit = sandbox.commit("ComfyUI-demo");
    sandbox.write("ComfyUI-demo/new.py", "\ndef broken(:\n");
    let results = run(&sandbox, "").exits(1).json();
    let mut findings = results["levels"][0]["findings"].as_array().unwrap().iter();
    let finding = findings
        .find(|finding| finding["severity"] == "error")
        .unwrap();
    assert_eq!(
        json!([
            finding["file"],
            finding["line"],
            finding["excerpt"],
            results["dirty"]
        ]),
        json!(["new.py", 2, "def broken(:", true])
    );
    let remote = format!(
        "run 'file://{}' --json --branch main",
        sandbox.path("ComfyUI-demo").display()
    );
    for ran in [run(&sandbox, "--ref main"), sandbox.comfy_test("", &remote)] {
        let results = ran.success().json();
        assert_eq!(
            json!([results["pack"], results["commit_hash"], results["dirty"]]),
            json!(["ComfyUI-demo", commit, false])
        );
    }
    assert_eq!(
        std::fs::read_dir(sandbox.path("home/.comfy-test/runs"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn the_default_folder_is_by_run_branch_and_lane_and_never_reused() {
    let sandbox = sandbox("levels = ['syntax']");
    let lane = run(&sandbox, "--branch 'fix/a b'").success().json()["lane"].take();
    run(&sandbox, "--branch 'fix/a b'").success();
    let runs: Vec<_> = std::fs::read_dir(sandbox.path("home/comfy-test-logs"))
        .unwrap()
        .flatten()
        .collect();
    assert_eq!(runs.len(), 2);
    for run in runs {
        assert!(run.file_name().to_str().unwrap().starts_with("demo-2"));
        assert!(
            run.path()
                .join("fix-a-b")
                .join(lane.as_str().unwrap())
                .join("results.json")
                .exists()
        );
    }
}

#[test]
fn an_output_folder_is_replaced_only_if_a_run_wrote_it() {
    let sandbox = sandbox("levels = ['syntax']");
    run(&sandbox, "-o out").success();
    sandbox
        .write("out/screenshots/old.png", "")
        .write("out/notes.txt", "mine")
        .write("site/index.html", "mine");
    run(&sandbox, "-o out").success();
    assert!(!sandbox.exists("out/screenshots") && sandbox.exists("out/notes.txt"));
    for folder in ["site", "ComfyUI-demo"] {
        assert_eq!(
            run(&sandbox, &format!("-o {folder}")).error_code(),
            "comfy::run::refused"
        );
    }
    assert_eq!(sandbox.read("site/index.html"), "mine");
}

#[test]
fn what_cannot_be_served_is_refused_before_the_run_starts() {
    let sandbox = sandbox("levels = ['registration']");
    for (flags, code) in [
        ("--desktop", "comfy::run::lane_not_served"),
        ("--portable", "comfy::run::lane_not_served"),
        ("--write", "comfy::run::refused"),
        ("--watch --ref HEAD", "comfy::run::refused"),
        ("--torch-version newest", "comfy::run::bad_torch_version"),
        ("--server-url localhost:1", "comfy::attach::refused"),
    ] {
        assert_eq!(
            run(&sandbox, &format!("-o out {flags}")).error_code(),
            code,
            "{flags}"
        );
    }
    for command in ["docker run --gpus all", "vm list", "sandbox status"] {
        sandbox.comfy_test("", command).exits(1).says("ran nothing");
    }
    sandbox
        .comfy_test("", "run ./nowhere")
        .exits(1)
        .says("is not a folder");
    assert!(!sandbox.exists("out"));
}

#[test]
fn a_missing_chromium_is_named_before_any_slow_step() {
    let sandbox = sandbox("levels = ['static_capture']");
    sandbox
        .comfy_test("", "settings --set COMFY_TEST_CHROMIUM=no-such-browser")
        .success();
    sandbox
        .comfy_test("", "run ComfyUI-demo")
        .exits(1)
        .says("apt install chromium");
    assert!(!sandbox.exists("home/.comfy-test/cache"));
}

#[test]
fn settings_are_read_as_saved_and_the_environment_wins() {
    let sandbox = Sandbox::new();
    let file = "home/.comfy-test/settings.env";
    sandbox.write(file, "\u{feff}# mine\r\nexport COMFY_TEST_MODELS_DIR = \"~/my models\"\r\nCOMFY_TEST_LOGS_DIR=/a\r\n");
    let mut command = sandbox.command("", env!("CARGO_BIN_EXE_comfy-test"));
    let shown = Ran::of(
        command
            .args(["paths", "--json"])
            .env("COMFY_TEST_LOGS_DIR", "/b"),
    )
    .success()
    .json();
    assert_eq!(
        shown["COMFY_TEST_MODELS_DIR"]["value"],
        json!(sandbox.path("home/my models"))
    );
    assert_eq!(
        shown["COMFY_TEST_LOGS_DIR"],
        json!({ "value": "/b", "from": "environment" })
    );
    let ran = sandbox.comfy_test("", "settings --set COMFY_TEST_LOGS_DIR= COMFY_TEST_TORCH_INDEX=https://me:secret@example.invalid/x");
    assert!(!ran.success().stdout.contains("secret"));
    assert!(sandbox.read(file).starts_with("# mine\n") && !sandbox.read(file).contains("LOGS"));
    sandbox.write(file, "\nCOMFY_TEST_TORCH_INDX=default\n");
    sandbox
        .comfy_test("", "settings")
        .exits(1)
        .says("settings.env:2")
        .says("did you mean `COMFY_TEST_TORCH_INDEX`?");
}

#[test]
fn prune_takes_unfinished_layers_and_clear_takes_all() {
    let sandbox = Sandbox::new();
    for id in ["done", "torn"] {
        sandbox
            .write(format!("home/.comfy-test/cache/locks/{id}.use"), "")
            .write(format!("home/.comfy-test/cache/layers/{id}/b/file"), "x");
    }
    sandbox.write(
        "home/.comfy-test/cache/layers/done/label.json",
        r#"{"folder": "b", "description": "a layer"}"#,
    );
    let ids = |action: &str| {
        let document = sandbox
            .comfy_test("", &format!("cache {action} --json"))
            .success()
            .json();
        document["layers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|layer| layer["id"].clone())
            .collect::<Value>()
    };
    let expected = [
        json!(["done", "torn"]),
        json!(["torn"]),
        json!(["done"]),
        json!([]),
    ];
    assert_eq!(["list", "prune", "clear", "list"].map(ids), expected);
}

#[test]
fn diff_needs_a_tag_or_a_revision() {
    let sandbox = sandbox("");
    sandbox.commit("ComfyUI-demo");
    assert_eq!(
        sandbox
            .comfy_test("ComfyUI-demo", "diff --json")
            .error_code(),
        "comfy::diff::no_tag"
    );
}
