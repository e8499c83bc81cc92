//! JSON, and the dialect with comments and trailing commas that many tools read.

use super::syntax::{Complaint, line_start};
use super::{extension_of, is_in_folder, name_of};

/// Their readers take plain JSON only, whatever the file seems to be.
const STRICT: [&str; 4] = [
    "package.json",
    "package-lock.json",
    "composer.json",
    "cookiecutter.json",
];
/// How the names start whose readers take a trailing comma.
const RELAXED: [&str; 14] = [
    "tsconfig",
    "jsconfig",
    "devcontainer",
    ".devcontainer",
    "deno.",
    "biome.",
    "turbo.",
    "typedoc.",
    "appsettings",
    "launchSettings",
    "pyrightconfig",
    "cspell",
    ".cspell",
    "api-extractor",
];

pub(super) fn parse(path: &str, text: &str) -> Result<(), Complaint> {
    let Err(complaint) = parse_strictly(text) else {
        return Ok(());
    };
    let (name, extension) = (name_of(path), extension_of(path));
    if STRICT.contains(&name) || extension == "ipynb" {
        return Err(complaint);
    }
    let is_relaxed = matches!(&*extension, "jsonc" | "code-workspace")
        || RELAXED.iter().any(|start| name.starts_with(start))
        || is_in_folder(path, &[".vscode", ".zed", ".devcontainer"]);
    let plain = blank_extras(text, false);
    let has_comments = plain != text;
    if !is_relaxed && !has_comments {
        return Err(complaint);
    }
    // `.eslintrc.json` takes comments, but no trailing comma.
    let plain = blank_extras(text, !name.starts_with(".eslintrc"));
    if is_relaxed && plain.trim().is_empty() {
        return Ok(());
    }
    parse_strictly(&plain)
}

fn parse_strictly(text: &str) -> Result<(), Complaint> {
    let parsed = serde_json::from_str::<serde::de::IgnoredAny>(text);
    parsed.map(drop).map_err(|error| {
        // Skipping values is quick, but building them gives the better message.
        let error = serde_json::from_str::<serde_json::Value>(text)
            .err()
            .unwrap_or(error);
        let message = error.to_string();
        let why = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(head, _)| head);
        let offset = line_start(text, error.line()) + error.column().saturating_sub(1);
        (offset, why.to_owned())
    })
}

/// Spaces in place of comments, and of trailing commas if asked, so that offsets stay right.
fn blank_extras(text: &str, trailing_commas: bool) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let (mut index, mut comma, mut previous) = (0, None, b'[');
    while let Some(&byte) = bytes.get(index) {
        let rest = &text.as_bytes()[index..];
        let until = |end: &[u8]| rest[2..].windows(end.len()).position(|found| found == end);
        let comment = match rest {
            [b'/', b'/', ..] => until(b"\n").map_or(rest.len(), |length| length + 2),
            [b'/', b'*', ..] => until(b"*/").map_or(0, |length| length + 4),
            _ => 0,
        };
        if comment > 0 {
            let comment = bytes[index..index + comment].iter_mut();
            comment
                .filter(|byte| **byte != b'\n')
                .for_each(|byte| *byte = b' ');
        } else if !byte.is_ascii_whitespace() {
            if let (b'}' | b']', Some(comma), true) = (byte, comma, trailing_commas) {
                bytes[comma] = b' ';
            }
            comma = (byte == b',' && !matches!(previous, b'[' | b'{')).then_some(index);
            previous = byte;
            if byte == b'"' {
                index += string_length(rest) - 1;
            }
        }
        index += 1;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// With both quotes.
fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    while let Some(&byte) = text.get(length).filter(|&&byte| byte != b'"') {
        length += if byte == b'\\' { 2 } else { 1 };
    }
    length + 1
}
