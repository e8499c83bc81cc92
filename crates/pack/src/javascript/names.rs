//! Names that share the page with every other pack's, and the node ids that scripts hook.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Scripts, Web};
use crate::rules::{Finding, Rule};
use crate::{Pack, comfyui};

/// Words that say nothing about which pack a name belongs to.
const COMMON: [&str; 3] = ["comfyui", "comfy", "ui"];
/// A prefix that this many extensions of the pack share is the pack's, whatever it is called.
const HABITUAL: usize = 3;

/// The lowercase words of a name, split at punctuation and where a capital follows a small letter.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (letter, previous) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .filter(|word| !COMMON.contains(word))
        .map(str::to_owned)
        .collect()
}

/// The pack's prefixes, and whether any of them is declared.
pub(super) fn namespaces(pack: &Pack) -> (Vec<String>, bool) {
    let keys = [&["tool", "comfy", "DisplayName"][..], &["project", "name"]];
    let declared: Vec<&str> = keys
        .iter()
        .filter_map(|key| pack.metadata.text(key))
        .chain(pack.policy.namespaces.iter().map(String::as_str))
        .collect();
    let mut namespaces = Vec::new();
    for name in declared
        .iter()
        .copied()
        .chain(declared.is_empty().then(|| pack.tree.name()))
    {
        let namespace = words(name).concat();
        if !namespace.is_empty() && !namespaces.contains(&namespace) {
            namespaces.push(namespace);
        }
    }
    (namespaces, !declared.is_empty())
}

fn has_prefix(name: &str, prefixes: &[String]) -> bool {
    let mut start = String::new();
    words(name).iter().any(|word| {
        start.push_str(word);
        prefixes.contains(&start)
    })
}

pub(super) fn check(pack: &Pack, web: &Web, scripts: &Scripts) -> Vec<Finding> {
    let mut findings = duplicates(pack, scripts);
    let mut habits: FxHashMap<String, FxHashSet<&str>> = FxHashMap::default();
    for (name, _) in scripts.values().flat_map(|script| &script.extensions) {
        let prefix = name
            .text
            .split('.')
            .map(words)
            .find(|words| !words.is_empty())
            .filter(|_| name.text.contains('.'));
        habits
            .entry(prefix.unwrap_or_default().concat())
            .or_default()
            .insert(&name.text);
    }
    let mut prefixes = web.namespaces.clone();
    prefixes.extend(
        habits
            .into_iter()
            .filter(|(_, names)| names.len() >= HABITUAL)
            .map(|(prefix, _)| prefix),
    );
    prefixes.extend(
        pack.metadata
            .text(&["tool", "comfy", "PublisherId"])
            .map(|publisher| words(publisher).concat()),
    );
    let wanted = web
        .namespaces
        .first()
        .map_or("the pack's name".to_owned(), |namespace| {
            format!("`{namespace}`")
        });
    let own = scripts.values().filter(|script| !script.is_foreign);
    for (rule, name) in own.flat_map(|script| &script.shared_names) {
        let message = if *rule == Rule::GlobalCss {
            let mut selectors = selectors(&name.text);
            let is_scoped = |selector: &str| {
                selector
                    .split(['.', '#', '['])
                    .skip(1)
                    .any(|part| has_prefix(part.trim_start_matches("data-"), &prefixes))
            };
            selectors
                .find(|selector| !is_scoped(selector))
                .map(|selector| {
                    format!(
                        "the selector `{selector}` can match elements of ComfyUI or of other packs"
                    )
                })
        } else {
            (!has_prefix(&name.text, &prefixes)).then(|| {
                format!(
                    "`{}` does not start with {wanted}, so another pack may use it too",
                    name.text
                )
            })
        };
        findings.extend(message.map(|message| Finding::warning(*rule, name.site, message)));
    }
    findings.extend(hooks(pack, scripts));
    findings
}

fn hooks(pack: &Pack, scripts: &Scripts) -> Vec<Finding> {
    let nodes = pack.nodes();
    let own_ids = || nodes.nodes.iter().map(|node| &node.id);
    let editor_nodes = scripts.values().flat_map(|script| &script.editor_nodes);
    let ids: FxHashSet<&String> = own_ids().chain(editor_nodes).collect();
    let hooks = scripts
        .values()
        .filter(|script| !script.is_foreign)
        .flat_map(|script| &script.hooks);
    let mut findings = Vec::new();
    for hook in hooks.filter(|hook| !ids.contains(&hook.text)) {
        let id = &hook.text;
        if comfyui::has_node(id) {
            let finding = Finding::warning(
                Rule::ForeignNodeHook,
                hook.site,
                format!("this hooks `{id}`, which is ComfyUI's own node"),
            );
            findings.push(finding.help(
                "leave it alone, or allow this rule on the line if the pack is meant to change it",
            ));
        } else if nodes.gaps.is_empty() && !comfyui::is_editor_node(id) {
            let finding = Finding::warning(
                Rule::ForeignNodeHook,
                hook.site,
                format!("this hooks `{id}`, which is not a node of this pack"),
            );
            findings.push(finding.suggesting(id, own_ids(), findings.len()));
        }
    }
    findings
}

fn duplicates(pack: &Pack, scripts: &Scripts) -> Vec<Finding> {
    let mut seen = FxHashMap::default();
    let mut extensions: Vec<_> = scripts
        .values()
        .flat_map(|script| &script.extensions)
        .collect();
    extensions.sort_by_key(|(_, always)| !always);
    let duplicate = |(name, always): &(super::script::Named, bool)| {
        let first = *seen.entry(name.text.clone()).or_insert(name.site);
        // Two conditional calls in one file are most likely the two ways of one choice.
        (first != name.site && (*always || first.file != name.site.file)).then(|| {
            let message = format!(
                "the extension `{}` is also registered at {}, and the second call throws",
                name.text,
                pack.place(first)
            );
            Finding::warning(Rule::DuplicateExtension, name.site, message).certain(*always)
        })
    };
    extensions.into_iter().filter_map(duplicate).collect()
}

/// The selectors of a style sheet's rules, but for those nested in another rule.
fn selectors(css: &str) -> impl Iterator<Item = String> {
    let mut parts = css.split("/*");
    let plain: String = parts
        .next()
        .into_iter()
        .chain(parts.filter_map(|part| Some(part.split_once("*/")?.1)))
        .collect();
    let (mut found, mut open) = (Vec::new(), Vec::new());
    for piece in plain.split_inclusive(['{', '}']) {
        if let Some(head) = piece.strip_suffix('{') {
            let head = head.rsplit(';').next().unwrap_or(head).trim();
            let is_group = head.starts_with('@') && !head.contains("keyframes");
            if open.iter().all(|is_group| *is_group) && !head.starts_with('@') {
                found.extend(
                    head.split(',')
                        .map(|selector| selector.split_whitespace().collect::<Vec<_>>().join(" ")),
                );
            }
            open.push(is_group);
        } else {
            open.pop();
        }
    }
    found.into_iter()
}
