//! Cases that test an update.

use super::{column, template};
use crate::support::Sandbox;

const MOVE: &str =
    "message = 'Moved for {{ name }}.'\n[[moves]]\nfrom = 'src/a.txt'\nto = 'lib/a.txt'\n";

/// `v1` is committed. The working tree moves a file, with a migration, and changes the README.
fn evolving(case: &str) -> Sandbox {
    let sandbox = template();
    sandbox.commit("t");
    sandbox.git("t", "tag v1");
    sandbox.git("t", "mv template/src template/lib");
    sandbox
        .write("t/migrations/move.toml", MOVE)
        .write("t/template/README.md.jinja", "# {{ name }} 2\n")
        .write("t/tests/c.toml", case)
        // The user's own settings stay out of the case's repository.
        .git("", "config --global commit.gpgsign true");
    sandbox
}

/// The phase and kind of each failure.
fn outcome(case: &str) -> Vec<String> {
    let report = evolving(case).tpl("t", "test --json").json();
    let failures = report["cases"][0]["failures"].as_array().unwrap().iter();
    failures
        .map(|wrapper| {
            format!("{} {}", wrapper["phase"], wrapper["failure"]["kind"]).replace('"', "")
        })
        .collect()
}

#[test]
fn an_edit_follows_its_file_into_the_working_trees_revision() {
    let sandbox = evolving(
        r#"snapshot = true
answers.name = "new"
commands.rendered = ["git merge-base --is-ancestor refs/tpl/migration-test HEAD"]
[migration]
from = "v1"
answers = { name = "old", docs = true }
files = { "src/a.txt" = "mine\n", "own.txt" = "" }
absent = ["docs/index.md"]
[expect]
migrations = ["migrations/move.toml"]
messages = { "./migrations/move.toml" = "for new" }
contains = { "lib/a.txt" = "mine", "README.md" = "new 2" }
files = ["own.txt"]
absent = ["src", "docs", ".config"]
"#,
    );
    sandbox.tpl("t", "test --write").success();
    assert_eq!(
        sandbox.read("t/tests/__snapshots__/c/files/lib/a.txt"),
        "mine\n"
    );
    sandbox
        .tpl("t", "test")
        .success()
        .says("3 files, 1 command, snapshot compared");
    sandbox.git("t", "config commit.gpgsign false");
    sandbox.commit("t");
    let report = sandbox
        .tpl("", "test --template t --ref HEAD --json")
        .success()
        .json();
    assert_eq!(column(&report["cases"], "snapshot"), ["compared"]);
}

#[test]
fn each_failure_names_its_phase() {
    for (case, expected) in [
        ("migration.from = 'v0'", "init unexpectedError"),
        (
            "migration.from = 'v0'\nexpect.error = 'tpl::git::no_such_revision'",
            "init unexpectedError",
        ),
        (
            "migration = { from = 'v1', absent = ['gone'] }",
            "local-edits unexpectedError",
        ),
        (
            "migration = { from = 'v1', answers = {} }\nanswers.nmae = 'a'",
            "update unexpectedError",
        ),
        (
            "migration.from = 'v1'\nexpect.error = 'a::b::c'",
            "update expectedError",
        ),
        (
            "migration = { from = 'v1', files = { 'README.md' = 'mine' } }",
            "merge migrationAssertion",
        ),
        (
            "migration.from = 'v1'\nexpect.migrations = []",
            "assertions migrationAssertion",
        ),
        (
            "migration.from = 'v1'\nexpect.messages.'migrations/move.toml' = 'x'",
            "assertions migrationAssertion",
        ),
        (
            "migration = { from = 'v1', to = 'v1' }\nexpect.files = ['lib']",
            "assertions missingFile",
        ),
    ] {
        assert_eq!(outcome(case), [expected], "{case}");
    }
    let refused = "migration = { from = 'v1', answers = {} }\nanswers.name = 'BAD'\n\
                   expect.error = 'tpl::eval::pattern_mismatch'";
    assert_eq!(outcome(refused), [] as [&str; 0]);
}
