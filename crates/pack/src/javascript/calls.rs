//! What the calls in a script do to the page.

use super::habits::Walk;
use super::shapes::{chain, is_node_id, literal, property, unwindowed};
use crate::rules::Rule;
use oxc_ast::ast::{Argument, CallExpression, Expression};
use oxc_span::GetSpan;

const INSERTIONS: [&str; 7] = [
    "append",
    "appendChild",
    "prepend",
    "insertBefore",
    "insertAdjacentElement",
    "insertAdjacentHTML",
    "replaceChildren",
];

const REORDERINGS: [&str; 6] = ["reverse", "sort", "splice", "shift", "unshift", "pop"];

impl<'a> Walk<'_, 'a> {
    pub(super) fn call(&mut self, call: &CallExpression<'a>) {
        let argument = |position: usize| {
            call.arguments
                .get(position)
                .and_then(Argument::as_expression)
        };
        let (parts, first) = (chain(&call.callee), argument(0));
        match unwindowed(&parts) {
            [.., "registerExtension"] => {
                let name = match first.and_then(Expression::get_identifier_reference) {
                    Some(variable) => self.names.get(variable.name.as_str()).cloned(),
                    None => self.named(first.and_then(|extension| property(extension, "name"))),
                };
                if let Some(name) = name {
                    self.script
                        .extensions
                        .push((name.clone(), self.indirect == 0));
                    self.script
                        .shared_names
                        .push((Rule::UnnamespacedExtension, name));
                }
            }
            [.., "registerNodeType"] => self
                .script
                .editor_nodes
                .extend(self.named(first).map(|id| id.text)),
            ["customElements", "define"] => self.share(Rule::UnnamespacedCustomElement, first),
            ["localStorage" | "sessionStorage", "setItem"] => {
                self.share(Rule::UnprefixedStorageKey, first);
            }
            [.., "parent" | "top" | "window" | "opener", "postMessage"] => self.share(
                Rule::UnprefixedMessageType,
                first.and_then(|message| property(message, "type")),
            ),
            [.., "insertRule"] => first.into_iter().for_each(|css| self.style_sheet(css)),
            [.., "$el"] if first.and_then(literal) == Some("style") => {
                argument(1)
                    .and_then(|options| property(options, "textContent"))
                    .into_iter()
                    .for_each(|css| self.style_sheet(css));
            }
            parts => self.page_call(call, parts),
        }
    }

    /// Calls that reach into what the pack shares with others.
    pub(super) fn page_call(&mut self, call: &CallExpression<'a>, parts: &[&'a str]) {
        let argument = |position: usize| {
            call.arguments
                .get(position)
                .and_then(Argument::as_expression)
        };
        let first = argument(0);
        match parts {
            ["document", .., "addEventListener"]
                if first.and_then(literal) != Some("DOMContentLoaded") =>
            {
                self.warn(
                    Rule::DocumentLevelListener,
                    call.span,
                    "this listener hears the events of the whole page",
                );
            }
            ["window" | "globalThis", "addEventListener"] | ["addEventListener"]
                if first.and_then(literal) == Some("message") =>
            {
                if let Some(handler) = argument(1) {
                    self.message_listener(handler);
                }
            }
            ["document", place, .., method] if INSERTIONS.contains(method) && *place != "head" => {
                self.warn(
                    Rule::SharedDomInjection,
                    call.span,
                    "this adds an element to the page that all packs share",
                );
            }
            ["Object", "assign" | "defineProperty" | "defineProperties"] => {
                if let Some(target) = first {
                    self.write(&[&chain(target)[..], &[""]].concat(), call.span);
                }
            }
            [.., "widgets" | "widgets_values", method] if REORDERINGS.contains(method) => {
                self.reorders(call.span);
            }
            [.., "includes" | "has"] if first.is_some_and(|id| is_node_id(id, self.definition)) => {
                if let Some(method) = call.callee.get_member_expr() {
                    self.hook(method.object());
                }
            }
            _ => {}
        }
    }

    pub(super) fn message_listener(&mut self, handler: &Expression<'a>) {
        let asks = |text: &str| text.contains("source") || text.contains("origin");
        let is_guarded = if handler.is_function() {
            asks(handler.span().source_text(self.text))
        } else {
            *self.asks_sender.get_or_insert_with(|| asks(self.text))
        };
        if !is_guarded {
            self.warn(
                Rule::UnguardedMessageListener,
                handler.span(),
                "this handler takes messages from any frame on the page",
            );
        }
    }
}
