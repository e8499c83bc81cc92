//! Clones, squashes, rebases, reverts, branches and monorepos.

use super::fixture::{CONFIG, Fixture, MANIFEST, readme};
use crate::support::Ran;

/// A project that has edited one rendered file and deleted the other.
fn customised() -> Fixture {
    let fixture = Fixture::new();
    fixture.git("p", "rm -q a.txt");
    fixture.change("p/README.md", &readme("mine", "v1"));
    fixture
}

/// Takes a new version on the branch `topic`, and goes back to `main`.
fn update_on_a_branch(fixture: &Fixture, version: &str) {
    fixture.bump(version);
    fixture.git("p", "switch -qC topic");
    fixture.up("p");
    fixture.git("p", "switch -q main");
}

#[test]
fn every_kind_of_clone_updates_with_no_manual_step() {
    let fixture = customised();
    fixture.bump("v2");
    for (folder, options) in [
        ("full", ""),
        ("shallow", "--depth=1"),
        ("partial", "--filter=blob:none"),
        ("sparse", "--sparse"),
        ("crlf", "-c core.autocrlf=true"),
    ] {
        fixture.clone_to(folder, options);
        fixture.tpl(folder, "status").exits(2);
        fixture.up(folder);
        assert_eq!(
            fixture.git(folder, "show HEAD:README.md") + "\n",
            readme("mine", "v2"),
            "{folder}"
        );
        assert_eq!(
            fixture.git(folder, "diff --name-only HEAD~"),
            ".config/git.tpl.toml\nREADME.md",
            "{folder}"
        );
    }
    assert_eq!(
        fixture.git("full", "rev-parse refs/tpl/t~"),
        fixture.git("p", "rev-parse refs/tpl/t")
    );
    assert_eq!(
        fixture.git("shallow", "rev-parse --is-shallow-repository"),
        "true"
    );
}

#[test]
fn a_linked_worktree_at_another_depth_finds_a_relative_source() {
    let fixture = customised();
    fixture.git("p", "worktree add -q ../deep/er/linked");
    fixture.bump("v2");
    fixture.up("deep/er/linked");
    assert_eq!(
        fixture.read("deep/er/linked/README.md"),
        readme("mine", "v2")
    );
}

#[test]
fn other_repository_formats_work() {
    for (options, setting) in [
        ("--object-format=sha256", "core.splitIndex"),
        ("--ref-format=reftable", "index.sparse"),
    ] {
        let fixture = Fixture::unattached();
        if fixture.try_git("", &format!("init -q {options} q")).code != Some(0) {
            continue;
        }
        fixture.git("q", &format!("config {setting} true"));
        fixture.change("q/own", "x");
        fixture.tpl("q", "init ../t --defaults").success();
        fixture.change("q/README.md", &readme("mine", "v1"));
        fixture.bump("v2");
        fixture.up("q");
        assert_eq!(fixture.read("q/README.md"), readme("mine", "v2"));
        fixture.git("q", "fsck --strict");
    }
}

#[test]
fn a_change_that_was_squashed_can_be_reverted_by_the_template() {
    let fixture = customised();
    fixture.write("t/template/new.txt", "new\n");
    update_on_a_branch(&fixture, "v2");
    fixture.git("p", "merge --squash topic");
    fixture.commit("p");
    fixture.tpl("p", "status").success();
    fixture.git("t", "revert --no-edit HEAD");
    fixture.clone_to("c", "");
    for folder in ["p", "c"] {
        fixture.up(folder);
        assert_eq!(
            fixture.read(format!("{folder}/README.md")),
            readme("mine", "v1")
        );
        assert!(!fixture.exists(format!("{folder}/new.txt")));
    }
}

#[test]
fn a_team_that_rebases_never_meets_an_old_update_again() {
    let fixture = customised();
    for version in ["v2", "v3", "v4", "v5"] {
        update_on_a_branch(&fixture, version);
        fixture.change("p/own", version);
        fixture.git("p", "rebase main topic");
        fixture.git("p", "switch -qC main");
        fixture.tpl("p", "status").success();
        assert_eq!(fixture.read("p/README.md"), readme("mine", version));
    }
}

#[test]
fn new_answers_survive_a_rebase() {
    let fixture = Fixture::new();
    fixture.git("p", "switch -qc topic");
    fixture
        .tpl("p", "update --merge --answer name=other")
        .success();
    assert!(
        fixture
            .git("p", "diff HEAD~ HEAD")
            .contains("+name = \"other\"")
    );
    fixture.git("p", "rebase --force-rebase main");
    assert!(fixture.read(CONFIG).contains("name = \"other\""));
    fixture.tpl("p", "status").success();
}

