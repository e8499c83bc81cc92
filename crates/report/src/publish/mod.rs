//! Publishing runs to a remote's `gh-pages` branch.
//!
//! Nothing is forced. A publisher that loses a race builds its commit again on the winner's.

mod runs;

use std::path::Path;
use std::time::Duration;

use jigworks_comfy::remote::{self, git, talk};
use jigworks_comfy::results;
use jigworks_git::{Config, Item, Repository, Store, url};
use jigworks_harness::{Diagnostic, Mode, OrDiagnostic, Result, interrupt, platform};
use serde::Serialize;

use self::runs::Run;
use crate::site::Site;
use crate::{IO, PAGE};

pub const BRANCH: &str = "gh-pages";
const REFERENCE: &str = "refs/heads/gh-pages";

const NO_REMOTE: &str = "comfy::publish::no_remote";
const REFUSED: &str = "comfy::publish::refused";

/// Each lost race means that another publisher has finished, so this many can publish at once.
const MOST_ATTEMPTS: u64 = 64;
/// A winner may still hold the remote's lock, so a refusal with no new commit is tried again too.
const MOST_REFUSALS: u32 = 3;

#[derive(Debug, Serialize)]
pub struct Published {
    /// Without credentials.
    pub remote: String,
    /// Each as `<branch>/<lane>`.
    pub lanes: Vec<String>,
    pub commit: String,
    /// False if the remote already had exactly this.
    pub pushed: bool,
    /// The path of the root page.
    pub page: &'static str,
    /// Where GitHub Pages serves that page by default.
    pub url: Option<String>,
}

/// Publishes the runs below a folder to `owner/repo`, a URL or a path; by default to `origin`.
pub fn publish(folder: &Path, target: Option<&str>) -> Result<Published> {
    let runs = runs::find(folder)?;
    let files: Vec<_> = runs.iter().map(Run::files).collect::<Result<_>>()?;
    let address = address(target)?;
    let _deferred = interrupt::defer();
    let scratch = tempfile::tempdir().or_diagnostic(IO, || "cannot make a temporary folder")?;
    let copy = Copy::of(&address, scratch.path())?;
    let mut lanes = Vec::new();
    for (run, files) in runs.iter().zip(files) {
        let files = files
            .into_iter()
            .map(|(path, bytes)| copy.file(path, bytes));
        lanes.push((run, copy.store.edit(&copy.store.empty_tree(), files)?));
    }
    let (mut tip, mut refusals) = (copy.repository.commit(REFERENCE)?, 0);
    let mut attempt = 0;
    loop {
        attempt += 1;
        let published = copy.commit(tip.as_deref(), &lanes)?;
        let refspec = format!("{}:{REFERENCE}", published.commit);
        let push = ["push", "--quiet", "--no-verify", "origin", &refspec];
        let Some(Err(mut refusal)) = published.pushed.then(|| copy.talk(&push)) else {
            return Ok(published);
        };
        interrupt::check()?;
        std::thread::sleep(Duration::from_millis(fastrand::u64(
            50..=100 * attempt.min(20),
        )));
        let newer = copy.refresh()?;
        refusals += u32::from(newer == tip);
        if refusals == MOST_REFUSALS || attempt == MOST_ATTEMPTS {
            let message = format!("{} did not take the push to {BRANCH}", published.remote);
            let help = "check that you may push there; a GitHub job needs `contents: write`";
            let mut error = Diagnostic::error(REFUSED, message).with_help(help);
            error.causes = std::mem::take(&mut refusal.causes);
            return Err(error);
        }
        tip = newer;
    }
}

fn address(target: Option<&str>) -> Result<String> {
    let here = Path::new(".");
    let absolute = |path: &Path| platform::canonical(path).map(|path| platform::slashed(&path));
    let help = "give --repo as `owner/repo`, a Git URL or a repository's folder";
    if let Some(target) = target {
        let found = absolute(target.as_ref()).ok();
        return found.or_else(|| remote::address(target)).ok_or_else(|| {
            let message = format!("`{target}` names no repository");
            Diagnostic::error(NO_REMOTE, message).with_help(help)
        });
    }
    let missing = || {
        let message = "the current folder is in no repository with a remote named `origin`";
        Diagnostic::error(NO_REMOTE, message).with_help(help)
    };
    let repository = Repository::discover(here)?.ok_or_else(missing)?;
    let origin = repository.git(["remote", "get-url", "--push", "origin"]);
    let origin = origin.answer()?.ok_or_else(missing)?;
    Ok(absolute(&repository.top.join(&origin)).unwrap_or(origin))
}

/// A shallow bare copy of the remote, so that the user's own repository is never touched.
struct Copy<'a> {
    address: &'a str,
    repository: Repository,
    store: Store,
    /// The settings of the folder that the command runs in, for the user's identity.
    settings: Config,
}

impl<'a> Copy<'a> {
    fn of(address: &'a str, folder: &Path) -> Result<Self> {
        let options = ["--quiet", "--bare", "--depth=1", "--no-tags", "--template="];
        let mut clone = git(folder, &["clone", "--origin=origin"]).args(options);
        // Without the branch, a copy of any other still tells the remote's hash function.
        if remote::resolve(address, REFERENCE)?.is_some() {
            clone = clone.args(["--branch", BRANCH]);
        }
        talk(clone.args(["--", address, "."]), address)?;
        let repository = Repository::bare(folder.to_owned());
        Ok(Self {
            address,
            store: Store::open(&repository, &Config::read(folder)?)?,
            repository,
            settings: Config::read(Path::new("."))?,
        })
    }

