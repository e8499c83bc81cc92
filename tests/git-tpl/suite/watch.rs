//! Running again on every save.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::{signal, with_case};

struct Watching(Child);

impl Drop for Watching {
    fn drop(&mut self) {
        self.0.kill().ok();
    }
}

#[test]
fn a_save_shows_what_changed_and_an_error_does_not_end_it() {
    let sandbox = with_case("snapshot = true");
    sandbox.tpl("t", "test --write").success();
    let mut command = sandbox.command("t", env!("CARGO_BIN_EXE_git-tpl"));
    command
        .args(["test", "--watch", "--junit", "junit.xml"])
        .stderr(Stdio::piped());
    let mut child = Watching(command.spawn().unwrap());
    let (sender, lines) = mpsc::channel();
    let output = BufReader::new(child.0.stderr.take().unwrap());
    std::thread::spawn(move || {
        output
            .lines()
            .try_for_each(|line| sender.send(line.unwrap()))
    });
    let expect = |text: &str| {
        while !lines
            .recv_timeout(Duration::from_mins(1))
            .expect(text)
            .contains(text)
        {}
    };

    expect("Waiting");
    sandbox.write("t/template/src/a.txt", "edited\n");
    expect("changed: c now fails");
    expect("changed: c against its snapshot: modified src/a.txt");
    sandbox.write("t/tests/d.toml", "[expect");
    expect("case_parse");
    sandbox
        .write("t/template/src/a.txt", "a\nb\n")
        .write("t/tests/d.toml", "");
    expect("changed: c now passes");
    sandbox.write("t/tests/__snapshots__/c/files/src/a.txt", "damaged\n");
    expect("is damaged");
    expect("Waiting");
    signal(&child.0, "INT");
    assert_eq!(child.0.wait().unwrap().code(), Some(130));
}
