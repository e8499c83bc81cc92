//! Machine settings. They say where things come from and go to, never what runs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files, text};

const INVALID: &str = "comfy::settings::invalid";
const PREFIX: &str = "COMFY_TEST_";

/// A setting's name without `COMFY_TEST_`, and its default in words.
#[derive(Clone, Copy, Debug)]
pub struct Setting(&'static str, &'static str);

impl Setting {
    pub const COMFYUI_SOURCE: Self = Self("COMFYUI_SOURCE", "https://github.com/Comfy-Org/ComfyUI");
    pub const TORCH_INDEX: Self = Self("TORCH_INDEX", "PyTorch's index for the lane");
    pub const TORCH_VERSION: Self = Self("TORCH_VERSION", "the config's");
    pub const PYTHON_VERSION: Self = Self("PYTHON_VERSION", "the config's");
    pub const PYTHON: Self = Self("PYTHON", "found beside the attached ComfyUI, or on PATH");
    pub const CHROMIUM: Self = Self("CHROMIUM", "found on PATH");
    pub const BROWSER_OFFLINE: Self = Self("BROWSER_OFFLINE", "off");
    pub const CUDA: Self = Self("CUDA", "off");
    pub const LANE: Self = Self("LANE", "this host's");
    pub const RUN_URL: Self = Self("RUN_URL", "none");
    pub const VERBOSE: Self = Self("VERBOSE", "off");
    pub const LOGS_DIR: Self = Self("LOGS_DIR", "~/comfy-test-logs");
    pub const CACHE_DIR: Self = Self("CACHE_DIR", "~/.comfy-test/cache");
    pub const WORKSPACE_DIR: Self = Self("WORKSPACE_DIR", "~/.comfy-test/runs");
    pub const MODELS_DIR: Self = Self("MODELS_DIR", "~/.comfy-test/models");

    pub const FOLDERS: [Self; 4] = [
        Self::LOGS_DIR,
        Self::CACHE_DIR,
        Self::WORKSPACE_DIR,
        Self::MODELS_DIR,
    ];
    pub const OTHERS: [Self; 11] = [
        Self::COMFYUI_SOURCE,
        Self::TORCH_INDEX,
        Self::TORCH_VERSION,
        Self::PYTHON_VERSION,
        Self::PYTHON,
        Self::CHROMIUM,
        Self::BROWSER_OFFLINE,
        Self::CUDA,
        Self::LANE,
        Self::RUN_URL,
        Self::VERBOSE,
    ];

    pub fn name(self) -> String {
        format!("{PREFIX}{}", self.0)
    }

    pub fn default(self) -> &'static str {
        self.1
    }

    fn names() -> impl Iterator<Item = String> {
        Self::FOLDERS
            .into_iter()
            .chain(Self::OTHERS)
            .map(Self::name)
    }
}

/// The peer's settings, which a shared file may still hold. They have no effect.
const RETIRED: [&str; 8] = [
    "PLATFORM",
    "RUN_CONSUMER",
    "RUN_DEV",
    "SHOW_CONSOLE_ERRORS",
    "SHOW_CONSOLE_WARNINGS",
    "VRAM_DEBUG",
    "LOCAL_UTILS",
    "INSTALL_VIDEO",
];

#[derive(Clone, Debug)]
pub struct Settings {
    home: PathBuf,
    saved: BTreeMap<String, String>,
}

impl Settings {
    pub fn load() -> Result<Self> {
        let home = env::home_dir().ok_or_else(|| {
            Diagnostic::error(INVALID, "there is no home folder").with_help("set HOME")
        })?;
        let mut settings = Self {
            home,
            saved: BTreeMap::new(),
        };
        let (file, source) = (settings.file().display().to_string(), settings.source()?);
        for (index, line) in source.lines().enumerate() {
            let entry = entry(line).map_err(|error| error.at_line(&file, &source, index + 1))?;
            settings.saved.extend(entry);
        }
        Ok(settings)
    }

