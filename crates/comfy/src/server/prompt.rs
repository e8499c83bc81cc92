//! Queueing one prompt and following it to its end, whatever that is.

use std::time::{Duration, Instant};

use base64::Engine as _;
use jigworks_harness::{Result, interrupt};
use serde_json::{Value, json};
use tungstenite::Message;

use super::api::{Api, Socket};
use super::journal::{Kind, Record};
use super::{POLL, STACK_GRACE, Server};
use crate::attach;
use crate::problem::{Fallible, Problem, last_lines};
use crate::results::Sample;
use crate::traceback;

pub const GIB: f64 = 1024.0 * 1024.0 * 1024.0;
const TICK: Duration = Duration::from_millis(20);
const CORE_MESSAGES: [&str; 4] = ["status", "execut", "progress", "feature_flags"];

/// What happened to a prompt.
#[derive(Default)]
pub struct Trace {
    /// The answer to `POST /prompt`.
    pub answer: Value,
    /// What the server sent, as the page takes it: text, or `{binary}` in Base64.
    pub messages: Vec<Value>,
    /// Whether a node sent messages of its own, which may call for a page's answer.
    pub is_chatty: bool,
    pub problems: Vec<Problem>,
    pub samples: Vec<Sample>,
    pub log: String,
    pub was_cached: bool,
    /// The server has to be replaced.
    pub is_fatal: bool,
    node: Option<(String, Option<String>)>,
    is_over: bool,
}

pub struct Follower<'a> {
    pub api: &'a Api,
    /// `None` for an attached server.
    pub server: Option<&'a mut Server>,
    /// The copy of the pack that the server runs.
    pub pack: &'a std::path::Path,
    pub timeout: Duration,
}

