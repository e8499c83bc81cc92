//! Imports between scripts, resolved as the browser does: by URL, with no guessed extension.

use super::script::{Request, Script};
use super::{Scripts, Web, is_generated};
use crate::Pack;
use crate::rules::{self, Finding, Rule};
use crate::tree::{self, FileId};

/// What the frontend's import map has supplied.
const MAPPED: [&str; 4] = ["vue", "vue-i18n", "primevue", "@primevue"];

enum Link {
    File(FileId),
    /// In the web folder, but absent.
    Missing(String),
    /// Meant for ComfyUI's own scripts, but with too few `..` to reach them.
    Short,
    Bare,
    Elsewhere,
}

/// A web folder is served at `/extensions/<name>/`.
fn resolve(pack: &Pack, web: &Web, file: FileId, request: &Request) -> Link {
    let specifier = request
        .specifier
        .text
        .split(['?', '#'])
        .next()
        .unwrap_or_default();
    if !specifier.starts_with("./") && !specifier.starts_with("../") {
        let is_mapped = specifier
            .split('/')
            .next()
            .is_some_and(|name| MAPPED.contains(&name));
        return if is_mapped || specifier.starts_with('/') || specifier.contains(':') {
            Link::Elsewhere
        } else {
            Link::Bare
        };
    }
    let path = pack.tree.path(file);
    let Some((folder, inner)) = web
        .folder_of(path)
        .and_then(|folder| Some((folder, tree::below(path, &folder.path)?)))
    else {
        return Link::Elsewhere;
    };
    let target = tree::normalize(&format!(
        "./{}/{}",
        tree::parent(inner),
        percent_decoded(specifier)
    ));
    let is_core = |rest: &str| {
        matches!(
            rest,
            "scripts/app.js" | "scripts/api.js" | "scripts/ui.js" | "scripts/widgets.js"
        )
    };
    match tree::below(&target, "..") {
        Some(rest) if is_core(rest) => Link::Short,
        Some(_) => Link::Elsewhere,
        None => {
            let path = tree::join(&folder.path, &target);
            pack.tree.file(&path).map_or_else(
                || {
                    if is_core(&target) {
                        Link::Short
                    } else {
                        Link::Missing(path)
                    }
                },
                Link::File,
            )
        }
    }
}

fn percent_decoded(path: &str) -> String {
    let mut parts = path.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        {
            Some(byte) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(b"%".iter().chain(part.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn is_script(pack: &Pack, file: FileId) -> bool {
    matches!(tree::extension(pack.tree.path(file)), "js" | "mjs" | "cjs")
}

/// The scripts of the pack that a script imports.
pub(super) fn imported(pack: &Pack, web: &Web, file: FileId, script: &Script) -> Vec<FileId> {
    let target = |request| match resolve(pack, web, file, request) {
        Link::File(target) => is_script(pack, target).then_some(target),
        _ => None,
    };
    script.requests.iter().filter_map(target).collect()
}

pub(super) fn check(pack: &Pack, web: &Web, scripts: &Scripts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (&file, script) in scripts {
        for request in &script.requests {
            let (site, specifier) = (request.specifier.site, &request.specifier.text);
            match resolve(pack, web, file, request) {
                Link::File(target) if is_script(pack, target) => {
                    for name in request.names.iter().filter(|name| {
                        !exports(pack, web, scripts, target, &name.text, &mut Vec::new())
                    }) {
                        let message = format!(
                            "`{}` does not export `{}`",
                            tree::file_name(pack.tree.path(target)),
                            name.text
                        );
                        findings.push(
                            Finding::error(Rule::MissingExport, name.site, message).suggesting(
                                &name.text,
                                &scripts[&target].exports,
                                findings.len(),
                            ),
                        );
                    }
                }
                Link::File(_) if !request.has_attributes => {
                    let finding = Finding::error(
                        Rule::MissingImport,
                        site,
                        format!("`{specifier}` is not a script, so a browser cannot import it"),
                    );
                    findings
                        .push(finding.help(
                            "load it with `fetch` or a `<link>` element, or bundle the file",
                        ));
                }
                Link::Missing(path) => findings.push(missing(pack, request, &path, findings.len())),
                Link::Short => {
                    let finding = Finding::error(
                        Rule::MissingImport,
                        site,
                        format!("`{specifier}` does not reach ComfyUI's scripts from this folder"),
                    );
                    findings.push(finding.help(
                        "write one `../` for each folder below the web folder, and two more",
                    ));
                }
                Link::Bare if !script.is_foreign => {
                    findings.push(Finding::warning(
                        Rule::UnresolvableBareImport,
                        site,
                        format!("a browser cannot resolve the bare name `{specifier}`"),
                    ));
                }
                _ => {}
            }
        }
    }
    findings
}

fn missing(pack: &Pack, request: &Request, path: &str, earlier: usize) -> Finding {
    let (site, specifier) = (request.specifier.site, &request.specifier.text);
    if let Some(other) = pack.tree.other_case(path).filter(|other| other != path) {
        return Finding::error(
            Rule::MissingImport,
            site,
            format!("there is no file `{specifier}`: `{other}` differs in letter case"),
        );
    }
    let may_come = is_generated(pack)
        || path.contains("node_modules")
        || rules::ignore_rules(&pack.tree)
            .matched_path_or_any_parents(path, false)
            .is_ignore();
    let message = format!(
        "there is no file `{specifier}`{}",
        if may_come {
            ", unless a build or start-up makes it"
        } else {
            ""
        }
    );
    let entries = pack.tree.entries(tree::parent(path)).unwrap_or_default();
    let completed = format!("{}.js", tree::file_name(path));
    let sought = if entries.binary_search(&completed).is_ok() {
        &completed
    } else {
        tree::file_name(path)
    };
    Finding::warning(Rule::MissingImport, site, message)
        .certain(!may_come)
        .suggesting(sought, entries, earlier)
}

/// Whether a script may export the name, itself or through `export *`.
fn exports(
    pack: &Pack,
    web: &Web,
    scripts: &Scripts,
    file: FileId,
    name: &str,
    visited: &mut Vec<FileId>,
) -> bool {
    let Some(script) = scripts
        .get(&file)
        .filter(|script| !script.is_broken && !script.exports.contains(name))
    else {
        return true;
    };
    visited.push(file);
    script
        .requests
        .iter()
        .filter(|request| request.exports_all && name != "default")
        .any(|request| match resolve(pack, web, file, request) {
            Link::File(origin) => {
                !visited.contains(&origin) && exports(pack, web, scripts, origin, name, visited)
            }
            _ => true,
        })
}
