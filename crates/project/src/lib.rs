//! Projects made from templates: init, update, merge, adopt and backport.
//!
//! A [`Workspace`] is a repository, and a [`Project`] one template attached to one folder of it.
//! [`Project::update`] renders onto `refs/tpl/<id>`; [`Project::merge`] has Git merge that against
//! the rendering that the branch last took, which `taken` identifies and `state` finds or rebuilds.

mod adopt;
mod attachment;
mod backport;
mod chain;
mod foreign;
mod id;
mod init;
mod log;
mod lost;
mod make;
mod merge;
mod migrations;
mod on_disk;
mod origin;
mod project;
mod rebuild;
mod remote;
mod search;
mod select;
mod state;
mod status;
mod taken;
mod update;
mod workspace;

pub use adopt::{Adopted, Provenance};
pub use attachment::{Attachment, Settings};
pub use backport::{Backport, Edited, Hunk, Patch, Patched, Skipped, Unsubstituted};
pub use chain::Rendered;
pub use foreign::Foreign;
pub use init::{AddedRemote, Init, Initialised};
pub use log::{Conventional, Log, LogEntry};
pub use make::{Made, Options};
pub use merge::{Counted, Merge, MergeOptions, Outcome, Preview};
pub use migrations::Crossed;
pub(crate) use origin::Trailers;
pub use origin::{Crossing, Origin};
pub use project::Project;
pub use remote::Relation;
pub use select::Selection;
pub use status::Status;
pub use update::Update;
pub use workspace::{ATTACHMENT, Workspace};