#[test]
fn a_reverted_update_is_offered_again() {
    let fixture = customised();
    fixture.write("t/template/new.txt", "new\n");
    fixture.bump("v2");
    fixture.up("p");
    fixture.git("p", "revert --no-edit -m1 HEAD");
    fixture.tpl("p", "status").exits(2);
    fixture.bump("v3");
    fixture.up("p");
    assert_eq!(fixture.read("p/README.md"), readme("mine", "v3"));
    assert!(fixture.exists("p/new.txt"));
}

#[test]
fn a_teammates_update_moves_the_base_and_the_ref() {
    let fixture = customised();
    fixture.clone_to("c", "");
    fixture.bump("v2");
    fixture.tpl("p", "update").success();
    fixture.up("c");
    fixture.git("p", "pull -q ../c main");
    assert_eq!(fixture.json("p", "merge")["result"], "upToDate");
    fixture.bump("v3");
    fixture.up("p");
    assert_eq!(fixture.read("p/README.md"), readme("mine", "v3"));
    assert_eq!(
        fixture.git("p", "rev-parse refs/tpl/t~"),
        fixture.git("c", "rev-parse refs/tpl/t")
    );
}

#[test]
fn branches_that_take_the_same_update_merge_with_each_other() {
    let fixture = customised();
    fixture.clone_to("c", "");
    fixture.bump("v2");
    fixture.up("p");
    fixture.up("c");
    fixture.git("p", "pull -q --no-rebase --no-edit ../c main");
    fixture.bump("v3");
    fixture.up("p");
}

#[test]
fn each_branch_keeps_its_own_answers_and_version() {
    let fixture = Fixture::new();
    fixture.git("p", "branch old");
    fixture.bump("v2");
    fixture
        .tpl("p", "update --merge --answer name=other")
        .success();
    fixture.git("p", "switch -q old");
    assert_eq!(fixture.code("p", "merge"), "tpl::ops::other_rendering");
    fixture.bump("v3");
    fixture.up("p");
    assert_eq!(fixture.read("p/README.md"), readme("demo", "v3"));
    fixture.git("p", "switch -q main");
    fixture.up("p");
    assert_eq!(fixture.read("p/README.md"), readme("other", "v3"));
}

#[test]
fn a_branch_that_stays_behind_does_not_pull_the_other_back() {
    let fixture = Fixture::new();
    fixture.git("p", "branch old");
    fixture.bump("v2");
    fixture.up("p");
    fixture.git("p", "switch -q old");
    fixture.tpl("p", "update --ref v1 --merge").success();
    fixture.git("p", "switch -q main");
    fixture.tpl("p", "status").success();
    assert_eq!(fixture.json("p", "merge")["result"], "upToDate");
}

#[test]
fn a_plain_git_merge_counts_as_taken() {
    let fixture = customised();
    fixture.bump("v2");
    fixture.tpl("p", "update").success();
    fixture.git("p", "merge --no-edit refs/tpl/t");
    fixture.tpl("p", "status").success();
    fixture.bump("v3");
    fixture.up("p");
    assert_eq!(fixture.read("p/README.md"), readme("mine", "v3"));
}

#[test]
fn a_project_with_no_record_carries_on_even_when_shallow_or_rebased() {
    let fixture = Fixture::unattached();
    // What git-tpl 0.16 writes.
    fixture.git("p", "switch -q --orphan rendering");
    fixture
        .write("p/README.md", readme("demo", "v1"))
        .write("p/a.txt", "a\nb\n")
        .git("p", "add -A");
    let digest = "sha256:74347ce7fa220f68e6c862106cc628fc45f04456721a5d9843de3418833cffc5";
    let commit = fixture.git("t", "rev-parse HEAD");
    let trailers = format!(
        "Template-Source: ../t\nTemplate-Ref: main\nTemplate-Commit: {commit}\nAnswers-Digest: {digest}\nTpl-Version: 0.16.0"
    );
    fixture.git(
        "p",
        &format!("commit -qm 'tpl: render t at main' -m '{trailers}'"),
    );
    fixture.bump("v2");
    for (branch, take) in [
        ("merged", "merge --allow-unrelated-histories --no-edit"),
        ("rebased", "cherry-pick"),
    ] {
        fixture.git("p", &format!("switch -qc {branch} main"));
        fixture.git("p", &format!("{take} rendering"));
        fixture.write(
            CONFIG,
            "[template]\nsource = \"../t\"\n\n[answers]\nname = \"demo\"\n",
        );
        fixture.change("p/README.md", &readme("mine", "v1"));
        fixture.clone_to(branch, "--depth=1");
        assert_eq!(
            fixture.code(branch, "--offline update"),
            "tpl::ops::no_base"
        );
        fixture.up(branch);
        assert_eq!(
            fixture.read(format!("{branch}/README.md")),
            readme("mine", "v2")
        );
        assert!(fixture.exists(format!("{branch}/own")));
    }
}

