use super::*;

#[test]
fn the_default_revision_is_the_highest_release_and_the_answers_file_names_it() {
    let sandbox = copier("name: demo", &[]);
    for tag in ["v1.10", "v1.9", "v2.0rc1"] {
        sandbox.write("t/a", tag).commit("t");
        sandbox.git("t", &format!("tag -a -m release {tag}"));
    }
    sandbox.write("t/a", "edited");
    render(&sandbox, "").success();
    assert_eq!(sandbox.read("out/a"), "v1.10");
    assert_eq!(
        sandbox.read("out/.copier-answers.yml"),
        "_commit: v1.10\n_src_path: t\nname: demo\n"
    );
    render(&sandbox, "--dirty").success();
    assert_eq!(sandbox.read("out/a"), "edited");
}

#[test]
fn answers_are_converted_ordered_and_recorded_as_copier_does() {
    let manifest = r#"
!include more/*.yml
---
version: 3.10
sum: "{{ 1 + 1 }}"
flag: {type: bool, default: "{{ 'off' }}"}
python: {type: float, choices: {Old: 3.9, New: 3.12}, default: 3.12}
parts: {multiselect: true, choices: [a, b, 3], default: "[3, a]"}
table: {type: yaml, default: "{1: one}"}
hidden: {default: "{{ first }}!", when: false}
token: {secret: true, default: s3cret}
"#;
    let sandbox = copier(
        manifest,
        &[
            ("more/a.yml", "first: yes\n_exclude: [more, copier.yml]"),
            (
                "a.jinja",
                "{{ hidden }} {{ token }} {{ table[1] }} {{ extra }}",
            ),
        ],
    );
    render(&sandbox, "--answer python=3.9 --answer extra=x").success();
    assert_eq!(sandbox.read("out/a"), "True! s3cret one x");
    let expected = "_src_path: t\nfirst: true\nflag: false\nparts:\n- a\n- '3'\npython: 3.9\nsum: '2'\ntable:\n    1: one\nversion: 3.1\n";
    assert_eq!(sandbox.read("out/.copier-answers.yml"), expected);
    assert_eq!(listing(&sandbox), [".copier-answers.yml", "a"]);
}

#[test]
fn a_refused_answer_names_its_question_and_the_templates_objection() {
    let manifest = r#"
name:
  default: ok
  validator: "{% if not name|regex_search('^[a-z]+$') %}use small letters{% endif %}"
cloud:
  default: none
  choices: {None: none, Big: {value: big, validator: "{% if name == 'ok' %}needs another name{% endif %}"}}
port: {type: int, default: "{{ UNSET if name == 'ask' else 80 }}"}
"#;
    let sandbox = copier(manifest, &[]);
    render(&sandbox, "--answer name=No")
        .exits(1)
        .says("use small letters")
        .says("copier.yml:2");
    render(&sandbox, "--answer cloud=big")
        .exits(1)
        .says("needs another name");
    render(&sandbox, "--answer cloud=big --answer name=other").success();
    assert_eq!(
        render(&sandbox, "--json --answer port=x").error_code(),
        "tpl::eval::wrong_type"
    );
    assert_eq!(
        render(&sandbox, "--json --answer name=ask").error_code(),
        "tpl::eval::unanswered"
    );
}

#[test]
fn paths_are_chosen_excluded_and_multiplied() {
    let manifest = "_subdirectory: '{{ flavour }}'\n_exclude: ['{% if true %}*.md{% endif %}', '!keep.md']\nflavour: one\nitems: [x, y]";
    let files = [
        ("one/{% if false %}gone{% endif %}/a", ""),
        (
            "one/{% yield item from items %}{{ item }}{% endyield %}/{{ item }}.txt.jinja",
            "{{ item }}",
        ),
        ("one/broken.md.jinja", "{% if"),
        ("one/keep.md", "{{ copied }}"),
        ("one/twin", "plain"),
        ("one/twin.jinja", "{% include 'two/other' %}"),
        ("two/other", "{{ flavour }}"),
    ];
    let sandbox = copier(manifest, &files);
    render(&sandbox, "").success();
    assert_eq!(listing(&sandbox), ["keep.md", "twin", "x/x.txt", "y/y.txt"]);
    assert_eq!(
        [
            sandbox.read("out/keep.md"),
            sandbox.read("out/twin"),
            sandbox.read("out/y/y.txt")
        ],
        ["{{ copied }}", "one", "y"]
    );
}

#[test]
fn line_endings_stay_as_the_source_has_them() {
    let files = [
        ("run.bat.jinja", "@echo off\r\necho {{ name }}\r\n"),
        ("mixed.jinja", "{{ name }}\r\nb\nc\n"),
        (".gitattributes", "*.cmd eol=crlf"),
        ("a.cmd", "a\n"),
    ];
    let sandbox = copier("name: demo", &files);
    sandbox.commit("t");
    render(&sandbox, "").success();
    assert_eq!(sandbox.read("out/run.bat"), "@echo off\r\necho demo\r\n");
    assert_eq!(sandbox.read("out/mixed"), "demo\r\nb\nc\n");
    assert_eq!(sandbox.read("out/a.cmd"), "a\r\n");
}

#[cfg(unix)]
#[test]
fn links_are_followed_unless_they_leave_the_template_or_are_preserved() {
    let sandbox = copier(
        "_subdirectory: s\nname: demo",
        &[("common/a.jinja", "{{ name }}"), ("s/b", "")],
    );
    let link = |target, path| std::os::unix::fs::symlink(target, sandbox.path(path)).unwrap();
    link("../common", "t/s/folder");
    render(&sandbox, "").success();
    assert_eq!(sandbox.read("out/folder/a"), "demo");
    link("../../{{ name }}", "t/s/outside.jinja");
    assert_eq!(
        render(&sandbox, "--json").error_code(),
        "tpl::render::symlink"
    );
    sandbox.write(
        "t/copier.yml",
        "_subdirectory: s\n_preserve_symlinks: true\nname: demo",
    );
    render(&sandbox, "").success();
    assert_eq!(
        sandbox.path("out/outside").read_link().unwrap().to_str(),
        Some("../../demo")
    );
}

#[test]
fn a_checked_out_submodule_is_part_of_the_template() {
    let sandbox = copier("name: demo", &[("inner/a.jinja", "{{ name }}")]);
    sandbox.commit("t/inner");
    sandbox.commit("t");
    render(&sandbox, "").success();
    assert_eq!(sandbox.read("out/inner/a"), "demo");
}

#[test]
fn the_clock_comes_from_source_date_epoch() {
    let text = "{{ '%F %T'|strftime }} {% now 'utc' + 'days=2', '%d' %} {{ now().year }}";
    let sandbox = copier(
        "_jinja_extensions: [jinja2_time.TimeExtension]",
        &[("a.jinja", text)],
    );
    at_time(&sandbox, "", "86400", "render t -o out").success();
    assert_eq!(sandbox.read("out/a"), "1970-01-02 00:00:00 04 1970");
    at_time(&sandbox, "", "noon", "render t -o other")
        .exits(1)
        .says("SOURCE_DATE_EPOCH");
}

#[test]
fn a_bad_manifest_is_refused_at_its_line() {
    for (manifest, words) in [
        ("a: 1\nb: {{ a }}", "copier.yml:2"),
        ("a:\n  type: strng", "did you mean `str`"),
        ("!include copier.yml", "included without end"),
        ("_min_copier_version: '99'", "needs Copier 99"),
        ("_envops: {finalize: x}", "finalize"),
        ("a: 1\n_test: {min_coverag: 1}", "min_coverage"),
    ] {
        render(&copier(manifest, &[]), "").exits(1).says(words);
    }
}
