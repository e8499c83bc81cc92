//! Case files, their expectations, and the reports.

use super::{column, failures, template, with_case};
use crate::support::Ran;

#[test]
fn absent_cannot_pass_by_the_spelling_of_a_path() {
    let spellings = [
        "src",
        "src/",
        "./README.md",
        "/src/a.txt",
        "*.md",
        "**/a.txt",
        "readme.md",
        r"src\a.txt",
    ];
    for spelling in spellings {
        let ran = with_case(&format!("expect.absent = ['{spelling}']")).tpl("t", "test --json");
        assert_eq!(failures(&ran.exits(1)), ["unexpectedFile"], "{spelling}");
    }
    let text = "[expect]\nfiles = ['src', './README.md', '*.txt']\nabsent = ['docs', 'readme.md']";
    with_case(text).tpl("t", "test").success();
}

#[test]
fn each_unmet_expectation_has_its_kind() {
    let sandbox = with_case(
        "[expect]\nfiles = ['REDME.md']\n\
         contains = { 'README.md' = ['demo', 'other'], gone = 'x', image = 'x' }\n\
         lacks = { src = 'b', gone = 'x', image = 'x' }",
    );
    sandbox.write("t/template/image", b"\xff\x00");
    let ran = sandbox.tpl("t", "test --json").exits(1);
    let expected = "missingFile containsMissing containsMissingFile containsNotUtf8 \
                    lacksMissingFile lacksNotUtf8 lacksPresent";
    assert_eq!(failures(&ran).join(" "), expected);
    assert_eq!(
        ran.json()["cases"][0]["failures"][0]["closest"],
        "README.md"
    );
    assert_eq!(ran.json()["ok"], true);
    sandbox.tpl("t", "test").says("tests/c.toml:3");
}

#[test]
fn an_expected_error_has_to_happen_with_its_code() {
    let run = |name, code| {
        let text = format!("answers.name = '{name}'\nexpect.error = 'tpl::eval::{code}'");
        failures(&with_case(&text).tpl("t", "test --json"))
    };
    assert_eq!(run("BAD", "pattern_mismatch"), [] as [&str; 0]);
    assert_eq!(run("BAD", "wrong_type"), ["wrongError"]);
    assert_eq!(run("good", "pattern_mismatch"), ["expectedError"]);
}

#[test]
fn a_case_with_no_expectation_asserts_that_it_renders_and_the_error_has_its_line() {
    let sandbox = with_case("answers.docs = true");
    sandbox.write(
        "t/template/b.jinja",
        "one\n{% if docs %}{{ nmae }}{% endif %}\n",
    );
    sandbox
        .tpl("t", "test")
        .exits(1)
        .says("template/b.jinja:2")
        .says("did you mean `name`?");
    with_case("[answers]\ndcos = true")
        .tpl("t", "test")
        .exits(1)
        .says("tests/c.toml:2");
}

#[test]
fn a_malformed_case_is_refused_with_its_place_but_blocks_no_other() {
    for (text, code) in [
        ("[expect", "case_parse"),
        ("[expect]\nfile = []", "case_shape"),
        ("commands.rendered = { rn = [] }", "case_shape"),
        ("commands.rendered = 'true'", "case_shape"),
        ("commands.timeout = 0", "case_shape"),
        ("expect.absent = ['../a']", "case_shape"),
        ("expect.absent = ['*.{md']", "case_shape"),
        ("expect.error = 'oops'", "case_shape"),
        ("snapshot = true\nexpect.error = 'a::b::c'", "case_shape"),
        ("expect.migrations = []", "case_shape"),
        (
            "[migration]\nfrom = 'v1'\nfiles = { '.GIT/x' = '' }",
            "case_shape",
        ),
        (
            "[migration]\nfrom = 'v1'\nfiles = { 'a/b' = '' }\nabsent = ['a']",
            "case_shape",
        ),
    ] {
        let sandbox = with_case(text);
        let error = &sandbox.tpl("t", "test --json").exits(1).json()["error"];
        assert_eq!(error["code"], format!("tpl::testing::{code}"), "{text}");
        assert!(
            error["file"] == "tests/c.toml" && error["line"].is_u64(),
            "{error}"
        );
        sandbox
            .write("t/tests/other.toml", "")
            .tpl("t", "test other")
            .success();
    }
}

