//! The text of one source file, and positions in it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;

use crate::tree::FileId;

/// The largest source file that is read.
const MAX_BYTES: u64 = 32 << 20;

/// A byte of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Site {
    pub file: FileId,
    pub offset: u32,
}

#[derive(Default)]
pub(crate) struct Source {
    pub text: String,
    starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(text: String) -> Self {
        let starts = OnceLock::new();
        Self { text, starts }
    }

    /// Reads as browsers and pip do: by the byte-order mark, else as UTF-8.
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = read_bytes(path)?;
        Ok(Self::new(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    }

    fn starts(&self) -> &[usize] {
        self.starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let ends = memchr::memchr2_iter(b'\n', b'\r', bytes)
                .filter(|&at| !bytes[at..].starts_with(b"\r\n"));
            std::iter::once(0).chain(ends.map(|at| at + 1)).collect()
        })
    }

    /// The line, from 1, that holds the byte.
    pub fn line_of(&self, offset: u32) -> usize {
        self.starts()
            .partition_point(|&start| start <= offset as usize)
    }

    /// Where a line starts, and its text without the ending.
    pub fn line(&self, number: usize) -> (usize, &str) {
        let starts = self.starts();
        let start = starts[number - 1];
        let end = starts.get(number).copied().unwrap_or(self.text.len());
        (start, self.text[start..end].trim_end_matches(['\r', '\n']))
    }

    pub fn line_count(&self) -> usize {
        self.starts().len()
    }
}

pub(crate) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        let message = format!("it is larger than {} MiB", MAX_BYTES >> 20);
        return Err(io::Error::other(message));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// An index into a source as an offset; [`MAX_BYTES`] keeps it in range.
pub(crate) fn offset(index: usize) -> u32 {
    u32::try_from(index).unwrap_or(u32::MAX)
}

/// A parser's sentence as a lowercase fragment.
pub(crate) fn fragment(sentence: &str) -> String {
    let mut text = sentence.trim_end_matches('.').to_owned();
    if text
        .as_bytes()
        .get(1)
        .is_some_and(|second| !second.is_ascii_uppercase())
        && let Some(first) = text.get_mut(..1)
    {
        first.make_ascii_lowercase();
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_line_ending_gives_the_same_lines(
            lines in prop::collection::vec("[a-zé]{1,5}", 1..8),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        ) {
            let source = Source::new(lines.join(ending));
            for (line, number) in lines.iter().zip(1..) {
                let (start, text) = source.line(number);
                prop_assert_eq!(text, line);
                prop_assert_eq!(source.line_of(offset(start)), number);
            }
        }
    }
}
