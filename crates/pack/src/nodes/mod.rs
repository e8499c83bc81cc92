//! The nodes and web folders that ComfyUI would register for a pack.

mod contract;
mod load;
mod method;
mod schema;

use rustc_hash::FxHashSet;
use serde::Serialize;

use self::load::Load;
use crate::Pack;
use crate::eval::value::Doubt;
use crate::eval::{Absent, Trace, World};
use crate::rules::Finding;
use crate::source::Site;
use crate::tree::FileId;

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
    pub resolved_imports: FxHashSet<Site>,
    pub absent: Vec<Absent>,
    pub opened: Vec<(Site, FileId)>,
    pub undefined: Vec<(Site, String)>,
    /// The names of the methods that run when a node does.
    pub entry_points: FxHashSet<Site>,
    /// Parameters of those methods that hold an object which ComfyUI caches and shares.
    pub shared_inputs: FxHashSet<(Site, String)>,
    pub findings: Vec<Finding>,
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
            resolved,
            absent,
            opened,
            undefined,
            ..
        } = trace;
        Self {
            gaps: fresh.gaps,
            loaded,
            unguarded_imports: unguarded,
            guarded_imports: guarded,
            resolved_imports: resolved,
            absent,
            opened,
            undefined,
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