    pub fn file(&self) -> PathBuf {
        self.home.join(".comfy-test").join("settings.env")
    }

    /// The value and where it comes from. The environment wins, and an empty value is none.
    pub fn find(&self, setting: Setting) -> Option<(String, &'static str)> {
        let name = setting.name();
        let inherited = env::var(&name).ok().map(|value| (value, "environment"));
        let saved = self
            .saved
            .get(&name)
            .map(|value| (value.clone(), "settings.env"));
        inherited
            .into_iter()
            .chain(saved)
            .find(|(value, _)| !value.is_empty())
    }

    pub fn get(&self, setting: Setting) -> Option<String> {
        self.find(setting).map(|(value, _)| value)
    }

    pub fn is_on(&self, setting: Setting) -> bool {
        let value = self.get(setting).unwrap_or_default().to_lowercase();
        ["1", "true", "yes", "on"].contains(&value.as_str())
    }

    /// The value or the default, with a leading `~` expanded.
    pub fn expanded(&self, setting: Setting) -> String {
        let value = self
            .get(setting)
            .unwrap_or_else(|| setting.default().to_owned());
        match value.strip_prefix("~/") {
            Some(rest) => self.home.join(rest).display().to_string(),
            None => value,
        }
    }

    pub fn folder(&self, setting: Setting) -> PathBuf {
        let path = self.expanded(setting);
        std::path::absolute(&path).unwrap_or_else(|_| path.into())
    }

    /// The file's `UV_*` lines, for uv, unless the environment has its own.
    pub(crate) fn for_uv(&self) -> impl Iterator<Item = (&String, &String)> {
        let saved = self.saved.iter();
        saved.filter(|(name, _)| name.starts_with("UV_") && env::var_os(name).is_none())
    }

    /// Saves `NAME=VALUE` assignments, keeping the rest of the file. An empty value removes one.
    pub fn save(&self, assignments: &[String]) -> Result<()> {
        let mut lines: Vec<_> = self.source()?.lines().map(str::to_owned).collect();
        for assignment in assignments {
            if assignment.contains(['\n', '\r']) {
                return Err(Diagnostic::error(
                    INVALID,
                    "a setting cannot hold a line break",
                ));
            }
            let Some((name, value)) = entry(assignment)? else {
                continue;
            };
            lines.retain(|line| !matches!(entry(line), Ok(Some((saved, _))) if saved == name));
            lines.extend((!value.is_empty()).then(|| format!("{name}={value}")));
        }
        let file = self.file();
        files::write_atomically(&file, (lines.join("\n") + "\n").as_bytes())
            .or_diagnostic(INVALID, || format!("cannot write {}", file.display()))
    }

    fn source(&self) -> Result<String> {
        let file = self.file().display().to_string();
        match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => {
                let bytes = read.or_diagnostic(INVALID, || format!("cannot read {file}"))?;
                text::decode(INVALID, &file, &bytes)
            }
        }
    }
}

fn entry(line: &str) -> Result<Option<(String, String)>> {
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let Some((name, value)) = line.trim_start_matches("export ").split_once('=') else {
        let error = Diagnostic::error(INVALID, format!("`{line}` is not a setting"));
        return Err(error.with_help("write NAME=VALUE"));
    };
    let name = name.trim();
    let is_retired = name
        .strip_prefix(PREFIX)
        .is_some_and(|name| RETIRED.contains(&name));
    if !(is_retired || name.starts_with("UV_") || Setting::names().any(|known| known == name)) {
        return Err(
            Diagnostic::error(INVALID, format!("unknown setting `{name}`"))
                .with_help("see `comfy-test settings` for the names")
                .suggesting(name, Setting::names()),
        );
    }
    let value = value.trim();
    let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    let value = unquoted('"').or_else(|| unquoted('\'')).unwrap_or(value);
    Ok(Some((name.to_owned(), value.to_owned())))
}
