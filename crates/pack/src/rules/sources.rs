//! A pack's Python files as the rules see them: surveyed, linked by imports, and sorted by role.

use ignore::gitignore::Gitignore;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Finding;
use crate::nodes::{Discovery, ENTRY};
use crate::pack::with_room;
use crate::python::survey::{Context, Import, Survey};
use crate::tree::{self, FileId, Tree};
use crate::{Pack, comfyui, python};

/// Files that ComfyUI or its manager run by name.
pub(super) const SCRIPTS: [&str; 2] = ["prestartup_script.py", "install.py"];

const VENDORED: [&str; 11] = [
    "vendor",
    "vendors",
    "_vendor",
    "vendored",
    "third_party",
    "third-party",
    "thirdparty",
    "3rdparty",
    "external",
    "extern",
    "lib",
];
/// Folders for the author's own use.
const TOOLING: [&str; 15] = [
    "test",
    "tests",
    "scripts",
    "tools",
    "docs",
    "example",
    "examples",
    "benchmarks",
    "notebook",
    "notebooks",
    "build",
    "old",
    "archive",
    "backup",
    "deprecated",
];

/// Whether a file is someone else's: in a folder named so, or in one that is a project of its own.
pub(crate) fn is_vendored(tree: &Tree, path: &str) -> bool {
    let folders = std::iter::successors(Some(tree::parent(path)), |folder| {
        Some(tree::parent(folder))
    });
    folders
        .take_while(|folder| !folder.is_empty())
        .any(|folder| {
            let is_project = [
                "LICENSE",
                "LICENSE.txt",
                "LICENSE.md",
                "COPYING",
                "setup.py",
            ]
            .iter()
            .any(|mark| tree.file(&tree::join(folder, mark)).is_some());
            is_project || VENDORED.contains(&tree::file_name(folder).to_lowercase().as_str())
        })
}

/// The pack's own `.gitignore`; no other is read, so that a verdict is the same everywhere.
pub(crate) fn ignore_rules(tree: &Tree) -> Gitignore {
    Gitignore::new(tree.root.join(".gitignore")).0
}

/// What a module's name leads to.
pub(super) enum Target {
    File(FileId),
    /// A folder with no `__init__.py`.
    Namespace,
    Missing,
    /// Compiled.
    Opaque,
}

pub(super) struct Sources<'a> {
    pub pack: &'a Pack,
    pub discovery: &'a Discovery,
    /// By file id.
    pub surveys: Vec<Survey<'a>>,
    /// Files that loading the pack, or calling anything in it, may import.
    pub live: FxHashSet<FileId>,
    /// Files that are held to house style.
    own: FxHashSet<FileId>,
    pub ignored: Gitignore,
}

impl<'a> Sources<'a> {
    pub fn of(pack: &'a Pack) -> Self {
        let files: Vec<_> = pack.tree.with_extension("py").collect();
        let survey =
            |file| with_room(|| Survey::of(file, pack.python(file), pack.versions.configured));
        let surveys = files.into_par_iter().map(survey).collect();
        let mut sources = Self {
            pack,
            discovery: pack.discovery(),
            surveys,
            live: FxHashSet::default(),
            own: FxHashSet::default(),
            ignored: ignore_rules(&pack.tree),
        };
        sources.live = sources.reach();
        sources.own = sources
            .surveys
            .iter()
            .map(|survey| survey.file)
            .filter(|file| sources.holds_to_style(*file))
            .collect();
        sources
    }

