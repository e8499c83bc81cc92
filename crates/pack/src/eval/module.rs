//! Finding, loading and running modules.

use std::rc::Rc;

use ruff_python_ast as ast;

use super::value::{Doubt, Item, Kind, Module, ObjectId, Scope, Shape, Value};
use super::{Absent, Arguments, Frame, Machine, Outcome, RAISES, Raise, STATEMENT_FUEL};
use crate::source::Site;
use crate::tree::{self, FileId, normalize};
use crate::{comfyui, python};

impl<'a> Machine<'a> {
    /// Imports the pack as ComfyUI does, which names the module after its path.
    pub fn load(&mut self, entry: FileId) -> ObjectId {
        let root = self.root.clone();
        let module = self.new_module(&root.replace('.', "_x_"), Some(entry), &root, true);
        // With no handler around it, a module reports no exception.
        let _ = self.execute(module);
        module
    }

    /// What `getattr` gives for a loaded module, if it may give anything.
    pub fn export(&mut self, module: ObjectId, name: &str) -> Option<Item> {
        let names = self.heap.names(module);
        if let Some(item) = names.item(name) {
            return Some(item.clone());
        }
        let fallback = names.item("__getattr__")?.clone();
        self.fuel = STATEMENT_FUEL;
        let value = self
            .call(&fallback.value, Arguments::of([Value::text(name)]))
            .ok()?;
        Some(Item { value, ..fallback })
    }

    /// Why a loaded module may have names that are not known.
    pub fn more_names(&self, module: ObjectId) -> Option<Doubt> {
        let origin = self
            .starred
            .get(&module)
            .filter(|origin| !python::stdlib::is_module(origin) && !comfyui::is_module(origin));
        let why = "`import *` takes names from outside the pack";
        self.heap.names(module).open.or(origin.map(|_| Doubt {
            site: self.heap.objects[module].site,
            why,
        }))
    }

    /// The folders of the pack that were put on `sys.path`.
    pub fn import_roots(&self) -> Vec<String> {
        let entries = self.heap.lists[self.sys_path].items.iter();
        let mut roots = self.trace.import_roots.clone();
        roots.extend(entries.filter_map(|entry| self.inside(entry.value.as_path()?)));
        let mut seen = rustc_hash::FxHashSet::default();
        roots.retain(|root| seen.insert(root.clone()));
        roots
    }

    /// `sys.path = folders`. None is taken off, since imports inside functions come at any time.
    pub(super) fn add_import_roots(&mut self, folders: &Value) -> Outcome<()> {
        for folder in self.members(folders)?.items {
            if self.contains(&Value::List(self.sys_path), &folder.value)? != Some(true) {
                self.push(self.sys_path, folder);
            }
        }
        Ok(())
    }

    fn new_module(
        &mut self,
        name: &str,
        file: Option<FileId>,
        folder: &str,
        is_package: bool,
    ) -> ObjectId {
        let location = file.map(|file| format!("{}/{}", self.root, self.pack.tree.path(file)));
        let key: Rc<str> = location.as_deref().unwrap_or(folder).into();
        let object = self.modules.get(&key).copied().unwrap_or_else(|| {
            let names = self.heap.dict();
            let module = Module {
                name: name.into(),
                file,
                folder: folder.into(),
                is_package,
            };
            let package = if is_package {
                name
            } else {
                name.rsplit_once('.').map_or("", |(package, _)| package)
            };
            self.set_name(names, "__name__", Value::text(name));
            self.set_name(names, "__package__", Value::text(package));
            self.set_name(names, "__file__", location.map_or(Value::None, Value::text));
            if is_package {
                let path = self.sequence(Shape::List, [Value::text(folder)]);
                self.set_name(names, "__path__", path);
            }
            self.heap
                .object(Kind::Module(Rc::new(module)), names, self.here)
        });
        self.modules.insert(key, object);
        self.set_name(self.sys_modules, name, Value::Object(object));
        object
    }

    fn module(&self, object: ObjectId) -> Option<Rc<Module>> {
        match &self.heap.objects[object].kind {
            Kind::Module(module) => Some(module.clone()),
            _ => None,
        }
    }

