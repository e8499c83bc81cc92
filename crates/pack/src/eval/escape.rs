//! What may become of values that are handed to code which is not followed.

use ruff_text_size::Ranged;

use super::value::{Code, Kind, Value};
use super::{Arguments, Machine, Outcome};

impl Machine<'_> {
    /// A call that is not followed.
    pub(super) fn escape(&mut self, arguments: &Arguments) -> Outcome {
        self.spend(arguments.positional.len())?;
        let keywords = arguments.keywords.iter().map(|(_, value)| value);
        for value in arguments.positional.iter().chain(keywords) {
            self.lose(value);
            if let Some(path) = value.as_path() {
                self.touch(path);
            } else if self.may_register(value) {
                let doubt = self.doubt("code outside the pack decides whether this runs");
                let arguments = Arguments {
                    open: true,
                    ..Arguments::of([self.unknown()])
                };
                self.perhaps(Some(doubt), |machine| machine.call(value, arguments))?;
            }
        }
        Ok(self.unknown())
    }

    /// A node class may get registered out of sight. A container may be added to, which is
    /// presumed if it is empty or holds nodes.
    pub(super) fn lose(&mut self, value: &Value) {
        let node = self
            .class_in(value)
            .filter(|class| self.heap.is_node(*class));
        self.trace.lost.extend(node.map(|class| (class, self.here)));
        let doubt = Some(self.doubt("it is filled by code outside the pack"));
        match value {
            Value::Dict(dict) if node.is_some() || self.heap.dicts[*dict].entries.is_empty() => {
                self.heap.dicts[*dict].open = doubt;
            }
            Value::List(list) if node.is_some() || self.heap.lists[*list].items.is_empty() => {
                self.heap.lists[*list].open = doubt;
            }
            Value::Method(receiver, _) => self.lose(receiver),
            _ => {}
        }
    }

    /// Whether it is a function that speaks of a table of nodes. To follow every callback would
    /// take a pack's request handlers for code that runs at load.
    pub(super) fn may_register(&self, value: &Value) -> bool {
        let (Value::Object(object) | Value::Bound(object, _)) = value else {
            return false;
        };
        let object = &self.heap.objects[*object];
        let Kind::Function(function) = &object.kind else {
            return false;
        };
        let range = match function.code {
            Code::Def(definition) => definition.range(),
            Code::Lambda(lambda) => lambda.range(),
        };
        let file = self.heap.scopes[function.closure].file;
        self.pack.python(file).source.text[range].contains("CLASS_MAPPINGS")
    }
}
