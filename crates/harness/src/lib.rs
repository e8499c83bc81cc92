//! The test harness that both commands share.
//!
//! A runner turns a [`run::Plan`] into typed events, and the reporters in [`report`] only consume
//! them. Everything that can go wrong is a [`Diagnostic`].

mod diagnostic;
pub mod diff;
pub mod files;
pub mod http;
pub mod interrupt;
pub mod platform;
pub mod process;
pub mod report;
pub mod run;
pub mod snapshot;
pub mod style;
pub mod text;
pub mod watch;

pub use diagnostic::{Details, Diagnostic, Location, OrDiagnostic, Result, Severity};
pub use files::Mode;
