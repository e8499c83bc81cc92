//! Finding, loading and running modules.

use std::rc::Rc;

use ruff_python_ast as ast;

use super::statement::Flow;
use super::value::{Doubt, Item, Kind, Module, ObjectId, Scope, Shape, Value};
use super::{Arguments, Frame, Machine, Outcome, Raise, STATEMENT_FUEL};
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
        let end = parsed
            .body
            .iter()
            .try_for_each(|statement| self.top_level(statement));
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
            Err(_) => "this seems to raise an exception",
        };
        self.trace.gaps.push(Doubt { site, why });
        Ok(())
    }

    /// Loads the module `leaf` of a folder under the dotted `name`; `None` if there is none.
    fn load_in(&mut self, folder: &str, leaf: &str, name: &str) -> Outcome<Option<Value>> {
        let base = normalize(&format!("{folder}/{leaf}"));
        let module = if let Some(file) = self.file_at(&format!("{base}/__init__.py")) {
            self.new_module(name, Some(file), &base, true)
        } else if let Some(file) = self.file_at(&format!("{base}.py")) {
            self.new_module(name, Some(file), folder, false)
        } else if self.entries_at(&base).is_some() || tree::parent(&self.root) == base {
            self.new_module(name, None, &base, true)
        } else {
            let compiled = self
                .entries_at(folder)
                .is_none_or(|entries| python::is_compiled(entries, leaf));
            return Ok(compiled.then(|| self.unknown()));
        };
        self.execute(module)?;
        Ok(Some(Value::Object(module)))
    }

    fn submodule(&mut self, parent: &Value, leaf: &str) -> Outcome<Option<Value>> {
        let package = match parent {
            Value::External(name) => return Ok(Some(self.external(name, leaf))),
            Value::Object(object) => self.module(*object).filter(|module| module.is_package),
            _ => return Ok(Some(parent.clone())),
        };
        let Some(package) = package else {
            return Ok(None);
        };
        let name = format!("{}.{leaf}", package.name);
        if let Some(known @ Value::Object(module)) = self.heap.dicts[self.sys_modules].get(&name)
            && self.started.contains(module)
        {
            return Ok(Some(known.clone()));
        }
        let child = self.load_in(&package.folder, leaf, &name)?;
        if let Some(child) = &child {
            self.set_attribute(parent, leaf, child.clone());
        }
        Ok(child)
    }

    fn missing(&mut self) -> Outcome {
        if self.handlers == 0 && self.is_certain() {
            self.trace.gaps.push(self.doubt("this import fails"));
        }
        self.fail(Raise::Import)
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

    fn top_module(&mut self, name: &str) -> Outcome {
        if let Some(module) = self.heap.dicts[self.sys_modules].get(name) {
            return Ok(module.clone());
        }
        if !python::stdlib::is_module(name) && !comfyui::is_module(name) {
            for entry in self.heap.lists[self.sys_path].items.clone() {
                let Some(folder) = entry.value.as_path() else {
                    continue;
                };
                if let Some(module @ Value::Object(_)) = self.load_in(folder, name, name)? {
                    self.trace.import_roots.extend(self.inside(folder));
                    return Ok(module);
                }
            }
            if self.handlers > 0 && self.lacks_package(name) {
                return Err(Raise::Import);
            }
        }
        Ok(Value::External(name.into()))
    }

    fn absolute(&mut self, name: &str) -> Outcome {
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

    fn relative_to(&mut self, module: ObjectId, level: usize, name: Option<&str>) -> Outcome {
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

    fn note_import(&mut self) {
        if self.handlers > 0 {
            self.trace.guarded.insert(self.here);
        } else if self.is_certain() {
            self.trace.unguarded.insert(self.here);
        }
    }

    pub(super) fn import(&mut self, import: &ast::StmtImport) -> Outcome<()> {
        self.note_import();
        for alias in &import.names {
            let module = self.absolute(&alias.name)?;
            if let Some(name) = &alias.asname {
                self.bind(name, module);
            } else {
                let name = alias.name.split('.').next().unwrap_or_default();
                let top = self.top_module(name)?;
                self.bind(name, top);
            }
        }
        Ok(())
    }

    pub(super) fn import_from(&mut self, import: &ast::StmtImportFrom) -> Outcome<()> {
        self.note_import();
        let module = match (import.level as usize, import.module.as_deref()) {
            (0, name) => self.absolute(name.unwrap_or_default())?,
            (level, name) => self.relative(level, name)?,
        };
        for alias in &import.names {
            if &alias.name == "*" {
                self.import_all(&module)?;
                continue;
            }
            let own = self
                .heap
                .kind(&module)
                .and_then(|(object, _)| self.heap.names(object).item(&alias.name));
            let doubt = own.and_then(|item| item.doubt);
            let mut value = own.map(|item| item.value.clone());
            if value.is_none() {
                value = self.submodule(&module, &alias.name)?;
            }
            if value.is_none() {
                value = self.find_attribute(&module, &alias.name)?;
            }
            let value = value.map_or_else(|| self.missing(), Ok)?;
            self.maybe(doubt, |machine| {
                machine.bind(alias.asname.as_ref().unwrap_or(&alias.name), value);
                Ok(Flow::Next)
            })?;
        }
        Ok(())
    }

    fn import_all(&mut self, module: &Value) -> Outcome<()> {
        let scope = self.heap.scopes[self.frame.scope];
        let source = match module {
            Value::Object(source) => *source,
            Value::External(name) => {
                // The standard library defines nothing that matters here, so another origin wins.
                if !python::stdlib::is_module(name) || !self.starred.contains_key(&scope.module) {
                    self.starred.insert(scope.module, name.clone());
                }
                return Ok(());
            }
            _ => {
                self.heap.dicts[scope.names].open = Some(self.doubt_about(module));
                return Ok(());
            }
        };
        let names = self.heap.names(source).clone();
        self.spend(names.entries.len() / 8)?;
        if let Some(listed) = names
            .get("__all__")
            .map(|all| self.exact_members(all))
            .transpose()?
            .flatten()
        {
            for name in listed.iter().filter_map(Value::as_str) {
                let value = match names.get(name) {
                    Some(value) => Some(value.clone()),
                    None => self.submodule(module, name)?,
                };
                self.bind(name, self.or_unknown(value));
            }
            return Ok(());
        }
        for (name, entry) in names
            .entries
            .into_iter()
            .filter(|(name, _)| !name.starts_with('_'))
        {
            self.write(scope.names, name, Some(entry));
        }
        let own = &mut self.heap.dicts[scope.names];
        own.open = own.open.or(names.open);
        if let Some(origin) = self.starred.get(&source).cloned() {
            self.starred.entry(scope.module).or_insert(origin);
        }
        Ok(())
    }

    /// `importlib.import_module`.
    pub(super) fn import_module(&mut self, name: &Value, package: Option<&Value>) -> Outcome {
        let Some(name) = name.as_str() else {
            return Ok(Value::Unknown(self.doubt_about(name).site));
        };
        let rest = name.trim_start_matches('.');
        if rest.len() == name.len() {
            return self.absolute(name);
        }
        match package
            .and_then(Value::as_str)
            .map(|package| self.absolute(package))
            .transpose()?
        {
            Some(Value::Object(package)) => self.relative_to(
                package,
                name.len() - rest.len(),
                Some(rest).filter(|rest| !rest.is_empty()),
            ),
            _ => Ok(self.unknown()),
        }
    }

    pub(super) fn load_from_spec(&mut self, spec: &Value, run: bool) -> Outcome {
        let Some((_, Kind::Record(_, fields))) = self.heap.kind(spec) else {
            return Ok(self.unknown());
        };
        let [name, location] = &*fields.clone() else {
            return Ok(self.unknown());
        };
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
