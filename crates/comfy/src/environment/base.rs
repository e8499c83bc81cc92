//! The two layers that every pack shares: ComfyUI's files, and its packages with torch.

use std::fs;
use std::path::Path;
use std::process::Command;

use jigworks_git::url;
use jigworks_harness::{Diagnostic, files};
use jigworks_pack::{Backend, Os};

use super::tools::Uv;
use super::venv::Venv;
use crate::cache::Layer;
use crate::job::Job;
use crate::problem::{Fallible, OnDisk, Problem};
use crate::progress::Progress;
use crate::remote;
use crate::settings::Setting;

const FAILED: &str = "comfy::install::comfyui_failed";
/// What `uv pip check` says of a layer.
pub const CONFLICTS: &str = "conflicts.txt";

/// Which ComfyUI to install, and where from.
pub struct Origin {
    address: String,
    commit: String,
}

impl Origin {
    pub fn find(job: &Job, progress: Progress<'_>) -> Fallible<Self> {
        let mut address = job.settings.expanded(Setting::COMFYUI_SOURCE);
        if !url::is_url(&address) {
            address = job
                .settings
                .folder(Setting::COMFYUI_SOURCE)
                .display()
                .to_string();
        }
        Ok(Self {
            commit: commit(job, &address, progress)?,
            address,
        })
    }
}

pub struct Base {
    pub commit: String,
    pub source: Layer,
    pub packages: Layer,
    pub venv: Venv,
    pub requirements: String,
}

impl Base {
    pub fn ensure(job: &Job, origin: Origin, uv: &Uv, progress: Progress<'_>) -> Fallible<Self> {
        let (Origin { address, commit }, python) = (origin, &job.config.python_version);
        let source = job.cache.layer(
            ("comfyui", &[&commit, python]),
            |_| true,
            |folder| {
                let interpreter = uv.python(python, folder, progress)?;
                progress.phase("fetching ComfyUI");
                remote::fetch(&address, &commit, folder)?;
                fs::remove_dir_all(folder.join(".git")).on(folder)?;
                if !folder.join("main.py").exists() {
                    let message = format!(
                        "{} is not ComfyUI: it has no main.py",
                        url::redacted(&address)
                    );
                    return Err(
                        Problem::error(FAILED, message).help("correct COMFY_TEST_COMFYUI_SOURCE")
                    );
                }
                // Checked by hash, the bytecode stays good in each run's copy.
                let mut compile = Command::new(interpreter);
                compile.args([
                    "-I",
                    "-m",
                    "compileall",
                    "-q",
                    "-j0",
                    "--invalidation-mode=checked-hash",
                ]);
                compile.arg(folder);
                progress.command(compile)?;
                Ok(format!(
                    "ComfyUI {} ({}) for Python {python}",
                    job.config.comfyui_version,
                    &commit[..7]
                ))
            },
        )?;
        let file = source.path.join("requirements.txt");
        let requirements = fs::read_to_string(&file).on(&file)?;
        let (torch, index) = (
            torch_requirements(job.config.torch_version.as_deref())?,
            torch_index(job),
        );
        let inputs = [
            &*requirements,
            python,
            &torch.join(" "),
            index.as_deref().unwrap_or_default(),
        ];
        let venv = |layer: &Path| Venv::at(layer.join("venv"), None);
        let has_python = |layer: &Path| venv(layer).python().exists();
        let packages = job
            .cache
            .layer(("packages", &inputs), has_python, |folder| {
                let venv = venv(folder);
                venv.create(uv, &uv.python(python, folder, progress)?, progress)?;
                install(
                    &venv,
                    uv,
                    &Recipe {
                        torch: &torch,
                        index: index.as_deref(),
                        file: &file,
                    },
                    progress,
                )?;
                fs::write(folder.join(CONFLICTS), conflicts(&venv, uv, progress)?).on(folder)?;
                let torch = venv
                    .packages()?
                    .remove("torch")
                    .map_or_default(|torch| torch.version);
                Ok(format!(
                    "Python {python}, torch {torch}, for ComfyUI {}",
                    job.config.comfyui_version
                ))
            })?;
        Ok(Self {
            commit,
            venv: venv(&packages.path),
            source,
            packages,
            requirements,
        })
    }
}

