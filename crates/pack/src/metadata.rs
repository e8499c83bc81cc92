//! What a pack declares about itself: `pyproject.toml`, requirement files and comfy-env files.

use std::str::FromStr;

use jigworks_harness::Diagnostic;
use pep440_rs::{Version, VersionSpecifiers};

use crate::ComfyEnv;
use crate::requirements::{self, Requirement};
use crate::source::{self, Site, Source};
use crate::tree::{FileId, Tree};

pub(crate) const PYPROJECT: &str = "pyproject.toml";
pub(crate) const REQUIREMENTS: &str = "requirements.txt";

#[derive(Default)]
pub(crate) struct Metadata {
    pyproject: toml::Table,
    /// Why `pyproject.toml` cannot be read, and where.
    pub fault: Option<(u32, String)>,
    /// Those of `requirements.txt` and `[project] dependencies`.
    pub requirements: Vec<Requirement>,
    /// Normalized names of every distribution that any file declares.
    pub declared: Vec<String>,
    /// Those of them that every install gets.
    pub required: Vec<String>,
    /// A requirements file names others with `-r`, or a package by its address alone.
    pub includes_more: bool,
    pub environments: Vec<crate::comfy_env::Environment>,
    pub environment_fault: Option<Diagnostic>,
}

impl Metadata {
    pub fn read(tree: &Tree) -> Self {
        let mut metadata = Self::default();
        let text = |file| {
            Source::read(&tree.root.join(tree.path(file)))
                .unwrap_or_default()
                .text
        };
        if let Some(file) = tree.file(PYPROJECT) {
            metadata.read_pyproject(file, &text(file));
        }
        let lists = tree
            .with_extension("txt")
            .filter(|file| tree.path(*file).contains("requirements"));
        for file in lists.filter(|file| tree.path(*file).matches('/').count() <= 1) {
            let text = text(file);
            let listed = requirements::parse_file(file, &text);
            metadata.includes_more |= text
                .lines()
                .any(|line| line.starts_with("-r") || line.starts_with("--requirement"))
                || listed
                    .iter()
                    .any(|listed| listed.name.is_empty() && listed.fault.is_none());
            metadata
                .declared
                .extend(listed.iter().map(|requirement| requirement.name.clone()));
            if tree.path(file) == REQUIREMENTS {
                metadata.requirements.extend(listed);
            }
        }
        match ComfyEnv::of(tree) {
            Ok(files) => metadata.environments = files.environments,
            Err(fault) => metadata.environment_fault = Some(fault),
        }
        let isolated = metadata
            .environments
            .iter()
            .flat_map(|environment| environment.cuda.iter().chain(&environment.packages));
        metadata.required = isolated.map(|name| requirements::normalize(name)).collect();
        let always = metadata
            .requirements
            .iter()
            .filter(|listed| !listed.is_conditional);
        metadata
            .required
            .extend(always.map(|listed| listed.name.clone()));
        metadata.required.retain(|name| !name.is_empty());
        metadata.declared.extend_from_slice(&metadata.required);
        metadata.declared.retain(|name| !name.is_empty());
        metadata.declared.sort_unstable();
        metadata.declared.dedup();
        metadata
    }

    fn read_pyproject(&mut self, file: FileId, text: &str) {
        match text.parse::<toml::Table>() {
            Ok(table) => self.pyproject = table,
            Err(error) => {
                self.fault = Some((
                    source::offset(error.span().map_or(0, |span| span.start)),
                    error.message().to_owned(),
                ));
            }
        }
        let parse = |list: &toml::Value| -> Vec<Requirement> {
            let lines = list
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(toml::Value::as_str);
            let start = text.find("dependencies").unwrap_or(0);
            let site = |line| Site {
                file,
                offset: source::offset(start + text[start..].find(line).unwrap_or(0)),
            };
            lines
                .map(|line| Requirement::parse(line, site(line)))
                .collect()
        };
        let needed = self
            .value(&["project", "dependencies"])
            .map_or_default(parse);
        let extras = self
            .value(&["project", "optional-dependencies"])
            .and_then(toml::Value::as_table);
        let extras: Vec<_> = extras
            .into_iter()
            .flat_map(toml::Table::values)
            .flat_map(parse)
            .collect();
        self.declared.extend(
            needed
                .iter()
                .chain(&extras)
                .map(|requirement| requirement.name.clone()),
        );
        self.requirements.extend(needed);
    }

    fn value(&self, path: &[&str]) -> Option<&toml::Value> {
        path[1..]
            .iter()
            .try_fold(self.pyproject.get(path[0])?, |table, key| table.get(key))
    }

    /// A string of `pyproject.toml` that is not empty.
    pub fn text(&self, path: &[&str]) -> Option<&str> {
        self.value(path)?
            .as_str()
            .filter(|text| !text.trim().is_empty())
    }

    pub fn has_dynamic_version(&self) -> bool {
        let dynamic = self
            .value(&["project", "dynamic"])
            .and_then(toml::Value::as_array);
        dynamic.is_some_and(|keys| keys.iter().any(|key| key.as_str() == Some("version")))
    }

    /// The oldest minor version of Python, from 10 on, that `requires-python` admits.
    pub fn oldest_python(&self) -> u8 {
        let admitted = self
            .text(&["project", "requires-python"])
            .and_then(|text| VersionSpecifiers::from_str(text).ok());
        let admits = |minor: &u8| {
            let releases = [0, 99].map(|patch| Version::new([3, u64::from(*minor), patch]));
            admitted
                .as_ref()
                .is_none_or(|admitted| releases.iter().any(|release| admitted.contains(release)))
        };
        (10..=13).find(admits).unwrap_or(10)
    }
}
