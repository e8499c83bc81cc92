//! A ComfyUI that we start, with the probe in it.

pub mod api;
pub mod journal;
pub mod prompt;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Stdio};
use std::time::{Duration, Instant};

use jigworks_harness::process::Supervised;
use jigworks_harness::{OrDiagnostic, Result, interrupt, text};
use jigworks_pack::{Backend, Level, Os};
use serde_json::json;

use self::api::Api;
use self::journal::{Fault, Record, Tail};
use crate::environment::Interpreter;
use crate::job::Job;
use crate::problem::{Fallible, OnDisk, Problem, last_lines};
use crate::traceback;

const PACKAGE: [(&str, &str); 8] = [
    (
        "__init__.py",
        include_str!("../../python/comfy_test/__init__.py"),
    ),
    (
        "client.py",
        include_str!("../../python/comfy_test/client.py"),
    ),
    (
        "contracts.py",
        include_str!("../../python/comfy_test/contracts.py"),
    ),
    ("hook.py", include_str!("../../python/comfy_test/hook.py")),
    (
        "journal.py",
        include_str!("../../python/comfy_test/journal.py"),
    ),
    (
        "launch.py",
        include_str!("../../python/comfy_test/launch.py"),
    ),
    ("probe.py", include_str!("../../python/comfy_test/probe.py")),
    (
        "registration.py",
        include_str!("../../python/comfy_test/registration.py"),
    ),
];

/// For ComfyUI to load, and again for the packs.
const STARTUP: Duration = Duration::from_mins(10);
/// How long after a deadline the stack that the probe prints is awaited.
pub const STACK_GRACE: Duration = Duration::from_secs(2);
pub const POLL: Duration = Duration::from_millis(5);

/// What to start.
pub struct Launch {
    pub python: Interpreter,
    pub comfyui: PathBuf,
    /// The pack, in `custom_nodes`.
    pub pack: PathBuf,
    /// A folder for the probe, its journal and the log.
    pub folder: PathBuf,
    pub arguments: Vec<String>,
}

/// A server that answers.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub api: Api,
    pub pid: u32,
    /// The ids that the pack registered.
    pub nodes: Vec<String>,
    /// The folder behind each `/extensions/<name>`.
    pub web: BTreeMap<String, PathBuf>,
    pub faults: Vec<Fault>,
}

pub struct Server {
    process: Option<(Supervised, Option<ChildStdin>)>,
    pub launch: Launch,
    job: serde_json::Value,
    journal: Tail,
    log: Tail,
    /// What was printed and has not been taken yet.
    printed: String,
    state: State,
    /// The pack's files that were imported before the fork.
    pub preloaded: Vec<PathBuf>,
}

enum State {
    Stopped,
    Starting,
    Running(Loaded),
}

impl Server {
    pub fn new(mut launch: Launch, job: &Job) -> Result<Self> {
        let package = launch.folder.join("comfy_test");
        fs::create_dir_all(&package).on(&package)?;
        for (name, source) in PACKAGE {
            fs::write(package.join(name), source).on(&package)?;
        }
        let lane = job.plan.lane;
        let is_cpu = lane.backend == Backend::Cpu && lane.os != Os::Macos;
        launch.arguments.extend(is_cpu.then(|| "--cpu".to_owned()));
        launch
            .arguments
            .extend((job.request.novram && !is_cpu).then(|| "--novram".to_owned()));
        let flags =
            fs::read_to_string(launch.comfyui.join("comfy/cli_args.py")).unwrap_or_default();
        if flags.contains("\"--database-url\"") {
            launch
                .arguments
                .push("--database-url=sqlite:///:memory:".to_owned());
        }
        if is_cpu {
            launch
                .python
                .variables
                .push(("CUDA_VISIBLE_DEVICES".to_owned(), "".into()));
        }
        let (journal, log) = (
            launch.folder.join("journal.jsonl"),
            launch.folder.join("server.log"),
        );
        let job = json!({
            "comfyui": launch.comfyui, "pack": launch.pack, "journal": journal,
            "arguments": launch.arguments, "port": 0, "import_seconds": STARTUP.as_secs(),
            // CUDA, and macOS's frameworks, do not survive a fork.
            "fork": is_cpu && lane.os == Os::Linux,
            "cuda_packages": job.comfy_env.cuda_packages,
            "stub_imports": !job.plan.has(Level::Registration),
        });
        let (journal, log) = (Tail::new(journal), Tail::new(log));
        Ok(Self {
            process: None,
            launch,
            job,
            journal,
            log,
            printed: String::new(),
            state: State::Stopped,
            preloaded: Vec::new(),
        })
    }

    /// Begins to load ComfyUI.
    fn preload(&mut self) -> Result<()> {
        if self.process.is_some() {
            return Ok(());
        }
        let folder = &self.launch.folder;
        fs::write(folder.join("job.json"), self.job.to_string()).on(folder)?;
        let log = File::options()
            .create(true)
            .append(true)
            .open(&self.log.path)
            .on(folder)?;
        let mut command = self.launch.python.command(folder);
        command
            .args(["-m", "comfy_test.launch", "job.json"])
            .stdin(Stdio::piped());
        command.stdout(log.try_clone().on(folder)?).stderr(log);
        let mut process = Supervised::spawn(command)
            .or_diagnostic("comfy::run::cannot_start", || "cannot start ComfyUI")?;
        let commands = process.take_stdin();
        self.process = Some((process, commands));
        Ok(())
    }

