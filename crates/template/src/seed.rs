//! `default_from`: prefilling a prompt from the user's Git settings, folder and remote.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use jigworks_git::{Config, url};
use jigworks_harness::{Diagnostic, Location, Result};

use crate::Value;
use crate::jinja::{self, Engine, Evaluation, Facts, Settings};

const ROOTS: [&str; 3] = ["git", "dir", "remote"];

pub fn check(from: &str) -> Result<()> {
    let error = |message: String| {
        let help = "write `git:KEY`, or an expression in braces over `git`, `dir` and `remote`";
        Err(Diagnostic::error("tpl::eval::expression", message).with_help(help))
    };
    if from
        .strip_prefix("git:")
        .is_some_and(|key| !key.trim().is_empty())
    {
        return Ok(());
    } else if !jinja::has_tags(from) {
        return error(format!(
            "`{from}` is neither a Git setting nor an expression"
        ));
    }
    let facts = Facts::of(from, &jinja::native::dialect(), |error, _| error)?;
    let is_known = |name: &&str| ROOTS.contains(name) || jinja::Names::default().has(name);
    match facts
        .reads
        .iter()
        .map(|read| read.mention.name)
        .find(|name| !is_known(name))
    {
        Some(name) => error(format!("`{name}` is not available there")),
        None => Ok(()),
    }
}

/// `None` when the result is blank.
pub fn prefill(from: &str, project: &Path, place: &Location) -> Result<Option<Value>> {
    let config = Config::read(if project.is_dir() {
        project
    } else {
        Path::new(".")
    })?;
    let text = if let Some(key) = from.strip_prefix("git:") {
        config.get(key.trim()).unwrap_or_default().to_owned()
    } else {
        let settings = Settings {
            undefined: minijinja::UndefinedBehavior::Chainable,
            ..Settings::default()
        };
        let engine = Engine::new(Arc::new(jinja::native::dialect()), settings);
        Evaluation::new(&engine, facts(&config, project))
            .text(&engine.compile_text(from, place)?)?
    };
    Ok(Some(text.trim())
        .filter(|text| !text.is_empty())
        .map(Value::from))
}

fn facts(config: &Config, project: &Path) -> minijinja::Value {
    let remote = config.get(&format!(
        "remote.{}.url",
        config.get("tpl.remote").unwrap_or("origin")
    ));
    let remote: IndexMap<_, _> = remote
        .into_iter()
        .flat_map(remote_facts)
        .map(|(key, text)| (key.to_owned(), text.into()))
        .collect();
    let folder = project.file_name().unwrap_or_default().to_string_lossy();
    minijinja::context! {
        git => minijinja::Value::from_object(Keys(Arc::new(config.clone()), String::new())),
        dir => minijinja::context! { name => &*folder },
        remote => jinja::to_jinja(&Value::Table(remote)),
    }
}

fn remote_facts(address: &str) -> Vec<(&'static str, String)> {
    let url::Parts { host, path } = url::parts(address);
    let (owner, name) = path.rsplit_once('/').unwrap_or(("", path));
    let facts = [
        ("url", &*url::without_user(address)),
        ("host", host),
        ("owner", owner),
        ("name", name),
        ("slug", path),
    ];
    facts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(key, text)| (key, text.to_owned()))
        .collect()
}

/// The Git settings whose keys start with a prefix. Git ignores the case of most of a key.
#[derive(Debug)]
struct Keys(Arc<Config>, String);

impl minijinja::value::Object for Keys {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        let key = format!("{}{}", self.1, key.as_str()?);
        if let Some(value) = self.0.get(&key) {
            return Some(value.into());
        }
        let prefix = key.to_lowercase() + ".";
        let has_more = self
            .0
            .entries()
            .any(|(name, _)| name.to_lowercase().starts_with(&prefix));
        has_more.then(|| minijinja::Value::from_object(Self(Arc::clone(&self.0), prefix)))
    }
}
