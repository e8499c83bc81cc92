use super::*;

#[test]
fn an_unknown_key_is_an_error_with_a_suggestion_and_lenient_makes_it_a_warning() {
    for (manifest, suggestion) in [
        ("strcit = true", "strict"),
        ("[computd]\nx = 1", "computed"),
        ("[question.other]\ntype = 'string'", "questions"),
        (
            "[questions.q]\ntype = 'string'\ndefault = ''\nwhne = '{{ true }}'",
            "when",
        ),
        ("[data.d]\nsource = 'd'\nfromat = 'json'", "format"),
    ] {
        let sandbox = template(manifest, "ok");
        let error = &render(&sandbox, "").exits(1).json()["error"];
        let help = error["help"].as_str().unwrap();
        assert!(
            help.starts_with(&format!("did you mean `{suggestion}`?"))
                && help.contains("--lenient"),
            "{error}"
        );
        assert!(error["line"].as_u64() > Some(1));
        render(&sandbox, "--lenient").success().says("unknown key");
    }
}

#[test]
fn a_when_that_cannot_be_false_is_refused() {
    let with = |when: &str| {
        template(
            &format!(
                "[computed]\nno = false\n[questions.q]\ntype = 'string'\ndefault = 'asked'\nwhen = '{when}'"
            ),
            "{{ q }}",
        )
    };
    for when in [
        "no",
        "false",
        "{{ no }} and {{ no }}",
        "not {{ no }}",
        "{% if no %}yes{% else %}nope{% endif %}",
    ] {
        assert_eq!(
            codes(render(&with(when), "")),
            "manifest::invalid_question",
            "{when}"
        );
        assert_eq!(rendered(&with(when), "--lenient"), "asked");
    }
    for when in [
        "{{ no }}",
        " {{- no -}} ",
        "{% if no %}true{% else %}false{% endif %}",
        "{{ \"yes\" if no else \"\" }}",
    ] {
        assert_eq!(rendered(&with(when), ""), "", "{when}");
    }
}

#[test]
fn a_when_with_no_braces_is_only_a_warning_if_braces_would_change_no_file() {
    let manifest = "questions.on = {type = 'boolean', default = false}\nquestions.port = {type = 'integer', default = 1, when = 'on'}";
    render(&template(manifest, "{% if on %}{{ port }}{% endif %}"), "")
        .success()
        .says("never false");
    for body in ["", "{% if on %}{{ port }}{% endif %}{{ port }}"] {
        assert_eq!(
            codes(template(manifest, body).tpl("t", "questions --json")),
            "manifest::invalid_question"
        );
    }
    for other in [
        format!("{manifest}\nnote = '{{{{ port }}}}'"),
        format!("{manifest}\nremotes.a = '{{{{ port }}}}'"),
        format!("{manifest}\ndata.a.source = '{{{{ port }}}}.toml'"),
        manifest.replace("default = 1, ", ""),
        manifest.replace("'boolean', default = false", "'string', default = ''"),
    ] {
        let sandbox = template(&other, "{% if on %}{{ port }}{% endif %}");
        assert_eq!(
            codes(sandbox.tpl("t", "questions --json")),
            "manifest::invalid_question",
            "{other}"
        );
    }
}

#[test]
fn each_fault_of_a_manifest_has_its_code() {
    let question = |keys: &str| format!("[questions.q]\n{}", keys.replace(';', "\n"));
    for (manifest, code) in [
        ("root = 1".into(), "manifest::parse"),
        ("root = 'absent'".into(), "resolve::missing_root"),
        (
            "note = 'a'\nnote_file = 'b'".into(),
            "manifest::conflicting_note",
        ),
        ("remotes.'a/b' = 'x'".into(), "manifest::invalid_remote"),
        (
            "[[compose]]\nsource = 'x'\nref = 'main'\nfrom = 'nothing'".into(),
            "manifest::invalid_compose",
        ),
        (
            "computed.a = '{{ 1 + }}'".into(),
            "graph::invalid_expression eval::expression",
        ),
        ("computed.a = '{{ b }}'".into(), "graph::unknown_reference"),
        (
            "computed.a = '{{ data }}'".into(),
            "graph::unknown_reference",
        ),
        (
            "computed = {a = '{{ b }}', b = '{{ a }}'}".into(),
            "graph::cycle",
        ),
        (
            question("type = 'string';[computed];q = 1"),
            "manifest::name_collision",
        ),
        (question("type = 'choice'"), "manifest::invalid_question"),
        (
            question("type = 'integer';pattern = 'a'"),
            "manifest::invalid_question",
        ),
        (
            question("type = 'string';pattern = '(?=a)'"),
            "manifest::invalid_question",
        ),
        (
            question("type = 'choice';choices = [{value = 'a', lable = 'A'}]"),
            "manifest::parse",
        ),
        (
            question("type = 'string';default_from = '{{ env.HOME }}'"),
            "manifest::invalid_question eval::expression",
        ),
        (question("type = 'string'"), "eval::unanswered"),
        (question("type = 'string';default = 1"), "eval::wrong_type"),
        (
            question("type = 'choice';choices_from = 'n';[computed];n = 1"),
            "eval::bad_choices",
        ),
    ] {
        assert_eq!(
            codes(render(&template(&manifest, ""), "")),
            code,
            "{manifest}"
        );
    }
}

#[test]
fn a_manifest_saved_on_windows_reads_like_a_clean_one() {
    let sandbox = template("", "{{ text }}");
    sandbox.write(
        "t/template.toml",
        "\u{feff}name = 't'\r\n[computed]\r\ntext = '''\r\na\r\nb'''\r\n",
    );
    assert_eq!(rendered(&sandbox, ""), "a\nb");
}

#[test]
fn questions_come_after_what_they_need_and_unused_values_are_never_worked_out() {
    let manifest = "
        [questions.late]\ntype = 'integer'\ndefault = '{{ half }}'
        [questions.early]\ntype = 'integer'\ndefault = 8
        [questions.file]\ntype = 'string'\ndefault = 'absent'
        [computed]\nhalf = '{{ early / 2 }}'\nbroken = '{{ early.a.b }}'\ntable = '{{ {\"a\": {\"b\": 1}} }}'
        [data.d]\nsource = '{{ file }}'";
    let sandbox = template(
        manifest,
        "{{ late + table.a.b }}{% if false %}{{ broken }}{{ data.d }}{% endif %}",
    );
    let questions = sandbox.tpl("t", "questions --json").success().json();
    assert_eq!(
        strings(&questions["questions"], "name"),
        ["file", "early", "late"]
    );
    assert_eq!(rendered(&sandbox, ""), "5");
    assert_eq!(
        sandbox
            .tpl("t", "context --defaults --eval '{{ [half] }}'")
            .success()
            .stdout,
        "[4]\n"
    );
    assert_eq!(
        codes(sandbox.tpl("t", "context --defaults --json")),
        "eval::expression"
    );
}

#[test]
fn a_value_that_reaches_itself_through_a_partial_is_an_error_not_a_hang() {
    let sandbox = template("computed.a = '{% include \"p.jinja\" %}'", "{{ a }}");
    assert_eq!(
        codes(render(sandbox.write("t/p.jinja", "{{ a }}"), "")),
        "render::content graph::cycle"
    );
}
