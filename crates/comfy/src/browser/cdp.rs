//! Chromium, and as much of its debugging protocol as we need.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base64::Engine as _;
use jigworks_harness::process::Supervised;
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, interrupt, platform};
use serde_json::{Value, json};
use tungstenite::Message;

use super::frontend::Setup;
use crate::problem::{OnDisk, last_lines};
use crate::server::api::Socket;
use crate::settings::{Setting, Settings};

pub const FAILED: &str = "comfy::browser::failed";
/// For Chromium to start, and for each thing that a page is asked to do.
const PATIENCE: Duration = Duration::from_mins(3);
pub const FRAME: Duration = Duration::from_millis(200);
/// After each this many frames the rate halves, so that a long run stays small.
const FRAMES_AT_ONE_RATE: usize = 150;

const NAMES: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "chrome-headless-shell",
    "msedge",
];
const PLACES: [&str; 4] = [
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
];
const FLAGS: [&str; 20] = [
    "--headless",
    "--remote-debugging-port=0",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--force-prefers-reduced-motion",
    "--password-store=basic",
    "--use-mock-keychain",
    "--lang=en-US",
    "--disk-cache-size=1",
    // Parts of the browser's own window, each of which would start a renderer that nobody sees.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,\
     PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
];

pub fn find(settings: &Settings) -> Result<PathBuf> {
    let (found, message) = if settings.get(Setting::CHROMIUM).is_some() {
        let name = settings.expanded(Setting::CHROMIUM);
        let found = Some(PathBuf::from(&name)).filter(|path| path.is_file());
        (
            found.or_else(|| platform::find_program(&name)),
            format!("COMFY_TEST_CHROMIUM is `{name}`, which is not a program"),
        )
    } else {
        let installed = || PLACES.iter().map(PathBuf::from).find(|path| path.is_file());
        let found = NAMES
            .into_iter()
            .find_map(platform::find_program)
            .or_else(installed);
        (
            found,
            "the plan needs Chromium, and there is none on PATH".to_owned(),
        )
    };
    found.ok_or_else(|| {
        Diagnostic::error("comfy::browser::not_found", message).with_help(
            "install it (`apt install chromium`, `brew install --cask google-chrome` or \
             `winget install Google.Chrome`), or set COMFY_TEST_CHROMIUM to its program",
        )
    })
}

pub struct Chromium {
    socket: Socket,
    _process: Supervised,
    cancelled: Arc<AtomicBool>,
    calls: u64,
    /// When each came, and its JPEG.
    frames: Vec<(Instant, Vec<u8>)>,
    /// The acknowledgement that lets the next frame come.
    held: Option<Value>,
}

