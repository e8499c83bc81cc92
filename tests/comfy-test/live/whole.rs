//! Whole runs: the example, a healthy V3 pack, attaching, watching, diffing and being killed.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use jigworks_harness::files::sha256;
use serde_json::{Value, json};

use super::rig::{NEW, OLD, Rig, assert_finds, findings, levels};
use crate::support::Ran;

const WRONG_PIXELS: &str = r#"
    execution differs gradient SaveImage 2-SaveImage.1.png workflows/gradient.json | "type": "SaveImage",
    execution differs average_color ExampleAverageColor 3-ExampleAverageColor.text.txt nodes.py | class AverageColor:"#;

fn is_png(rig: &Rig, path: &Value) -> bool {
    std::fs::read(rig.sandbox.path("out").join(path.as_str().unwrap()))
        .unwrap()
        .starts_with(b"\x89PNG")
}

#[test]
#[ignore = "live tier"]
fn the_example_passes_and_its_hook_runs_last() {
    for version in [NEW, OLD] {
        let rig = Rig::new("pack");
        let results = rig.run(version, "");
        assert_finds(&results, "");
        assert_eq!(results["comfyui_version"], version[1..]);
        assert_eq!(levels(&results).last().unwrap(), "custom passed");
        assert_eq!(
            results["provenance"]["levels"].as_array().unwrap().len(),
            levels(&results).len()
        );
        assert!(
            rig.sandbox
                .read("out/session.log")
                .contains("halfway from blue to red is #7f007f")
        );
        assert_eq!(
            results["summary"],
            json!({ "total": 3, "passed": 3, "failed": 0 })
        );
        for workflow in results["workflows"].as_array().unwrap() {
            assert!(
                is_png(&rig, &workflow["screenshot"])
                    && is_png(&rig, &workflow["executed_screenshot"])
            );
            assert_eq!(workflow["comparisons"][0]["status"], "same");
            assert!(
                workflow["frames"][1].is_object()
                    && workflow["resources"]["ram"]["peak"].as_f64() > Some(0.1)
            );
        }
        #[cfg(target_os = "linux")]
        assert_eq!(rig.processes(), [] as [std::path::PathBuf; 0]);
    }
}

/// Serves one body at any path, and gives its address.
fn serve(body: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    address
}

#[test]
#[ignore = "live tier"]
fn a_v3_pack_with_a_model_a_neighbour_and_every_kind_of_editor_node() {
    let rig = Rig::new("healthy");
    let neighbour = "class N:\n RETURN_TYPES = ()\n INPUT_TYPES = classmethod(lambda _: {})\nNODE_CLASS_MAPPINGS = {'Neighbour': N}\n";
    rig.sandbox
        .write("neighbour/__init__.py", neighbour)
        .commit("neighbour");
    rig.write(
        "comfy-env-root.toml",
        format!(
            "[node_packs]\nOther = 'file://{}'\n",
            rig.sandbox.path("neighbour").display()
        ),
    );
    let model = format!(
        "[[test.models]]\nurl = '{}/m'\npath = 'vae/tiny.pt'\nsha256 = '{}'\n",
        serve("weights"),
        sha256(b"other")
    );
    rig.write("comfy-test.toml", rig.read("comfy-test.toml") + &model);
    assert_finds(&rig.run(NEW, ""), "install model_checksum vae/tiny.pt");
    assert!(!rig.sandbox.exists("models/vae/tiny.pt"));
    rig.edit("comfy-test.toml", &sha256(b"other"), &sha256(b"weights"));
    assert_finds(
        &rig.run(NEW, ""),
        "execution not_recorded editor workflows/editor.json",
    );
    // The hook's last line raises, once all before it has held.
    let raised = r#"custom hook_failed hook.py | raise TestError("every check before this one held", refusal.details) from None"#;
    assert_finds(&rig.run(NEW, "--write"), raised);
    assert_eq!(
        rig.read("tests/__snapshots__/editor/files/file-1-noise.toml"),
        "seed = 55\nmode = \"color\"\nsize = 6\n"
    );
    let results = rig.run(OLD, "");
    assert_finds(&results, raised);
    assert_eq!(
        results["workflows"][0]["outputs"].as_array().unwrap().len(),
        2,
        "the muted node saves nothing"
    );
}

#[test]
#[ignore = "live tier"]
fn watching_gives_the_verdicts_of_a_fresh_run() {
    let rig = Rig::new("pack");
    let mut watch = rig.spawn(&format!(
        "run --watch --json -o ../watched --comfyui-version {NEW}"
    ));
    let mut passes = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&passes.next().unwrap().unwrap()).unwrap();
    assert_eq!(next()["success"], true);
    rig.edit("nodes.py", ")) / 255", ")) / 300");
    let (watched, fresh) = (next(), rig.run(NEW, ""));
    assert_finds(&fresh, WRONG_PIXELS);
    assert!(is_png(
        &rig,
        &fresh["workflows"][1]["comparisons"][0]["difference"]
    ));
    assert_eq!(
        (levels(&watched), findings(&watched)),
        (levels(&fresh), findings(&fresh))
    );
    for (file, old, new, found) in [
        ("nodes.py", ")) / 300", ")) / 255", ""),
        (
            "nodes.py",
            "import torch",
            "import torch.gone",
            "registration import_failed torch.gone nodes.py | import torch.gone",
        ),
        ("nodes.py", "import torch.gone", "import torch", ""),
        (
            "web/average_color.js",
            "text[0]",
            "txt[0]",
            "execution javascript_threw average_color web/average_color.js | this.bgcolor = output.txt[0];",
        ),
        (
            "nodes.py",
            "\"min\": 2",
            "\"min\": 5",
            r#"validation bad_value posterize ExamplePosterize 4 workflows/posterize.json | "widgets_values": [4]"#,
        ),
    ] {
        rig.edit(file, old, new);
        assert_finds(&next(), found);
    }
}