#[test]
fn a_template_that_moves_keeps_its_base() {
    let fixture = customised();
    fixture.bump("v2");
    std::fs::rename(fixture.path("t"), fixture.path("moved")).unwrap();
    assert_eq!(fixture.code("p", "status"), "tpl::git::not_a_repository");
    fixture.replace(CONFIG, "../t", "../moved");
    assert_eq!(fixture.json("p", "update")["startedNewHistory"], false);
    fixture.up("p");
    assert_eq!(fixture.read("p/README.md"), readme("mine", "v2"));
}

#[test]
fn an_update_past_the_pin_is_not_undone() {
    let fixture = Fixture::unattached();
    fixture.tpl("p", "init ../t --defaults --ref v1").success();
    fixture.bump("v2");
    fixture.tpl("p", "update --merge --ref v2").success();
    fixture
        .tpl("p", "update --merge")
        .success()
        .says("staying at v2");
    assert_eq!(fixture.read("p/README.md"), readme("demo", "v2"));
    fixture.tpl("p", "update --merge --ref v1").success();
    assert_eq!(fixture.read("p/README.md"), readme("demo", "v1"));
}

#[test]
fn a_base_that_cannot_be_rebuilt_is_fetched_or_refused() {
    let fixture = Fixture::unattached();
    fixture.write(
        "t/template.toml",
        format!("{MANIFEST}[data.site]\nsource = './site.toml'\n"),
    );
    fixture.change("t/template/site.txt.jinja", "{{ data.site.port }}\n");
    fixture.change("p/site.toml", "port = 1\n");
    fixture.git("p", "switch -qc topic");
    fixture.init();
    fixture.git("p", "switch -q main");
    fixture.git("p", "merge --squash topic");
    fixture.change("p/site.toml", "port = 2\n");
    fixture.git("", "clone -q --bare --single-branch --no-local p server");
    fixture.git("", "clone -q --no-local server c");
    fixture.tpl("c", "update").exits(1).says("git tpl push");
    assert_eq!(fixture.git("c", "for-each-ref refs/tpl"), "");
    fixture.tpl("p", "push --remote ../server").success();
    fixture.up("c");
    assert_eq!(fixture.read("c/site.txt"), "2\n");
}

#[test]
fn projects_in_a_monorepo_are_apart() {
    let fixture = Fixture::unattached();
    fixture.tpl("p", "init ../t svc/a --defaults").success();
    fixture
        .tpl("p", "init ../t svc/b --defaults --answer name=b")
        .success();
    assert!(!fixture.exists("p/README.md"));
    // Git must not take the sibling's copy for the new name of this one.
    fixture.git("p", "rm -q svc/a/a.txt");
    fixture.write("p/svc/a/src/x", "x").commit("p");
    fixture.write("t/template/a.txt", "a\nB\n");
    fixture.bump("v2");
    let conflicts = fixture
        .tpl("p/svc/a/src", "--json update --merge")
        .exits(1)
        .json();
    assert_eq!(
        conflicts["merge"]["conflicts"],
        serde_json::json!(["svc/a/a.txt"])
    );
    assert_eq!(fixture.read("p/svc/b/a.txt"), "a\nb\n");
    fixture.commit("p");
    fixture.git("p", "mv svc/b svc/moved");
    fixture.commit("p");
    assert_eq!(
        fixture.tpl("p", "--json status").exits(2).json()["templates"][0]["pending"],
        false
    );
    fixture.up("p");
    assert_eq!(fixture.read("p/svc/moved/README.md"), readme("b", "v2"));
    assert_eq!(fixture.read("p/svc/a/README.md"), readme("demo", "v2"));
}

