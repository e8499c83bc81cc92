//! Gathering what a workflow produced, under names that are the same in every run.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use jigworks_harness::files;

use super::Pass;
use crate::document::{entries, items, plain};
use crate::problem::{Fallible, OnDisk, Problem};
use crate::results::{Output, OutputKind};
use crate::site::{Host, Site};

pub struct Produced {
    pub output: Output,
    pub bytes: Vec<u8>,
}

/// The files in the server's output folder, with their times of change.
pub type Listing = BTreeMap<String, Option<SystemTime>>;

/// Empty for an attached server, whose folder is not ours to read.
pub fn on_disk(site: &Site) -> Listing {
    let Host::Fresh(installation) = &site.host else {
        return Listing::new();
    };
    let folder = installation.comfyui.join("output");
    let listed = files::list(&folder).unwrap_or_default().into_iter();
    let changed = |path: &str| {
        folder
            .join(path)
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    };
    listed
        .map(|(path, _)| (changed(&path), path))
        .map(|(time, path)| (path, time))
        .collect()
}

/// What nodes reported, then what they wrote without a word. Saves it in the output folder.
pub fn collect(
    pass: &mut Pass<'_>,
    site: &mut Site,
    (workflow, prompt_id): (&str, &str),
    before: &Listing,
) -> Fallible<Vec<Produced>> {
    let api = site.api()?;
    let history = &api.get(&format!("/history/{prompt_id}"))?[prompt_id];
    let mut unreported = on_disk(site);
    unreported.retain(|path, time| before.get(path) != Some(time));
    let mut found = Vec::new();
    for (id, reported) in entries(&history["outputs"]) {
        let real = history["meta"][id]["real_node_id"].as_str().unwrap_or(id);
        let node = (id.clone(), plain(&history["prompt"][2][real]["class_type"]));
        let stem = safe(&format!("{id}-{}", node.1));
        let mut number = 0;
        // `animated` only says how to show the images beside it.
        for (key, list) in entries(reported).filter(|(key, _)| *key != "animated") {
            let (saved, shown): (Vec<_>, Vec<_>) = items(list)
                .iter()
                .partition(|item| item["filename"].is_string());
            for file in saved {
                let query = ["filename", "subfolder", "type"]
                    .map(|field| (field, file[field].as_str().unwrap_or_default()));
                let [(_, name), (_, folder), (_, place)] = query;
                let bytes = api
                    .bytes(
                        "/view",
                        &[
                            query[0],
                            query[1],
                            ("type", if place.is_empty() { "output" } else { place }),
                        ],
                    )
                    .map_err(|_| {
                        let problem = Problem::error(
                            "comfy::execution::output_missing",
                            format!("reported the file `{name}`, which ComfyUI cannot serve"),
                        );
                        problem
                            .node(&node.1, Some(id))
                            .value(name)
                            .help("write the file to the folder that the node reports")
                    })?;
                unreported.remove(
                    format!("{}/{name}", folder.replace('\\', "/")).trim_start_matches('/'),
                );
                number += 1;
                let ending = Path::new(name)
                    .extension()
                    .unwrap_or_default()
                    .to_string_lossy();
                found.push((
                    format!("{stem}.{number}.{}", safe(&ending)),
                    bytes,
                    Some(node.clone()),
                ));
            }
            if !shown.is_empty() {
                let text = shown
                    .iter()
                    .map(|value| plain(value) + "\n")
                    .collect::<String>()
                    .replace(&*site.workspace.path.to_string_lossy(), "<workspace>");
                found.push((
                    format!("{stem}.{}.txt", safe(key)),
                    text.into_bytes(),
                    Some(node.clone()),
                ));
            }
        }
    }
    if let Host::Fresh(installation) = &site.host {
        for (index, path) in unreported.keys().enumerate() {
            let file = installation.comfyui.join("output").join(path);
            found.push((
                format!("file-{}-{}", index + 1, safe(&without_counters(path))),
                fs::read(&file).on(&file)?,
                None,
            ));
        }
    }
    found.sort_by(|left, right| left.0.cmp(&right.0));
    let mut produced = Vec::new();
    for (name, bytes, node) in found {
        let path = pass
            .output
            .write(format!("outputs/{workflow}/{name}"), &bytes)?;
        let (node_id, node_type) = node.unzip();
        produced.push(Produced {
            output: Output {
                name,
                kind: kind_of(&bytes),
                path,
                node_id,
                node_type,
            },
            bytes,
        });
    }
    pass.record(workflow, |record| {
        record.outputs = produced
            .iter()
            .map(|produced| produced.output.clone())
            .collect();
    });
    Ok(produced)
}

pub fn kind_of(bytes: &[u8]) -> OutputKind {
    // An animated PNG says so before its first frame, and only that frame would be decoded.
    let is_still = || {
        bytes
            .windows(4)
            .find(|tag| matches!(*tag, b"acTL" | b"IDAT"))
            == Some(b"IDAT")
    };
    match image::guess_format(bytes) {
        Ok(image::ImageFormat::Jpeg) => OutputKind::Image,
        Ok(image::ImageFormat::Png) if is_still() => OutputKind::Image,
        _ if !files::is_binary(bytes) && str::from_utf8(bytes).is_ok() => OutputKind::Text,
        _ => OutputKind::File,
    }
}

/// A name that every file system takes.
fn safe(name: &str) -> String {
    let is_kept = |character: char| character.is_alphanumeric() || "-_.".contains(character);
    name.chars()
        .take(60)
        .map(|character| if is_kept(character) { character } else { '_' })
        .collect()
}

/// Drops runs of five digits and more: ComfyUI's counters, and dates.
fn without_counters(path: &str) -> String {
    let runs = path
        .as_bytes()
        .chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    let kept: Vec<u8> = runs
        .filter(|run| run.len() < 5 || !run[0].is_ascii_digit())
        .flatten()
        .copied()
        .collect();
    String::from_utf8_lossy(&kept).into_owned()
}
