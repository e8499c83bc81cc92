//! Nothing of the user's is lost: not to a merge, an abort or an interruption.

use super::fixture::{CONFIG, Fixture, MANIFEST, readme};

#[test]
fn a_file_in_the_way_is_named_and_nothing_is_written() {
    for (theirs, ours) in [
        (".env", ".env"),
        ("loose", "loose"),
        ("loose/x", "loose"),
        ("loose", "loose/x"),
    ] {
        let fixture = Fixture::unattached();
        fixture.change(&format!("t/template/{theirs}"), "template\n");
        fixture.change("p/.gitignore", ".env\n");
        fixture.write(format!("p/{ours}"), "mine\n");
        fixture
            .tpl("p", "init ../t --defaults")
            .exits(1)
            .says(&format!("overwritten: `{ours}`"));
        assert_eq!(fixture.read(format!("p/{ours}")), "mine\n");
        assert!(!fixture.exists(CONFIG) && !fixture.exists("p/README.md"));
        assert_eq!(fixture.git("p", "for-each-ref refs/tpl"), "");
    }
}

#[test]
fn a_merge_refuses_only_the_uncommitted_work_that_it_would_touch() {
    let fixture = Fixture::new();
    fixture.bump("v2");
    fixture.tpl("p", "update --answer name=other").success();
    fixture.write("p/README.md", "mine\n");
    assert_eq!(fixture.code("p", "merge"), "tpl::git::dirty_worktree");
    assert_eq!(fixture.read("p/README.md"), "mine\n");
    fixture
        .write("p/README.md", readme("demo", "v1"))
        .write("p/own", "edited\n")
        .git("p", "add .");
    assert_eq!(fixture.code("p", "merge"), "tpl::git::dirty_index");
    fixture.git("p", "reset -q own");
    fixture.tpl("p", "merge").success();
    assert_eq!(fixture.git("p", "status --porcelain"), "M own");
    assert_eq!(fixture.read("p/README.md"), readme("other", "v2"));
}

#[test]
fn a_conflict_exits_1_and_the_answers_survive_any_abort() {
    for abort in ["tpl merge --abort", "merge --abort"] {
        let fixture = Fixture::new();
        fixture.change("p/README.md", &readme("mine", "v1"));
        fixture.replace(
            CONFIG,
            "name = \"demo\"",
            "# why\nname = \"demo\" # because",
        );
        let merge = fixture
            .tpl("p", "--json update --merge --answer name=other")
            .exits(1)
            .says("git commit")
            .json();
        assert_eq!(
            (&merge["ok"], &merge["merge"]["conflicts"][0]),
            (&false.into(), &"README.md".into())
        );
        assert!(
            fixture
                .read("p/README.md")
                .starts_with("<<<<<<< HEAD\n# mine\n=======\n# other\n>>>>>>> refs/tpl/t\n")
        );
        fixture.tpl("p", "status").exits(2).says("unfinished");
        fixture.git("p", abort);
        fixture.tpl("p", "update --merge").exits(1);
        fixture.change("p/README.md", &readme("both", "v1"));
        assert!(
            fixture
                .git("p", "show HEAD:.config/git.tpl.toml")
                .contains("# why\nname = \"other\" # because")
        );
        fixture.tpl("p", "status").success();
    }
}

#[test]
fn an_aborted_init_resumes_with_its_answers() {
    let fixture = Fixture::unattached();
    fixture.change("p/a.txt", "mine\n");
    fixture
        .tpl("p", "init ../t --defaults --answer name=kept")
        .exits(1);
    fixture.git("p", "merge --abort");
    fixture.tpl("p", "status").exits(1).says("kept its answers");
    fixture.tpl("p", "init ../t --defaults").exits(1);
    assert_eq!(fixture.read("p/README.md"), readme("kept", "v1"));
}

/// A smudge filter or a hook kills `git tpl`, and the Git between them, at an exact point.
#[cfg(target_os = "linux")]
#[test]
fn a_killed_command_can_be_run_again() {
    let kill = "test -e ../armed || exec cat; rm ../armed; p=$PPID; victims=\n\
        while test \"$(cat /proc/$p/comm)\" != git-tpl; do victims=\"$p $victims\"; p=$(cut -d' ' -f4 /proc/$p/stat); done\n\
        kill -9 $p $victims";
    for point in ["smudge", "hooks/pre-merge-commit"] {
        let fixture = Fixture::unattached();
        fixture.script(
            &format!("p/.git/{point}"),
            &kill.replace(
                "exec cat",
                if point == "smudge" {
                    "exec cat"
                } else {
                    "exit 0"
                },
            ),
        );
        if point == "smudge" {
            fixture
                .write("p/.git/info/attributes", "a.txt filter=kill\n")
                .git("p", "config filter.kill.smudge .git/smudge");
        }
        for (command, version) in [
            ("init ../t --defaults --answer name=kept", "v1"),
            ("update --merge", "v2"),
        ] {
            fixture
                .write("t/template/a.txt", version)
                .write("armed", "");
            fixture.bump(version);
            assert_eq!(fixture.tpl("p", command).code, None);
            if fixture.exists("p/.git/index.lock") {
                fixture.tpl("p", command).exits(1).says("index.lock");
                std::fs::remove_file(fixture.path("p/.git/index.lock")).unwrap();
            }
            fixture.tpl("p", command).success();
            assert_eq!(fixture.read("p/README.md"), readme("kept", version));
            assert_eq!(fixture.git("p", "status --porcelain"), "");
        }
    }
}

