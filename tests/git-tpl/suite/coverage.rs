//! Branch coverage.

use serde_json::json;

use super::{MANIFEST, column, with_case};
use crate::support::Sandbox;

const MORE: &str = r#"[questions.tools]
type = "multi_choice"
choices = ["x", "y"]
default = ["x"]
when = "{{ not docs }}"
"#;
const BODY: &str = "{% if name == 'a' %}\n{% elif docs %}\n{% else %}\n{% endif %}\n\
                    {% for tool in tools %}{% endfor %}\n{% include 'part.jinja' %}";

fn branching() -> Sandbox {
    let sandbox = with_case("snapshot = true");
    sandbox
        .write("t/template.toml", format!("{MANIFEST}{MORE}"))
        .write("t/template/b.jinja", BODY)
        .write(
            "t/part.jinja",
            "{{ 1 if 'y' in tools | default([]) else 2 }}",
        );
    sandbox.tpl("t", "test --write").success();
    sandbox
}

#[test]
fn each_missed_outcome_has_its_place_and_answers_that_take_it() {
    let sandbox = branching();
    let coverage = sandbox.tpl("t", "test --coverage --json").success().json()["coverage"].take();
    assert_eq!(
        (&coverage["total"], &coverage["covered"]),
        (&json!(11), &json!(5))
    );
    let paths = column(&coverage["missed"], "path");
    assert_eq!(
        paths[..3],
        ["part.jinja", "template.toml", "template/b.jinja"]
    );
    assert_eq!(
        column(&coverage["missed"], "line"),
        ["1", "13", "1", "2", "5", "1"]
    );
    assert_eq!(coverage["missed"][2]["answers"], json!({"name": "a"}));
    for (index, missed) in coverage["missed"].as_array().unwrap().iter().enumerate() {
        sandbox.write(
            format!("t/tests/{index}.json"),
            json!({"answers": missed["answers"]}).to_string(),
        );
    }
    sandbox
        .tpl("t", "test --coverage")
        .success()
        .says("11 of 11 branch outcomes (100%)");
}

#[test]
fn lcov_has_a_record_for_each_file() {
    let sandbox = branching();
    sandbox
        .tpl("", "test --template t --lcov out/lcov.info")
        .success();
    let record = "SF:t/part.jinja\nBRDA:1,0,0,0\nBRDA:1,0,1,1\nBRF:2\nBRH:1\nDA:1,1\nLF:1\nLH:1\nend_of_record\n";
    let lcov = sandbox.read("out/lcov.info");
    assert!(lcov.contains(record), "{lcov}");
    assert_eq!(lcov.matches("end_of_record").count(), 4);
}

#[test]
fn the_manifests_threshold_applies_to_every_full_run_and_to_no_other() {
    let sandbox = branching();
    sandbox.write("t/tests/d.toml", "");
    let demand = |percent| {
        sandbox.write(
            "t/template.toml",
            format!("{MANIFEST}{MORE}[test]\nmin_coverage = {percent}"),
        )
    };
    demand(45).tpl("t", "test").success();
    demand(46)
        .tpl("t", "test")
        .exits(1)
        .says("tpl::testing::coverage")
        .says("template/b.jinja:2: elif: true");
    assert_eq!(
        sandbox.tpl("t", "test --json").exits(1).json()["passed"],
        false
    );
    sandbox
        .tpl("t", "test c")
        .success()
        .says("left out (not a full run): min_coverage");
    sandbox.tpl("t", "test --min-coverage 0").exits(2);
}
