//! End-to-end tests of `comfy-test`. The ignored ones are the live tier.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod live;
mod statics;
#[path = "../support/mod.rs"]
mod support;
