use std::fs::File;

use super::*;

const ALL_TYPES: &str = "
    [questions.text]\ntype = 'string'\ndefault = 'a'\npattern = '^[a-z]+$'
    [questions.on]\ntype = 'boolean'\ndefault = false
    [questions.port]\ntype = 'integer'\ndefault = 80\nwhen = '{{ on }}'\ndefault_when_skipped = true
    [questions.one]\ntype = 'choice'\nchoices = ['x', {value = 'y', label = 'Why'}]\ndefault = 'x'
    [questions.some]\ntype = 'multi_choice'\nchoices = ['x', 'y']\ndefault = []
    [questions.items]\ntype = 'list'\ndefault = ['k', 'd']\nitem_pattern = '^[a-z]$'";
const SHOW_ALL: &str = "{{ [text, on, port, one, some, items] }}";

fn piped(sandbox: &Sandbox, input: &str) -> Ran {
    let input = File::open(sandbox.write("input", input).path("input")).unwrap();
    Ran::of(
        sandbox
            .command("", "git-tpl")
            .args(["render", "t", "-o", "out", "--force", "--json"])
            .stdin(input),
    )
}

#[test]
fn each_type_is_read_from_the_command_line() {
    let sandbox = template(ALL_TYPES, SHOW_ALL);
    assert_eq!(
        rendered(&sandbox, "--answer port=1"),
        r#"["a", False, 80, "x", [], ["k", "d"]]"#
    );
    let flags = r#"--answer ' text =b' --answer on=YES --answer 'port= -1' --answer one=y --answer 'some=y, ,x' --answer 'items=["q"]'"#;
    assert_eq!(
        rendered(&sandbox, flags),
        r#"["b", True, -1, "y", ["y", "x"], ["q"]]"#
    );
    for (answer, code) in [
        ("text=B", "eval::pattern_mismatch"),
        ("on=maybe", "eval::wrong_type"),
        ("one=Why", "eval::invalid_choice"),
        ("some=z", "eval::invalid_choice"),
        ("items=a", "eval::invalid_list"),
        (r#"items=[" "]"#, "eval::invalid_list"),
        (r#"items=["ab"]"#, "eval::pattern_mismatch"),
        ("text", "ops::invalid_argument"),
    ] {
        assert_eq!(
            codes(render(&sandbox, &format!("--answer '{answer}'"))),
            code,
            "{answer}"
        );
    }
}

#[test]
fn later_answers_win_and_unknown_ones_are_named() {
    let sandbox = template(ALL_TYPES, "{{ text }} {{ on }} {{ one }}");
    sandbox
        .write("1.toml", "[answers]\ntext = 'one'\non = true\none = 'y'")
        .write("2.YML", "\u{feff}text: two\r\non: false\r\ntxet: 1\r\n");
    let files = "--answers-from 1.toml --answers-from 2.YML";
    assert_eq!(
        rendered(&sandbox, &format!("--answer one=x {files}")),
        "two False x"
    );
    assert_eq!(
        render(&sandbox, files).says("did you mean `text`?").json()["ignoredAnswers"][0],
        "txet"
    );
    assert_eq!(
        codes(render(&sandbox, &format!("{files} --strict-answers"))),
        "answers::unknown_key"
    );
    for (content, code) in [
        ("[1]", "answers::shape"),
        ("{", "answers::parse"),
        (r#"{"on": "true"}"#, "eval::wrong_type"),
    ] {
        assert_eq!(
            codes(render(
                sandbox.write("a.json", content),
                "--answers-from a.json"
            )),
            code
        );
    }
}

#[test]
fn prompts_read_lines_when_there_is_no_terminal() {
    let sandbox = template(ALL_TYPES, SHOW_ALL);
    piped(&sandbox, "b\r\ny\n\ny\nx,y\n\n-\nn\n").success();
    assert_eq!(
        sandbox.read("out/a"),
        r#"["b", True, 80, "y", ["x", "y"], ["k", "n"]]"#
    );
    assert_eq!(codes(piped(&sandbox, "B\nb\n")), "eval::pattern_mismatch");
    assert_eq!(
        codes(piped(&template("questions.q.type = 'string'", ""), "")),
        "eval::cancelled"
    );
}

#[test]
fn the_users_defaults_only_prefill_a_prompt() {
    let sandbox = template(ALL_TYPES, "{{ text }} {{ on }}");
    let config = "home/.config/git-tpl/config.toml";
    sandbox.write(
        config,
        "[defaults]\ntext = 'mine'\non = 'wrong type'\n[shortcuts]\nhere = './'",
    );
    piped(&sandbox, "").success();
    assert_eq!(sandbox.read("out/a"), "mine False");
    sandbox
        .tpl("", "render here:t -o out --force --defaults")
        .success();
    assert_eq!(sandbox.read("out/a"), "a False");
    assert_eq!(
        codes(render(sandbox.write(config, "[default]"), "")),
        "userconfig::parse"
    );
    assert_eq!(
        codes(render(sandbox.write(config, "shortcuts.ssh = 'x'"), "")),
        "userconfig::shortcut"
    );
}

#[test]
fn a_prompt_in_a_project_is_seeded_from_git() {
    let manifest = "
        [questions.who]\ntype = 'string'\ndefault_from = 'git:user.name'
        [questions.where]\ntype = 'string'\ndefault_from = '{{ remote.url }} {{ remote.owner }} {{ dir.name }} {{ git.user.email }}'
        [questions.blank]\ntype = 'string'\ndefault = 'default'\ndefault_from = '{{ git.no.such.key }}'";
    let sandbox = template(manifest, "{{ who }}|{{ where }}|{{ blank }}");
    sandbox.commit("t");
    sandbox.commit("app");
    sandbox.git(
        "app",
        "remote add origin https://me:secret@example.invalid/a/b/c.git",
    );
    sandbox.tpl("app", "init ../t").success();
    assert_eq!(
        sandbox.read("app/a"),
        "Ada|https://example.invalid/a/b/c.git a/b app ada@example.com|default"
    );
}

#[test]
fn a_secret_reaches_the_files_and_nothing_that_we_print() {
    let manifest = "[questions.token]\ntype = 'string'\nsecret = true\npattern = '^h'\n[computed]\nloud = '{{ token | upper }}'";
    let sandbox = template(manifest, "{{ token }}");
    assert_eq!(rendered(&sandbox, "--answer token=hunter2"), "hunter2");
    let assert_silent = |arguments: &str, token: &str| {
        for format in ["-v", "--json"] {
            let ran = sandbox.tpl("t", &format!("{arguments} {format} --answer token={token}"));
            let said = format!("{}{}", ran.stdout, ran.stderr).to_lowercase();
            assert!(!said.is_empty() && !said.contains("unter2"), "{said}");
        }
    };
    assert_silent("context", "hunter2");
    assert_silent("context", "punter2");
    assert_silent("context --eval '{{ loud }}'", "hunter2");
    sandbox.write("t/template/{{ token }}", "");
    assert_silent("render . -o ../out --force", "hunter2");
    sandbox.write("t/template/a.jinja", "{% include token %}");
    assert_silent("render . -o ../out --force", "hunter2");
}
