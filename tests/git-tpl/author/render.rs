use super::*;

fn paths(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    strings(&render(sandbox, flags).success().json()["files"], "path")
}

#[test]
fn reads_the_commit_unless_dirty() {
    let sandbox = template("", "one");
    sandbox.write("t/other/a", "other").commit("t");
    sandbox.git("t", "tag v1");
    sandbox.write("t/template/a.jinja", "two").commit("t");
    sandbox
        .write("t/template/a.jinja", "three")
        .write("t/template/new", "");
    sandbox
        .write("t/.gitignore", "*.log")
        .write("t/template/x.log", "");
    assert_eq!(rendered(&sandbox, ""), "two");
    assert_eq!(rendered(&sandbox, "--ref v1"), "one");
    assert_eq!(rendered(&sandbox, "--root other"), "other");
    assert_eq!(rendered(&sandbox, "--dirty"), "three");
    assert_eq!(paths(&sandbox, "--dirty"), ["a", "new"]);
    assert_eq!(
        render(&sandbox, "--dirty").json()["skippedByGitignore"][0],
        "template/x.log"
    );
    assert_eq!(codes(render(&sandbox, "--ref v2")), "git::no_such_revision");
    assert_eq!(
        codes(render(&sandbox, "--ref=--all")),
        "git::no_such_revision"
    );
    render(&sandbox, "--ref v1 --dirty").exits(2);
}

#[test]
fn a_template_can_be_a_subfolder_of_any_kind_of_repository() {
    for format in ["", "--object-format=sha256", "--ref-format=reftable"] {
        let sandbox = Sandbox::new();
        if Ran::of(
            sandbox
                .command("", "git")
                .args(["init", "mono"])
                .args(format.split_terminator(' ')),
        )
        .code
            != Some(0)
        {
            continue; // This Git is too old for that format.
        }
        sandbox
            .write("mono/é t/template.toml", "name = 't'")
            .write("mono/é t/template/a", "committed")
            .commit("mono");
        sandbox.write("mono/é t/template/a", "edited");
        for (flag, expected) in [("", "committed"), ("--dirty", "edited")] {
            sandbox
                .tpl("", &format!("render 'mono/é t' -o out --force {flag}"))
                .success();
            assert_eq!(sandbox.read("out/a"), expected);
        }
    }
}

#[test]
fn a_clean_autocrlf_clone_renders_like_its_commit() {
    let sandbox = template("", "{{ 1 }}\n2\n");
    sandbox.write("t/template/run.bat", "x\r\n").commit("t");
    sandbox.git("", "clone -q -c core.autocrlf=true t clone");
    assert_eq!(sandbox.read("clone/template/a.jinja"), "{{ 1 }}\r\n2\r\n");
    for flag in ["", "--dirty"] {
        sandbox
            .tpl("", &format!("render clone -o out --force {flag}"))
            .success();
        assert_eq!(
            [sandbox.read("out/a"), sandbox.read("out/run.bat")],
            ["1\n2\n", "x\r\n"]
        );
    }
}

#[test]
fn paths_are_rendered_part_by_part() {
    let sandbox = template(&format!("{NAME}[computed]\nno = false\ndeep = 'x/./y'"), "");
    for name in [
        "{% if no %}site{% endif %}/{{ broken( }}",
        "{% if no %}pkg{% else %}.{% endif %}/b",
        " {{ deep }} /{{ name }}.jinja.jinja",
    ] {
        sandbox.write(format!("t/template/{name}"), "");
    }
    assert_eq!(paths(&sandbox, ""), ["a", "b", "x/y/demo.jinja"]);
}

#[test]
fn no_path_leaves_the_project_or_enters_git() {
    let sandbox = template(NAME, "");
    sandbox.write("t/template/{{ name }}/hooks", "");
    for name in ["..", "x/../..", ".git", ".GiT", "x/.git.", r"x\y"] {
        assert_eq!(
            codes(render(&sandbox, &format!("--answer 'name={name}'"))),
            "render::escapes_tree",
            "{name}"
        );
    }
    assert_eq!(
        codes(render(&sandbox, "--answer name=a")),
        "render::collision"
    );
    let left: Vec<_> = sandbox.path("").read_dir().unwrap().collect();
    assert_eq!(left.len(), ["home", "t", "tmp"].len(), "{left:?}");
}

