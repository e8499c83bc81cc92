//! `lint` and `coverage`: flags, exit statuses and output.

use serde_json::json;

use super::{ENTRY, sandbox};
use crate::support::Ran;

#[test]
fn errors_fail_and_warnings_fail_only_when_strict() {
    let sandbox = sandbox();
    sandbox.comfy_test("pack", "lint --strict").success();
    sandbox.write("pack/__init__.py", format!("{ENTRY}Blur.cuda()\n"));
    sandbox.comfy_test("pack", "lint").success();
    sandbox.comfy_test("pack", "lint --strict").exits(1);
    sandbox
        .comfy_test("pack", "lint --strict -k javascript")
        .success();
    sandbox.write(
        "pack/__init__.py",
        format!("{ENTRY}Blur.cuda()\nfrom .workflow import x\n"),
    );
    insta::assert_snapshot!(sandbox.comfy_test("pack", "lint").exits(1).stderr, @r"
    warning[hardcoded-cuda]: `.cuda()` fails on a machine without CUDA
     --> __init__.py:9:1
      |
    9 | Blur.cuda()
      | ^^^^^^^^^
      |
      = help: use `comfy.model_management.get_torch_device()`

    error[missing-module]: there is no module `.workflow`: the pack has no `workflow.py`
      --> __init__.py:10:1
       |
    10 | from .workflow import x
       | ^^^^
       |
       = help: did you mean `workflows`? Otherwise correct the import, or add the file to the pack

    failed: 1 error, 1 warning
    ");
    sandbox.comfy_test("", "lint nowhere").exits(2);
}

#[test]
fn json_and_sarif_hold_every_finding_and_a_bad_config_is_a_notice() {
    let sandbox = sandbox();
    sandbox
        .write("pack/a b/é.py", "\ndef (")
        .write("pack/comfy-test.toml", "[test]\nlevles = 1");
    let result = sandbox
        .comfy_test("", "lint pack --json --sarif out/lint.sarif")
        .exits(1)
        .json();
    let finding = &result["findings"][0];
    assert_eq!(
        ["rule", "severity", "file", "line"].map(|key| &finding[key]),
        [
            &json!("python-syntax"),
            &json!("error"),
            &json!("a b/é.py"),
            &json!(2)
        ]
    );
    assert_eq!(
        (
            &result["results"]["syntax"]["passed"],
            &result["results"]["javascript"]["passed"]
        ),
        (&json!(false), &json!(true))
    );
    assert!(
        result["config_warning"]
            .as_str()
            .unwrap()
            .contains("levles")
    );
    let sarif: serde_json::Value = serde_json::from_str(&sandbox.read("out/lint.sarif")).unwrap();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (
            &place["artifactLocation"]["uri"],
            &place["region"]["startLine"]
        ),
        (&json!("pack/a%20b/%C3%A9.py"), &json!(2))
    );
}

#[test]
fn nothing_of_the_pack_runs_and_no_python_is_needed() {
    let sandbox = sandbox();
    sandbox.write(
        "pack/__init__.py",
        format!("{ENTRY}open(__file__ + '.ran', 'wb')\n"),
    );
    for command in ["lint", "coverage"] {
        Ran::of(
            sandbox
                .command("pack", env!("CARGO_BIN_EXE_comfy-test"))
                .env("PATH", "")
                .arg(command),
        )
        .success();
    }
    assert!(!sandbox.exists("pack/__init__.py.ran"));
}

#[test]
fn coverage_has_the_exit_statuses_of_its_contract() {
    let sandbox = sandbox();
    sandbox.comfy_test("pack", "coverage --strict").success();
    sandbox.write(
        "pack/__init__.py",
        format!("{ENTRY}NODE_CLASS_MAPPINGS['DemoMore'] = Blur\n"),
    );
    insta::assert_snapshot!(sandbox.comfy_test("pack", "coverage -v").success().stdout, @r"
    Tested (1):
      DemoBlur  blur.json, sharpen.json

    In no workflow (1):
      DemoMore  __init__.py:2

    1 of 2 nodes (50%) in 2 workflows
    ");
    sandbox
        .comfy_test("pack", "coverage --strict --json")
        .exits(1);
    assert_eq!(
        sandbox
            .comfy_test("", "coverage pack --workflows tmp --json")
            .success()
            .json()["tested_count"],
        0
    );
    sandbox.write("pack/__init__.py", "");
    sandbox.comfy_test("pack", "coverage").exits(2);
    sandbox.comfy_test("pack", "coverage --json").success();
    sandbox.comfy_test("", "coverage nowhere").exits(2);
}
