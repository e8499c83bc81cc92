//! `pyproject.toml` and `requirements.txt`.

use super::{Finding, Rule};
use crate::metadata::{PYPROJECT, REQUIREMENTS};
use crate::source::{self, Site};
use crate::{Pack, comfyui};

pub(super) fn check(pack: &Pack) -> Vec<Finding> {
    let mut findings = registry(pack);
    findings.extend(
        pack.metadata
            .environment_fault
            .iter()
            .map(|fault| Finding::of(Rule::ProjectFile, fault)),
    );
    for requirement in &pack.metadata.requirements {
        let name = &requirement.name;
        if let Some(fault) = &requirement.fault {
            // Installers read `requirements.txt`; the list in `pyproject.toml` only describes the pack.
            let finding = Finding::warning(
                Rule::RequirementSyntax,
                requirement.site,
                format!("pip refuses this requirement: {fault}"),
            );
            findings.push(finding.certain(pack.tree.path(requirement.site.file) == REQUIREMENTS));
        } else if let Some(cap) = requirement.cap.as_ref().filter(|_| comfyui::owns(name)) {
            let message = format!(
                "`{name}{cap}` can replace the {name} that ComfyUI and every other pack use"
            );
            findings.push(Finding::warning(Rule::CorePin, requirement.site, message));
        }
    }
    findings
}

fn registry(pack: &Pack) -> Vec<Finding> {
    let metadata = &pack.metadata;
    let Some(file) = pack.tree.file(PYPROJECT) else {
        let finding = Finding::warning(
            Rule::RegistryMetadata,
            PYPROJECT,
            "the pack has no `pyproject.toml`, so it cannot be published",
        );
        return vec![finding.help("add one with `name` and `version` under `[project]`, and `PublisherId` under `[tool.comfy]`")];
    };
    if let Some((offset, fault)) = &metadata.fault {
        return vec![Finding::error(
            Rule::ProjectFile,
            Site {
                file,
                offset: *offset,
            },
            format!("this is not valid TOML: {fault}"),
        )];
    }
    let text = pack.source(file).map_or("", |source| &source.text);
    let at = |sought: &str| Site {
        file,
        offset: source::offset(text.find(sought).unwrap_or(0)),
    };
    let mut findings = Vec::new();
    for path in [
        &["project", "name"][..],
        &["project", "version"],
        &["tool", "comfy", "PublisherId"],
    ] {
        let (table, key) = (
            format!("[{}]", path[..path.len() - 1].join(".")),
            path[path.len() - 1],
        );
        if metadata.text(path).is_none() && !(key == "version" && metadata.has_dynamic_version()) {
            findings.push(Finding::warning(
                Rule::RegistryMetadata,
                at(&table),
                format!("`{table}` has no `{key}`"),
            ));
        }
    }
    if let Some(version) = metadata.text(&["project", "version"]) {
        let numbers: Vec<_> = version
            .split(['-', '+'])
            .next()
            .unwrap_or(version)
            .split('.')
            .map(str::parse::<u64>)
            .collect();
        if !matches!(numbers[..], [Ok(_), Ok(_), Ok(_)]) {
            let finding = Finding::warning(
                Rule::RegistryMetadata,
                at(&format!("\"{version}\"")),
                format!("the version `{version}` is not semantic"),
            );
            findings.push(
                finding.help("write three numbers, as in `1.0.0`: the Comfy Registry needs that"),
            );
        }
    }
    findings
}
