//! The `javascript` check. ComfyUI's page imports every `.js` file of a web folder as a module.

mod calls;
mod habits;
mod links;
mod names;
mod script;
mod shapes;

use std::collections::BTreeMap;

use rayon::prelude::*;

use self::script::Script;
use crate::Pack;
use crate::nodes::ENTRY;
use crate::pack::with_room;
use crate::rules::{Finding, Place, Rule};
use crate::tree::{self, FileId};

/// Where packs keep scripts that they serve by means of their own.
const USUAL_FOLDERS: [&str; 3] = ["web", "javascript", "js"];

pub(crate) struct Folder {
    pub path: String,
    /// ComfyUI is known to serve it.
    is_served: bool,
}

/// A pack's web folders, and the prefixes that its names in the browser may have.
pub(crate) struct Web {
    pub folders: Vec<Folder>,
    pub namespaces: Vec<String>,
    /// The prefixes come from `pyproject.toml` or the config, not from the folder's name alone.
    pub is_named: bool,
    findings: Vec<Finding>,
}

type Scripts = BTreeMap<FileId, Script>;

impl Web {
    pub fn of(pack: &Pack) -> Self {
        let (namespaces, is_named) = names::namespaces(pack);
        let mut web = Self {
            folders: Vec::new(),
            namespaces,
            is_named,
            findings: Vec::new(),
        };
        let in_project = pack.metadata.text(&["tool", "comfy", "web"]).map(|path| {
            (
                Some(tree::normalize(path)),
                Place::from(crate::metadata::PYPROJECT),
            )
        });
        let in_code = pack
            .discovery()
            .web_folders
            .iter()
            .map(|(path, site)| (path.clone(), Place::At(*site)));
        for (path, place) in in_project.into_iter().chain(in_code) {
            let message = match path {
                Some(path) if web.folders.iter().any(|folder| folder.path == path) => continue,
                Some(path) if pack.tree.is_folder(&path) => {
                    web.folders.push(Folder {
                        path,
                        is_served: true,
                    });
                    continue;
                }
                Some(path) if is_generated(pack) => format!(
                    "the web folder `{path}` does not exist before start-up, so it is not checked here"
                ),
                Some(path) => format!(
                    "the web folder `{path}` does not exist, so ComfyUI serves nothing from it"
                ),
                None => "this web folder is known only at run time".to_owned(),
            };
            web.findings
                .push(Finding::warning(Rule::WebFolder, place, message));
        }
        if web.folders.is_empty()
            && let Some(path) = USUAL_FOLDERS
                .into_iter()
                .find(|path| scripts_in(pack, path).next().is_some())
        {
            web.folders.push(Folder {
                path: path.to_owned(),
                is_served: false,
            });
            if web.findings.is_empty() {
                web.findings.push(Finding::warning(
                    Rule::WebFolder,
                    ENTRY,
                    format!("`{path}` holds scripts, but is not declared as the web folder"),
                ));
            }
        }
        web
    }

    fn folder_of(&self, path: &str) -> Option<&Folder> {
        self.folders
            .iter()
            .find(|folder| tree::below(path, &folder.path).is_some())
    }
}

/// Whether the pack may put files into its web folder before ComfyUI serves it.
fn is_generated(pack: &Pack) -> bool {
    let scripts = ["prestartup_script.py", "install.py", ENTRY]
        .into_iter()
        .filter_map(|name| pack.tree.file(name));
    scripts.into_iter().any(|file| {
        let text = &pack.python(file).source.text;
        text.contains("copy") && (text.contains("web") || text.contains("js"))
    })
}

fn scripts_in<'a>(pack: &'a Pack, folder: &'a str) -> impl Iterator<Item = FileId> + 'a {
    pack.tree
        .with_extension("js")
        .filter(move |file| tree::below(pack.tree.path(*file), folder).is_some())
}

pub(crate) fn check(pack: &Pack) -> Vec<Finding> {
    let mut web = Web::of(pack);
    let mut scripts = Scripts::new();
    let mut wanted: Vec<FileId> = web
        .folders
        .iter()
        .flat_map(|folder| scripts_in(pack, &folder.path))
        .collect();
    while !wanted.is_empty() {
        wanted.sort_unstable();
        wanted.dedup();
        let read: Vec<_> = wanted
            .par_iter()
            .map(|&file| (file, with_room(|| Script::read(pack, file))))
            .collect();
        wanted = read
            .iter()
            .flat_map(|(file, script)| links::imported(pack, &web, *file, script))
            .collect();
        scripts.extend(read);
        wanted.retain(|file| !scripts.contains_key(file));
    }
    let mut findings = std::mem::take(&mut web.findings);
    findings.extend(links::check(pack, &web, &scripts));
    findings.extend(names::check(pack, &web, &scripts));
    findings.extend(scripts.into_values().flat_map(|script| script.findings));
    if web.folders.iter().all(|folder| !folder.is_served) {
        findings = findings
            .into_iter()
            .map(|finding| finding.certain(false))
            .collect();
    }
    findings
}