    /// Runs a module's statements, once.
    pub(super) fn execute(&mut self, module: ObjectId) -> Outcome<()> {
        let Some(file) = self.module(module).and_then(|module| module.file) else {
            return Ok(());
        };
        if !self.started.insert(module) {
            return Ok(());
        }
        self.trace.loaded.insert(file);
        let parsed = self.pack.python(file);
        let names = self.heap.objects[module].names;
        if let Some(problem) = parsed.damage() {
            let doubt = Doubt {
                site: Site {
                    file,
                    offset: problem.offset,
                },
                why: "this file cannot be parsed",
            };
            self.heap.dicts[names].open = Some(doubt);
            self.trace.gaps.push(doubt);
        }
        self.heap.scopes.push(Scope {
            names,
            parent: None,
            module,
            file,
            is_class: false,
        });
        let frame = Frame::new(self.heap.scopes.len() - 1);
        let importer = (
            std::mem::replace(&mut self.frame, frame),
            self.here,
            self.fuel,
        );
        self.here = Site { file, offset: 0 };
        self.depth += 4;
        self.loading.push((module, self.handlers));
        let end = parsed
            .body
            .iter()
            .try_for_each(|statement| self.top_level(statement));
        self.loading.pop();
        self.depth -= 4;
        (self.frame, self.here, self.fuel) = importer;
        if end.is_err() {
            self.started.remove(&module);
        }
        end
    }

    fn top_level(&mut self, statement: &'a ast::Stmt) -> Outcome<()> {
        self.fuel = STATEMENT_FUEL;
        let (outer, site) = (self.pending.len(), self.site(statement));
        let end = self.statement(statement);
        self.settle(outer, |_| true);
        let why = match end {
            Ok(_) => return Ok(()),
            Err(raise @ (Raise::Import | Raise::Explicit)) if self.handlers > 0 => {
                return Err(raise);
            }
            Err(Raise::Exhausted) => "this takes too many steps to follow",
            Err(_) => RAISES,
        };
        self.trace.gaps.push(Doubt { site, why });
        Ok(())
    }

    /// Loads the module `leaf` of one of these folders under the dotted `name`; `None` if there is
    /// none. As in Python, folders with no `__init__.py` come last, and make one package together.
    fn load_in(&mut self, folders: &[Value], leaf: &str, name: &str) -> Outcome<Option<Value>> {
        self.spend(folders.len())?;
        let (mut portions, mut may_come) = (Vec::new(), false);
        for folder in folders.iter().filter_map(Value::as_path) {
            let base = normalize(&format!("{folder}/{leaf}"));
            let module = if let Some(file) = self.file_at(&format!("{base}/__init__.py")) {
                self.new_module(name, Some(file), &base, true)
            } else if let Some(file) = self.file_at(&format!("{base}.py")) {
                self.new_module(name, Some(file), folder, false)
            } else {
                may_come |= self.may_hold(folder, leaf);
                if self.entries_at(&base).is_some() || tree::parent(&self.root) == base {
                    portions.push(Value::text(base));
                }
                continue;
            };
            self.execute(module)?;
            return Ok(Some(Value::Object(module)));
        }
        let Some(first) = portions.first().and_then(Value::as_str) else {
            return Ok(may_come.then(|| self.unknown()));
        };
        let package = Value::Object(self.new_module(name, None, first, true));
        let path = self.sequence(Shape::List, portions);
        self.set_attribute(&package, "__path__", path);
        Ok(Some(package))
    }

    /// Whether a folder may have a module of which the pack has no source.
    fn may_hold(&self, folder: &str, leaf: &str) -> bool {
        let is_made = |path: String| {
            self.inside(&path)
                .is_some_and(|path| self.is_touched(&path))
        };
        self.entries_at(folder)
            .is_none_or(|entries| python::is_compiled(entries, leaf))
            || [".py", ""]
                .iter()
                .any(|end| is_made(format!("{folder}/{leaf}{end}")))
    }

    pub(super) fn submodule(&mut self, parent: &Value, leaf: &str) -> Outcome<Option<Value>> {
        let package = match parent {
            Value::External(name) => return Ok(Some(self.external(name, leaf))),
            Value::Object(object) => self.module(*object).filter(|module| module.is_package),
            _ => return Ok(Some(parent.clone())),
        };
        let Some(package) = package else {
            return Ok(None);
        };
        let name = format!("{}.{leaf}", package.name);
        match self.heap.dicts[self.sys_modules].get(&name) {
            Some(Value::Object(module)) if !self.started.contains(module) => {}
            Some(known) => return Ok(Some(known.clone())),
            None => {}
        }
        let path = self.attribute(parent, "__path__")?;
        let path = self.members(&path)?;
        let folders: Vec<_> = path.items.into_iter().map(|item| item.value).collect();
        let child = self.load_in(&folders, leaf, &name)?;
        let child = child.or(path.open.map(|doubt| Value::Unknown(doubt.site)));
        if let Some(child) = &child {
            self.set_attribute(parent, leaf, child.clone());
        }
        Ok(child)
    }

    pub(super) fn missing(&mut self) -> Outcome {
        self.trace.resolved.remove(&self.here);
        if self.is_exposed() {
            self.trace.gaps.push(self.doubt("this import fails"));
        }
        self.fail(Raise::Import)
    }

