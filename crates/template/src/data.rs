//! Data sources: files in the template, in the project, on the web or in another repository.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jigworks_git::{short, url};
use jigworks_harness::{Diagnostic, OrDiagnostic, Result, files, http, platform};

use crate::host::HOW_TO_TRUST;
use crate::jinja::to_jinja;
use crate::scope::Scope;
use crate::{Format, Formula, Source, Value};

const LOAD: &str = "tpl::data::load";
const LARGEST_DOWNLOAD: u64 = 5 << 20;
const DOWNLOAD_TIME: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: u32 = 5;

#[derive(Clone, Debug)]
pub struct DataSource {
    pub name: String,
    pub source: Formula,
    pub reference: Option<Formula>,
    pub path: Option<Formula>,
    /// These three are as they were written.
    pub kind: Option<String>,
    pub format: Option<String>,
    pub sha256: Option<String>,
    /// The template that declares it: 0 is the one asked for.
    pub layer: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Template,
    Local,
    Remote,
    Git,
}

pub(crate) struct Data {
    pub value: Value,
    pub for_jinja: minijinja::Value,
    /// Exactly what was read, as a rendered commit records it.
    pub provenance: String,
    digest: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Resource {
    kind: Kind,
    /// A path or an address.
    source: String,
    /// The revision and the path in a repository.
    within: Option<(String, String)>,
    format: Format,
    layer: usize,
}

/// What has been read in this run. A project's own files are not kept, since they may change.
#[derive(Default)]
pub(crate) struct Loads(Mutex<HashMap<Resource, Arc<Slot>>>);

type Slot = Mutex<Option<Arc<Data>>>;

impl DataSource {
    /// Going by what is written, before any expression in it is evaluated.
    pub(crate) fn declared_kind(&self) -> Result<Kind> {
        let source = self.source.written.as_str().unwrap_or_default();
        match self.kind.as_deref() {
            Some("template") => Ok(Kind::Template),
            Some("local") => Ok(Kind::Local),
            Some("remote") => Ok(Kind::Remote),
            Some("git") => Ok(Kind::Git),
            Some(other) => {
                Err(self.unknown("kind", other, "`template`, `local`, `remote` or `git`"))
            }
            None if self.reference.is_some()
                || self.path.is_some()
                || shorthand(source).is_some() =>
            {
                Ok(Kind::Git)
            }
            None if is_http(source) => Ok(Kind::Remote),
            None if source.starts_with("./") || source.starts_with("../") => Ok(Kind::Local),
            None => Ok(Kind::Template),
        }
    }

    pub fn uses_network(&self) -> bool {
        matches!(self.declared_kind(), Ok(Kind::Remote | Kind::Git))
    }

    /// Whether it is a fixed file of the template, and so the same for every project.
    pub fn is_fixed(&self) -> bool {
        self.declared_kind() == Ok(Kind::Template) && !self.source.is_expression()
    }

    /// Checks what can be checked without reading it.
    pub(crate) fn check_settings(&self) -> Result<()> {
        if let Some(format) = self
            .format
            .as_deref()
            .filter(|format| Format::named(format).is_none())
        {
            return Err(self.unknown("format", format, "`toml`, `json` or `yaml`"));
        }
        let is_digest =
            |text: &&str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match self.sha256.as_deref().filter(|text| !is_digest(text)) {
            Some(text) => Err(self.unknown("sha256", text, "64 hexadecimal digits")),
            None => self.declared_kind().map(drop),
        }
    }

    pub(crate) fn load(&self, scope: &Arc<Scope>) -> Result<Arc<Data>> {
        let resource = self.resource(scope)?;
        if self.uses_network() && !scope.allowed.contains(&self.name) {
            let problem = format!(
                "would be fetched from {}, which needs your trust",
                url::redacted(&resource.source)
            );
            return Err(self.error("tpl::data::untrusted", &problem, HOW_TO_TRUST));
        }
        let loads = &scope.template.0.data.0;
        let slot = Arc::clone(
            loads
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(resource.clone())
                .or_default(),
        );
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let data = match slot.clone().filter(|_| resource.kind != Kind::Local) {
            Some(data) => data,
            None => Arc::new(
                self.read(&resource, scope)
                    .map_err(|error| self.placed(error))?,
            ),
        };
        *slot = Some(Arc::clone(&data));
        self.check_digest(&data.digest)?;
        Ok(data)
    }