#[test]
fn a_secret_is_not_recorded_and_never_falls_back_to_its_default() {
    let fixture = Fixture::unattached();
    fixture.write(
        "t/template.toml",
        format!("{MANIFEST}[questions.token]\ntype = 'string'\ndefault = '{{{{ name }}}}'\nsecret = true\n"),
    );
    fixture.change("t/template/token.jinja", "{{ token }}\n");
    let said = fixture
        .tpl("p", "--json init ../t --defaults --answer token=hunter2")
        .success();
    let public = [
        said.stdout,
        fixture.read(CONFIG),
        fixture.git("p", "log --all --format=%B"),
    ]
    .concat();
    assert!(!public.contains("hunter2"));
    // The digest is that of the other answer alone.
    assert!(public.contains("sha256:74347ce7fa22"));
    fixture.up("p");
    fixture.bump("v2");
    fixture.tpl("p", "status").exits(2);
    for command in ["update --defaults", "update"] {
        assert_eq!(fixture.code("p", command), "tpl::ops::secret_needed");
    }
    fixture.clone_to("c", "--depth=1");
    for (folder, token) in [("p", "hunter2"), ("c", "rotated")] {
        fixture
            .tpl(
                folder,
                &format!("update --merge --defaults --answer token={token}"),
            )
            .success();
        assert_eq!(
            fixture.read(format!("{folder}/token")),
            format!("{token}\n")
        );
    }
}

#[test]
fn a_template_cannot_replace_the_attachment() {
    let fixture = Fixture::unattached();
    fixture.change("t/template/.config/git.tpl.toml", "");
    assert_eq!(
        fixture.code("p", "init ../t --defaults"),
        "tpl::render::collision"
    );
    assert!(!fixture.exists("p/.config"));
}

#[test]
fn an_attachment_that_a_rebase_dropped_comes_back_in_any_clone() {
    let fixture = Fixture::unattached();
    fixture.tpl("p", "init ../t --answer name=mine").success();
    fixture.git("p", "rebase --force-rebase HEAD~");
    fixture.clone_to("c", "");
    fixture
        .tpl("c", "status")
        .success()
        .says("a rebase dropped");
    assert!(!fixture.exists("c/.config"));
    fixture.bump("v2");
    fixture.up("c");
    assert_eq!(fixture.read("c/README.md"), readme("mine", "v2"));
}

#[test]
fn an_attachment_that_was_deleted_stays_so() {
    let fixture = Fixture::new();
    let merge = fixture.git("p", "rev-parse --short HEAD");
    fixture.git("p", "rm -r .config");
    fixture.commit("p");
    fixture
        .tpl("p", "update")
        .exits(1)
        .says(&format!("git checkout {merge} -- .config/git.tpl.toml"));
}

#[test]
fn an_edit_that_git_status_hides_is_refused_and_stays_hidden() {
    let fixture = Fixture::new();
    fixture.bump("v2");
    fixture.git("p", "update-index --skip-worktree README.md");
    fixture.write("p/README.md", "mine");
    assert_eq!(
        fixture.code("p", "update --merge"),
        "tpl::git::dirty_worktree"
    );
    assert_eq!(fixture.read("p/README.md"), "mine");
    assert_eq!(fixture.git("p", "status --porcelain"), "");
}

#[test]
fn a_file_that_gives_way_to_a_folder_is_named_as_git_names_it() {
    let fixture = Fixture::new();
    fixture.change("t/template/own/x", "");
    fixture.tpl("p", "update --merge").exits(1).says("own~HEAD");
    assert_eq!(fixture.read("p/own~HEAD"), "x\n");
    assert!(
        fixture
            .git("p", "status --porcelain")
            .contains("AU own~HEAD")
    );
}

#[test]
fn a_repository_that_was_half_made_is_finished() {
    let fixture = Fixture::unattached();
    fixture.write("p/new/.git/description", "");
    fixture.tpl("", "init t p/new --init --defaults").success();
    assert_eq!(fixture.git("p/new", "rev-parse --git-dir"), ".git");
}

#[test]
fn a_file_named_like_the_attachments_folder_is_not_replaced() {
    let fixture = Fixture::unattached();
    fixture.change("p/.config", "CONFIG_SMP=y\n");
    for command in ["init ../t", "adopt ../t"] {
        assert_eq!(
            fixture.code("p", &format!("{command} --defaults")),
            "tpl::git::in_the_way"
        );
    }
    assert_eq!(fixture.read("p/.config"), "CONFIG_SMP=y\n");
}
