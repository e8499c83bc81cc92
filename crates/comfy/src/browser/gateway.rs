//! The address that the page is loaded from, which lets it load while ComfyUI still does.
//!
//! Until ComfyUI answers, the gateway serves the frontend's files from disk and replays what the
//! server said in the pack's last run. Then it passes everything through, and asks the server each
//! replayed question again. If one answer differs, the page is loaded anew.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

const LONGEST_HEAD: u64 = 1 << 20;
const LARGEST_ANSWER: usize = 16 << 20;
/// Free memory and the command line, which differ each time and shape nothing in the page.
const VOLATILE: &str = "/api/system_stats";
const DROPPED_HEADERS: [&str; 3] = ["connection:", "accept-encoding:", "if-"];
const TYPES: [(&str, &str); 5] = [
    ("html", "text/html"),
    ("js", "text/javascript"),
    ("css", "text/css"),
    ("svg", "image/svg+xml"),
    ("json", "application/json"),
];

/// What a page was told as it loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// The pack's web folders.
    pub web: Vec<(String, String)>,
    /// The name of that run's workspace, which some answers hold.
    pub workspace: String,
    /// Whole HTTP answers in Base64, by what was asked for.
    pub answers: BTreeMap<String, String>,
}

impl Recording {
    /// The answers as a server in another workspace would give them. All names have one length.
    pub fn answers_in(&self, workspace: &str) -> BTreeMap<String, Vec<u8>> {
        let moved = self.answers.iter().filter_map(|(target, answer)| {
            let answer = match String::from_utf8(BASE64_STANDARD.decode(answer).ok()?) {
                Ok(text) => text.replace(&self.workspace, workspace).into_bytes(),
                Err(binary) => binary.into_bytes(),
            };
            Some((target.clone(), answer))
        });
        moved.collect()
    }
}

pub struct Gateway {
    port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    /// The frontend's files.
    root: PathBuf,
    state: Mutex<State>,
    opened: Condvar,
}

#[derive(Default)]
struct State {
    server: Option<u16>,
    is_closed: bool,
    old: BTreeMap<String, Vec<u8>>,
    replayed: BTreeSet<String>,
    was_held: bool,
    /// The answers for the next run, until they are taken.
    new: Option<BTreeMap<String, String>>,
}

/// How far what the page did before the server answered can be trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    Full,
    /// It is the right page, but some request of its was kept waiting.
    PageOnly,
    /// The answer to this request has changed.
    Nothing(String),
}

impl Gateway {
    pub fn start(root: PathBuf, old: BTreeMap<String, Vec<u8>>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let state = Mutex::new(State {
            old,
            new: Some(BTreeMap::new()),
            ..State::default()
        });
        let shared = Arc::new(Shared {
            root,
            state,
            opened: Condvar::new(),
        });
        let served = shared.clone();
        thread::spawn(move || {
            for page in listener
                .incoming()
                .flatten()
                .take_while(|_| !served.state().is_closed)
            {
                let served = served.clone();
                // The page sees a failure as a closed connection, as it would without a gateway.
                thread::spawn(move || served.serve(&page).ok());
            }
        });
        Ok(Self { port, shared })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Passes requests to this server from now on. `catalog` is its `/object_info`.
    pub fn open(&self, server: u16, catalog: &[u8]) -> Trust {
        let (old, replayed, was_held) = {
            let mut state = self.shared.state();
            state.server = Some(server);
            (
                std::mem::take(&mut state.old),
                std::mem::take(&mut state.replayed),
                state.was_held,
            )
        };
        self.shared.opened.notify_all();
        let differs = |target: &String| {
            let said = &old[target];
            let is_same = match &**target {
                VOLATILE => true,
                "/api/object_info" => essence(said).1 == catalog,
                _ => ask(server, target).is_ok_and(|answer| essence(&answer) == essence(said)),
            };
            self.shared
                .state()
                .new
                .as_mut()
                .map(|new| new.insert(target.clone(), BASE64_STANDARD.encode(said)));
            !is_same
        };
        match replayed.into_iter().find(differs) {
            Some(target) => Trust::Nothing(target),
            None if was_held => Trust::PageOnly,
            None => Trust::Full,
        }
    }

    /// Ends the recording. Gives it the first time only.
    pub fn take_answers(&self) -> Option<BTreeMap<String, String>> {
        self.shared.state().new.take()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.shared.state().is_closed = true;
        self.shared.opened.notify_all();
        // This wakes the listener, which then ends.
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).ok();
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One request on each connection.
    fn serve(&self, mut page: &TcpStream) -> io::Result<()> {
        page.set_nodelay(true)?;
        let mut reader = BufReader::new(page.try_clone()?);
        let lines = reader.by_ref().take(LONGEST_HEAD).lines();
        let mut head: Vec<_> = lines
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let Some(request) = head.first() else {
            return Ok(());
        };
        let is_socket = head
            .iter()
            .any(|line| line.eq_ignore_ascii_case("upgrade: websocket"));
        let target = request
            .strip_prefix("GET ")
            .and_then(|rest| rest.split(' ').next())
            .filter(|_| !is_socket)
            .map(steady);
        let file = target.as_deref().and_then(|target| self.file(target));
        let mut state = self.state();
        if state.server.is_none() {
            let replay = target
                .as_ref()
                .and_then(|target| state.old.get(target).cloned());
            state
                .replayed
                .extend(target.clone().filter(|_| replay.is_some()));
            if let Some(answer) = replay.or_else(|| served_file(file.as_ref()?)) {
                drop(state);
                return page.write_all(&answer);
            }
            state.was_held |= !is_socket;
        }
        let waiting = self
            .opened
            .wait_while(state, |state| state.server.is_none() && !state.is_closed);
        let Some(port) = waiting.unwrap_or_else(PoisonError::into_inner).server else {
            return Ok(());
        };
        if !is_socket {
            head.retain(|line| {
                !DROPPED_HEADERS
                    .iter()
                    .any(|name| line.to_lowercase().starts_with(name))
            });
            head.push("Connection: close".to_owned());
        }
        let answer = pass_through(&head, reader, page, port)?;
        if let (Some(target), None, Some(new)) = (target, file, &mut self.state().new)
            && answer.len() < LARGEST_ANSWER
        {
            new.insert(target, BASE64_STANDARD.encode(answer));
        }
        Ok(())
    }

    fn file(&self, target: &str) -> Option<PathBuf> {
        let path = target.split('?').next()?.strip_prefix('/')?;
        let is_plain =
            |part: &str| !part.is_empty() && !part.starts_with('.') && !part.contains(['\\', ':']);
        let path = if path.is_empty() { "index.html" } else { path };
        Some(self.root.join(path)).filter(|file| path.split('/').all(is_plain) && file.is_file())
    }
}

/// Gives the start of the server's answer.
fn pass_through(
    head: &[String],
    mut rest: BufReader<TcpStream>,
    mut page: &TcpStream,
    port: u16,
) -> io::Result<Vec<u8>> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    server.set_nodelay(true)?;
    server.write_all((head.join("\r\n") + "\r\n\r\n").as_bytes())?;
    let mut upward = server.try_clone()?;
    thread::spawn(move || io::copy(&mut rest, &mut upward).ok());
    let (mut answer, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
    let mut copy = || loop {
        let count = server.read(&mut buffer)?;
        if count == 0 {
            return io::Result::Ok(());
        }
        page.write_all(&buffer[..count])?;
        if answer.len() < LARGEST_ANSWER {
            answer.extend(&buffer[..count]);
        }
    };
    let copied = copy();
    page.shutdown(Shutdown::Both).ok();
    copied.map(|()| answer)
}

fn ask(port: u16, target: &str) -> io::Result<Vec<u8>> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    server.set_read_timeout(Some(Duration::from_secs(30)))?;
    server.write_all(
        format!("GET {target} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nConnection: close\r\n\r\n")
            .as_bytes(),
    )?;
    let mut answer = Vec::new();
    server
        .take(LARGEST_ANSWER as u64)
        .read_to_end(&mut answer)
        .map(|_| answer)
}