    pub(super) fn note_absent(&mut self, owner: &Value, name: &ast::Identifier, is_circular: bool) {
        if let Some((_, Kind::Module(module))) = self.heap.kind(owner)
            && let Some(module) = module.file.filter(|_| self.is_exposed())
        {
            self.trace.absent.push(Absent {
                site: self.site(name),
                module,
                name: name.to_string(),
                is_circular,
            });
        }
    }

    fn descend<'n>(&mut self, mut module: Value, path: impl Iterator<Item = &'n str>) -> Outcome {
        for leaf in path {
            module = match self.submodule(&module, leaf)? {
                Some(child) => child,
                None => return self.missing(),
            };
        }
        Ok(module)
    }

    pub(super) fn top_module(&mut self, name: &str) -> Outcome {
        if let Some(module) = self.heap.dicts[self.sys_modules].get(name) {
            return Ok(module.clone());
        }
        if !python::stdlib::is_module(name) && !comfyui::is_module(name) {
            let roots = self.members(&Value::List(self.sys_path))?.items;
            let roots: Vec<_> = roots.into_iter().map(|root| root.value).collect();
            if let Some(Value::Object(object)) = self.load_in(&roots, name, name)?
                && let Some(module) = self.module(object)
            {
                // An installed package wins over a folder with no `__init__.py`.
                if module.file.is_some() || !self.pack.provides(name) {
                    let root = if module.is_package {
                        tree::parent(&module.folder)
                    } else {
                        &module.folder
                    };
                    self.trace.import_roots.extend(self.inside(root));
                    return Ok(Value::Object(object));
                }
                self.write(self.sys_modules, name.into(), None);
            }
            if self.handlers > 0 && self.lacks_package(name) {
                return Err(Raise::Import);
            }
        }
        self.trace.resolved.remove(&self.here);
        Ok(Value::External(name.into()))
    }

    pub(super) fn absolute(&mut self, name: &str) -> Outcome {
        let why = || format!("it needs a ComfyUI that has `{name}`");
        if self.handlers > 0 && comfyui::lacks_module(name) && self.may_fail(self.here, why) {
            return Err(Raise::Import);
        }
        let mut path = name.split('.');
        let top = self.top_module(path.next().unwrap_or_default())?;
        self.descend(top, path)
    }

    pub(super) fn relative(&mut self, level: usize, name: Option<&str>) -> Outcome {
        self.relative_to(self.heap.scopes[self.frame.scope].module, level, name)
    }

    pub(super) fn relative_to(
        &mut self,
        module: ObjectId,
        level: usize,
        name: Option<&str>,
    ) -> Outcome {
        let Some(module) = self.module(module) else {
            return Ok(self.unknown());
        };
        let folder = normalize(&format!("{}{}", module.folder, "/..".repeat(level - 1)));
        if self.inside(&folder).is_none() {
            return self.missing();
        }
        let dropped = level - usize::from(module.is_package);
        let package = module
            .name
            .rsplitn(dropped + 1, '.')
            .last()
            .unwrap_or_default();
        let initializer = self.file_at(&format!("{folder}/__init__.py"));
        let known = self.modules.get(&*if initializer.is_some() {
            format!("{folder}/__init__.py")
        } else {
            folder.clone()
        });
        let package = match known {
            Some(package) => *package,
            None => self.new_module(package, initializer, &folder, true),
        };
        self.execute(package)?;
        self.descend(
            Value::Object(package),
            name.into_iter().flat_map(|name| name.split('.')),
        )
    }

    pub(super) fn load_from_spec(&mut self, spec: &Value, run: bool) -> Outcome {
        let Some((_, Kind::Record(_, fields))) = self.heap.kind(spec) else {
            return Ok(self.unknown());
        };
        let [name, location] = &*fields.clone() else {
            return Ok(self.unknown());
        };
        if location.is_opaque() {
            self.trace.blind_import.get_or_insert(self.here);
        }
        let file = location.as_path().and_then(|path| self.file_at(path));
        let Some(file) = file.filter(|file| tree::extension(self.pack.tree.path(*file)) == "py")
        else {
            return Ok(self.unknown());
        };
        let path = format!("{}/{}", self.root, self.pack.tree.path(file));
        let is_package = tree::file_name(&path) == "__init__.py";
        let module = self.new_module(
            name.as_str().unwrap_or(&path),
            Some(file),
            tree::parent(&path),
            is_package,
        );
        if run {
            self.execute(module)?;
        }
        Ok(Value::Object(module))
    }

    /// The names of the packages directly inside one.
    pub(super) fn packages_in(&self, package: ObjectId) -> Vec<&'a str> {
        let Some(package) = self.module(package) else {
            return Vec::new();
        };
        let entries = self
            .entries_at(&package.folder)
            .unwrap_or_default()
            .iter()
            .map(String::as_str);
        entries
            .filter(|name| {
                self.file_at(&format!("{}/{name}/__init__.py", package.folder))
                    .is_some()
            })
            .collect()
    }
}
