//! `comfy-test publish`, against real bare repositories.

use serde_json::json;

use crate::runs;
use crate::support::{Ran, Sandbox};

fn with_remote(options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.git("", &format!("init -q --bare {options} remote.git"));
    sandbox
}

fn run(sandbox: &Sandbox, folder: &str, branch: &str, lane: &str) {
    runs::write(sandbox, folder, &runs::passing(branch, lane));
}

fn publish(sandbox: &Sandbox, folder: &str) -> Ran {
    sandbox.comfy_test("", &format!("publish {folder} --repo remote.git --json"))
}

fn files(sandbox: &Sandbox) -> Vec<String> {
    let listing = sandbox.git("remote.git", "ls-tree -r --name-only gh-pages");
    listing.lines().map(str::to_owned).collect()
}

fn shown(sandbox: &Sandbox, path: &str) -> String {
    sandbox.git("remote.git", &format!("show gh-pages:{path}"))
}

/// Pushes the folder `own` as the remote's gh-pages.
fn push_own(sandbox: &Sandbox) {
    sandbox.commit("own");
    sandbox.git("own", "push -q ../remote.git HEAD:gh-pages");
}

#[test]
fn a_lane_replaces_itself_and_nothing_else() {
    for format in ["sha1", "sha256"] {
        let sandbox = with_remote(&format!("--object-format={format}"));
        run(&sandbox, "one", "main", "linux-cpu");
        run(&sandbox, "two", "main", "macos-cpu");
        sandbox
            .write("one/logs/old.log", "")
            .write("one/notes.txt", "not of the run");
        #[cfg(unix)]
        std::os::unix::fs::symlink("../notes.txt", sandbox.path("one/logs/link.log")).unwrap();
        publish(&sandbox, "one").success();
        publish(&sandbox, "two").success();
        let mut expected = vec![
            ".nojekyll",
            "index.html",
            "main/index.html",
            "main/linux-cpu/index.html",
            "main/linux-cpu/logs/old.log",
            "main/linux-cpu/results.json",
            "main/macos-cpu/index.html",
            "main/macos-cpu/results.json",
        ];
        assert_eq!(files(&sandbox), expected);
        std::fs::remove_dir_all(sandbox.path("one/logs")).unwrap();
        for pushed in [true, false] {
            let document = publish(&sandbox, "one").success().json();
            assert_eq!(document["published"]["pushed"], pushed);
        }
        expected.remove(4);
        assert_eq!(files(&sandbox), expected);
        assert_eq!(sandbox.git("remote.git", "rev-list --count gh-pages"), "3");
        sandbox.git("remote.git", "fsck --strict");
    }
}

#[test]
fn publishers_at_once_lose_nothing() {
    let sandbox = with_remote("");
    let address = format!("file://{}", sandbox.path("remote.git").display());
    let lanes = ["linux-cpu", "linux-cuda", "macos-cpu", "windows-cpu"];
    // The first round races to start the branch, and the second to move it.
    for branch in ["main", "dev"] {
        std::thread::scope(|scope| {
            for lane in lanes {
                run(&sandbox, lane, branch, lane);
                let (sandbox, arguments) = (&sandbox, format!("publish {lane} --repo '{address}'"));
                scope.spawn(move || sandbox.comfy_test("", &arguments).success());
            }
        });
    }
    let (root, main) = (
        shown(&sandbox, "index.html"),
        shown(&sandbox, "main/index.html"),
    );
    for lane in lanes {
        assert!(main.contains(&format!("{lane}/index.html")));
        for branch in ["main", "dev"] {
            let page = format!("{branch}/{lane}/index.html");
            assert!(root.contains(&page) && files(&sandbox).contains(&page));
        }
    }
    assert_eq!(sandbox.git("remote.git", "rev-list --count gh-pages"), "8");
}

#[cfg(unix)]
fn hook(sandbox: &Sandbox, script: &str) {
    use std::io::Write;
    let path = sandbox.path("remote.git/hooks/pre-receive");
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = jigworks_harness::platform::create(&path, true).unwrap();
    write!(file, "#!/bin/sh\n{script}\n").unwrap();
}

#[cfg(unix)]
#[test]
fn the_loser_of_a_race_builds_on_the_winner() {
    let sandbox = with_remote("");
    run(&sandbox, "loser", "main", "linux-cpu");
    run(&sandbox, "winner", "main", "macos-cpu");
    // The winner publishes after the loser's push has begun.
    let clean = r#"env -i "PATH=$PATH" GIT_CONFIG_NOSYSTEM=1"#;
    hook(
        &sandbox,
        &format!("rm \"$0\"; {clean} comfy-test publish ../winner --repo ."),
    );
    publish(&sandbox, "loser").success();
    let log = sandbox.git("remote.git", "log --format=%an:%s gh-pages");
    let expected =
        "Ada:Publish results of main/linux-cpu\ncomfy-test:Publish results of main/macos-cpu";
    assert_eq!(log, expected);
    assert!(shown(&sandbox, "main/index.html").contains("2 of 2 lanes passed"));
}

