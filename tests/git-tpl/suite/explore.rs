//! Finding faults with no case written.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{column, template};
use crate::support::Sandbox;

/// A template with flags `f0`… that are off, four choices `c0`… of `a` to `e`, and a text.
fn wide(flags: usize, more: &str) -> Sandbox {
    let mut manifest =
        "name = 't'\n[questions.title]\ntype = 'string'\ndefault = 'Demo'\n".to_owned();
    for index in 0..flags {
        writeln!(
            manifest,
            "[questions.f{index}]\ntype = 'boolean'\ndefault = false"
        )
        .unwrap();
    }
    for index in 0..if flags > 4 { 4 } else { 0 } {
        let choices = "choices = ['a', 'b', 'c', 'd', 'e']";
        writeln!(
            manifest,
            "[questions.c{index}]\ntype = 'choice'\n{choices}\ndefault = 'a'"
        )
        .unwrap();
    }
    let sandbox = Sandbox::new();
    sandbox
        .write("t/template.toml", manifest + more)
        .write("t/template/keep", "");
    sandbox
}

fn explore(sandbox: &Sandbox, code: i32) -> Value {
    sandbox.tpl("t", "explore --json").exits(code).json()
}

#[test]
fn a_small_space_is_tried_whole_and_a_question_only_where_it_is_asked() {
    let gated = "[questions.port]\ntype = 'choice'\nchoices = ['1', '2', '3']\nwhen = '{{ f0 }}'\n";
    let sandbox = wide(2, gated);
    let manifest = sandbox.read("t/template.toml").replace("'Demo'", "'1.0'");
    sandbox
        .write("t/template.toml", manifest)
        .write("t/tests/c.toml", "commands.before = ['touch ran']");
    let report = explore(&sandbox, 0);
    assert_eq!(
        (&report["tried"], &report["exhaustive"]),
        (&json!(8), &json!(true))
    );
    assert_eq!(report["findings"], json!([]));
}

#[test]
fn each_kind_of_fault_is_shrunk_and_placed_in_the_template() {
    let sandbox = wide(4, "");
    sandbox
        .write(
            "t/template/a.json.jinja",
            "[\n{% if f0 %}\n  \"x\"\n{% endif %}\n  1\n]\n",
        )
        .write(
            "t/template/b.jinja",
            "\n{% if f1 and f2 %}{{ titel }}{% endif %}",
        )
        .write("t/template/c.md", "\n\n# {{ title }}\n")
        .write("t/template/{% if not f3 %}ci{% endif %}.yml", "")
        .write("t/template/{% if f0 and f3 %}keep{% endif %}", "");
    let findings = &explore(&sandbox, 1)["findings"];
    let summary: Vec<_> = (findings.as_array().unwrap().iter())
        .map(|finding| {
            format!(
                "{} {} {}",
                finding["code"], finding["line"], finding["answers"]
            )
            .replace('"', "")
        })
        .collect();
    let expected = [
        "tpl::explore::syntax 3 {f0:true}",
        "tpl::render::content 2 {f1:true,f2:true}",
        "tpl::explore::leftover 3 {}",
        "tpl::render::collision null {f0:true,f3:true}",
        "tpl::explore::stump null {f3:true}",
    ];
    assert_eq!(summary, expected);
    assert_eq!(findings[0]["path"], "template/a.json.jinja");

    sandbox.tpl("t", "explore --write").exits(1);
    let failed = || sandbox.tpl("t", "test --json").json()["summary"]["failed"].clone();
    assert_eq!(failed(), 5);
    assert_eq!(
        sandbox.tpl("t", "explore --write --json").json()["written"],
        json!([])
    );
    sandbox.write("t/template/a.json.jinja", "[{% if f0 %}0,{% endif %}1]");
    std::fs::rename(
        sandbox.path("t/template/c.md"),
        sandbox.path("t/template/c.md.jinja"),
    )
    .unwrap();
    assert_eq!(failed(), 3);
}