fn served_file(file: &Path) -> Option<Vec<u8>> {
    let (body, ending) = (fs::read(file).ok()?, file.extension()?);
    let kind = TYPES
        .iter()
        .find(|(known, _)| ending == *known)
        .map_or("application/octet-stream", |(_, kind)| kind);
    let head = format!(
        "HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    Some([head.as_bytes(), &body].concat())
}

/// The status and the body of an answer.
fn essence(answer: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let end = answer.windows(4).position(|bytes| bytes == b"\r\n\r\n");
    (
        answer.get(..12),
        end.map_or(answer, |end| &answer[end + 4..]),
    )
}

/// Without the random number that the frontend adds to a preview's address.
fn steady(target: &str) -> String {
    target
        .split('&')
        .filter(|part| !part.starts_with("rand="))
        .collect::<Vec<_>>()
        .join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Answers every request with this body.
    fn server(body: &'static str) -> u16 {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .find(String::is_empty);
                write!(stream, "HTTP/1.1 200 OK\r\nX-Port: {port}\r\n\r\n{body}").unwrap();
            }
        });
        port
    }

    fn body(gateway: &Gateway, target: &str) -> String {
        String::from_utf8_lossy(essence(&ask(gateway.port, target).unwrap()).1).into_owned()
    }

    #[test]
    fn a_replayed_answer_is_trusted_only_if_the_server_repeats_it() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("frontend");
        fs::create_dir(&root).unwrap();
        fs::write(root.join("index.html"), "page").unwrap();
        fs::write(folder.path().join("other.html"), "other").unwrap();
        let first = Gateway::start(root.clone(), BTreeMap::new()).unwrap();
        assert_eq!(body(&first, "/"), "page");
        assert_eq!(first.shared.file("/../other.html"), None);
        assert_eq!(first.open(server("run-a"), b""), Trust::Full);
        assert_eq!(body(&first, "/view?a&rand=1"), "run-a");
        while first.shared.state().new.as_ref().unwrap().is_empty() {
            thread::yield_now();
        }
        let answers = first.take_answers().unwrap();
        let recorded = Recording {
            answers,
            workspace: "run-a".into(),
            web: Vec::new(),
        };
        for (now, trust) in [
            ("run-b", Trust::Full),
            ("new", Trust::Nothing("/view?a".into())),
        ] {
            let gateway = Gateway::start(root.clone(), recorded.answers_in("run-b")).unwrap();
            assert_eq!(body(&gateway, "/view?a&rand=2"), "run-b");
            assert_eq!(gateway.open(server(now), b""), trust);
            assert_eq!(body(&gateway, "/view?a&rand=3"), now);
        }
    }
}