#[cfg(unix)]
#[test]
fn a_refusal_is_an_error_in_the_words_of_the_remote() {
    let sandbox = with_remote("");
    run(&sandbox, "out", "main", "linux-cpu");
    hook(&sandbox, "echo this branch is protected; exit 1");
    let ran = sandbox
        .comfy_test("", "publish out --repo remote.git")
        .exits(1);
    ran.says("comfy::publish::refused")
        .says("this branch is protected");
}

#[test]
fn origin_is_the_default_and_the_checkout_is_untouched() {
    let sandbox = with_remote("");
    sandbox.write("pack/nodes/a.py", "");
    sandbox.commit("pack");
    sandbox.git("pack", "remote add origin ../remote.git");
    sandbox.git("pack", "push -q origin main");
    run(&sandbox, "out", "main", "linux-cpu");
    let state = || sandbox.git("pack", "for-each-ref") + &sandbox.git("pack", "status --short");
    let before = state();
    let ran = sandbox.comfy_test("pack/nodes", "publish ../../out");
    ran.success().says("published main/linux-cpu");
    assert_eq!(state(), before);
    assert_eq!(files(&sandbox).len(), 5);
    let outside = sandbox.comfy_test("", "publish out --json");
    assert_eq!(outside.error_code(), "comfy::publish::no_remote");
}

#[test]
fn a_folder_above_gives_the_newest_run_of_each_lane() {
    let sandbox = with_remote("");
    run(&sandbox, "logs/b-old", "main", "linux-cpu");
    let mut newer = runs::passing("main", "linux-cpu");
    newer["timestamp"] = json!("2027-02-01T00:00:00Z");
    runs::write(&sandbox, "logs/a-new", &newer);
    let peer = json!({ "timestamp": "2026-12-01T10:00:00+00:00", "platform": "windows" });
    runs::write(&sandbox, "logs/stamp/dev/windows-cpu", &peer);
    let document = publish(&sandbox, "logs").success().json();
    assert_eq!(
        document["published"]["lanes"],
        json!(["dev/windows-cpu", "main/linux-cpu"])
    );
    assert!(shown(&sandbox, "main/linux-cpu/results.json").contains("2027-02-01"));
}

#[test]
fn a_site_of_the_user_is_kept() {
    for front in ["index.html", "index.md"] {
        let sandbox = with_remote("");
        sandbox
            .write(format!("own/{front}"), "my manual")
            .write("own/main/macos-cpu/results.json", "damaged")
            .write("own/docs/linux-cpu/guide.html", "a guide");
        push_own(&sandbox);
        run(&sandbox, "out", "main", "linux-cpu");
        publish(&sandbox, "out").success();
        assert_eq!(shown(&sandbox, front), "my manual");
        assert!(shown(&sandbox, "comfy-test.html").contains("main/linux-cpu/index.html"));
        assert!(shown(&sandbox, "main/index.html").contains("1 of 2 lanes passed"));
        assert!(!files(&sandbox).contains(&".nojekyll".to_owned()));
        for branch in ["docs", front] {
            run(&sandbox, "out", branch, "linux-cpu");
            assert_eq!(
                publish(&sandbox, "out").error_code(),
                "comfy::publish::occupied"
            );
        }
    }
}

#[test]
fn bad_input_publishes_nothing() {
    let sandbox = with_remote("");
    run(&sandbox, "packs/a", "main", "linux-cpu");
    let mut other = runs::passing("main", "macos-cpu");
    other["pack"] = json!("Another");
    runs::write(&sandbox, "packs/b", &other);
    run(&sandbox, "up", "..", "linux-cpu");
    run(&sandbox, "large", "main", "linux-cpu");
    let log = std::fs::File::create(sandbox.path("large/server.log")).unwrap();
    log.set_len(101 << 20).unwrap();
    sandbox
        .write("empty/a.txt", "")
        .write("torn/results.json", "{\"pack\": ")
        .write("foreign/results.json", "{\"score\": 1}");
    for (folder, code) in [
        ("absent", "comfy::report::io"),
        ("empty", "comfy::report::no_results"),
        ("torn", "comfy::report::bad_results"),
        ("foreign", "comfy::report::bad_results"),
        ("packs", "comfy::publish::several_packs"),
        ("up", "comfy::publish::bad_name"),
        ("large", "comfy::publish::too_large"),
    ] {
        assert_eq!(publish(&sandbox, folder).error_code(), code, "{folder}");
    }
    assert_eq!(sandbox.git("remote.git", "for-each-ref"), "");
}
