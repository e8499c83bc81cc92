//! The `warnings` check: how the pack is laid out, and what it carries.

use jigworks_harness::text::quoted;
use rustc_hash::FxHashMap;

use super::sources::Sources;
use super::{Finding, Rule};
use crate::source::Site;
use crate::tree;

const ROOT_FILES: [&str; 7] = [
    "__init__.py",
    "install.py",
    "uninstall.py",
    "setup.py",
    "prestartup_script.py",
    "serialization.py",
    "conftest.py",
];
const WEIGHTS: [&str; 7] = ["safetensors", "ckpt", "bin", "pth", "pt", "onnx", "gguf"];
/// Shorter files are alike by chance, or by the nature of `__init__.py`.
const DUPLICATE_LINES: usize = 100;

pub(super) fn check(sources: &Sources) -> Vec<Finding> {
    let mut findings = sources.each_own(|survey, findings| {
        for string in survey
            .strings
            .iter()
            .filter(|string| is_machine_path(string.value.to_str()))
        {
            findings.push(Finding::warning(
                Rule::AbsPaths,
                survey.site(*string),
                "this path exists only on some machines",
            ));
        }
        let changes = survey.calls.iter().filter(|call| {
            matches!(
                &*call.name,
                "sys.path.append" | "sys.path.insert" | "sys.path.extend"
            )
        });
        for call in changes.filter(|call| !call.context.dormant) {
            findings.push(Finding::warning(
                Rule::SysPath,
                survey.site(call.node),
                "this changes where every pack's imports are looked for",
            ));
        }
    });
    let start = |file| Site { file, offset: 0 };
    let is_loose = |path: &str| !path.contains('/') && !ROOT_FILES.contains(&path);
    let loose: Vec<_> = sources
        .own()
        .map(|survey| survey.file)
        .filter(|file| is_loose(sources.path(*file)))
        .collect();
    if let Some(first) = loose.first() {
        let more = if loose.len() > 5 {
            format!(" and {} more", loose.len() - 5)
        } else {
            String::new()
        };
        let names = quoted(loose.iter().take(5).map(|file| sources.path(*file)));
        findings.push(Finding::warning(
            Rule::Layout,
            start(*first),
            format!("code lies in the pack's top folder: {names}{more}"),
        ));
    }
    for (_, path) in sources
        .pack
        .tree
        .files()
        .filter(|(_, path)| WEIGHTS.contains(&tree::extension(path).to_lowercase().as_str()))
    {
        if !sources
            .ignored
            .matched_path_or_any_parents(path, false)
            .is_ignore()
        {
            findings.push(Finding::warning(
                Rule::Weights,
                path,
                "this looks like model weights, which every clone then carries",
            ));
        }
    }
    let mut seen = FxHashMap::default();
    for survey in sources.own() {
        let first = *seen
            .entry(survey.module.source.text.as_str())
            .or_insert(survey.file);
        if first != survey.file && survey.module.source.line_count() > DUPLICATE_LINES {
            findings.push(Finding::warning(
                Rule::Duplicates,
                start(survey.file),
                format!("this file is the same as `{}`", sources.path(first)),
            ));
        }
    }
    findings
}

fn is_machine_path(text: &str) -> bool {
    let has_drive = matches!(text.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', next, ..] if *next != b'/');
    has_drive
        || ["/home/", "/Users/", "/mnt/"]
            .iter()
            .any(|start| text.starts_with(start))
}
