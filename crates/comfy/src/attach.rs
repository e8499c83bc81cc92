//! A server that somebody else started, and what can be seen of it from outside.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use jigworks_harness::process::{self, Limits};
use jigworks_harness::{Diagnostic, Result, files, platform, text};
use jigworks_pack::{Backend, Level};
use serde_json::Value;

use crate::browser::errors::decoded;
use crate::document::{items, plain};
use crate::environment::Interpreter;
use crate::job::Job;
use crate::problem::{Fallible, OnDisk, Problem};
use crate::results::Sample;
use crate::server::Launch;
use crate::server::api::Api;
use crate::server::prompt::GIB;
use crate::settings::Setting;

const REFUSED: &str = "comfy::attach::refused";
/// The levels that need code inside ComfyUI's interpreter.
const PROBING: [Level; 3] = [Level::Instantiation, Level::Validation, Level::Custom];
/// The server's flags that say where its files are.
const FOLDER_FLAGS: [&str; 4] = [
    "--base-directory",
    "--input-directory",
    "--extra-model-paths-config",
    "--models-directory",
];

#[derive(Clone, Debug)]
pub struct Attached {
    pub api: Api,
    /// The server's copy of the pack, if it is on this machine.
    pub pack: Option<PathBuf>,
    /// The server's ComfyUI and Python, if a level needs a second, probed server made from them.
    companion: Option<(PathBuf, Interpreter)>,
    arguments: Vec<String>,
    /// Its `custom_nodes` is on this machine, and lacks the pack.
    is_absent: bool,
}

impl Attached {
    pub fn find(url: &str, job: &Job) -> Result<Self> {
        if !url.starts_with("http://") {
            let error = Diagnostic::error(REFUSED, format!("`{url}` is not a plain HTTP address"));
            return Err(error.with_help("write it as in `--server-url http://127.0.0.1:8188`"));
        }
        let api = Api::new(url);
        let stats = api
            .get("/system_stats")
            .map_err(|error| error.with_help("start ComfyUI first, or drop --server-url"))?;
        if job.plan.lane.backend == Backend::Cuda && stats["devices"][0]["type"] != "cuda" {
            let error = Diagnostic::error(
                REFUSED,
                format!(
                    "{url} does not use CUDA, so it cannot serve {}",
                    job.plan.lane
                ),
            );
            return Err(error.with_help("drop --cuda"));
        }
        let folders = api.get("/internal/folder_paths").unwrap_or_default();
        let folders: Vec<_> = items(&folders["custom_nodes"])
            .iter()
            .map(|path| PathBuf::from(plain(path)))
            .filter(|path| path.is_dir())
            .collect();
        let pack = folders
            .iter()
            .map(|folder| folder.join(&job.name))
            .find(|pack| pack.is_dir());
        let arguments: Vec<_> = items(&stats["system"]["argv"]).iter().map(plain).collect();
        let is_absent = pack.is_none() && !folders.is_empty();
        let mut attached = Self {
            api,
            pack,
            companion: None,
            arguments,
            is_absent,
        };
        let probing: Vec<_> = PROBING
            .into_iter()
            .filter(|level| job.plan.has(*level))
            .map(Level::name)
            .collect();
        if !probing.is_empty() && !is_absent {
            attached.companion = Some(attached.find_companion(job, &stats["system"]).map_err(|missing| {
                Diagnostic::error(REFUSED, format!("{} cannot be served by {url}: {missing}", text::quoted(probing)))
                    .with_help("attach to a server on this machine and set COMFY_TEST_PYTHON to its Python, or drop --server-url")
            })?);
        }
        Ok(attached)
    }

