use super::*;

#[test]
fn each_variable_is_rendered_with_those_before_it() {
    let more = r#", "table": {"{{ cookiecutter.last }}": [1, true], "kept": 2}, "port": 80, "_raw": "{{ x }}",
        "__slug": "{{ cookiecutter.name|slugify }}", "licence": ["MIT", 2], "flag": false, "last": "z",
        "__prompts__": {"port": "Which [bold]port[/]?"}"#;
    let sandbox = cookiecutter(
        more,
        &[(
            "a",
            "{% for key, value in cookiecutter.items() if key[:2] not in ('_o', '_c') %}{{ key }}={{ value|tojson }} {% endfor %}",
        )],
    );
    render(&sandbox, r#"--answer 'name=My {{ 1 + 1 }}' --answer licence=2 --answer flag=Y --answer 'table={"kept": 3}'"#).success();
    let expected = r#"name="My 2" table={"kept": "3", "z": ["1", true]} port="80" _raw="{{ x }}" __slug="my-2" licence="2" flag=true last="z" _template="t" _repo_dir="t" "#;
    assert_eq!(sandbox.read("out/a"), expected);
    assert_eq!(
        render(&sandbox, "--json --answer licence=GPL").error_code(),
        "tpl::eval::invalid_choice"
    );
    assert_eq!(
        sandbox.tpl("", "questions t --json").success().json()["questions"][1]["prompt"],
        "Which port?"
    );
}

#[test]
fn it_takes_the_default_branch_and_never_a_tag() {
    let sandbox = cookiecutter("", &[("a", "tagged")]);
    sandbox.commit("t");
    sandbox.git("t", "tag v1");
    sandbox.write(format!("{PROJECT}/a"), "latest").commit("t");
    render(&sandbox, "").success();
    assert_eq!(sandbox.read("out/a"), "latest");
}

#[test]
fn copied_files_keep_their_content_and_copied_folders_their_names() {
    let files = [
        ("deep/{{cookiecutter.name}}.html", "{{ x }}"),
        ("{{cookiecutter.name}}_raw/{{ y }}", "{{ x }}"),
        ("{% if false %}gone{% endif %}", ""),
        ("empty/{% if false %}gone{% endif %}", ""),
        (".gitignore", ".env"),
        (".env", "{% include 'part' %}"),
        ("../templates/part", "{{ cookiecutter.name }}"),
    ];
    let sandbox = cookiecutter(r#", "_copy_without_render": ["*.html", "*_raw"]"#, &files);
    render(&sandbox, "").success();
    assert_eq!(
        listing(&sandbox),
        [".env", ".gitignore", "deep/demo.html", "demo_raw/{{ y }}"]
    );
    assert_eq!(
        [sandbox.read("out/deep/demo.html"), sandbox.read("out/.env")],
        ["{{ x }}", "demo"]
    );
    assert!(sandbox.path("out/empty").is_dir());
}

#[test]
fn text_is_never_taken_for_binary() {
    let texts = [
        "PACKAGES = {{ cookiecutter.name }}\n",
        "BM {{ cookiecutter.name }}",
        "MZ {{ cookiecutter.name }}\r\nb\r\n",
        "a\r\n{{ cookiecutter.name }}\nc\n",
    ];
    for text in texts {
        let sandbox = cookiecutter(
            "",
            &[
                ("Makefile", text),
                ("site.com", text),
                ("a.pdf", "%PDF {#"),
                ("b", "\0{{"),
            ],
        );
        render(&sandbox, "").success();
        let expected = text.replace("{{ cookiecutter.name }}", "demo");
        assert_eq!(
            [sandbox.read("out/Makefile"), sandbox.read("out/site.com")],
            [&*expected; 2]
        );
        assert_eq!(sandbox.read("out/a.pdf"), "%PDF {#");
    }
}

#[test]
fn another_languages_braces_fail_with_their_place_and_both_remedies() {
    for text in [
        "#!/bin/sh\necho \"${#items[@]}\"\n",
        "on: push\r\nos: ${{ matrix.os }}\r\n",
    ] {
        render(&cookiecutter("", &[("n", text)]), "")
            .exits(1)
            .says("/n:2")
            .says("{% raw %}")
            .says("_copy_without_render");
    }
}

#[cfg(unix)]
#[test]
fn a_link_to_a_folder_stays_a_link_and_one_to_a_file_becomes_a_file() {
    let sandbox = cookiecutter("", &[("assets/a.txt", "{{ cookiecutter.name }}")]);
    for (target, path) in [("assets", "static"), ("assets/a.txt", "b.txt")] {
        std::os::unix::fs::symlink(target, sandbox.path(format!("{PROJECT}/{path}"))).unwrap();
    }
    render(&sandbox, "").success();
    assert_eq!(
        sandbox.path("out/static").read_link().unwrap().to_str(),
        Some("assets")
    );
    assert!(!sandbox.path("out/b.txt").is_symlink() && sandbox.read("out/b.txt") == "demo");
}

#[test]
fn a_menu_gives_its_first_template_unless_root_names_another() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t/cookiecutter.json",
        r#"{"templates": {"a": {"path": "./one"}, "b": {"path": "two"}}}"#,
    );
    for name in ["one", "two"] {
        sandbox
            .write(format!("t/{name}/cookiecutter.json"), r#"{"x": 1}"#)
            .write(format!("t/{name}/{{{{cookiecutter.x}}}}/{name}"), "");
    }
    render(&sandbox, "").success().says("--root");
    assert_eq!(listing(&sandbox), ["one"]);
    render(&sandbox, "--root two").success();
    assert_eq!(listing(&sandbox), ["two"]);
}

#[test]
fn no_answer_leads_out_of_the_project() {
    let sandbox = cookiecutter(r#", "file": "a""#, &[("{{cookiecutter.file}}", "")]);
    for file in ["../a", ".git/config"] {
        assert_eq!(
            render(&sandbox, &format!("--json --answer file={file}")).error_code(),
            "tpl::render::escapes_tree"
        );
    }
}

#[test]
fn an_undefined_variable_is_named_even_if_strings_have_such_a_method() {
    let sandbox = cookiecutter("", &[("a", "{{ cookiecutter.title }}")]);
    render(&sandbox, "")
        .exits(1)
        .says("`cookiecutter.title` is undefined");
}
