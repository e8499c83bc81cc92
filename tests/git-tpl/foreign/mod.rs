//! Copier and Cookiecutter templates.

mod cookiecutter;
mod copier;
mod hooks;

use crate::support::{Ran, Sandbox};

const ANSWERS_FILE: &str = "t/{{_copier_conf.answers_file}}.jinja";
const PROJECT: &str = "t/{{cookiecutter.name}}";

/// A Copier template in `t`, with the usual answers file.
fn copier(manifest: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("t/copier.yml", manifest)
        .write(ANSWERS_FILE, "{{ _copier_answers|to_nice_yaml -}}\n");
    for (path, text) in files {
        sandbox.write(format!("t/{path}"), text);
    }
    sandbox
}

/// A Cookiecutter template in `t`, whose first variable is `name`. `more` continues its JSON.
fn cookiecutter(more: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t/cookiecutter.json",
        format!("{{\"name\": \"demo\"{more}}}"),
    );
    for (path, text) in files {
        match path.strip_prefix("../") {
            Some(beside) => sandbox.write(format!("t/{beside}"), text),
            None => sandbox.write(format!("{PROJECT}/{path}"), text),
        };
    }
    sandbox
}

fn render(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.tpl("", &format!("render t -o out --force --defaults {flags}"))
}

/// The paths of the rendered files.
fn listing(sandbox: &Sandbox) -> Vec<String> {
    let files = jigworks_harness::files::list(&sandbox.path("out")).unwrap();
    files.into_iter().map(|(path, _)| path).collect()
}

fn at_time(sandbox: &Sandbox, folder: &str, seconds: &str, arguments: &str) -> Ran {
    let mut command = sandbox.command(folder, env!("CARGO_BIN_EXE_git-tpl"));
    Ran::of(
        command
            .args(arguments.split(' '))
            .env("SOURCE_DATE_EPOCH", seconds)
            .env("TZ", "UTC"),
    )
}

#[test]
fn two_manifests_need_a_kind() {
    let sandbox = cookiecutter(
        "",
        &[
            ("a", "{{ cookiecutter.name }}"),
            ("../copier.yml", "_subdirectory: s"),
            ("../s/b", ""),
        ],
    );
    assert_eq!(
        render(&sandbox, "--json").error_code(),
        "tpl::manifest::ambiguous"
    );
    render(&sandbox, "--kind cookiecutter").success();
    assert_eq!(listing(&sandbox), ["a"]);
    render(&sandbox, "--kind copier").success();
    assert_eq!(listing(&sandbox), ["b"]);
}

#[test]
fn lint_finds_faults_on_their_own_lines() {
    let text = "{#- a\nb -#}\n{% now 'utc' %} {{ '%s' % cookiecutter.name }}\n{{ cookiecutter.nmae }}\n{{ 1|nope }}\n";
    let sandbox = cookiecutter(
        "",
        &[
            ("a", text),
            ("b", "\n{% if %}"),
            ("c", "{% include 'absent' %}"),
        ],
    );
    let report = sandbox.tpl("", "lint t").exits(1);
    for place in [
        "did you mean `cookiecutter.name`",
        "/a:4",
        "/a:5",
        "/b:2",
        "/c:1",
    ] {
        assert!(
            format!("{}{}", report.stdout, report.stderr).contains(place),
            "{place}: {}",
            report.stderr
        );
    }
    let manifest = "_envops: {variable_start_string: '[[', variable_end_string: ']]'}\nname: a";
    let sandbox = copier(
        manifest,
        &[
            ("m", "[% %]{% macro f() %}{% endmacro %}"),
            ("a.jinja", "{% import 'm' as m %}[[ m.f() ~ name ]] {{ x }}"),
        ],
    );
    sandbox
        .tpl(
            "",
            "lint t --deny warnings --allow tpl::lint::reserved_name",
        )
        .success();
}

#[test]
fn large_values_get_a_diagnostic() {
    for body in [
        "{{ 'x' * 10 ** 12 }}",
        "{{ [1] * 30000000 }}",
        "{{ ('x' * 2000000)|list }}",
        "{{ ('x' * 2000000).split('x') }}",
        "{{ '{:2000000000}'.format(1) }}",
        "{{ '%2000000000s' % 1 }}",
        "{{ ('a ' * 100000)|wordwrap(1, wrapstring='b' * 100000) }}",
        "{% set l = range(100000)|list %}{% for a in l %}{{ 0 in l }}{% endfor %}",
    ] {
        let failure = render(&copier("", &[("a.jinja", body)]), "--json").exits(1);
        assert_eq!(
            failure.json()["error"]["causes"][0]["code"],
            "tpl::eval::limit",
            "{body}"
        );
    }
}

#[test]
fn the_users_defaults_for_the_original_tool_count_except_under_test() {
    let (one, two) = (
        cookiecutter(
            r#", "a": ["x"]"#,
            &[("a", "{{ cookiecutter.name }} {{ cookiecutter.a }}")],
        ),
        copier(
            "name: demo\na: {choices: [x], default: x}",
            &[("a.jinja", "{{ name }} {{ a }}")],
        ),
    );
    for (sandbox, file, key) in [
        (one, ".cookiecutterrc", "default_context"),
        (two, "settings.yml", "defaults"),
    ] {
        let file = sandbox.path("home").join(file);
        sandbox.write(&file, format!("{key}: {{name: mine, a: refused}}"));
        sandbox.write("t/tests/c.toml", "expect.contains.a = ['demo x']");
        let run = |arguments: &str| {
            let mut command = sandbox.command("", env!("CARGO_BIN_EXE_git-tpl"));
            Ran::of(
                command
                    .env("COPIER_SETTINGS_PATH", &file)
                    .args(arguments.split(' ')),
            )
            .success();
        };
        run("render t -o out --defaults");
        assert_eq!(sandbox.read("out/a"), "mine x");
        run("render t -o out --defaults --force --answer name=given");
        assert_eq!(sandbox.read("out/a"), "given x");
        run("test --template t");
    }
}

#[test]
fn a_plain_folder_keeps_its_empty_folders() {
    let sandbox = cookiecutter("", &[("a", "")]);
    std::fs::create_dir_all(sandbox.path(PROJECT).join("data/{{cookiecutter.name}}")).unwrap();
    render(&sandbox, "").success();
    assert!(sandbox.path("out/data/demo").is_dir());
    assert_eq!(listing(&sandbox), ["a"]);
    sandbox.tpl("", "lint t --deny warnings").success();
}

#[test]
fn a_whole_float_stays_a_float() {
    let sandbox = copier("v: {type: yaml, choices: [18.0, 19.0], default: 19.0}", &[]);
    let context = sandbox.tpl("", "context t --defaults --json").success();
    assert_eq!(context.json()["answers"].to_string(), r#"{"v":19.0}"#);
}

#[test]
fn lint_knows_alternatives_and_forwarded_filters() {
    let sandbox = copier(
        "k: a",
        &[
            ("{% if k == 'a' %}f{% endif %}", "1"),
            ("{% if k == 'b' or k == 'c' %}f{% endif %}", "2"),
            ("{% if k in ['d', 'e'] %}f{% endif %}", "3"),
        ],
    );
    sandbox.tpl("", "lint t --deny warnings").success();
    sandbox.write("t/{% if k in ['c'] %}f{% endif %}", "4");
    sandbox.tpl("", "lint t").success().says("lint::collision");
    sandbox.write("t/a.jinja", "{{ [k]|map('uper')|selectattr('a', 'evn') }}");
    sandbox
        .tpl("", "lint t")
        .exits(1)
        .says("filter `uper`")
        .says("test `evn`");
}
