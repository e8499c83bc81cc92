//! Imports that lead nowhere: in the pack, or to a package that nothing installs.

use rustc_hash::{FxHashMap, FxHashSet};

use super::sources::{SCRIPTS, Sources, Target};
use super::{Finding, Rule};
use crate::python::exports::Exports;
use crate::python::survey::{Import, Survey};
use crate::tree::{self, FileId};
use crate::{comfyui, python, requirements};

struct Imports<'s, 'a> {
    sources: &'s Sources<'a>,
    exports: FxHashMap<FileId, Exports<'a>>,
    /// The pack installs nothing that ComfyUI lacks, by any means.
    adds_nothing: bool,
    /// Names of the pack's own modules and folders, at any depth.
    local: FxHashSet<&'a str>,
    /// Top-level modules that were looked at already, with whether that was a certain import.
    seen: FxHashSet<(&'a str, bool)>,
    findings: Vec<Finding>,
}

pub(super) fn check(sources: &Sources) -> Vec<Finding> {
    let pack = sources.pack;
    let may_install = |survey: &&Survey| {
        survey
            .strings
            .iter()
            .any(|string| string.value.to_str().split(' ').any(|word| word == "pip"))
    };
    let live = || {
        sources
            .surveys
            .iter()
            .filter(|survey| sources.live.contains(&survey.file))
    };
    let adds_nothing = pack
        .metadata
        .declared
        .iter()
        .all(|name| comfyui::owns(name))
        && !pack.metadata.includes_more
        && SCRIPTS
            .iter()
            .all(|script| pack.tree.file(script).is_none())
        && !live().any(|survey| {
            let text = &survey.module.source.text;
            may_install(&survey) || text.contains("sys.path") || text.contains("addsitedir")
        });
    let paths = sources
        .surveys
        .iter()
        .map(|survey| sources.path(survey.file).trim_end_matches(".py"));
    let local = paths.flat_map(|path| path.split('/')).collect();
    let mut imports = Imports {
        sources,
        exports: FxHashMap::default(),
        adds_nothing,
        local,
        seen: FxHashSet::default(),
        findings: Vec::new(),
    };
    let mut wanted: Vec<_> = live()
        .flat_map(|survey| survey.imports.iter().map(move |import| (survey, import)))
        .collect();
    wanted.retain(|(survey, import)| {
        let site = survey.site(import.statement);
        !import.context.dormant
            && !import.context.guarded
            && (imports.is_certain(survey, import)
                || (sources.is_own(site.file)
                    && !sources.discovery.guarded_imports.contains(&site)))
    });
    // Of several imports of one package, the one that is reported should be the surest.
    wanted.sort_by_key(|(survey, import)| {
        (
            !imports.is_certain(survey, import),
            !import.context.at_import(),
        )
    });
    for (survey, import) in wanted {
        match sources.base(survey.file, import) {
            Some(base) => imports.local_import(survey, import, &base),
            None => imports.outside_import(survey, import),
        }
    }
    imports.absent_names();
    imports.findings
}

impl<'a> Imports<'_, 'a> {
    /// Whether the import runs whenever the pack loads, or whenever one of its nodes runs.
    fn is_certain(&self, survey: &Survey, import: &Import) -> bool {
        self.sources.always_runs(survey, import.context)
            || self
                .sources
                .discovery
                .unguarded_imports
                .contains(&survey.site(import.statement))
    }

