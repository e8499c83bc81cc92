//! How long each case took, kept in the repository so that shards can be balanced.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::ErrorKind;
use std::path::Path;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files, text};

/// Within the folder of cases.
pub(crate) const FILE: &str = "__timings__/durations";
const READ: &str = "tpl::testing::durations_read";
const HEADER: &str = "# git-tpl durations 1\n# Recorded by --record-durations, in milliseconds.\n";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Durations(BTreeMap<String, u64>);

impl Durations {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let text = text::decode(READ, file, bytes)?;
        let mut durations = Self::default();
        for (index, line) in text.lines().map(str::trim_end).enumerate() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let entry = line.rsplit_once(' ');
            let Some((name, Ok(time))) = entry.map(|(name, time)| (name, time.parse())) else {
                return Err(
                    Diagnostic::error(READ, "expected a case's name and its milliseconds")
                        .at_line(file, &text, index + 1)
                        .with_help("run `git tpl test --record-durations` to write the file again"),
                );
            };
            durations.record(name, time);
        }
        Ok(durations)
    }

    /// Empty if the file was never recorded.
    pub fn read(path: &Path) -> Result<Self> {
        match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            bytes => {
                let bytes =
                    bytes.or_diagnostic(READ, || format!("cannot read {}", path.display()))?;
                Self::parse(&path.to_string_lossy(), &bytes)
            }
        }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mut text = HEADER.to_owned();
        for (name, time) in &self.0 {
            writeln!(text, "{name} {time}").ok();
        }
        let doing = || format!("cannot write {}", path.display());
        files::write_atomically(path, text.as_bytes())
            .or_diagnostic("tpl::testing::durations_write", doing)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }

    pub fn record(&mut self, name: &str, milliseconds: u64) {
        self.0.insert(name.to_owned(), milliseconds);
    }
}
