//! Whether a node's class is one that ComfyUI can describe and call.

use std::rc::Rc;

use jigworks_harness::text::count;
use ruff_python_ast::{self as ast};
use ruff_text_size::Ranged;

use super::{Discovery, Node};
use crate::Pack;
use crate::eval::Machine;
use crate::eval::value::{Binding, Code, Function, Item, Kind, ObjectId, Value};
use crate::rules::{Finding, Rule};
use crate::source::Site;

pub(super) const WIDGET_TYPES: [&str; 5] = ["INT", "FLOAT", "STRING", "BOOLEAN", "COMBO"];
pub(super) const SHARED_TYPES: [&str; 9] = [
    "MODEL",
    "VAE",
    "CLIP",
    "CLIP_VISION",
    "LATENT",
    "CONDITIONING",
    "CONTROL_NET",
    "STYLE_MODEL",
    "GLIGEN",
];
/// The hidden inputs that ComfyUI fills in.
const HIDDEN_TYPES: [&str; 6] = [
    "PROMPT",
    "DYNPROMPT",
    "EXTRA_PNGINFO",
    "UNIQUE_ID",
    "AUTH_TOKEN_COMFY_ORG",
    "API_KEY_COMFY_ORG",
];

/// One place in a saved node's `widgets_values`.
pub(crate) type Widget = String;

pub(super) struct Input {
    pub name: Rc<str>,
    /// Whether every call passes it, if it certainly exists.
    pub always: Option<bool>,
    pub is_shared: bool,
}

#[derive(Default)]
pub(super) struct Inputs {
    pub known: Vec<Input>,
    pub complete: bool,
    /// Whether every widget so far is known, so that the next one's position is too.
    pub ordered: bool,
}

pub(super) struct Contract<'c, 'a> {
    pub machine: &'c mut Machine<'a>,
    pub pack: &'a Pack,
    pub class: ObjectId,
    pub node: &'c mut Node,
    pub found: &'c mut Discovery,
}

/// An argument of a call to ComfyUI's V3 API.
pub(super) fn field(
    machine: &Machine,
    record: &Value,
    position: usize,
    name: &str,
) -> Option<Value> {
    let (object, Kind::Record(_, positional)) = machine.heap.kind(record)? else {
        return None;
    };
    machine
        .heap
        .names(object)
        .get(name)
        .or(positional.get(position))
        .cloned()
}

pub(super) fn class_name(machine: &Machine, class: ObjectId) -> String {
    machine
        .heap
        .names(class)
        .get("__name__")
        .and_then(Value::as_str)
        .unwrap_or("?")
        .to_owned()
}

