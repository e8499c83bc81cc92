//! `render`, `lint`, `questions` and `context`.

mod answers;
mod data;
mod inheritance;
mod limits;
mod lint;
mod manifest;
mod render;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

const NAME: &str = "[questions.name]\ntype = 'string'\ndefault = 'demo'\n";

/// A plain folder `t` with a manifest that continues with `manifest`, and one file, `a.jinja`.
fn template(manifest: &str, body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("t/template.toml", format!("name = 't'\n{manifest}"))
        .write("t/template/a.jinja", body);
    sandbox
}

/// Renders `t` into `out`.
fn render(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.tpl(
        "",
        &format!("render t -o out --force --defaults --json {flags}"),
    )
}

#[track_caller]
fn rendered(sandbox: &Sandbox, flags: &str) -> String {
    render(sandbox, flags).success();
    sandbox.read("out/a")
}

/// The codes of a failure without their `tpl::`, outermost first.
#[track_caller]
fn codes(ran: Ran) -> String {
    let json = ran.exits(1).json();
    let chain = std::iter::successors(Some(&json["error"]), |error| error["causes"].get(0));
    chain
        .map(|error| &error["code"].as_str().unwrap()["tpl::".len()..])
        .collect::<Vec<_>>()
        .join(" ")
}

fn strings(list: &Value, key: &str) -> Vec<String> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].as_str().unwrap().to_owned())
        .collect()
}