    fn resource(&self, scope: &Arc<Scope>) -> Result<Resource> {
        self.check_settings()?;
        let text = |formula: &Formula| {
            scope
                .evaluate(formula)
                .map(|value| value.to_string().trim().to_owned())
        };
        let (kind, mut source) = (self.declared_kind()?, text(&self.source)?);
        let [reference, path] =
            [&self.reference, &self.path].map(|formula| formula.as_ref().map(text).transpose());
        let within = match (kind, shorthand(&source), reference?, path?) {
            (Kind::Git, None, Some(reference), Some(path)) => Some((reference, path)),
            (Kind::Git, Some([repository, reference, path]), None, None) => {
                let within = (reference.to_owned(), path.to_owned());
                source.truncate(repository.len());
                Some(within)
            }
            (Kind::Template | Kind::Local, _, None, None)
                if self.kind.is_none() && source.contains("://") =>
            {
                return Err(self.error(
                    "tpl::data::undeclared_remote",
                    "turned into an address",
                    "declare `kind = \"remote\"` or `kind = \"git\"`",
                ));
            }
            (Kind::Template | Kind::Local | Kind::Remote, _, None, None) => None,
            _ => {
                return Err(self.error(
                    INVALID_GIT,
                    "does not name one file of a repository",
                    "give `ref` and `path` together, or `URL@REF:PATH` alone",
                ));
            }
        };
        let is_unsafe = |character: char| character.is_control() || " ~^?*[\\:".contains(character);
        if within.as_ref().is_some_and(|(reference, path)| {
            reference.is_empty() || reference.contains(is_unsafe) || !stays_inside(path)
        }) {
            return Err(self.error(
                INVALID_GIT,
                "has a malformed `ref` or `path`",
                "name a branch, tag or commit, and a path from the repository's top",
            ));
        }
        let file = within.as_ref().map_or(&source, |(_, path)| path);
        let by_extension = || Format::of(file.split(['?', '#']).next()?);
        let format = self
            .format
            .as_deref()
            .and_then(Format::named)
            .or_else(by_extension)
            .unwrap_or(Format::Toml);
        Ok(Resource {
            kind,
            source,
            within,
            format,
            layer: if kind == Kind::Remote { 0 } else { self.layer },
        })
    }

    fn read(&self, resource: &Resource, scope: &Scope) -> Result<Data> {
        let (source, owner) = (&resource.source, &scope.template.sources[self.layer]);
        let shown = url::redacted(source);
        let commit_of = |source: &Source| {
            short(source.revision.commit.as_deref().unwrap_or("0000000")).to_owned()
        };
        let (bytes, mut provenance) = match (&resource.within, resource.kind) {
            (Some((reference, path)), _) => {
                let other = Source::open(&owner.neighbour(source, reference), &scope.template.host)
                    .map_err(|cause| {
                        if cause.code.starts_with("tpl::cache::") {
                            cause
                        } else {
                            self.error(LOAD, "cannot be fetched", "").caused_by(cause)
                        }
                    })?;
                (
                    self.read_from(&other, path)?,
                    format!("git:{shown}@{reference}:{path}@{}", commit_of(&other)),
                )
            }
            (None, Kind::Local) => (self.read_local(source, scope)?, format!("local:{source}")),
            (None, Kind::Remote) => (
                self.download(source, scope)?,
                format!("remote:{}", url::without_user(source)),
            ),
            (None, _) => (
                self.read_from(owner, source)?,
                format!(
                    "template:{}@{}",
                    source.trim_start_matches("./"),
                    commit_of(owner)
                ),
            ),
        };
        let digest = files::sha256(&bytes);
        self.check_digest(&digest)?;
        if resource.kind == Kind::Remote {
            provenance = format!("{provenance}@sha256:{digest}");
        }
        let file = resource.within.as_ref().map_or(&shown, |(_, path)| path);
        let value = resource
            .format
            .parse::<Value>("tpl::data::parse", file, &bytes)?
            .normalized();
        Ok(Data {
            for_jinja: to_jinja(&value),
            value,
            provenance,
            digest,
        })
    }

    fn read_from(&self, source: &Source, path: &str) -> Result<Vec<u8>> {
        let path = path.trim_start_matches("./");
        source.tree.read_path(path)?.ok_or_else(|| {
            self.error(
                LOAD,
                &format!("names `{path}`, which is not there at {}", source.revision),
                "give its path from the top, with no `..`",
            )
            .suggesting(path, source.tree.entries().iter().map(|entry| &entry.path))
        })
    }

