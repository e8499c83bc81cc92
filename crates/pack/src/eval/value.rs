//! What the evaluator computes with. Mutable things live in the [`Heap`] and are named by index.

use std::rc::Rc;

use indexmap::IndexMap;
use ruff_python_ast as ast;
use rustc_hash::FxBuildHasher;

use crate::source::Site;
use crate::tree::FileId;

pub(crate) type ListId = usize;
pub(crate) type DictId = usize;
pub(crate) type ObjectId = usize;
pub(super) type ScopeId = usize;

/// A place where the evaluator could not tell what happens, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Doubt {
    pub site: Site,
    pub why: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    None,
    Bool(bool),
    Int(i64),
    /// Any other number; no id is made from one.
    Float,
    Str(Rc<str>),
    /// A `pathlib` path.
    Path(Rc<str>),
    List(ListId),
    Dict(DictId),
    Object(ObjectId),
    /// A function of the pack with its first argument.
    Bound(ObjectId, Rc<Value>),
    /// A method of a built-in type.
    Method(Rc<Value>, Rc<str>),
    /// Something outside the pack, by dotted name.
    External(Rc<str>),
    /// Known only at run time; the site is where that began.
    Unknown(Site),
}

impl Value {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::Str(text.as_ref().into())
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }

    /// The text of anything that Python takes as a path.
    pub fn as_path(&self) -> Option<&str> {
        match self {
            Self::Str(text) | Self::Path(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_opaque(&self) -> bool {
        matches!(
            self,
            Self::Float | Self::Unknown(_) | Self::External(_) | Self::Method(..)
        )
    }

    /// What `str()` gives.
    pub fn display(&self) -> Option<Rc<str>> {
        Some(match self {
            Self::Str(text) | Self::Path(text) => text.clone(),
            Self::Int(number) => number.to_string().into(),
            Self::Bool(true) => "True".into(),
            Self::Bool(false) => "False".into(),
            Self::None => "None".into(),
            _ => return None,
        })
    }

    /// The value as a key of [`Dict::entries`]: a string is itself, so names need no conversion.
    pub fn key(&self) -> Option<Rc<str>> {
        match self {
            Self::Str(text) => Some(text.clone()),
            Self::None | Self::Bool(_) | Self::Int(_) | Self::Path(_) | Self::Object(_) => {
                Some(format!("\0{self:?}").into())
            }
            _ => None,
        }
    }
}

/// The type of something outside the pack, where the way in which it is named shows that.
pub(super) fn external_type(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.') {
        Some((_, last)) => (last.starts_with(char::is_uppercase)
            && last.contains(char::is_lowercase))
        .then_some("type"),
        None if crate::python::stdlib::is_builtin(name) => Some("type"),
        None => Some("module"),
    }
}

/// A member of a container. With a doubt it may be absent.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub value: Value,
    pub doubt: Option<Doubt>,
    pub site: Site,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Shape {
    #[default]
    List,
    Tuple,
    Set,
}

#[derive(Clone, Default)]
pub(crate) struct List {
    pub shape: Shape,
    pub items: Vec<Item>,
    /// Set when there may be more members than these.
    pub open: Option<Doubt>,
}

impl List {
    pub fn is_exact(&self) -> bool {
        self.open.is_none() && self.items.iter().all(|item| item.doubt.is_none())
    }
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: Value,
    pub item: Item,
}

/// A dictionary, or the names of a scope or object.
#[derive(Clone, Default)]
pub(crate) struct Dict {
    pub entries: IndexMap<Rc<str>, Entry, FxBuildHasher>,
    /// Set when there may be more entries than these.
    pub open: Option<Doubt>,
}

impl Dict {
    pub fn item(&self, key: &str) -> Option<&Item> {
        self.entries.get(key).map(|entry| &entry.item)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.item(key).map(|item| &item.value)
    }

    pub fn is_exact(&self) -> bool {
        self.open.is_none()
            && self
                .entries
                .values()
                .all(|entry| entry.item.doubt.is_none())
    }
}

pub(crate) struct Object<'a> {
    pub kind: Kind<'a>,
    pub names: DictId,
    pub site: Site,
}

#[derive(Clone)]
pub(crate) enum Kind<'a> {
    Module(Rc<Module>),
    Class(Rc<Class<'a>>),
    Function(Function<'a>),
    Instance(ObjectId),
    /// What a constructor of ComfyUI's V3 API, or a modelled library call, returned.
    Record(Rc<str>, Rc<[Value]>),
    /// `super()` in a method of the class, with the method's first argument.
    Super(ObjectId, Value),
}

pub(crate) struct Module {
    pub name: Rc<str>,
    pub file: Option<FileId>,
    /// The absolute folder that its relative imports start from.
    pub folder: Rc<str>,
    pub is_package: bool,
}

pub(crate) struct Class<'a> {
    /// The pack's own ancestors, nearest first.
    pub ancestors: Vec<ObjectId>,
    /// Ancestors from elsewhere, but for `object`.
    pub foreign: Vec<Value>,
    pub metaclass: Option<ObjectId>,
    pub definition: Option<&'a ast::StmtClassDef>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    Instance,
    Class,
    Static,
    Property,
}

