//! Classes and instances.

use std::rc::Rc;

use ruff_python_ast as ast;

use super::attribute::is_of_library;
use super::value::{Class, DictId, Kind, ObjectId, Scope, Shape, Value};
use super::{Arguments, Frame, Machine, Outcome};

pub(super) const FIELD: &str = "dataclasses.field";

impl<'a> Machine<'a> {
    pub(super) fn define_class(&mut self, definition: &'a ast::StmtClassDef) -> Outcome<()> {
        let header = definition
            .arguments
            .as_deref()
            .map(|arguments| self.arguments(arguments));
        let mut header = header.transpose()?.unwrap_or_default();
        let names = self.heap.dict();
        let scope = self.heap.scopes[self.frame.scope];
        self.heap.scopes.push(Scope {
            names,
            parent: Some(self.closure()),
            is_class: true,
            ..scope
        });
        let outer = std::mem::replace(&mut self.frame, Frame::new(self.heap.scopes.len() - 1));
        let end = self.block(&definition.body);
        self.frame = outer;
        end?;
        self.here = self.site(&definition.name);

        let bases = std::mem::take(&mut header.positional);
        let inherited = bases
            .iter()
            .find_map(|base| self.heap.class(self.heap.as_class(base)?)?.metaclass);
        let metaclass = header
            .keyword("metaclass")
            .and_then(|given| self.heap.as_class(given))
            .or(inherited);
        header.keywords.retain(|(name, _)| &**name != "metaclass");
        let name = Value::text(&definition.name);
        let class = if let Some(metaclass) = metaclass {
            header.positional = vec![name, self.sequence(Shape::Tuple, bases), Value::Dict(names)];
            self.instantiate(metaclass, header)?
        } else {
            let class = self.make_class(name, &bases, names, None);
            self.make_members(class);
            self.announce(class, header)?;
            Value::Object(class)
        };
        if let Value::Object(object) = class
            && let Kind::Class(made) = &mut self.heap.objects[object].kind
            && let Some(made) = Rc::get_mut(made)
        {
            made.definition = Some(definition);
            self.heap.objects[object].site = self.here;
        }
        let class = self.decorate(class, &definition.decorator_list)?;
        self.bind(&definition.name, class);
        Ok(())
    }

    fn make_class(
        &mut self,
        name: Value,
        bases: &[Value],
        names: DictId,
        metaclass: Option<ObjectId>,
    ) -> ObjectId {
        let mut class = Class {
            ancestors: Vec::new(),
            foreign: Vec::new(),
            metaclass,
            definition: None,
        };
        for base in bases {
            match self.heap.as_class(base) {
                Some(base) => {
                    // A shared ancestor comes after all the classes that derive from it.
                    let lineage: Vec<_> = self.heap.lineage(base).collect();
                    self.spent += lineage.len() + lineage.len() * class.ancestors.len() / 64;
                    class
                        .ancestors
                        .retain(|ancestor| !lineage.contains(ancestor));
                    class.ancestors.extend(lineage);
                    let foreign = self
                        .heap
                        .class(base)
                        .into_iter()
                        .flat_map(|base| &base.foreign);
                    class.foreign.extend(foreign.cloned());
                }
                None if matches!(base, Value::External(name) if matches!(&**name, "object" | "abc.ABC" | "typing.Generic")) =>
                    {}
                None => class.foreign.push(base.clone()),
            }
        }
        class.foreign.dedup();
        let object = self
            .heap
            .object(Kind::Class(Rc::new(class)), names, self.here);
        for entry in self.heap.dicts[names].entries.values() {
            if let Value::Object(member) = entry.item.value
                && let Kind::Function(function) = &mut self.heap.objects[member].kind
            {
                function.owner.get_or_insert(object);
            }
        }
        let module = self
            .heap
            .names(self.heap.scopes[self.frame.scope].module)
            .get("__name__");
        self.set_name(names, "__module__", self.or_unknown(module.cloned()));
        let is_nested = self.heap.scopes[self.frame.scope].parent.is_some();
        self.set_name(
            names,
            "__qualname__",
            if is_nested {
                self.unknown()
            } else {
                name.clone()
            },
        );
        self.set_name(names, "__name__", name);
        object
    }

