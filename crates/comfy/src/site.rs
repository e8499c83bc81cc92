//! Where the live levels work: a ComfyUI with the pack in it, and a browser.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jigworks_harness::{Result, files};
use jigworks_pack::Level;
use serde_json::Value;

use crate::attach::Attached;
use crate::browser::errors::Web;
use crate::browser::frontend::{Frontend, Setup, View};
use crate::browser::stage::{Files, Stage};
use crate::cache::Workspace;
use crate::environment::Installation;
use crate::job::{Job, REFUSED};
use crate::problem::{Fallible, OnDisk, Problem};
use crate::progress::Progress;
use crate::server::api::Api;
use crate::server::{Launch, Server};
use crate::settings::Setting;
use crate::traceback;

/// Fields are dropped in order: processes end before their files go.
pub struct Site {
    stage: Option<Stage>,
    /// The server that we started. Beside an attached one, it only answers the probe's questions.
    pub server: Option<Server>,
    pub host: Host,
    /// The copy of the pack that the server runs, or else the one under test.
    pub pack: PathBuf,
    catalog: Option<Arc<Catalog>>,
    pub workspace: Workspace,
}

pub enum Host {
    Fresh(Box<Installation>),
    Attached(Box<Attached>),
}

/// `/object_info`.
pub struct Catalog {
    pub nodes: Value,
    bytes: Vec<u8>,
}

impl Site {
    /// Installs the pack, or checks the attached server's copy. Gives what was found on the way.
    pub fn new(job: &Job, progress: Progress<'_>) -> Fallible<(Self, Vec<Problem>)> {
        let workspace = job.cache.workspace()?;
        let folder = workspace.path.join("probe");
        let (host, launch, pack, found) = if let Some(attached) = &job.attached {
            let pack = attached.pack.clone().unwrap_or_else(|| job.folder.clone());
            (
                Host::Attached(attached.clone().into()),
                attached.companion(&folder),
                pack,
                attached.check_install(job)?,
            )
        } else {
            let installation = Installation::new(job, &workspace.path, progress)?;
            let found = installation.finish(job, progress);
            let (comfyui, pack) = (installation.comfyui.clone(), installation.pack.clone());
            let launch = Launch {
                python: installation.interpreter(job),
                comfyui,
                pack: pack.clone(),
                folder,
                arguments: Vec::new(),
            };
            (Host::Fresh(installation.into()), Some(launch), pack, found)
        };
        let server = launch.map(|launch| Server::new(launch, job)).transpose()?;
        Ok((
            Self {
                stage: None,
                server,
                host,
                pack,
                catalog: None,
                workspace,
            },
            found,
        ))
    }

    /// Brings a site that an earlier pass used up to date. `None` if only a new one would be right.
    pub fn renew(
        &mut self,
        job: &Job,
        changed: &BTreeSet<String>,
        progress: Progress<'_>,
    ) -> Fallible<Option<Vec<Problem>>> {
        let (Host::Fresh(installation), Some(server)) = (&self.host, &mut self.server) else {
            return Ok(None);
        };
        let shapes_it = |path: &String| {
            let name = path.rsplit('/').next().unwrap_or_default();
            name.is_empty()
                || job.config.path.ends_with(name)
                || [
                    "requirements",
                    "comfy-env",
                    "comfy-test.toml",
                    "install.py",
                    "prestartup_script.py",
                ]
                .iter()
                .any(|start| name.starts_with(start))
        };
        if changed.iter().any(shapes_it) {
            return Ok(None);
        }
        let preloaded = server.preloaded.clone();
        server.stop();
        self.catalog = None;
        if !self.pack.join("prestartup_script.py").exists() {
            let before = installation.packages()?;
            installation.reset(job)?;
            let found = installation.finish(job, progress);
            return Ok((installation.packages()? == before).then_some(found));
        }
        // That script ran before the fork and made what it liked, so only code and workflows can be swapped.
        for path in changed {
            let (from, to) = (job.folder.join(path), self.pack.join(path));
            let is_code = from.extension().is_some_and(|extension| extension == "py")
                && !preloaded.contains(&to);
            let is_workflow = job
                .plan
                .workflows
                .iter()
                .any(|workflow| workflow.path == Path::new(path));
            if from.exists() || to.exists() {
                if !(from.is_file() && to.is_file() && (is_code || is_workflow)) {
                    return Ok(None);
                }
                fs::copy(from, &to).on(&to)?;
            }
        }
        installation.clear("output")?;
        Ok(Some(installation.finish(job, progress)))
    }