    pub fn path(&self, file: FileId) -> &'a str {
        self.pack.tree.path(file)
    }

    pub fn survey(&self, file: FileId) -> Option<&Survey<'a>> {
        self.surveys
            .binary_search_by_key(&file, |survey| survey.file)
            .ok()
            .map(|index| &self.surveys[index])
    }

    fn reach(&self) -> FxHashSet<FileId> {
        let named = SCRIPTS
            .iter()
            .chain(&[ENTRY])
            .filter_map(|name| self.pack.tree.file(name));
        let mut queue: Vec<FileId> = named.chain(self.discovery.loaded.iter().copied()).collect();
        let mut live = FxHashSet::default();
        while let Some(file) = queue.pop() {
            let Some(survey) = self.survey(file).filter(|_| live.insert(file)) else {
                continue;
            };
            queue.extend(self.pack.tree.file(&tree::join(
                tree::parent(tree::parent(self.path(file))),
                ENTRY,
            )));
            queue.extend(
                self.pack
                    .tree
                    .file(&tree::join(tree::parent(self.path(file)), ENTRY)),
            );
            for import in survey
                .imports
                .iter()
                .filter(|import| !import.context.dormant)
            {
                let Some(base) = self.base(file, import) else {
                    continue;
                };
                let member = import.member.map(|member| tree::join(&base, member));
                for target in [Some(base), member]
                    .iter()
                    .flatten()
                    .map(|path| self.module_at(path))
                {
                    if let Target::File(file) = target {
                        queue.push(file);
                    }
                }
            }
        }
        live
    }

    fn holds_to_style(&self, file: FileId) -> bool {
        let path = self.path(file);
        let is_aside = || {
            tree::parent(path)
                .split('/')
                .any(|folder| TOOLING.contains(&folder))
                || self
                    .ignored
                    .matched_path_or_any_parents(path, false)
                    .is_ignore()
        };
        !is_vendored(&self.pack.tree, path) && (self.live.contains(&file) || !is_aside())
    }

    pub fn is_own(&self, file: FileId) -> bool {
        self.own.contains(&file)
    }

    pub fn own(&self) -> impl Iterator<Item = &Survey<'a>> {
        self.surveys
            .iter()
            .filter(|survey| self.is_own(survey.file))
    }

    /// Whether code stands, under no condition, in the method that a registered node runs.
    pub fn always_runs(&self, survey: &Survey, context: Context) -> bool {
        let is_entry_point = |function: &ruff_python_ast::StmtFunctionDef| {
            self.discovery
                .entry_points
                .contains(&survey.site(&function.name))
        };
        !context.conditional
            && !context.guarded
            && !context.in_lambda
            && context.function.is_some_and(is_entry_point)
    }

    /// Whether code runs while ComfyUI loads the pack.
    pub fn runs_at_load(&self, survey: &Survey, context: Context) -> bool {
        context.at_import() && self.discovery.loaded.contains(&survey.file)
    }

    /// Runs a rule on each of the pack's own files, in parallel.
    pub fn each_own(&self, rule: impl Fn(&Survey<'a>, &mut Vec<Finding>) + Sync) -> Vec<Finding> {
        let surveys = self
            .surveys
            .par_iter()
            .filter(|survey| self.is_own(survey.file));
        surveys
            .flat_map_iter(|survey| {
                let mut findings = Vec::new();
                with_room(|| rule(survey, &mut findings));
                findings
            })
            .collect()
    }

    /// The path, with no extension, of the module that an import names, if it starts in the pack.
    pub fn base(&self, file: FileId, import: &Import) -> Option<String> {
        self.locate(file, import.level, import.module)
    }

    pub fn locate(&self, file: FileId, level: usize, module: &str) -> Option<String> {
        let dotted = module.replace('.', "/");
        let folder = tree::parent(self.path(file));
        if level > 0 {
            return Some(tree::normalize(&format!(
                "./{folder}{}/{dotted}",
                "/..".repeat(level - 1)
            )));
        }
        if python::stdlib::is_module(module) || comfyui::is_module(module) {
            return None;
        }
        // A script finds its neighbours; a module finds what the pack put on `sys.path`.
        let own = SCRIPTS.contains(&self.path(file)).then_some("");
        let roots = self
            .discovery
            .import_roots
            .iter()
            .map(String::as_str)
            .chain(own);
        // A real package wins over a mere folder, and so does one that is installed.
        let rank = |root: &str| match self.module_at(&tree::join(root, python::top(module))) {
            Target::Missing => None,
            Target::Namespace if self.pack.provides(module) => None,
            top => Some((
                matches!(self.module_at(&tree::join(root, &dotted)), Target::Missing),
                matches!(top, Target::Namespace),
            )),
        };
        let (_, root) = roots
            .filter_map(|root| Some((rank(root)?, root)))
            .min_by_key(|(rank, _)| *rank)?;
        Some(tree::join(root, &dotted))
    }

    pub fn module_at(&self, path: &str) -> Target {
        let tree = &self.pack.tree;
        if let Some(file) = tree
            .file(&tree::join(path, ENTRY))
            .or_else(|| tree.file(&format!("{path}.py")))
        {
            Target::File(file)
        } else if tree.is_folder(path) {
            Target::Namespace
        } else if tree
            .entries(tree::parent(path))
            .is_some_and(|entries| python::is_compiled(entries, tree::file_name(path)))
        {
            Target::Opaque
        } else {
            Target::Missing
        }
    }
}
