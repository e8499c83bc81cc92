//! The pages above the runs: one for each branch, and one for all branches.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use jigworks_comfy::results::{self, Results};
use jigworks_git::Store;
use jigworks_harness::{Diagnostic, Result};
use jigworks_pack::Lane;
use serde::Serialize;

use crate::folder::{parse_results, read_results};
use crate::html::Pages;
use crate::{NO_RESULTS, PAGE, page};

/// What our pages hold, and what the peer's do. Any other page is the user's.
const MARKS: [&str; 2] = [
    r#"<meta name="generator" content="comfy-test">"#,
    "<title>ComfyUI Test Results</title>",
];
/// GitHub Pages shows one of these where there is no `index.html`.
const OTHER_FRONT_PAGES: [&str; 3] = ["index.md", "README.md", "_config.yml"];
/// Where our page goes when the user has a front page of their own.
const SIDE_PAGE: &str = "comfy-test.html";

#[derive(Clone, Copy)]
pub(crate) enum Site<'a> {
    Folder(&'a Path),
    Tree(&'a Store, &'a str),
}

#[derive(Serialize)]
struct Branch {
    name: String,
    /// The file name of its page.
    page: &'static str,
    lanes: Vec<Entry>,
    passed: bool,
    /// Of its newest run.
    timestamp: String,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    /// `None` if its results cannot be read, which must not keep other lanes from publishing.
    run: Option<Results>,
}

#[derive(Serialize)]
struct Context<'a> {
    title: &'a str,
    root_page: &'a str,
    branches: &'a [Branch],
    branch: Option<&'a Branch>,
}

impl Site<'_> {
    fn names(self, folder: &str) -> Result<Vec<String>> {
        match self {
            Self::Folder(root) => {
                let entries = fs::read_dir(root.join(folder)).into_iter().flatten();
                let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
                Ok(names.filter(|name| name != ".git").collect())
            }
            Self::Tree(store, tree) => store.names(tree, folder),
        }
    }

    fn read(self, path: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Folder(root) => Ok(fs::read(root.join(path)).ok()),
            Self::Tree(store, tree) => Ok(store.file_at(tree, path)?.map(|bytes| bytes.to_vec())),
        }
    }

    /// The name that our page has in a folder, whose prefix is empty or ends in `/`.
    pub fn page_in(self, prefix: &str) -> Result<&'static str> {
        let is_taken = if let Some(page) = self.read(&format!("{prefix}{PAGE}"))? {
            let page = String::from_utf8_lossy(&page);
            !MARKS.iter().any(|mark| page.contains(mark))
        } else {
            let names = self.names(prefix)?;
            names
                .iter()
                .any(|name| OTHER_FRONT_PAGES.contains(&&**name))
        };
        Ok(if is_taken { SIDE_PAGE } else { PAGE })
    }

    /// The usual default branch first, then the most recently tested.
    fn branches(self) -> Result<Vec<Branch>> {
        let mut branches = Vec::new();
        for name in self.names("")? {
            let lanes = self.lanes(&name)?;
            if lanes.is_empty() {
                continue;
            }
            let runs = || lanes.iter().map(|lane| lane.run.as_ref());
            let newest = runs().flatten().map(|run| run.timestamp.clone()).max();
            branches.push(Branch {
                page: self.page_in(&format!("{name}/"))?,
                passed: runs().all(|run| run.is_some_and(|run| run.success)),
                timestamp: newest.unwrap_or_default(),
                name,
                lanes,
            });
        }
        branches.sort_by_cached_key(|branch| {
            let is_other = !matches!(&*branch.name, "main" | "master");
            let age = Reverse(branch.timestamp.clone());
            (is_other, age, branch.name.clone())
        });
        Ok(branches)
    }

    fn lanes(self, branch: &str) -> Result<Vec<Entry>> {
        let mut lanes = Vec::new();
        for name in self.names(branch)? {
            let path = format!("{branch}/{name}/{}", results::FILE);
            if let Some(bytes) = self.read(&path)? {
                let run = parse_results(&path, &bytes).ok();
                if run.is_some() || Lane::find(&name).is_some() {
                    lanes.push(Entry { name, run });
                }
            }
        }
        let rank = |name: &str| Lane::ALL.iter().position(|lane| lane.id == name);
        lanes.sort_by_cached_key(|lane| (rank(&lane.name), lane.name.clone()));
        Ok(lanes)
    }

    /// The path and text of each wanted branch's page, and last of the root page.
    pub fn pages(
        self,
        title: Option<&str>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, String)>> {
        let (pages, branches) = (Pages::new()?, self.branches()?);
        let lanes = branches.iter().flat_map(|branch| &branch.lanes);
        let mut packs = lanes.filter_map(|lane| Some(&*lane.run.as_ref()?.pack));
        let title = title.or_else(|| packs.find(|pack| !pack.is_empty()));
        let mut context = Context {
            title: title.unwrap_or("Test results"),
            root_page: self.page_in("")?,
            branches: &branches,
            branch: None,
        };
        let mut made = Vec::new();
        for branch in branches.iter().filter(|branch| is_wanted(&branch.name)) {
            context.branch = Some(branch);
            let path = format!("{}/{}", branch.name, branch.page);
            made.push((path, pages.render("branch.html", &context)?));
        }
        let root = pages.render("root.html", &context)?;
        made.push((context.root_page.to_owned(), root));
        Ok(made)
    }
}

/// Writes every page of a site on disk, or only one branch's and the root page. Gives their paths.
pub fn generate_index(
    root: &Path,
    only: Option<&str>,
    title: Option<&str>,
) -> Result<Vec<PathBuf>> {
    crate::folder::Folder::open(root)?;
    let site = Site::Folder(root);
    let is_wanted = |name: &str| only.is_none_or(|only| only.replace(['/', ' '], "-") == name);
    let branches = site.branches()?;
    let wanted: Vec<_> = (branches.iter())
        .filter(|branch| is_wanted(&branch.name))
        .collect();
    if wanted.is_empty() {
        let branch = only.unwrap_or("<branch>");
        let message = format!("{} holds no {branch}/<lane>/results.json", root.display());
        return Err(Diagnostic::error(NO_RESULTS, message)
            .with_help("name the folder that holds a folder for each branch")
            .suggesting(branch, branches.iter().map(|branch| &branch.name)));
    }
    let mut pages = Vec::new();
    for branch in wanted {
        for lane in &branch.lanes {
            let folder = root.join(&branch.name).join(&lane.name);
            let text = page::render(&folder, &read_results(&folder)?, true)?;
            pages.push((folder.join(PAGE), text));
        }
    }
    let above = site.pages(title, is_wanted)?.into_iter();
    pages.extend(above.map(|(path, text)| (root.join(path), text)));
    let written = pages.into_iter();
    written
        .map(|(path, text)| page::write(&path, &text).map(|()| path))
        .collect()
}
