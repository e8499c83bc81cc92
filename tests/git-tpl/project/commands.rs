//! What each command says and writes.

use serde_json::json;

use super::fixture::{CONFIG, Fixture, MANIFEST, readme};

#[test]
fn init_makes_one_merge_commit_that_adds_the_attachment() {
    let fixture = Fixture::unattached();
    let manifest = format!(
        "note = \"Hi {{{{ name }}}}\\u001b[2J\"\n{MANIFEST}[remotes]\nup = 'https://example.com/{{{{ name }}}}'\n"
    );
    fixture.change("t/template.toml", &manifest);
    let start = fixture.git("p", "rev-parse HEAD");
    let said = fixture
        .tpl("", "init t p --defaults")
        .success()
        .says("│ Hi demo\n");
    assert!(!said.stderr.contains('\x1b'));
    let rendering = fixture.git("p", "rev-parse refs/tpl/t");
    assert_eq!(
        fixture.git("p", "log -1 '--format=%P %s'"),
        format!("{start} {rendering} Merge template t into main")
    );
    let message = fixture.git("p", "log -1 --format=%B refs/tpl/t");
    let commit = fixture.git("t", "rev-parse HEAD");
    let expected = format!(
        "tpl: render t at main\n\nTemplate-Source: ../t\nTemplate-Ref: main\nTemplate-Commit: {commit}\nAnswers-Digest: sha256:74347ce7"
    );
    assert!(message.starts_with(&expected), "{message}");
    assert_eq!(
        fixture.git("p", "ls-tree --name-only refs/tpl/t"),
        "README.md\na.txt"
    );
    assert_eq!(
        fixture.git("p", "remote get-url up"),
        "https://example.com/demo"
    );
    assert_eq!(
        fixture.code("p", "init ../t --defaults"),
        "tpl::ops::already_initialised"
    );
    let again = fixture.json("p", "init ../t --defaults --force --answer name=new");
    assert_eq!(
        (&again["merge"]["result"], &again["remotes"][0]["status"]),
        (&json!("merged"), &json!("skipped"))
    );
    assert_eq!(fixture.read("p/README.md"), readme("new", "v1"));
}

#[test]
fn init_starts_a_new_repository_at_the_rendering() {
    let fixture = Fixture::unattached();
    assert_eq!(
        fixture.code("", "init t new --defaults"),
        "tpl::ops::no_such_directory"
    );
    let preview = fixture.json("", "init t new --init --defaults --dry-run");
    assert_eq!(
        (&preview["files"], &preview["questions"]),
        (
            &json!(["README.md", "a.txt"]),
            &json!([{"name": "name", "kind": "question", "supplied": false}])
        )
    );
    assert!(!fixture.exists("new"));
    assert_eq!(
        fixture.json("", "init t new --init --defaults")["merge"]["result"],
        "fastForward"
    );
    assert_eq!(
        fixture.git("new", "log --format=%s"),
        "chore(tpl): attach the t template\ntpl: render t at main"
    );
    fixture.bump("v2");
    fixture.up("new");
}

#[test]
fn init_can_leave_the_merge_for_later_or_for_a_clone() {
    let fixture = Fixture::unattached();
    fixture.write("p/own", "edited");
    assert_eq!(
        fixture.code("p", "init ../t --defaults"),
        "tpl::git::dirty_worktree"
    );
    assert_eq!(
        fixture.json("p", "init ../t --defaults --no-merge")["merge"],
        json!(null)
    );
    fixture.clone_to("c", "--depth=1");
    assert_eq!(fixture.code("c", "merge"), "tpl::ops::no_rendered_ref");
    fixture.up("c");
    assert_eq!(fixture.json("p", "merge -m Mine")["result"], "merged");
    assert_eq!(fixture.git("p", "log -1 --format=%B"), "Mine");
    assert_eq!(fixture.read("p/README.md"), fixture.read("c/README.md"));
}

#[test]
fn update_moves_only_the_ref_and_diff_previews_the_merge() {
    let fixture = Fixture::new();
    assert_eq!(fixture.json("p", "update")["result"], "upToDate");
    fixture.change("p/a.txt", "mine\n");
    fixture.bump("v2");
    let before = fixture.git("p", "show-ref --head");
    let changes = json!([{"path": "README.md", "kind": "modified"}]);
    assert_eq!(fixture.json("p", "update --dry-run")["changes"], changes);
    assert_eq!(fixture.git("p", "show-ref --head"), before);
    let update = fixture.json("p", "update");
    assert_eq!(
        (&update["result"], &update["changes"]),
        (&json!("updated"), &changes)
    );
    assert_eq!(fixture.json("p", "update")["result"], "upToDate");
    assert_eq!(
        (
            fixture.git("p", "status --porcelain"),
            fixture.read("p/README.md")
        ),
        (String::new(), readme("demo", "v1"))
    );
    assert!(
        fixture
            .tpl("p", "diff --exit-code")
            .exits(1)
            .stdout
            .ends_with("-v1\n+v2\n")
    );
    assert_eq!(
        fixture.json("p", "diff")["changes"],
        json!([{"path": "README.md", "kind": "modified", "insertions": 1, "deletions": 1, "binary": false}])
    );
    fixture.tpl("p", "diff --exit-code -- '*.txt'").success();
    assert_eq!(
        fixture.tpl("p", "show ./README.md").success().stdout,
        readme("demo", "v2")
    );
    assert_eq!(
        fixture.tpl("p", "show .").success().stdout,
        "README.md\na.txt\n"
    );
    assert_eq!(fixture.code("p", "show ../x"), "tpl::ops::invalid_argument");
    assert_eq!(fixture.json("p", "merge --no-commit")["result"], "staged");
    fixture.git("p", "commit --no-edit");
    assert_eq!(
        fixture.git("p", "rev-parse HEAD^2"),
        fixture.git("p", "rev-parse refs/tpl/t")
    );
    assert_eq!(fixture.code("p", "merge --abort"), "tpl::git::no_merge");
}