/// A remote tag is looked up once. A branch is looked up each time, unless the network is down.
fn commit(job: &Job, address: &str, progress: Progress<'_>) -> Fallible<String> {
    let version = &job.config.comfyui_version;
    let name = if version == "latest" { "HEAD" } else { version };
    let key = files::sha256(format!("{address}\0{name}").as_bytes());
    let note = job.cache.note("revision", &key);
    let known = fs::read_to_string(&note)
        .ok()
        .filter(|_| url::is_url(address));
    let known = known.as_deref().and_then(|text| text.split_once(' '));
    if let Some((commit, "true")) = known {
        return Ok(commit.to_owned());
    }
    match (remote::resolve(address, name), known) {
        (Ok(Some(found)), _) => {
            let text = format!("{} {}", found.commit, found.is_fixed);
            files::write_atomically(&note, text.as_bytes()).on(&note)?;
            Ok(found.commit)
        }
        (Ok(None), _) => {
            let message = format!(
                "{} has no tag or branch `{version}`",
                url::redacted(address)
            );
            Err(Problem::error("comfy::install::no_such_comfyui", message)
                .value(version)
                .help("set `comfyui_version` to a tag, a branch, a full commit id or \"latest\""))
        }
        (Err(error), Some((commit, _))) => {
            let message = format!(
                "using the commit that `{version}` named last time, {}",
                &commit[..7]
            );
            progress.run.add_finding(
                Diagnostic::warning("comfy::install::stale_comfyui", message).caused_by(error),
            );
            Ok(commit.to_owned())
        }
        (Err(error), None) => {
            Err(Problem::from(error).help("check the network, or set COMFY_TEST_COMFYUI_SOURCE"))
        }
    }
}

pub fn torch_requirements(version: Option<&str>) -> Result<Vec<String>, Diagnostic> {
    let names = ["torch", "torchvision", "torchaudio"];
    let Some(version) = version.filter(|version| *version != "latest") else {
        return Ok(names.map(str::to_owned).into());
    };
    let pins: Result<Vec<pep440_rs::Version>, _> = version.split('/').map(str::parse).collect();
    match pins.as_deref() {
        Ok(pins @ [_, _, _]) => Ok(names
            .iter()
            .zip(pins)
            .map(|(name, pin)| format!("{name}=={pin}"))
            .collect()),
        // torchvision pins its torch. torchaudio has stopped doing so, and shares its numbers.
        Ok([pin]) if pin.release().len() > 1 => {
            let audio = format!("torchaudio<{}.{}", pin.release()[0], pin.release()[1] + 1);
            Ok(vec![
                format!("torch=={pin}"),
                "torchvision".to_owned(),
                audio,
            ])
        }
        _ => Err(Diagnostic::error(
            "comfy::run::bad_torch_version",
            format!("`{version}` is not a torch version"),
        )
        .with_help("write `2.10.0`, `2.10.0/0.25.0/2.10.0` or `latest`")),
    }
}

fn torch_index(job: &Job) -> Option<String> {
    match (
        job.settings.get(Setting::TORCH_INDEX),
        job.plan.lane.backend,
    ) {
        (Some(index), _) => Some(index).filter(|index| index != "default"),
        (None, _) if job.plan.lane.os == Os::Macos => None,
        (None, Backend::Cpu) => Some("https://download.pytorch.org/whl/cpu".to_owned()),
        (None, Backend::Cuda) => Some("https://download.pytorch.org/whl/cu128".to_owned()),
    }
}

struct Recipe<'a> {
    torch: &'a [String],
    index: Option<&'a str>,
    file: &'a Path,
}

fn install(venv: &Venv, uv: &Uv, recipe: &Recipe<'_>, progress: Progress<'_>) -> Fallible<()> {
    let pip = || {
        let mut command = uv.command(&venv.folder, &["pip", "install", "--python"]);
        command.arg(venv.python()).args(recipe.torch);
        command
    };
    if let Some(index) = recipe.index {
        progress.phase("installing torch");
        let mut command = pip();
        command
            .args(["--default-index", index])
            .env_remove("UV_INDEX")
            .env_remove("UV_EXTRA_INDEX_URL");
        let failure = Problem::error(
            FAILED,
            format!("cannot install torch from {}", url::redacted(index)),
        );
        let help =
            "check `torch_version`, or set COMFY_TEST_TORCH_INDEX to another index or to `default`";
        progress.require(command, failure.package("torch").help(help))?;
    }
    progress.phase("installing and compiling ComfyUI's requirements (once; this takes minutes)");
    let mut command = pip();
    // ComfyUI of 2025 imports `requests` without requiring it, and install scripts expect pip.
    command
        .args(["--compile-bytecode", "requests", "pip", "--requirements"])
        .arg(recipe.file);
    let help = "check the network, and that `python_version` and `torch_version` suit this ComfyUI";
    progress.require(
        command,
        Problem::error(FAILED, "cannot install ComfyUI's requirements").help(help),
    )?;
    let mut import = venv.interpreter().command(&venv.folder);
    import.args(["-c", "import torch, torchvision, torchaudio"]);
    // A Python that uv fetched has no bytecode for its standard library until something may write it.
    import.env_remove("PYTHONDONTWRITEBYTECODE");
    let failure = Problem::error(
        FAILED,
        "torch, torchvision and torchaudio do not load together",
    );
    progress.require(
        import,
        failure.help("set `torch_version` to a trio such as \"2.10.0/0.25.0/2.10.0\""),
    )?;
    Ok(())
}

pub fn conflicts(venv: &Venv, uv: &Uv, progress: Progress<'_>) -> Fallible<String> {
    let mut command = uv.command(&venv.folder, &["pip", "check", "--python"]);
    command.arg(venv.python());
    Ok(progress.command(command)?.stderr)
}
