//! Import statements, and the names that they bind.

use ruff_python_ast as ast;

use super::statement::Flow;
use super::value::Value;
use super::{Machine, Outcome};
use crate::python;

impl Machine<'_> {
    fn note_import(&mut self) {
        self.trace.resolved.insert(self.here);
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
            if let (None, Value::Object(source)) = (&value, &module) {
                value = self
                    .starred
                    .get(source)
                    .cloned()
                    .map(|origin| self.external(&origin, &alias.name));
                let is_loading = self.loading.iter().any(|(module, _)| module == source);
                if value.is_none() && is_loading && import.level > 0 {
                    self.note_absent(&module, &alias.name, true);
                }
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
            self.trace.blind_import.get_or_insert(self.here);
            return Ok(Value::Unknown(self.doubt_about(name).site));
        };
        let rest = name.trim_start_matches('.');
        if rest.len() == name.len() {
            return self.absolute(name);
        }
        if let Some(Value::Object(package)) = package
            .and_then(Value::as_str)
            .map(|package| self.absolute(package))
            .transpose()?
        {
            self.relative_to(
                package,
                name.len() - rest.len(),
                Some(rest).filter(|rest| !rest.is_empty()),
            )
        } else {
            self.trace.blind_import.get_or_insert(self.here);
            Ok(self.unknown())
        }
    }
}
