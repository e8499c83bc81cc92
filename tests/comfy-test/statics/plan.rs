//! `plan` and `init`: the committed config alone decides what runs.

use serde_json::{Value, json};

use super::sandbox;
use crate::support::Ran;

fn plan(config: &str, flags: &str) -> Ran {
    let sandbox = sandbox();
    sandbox
        .write("pack/hook.py", "")
        .write("pack/comfy-test.toml", config);
    sandbox.comfy_test("", &format!("plan pack {flags}"))
}

fn levels(config: &str) -> Vec<Value> {
    let plan = plan(config, "--json").success().json();
    plan["lanes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|lane| lane["levels"].clone())
        .collect()
}

#[test]
fn the_listed_levels_run_with_what_they_need_in_the_fixed_order() {
    assert_eq!(
        levels("[test]\nlevels = ['execution-light', 'hazards']"),
        [json!([
            "hazards",
            "install",
            "registration",
            "execution_light"
        ])]
    );
    assert_eq!(
        levels("[test]\nlevels = ['instantiation']"),
        [json!(["install", "instantiation"])]
    );
    assert_eq!(
        levels("[test]\nlevels = 'all'")[0]
            .as_array()
            .unwrap()
            .len(),
        12
    );
}

#[test]
fn no_flag_or_variable_changes_the_levels() {
    let sandbox = sandbox();
    sandbox.write("pack/comfy-test.toml", "[test]\nlevels = ['syntax']");
    sandbox
        .comfy_test("pack", "run --level execution")
        .exits(2)
        .says("comfy-test.toml");
    sandbox
        .comfy_test("pack", "plan --level execution")
        .exits(2);
    let mut command = sandbox.command("pack", env!("CARGO_BIN_EXE_comfy-test"));
    let variables = ["LEVEL", "LEVELS", "CUDA", "LANE", "RUN_CONSUMER"]
        .map(|name| (format!("COMFY_TEST_{name}"), "execution"));
    let ran = Ran::of(command.args(["plan", "--json"]).envs(variables));
    assert_eq!(
        ran.stdout,
        sandbox.comfy_test("pack", "plan --json").success().stdout
    );
}

#[test]
fn a_configured_hook_is_always_planned_last() {
    let config = "[test]\nlevels = ['syntax']\ncustom = 'hook.py'\n[test.lanes]\nlanes = ['linux', 'macos']\n[test.macos]\nterminal = 'execution_light'\nskip_workflow = true";
    let wanted = json!(["syntax", "install", "registration", "custom"]);
    assert_eq!(levels(config), [wanted.clone(), wanted]);
}

#[test]
fn a_lane_changes_its_own_ending_and_nothing_else() {
    let config =
        "[test]\nlevels = ['syntax', 'javascript', 'validation', 'execution']\ncustom = 'hook.py'
[test.lanes]\nlanes = ['linux', 'macos', 'windows']
[test.macos]\nterminal = 'execution_light'
[test.windows]\nskip_workflow = true";
    let with = |ending: &[&str]| {
        json!(
            [
                &["syntax", "install", "registration", "javascript"],
                ending,
                &["custom"]
            ]
            .concat()
        )
    };
    assert_eq!(
        levels(config),
        [
            with(&["validation", "execution"]),
            with(&["execution_light"]),
            with(&["validation"])
        ]
    );
}

#[test]
fn the_plan_shows_workflows_and_why_a_level_was_pulled_in() {
    let config = "[test]\nlevels = ['execution']\n[test.workflows]\ncpu = ['blur']";
    let lane = &plan(config, "--json").success().json()["lanes"][0];
    assert_eq!(
        (&lane["lane"], &lane["workflows"]),
        (&json!("linux-cpu"), &json!(["blur"]))
    );
    insta::assert_snapshot!(plan(config, "").success().stdout, @r"
    linux-cpu
      levels
        install          needed by execution
        registration     needed by execution
        execution
      workflows
        blur
        sharpen (not executed)
    ");
}

#[test]
fn a_lane_with_nothing_to_execute_is_warned_of() {
    plan("[test.workflows]\ncuda = 'all'", "")
        .success()
        .says("has no workflow to execute");
}

#[test]
fn an_unknown_name_is_an_error_with_a_suggestion() {
    let faults = [
        ("[test]\nlevles = 'all'", "levels"),
        ("[test]\nlevels = ['exection']", "execution"),
        ("[test.lanes]\nlanes = ['linux-gpu']", "linux-cuda"),
        ("[test.platforms]\nwindws = true", "windows"),
        ("\n[test.macso]", "macos"),
        ("[test.linux]\nterminl = 'validation'", "terminal"),
        ("[test.workflows]\ncuda = ['!blru']", "blur"),
        ("[test.workflows]\nsnapshot = ['sharpn.json']", "sharpen"),
        ("[test.lint]\ndeny = ['global-writes']", "global-write"),
    ];
    for (config, meant) in faults {
        plan(config, "")
            .exits(1)
            .says("comfy-test.toml:2")
            .says(&format!("did you mean `{meant}`?"));
    }
}

#[test]
fn init_writes_a_working_config_and_overwrites_nothing() {
    let sandbox = sandbox();
    sandbox
        .comfy_test("", "init")
        .exits(1)
        .says("not a node pack");
    sandbox
        .comfy_test("pack", "plan")
        .exits(1)
        .says("comfy-test init");
    sandbox.comfy_test("pack", "init").success();
    let lane = &sandbox.comfy_test("pack", "plan --json").success().json()["lanes"][0];
    assert_eq!(
        (&lane["runner"], &lane["workflows"]),
        (&json!("ubuntu-latest"), &json!(["blur", "sharpen"]))
    );
    assert!(
        sandbox
            .read("pack/.github/workflows/comfy-test.yml")
            .contains("needs.plan.outputs.lanes")
    );
    sandbox
        .write("pack/comfy-test.toml", "mine")
        .write("pack/.github/workflows/comfy-test.yml", "mine");
    sandbox
        .comfy_test("pack", "init")
        .success()
        .says("kept comfy-test.toml");
    assert_eq!(
        sandbox.read("pack/comfy-test.toml")
            + &sandbox.read("pack/.github/workflows/comfy-test.yml"),
        "minemine"
    );
}
