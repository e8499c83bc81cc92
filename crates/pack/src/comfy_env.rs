//! The files of comfy-env, which gives parts of a pack environments of their own.

use std::path::Path;

use jigworks_harness::{Diagnostic, OrDiagnostic, Result, text};
use toml::{Table, Value};

use crate::tree::{self, Tree};

const INVALID: &str = "comfy::env_file::invalid";
const ROOT_FILE: &str = "comfy-env-root.toml";
const FILE: &str = "comfy-env.toml";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ComfyEnv {
    /// Other packs that this one needs.
    pub node_packs: Vec<NodePack>,
    /// Variables for the server.
    pub env_vars: Vec<(String, String)>,
    /// Packages that need CUDA, with `_` for `-`.
    pub cuda_packages: Vec<String>,
    pub(crate) environments: Vec<Environment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodePack {
    /// The name of its folder in `custom_nodes`.
    pub name: String,
    /// `owner/repo` or a Git address.
    pub repo: String,
}

/// What one file declares for the code below its folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Environment {
    pub file: String,
    pub cuda: Vec<String>,
    pub packages: Vec<String>,
}

impl ComfyEnv {
    pub fn read(pack: &Path) -> Result<Self> {
        Self::of(&crate::pack::read_tree(pack)?)
    }

    pub(crate) fn of(tree: &Tree) -> Result<Self> {
        let mut found = Self::default();
        for (_, path) in tree
            .files()
            .filter(|(_, path)| *path == ROOT_FILE || tree::file_name(path) == FILE)
        {
            let table = read_toml(INVALID, tree, path)?;
            if tree::parent(path).is_empty() {
                for (name, source) in
                    entries(&table, "node_packs").chain(entries(&table, "node_reqs"))
                {
                    found
                        .node_packs
                        .push(node_pack(name, source).map_err(|error| error.in_file(path))?);
                }
                let text = |value: &Value| {
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned)
                };
                found.env_vars.extend(
                    entries(&table, "env_vars").map(|(name, value)| (name.clone(), text(value))),
                );
            }
            let cuda = table
                .get("cuda")
                .and_then(|cuda| cuda.get("packages")?.as_array());
            let cuda: Vec<String> = cuda
                .into_iter()
                .flatten()
                .filter_map(|name| Some(name.as_str()?.to_owned()))
                .collect();
            found
                .cuda_packages
                .extend(cuda.iter().map(|name| name.replace('-', "_")));
            let targets = entries(&table, "target").filter_map(|(_, target)| target.as_table());
            let lists = targets.chain([&table]).flat_map(|table| {
                entries(table, "dependencies").chain(entries(table, "pypi-dependencies"))
            });
            let packages = lists.map(|(name, _)| name.clone()).collect();
            found.environments.push(Environment {
                file: path.to_owned(),
                cuda,
                packages,
            });
        }
        found.cuda_packages.sort_unstable();
        found.cuda_packages.dedup();
        Ok(found)
    }
}

fn read_toml(code: &'static str, tree: &Tree, path: &str) -> Result<Table> {
    let bytes = crate::source::read_bytes(&tree.root.join(path))
        .or_diagnostic(code, || format!("cannot read `{path}`"))?;
    text::parse_toml(code, path, &text::decode(code, path, &bytes)?)
}

fn entries<'a>(
    table: &'a Table,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    table
        .get(key)
        .and_then(Value::as_table)
        .into_iter()
        .flatten()
}

fn node_pack(name: &str, source: &Value) -> Result<NodePack> {
    let repo = source.as_str().or_else(|| {
        source
            .get("repo")
            .or_else(|| source.get("github"))?
            .as_str()
    });
    let is_folder_name =
        !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\', ':']);
    match repo {
        Some(repo) if is_folder_name && !repo.starts_with('-') => Ok(NodePack {
            name: name.to_owned(),
            repo: repo.to_owned(),
        }),
        _ => Err(Diagnostic::error(
            INVALID,
            format!("the node pack `{name}` needs a plain folder name and a repository"),
        )
        .with_help("write `Name = \"owner/repo\"` or `Name = { repo = \"owner/repo\" }`")),
    }
}
