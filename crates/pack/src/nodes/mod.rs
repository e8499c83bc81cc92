//! The nodes and web folders that ComfyUI would register for a pack.

mod contract;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::eval::value::{Doubt, Item, Kind, ObjectId, Value};
use crate::eval::{Arguments, Machine, Trace, World};
use crate::rules::{Finding, Rule};
use crate::source::Site;
use crate::tree::{self, FileId};
use crate::{Pack, comfyui};

const UNKNOWN_ID: &str = "this node's id is known only at run time";
const SETTING: &str = "it depends on a setting";

pub(crate) const ENTRY: &str = "__init__.py";

/// What static reading says of a pack's nodes.
#[derive(Clone, Debug, Default)]
pub struct Nodes {
    pub nodes: Vec<Node>,
    /// Places that may register more nodes than these.
    pub gaps: Vec<Uncertainty>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub id: String,
    /// Where its class is defined, or else where it is registered.
    pub file: String,
    pub line: usize,
    /// Whether a fresh install, with every optional package, registers it.
    pub registered: bool,
    /// What makes it come and go, if anything does.
    pub condition: Option<Uncertainty>,
    /// By value of its `backend` input, the node that it hands over to.
    pub(crate) backends: Vec<(String, String)>,
    /// The names of its widgets in order, as far as they are known.
    pub(crate) widgets: Vec<contract::Widget>,
    pub(crate) site: Site,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Uncertainty {
    pub file: String,
    pub line: usize,
    pub reason: String,
}

impl Nodes {
    pub fn find(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub fn registered(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.registered)
    }

    /// Whether every user gets these nodes and no others.
    pub fn is_exact(&self) -> bool {
        self.gaps.is_empty() && self.nodes.iter().all(|node| node.condition.is_none())
    }
}

#[derive(Default)]
pub(crate) struct Discovery {
    pub nodes: Nodes,
    pub gaps: Vec<Doubt>,
    /// Folders that the pack's code asks ComfyUI to serve; `None` for one that is not known.
    pub web_folders: Vec<(Option<String>, Site)>,
    /// Folders of the pack that it puts on `sys.path`.
    pub import_roots: Vec<String>,
    pub loaded: FxHashSet<FileId>,
    pub unguarded_imports: FxHashSet<Site>,
    pub guarded_imports: FxHashSet<Site>,
    pub opened: Vec<(Site, FileId)>,
    /// The names of the methods that run when a node does.
    pub entry_points: FxHashSet<Site>,
    /// Parameters of those methods that hold an object which ComfyUI caches and shares.
    pub shared_inputs: FxHashSet<(Site, String)>,
    pub findings: Vec<Finding>,
}

/// One evaluation of the pack.
struct Load<'a> {
    machine: Machine<'a>,
    module: ObjectId,
    /// By id: the class, whether it may be absent, and where it is registered.
    table: IndexMap<String, Item>,
    gaps: Vec<Doubt>,
    findings: Vec<Finding>,
}

impl<'a> Load<'a> {
    fn new(pack: &'a Pack, world: World, entry: FileId) -> Self {
        let mut machine = Machine::new(pack, world, entry);
        let module = machine.load(entry);
        let mut load = Self {
            machine,
            module,
            table: IndexMap::new(),
            gaps: Vec::new(),
            findings: Vec::new(),
        };
        let mapping = load
            .export("NODE_CLASS_MAPPINGS")
            .filter(|mapping| mapping.value != Value::None);
        let entry_point = load.export("comfy_entrypoint");
        if let Some(mapping) = &mapping {
            load.read_mapping(mapping);
        }
        match (entry_point, &mapping) {
            (Some(entry_point), None | Some(Item { doubt: Some(_), .. })) => {
                load.read_extension(&entry_point)
            }
            (Some(entry_point), Some(_)) if load.table.is_empty() && load.gaps.is_empty() => {
                let message = "ComfyUI never calls `comfy_entrypoint`, because `NODE_CLASS_MAPPINGS` is defined, though empty";
                load.findings.push(
                    Finding::error(Rule::NoNodes, entry_point.site, message)
                        .help("remove `NODE_CLASS_MAPPINGS`"),
                );
            }
            (None, None) => load.gaps.extend(load.machine.heap.names(module).open),
            _ => {}
        }
        for (id, entry) in &load.machine.heap.dicts[load.machine.core_nodes].entries {
            load.table
                .entry(id.to_string())
                .or_insert_with(|| entry.item.clone());
        }
        load.gaps.append(&mut load.machine.trace.gaps);
        load
    }

    fn export(&self, name: &str) -> Option<Item> {
        self.machine.heap.names(self.module).item(name).cloned()
    }

    fn unknown(&mut self, value: Option<&Value>, site: Site, why: &'static str) {
        let site = if let Some(Value::Unknown(origin)) = value {
            *origin
        } else {
            site
        };
        self.gaps.push(Doubt { site, why });
    }

