//! Whether a file parses as what its name says that it is.

use rustc_hash::FxHashSet;
use serde_saphyr::granit_parser::{Event, Parser};

use super::python::Python;
use super::{Fault, Rule, extension_of, json, name_of};

const XML: [&str; 17] = [
    "xml", "svg", "xsd", "xsl", "xslt", "plist", "csproj", "fsproj", "vbproj", "vcxproj", "nuspec",
    "resx", "xaml", "wxs", "qrc", "pom", "iml",
];

/// A byte offset, and what is wrong there.
pub(super) type Complaint = (usize, String);

pub(super) fn find(python: &Python, path: &str, whole: &str) -> Option<Fault> {
    let text = whole.trim_start_matches('\u{feff}');
    let mut repeated = None;
    let (language, result) = match (name_of(path), &*extension_of(path)) {
        ("Pipfile" | "Cargo.lock" | "uv.lock" | "poetry.lock", _) | (_, "toml") => {
            ("TOML", toml(text))
        }
        (".clang-format" | ".clang-tidy" | ".yamllint", _) | (_, "yml" | "yaml" | "cff") => {
            ("YAML", yaml(text, &mut repeated))
        }
        (_, "json" | "jsonc" | "ipynb" | "webmanifest" | "code-workspace") => {
            ("JSON", json::parse(path, text))
        }
        (_, "py" | "pyi" | "pyw") => ("Python", python.parse(text)),
        (_, extension) if XML.contains(&extension) => ("XML", xml(text)),
        _ => return None,
    };
    let (rule, offset, message) = match (result, repeated) {
        (Err((offset, why)), _) => (
            Rule::Syntax,
            offset,
            format!("is not valid {language}: {why}"),
        ),
        (Ok(()), Some((offset, key))) => (
            Rule::RepeatedKey,
            offset,
            format!("has the key `{key}` twice"),
        ),
        (Ok(()), None) => return None,
    };
    Some(Fault {
        rule,
        message,
        offset: Some(whole.floor_char_boundary(offset + whole.len() - text.len())),
    })
}

/// The start of a line that is counted from 1.
pub(super) fn line_start(text: &str, line: usize) -> usize {
    let before = text.split_inclusive('\n').take(line.saturating_sub(1));
    before.map(str::len).sum()
}

fn toml(text: &str) -> Result<(), Complaint> {
    toml::de::DeTable::parse(text).map(drop).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        (offset, error.message().trim().to_owned())
    })
}

/// Syntax alone, so that any tag and any number of documents will do.
fn yaml(text: &str, repeated: &mut Option<Complaint>) -> Result<(), Complaint> {
    // For each open collection: a mapping's keys, and how many nodes it has had.
    let mut open: Vec<(Option<FxHashSet<String>>, usize)> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) =
            event.map_err(|error| (line_start(text, error.marker().line()), error.info()))?;
        if let (true, Some((keys, nodes))) = (event.is_node(), open.last_mut()) {
            if let (Some(keys), Some((key, _)), 0) = (keys, event.scalar(), *nodes % 2)
                && key != "<<"
                && !keys.insert(key.to_owned())
            {
                repeated
                    .get_or_insert_with(|| (line_start(text, span.start.line()), key.to_owned()));
            }
            *nodes += 1;
        }
        match event {
            Event::MappingStart { .. } => open.push((Some(FxHashSet::default()), 0)),
            Event::SequenceStart { .. } => open.push((None, 0)),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(open.pop()),
            _ => {}
        }
    }
    Ok(())
}

fn xml(text: &str) -> Result<(), Complaint> {
    use roxmltree::{Document, Error, ParsingOptions};
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    match Document::parse_with_options(text, options) {
        Ok(_) => Ok(()),
        // An external DTD, which nothing here fetches, may declare it.
        Err(Error::UnknownEntityReference(..)) if text.contains("<!DOCTYPE") => Ok(()),
        Err(error) => {
            let message = error.to_string();
            let why = message
                .rsplit_once(" at ")
                .map_or(&*message, |(head, _)| head);
            Err((line_start(text, error.pos().row as usize), why.to_owned()))
        }
    }
}
