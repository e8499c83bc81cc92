//! `explore --write`: findings, and answers that reach every branch, as case files.

use std::path::Path;

use jigworks_harness::{OrDiagnostic, Result, files};
use jigworks_template::Answers;
use serde::Serialize;

use super::check::Rule;
use super::{Exploration, Finding};

const FINDING: &str = "finding-";
const BRANCHES: &str = "branches-";
const DIGITS: usize = 6;

#[derive(Serialize)]
struct Saved<'a> {
    answers: &'a Answers,
    #[serde(skip_serializing_if = "Option::is_none")]
    expect: Option<serde_json::Value>,
}

/// Whether a case's name is one that [`save`] gives.
pub(super) fn is_saved(name: &str) -> bool {
    let digest = name.rsplit('-').next().unwrap_or_default();
    (name.starts_with(FINDING) || name.starts_with(BRANCHES))
        && digest.len() == DIGITS
        && digest.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Gives the new files' names. A name comes from the content, and no file is ever replaced.
pub(super) fn save(exploration: &Exploration, folder: &Path) -> Result<Vec<String>> {
    let findings = exploration.findings.iter().map(|finding| {
        let (path, _) = finding.place();
        let remark = format!("`git tpl explore` found: {}", finding.message());
        let saved = Saved {
            answers: &finding.answers,
            expect: expectation(finding),
        };
        (
            format!(
                "{FINDING}{}",
                slug(finding.output.as_deref().unwrap_or(path))
            ),
            remark,
            saved,
        )
    });
    let covering = exploration.covering.iter().map(|answers| {
        let remark =
            "One of the cases with which `git tpl explore` took every branch that it could.";
        (
            BRANCHES.to_owned(),
            remark.to_owned(),
            Saved {
                answers,
                expect: None,
            },
        )
    });
    let mut names = Vec::new();
    for (start, remark, saved) in findings.chain(covering) {
        let json = format!("{:#}\n", serde_json::json!(saved));
        let remark = remark.replace(char::is_control, " ");
        // TOML has no null.
        let toml = toml::to_string(&saved).ok();
        let (extension, text) = toml.map_or(("json", json.clone()), |toml| {
            ("toml", format!("# {remark}\n\n{toml}"))
        });
        let name = format!(
            "{start}{}.{extension}",
            &files::sha256(json.as_bytes())[..DIGITS]
        );
        let path = folder.join(&name);
        if !path.exists() {
            files::write_atomically(&path, text.as_bytes())
                .or_diagnostic("tpl::ops::write_failed", || {
                    format!("cannot write {}", path.display())
                })?;
            names.push(name);
        }
    }
    Ok(names)
}

fn expectation(finding: &Finding) -> Option<serde_json::Value> {
    let output = finding.output.as_ref()?;
    let has_wrong_name = matches!(finding.rule, Some(Rule::Stump | Rule::MisplacedSuffix));
    Some(serde_json::json!({ if has_wrong_name { "absent" } else { "valid" }: [output] }))
}

/// A file's name in lowercase words, each followed by a hyphen.
fn slug(path: &str) -> String {
    let name = path
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .take(4)
        .flat_map(|word| [word, "-"])
        .collect()
}