impl<'a> Contract<'_, 'a> {
    pub fn check(mut self) {
        if let Some(Value::Dict(map)) = self.member("BACKEND_MAP").map(|item| item.value) {
            let entries = self.machine.heap.dicts[map].entries.iter();
            self.node.backends = entries
                .filter_map(|(key, entry)| {
                    Some((key.to_string(), entry.item.value.as_str()?.to_owned()))
                })
                .collect();
        }
        if self.machine.is_v3(self.class) {
            self.version_3();
        } else {
            self.version_1();
        }
    }

    pub(super) fn member(&self, name: &str) -> Option<Item> {
        self.machine.heap.inherited(self.class, name).cloned()
    }

    pub(super) fn report(&mut self, finding: Finding) {
        self.found.findings.push(finding);
    }

    /// Whether the class's own code may set an attribute, on an instance or on the class.
    fn is_assigned(&self, name: &str) -> bool {
        let heap = &self.machine.heap;
        let target = format!(".{name}");
        heap.lineage(self.class).any(|class| {
            let text = &self.pack.python(heap.objects[class].site.file).source.text;
            let body = heap
                .class(class)
                .and_then(|class| class.definition)
                .map_or("", |definition| &text[definition.range()]);
            let mut rests = body.split(&target).skip(1).map(str::trim_start);
            rests.any(|rest| rest.starts_with('=') && !rest.starts_with("=="))
                || body.contains("setattr(self")
                || body.contains("setattr(cls")
                || body.contains("def __getattr")
        })
    }

    /// Reports a member that the class certainly lacks.
    fn require(&mut self, rule: Rule, name: &str, site: Site, message: &str) {
        let heap = &self.machine.heap;
        let has_metaclass = heap
            .class(self.class)
            .is_some_and(|class| class.metaclass.is_some());
        if self.machine.is_closed(self.class) && !self.is_assigned(name) && !has_metaclass {
            self.report(Finding::error(
                rule,
                site,
                format!("the node `{}` {message}", self.node.id),
            ));
        }
    }

    fn version_1(&mut self) {
        let (inputs, outputs) = (self.inputs(), self.outputs());
        // A node with no outputs that is no output node is a note: it never runs.
        let is_note = outputs == Some(0) && self.member("OUTPUT_NODE").is_none();
        for name in ["INPUT_TYPES", "RETURN_TYPES", "FUNCTION"] {
            if self.member(name).is_none() && !(is_note && name == "FUNCTION") {
                self.require(
                    Rule::NodeAttribute,
                    name,
                    self.machine.heap.objects[self.class].site,
                    &format!("has no `{name}`"),
                );
            }
        }
        let Some(Item {
            value: Value::Str(name),
            site,
            ..
        }) = self.member("FUNCTION")
        else {
            return;
        };
        if self.is_assigned("FUNCTION") || self.is_assigned(&name) {
            return;
        }
        let before = self.found.findings.len();
        self.named_method(&name, site, &inputs, outputs);
        for finding in self.found.findings[before..].iter_mut().filter(|_| is_note) {
            finding.severity = jigworks_harness::Severity::Warning;
        }
    }

    fn named_method(&mut self, name: &str, site: Site, inputs: &Inputs, outputs: Option<usize>) {
        let Some(method) = self.member(name) else {
            let before = self.found.findings.len();
            self.require(
                Rule::NodeFunction,
                name,
                site,
                &format!("has no method `{name}`, which its `FUNCTION` names"),
            );
            let names = self
                .machine
                .heap
                .lineage(self.class)
                .flat_map(|class| self.machine.heap.names(class).entries.keys());
            if let (Some(finding), Some(near)) = (
                self.found.findings.get_mut(before),
                jigworks_harness::text::closest(name, names),
            ) {
                finding.help = Some(format!("did you mean `{near}`?"));
            }
            return;
        };
        self.method(&method.value, inputs, outputs);
    }

    pub(super) fn function(
        &self,
        value: &Value,
    ) -> Option<(Function<'a>, &'a ast::StmtFunctionDef, Site)> {
        let (
            object,
            Kind::Function(
                function @ Function {
                    code: Code::Def(definition),
                    ..
                },
            ),
        ) = self.machine.heap.kind(value)?
        else {
            return None;
        };
        Some((
            function.clone(),
            *definition,
            self.machine.heap.objects[object].site,
        ))
    }

    fn inputs(&mut self) -> Inputs {
        if let Some((function, definition, site)) = self
            .member("INPUT_TYPES")
            .and_then(|member| self.function(&member.value))
            && (function.binding, function.wrapped) == (Binding::Instance, false)
            && definition
                .parameters
                .args
                .first()
                .is_some_and(|first| first.default.is_none())
        {
            let message = format!(
                "`INPUT_TYPES` of the node `{}` is called on the class, but needs an instance",
                self.node.id
            );
            self.report(
                Finding::error(Rule::NodeAttribute, site, message)
                    .help("put `@classmethod` above it"),
            );
        }
        let Some(Value::Dict(table)) = self
            .machine
            .invoke(&Value::Object(self.class), "INPUT_TYPES")
        else {
            return Inputs::default();
        };
        let table = self.machine.heap.dicts[table].clone();
        let mut inputs = Inputs {
            known: Vec::new(),
            complete: table.open.is_none(),
            ordered: true,
        };
        for section in ["required", "optional", "hidden"] {
            match table.get(section) {
                Some(Value::Dict(entries)) => {
                    let entries = self.machine.heap.dicts[*entries].clone();
                    inputs.complete &= entries.open.is_none();
                    for (name, entry) in entries.entries {
                        self.input(&mut inputs, section, name, &entry.item);
                    }
                }
                Some(_) => inputs.complete = false,
                None => {}
            }
            inputs.ordered &= inputs.complete;
        }
        inputs
    }

    fn input(&mut self, inputs: &mut Inputs, section: &str, name: Rc<str>, item: &Item) {
        let parts = self
            .machine
            .members(&item.value)
            .ok()
            .filter(|_| matches!(item.value, Value::List(_)))
            .unwrap_or_default()
            .items;
        let option = |name| match parts.get(1).map(|options| &options.value) {
            Some(Value::Dict(options)) => self.machine.heap.dicts[*options]
                .get(name)
                .and_then(|value| self.machine.heap.truth(value)),
            _ => None,
        };
        let is_widget = match parts.first().map(|kind| &kind.value) {
            Some(Value::Str(kind)) => WIDGET_TYPES.contains(&&**kind),
            // A computed type is nearly always a list of files or of samplers.
            Some(Value::List(_) | Value::Unknown(_) | Value::External(_)) => true,
            _ => false,
        } && option("forceInput") != Some(true);
        let has_control =
            option("control_after_generate").unwrap_or(matches!(&*name, "seed" | "noise_seed"));
        let always = match section {
            "required" => true,
            "optional" => is_widget && !parts[0].value.is_opaque(),
            _ if item
                .value
                .as_str()
                .is_some_and(|kind| HIDDEN_TYPES.contains(&kind)) =>
            {
                true
            }
            _ => {
                return inputs.known.push(Input {
                    name,
                    always: None,
                    is_shared: false,
                });
            }
        };
        inputs.ordered &= item.doubt.is_none();
        if is_widget && inputs.ordered && section != "hidden" {
            self.widget(&name, has_control);
        }
        let is_shared = parts
            .first()
            .and_then(|kind| kind.value.as_str())
            .is_some_and(|kind| SHARED_TYPES.contains(&kind));
        inputs.known.push(Input {
            name,
            always: item.doubt.is_none().then_some(always),
            is_shared,
        });
    }

    pub(super) fn widget(&mut self, name: &str, has_control: bool) {
        self.node.widgets.push(name.to_owned());
        self.node.widgets.extend(has_control.then(Widget::new));
    }

    /// The number of outputs, if it is known.
    fn outputs(&mut self) -> Option<usize> {
        let [types, names] = ["RETURN_TYPES", "RETURN_NAMES"].map(|name| {
            let item = self.member(name)?;
            match &item.value {
                Value::List(list) => {
                    let list = &self.machine.heap.lists[*list];
                    list.is_exact().then_some((list.items.len(), item.site))
                }
                Value::Str(text) if text.len() > 1 => {
                    let message = format!(
                        "`{name}` of the node `{}` is a string, so each letter counts as an output",
                        self.node.id
                    );
                    let finding = Finding::warning(Rule::NodeOutputs, item.site, message)
                        .certain(name == "RETURN_TYPES");
                    self.report(finding.help(format!("add a comma: `(\"{text}\",)`")));
                    None
                }
                _ => None,
            }
        });
        let (outputs, _) = types?;
        if let Some((named, site)) = names.filter(|(named, _)| *named != outputs) {
            let message = format!(
                "the node `{}` has {} but {} in `RETURN_NAMES`",
                self.node.id,
                count(outputs, "output"),
                count(named, "name")
            );
            self.report(Finding::warning(Rule::NodeOutputs, site, message));
        }
        Some(outputs)
    }
}
