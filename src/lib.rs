//! What the two command lines share: output, colour, exit statuses, completions and manual pages.

pub mod manual;
pub mod output;

use std::process::ExitCode;

use jigworks_harness::{Result, interrupt};

/// Parsers recurse as deep as their input's stated limits allow. Unused stack costs nothing.
const STACK_BYTES: usize = 64 << 20;

/// How a command ended. Usage errors, which exit with 2, are `clap`'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    /// An update is pending, or the input is not what the command works on.
    Attention = 2,
}

impl Exit {
    pub fn passed(passed: bool) -> Self {
        if passed { Self::Success } else { Self::Failure }
    }
}

/// Runs a command, reports its error, and gives the status to exit with.
pub fn main(json: bool, command: impl FnOnce() -> Result<Exit> + Send) -> ExitCode {
    let result = match thread_pool(0) {
        Ok(pool) => pool.install(command),
        Err(error) => Err(error),
    };
    let exit = result.unwrap_or_else(|error| {
        let document = serde_json::json!({ "ok": false, "error": error.to_json() });
        if !json || output::json(&document).is_err() {
            output::diagnostic(&error);
        }
        Exit::Failure
    });
    ExitCode::from(if interrupt::requested() {
        interrupt::EXIT_STATUS
    } else {
        exit as u8
    })
}

/// Threads for parallel work; 0 means one for each core.
pub fn thread_pool(threads: usize) -> Result<rayon::ThreadPool> {
    use jigworks_harness::OrDiagnostic;
    let builder = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES);
    builder
        .build()
        .or_diagnostic("run::no_threads", || "cannot start threads")
}
