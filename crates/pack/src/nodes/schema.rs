//! The inputs and outputs that a V3 node's schema declares.

use super::contract::{Contract, Input, Inputs, SHARED_TYPES, WIDGET_TYPES, field};
use crate::eval::Machine;
use crate::eval::value::{Kind, List, Value};
use crate::rules::{Finding, Rule};

impl Contract<'_, '_> {
    pub(super) fn version_3(&mut self) {
        let schema = self
            .machine
            .invoke(&Value::Object(self.class), "define_schema")
            .unwrap_or(Value::None);
        let [declared, outputs] = ["inputs", "outputs"].map(|name| {
            match field(self.machine, &schema, usize::MAX, name) {
                Some(Value::List(list)) => Some(self.machine.heap.lists[list].clone()),
                _ => None,
            }
        });
        let is_set = |machine: &Machine, record: &Value, name| {
            field(machine, record, usize::MAX, name).is_some_and(|flag| flag != Value::Bool(false))
        };
        let complete = declared.as_ref().is_some_and(|list| list.open.is_none())
            && !is_set(self.machine, &schema, "accept_all_inputs");
        let mut inputs = Inputs {
            known: Vec::new(),
            complete,
            ordered: true,
        };
        let mut declared = declared.unwrap_or_default().items;
        declared.sort_by_key(|item| is_set(self.machine, &item.value, "optional"));
        for item in declared {
            let (Some(Value::Str(name)), Some((_, Kind::Record(kind, _)))) = (
                field(self.machine, &item.value, 0, "id"),
                self.machine.heap.kind(&item.value),
            ) else {
                (inputs.complete, inputs.ordered) = (false, false);
                continue;
            };
            let kind = kind.rsplit('.').nth(1).unwrap_or_default().to_uppercase();
            let is_widget =
                WIDGET_TYPES.contains(&&*kind) && !is_set(self.machine, &item.value, "force_input");
            if inputs.ordered && (is_widget || kind == "DYNAMICCOMBO") {
                self.widget(
                    &name,
                    is_set(self.machine, &item.value, "control_after_generate")
                        || matches!(&*name, "seed" | "noise_seed"),
                );
            }
            inputs.ordered &= item.doubt.is_none()
                && !matches!(&*kind, "DYNAMICCOMBO" | "MULTITYPE" | "MULTICOMBO");
            let always = item
                .doubt
                .is_none()
                .then(|| is_widget || !is_set(self.machine, &item.value, "optional"));
            let is_shared = SHARED_TYPES
                .iter()
                .any(|shared| shared.replace('_', "") == kind);
            inputs.known.push(Input {
                name,
                always,
                is_shared,
            });
        }
        match self.member("execute") {
            Some(method) => self.method(
                &method.value,
                &inputs,
                outputs.filter(List::is_exact).map(|list| list.items.len()),
            ),
            None if self
                .machine
                .heap
                .class(self.class)
                .is_some_and(|class| class.foreign.len() == 1) =>
            {
                let site = self.machine.heap.objects[self.class].site;
                self.report(Finding::error(
                    Rule::NodeFunction,
                    site,
                    format!("the node `{}` has no method `execute`", self.node.id),
                ));
            }
            None => {}
        }
    }
}
