//! What a run is to do, settled and checked before anything slow starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jigworks_harness::{Diagnostic, Result, platform};
use jigworks_pack::{Backend, ComfyEnv, Config, Lane, Level, Method, Plan};

use crate::attach::Attached;
use crate::cache::Cache;
use crate::settings::{Setting, Settings};
use crate::source::Source;
use crate::{browser, environment};

pub const REFUSED: &str = "comfy::run::refused";
const LANE: &str = "comfy::run::lane_not_served";

/// The command line of `comfy-test run`.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A folder, `owner/repo` or a Git URL.
    pub target: String,
    pub revision: Option<String>,
    /// The revision of a remote pack, and only a label for a folder.
    pub branch: Option<String>,
    pub config: Option<PathBuf>,
    pub output: Option<PathBuf>,
    pub workflow: Option<String>,
    pub cuda: bool,
    /// `None` for a plain server.
    pub method: Option<Method>,
    pub server_url: Option<String>,
    pub comfyui_version: Option<String>,
    pub torch_version: Option<String>,
    pub novram: bool,
    pub vram_debug: bool,
    pub write: bool,
    pub watch: bool,
}

pub struct Job {
    pub(crate) request: Request,
    pub(crate) settings: Settings,
    pub(crate) cache: Cache,
    pub(crate) source: Arc<Source>,
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) config: Config,
    pub(crate) plan: Plan,
    pub(crate) comfy_env: ComfyEnv,
    pub(crate) attached: Option<Attached>,
    /// `None` if no level needs one.
    pub(crate) chromium: Option<PathBuf>,
    /// Our own folders within the pack, which are no part of it.
    pub(crate) skipped: Vec<String>,
}

impl Job {
    pub fn new(request: Request, settings: Settings) -> Result<Self> {
        let lane = lane(&request, &settings)?;
        let is_folder = Path::new(&request.target).is_dir();
        let revision = request
            .revision
            .as_ref()
            .or(request.branch.as_ref().filter(|_| !is_folder));
        if (request.write || request.watch) && (revision.is_some() || !is_folder) {
            let error = Diagnostic::error(
                REFUSED,
                "--write and --watch work on a folder's working tree",
            );
            return Err(error.with_help("check the pack out, and name its folder without --ref"));
        }
        let source = Source::open(
            &request.target,
            revision.map(String::as_str),
            &Cache::new(&settings),
        )?;
        Self::for_run(request, settings, Arc::new(source), lane)
    }

    /// The same request, with the pack's files read anew.
    pub(crate) fn again(&self) -> Result<Self> {
        Self::for_run(
            self.request.clone(),
            self.settings.clone(),
            self.source.clone(),
            self.plan.lane,
        )
    }

    fn for_run(
        request: Request,
        settings: Settings,
        source: Arc<Source>,
        lane: Lane,
    ) -> Result<Self> {
        let config = Config::load(&source.folder, request.config.as_deref())?;
        let mut plan = Plan::new(&source.folder, &config, lane)?;
        if let Some(name) = &request.workflow {
            plan.narrow(name)?;
        }
        let mut job = Self::assemble(request, settings, source, (config, plan))?;
        job.check()?;
        if job.plan.levels.iter().any(|step| step.level.is_terminal()) {
            job.chromium = Some(browser::find(&job.settings)?);
        }
        if let Some(url) = job
            .request
            .server_url
            .as_ref()
            .filter(|_| job.plan.has(Level::Install))
        {
            job.attached = Some(Attached::find(url, &job)?);
        }
        Ok(job)
    }

