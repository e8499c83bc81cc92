//! Findings in the paths that a template can produce.

use std::collections::{BTreeSet, HashMap};

use jigworks_harness::{Diagnostic, Severity};

use crate::SourceFile;
use crate::jinja::{self, Shape};
use crate::render::refusal;
use crate::template::Core;

const MOST_SHAPES: usize = 32;
const ATTACHMENT: &str = ".config/git.tpl.toml";

pub fn check(core: &Core) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    let mut segments = HashMap::new();
    let mut claims = Claims::default();
    let mut reported = BTreeSet::new();
    for file in &core.files {
        let mut paths = vec![Shape::default()];
        for text in file.name.split('/') {
            let shapes = segments.entry(text).or_insert_with(|| {
                let shapes = shapes(text, core);
                findings
                    .extend(degenerate(text, &shapes).map(|finding| finding.in_file(&*file.path)));
                findings.extend(
                    shapes
                        .iter()
                        .find_map(|shape| reserved(&shape.text))
                        .map(|finding| finding.in_file(&*file.path)),
                );
                shapes
            });
            paths = below(&paths, shapes);
        }
        for path in paths {
            if path.text == ATTACHMENT {
                let finding = Diagnostic::error(
                    RESERVED,
                    format!("`{ATTACHMENT}` is where a project records its template"),
                );
                findings.push(finding.in_file(&*file.path).with_help("do not render it"));
            }
            let mut clash = claims.add(&path, file);
            // The original tools allow it, and conditions may exclude each other in ways that no text shows.
            if core.foreign.is_some() && !path.given.is_empty() {
                clash = clash.map(|finding| finding.with_severity(Severity::Warning));
            }
            findings.extend(clash.filter(|finding| reported.insert(finding.message.clone())));
        }
    }
    findings
}

/// The conditions that hold whenever a path is rendered at all.
pub fn conditions(path: &str, core: &Core) -> Vec<String> {
    let of_segment = |text| {
        let mut rendered = shapes(text, core)
            .into_iter()
            .filter(|shape| !shape.text.is_empty());
        let mut common = rendered.next().map_or_default(|shape| shape.given);
        rendered.for_each(|shape| common.retain(|condition| shape.given.contains(condition)));
        common
    };
    path.split('/').flat_map(of_segment).collect()
}

fn shapes(text: &str, core: &Core) -> Vec<Shape> {
    let plain = |text: String, literal: &str| {
        vec![Shape {
            text,
            literal: literal.to_owned(),
            given: Vec::new(),
        }]
    };
    if !core.bodies.dialect().has_tags(text) {
        return plain(text.trim().to_owned(), text.trim());
    }
    let mut shapes = jinja::shapes(text, core.bodies.dialect())
        .unwrap_or_else(|| plain(format!("{{{{{text}}}}}"), ""));
    for shape in &mut shapes {
        shape.text = shape.text.trim().to_owned();
    }
    shapes
}

/// Each path with each shape of the next part.
fn below(paths: &[Shape], parts: &[Shape]) -> Vec<Shape> {
    let pairs = paths
        .iter()
        .flat_map(|path| parts.iter().map(move |part| (path, part)));
    let possible = pairs
        .filter(|(path, part)| !part.text.is_empty() && !Shape::excludes(&path.given, &part.given));
    let joined = possible.take(MOST_SHAPES).map(|(path, part)| {
        let pieces: Vec<_> = [&*path.text, &*part.text]
            .into_iter()
            .filter(|piece| !matches!(*piece, "" | "."))
            .collect();
        Shape {
            text: pieces.join("/"),
            literal: String::new(),
            given: [&path.given[..], &part.given].concat(),
        }
    });
    joined.collect()
}