    fn read_mapping(&mut self, mapping: &Item) {
        let Value::Dict(dict) = mapping.value else {
            return self.unknown(
                Some(&mapping.value),
                mapping.site,
                "the table of nodes is known only at run time",
            );
        };
        let dict = &self.machine.heap.dicts[dict];
        self.gaps.extend(dict.open);
        for entry in dict.entries.values() {
            let item = Item {
                doubt: entry.item.doubt.or(mapping.doubt),
                ..entry.item.clone()
            };
            // Something that may not be there, and may not be a class, is no more than a hint.
            match self
                .machine
                .as_text(&entry.key)
                .filter(|_| item.doubt.is_none() || !item.value.is_opaque())
            {
                Some(id) => drop(self.table.insert(id.to_string(), item)),
                None => self.gaps.push(item.doubt.unwrap_or(Doubt {
                    site: item.site,
                    why: UNKNOWN_ID,
                })),
            }
        }
    }

    fn read_extension(&mut self, entry_point: &Item) {
        let extension = self
            .machine
            .call(&entry_point.value, Arguments::default())
            .ok();
        let classes = extension.and_then(|extension| {
            self.machine.invoke(&extension, "on_load");
            self.machine.invoke(&extension, "get_node_list")
        });
        let Some(Value::List(list)) = classes else {
            return self.unknown(
                classes.as_ref(),
                entry_point.site,
                "the list of nodes is known only at run time",
            );
        };
        let list = self.machine.heap.lists[list].clone();
        self.gaps.extend(list.open);
        for item in list.items {
            let schema = self.machine.invoke(&item.value, "define_schema");
            let id = schema
                .as_ref()
                .and_then(|schema| contract::field(&self.machine, schema, 0, "node_id"));
            let Some(id) = id.as_ref().and_then(|id| self.machine.as_text(id)) else {
                self.unknown(id.or(schema).as_ref(), item.site, UNKNOWN_ID);
                continue;
            };
            let item = Item {
                doubt: item.doubt.or(entry_point.doubt),
                ..item
            };
            if let Some(first) = self.table.insert(id.to_string(), item.clone())
                && first.value != item.value
                && first.doubt.or(item.doubt).is_none()
            {
                self.machine.trace.clashes.push(crate::eval::Clash {
                    key: id,
                    first,
                    second: item,
                });
            }
        }
    }

    fn web_folders(&self) -> Vec<(Option<String>, Site)> {
        let declared = self
            .export("WEB_DIRECTORY")
            .filter(|item| item.value != Value::None);
        let injected = self.machine.heap.dicts[self.machine.web_folders]
            .entries
            .values()
            .map(|entry| &entry.item);
        let folder = |path: &str| {
            if path.starts_with('/') {
                self.machine.inside(path)
            } else {
                Some(tree::normalize(path))
            }
        };
        declared
            .iter()
            .chain(injected)
            .map(|item| (item.value.as_path().and_then(folder), item.site))
            .collect()
    }

    fn report_registration(&mut self, pack: &Pack, entry: FileId) {
        let start = Site {
            file: entry,
            offset: 0,
        };
        if self.table.is_empty() && self.gaps.is_empty() && self.findings.is_empty() {
            let serves = !self.web_folders().is_empty()
                || pack.metadata.text(&["tool", "comfy", "web"]).is_some();
            match self
                .export("NODE_CLASS_MAPPINGS")
                .or(self.export("comfy_entrypoint"))
            {
                Some(_) if serves => {}
                Some(table) => self.findings.push(Finding::warning(
                    Rule::NoNodes,
                    table.site,
                    "the pack registers no node, and has no web folder",
                )),
                None => {
                    let message = "`__init__.py` has neither `NODE_CLASS_MAPPINGS` nor `comfy_entrypoint`, so ComfyUI reports a failed import and loads 0 nodes";
                    self.findings
                        .push(Finding::warning(Rule::NoNodes, start, message).certain(!serves));
                }
            }
        }
        let machine = &self.machine;
        let classes: FxHashSet<_> = self
            .table
            .values()
            .filter_map(|item| machine.heap.as_class(&item.value))
            .collect();
        for clash in &machine.trace.clashes {
            let [Some(first), Some(second)] =
                [&clash.first, &clash.second].map(|item| machine.class_in(&item.value))
            else {
                continue;
            };
            if self
                .table
                .get(&*clash.key)
                .is_some_and(|item| item.value == Value::Object(second))
            {
                let names = [first, second].map(|class| contract::class_name(machine, class));
                let place = pack.place(clash.first.site);
                let message = format!(
                    "the node id `{}` is also given at {place}, so `{}` replaces `{}`",
                    clash.key, names[1], names[0]
                );
                // A class that replaces its namesake or its own base is most likely meant to.
                let is_lost = names[0] != names[1]
                    && !classes.contains(&first)
                    && !machine.heap.lineage(second).any(|base| base == first);
                self.findings.push(
                    Finding::warning(Rule::DuplicateNodeId, clash.second.site, message)
                        .certain(is_lost),
                );
            }
        }
        let overrides = &machine.heap.dicts[machine.core_nodes];
        for (id, item) in self
            .table
            .iter()
            .filter(|(id, _)| comfyui::has_node(id) && overrides.get(id).is_none())
        {
            let always = comfyui::always_has_node(id);
            let message = format!(
                "`{id}` is the id of a node of {}ComfyUI, which therefore ignores this class",
                if always { "" } else { "recent " }
            );
            self.findings.push(
                Finding::warning(Rule::CoreNodeId, item.site, message)
                    .certain(always && item.doubt.is_none()),
            );
        }
    }

