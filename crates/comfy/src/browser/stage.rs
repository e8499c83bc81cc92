//! The browser of a run, which starts and rehearses in the background while ComfyUI loads.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files};
use jigworks_pack::Level;

use super::cdp::FAILED;
use super::errors::Web;
use super::frontend::{Frontend, Setup, View};
use super::gateway::{Gateway, Recording, Trust};
use crate::document::Document;
use crate::job::Job;
use crate::problem::OnDisk;

pub struct Stage {
    frontend: Option<Frontend>,
    rehearsal: Option<JoinHandle<Frontend>>,
    /// Ends the rehearsal after the workflow in hand.
    is_due: Arc<AtomicBool>,
    cancelled: Arc<AtomicBool>,
    /// With the file of its recording, and the workspace's name. `None` for an attached server.
    gateway: Option<(Gateway, PathBuf, String)>,
    /// What became of the rehearsal, for the log.
    pub remark: Option<String>,
}

/// Where a server of our own has things.
pub struct Files {
    pub frontend: PathBuf,
    pub pack: PathBuf,
    /// The name of the folder that they are in.
    pub workspace: String,
}

impl Stage {
    pub fn start(job: &Job, setup: Setup, own: Option<Files>) -> Result<Self> {
        let (mut gateway, mut view, mut documents) = (None, None, Vec::new());
        if let Some(own) = own {
            let key = files::sha256(format!("{}\0{}", own.frontend.display(), job.name).as_bytes());
            let file = job.cache.note("pages", &key);
            let recording: Option<Recording> = fs::read(&file)
                .ok()
                .and_then(|bytes| serde_json::from_slice(&bytes).ok());
            let answers = recording
                .as_ref()
                .map(|recording| recording.answers_in(&own.workspace));
            let folders = recording.map(|recording| recording.web);
            let started = Gateway::start(own.frontend, answers.unwrap_or_default())
                .or_diagnostic(FAILED, || "cannot listen on loopback")?;
            view = folders.map(|folders| View {
                url: started.url(),
                web: Web {
                    pack: own.pack,
                    folders,
                },
                digest: String::new(),
            });
            let is_surveyed = job.plan.has(Level::StaticCapture) || job.plan.has(Level::Validation);
            let planned = job
                .plan
                .workflows
                .iter()
                .filter(|planned| is_surveyed || planned.execute);
            documents
                .extend(planned.filter_map(|planned| Document::read(&job.folder, planned).ok()));
            gateway = Some((started, file, own.workspace));
        }
        let (is_due, cancelled) = (Arc::new(AtomicBool::new(false)), setup.cancelled.clone());
        let (due, with_screenshots) = (is_due.clone(), job.plan.has(Level::StaticCapture));
        // What fails here is tried again, and reported, when a level needs it.
        let rehearsal = std::thread::spawn(move || {
            let mut frontend = Frontend::new(setup);
            if frontend.use_window(|_| Ok(())).is_ok()
                && view.is_some_and(|view| frontend.show(view).is_ok())
            {
                let mut early = documents
                    .iter()
                    .take_while(|_| !due.load(Ordering::Relaxed));
                early
                    .try_for_each(|document| frontend.survey(document, with_screenshots).map(drop))
                    .ok();
            }
            frontend
        });
        Ok(Self {
            frontend: None,
            rehearsal: Some(rehearsal),
            is_due,
            cancelled,
            gateway,
            remark: None,
        })
    }

    /// Has the page show the server at `view.url`, whose `/object_info` is `catalog`.
    pub fn show(&mut self, mut view: View, catalog: &[u8]) -> Result<&mut Frontend> {
        self.is_due.store(true, Ordering::Relaxed);
        let mut trust = Trust::Full;
        if let Some((gateway, ..)) = &self.gateway {
            let port = view
                .url
                .rsplit(':')
                .next()
                .unwrap_or_default()
                .parse()
                .or_diagnostic(FAILED, || "the server has no port")?;
            (trust, view.url) = (gateway.open(port, catalog), gateway.url());
        }
        if let Some(mut frontend) = self
            .rehearsal
            .take()
            .and_then(|rehearsal| rehearsal.join().ok())
        {
            frontend.adopt(&view, &trust);
            if let Trust::Nothing(target) = trust {
                self.remark = Some(format!(
                    "the page loads again, since {target} is not as in the last run"
                ));
            }
            self.frontend = Some(frontend);
        }
        let frontend = self.shown()?;
        frontend.show(view)?;
        Ok(frontend)
    }

    /// The page as [`Stage::show`] last left it.
    pub fn shown(&mut self) -> Result<&mut Frontend> {
        self.frontend
            .as_mut()
            .ok_or_else(|| Diagnostic::error(FAILED, "the page was never opened"))
    }

    /// Keeps what the page has been told so far, for the next run's rehearsal.
    pub fn save_recording(&mut self) -> Result<()> {
        let web = self.shown()?.web().folders;
        let Some((gateway, file, workspace)) = &self.gateway else {
            return Ok(());
        };
        let Some(answers) = gateway.take_answers() else {
            return Ok(());
        };
        let recording = Recording {
            web,
            workspace: workspace.clone(),
            answers,
        };
        files::write_atomically(file, serde_json::json!(recording).to_string().as_bytes()).on(file)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // A browser that was still at work would write into a workspace that is being deleted.
        self.cancelled.store(true, Ordering::Relaxed);
        self.rehearsal.take().map(JoinHandle::join);
    }
}
