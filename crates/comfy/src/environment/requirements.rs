//! Installing packs' requirements, on top of ComfyUI's.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use jigworks_harness::Result;

use super::base::{self, Base, CONFLICTS};
use super::changes::{Judge, TORCH, blame, required_name};
use super::tools::Uv;
use super::venv::{Venv, normalised};
use crate::cache::{DAY, Layer};
use crate::job::Job;
use crate::problem::{Fallible, OnDisk, Problem};
use crate::progress::Progress;

pub const FILE: &str = "requirements.txt";
const KIND: &str = "requirements";

pub struct Installer<'a> {
    pub job: &'a Job,
    pub uv: &'a Uv,
    pub base: &'a Base,
    pub judge: &'a Judge<'a>,
    /// The installed packs, the one under test first.
    pub packs: &'a [PathBuf],
    pub progress: Progress<'a>,
}

impl Installer<'_> {
    /// Makes the run's environment in `folder`. Gives it with its conflicts and its layer.
    pub fn environment(&self, folder: PathBuf) -> Fallible<(Venv, String, Option<Layer>)> {
        let texts = self.texts()?;
        let create = |folder, below| {
            let venv = Venv::at(folder, Some(below));
            venv.create(self.uv, &below.python(), self.progress)
                .map(|()| venv)
        };
        let lines = || texts.iter().flat_map(|text| text.lines()).map(str::trim);
        if lines().all(|line| line.is_empty() || line.starts_with('#')) {
            return Ok((create(folder, &self.base.venv)?, String::new(), None));
        }
        if lines().any(names_other_files) {
            let venv = create(folder, &self.base.venv)?;
            let conflicts = self.install(&venv)?;
            return Ok((venv, conflicts, None));
        }
        // A layer serves for a day: after that, a user would get other versions.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let day = (now.as_secs() / DAY.as_secs()).to_string();
        let base = self.base.venv.folder.to_string_lossy();
        let config = &self.job.config;
        let words = texts
            .iter()
            .chain(&config.extra_pip_indices)
            .chain(&config.accept);
        let inputs: Vec<_> = [&*base, &day]
            .into_iter()
            .chain(words.map(String::as_str))
            .collect();
        let layer = self.job.cache.layer(
            (KIND, &inputs),
            |_| true,
            |layer| {
                self.forget_old_layers()?;
                let conflicts = self.install(&create(layer.join("venv"), &self.base.venv)?)?;
                fs::write(layer.join(CONFLICTS), conflicts).on(layer)?;
                Ok(format!("the requirements of {}", self.job.name))
            },
        )?;
        let conflicts = fs::read_to_string(layer.path.join(CONFLICTS)).on(&layer.path)?;
        let below = Venv::at(layer.path.join("venv"), Some(&self.base.venv));
        Ok((create(folder, &below)?, conflicts, Some(layer)))
    }

    fn texts(&self) -> Result<Vec<String>> {
        let files = self
            .packs
            .iter()
            .map(|pack| pack.join(FILE))
            .filter(|file| file.exists());
        files
            .map(|file| Ok(String::from_utf8_lossy(&fs::read(&file).on(&file)?).into_owned()))
            .collect()
    }

    fn forget_old_layers(&self) -> Result<()> {
        for entry in self.job.cache.entries() {
            if entry.id.starts_with(KIND) && entry.unused_for > DAY {
                self.job.cache.remove(&entry.id)?;
            }
        }
        Ok(())
    }

    fn install(&self, venv: &Venv) -> Fallible<String> {
        venv.as_a_whole(|| {
            for pack in self.packs.iter().filter(|pack| pack.join(FILE).exists()) {
                let name = pack.file_name().unwrap_or_default().to_string_lossy();
                self.progress
                    .phase(&format!("installing the requirements of {name}"));
                let pip = |option: &str| -> Fallible<String> {
                    let finished = self.progress.command(self.command(venv, pack, option))?;
                    if finished.succeeded() {
                        Ok(finished.stderr)
                    } else {
                        Err(self.failure(pack, &finished.stderr))
                    }
                };
                // Another torch is refused before its gigabytes are downloaded.
                self.refuse_new_torch(&pip("--dry-run")?)?;
                pip("--compile-bytecode")?;
            }
            base::conflicts(venv, self.uv, self.progress)
        })
    }

    fn command(&self, venv: &Venv, pack: &std::path::Path, option: &str) -> Command {
        // pip, which users run, takes the best version from any index.
        let arguments = [
            "pip",
            "install",
            option,
            "--index-strategy=unsafe-best-match",
            "-r",
            FILE,
        ];
        let mut command = self.uv.command(pack, &arguments);
        command.arg("--python").arg(venv.python());
        command.args(
            self.job
                .config
                .extra_pip_indices
                .iter()
                .map(|index| format!("--index={index}")),
        );
        command
    }

    fn refuse_new_torch(&self, planned: &str) -> Fallible<()> {
        for line in planned
            .lines()
            .filter_map(|line| line.trim().strip_prefix("+ "))
        {
            let (name, new) = line
                .split_once("==")
                .or_else(|| line.split_once(" @ "))
                .unwrap_or_default();
            let name = normalised(name);
            if let Some(old) = self
                .judge
                .original
                .get(&name)
                .filter(|_| TORCH.contains(&&*name))
                && let Some(problem) = self.judge.change(&name, &old.version, Some(new))
            {
                return Err(blame(problem, &self.job.folder, FILE));
            }
        }
        Ok(())
    }

    /// Names the requirement that uv's explanation mentions first.
    fn failure(&self, pack: &PathBuf, explanation: &str) -> Problem {
        let name = pack.file_name().unwrap_or_default().to_string_lossy();
        let mut problem = Problem::error(
            "comfy::install::requirements_failed",
            format!("the requirements of {name} cannot be installed"),
        )
        .detail(explanation)
        .help("correct the requirement, or name its index in `extra_pip_indices`");
        if self.packs.first() != Some(pack) {
            return problem.package(&name);
        }
        let text = fs::read(pack.join(FILE)).unwrap_or_default();
        let required: Vec<_> = String::from_utf8_lossy(&text)
            .lines()
            .map(required_name)
            .collect();
        let reason = explanation
            .split_once("error")
            .map_or(explanation, |(_, reason)| reason);
        let mut words = reason.split([' ', '`', '\n']).map(required_name);
        if let Some(package) = words.find(|word| !word.is_empty() && required.contains(word)) {
            problem.diagnostic.message = format!("the requirement {package} cannot be installed");
            problem = problem.package(&package);
        }
        blame(problem, &self.job.folder, FILE)
    }
}

/// Whether a line of a requirements file depends on more than its own text and an index.
fn names_other_files(line: &str) -> bool {
    let line = line.split(" #").next().unwrap_or_default();
    let is_remote = line.contains("://") && !line.contains("file:");
    !line.starts_with('#')
        && !is_remote
        && (line.starts_with(['-', '.'])
            || line.contains(['/', '\\'])
            || line.contains(".whl")
            || line.contains(".tar"))
}
