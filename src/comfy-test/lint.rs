//! `comfy-test lint`: the static checks, with no Python, environment or server.

use std::fmt::Write;
use std::path::PathBuf;

use jigworks::{Exit, output};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files, style, text};
use jigworks_pack::{Check, Rule, report};
use serde_json::json;

use crate::opened::Opened;

/// Warnings of one rule that are shown in full; the others get a line each.
const SHOWN_IN_FULL: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Choice {
    Syntax,
    Javascript,
    Accel,
    Warnings,
    Hazards,
    All,
}

/// Check a pack's sources without running them
#[derive(Debug, clap::Args)]
pub struct LintArgs {
    /// The pack's folder
    #[arg(default_value = ".")]
    path: PathBuf,

    /// The checks to run
    #[arg(short = 'k', long, value_delimiter = ',', default_value = "all")]
    check: Vec<Choice>,

    /// Fail on warnings too
    #[arg(long)]
    strict: bool,

    /// Show every warning with its excerpt and remedy
    #[arg(short, long)]
    verbose: bool,

    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,

    /// Also write the findings as SARIF, for code scanning
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,

    /// List the rules instead
    #[arg(long, conflicts_with_all = ["strict", "json", "sarif"])]
    rules: bool,
}

impl LintArgs {
    fn checks(&self) -> Vec<Check> {
        let choice = |check| match check {
            Check::Javascript => Choice::Javascript,
            Check::Accel => Choice::Accel,
            Check::Warnings => Choice::Warnings,
            Check::Hazards => Choice::Hazards,
            _ => Choice::Syntax,
        };
        let is_chosen = |check: &Check| {
            self.check.contains(&Choice::All) || self.check.contains(&choice(*check))
        };
        Check::LINT.into_iter().filter(is_chosen).collect()
    }

    pub fn run(&self) -> Result<Exit> {
        if self.rules {
            return list_rules();
        }
        let Some(Opened {
            pack,
            config_warning,
        }) = Opened::at(&self.path, self.json)?
        else {
            return Ok(Exit::Attention);
        };
        let checks = self.checks();
        let findings = pack.lint(&checks);
        let fails = |finding: &Diagnostic| self.strict || finding.is_error();
        let passed = !findings.iter().any(|(_, finding)| fails(finding));
        if let Some(path) = &self.sarif {
            let document = format!("{:#}\n", report::sarif(&pack, &findings));
            files::write_atomically(path, document.as_bytes())
                .or_diagnostic("comfy::pack::write_failed", || {
                    format!("cannot write `{}`", path.display())
                })?;
        }
        if self.json {
            let result = |check: &Check| {
                (
                    check.name().to_owned(),
                    report::check(&pack, *check, &findings, self.strict),
                )
            };
            output::json(&json!({
                "pack_dir": pack.folder().to_string_lossy(),
                "checks": checks.iter().map(|check| check.name()).collect::<Vec<_>>(),
                "passed": passed,
                "config_warning": config_warning,
                "results": checks.iter().map(result).collect::<serde_json::Map<_, _>>(),
                "findings": findings.iter().map(|(_, finding)| report::finding(finding)).collect::<Vec<_>>(),
            }))?;
        } else {
            show(&findings, passed, self.verbose);
        }
        Ok(Exit::passed(passed))
    }
}

fn list_rules() -> Result<Exit> {
    let mut lines = String::new();
    for rule in Rule::ALL {
        let _ = writeln!(
            lines,
            "{:<12}{:<30}{}",
            rule.check().name(),
            rule.name(),
            rule.remedy()
        );
    }
    output::data(lines)?;
    Ok(Exit::Success)
}

/// Warnings by rule, then errors, which so end up nearest to the prompt.
fn show(findings: &[(Check, Diagnostic)], passed: bool, verbose: bool) {
    let (errors, mut warnings): (Vec<_>, Vec<_>) = findings
        .iter()
        .map(|(_, finding)| finding)
        .partition(|finding| finding.is_error());
    warnings.sort_by_cached_key(|warning| Rule::find(&warning.code));
    let mut lines = String::new();
    for alike in warnings.chunk_by(|one, other| one.code == other.code) {
        let (full, brief) = alike.split_at(if verbose {
            alike.len()
        } else {
            alike.len().min(SHOWN_IN_FULL)
        });
        for warning in full {
            let _ = writeln!(lines, "{}\n", warning.styled());
        }
        for warning in brief {
            let label = style::paint(style::NOTICE, format!("warning[{}]:", warning.code));
            let _ = writeln!(lines, "{label} {}", text::printable(&warning.to_string()));
        }
        lines.extend(brief.first().map(|_| '\n'));
    }
    for error in &errors {
        let _ = writeln!(lines, "{}\n", error.styled());
    }
    let verdict = if passed {
        style::paint(style::GOOD, "passed")
    } else {
        style::paint(style::BAD, "failed")
    };
    output::say(format!(
        "{lines}{verdict}: {}, {}",
        text::count(errors.len(), "error"),
        text::count(warnings.len(), "warning")
    ));
}