#[test]
fn a_fault_behind_many_particular_answers_is_found_in_a_huge_space() {
    let more = "[questions.deep]\ntype = 'integer'\ndefault = 1\nwhen = '{{ f20 and f21 }}'\n\
                [computed]\nrare = \"{{ c2 == 'd' and not f5 and f6 }}\"";
    let sandbox = wide(24, more);
    let flat = "{% if c0 == 'b' and c1 == 'e' and rare and c3 == 'c' and f1 and f2 %}[{% endif %}";
    let nested = "{% if c0 == 'e' %}\n{% if c1 == 'b' %}\n{% if f9 %}\n{% if deep | default(0) > 40 %}\n\
                  ({% endif %}{% endif %}{% endif %}{% endif %}";
    sandbox
        .write("t/template/a.toml.jinja", flat)
        .write("t/template/b.py.jinja", nested);
    let report = explore(&sandbox, 1);
    let flat =
        json!({"c0": "b", "c1": "e", "c2": "d", "c3": "c", "f1": true, "f2": true, "f6": true});
    let nested = json!({"c0": "e", "c1": "b", "deep": 41, "f20": true, "f21": true, "f9": true});
    assert_eq!(
        column(&report["findings"], "answers"),
        [flat.to_string(), nested.to_string()]
    );
    assert_eq!(report["exhaustive"], false);
    assert_eq!(report["pairs"]["covered"], report["pairs"]["total"]);
    assert_eq!(sandbox.tpl("t", "explore --json -j 1").json(), report);
}

#[test]
fn written_cases_take_every_branch_that_was_reached() {
    let sandbox = wide(3, "");
    let body = "{% if f0 %}{% if f1 %}{% endif %}{% elif title == 'x' %}{% elif f2 %}{% endif %}";
    sandbox.write("t/template/a.jinja", body);
    sandbox.tpl("t", "explore --write").success();
    let report = sandbox.tpl("t", "test --coverage --json").success().json();
    assert_eq!(report["coverage"]["missed"], json!([]));
    assert_eq!(report["summary"]["total"], 5);
}

#[test]
fn unusual_text_is_a_warning_unless_the_manifest_says_otherwise() {
    let with = |more: &str| {
        let sandbox = wide(1, more);
        sandbox.write("t/template/a.toml.jinja", "title = \"{{ title }}\"\n");
        sandbox
    };
    let finding = &explore(&with(""), 0)["findings"][0];
    assert_eq!(finding["severity"], "warning");
    assert!(finding["answers"]["title"].as_str().unwrap().contains('"'));
    assert_eq!(
        explore(&with("[test]\nstrict_text = true"), 1)["findings"][0]["severity"],
        "error"
    );
    let sandbox = template();
    sandbox.write("t/template/a.toml.jinja", "name = \"{{ name }}\"\n");
    assert_eq!(
        explore(&sandbox, 0)["findings"],
        json!([]),
        "the pattern rules such text out"
    );
}

#[test]
fn questions_with_no_default_or_an_empty_one_get_ordinary_answers() {
    let more = "[questions.code]\ntype = 'string'\npattern = '^[A-Z]{3}-[0-9]+$'\n\
                [questions.homepage]\ntype = 'string'\ndefault = ''\n";
    let sandbox = wide(0, more);
    sandbox.write(
        "t/template/a.toml.jinja",
        "{% if homepage %}url = \"{{ homepage }}{% endif %}\n",
    );
    let answers = json!({"code": "AAA-1", "homepage": "https://example.com/demo"});
    assert_eq!(
        column(&explore(&sandbox, 1)["findings"], "answers"),
        [answers.to_string()]
    );
}

#[test]
fn a_template_that_never_renders_does_not_pass() {
    let sandbox = wide(0, "[data.own]\nsource = './own.toml'\n");
    sandbox.write("t/template/a.jinja", "{{ data.own }}");
    assert_eq!(
        column(&explore(&sandbox, 1)["findings"], "severity"),
        ["error"]
    );
}

#[test]
fn the_manifest_makes_it_part_of_the_suite_and_accepts_findings() {
    let with = |accept: &str| {
        let sandbox = wide(1, &format!("[test]\nexplore = true\naccept = [{accept}]"));
        sandbox
            .write("t/template/a.json.jinja", "\n[{% if f0 %},{% endif %}]")
            .write("t/tests/c.toml", "");
        sandbox
    };
    with("")
        .tpl("t", "test")
        .exits(1)
        .says("with f0 = true, `a.json` is not valid JSON");
    with("")
        .tpl("t", "test c")
        .success()
        .says("left out (not a full run): explore");
    for entry in [
        "'a.json'",
        "'template/*.jinja'",
        "'template/a.json.jinja:2'",
    ] {
        with(entry).tpl("t", "test").success();
    }
    with("'template/a.json.jinja:1'")
        .tpl("t", "test")
        .exits(1)
        .says("unused_accept");
}
