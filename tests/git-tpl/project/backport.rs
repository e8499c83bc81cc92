//! Sending a project's edits back to its template.

use serde_json::json;

use super::fixture::{Fixture, MANIFEST, readme};

const SOURCE: &str = "t/template/{% if name != \"x\" %}f g{% endif %}.jinja";

/// A project with a file `f g` rendered from this text.
fn with_source(source: &str) -> Fixture {
    let fixture = Fixture::unattached();
    fixture.change(SOURCE, source);
    fixture.init();
    fixture
}

/// Applies the patch to the template.
#[track_caller]
fn send(fixture: &Fixture, arguments: &str) {
    fixture
        .tpl("p", &format!("backport -o ../patch {arguments}"))
        .success();
    fixture.git("t", "am --keep-cr ../patch");
}

#[test]
fn edits_land_on_the_lines_that_they_came_from() {
    for (source, edited, patched) in [
        (
            "{% if false %}\nsame\n{% else %}\nsame\n{% endif %}\n",
            "\nnew\n\n",
            "{% if false %}\nsame\n{% else %}\nnew\n{% endif %}\n",
        ),
        (
            "{% if name -%}\nin\n{% endif -%}\nout\n",
            "in\nnew\nout\n",
            "{% if name -%}\nin\n{% endif -%}\nnew\nout\n",
        ),
        (
            "{% for x in [1, 2] -%}\n{{ x }}\n{% endfor %}",
            "top\n1\n2\nend\n",
            "top\n{% for x in [1, 2] -%}\n{{ x }}\n{% endfor %}end\n",
        ),
        (
            "a {{ name }} b {{ name | upper }}\n",
            "new\nA demo, B DEMO!\n",
            "new\nA {{ name }}, B {{ name | upper }}!\n",
        ),
        (
            "{% raw %}\n${{ a }}\n{% endraw %}{# c #}\n",
            "\n${{ b }}\n\n",
            "{% raw %}\n${{ b }}\n{% endraw %}{# c #}\n",
        ),
        (
            "{{ name }}\r\n\r\né\r\nend",
            "demo\r\nü\r\nend\r\n",
            "{{ name }}\r\nü\r\nend\r\n",
        ),
    ] {
        let fixture = with_source(source);
        fixture.write("p/f g", edited);
        send(&fixture, "--unsubstitute");
        assert_eq!(fixture.read(SOURCE), patched);
        assert_eq!(
            fixture.tpl("p", "show 'f g' --dirty").success().stdout,
            edited
        );
    }
}

#[test]
fn what_cannot_go_back_exactly_is_refused() {
    let fixture = with_source("# {{ name }}\n{% for x in [1] %}\nbody\n{% endfor %}\nplain\n");
    for (from, to, code) in [
        ("demo", "other", "substituted_region"),
        ("demo", "demo-2", "substituted_region"),
        ("body", "changed", "substituted_region"),
        ("plain", "{{ 1 }}", "round_trip"),
        ("plain", "\0", "binary"),
    ] {
        fixture.replace("p/f g", from, to);
        assert_eq!(
            fixture.code("p", "backport --unsubstitute"),
            format!("tpl::backport::{code}"),
            "{to}"
        );
        assert_eq!(
            fixture.json("p", "backport --exclude 'f*'")["result"],
            "nothingToBackport"
        );
        fixture.git("p", "checkout .");
    }
    fixture.replace("p/f g", "# demo", "## demo");
    fixture
        .tpl("p", "backport")
        .exits(1)
        .says("--unsubstitute sends it as `## {{ name }}`");
    assert_eq!(
        fixture.code("p", "backport nope"),
        "tpl::backport::unknown_path"
    );
    assert_eq!(
        fixture.code("p", "backport -p"),
        "tpl::backport::not_interactive"
    );
}

#[test]
fn hunks_can_be_chosen() {
    let fixture = Fixture::new();
    fixture.write("p/README.md", readme("mine", "fixed"));
    let plan = fixture.json("p", "backport --list-hunks");
    let [title, last] = [0, 1].map(|index| {
        plan["plan"][0]["hunks"][index]["spec"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    assert_eq!(
        fixture.code("p", &format!("backport --hunk {title}")),
        "tpl::backport::hunk_refused"
    );
    send(&fixture, &format!("--hunk {last}"));
    assert_eq!(
        fixture.read("t/template/README.md.jinja"),
        readme("{{ name }}", "fixed")
    );
    fixture.replace("p/README.md", "mine", "ours");
    assert_eq!(
        fixture.code("p", &format!("backport --hunk {last}")),
        "tpl::backport::unknown_hunk"
    );
}

#[test]
fn new_files_go_only_when_named_and_deletions_never() {
    let fixture = Fixture::unattached();
    fixture.change("t/template/{{ name }}/lib.py", "");
    fixture.init();
    // A rendering that is not merged yet is not the project's to undo.
    fixture.bump("v2");
    fixture.tpl("p", "update").success();
    fixture
        .write("p/demo/sub/new.py", "{{ kept }}\n")
        .git("p", "rm -q a.txt");
    let nothing = fixture.json("p", "backport");
    assert_eq!(
        (&nothing["result"], &nothing["skipped"][0]["path"]),
        (&json!("nothingToBackport"), &json!("a.txt"))
    );
    send(&fixture, "demo/sub/new.py");
    assert_eq!(
        fixture.read("t/template/{{ name }}/sub/new.py"),
        "{{ kept }}\n"
    );
}

#[test]
fn a_secret_never_reaches_the_patch() {
    let fixture = Fixture::unattached();
    fixture.write(
        "t/template.toml",
        format!("{MANIFEST}[questions.token]\ntype = 'string'\nsecret = true\n"),
    );
    fixture.change("t/template/f.jinja", "{{ token }}\nplain\n");
    fixture
        .tpl("p", "init ../t --defaults --answer token=hunter2")
        .success();
    fixture.write("p/f", "hunter2\nalso hunter2\n");
    assert!(
        !fixture
            .tpl("p", "--json backport --list-hunks --answer token=hunter2")
            .success()
            .stdout
            .contains("hunter2")
    );
    assert_eq!(
        fixture.code("p", "backport --answer token=hunter2"),
        "tpl::backport::secret"
    );
}

#[cfg(unix)]
#[test]
fn a_patch_names_the_files_as_the_template_has_committed_them() {
    let fixture = Fixture::empty();
    fixture
        .write("t/copier.yml", "_subdirectory: root\n")
        .write("t/.gitattributes", "*.bat eol=crlf\n")
        .write("t/root/run.bat", "1\n")
        .write("t/shared/a", "1\n")
        .write("t/b", "1\n");
    for name in ["shared", "b"] {
        std::os::unix::fs::symlink(format!("../{name}"), fixture.path(format!("t/root/{name}")))
            .unwrap();
    }
    fixture.commit("t");
    fixture.tpl("", "init t p --init").success();
    for path in ["shared/a", "shared/new", "b"] {
        fixture.write(format!("p/{path}"), "2\n");
    }
    fixture.write("p/run.bat", "2\r\n");
    send(&fixture, "shared/a shared/new b run.bat");
    for path in ["shared/a", "shared/new", "b", "root/run.bat"] {
        assert_eq!(fixture.git("t", &format!("show HEAD:{path}")), "2");
    }
    for path in [".git/config", ".config/git.tpl.toml"] {
        assert_eq!(
            fixture.code("p", &format!("backport {path}")),
            "tpl::backport::unknown_path"
        );
    }
}
