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
