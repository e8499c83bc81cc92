//! Shallow copies of repositories: ComfyUI, a remote pack, and the packs that one depends on.

use std::fs;
use std::path::Path;

use base64::Engine as _;
use jigworks_git::{Git, is_commit_id, url};
use jigworks_harness::{Diagnostic, Result};

use crate::problem::OnDisk;

const UNREACHABLE: &str = "comfy::source::unreachable";
const GITHUB: &str = "https://github.com/";

/// The address that `owner/repo` or a URL stands for.
pub fn address(source: &str) -> Option<String> {
    let is_name = |part: &str| {
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
        !part.is_empty() && !part.starts_with(['.', '-']) && part.chars().all(is_plain)
    };
    match source.split_once('/') {
        _ if url::is_url(source) => Some(source.to_owned()),
        Some((owner, name)) if is_name(owner) && is_name(name) => Some(format!("{GITHUB}{source}")),
        _ => None,
    }
}

/// A commit, and whether the name that led to it is one that never moves.
pub struct Resolved {
    pub commit: String,
    pub is_fixed: bool,
}

/// Looks up a tag, a branch or `HEAD`. A version may leave out its `v`.
pub fn resolve(address: &str, name: &str) -> Result<Option<Resolved>> {
    if is_commit_id(name) {
        return Ok(Some(Resolved {
            commit: name.to_owned(),
            is_fixed: true,
        }));
    }
    let tags = [format!("refs/tags/{name}"), format!("refs/tags/v{name}")];
    let mut wanted: Vec<_> = tags
        .into_iter()
        .flat_map(|tag| [format!("{tag}^{{}}"), tag])
        .collect();
    wanted.extend([format!("refs/heads/{name}"), name.to_owned()]);
    let listing = talk(
        git(Path::new("."), &["ls-remote", "--", address]).args(&wanted),
        address,
    )?;
    Ok(wanted.iter().find_map(|wanted| {
        let mut references = listing.lines().filter_map(|line| line.split_once('\t'));
        let (commit, _) = references.find(|(_, reference)| reference == wanted)?;
        Some(Resolved {
            commit: commit.to_owned(),
            is_fixed: wanted.starts_with("refs/tags/"),
        })
    }))
}

/// Checks one revision out into a new repository, with its submodules.
pub fn fetch(address: &str, revision: &str, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).on(folder)?;
    git(folder, &["init", "--quiet"]).run()?;
    git(folder, &["remote", "add", "--", "origin", address]).run()?;
    talk(
        git(
            folder,
            &["fetch", "--quiet", "--depth=1", "--", "origin", revision],
        ),
        address,
    )?;
    git(folder, &["checkout", "--quiet", "--detach", "FETCH_HEAD"]).run()?;
    if folder.join(".gitmodules").exists() {
        talk(
            git(
                folder,
                &["submodule", "update", "--quiet", "--init", "--recursive"],
            ),
            address,
        )?;
    }
    Ok(())
}

/// Git that never prompts, and gives GitHub a token if there is one.
pub fn git(folder: &Path, arguments: &[&str]) -> Git {
    let names = ["NODE_PAT", "GH_TOKEN", "GITHUB_TOKEN"];
    let mut tokens = names.iter().filter_map(|name| std::env::var(name).ok());
    let git = match tokens.find(|token| !token.is_empty()) {
        Some(token) => {
            let login = base64::prelude::BASE64_STANDARD.encode(format!("x-access-token:{token}"));
            let option = format!("--config-env=http.{GITHUB}.extraHeader=COMFY_TEST_GIT_HEADER");
            let header = format!("Authorization: Basic {login}");
            Git::new(folder, [option])
                .env("COMFY_TEST_GIT_HEADER", header)
                .args(arguments)
        }
        None => Git::new(folder, arguments),
    };
    git.env("GIT_TERMINAL_PROMPT", "0")
}

/// Runs Git against a remote. A failure is an error that shows no credentials.
pub fn talk(mut git: Git, address: &str) -> Result<String> {
    let output = git.output()?;
    if output.succeeded() {
        return Ok(output.text());
    }
    let shown = url::redacted(address);
    let cause = Diagnostic::error(UNREACHABLE, output.stderr.trim().replace(address, &shown));
    Err(
        Diagnostic::error(UNREACHABLE, format!("cannot fetch from {shown}"))
            .caused_by(cause)
            .with_help("check the address, the revision and the network"),
    )
}
