//! A process tree on Unix: a process group led by a watchdog.
//!
//! The watchdog waits on a pipe that only we hold. However we end, the pipe closes and it kills the
//! group. While it lives, the group's id cannot be reused, so signalling the group is safe.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

pub struct Tree {
    child: Child,
    watchdog: Watchdog,
}

struct Watchdog(Child);

impl Watchdog {
    fn signal(&self, signal: Signal) {
        // The only possible failure is that nothing is left to signal.
        kill_process_group(Pid::from_child(&self.0), signal).ok();
    }

    /// An environment variable that the whole tree inherits, even what leaves the group.
    fn mark(&self) -> String {
        format!("JIGWORKS_TREE_{}_{}", std::process::id(), self.0.id())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        #[cfg(target_os = "linux")]
        kill_marked(&self.mark());
        self.0.wait().ok();
    }
}

/// Ends the descendants that made a group of their own, as `setsid` and `timeout` do.
#[cfg(target_os = "linux")]
fn kill_marked(mark: &str) {
    let mark = format!("{mark}=");
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let id = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok());
        if let Some(id) = id.and_then(Pid::from_raw)
            && let Ok(environment) = std::fs::read(entry.path().join("environ"))
            && memchr::memmem::find(&environment, mark.as_bytes()).is_some()
        {
            rustix::process::kill_process(id, Signal::KILL).ok();
        }
    }
}

impl Tree {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(Watchdog)?;
        command
            .process_group(watchdog.0.id().cast_signed())
            .env(watchdog.mark(), "1");
        Ok(Self {
            child: command.spawn()?,
            watchdog,
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdin(&mut self) -> &mut Option<ChildStdin> {
        &mut self.child.stdin
    }

    pub fn stdout(&mut self) -> &mut Option<ChildStdout> {
        &mut self.child.stdout
    }

    pub fn stderr(&mut self) -> &mut Option<ChildStderr> {
        &mut self.child.stderr
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    pub fn ask_to_stop(&mut self) {
        self.watchdog.signal(Signal::TERM);
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
