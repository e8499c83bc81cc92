//! What every ComfyUI brings, as of releases 0.3.64 and 0.26.0. It is built in, so that a static
//! verdict never depends on the machine.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::python::stdlib::{Words, words};
use crate::python::top;

/// ComfyUI's own top-level modules.
const MODULES: [&str; 21] = [
    "api_server",
    "app",
    "comfy",
    "comfy_api",
    "comfy_api_nodes",
    "comfy_config",
    "comfy_execution",
    "comfy_extras",
    "comfyui_version",
    "cuda_malloc",
    "execution",
    "folder_paths",
    "latent_preview",
    "main",
    "middleware",
    "new_updater",
    "node_helpers",
    "nodes",
    "protocol",
    "server",
    "utils",
];

/// Distributions that its `requirements.txt` names, normalized.
static OWNED: Words = LazyLock::new(|| words(include_str!("../data/comfyui-requirements.txt")));
/// Modules that those and their own requirements install.
static INSTALLED: Words = LazyLock::new(|| words(include_str!("../data/comfyui-imports.txt")));
/// The modules in its packages, to a depth of three names.
static SUBMODULES: Words = LazyLock::new(|| words(include_str!("../data/comfyui-modules.txt")));
/// Ids of its nodes, one to a line; `+` marks those that only the newer release has.
static NODES: LazyLock<FxHashSet<&str>> =
    LazyLock::new(|| include_str!("../data/comfyui-nodes.txt").lines().collect());

/// Nodes that exist only in the editor.
const EDITOR_NODES: [&str; 4] = ["MarkdownNote", "Note", "PrimitiveNode", "Reroute"];

pub(crate) fn is_module(dotted: &str) -> bool {
    MODULES.contains(&top(dotted))
}

/// Whether a name lies in one of its packages, but only some other release can have it.
pub(crate) fn lacks_module(dotted: &str) -> bool {
    let end = dotted
        .match_indices('.')
        .nth(2)
        .map_or(dotted.len(), |(at, _)| at);
    let is_listed = matches!(
        top(dotted),
        "comfy" | "comfy_api" | "comfy_execution" | "comfy_extras"
    );
    is_listed && dotted.contains('.') && !SUBMODULES.contains(&dotted[..end])
}

pub(crate) fn owns(distribution: &str) -> bool {
    OWNED.contains(distribution)
}

pub(crate) fn installs(dotted: &str) -> bool {
    INSTALLED.contains(top(dotted))
}

pub(crate) fn always_has_node(id: &str) -> bool {
    NODES.contains(id)
}

pub(crate) fn has_node(id: &str) -> bool {
    always_has_node(id) || NODES.contains(format!("+{id}").as_str())
}

pub(crate) fn is_editor_node(id: &str) -> bool {
    EDITOR_NODES.contains(&id)
}
