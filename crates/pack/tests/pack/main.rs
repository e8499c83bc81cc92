//! Tests of the crate through its public face, on small packs in scratch folders.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod config;
mod coverage;
mod discovery;
mod hazards;
mod javascript;
mod odd_input;
mod rules;

use std::fs;
use std::path::PathBuf;

use jigworks_harness::Diagnostic;
use jigworks_pack::{Check, Config, Pack};

const PYPROJECT: &str =
    "[project]\nname = 'demo'\nversion = '1.0.0'\n[tool.comfy]\nPublisherId = 'ada'\n";

/// Two valid node classes, `A` and `B`, on a base that makes more.
const CLASSES: &str = "
class Node:
    RETURN_TYPES = ('INT',)
    FUNCTION = 'run'
    @classmethod
    def INPUT_TYPES(cls): return {'required': {}}
    def run(self): return (1,)
class A(Node): pass
class B(Node): pass
";

struct Folder(tempfile::TempDir);

impl Folder {
    /// A clean pack with the node `A`, then the files, each after a line `--- path`. Text before the
    /// first such line goes into `__init__.py`, after one line that imports `A`, `B` and `Node`.
    fn with(files: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("pyproject.toml", PYPROJECT);
        folder.write("code/classes.py", CLASSES);
        let files = format!("\n{files}");
        let mut parts = files.split("\n--- ");
        let start = "from .code.classes import A, B, Node; NODE_CLASS_MAPPINGS = {'A': A}";
        folder.write("__init__.py", format!("{start}{}\n", parts.next().unwrap()));
        for part in parts {
            let (path, text) = part.split_once('\n').unwrap_or((part, ""));
            folder.write(path, text);
        }
        folder
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("demo")
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn pack(&self) -> Pack {
        Pack::open(&self.path(), Config::find(&self.path()).unwrap().as_ref()).unwrap()
    }

    fn lint(&self) -> Vec<String> {
        self.pack()
            .lint(&Check::LINT)
            .iter()
            .map(|(_, finding)| brief(finding))
            .collect()
    }
}

/// `file:line rule`, with `!` after an error.
fn brief(finding: &Diagnostic) -> String {
    let place = finding.origin().unwrap();
    assert!(finding.help.is_some(), "{finding} has no remedy");
    format!(
        "{}:{} {}{}",
        place.file,
        place.line.unwrap(),
        finding.code,
        if finding.is_error() { "!" } else { "" }
    )
}

/// Asserts every finding of every check, and reports all cases that differ.
#[track_caller]
fn lints(cases: &[(&str, &str)]) {
    let differs = |(files, wanted): &(&str, &str)| {
        let found = Folder::with(files).lint().join(", ");
        (found != *wanted).then(|| format!("{files}\n  wanted: {wanted}\n   found: {found}\n"))
    };
    let failures: Vec<_> = cases.iter().filter_map(differs).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
