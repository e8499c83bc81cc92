//! Differences between two texts.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use similar::TextDiff;

use crate::style::{NAME, paint};

/// After this long the diff stays right but may not be the shortest.
const EFFORT: Duration = Duration::from_secs(1);

/// A unified diff with three lines of context.
pub fn unified(old: &str, new: &str, labels: [&str; 2]) -> String {
    let diff = TextDiff::configure().timeout(EFFORT).diff_lines(old, new);
    diff.unified_diff()
        .context_radius(3)
        .header(labels[0], labels[1])
        .to_string()
}

/// Colours the hunks of any unified diff in a text.
pub fn colored(text: &str) -> String {
    let mut has_begun = false;
    let lines = text.split('\n').map(|line| {
        has_begun |= line.starts_with("@@ ");
        let style = match line.chars().next().filter(|_| has_begun) {
            Some('@') => NAME,
            Some('-') => AnsiColor::Red.on_default(),
            Some('+') => AnsiColor::Green.on_default(),
            _ => Style::new(),
        };
        paint(style, line)
    });
    lines.collect::<Vec<_>>().join("\n")
}