#[test]
fn several_templates_share_a_project() {
    let fixture = Fixture::new();
    fixture.write("ci/template.toml", "name = 'ci'\n");
    fixture.change("ci/template/ci.yml", "1\n");
    fixture.tpl("p", "init ../ci").success();
    assert!(fixture.exists("p/.config/git.tpl.ci.toml"));
    fixture.change("ci/template/ci.yml", "2\n");
    fixture.bump("v2");
    assert_eq!(fixture.code("p", "log"), "tpl::config::ambiguous");
    fixture.tpl("p", "diff --drift --exit-code").success();
    fixture.write("p/ci.yml", "mine\n");
    let drift = fixture
        .tpl("p", "--json diff --drift --exit-code")
        .exits(1)
        .json();
    assert_eq!(drift["templates"][1]["changes"][0]["path"], "ci.yml");
    fixture.git("p", "restore ci.yml");
    fixture.tpl("p", "update --merge --id ci").success();
    fixture.tpl("p", "status --id ci").success();
    fixture.tpl("p", "status").exits(2);
    fixture.change("ci/template/ci.yml", "3\n");
    fixture.tpl("p", "update --merge").success();
    assert_eq!(
        (fixture.read("p/ci.yml"), fixture.read("p/README.md")),
        ("3\n".into(), readme("demo", "v2"))
    );
}

#[test]
fn a_merge_of_two_branches_keeps_what_each_took() {
    for (first, second, expected) in [
        (
            "--answer name=other --ref v1",
            "--ref v2",
            readme("other", "v1"),
        ),
        ("--ref v3", "--ref v2", readme("demo", "v3")),
    ] {
        let fixture = Fixture::new();
        fixture.change("t/template/a.txt", "new\n");
        fixture.git("t", "tag v2");
        fixture.bump("v3");
        fixture.git("p", "branch topic");
        fixture
            .tpl("p", &format!("update --merge {first}"))
            .success();
        fixture.git("p", "switch -q topic");
        fixture
            .tpl("p", &format!("update --merge {second}"))
            .success();
        fixture.try_git("p", "merge main").exits(1);
        assert_eq!(fixture.read("p/README.md"), expected);
        assert_eq!(fixture.read("p/a.txt"), "new\n");
    }
}

#[test]
fn a_record_that_was_resolved_to_the_older_side_gives_way() {
    // Git lists the two sides by date, and a clock may put either first.
    for date in ["2001-01-01T00:00:00Z", "2091-01-01T00:00:00Z"] {
        let fixture = customised();
        update_on_a_branch(&fixture, "v2");
        fixture.bump("v3");
        let mut update = fixture.command("p", "git");
        update.args(["tpl", "update", "--defaults", "--merge"]);
        Ran::of(update.env("GIT_COMMITTER_DATE", date)).success();
        fixture.git("p", "switch -q topic");
        fixture.git("p", "merge -Xours main");
        fixture.tpl("p", "status").success();
        fixture.bump("v4");
        fixture.up("p");
        assert_eq!(fixture.read("p/README.md"), readme("mine", "v4"));
    }
}

#[test]
fn an_update_that_its_own_branch_reverted_is_not_taken() {
    let fixture = customised();
    update_on_a_branch(&fixture, "v2");
    fixture.git("p", "switch -q topic");
    fixture.git("p", "revert -m1 --no-edit HEAD");
    fixture.git("p", "switch -q main");
    fixture.git("p", "merge --no-ff --no-edit topic");
    fixture.up("p");
    assert_eq!(fixture.read("p/README.md"), readme("mine", "v2"));
}

#[test]
fn folders_with_one_slug_get_refs_of_their_own() {
    let fixture = Fixture::unattached();
    for (folder, id) in [
        ("a/b", "t-a-b"),
        ("a-b", "t-a-b-2"),
        ("服务", "t-2"),
        ("前端", "t-3"),
    ] {
        let init = format!("init ../t {folder} --answer name={folder}");
        assert_eq!(fixture.json("p", &init)["id"], id);
    }
    fixture.bump("v2");
    fixture.up("p");
    fixture.change(
        "p/copy/.config/git.tpl.toml",
        &fixture.read("p/a/b/.config/git.tpl.toml"),
    );
    fixture.tpl("p", "status").says("has the id `t-a-b` too");
}

#[test]
fn an_update_says_what_it_drops() {
    let fixture = Fixture::unattached();
    fixture.tpl("p", "init ../t --defaults --ref v1").success();
    fixture.bump("v2");
    fixture.tpl("p", "update --ref v2").success();
    fixture.write(CONFIG, fixture.read(CONFIG) + "nmae = 'x'\n");
    fixture
        .tpl("p", "update")
        .success()
        .says("has not merged v2")
        .says("no question `nmae`");
}
