//! A virtual environment, alone or stacked on others.
//!
//! A stacked one reaches the packages below it through a `.pth` file. uv does not follow those, so
//! while an installer runs, each lower package has a stand-in here: its metadata, and no files.
//! The installer then decides exactly as it would in one whole environment, and whatever it
//! replaces lands in this one, in front of the original.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use jigworks_harness::files::{self, FileRef};
use jigworks_harness::{Mode, Result};

use super::tools::{FOREIGN_VARIABLES, Uv};
use crate::problem::{Fallible, OnDisk, Problem};
use crate::progress::Progress;

/// Marks a stand-in.
const MARK: &str = "COMFY_TEST_STAND_IN";

/// By normalised name.
pub type Packages = BTreeMap<String, Package>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub version: String,
    pub metadata: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Venv {
    pub folder: PathBuf,
    below: Option<Box<Venv>>,
}

impl Venv {
    pub fn at(folder: PathBuf, below: Option<&Self>) -> Self {
        Self {
            folder,
            below: below.cloned().map(Box::new),
        }
    }

    pub fn create(&self, uv: &Uv, python: &Path, progress: Progress<'_>) -> Fallible<()> {
        let parent = self.folder.parent().unwrap_or(&self.folder);
        let mut command = uv.command(parent, &["venv", "--quiet", "--no-project", "--python"]);
        command
            .arg(python)
            .arg(&self.folder)
            .env_remove("UV_VENV_SEED");
        let failure = Problem::error(
            "comfy::install::venv_failed",
            "uv cannot make an environment",
        );
        progress.require(command, failure)?;
        let Some(below) = &self.below else {
            return Ok(());
        };
        // A JSON string is a Python string too.
        let path = serde_json::json!(below.site_packages()?.to_string_lossy());
        let link = self.site_packages()?.join("zz-comfy-test.pth");
        fs::write(&link, format!("import site; site.addsitedir({path})\n")).on(&link)?;
        // The `pip` of a lower environment would install into that one.
        let (names, script) = if cfg!(windows) {
            (
                ["pip.bat", "pip3.bat"],
                "@\"%~dp0python.exe\" -m pip %*\r\n",
            )
        } else {
            (
                ["pip", "pip3"],
                "#!/bin/sh\nexec \"$(dirname \"$0\")/python\" -m pip \"$@\"\n",
            )
        };
        let scripts = names.map(|path| FileRef {
            path,
            mode: Mode::Executable,
            bytes: script.as_bytes(),
        });
        Ok(files::write_tree(&self.programs(), &scripts).on(&self.folder)?)
    }

    fn programs(&self) -> PathBuf {
        self.folder
            .join(if cfg!(windows) { "Scripts" } else { "bin" })
    }

    pub fn python(&self) -> PathBuf {
        self.programs()
            .join(format!("python{}", env::consts::EXE_SUFFIX))
    }

    pub fn site_packages(&self) -> Result<PathBuf> {
        if cfg!(windows) {
            return Ok(self.folder.join("Lib").join("site-packages"));
        }
        let library = self.folder.join("lib");
        let versions = fs::read_dir(&library).on(&library)?.flatten();
        let mut candidates = versions.map(|version| version.path().join("site-packages"));
        let missing = std::io::Error::from(std::io::ErrorKind::NotFound);
        candidates
            .find(|path| path.is_dir())
            .ok_or(missing)
            .on(&library)
    }

    /// This environment, activated.
    pub fn interpreter(&self) -> Interpreter {
        let stack = std::iter::successors(Some(self), |venv| venv.below.as_deref());
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(
            stack
                .map(Self::programs)
                .chain(env::split_paths(&inherited)),
        );
        let variables = vec![
            ("PATH".to_owned(), path.unwrap_or(inherited)),
            ("VIRTUAL_ENV".to_owned(), self.folder.clone().into()),
        ];
        Interpreter {
            program: self.python(),
            variables,
            is_isolated: true,
        }
    }

    /// What Python finds, here or below.
    pub fn packages(&self) -> Result<Packages> {
        let mut packages = self
            .below
            .as_deref()
            .map_or(Ok(Packages::new()), Self::packages)?;
        packages.extend(self.own_packages()?);
        Ok(packages)
    }

    /// What an installer finds.
    pub fn own_packages(&self) -> Result<Packages> {
        let folder = self.site_packages()?;
        let entries = fs::read_dir(&folder).on(&folder)?.flatten();
        let packages = entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let (name, version) = name.strip_suffix(".dist-info")?.split_once('-')?;
            Some((
                normalised(name),
                Package {
                    version: version.to_owned(),
                    metadata: entry.path(),
                },
            ))
        });
        Ok(packages.collect())
    }

    /// Runs an installer while every lower package has a stand-in.
    pub fn as_a_whole<T>(&self, install: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
        let folder = self.site_packages()?;
        for package in self
            .packages()?
            .values()
            .filter(|package| !package.metadata.starts_with(&folder))
        {
            stand_in(&package.metadata, &folder).on(&folder)?;
        }
        let result = install();
        for package in self.own_packages()?.values() {
            if package.metadata.join(MARK).exists() {
                fs::remove_dir_all(&package.metadata).on(&package.metadata)?;
            }
        }
        result
    }
}

fn stand_in(metadata: &Path, site_packages: &Path) -> std::io::Result<()> {
    let name = metadata.file_name().unwrap_or_default().to_string_lossy();
    let folder = site_packages.join(&*name);
    fs::create_dir(&folder)?;
    let mut record = Vec::new();
    for file in [
        "METADATA",
        "WHEEL",
        "INSTALLER",
        "entry_points.txt",
        "direct_url.json",
    ] {
        if metadata.join(file).exists() {
            fs::copy(metadata.join(file), folder.join(file))?;
            record.push(format!("{name}/{file},,\n"));
        }
    }
    record.extend([MARK, "RECORD"].map(|file| format!("{name}/{file},,\n")));
    fs::write(folder.join(MARK), "")?;
    fs::write(folder.join("RECORD"), record.concat())
}

/// A package's name as PEP 503 compares it.
pub fn normalised(name: &str) -> String {
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// A Python with the variables that it is run with.
#[derive(Clone, Debug)]
pub struct Interpreter {
    pub program: PathBuf,
    pub variables: Vec<(String, std::ffi::OsString)>,
    /// False for the Python of an attached server, whose surroundings are the user's.
    pub is_isolated: bool,
}

impl Interpreter {
    pub fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.program);
        if self.is_isolated {
            for name in FOREIGN_VARIABLES {
                command.env_remove(name);
            }
        }
        jigworks_git::Git::forget_repository(&mut command);
        // Layers come compiled and stay as they are, and a pack's own bytecode could go stale.
        command.env("PYTHONDONTWRITEBYTECODE", "1");
        command
            .env("PYTHONUNBUFFERED", "1")
            .env("PYTHONIOENCODING", "utf-8");
        command
            .envs(self.variables.iter().cloned())
            .current_dir(folder);
        command
    }
}