    pub(crate) fn assemble(
        request: Request,
        settings: Settings,
        source: Arc<Source>,
        (mut config, plan): (Config, Plan),
    ) -> Result<Self> {
        config.comfyui_version = request
            .comfyui_version
            .clone()
            .unwrap_or(config.comfyui_version);
        config.python_version = settings
            .get(Setting::PYTHON_VERSION)
            .unwrap_or(config.python_version);
        let torch = settings
            .get(Setting::TORCH_VERSION)
            .or_else(|| request.torch_version.clone());
        config.torch_version = torch.or(config.torch_version);
        environment::torch_requirements(config.torch_version.as_deref())?;
        let ours = Setting::FOLDERS.map(|setting| settings.folder(setting));
        let skipped = ours.iter().chain(&request.output).filter_map(|path| {
            let path = platform::canonical(path)
                .or_else(|_| std::path::absolute(path))
                .ok()?;
            Some(platform::slashed(path.strip_prefix(&source.folder).ok()?))
                .filter(|path| !path.is_empty())
        });
        Ok(Self {
            skipped: skipped.collect(),
            cache: Cache::new(&settings),
            name: source.name.clone(),
            folder: source.folder.clone(),
            comfy_env: ComfyEnv::read(&source.folder)?,
            attached: None,
            chromium: None,
            request,
            settings,
            source,
            config,
            plan,
        })
    }

    fn check(&self) -> Result<()> {
        if self.plan.has(Level::Install) && !self.folder.join("__init__.py").is_file() {
            let message = format!(
                "{} has no __init__.py, so ComfyUI cannot load it",
                self.folder.display()
            );
            return Err(
                Diagnostic::error(REFUSED, message).with_help("name the top folder of a node pack")
            );
        }
        if self.request.write && !self.executed().any(|workflow| workflow.snapshot) {
            let error = Diagnostic::error(
                REFUSED,
                "--write has nothing to record: no executed workflow has a snapshot",
            );
            return Err(error.with_help("set `snapshot = \"all\"` under [test.workflows]"));
        }
        Ok(())
    }

    /// The first execution level, which is where each workflow runs.
    pub(crate) fn executing_level(&self) -> Option<Level> {
        self.plan
            .levels
            .iter()
            .map(|step| step.level)
            .find(|level| level.executes())
    }

    pub(crate) fn executed(&self) -> impl Iterator<Item = &jigworks_pack::PlannedWorkflow> {
        self.plan
            .executed()
            .filter(|_| self.executing_level().is_some())
    }

    pub(crate) fn skipped(&self) -> Vec<&str> {
        self.skipped.iter().map(String::as_str).collect()
    }

    pub(crate) fn install(&self, target: &Path) -> Result<()> {
        self.source.install(target, &self.skipped())
    }

    pub(crate) fn branch(&self) -> String {
        let label = self
            .request
            .branch
            .clone()
            .unwrap_or_else(|| self.source.label());
        label.replace(['/', '\\', ' '], "-").replace("..", "-")
    }
}

pub(crate) fn lane(request: &Request, settings: &Settings) -> Result<Lane> {
    let backend = if request.cuda || settings.is_on(Setting::CUDA) {
        Backend::Cuda
    } else {
        Backend::Cpu
    };
    let named = settings
        .get(Setting::LANE)
        .filter(|_| !request.cuda)
        .map(|name| {
            Lane::find(&name).ok_or_else(|| {
                Diagnostic::error(LANE, format!("COMFY_TEST_LANE names no lane: `{name}`"))
                    .suggesting(&name, Lane::ALL.map(|lane| lane.id))
            })
        });
    let named = named.transpose()?;
    if request
        .method
        .or(named.map(|lane| lane.method))
        .is_some_and(|method| method != Method::Server)
    {
        let error = Diagnostic::error(
            LANE,
            "this release cannot run the Desktop and Portable lanes",
        );
        return Err(error
            .with_help("run a server lane, or start that ComfyUI yourself and pass --server-url"));
    }
    let backend = named.map_or(backend, |lane| lane.backend);
    let here = Lane::on_host(backend, Method::Server)
        .filter(|here| named.is_none_or(|named| named == *here));
    let lane = here.ok_or_else(|| {
        let wanted = named.map_or("a CUDA lane", |lane| lane.id);
        Diagnostic::error(LANE, format!("this host cannot serve {wanted}"))
            .with_help("run it on a host of that kind")
    })?;
    if backend == Backend::Cuda
        && request.server_url.is_none()
        && platform::find_program("nvidia-smi").is_none()
    {
        let error = Diagnostic::error(
            LANE,
            format!("this host cannot serve {lane}: nvidia-smi is not on PATH"),
        );
        return Err(error.with_help("install NVIDIA's driver, or run the CPU lane"));
    }
    Ok(lane)
}