impl Follower<'_> {
    /// `request` is the body for `POST /prompt`. `on_tick` gets the new messages many times a second.
    pub fn run(
        &mut self,
        mut request: Value,
        mut on_tick: impl FnMut(&[Value]),
    ) -> Fallible<Trace> {
        let client = format!(
            "comfy-test-{}-{}",
            std::process::id(),
            jiff::Timestamp::now().as_nanosecond()
        );
        let mut socket = Socket::connect(&format!(
            "{}/ws?clientId={client}",
            self.api.url.replacen("http", "ws", 1)
        ))?;
        let (mark, since) = self.prepare()?;
        request["client_id"] = client.into();
        let mut trace = Trace {
            answer: self.api.post("/prompt", &request)?,
            ..Trace::default()
        };
        let (started, mut shown, mut is_lost) = (Instant::now(), 0, false);
        trace.is_over = trace.answer["prompt_id"].is_null();
        while !trace.is_over && !trace.is_fatal {
            interrupt::check()?;
            let mut wait = TICK;
            while !is_lost && !trace.is_over && trace.messages.len() < shown + 100 {
                match socket.receive(std::mem::replace(&mut wait, POLL / 5)) {
                    Ok(Some(message)) => self.take(message, &request["prompt"], &mut trace),
                    Ok(None) => break,
                    Err(_) => is_lost = true,
                }
            }
            on_tick(&trace.messages[shown..]);
            shown = trace.messages.len();
            let ending = match self.server {
                Some(_) => self.watch_own(&mut trace, is_lost),
                None => self.watch_attached(&mut trace, (started, &since), is_lost),
            };
            if let Some(ending) = ending {
                let problem =
                    Problem::error("comfy::execution::crashed", format!("ComfyUI {ending}"));
                self.fail(
                    &mut trace,
                    problem.help("a crash ends the user's whole session; see the workflow's log"),
                    mark,
                );
            } else if !trace.is_over && started.elapsed() > self.timeout + STACK_GRACE {
                let message = format!("still running after {} s", self.timeout.as_secs_f64());
                let problem = Problem::error("comfy::execution::timed_out", message);
                self.fail(
                    &mut trace,
                    problem.help("fix the hang, or raise `timeout` under [test.workflows]"),
                    mark,
                );
            }
        }
        trace.log = match &mut self.server {
            Some(server) => server.log_since(mark).to_owned(),
            None => attach::log_since(self.api, &since).0,
        };
        Ok(trace)
    }

    /// Empties ComfyUI's cache, and marks the end of its log.
    fn prepare(&mut self) -> Result<(usize, String)> {
        if let Some(server) = &mut self.server {
            self.api.post(
                "/comfy-test/prepare",
                &json!({ "seconds": self.timeout.as_secs_f64() }),
            )?;
            return Ok((server.mark(), String::new()));
        }
        self.api.post("/free", &json!({ "free_memory": true }))?;
        Ok((0, attach::log_since(self.api, "").1))
    }

    fn take(&self, message: Message, prompt: &Value, trace: &mut Trace) {
        let text = match message {
            Message::Text(text) => text,
            Message::Binary(bytes) => {
                return trace
                    .messages
                    .push(json!({ "binary": base64::prelude::BASE64_STANDARD.encode(bytes) }));
            }
            _ => return,
        };
        let message: Value = serde_json::from_str(&text).unwrap_or_default();
        let (kind, data) = (
            message["type"].as_str().unwrap_or_default(),
            &message["data"],
        );
        trace.is_chatty |= !CORE_MESSAGES.iter().any(|core| kind.starts_with(core));
        if kind != "status" {
            trace.messages.push(text.as_str().into());
        }
        if data["prompt_id"] != trace.answer["prompt_id"] {
            return;
        }
        match (kind, data["node"].as_str()) {
            ("executing", None) => trace.is_over = true,
            ("executing", Some(id)) if self.server.is_none() => {
                trace.node = prompt[id]["class_type"]
                    .as_str()
                    .map(|name| (name.to_owned(), Some(id.to_owned())));
            }
            ("execution_cached", _) => trace.was_cached = data["nodes"].get(0).is_some(),
            ("execution_error" | "execution_interrupted", _) => {
                trace.problems.push(self.raised(data));
            }
            _ => {}
        }
    }

    fn raised(&self, data: &Value) -> Problem {
        let field = |name: &str| data[name].as_str().unwrap_or_default().trim();
        let frames = data["traceback"].as_array().into_iter().flatten();
        let stack: String = frames.filter_map(Value::as_str).collect();
        let message = match field("exception_type") {
            "" => "was interrupted".to_owned(),
            kind => format!("raised {kind}: {}", field("exception_message")),
        };
        let problem = Problem::error("comfy::execution::node_raised", message).detail(&stack);
        let problem = problem.node(field("node_type"), Some(field("node_id")));
        match traceback::last_frame(&stack, self.pack) {
            Some((file, line)) => problem.at(self.pack, &file, Some(line)),
            None => problem,
        }
    }

    fn watch_own(&mut self, trace: &mut Trace, is_lost: bool) -> Option<String> {
        let (records, ending) = self.server.as_mut()?.poll();
        for record in records {
            match record {
                Record::Node { node_type, node_id } => trace.node = Some((node_type, node_id)),
                Record::Memory { seconds, ram, vram } => {
                    trace.samples.push(Sample {
                        seconds,
                        ram_gb: ram / GIB,
                        vram_gb: vram.map(|bytes| bytes / GIB),
                    });
                }
                Record::Fault(fault) => {
                    trace.is_fatal |= fault.kind == Kind::WorkerDied;
                    trace.problems.push(fault.to_problem(self.pack));
                }
                _ => {}
            }
        }
        if is_lost {
            std::thread::sleep(POLL);
        }
        ending
    }

    /// Without the probe, the memory and the log are asked for once a second.
    fn watch_attached(
        &self,
        trace: &mut Trace,
        (started, since): (Instant, &str),
        is_lost: bool,
    ) -> Option<String> {
        let seconds = started.elapsed().as_secs_f64();
        if is_lost {
            return Some("closed its connection, and has probably crashed".to_owned());
        }
        if trace
            .samples
            .last()
            .is_none_or(|last| seconds > last.seconds + 1.0)
        {
            trace.samples.extend(attach::sample(self.api, seconds));
            let log = attach::log_since(self.api, since).0;
            if let Some((_, stack)) = log.split_once("(prompt_worker)") {
                let message = format!("ComfyUI's worker thread died of {}", last_lines(stack, 1));
                trace
                    .problems
                    .push(Kind::WorkerDied.problem(&message).detail(stack));
                trace.is_fatal = true;
            }
        }
        None
    }

    fn fail(&mut self, trace: &mut Trace, mut problem: Problem, mark: usize) {
        if let Some((node_type, id)) = &trace.node {
            problem = problem.node(node_type, id.as_deref());
        }
        if let Some(server) = &mut self.server {
            problem = server.explain(problem, mark);
        }
        trace.problems.push(problem);
        trace.is_fatal = true;
    }
}