    /// Starts whatever a later level will wait for.
    pub fn start(&mut self, job: &Job) -> Result<()> {
        if let Some(server) = &mut self.server
            && (job.plan.has(Level::Registration) || job.plan.has(Level::Instantiation))
        {
            server.start()?;
        }
        if let (None, Some(program)) = (&self.stage, &job.chromium) {
            let url = job
                .attached
                .as_ref()
                .map_or("http://127.0.0.1", |attached| &attached.api.url);
            let mut hosts = hosts_in(url);
            if !job.settings.is_on(Setting::BROWSER_OFFLINE) {
                hosts.extend(hosts_in_scripts(&self.pack));
            }
            let profile = self.workspace.path.join("browser");
            let setup = Setup {
                program: program.clone(),
                profile,
                height: job.config.res,
                hosts,
                cancelled: Arc::default(),
            };
            let own = match &self.host {
                Host::Fresh(installation) => Some(Files {
                    frontend: installation.frontend_folder()?,
                    pack: self.pack.clone(),
                    workspace: self
                        .workspace
                        .path
                        .file_name()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into_owned(),
                }),
                Host::Attached(_) => None,
            };
            self.stage = Some(Stage::start(job, setup, own)?);
        }
        Ok(())
    }

    /// What the server has printed since the last pass.
    pub fn take_log(&mut self, job: &Job) -> String {
        match &self.host {
            Host::Attached(attached) => attached.startup_log(job),
            Host::Fresh(_) => self.server.as_mut().map_or_default(Server::take_log),
        }
    }

    pub fn is_attached(&self) -> bool {
        matches!(self.host, Host::Attached(_))
    }

    /// The server that has the probe.
    pub fn probed(&mut self) -> Fallible<&mut Server> {
        self.server
            .as_mut()
            .ok_or_else(|| Problem::error(REFUSED, "the attached server cannot be looked into"))
    }

    /// The server that runs workflows, started again if it was stopped.
    pub fn api(&mut self) -> Fallible<Api> {
        match &self.host {
            Host::Attached(attached) => Ok(attached.api.clone()),
            Host::Fresh(_) => Ok(self.probed()?.ready()?.api),
        }
    }

    pub fn catalog(&mut self) -> Fallible<Arc<Catalog>> {
        if let Some(catalog) = &self.catalog {
            return Ok(catalog.clone());
        }
        let api = self.api()?;
        let bytes = api.bytes("/object_info", &[])?;
        let catalog = Catalog {
            nodes: api.parse("/object_info", &bytes)?,
            bytes,
        };
        Ok(self.catalog.insert(Arc::new(catalog)).clone())
    }

    pub fn web(&mut self, job: &Job) -> Fallible<Web> {
        let pack = self.pack.clone();
        let folders = match &self.host {
            Host::Attached(attached) => attached.web_folders(job)?,
            Host::Fresh(_) => {
                let served = self.probed()?.ready()?.web.into_iter();
                served
                    .filter_map(|(name, folder)| Some((name, traceback::within(&folder, &pack)?)))
                    .collect()
            }
        };
        Ok(Web { pack, folders })
    }

    /// The page, with this server's nodes and the pack's scripts in it.
    pub fn frontend(&mut self, job: &Job) -> Fallible<&mut Frontend> {
        let (web, catalog) = (self.web(job)?, self.catalog()?);
        let mut digests = files::sha256(&catalog.bytes);
        for (_, folder) in &web.folders {
            let folder = web.pack.join(folder);
            for (path, _) in files::list(&folder).unwrap_or_default() {
                digests += &files::sha256(&fs::read(folder.join(&path)).unwrap_or_default());
                digests += &path;
            }
        }
        let view = View {
            url: self.api()?.url,
            web,
            digest: files::sha256(digests.as_bytes()),
        };
        Ok(self.stage()?.show(view, &catalog.bytes)?)
    }

    /// The page as [`Site::frontend`] last left it.
    pub fn shown(&mut self) -> Fallible<&mut Frontend> {
        Ok(self.stage()?.shown()?)
    }

    pub fn stage(&mut self) -> Fallible<&mut Stage> {
        self.stage
            .as_mut()
            .ok_or_else(|| Problem::error(REFUSED, "the plan has no browser"))
    }

    pub fn server_and_page(&mut self) -> (Option<&mut Server>, Option<&mut Frontend>) {
        let is_own = !self.is_attached();
        (
            self.server.as_mut().filter(|_| is_own),
            self.stage.as_mut().and_then(|stage| stage.shown().ok()),
        )
    }
}

/// A page may reach only the hosts that the pack's scripts name, such as a CDN.
fn hosts_in_scripts(pack: &Path) -> BTreeSet<String> {
    let listed = files::list(pack).unwrap_or_default();
    let scripts = listed.iter().map(|(path, _)| pack.join(path));
    let scripts = scripts.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "js" || extension == "mjs")
    });
    let hosts = scripts.flat_map(|path| {
        hosts_in(&String::from_utf8_lossy(
            &fs::read(path).unwrap_or_default(),
        ))
    });
    hosts.take(1000).collect()
}

fn hosts_in(text: &str) -> Vec<String> {
    let is_in_host =
        |character: char| character.is_ascii_alphanumeric() || ".-".contains(character);
    let hosts = text
        .split("://")
        .skip(1)
        .filter_map(|rest| rest.split(|character| !is_in_host(character)).next());
    hosts
        .filter(|host| (1..=100).contains(&host.len()))
        .map(str::to_owned)
        .collect()
}