#[test]
#[cfg(unix)]
fn links_modes_and_binaries_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = template("", "");
    sandbox
        .write("t/template/b.jinja", "\0{{ 1 }}")
        .write("t/template/run", "{{ 1 }}");
    std::fs::set_permissions(
        sandbox.path("t/template/run"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    symlink("{{ 1 }}", sandbox.path("t/template/link.jinja")).unwrap();
    sandbox.commit("t");
    for flag in ["", "--dirty"] {
        let files = &render(&sandbox, flag).success().json()["files"];
        assert_eq!(
            strings(files, "mode"),
            ["100644", "100644", "120000", "100755"]
        );
        assert_eq!(
            [sandbox.read("out/b"), sandbox.read("out/run")],
            ["\0{{ 1 }}", "{{ 1 }}"]
        );
        assert_eq!(
            sandbox.path("out/link").read_link().unwrap().to_str(),
            Some("{{ 1 }}")
        );
        assert_ne!(
            sandbox
                .path("out/run")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o100,
            0
        );
    }
    symlink("out", sandbox.path("link")).unwrap();
    sandbox
        .tpl("", "render t -o link/ --force")
        .exits(1)
        .says("is a file or a link");
}

#[test]
fn force_never_deletes_a_repository_or_the_template() {
    let sandbox = template("", "new");
    sandbox
        .write("t/macros/m.jinja", "")
        .write("t/tests/case.toml", "");
    sandbox
        .write("work/deep/project/own", "")
        .commit("work/deep/project");
    sandbox.git("", "init -q --bare store/bare");
    for folder in [
        "t",
        ".",
        "t/template",
        "t/macros",
        "t/tests",
        "absent/../t",
        "work",
        "work/deep/project/.git/hooks",
        "store",
    ] {
        for flag in ["--force", ""] {
            let ran = sandbox
                .tpl("", &format!("render t -o {folder} {flag}"))
                .exits(1);
            assert!(!ran.stderr.contains("--force"), "{folder}: {}", ran.stderr);
        }
    }
    assert!(sandbox.exists("t/template/a.jinja") && sandbox.exists("work/deep/project/.git/HEAD"));

    sandbox
        .write("t/out/old", "")
        .tpl("t", "render . -o out")
        .exits(1)
        .says("--force");
    sandbox.tpl("t", "render . -o out --force").success();
    assert_eq!(
        (sandbox.read("t/out/a"), sandbox.exists("t/out/old")),
        ("new".into(), false)
    );
    sandbox
        .write("t/template/a.jinja", "{{ 1 + }}")
        .tpl("t", "render . -o out --force")
        .exits(1);
    assert_eq!(sandbox.read("t/out/a"), "new");
}

#[test]
fn an_error_has_its_file_line_excerpt_and_remedy() {
    let sandbox = template(
        NAME,
        &format!(
            "{}x = {{{{ nmae }}}}\n{}",
            "line\n".repeat(200),
            "line\n".repeat(9)
        ),
    );
    insta::assert_snapshot!(sandbox.tpl("", "render t -o out --defaults").exits(1).stderr, @r"
    error[tpl::render::content]: cannot render `template/a.jinja`
       --> template/a.jinja:201:8
        |
    201 | x = {{ nmae }}
        |        ^^^^
        |
        = cause: the template never declares `nmae`
        = help: did you mean `name`? Otherwise declare it, or guard it with `is defined` or `| default(…)`
                if you cannot edit the template, --lenient on `render`, `init` and `update` makes this a warning
    ");
    sandbox.write("t/template/a.jinja", b"{{ name }}\ncaf\xe9");
    assert_eq!(render(&sandbox, "").exits(1).json()["error"]["line"], 2);
}

#[test]
fn an_undeclared_name_is_an_error_unless_the_author_or_the_user_says_otherwise() {
    let skipped = "[questions.skipped]\ntype = 'string'\nwhen = '{{ false }}'";
    let sandbox = template(skipped, "{{ skipped }}{{ typo }}|");
    assert_eq!(
        codes(render(&sandbox, "")),
        "render::content eval::expression"
    );
    render(&sandbox, "--lenient")
        .success()
        .says("never declares `typo`");
    assert_eq!(
        rendered(
            &template(&format!("strict = false\n{skipped}"), "{{ typo }}|"),
            ""
        ),
        "|"
    );
    assert_eq!(
        rendered(
            &template(skipped, "{{ skipped }}{{ 'no' if not skipped }}"),
            ""
        ),
        "no"
    );
    render(
        &template(&format!("strict = true\n{skipped}"), "{{ skipped }}"),
        "",
    )
    .exits(1);
    for typo in ["template.nmae", "template['nmae']", r#"data['a"b']"#] {
        let body = format!("{{{{ {typo} }}}}");
        let failure = render(&template("", &body), "");
        assert_eq!(codes(failure), "render::content eval::expression");
        let guarded = format!("{{{{ {typo} | default('none') }}}}");
        assert_eq!(rendered(&template("", &guarded), ""), "none");
    }

    sandbox
        .write("t/template/a.jinja", "")
        .write("t/template/{% if typo %}ci{% endif %}/x", "");
    assert_eq!(codes(render(&sandbox, "")), "render::path eval::expression");
    for command in ["lint", "test"] {
        sandbox.tpl("t", &format!("{command} --lenient")).exits(2);
    }
}

#[test]
fn has_the_jinja_that_authors_expect() {
    for (body, expected) in [
        (
            "{{ {'b': [1, true], 'a': 'é'} | tojson }}",
            r#"{"a": "é", "b": [1, true]}"#,
        ),
        (
            "{% for n in range(9) %}{% if n == 1 %}{% continue %}{% elif n > 2 %}{% break %}{% endif %}{{ n }}{% endfor %}",
            "02",
        ),
        (
            "{{ 'a-b'.replace('-', '_').upper() }} {{ 'a.b.c'.rsplit('.', 1)[0] }} {{ 'v1'.removeprefix('v').zfill(2) }}",
            "A_B a.b 01",
        ),
        (
            "{{ 'My HTTP thing' | snake_case }} {{ 'my_thing' | camel_case }} {{ 'a b' | urlencode }}",
            "my_http_thing myThing a%20b",
        ),
        (
            "{{ 'aa bb cc' | wordwrap(5) }} {{ 'a1' | regex_replace('[0-9]', '') }}",
            "aa bb\ncc a",
        ),
    ] {
        assert_eq!(rendered(&template("", body), ""), expected);
    }
}

#[test]
fn a_submodule_is_left_out_and_named_whichever_version_is_read() {
    let sandbox = template("", "");
    sandbox
        .write("t/template/sub/file", "")
        .commit("t/template/sub");
    sandbox.commit("t");
    for flag in ["", "--dirty"] {
        render(&sandbox, flag).says("the submodule `template/sub` is not rendered");
        assert_eq!(paths(&sandbox, flag), ["a"]);
    }
}

#[test]
fn completions_and_the_manual_cover_the_subcommands() {
    let sandbox = Sandbox::new();
    for arguments in [
        "completion bash",
        "completion zsh",
        "completion fish",
        "man",
    ] {
        assert!(
            sandbox
                .tpl("", arguments)
                .success()
                .stdout
                .contains("questions")
        );
    }
    sandbox.tpl("", "man -o pages").success();
    assert!(
        sandbox
            .read("pages/git-tpl-render.1")
            .contains(r"\-\-lenient")
    );
}

#[test]
fn many_files_that_share_nothing_render_and_fail_like_a_few() {
    let sandbox = template("", "");
    for number in 0..200 {
        sandbox.write(
            format!("t/template/{number}.jinja"),
            format!("{{{{ [{number}, 'x'] }}}}\n"),
        );
    }
    assert_eq!(
        render(&sandbox, "").success().json()["files"][0]["bytes"],
        9
    );
    assert_eq!(sandbox.read("out/77"), "[77, \"x\"]\n");
    let error = &render(sandbox.write("t/template/77.jinja", "\n{{ typo }}"), "")
        .exits(1)
        .json()["error"];
    assert_eq!(
        (&error["file"], &error["line"]),
        (&"template/77.jinja".into(), &2.into())
    );
}

#[test]
fn jumps_leave_blocks_and_conditions_keep_their_brackets() {
    let body = "{% for a in [1, 2, 3, 4] %}{% with b = a %}{% if b == 1 %}{% continue %}{% endif %}{{ b }}\
        {% filter upper %}x{% if b == 3 %}{% break %}{% endif %}{% endfilter %}.{% endwith %}{% endfor %} \
        {% if (0 if namespace else 1) %}no{% else %}yes{% endif %}";
    assert_eq!(
        rendered(&template("computed.namespace = 1", body), ""),
        "2X.3 yes"
    );
}

#[test]
fn string_methods_are_pythons() {
    let body = "{{ 'demo_pkg'.title() }} {{ '{:>3}'.format('é') }} {{ 'ab'.startswith(('x', 'a')) }} {{ 'a b'.split() }}";
    assert_eq!(
        rendered(&template("", body), ""),
        r#"Demo_Pkg   é True ["a", "b"]"#
    );
}
