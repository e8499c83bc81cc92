use super::*;

const GATED: &str = "[questions.on]\ntype = 'boolean'\n[questions.kind]\ntype = 'string'\n[questions.port]\ntype = 'integer'\nwhen = '{{ on }}'\n";

/// The kinds of finding for these files, each as `severity kind`.
fn findings(manifest: &str, files: &[(&str, &str)]) -> String {
    let sandbox = template(&format!("{manifest}\n{GATED}"), "");
    for (path, content) in files {
        sandbox.write(format!("t/{path}"), content);
    }
    let ran = sandbox.tpl("t", "lint --json");
    let (severities, codes) = (
        strings(&ran.json()["diagnostics"], "severity"),
        strings(&ran.json()["diagnostics"], "code"),
    );
    ran.exits(severities.contains(&"error".into()).into());
    let found = severities
        .iter()
        .zip(codes)
        .map(|(severity, code)| code.replace("tpl::lint::", &format!("{severity} ")));
    found.collect::<Vec<_>>().join(", ")
}

#[test]
fn bodies() {
    for (body, expected) in [
        ("{% if %}", "error syntax"),
        ("{{ kidn }}{{ kidn }}", "error undeclared"),
        ("{{ template.nmae }}", "error undeclared"),
        (
            "{% for x in [1] %}{{ x }}{{ loop.index }}{% endfor %}{{ y | default(1) }}{% if z is defined %}{{ z }}{% endif %}",
            "",
        ),
        ("{{ kind | uper }}", "error unknown_filter"),
        ("{{ kind is strnig }}", "error unknown_filter"),
        ("{% include 'nope.jinja' %}", "error missing_partial"),
        ("{% include 'nope.jinja' ignore missing %}", ""),
        ("${{ kind }}", "warning foreign_expression"),
        ("${{ '{{' }} {% raw %}${{ x }}{% endraw %}", ""),
        ("{% for kind in [1] %}{% endfor %}", "warning shadowed_name"),
        (
            "{% set kind = kind | lower %}{% macro m(on) %}{% endmacro %}",
            "",
        ),
        ("{{ port }}", "warning unguarded_gate"),
        (
            "{% if on %}{% else %}{{ port }}{% endif %}",
            "warning unguarded_gate",
        ),
        (
            "{% if on or kind %}{{ port }}{% endif %}",
            "warning unguarded_gate",
        ),
        (
            "{% if kind and on %}{{ port }}{% endif %}{{ port if on }}{% if not on %}{% else %}{{ port }}{% endif %}",
            "",
        ),
    ] {
        assert_eq!(
            findings("", &[("template/a.jinja", body)]),
            expected,
            "{body}"
        );
    }
    assert_eq!(
        findings("strict = false", &[("template/a.jinja", "{{ typo }}")]),
        "warning undeclared"
    );
    assert_eq!(
        findings(
            "",
            &[("template/{% if on %}web{% endif %}/a.jinja", "{{ port }}")]
        ),
        ""
    );
}

#[test]
fn a_partial_sees_the_names_of_the_file_that_includes_it() {
    let body = (
        "template/a.jinja",
        "{% for row in [1] %}{% include 'p.jinja' %}{% endfor %}",
    );
    assert_eq!(findings("", &[body, ("p.jinja", "{{ row }}")]), "");
    assert_eq!(
        findings("", &[body, ("p.jinja", "{{ rwo }}")]),
        "error undeclared"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn paths() {
    for (names, expected) in [
        (
            &["{% if onn %}ci{% endif %}/x", "{% if onn %}ci{% endif %}/y"][..],
            "error undeclared",
        ),
        (&["{{ kidn }}/x"], "error undeclared"),
        (&["{% if on %}ci{% endif %}.yml"], "error degenerate_path"),
        (
            &[
                "{% if on %}ci.yml{% endif %}.jinja",
                "{% if on %}x{% else %}y{% endif %}.yml",
                "Dockerfile{% if on %}.dev{% endif %}",
            ],
            "",
        ),
        (
            &["{% if on %}x{% endif %}", "{% if kind %}x{% endif %}"],
            "error collision",
        ),
        (
            &["{% if on %}x{% endif %}", "{% if not on %}x{% endif %}"],
            "",
        ),
        (
            &[
                "{% if kind == 'a' %}x{% endif %}/f",
                "{% if kind == 'b' %}x{% endif %}/f",
            ],
            "",
        ),
        (&["readme.md", "README.md.jinja"], "warning case_collision"),
        (&["Docs/a", "docs/b", "docs/c"], "warning case_collision"),
        (&["con.txt"], "warning reserved_name"),
        (&["{{ '.GIT' }}/hooks/x"], "error reserved_name"),
        (&[".config/git.tpl.toml"], "error reserved_name"),
    ] {
        let paths: Vec<_> = names
            .iter()
            .map(|name| format!("template/{name}"))
            .collect();
        let files: Vec<_> = paths.iter().map(|path| (&**path, "")).collect();
        assert_eq!(findings("", &files), expected, "{names:?}");
    }
}

#[test]
fn declarations() {
    for (manifest, migration, expected) in [
        ("note_file = 'NOTE.md'", "", "error missing_note_file"),
        ("[computed]\nstrict = true", "", "warning absorbed_key"),
        ("computed.range = 1", "", "warning shadowed_builtin"),
        (
            "computed.x = '{{ kind | uper }}'",
            "",
            "error unknown_filter",
        ),
        ("data.d.source = 'absent.toml'", "", "error invalid_data"),
        (
            "[questions.q]\ntype = 'choice'\nchoices = ['a']\ndefault = 'b'",
            "",
            "warning invalid_default",
        ),
        (
            "",
            "[[moves]]\nfrom = 'a'\nto = 'a'",
            "error invalid_migration",
        ),
        (
            "",
            "message_file = 'absent.md'",
            "error missing_migration_file",
        ),
    ] {
        assert_eq!(
            findings(manifest, &[("migrations/1.toml", migration)]),
            expected,
            "{manifest}{migration}"
        );
    }
}

#[test]
fn a_code_outranks_warnings() {
    let sandbox = template(GATED, "{{ port }}");
    let gate = "tpl::lint::unguarded_gate";
    sandbox.tpl("t", "lint -q").success().says(gate);
    assert_eq!(
        sandbox.tpl("t", "lint --json -D warnings").exits(1).json()["denied"],
        1
    );
    assert_eq!(
        sandbox
            .tpl("t", &format!("lint --json -A {gate} -D warnings"))
            .success()
            .json()["warnings"],
        0
    );
    sandbox
        .tpl("t", &format!("lint -D {gate} -A warnings"))
        .exits(1);
    assert_eq!(
        codes(sandbox.tpl("t", "lint --json -D unguarded_gate")),
        "lint::unknown_code"
    );
    assert_eq!(
        codes(sandbox.tpl("t", "lint --json -D warnings -A warnings")),
        "lint::conflicting_level"
    );
}

#[test]
fn says_when_it_read_the_commit_and_the_working_tree_differs() {
    let sandbox = template("", "");
    sandbox.commit("t");
    assert!(
        !sandbox
            .tpl("t", "lint")
            .success()
            .stderr
            .contains("--dirty")
    );
    sandbox
        .write("t/template/a.jinja", "{% if %}")
        .tpl("t", "lint")
        .success()
        .says("--dirty");
    sandbox.tpl("t", "lint --dirty").exits(1);
}
