use jigworks::{Exit, output};
use jigworks_harness::style::{BAD, GOOD, NOTICE, paint};
use jigworks_harness::{Diagnostic, Result, report, text};
use jigworks_template::lint::{self, Policy, Verdict};
use jigworks_template::{Reading, Request, Source, Template, Version};
use serde_json::json;

use crate::options::{Global, SourceArgs};

/// Check a template without answering its questions
#[derive(Debug, clap::Args)]
pub struct LintArgs {
    /// A folder, or the address of a repository
    #[arg(default_value = ".")]
    template: String,

    #[command(flatten)]
    source: SourceArgs,

    /// Fail on the findings with this code, or on all `warnings`
    #[arg(short = 'D', long, value_name = "CODE")]
    deny: Vec<String>,

    /// Drop the findings with this code, or all `warnings`
    #[arg(short = 'A', long, value_name = "CODE")]
    allow: Vec<String>,
}

impl LintArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let policy = Policy::new(&self.deny, &self.allow)?;
        let host = global.host(false, false)?;
        let request = Request {
            reading: Reading::Text,
            ..self.source.request(&self.template, &host)
        };
        let source = Source::open(&request, &host)?;
        let is_head = request.version == Version::Default && !source.revision.dirty;
        let (checked, is_stale) = std::thread::scope(|scope| {
            let stale =
                scope.spawn(|| is_head && source.has_uncommitted_changes().unwrap_or(false));
            let checked = Template::from_source(source.clone(), &request, &host)
                .and_then(|template| Ok((lint::check(&template)?, template)));
            (checked, stale.join().unwrap_or(false))
        });
        if is_stale {
            let warning = Diagnostic::warning(
                "tpl::resolve::uncommitted",
                format!(
                    "this checks {}, but the working tree has uncommitted changes",
                    source.revision
                ),
            );
            output::diagnostic(&warning.with_help("pass --dirty to check those"));
        }
        let (findings, template) = checked?;
        let findings = findings
            .iter()
            .map(|finding| (finding, policy.verdict(finding)));
        let findings = findings.filter(|(_, verdict)| *verdict != Some(Verdict::Allowed));
        let findings: Vec<_> = findings
            .map(|(finding, verdict)| (finding, verdict == Some(Verdict::Denied)))
            .collect();
        report(&template, &findings, is_stale, global)
    }
}

/// Each finding comes with whether it is denied.
fn report(
    template: &Template,
    findings: &[(&Diagnostic, bool)],
    is_stale: bool,
    global: &Global,
) -> Result<Exit> {
    let errors = findings
        .iter()
        .filter(|(finding, _)| finding.is_error())
        .count();
    let (warnings, denied) = (
        findings.len() - errors,
        findings.iter().filter(|(_, denied)| *denied).count(),
    );
    for (finding, _) in findings.iter().filter(|_| !global.json) {
        if report::on_github() {
            output::data(report::annotation(finding) + "\n")?;
        }
        output::say(finding.styled() + "\n");
    }
    let totals = format!(
        "{}, {}",
        text::count(errors, "error"),
        text::count(warnings, "warning")
    );
    global.say(match (errors, denied, warnings) {
        (0, 0, 0) => format!(
            "{} in {}",
            paint(GOOD, "No problems found"),
            text::printable(&template.name)
        ),
        (0, 0, _) => paint(NOTICE, totals),
        (_, 0, _) => paint(BAD, totals),
        _ => paint(BAD, format!("{totals}, {denied} denied")),
    });
    let root = format!("{}/", template.root);
    let diagnostics = findings.iter().map(|(finding, denied)| {
        let place = finding.origin();
        json!({
            "severity": finding.severity,
            "code": finding.code,
            "message": finding.chain().iter().map(|link| &*link.message).collect::<Vec<_>>().join(": "),
            "help": finding.help,
            "path": place.map(|place| place.file.strip_prefix(&root).unwrap_or(&place.file)),
            "denied": denied,
            "file": place.map(|place| &place.file),
            "line": place.and_then(|place| place.line),
        })
    });
    global.finish(json!({
        "template": template.name,
        "diagnostics": diagnostics.collect::<Vec<_>>(),
        "errors": errors,
        "warnings": warnings,
        "denied": denied,
        "revision": template.source().revision,
        "uncommittedChanges": is_stale,
    }))?;
    Ok(Exit::passed(errors + denied == 0))
}