#[test]
fn the_templates_working_tree_can_be_previewed_and_taken() {
    let fixture = Fixture::new();
    fixture.write("t/template/a.txt", "draft\n");
    assert_eq!(
        fixture
            .tpl("p", "diff --dirty --name-only")
            .success()
            .stdout,
        "a.txt\n"
    );
    assert_eq!(
        fixture
            .tpl("p", "show README.md --dirty --answer name=x")
            .success()
            .stdout,
        readme("x", "v1")
    );
    fixture.tpl("p", "show README.md --answer name=x").exits(2);
    fixture.tpl("p", "update --dirty --merge").success();
    assert_eq!(fixture.code("p", "log"), "tpl::log::dirty");
    fixture.git("t", "checkout .");
    fixture.up("p");
    assert_eq!(fixture.read("p/a.txt"), "a\nb\n");
}

#[test]
fn status_is_pending_only_when_an_update_would_change_something() {
    let fixture = Fixture::new();
    fixture.change("t/NOTES", "no output changes");
    let status = fixture.json("p", "status");
    assert_eq!(
        (&status["templateMoved"], &status["pending"]),
        (&json!(true), &json!(false))
    );
    fixture.replace(CONFIG, "demo", "other");
    fixture
        .tpl("p", "status")
        .exits(2)
        .says("answers were edited");
    fixture.tpl("p", "update").success();
    assert_eq!(
        fixture.tpl("p", "--json status").exits(2).json()["merged"],
        false
    );
}

#[test]
fn drift_is_the_difference_from_what_was_taken() {
    let fixture = Fixture::new();
    fixture.bump("v2");
    fixture.tpl("p", "update").success();
    fixture.tpl("p", "diff --drift --exit-code").success();
    fixture.write("p/new", "not the template's");
    fixture.change("p/a.txt", "a\nmine\n");
    fixture.clone_to("c", "--depth=1 -c core.autocrlf=true");
    for folder in ["p", "c"] {
        let patch = fixture
            .tpl(folder, "diff --drift --exit-code")
            .exits(1)
            .stdout;
        assert!(
            patch.starts_with("diff --git a/a.txt") && patch.ends_with(" a\n-b\n+mine\n"),
            "{patch}"
        );
    }
}

#[test]
fn log_lists_what_was_taken_or_what_is_to_come() {
    let fixture = Fixture::new();
    fixture.git("t", "commit -q --allow-empty -m 'feat(ci)!: more'");
    assert_eq!(fixture.json("p", "log")["entries"][0]["subject"], "change");
    let range = fixture.json("p", "log main");
    assert_eq!(range["entries"].as_array().unwrap().len(), 1);
    assert_eq!(
        range["entries"][0]["conventional"],
        json!({"type": "feat", "scope": "ci", "breaking": true})
    );
    fixture
        .tpl("p", "log --no-relative-date")
        .success()
        .says(" UTC)");
}

#[test]
fn a_migration_carries_edits_to_a_file_that_is_moved_and_rewritten() {
    let fixture = Fixture::unattached();
    fixture.write("t/template/{% if name == 'x' %}never.txt{% endif %}", "");
    fixture.change(
        "t/template/old.txt",
        "keep\n-\n-\nall of this is replaced by something else\n",
    );
    fixture.init();
    fixture.change(
        "p/old.txt",
        "mine\n-\n-\nall of this is replaced by something else\n",
    );
    fixture.git("t", "rm -q template/old.txt");
    fixture.write("t/template/new.txt", "keep\n-\n-\nnew\n");
    let moves = "[[moves]]\nfrom = 'old.txt'\nto = 'new.txt'\n[[moves]]\nfrom = 'never.txt'\nto = 'n.txt'\n";
    fixture.change(
        "t/migrations/1.toml",
        &format!("message = 'Moved, {{{{ name }}}}'\n{moves}"),
    );
    let update = fixture.json("p", "update");
    assert_eq!(update["migrations"][0]["message"], "Moved, demo");
    assert_eq!(
        update["movedCommit"],
        fixture.git("p", "rev-parse refs/tpl/t~")
    );
    fixture.up("p");
    assert_eq!(
        (fixture.read("p/new.txt"), fixture.exists("p/old.txt")),
        ("mine\n-\n-\nnew\n".into(), false)
    );
    for (from, code) in [
        ("typo.txt", "move_source_missing"),
        ("a.txt", "move_target_exists"),
    ] {
        fixture.change(
            "t/migrations/2.toml",
            &format!("[[moves]]\nfrom = '{from}'\nto = 'new.txt'\n"),
        );
        assert_eq!(
            fixture.code("p", "update"),
            format!("tpl::migration::{code}")
        );
    }
    fixture.change("t/migrations/2.toml", "message = 'Once'\n");
    fixture.tpl("p", "status").exits(2);
    fixture.tpl("p", "update --merge").success().says("Once");
    assert!(!fixture.tpl("p", "update").success().stderr.contains("Once"));
}

#[test]
fn lenient_gets_past_the_authors_slip() {
    let fixture = Fixture::unattached();
    fixture.change("t/template/slip.jinja", "{{ nmae }}\n");
    fixture
        .tpl("p", "init ../t --defaults")
        .exits(1)
        .says("--lenient");
    fixture
        .tpl("p", "init ../t --defaults --lenient")
        .success()
        .says("warning");
    fixture.bump("v2");
    fixture.tpl("p", "update").exits(1).says("--lenient");
    fixture.tpl("p", "update --lenient --merge").success();
}
