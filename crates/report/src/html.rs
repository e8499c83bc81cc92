//! The templates of the pages, and their filters. Every value that they print is escaped.

use base64::Engine as _;
use jigworks_harness::{OrDiagnostic, Result, text};
use jigworks_pack::Lane;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use sha2::{Digest, Sha256};

const BROKEN: &str = "comfy::report::broken_page";

const TEMPLATES: [(&str, &str); 7] = [
    ("base.html", include_str!("../pages/base.html")),
    ("branch.html", include_str!("../pages/branch.html")),
    ("finding.html", include_str!("../pages/finding.html")),
    ("parts.html", include_str!("../pages/parts.html")),
    ("root.html", include_str!("../pages/root.html")),
    ("run.html", include_str!("../pages/run.html")),
    ("workflow.html", include_str!("../pages/workflow.html")),
];
const STYLE: &str = include_str!("../pages/style.css");
const SCRIPT: &str = include_str!("../pages/script.js");

pub struct Pages(pub Environment<'static>);

impl Pages {
    pub fn new() -> Result<Self> {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build();
        environment.set_syntax(syntax.or_diagnostic(BROKEN, || "cannot set up the report")?);
        environment.set_recursion_limit(100);
        for (name, source) in TEMPLATES {
            let added = environment.add_template(name, source);
            added.or_diagnostic(BROKEN, || "cannot set up the report")?;
        }
        // A browser hashes the script after it has made every line end an LF.
        let script = SCRIPT.replace('\r', "");
        let digest = base64::prelude::BASE64_STANDARD.encode(Sha256::digest(&script));
        environment.add_global("script_digest", digest);
        environment.add_global("script", Value::from_safe_string(script));
        environment.add_global("style", Value::from_safe_string(STYLE.to_owned()));
        environment.add_filter("duration", duration);
        environment.add_filter("moment", moment);
        environment.add_filter("size", size);
        environment.add_filter("of", |number, noun: &str| text::count(number, noun));
        environment.add_filter("lane_label", |name: &str| {
            Lane::find(name).map_or(name, |lane| lane.label).to_owned()
        });
        environment.add_test("web_address", |address: Option<&str>| {
            address.is_some_and(|text| text.starts_with("https://") || text.starts_with("http://"))
        });
        Ok(Self(environment))
    }

    pub fn render(&self, name: &str, context: &impl serde::Serialize) -> Result<String> {
        (self.0.get_template(name))
            .and_then(|template| template.render(Serde(context)))
            .or_diagnostic(BROKEN, || "cannot make the report")
    }
}

pub fn duration(seconds: f64) -> String {
    let whole = seconds.round();
    if seconds < 0.9995 {
        format!("{:.0} ms", seconds * 1000.0)
    } else if seconds < 59.95 {
        format!("{seconds:.1} s")
    } else {
        format!("{} min {} s", (whole / 60.0).floor(), whole % 60.0)
    }
}

/// From GiB.
pub fn size(gibibytes: f64) -> String {
    if gibibytes < 1.0 {
        format!("{:.0} MiB", gibibytes * 1024.0)
    } else {
        format!("{gibibytes:.1} GiB")
    }
}

fn moment(timestamp: &str) -> String {
    timestamp.parse::<jiff::Timestamp>().map_or_else(
        |_| timestamp.to_owned(),
        |moment| moment.strftime("%Y-%m-%d %H:%M UTC").to_string(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_never_round_into_the_next_unit() {
        let shown = [0.0124, 0.9996, 59.96, 119.6].map(duration);
        assert_eq!(shown, ["12 ms", "1.0 s", "1 min 0 s", "2 min 0 s"]);
    }
}
