//! Findings as JSON and as SARIF.

use std::fmt::Write;

use jigworks_harness::{Diagnostic, platform, text};
use serde_json::{Value, json};

use crate::javascript::Web;
use crate::{Check, Pack, Rule, tree};

pub fn finding(finding: &Diagnostic) -> Value {
    let place = finding.origin();
    json!({
        "rule": finding.code,
        "severity": finding.severity,
        "file": place.map(|place| &place.file),
        "line": place.and_then(|place| place.line),
        "message": finding.message,
        "help": finding.help,
        "excerpt": place.and_then(|place| place.excerpt.as_ref()),
    })
}

/// One member of `results` in `lint --json`.
pub fn check(pack: &Pack, check: Check, findings: &[(Check, Diagnostic)], strict: bool) -> Value {
    let own: Vec<_> = findings
        .iter()
        .filter(|(of, _)| *of == check)
        .map(|(_, finding)| finding)
        .collect();
    let failures: Vec<_> = own
        .iter()
        .filter(|finding| strict || finding.is_error())
        .map(ToString::to_string)
        .collect();
    let mut result = if check == Check::Javascript {
        javascript(pack, &own)
    } else {
        json!({})
    };
    result["passed"] = json!(failures.is_empty());
    result["error"] = json!((!failures.is_empty()).then(|| text::count(failures.len(), "finding")));
    result["details"] = json!((!failures.is_empty()).then(|| failures.join("\n")));
    result
}

pub(crate) fn javascript(pack: &Pack, findings: &[&Diagnostic]) -> Value {
    let web = Web::of(pack);
    let web_dir = web.folders.first().map(|folder| &folder.path);
    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    let entry = |finding: &&Diagnostic| {
        let place = finding.origin();
        json!({
            "level": if finding.is_error() { "error" } else { "warn" },
            "rule": finding.code,
            "file": place.map(|place| web_dir.and_then(|folder| tree::below(&place.file, folder)).unwrap_or(&place.file)),
            "line": place.and_then(|place| place.line),
            "message": finding.message,
        })
    };
    json!({
        "web_dir": web_dir,
        "namespaces": web.namespaces,
        "namespaces_declared": web.is_named,
        "summary": { "errors": errors, "warnings": findings.len() - errors },
        "findings": findings.iter().map(entry).collect::<Vec<_>>(),
    })
}

/// SARIF 2.1.0. Paths start at the working folder if the pack is in it, as code scanning expects
/// of a repository's root, and else at the pack.
pub fn sarif(pack: &Pack, findings: &[(Check, Diagnostic)]) -> Value {
    let here = std::env::current_dir().and_then(std::fs::canonicalize).ok();
    let prefix = here
        .and_then(|here| Some(platform::slashed(pack.folder().strip_prefix(here).ok()?)))
        .unwrap_or_default();
    let rules = Rule::ALL.iter().map(|rule| {
        json!({ "id": rule.name(), "shortDescription": { "text": rule.name().replace('-', " ") }, "help": { "text": rule.remedy() } })
    });
    let results = findings.iter().map(|(_, finding)| {
        let locations = finding.origin().map(|place| {
            let uri = percent_encoded(&tree::join(&prefix, &place.file));
            let mut region = json!({ "startLine": place.line.unwrap_or(1) });
            if let Some(excerpt) = &place.excerpt {
                region["snippet"] = json!({ "text": excerpt });
            }
            json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
        });
        // Brackets in a SARIF message start a link.
        let message = format!(
            "{}; {}",
            finding.message,
            finding.help.as_deref().unwrap_or_default()
        );
        json!({
            "ruleId": finding.code,
            "level": finding.severity,
            "message": { "text": message.replace('[', "\\[").replace(']', "\\]") },
            "locations": Vec::from_iter(locations),
        })
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "comfy-test", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Vec<_>>() } },
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

fn percent_encoded(path: &str) -> String {
    let mut uri = String::new();
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}
