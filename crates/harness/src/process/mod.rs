//! Child processes that have a deadline and never outlive us, even if we are killed.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod tree;

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use crate::interrupt;

/// How long a tree has between being asked to stop and being killed.
const GRACE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);
/// How much of the end of each stream [`run`] keeps by default.
const KEPT_BYTES: usize = 64 * 1024;
const LONGEST_LINE: u64 = 16 * 1024;

/// A child and all that it starts. Dropping it kills them.
pub struct Supervised(tree::Tree);

impl Supervised {
    /// Starts the command with the standard streams that it was given.
    pub fn spawn(command: Command) -> io::Result<Self> {
        tree::Tree::spawn(command).map(Self)
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn take_stdin(&mut self) -> Option<std::process::ChildStdin> {
        self.0.stdin().take()
    }

    pub fn take_stdout(&mut self) -> Option<std::process::ChildStdout> {
        self.0.stdout().take()
    }

    pub fn take_stderr(&mut self) -> Option<std::process::ChildStderr> {
        self.0.stderr().take()
    }

    /// The child's own status, if it has ended.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }

    /// Asks the tree to stop, gives the child a moment, then kills what is left.
    pub fn stop(mut self) {
        self.0.ask_to_stop();
        let deadline = Instant::now() + GRACE;
        while matches!(self.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut(Duration),
    Interrupted,
}

impl std::fmt::Display for Ending {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(status) => write!(formatter, "ended with {status}"),
            Self::TimedOut(limit) => write!(formatter, "timed out after {limit:?}"),
            Self::Interrupted => formatter.write_str("was interrupted"),
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.code() == Some(0)
    }

    /// `None` after a signal, a timeout or an interruption.
    pub fn code(&self) -> Option<i32> {
        match self.ending {
            Ending::Exited(status) => status.code(),
            Ending::TimedOut(_) | Ending::Interrupted => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub timeout: Duration,
    /// How much of the end of each stream to keep.
    pub kept_bytes: usize,
    /// False for clean-up, which has to run after Ctrl-C too.
    pub interruptible: bool,
}

impl Limits {
    pub fn timeout(timeout: Duration) -> Self {
        Self {
            timeout,
            kept_bytes: KEPT_BYTES,
            interruptible: true,
        }
    }
}

/// Runs a command with no input, handing over each line of output as it comes. When the command
/// ends, whatever it left running ends too.
pub fn run(
    mut command: Command,
    limits: Limits,
    mut on_line: impl FnMut(Stream, &str),
) -> io::Result<Finished> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = Supervised::spawn(command)?;
    let (sender, lines) = mpsc::sync_channel(1024);
    forward(child.take_stdout(), Stream::Stdout, sender.clone());
    forward(child.take_stderr(), Stream::Stderr, sender);
    let mut kept = [String::new(), String::new()];
    let mut take = |(stream, line): (Stream, String)| {
        on_line(stream, line.trim_end_matches(['\r', '\n']));
        let text = &mut kept[stream as usize];
        text.push_str(&line);
        if text.len() / 2 > limits.kept_bytes {
            keep_end(text, limits.kept_bytes);
        }
    };
    let started = Instant::now();
    let ending = loop {
        if let Some(status) = child.try_wait()? {
            break Ending::Exited(status);
        } else if limits.interruptible && interrupt::requested() {
            break Ending::Interrupted;
        } else if started.elapsed() >= limits.timeout {
            break Ending::TimedOut(limits.timeout);
        }
        match lines.recv_timeout(POLL) {
            Ok(line) => take(line),
            Err(RecvTimeoutError::Timeout) => {}
            // Closed streams nearly always mean that the exit is a moment away.
            Err(RecvTimeoutError::Disconnected) => std::thread::sleep(POLL / 20),
        }
    };
    child.stop();
    let deadline = Instant::now() + GRACE;
    let left = || deadline.checked_duration_since(Instant::now());
    while let Some(line) = left().and_then(|left| lines.recv_timeout(left).ok()) {
        take(line);
    }
    let [stdout, stderr] = kept.map(|mut text| {
        keep_end(&mut text, limits.kept_bytes);
        text
    });
    Ok(Finished {
        ending,
        stdout,
        stderr,
    })
}

fn keep_end(text: &mut String, bytes: usize) {
    text.drain(..text.ceil_char_boundary(text.len().saturating_sub(bytes)));
}

fn forward(
    pipe: Option<impl Read + Send + 'static>,
    stream: Stream,
    sender: SyncSender<(Stream, String)>,
) {
    let Some(pipe) = pipe else { return };
    std::thread::spawn(move || {
        let mut reader = BufReader::new(pipe);
        loop {
            let mut line = Vec::new();
            let read = reader
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line);
            let line = String::from_utf8_lossy(&line).into_owned();
            if !matches!(read, Ok(1..)) || sender.send((stream, line)).is_err() {
                break;
            }
        }
    });
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use super::*;

    fn shell(script: &str, timeout: Duration) -> Finished {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run(command, Limits::timeout(timeout), |_, _| {}).unwrap()
    }

    fn assert_ends(id: &str) {
        let deadline = Instant::now() + Duration::from_secs(20);
        let status = || std::fs::read_to_string(format!("/proc/{}/stat", id.trim()));
        while status().is_ok_and(|status| !status.contains(") Z ")) {
            assert!(Instant::now() < deadline, "process {id} still runs");
            std::thread::sleep(POLL);
        }
    }

    #[test]
    fn keeps_the_status_and_the_end_of_each_stream() {
        let finished = shell(
            "seq 100000; printf oops >&2; exit 3",
            Duration::from_mins(1),
        );
        assert_eq!(finished.code(), Some(3));
        assert_eq!(finished.stdout.len(), KEPT_BYTES);
        assert!(finished.stdout.ends_with("99999\n100000\n"));
        assert_eq!(finished.stderr, "oops");
    }

    #[test]
    fn a_timeout_ends_a_tree_that_ignores_the_request() {
        let finished = shell(
            "trap '' TERM; sleep 600 & echo $!; wait",
            Duration::from_secs(1),
        );
        assert_eq!(finished.ending, Ending::TimedOut(Duration::from_secs(1)));
        assert_ends(&finished.stdout);
    }

    #[test]
    fn what_a_command_leaves_running_ends_with_it() {
        let script = "sleep 600 & echo $!; setsid sleep 600 & echo $!; sleep 0.2";
        let finished = shell(script, Duration::from_mins(1));
        assert!(finished.succeeded());
        assert_eq!(finished.stdout.lines().map(assert_ends).count(), 2);
    }
}