#[test]
fn cases_may_be_toml_json_or_yaml_as_windows_saves_them() {
    let sandbox = template();
    sandbox
        .write(
            "t/tests/a é.TOML",
            "\u{feff}[expect.contains]\r\n'src/a.txt' = '''\r\na\r\nb'''\r\n",
        )
        .write(
            "t/tests/b.json",
            "\u{feff}{\"answers\": {\"docs\": true},\r\n\"git\": true}",
        )
        .write(
            "t/tests/c.yml",
            "answers:\r\n  name: no\r\nexpect:\r\n  contains: {README.md: '# no'}\r\n",
        )
        .write("t/tests/d.yaml", "")
        .write("t/tests/notes.md", "");
    let report = sandbox.tpl("t", "test --json").success().json();
    assert_eq!(column(&report["cases"], "name"), ["a é", "b", "c", "d"]);
    assert_eq!(column(&report["cases"], "files"), ["2", "3", "2", "2"]);
    let twice = sandbox.write("t/tests/b.toml", "").tpl("t", "test --json");
    assert_eq!(twice.error_code(), "tpl::testing::case_shape");
}

#[test]
fn no_cases_is_a_failure_and_a_case_that_never_runs_is_reported() {
    let sandbox = template();
    sandbox
        .write("t/tests/sub/d.toml", "expect.files = ['gone']")
        .write("t/tests/fixtures/data.json", "{\"port\": 1}");
    assert_eq!(
        sandbox.tpl("t", "test --json").error_code(),
        "tpl::testing::no_tests"
    );
    let report = sandbox
        .write("t/tests/c.toml", "")
        .tpl("t", "test --json")
        .json();
    assert_eq!(
        column(&report["findings"], "code"),
        ["tpl::testing::stray_case"]
    );
    assert_eq!(column(&report["leftOut"], "name"), ["tests/sub/d.toml"]);
    sandbox
        .tpl("t", "test --tests tests/sub/")
        .exits(1)
        .says("`gone` was not rendered");
}

#[test]
fn junit_and_github_actions_get_each_case_in_order() {
    let sandbox = with_case("expect.files = ['x<', 'y']");
    sandbox.write("t/tests/b.toml", "").commit(".");
    let mut command = sandbox.command("t", "git");
    command
        .args(["tpl", "test", "--junit", "../out/junit.xml"])
        .env("GITHUB_ACTIONS", "true");
    let ran = Ran::of(&mut command).exits(1);
    let commands = ran
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("::")?.split("::").next());
    let error = "error file=t/tests/c.toml,title=c failed";
    let expected = [
        "group", "debug", "endgroup", "group", "debug", error, "endgroup",
    ];
    assert_eq!(commands.collect::<Vec<_>>(), expected);
    let xml = sandbox.read("out/junit.xml");
    assert!(
        xml.contains(r#"tests="2""#) && xml.contains(r#"failures="1""#),
        "{xml}"
    );
    assert!(xml.contains("x&lt;"), "{xml}");
}

#[test]
fn an_included_partial_sees_imports_and_its_own_names_outlive_it() {
    let sandbox = with_case("expect.contains = { a = '<demo> <1>', b = '[2]' }");
    sandbox
        .write(
            "t/macros.jinja",
            "{% macro wrap(text) %}<{{ text }}>{% endmacro %}",
        )
        .write(
            "t/uses.jinja",
            "{% if m is defined %}{{ m.wrap(name) }}{% endif %}",
        )
        .write("t/sets.jinja", "{% set late = 2 %}")
        .write("t/outer.jinja", "{% include 'sets.jinja' %}")
        .write(
            "t/template/a.jinja",
            "{% import 'macros.jinja' as m %}{% include 'uses.jinja' %} {{ m.wrap(1) }}",
        )
        .write(
            "t/template/b.jinja",
            "{% include 'outer.jinja' %}[{{ late | default(0) }}]",
        );
    sandbox.tpl("t", "test").success();
}