    fn local_import(&mut self, survey: &Survey<'a>, import: &Import<'a>, base: &str) {
        let (site, certain) = (
            survey.site(import.statement),
            self.is_certain(survey, import),
        );
        let name = format!("{}{}", ".".repeat(import.level), import.module);
        let top = python::top(import.module);
        if import.level == 0
            && !SCRIPTS.contains(&self.sources.path(survey.file))
            && self.sources.is_own(survey.file)
            && self.seen.insert((top, false))
        {
            let message =
                format!("`{top}` is imported as a global name, which another pack may have taken");
            self.findings
                .push(Finding::warning(Rule::GlobalModuleName, site, message));
        }
        if self.sources.discovery.resolved_imports.contains(&site) {
            return;
        }
        // Which of two modules with one name is found depends on the order of `sys.path`.
        let certain = certain && (import.level > 0 || !self.sources.pack.provides(top));
        let member = import.member.filter(|member| *member != "*");
        let holder = match self.sources.module_at(base) {
            Target::Missing if !self.is_absent_by_design(base) => {
                return self
                    .findings
                    .push(self.missing_module(site, &name, base).certain(certain));
            }
            Target::Missing | Target::Opaque => return,
            Target::File(file) => Some(file),
            Target::Namespace => None,
        };
        let Some(member) = member else { return };
        let submodule = tree::join(base, member);
        let is_package =
            holder.is_none_or(|file| tree::file_name(self.sources.path(file)) == "__init__.py");
        if is_package
            && (!matches!(self.sources.module_at(&submodule), Target::Missing)
                || self.is_absent_by_design(&submodule))
        {
            return;
        }
        // `from . import name` in `__init__.py` binds the very name that it asks for.
        let asks_itself = |exports: &Exports| {
            exports
                .names
                .get(member)
                .is_some_and(|binder| std::ptr::eq(*binder, import.statement))
        };
        if !holder.is_some_and(|file| {
            self.defines(file, member, &mut Vec::new()) && !asks_itself(&self.exports[&file])
        }) {
            let finding = Finding::warning(
                Rule::MissingName,
                survey.site(import.alias),
                format!("`{name}` has no `{member}`"),
            )
            .certain(certain);
            let names = holder
                .iter()
                .flat_map(|file| self.exports[file].names.keys().copied());
            let names = names
                .filter(|name| *name != member)
                .chain(self.modules_in(base));
            self.findings
                .push(finding.suggesting(member, names, self.findings.len()));
        }
    }

    /// Names that loading the pack asks of its own modules in vain.
    fn absent_names(&mut self) {
        let sources = self.sources;
        let mut seen = FxHashSet::default();
        let assigned: std::cell::LazyCell<FxHashSet<&str>, _> = std::cell::LazyCell::new(|| {
            let assignments = sources
                .surveys
                .iter()
                .flat_map(|survey| &survey.assignments);
            assignments
                .filter_map(|assignment| Some(assignment.target.as_attribute_expr()?.attr.as_str()))
                .collect()
        });
        for absent in sources
            .discovery
            .absent
            .iter()
            .filter(|absent| seen.insert(absent.site))
        {
            let (path, name) = (sources.path(absent.module), absent.name.as_str());
            let is_defined = self.defines(absent.module, name, &mut Vec::new());
            let exports = &self.exports[&absent.module];
            let is_file = !matches!(
                sources.module_at(&tree::join(tree::parent(path), name)),
                Target::Missing
            );
            if absent.is_circular
                && absent.site.file != absent.module
                && exports.names.contains_key(name)
            {
                let message = format!(
                    "this import is circular: `{path}` is still loading, and has no `{name}` yet"
                );
                let finding = Finding::error(Rule::MissingName, absent.site, message);
                self.findings.push(finding.help(
                    "import it inside the function that uses it, or move it to a third module",
                ));
            } else if !absent.is_circular && !is_defined && !is_file && !assigned.contains(name) {
                let finding = Finding::error(
                    Rule::MissingName,
                    absent.site,
                    format!("`{path}` has no `{name}`"),
                );
                self.findings.push(finding.suggesting(
                    name,
                    exports.names.keys(),
                    self.findings.len(),
                ));
            }
        }
    }

    fn modules_in(&self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let entries = self.sources.pack.tree.entries(folder).unwrap_or_default();
        entries.iter().map(|entry| entry.trim_end_matches(".py"))
    }

    /// Whether an installer or Git is expected to supply the path: it is in a submodule, or ignored.
    fn is_absent_by_design(&self, base: &str) -> bool {
        let sources = self.sources;
        let modules = sources.pack.tree.root.join(".gitmodules");
        let modules = std::fs::read_to_string(modules).unwrap_or_default();
        let mut paths = modules
            .lines()
            .filter_map(|line| line.trim().strip_prefix("path")?.trim().strip_prefix('='));
        let has_script = SCRIPTS
            .iter()
            .any(|script| sources.pack.tree.file(script).is_some());
        paths.any(|path| tree::below(base, path.trim()).is_some())
            || (has_script
                && !base.starts_with("..")
                && sources
                    .ignored
                    .matched_path_or_any_parents(format!("{base}.py"), false)
                    .is_ignore())
    }

    fn missing_module(&self, site: crate::source::Site, name: &str, base: &str) -> Finding {
        let tree = &self.sources.pack.tree;
        if let Some(other) = tree
            .other_case(&format!("{base}.py"))
            .or_else(|| tree.other_case(base))
        {
            let message = format!("there is no module `{name}`: `{other}` differs in letter case");
            return Finding::error(Rule::MissingModule, site, message)
                .help("spell the import as the file is spelt");
        }
        let why = if base.starts_with("..") {
            "it would lie outside the pack".to_owned()
        } else {
            format!("the pack has no `{base}.py`")
        };
        Finding::error(
            Rule::MissingModule,
            site,
            format!("there is no module `{name}`: {why}"),
        )
        .suggesting(
            tree::file_name(base),
            self.modules_in(tree::parent(base)),
            self.findings.len(),
        )
    }

