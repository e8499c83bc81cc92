use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

/// Serves data on loopback. Gives its address and the count of requests.
fn serve() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, requests) = (
        format!("http://{}", listener.local_addr().unwrap()),
        Arc::new(AtomicUsize::new(0)),
    );
    let counter = Arc::clone(&requests);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            counter.fetch_add(1, Ordering::SeqCst);
            let (status, body) = match head[0].split(' ').nth(1).unwrap() {
                "/d.json?v=1" => ("200 OK", r#"{"k": null, "v": "web"}"#.to_owned()),
                "/large" => ("200 OK", "#".repeat((5 << 20) + 1)),
                "/loop" => ("302 Found\r\nLocation: /loop", String::new()),
                _ => ("404 Not Found", String::new()),
            };
            write!(
                stream,
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            )
            .ok();
        }
    });
    (address, requests)
}

#[test]
fn a_templates_data_feeds_choices_and_bodies() {
    let manifest = "data.d.source = 'data/d.YAML'\n[questions.q]\ntype = 'choice'\nchoices_from = 'data.d.kinds'\ndefault = 'no'";
    let sandbox = template(manifest, "{{ q }} {{ data.d.sizes }}");
    sandbox.write(
        "t/data/d.YAML",
        "kinds: [no, {value: b, label: B, extra: 1}]\nsizes: {z: 1, a: ~}",
    );
    assert_eq!(rendered(&sandbox, ""), r#"no {"a": "", "z": 1}"#);
    let questions = sandbox.tpl("t", "questions --json").success().json();
    assert_eq!(
        strings(
            &questions["questions"][0]["choicesResolvedDetails"],
            "label"
        ),
        ["no", "B"]
    );
    assert_eq!(
        rendered(sandbox.write("t/data/d.YAML", "{kinds: [], sizes: 1}"), ""),
        " 1"
    );
    let error = &render(sandbox.write("t/data/d.YAML", "a: 1\na: 2"), "")
        .exits(1)
        .json()["error"];
    assert_eq!(
        (&error["code"], &error["file"], &error["line"]),
        (&"tpl::data::parse".into(), &"data/d.YAML".into(), &2.into())
    );
}

#[test]
fn each_fault_of_a_data_source_has_its_code() {
    for (entry, code) in [
        ("source = 'absent.toml'", "load"),
        ("source = '../t/template.toml'", "needs_project"),
        (
            "source = 'template.toml', format = 'xml'",
            "unknown_setting",
        ),
        (
            &*format!("source = 'template.toml', sha256 = '{}'", "0".repeat(64)),
            "checksum",
        ),
        (
            "source = '{{ \"http\" }}://127.0.0.1:1/d'",
            "undeclared_remote",
        ),
        ("source = 'x', ref = 'main'", "invalid_git_source"),
        (
            "source = 'x', ref = 'main', path = '../d'",
            "invalid_git_source",
        ),
        ("source = 'x', ref = 'main', path = 'd'", "untrusted"),
    ] {
        let sandbox = template(&format!("data.d = {{ {entry} }}"), "{{ data.d }}");
        assert_eq!(
            codes(render(&sandbox, "")),
            format!("render::content data::{code}"),
            "{entry}"
        );
    }
}

#[test]
fn the_web_is_read_once_and_only_with_trust_and_only_when_needed() {
    let (address, requests) = serve();
    let manifest = format!(
        "data.a.source = '{address}/d.json?v=1'\ndata.b.source = '{address}/d.json?v=1'\n{NAME}"
    );
    let sandbox = template(
        &manifest,
        "{% if name == 'demo' %}{{ data.a.v }}{{ data.b.v }}{% endif %}",
    );
    assert_eq!(
        codes(render(&sandbox, "")),
        "render::content data::untrusted"
    );
    assert_eq!(
        codes(render(&sandbox, "--trust --offline")),
        "render::content data::offline"
    );
    assert_eq!(rendered(&sandbox, "--trust --answer name=other"), "");
    assert_eq!(requests.load(Ordering::SeqCst), 0);
    sandbox.write(
        "home/.config/git-tpl/config.toml",
        "trust.templates = ['**/t']",
    );
    assert_eq!(rendered(&sandbox, ""), "webweb");
    assert_eq!(requests.load(Ordering::SeqCst), 1);
    for path in ["large", "loop", "absent"] {
        let sandbox = template(
            &format!("data.d.source = '{address}/{path}'"),
            "{{ data.d }}",
        );
        assert_eq!(
            codes(render(&sandbox, "--trust")),
            "render::content data::load"
        );
    }
}

#[test]
fn a_repositorys_data_is_read_at_its_revision() {
    let sandbox = template("", "{{ data.long.v }}{{ data.short.v }}");
    sandbox.write("store/d.toml", "v = 1").commit("store");
    sandbox.git("store", "tag v1");
    sandbox.write("store/d.toml", "v = 2").commit("store");
    let short = format!("file://{}@main:d.toml", sandbox.path("store").display());
    sandbox.write("t/template.toml", format!("name = 't'\n[data]\nlong = {{source = '../store', ref = 'v1', path = 'd.toml'}}\nshort.source = '{short}'"));
    assert_eq!(rendered(&sandbox, "--trust"), "12");
    assert_eq!(
        codes(render(&sandbox, "--trust --offline")),
        "render::content cache::offline_reference"
    );
}

#[test]
#[cfg(unix)]
fn a_projects_data_has_to_be_inside_it() {
    let sandbox = template("data.d.source = './d.toml'", "{{ data.d.v }}");
    sandbox.write("outside.toml", "v = 'outside'").commit("t");
    sandbox.commit("app");
    std::os::unix::fs::symlink("../outside.toml", sandbox.path("app/d.toml")).unwrap();
    assert_eq!(
        codes(sandbox.tpl("app", "init ../t --defaults --json")),
        "render::content data::escapes_root"
    );
    std::fs::remove_file(sandbox.path("app/d.toml")).unwrap();
    sandbox
        .write("app/d.toml", "v = 'inside'")
        .tpl("app", "init ../t --defaults")
        .success();
    assert_eq!(sandbox.read("app/a"), "inside");
}