#[test]
#[ignore = "live tier"]
fn a_page_that_loaded_early_is_not_believed_after_an_edit() {
    let rig = Rig::new("pack");
    assert_finds(&rig.run(NEW, "--workflow gradient"), "");
    rig.edit("web/average_color.js", "// Paints", "null.early; // Paints");
    let found = findings(&rig.run(NEW, ""));
    assert!(
        found.len() == 1 && found[0].contains("null.early"),
        "{found:?}"
    );
}

#[test]
#[ignore = "live tier"]
fn attaching_drops_no_level() {
    // A watched run of another copy holds a real server, and its hook says where.
    let host = Rig::new("pack");
    host.write(
        "comfy-test.toml",
        "[test]\nlevels = ['registration']\ncustom = 'tests/hook.py'\n",
    );
    host.write("tests/hook.py", "import os\ndef run(ctx):\n open(os.environ['TALLY'], 'w').write(f'{ctx.server.base_url} {ctx.paths.python}\\n')\n");
    let _server = host.spawn(&format!("run --watch --comfyui-version {NEW}"));
    host.await_text("tally", "\n");
    let told = host.sandbox.read("tally");
    let (url, python) = told.trim().split_once(' ').unwrap();
    let rig = Rig::new("pack");
    rig.write("tests/hook.py", host.read("tests/hook.py"));
    let attach = |python: &str| {
        Ran::of(
            rig.command(&format!("run --json --server-url {url}"))
                .env("COMFY_TEST_PYTHON", python),
        )
    };
    assert_eq!(attach("no-python").error_code(), "comfy::attach::refused");
    let results = attach(python).json();
    assert_finds(&results, "execution unseen (warning)");
    assert_eq!(results["provenance"]["install_mode"], "attach");
    assert_eq!(
        results["provenance"]["levels"].as_array().unwrap().len(),
        10
    );
    assert_eq!(results["summary"]["passed"], 3);
    assert_eq!(rig.sandbox.read("tally"), told);
    rig.edit("nodes.py", ")) / 255", ")) / 300");
    assert_finds(&attach(python).json(), "install pack_differs nodes.py");
}

#[test]
#[ignore = "live tier"]
fn diff_names_what_breaks_saved_workflows() {
    let rig = Rig::new("pack");
    rig.edit(
        "comfy-test.toml",
        "[test]\n",
        &format!("[test]\ncomfyui_version = '{NEW}'\n"),
    );
    rig.sandbox.commit("pack");
    rig.sandbox.git("pack", "tag v1");
    rig.edit("nodes.py", r#"["across", "down"]"#, r#"["across"]"#);
    rig.edit(
        "nodes.py",
        r#""levels": levels"#,
        r#""gamma": ("FLOAT",), "levels": levels"#,
    );
    rig.edit("__init__.py", "ExampleAverageColor", "ExampleAverageColour");
    let changes = Ran::of(&mut rig.command("diff --json")).exits(1).json()["changes"].take();
    assert_finds(
        &json!({ "levels": [{ "findings": changes }] }),
        "choice_dropped ExampleGradient down nodes.py | class Gradient:
         widgets_moved ExamplePosterize gamma nodes.py | class Posterize:
         input_required ExamplePosterize gamma nodes.py | class Posterize:
         node_removed ExampleAverageColor",
    );
}

#[test]
#[ignore = "live tier"]
#[cfg(target_os = "linux")]
fn killed_and_simultaneous_runs_leave_a_sound_cache_and_no_process() {
    use super::rig::until;

    let rig = Rig::new("execution");
    rig.edit("comfy-test.toml", "timeout = 15", "timeout = 600");
    rig.write(
        "requirements.txt",
        format!(
            "tomli-w # a layer of its own: {}\n",
            rig.sandbox.path("").display()
        ),
    );
    rig.edit("__init__.py", "import torch\n", "import torch, tomli_w\n");
    rig.graph("hang", &[("Faulty", json!(["hang"]))]);
    let spawn = |name: &str| rig.spawn(&format!("run -o ../{name} --comfyui-version {NEW}"));
    let installing = spawn("a");
    rig.await_text("a/session.log", "installing the requirements");
    drop(installing);
    let (killed, mut interrupted) = (spawn("b"), spawn("c"));
    for name in ["b", "c"] {
        rig.await_text(&format!("{name}/session.log"), "running hang");
    }
    drop(killed);
    Ran::of(
        std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", interrupted.0.id())]),
    )
    .success();
    assert_eq!(interrupted.0.wait().unwrap().code(), Some(130));
    let results = serde_json::from_str(&rig.sandbox.read("c/results.json")).unwrap();
    assert_eq!(
        levels(&results),
        [
            "install passed",
            "registration passed",
            "execution_light blocked",
            "execution blocked"
        ]
    );
    until(|| rig.processes().is_empty());
}