/// A name whose condition leaves a stump behind, as `{% if x %}a{% endif %}.yml` leaves `.yml`.
fn degenerate(text: &str, shapes: &[Shape]) -> Option<Diagnostic> {
    let is_stump_of = |stump: &Shape, whole: &Shape| {
        let stem = whole
            .text
            .strip_suffix(&stump.text)
            .filter(|stem| !stem.is_empty());
        stem.is_some() && stump.text != "." && stump.text.starts_with(['.', '-', '_'])
    };
    let stump = shapes
        .iter()
        .find(|stump| shapes.iter().any(|whole| is_stump_of(stump, whole)))?;
    let finding = Diagnostic::error(
        "tpl::lint::degenerate_path",
        format!(
            "when its condition is false, `{text}` becomes `{}`",
            stump.text
        ),
    );
    Some(finding.with_help("put the whole name, all but a final `.jinja`, inside the `{% if %}`"))
}

const RESERVED: &str = "tpl::lint::reserved_name";

fn reserved(text: &str) -> Option<Diagnostic> {
    // A value could be anything, so a harmless letter stands for each.
    let pieces = text
        .split("{{")
        .map(|piece| piece.rsplit_once("}}").map_or(piece, |(_, rest)| rest));
    let fixed = pieces.collect::<Vec<_>>().join("x");
    fixed
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .find_map(|part| {
            if let Some(problem) = refusal(part) {
                return Some(
                    Diagnostic::error(RESERVED, format!("the name `{part}` {problem}"))
                        .with_help("rename it"),
                );
            }
            let stem = part
                .split('.')
                .next()
                .unwrap_or_default()
                .trim_end()
                .to_ascii_uppercase();
            let is_port = stem
                .strip_prefix("COM")
                .or(stem.strip_prefix("LPT"))
                .is_some_and(|number| matches!(number.as_bytes(), [b'1'..=b'9']));
            let is_device = is_port || ["CON", "PRN", "AUX", "NUL"].contains(&&*stem);
            let is_malformed = part.ends_with('.')
                || part.contains(|character: char| {
                    character.is_control() || "<>:\"|?*".contains(character)
                });
            (is_device || is_malformed).then(|| {
                Diagnostic::warning(
                    RESERVED,
                    format!("Windows cannot hold a file named `{part}`"),
                )
                .with_help("rename it, so that the project can be checked out there")
            })
        })
}

/// The files and folders seen so far, by their paths in lower case.
#[derive(Default)]
struct Claims<'a>(HashMap<String, Vec<Claim<'a>>>);

struct Claim<'a> {
    path: String,
    is_file: bool,
    given: Vec<String>,
    source: &'a str,
}

impl<'a> Claims<'a> {
    fn add(&mut self, shape: &Shape, file: &'a SourceFile) -> Option<Diagnostic> {
        let folders = shape
            .text
            .match_indices('/')
            .map(|(end, _)| (&shape.text[..end], false));
        let mut finding = None;
        for (path, is_file) in folders.chain([(&*shape.text, true)]) {
            let claims = self.0.entry(path.to_lowercase()).or_default();
            let clashes = |claim: &&Claim<'_>| {
                (is_file || claim.is_file || claim.path != path)
                    && claim.source != &*file.path
                    && !Shape::excludes(&claim.given, &shape.given)
            };
            finding = finding.or_else(|| {
                claims
                    .iter()
                    .find(clashes)
                    .map(|other| clash(path, other, file))
            });
            if is_file
                || !claims.iter().any(|claim| {
                    claim.path == path
                        && !claim.is_file
                        && claim
                            .given
                            .iter()
                            .all(|condition| shape.given.contains(condition))
                })
            {
                claims.push(Claim {
                    path: path.to_owned(),
                    is_file,
                    given: shape.given.clone(),
                    source: &file.path,
                });
            }
        }
        finding
    }
}

fn clash(path: &str, other: &Claim<'_>, file: &SourceFile) -> Diagnostic {
    let finding = if other.path == path {
        Diagnostic::error(
            "tpl::lint::collision",
            format!(
                "this and `{}` can both need the path `{path}`",
                other.source
            ),
        )
        .with_help("rename one, or make their conditions exclude each other")
    } else {
        Diagnostic::warning(
            "tpl::lint::case_collision",
            format!(
                "`{path}` and `{}` are one name on Windows and macOS",
                other.path
            ),
        )
        .with_help("let them differ by more than letter case")
    };
    finding.in_file(&*file.path)
}
