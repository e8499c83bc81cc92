//! A ComfyUI node pack alive: environment, server, browser and levels.
//!
//! A [`Request`] becomes a [`Job`], which is refused or carried out by a [`Session`]. The
//! session's first live level builds a site (ComfyUI, its server and a browser) that the later
//! levels share, and that `--watch` keeps between passes.

mod attach;
mod browser;
pub mod cache;
pub mod diff;
mod document;
mod environment;
mod hardware;
mod job;
mod levels;
pub mod output;
mod problem;
mod progress;
pub mod remote;
pub mod results;
mod server;
mod session;
pub mod settings;
mod site;
mod source;
mod traceback;

pub use job::{Job, Request};
pub use session::Session;
