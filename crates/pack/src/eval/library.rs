//! The parts of the standard library, ComfyUI and comfy-env that packs use to register nodes.

use super::value::{Kind, Shape, Value};
use super::{Arguments, COMFYUI, Machine, Outcome, World};

impl Machine<'_> {
    /// An attribute of something outside the pack.
    pub(super) fn external(&mut self, owner: &str, name: &str) -> Value {
        match (owner, name) {
            ("sys", "path") => Value::List(self.sys_path),
            ("sys", "modules") => Value::Dict(self.sys_modules),
            ("os", "environ") => {
                self.trace.assumed = true;
                Value::Dict(self.environment)
            }
            ("sys", "version_info") => {
                let minor = Value::Int(self.pack.versions.configured.into());
                self.sequence(Shape::Tuple, [Value::Int(3), minor, self.unknown()])
            }
            ("os" | "os.path", "sep") => Value::text("/"),
            ("os" | "os.path", "pardir") => Value::text(".."),
            ("typing" | "typing_extensions", "TYPE_CHECKING") => Value::Bool(false),
            ("nodes", "NODE_CLASS_MAPPINGS") => Value::Dict(self.core_nodes),
            ("nodes", "EXTENSION_WEB_DIRS") => Value::Dict(self.web_folders),
            ("folder_paths", "base_path") => Value::text(COMFYUI),
            ("folder_paths" | "nodes", "__file__") => Value::text(format!("{COMFYUI}/{owner}.py")),
            (_, "__module__") => Value::text(
                owner
                    .rsplit_once('.')
                    .map_or("builtins", |(module, _)| module),
            ),
            ("builtins", _) => Value::External(name.into()),
            // A loop that keeps taking attributes must not build a name without end.
            _ if owner.len() > 200 => self.unknown(),
            _ => Value::External(format!("{owner}.{name}").into()),
        }
    }

    pub(super) fn record(&mut self, kind: &str, arguments: &Arguments) -> Value {
        let names = self.heap.dict();
        for (name, value) in &arguments.keywords {
            self.set_name(names, name, value.clone());
        }
        self.heap.dicts[names].open = arguments.open.then(|| self.doubt_about(&self.unknown()));
        let kind = Kind::Record(kind.into(), arguments.positional.as_slice().into());
        Value::Object(self.heap.object(kind, names, self.here))
    }

    pub(super) fn call_external(&mut self, name: &str, arguments: &Arguments) -> Outcome {
        let Some((module, function)) = name.rsplit_once('.') else {
            return self.builtin(name, arguments);
        };
        let first = arguments.positional.first();
        match (module, function, first) {
            ("os.path", ..) => Ok(self.os_path(function, arguments)),
            ("pathlib", "Path" | "PurePath" | "PosixPath", _) | ("os" | "glob" | "pkgutil", ..)
                if function != "getenv" =>
            {
                self.file_function(function, arguments)
            }
            ("os", "getenv", _) => {
                self.trace.assumed = true;
                self.dict_method(self.environment, "get", arguments)
            }
            ("importlib", "import_module", _) => {
                let name = self.or_unknown(arguments.get(0, "name").cloned());
                self.import_module(&name, arguments.get(1, "package"))
            }
            ("importlib", "reload", Some(module)) => Ok(module.clone()),
            ("site", "addsitedir", Some(folder)) => {
                self.push(self.sys_path, self.item(folder.clone()));
                Ok(Value::None)
            }
            ("importlib.util", "spec_from_file_location", _)
            | ("importlib.machinery", "SourceFileLoader", _) => {
                let fields = [arguments.get(0, "name"), arguments.get(1, "location")]
                    .map(|field| self.or_unknown(field.cloned()));
                let spec = self.record(function, &Arguments::of(fields.clone()));
                self.set_attribute(&spec, "name", fields[0].clone());
                Ok(spec)
            }
            ("importlib.util", "module_from_spec", Some(spec)) => self.load_from_spec(spec, false),
            ("importlib.util", "find_spec", Some(Value::Str(module))) => {
                Ok(if self.lacks_package(module) {
                    Value::None
                } else {
                    self.record(function, &Arguments::default())
                })
            }
            ("re", ..) => self.pattern_function(function, arguments),
            ("inspect", _, Some(value)) => self.inspect(function, value, arguments),
            ("json", "load" | "loads", Some(source)) => self.json(source),
            ("json", "dump", Some(value))
            | ("shutil", "copy" | "copy2" | "copyfile", Some(value)) => {
                self.store(value, arguments.positional.get(1), module == "json")
            }
            ("fnmatch", "fnmatch" | "fnmatchcase" | "filter", Some(subject)) => {
                self.name_match(subject, arguments.positional.get(1))
            }
            (
                "copy" | "collections" | "dict" | "functools" | "itertools" | "itertools.chain",
                ..,
            ) => self.container_function(module, function, arguments),
            ("typing", "cast", _) => Ok(self.or_unknown(arguments.positional.get(1).cloned())),
            ("configparser", "ConfigParser", _) => Ok(Value::Dict(self.heap.dict())),
            ("object" | "type", "__new__", _) => self.allocate(arguments),
            ("comfy_env", "register_nodes", _) => self.register_nodes(arguments),
            ("folder_paths", "get_folder_paths", Some(Value::Str(kind)))
                if &**kind == "custom_nodes" =>
            {
                Ok(self.sequence(
                    Shape::List,
                    [Value::text(format!("{COMFYUI}/custom_nodes"))],
                ))
            }
            _ if module.starts_with("comfy_api")
                || matches!(
                    name,
                    "types.SimpleNamespace" | "logging.getLogger" | super::class::FIELD
                ) =>
            {
                Ok(self.record(name, arguments))
            }
            // These only read what they are given.
            ("logging" | "warnings" | "traceback" | "pprint" | "comfy_dynamic_widgets", ..)
            | ("json", "dumps", _) => Ok(self.unknown()),
            _ => self.escape(arguments),
        }
    }

    fn inspect(&mut self, function: &str, value: &Value, arguments: &Arguments) -> Outcome {
        let kind = match (function, value) {
            ("getmembers", Value::Object(object)) => {
                let pairs = self.pairs(self.heap.objects[*object].names);
                let Some(test) = arguments.get(1, "predicate") else {
                    return Ok(pairs);
                };
                let mut members = self.members(&pairs)?;
                for mut member in std::mem::take(&mut members.items) {
                    let value = self.get_item(&member.value, &Value::Int(1))?;
                    let verdict = self.call(test, Arguments::of([value]))?;
                    let verdict = self.heap.truth(&verdict);
                    member.doubt = member
                        .doubt
                        .or(verdict.is_none().then(|| self.doubt_about(&self.unknown())));
                    members
                        .items
                        .extend((verdict != Some(false)).then_some(member));
                }
                return Ok(self.heap.list(members));
            }
            ("isabstract", Value::Object(class)) => {
                return Ok(Value::Bool(self.is_abstract(*class)));
            }
            ("isclass", _) => "type",
            ("ismodule", _) => "module",
            ("isfunction", _) => "function",
            _ => return Ok(self.unknown()),
        };
        Ok(self.answer(self.is_instance(value, &Value::External(kind.into()))))
    }

    fn json(&mut self, source: &Value) -> Outcome {
        if let Some(value @ (Value::Dict(_) | Value::List(_))) = self.stored(source).cloned() {
            return self.deep_copy(&value);
        }
        let text = match source {
            Value::Object(file) => self.object_method(*file, "read", &Arguments::default())?,
            _ => source.clone(),
        };
        match text
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok())
        {
            Some(json) => Ok(self.json_value(json)),
            None => Ok(self.unknown()),
        }
    }

    fn json_value(&mut self, json: serde_json::Value) -> Value {
        self.spent += 1;
        match json {
            serde_json::Value::Null => Value::None,
            serde_json::Value::Bool(truth) => Value::Bool(truth),
            serde_json::Value::Number(number) => self.or_unknown(number.as_i64().map(Value::Int)),
            serde_json::Value::String(text) => Value::text(text),
            serde_json::Value::Array(values) => {
                let values: Vec<_> = values
                    .into_iter()
                    .map(|value| self.json_value(value))
                    .collect();
                self.sequence(Shape::List, values)
            }
            serde_json::Value::Object(members) => {
                let dict = self.heap.dict();
                for (name, value) in members {
                    let value = self.json_value(value);
                    self.set_name(dict, &name, value);
                }
                Value::Dict(dict)
            }
        }
    }

    /// comfy-env takes the tables of `nodes/`, or if that has none, of each package directly in it.
    fn register_nodes(&mut self, arguments: &Arguments) -> Outcome {
        let Some(name) = arguments
            .get(0, "nodes_package")
            .map_or(Some("nodes"), Value::as_str)
        else {
            return Ok(self.unknown());
        };
        let tables = [self.heap.dict(), self.heap.dict()];
        // It imports them in environments of their own, which supply what `comfy-env.toml` lists.
        let world = std::mem::replace(&mut self.world, World::Fresh);
        let package = self.relative(1, Some(name));
        let mut sources: Vec<Value> = package.iter().cloned().collect();
        if let Ok(Value::Object(package)) = package
            && self
                .heap
                .names(package)
                .get("NODE_CLASS_MAPPINGS")
                .is_none_or(|table| self.heap.truth(table) == Some(false))
        {
            for child in self
                .packages_in(package)
                .into_iter()
                .filter(|child| !child.starts_with('_'))
            {
                sources.extend(self.relative(1, Some(&format!("{name}.{child}"))));
            }
        }
        self.world = world;
        for source in sources {
            for (table, name) in tables
                .into_iter()
                .zip(["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS"])
            {
                if let Some(more) = self.find_attribute(&source, name)? {
                    self.update(table, &more)?;
                }
            }
        }
        Ok(self.sequence(Shape::Tuple, tables.map(Value::Dict)))
    }
}
