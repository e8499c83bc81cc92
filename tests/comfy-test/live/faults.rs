//! Each seeded fault fails at its level, with a finding that names it, and nothing else is found.

use serde_json::json;

use super::rig::{NEW, OLD, Rig, assert_finds, levels};
use crate::support::Ran;

#[test]
#[ignore = "live tier"]
fn an_import_error() {
    let results = Rig::new("import_error").run(NEW, "");
    assert_finds(
        &results,
        "registration import_failed nobody_installed_this nodes.py | import nobody_installed_this",
    );
    assert_eq!(
        levels(&results),
        [
            "install passed",
            "registration failed",
            "instantiation blocked"
        ]
    );
}

#[test]
#[ignore = "live tier"]
fn a_failing_install_script() {
    let results = Rig::new("install_script").run(NEW, "");
    assert_finds(
        &results,
        r#"install script_failed install.py | raise RuntimeError("no compiler")"#,
    );
}

#[test]
#[ignore = "live tier"]
fn requirements_that_disturb_comfyui() {
    let rig = Rig::new("requirements");
    assert_finds(
        &rig.run(NEW, ""),
        "install package_replaced numpy 2.2.6 requirements.txt | numpy==2.2.6
         install requirement_broken yarl 1.17.2 requirements.txt | yarl==1.17.2
         install package_changed (warning) tqdm 4.67.0 requirements.txt | tqdm==4.67.0",
    );
    rig.write("requirements.txt", "\u{feff}einops\r\nTorch == 2.9.1\r\n");
    assert_finds(
        &rig.run(NEW, ""),
        "install package_replaced torch 2.9.1 requirements.txt | Torch == 2.9.1",
    );
    rig.write("requirements.txt", "einops\nidna==0.0.404\n");
    assert_finds(
        &rig.run(NEW, ""),
        "install requirements_failed idna requirements.txt | idna==0.0.404",
    );
    rig.write("requirements.txt", "");
    rig.write(
        "install.py",
        "import os\nos.system('pip install ' + 'numpy==2.2.6')\n",
    );
    let results = rig.run(NEW, "");
    assert_eq!(results["levels"][0]["findings"][0]["line"], 2);
    assert_eq!(
        results["levels"][0]["findings"][0]["code"],
        "comfy::install::package_replaced"
    );
    rig.write(
        "install.py",
        "import numpy\nassert numpy.__version__ != '2.2.6', 'a layer was altered'\n",
    );
    assert_finds(&rig.run(NEW, ""), "");
}

#[test]
#[ignore = "live tier"]
fn a_python_that_is_not_there() {
    let rig = Rig::new("no_nodes");
    let mut command = rig.command("run");
    command
        .env("COMFY_TEST_PYTHON_VERSION", "3.99")
        .env("UV_PYTHON_DOWNLOADS", "never");
    Ran::of(&mut command)
        .exits(1)
        .says("Python 3.99 is not installed");
}

#[test]
#[ignore = "live tier"]
fn zero_nodes() {
    assert_finds(
        &Rig::new("no_nodes").run(NEW, ""),
        "registration no_nodes __init__.py",
    );
}

#[test]
#[ignore = "live tier"]
fn no_workflows_pass_validation_and_fail_execution() {
    let rig = Rig::new("validation");
    rig.write(
        "comfy-test.toml",
        "[test]\nlevels = ['validation', 'execution']\n",
    );
    rig.edit("__init__.py", "WEB_DIRECTORY", "UNUSED");
    assert_finds(&rig.run(NEW, ""), "execution no_workflows");
}

#[test]
#[ignore = "live tier"]
fn nodes_that_comfyui_leaves_out() {
    for version in [NEW, OLD] {
        assert_finds(
            &Rig::new("registration").run(version, ""),
            r#"registration id_taken ImageScale __init__.py | class Scale(Node):
               registration definition_raised Lister __init__.py | return {"required": {"font": (os.listdir("no/such/fonts"),)}}"#,
        );
    }
}

#[test]
#[ignore = "live tier"]
fn constructors_and_functions() {
    assert_finds(
        &Rig::new("instantiation").run(NEW, ""),
        r#"instantiation constructor_raised Crashes __init__.py | ctypes.string_at(0)
           instantiation constructor_raised Raises __init__.py | raise ValueError("no model here")
           instantiation function_missing NoMethod exceute __init__.py | class NoMethod(Fine):
           instantiation parameters_mismatch Misnamed picture __init__.py | def run(self, picture, **rest):
           instantiation parameters_mismatch NeedsMask mask __init__.py | def run(self, image, count, node, mask):"#,
    );
}

#[test]
#[ignore = "live tier"]
fn a_pack_of_scripts_registers_and_what_they_throw_is_found() {
    for version in [NEW, OLD] {
        let rig = Rig::new("scripts");
        rig.graph("empty", &[("EmptyImage", json!([8, 8, 1, 0]))]);
        let results = rig.run(version, "");
        assert_eq!(
            levels(&results),
            [
                "install passed",
                "registration passed",
                "static_capture failed"
            ]
        );
        assert_finds(
            &results,
            r#"static_capture javascript_threw web/syntax.js | function ( {{{
               static_capture javascript_threw web/import.js | import { gone } from "./hooks.js";
               static_capture javascript_threw web/hooks.js | setTimeout(() => undefined.later);
               static_capture javascript_threw empty web/hooks.js | if (node.type === "EmptyImage") node.nothing.here = 1;"#,
        );
    }
}