    fn node(&self, pack: &Pack, id: &str, item: &Item) -> Node {
        let class = self
            .machine
            .heap
            .kind(&item.value)
            .filter(|(_, kind)| matches!(kind, Kind::Class(_)));
        let class = class.map(|(class, _)| self.machine.heap.objects[class].site);
        let site = class.unwrap_or(item.site);
        let (file, line) = (pack.tree.path(site.file).to_owned(), pack.line(site));
        Node {
            id: id.to_owned(),
            file,
            line,
            registered: false,
            condition: None,
            backends: Vec::new(),
            widgets: Vec::new(),
            site,
        }
    }
}

impl Discovery {
    pub fn of(pack: &Pack) -> Self {
        let Some(entry) = pack.tree.file(ENTRY) else {
            return Self::default();
        };
        let mut fresh = Load::new(pack, World::Fresh, entry);
        fresh.report_registration(pack, entry);
        let other = fresh
            .machine
            .trace
            .assumed
            .then(|| Load::new(pack, World::Any, entry));
        let import_roots = fresh.machine.import_roots();
        let trace = std::mem::take(&mut fresh.machine.trace);
        let mut found = Self {
            web_folders: fresh.web_folders(),
            import_roots,
            ..Self::default()
        };
        for (id, item) in std::mem::take(&mut fresh.table) {
            let mut node = fresh.node(pack, &id, &item);
            node.registered = item.doubt.is_none();
            node.condition = item
                .doubt
                .map(|doubt| pack.uncertainty(doubt.site, doubt.why))
                .or_else(|| assumption(pack, other.as_ref()?, &id, [node.site, item.site]));
            if let Some(class) = fresh.machine.heap.as_class(&item.value) {
                contract::Contract {
                    machine: &mut fresh.machine,
                    pack,
                    class,
                    node: &mut node,
                    found: &mut found,
                }
                .check();
            }
            found.nodes.nodes.push(node);
        }
        if let Some(other) = &other {
            let known: FxHashSet<String> = found
                .nodes
                .nodes
                .iter()
                .map(|node| node.id.clone())
                .collect();
            for (id, item) in other.table.iter().filter(|(id, _)| !known.contains(*id)) {
                let mut node = other.node(pack, id, item);
                let places = [node.site, item.site];
                node.condition = assumption(pack, other, id, places)
                    .or_else(|| Some(failure(pack, other, places)));
                found.nodes.nodes.push(node);
            }
        }
        fresh.gaps.sort_by_key(|gap| gap.site);
        fresh.gaps.dedup_by_key(|gap| gap.site);
        found.nodes.gaps = fresh
            .gaps
            .iter()
            .map(|gap| pack.uncertainty(gap.site, gap.why))
            .collect();
        found.findings.append(&mut fresh.findings);
        let Trace {
            loaded,
            unguarded,
            guarded,
            opened,
            ..
        } = trace;
        Self {
            gaps: fresh.gaps,
            loaded,
            unguarded_imports: unguarded,
            guarded_imports: guarded,
            opened,
            ..found
        }
    }
}

/// Why a node is not certain on a machine that is not as a fresh install is assumed to be.
fn assumption(pack: &Pack, other: &Load, id: &str, places: [Site; 2]) -> Option<Uncertainty> {
    match other.table.get(id) {
        Some(there) => there
            .doubt
            .map(|doubt| pack.uncertainty(doubt.site, SETTING)),
        None => Some(failure(pack, other, places)),
    }
}

/// Of the things that may fail, the likeliest to decide a node that is defined and registered at
/// these places.
fn failure(pack: &Pack, other: &Load, places: [Site; 2]) -> Uncertainty {
    let failures = &other.machine.trace.failures;
    let before = |place: &Site| {
        failures
            .iter()
            .rfind(|(site, _)| site.file == place.file && site <= place)
    };
    match places.iter().find_map(before).or(failures.last()) {
        Some((site, why)) => pack.uncertainty(*site, why),
        None => pack.uncertainty(
            other.gaps.first().map_or(places[1], |gap| gap.site),
            SETTING,
        ),
    }
}

impl Pack {
    pub(crate) fn line(&self, site: Site) -> usize {
        self.source(site.file)
            .map_or(1, |source| source.line_of(site.offset))
    }

    /// `file:line`.
    pub(crate) fn place(&self, site: Site) -> String {
        format!("{}:{}", self.tree.path(site.file), self.line(site))
    }

    fn uncertainty(&self, site: Site, reason: &str) -> Uncertainty {
        Uncertainty {
            file: self.tree.path(site.file).to_owned(),
            line: self.line(site),
            reason: reason.to_owned(),
        }
    }
}
