//! The pages, as `run` and `generate-index` write them.

use serde_json::json;

use crate::runs::{self, MARKUP};
use crate::support::Sandbox;

const LANE: &str = "site/main/linux-cpu";

fn page(sandbox: &Sandbox) -> String {
    sandbox.comfy_test("", "generate-index site").success();
    let page = sandbox.read(format!("{LANE}/index.html"));
    page.replace("&#x2f;", "/")
}

#[track_caller]
fn assert_has(page: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(page.contains(piece), "no {piece:?} in {page}");
    }
}

#[test]
fn a_run_that_fails_early_has_a_page_with_its_source() {
    let sandbox = Sandbox::new();
    sandbox
        .write("pack/__init__.py", "x = 1\ndef broken(:\n")
        .write("pack/comfy-test.toml", "[test]\nlevels = ['syntax']\n");
    let ran = sandbox.comfy_test("", "run pack --output out");
    ran.exits(1).says("index.html");
    let page = sandbox.read("out/index.html");
    assert_has(
        &page,
        &["Failed at syntax", "__init__.py:2", "def broken(:"],
    );
}

#[test]
fn the_page_has_every_part_of_a_run() {
    let sandbox = Sandbox::new();
    runs::write_failed(&sandbox, LANE, "words");
    let parts = [
        "Failed at execution",
        "1 min 15 s",
        "This run was narrowed",
        "<code>words</code> differs",
        r#"src="outputs/%C3%A9%20%231%3F.png""#,
        r#"data-source="outputs/1.png""#,
        r#"src="outputs/marks.png""#,
        "outputs/said.txt has words",
        "logs/flow.log has words",
        "peak 1.5 GiB",
        r#"<polyline class="vram""#,
        "<dt>torch</dt><dd>2.10.0</dd>",
        "This run did not execute it",
    ];
    assert_has(&page(&sandbox), &parts);
}

#[test]
fn text_from_a_pack_stays_text() {
    let sandbox = Sandbox::new();
    runs::write_failed(&sandbox, LANE, MARKUP);
    page(&sandbox);
    for folder in [LANE, "site/main", "site"] {
        let page = sandbox.read(format!("{folder}/index.html"));
        assert!(page.contains("&lt;img src=x"), "{page}");
        assert!(!page.contains("<img src=x") && !page.contains("javascript:"));
    }
}

#[test]
fn nothing_outside_the_folder_is_read_or_linked() {
    let sandbox = Sandbox::new();
    let private = sandbox
        .write("private.txt", "a private note")
        .path("private.txt");
    let mut results = runs::passing("main", "linux-cpu");
    results["workflows"] = json!([{
        "name": "a", "status": "pass", "log": "../../../private.txt", "console_log": private,
        "screenshot": "https://example.invalid/a.png",
        "outputs": [{ "name": "b", "kind": "text", "path": "link.txt" }],
    }]);
    runs::write(&sandbox, LANE, &results);
    #[cfg(unix)]
    std::os::unix::fs::symlink(&private, sandbox.path(LANE).join("link.txt")).unwrap();
    let page = page(&sandbox);
    assert!(!page.contains("private") && !page.contains("example.invalid"));
}

#[test]
fn a_long_log_shows_its_end() {
    let sandbox = Sandbox::new();
    runs::write(&sandbox, LANE, &runs::passing("main", "linux-cpu"));
    let log = format!("first\n{}\x1b[31mlast\x1b[0m\r\n", "é\n".repeat(1 << 20));
    sandbox.write(format!("{LANE}/server.log"), log);
    let page = page(&sandbox);
    assert_has(&page, &["\nlast</pre>", "Open the whole file"]);
    assert!(page.len() < 100_000 && !page.contains("first\n"));
}

#[test]
fn the_results_of_the_peer_get_a_page() {
    let sandbox = Sandbox::new();
    let results = json!({
        "timestamp": "2026-12-01T10:00:00.5+00:00", "platform": "linux", "success": true,
        "workflows": [{ "name": "a", "status": "pass", "duration_seconds": 3, "error": null, "hardware": null }],
    });
    sandbox
        .write(
            format!("{LANE}/results.json"),
            format!("\u{feff}{results}\r\n"),
        )
        .write(format!("{LANE}/screenshots/a_executed.png"), "")
        .write(format!("{LANE}/videos/a/driver.mp4"), "")
        .write("site/index.html", "<title>ComfyUI Test Results</title>");
    let parts = [
        "2026-12-01 10:00 UTC",
        "screenshots/a_executed.png",
        "videos/a/driver.mp4",
    ];
    assert_has(&page(&sandbox), &parts);
    assert_has(
        &sandbox.read("site/index.html"),
        &["main/linux-cpu/index.html"],
    );
}

#[test]
fn one_branch_can_be_written_alone() {
    let sandbox = Sandbox::new();
    for branch in ["main", "fix-it"] {
        let folder = format!("site/{branch}/linux-cpu");
        runs::write(&sandbox, &folder, &runs::passing(branch, "linux-cpu"));
    }
    let index = |flags: &str| sandbox.comfy_test("", &format!("generate-index {flags}"));
    index("site --branch mian")
        .exits(1)
        .says("did you mean `main`?");
    index("absent").exits(1).says("cannot read absent");
    index("site --branch fix/it --repo-name Title").success();
    assert!(sandbox.exists("site/fix-it/index.html") && !sandbox.exists("site/main/index.html"));
    let root = sandbox.read("site/index.html");
    assert_has(
        &root,
        &["<h1>Title</h1>", "main/index.html", "fix-it/index.html"],
    );
}
