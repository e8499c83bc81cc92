//! An evaluator for the constant subset of Python.
//!
//! It follows what importing a pack would do, without running any of it. Whatever depends on the
//! outside is [`Value::Unknown`]; a branch on such a value takes both ways, and what only one way
//! adds to a container carries a [`Doubt`].

mod attribute;
mod branch;
mod builtins;
mod call;
mod class;
mod container;
mod escape;
mod expression;
mod files;
mod functional;
mod import;
mod library;
mod list;
mod module;
mod operator;
mod pattern;
mod statement;
mod text;
pub(crate) mod value;

use std::rc::Rc;

use ruff_text_size::Ranged;
use rustc_hash::{FxHashMap, FxHashSet};

use self::branch::{Change, Pending};
pub(crate) use self::call::Arguments;
use self::value::{
    DictId, Doubt, Entry, Heap, Item, List, ListId, ObjectId, ScopeId, Shape, Value,
};
use crate::Pack;
use crate::source::Site;
use crate::tree::FileId;

/// Steps that one top-level statement may take, apart from the modules that it imports.
const STATEMENT_FUEL: usize = 2_000_000;
/// Steps for a whole pack.
const TOTAL_FUEL: usize = 10_000_000;
/// Nested calls, imports and expressions.
const MAX_DEPTH: usize = 2_000;
/// Where the evaluated pack believes ComfyUI to be, so that no result depends on this machine.
const COMFYUI: &str = "/comfyui";

const RAISES: &str = "this seems to raise an exception";

/// What is assumed about the user's machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum World {
    /// A fresh install: no variable is set, no settings file exists, every import succeeds.
    Fresh,
    /// Settings are unknown, and guarded imports of undeclared packages fail.
    Any,
}

/// Why evaluation stopped short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Raise {
    Import,
    Key,
    Attribute,
    Name,
    File,
    /// A `raise` statement.
    Explicit,
    /// Out of fuel; no handler catches it.
    Exhausted,
}

pub(crate) type Outcome<T = Value> = Result<T, Raise>;

/// A key that was given a second class.
pub(crate) struct Clash {
    pub key: Rc<str>,
    pub first: Item,
    pub second: Item,
}

pub(crate) struct Absent {
    pub site: Site,
    pub module: FileId,
    pub name: String,
    /// It is imported while its module is still loading; else it is read as an attribute.
    pub is_circular: bool,
}

/// What was seen on the way, for rules to use.
#[derive(Default)]
pub(crate) struct Trace {
    pub loaded: FxHashSet<FileId>,
    /// Import statements that always run at load, outside any `try`.
    pub unguarded: FxHashSet<Site>,
    /// Import statements reached at load, inside a `try` of this or an importing module.
    pub guarded: FxHashSet<Site>,
    /// Import statements that found all their names, in the pack or in what its code supplied.
    pub resolved: FxHashSet<Site>,
    /// Names that are always asked of a module at load, outside any `try`, and that it lacks.
    pub absent: Vec<Absent>,
    /// Calls of `open` that always read a file of the pack at load, outside any `try`.
    pub opened: Vec<(Site, FileId)>,
    /// What failed in [`World::Any`], and why that is possible.
    pub failures: Vec<(Site, String)>,
    /// Folders of the pack from which a module was imported through `sys.path`.
    pub import_roots: Vec<String>,
    /// Names that are read at load, always and outside any `try`, with nothing bound to them.
    pub undefined: Vec<(Site, String)>,
    pub clashes: Vec<Clash>,
    /// Code that could not be followed at all.
    pub gaps: Vec<Doubt>,
    /// Node classes that were handed to code which is not followed.
    pub lost: Vec<(ObjectId, Site)>,
    /// The first import of a module whose name is known only at run time.
    pub blind_import: Option<Site>,
    /// Whether [`World::Any`] could give another result.
    pub assumed: bool,
}

struct Frame {
    scope: ScopeId,
    function: Option<ObjectId>,
    receiver: Option<Value>,
    /// Names declared `global` or `nonlocal`, with the namespace that holds them.
    outer: Vec<(Rc<str>, DictId)>,
    yields: Option<ListId>,
}

pub(crate) struct Machine<'a> {
    pack: &'a Pack,
    world: World,
    /// The pack's absolute path under [`COMFYUI`].
    root: Rc<str>,
    pub heap: Heap<'a>,
    pub trace: Trace,
    frame: Frame,
    /// Functions being called.
    active: Vec<ObjectId>,
    here: Site,
    depth: usize,
    fuel: usize,
    spent: usize,
    /// Enclosing `try` statements.
    handlers: usize,
    /// For each module that is loading, the `try` statements around its import.
    loading: Vec<(ObjectId, usize)>,
    /// Enclosing branches that may not be taken.
    forks: usize,
    pending: Vec<Pending>,
    journal: Vec<Change>,
    modules: FxHashMap<Rc<str>, ObjectId>,
    started: FxHashSet<ObjectId>,
    /// Paths that unmodelled code may have created.
    touched: FxHashSet<String>,
    /// What the pack wrote to a path: a JSON value, or the path of the file that it copied.
    written: FxHashMap<String, Value>,
    /// The module that a module's `import *` took unknown names from.
    starred: FxHashMap<ObjectId, Rc<str>>,
    /// For a row of `os.walk`, the row of the folder above and its name there.
    walked: FxHashMap<ListId, (ListId, Value)>,
    patterns: FxHashMap<String, Option<fancy_regex::Regex>>,
    sys_path: ListId,
    sys_modules: DictId,
    environment: DictId,
    /// `nodes.NODE_CLASS_MAPPINGS`, which some packs write to directly.
    pub core_nodes: DictId,
    /// `nodes.EXTENSION_WEB_DIRS`.
    pub web_folders: DictId,
}

