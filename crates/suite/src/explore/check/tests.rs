use super::*;

fn check(source_path: &str, path: &str, text: &str, source: Option<&str>) -> Option<Rule> {
    let checker = Checker::new(["name", "version", "project_slug"], true);
    let file = files::FileRef {
        path,
        mode: Mode::Regular,
        bytes: text.as_bytes(),
    };
    let output = Output {
        file,
        source_path,
        source,
    };
    checker.check(&output).map(|fault| fault.rule)
}

fn rendered(path: &str, text: &str) -> Option<Rule> {
    check(path, path, text, Some(""))
}

fn copied(path: &str, text: &str) -> Option<Rule> {
    check(path, path, text, None)
}

#[test]
fn finds_what_does_not_parse() {
    for (path, text) in [
        ("a.toml", "a = [1 2]"),
        ("a.TOML", "a = True"),
        ("a.toml", "a = 1\na = 2"),
        ("cliff.toml", "a = \"{{ b }}\"\nc = [1 2]"),
        ("a.json", "{\"a\": 1,}"),
        ("a.json", ""),
        ("a.json", "// note\n{\"a\": 1 \"b\": 2}"),
        ("package.json", "// note\n{}"),
        ("tsconfig.json", "{,}"),
        ("a.yml", "a:\n  b: ${{ c }}\n d: 2"),
        ("a.yml", "a: @scope/name"),
        ("a.xml", "<a>R&D</a>"),
        ("a.py", "if a:\npass"),
        ("a.py", "a = f'{{b}}' 1"),
    ] {
        assert_eq!(rendered(path, text), Some(Rule::Syntax), "{path}: {text}");
    }
    assert_eq!(
        rendered("a.yml", "a: 1\nb: [a]\na: 2"),
        Some(Rule::RepeatedKey)
    );
}

#[test]
fn dialects_and_other_tools_templates_raise_no_alarm() {
    for (path, text) in [
        ("a.json", "\u{feff}{\"a\": \"http://b\"}\r\n"),
        ("a.json", "{\n  // é \"\n  \"a\": \"\\\"//\", /* b */\n}"),
        ("tsconfig.base.json", "{\"a\": [1,],}"),
        (".vscode/settings.json", "{\"a\": 1,}"),
        ("a.json", "{\"port\": ${PORT}}"),
        ("a.toml", "version = @VERSION@"),
        (
            "mkdocs.yml",
            "a: !!python/name:b.c\nd: !ENV [E, f]\n---\na: a\n",
        ),
        (
            "a.yml",
            "a: &a {b: 1}\nc:\n  <<: *a\n  <<: *a\nd: [\n  1,\n]\n",
        ),
        (
            "chart/templates/a.yaml",
            "a:\n{{- if .Values.b }}\n  c: 1\n{{- end }}\n",
        ),
        ("meta.yaml", "{% set a = 1 %}\npackage:\n  name: {{ a }}\n"),
        ("a.xml", "<!DOCTYPE a SYSTEM 'a.dtd'><a>&nbsp;</a>"),
        ("a.py", "#!/usr/bin/python2\nprint 1"),
        ("tests/data/invalid.json", "{"),
    ] {
        assert_eq!(rendered(path, text), None, "{path}: {text}");
    }
}

#[test]
fn finds_a_file_that_lacks_its_suffix() {
    for (path, text) in [
        ("README.md", "# {{ name }}"),
        ("a.txt", "{% for part in name %}{{ part }}{% endfor %}"),
        ("a.txt", "{% if not version %}x{% endif %}"),
        ("index.html", "<h1>{{ project_slug | title }}</h1>"),
    ] {
        assert_eq!(copied(path, text), Some(Rule::Leftover), "{path}: {text}");
    }
    let inside = check(
        "{% if a %}b.jinja{% endif %}",
        "b.jinja",
        "{{ name }}",
        None,
    );
    assert_eq!(inside, Some(Rule::MisplacedSuffix));
    let nested = check(
        "a.jinja",
        "a",
        "v{{ project_slug }}",
        Some("{{ 'v{{ project_slug }}' }}"),
    );
    assert_eq!(nested, Some(Rule::Unrendered));
}

#[test]
fn other_tools_braces_are_no_leftovers() {
    for (path, text) in [
        ("ci.yml", "a: ${{ name }}"),
        (
            "ci.yml",
            "a: pattern={{version}}\nb: pattern={{major}}.{{minor}}",
        ),
        ("a.md", "docker inspect -f '{{ .name }}'"),
        ("App.vue", "<p>{{ name }}</p>"),
        ("a.html", "{{ project_slug }} {{ user }}"),
        ("app/email-templates/a.txt", "{{ project_slug }}"),
        ("a.conf.j2", "{{ project_slug }}"),
    ] {
        assert_eq!(copied(path, text), None, "{path}: {text}");
    }
}

#[test]
fn finds_the_stump_of_a_name_but_not_a_dotfile() {
    let stump = |source, path| check(source, path, "", Some("")) == Some(Rule::Stump);
    assert!(stump("t/{% if a %}b{% endif %}.yml.jinja", ".yml"));
    assert!(stump("t/{{ a }}.d/b", ".d/b"));
    assert!(!stump("t/{% if a %}.yml{% endif %}.jinja", ".yml"));
    assert!(!stump("t/{% if a %}test{% endif %}.env", ".env"));
    assert!(!stump("t/{{ answers_file }}.jinja", ".answers.yml"));
}
