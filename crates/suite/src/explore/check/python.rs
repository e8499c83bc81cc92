//! Whether Python parses, without parsing again the statements that renderings share.

use std::hash::BuildHasher;
use std::sync::{PoisonError, RwLock};

use ruff_text_size::Ranged;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::syntax::Complaint;

#[derive(Debug, Default)]
pub(super) struct Python {
    /// The hashes of whole lines that are a top-level statement. Any sequence of those is a module.
    sound: RwLock<FxHashSet<u64>>,
}

impl Python {
    pub fn parse(&self, text: &str) -> Result<(), Complaint> {
        let first_line = text.lines().next().unwrap_or_default();
        if first_line.starts_with("#!") && first_line.contains("python2") {
            return Ok(());
        }
        let mut parts = self.new_parts(text).into_iter();
        if parts.all(|part| self.learn(part).is_ok()) {
            return Ok(());
        }
        // A cut may have fallen inside a statement, so only the whole can be found wrong.
        self.learn(text)
    }

    /// What lies between the statements that are known to be sound.
    fn new_parts<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let sound = self.sound.read().unwrap_or_else(PoisonError::into_inner);
        let lines = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
        let cuts = lines.filter(|&start| is_cut(text, start));
        let (mut parts, mut part, mut start) = (Vec::new(), 0, 0);
        for end in cuts.chain([text.len()]) {
            if sound.contains(&FxBuildHasher.hash_one(&text[start..end])) {
                parts.extend((part < start).then(|| &text[part..start]));
                part = end;
            }
            start = end;
        }
        parts.extend((part < start).then(|| &text[part..]));
        parts
    }

    fn learn(&self, text: &str) -> Result<(), Complaint> {
        let parsed = ruff_python_parser::parse_module(text)
            .map_err(|error| (error.location.start().to_usize(), error.error.to_string()))?;
        let starts = parsed.suite().iter().map(|line| line.start().to_usize());
        let cuts = starts.filter(|&start| is_cut(text, start));
        let mut sound = self.sound.write().unwrap_or_else(PoisonError::into_inner);
        let mut start = 0;
        for end in cuts.chain([text.len()]) {
            sound.insert(FxBuildHasher.hash_one(&text[start..end]));
            start = end;
        }
        Ok(())
    }
}

/// Whether a line that may start a top-level statement starts here.
fn is_cut(text: &str, offset: usize) -> bool {
    let (before, after) = text.split_at(offset);
    after.starts_with(|first: char| first.is_ascii_alphabetic())
        && before.ends_with('\n')
        && !before.ends_with("\\\n")
        && !before.ends_with("\\\r\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const LINES: [&str; 16] = [
        "a = 1\n",
        "a = 1",
        "b = 2\r\n",
        "if a:\n    b\n",
        "else:\n    b\n",
        "def f():\n",
        "    pass\n",
        "@wraps\n",
        "x = (\n",
        ")\n",
        "s = '''\n",
        "'''\n",
        "a = 1; \\\n",
        "# note\n",
        "\n",
        "\u{feff}",
    ];

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn what_was_parsed_before_changes_no_verdict(
            files in prop::collection::vec(
                prop::collection::vec(prop::sample::select(&LINES[..]), 0..6),
                200,
            ),
        ) {
            let python = Python::default();
            for text in files.iter().map(|lines| lines.concat()) {
                prop_assert_eq!(python.parse(&text), Python::default().learn(&text), "{:?}", text);
            }
        }
    }

    #[test]
    fn only_what_is_new_is_parsed() {
        let python = Python::default();
        assert_eq!(python.parse("a = 1\nif a:\n    b\nc = 2\n"), Ok(()));
        let parts = python.new_parts("a = 1\nif a:\n    d\ne\nc = 2\n");
        assert_eq!(parts, ["if a:\n    d\ne\n"]);
    }
}
