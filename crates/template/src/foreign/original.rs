//! The original tools, run through uv, for templates that bring Python extensions.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, platform, text};
use serde_json::json;

use super::hooks::Runner;
use super::scratch::{SCRATCH, Scratch};
use super::{Foreign, Hooks, Manifest, Sight, from_python};
use crate::host::HOW_TO_TRUST;
use crate::python::object::locked;
use crate::{Answers, Kind, Rendering, Value};

const DRIVER: &str = include_str!("../../python/original.py");
const EXTENSION: &str = "tpl::hooks::extension";
/// More packages for extensions and hooks, between spaces.
const PACKAGES: &str = "GIT_TPL_PYTHON_PACKAGES";

/// The release whose output ours equals, and the modules that are installed with it.
fn tool(kind: Kind) -> (&'static str, &'static [&'static str]) {
    match kind {
        Kind::Copier => (
            "copier==9.19.1",
            &[
                "copier",
                "jinja2",
                "yaml",
                "plumbum",
                "pydantic",
                "packaging",
                "pathspec",
                "questionary",
                "colorama",
            ],
        ),
        _ => (
            "cookiecutter==2.7.1",
            &[
                "cookiecutter",
                "jinja2",
                "yaml",
                "click",
                "rich",
                "requests",
                "slugify",
                "arrow",
                "binaryornot",
                "dateutil",
            ],
        ),
    }
}

/// Modules that extensions commonly import, with their packages.
const COMMON: [(&str, &str); 9] = [
    ("slugify", "python-slugify"),
    ("copier_templates_extensions", "copier-templates-extensions"),
    ("copier_template_extensions", "copier-template-extensions"),
    ("jinja2_time", "jinja2-time"),
    ("cookiecutter", "cookiecutter"),
    ("requests", "requests"),
    ("tomlkit", "tomlkit"),
    ("ruamel", "ruamel.yaml"),
    ("packaging", "packaging"),
];

/// The top-level modules that Python code imports.
fn imports(code: &str) -> impl Iterator<Item = &str> {
    code.split(['\n', ';', '"', '\'']).filter_map(|line| {
        let rest = line
            .trim_start()
            .strip_prefix("import ")
            .or(line.trim_start().strip_prefix("from "))?;
        rest.trim_start().split([' ', '.', ',', '\r']).next()
    })
}

pub(super) fn is_imported(kind: Kind, code: &str) -> bool {
    imports(code).any(|module| tool(kind).1.contains(&module))
}

/// A Python that has the original tool and these packages. uv keeps it in its cache.
pub(super) fn interpreter(runner: &mut Runner<'_>, packages: &[String]) -> Result<PathBuf> {
    let missing = || {
        Diagnostic::error(
            EXTENSION,
            format!(
                "the template's Python code needs {} itself, and `uv` is not on PATH",
                runner.kind
            ),
        )
        .with_help("install uv, which fetches the rest")
    };
    let mut command = Command::new(platform::find_program("uv").ok_or_else(missing)?);
    command.args([
        "tool",
        "run",
        "--quiet",
        "--isolated",
        "--from",
        tool(runner.kind).0,
    ]);
    command
        .args(runner.host.cache.is_offline().then_some("--offline"))
        .current_dir(runner.scratch.path(""));
    let more = std::env::var(PACKAGES).unwrap_or_default();
    command.args(
        packages
            .iter()
            .map(String::as_str)
            .chain(more.split_whitespace())
            .map(|package| format!("--with={package}")),
    );
    command.args([
        "python",
        "-X",
        "utf8",
        "-c",
        "import sys; print(sys.executable)",
    ]);
    let length = runner.output.len();
    let printed = runner.execute(command, "uv tool run")?;
    runner.output.truncate(length);
    Ok(printed.trim().into())
}

pub(crate) fn refusal(foreign: &Foreign, kind: Kind) -> Diagnostic {
    let names = text::quoted(&foreign.options.python_extensions);
    Diagnostic::error(
        "tpl::hooks::untrusted",
        format!("the template is not trusted to run its Python extensions: {names}"),
    )
    .with_help(format!(
        "read them, then {HOW_TO_TRUST}; {kind} itself then renders it, through uv"
    ))
}

/// What the extensions need: a package for each that is not the template's own, and for what those import.
fn packages(foreign: &Foreign, top: &str) -> Result<Vec<String>> {
    let (mut packages, mut modules) =
        (BTreeSet::from(["time-machine".to_owned()]), BTreeSet::new());
    for name in &foreign.options.extensions {
        let file = name
            .split_once(':')
            .map(|(file, _)| file)
            .filter(|file| foreign.shelf.is_file(file));
        let module = name.split(['.', ':']).next().unwrap_or_default();
        let own = super::join(top, module);
        let own: Vec<_> = file
            .map(str::to_owned)
            .into_iter()
            .chain([format!("{own}.py")])
            .chain(foreign.shelf.below(&own).map(str::to_owned))
            .collect();
        let own: Vec<_> = own
            .iter()
            .filter(|path| path.rsplit('.').next() == Some("py") && foreign.shelf.is_file(path))
            .collect();
        for path in &own {
            let code = foreign.shelf.read_path(path)?.unwrap_or_default();
            modules.extend(imports(&String::from_utf8_lossy(&code)).map(str::to_owned));
        }
        let is_name = module
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        packages.extend(
            (own.is_empty() && is_name && module != "jinja2").then(|| module.replace('_', "-")),
        );
    }
    packages.extend(
        COMMON
            .iter()
            .filter(|(module, _)| modules.contains(*module))
            .map(|(_, package)| (*package).to_owned()),
    );
    Ok(packages.into_iter().collect())
}

pub(super) fn render(sight: &Sight<'_>) -> Result<Rendering> {
    let (foreign, template, session) = (sight.foreign, sight.template(), sight.session);
    let scratch = Scratch::new(&sight.folder_name())?;
    let mut runner = sight.runner(&scratch);
    sight.check_out(&scratch.template())?;
    let mut job = json!({
        "kind": template.kind,
        "project": scratch.project,
        "template": scratch.template(),
        "address": sight.address(),
        "answers": sight.given_in_order(),
        "clock": session.pins.seconds(),
        "hooks": foreign.hooks != Hooks::Skip,
        "commit": template.source().revision.commit,
    });
    let top = match &foreign.manifest {
        Manifest::Copier(_) => {
            job["answers_file"] = json!(sight.occasion().answers_file);
            job["described"] = json!(sight.get("_commit").as_ref().map(from_python).transpose()?);
            ""
        }
        Manifest::Cookiecutter(manifest) => {
            job["template"] = json!(scratch.template().join(&manifest.top));
            job["output"] = json!(scratch.path("made"));
            job["places"] = json!(from_python(&crate::python::object::dict(
                manifest.places(sight)
            ))?);
            job["absent"] = json!(
                ["_output_dir", "_repo_dir", "_checkout"]
                    .iter()
                    .filter(|name| job["places"].get(**name).is_none())
                    .collect::<Vec<_>>()
            );
            &manifest.top
        }
    };
    let [driver, order] = ["original.py", "job.json"].map(|name| scratch.path(name));
    let written =
        std::fs::write(&driver, DRIVER).and_then(|()| std::fs::write(&order, job.to_string()));
    written.or_diagnostic(SCRATCH, || "cannot fill the scratch folder")?;
    let mut command = Command::new(interpreter(&mut runner, &packages(foreign, top)?)?);
    command
        .arg(driver)
        .arg(&order)
        .current_dir(scratch.path(""));
    runner
        .execute(command, template.kind.name())
        .map_err(|error| {
            if error.message.contains("No module named") {
                error.with_help(format!(
                    "name the package that has this module in {PACKAGES}"
                ))
            } else {
                error
            }
        })?;
    let answers = std::fs::read_to_string(&order)
        .or_diagnostic(SCRATCH, || "cannot read the answers back")?;
    let answers: Answers = text::parse_json(EXTENSION, "job.json", &answers)?;
    session.of_original.get_or_init(|| answers);
    let (files, folders) = scratch.read(&[], &sight.moves(&scratch))?;
    let names = text::quoted(&foreign.options.python_extensions);
    let notice = Diagnostic::warning(
        EXTENSION,
        format!(
            "{} rendered this through uv, for the Python extensions {names}",
            tool(template.kind).0.replace("==", " ")
        ),
    );
    Ok(Rendering {
        files,
        folders,
        warnings: vec![notice],
        hooks: vec![template.kind.to_string()],
        hook_output: runner.output,
        ..Rendering::default()
    })
}

impl Sight<'_> {
    fn given_in_order(&self) -> Value {
        let mut given: indexmap::IndexMap<_, _> =
            locked(&self.session.given).clone().into_iter().collect();
        let rank = |name: &String| {
            self.occasion()
                .order
                .iter()
                .position(|other| other == name)
                .unwrap_or(usize::MAX)
        };
        given.sort_by_cached_key(|name, _| rank(name));
        Value::Table(given)
    }
}
