//! A ComfyUI of the run's own, with the pack installed as a user would install it.

mod base;
mod changes;
mod models;
mod requirements;
mod tools;
mod venv;

use std::fs;
use std::path::{Path, PathBuf};

use jigworks_harness::{Result, platform};

pub use self::base::torch_requirements;
use self::base::{Base, CONFLICTS, Origin};
use self::changes::{Judge, blame};
use self::requirements::Installer;
use self::tools::Uv;
use self::venv::Venv;
pub use self::venv::{Interpreter, Packages};
use crate::cache::Layer;
use crate::job::Job;
use crate::problem::{Fallible, OnDisk, Problem};
use crate::progress::Progress;
use crate::settings::Setting;
use crate::source::copy_folder;
use crate::{remote, traceback};

const SCRIPT: &str = "install.py";
/// What the server and the pack write to, and a fresh run would find empty.
const SCRATCH: [&str; 3] = ["input", "output", "user"];

pub struct Installation {
    pub comfyui: PathBuf,
    /// The installed copy of the pack.
    pub pack: PathBuf,
    /// What the requirements did to ComfyUI's packages.
    findings: Vec<Problem>,
    venv: Venv,
    conflicts: String,
    base: Base,
    uv: Uv,
    _requirements: Option<Layer>,
}

impl Installation {
    /// Everything up to the pack's own install script, in `folder`.
    pub fn new(job: &Job, folder: &Path, progress: Progress<'_>) -> Fallible<Self> {
        let origin = Origin::find(job, progress)?;
        let uv = Uv::find(&job.settings, &job.cache, progress)?;
        let base = Base::ensure(job, origin, &uv, progress)?;
        progress.phase("installing the pack");
        let comfyui = folder.join("ComfyUI");
        let left_out = [
            "models/",
            "custom_nodes/example_node",
            "tests/",
            "tests-unit/",
        ];
        copy_folder(&base.source.path, &comfyui, |path| {
            !left_out.iter().any(|start| path.starts_with(start))
        })?;
        link_models(job, &base.source.path, &comfyui, progress)?;
        let pack = comfyui.join("custom_nodes").join(&job.name);
        job.install(&pack)?;
        copy_inputs(job, &comfyui)?;
        let mut packs = vec![pack.clone()];
        for other in &job.comfy_env.node_packs {
            progress.phase(&format!("fetching the pack {}", other.name));
            let folder = pack.with_file_name(&other.name);
            let address = remote::address(&other.repo).unwrap_or_else(|| other.repo.clone());
            remote::fetch(&address, "HEAD", &folder)
                .map_err(|error| Problem::from(error).package(&other.name))?;
            packs.push(folder);
        }
        let original = base.venv.packages()?;
        let judge = Judge {
            requirements: &base.requirements,
            original: &original,
            accepted: &job.config.accept,
        };
        let installer = Installer {
            job,
            uv: &uv,
            base: &base,
            judge: &judge,
            packs: &packs,
            progress,
        };
        let (venv, conflicts, layer) = installer.environment(folder.join("venv"))?;
        let known =
            fs::read_to_string(base.packages.path.join(CONFLICTS)).on(&base.packages.path)?;
        let findings = judge.verdict([&original, &venv.packages()?], [&known, &conflicts]);
        let findings = findings
            .into_iter()
            .map(|found| blame(found, &job.folder, requirements::FILE))
            .collect();
        let conflicts = known + &conflicts;
        let mut installation = Self {
            comfyui,
            pack,
            findings,
            venv,
            conflicts,
            base,
            uv,
            _requirements: layer,
        };
        for other in &packs[1..] {
            let found = installation.run_script(job, other, progress)?;
            installation.findings.extend(found);
        }
        Ok(installation)
    }

    pub fn commit(&self) -> &str {
        &self.base.commit
    }

    pub fn comfyui_version(&self) -> Option<String> {
        assigned(&self.comfyui.join("comfyui_version.py"), "__version__")
    }

    pub fn python_version(&self) -> Option<String> {
        assigned(&self.venv.folder.join("pyvenv.cfg"), "version_info")
    }

    /// Where the frontend's package has its files.
    pub fn frontend_folder(&self) -> Result<PathBuf> {
        let package = self
            .packages()?
            .remove("comfyui-frontend-package")
            .map(|package| package.metadata);
        Ok(package.map_or_else(
            || self.comfyui.join("web"),
            |metadata| {
                metadata
                    .with_file_name("comfyui_frontend_package")
                    .join("static")
            },
        ))
    }

    pub fn packages(&self) -> Result<Packages> {
        self.venv.packages()
    }

