//! End-to-end tests of `git tpl`, on real files and real Git.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod author;
mod foreign;
mod project;
mod suite;
#[path = "../support/mod.rs"]
mod support;
