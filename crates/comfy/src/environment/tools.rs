//! uv, and the Python that it builds on.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use jigworks_harness::platform;

use crate::cache::{Cache, Layer};
use crate::problem::{Fallible, Problem};
use crate::progress::Progress;
use crate::settings::Settings;

const NO_UV: &str = "comfy::install::no_uv";

/// pip's settings, and uv's names for them.
const PIP_SETTINGS: [(&str, &[&str]); 4] = [
    ("PIP_INDEX_URL", &["UV_DEFAULT_INDEX", "UV_INDEX_URL"]),
    ("PIP_EXTRA_INDEX_URL", &["UV_INDEX", "UV_EXTRA_INDEX_URL"]),
    ("PIP_TRUSTED_HOST", &["UV_INSECURE_HOST"]),
    ("PIP_CERT", &["SSL_CERT_FILE"]),
];

/// What would make Python load other code, or look for bytecode elsewhere.
pub const FOREIGN_VARIABLES: [&str; 6] = [
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONPYCACHEPREFIX",
    "PYTHONSAFEPATH",
    "PYTHONOPTIMIZE",
    "VIRTUAL_ENV",
];

pub struct Uv {
    pub program: PathBuf,
    pub variables: Vec<(String, OsString)>,
    _layer: Option<Layer>,
}

impl Uv {
    /// The one on `PATH`, else one that pip installs into the cache.
    pub fn find(settings: &Settings, cache: &Cache, progress: Progress<'_>) -> Fallible<Self> {
        let mut variables = Vec::new();
        for (pip, uv) in PIP_SETTINGS {
            if uv.iter().all(|name| env::var_os(name).is_none()) {
                variables.extend(env::var_os(pip).map(|value| (uv[0].to_owned(), value)));
            }
        }
        variables.extend(
            settings
                .for_uv()
                .map(|(name, value)| (name.clone(), value.into())),
        );
        let name = format!("uv{}", env::consts::EXE_SUFFIX);
        // Our wheel depends on uv, and its environment need not be active.
        let beside = || {
            Some(
                platform::canonical(&env::current_exe().ok()?)
                    .ok()?
                    .with_file_name(&name),
            )
            .filter(|uv| uv.is_file())
        };
        if let Some(program) = platform::find_program("uv").or_else(beside) {
            return Ok(Self {
                program,
                variables,
                _layer: None,
            });
        }
        let program = |layer: &Path| layer.join("bin").join(&name);
        let layer = cache.layer(
            ("uv", &[]),
            |layer| program(layer).exists(),
            |folder| {
                progress.phase("installing uv");
                let failure = Problem::error(NO_UV, "uv is not on PATH, and pip cannot install it")
                    .help("install uv: https://docs.astral.sh/uv/getting-started/installation/");
                let python = ["python3", "python"]
                    .into_iter()
                    .find_map(platform::find_program);
                let mut pip = Command::new(python.ok_or_else(|| failure.clone())?);
                pip.args([
                    "-m",
                    "pip",
                    "install",
                    "--only-binary=:all:",
                    "uv",
                    "--target",
                ])
                .arg(folder);
                pip.current_dir(folder)
                    .env_remove("PIP_REQUIRE_VIRTUALENV")
                    .env("PIP_USER", "0");
                progress.require(pip, failure)?;
                Ok("uv".to_owned())
            },
        )?;
        Ok(Self {
            program: program(&layer.path),
            variables,
            _layer: Some(layer),
        })
    }

    /// uv in a folder, where it would also read a project's own settings.
    pub fn command(&self, folder: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .current_dir(folder)
            .envs(self.variables.iter().cloned());
        for name in FOREIGN_VARIABLES
            .into_iter()
            .chain(["PYTHONDONTWRITEBYTECODE"])
        {
            command.env_remove(name);
        }
        command
            .env("NO_COLOR", "1")
            .env("UV_NO_WRAP", "1")
            .env("GIT_TERMINAL_PROMPT", "0");
        command
    }

    /// An interpreter that uv knows, else one of pyenv's, else one that uv downloads.
    pub fn python(
        &self,
        version: &str,
        folder: &Path,
        progress: Progress<'_>,
    ) -> Fallible<PathBuf> {
        let find = || -> Fallible<_> {
            let arguments = ["python", "find", "--system", "--no-project", "--", version];
            let found = progress.command(self.command(folder, &arguments))?;
            Ok(found
                .succeeded()
                .then(|| PathBuf::from(found.stdout.trim())))
        };
        if let Some(python) = find()?.or_else(|| under_pyenv(version)) {
            return Ok(python);
        }
        let mut failure = Problem::error("comfy::install::no_python", format!("Python {version} is not installed"))
            .value(version)
            .help(format!(
                "install it, as with `uv python install {version}`, or change `python_version` in comfy-test.toml"
            ));
        let saved = self
            .variables
            .iter()
            .find(|(name, _)| name == "UV_PYTHON_DOWNLOADS");
        let downloads = saved
            .map(|(_, value)| value.clone())
            .or_else(|| env::var_os("UV_PYTHON_DOWNLOADS"));
        if downloads.is_none_or(|value| value == "automatic") {
            progress.phase(&format!("downloading Python {version}"));
            failure.diagnostic.message += ", and uv cannot download it";
            let install = self.command(folder, &["python", "install", "--no-bin", "--", version]);
            progress.require(install, failure.clone())?;
        }
        find()?.ok_or(failure)
    }
}

/// pyenv's shims answer only for the versions that are switched on.
fn under_pyenv(version: &str) -> Option<PathBuf> {
    let root = env::var_os("PYENV_ROOT").map(PathBuf::from);
    let versions = root
        .or_else(|| Some(env::home_dir()?.join(".pyenv")))?
        .join("versions");
    let matching = std::fs::read_dir(versions)
        .ok()?
        .flatten()
        .filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let patch = format!("{name}.0")
                .strip_prefix(&format!("{version}."))?
                .parse::<f32>()
                .ok()?;
            let program = if cfg!(windows) {
                "python.exe"
            } else {
                "bin/python"
            };
            Some((patch, entry.path().join(program))).filter(|(_, python)| python.exists())
        });
    matching
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, python)| python)
}
