//! The built-in templates: their own suites, and what they make.

use std::process::Command;

use jigworks_comfy::settings::{Setting, Settings};
use serde_json::json;

use crate::support::{Ran, Sandbox};

#[test]
fn each_passes_its_own_suite_with_every_branch_taken() {
    let sandbox = Sandbox::new();
    for name in ["comfy-pack", "template"] {
        let folder = crate::source("templates").join(name);
        let tpl = |arguments: &str| sandbox.tpl("", &format!("{arguments} '{}'", folder.display()));
        tpl("lint --dirty").success().says("No problems");
        tpl("test --template")
            .success()
            .says("PASS (explore)")
            .says("(100%)");
        let explored = tpl("explore --json --template").success().json();
        assert_eq!(explored["findings"], json!([]));
    }
}

#[test]
fn a_new_template_passes_its_tests_and_makes_a_project() {
    let sandbox = Sandbox::new();
    sandbox
        .tpl("", "init builtin:template mine --init --defaults")
        .success();
    sandbox
        .tpl("mine", "test")
        .success()
        .says("snapshot compared");
    sandbox
        .tpl("", "init mine project --init --defaults")
        .success();
    assert!(
        sandbox
            .read("project/README.md")
            .starts_with("# My Project\n")
    );
}

#[test]
fn a_new_pack_is_clean_and_takes_a_changed_answer_by_merge() {
    let sandbox = Sandbox::new();
    sandbox
        .tpl("", "init builtin:comfy-pack pack --init --defaults")
        .success();
    assert_eq!(sandbox.git("pack", "status --short --ignored"), "");
    sandbox
        .write("pack/requirements.txt", "einops\n")
        .commit("pack");
    sandbox
        .tpl(
            "pack",
            "update --defaults --answer frontend=true --answer api=v1",
        )
        .success();
    sandbox.tpl("pack", "merge").success();
    assert!(sandbox.exists("pack/web/duotone.js"));
    assert_eq!(sandbox.read("pack/requirements.txt"), "einops\n");
    sandbox.comfy_test("pack", "lint --strict").success();
    sandbox.comfy_test("pack", "coverage --strict").success();
}

/// With this machine's own settings and cache.
fn passes_run(answers: &str, version: &str) {
    let source = Settings::load().unwrap().get(Setting::COMFYUI_SOURCE);
    assert!(
        source.is_some(),
        "the live tier needs COMFY_TEST_COMFYUI_SOURCE"
    );
    let sandbox = Sandbox::new();
    let arguments = format!("init builtin:comfy-pack pack --init --defaults {answers}");
    sandbox.tpl("", &arguments).success();
    let mut run = Command::new(env!("CARGO_BIN_EXE_comfy-test"));
    run.args([
        "run",
        "--json",
        "--output=../out",
        "--comfyui-version",
        version,
    ])
    .env("COMFY_TEST_BROWSER_OFFLINE", "1")
    .current_dir(sandbox.path("pack"));
    let results = Ran::of(&mut run).success().json();
    for level in results["levels"].as_array().unwrap() {
        assert_eq!(level["findings"], json!([]));
    }
    assert_eq!(
        results["summary"],
        json!({ "total": 2, "passed": 2, "failed": 0 })
    );
    for workflow in results["workflows"].as_array().unwrap() {
        assert_eq!(workflow["comparisons"][0]["status"], "same");
    }
    assert_eq!(sandbox.git("pack", "status --short"), "");
}

#[test]
#[ignore = "needs ComfyUI and Chromium"]
fn a_v1_pack_passes_as_generated() {
    passes_run(
        "--answer api=v1 --answer frontend=true --answer 'name=3D Café'",
        "v0.26.0",
    );
}

#[test]
#[ignore = "needs ComfyUI and Chromium"]
fn a_v3_pack_passes_as_generated() {
    passes_run("", "v0.26.0");
    passes_run("--answer frontend=true", "v0.3.64");
}