    /// Turns the constants of an `Enum` into its members.
    fn make_members(&mut self, class: ObjectId) {
        let is_enum =
            |base: &Value| matches!(base, Value::External(name) if name.starts_with("enum."));
        if !self
            .heap
            .class(class)
            .is_some_and(|class| class.foreign.iter().any(is_enum))
        {
            return;
        }
        let (names, members) = (self.heap.objects[class].names, self.heap.dict());
        for (name, entry) in self.heap.dicts[names].entries.clone() {
            if !name.starts_with('_')
                && !matches!(
                    self.heap.kind(&entry.item.value),
                    Some((_, Kind::Function(_)))
                )
            {
                let fields = self.heap.dict();
                self.set_name(fields, "name", entry.key);
                self.set_name(fields, "value", entry.item.value);
                let member = Value::Object(self.heap.object(
                    Kind::Instance(class),
                    fields,
                    entry.item.site,
                ));
                self.set_name(names, &name, member.clone());
                self.set_name(members, &name, member);
            }
        }
        self.set_name(names, "__members__", Value::Dict(members));
    }

    /// The string that a value is: itself, or the value of a member of an `Enum` of strings.
    pub fn as_text(&self, value: &Value) -> Option<Rc<str>> {
        let value = match self.heap.kind(value) {
            Some((member, Kind::Instance(class)))
                if self.heap.names(*class).get("__members__").is_some() =>
            {
                self.heap.names(member).get("value")?
            }
            _ => value,
        };
        value.as_str().map(Rc::from)
    }

    /// Runs the nearest ancestor's `__init_subclass__`.
    fn announce(&mut self, class: ObjectId, arguments: Arguments) -> Outcome<()> {
        let hook = self
            .heap
            .lineage(class)
            .skip(1)
            .find_map(|base| self.heap.names(base).get("__init_subclass__"));
        if let Some(hook) = hook.cloned() {
            self.call(&hook, arguments.after(Value::Object(class)))?;
        }
        Ok(())
    }

    /// `type(name, bases, names)`.
    pub(super) fn new_type(
        &mut self,
        metaclass: Option<ObjectId>,
        [name, bases, members]: [&Value; 3],
    ) -> Outcome {
        let bases = self
            .exact_members(bases)?
            .unwrap_or_else(|| vec![self.unknown()]);
        let names = self.heap.dict();
        self.update(names, members)?;
        let class = self.make_class(name.clone(), &bases, names, metaclass);
        self.announce(class, Arguments::default())?;
        Ok(Value::Object(class))
    }

    /// What `object.__new__` and `type.__new__` do.
    pub(super) fn allocate(&mut self, arguments: &Arguments) -> Outcome {
        let Some(class) = arguments
            .positional
            .first()
            .and_then(|class| self.heap.as_class(class))
        else {
            return Ok(self.unknown());
        };
        let is_type = |base: &Value| matches!(base, Value::External(name) if matches!(&**name, "type" | "abc.ABCMeta"));
        if let [_, name, bases, members] = arguments.positional.as_slice()
            && self
                .heap
                .class(class)
                .is_some_and(|class| class.foreign.iter().any(is_type))
        {
            return self.new_type(Some(class), [name, bases, members]);
        }
        let names = self.heap.dict();
        Ok(Value::Object(self.heap.object(
            Kind::Instance(class),
            names,
            self.here,
        )))
    }

    pub(super) fn instantiate(&mut self, class: ObjectId, arguments: Arguments) -> Outcome {
        let special = |machine: &Self, name| {
            machine
                .heap
                .inherited(class, name)
                .map(|item| item.value.clone())
        };
        let with_class = arguments.clone().after(Value::Object(class));
        let instance = match special(self, "__new__") {
            Some(constructor) => self.call(&constructor, with_class)?,
            None => self.allocate(&with_class)?,
        };
        if let Some(initializer) = special(self, "__init__") {
            self.call(&initializer, arguments.after(instance.clone()))?;
            return Ok(instance);
        }
        // Without a constructor the arguments are the fields of a dataclass or a named tuple.
        let mut fields = indexmap::IndexSet::new();
        for class in self
            .heap
            .lineage(class)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
        {
            let definition = self.heap.class(class).and_then(|class| class.definition);
            let body = definition.iter().flat_map(|definition| &definition.body);
            fields.extend(body.filter_map(|field| {
                Some(
                    field
                        .as_ann_assign_stmt()?
                        .target
                        .as_name_expr()?
                        .id
                        .as_str(),
                )
            }));
        }
        for (position, field) in fields.into_iter().enumerate() {
            let default = special(self, field);
            let value = match (arguments.get(position, field), default) {
                (Some(given), _) => given.clone(),
                _ if arguments.open => self.unknown(),
                (None, Some(default)) => self.field_default(default)?,
                (None, None) => continue,
            };
            self.set_attribute(&instance, field, value);
        }
        for (name, value) in arguments.keywords {
            self.set_attribute(&instance, &name, value);
        }
        if let Some(finish) = special(self, "__post_init__") {
            self.call(&finish, Arguments::of([instance.clone()]))?;
        }
        Ok(instance)
    }

