//! What `test` reads, and how it is asked.

use super::{column, template, with_case};

#[test]
fn the_working_tree_is_tested_unless_a_ref_pins_template_cases_and_snapshots() {
    let sandbox = with_case("snapshot = true\n[expect.contains]\n'README.md' = '# demo'");
    sandbox.tpl("t", "test --write").success();
    let commit = sandbox.commit("t");
    sandbox.git("t", "tag v1");
    sandbox.git("t", "branch stable");
    sandbox
        .write("t/template/README.md.jinja", "edited\n")
        .write("t/template/untracked.txt", "")
        .write("t/tests/new.toml", "expect.files = ['untracked.txt']")
        .write("t/tests/__snapshots__/c/files/src/a.txt", "damaged");

    let report = sandbox.tpl("", "test --json --template t").exits(1).json();
    assert_eq!(column(&report["cases"], "name"), ["c", "new"]);
    assert_eq!(column(&report["cases"], "passed"), ["false", "true"]);
    assert_eq!(
        column(&report["cases"][0]["failures"], "kind"),
        ["containsMissing", "unexpectedError"]
    );

    for reference in ["stable", "v1", &commit] {
        let report = sandbox
            .tpl("t", &format!("test --json --ref {reference}"))
            .success()
            .json();
        assert_eq!(column(&report["cases"], "snapshot"), ["compared"]);
        assert_eq!(report["revision"]["commit"], commit);
    }
}

#[test]
fn a_positional_is_a_case_even_when_a_folder_has_its_name() {
    let sandbox = template();
    sandbox
        .write("t/tests/minimal.toml", "")
        .write("t/tests/other.toml", "")
        .write("t/minimal/template.toml", "not a manifest");
    let report = sandbox.tpl("t", "test minimal --json").success().json();
    assert_eq!(column(&report["cases"], "name"), ["minimal"]);
    sandbox
        .tpl("t", "test some/path")
        .exits(2)
        .says("--template some/path");
    sandbox
        .tpl("t", "test minmal")
        .exits(1)
        .says("did you mean `minimal`?");
}

#[test]
fn a_remote_template_is_refused_before_anything_else() {
    let sandbox = with_case("");
    sandbox.commit("t");
    sandbox.write("home/.config/git-tpl/config.toml", "malformed");
    let address = format!("'file://{}'", sandbox.path("t").display());
    for command in [
        "test",
        "test --ref main",
        "test --write",
        "test --shard x",
        "explore",
    ] {
        let ran = sandbox.tpl("", &format!("{command} --json --template {address}"));
        assert_eq!(ran.error_code(), "tpl::testing::remote_not_supported");
    }
    assert!(!sandbox.exists("home/.cache"));
}

#[test]
fn test_has_no_dirty_and_no_root() {
    let sandbox = with_case("");
    for flag in ["--dirty", "--root other", "--lenient"] {
        sandbox
            .tpl("t", &format!("test {flag}"))
            .exits(2)
            .says("unexpected argument");
    }
}

#[test]
fn other_commands_read_the_commit_unless_dirty_and_keep_their_root() {
    let sandbox = template();
    sandbox.write("t/other/b.txt", "").commit("t");
    sandbox.write("t/template/README.md.jinja", "edited {{ nmae }}\n");
    sandbox
        .tpl("", "render t -o committed --defaults")
        .success();
    assert_eq!(sandbox.read("committed/README.md"), "# demo\n");
    sandbox
        .tpl("", "render t -o dirty --defaults --dirty")
        .exits(1)
        .says("nmae");
    sandbox.tpl("", "context t --defaults").success();
    sandbox
        .tpl("", "context t --defaults --dirty")
        .exits(1)
        .says("nmae");
    assert!(!sandbox.tpl("", "lint t").stderr.contains("nmae"));
    sandbox.tpl("", "lint t --dirty").says("nmae");
    sandbox
        .tpl("", "render t -o rooted --defaults --root other")
        .success();
    assert!(sandbox.exists("rooted/b.txt"));
}

#[test]
fn a_template_may_be_a_subfolder_and_a_clean_tree_is_not_called_changed() {
    let sandbox = with_case("snapshot = true");
    sandbox.tpl("t", "test --write").success();
    sandbox.commit(".");
    let ran = sandbox.tpl("t", "test").success();
    assert!(!ran.stderr.contains("uncommitted"), "{}", ran.stderr);
    sandbox
        .tpl("", "test --template t --ref HEAD")
        .success()
        .says("snapshot compared");
}
