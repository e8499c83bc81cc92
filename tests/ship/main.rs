//! What is shipped beside the two commands: the report, the built-in templates, schemas, manual
//! pages and CI workflows. The ignored tests are the live tier.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod browser;
mod builtin;
mod generated;
mod manual;
mod publish;
mod report;
mod runs;
#[path = "../support/mod.rs"]
mod support;
mod workflows;

use std::path::{Path, PathBuf};

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read_source(path: &str) -> String {
    let text = std::fs::read_to_string(source(path)).unwrap();
    text.replace("\r\n", "\n")
}