    fn talk(&self, arguments: &[&str]) -> Result<String> {
        let folder = &self.repository.git_dir;
        talk(git(folder, arguments).env("GIT_DIR", folder), self.address)
    }

    /// The branch's commit on the remote now.
    fn refresh(&self) -> Result<Option<String>> {
        if remote::resolve(self.address, REFERENCE)?.is_none() {
            return Ok(None);
        }
        let refspec = format!("+{REFERENCE}:{REFERENCE}");
        self.talk(&[
            "fetch",
            "--quiet",
            "--depth=1",
            "--no-tags",
            "origin",
            &refspec,
        ])?;
        self.repository.commit(REFERENCE)
    }

    fn file(&self, path: String, bytes: Vec<u8>) -> (String, Option<Item>) {
        let item = Item::file(Mode::Regular, self.store.add_blob(bytes));
        (path, Some(item))
    }

    /// A commit on the tip that holds these runs, each given with its tree.
    fn commit(&self, tip: Option<&str>, runs: &[(&Run, String)]) -> Result<Published> {
        let store = &self.store;
        let parent = tip.map(|tip| store.commit(tip)).transpose()?.flatten();
        let old = parent.map_or_else(|| store.empty_tree(), |parent| parent.tree);
        for (run, _) in runs {
            self.check_is_free(&old, run)?;
        }
        let folders = runs
            .iter()
            .map(|(run, tree)| (run.path(), Some(Item::folder(tree))));
        let tree = store.edit(&old, folders)?;
        let site = Site::Tree(store, &tree);
        let parts = url::parts(self.address);
        let title = (!parts.host.is_empty()).then_some(parts.path);
        let mut pages = site.pages(title, |name| runs.iter().any(|(run, _)| run.branch == name))?;
        let page = site.page_in("")?;
        // Jekyll would hide names that start with `_`; but a site of the user's may depend on it.
        if page == PAGE {
            pages.push((".nojekyll".to_owned(), String::new()));
        }
        let pages = pages
            .into_iter()
            .map(|(path, text)| self.file(path, text.into()));
        let tree = store.edit(&tree, pages)?;
        let lanes: Vec<_> = runs.iter().map(|(run, _)| run.path()).collect();
        let commit = match tip {
            Some(tip) if tree == old => tip.to_owned(),
            _ => self.write_commit(&tree, tip, &lanes)?,
        };
        Ok(Published {
            remote: url::redacted(self.address),
            lanes,
            commit,
            pushed: tree != old,
            page,
            url: pages_address(parts, page),
        })
    }

    /// Refuses to replace anything but an earlier run.
    fn check_is_free(&self, tree: &str, run: &Run) -> Result<()> {
        let at = |path: &str| self.store.at(tree, path);
        let path = run.path();
        let is_run = at(&format!("{path}/{}", results::FILE))?.is_some();
        let is_below_file = at(&run.branch)?.is_some_and(|item| !item.is_folder());
        if is_below_file || (at(&path)?.is_some() && !is_run) {
            let message = format!("{BRANCH} has other files where {path}/ would go");
            let error = Diagnostic::error("comfy::publish::occupied", message);
            return Err(error.with_help("move them, or run again with another `--branch`"));
        }
        Ok(())
    }

    fn write_commit(&self, tree: &str, parent: Option<&str>, lanes: &[String]) -> Result<String> {
        self.store.save(&[tree])?;
        // A CI machine has no identity. Git's own variables still win over these settings.
        let identity = [
            ("user.name", "comfy-test"),
            ("user.email", "comfy-test@invalid"),
        ];
        let settings = identity.into_iter().flat_map(|(key, fallback)| {
            let value = self.settings.get(key).unwrap_or(fallback);
            ["-c".to_owned(), format!("{key}={value}")]
        });
        let git = self.repository.git(settings).args(["commit-tree", tree]);
        let git = git.args(parent.into_iter().flat_map(|parent| ["-p", parent]));
        let message = format!("Publish results of {}\n", lanes.join(", "));
        Ok(git.input(message).run()?.text())
    }
}

fn pages_address(parts: url::Parts<'_>, page: &str) -> Option<String> {
    let (owner, name) = (parts.path.split_once('/')).filter(|_| parts.host == "github.com")?;
    let host = format!("{}.github.io", owner.to_lowercase());
    let page = page.trim_end_matches(PAGE);
    Some(if name.eq_ignore_ascii_case(&host) {
        format!("https://{host}/{page}")
    } else {
        format!("https://{host}/{name}/{page}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_where_github_serves_the_site() {
        let served = |address, page| pages_address(url::parts(address), page);
        let site = served("git@github.com:Ada/Pack.git", PAGE);
        assert_eq!(site.unwrap(), "https://ada.github.io/Pack/");
        let own = served("https://github.com/ada/ada.github.io", "comfy-test.html");
        assert_eq!(own.unwrap(), "https://ada.github.io/comfy-test.html");
        assert_eq!(served("https://example.com/ada/pack", PAGE), None);
    }
}
