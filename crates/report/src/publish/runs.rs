//! Finding the runs below a folder, and the files of each that may be published.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jigworks_comfy::output::{LOG, OURS};
use jigworks_comfy::results::{self, Results};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files, platform, text};

use crate::folder::read_results;
use crate::{IO, NO_RESULTS, PAGE, page};

const BAD_NAME: &str = "comfy::publish::bad_name";
const TOO_LARGE: &str = "comfy::publish::too_large";

/// GitHub refuses a larger file.
const LARGEST_FILE: u64 = 100 << 20;

pub struct Run {
    pub branch: String,
    pub lane: String,
    folder: PathBuf,
    results: Results,
}

/// The newest run of each branch and lane.
pub fn find(folder: &Path) -> Result<Vec<Run>> {
    let doing = |folder: &Path| format!("cannot read {}", folder.display());
    let mut pending = vec![platform::canonical(folder).or_diagnostic(IO, || doing(folder))?];
    let mut runs = Vec::new();
    while let Some(folder) = pending.pop() {
        if folder.join(results::FILE).is_file() {
            runs.push(Run::read(folder)?);
            continue;
        }
        let entries = fs::read_dir(&folder).or_diagnostic(IO, || doing(&folder))?;
        let folders = entries.flatten().filter(|entry| {
            entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git"
        });
        pending.extend(folders.map(|entry| entry.path()));
    }
    if runs.is_empty() {
        let message = format!("there is no results.json below {}", folder.display());
        let error = Diagnostic::error(NO_RESULTS, message);
        return Err(error.with_help("name the output folder of `comfy-test run`"));
    }
    // The default logs folder holds the runs of every pack on the machine.
    let mut packs: Vec<_> = runs.iter().map(|run| &run.results.pack).collect();
    packs.retain(|pack| !pack.is_empty());
    packs.sort();
    packs.dedup();
    if packs.len() > 1 {
        let packs = text::quoted(packs);
        let message = format!("{} holds runs of several packs: {packs}", folder.display());
        let error = Diagnostic::error("comfy::publish::several_packs", message);
        return Err(error.with_help("name a folder that holds the runs of one pack"));
    }
    runs.sort_by_cached_key(|run| (run.results.timestamp.clone(), run.folder.clone()));
    let newest: BTreeMap<_, _> = runs.into_iter().map(|run| (run.path(), run)).collect();
    Ok(newest.into_values().collect())
}

impl Run {
    fn read(folder: PathBuf) -> Result<Self> {
        let results = read_results(&folder)?;
        let mut above = folder.iter().rev().map(|name| name.to_string_lossy());
        let (lane, branch) = if results.branch.is_empty() {
            // The peer records no branch, and names its lanes by their folders.
            let mut next = || above.next().unwrap_or_default().into_owned();
            (next(), next())
        } else {
            (results.lane.clone(), results.branch.clone())
        };
        let is_name = |name: &str| {
            !name.is_empty()
                && !name.starts_with('.')
                && !name.contains(|letter: char| letter.is_control() || "/\\".contains(letter))
        };
        if let Some(name) = [&branch, &lane].into_iter().find(|name| !is_name(name)) {
            let message = format!("`{name}` cannot name a branch's or a lane's folder");
            return Err(Diagnostic::error(BAD_NAME, message)
                .in_file(folder.join(results::FILE).display().to_string())
                .with_help("run again with another `--branch`"));
        }
        Ok(Self {
            branch,
            lane,
            folder,
            results,
        })
    }

    /// Its place in the site.
    pub fn path(&self) -> String {
        format!("{}/{}", self.branch, self.lane)
    }

    /// What a run writes, with a fresh page. `--output` may name a folder that holds other things,
    /// and a link may lead anywhere, so neither is published.
    pub fn files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let doing = |path: &Path| format!("cannot read {}", path.display());
        let mut names = Vec::new();
        for name in OURS.into_iter().chain([LOG]).filter(|name| *name != PAGE) {
            let path = self.folder.join(name);
            match path.symlink_metadata() {
                Ok(found) if found.is_file() => names.push(name.to_owned()),
                Ok(found) if found.is_dir() => {
                    let listed = files::list(&path).or_diagnostic(IO, || doing(&path))?;
                    let plain = listed.into_iter().filter(|(_, kind)| kind.is_file());
                    names.extend(plain.map(|(below, _)| format!("{name}/{below}")));
                }
                _ => {}
            }
        }
        names.retain(|name| {
            !name
                .split('/')
                .any(|part| part.eq_ignore_ascii_case(".git"))
        });
        let page = page::render(&self.folder, &self.results, true)?;
        let mut files = vec![(PAGE.to_owned(), page.into_bytes())];
        for name in names {
            let path = self.folder.join(&name);
            if path.metadata().is_ok_and(|file| file.len() > LARGEST_FILE) {
                let message = format!("{} is larger than 100 MiB", path.display());
                let error = Diagnostic::error(TOO_LARGE, message);
                return Err(error.with_help("delete that file, and publish the rest"));
            }
            files.push((name, fs::read(&path).or_diagnostic(IO, || doing(&path))?));
        }
        Ok(files)
    }
}
