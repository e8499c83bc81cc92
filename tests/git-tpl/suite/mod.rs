//! `git tpl test` and `git tpl explore`.

mod cases;
#[cfg(unix)]
mod commands;
mod coverage;
mod explore;
mod foreign;
mod migrations;
mod narrowing;
mod rules;
mod snapshots;
#[cfg(unix)]
mod watch;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

const MANIFEST: &str = r#"name = "t"
[questions.name]
type = "string"
default = "demo"
pattern = "^[a-z]+$"
[questions.docs]
type = "boolean"
default = false
"#;

/// A template in `t`, with no case and no commit.
fn template() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("t/template.toml", MANIFEST)
        .write("t/template/README.md.jinja", "# {{ name }}\n")
        .write("t/template/src/a.txt", "a\nb\n")
        .write("t/template/{% if docs %}docs{% endif %}/index.md", "docs\n");
    sandbox
}

/// That template with one case, `c`.
fn with_case(text: &str) -> Sandbox {
    let sandbox = template();
    sandbox.write("t/tests/c.toml", text);
    sandbox
}

/// One key of each item of a JSON array.
fn column(items: &Value, key: &str) -> Vec<String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| text(&item[key]))
        .collect()
}

/// The kinds of the first case's failures.
fn failures(ran: &Ran) -> Vec<String> {
    column(&ran.json()["cases"][0]["failures"], "kind")
}

#[cfg(unix)]
fn signal(child: &std::process::Child, name: &str) {
    let script = format!("kill -s {name} {}", child.id());
    Ran::of(std::process::Command::new("sh").args(["-c", &script])).success();
}

#[test]
fn the_example_template_passes() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/template");
    let ran = Sandbox::new().tpl("", &format!("test --json --template '{example}'"));
    let report = ran.success().json();
    assert_eq!(report["summary"]["snapshotsCompared"], 1);
    assert_eq!(report["coverage"]["missed"], serde_json::json!([]));
    assert_eq!(report["explore"]["exhaustive"], true);
}
