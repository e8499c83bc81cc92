//! The models that a config lists, in the folder that persists between runs.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use jigworks_git::url;
use jigworks_harness::{OrDiagnostic, Result, files, http, interrupt};
use jigworks_pack::Model;
use sha2::{Digest, Sha256};

use crate::cache::Cache;
use crate::problem::{Fallible, OnDisk, Problem};
use crate::progress::Progress;

const FAILED: &str = "comfy::install::model_download_failed";
const PATIENCE: Duration = Duration::from_mins(2);

/// Downloads a model unless it is there. A file of the user's is never replaced.
pub fn ensure(model: &Model, folder: &Path, cache: &Cache, progress: Progress<'_>) -> Fallible<()> {
    let target = folder.join(&model.path);
    let name = Path::new(&model.path).display().to_string();
    let key = files::sha256(target.as_os_str().as_encoded_bytes());
    let lock = cache.lock_file(&key[..16], "model")?;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        interrupt::check()?;
        std::thread::sleep(Duration::from_millis(100));
    }
    // Hashing gigabytes takes a while, so a file that has not changed is believed.
    let note = cache.note("checksum", &key);
    let stamp = || {
        let metadata = target.metadata().ok()?;
        Some(format!(
            "{} {} {:?}",
            model.sha256,
            metadata.len(),
            metadata.modified().ok()?
        ))
    };
    if stamp().is_some() && stamp() == fs::read_to_string(&note).ok() {
        return Ok(());
    }
    let mismatch = |what: &str, found: String| {
        let message = format!("{what} has the SHA-256 {found}, not {}", model.sha256);
        Problem::error("comfy::install::model_checksum", message).value(&name)
    };
    if target.exists() {
        progress.phase(&format!("checking {name}"));
        let found = copy(File::open(&target).on(&target)?, std::io::sink(), |_| {})?;
        if !found.eq_ignore_ascii_case(&model.sha256) {
            let help = "delete that file to download it again, or correct `sha256`";
            return Err(mismatch(&target.display().to_string(), found).help(help));
        }
    } else {
        let partial = target.with_added_extension("comfy-test-part");
        let found = download(&model.url, &partial, &name, progress);
        if !found
            .as_ref()
            .is_ok_and(|found| found.eq_ignore_ascii_case(&model.sha256))
        {
            fs::remove_file(&partial).ok();
            let found = found.map_err(|error| {
                Problem::from(error)
                    .value(&name)
                    .help("check the model's `url`")
            })?;
            return Err(mismatch(&format!("the download of {name}"), found)
                .help("correct `url` or `sha256`"));
        }
        fs::rename(&partial, &target).on(&target)?;
    }
    Ok(files::write_atomically(&note, stamp().unwrap_or_default().as_bytes()).on(&note)?)
}

fn download(address: &str, target: &Path, name: &str, progress: Progress<'_>) -> Result<String> {
    progress.phase(&format!("downloading {name}"));
    let config = http::config()
        .timeout_connect(Some(PATIENCE))
        .timeout_recv_response(Some(PATIENCE));
    let response = config
        .timeout_recv_body(Some(Duration::from_hours(12)))
        .build()
        .new_agent()
        .get(address)
        .call();
    let response = response.or_diagnostic(FAILED, || {
        format!("cannot download {}", url::redacted(address))
    })?;
    let folder = target.parent().unwrap_or(target);
    let file = fs::create_dir_all(folder)
        .and_then(|()| File::create(target))
        .on(target)?;
    let mut shown = 0;
    copy(response.into_body().into_reader(), file, |bytes| {
        if bytes >> 26 > shown {
            shown = bytes >> 26;
            progress.phase(&format!("downloading {name}, {} MiB", bytes >> 20));
        }
    })
}

/// Gives the SHA-256 of what it copied.
fn copy(
    mut from: impl Read,
    mut to: impl Write,
    mut on_progress: impl FnMut(usize),
) -> Result<String> {
    let (mut hash, mut buffer, mut total) = (Sha256::new(), vec![0; 1 << 20], 0);
    loop {
        interrupt::check()?;
        let count = from
            .read(&mut buffer)
            .or_diagnostic(FAILED, || "cannot read the model")?;
        if count == 0 {
            return Ok(hex::encode(hash.finalize()));
        }
        hash.update(&buffer[..count]);
        to.write_all(&buffer[..count])
            .or_diagnostic(FAILED, || "cannot save the model")?;
        total += count;
        on_progress(total);
    }
}