#[test]
#[ignore = "live tier"]
fn faulty_workflows() {
    let rig = Rig::new("validation");
    let fine = || ("Box", json!([8, 8, "fine"]));
    rig.graph("range", &[("Box", json!([99, 8, "a"]))]);
    rig.graph("misplaced", &[("Box", json!(["title", 8, 9]))]);
    rig.graph(
        "counts",
        &[("Box", json!([4])), ("Box", json!([4, 4, "a", "extra"]))],
    );
    rig.graph("partly", &[fine(), ("SaveImage", json!(["a"]))]);
    rig.graph("no_output", &[("EmptyImage", json!([8, 8, 1, 0]))]);
    rig.graph("unknown", &[fine(), ("Bax", json!([]))]);
    rig.graph("changes", &[("Forgetful", json!([4, 5, "a"]))]);
    rig.graph("reordered", &[fine(), ("SolidMask", json!([1, 1, 1]))]);
    let named = ["height", "width"].map(
        |name| json!({ "name": name, "type": "INT", "widget": { "name": name }, "link": null }),
    );
    let node = json!({ "id": 1, "type": "Box", "pos": [0, 0], "size": [9, 9], "inputs": named, "widgets_values": [5, 7, "a"] });
    rig.workflow(
        "exchanged",
        &json!({ "version": 0.4, "nodes": [node], "links": [] }),
    );
    let model = json!({
        "1": { "class_type": "VAELoader", "inputs": { "vae_name": "absent.safetensors" } },
        "2": { "class_type": "VAESave", "inputs": { "vae": ["1", 0], "filename_prefix": "a" } },
    });
    rig.workflow("model_executed", &model);
    rig.workflow("model_skipped", &json!({ "prompt": model }));
    for version in [NEW, OLD] {
        let results = rig.run(version, "");
        assert_eq!(
            levels(&results)[2..],
            [
                "static_capture passed",
                "validation failed",
                "execution blocked"
            ]
        );
        assert_finds(
            &results,
            r#"validation bad_value range Box 99 workflows/range.json | 99,
               validation misplaced_value misplaced Box title workflows/misplaced.json | "title",
               validation misplaced_value misplaced Box 9 workflows/misplaced.json | 9
               validation misplaced_value exchanged Box 5 workflows/exchanged.json | "widgets_values": [
               validation misplaced_value reordered SolidMask workflows/reordered.json | "type": "SolidMask",
               validation value_count (warning) counts Box workflows/counts.json | "widgets_values": [
               validation value_count (warning) counts Box workflows/counts.json | "widgets_values": [
               validation invalid_prompt partly SaveImage workflows/partly.json | "type": "SaveImage",
               validation no_output no_output workflows/no_output.json
               validation unknown_node unknown Bax workflows/unknown.json | "type": "Bax",
               validation value_changed changes Forgetful 5 workflows/changes.json | 5,
               validation missing_model model_executed VAELoader absent.safetensors workflows/model_executed.json | "vae_name": "absent.safetensors"
               validation missing_model (warning) model_skipped VAELoader absent.safetensors workflows/model_skipped.json | "vae_name": "absent.safetensors""#,
        );
    }
}

#[test]
#[ignore = "live tier"]
fn faulty_executions_leave_the_other_workflows_their_own_verdicts() {
    for version in [NEW, OLD] {
        let rig = Rig::new("execution");
        let results = [
            "short",
            "long",
            "bare",
            "image_nan",
            "mask_nan",
            "channels_first",
            "mask_channel",
        ];
        for fault in results
            .into_iter()
            .chain(["hang", "segfault", "raises", "script"])
        {
            rig.graph(fault, &[("Faulty", json!([fault]))]);
        }
        let dead = json!({
         "1": { "class_type": "NoMethod", "inputs": { "fault": "" } },
         "2": { "class_type": "PreviewImage", "inputs": { "images": ["1", 0] } },
        });
        rig.workflow("dead", &dead);
        rig.graph(
            "partly",
            &[("Faulty", json!([""])), ("SaveImage", json!(["a"]))],
        );
        rig.graph("z1", &[("Faulty", json!(["healthy"]))]);
        rig.graph("z2", &[("Faulty", json!(["healthy once queued"]))]);
        let results = rig.run(version, "");
        assert_finds(
            &results,
            r#"execution_light return_length short Faulty 1 __init__.py | def run(self, fault):
               execution_light return_length long Faulty 3 __init__.py | def run(self, fault):
               execution_light return_length bare Faulty Tensor __init__.py | def run(self, fault):
               execution_light tensor_nan image_nan Faulty NaN __init__.py | def run(self, fault):
               execution_light tensor_nan mask_nan Faulty NaN __init__.py | def run(self, fault):
               execution_light tensor_shape channels_first Faulty [1, 3, 4, 8] __init__.py | def run(self, fault):
               execution_light tensor_shape mask_channel Faulty [1, 4, 4, 1] __init__.py | def run(self, fault):
               execution_light timed_out hang Faulty __init__.py | time.sleep(600)
               execution_light crashed segfault Faulty __init__.py | ctypes.string_at(0)
               execution_light worker_died dead NoMethod __init__.py | class NoMethod(Faulty):
               execution_light node_raised raises Faulty __init__.py | raise ValueError("out of <b>luck</b>")
               execution_light invalid_prompt partly SaveImage workflows/partly.json | "type": "SaveImage",
               execution_light javascript_threw script web/late.js | if (app.graph.nodes[0]?.widgets[0].value === "script") throw new Error("too late");"#,
        );
        assert_eq!(
            results["summary"],
            json!({ "total": 15, "passed": 2, "failed": 13 })
        );
        assert_eq!(
            rig.sandbox.read("tally"),
            "ran\nran\n",
            "equal workflows each run, once"
        );
    }
}
