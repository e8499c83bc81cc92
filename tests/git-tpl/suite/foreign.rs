//! Copier and Cookiecutter templates under `test` and `explore`.

use serde_json::json;

use super::column;
use crate::support::Sandbox;

const COPIER: &str = "_subdirectory: project
name: {type: str, validator: '{% if not name.isidentifier() %}one word{% endif %}'}
web: false
level: {type: int, choices: [1, 2], default: 1, when: '{{ web }}'}
";
const HOOK: &str = "import secrets\nopen('key', 'w').write(secrets.token_hex(16))\n";

fn cookiecutter() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("t/cookiecutter.json", r#"{"name": "demo", "use_web": "n"}"#)
        .write(
            "t/{{cookiecutter.name}}/a.json",
            "[{% if cookiecutter.use_web == 'y' %},{% endif %}]",
        )
        .write(
            "t/{{cookiecutter.name}}/year",
            "{% now 'utc', '%Y-%m-%d %S %f' %}",
        );
    sandbox
}

#[test]
fn a_copier_template_is_explored_as_its_prompts_allow_and_other_tools_files_are_left_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .write(
            "t/copier.yml",
            format!("{COPIER}_test: {{min_coverage: 100}}"),
        )
        .write(
            "t/project/a.py.jinja",
            "import {{ name }}\n{% if level == 2 %}\n  pass\n{% endif %}",
        )
        .write("t/tests/answers.yml", "name: other\ngit: true")
        .write("t/tests/list.json", "[1]")
        .write("t/tests/c.toml", "answers.name = 'demo'");
    let report = sandbox.tpl("t", "explore --json").exits(1).json();
    let answers = json!({"level": "2", "name": "demo", "web": true});
    assert_eq!(
        column(&report["findings"], "answers"),
        [answers.to_string()]
    );
    assert_eq!(report["findings"][0]["line"], 3);

    let report = sandbox.tpl("t", "test --json").exits(1).json();
    assert_eq!(column(&report["cases"], "status"), ["passed"]);
    assert_eq!(
        column(&report["findings"], "code"),
        ["tpl::testing::coverage"]
    );
    assert_eq!(report["coverage"]["missed"][1]["answers"], answers);
}

#[test]
fn hooks_are_part_of_a_case_and_never_run_under_explore() {
    let sandbox = cookiecutter();
    let severities = |code| {
        column(
            &sandbox.tpl("t", "explore --json").exits(code).json()["findings"],
            "severity",
        )
    };
    assert_eq!(severities(1), ["error"]);
    sandbox.write("t/hooks/post_gen_project.py", "raise SystemExit(1)");
    assert_eq!(severities(0), ["warning"]);

    sandbox
        .write("t/tests/c.toml", "snapshot = true\nexpect.files = ['key']")
        .tpl("t", "test")
        .exits(1);
    sandbox
        .write("t/hooks/post_gen_project.py", HOOK)
        .tpl("t", "test --write")
        .success();
    assert_eq!(sandbox.read("t/tests/__snapshots__/c/files/key").len(), 32);
    sandbox.tpl("t", "test").success().says("snapshot compared");

    let report = sandbox
        .tpl("t", "test --skip-commands --json")
        .exits(1)
        .json();
    assert_eq!(column(&report["leftOut"], "name"), ["c"]);
    assert_eq!(report["summary"]["passed"], 0);
}
