//! Templates and refs on a real Git server, on the loopback address.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use jigworks_harness::process::Supervised;
use serde_json::json;

use super::fixture::{Fixture, readme};

/// `git daemon`, serving the whole sandbox until it is dropped.
struct Server {
    _daemon: Supervised,
    address: String,
}

impl Server {
    fn start(fixture: &Fixture) -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let mut command = fixture.command("", "git");
        command.args([
            "daemon",
            "--export-all",
            "--enable=receive-pack",
            "--listen=127.0.0.1",
            "--base-path=.",
        ]);
        command
            .arg(format!("--port={port}"))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let daemon = Supervised::spawn(command).unwrap();
        let is_up = (0..2000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        assert!(is_up, "`git daemon` did not start");
        Self {
            _daemon: daemon,
            address: format!("git://127.0.0.1:{port}"),
        }
    }
}

#[test]
fn a_remote_template_is_cached_and_must_be_reachable() {
    let fixture = Fixture::unattached();
    let server = Server::start(&fixture);
    let source = format!("{}/t", server.address);
    fixture
        .tpl("p", &format!("init {source} --defaults"))
        .success();
    fixture.bump("v2");
    fixture.up("p");
    assert_eq!(fixture.read("p/README.md"), readme("demo", "v2"));
    assert_eq!(
        fixture.json("", "cache list")["entries"][0]["source"],
        source
    );
    fixture.bump("v3");
    fixture.tpl("", &format!("cache fetch {source}")).success();
    drop(server);
    assert_eq!(fixture.code("p", "status"), "tpl::git::network");
    assert_eq!(
        fixture.code("p", "--offline update"),
        "tpl::cache::offline_reference"
    );
    fixture
        .tpl(
            "p",
            &format!(
                "--offline update --merge --ref {}",
                fixture.git("t", "rev-parse HEAD")
            ),
        )
        .success();
    assert_eq!(fixture.json("", "cache prune")["removed"], json!([]));
    assert_eq!(
        fixture.json("", "cache clear")["removed"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn refs_that_diverge_come_together_at_the_next_update() {
    let fixture = Fixture::new();
    fixture.git("", "clone -q --bare p shared");
    let server = Server::start(&fixture);
    fixture.git("p", &format!("remote add origin {}/shared", server.address));
    fixture.git("", &format!("clone -q {}/shared c", server.address));
    assert_eq!(fixture.json("p", "fetch")["state"], "absent");
    fixture.bump("v2");
    assert_eq!(fixture.json("p", "update --push")["pushed"], "origin");
    fixture.bump("v3");
    fixture.up("c");
    assert_eq!(fixture.code("c", "push"), "tpl::git::diverged");
    assert_eq!(fixture.json("c", "fetch")["state"], "diverged");
    fixture.tpl("c", "update").success();
    fixture.tpl("c", "push").success();
    fixture.tpl("c", "status").success();
    assert_eq!(fixture.json("p", "fetch")["relation"]["ahead"], 0);
    assert_eq!(fixture.code("p", "--offline push"), "tpl::cache::offline");
}
