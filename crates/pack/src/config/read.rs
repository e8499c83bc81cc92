//! From the file as written to the model, with every value checked.

use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::time::Duration;

use jigworks_harness::{Diagnostic, Result, text};

use super::file::{self, At, Ignored, Names, Test};
use super::{Config, Model, Origin, PathKind, Policy, Written};
use crate::{requirements, tree};

pub(super) const INVALID: &str = "comfy::config::invalid";

const PYTHONS: RangeInclusive<u8> = 10..=13;

pub(super) struct Reader {
    pub origin: Origin,
    pub notices: Vec<Diagnostic>,
    pub paths: Vec<(Written, PathKind)>,
}

pub(super) fn read(origin: Origin, path: PathBuf) -> Result<Config> {
    let document: toml::Table = text::parse_toml(INVALID, &origin.name, &origin.text)?;
    let is_blank = |table: &toml::Value| table.as_table().is_some_and(toml::Table::is_empty);
    if document.get("test").map_or(document.is_empty(), is_blank) {
        let error = Diagnostic::error(INVALID, "the config has no settings under `[test]`")
            .in_file(&origin.name);
        return Err(error
            .with_help("add `[test]` with a key such as `levels = [\"syntax\", \"execution\"]`"));
    }
    let file::File { test } = text::parse_toml(INVALID, &origin.name, &origin.text)?;
    let mut reader = Reader {
        origin,
        notices: Vec::new(),
        paths: Vec::new(),
    };
    let absent = file::Workflows::default();
    let workflows = test.workflows.as_ref().unwrap_or(&absent);
    reader.ignored_keys(&test, workflows);
    let pythons = reader.pythons(test.python_version.as_ref())?;
    let accept = test
        .install
        .iter()
        .flat_map(|install| install.accept.iter().flatten());
    Ok(Config {
        path,
        comfyui_version: reader.comfyui_version(test.comfyui_version.as_ref())?,
        python_version: pythons
            .last()
            .map_or("3.13", |(_, version)| version)
            .to_owned(),
        torch_version: test
            .torch_version
            .as_ref()
            .map(|version| reader.torch_version(version))
            .transpose()?,
        extra_pip_indices: reader
            .strings(test.extra_pip_indices.as_ref())?
            .into_iter()
            .map(|index| index.text)
            .collect(),
        res: reader
            .number("res", test.res.as_ref(), 240..=4320, "pixels")?
            .unwrap_or(1080),
        custom: reader.pack_path(test.custom.as_ref(), PathKind::File)?,
        timeout: Duration::from_secs(
            reader
                .number(
                    "timeout",
                    workflows.timeout.as_ref(),
                    1..=31_536_000,
                    "seconds",
                )?
                .unwrap_or(3600),
        ),
        tolerance: reader
            .number(
                "tolerance",
                workflows.tolerance.as_ref(),
                0..=255,
                "steps of a pixel's channel",
            )?
            .unwrap_or(0),
        inputs: reader.pack_path(workflows.inputs.as_ref(), PathKind::Folder)?,
        models: test
            .models
            .iter()
            .flatten()
            .map(|model| reader.model(model))
            .collect::<Result<_>>()?,
        accept: accept.map(|name| requirements::normalize(name)).collect(),
        lanes: reader.lanes(&test)?,
        levels: reader.levels(&test)?,
        endings: reader.endings(&test)?,
        workflows: reader.workflows(workflows)?,
        policy: Policy {
            python: pythons.first().map(|(minor, _)| *minor),
            ..reader.policy(&test)?
        },
        notices: reader.notices,
        paths: reader.paths,
        origin: reader.origin,
    })
}

pub(super) fn written(value: &At<String>) -> Written {
    Written {
        text: value.to_string(),
        span: value.span(),
    }
}