    fn read_local(&self, path: &str, scope: &Scope) -> Result<Vec<u8>> {
        let project = scope.project.as_ref().ok_or_else(|| {
            self.error(
                "tpl::data::needs_project",
                "is a file of the project, and there is no project here",
                "use `git tpl init` or `update`, or avoid this data with other answers",
            )
        })?;
        let escapes = || {
            self.error(
                "tpl::data::escapes_root",
                &format!("names `{path}`, which is outside the project"),
                "name a file inside it",
            )
        };
        let step = |depth: usize, part| match part {
            ".." => depth.checked_sub(1),
            "" | "." => Some(depth),
            _ => Some(depth + 1),
        };
        path.split('/')
            .try_fold(0, step)
            .filter(|_| !path.starts_with('/'))
            .ok_or_else(escapes)?;
        let doing = || format!("cannot read `{path}` in the project");
        let real = platform::canonical(&project.join(path)).or_diagnostic(LOAD, doing)?;
        if !real.starts_with(platform::canonical(project).or_diagnostic(LOAD, doing)?) {
            return Err(escapes());
        }
        std::fs::read(real).or_diagnostic(LOAD, doing)
    }

    fn download(&self, address: &str, scope: &Scope) -> Result<Vec<u8>> {
        if scope.template.host.cache.is_offline() {
            return Err(self.error("tpl::data::offline", "is on the web", "drop --offline"));
        }
        let agent = http::config()
            .timeout_global(Some(DOWNLOAD_TIME))
            .max_redirects(MOST_REDIRECTS)
            .build()
            .new_agent();
        let body = agent.get(address).call().and_then(|response| {
            response
                .into_body()
                .into_with_config()
                .limit(LARGEST_DOWNLOAD)
                .read_to_vec()
        });
        body.or_diagnostic(LOAD, || {
            format!("cannot download {}", url::redacted(address))
        })
    }

    fn check_digest(&self, digest: &str) -> Result<()> {
        match &self.sha256 {
            Some(expected) if !expected.eq_ignore_ascii_case(digest) => Err(self.error(
                "tpl::data::checksum",
                &format!("has the SHA-256 {digest}, not {expected}"),
                "if the change is expected, update `sha256`",
            )),
            _ => Ok(()),
        }
    }

    fn unknown(&self, key: &str, value: &str, known: &str) -> Diagnostic {
        self.error(
            "tpl::data::unknown_setting",
            &format!("cannot have the {key} `{value}`"),
            &format!("use {known}"),
        )
    }

    fn error(&self, code: &'static str, problem: &str, help: &str) -> Diagnostic {
        let mut error = self.placed(Diagnostic::error(
            code,
            format!("the data `{}` {problem}", self.name),
        ));
        error.help = (!help.is_empty()).then(|| help.to_owned());
        error
    }

    fn placed(&self, mut error: Diagnostic) -> Diagnostic {
        error
            .location
            .get_or_insert_with(|| self.source.place.clone());
        error
    }
}

const INVALID_GIT: &str = "tpl::data::invalid_git_source";

fn is_http(source: &str) -> bool {
    source.starts_with("http://") || source.starts_with("https://")
}

fn stays_inside(path: &str) -> bool {
    !path.is_empty() && !path.starts_with('/') && !path.split(['/', '\\']).any(|part| part == "..")
}

/// The repository, revision and path of `scheme://repository@revision:path`.
fn shorthand(source: &str) -> Option<[&str; 3]> {
    let (scheme, rest) = source.split_once("://")?;
    let (head, path) = source.rsplit_once(':')?;
    let (repository, reference) = head.rsplit_once('@')?;
    let path_start = scheme.len() + "://".len() + rest.find('/')?;
    let is_git = ["https", "http", "ssh", "git", "file"].contains(&scheme);
    (is_git && repository.len() > path_start).then_some([repository, reference, path])
}

#[cfg(test)]
mod tests {
    use super::shorthand;

    #[test]
    fn a_user_or_a_port_is_not_mistaken_for_a_revision() {
        assert_eq!(
            shorthand("ssh://git@host:22/a/b@v1:c.toml"),
            Some(["ssh://git@host:22/a/b", "v1", "c.toml"])
        );
        assert_eq!(shorthand("https://user@host:8080/a.json"), None);
    }
}
