//! Finding the pack's own line in the stacks that Python prints.

use std::path::Path;

use jigworks_harness::platform;

/// A file's path within the pack, and a line.
pub type Place = (String, usize);

/// The innermost frame of the pack in an exception's traceback.
pub fn last_frame(text: &str, pack: &Path) -> Option<Place> {
    text.lines().rev().find_map(|line| frame(line, pack))
}

/// The stack that faulthandler printed for a crash or a timeout, with the pack's innermost frame.
/// A timeout lists every thread, and the one that runs nodes is the one that matters.
pub fn dumped<'a>(log: &'a str, pack: &Path) -> Option<(&'a str, Option<Place>)> {
    let start = log
        .rfind("Fatal Python error:")
        .or_else(|| log.rfind("Timeout ("))?;
    let dump = log[start..].split("\nExtension modules:").next()?;
    let innermost = |stack: &str| stack.lines().find_map(|line| frame(line, pack));
    let threads = || {
        dump.split("\n\n")
            .filter(|stack| innermost(stack).is_some())
    };
    let ours = threads()
        .find(|stack| stack.contains("comfy_test"))
        .or_else(|| threads().next());
    let stack = ours.unwrap_or(dump);
    // The terminal shows the end of a detail, and this kind of stack has its innermost call first.
    let end = stack
        .match_indices('\n')
        .nth(11)
        .map_or(stack.len(), |(index, _)| index);
    Some((&stack[..end], innermost(stack)))
}

fn frame(line: &str, pack: &Path) -> Option<Place> {
    let (file, rest) = line
        .trim_start()
        .strip_prefix("File \"")?
        .rsplit_once("\", line ")?;
    let number = rest.split([',', ' ']).next()?.parse().ok()?;
    Some((within(Path::new(&unescaped(file)), pack)?, number))
}

pub fn within(file: &Path, pack: &Path) -> Option<String> {
    let real = || {
        Some(
            platform::canonical(file)
                .ok()?
                .strip_prefix(platform::canonical(pack).ok()?)
                .ok()?
                .to_owned(),
        )
    };
    let relative = file
        .strip_prefix(pack)
        .ok()
        .map(Path::to_owned)
        .or_else(real)?;
    Some(platform::slashed(&relative))
}

/// faulthandler writes what is not ASCII as `\xe9` or `\u5317`.
fn unescaped(file: &str) -> String {
    let mut parts = file.split('\\');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let digits = [('x', 2), ('u', 4), ('U', 8)]
            .into_iter()
            .find(|(mark, _)| part.starts_with(*mark));
        let decoded = digits.and_then(|(_, count)| {
            let character = char::from_u32(u32::from_str_radix(part.get(1..=count)?, 16).ok()?)?;
            (!character.is_ascii()).then(|| (character, &part[count + 1..]))
        });
        let (character, rest) = decoded.unwrap_or(('\\', part));
        text.push(character);
        text.push_str(rest);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hang_is_placed_in_the_thread_that_runs_nodes() {
        let log = "got prompt\nTimeout (0:00:02)!\nThread 0x1 (most recent call first):\n  \
            File \"/c/caf\\xe9/poll.py\", line 3 in poll\n\nThread 0x2 (most recent call first):\n  \
            File \"/lib/time.py\", line 9 in wait\n  File \"/c/caf\\xe9/nodes.py\", line 7 in run\n  \
            File \"/r/comfy_test/probe.py\", line 1 in watched\n";
        let (_, place) = dumped(log, Path::new("/c/café")).unwrap();
        assert_eq!(place, Some(("nodes.py".to_owned(), 7)));
    }

    #[test]
    fn an_exception_is_placed_at_the_packs_innermost_line() {
        let text = "  File \"/p/a.py\", line 1, in f\n  File \"/p/b/c.py\", line 2, in g\n  File \"/pp/d.py\", line 3";
        assert_eq!(
            last_frame(text, Path::new("/p")),
            Some(("b/c.py".to_owned(), 2))
        );
    }
}