impl Reader {
    pub(super) fn invalid(
        &self,
        span: Range<usize>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Diagnostic {
        self.origin.error(INVALID, message, span).with_help(help)
    }

    pub(super) fn unknown(&self, noun: &str, name: &Written, known: &[&str]) -> Diagnostic {
        let help = format!("use one of {}", text::quoted(known));
        self.invalid(
            name.span.clone(),
            format!("unknown {noun} `{}`", name.text),
            help,
        )
        .suggesting(&name.text, known)
    }

    pub(super) fn no_effect(&mut self, span: Range<usize>, what: &str, help: &str) {
        self.notices.push(self.origin.no_effect(span, what, help));
    }

    fn ignored_keys(&mut self, test: &Test, workflows: &file::Workflows) {
        let mut keys: Vec<(&Option<At<Ignored>>, _, _)> = vec![
            (&test.name, "name", "a pack is named after its folder"),
            (
                &test.timeout,
                "timeout",
                "`timeout` under `[test.workflows]` limits each workflow",
            ),
            (
                &test.publish,
                "publish",
                "`comfy-test publish` publishes results",
            ),
            (&test.cpu_only, "cpu_only", "`[test.lanes]` lists the lanes"),
            (&workflows.rocm, "rocm", "no lane uses ROCm"),
            (
                &workflows.screenshot,
                "screenshot",
                "every workflow gets a screenshot",
            ),
        ];
        let tables = test.lane_tables().into_iter().flatten();
        keys.extend(tables.map(|table| {
            (
                &table.comfyui_portable_version,
                "comfyui_portable_version",
                "Portable lanes cannot be run",
            )
        }));
        for (value, key, why) in keys {
            if let Some(value) = value {
                self.no_effect(
                    value.span(),
                    &format!("`{key}`"),
                    &format!("remove it: {why}"),
                );
            }
        }
    }

    /// One string or a list of them.
    pub(super) fn strings(&self, names: Option<&At<Names>>) -> Result<Vec<Written>> {
        let Some(names) = names else {
            return Ok(Vec::new());
        };
        match &**names {
            Names::One(text) => Ok(vec![Written {
                text: text.clone(),
                span: names.span(),
            }]),
            Names::List(list) => Ok(list.iter().map(written).collect()),
            Names::Except(_) => Err(self.invalid(
                names.span(),
                "this key takes no `exclude`",
                "write a string or a list of strings",
            )),
        }
    }

    fn comfyui_version(&self, version: Option<&At<String>>) -> Result<String> {
        let Some(version) = version else {
            return Ok("latest".to_owned());
        };
        let is_abbreviated = (7..40).contains(&version.len())
            && version.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_abbreviated
            || version.is_empty()
            || version.starts_with('-')
            || version.contains(char::is_whitespace)
        {
            let message = format!("`{}` does not name a version of ComfyUI", **version);
            return Err(self.invalid(
                version.span(),
                message,
                "write `latest`, a tag, a branch, or all 40 digits of a commit",
            ));
        }
        Ok(version.to_string())
    }

    /// Minor versions with their text, oldest first.
    fn pythons(&self, versions: Option<&At<Names>>) -> Result<Vec<(u8, String)>> {
        let mut pythons = Vec::new();
        for version in self.strings(versions)? {
            let minor = match numbers(&version.text).as_deref() {
                Some([3, minor] | [3, minor, _]) if PYTHONS.contains(minor) => *minor,
                _ => {
                    return Err(self.unknown(
                        "Python version",
                        &version,
                        &["3.10", "3.11", "3.12", "3.13"],
                    ));
                }
            };
            pythons.push((minor, version.text));
        }
        pythons.sort();
        Ok(pythons)
    }

    fn torch_version(&self, version: &At<String>) -> Result<String> {
        let parts: Vec<_> = version.split('/').collect();
        let is_release = |part: &&str| numbers(part).is_some_and(|numbers| numbers.len() == 3);
        if **version == "latest" || (matches!(parts.len(), 1 | 3) && parts.iter().all(is_release)) {
            return Ok(version.to_string());
        }
        let help = "write `latest`, a release such as `2.10.0`, or torch/torchvision/torchaudio as in `2.10.0/0.25.0/2.10.0`";
        Err(self.invalid(
            version.span(),
            format!("`{}` does not name a version of torch", **version),
            help,
        ))
    }

    fn number<T: TryFrom<i64> + PartialOrd + Display>(
        &self,
        key: &str,
        written: Option<&At<toml::Value>>,
        range: RangeInclusive<T>,
        unit: &str,
    ) -> Result<Option<T>> {
        let read = |written: &At<toml::Value>| {
            let number = written
                .as_integer()
                .and_then(|number| T::try_from(number).ok());
            number
                .filter(|number| range.contains(number))
                .ok_or_else(|| {
                    let message = format!(
                        "`{key}` is not a whole number from {} to {}",
                        range.start(),
                        range.end()
                    );
                    self.invalid(
                        written.span(),
                        message,
                        format!("write a number of {unit}, with no quotes"),
                    )
                })
        };
        written.map(read).transpose()
    }

    fn relative(&self, path: &At<String>, root: &str) -> Result<String> {
        let normal = tree::normalize(&path.replace('\\', "/"));
        if normal.is_empty()
            || normal.starts_with('/')
            || normal.contains(':')
            || tree::below(&normal, "..").is_some()
        {
            return Err(self.invalid(
                path.span(),
                format!("`{}` is not inside {root}", **path),
                format!("write a path from {root}"),
            ));
        }
        Ok(normal)
    }

    fn pack_path(&mut self, path: Option<&At<String>>, kind: PathKind) -> Result<Option<PathBuf>> {
        let Some(path) = path else { return Ok(None) };
        let text = self.relative(path, "the pack's folder")?;
        self.paths.push((
            Written {
                text: text.clone(),
                span: path.span(),
            },
            kind,
        ));
        Ok(Some(text.into()))
    }

    fn model(&self, model: &file::Model) -> Result<Model> {
        if !model.url.starts_with("https://") && !model.url.starts_with("http://") {
            return Err(self.invalid(
                model.url.span(),
                "this is not a web address",
                "write one that starts with `https://`",
            ));
        }
        if model.sha256.len() != 64 || !model.sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(self.invalid(
                model.sha256.span(),
                "this is not a SHA-256 checksum",
                "write the 64 digits that `sha256sum FILE` prints",
            ));
        }
        let path = self.relative(&model.path, "the models folder")?;
        let path = path.strip_prefix("models/").unwrap_or(&path).into();
        Ok(Model {
            url: model.url.to_string(),
            sha256: model.sha256.to_lowercase(),
            path,
        })
    }
}

fn numbers(version: &str) -> Option<Vec<u8>> {
    version
        .split('.')
        .map(|number| number.parse::<u8>().ok())
        .collect()
}
