//! A case's commands, and the folder that they run in.

use std::process::Stdio;
use std::time::{Duration, Instant};

use super::{column, failures, signal, with_case};
use crate::support::{Ran, Sandbox};

/// A command that adds a word to the template's `log`.
fn log(word: &str) -> String {
    format!(r#"'''sh -c 'echo {word} >> "$TEMPLATE_ROOT/log"' '''"#)
}

fn sandboxes(sandbox: &Sandbox) -> usize {
    std::fs::read_dir(sandbox.path("tmp")).unwrap().count()
}

#[test]
fn stages_run_in_order_around_the_rendering() {
    let [before, rendered, after, finally] =
        ["before $(ls)", "$(cat README.md)", "$A$B", "$A"].map(log);
    let sandbox = with_case(&format!(
        "[commands]\nenv = {{ A = 'a', B = 'b' }}\nbefore = [{before}]\nrendered = [{rendered}, './run']\n\
         after = {{ run = [{after}], env = {{ A = 'x' }} }}\nfinally = [{finally}]"
    ));
    sandbox.write("t/template/run", "#!/bin/sh\n");
    Ran::of(sandbox.command("t", "chmod").args(["+x", "template/run"])).success();
    let report = sandbox.tpl("t", "test --json").success().json();
    assert_eq!(sandbox.read("t/log"), "before\n# demo\nxb\na\n");
    assert_eq!(report["summary"]["commandsRun"], 5);
    assert_eq!(sandboxes(&sandbox), 0);
}

#[test]
fn a_list_stops_at_its_first_failure_but_finally_runs_whole() {
    let [skipped, after, finally] = ["skipped", "after", "finally"].map(log);
    let sandbox = with_case(&format!(
        "[commands]\nrendered = [\"sh -c 'echo why >&2; exit 3'\", {skipped}]\nafter = [{after}]\n\
         finally = ['no-such-program', {finally}]"
    ));
    let found = &sandbox.tpl("t", "test --json").exits(1).json()["cases"][0]["failures"];
    assert_eq!(column(found, "step"), ["rendered", "finally"]);
    assert_eq!(column(found, "code"), ["3", "null"]);
    assert_eq!(found[0]["stderr"], "why\n");
    assert_eq!(sandbox.read("t/log"), "after\nfinally\n");

    let sandbox = with_case(&format!(
        "[commands]\nbefore = ['false']\nafter = [{after}]\nfinally = [{finally}]"
    ));
    sandbox.tpl("t", "test").exits(1);
    assert_eq!(sandbox.read("t/log"), "finally\n");
}

#[test]
fn a_command_is_rendered_strictly_and_gets_no_shell() {
    let run = |command: &str| {
        let sandbox = with_case(&format!(
            "answers.name = 'ab'\ncommands.rendered = [\"{command}\"]"
        ));
        failures(&sandbox.tpl("t", "test --json")).is_empty()
    };
    assert!(run(
        "test -f '{{ env.TEMPLATE_ROOT }}/template.toml' -a {{ answers.name }} = ab"
    ));
    assert!(!run("true {{ answers.docs }}"));
    assert!(!run("ls *.md"));
    assert!(!run("true 'open"));
    let is_warned = |command: &str| {
        let sandbox = with_case(&format!("commands.rendered = [\"{command}\"]"));
        let ran = sandbox.tpl("t", "test").success();
        ran.stderr.contains("tpl::testing::no_shell")
    };
    assert!(is_warned("true && false"));
    assert!(!is_warned("sh -c 'true && true'") && !is_warned("echo b '>' a"));
}

#[test]
fn a_git_sandbox_has_its_own_identity_and_none_of_the_users_settings() {
    let command = log(
        "$(git branch --show-current) $(git log --format=%an) $(git config user.email) $(git config a.b) $(git status --porcelain | grep -c '??')",
    );
    let sandbox = with_case(&format!(
        "git.user.name = 'Bo'\ncommands.rendered = [{command}]"
    ));
    sandbox.git("", "config --global a.b leaked");
    sandbox.commit("t");
    // As from a hook of the template's own repository.
    let mut command = sandbox.command("t", "git");
    Ran::of(
        command
            .args(["tpl", "test"])
            .env("GIT_DIR", sandbox.path("t/.git")),
    )
    .success();
    assert_eq!(sandbox.read("t/log"), "main Bo test@git-tpl.invalid 2\n");
}

#[test]
fn a_command_times_out_and_what_it_leaves_running_holds_nothing_up() {
    let sandbox = with_case("[commands]\ntimeout = 0.3\nrendered = ['sleep 600']");
    let failure = &sandbox.tpl("t", "test --json").exits(1).json()["cases"][0]["failures"][0];
    assert_eq!(failure["timedOut"], true);
    with_case("commands.rendered = [\"sh -c 'sleep 600 &'\"]")
        .tpl("t", "test")
        .success();
}

#[test]
fn cases_run_side_by_side_and_are_reported_in_order() {
    let waits_for = |own, other| {
        format!(
            r#"commands = {{ timeout = 60, rendered = ['''sh -c 'cd "$TEMPLATE_ROOT"; touch {own}; until test -f {other}; do sleep 0.01; done' '''] }}"#
        )
    };
    let sandbox = with_case(&waits_for("c", "d"));
    sandbox.write("t/tests/d.toml", waits_for("d", "c"));
    let report = sandbox.tpl("t", "test -j 2 --json").success().json();
    assert_eq!(column(&report["cases"], "name"), ["c", "d"]);
}

#[test]
fn an_interruption_runs_finally_cleans_up_and_names_what_it_blocked() {
    for name in ["INT", "TERM"] {
        let [started, finally] = ["started", "finally"].map(log);
        let sandbox = with_case(&format!(
            "[commands]\nrendered = [{started}, 'sleep 600']\nfinally = [{finally}]"
        ));
        sandbox.write("t/tests/d.toml", "");
        let mut command = sandbox.command("t", env!("CARGO_BIN_EXE_git-tpl"));
        let child = command
            .args(["test", "-j1", "--json"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let deadline = Instant::now() + Duration::from_mins(1);
        while !sandbox.exists("t/log") || sandbox.read("t/log").is_empty() {
            assert!(Instant::now() < deadline);
            std::thread::sleep(Duration::from_millis(10));
        }
        signal(&child, name);
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130));
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(column(&report["cases"], "status"), ["failed", "blocked"]);
        assert_eq!(sandbox.read("t/log"), "started\nfinally\n");
        assert_eq!(sandboxes(&sandbox), 0);
    }
}
