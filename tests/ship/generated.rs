//! Committed files that are made from the source. `UPDATE_DOCS=1` writes them again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use jigworks_harness::files;
use schemars::schema_for;

use crate::support::Sandbox;

type Texts = BTreeMap<String, String>;

fn texts(folder: &Path) -> Texts {
    let names = files::list(folder).unwrap().into_iter();
    let text = |name| {
        fs::read_to_string(folder.join(name))
            .unwrap()
            .replace("\r\n", "\n")
    };
    names.map(|(name, _)| (name.clone(), text(name))).collect()
}

#[track_caller]
fn assert_current(folder: &str, expected: &Texts) {
    let path = crate::source(folder);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::remove_dir_all(&path).ok();
        for (name, text) in expected {
            files::write_atomically(&path.join(name), text.as_bytes()).unwrap();
        }
    }
    let remedy = "run `UPDATE_DOCS=1 cargo test --test ship generated`";
    assert!(texts(&path) == *expected, "{folder} is stale: {remedy}");
}

#[test]
fn the_schemas_are_those_of_the_types() {
    let schemas = [
        (
            "template.json",
            schema_for!(jigworks_template::Manifest).to_value(),
        ),
        (
            "case.json",
            schema_for!(jigworks_suite::CaseFile).to_value(),
        ),
        ("comfy-test.json", jigworks_pack::Config::schema()),
    ];
    let texts = schemas.map(|(name, schema)| (name.to_owned(), format!("{schema:#}\n")));
    assert_current("schemas", &texts.into());
}

#[test]
fn the_manual_pages_of_the_wheel_are_those_of_the_commands() {
    let sandbox = Sandbox::new();
    sandbox.tpl("", "man --out-dir pages").success();
    sandbox.comfy_test("", "man --out-dir pages").success();
    assert_current(
        "packaging/data/share/man/man1",
        &texts(&sandbox.path("pages")),
    );
}
