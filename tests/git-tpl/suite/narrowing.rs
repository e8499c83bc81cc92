//! Names, shards and `--skip-commands`, and how what they leave out is told.

use super::{column, template, with_case};
use crate::support::Sandbox;

fn five_cases() -> Sandbox {
    let sandbox = template();
    for name in ["a", "b b", "c", "d", "e"] {
        sandbox.write(format!("t/tests/{name}.toml"), "");
    }
    sandbox
}

#[test]
fn what_a_name_or_a_shard_leaves_out_is_named() {
    let sandbox = five_cases();
    let report = sandbox
        .tpl("t", "test a c d --shard 1/2 --json")
        .success()
        .json();
    assert_eq!(column(&report["cases"], "name"), ["a", "c"]);
    assert_eq!(column(&report["leftOut"], "name"), ["b b", "e", "d"]);
    let shard = serde_json::json!({"index": 1, "total": 2, "casesTotal": 3, "balanced": false});
    assert_eq!(report["shard"], shard);
    sandbox
        .tpl("t", "test --shard 2/2")
        .success()
        .says("left out (in another shard): a, b b, c");
    for (shard, code) in [
        ("6/6", "empty_shard"),
        ("0/2", "malformed_shard"),
        ("3/2", "malformed_shard"),
    ] {
        let ran = sandbox.tpl("t", &format!("test --json --shard {shard}"));
        assert_eq!(ran.error_code(), format!("tpl::testing::{code}"));
    }
}

#[test]
fn recorded_durations_merge_and_balance_the_shards() {
    let sandbox = five_cases();
    let path = "t/tests/__timings__/durations";
    sandbox.write(path, "# git-tpl durations 1\r\nc 900000\r\n");
    let report = sandbox
        .tpl("t", "test a 'b b' d e --record-durations --json")
        .success()
        .json();
    assert_eq!(report["summary"]["durationsRecorded"], true);
    assert_eq!(sandbox.read(path).lines().count(), 7);
    sandbox.commit("t");
    for command in [
        "test --json --shard 1/2",
        "test --json --shard 1/2 --ref HEAD",
    ] {
        let report = sandbox.tpl("t", command).success().json();
        assert_eq!(column(&report["cases"], "name"), ["c"]);
        assert_eq!(report["shard"]["balanced"], true);
    }
    let damaged = sandbox
        .write(path, "c\n")
        .tpl("t", "test --json --shard 1/2");
    assert_eq!(damaged.error_code(), "tpl::testing::durations_read");
}

#[test]
fn commands_that_are_switched_off_are_named() {
    let sandbox = with_case("commands.rendered = ['no-such-program']");
    sandbox
        .tpl("t", "test --skip-commands")
        .success()
        .says("left out (--skip-commands): the commands of c");
    sandbox.git("", "config --global tpl.testCommands false");
    let report = sandbox.tpl("t", "test --json").success().json();
    assert_eq!(report["summary"]["commandsEnabled"], false);
    assert_eq!(
        column(&report["leftOut"], "reason"),
        ["tpl.testCommands is false"]
    );
}
