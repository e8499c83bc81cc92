//! Recording and comparing whole renderings.

use super::{column, failures, with_case};

#[test]
fn write_records_then_leaves_alone_then_updates() {
    let sandbox =
        with_case("snapshot = true\nexpect.files = ['docs']\ncommands.before = ['false']");
    sandbox.write("t/tests/plain.toml", "");
    let write = || sandbox.tpl("t", "test --write --json").success().json();
    assert_eq!(
        column(&write()["cases"], "snapshot"),
        ["written", "skipped"]
    );
    assert_eq!(
        sandbox.read("t/tests/__snapshots__/c/files/README.md"),
        "# demo\n"
    );
    assert_eq!(
        column(&write()["cases"], "snapshot"),
        ["unchanged", "skipped"]
    );
    sandbox.write("t/template/new", "");
    let case = &write()["cases"][0];
    assert_eq!(case["snapshot"], "updated");
    assert_eq!(column(&case["snapshotChanges"], "kind"), ["added"]);
}

#[test]
fn a_missing_or_different_snapshot_fails_with_its_diff() {
    let sandbox = with_case("snapshot = true");
    assert_eq!(
        failures(&sandbox.tpl("t", "test --json").exits(1)),
        ["snapshotMissing"]
    );
    sandbox.tpl("t", "test --write").success();
    sandbox.write("t/template/src/a.txt", "a\nc\n");
    let ran = sandbox.tpl("t", "test --json").exits(1);
    let change = &ran.json()["cases"][0]["failures"][0]["changes"][0];
    assert_eq!(
        change["patch"],
        "--- snapshot\n+++ rendered\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
    );
    sandbox
        .tpl("t", "test")
        .says("+c")
        .says("git tpl test --write c");
}

#[test]
fn a_damaged_snapshot_fails_only_its_case_and_write_repairs_it() {
    let sandbox = with_case("snapshot = true");
    sandbox.write("t/tests/d.toml", "snapshot = true");
    for path in ["files/src/a.txt", "files/extra", "MANIFEST"] {
        sandbox.tpl("t", "test --write").success();
        sandbox.tpl("t", "test").success();
        sandbox.write(format!("t/tests/__snapshots__/c/{path}"), "junk\n");
        let report = sandbox.tpl("t", "test --json").exits(1).json();
        assert_eq!(column(&report["cases"], "passed"), ["false", "true"]);
        assert_eq!(
            report["cases"][0]["failures"][0]["code"],
            "tpl::testing::snapshot_read"
        );
    }
}

#[test]
fn snapshots_survive_autocrlf_and_a_rendered_gitignore_in_a_clone() {
    let sandbox = with_case("snapshot = true");
    sandbox
        .write("t/template/.gitignore.jinja", "*.log\n")
        .write("t/template/build.log", "kept\n")
        .write("t/template/.gitattributes.jinja", "*.md text eol=crlf\n");
    sandbox.tpl("t", "test --write").success();
    sandbox.commit("t");
    sandbox.git("", "clone -q -c core.autocrlf=true t clone");
    sandbox.tpl("clone", "test").success();
    sandbox.tpl("clone", "test --ref HEAD").success();
    sandbox
        .write("clone/template/build.log", "edited\n")
        .tpl("clone", "test")
        .exits(1);
}

#[test]
fn a_snapshot_that_no_case_compares_is_reported_and_kept() {
    let sandbox = with_case("snapshot = true");
    sandbox.tpl("t", "test --write").success();
    std::fs::rename(
        sandbox.path("t/tests/c.toml"),
        sandbox.path("t/tests/d.toml"),
    )
    .unwrap();
    sandbox.tpl("t", "test --write").success();
    sandbox.commit("t");
    for command in ["test --json", "test --json --ref HEAD"] {
        let report = sandbox.tpl("t", command).success().json();
        assert_eq!(
            column(&report["findings"], "file"),
            ["tests/__snapshots__/c"]
        );
    }
}
