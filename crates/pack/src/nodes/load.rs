//! One evaluation of a pack, read as ComfyUI reads the imported module.

use super::{Node, contract};
use crate::eval::value::{Doubt, Item, Kind, ObjectId, Value};
use crate::eval::{Arguments, Machine, World};
use crate::rules::{Finding, Rule};
use crate::source::Site;
use crate::tree::{self, FileId};
use crate::{Pack, comfyui};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

const UNKNOWN_ID: &str = "this node's id is known only at run time";

/// One evaluation of the pack.
pub(super) struct Load<'a> {
    pub machine: Machine<'a>,
    pub module: ObjectId,
    /// By id: the class, whether it may be absent, and where it is registered.
    pub table: IndexMap<String, Item>,
    pub gaps: Vec<Doubt>,
    pub findings: Vec<Finding>,
}

impl<'a> Load<'a> {
    pub(super) fn new(pack: &'a Pack, world: World, entry: FileId) -> Self {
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
            .machine
            .export(module, "NODE_CLASS_MAPPINGS")
            .filter(|mapping| mapping.value != Value::None);
        let entry_point = load.machine.export(module, "comfy_entrypoint");
        if let Some(mapping) = &mapping {
            load.read_mapping(mapping);
        }
        match (entry_point, &mapping) {
            (Some(entry_point), None | Some(Item { doubt: Some(_), .. })) => {
                load.read_extension(&entry_point);
            }
            (Some(entry_point), Some(_)) if load.table.is_empty() && load.gaps.is_empty() => {
                let message = "ComfyUI never calls `comfy_entrypoint`, because `NODE_CLASS_MAPPINGS` is defined, though empty";
                load.findings.push(
                    Finding::error(Rule::NoNodes, entry_point.site, message)
                        .help("remove `NODE_CLASS_MAPPINGS`"),
                );
            }
            (None, None) => load.gaps.extend(load.machine.more_names(module)),
            _ => {}
        }
        for (id, entry) in &load.machine.heap.dicts[load.machine.core_nodes].entries {
            load.table
                .entry(id.to_string())
                .or_insert_with(|| entry.item.clone());
        }
        load.gaps.append(&mut load.machine.trace.gaps);
        load.doubt_the_unseen(pack);
        load
    }

    /// Code that was not followed may have registered a class that is not in the table.
    fn doubt_the_unseen(&mut self, pack: &Pack) {
        let (trace, classes) = (&self.machine.trace, self.classes());
        let lost = trace
            .lost
            .iter()
            .find(|(class, _)| !classes.contains(class));
        self.gaps.extend(lost.map(|&(_, site)| Doubt {
            site,
            why: "a node's class is handed to code that is not followed",
        }));
        let has_unread_nodes = |_: &Site| {
            let unread = pack
                .tree
                .with_extension("py")
                .filter(|file| !trace.loaded.contains(file));
            unread
                .map(|file| &pack.python(file).source.text)
                .any(|text| {
                    [
                        "def INPUT_TYPES",
                        "def define_schema",
                        "NODE_CLASS_MAPPINGS[",
                    ]
                    .iter()
                    .any(|sign| text.contains(sign))
                })
        };
        self.gaps.extend(
            trace
                .blind_import
                .filter(has_unread_nodes)
                .map(|site| Doubt {
                    site,
                    why: "the module that this imports is known only at run time",
                }),
        );
    }

    fn classes(&self) -> FxHashSet<ObjectId> {
        let class = |item: &Item| self.machine.heap.as_class(&item.value);
        self.table.values().filter_map(class).collect()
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
            if matches!(mapping.value, Value::List(_)) {
                let message =
                    "`NODE_CLASS_MAPPINGS` is not a dictionary, so ComfyUI reports a failed import";
                let finding = Finding::warning(Rule::NoNodes, mapping.site, message);
                return self.findings.push(
                    finding
                        .certain(mapping.doubt.is_none())
                        .help("write `{\"id\": Class}`"),
                );
            }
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
            if let (Value::Str(_), None) = (&item.value, item.doubt) {
                let message =
                    "this node is a string and not a class, so ComfyUI reports a failed import";
                let finding = Finding::error(Rule::NodeAttribute, item.site, message);
                self.findings
                    .push(finding.help("give the class itself, with no quotes"));
            }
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
            // ComfyUI asks for `GET_SCHEMA`, which a V1 class can be given.
            let schema = self.machine.invoke(&item.value, "GET_SCHEMA");
            let id = schema.as_ref().and_then(|schema| {
                contract::field(&self.machine, schema, 0, "node_id")
                    .or_else(|| self.machine.attribute(schema, "node_id").ok())
            });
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

    pub(super) fn web_folders(&self) -> Vec<(Option<String>, Site)> {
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

    pub(super) fn report_registration(&mut self, pack: &Pack, entry: FileId) {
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
        let classes = self.classes();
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

    pub(super) fn node(&self, pack: &Pack, id: &str, item: &Item) -> Node {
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
