use super::*;

const POST: &str = "../hooks/post_gen_project.py";

#[test]
fn code_runs_only_with_trust_and_skipping_it_is_said() {
    let sandbox = copier(
        "name: demo\n_tasks: ['echo {{ name }} $STAGE > made', {command: never, when: false}]",
        &[],
    );
    render(&sandbox, "")
        .exits(1)
        .says("echo demo $STAGE > made")
        .says("--skip-hooks");
    assert!(!sandbox.exists("out"));
    render(&sandbox, "--skip-hooks").success().says("skipped");
    assert!(!sandbox.exists("out/made"));
    render(&sandbox, "--trust").success();
    assert_eq!(sandbox.read("out/made"), "demo task\n");
}

#[test]
fn hooks_share_the_context_and_leave_no_repository() {
    let post = "import os, subprocess\nos.rename('a', '{{ cookiecutter.added }}')\nopen('where', 'w').write(os.getcwd())\nsubprocess.run(['git', 'init', '-q'])\nprint('done')";
    let pre = "'{{ cookiecutter.update({\"added\": \"b\"}) }}'\nimport os\nassert os.listdir() == [] and os.getcwd().endswith('demo')";
    let sandbox = cookiecutter(
        "",
        &[
            ("a", "{{ cookiecutter.added }}"),
            (POST, post),
            ("../hooks/pre_gen_project.py", pre),
        ],
    );
    render(&sandbox, "")
        .exits(1)
        .says("hooks/pre_gen_project.py")
        .says("hooks/post_gen_project.py");
    render(&sandbox, "--trust").success().says("done");
    assert_eq!(listing(&sandbox), ["b", "where"]);
    assert_eq!(sandbox.read("out/b"), "b");
    assert!(
        sandbox.read("out/where").ends_with("out"),
        "the scratch folder shows"
    );
}

#[test]
fn a_failing_hook_shows_its_words_and_writes_nothing() {
    let sandbox = cookiecutter("", &[("a", ""), (POST, "raise SystemExit('bad name')")]);
    render(&sandbox, "--trust")
        .exits(1)
        .says("tpl::hooks::failed")
        .says("bad name");
    assert!(!sandbox.exists("out"));
}

#[test]
fn pre_prompt_rewrites_a_copy_of_the_template() {
    let hook = "open('cookiecutter.json', 'w').write('{\"name\": \"{{ 6 * 7 }}\"}')";
    let sandbox = cookiecutter(
        "",
        &[
            ("a", "{{ cookiecutter.name }}"),
            ("../hooks/pre_prompt.py", hook),
        ],
    );
    assert_eq!(
        render(&sandbox, "--json").error_code(),
        "tpl::hooks::untrusted"
    );
    render(&sandbox, "--trust").success();
    assert_eq!(sandbox.read("out/a"), "42");
    assert!(sandbox.read("t/cookiecutter.json").contains("demo"));
}

#[test]
fn a_task_finds_the_templates_own_scripts() {
    let manifest = "_subdirectory: s\n_tasks: [['{{ _copier_python }}', '{{ _copier_conf.src_path }}/task.py', '{{ _copier_conf.dst_path }}']]";
    let sandbox = copier(
        manifest,
        &[
            ("s/a", ""),
            ("task.py", "import sys\nopen(sys.argv[1] + '/made', 'w')"),
        ],
    );
    render(&sandbox, "--trust").success();
    assert_eq!(listing(&sandbox), ["a", "made"]);
}

#[test]
fn python_extensions_need_trust_whatever_else_is_skipped() {
    let sandbox = cookiecutter(
        r#", "_extensions": ["local_extensions.Shout"]"#,
        &[("a", "{{ 1|shout }}")],
    );
    render(&sandbox, "--skip-hooks")
        .exits(1)
        .says("local_extensions.Shout")
        .says("--trust");
    sandbox.tpl("", "questions t").success();
    sandbox.tpl("", "lint t").success();
}

#[test]
fn code_can_ask_git_for_the_templates_commit() {
    let sandbox = copier(
        "_tasks: ['git -C \"{{ _copier_conf.src_path }}\" log -1 --format=%H > commit']",
        &[],
    );
    let commit = sandbox.commit("t");
    render(&sandbox, "--trust").success();
    assert_eq!(sandbox.read("out/commit").trim(), commit.trim());
}
