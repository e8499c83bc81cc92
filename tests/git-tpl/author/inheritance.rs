//! `[extends]` and `[[compose]]`.

use super::*;

fn with_parent(extends: &str) -> Sandbox {
    let manifest = format!(
        "[extends]\n{extends}\n[questions.own]\ntype = 'boolean'\ndefault = true\n[questions.name]\ntype = 'string'\ndefault = 'child'"
    );
    let sandbox = template(&manifest, "{% include 'p.jinja' %} {{ loud }}");
    sandbox.write("t/p.jinja", "child of {% include 'parent:p.jinja' %}");
    sandbox.write("base/template.toml", format!("name = 'base'\nroot = 'files'\n{NAME}[questions.old]\ntype = 'integer'\ndefault = 1\n[computed]\nloud = '{{{{ name | upper }}}}'"));
    sandbox
        .write("base/p.jinja", "parent")
        .write("base/files/a.jinja", "overridden")
        .write("base/files/b", "")
        .write("base/files/c", "");
    sandbox.commit("base");
    sandbox.git("base", "tag v1");
    sandbox
}

#[test]
fn a_child_overrides_and_removes_its_parents_entries_and_files() {
    let sandbox = with_parent("source = '../base'\nrev = 'v1'\nremove = ['files/c']");
    assert_eq!(rendered(&sandbox, ""), "child of parent CHILD");
    assert!(sandbox.exists("out/b") && !sandbox.exists("out/c"));
    assert_eq!(
        strings(
            &sandbox.tpl("t", "questions --json").json()["questions"],
            "name"
        ),
        ["name", "old", "own"]
    );
    assert_eq!(
        sandbox.tpl("t", "context --defaults --json").json()["extends"]["questions"].to_string(),
        r#"{"old":0}"#
    );
    sandbox.tpl("t", "lint -D warnings").success();
}

#[test]
fn a_parent_has_to_be_pinned_complete_and_trusted() {
    for (extends, code) in [
        ("source = '../base'\nrev = 'main'", "extends::unpinned"),
        ("source = '../base'\nrev = ' '", "manifest::invalid_extends"),
        (
            "source = '../base'\nrev = 'v1'\nremove = ['c']",
            "extends::remove_missing",
        ),
        (
            "source = '../base'\nrev = 'v1'\n[computed]\nold = 1",
            "manifest::extends_kind_collision",
        ),
    ] {
        assert_eq!(codes(render(&with_parent(extends), "")), code);
    }
    let sandbox = with_parent("source = 'ADDRESS'\nrev = 'v1'");
    let address = format!("file://{}", sandbox.path("base").display());
    sandbox.write(
        "t/template.toml",
        sandbox.read("t/template.toml").replace("ADDRESS", &address),
    );
    assert_eq!(codes(render(&sandbox, "")), "extends::untrusted");
    assert_eq!(rendered(&sandbox, "--trust"), "child of parent CHILD");
}

#[test]
fn a_template_may_extend_its_own_earlier_version_but_not_itself() {
    let sandbox = template("", "old");
    sandbox.commit("t");
    sandbox.git("t", "tag v1");
    sandbox
        .write(
            "t/template.toml",
            "name = 't'\nextends = {source = '.', rev = 'v1'}",
        )
        .commit("t");
    assert_eq!(rendered(&sandbox, ""), "old");
    sandbox.git("t", "tag -f v1");
    assert_eq!(codes(render(&sandbox, "")), "extends::cycle");
}

#[test]
fn a_child_is_rendered_once_for_each_id() {
    let manifest = "[[compose]]\nsource = '../{{ name }}'\nref = 'main'\nfrom = 'ids'\n[questions.ids]\ntype = 'list'\ndefault = []\n[questions.version]\ntype = 'string'\ndefault = '2'\n";
    let sandbox = template(&format!("{manifest}{NAME}"), "");
    assert_eq!(render(&sandbox, "").success().json().get("composed"), None);
    let questions = "questions = {module_name.type = 'string', module_path.type = 'string', version.type = 'string'}";
    sandbox.write("demo/template.toml", format!("name = 'child'\n{questions}"));
    let commit = sandbox
        .write(
            "demo/template/{{ module_path }}/m.jinja",
            "{{ module_name }} {{ version }}",
        )
        .commit("demo");
    let two = r#"--answer 'ids=["x", "y-1"]'"#;
    assert_eq!(
        render(&sandbox, two).success().json()["composed"][0]["commit"],
        commit
    );
    assert_eq!(sandbox.read("out/modules/y-1/m"), "y-1 2");
    for ids in [r#"["X"]"#, r#"["x", "x"]"#, r#"["-x"]"#] {
        assert_eq!(
            codes(render(&sandbox, &format!("--answer 'ids={ids}'"))),
            "compose::invalid"
        );
    }
    sandbox.write("demo/template/shared", "").commit("demo");
    assert_eq!(codes(render(&sandbox, two)), "compose::collision");
    sandbox
        .write("demo/template/bad.jinja", "{{ typo }}")
        .commit("demo");
    assert_eq!(
        codes(render(&sandbox, two)),
        "compose::child_failed render::content eval::expression"
    );
}
