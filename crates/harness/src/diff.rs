//! Differences between two texts.

use std::time::Duration;

use similar::TextDiff;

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
