//! Reading and writing attributes.

use std::rc::Rc;

use super::value::{Binding, Code, Function, Kind, ObjectId, Value};
use super::{Arguments, Machine, Outcome, Raise, files};
use crate::{comfyui, python};

/// What a class inherits from ComfyUI's V3 base class.
const V3_MEMBERS: [&str; 6] = [
    "INPUT_TYPES",
    "RETURN_TYPES",
    "FUNCTION",
    "CATEGORY",
    "GET_SCHEMA",
    "define_schema",
];

/// Whether a value is from outside the pack, and not from where nodes and their bases are.
pub(super) fn is_of_library(value: &Value) -> bool {
    matches!(value, Value::External(name) if !name.ends_with(".ComfyNode")
        && !matches!(python::top(name), "nodes" | "comfy_extras" | "custom_nodes"))
}

/// Whether a base class is known to bring none of a node's members, as a third party's may.
fn is_plain_base(base: &Value) -> bool {
    matches!(base, Value::External(name) if python::stdlib::is_module(name) || comfyui::installs(name) || python::top(name) == "comfy")
}

impl Machine<'_> {
    pub fn attribute(&mut self, owner: &Value, name: &str) -> Outcome {
        match self.find_attribute(owner, name)? {
            Some(value) => Ok(value),
            None => self.fail(Raise::Attribute),
        }
    }

    /// `None` only if the attribute is certainly absent.
    pub(super) fn find_attribute(&mut self, owner: &Value, name: &str) -> Outcome<Option<Value>> {
        let method = || Value::Method(Rc::new(owner.clone()), name.into());
        Ok(Some(match owner {
            Value::Object(object) => return self.object_attribute(*object, name),
            // The rows of `pkgutil.iter_modules` are named tuples.
            Value::List(_) if matches!(name, "name" | "ispkg") => {
                self.get_item(owner, &Value::Int(if name == "name" { 1 } else { 2 }))?
            }
            Value::External(module) => self.external(module, name),

            Value::None
            | Value::Bool(_)
            | Value::Int(_)
            | Value::Float
            | Value::Path(_)
            | Value::Str(_)
            | Value::List(_)
            | Value::Dict(_)
                if name.starts_with(char::is_uppercase) =>
            {
                return Ok(None);
            }
            Value::Path(path) => self.path_attribute(path, name).unwrap_or_else(method),
            Value::Str(_) | Value::List(_) | Value::Dict(_) => method(),
            Value::Unknown(_) => owner.clone(),
            _ => self.unknown(),
        }))
    }

    fn object_attribute(&mut self, object: ObjectId, name: &str) -> Outcome<Option<Value>> {
        let owner = Value::Object(object);
        let names = self.heap.objects[object].names;
        let own = self.heap.dicts[names].get(name).cloned();
        let method = || Value::Method(Rc::new(owner.clone()), name.into());
        if name == "__dict__" {
            return Ok(Some(Value::Dict(names)));
        }
        Ok(match self.heap.objects[object].kind.clone() {
            Kind::Class(_) if name == "__subclasses__" => Some(method()),
            Kind::Class(_)
                if name == "GET_SCHEMA"
                    && (self.is_v3(object)
                        || self.heap.inherited(object, "define_schema").is_some()) =>
            {
                Some(method())
            }
            Kind::Class(_) if name == "__doc__" => Some(self.unknown()),
            Kind::Class(class) => match class.metaclass {
                Some(metaclass)
                    if self.heap.inherited(object, name).is_none()
                        && self.heap.inherited(metaclass, name).is_some() =>
                {
                    let found = self
                        .heap
                        .inherited(metaclass, name)
                        .map(|item| item.value.clone());
                    found.map(|found| match self.heap.kind(&found) {
                        Some((
                            function,
                            Kind::Function(Function {
                                binding: Binding::Instance,
                                ..
                            }),
                        )) => Value::Bound(function, Rc::new(owner)),
                        Some((_, Kind::Function(_))) => self.unknown(),
                        _ => found,
                    })
                }
                _ => self.class_attribute(object, 0, &owner, name)?,
            },
            _ if own.is_some() => own,
            Kind::Module(_) => {
                let open = self.heap.dicts[names].open.is_some()
                    || python::MODULE_ATTRIBUTES.contains(&name) && name != "__path__"
                    || self.heap.dicts[names].get("__getattr__").is_some();
                open.then(|| self.unknown())
            }
            Kind::Instance(class) if name == "__class__" => Some(Value::Object(class)),
            Kind::Instance(class) => {
                let dynamic = self.heap.inherited(class, "__getattr__").is_some()
                    || self.heap.dicts[names].open.is_some();
                self.class_attribute(class, 0, &owner, name)?
                    .or_else(|| dynamic.then(|| self.unknown()))
            }
            Kind::Function(function) => match (name, function.code) {
                ("__name__" | "__qualname__", Code::Def(definition)) => {
                    Some(Value::text(&definition.name))
                }
                ("__func__" | "fget", _) => Some(owner),
                ("setter" | "deleter", _) => Some(method()),
                _ => (function.wrapped || name.starts_with("__") || name == "getter")
                    .then(|| self.unknown()),
            },
            Kind::Record(..) if name == "loader" => Some(owner),
            Kind::Record(..) => Some(method()),
            Kind::Super(class, receiver) => {
                let start = match self.heap.kind(&receiver) {
                    Some((_, Kind::Instance(actual))) => *actual,
                    Some((actual, Kind::Class(_)))
                        if self.heap.lineage(actual).any(|base| base == class) =>
                    {
                        actual
                    }
                    _ => class,
                };
                let skipped = self
                    .heap
                    .lineage(start)
                    .position(|base| base == class)
                    .map_or(1, |at| at + 1);
                let found = self.class_attribute(start, skipped, &receiver, name)?;
                match found.filter(|found| !found.is_opaque()) {
                    None if name == "__new__" => Some(Value::External("object.__new__".into())),
                    None if name == "__call__" => {
                        Some(Value::Method(Rc::new(receiver), name.into()))
                    }
                    None if name.starts_with("__init") => Some(Value::External("print".into())),
                    found => Some(self.or_unknown(found)),
                }
            }
        })
    }

    /// Looks in a class's lineage from position `skipped`, and binds what it finds to `receiver`.
    fn class_attribute(
        &mut self,
        class: ObjectId,
        skipped: usize,
        receiver: &Value,
        name: &str,
    ) -> Outcome<Option<Value>> {
        let found = self
            .heap
            .lineage(class)
            .skip(skipped)
            .find_map(|base| self.heap.names(base).get(name));
        let Some(value) = found.cloned() else {
            if V3_MEMBERS.contains(&name) && self.is_v3(class) {
                return Ok(Some(Value::External(format!("comfy_api.{name}").into())));
            }
            return Ok((!self.is_closed(class) || name.starts_with("__")).then(|| self.unknown()));
        };
        let Some((function, Kind::Function(found))) = self.heap.kind(&value) else {
            return Ok(Some(value));
        };
        let instance_of = match self.heap.kind(receiver) {
            Some((_, Kind::Instance(class))) => Some(*class),
            _ => None,
        };
        let bound = |receiver: Value| Value::Bound(function, Rc::new(receiver));
        Ok(Some(match (found.binding, instance_of) {
            _ if name == "__new__" => value,
            (Binding::Class, Some(class)) => bound(Value::Object(class)),
            (Binding::Class, None) | (Binding::Instance, Some(_)) => bound(receiver.clone()),
            (Binding::Instance, None) if skipped > 0 => bound(receiver.clone()),
            (Binding::Property, Some(_)) => {
                self.call(&bound(receiver.clone()), Arguments::default())?
            }
            _ => value,
        }))
    }

    /// Whether every attribute of the class is known.
    pub fn is_closed(&self, class: ObjectId) -> bool {
        self.heap
            .class(class)
            .is_some_and(|class| class.foreign.is_empty())
            && self
                .heap
                .lineage(class)
                .all(|base| self.heap.names(base).open.is_none())
    }

    pub fn is_v3(&self, class: ObjectId) -> bool {
        let mut foreign = self
            .heap
            .class(class)
            .into_iter()
            .flat_map(|class| &class.foreign);
        foreign.any(|base| matches!(base, Value::External(name) if name.ends_with(".ComfyNode")))
    }

    pub(super) fn has_attribute(&mut self, owner: &Value, name: &str) -> Outcome<Option<bool>> {
        // Packs look through all names of a module for nodes; those of libraries are none.
        let is_no_node = match (owner, self.heap.kind(owner)) {
            (Value::External(_), _) => is_of_library(owner),
            (_, Some((object, Kind::Class(class)))) => {
                let is_open = |base| self.heap.names(base).open.is_some();
                self.heap.inherited(object, name).is_none()
                    && class.metaclass.is_none()
                    && class.foreign.iter().all(is_plain_base)
                    && !self.heap.lineage(object).any(is_open)
            }
            (_, kind) => {
                matches!(kind, Some((_, Kind::Record(kind, _))) if kind.starts_with("logging."))
            }
        };
        if is_no_node
            && (V3_MEMBERS.contains(&name)
                || name.starts_with("NODE_") && name != "NODE_CLASS_MAPPINGS")
        {
            return Ok(Some(false));
        }
        let doubted = match self.heap.kind(owner) {
            Some((object, _)) => self
                .heap
                .inherited(object, name)
                .map(|item| item.doubt.is_some()),
            None => None,
        };
        Ok(match (doubted, self.find_attribute(owner, name)?) {
            (Some(doubted), _) => (!doubted).then_some(true),
            (None, None) => Some(false),
            (None, Some(Value::External(name))) if &*name == "server.PromptServer.instance" => {
                Some(true)
            }
            (None, Some(Value::External(_))) if matches!(owner, Value::Object(_)) => Some(true),
            (None, Some(found)) => (!found.is_opaque()).then_some(true),
        })
    }

    pub(super) fn set_attribute(&mut self, owner: &Value, name: &str, value: Value) {
        if let Value::Object(object) = owner {
            self.set_name(self.heap.objects[*object].names, name, value);
        } else if matches!(value, Value::Dict(_)) {
            self.lose(&value);
        }
    }

    pub(super) fn object_method(
        &mut self,
        object: ObjectId,
        name: &str,
        arguments: &Arguments,
    ) -> Outcome {
        let owner = Value::Object(object);
        match (self.heap.objects[object].kind.clone(), name) {
            (Kind::Class(_), "__subclasses__") => self.subclasses(object),
            (Kind::Class(_), "__call__") => self.instantiate(object, arguments.clone()),
            // A property stands as its getter.
            (Kind::Function(_), _) => Ok(owner),
            (Kind::Class(_), _) => {
                let define = self.attribute(&owner, "define_schema")?;
                self.call(&define, Arguments::default())
            }
            (Kind::Record(..), "exec_module") => {
                if let Some(Value::Object(module)) = arguments.positional.first() {
                    self.execute(*module)?;
                }
                Ok(Value::None)
            }
            (Kind::Record(..), "load_module") => self.load_from_spec(&owner, true),
            (Kind::Record(kind, fields), _) => match (&*kind, fields.first(), name) {
                (super::pattern::COMPILED, Some(pattern), _) => {
                    self.pattern_function(name, &arguments.clone().after(pattern.clone()))
                }
                (super::pattern::MATCH, ..) => Ok(self.group(&fields, name, arguments)),
                (super::functional::PARTIAL, Some(_), "__call__") => {
                    self.call_partial(object, &fields, arguments)
                }
                ("logging.getLogger", ..) => Ok(self.unknown()),
                (files::OPEN_FILE, Some(path), "read") => Ok(self.or_unknown(self.read(path))),
                (files::OPEN_FILE, Some(_), "readlines") => {
                    let lines = self.members(&owner)?;
                    Ok(self.heap.list(lines))
                }
                (files::DIRECTORY_ENTRY, Some(Value::Path(path)), _) => {
                    self.path_method(path, name, arguments)
                }
                _ => self.escape(arguments),
            },
            _ => self.escape(arguments),
        }
    }
}