impl Chromium {
    pub fn launch(setup: &Setup) -> Result<Self> {
        let Setup {
            program,
            profile,
            hosts,
            ..
        } = setup;
        fs::remove_dir_all(profile).ok();
        fs::create_dir_all(profile).on(profile)?;
        let log = profile.join("chromium.log");
        let reachable: Vec<_> = hosts
            .iter()
            .map(|host| format!(", EXCLUDE {host}"))
            .collect();
        let mut command = Command::new(program);
        command
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.display()));
        command.arg(format!(
            "--host-resolver-rules=MAP * ~NOTFOUND{}",
            reachable.concat()
        ));
        // A proxy would look hosts up itself.
        command.args((hosts.len() == 1).then_some("--no-proxy-server"));
        // The sandbox fails as root and in most CI, and the pack's Python runs without one anyway.
        command.args(cfg!(target_os = "linux").then_some("--no-sandbox"));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(&log).on(&log)?);
        let mut process = Supervised::spawn(command)
            .or_diagnostic(FAILED, || format!("cannot start {}", program.display()))?;
        let started = Instant::now();
        loop {
            let printed = String::from_utf8_lossy(&fs::read(&log).on(&log)?).into_owned();
            let announced = printed
                .split_once("DevTools listening on ")
                .and_then(|(_, rest)| rest.split_once('\n'));
            if let Some((url, _)) = announced {
                let socket = Socket::connect(url.trim())?;
                return Ok(Self {
                    socket,
                    _process: process,
                    cancelled: setup.cancelled.clone(),
                    calls: 0,
                    frames: Vec::new(),
                    held: None,
                });
            }
            if !matches!(process.try_wait(), Ok(None)) || started.elapsed() > PATIENCE {
                return Err(Diagnostic::error(
                    FAILED,
                    format!("{} did not start", program.display()),
                )
                .caused_by(Diagnostic::error(FAILED, last_lines(&printed, 5)))
                .with_help("set COMFY_TEST_CHROMIUM to a Chromium that runs here"));
            }
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Sends a command, to a page's session or else to the browser, and does not wait.
    pub fn send(&mut self, session: Option<&str>, method: &str, parameters: &Value) -> Result<u64> {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": parameters });
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        self.socket.send(&message).map(|()| self.calls)
    }

    pub fn call(
        &mut self,
        session: Option<&str>,
        method: &str,
        parameters: &Value,
    ) -> Result<Value> {
        let (id, started) = (self.send(session, method, parameters)?, Instant::now());
        while started.elapsed() < PATIENCE && !self.cancelled.load(Ordering::Relaxed) {
            interrupt::check()?;
            let Some(mut message) = self.receive(Duration::from_millis(50))? else {
                continue;
            };
            if message["id"] == id {
                return match message["error"]["message"].as_str() {
                    Some(error) => Err(Diagnostic::error(
                        FAILED,
                        format!("{method} failed: {error}"),
                    )),
                    None => Ok(message["result"].take()),
                };
            }
        }
        Err(Diagnostic::error(
            FAILED,
            format!("the page did not answer for {} s", PATIENCE.as_secs()),
        )
        .with_help(
            "look for an endless loop, or a promise that never settles, in the pack's JavaScript",
        ))
    }

    /// Takes in what has come meanwhile.
    pub fn pump(&mut self) -> Result<()> {
        while self.receive(Duration::from_micros(100))?.is_some() {}
        Ok(())
    }

    pub fn take_frames(&mut self) -> Vec<(Instant, Vec<u8>)> {
        self.held = None;
        std::mem::take(&mut self.frames)
    }

    fn receive(&mut self, within: Duration) -> Result<Option<Value>> {
        let interval = FRAME * (1 << (self.frames.len() / FRAMES_AT_ONE_RATE).min(16));
        if self
            .frames
            .last()
            .is_some_and(|(time, _)| time.elapsed() >= interval)
            && let Some(frame) = self.held.take()
        {
            let parameters = json!({ "sessionId": frame["params"]["sessionId"] });
            self.send(
                frame["sessionId"].as_str(),
                "Page.screencastFrameAck",
                &parameters,
            )?;
        }
        let lost = |_| Diagnostic::error(FAILED, "Chromium has ended");
        let Some(Message::Text(text)) = self.socket.receive(within).map_err(lost)? else {
            return Ok(None);
        };
        let mut message: Value = serde_json::from_str(&text)
            .or_diagnostic(FAILED, || "cannot read Chromium's answer")?;
        match message["method"].as_str() {
            Some("Inspector.targetCrashed") => {
                return Err(Diagnostic::error(FAILED, "the page crashed"));
            }
            Some("Page.screencastFrame") => {
                self.frames
                    .push((Instant::now(), picture(&message["params"]["data"].take())?));
                self.held = Some(message.clone());
            }
            _ => {}
        }
        Ok(Some(message))
    }
}

pub fn picture(data: &Value) -> Result<Vec<u8>> {
    let decoded = base64::prelude::BASE64_STANDARD.decode(data.as_str().unwrap_or_default());
    decoded.or_diagnostic(FAILED, || "cannot read Chromium's picture")
}