    /// What a class attribute gives a new instance, if `dataclasses.field` made it.
    fn field_default(&mut self, attribute: Value) -> Outcome {
        let options = match self.heap.kind(&attribute) {
            Some((field, Kind::Record(kind, _))) if &**kind == FIELD => self.heap.names(field),
            _ => return Ok(attribute),
        };
        match options.get("default_factory").cloned() {
            Some(factory) => self.call(&factory, Arguments::default()),
            None => Ok(self.or_unknown(options.get("default").cloned())),
        }
    }

    pub(super) fn is_abstract(&self, class: ObjectId) -> bool {
        let mut names = self
            .heap
            .lineage(class)
            .flat_map(|base| self.heap.names(base).entries.keys());
        names.any(|name| {
            let member = self
                .heap
                .inherited(class, name)
                .and_then(|member| self.heap.kind(&member.value));
            matches!(member, Some((_, Kind::Function(function))) if function.is_abstract)
        })
    }

    pub(super) fn subclasses(&mut self, class: ObjectId) -> Outcome {
        self.spend(self.heap.objects.len() / 16)?;
        let heap = &self.heap;
        let derives = |child, parent| {
            heap.class(child)
                .is_some_and(|child| child.ancestors.contains(&parent))
        };
        let direct: Vec<_> = (0..heap.objects.len())
            .filter(|&child| {
                derives(child, class)
                    && !heap
                        .lineage(child)
                        .skip(1)
                        .any(|middle| derives(middle, class))
            })
            .map(Value::Object)
            .collect();
        Ok(self.sequence(Shape::List, direct))
    }

    pub(super) fn is_subclass(&self, class: &Value, parent: &Value) -> Option<bool> {
        if let Value::List(parents) = parent {
            let parents = self.heap.lists[*parents]
                .items
                .iter()
                .map(|item| &item.value);
            let answers: Vec<_> = parents
                .filter(|parent| !matches!(parent, Value::List(_)))
                .map(|parent| self.is_subclass(class, parent))
                .collect();
            return if answers.contains(&Some(true)) {
                Some(true)
            } else {
                answers.into_iter().try_fold(false, |_, answer| answer)
            };
        }
        let Some(class) = self.heap.as_class(class) else {
            // Nothing from elsewhere derives from a class of the pack.
            return match (class, parent) {
                (Value::External(_), Value::Object(_)) => Some(false),
                (Value::External(class), Value::External(parent)) if class == parent => Some(true),
                (_, Value::External(parent))
                    if parent.ends_with(".ComfyNode") && is_of_library(class) =>
                {
                    Some(false)
                }
                (Value::External(class), Value::External(parent))
                    if !class.contains('.') && !parent.contains('.') =>
                {
                    Some(&**parent == "object")
                }
                _ => None,
            };
        };
        let foreign = &self.heap.class(class)?.foreign;
        let last = |name: &str| name.rsplit('.').next().map(str::to_owned);
        let known = !foreign.iter().any(|base| matches!(base, Value::Unknown(_)));
        match parent {
            Value::Object(parent)
                if self.heap.lineage(class).any(|ancestor| ancestor == *parent) =>
            {
                Some(true)
            }
            Value::Object(_) => known.then_some(false),
            Value::External(parent) => {
                let found = &**parent == "object"
                    || foreign.iter().any(
                        |base| matches!(base, Value::External(base) if last(base) == last(parent)),
                    );
                (found || known).then_some(found)
            }
            _ => None,
        }
    }
}