impl<'a> Machine<'a> {
    pub fn new(pack: &'a Pack, world: World, entry: FileId) -> Self {
        let here = Site {
            file: entry,
            offset: 0,
        };
        let mut heap = Heap::default();
        let [sys_modules, environment, core_nodes, web_folders] = [(); 4].map(|()| heap.dict());
        let elsewhere = Some(Doubt {
            site: here,
            why: "it takes in ComfyUI's own table of nodes",
        });
        heap.dicts[core_nodes].open = elsewhere;
        heap.dicts[sys_modules].open = elsewhere;
        heap.dicts[environment].open = elsewhere.filter(|_| world == World::Any);
        let items = vec![Item {
            value: Value::text(COMFYUI),
            doubt: None,
            site: here,
        }];
        heap.list(List {
            items,
            ..List::default()
        });
        Self {
            pack,
            world,
            root: format!("{COMFYUI}/custom_nodes/{}", pack.tree.name()).into(),
            sys_path: heap.lists.len() - 1,
            heap,
            trace: Trace::default(),
            frame: Frame::new(0),
            active: Vec::new(),
            here,
            depth: 0,
            fuel: STATEMENT_FUEL,
            spent: 0,
            handlers: 0,
            loading: Vec::new(),
            forks: 0,
            pending: Vec::new(),
            journal: Vec::new(),
            modules: FxHashMap::default(),
            started: FxHashSet::default(),
            touched: FxHashSet::default(),
            written: FxHashMap::default(),
            starred: FxHashMap::default(),
            walked: FxHashMap::default(),
            patterns: FxHashMap::default(),
            sys_modules,
            environment,
            core_nodes,
            web_folders,
        }
    }

    /// Calls a method as ComfyUI would after the import; `None` if that cannot be followed.
    pub fn invoke(&mut self, receiver: &Value, method: &str) -> Option<Value> {
        self.fuel = STATEMENT_FUEL;
        let callee = self.attribute(receiver, method).ok()?;
        self.call(&callee, Arguments::default()).ok()
    }

    fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.spent += steps;
        self.fuel = self.fuel.saturating_sub(steps);
        if self.fuel == 0 || self.spent > TOTAL_FUEL || self.depth > MAX_DEPTH {
            return Err(Raise::Exhausted);
        }
        Ok(())
    }

    fn site(&self, node: &impl Ranged) -> Site {
        Site {
            file: self.here.file,
            offset: node.start().into(),
        }
    }

    fn unknown(&self) -> Value {
        Value::Unknown(self.here)
    }

    fn or_unknown(&self, value: Option<Value>) -> Value {
        value.unwrap_or_else(|| self.unknown())
    }

    fn answer(&self, truth: Option<bool>) -> Value {
        self.or_unknown(truth.map(Value::Bool))
    }

    fn doubt(&self, why: &'static str) -> Doubt {
        Doubt {
            site: self.here,
            why,
        }
    }

    /// An exception matters only where the pack handles it. Elsewhere evaluation goes on, so that
    /// one fault, or one thing that is not modelled, does not hide the rest of the pack.
    fn fail(&mut self, raise: Raise) -> Outcome {
        let importers = self.loading.last().map_or(0, |(_, handlers)| *handlers);
        if self.handlers > importers || (self.handlers > 0 && raise == Raise::Import) {
            return Err(raise);
        }
        if self.handlers > 0 && self.is_certain() {
            self.trace.gaps.push(self.doubt(RAISES));
        }
        Ok(self.unknown())
    }

    /// Notes something that a fresh install is assumed to pass, and tells whether it fails here.
    fn may_fail(&mut self, site: Site, why: impl FnOnce() -> String) -> bool {
        self.trace.assumed = true;
        if self.world == World::Any {
            self.trace.failures.push((site, why()));
        }
        self.world == World::Any
    }

    fn lacks_package(&mut self, name: &str) -> bool {
        !self.pack.installs(name)
            && self.may_fail(self.here, || {
                format!("it needs `{name}`, which the pack does not require")
            })
    }

    fn is_certain(&self) -> bool {
        self.forks == 0 && self.pending.is_empty()
    }

    /// Whether an exception here would stop every user's import of the pack.
    fn is_exposed(&self) -> bool {
        self.handlers == 0 && self.is_certain()
    }

    fn item(&self, value: Value) -> Item {
        Item {
            value,
            doubt: None,
            site: self.here,
        }
    }

    fn sequence(&mut self, shape: Shape, values: impl IntoIterator<Item = Value>) -> Value {
        let items = values.into_iter().map(|value| self.item(value)).collect();
        self.heap.list(List {
            shape,
            items,
            open: None,
        })
    }

    fn set_name(&mut self, names: DictId, name: &str, value: Value) {
        let key: Rc<str> = name.into();
        let entry = Entry {
            key: Value::Str(key.clone()),
            item: self.item(value),
        };
        self.write(names, key, Some(entry));
    }
}

impl Frame {
    fn new(scope: ScopeId) -> Self {
        Self {
            scope,
            function: None,
            receiver: None,
            outer: Vec::new(),
            yields: None,
        }
    }
}
