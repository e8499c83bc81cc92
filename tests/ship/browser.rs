//! The page in a real Chromium, from a file.

use jigworks_comfy::settings::{Setting, Settings};
use jigworks_harness::platform::find_program;
use serde_json::{Value, json};

use crate::runs::{self, MARKUP};
use crate::support::{Ran, Sandbox};

/// Uses the page in a narrow frame as a reader would, and writes down what it sees.
const READER: &str = r#"<!doctype html><body><iframe width="360" height="9000" src="site/main/linux-cpu/index.html"></iframe>
<script>
onload = async () => {
  const page = frames[0].document;
  const ground = () => frames[0].getComputedStyle(page.body).backgroundColor;
  const tabs = [...page.querySelectorAll(".tabs button")];
  const before = ground();
  page.getElementById("theme").click();
  tabs.at(-1).click();
  const images = [...page.images];
  images.forEach((image) => (image.loading = "eager"));
  // Chromium's virtual clock stands still while anything loads.
  await new Promise((done) => setTimeout(done, 3000));
  const seen = {
    title: page.querySelector("h1").textContent,
    tabs: tabs.map((tab) => tab.textContent),
    frame: page.querySelector(".view:not([hidden]) img").getAttribute("src"),
    brokenImages: images.filter((image) => !image.naturalWidth).map((image) => image.src),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    hasTwoThemes: ground() !== before,
  };
  // The text of an xmp element is dumped as it is.
  document.body.innerHTML = "<xmp></xmp>";
  document.body.firstChild.textContent = JSON.stringify(seen);
};
</script>"#;

#[test]
#[ignore = "needs Chromium"]
fn the_page_works_from_a_file() {
    let sandbox = Sandbox::new();
    runs::write_failed(&sandbox, "site/main/linux-cpu", MARKUP);
    sandbox.comfy_test("", "generate-index site").success();
    sandbox.write("reader.html", READER);
    let named = Settings::load().unwrap().get(Setting::CHROMIUM);
    let mut usual = ["chromium", "google-chrome"].into_iter();
    let found = named
        .map(Into::into)
        .or_else(|| usual.find_map(find_program));
    let mut chromium = sandbox.command("", found.expect("Chromium is not installed"));
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        "--virtual-time-budget=10000",
        "--dump-dom",
    ]);
    let page = Ran::of(chromium.arg(sandbox.path("reader.html")))
        .success()
        .stdout;
    let (_, seen) = page.split_once("<xmp>").unwrap();
    let seen = serde_json::from_str::<Value>(seen.split_once("</xmp>").unwrap().0);
    let expected = json!({
        "title": MARKUP,
        "tabs": ["After the run", "As loaded", "Recording"],
        "frame": "outputs/1.png",
        "brokenImages": [],
        "overflows": false,
        "hasTwoThemes": true,
    });
    assert_eq!(seen.expect(&page), expected);
}
