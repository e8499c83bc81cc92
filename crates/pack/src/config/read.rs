//! From the file as written to the model, with every value checked.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use jigworks_harness::{Diagnostic, Location, Result, Severity, text};

use super::file::{self, At, Ignored, Names, Test};
use super::{
    Config, Ending, InputValues, Model, Origin, PathKind, Policy, Selection, Workflows, Written,
};
use crate::rules::Rule;
use crate::{Lane, Level, requirements, tree};

pub(super) const INVALID: &str = "comfy::config::invalid";

const PYTHONS: std::ops::RangeInclusive<u8> = 10..=13;

struct Reader {
    origin: Origin,
    notices: Vec<Diagnostic>,
    paths: Vec<(Written, PathKind)>,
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
        res: reader.resolution(test.res.as_ref())?,
        custom: reader.pack_path(test.custom.as_ref(), PathKind::File)?,
        timeout: Duration::from_secs(
            workflows
                .timeout
                .map_or(3600, |seconds| seconds.get().into()),
        ),
        tolerance: workflows.tolerance.unwrap_or(0),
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

fn written(value: &At<String>) -> Written {
    Written {
        text: value.to_string(),
        span: value.span(),
    }
}

impl Reader {
    fn invalid(
        &self,
        span: Range<usize>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Diagnostic {
        self.origin.error(INVALID, message, span).with_help(help)
    }

    fn unknown(&self, noun: &str, name: &Written, known: &[&str]) -> Diagnostic {
        let help = format!("use one of {}", text::quoted(known));
        self.invalid(
            name.span.clone(),
            format!("unknown {noun} `{}`", name.text),
            help,
        )
        .suggesting(&name.text, known)
    }

    fn no_effect(&mut self, span: Range<usize>, what: &str, help: &str) {
        let notice = self.origin.error(
            "comfy::config::no_effect",
            format!("{what} has no effect"),
            span,
        );
        self.notices
            .push(notice.with_severity(Severity::Warning).with_help(help));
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
    fn strings(&self, names: Option<&At<Names>>) -> Result<Vec<Written>> {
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

    fn levels(&self, test: &Test) -> Result<Vec<Level>> {
        let Some(listed) = &test.levels else {
            return Ok(Level::DEFAULT.to_vec());
        };
        let mut levels = Vec::new();
        for name in self.strings(Some(listed))? {
            match Level::find(&name.text) {
                // The hook is planned because it is configured, not because it is listed.
                Some(Level::Custom) if test.custom.is_some() => {}
                Some(Level::Custom) => {
                    let help =
                        "set `custom = \"tests/hook.py\"` under `[test]`, or remove the level";
                    return Err(self.invalid(
                        name.span,
                        "the level `custom` has no hook to run",
                        help,
                    ));
                }
                Some(level) => levels.push(level),
                None if name.text == "all" => levels.extend(
                    Level::ALL
                        .into_iter()
                        .filter(|level| *level != Level::Custom),
                ),
                None => return Err(self.unknown("level", &name, &Level::ALL.map(Level::name))),
            }
        }
        if levels.is_empty() && test.custom.is_none() {
            return Err(self.invalid(
                listed.span(),
                "no level is listed, so nothing would be checked",
                "list a level, or remove the key",
            ));
        }
        Ok(levels)
    }

    fn lane(&self, name: &At<String>) -> Result<Lane> {
        Lane::find(name).ok_or_else(|| {
            let spellings = Lane::ALL.iter().flat_map(Lane::spellings);
            let help = format!("use one of {}", text::quoted(Lane::ALL.map(|lane| lane.id)));
            self.invalid(name.span(), format!("unknown lane `{}`", **name), help)
                .suggesting(name, spellings)
        })
    }

    fn lanes(&mut self, test: &Test) -> Result<Vec<Lane>> {
        let mut switches = Vec::new();
        if let Some(platforms) = &test.platforms {
            for name in platforms.platforms.iter().flatten() {
                switches.push((self.lane(name)?, true));
            }
            for (name, enabled) in &platforms.switches {
                let renamed = Lane::find(&name.replace("_gpu", "_cuda"));
                switches.push((renamed.map_or_else(|| self.lane(name), Ok)?, *enabled));
            }
        }
        if let Some(lanes) = &test.lanes {
            if let Some(platforms) = &test.platforms {
                self.no_effect(
                    platforms.span(),
                    "`[test.platforms]`",
                    "remove it: `[test.lanes]` lists the lanes",
                );
            }
            switches = lanes
                .lanes
                .iter()
                .map(|name| Ok((self.lane(name)?, true)))
                .collect::<Result<_>>()?;
        } else if test.platforms.is_none() {
            switches.push((Lane::ALL[0], true));
        }
        let tables = Lane::ALL.into_iter().zip(test.lane_tables());
        switches.extend(tables.filter_map(|(lane, table)| Some((lane, table?.enabled?))));
        let mut lanes = Vec::new();
        for (lane, enabled) in switches {
            if !enabled {
                lanes.retain(|listed| *listed != lane);
            } else if !lanes.contains(&lane) {
                lanes.push(lane);
            }
        }
        Ok(lanes)
    }

    fn endings(&self, test: &Test) -> Result<Vec<Ending>> {
        let terminals: Vec<_> = Level::ALL
            .into_iter()
            .filter(|level| level.is_terminal())
            .map(Level::name)
            .collect();
        let terminal = |name: &At<String>| {
            let level = Level::find(name).filter(|level| level.is_terminal());
            level.ok_or_else(|| self.unknown("terminal level", &written(name), &terminals))
        };
        let tables = Lane::ALL
            .into_iter()
            .zip(test.lane_tables())
            .filter_map(|(lane, table)| Some((lane, table?)));
        tables
            .map(|(lane, table)| {
                let terminal = table.terminal.as_ref().map(terminal).transpose()?;
                Ok(Ending {
                    lane,
                    terminal,
                    skip_workflow: table.skip_workflow == Some(true),
                })
            })
            .collect()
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

    fn resolution(&self, height: Option<&At<u32>>) -> Result<u32> {
        match height {
            Some(height) if !(240..=4320).contains(&**height) => Err(self.invalid(
                height.span(),
                "`res` is not a height that the browser can take",
                "write a number from 240 to 4320",
            )),
            _ => Ok(height.map_or(1080, |height| **height)),
        }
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

    fn selection(&mut self, names: Option<&At<Names>>) -> Result<Selection> {
        let names = match names.map(|names| &**names) {
            Some(Names::One(all)) if all == "all" => {
                return Ok(Selection {
                    names: Vec::new(),
                    inverted: true,
                });
            }
            Some(Names::Except(except)) => {
                return Ok(Selection {
                    names: except.exclude.iter().map(written).collect(),
                    inverted: true,
                });
            }
            _ => self.strings(names)?,
        };
        let (mut excluded, plain): (Vec<_>, Vec<_>) = names
            .into_iter()
            .partition(|name| name.text.starts_with('!'));
        if excluded.is_empty() {
            return Ok(Selection {
                names: plain,
                inverted: false,
            });
        }
        for name in plain {
            self.no_effect(
                name.span,
                &format!("`{}`", name.text),
                "remove it: a list with a `!` entry means all workflows but those",
            );
        }
        for name in &mut excluded {
            name.text.remove(0);
        }
        Ok(Selection {
            names: excluded,
            inverted: true,
        })
    }

    fn workflows(&mut self, table: &file::Workflows) -> Result<Workflows> {
        if let (Some(_), Some(gpu)) = (&table.cuda, &table.gpu) {
            self.no_effect(
                gpu.span(),
                "`gpu`",
                "remove it: `cuda` is set, and `gpu` is its older name",
            );
        }
        Ok(Workflows {
            cpu: self.selection(table.cpu.as_ref())?,
            cuda: self.selection(table.cuda.as_ref().or(table.gpu.as_ref()))?,
            snapshot: self.selection(table.snapshot.as_ref())?,
            run: self.selection(table.run.as_ref())?,
            files: self.strings(table.files.as_ref())?,
        })
    }

    fn rules(&self, names: Option<&Vec<At<String>>>) -> Result<Vec<String>> {
        let check = |name: &At<String>| {
            Rule::find(name)
                .map(|rule| rule.name().to_owned())
                .ok_or_else(|| {
                    let error = self.invalid(
                        name.span(),
                        format!("unknown rule `{}`", **name),
                        "`comfy-test lint --rules` lists the rules",
                    );
                    error.suggesting(name, Rule::ALL.iter().map(|rule| rule.name()))
                })
        };
        names.into_iter().flatten().map(check).collect()
    }

    fn policy(&self, test: &Test) -> Result<Policy> {
        let denied = test.lint.as_ref().and_then(|lint| lint.deny.as_ref());
        let mut policy = Policy {
            allow: self.rules(test.lint.as_ref().and_then(|lint| lint.allow.as_ref()))?,
            deny: self.rules(denied)?,
            namespaces: test
                .javascript
                .as_ref()
                .and_then(|table| table.namespaces.clone())
                .unwrap_or_default(),
            ..Policy::default()
        };
        if let Some(both) = denied
            .into_iter()
            .flatten()
            .find(|rule| policy.allow.contains(rule))
        {
            return Err(self.invalid(
                both.span(),
                format!("`{}` is both allowed and denied", **both),
                "keep it in one list",
            ));
        }
        for (node, inputs) in test
            .coverage
            .iter()
            .flat_map(|coverage| coverage.inputs.iter().flatten())
        {
            for (input, values) in inputs {
                if values.is_empty() {
                    return Err(self.invalid(
                        values.span(),
                        format!("no value is listed for `{node}.{input}`"),
                        "list a value, or remove the input",
                    ));
                }
                let place = Location::new(&self.origin.name, &self.origin.text, values.span());
                policy.input_values.push(InputValues {
                    node: node.clone(),
                    input: input.clone(),
                    values: values.to_vec(),
                    place,
                });
            }
        }
        Ok(policy)
    }
}

fn numbers(version: &str) -> Option<Vec<u8>> {
    version
        .split('.')
        .map(|number| number.parse::<u8>().ok())
        .collect()
}