    fn find_companion(
        &self,
        job: &Job,
        system: &Value,
    ) -> Result<(PathBuf, Interpreter), &'static str> {
        let pack = self
            .pack
            .as_ref()
            .ok_or("its files are not on this machine")?;
        let script = self
            .arguments
            .first()
            .map(PathBuf::from)
            .filter(|script| script.is_absolute());
        let candidates = [
            script.as_deref().and_then(Path::parent),
            pack.ancestors().nth(2),
        ];
        let comfyui = candidates
            .into_iter()
            .flatten()
            .find(|folder| folder.join("main.py").exists());
        let comfyui = comfyui.ok_or("its main.py was not found")?;
        let candidates: Vec<_> = if job.settings.get(Setting::PYTHON).is_some() {
            vec![job.settings.folder(Setting::PYTHON)]
        } else {
            let program = if cfg!(windows) {
                "Scripts/python.exe"
            } else {
                "bin/python"
            };
            let beside = [".venv", "venv", "../.venv", "../venv"].map(|name| comfyui.join(name));
            let venvs = env::var_os("VIRTUAL_ENV")
                .map(PathBuf::from)
                .into_iter()
                .chain(beside);
            venvs
                .map(|venv| venv.join(program))
                .chain(
                    ["python", "python3"]
                        .into_iter()
                        .filter_map(platform::find_program),
                )
                .collect()
        };
        let mut interpreters = candidates.into_iter().map(|program| Interpreter {
            program,
            variables: Vec::new(),
            is_isolated: false,
        });
        let python = interpreters.find(|python| {
            let mut command = python.command(comfyui);
            command.args(["-c", "import sys, importlib.metadata as m; print(sys.version); print(m.version('torch'))"]);
            let finished = process::run(command, Limits::timeout(Duration::from_mins(1)), |_, _| {});
            let printed = finished.map_or_default(|finished| finished.stdout);
            printed.split_once('\n').is_some_and(|(version, torch)| {
                let torch = torch.trim();
                system["python_version"] == version.trim() && !torch.is_empty() && plain(&system["pytorch_version"]).starts_with(torch)
            })
        });
        Ok((
            comfyui.to_owned(),
            python.ok_or("no Python with its version and its torch was found")?,
        ))
    }

    /// How to start the second server, which shares the first one's packs and models.
    pub fn companion(&self, folder: &Path) -> Option<Launch> {
        let (comfyui, python) = self.companion.clone()?;
        let mut is_kept = false;
        let mut arguments = self.arguments.clone();
        arguments.retain(|argument| {
            if argument.starts_with("--") {
                is_kept = FOLDER_FLAGS.iter().any(|flag| argument.starts_with(flag));
            }
            is_kept
        });
        for name in ["temp", "output", "user"] {
            fs::create_dir_all(folder.join(name)).ok()?;
            arguments.push(format!(
                "--{name}-directory={}",
                folder.join(name).display()
            ));
        }
        Some(Launch {
            python,
            comfyui,
            pack: self.pack.clone()?,
            folder: folder.to_owned(),
            arguments,
        })
    }

    /// Checks that the server has this very pack, and gives it the pack's input files.
    pub fn check_install(&self, job: &Job) -> Fallible<Vec<Problem>> {
        const STALE: &str = "comfy::attach::pack_differs";
        let help = "link or copy the pack into the server's custom_nodes, and restart the server";
        if self.is_absent {
            return Err(Problem::error(
                STALE,
                format!("the server's custom_nodes has no `{}`", job.name),
            )
            .help(help));
        }
        self.upload_inputs(job)?;
        let Some(installed) = &self.pack else {
            let message = "the server's files are not on this machine, so its copy of the pack was not compared";
            return Ok(vec![Problem::warning("comfy::attach::unseen", message)]);
        };
        let tree = job.source.tree(&job.skipped())?;
        let is_code = |path: &str| {
            Path::new(path)
                .extension()
                .is_some_and(|extension| extension == "py" || extension == "js")
        };
        let differs = |path: &str| {
            fs::read(job.folder.join(path)).ok() != fs::read(installed.join(path)).ok()
        };
        let stale = tree
            .entries()
            .iter()
            .find(|entry| is_code(&entry.path) && differs(&entry.path));
        let problem = stale.map(|entry| {
            let message = format!(
                "the server's copy of {} differs from the one under test",
                entry.path
            );
            Problem::error(STALE, message)
                .at(&job.folder, &entry.path, None)
                .help(help)
        });
        Ok(problem.into_iter().collect())
    }

    /// ComfyUI keeps a file that is there with the same content, and renames one that differs.
    fn upload_inputs(&self, job: &Job) -> Fallible<()> {
        let Some(inputs) = job
            .config
            .inputs
            .as_ref()
            .map(|inputs| job.folder.join(inputs))
        else {
            return Ok(());
        };
        for (path, _) in files::list(&inputs).on(&inputs)? {
            let bytes = fs::read(inputs.join(&path)).on(&inputs)?;
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
            let boundary = files::sha256(&bytes);
            let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
            let quoted = name.replace('\\', "\\\\").replace('"', "\\\"");
            let head = format!(
                "{part}\"subfolder\"\r\n\r\n{folder}\r\n{part}\"image\"; filename=\"{quoted}\"\r\n\r\n"
            );
            let body = [
                head.as_bytes(),
                &bytes,
                format!("\r\n--{boundary}--\r\n").as_bytes(),
            ]
            .concat();
            let answer = self.api.send(
                "/upload/image",
                &format!("multipart/form-data; boundary={boundary}"),
                &body,
            )?;
            if answer["name"] != name {
                let problem = Problem::error(
                    "comfy::attach::input_differs",
                    format!("the server's input folder has another `{path}`"),
                );
                return Err(problem.value(&path).help("rename one of the two files"));
            }
        }
        Ok(())
    }

    /// The pack's scripts among those that the server lists, by where the same files lie in the pack.
    pub fn web_folders(&self, job: &Job) -> Result<Vec<(String, String)>> {
        let (tree, listed) = (
            job.source.tree(&job.skipped())?,
            self.api.get("/extensions")?,
        );
        let project = fs::read_to_string(job.folder.join("pyproject.toml")).unwrap_or_default();
        let mut folders: Vec<_> = (items(&listed).iter().map(|url| decoded(&plain(url))))
            .filter_map(|url| {
                let (name, file) = url.strip_prefix("/extensions/")?.split_once('/')?;
                let is_ours = name == job.name || project.contains(&format!("\"{name}\""));
                let folder = tree
                    .entries()
                    .iter()
                    .find_map(|entry| entry.path.strip_suffix(file)?.strip_suffix('/'));
                is_ours.then(|| (name.to_owned(), folder.unwrap_or_default().to_owned()))
            })
            .collect();
        folders.dedup_by(|left, right| left.0 == right.0);
        Ok(folders)
    }

    /// What the server printed while it started, as far as that is still known.
    pub fn startup_log(&self, job: &Job) -> String {
        let saved =
            fs::read(job.settings.folder(Setting::LOGS_DIR).join("server.log")).unwrap_or_default();
        text::strip_escapes(&String::from_utf8_lossy(&saved)) + &log_since(&self.api, "").0
    }
}

/// The recent lines that ComfyUI keeps, later than a time. Gives the time of the last too.
pub fn log_since(api: &Api, since: &str) -> (String, String) {
    let log = api.get("/internal/logs/raw").unwrap_or_default();
    let entries = items(&log["entries"]);
    let later = entries
        .iter()
        .filter(|entry| entry["t"].as_str() > Some(since));
    let text: String = later.filter_map(|entry| entry["m"].as_str()).collect();
    (
        text::strip_escapes(&text),
        entries.last().map_or_default(|entry| plain(&entry["t"])),
    )
}

pub fn sample(api: &Api, seconds: f64) -> Option<Sample> {
    let stats = api.get("/system_stats").ok()?;
    let used = |table: &Value, name: &str| {
        Some(
            (table[format!("{name}_total")].as_f64()? - table[format!("{name}_free")].as_f64()?)
                / GIB,
        )
    };
    let device = &stats["devices"][0];
    Some(Sample {
        seconds,
        ram_gb: used(&stats["system"], "ram")?,
        vram_gb: used(device, "vram").filter(|_| device["type"] == "cuda"),
    })
}
