//! Showing a template's own words, so that they can neither drive the terminal nor pass for ours.

use jigworks::output;
use jigworks_harness::style::{FAINT, NAME, STRONG, paint};
use jigworks_harness::text;

use crate::options::Global;

const MOST_BYTES: usize = 8 << 10;
const LINK: &str = "\x1b]8;;";

pub fn show(global: &Global, title: &str, note: &str) {
    if note.trim().is_empty() {
        return;
    }
    let kept = &note[..note.floor_char_boundary(MOST_BYTES)];
    global.say(paint(FAINT, format!("┌─ {title}")));
    for line in kept.trim_end().lines() {
        let line = if output::is_colored() {
            styled(line)
        } else {
            plain(line)
        };
        global.say(format!("{} {line}", paint(FAINT, "│")));
    }
    global.say(paint(
        FAINT,
        if kept.len() < note.len() {
            "└─ cut at 8 KiB"
        } else {
            "└─"
        },
    ));
}

fn plain(line: &str) -> String {
    text::strip_escapes(line).replace(
        |character: char| character.is_control() && character != '\t',
        "",
    )
}

/// Colours and HTTPS links stay. A line without them is read as Markdown.
fn styled(line: &str) -> String {
    if !line.contains('\x1b') {
        return markdown(&plain(line));
    }
    let (mut safe, mut from) = (String::new(), 0);
    for (at, _) in line.match_indices('\x1b') {
        if let Some(length) = harmless(&line[at..]).filter(|_| at >= from) {
            safe.extend([&plain(&line[from..at]), &line[at..at + length]]);
            from = at + length;
        }
    }
    let closing = if line.contains(LINK) {
        "\x1b]8;;\x07"
    } else {
        ""
    };
    format!("{safe}{}{closing}\x1b[0m", plain(&line[from..]))
}

/// The length of the sequence that starts the text, if it is a colour or a link's start or end.
fn harmless(text: &str) -> Option<usize> {
    if let Some(rest) = text.strip_prefix("\x1b[") {
        let end = rest.find(|character: char| !character.is_ascii_digit() && character != ';')?;
        return rest[end..].starts_with('m').then_some(end + 3);
    }
    let rest = text.strip_prefix(LINK)?;
    let (address, after) = rest.split_at(rest.find(char::is_control)?);
    let end = ["\x07", "\x1b\\"]
        .into_iter()
        .find(|end| after.starts_with(end))?;
    (address.is_empty() || address.starts_with("https://"))
        .then_some(LINK.len() + address.len() + end.len())
}

fn markdown(line: &str) -> String {
    if let Some(heading) = line
        .strip_prefix('#')
        .and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '))
    {
        return paint(STRONG, heading);
    }
    let spans = |text: &str, mark: &str, style, rest: &dyn Fn(&str) -> String| {
        if text.matches(mark).count() % 2 == 1 {
            return rest(text);
        }
        let parts = text.split(mark).enumerate();
        parts
            .map(|(index, part)| {
                if index % 2 == 1 {
                    paint(style, part)
                } else {
                    rest(part)
                }
            })
            .collect::<String>()
    };
    spans(line, "`", NAME, &|text| {
        spans(text, "**", STRONG, &str::to_owned)
    })
}
