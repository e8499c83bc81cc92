//! A ComfyUI node pack at rest: its config and plan, its workflows, and what its sources show
//! without running them.
//!
//! [`Config`] and [`Plan`] say what a run does. [`Pack`] parses each source file once, finds the
//! nodes with a small evaluator of Python, and gives the findings of the static levels.

mod comfy_env;
mod comfyui;
mod config;
mod coverage;
mod eval;
mod init;
mod javascript;
mod lane;
mod level;
mod metadata;
mod nodes;
mod pack;
mod plan;
mod python;
pub mod report;
mod requirements;
mod rules;
mod source;
mod tree;
mod workflow;

pub use comfy_env::{ComfyEnv, NodePack};
pub use config::{CONFIG_FILE, Config, Model};
pub use coverage::Coverage;
pub use init::init;
pub use lane::{Backend, Lane, Method, Os};
pub use level::Level;
pub use nodes::{Node, Nodes, Uncertainty};
pub use pack::Pack;
pub use plan::{Plan, PlannedWorkflow, Reason, Step};
pub use rules::{Check, Rule};
pub use workflow::{Format, Workflow, WorkflowNode};

#[cfg(test)]
mod testing;
