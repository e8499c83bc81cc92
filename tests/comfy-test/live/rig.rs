//! A copy of a pack, run with this machine's own settings and cache.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use jigworks_comfy::settings::{Setting, Settings};
use jigworks_harness::files;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

pub const NEW: &str = "v0.26.0";
pub const OLD: &str = "v0.3.64";

pub struct Rig {
    pub sandbox: Sandbox,
    name: String,
}

impl Rig {
    /// One of `packs/`, or else `examples/pack`.
    pub fn new(name: &str) -> Self {
        let settings = Settings::load().unwrap();
        assert!(
            settings.get(Setting::COMFYUI_SOURCE).is_some(),
            "the live tier needs COMFY_TEST_COMFYUI_SOURCE"
        );
        let folder = if name == "pack" {
            "examples"
        } else {
            "tests/comfy-test/live/packs"
        };
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(folder)
            .join(name);
        let rig = Self {
            sandbox: Sandbox::new(),
            name: name.to_owned(),
        };
        for (path, _) in files::list(&folder).unwrap() {
            rig.write(&path, std::fs::read(folder.join(&path)).unwrap());
        }
        rig
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.sandbox
            .write(Path::new(&self.name).join(path), content);
    }

    pub fn read(&self, path: &str) -> String {
        self.sandbox.read(Path::new(&self.name).join(path))
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old));
        self.write(path, self.read(path).replace(old, new));
    }

    /// A UI-format workflow of unconnected nodes, each a type and its values.
    pub fn graph(&self, name: &str, nodes: &[(&str, Value)]) {
        let nodes = nodes.iter().zip(1..).map(|((node_type, values), id)| {
            json!({ "id": id, "type": node_type, "pos": [id * 300, 0], "size": [250, 150], "mode": 0, "widgets_values": values })
        });
        self.workflow(
            name,
            &json!({ "version": 0.4, "nodes": nodes.collect::<Vec<_>>(), "links": [] }),
        );
    }

    pub fn workflow(&self, name: &str, workflow: &Value) {
        self.write(&format!("workflows/{name}.json"), format!("{workflow:#}"));
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_comfy-test"));
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.sandbox.path(&self.name));
        for name in ["LOGS", "WORKSPACE", "MODELS"] {
            command.env(
                format!("COMFY_TEST_{name}_DIR"),
                self.sandbox.path(name.to_lowercase()),
            );
        }
        command
            .env("COMFY_TEST_BROWSER_OFFLINE", "1")
            .env("TALLY", self.sandbox.path("tally"));
        command.env_remove("GITHUB_ACTIONS");
        command
    }

    /// Gives `results.json`, which has to agree with the exit status.
    #[track_caller]
    pub fn run(&self, version: &str, flags: &str) -> Value {
        let ran = Ran::of(&mut self.command(&format!(
            "run --json -o ../out --comfyui-version {version} {flags}"
        )));
        let results = ran.json();
        ran.exits(i32::from(results["success"] != true));
        results
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        Running(
            self.command(arguments)
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    /// Waits until a file of the sandbox has the text.
    #[track_caller]
    pub fn await_text(&self, path: &str, text: &str) {
        until(|| {
            std::fs::read_to_string(self.sandbox.path(path)).is_ok_and(|found| found.contains(text))
        });
    }

    /// The processes that work in one of this rig's workspaces, or name one.
    #[cfg(target_os = "linux")]
    pub fn processes(&self) -> Vec<std::path::PathBuf> {
        let workspace = self.sandbox.path("workspace");
        let processes = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| entry.path());
        let is_ours = |process: &std::path::PathBuf| {
            let arguments = std::fs::read_to_string(process.join("cmdline")).unwrap_or_default();
            arguments.contains(workspace.to_str().unwrap())
        };
        processes.filter(is_ours).collect()
    }
}

/// Killed when dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(15);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Each level as `name status`.
pub fn levels(results: &Value) -> Vec<String> {
    let line = |level: &Value| {
        format!(
            "{} {}",
            level["name"].as_str().unwrap(),
            level["status"].as_str().unwrap()
        )
    };
    results["levels"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

/// Each finding as one line: its level, its code, all that it names, and the text that it points at.
pub fn findings(results: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for level in results["levels"].as_array().unwrap() {
        for finding in level["findings"].as_array().unwrap() {
            let code = finding["code"].as_str().unwrap().rsplit("::").next();
            let named = ["workflow", "node_type", "package", "value", "file"]
                .map(|field| finding[field].as_str());
            let warning = (finding["severity"] == "warning").then_some("(warning)");
            let words = [level["name"].as_str(), code, warning]
                .into_iter()
                .chain(named)
                .flatten();
            let excerpt = finding["excerpt"]
                .as_str()
                .map(|excerpt| format!(" | {}", excerpt.trim()));
            lines.push(words.collect::<Vec<_>>().join(" ") + &excerpt.unwrap_or_default());
        }
    }
    lines
}

#[track_caller]
pub fn assert_finds(results: &Value, expected: &str) {
    let (mut found, mut expected) = (
        findings(results),
        expected.lines().map(str::trim).collect::<Vec<_>>(),
    );
    found.sort();
    expected.retain(|line| !line.is_empty());
    expected.sort_unstable();
    assert!(
        found == expected,
        "found:\n{}\n\nexpected:\n{}",
        found.join("\n"),
        expected.join("\n")
    );
}
