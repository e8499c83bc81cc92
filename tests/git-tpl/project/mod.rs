//! Projects: `init`, `update`, `merge` and the commands around them.

mod backport;
mod commands;
mod fixture;
mod integration;
mod other_kinds;
mod promise;
mod remote;
mod safety;
mod teams;
