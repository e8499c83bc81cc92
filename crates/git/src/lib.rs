//! The only code that spawns Git.
//!
//! Git is the `git` program, so users' signing, hooks, drivers and credentials apply. Calls are
//! batched: a fixed handful of spawns for each command, never one for each file.

pub mod cache;
mod command;
mod edit;
mod history;
mod merge;
mod object;
mod repository;
mod store;
mod tree;
pub mod url;
mod working_tree;
mod write;

pub use command::{Git, Output};
pub use edit::{Change, Item};
pub use merge::{Merged, Stage};
pub use object::Commit;
pub use repository::{Config, Repository, is_commit_id, short};
pub use store::Store;
pub use tree::{Entry, Tree, has_id};