#[derive(Clone, Copy)]
pub(crate) enum Code<'a> {
    Def(&'a ast::StmtFunctionDef),
    Lambda(&'a ast::ExprLambda),
}

#[derive(Clone)]
pub(crate) struct Function<'a> {
    pub code: Code<'a>,
    pub binding: Binding,
    /// A decorator from elsewhere was applied, so the real signature may differ.
    pub wrapped: bool,
    pub(super) is_abstract: bool,
    pub(super) is_cached: bool,
    pub(super) closure: ScopeId,
    pub(super) owner: Option<ObjectId>,
    /// Defaults by parameter position.
    pub(super) defaults: Rc<[Option<Value>]>,
}

#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub names: DictId,
    pub parent: Option<ScopeId>,
    pub module: ObjectId,
    pub file: FileId,
    pub is_class: bool,
}

#[derive(Default)]
pub(crate) struct Heap<'a> {
    pub lists: Vec<List>,
    pub dicts: Vec<Dict>,
    pub objects: Vec<Object<'a>>,
    pub(super) scopes: Vec<Scope>,
}

impl<'a> Heap<'a> {
    pub fn list(&mut self, list: List) -> Value {
        self.lists.push(list);
        Value::List(self.lists.len() - 1)
    }

    pub fn dict(&mut self) -> DictId {
        self.dicts.push(Dict::default());
        self.dicts.len() - 1
    }

    pub fn object(&mut self, kind: Kind<'a>, names: DictId, site: Site) -> ObjectId {
        self.objects.push(Object { kind, names, site });
        self.objects.len() - 1
    }

    pub fn names(&self, object: ObjectId) -> &Dict {
        &self.dicts[self.objects[object].names]
    }

    pub fn kind(&self, value: &Value) -> Option<(ObjectId, &Kind<'a>)> {
        match value {
            Value::Object(object) => Some((*object, &self.objects[*object].kind)),
            _ => None,
        }
    }

    pub fn class(&self, object: ObjectId) -> Option<&Rc<Class<'a>>> {
        match &self.objects[object].kind {
            Kind::Class(class) => Some(class),
            _ => None,
        }
    }

    pub fn as_class(&self, value: &Value) -> Option<ObjectId> {
        let (object, _) = self.kind(value)?;
        self.class(object).map(|_| object)
    }

    /// The class, then its ancestors in the pack.
    pub fn lineage(&self, class: ObjectId) -> impl Iterator<Item = ObjectId> {
        let ancestors = self.class(class).map(|class| class.ancestors.as_slice());
        std::iter::once(class).chain(ancestors.unwrap_or_default().iter().copied())
    }

    pub fn inherited(&self, class: ObjectId, name: &str) -> Option<&Item> {
        self.lineage(class)
            .find_map(|class| self.names(class).item(name))
    }

    /// Whether a class describes itself as nodes do.
    pub fn is_node(&self, class: ObjectId) -> bool {
        ["INPUT_TYPES", "define_schema"]
            .iter()
            .any(|name| self.inherited(class, name).is_some())
    }

    /// What `bool()` gives, if that is known.
    pub fn truth(&self, value: &Value) -> Option<bool> {
        fn filled<'i>(
            mut items: impl ExactSizeIterator<Item = &'i Item>,
            open: bool,
        ) -> Option<bool> {
            if items.len() == 0 && !open {
                return Some(false);
            }
            items.any(|item| item.doubt.is_none()).then_some(true)
        }
        match value {
            Value::None => Some(false),
            Value::Bool(truth) => Some(*truth),
            Value::Int(number) => Some(*number != 0),
            Value::Str(text) => Some(!text.is_empty()),
            Value::List(list) => {
                let list = &self.lists[*list];
                filled(list.items.iter(), list.open.is_some())
            }
            Value::Dict(dict) => {
                let dict = &self.dicts[*dict];
                filled(
                    dict.entries.values().map(|entry| &entry.item),
                    dict.open.is_some(),
                )
            }
            Value::Object(object) if let Kind::Instance(class) = self.objects[*object].kind => {
                let decides = |name| self.inherited(class, name).is_some();
                let is_builtin =
                    |base: &Value| matches!(base, Value::External(name) if !name.contains('.'));
                let extends_builtin = self.class(class)?.foreign.iter().any(is_builtin);
                (!decides("__bool__") && !decides("__len__") && !extends_builtin).then_some(true)
            }
            Value::Path(_) | Value::Object(_) | Value::Bound(..) => Some(true),
            Value::External(name) => external_type(name).map(|_| true),
            Value::Float | Value::Method(..) | Value::Unknown(_) => None,
        }
    }
}
