//! Projects of Copier, Cookiecutter and built-in templates, and the update cases that users of those tools reported.

use super::fixture::{CONFIG, Fixture};
use crate::support::Ran;

const ANSWERS: &str = "p/.copier-answers.yml";
const NINE: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// Commits files of the template, and tags the next version.
fn release(fixture: &Fixture, files: &[(&str, &str)]) {
    for (path, text) in files {
        fixture.write(format!("t/{path}"), text);
    }
    fixture.commit("t");
    fixture.git(
        "t",
        &format!("tag v{}", fixture.git("t", "rev-list --count HEAD")),
    );
}

fn copier(settings: &str, files: &[(&str, &str)]) -> Fixture {
    let fixture = Fixture::empty();
    fixture.write("t/copier.yml", format!("name: demo\n{settings}"));
    fixture.write(
        "t/{{ _copier_conf.answers_file }}.jinja",
        "{{ _copier_answers | to_nice_yaml }}",
    );
    release(&fixture, files);
    fixture
}

fn cookiecutter(files: &[(&str, &str)]) -> Fixture {
    let fixture = Fixture::empty();
    fixture.write("t/cookiecutter.json", r#"{"name": "demo"}"#);
    release(&fixture, files);
    fixture
}

fn init(fixture: &Fixture, options: &str) {
    fixture
        .tpl("", &format!("init t p --init --defaults {options}"))
        .success();
}

fn update(fixture: &Fixture, options: &str) -> Ran {
    fixture.tpl("p", &format!("update --merge --defaults {options}"))
}

#[test]
fn an_ignored_file_is_neither_committed_nor_reset() {
    let fixture = copier(
        "",
        &[
            ("dot", ""),
            (".gitignore.jinja", ".env\n"),
            (".env", "KEY=\n"),
        ],
    );
    init(&fixture, "");
    fixture.replace("p/.env", "KEY=", "KEY=mine");
    release(&fixture, &[("new.txt", "")]);
    update(&fixture, "").success();
    assert_eq!(fixture.read("p/.env"), "KEY=mine\n");
    assert!(fixture.exists("p/new.txt"));
    assert_eq!(fixture.git("p", "log --all --format=%h -- .env"), "");
}

#[test]
fn an_edit_follows_a_renamed_file() {
    let fixture = copier("", &[("old.txt", NINE)]);
    init(&fixture, "");
    fixture.change("p/old.txt", &format!("{NINE}mine\n"));
    fixture.git("t", "mv old.txt new.txt");
    release(&fixture, &[]);
    update(&fixture, "").success();
    assert_eq!(
        (fixture.read("p/new.txt"), fixture.exists("p/old.txt")),
        (format!("{NINE}mine\n"), false)
    );
    assert!(
        fixture
            .read(ANSWERS)
            .starts_with("_commit: v2\n_src_path: ../t\nname: demo\n")
    );
}

#[test]
fn an_edit_from_before_the_first_commit_conflicts_and_stays_pending() {
    let fixture = cookiecutter(&[("{{cookiecutter.name}}/a.cfg", "v=1\n")]);
    let commit = fixture.git("t", "rev-parse HEAD");
    let record = format!(
        r#"{{"template": "../t", "commit": "{commit}", "checkout": null, "context": {{"cookiecutter": {{"name": "demo"}}}}, "skip": ["tests"]}}"#
    );
    fixture.write("p/.cruft.json", record);
    fixture.change("p/a.cfg", "v=mine\n");
    fixture.tpl("p", "adopt").success();
    release(
        &fixture,
        &[
            ("{{cookiecutter.name}}/a.cfg", "v=2\n"),
            ("{{cookiecutter.name}}/tests/t.py", ""),
        ],
    );
    update(&fixture, "").exits(1);
    assert!(
        fixture.read("p/a.cfg").contains("v=mine\n=======\nv=2\n") && !fixture.exists("p/tests")
    );
    fixture.tpl("p", "status").exits(2).says("unfinished");
}

#[cfg(unix)]
#[test]
fn a_repository_that_a_hook_makes_is_dropped() {
    let hook = (
        "hooks/post_gen_project.sh",
        "#!/bin/sh\ngit init -q && git add -A && git commit -qm made\n",
    );
    let fixture = cookiecutter(&[("{{cookiecutter.name}}/a.txt", "1\n"), hook]);
    init(&fixture, "--trust");
    release(&fixture, &[("{{cookiecutter.name}}/a.txt", "2\n")]);
    update(&fixture, "--trust").success();
    assert_eq!(fixture.read("p/a.txt"), "2\n");
}

#[test]
fn a_project_in_a_subfolder_is_updated_there() {
    let fixture = cookiecutter(&[("{{cookiecutter.name}}/a.txt", "1\n")]);
    fixture.change("mono/demo/a.txt", "1\n");
    fixture
        .tpl("mono/demo", "adopt ../../t --ref v1 --defaults")
        .success();
    release(&fixture, &[("{{cookiecutter.name}}/a.txt", "2\n")]);
    fixture.up("mono/demo");
    assert_eq!(fixture.read("mono/demo/a.txt"), "2\n");
}

#[test]
fn a_file_goes_with_the_answer_that_made_it() {
    let fixture = copier(
        "docker: true\n",
        &[("{% if docker %}Dockerfile{% endif %}", "FROM x\n")],
    );
    init(&fixture, "");
    assert!(fixture.exists("p/Dockerfile"));
    update(&fixture, "--answer docker=false").success();
    assert!(!fixture.exists("p/Dockerfile"));
}

#[test]
fn a_file_to_skip_is_never_changed_but_comes_back() {
    let fixture = copier(
        "_skip_if_exists: ['*.txt']\n",
        &[
            ("sample.txt", "1\n"),
            ("kept.txt", "1\n"),
            ("own.txt", "1\n"),
        ],
    );
    fixture.change("p/own.txt", "mine\n");
    init(&fixture, "");
    fixture.git("p", "rm -q sample.txt");
    fixture.commit("p");
    release(&fixture, &[("kept.txt", "2\n")]);
    update(&fixture, "").success().says("`sample.txt` is back");
    assert_eq!(
        ["sample", "kept", "own"].map(|name| fixture.read(format!("p/{name}.txt"))),
        ["1\n", "1\n", "mine\n"]
    );
}

#[test]
fn text_beyond_ascii_conflicts_like_any_other() {
    let fixture = copier("", &[("é.md", "title ✓ 1\n")]);
    init(&fixture, "");
    fixture.change("p/é.md", "mine Ő\n");
    release(&fixture, &[("é.md", "title ✓ 2\n")]);
    update(&fixture, "").exits(1).says("é.md");
    assert!(
        fixture
            .read("p/é.md")
            .contains("mine Ő\n=======\ntitle ✓ 2\n")
    );
}

#[test]
fn the_clock_the_folders_name_and_random_values_stay_in_any_clone() {
    let text = "{{ '%Y' | strftime }}\n{{ _folder_name }}\nkey={{ make_secret() }}\n";
    let fixture = copier("", &[("f.jinja", text)]);
    Ran::of(
        fixture
            .command("", "git")
            .env("SOURCE_DATE_EPOCH", "1000000000")
            .args(["tpl", "init", "t", "p", "--init", "--defaults"]),
    )
    .success();
    let first = fixture.read("p/f");
    assert!(first.starts_with("2001\np\nkey="));
    release(&fixture, &[("f.jinja", &format!("{text}more\n"))]);
    fixture.clone_to("c", "--depth=1");
    for folder in ["c", "p"] {
        fixture
            .tpl(folder, "--offline update --merge --defaults")
            .success();
        assert_eq!(
            fixture.read(format!("{folder}/f")),
            format!("{first}more\n")
        );
    }
}

#[cfg(unix)]
#[test]
fn hooks_need_trust_and_run_once_for_each_change() {
    let fixture = Fixture::empty();
    let count = fixture.path("count");
    let hook = format!(
        "#!/bin/sh\necho run >> '{}'\nrm gone\necho local > .env\necho \"key=$(od -An -N12 -tx1 /dev/urandom | tr -d ' ')\" > key\n",
        count.display()
    );
    fixture
        .write("t/cookiecutter.json", r#"{"name": "demo"}"#)
        .write("t/hooks/post_gen_project.sh", hook);
    let file = "{{cookiecutter.name}}/a.txt";
    release(
        &fixture,
        &[
            (file, "1\n"),
            ("{{cookiecutter.name}}/gone", ""),
            ("{{cookiecutter.name}}/.gitignore", ".env\n"),
        ],
    );
    fixture
        .tpl("", "init t p --init --defaults")
        .exits(1)
        .says("post_gen_project.sh");
    init(&fixture, "--trust");
    let key = fixture.read("p/key");
    assert_eq!(
        (fixture.read("p/.env"), fixture.git("p", "ls-files .env")),
        ("local\n".into(), String::new())
    );
    update(&fixture, "").success();
    release(&fixture, &[(file, "2\n")]);
    fixture.tpl("p", "status").exits(2);
    fixture.clone_to("c", "--depth=1");
    fixture
        .tpl("c", "update --merge --trust --defaults")
        .success();
    update(&fixture, "--skip-hooks").success().says("skipped");
    assert_eq!(fixture.read("count"), "run\nrun\n");
    for folder in ["c", "p"] {
        assert_eq!(
            [
                fixture.read(format!("{folder}/a.txt")),
                fixture.read(format!("{folder}/key"))
            ],
            ["2\n", &key]
        );
        assert!(!fixture.exists(format!("{folder}/gone")));
    }
    fixture.write("p/a.txt", "3\n");
    assert!(
        fixture
            .tpl("p", "backport")
            .success()
            .stdout
            .contains("-2\n+3\n")
    );
    fixture.write("p/key", "mine\n");
    assert_eq!(fixture.code("p", "backport"), "tpl::backport::generated");
}

#[test]
fn an_adopted_project_can_still_be_updated_with_copier() {
    let text = |name: &str, version: &str| format!("{name}\n{NINE}{version}\n");
    let answers =
        |name: &str, version: &str| format!("_commit: {version}\n_src_path: ../t\nname: {name}\n");
    let fixture = copier(
        "",
        &[("f.jinja", &text("{{ name }}", "1")), ("deleted", "")],
    );
    fixture.write(ANSWERS, answers("first", "v1"));
    fixture.change("p/f", &text("first", "1").replace("5\n", "mine\n"));
    release(&fixture, &[("f.jinja", &text("{{ name }}", "2"))]);
    assert_eq!(
        fixture.json("p", "adopt")["edited"],
        serde_json::json!(["deleted", "f"])
    );
    assert_eq!(
        fixture.git("p", "diff --name-only HEAD~"),
        ".config/git.tpl.toml"
    );
    assert_eq!(fixture.code("p", "adopt"), "tpl::ops::already_initialised");
    // What `copier update --data name=second` leaves.
    fixture.write(ANSWERS, answers("second", "v2"));
    fixture.change("p/f", &text("second", "2").replace("5\n", "mine\n"));
    fixture.tpl("p", "status").success();
    release(&fixture, &[("f.jinja", &text("{{ name }}", "3"))]);
    fixture.up("p");
    assert_eq!(
        fixture.read("p/f"),
        text("second", "3").replace("5\n", "mine\n")
    );
    assert_eq!(fixture.read(ANSWERS), answers("second", "v3"));
    assert!(fixture.read(CONFIG).contains("second") && !fixture.exists("p/deleted"));
}

#[test]
fn what_a_template_reads_besides_its_answers_does_not_vary() {
    let with_former = copier("ci: GitHub\n", &[("f.jinja", "{{ ci }}")]);
    init(&with_former, "");
    release(&with_former, &[("copier.yml", "name: demo\n")]);
    let with_path = cookiecutter(&[("{{cookiecutter.name}}/f", "{{ cookiecutter | jsonify }}")]);
    init(&with_path, "");
    for fixture in [with_former, with_path] {
        let first = fixture.read("p/f");
        fixture.up("p");
        fixture.replace(
            CONFIG,
            "../t",
            &jigworks_harness::platform::slashed(&fixture.path("t")),
        );
        fixture.commit("p");
        fixture.clone_to("else/where", "--depth=1");
        fixture
            .tpl("else/where", "--offline diff --drift --exit-code")
            .success();

        release(&fixture, &[("NOTES", "")]);
        fixture.up("else/where");
        let now = fixture.read("else/where/f");
        assert!(
            now.lines().next() == first.lines().next() && !now.contains("else"),
            "{now}"
        );
    }
}

#[test]
fn kind_settles_a_template_with_two_manifests_for_good() {
    let fixture = cookiecutter(&[("copier.yml", ""), ("{{cookiecutter.name}}/a", "1")]);
    fixture
        .tpl("", "init t p --init --defaults")
        .exits(1)
        .says("--kind");
    init(&fixture, "--kind cookiecutter");
    release(&fixture, &[("{{cookiecutter.name}}/a", "2")]);
    fixture.up("p");
    assert_eq!(fixture.read("p/a"), "2");
}

#[test]
fn a_built_in_template_updates_from_a_release_that_is_gone() {
    let fixture = Fixture::empty();
    // Another release is another commit, which no cache has.
    fixture.write("old/template.toml", "name = 'old'\n");
    fixture.change("old/template/obsolete", "x");
    fixture.tpl("", "init old p --init --id template").success();
    fixture.replace(CONFIG, "../old", "builtin:template");
    fixture.commit("p");
    std::fs::remove_dir_all(fixture.path("old")).unwrap();
    fixture.clone_to("c", "--depth=1");
    fixture
        .tpl("c", "--offline update --defaults")
        .exits(1)
        .says("--unshallow");
    fixture.up("c");
    assert!(fixture.exists("c/template.toml") && !fixture.exists("c/obsolete"));
    assert_eq!(
        fixture.json("", "init builtin:template new --init --defaults")["ref"],
        "refs/tpl/template"
    );
    assert_eq!(fixture.json("new", "update")["result"], "upToDate");
}

#[cfg(unix)]
#[test]
fn a_commit_that_changes_no_output_settles_after_one_run_of_the_hooks() {
    let fixture = cookiecutter(&[("{{cookiecutter.name}}/a", "1")]);
    let count = format!("echo >> '{}'", fixture.path("runs").display());
    fixture.script("t/hooks/post_gen_project.sh", &count);
    release(&fixture, &[]);
    init(&fixture, "--trust");
    release(&fixture, &[("NOTES", "")]);
    for _ in 0..2 {
        update(&fixture, "--trust").success();
        fixture.tpl("p", "status").success();
    }
    assert_eq!(fixture.read("runs"), "\n\n");
}

#[test]
fn an_update_by_copier_that_dropped_an_answer_leaves_nothing_to_do() {
    let fixture = copier("ci: GitHub\n", &[("f.jinja", "{{ ci }}")]);
    init(&fixture, "");
    release(&fixture, &[("copier.yml", "name: demo\n")]);
    fixture.replace(ANSWERS, "v1", "v2");
    fixture.replace(ANSWERS, "ci: GitHub\n", "");
    let head = fixture.commit("p");
    assert_eq!(fixture.json("p", "status")["answersChanged"], false);
    update(&fixture, "").success().says("v2 → v2");
    assert_eq!(fixture.git("p", "status --porcelain"), "");
    assert_eq!(fixture.git("p", "rev-parse HEAD"), head);
}

#[test]
fn each_copier_template_of_a_project_has_its_own_answers_file() {
    const SECOND: &str = "p/.copier-answers.u.yml";
    for is_adopted in [false, true] {
        let fixture = copier("", &[]);
        fixture.git("", "clone -q t u");
        init(&fixture, "");
        if is_adopted {
            fixture.change(SECOND, "_commit: v1\n_src_path: ../u\nname: demo\n");
            assert_eq!(fixture.json("p", "adopt")["edited"], serde_json::json!([]));
        } else {
            fixture.tpl("p", "init ../u --defaults").success();
        }
        release(&fixture, &[("from-t", "")]);
        fixture.change("u/from-u", "");
        fixture.git("u", "tag v2");
        fixture.up("p");
        assert!(fixture.exists("p/from-t") && fixture.exists("p/from-u"));
        assert_eq!(
            fixture.read(ANSWERS),
            "_commit: v2\n_src_path: ../t\nname: demo\n"
        );
        assert_eq!(
            fixture.read(SECOND),
            "_commit: v2\n_src_path: ../u\nname: demo\n"
        );
    }
}

#[test]
fn a_reformatted_or_deleted_answers_file_is_no_conflict() {
    let fixture = copier("", &[]);
    init(&fixture, "");
    fixture.replace(ANSWERS, "_commit: v1", "---\n_commit: 'v1'");
    fixture.commit("p");
    release(&fixture, &[]);
    fixture.up("p");
    assert!(fixture.read(ANSWERS).starts_with("_commit: v2\n"));
    fixture.git("p", "rm -q .copier-answers.yml");
    fixture.commit("p");
    release(&fixture, &[]);
    fixture.up("p");
    assert!(!fixture.exists(ANSWERS));
}

#[test]
fn adoption_finds_a_path_that_was_typed_at_the_top_and_warns_of_a_guess() {
    let fixture = copier("", &[]);
    fixture.change(
        "p/svc/a/.copier-answers.yml",
        "_commit: v1\n_src_path: ../t\n",
    );
    fixture.tpl("p/svc/a", "adopt --defaults").success();
    fixture
        .tpl("p", "adopt ../t --defaults")
        .success()
        .says("with no --ref");
}

#[test]
fn a_squashed_rendering_is_rebuilt_after_the_project_changed_a_random_value() {
    let fixture = copier("", &[("key.jinja", "{{ range(99999) | random }}\n")]);
    init(&fixture, "");
    release(&fixture, &[("new", "")]);
    fixture.up("p");
    fixture.git("p", "reset --soft HEAD~");
    fixture.change("p/key", "rotated\n");
    fixture.git("p", "update-ref -d refs/tpl/t");
    release(&fixture, &[("new", "2")]);
    fixture.up("p");
    assert_eq!(fixture.read("p/key"), "rotated\n");
}
