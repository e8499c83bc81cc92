//! The names and signatures in the sources of one ComfyUI, read as they are asked for.

use crate::comfyui;
use crate::python::exports::Exports;
use crate::python::{Module, Versions};
use ruff_python_ast::{self as ast, Stmt};
use std::collections::BTreeMap;
use std::path::Path;

/// Re-exports that are followed.
const MAX_HOPS: usize = 8;

/// What a dotted name is in ComfyUI.
#[derive(Clone)]
pub(super) enum Found {
    Function(Signature),
    /// Something else, or something that cannot be told.
    Other,
    Missing {
        owner: String,
        name: String,
        near: Option<String>,
    },
}

#[derive(Clone)]
pub(super) struct Signature {
    pub positional: Vec<String>,
    pub required: usize,
    pub keyword_only: Vec<String>,
    pub takes_more: bool,
    pub takes_keywords: bool,
}

impl Signature {
    pub fn of(parameters: &ast::Parameters) -> Self {
        let positional = || parameters.posonlyargs.iter().chain(&parameters.args);
        Self {
            positional: positional()
                .map(|parameter| parameter.name().to_string())
                .collect(),
            required: positional()
                .filter(|parameter| parameter.default.is_none())
                .count(),
            keyword_only: parameters
                .kwonlyargs
                .iter()
                .map(|parameter| parameter.name().to_string())
                .collect(),
            takes_more: parameters.vararg.is_some(),
            takes_keywords: parameters.kwarg.is_some(),
        }
    }
}

/// The names at the top of one of ComfyUI's modules, or in one of its classes.
#[derive(Default)]
struct Namespace {
    members: BTreeMap<String, Member>,
    open: bool,
}

enum Member {
    Function(Signature),
    Class(Namespace),
    /// Imported, by absolute dotted name.
    Alias(String),
    Other,
}

impl Namespace {
    fn of(exports: &Exports) -> Self {
        let member = |name: &str, statement: &Stmt| match statement {
            Stmt::FunctionDef(function) if function.decorator_list.is_empty() => {
                Member::Function(Signature::of(&function.parameters))
            }
            // Bases and other modules add to a class, so a name that it lacks proves nothing.
            Stmt::ClassDef(class) => Member::Class(Self {
                open: true,
                ..Self::of(&Exports::of_body(&class.body))
            }),
            Stmt::ImportFrom(ast::StmtImportFrom {
                module: Some(module),
                names,
                level: 0,
                ..
            }) if names.iter().any(|alias| &alias.name == name) => {
                Member::Alias(format!("{module}.{name}"))
            }
            _ => Member::Other,
        };
        let members = exports
            .names
            .iter()
            .map(|(name, statement)| ((*name).to_owned(), member(name, statement)));
        Self {
            members: members.collect(),
            open: exports.open || !exports.stars.is_empty(),
        }
    }
}

pub(super) struct ComfyUi<'p> {
    root: &'p Path,
    /// By dotted name; `None` where there is no such module.
    modules: BTreeMap<String, Option<Namespace>>,
}

impl<'p> ComfyUi<'p> {
    pub fn at(root: &'p Path) -> Self {
        Self {
            root,
            modules: BTreeMap::new(),
        }
    }

    fn module(&mut self, dotted: &str) -> Option<&Namespace> {
        let read = || {
            let base = self.root.join(dotted.replace('.', "/"));
            let file = [base.join("__init__.py"), base.with_extension("py")]
                .into_iter()
                .find(|file| file.is_file());
            let versions = Versions {
                configured: 14,
                oldest: 14,
            };
            let parsed =
                file.map(|file| Namespace::of(&Exports::of(&Module::read(&file, versions))));
            parsed.or_else(|| base.is_dir().then(Namespace::default))
        };
        self.modules
            .entry(dotted.to_owned())
            .or_insert_with(read)
            .as_ref()
    }

    pub(super) fn find(&mut self, dotted: &str, hops: usize) -> Found {
        let parts: Vec<&str> = dotted.split('.').collect();
        let depth = (1..=parts.len())
            .take_while(|&depth| self.module(&parts[..depth].join(".")).is_some())
            .count();
        let owner = parts[..depth].join(".");
        let Some(mut namespace) = self.module(&owner).filter(|_| depth > 0) else {
            return Found::Missing {
                owner: "ComfyUI".to_owned(),
                name: parts[0].to_owned(),
                near: None,
            };
        };
        for (position, name) in parts.iter().enumerate().skip(depth) {
            match namespace.members.get(*name) {
                Some(Member::Class(class)) => namespace = class,
                Some(Member::Function(signature)) if position + 1 == parts.len() => {
                    return Found::Function(signature.clone());
                }
                Some(Member::Alias(target)) if hops < MAX_HOPS && comfyui::is_module(target) => {
                    let target = [&[target.as_str()], &parts[position + 1..]]
                        .concat()
                        .join(".");
                    return self.find(&target, hops + 1);
                }
                None if !namespace.open && !name.starts_with("__") => {
                    let near =
                        jigworks_harness::text::closest(name, namespace.members.keys()).cloned();
                    return Found::Missing {
                        owner,
                        name: (*name).to_owned(),
                        near,
                    };
                }
                _ => break,
            }
        }
        Found::Other
    }
}