    pub fn interpreter(&self, job: &Job) -> Interpreter {
        let mut python = self.venv.interpreter();
        python.variables.extend(self.uv.variables.iter().cloned());
        python.variables.extend([
            ("COMFY_ENV_CUDA_VERSION".to_owned(), "12.8".into()),
            (
                "COMFY_ENV_CACHE_DIR".to_owned(),
                job.cache.root().join("comfy-env").into(),
            ),
        ]);
        let configured = job.comfy_env.env_vars.iter();
        python
            .variables
            .extend(configured.map(|(name, value)| (name.clone(), value.into())));
        python
    }

    /// Runs the pack's own install script. Gives all that was found, from the requirements on.
    pub fn finish(&self, job: &Job, progress: Progress<'_>) -> Vec<Problem> {
        let mut findings = self.findings.clone();
        match self.run_script(job, &self.pack, progress) {
            Ok(found) => findings.extend(found),
            Err(failure) => findings.push(failure),
        }
        findings
    }

    /// Runs a pack's install.py, if it has one, and judges what that did to the packages.
    fn run_script(&self, job: &Job, pack: &Path, progress: Progress<'_>) -> Fallible<Vec<Problem>> {
        if !pack.join(SCRIPT).exists() {
            return Ok(Vec::new());
        }
        let name = pack.file_name().unwrap_or_default().to_string_lossy();
        progress.phase(&format!("running the install.py of {name}"));
        let (original, before) = (self.base.venv.packages()?, self.venv.packages()?);
        let judge = Judge {
            requirements: &self.base.requirements,
            original: &original,
            accepted: &job.config.accept,
        };
        let findings = self.venv.as_a_whole(|| {
            let mut command = self.interpreter(job).command(pack);
            // ComfyUI-Manager, which runs these scripts for users, sets both.
            command
                .arg(pack.join(SCRIPT))
                .env("COMFYUI_PATH", &self.comfyui)
                .env("COMFYUI_FOLDERS_BASE_PATH", &self.comfyui);
            let finished = progress.command(command)?;
            if !finished.succeeded() {
                let message = format!("the install.py of {name} {}", finished.ending);
                let problem = Problem::error("comfy::install::script_failed", message)
                    .detail(&format!("{}{}", finished.stdout, finished.stderr))
                    .help(
                        "users meet the same failure: make the script succeed in a fresh ComfyUI",
                    );
                return Err(match traceback::last_frame(&finished.stderr, &self.pack) {
                    _ if pack != self.pack => problem.package(&name),
                    Some((file, line)) => problem.at(&job.folder, &file, Some(line)),
                    None => problem.at(&job.folder, SCRIPT, None),
                });
            }
            let conflicts = base::conflicts(&self.venv, &self.uv, progress)?;
            Ok(judge.verdict(
                [&before, &self.venv.own_packages()?],
                [&self.conflicts, &conflicts],
            ))
        })?;
        let place = |found| {
            if pack == self.pack {
                blame(found, &job.folder, SCRIPT)
            } else {
                found
            }
        };
        Ok(findings.into_iter().map(place).collect())
    }

    /// Puts the pack and ComfyUI's scratch folders back as a new installation has them.
    pub fn reset(&self, job: &Job) -> Result<()> {
        SCRATCH.into_iter().try_for_each(|name| self.clear(name))?;
        fs::remove_dir_all(&self.pack).on(&self.pack)?;
        job.install(&self.pack)?;
        copy_inputs(job, &self.comfyui)
    }

    /// Puts one of ComfyUI's folders back as it was cloned.
    pub fn clear(&self, name: &str) -> Result<()> {
        let (folder, original) = (self.comfyui.join(name), self.base.source.path.join(name));
        if folder.exists() {
            fs::remove_dir_all(&folder).on(&folder)?;
        }
        if original.exists() {
            copy_folder(&original, &folder, |_| true)
        } else {
            Ok(())
        }
    }
}

/// The value on a file's line `name = value`.
fn assigned(file: &Path, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.trim_matches([' ', '=', '"']).to_owned())
}

fn copy_inputs(job: &Job, comfyui: &Path) -> Result<()> {
    let Some(inputs) = &job.config.inputs else {
        return Ok(());
    };
    copy_folder(&job.folder.join(inputs), &comfyui.join("input"), |_| true)
}

fn link_models(job: &Job, source: &Path, comfyui: &Path, progress: Progress<'_>) -> Fallible<()> {
    let mut folder = job.settings.folder(Setting::MODELS_DIR);
    if folder.join("main.py").exists() {
        folder.push("models");
    }
    if !folder.exists() && source.join("models").exists() {
        copy_folder(&source.join("models"), &folder, |_| true)?;
    }
    fs::create_dir_all(&folder).on(&folder)?;
    for model in &job.config.models {
        models::ensure(model, &folder, &job.cache, progress)?;
    }
    let link = comfyui.join("models");
    Ok(platform::symlink(&folder, &link).on(&link)?)
}
