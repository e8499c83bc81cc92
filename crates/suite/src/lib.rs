//! Testing a template: its cases, their snapshots and commands, branch coverage and exploration.

mod case;
mod case_run;
mod coverage;
mod durations;
mod expect;
pub mod explore;
mod failure;
mod migration;
mod pattern;
mod report;
mod runner;
mod sandbox;
mod selection;
mod shard;
mod snapshots;
mod target;

pub use case::CaseFile;
pub use coverage::Coverage;
pub use report::Report;
pub use runner::{Options, test};
pub use shard::Shard;
pub use target::{Target, title};