    /// Starts a server unless there is one, and does not wait for it.
    pub fn start(&mut self) -> Result<()> {
        if matches!(self.state, State::Stopped) {
            self.preload()?;
            self.tell(b"s");
            self.state = State::Starting;
        }
        Ok(())
    }

    /// Waits for the server, starting one if there is none.
    pub fn ready(&mut self) -> Fallible<Loaded> {
        if let State::Running(loaded) = &self.state {
            return Ok(loaded.clone());
        }
        self.start()?;
        let (mut deadline, from) = (Instant::now() + STARTUP, self.mark());
        let (mut started, mut faults) = (None, Vec::new());
        let ending = loop {
            interrupt::check()?;
            let (records, ending) = self.poll();
            for record in records {
                match (record, &started) {
                    (
                        Record::Started {
                            pid,
                            port,
                            preloaded,
                            forks,
                        },
                        _,
                    ) => {
                        (self.job["port"], self.job["fork"]) = (port.into(), forks.into());
                        started = Some((pid, Api::new(&format!("http://127.0.0.1:{port}"))));
                        self.preloaded = preloaded;
                        deadline = Instant::now() + STARTUP + STACK_GRACE;
                    }
                    (Record::Fault(fault), _) => faults.push(fault),
                    (Record::Ready { nodes, web }, Some(started)) => {
                        let (pid, api) = started.clone();
                        let loaded = Loaded {
                            api,
                            pid,
                            nodes,
                            web,
                            faults,
                        };
                        self.state = State::Running(loaded.clone());
                        return Ok(loaded);
                    }
                    _ => {}
                }
            }
            match ending {
                Some(ending) => break ending,
                None if Instant::now() > deadline => {
                    break format!("hung for {} s", STARTUP.as_secs());
                }
                None => std::thread::sleep(POLL),
            }
        };
        let when = if started.is_some() {
            "while it loaded the pack"
        } else {
            "before it loaded the pack"
        };
        let problem = Problem::error(
            "comfy::registration::server_failed",
            format!("ComfyUI {ending} {when}"),
        );
        let problem = self.explain(problem.help("see server.log"), from);
        self.stop();
        Err(problem)
    }

    /// What the probe has recorded since the last call, and how the server ended if it has.
    pub fn poll(&mut self) -> (Vec<Record>, Option<String>) {
        let status = self
            .process
            .as_mut()
            .and_then(|(process, _)| process.try_wait().ok()?);
        let records = self.journal.records();
        let forked = records.iter().find_map(|record| match record {
            Record::Exited {
                status: status @ 0..,
            } => Some(format!("exited with status {status}")),
            Record::Exited { status: -11 } => Some("crashed with a segmentation fault".to_owned()),
            Record::Exited { status: -9 } => {
                Some("was killed, perhaps for want of memory".to_owned())
            }
            Record::Exited { status } => Some(format!("crashed with signal {}", -status)),
            _ => None,
        });
        if status.is_some() {
            self.process = None;
        }
        (
            records,
            forked.or_else(|| status.map(|status| format!("ended with {status}"))),
        )
    }

    /// Ends the server. A preloaded ComfyUI stays, so that the next one starts at once.
    pub fn stop(&mut self) {
        self.state = State::Stopped;
        if self.job["fork"] == true && self.job["port"] != 0 && self.tell(b"k") {
            let deadline = Instant::now() + Duration::from_secs(30);
            while self.process.is_some() && Instant::now() < deadline {
                if self
                    .poll()
                    .0
                    .iter()
                    .any(|record| matches!(record, Record::Idle))
                {
                    return;
                }
                std::thread::sleep(POLL);
            }
        }
        self.unload();
    }

    /// Ends the preloaded ComfyUI too.
    fn unload(&mut self) {
        (self.process, self.state) = (None, State::Stopped);
        self.journal.records();
    }

    fn tell(&mut self, command: &[u8]) -> bool {
        let commands = self
            .process
            .as_mut()
            .and_then(|(_, commands)| commands.as_mut());
        commands.is_some_and(|commands| commands.write_all(command).is_ok())
    }

    pub fn log_file(&self) -> &Path {
        &self.log.path
    }

    /// The present end of the log, for [`Server::log_since`].
    pub fn mark(&mut self) -> usize {
        self.printed += &text::strip_escapes(&self.log.lines());
        self.printed.len()
    }

    pub fn log_since(&mut self, mark: usize) -> &str {
        self.mark();
        &self.printed[mark..]
    }

    pub fn take_log(&mut self) -> String {
        self.mark();
        std::mem::take(&mut self.printed)
    }

    /// Adds the stack of a crash or hang to its finding, or else the end of the log.
    pub fn explain(&mut self, problem: Problem, mark: usize) -> Problem {
        let pack = self.launch.pack.clone();
        let log = self.log_since(mark);
        let (detail, place) = traceback::dumped(log, &pack)
            .unwrap_or_else(|| (last_lines(log, 40), traceback::last_frame(log, &pack)));
        match place {
            Some((file, line)) => problem.detail(detail).at(&pack, &file, Some(line)),
            None => problem.detail(detail),
        }
    }
}
