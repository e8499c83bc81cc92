//! ComfyUI's HTTP routes and websocket.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::time::Duration;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, http};
use serde_json::Value;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

pub const LOST: &str = "comfy::server::no_answer";
const PATIENCE: Duration = Duration::from_mins(5);

#[derive(Clone, Debug)]
pub struct Api {
    /// Without a final `/`.
    pub url: String,
    agent: ureq::Agent,
}

impl Api {
    pub fn new(url: &str) -> Self {
        let config = http::config()
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections(0);
        let config = config
            .timeout_connect(Some(Duration::from_secs(20)))
            .timeout_global(Some(PATIENCE));
        Self {
            url: url.trim_end_matches('/').to_owned(),
            agent: config.build().new_agent(),
        }
    }

    pub fn bytes(&self, path: &str, query: &[(&str, &str)]) -> Result<Vec<u8>> {
        let request = self
            .agent
            .get(format!("{}{path}", self.url))
            .query_pairs(query.iter().copied());
        self.body(path, request.call(), &[200])
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.parse(path, &self.bytes(path, &[])?)
    }

    /// A refusal, which is status 400, is an answer too.
    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.send(path, "application/json", body.to_string().as_bytes())
    }

    pub fn send(&self, path: &str, content_type: &str, body: &[u8]) -> Result<Value> {
        let request = self
            .agent
            .post(format!("{}{path}", self.url))
            .content_type(content_type);
        let answer = self.body(path, request.send(body), &[200, 400])?;
        if answer.is_empty() {
            Ok(Value::Null)
        } else {
            self.parse(path, &answer)
        }
    }

    pub fn parse(&self, path: &str, bytes: &[u8]) -> Result<Value> {
        serde_json::from_slice(bytes).or_diagnostic("comfy::server::bad_answer", || {
            format!(
                "{}{path} did not answer with JSON that a browser can read",
                self.url
            )
        })
    }

    fn body(
        &self,
        path: &str,
        sent: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
        good: &[u16],
    ) -> Result<Vec<u8>> {
        let doing = || format!("no answer from {}{path}", self.url);
        let mut response = sent.or_diagnostic(LOST, doing)?;
        if !good.contains(&response.status().as_u16()) {
            let message = format!("{}{path} answered {}", self.url, response.status());
            return Err(Diagnostic::error("comfy::server::bad_answer", message));
        }
        response
            .body_mut()
            .with_config()
            .read_to_vec()
            .or_diagnostic(LOST, doing)
    }
}

/// A websocket whose reads give up after a moment, so that deadlines and Ctrl-C are noticed.
pub struct Socket(WebSocket<TcpStream>);

impl Socket {
    pub fn connect(url: &str) -> Result<Self> {
        let doing = || format!("cannot connect to {url}");
        let uri: ureq::http::Uri = url.parse().or_diagnostic(LOST, doing)?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let stream =
            TcpStream::connect((host, uri.port_u16().unwrap_or(80))).or_diagnostic(LOST, doing)?;
        stream
            .set_nodelay(true)
            .and_then(|()| stream.set_read_timeout(Some(PATIENCE)))
            .or_diagnostic(LOST, doing)?;
        let config = WebSocketConfig::default()
            .max_frame_size(None)
            .max_message_size(None);
        let (socket, _) = tungstenite::client::client_with_config(url, stream, Some(config))
            .or_diagnostic(LOST, doing)?;
        Ok(Self(socket))
    }

    pub fn send(&mut self, message: &Value) -> Result<()> {
        self.0
            .send(Message::text(message.to_string()))
            .or_diagnostic(LOST, || "the connection is lost")
    }

    /// `None` if nothing came in that time.
    pub fn receive(&mut self, within: Duration) -> Result<Option<Message>> {
        self.0
            .get_ref()
            .set_read_timeout(Some(within))
            .or_diagnostic(LOST, || "the connection is lost")?;
        match self.0.read() {
            Err(tungstenite::Error::Io(error))
                if matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                ) =>
            {
                Ok(None)
            }
            read => read
                .map(Some)
                .or_diagnostic(LOST, || "the connection is lost"),
        }
    }
}