    /// Whether a module may have the name, itself or through `import *`.
    fn defines(&mut self, file: FileId, name: &str, visited: &mut Vec<FileId>) -> bool {
        let exports = self
            .exports
            .entry(file)
            .or_insert_with(|| Exports::of(self.sources.pack.python(file)));
        if exports.open
            || exports.names.contains_key(name)
            || python::MODULE_ATTRIBUTES.contains(&name)
        {
            return true;
        }
        visited.push(file);
        exports.stars.clone().into_iter().any(|star| {
            let base = self.sources.locate(
                file,
                star.level as usize,
                star.module.as_deref().unwrap_or_default(),
            );
            match base.map(|base| self.sources.module_at(&base)) {
                Some(Target::File(origin)) => {
                    !visited.contains(&origin) && self.defines(origin, name, visited)
                }
                _ => true,
            }
        })
    }

    /// `from utils import x` gets ComfyUI's `utils`, whatever the pack has by that name.
    fn shadowed_import(&mut self, survey: &Survey<'a>, import: &Import<'a>) {
        let (sources, module) = (self.sources, import.module.replace('.', "/"));
        let roots = sources.discovery.import_roots.iter().map(String::as_str);
        let own = roots
            .chain(["", tree::parent(sources.path(survey.file))])
            .find_map(|root| match sources.module_at(&tree::join(root, &module)) {
                Target::File(file) if file != survey.file => Some(file),
                _ => None,
            });
        let is_defined = |(file, member)| {
            let binder = Exports::of(sources.pack.python(file)).names.remove(member);
            binder.is_some_and(|binder| binder.is_function_def_stmt() || binder.is_class_def_stmt())
        };
        let top = python::top(import.module);
        if !SCRIPTS.contains(&sources.path(survey.file))
            && !self.seen.contains(&(top, false))
            && own.zip(import.member).is_some_and(is_defined)
        {
            self.seen.insert((top, false));
            let message =
                format!("`{top}` is meant to be the pack's own, but ComfyUI has taken that name");
            self.findings.push(Finding::warning(
                Rule::GlobalModuleName,
                survey.site(import.statement),
                message,
            ));
        }
    }

    fn outside_import(&mut self, survey: &Survey<'a>, import: &Import<'a>) {
        let top = python::top(import.module);
        let certain = self.is_certain(survey, import);
        let site = survey.site(import.statement);
        if comfyui::is_module(top) {
            return self.shadowed_import(survey, import);
        }
        if !self.seen.insert((top, true))
            || top == "custom_nodes"
            || self.sources.discovery.resolved_imports.contains(&site)
        {
            return;
        }
        let pack = self.sources.pack;
        if let Some(minor) =
            python::stdlib::removed_in(top).filter(|minor| *minor <= pack.versions.configured)
            && !pack
                .metadata
                .declared
                .iter()
                .any(|name| requirements::supplies(name, top))
        {
            let message = format!("`{top}` is not part of Python from 3.{minor} on");
            let finding = Finding::warning(Rule::UndeclaredImport, site, message);
            self.findings.push(
                finding
                    .help("use something else, or guard the import with `try`")
                    .certain(certain && self.adds_nothing),
            );
        }
        if pack.provides(top) {
            return;
        }
        let when = if self.sources.runs_at_load(survey, import.context) {
            "at load"
        } else {
            "here"
        };
        let beside = tree::join(tree::parent(self.sources.path(survey.file)), top);
        let is_near = [top, &beside].iter().any(|path| {
            matches!(
                self.sources.module_at(path),
                Target::File(_) | Target::Namespace
            )
        });
        if is_near {
            let message =
                format!("`{top}` is the pack's own, but the pack's folder is not on `sys.path`");
            let finding = Finding::warning(Rule::MissingModule, site, message)
                .help(Rule::GlobalModuleName.remedy());
            self.findings
                .push(finding.certain(certain && self.adds_nothing));
        } else if !self.local.contains(top) {
            let message = format!(
                "`{top}` is imported {when}, but neither this pack nor ComfyUI requires it"
            );
            let help = format!(
                "add `{}` to `requirements.txt`, or guard the import with `try`",
                requirements::distribution_of(top)
            );
            self.findings.push(
                Finding::warning(Rule::UndeclaredImport, site, message)
                    .help(help)
                    .certain(certain && self.adds_nothing),
            );
        }
    }
}
