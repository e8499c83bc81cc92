//! The output folder of a run.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use jigworks_harness::{Diagnostic, Result, files};

use crate::job::{Job, REFUSED};
use crate::problem::OnDisk;
use crate::settings::Setting;

pub const LOG: &str = "session.log";
/// The log's first line, by which an earlier run's folder is known.
const HEADING: &str = "# comfy-test session\n";
/// Everything but the log that a run may write.
pub const OURS: [&str; 11] = [
    "results.json",
    "index.html",
    "comfy-test.toml",
    "server.log",
    "javascript.json",
    "screenshots",
    "videos",
    "outputs",
    "expected",
    "differences",
    "logs",
];

pub struct OutputFolder {
    pub path: PathBuf,
    /// Locked, so that two runs never share a folder.
    pub log: File,
}

impl OutputFolder {
    pub fn claim(job: &Job) -> Result<Self> {
        let path = match &job.request.output {
            Some(path) => std::path::absolute(path).on(path)?,
            None => unused_folder(job)?,
        };
        let mut heading = String::new();
        let read = File::open(path.join(LOG))
            .and_then(|log| log.take(HEADING.len() as u64).read_to_string(&mut heading));
        if (read.is_err() || heading != HEADING)
            && let Some(name) = OURS
                .iter()
                .chain(&[LOG])
                .find(|name| path.join(name).exists())
        {
            let message = format!("{} holds a `{name}` that no run wrote", path.display());
            return Err(
                Diagnostic::error(REFUSED, message).with_help("give --output a folder of its own")
            );
        }
        fs::create_dir_all(&path).on(&path)?;
        let log = File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(path.join(LOG))
            .on(&path)?;
        if log.try_lock().is_err() {
            let error = Diagnostic::error(
                REFUSED,
                format!("another run is writing to {}", path.display()),
            );
            return Err(error.with_help("give --output another folder"));
        }
        Ok(Self { path, log })
    }

    /// Removes what an earlier run or pass wrote.
    pub fn clear(&self) -> Result<()> {
        let mut log = &self.log;
        log.set_len(0)
            .and_then(|()| log.rewind())
            .and_then(|()| log.write_all(HEADING.as_bytes()))
            .on(&self.path)?;
        for path in OURS
            .map(|name| self.path.join(name))
            .iter()
            .filter(|path| path.exists())
        {
            if path.is_dir() {
                fs::remove_dir_all(path)
            } else {
                fs::remove_file(path)
            }
            .on(path)?;
        }
        Ok(())
    }

    /// Gives the path back, for `results.json`.
    pub fn write(&self, path: String, bytes: impl AsRef<[u8]>) -> Result<String> {
        files::write_atomically(&self.path.join(&path), bytes.as_ref()).on(Path::new(&path))?;
        Ok(path)
    }
}

fn unused_folder(job: &Job) -> Result<PathBuf> {
    let name = job.name.strip_prefix("ComfyUI-").unwrap_or(&job.name);
    let stamp = jiff::ZonedDateTime::now()
        .strftime("%Y%m%d-%H%M")
        .to_string();
    let mut attempt = 1;
    loop {
        let suffix = if attempt == 1 {
            String::new()
        } else {
            format!("-{attempt}")
        };
        let branch = job
            .settings
            .folder(Setting::LOGS_DIR)
            .join(format!("{name}-{stamp}{suffix}"))
            .join(job.branch());
        fs::create_dir_all(&branch).on(&branch)?;
        let path = branch.join(job.plan.lane.id);
        match fs::create_dir(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => attempt += 1,
            made => return made.on(&branch).map(|()| path),
        }
    }
}
