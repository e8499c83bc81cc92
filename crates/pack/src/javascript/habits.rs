//! One walk over a script, for what it does to the page that it shares with other packs.

use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, AssignmentExpression, BinaryExpression, Expression, FormalParameters, ObjectProperty,
    Program, PropertyKey, VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::script::{Named, Script};
use super::shapes::{chain, is_indirect, is_node_id, literal, member_chain, property, unwindowed};
use crate::pack::with_room;
use crate::rules::{Finding, Rule};
use crate::source::Site;
use crate::tree::FileId;

const WINDOW: [&str; 6] = ["window", "globalThis", "self", "top", "parent", "frames"];
const SHARED: [&str; 21] = [
    "LiteGraph",
    "LGraph",
    "LGraphCanvas",
    "LGraphNode",
    "LGraphGroup",
    "ContextMenu",
    "app",
    "api",
    "ComfyWidgets",
    "ComfyApp",
    "Object",
    "Array",
    "String",
    "Function",
    "Promise",
    "JSON",
    "Math",
    "Element",
    "HTMLElement",
    "EventTarget",
    "console",
];
const NODE_HOOKS: [&str; 3] = ["nodeCreated", "loadedGraphNode", "beforeRegisterNodeDef"];

pub(super) struct Walk<'s, 'a> {
    pub script: &'s mut Script,
    pub file: FileId,
    pub text: &'a str,
    pub depth: usize,
    pub deepest: usize,
    /// Enclosing functions, branches, loops and `try` statements.
    pub indirect: usize,
    /// Strings, and lists of them, by variable name.
    pub constants: FxHashMap<&'a str, Vec<(&'a str, Span)>>,
    /// The `name` of each object that a variable holds.
    pub names: FxHashMap<&'a str, Named>,
    /// What the `beforeRegisterNodeDef` that is being read calls a node's definition, and its end.
    pub definition: (&'a str, u32),
    /// Variables that hold a `<style>` element.
    pub styles: FxHashSet<&'a str>,
    /// Names of the page's shared objects that the script has taken for something of its own.
    pub shadowed: FxHashSet<&'a str>,
    /// Findings that hold only if the name is not shadowed.
    pub tentative: Vec<(&'a str, Finding)>,
    /// Whether the script anywhere asks where a message is from, once that is looked up.
    pub asks_sender: Option<bool>,
    /// The end of the hook that is being read, until it has asked which node it has.
    pub open_hook: Option<u32>,
}

/// Gives the depth of the deepest expression.
pub(super) fn survey(script: &mut Script, file: FileId, program: &Program) -> usize {
    let mut walk = Walk {
        script,
        file,
        text: program.source_text,
        depth: 0,
        deepest: 0,
        indirect: 0,
        constants: FxHashMap::default(),
        names: FxHashMap::default(),
        definition: ("", 0),
        styles: FxHashSet::default(),
        shadowed: FxHashSet::default(),
        tentative: Vec::new(),
        asks_sender: None,
        open_hook: None,
    };
    walk.visit_program(program);
    let unshadowed = walk
        .tentative
        .into_iter()
        .filter(|(name, _)| !walk.shadowed.contains(name));
    let deepest = walk.deepest;
    script
        .findings
        .extend(unshadowed.map(|(_, finding)| finding));
    if script.is_foreign {
        script.findings.clear();
    }
    deepest
}

impl<'a> Walk<'_, 'a> {
    fn site(&self, span: Span) -> Site {
        Site {
            file: self.file,
            offset: span.start,
        }
    }

    pub(super) fn warn(&mut self, rule: Rule, span: Span, message: impl Into<String>) {
        self.script
            .findings
            .push(Finding::warning(rule, self.site(span), message));
    }

    fn strings(&self, expression: &Expression<'a>) -> Vec<(&'a str, Span)> {
        match expression {
            Expression::Identifier(name) => self
                .constants
                .get(name.name.as_str())
                .cloned()
                .unwrap_or_default(),
            Expression::ArrayExpression(list) => {
                let elements = list
                    .elements
                    .iter()
                    .filter_map(|element| element.as_expression());
                elements
                    .filter_map(|element| Some((literal(element)?, element.span())))
                    .collect()
            }
            _ => Vec::from_iter(literal(expression).map(|text| (text, expression.span()))),
        }
    }

    pub(super) fn named(&self, expression: Option<&Expression<'a>>) -> Option<Named> {
        let expression = expression?;
        let [(text, _)] = self.strings(expression)[..] else {
            return None;
        };
        Some(Named {
            text: text.to_owned(),
            site: self.site(expression.span()),
        })
    }

    pub(super) fn share(&mut self, rule: Rule, name: Option<&Expression<'a>>) {
        self.script
            .shared_names
            .extend(self.named(name).map(|name| (rule, name)));
    }

    pub(super) fn hook(&mut self, ids: &Expression<'a>) {
        for (id, span) in self
            .strings(ids)
            .into_iter()
            .filter(|(id, _)| !id.is_empty())
        {
            self.script.hooks.push(Named {
                text: id.to_owned(),
                site: self.site(span),
            });
        }
    }

    pub(super) fn style_sheet(&mut self, css: &Expression<'a>) {
        if self.named(Some(css)).is_some() {
            self.share(Rule::GlobalCss, Some(css));
        } else {
            self.warn(
                Rule::UnscopedCssInjection,
                css.span(),
                "this style sheet is computed, so its selectors cannot be checked",
            );
        }
    }

    fn variable(&mut self, variable: &VariableDeclarator<'a>) {
        let Some((name, value)) = variable
            .id
            .get_identifier_name()
            .map(|name| name.as_str())
            .zip(variable.init.as_ref())
        else {
            return;
        };
        // `const app = window.app` takes the shared object; any other value is the script's own.
        if chain(value).last() != Some(&name) {
            self.shadow(name);
        }
        if let Expression::CallExpression(call) = value
            && call
                .arguments
                .first()
                .and_then(Argument::as_expression)
                .and_then(literal)
                == Some("style")
        {
            self.styles.insert(name);
        }
        match self.named(property(value, "name")) {
            Some(named) => self.names.insert(name, named),
            None => self.names.remove(name),
        };
        match self.strings(value) {
            strings if strings.is_empty() => drop(self.constants.remove(name)),
            strings => drop(self.constants.insert(name, strings)),
        }
    }

    fn shadow(&mut self, name: &'a str) {
        if WINDOW.contains(&name) || SHARED.contains(&name) {
            self.shadowed.insert(name);
        }
    }

    pub(super) fn write(&mut self, parts: &[&'a str], span: Span) {
        let name = || {
            parts
                .iter()
                .map(|part| if part.is_empty() { "[…]" } else { part })
                .collect::<Vec<_>>()
                .join(".")
        };
        let (root, rule, message) = match unwindowed(parts) {
            ["document", "cookie" | "adoptedStyleSheets"] => (
                "",
                Rule::SharedDocumentWrite,
                format!("`{}` belongs to the whole page", name()),
            ),
            [root, key] if WINDOW.contains(root) && !matches!(*key, "__THREE__" | "location") => (
                *root,
                Rule::GlobalWrite,
                format!("`{}` is a global that any pack may overwrite", name()),
            ),
            [root, _, ..] if SHARED.contains(root) => (
                *root,
                Rule::SharedObjectMonkeypatch,
                format!("`{}` is changed for every pack", name()),
            ),
            _ => return,
        };
        self.tentative
            .push((root, Finding::warning(rule, self.site(span), message)));
    }

    pub(super) fn reorders(&mut self, span: Span) {
        if self.open_hook.take().is_some_and(|end| span.start < end) {
            self.warn(
                Rule::UnscopedNodeHook,
                span,
                "this hook changes the widgets of every node, other packs' too",
            );
        }
    }

    fn assignment(&mut self, assignment: &AssignmentExpression<'a>) {
        let Some(target) = assignment.left.as_member_expression() else {
            if let Some(name) = assignment.left.get_identifier_name() {
                self.constants.remove(name);
                self.names.remove(name);
            }
            return;
        };
        let parts = member_chain(target);
        match parts[..] {
            [style, "textContent" | "innerHTML" | "innerText"] if self.styles.contains(style) => {
                self.style_sheet(&assignment.right);
            }
            [object, "name"] => drop(self.names.remove(object)),
            [.., "widgets" | "widgets_values"] => self.reorders(assignment.span),
            [.., "comfyClass"] => self
                .script
                .editor_nodes
                .extend(self.named(Some(&assignment.right)).map(|id| id.text)),
            _ => {}
        }
        self.write(&parts, assignment.span);
    }

    fn comparison(&mut self, comparison: &BinaryExpression<'a>) {
        for (subject, id) in [
            (&comparison.left, &comparison.right),
            (&comparison.right, &comparison.left),
        ] {
            if comparison.operator.is_equality() && is_node_id(subject, self.definition) {
                self.hook(id);
            }
        }
    }

    fn object_property(&mut self, property: &ObjectProperty<'a>) {
        let ObjectProperty { key, value, .. } = property;
        match value {
            Expression::FunctionExpression(function) => {
                self.method(key, &function.params, property.span);
            }
            Expression::ArrowFunctionExpression(function) => {
                self.method(key, &function.params, property.span);
            }
            _ if key.is_specific_static_name("nodeName") && literal(value).is_some() => {
                self.hook(value);
            }
            _ => {}
        }
    }

    fn method(&mut self, key: &PropertyKey<'a>, parameters: &FormalParameters<'a>, span: Span) {
        let is_named = |name| key.is_specific_static_name(name);
        if NODE_HOOKS.into_iter().any(is_named) {
            self.open_hook = Some(span.end);
            let second = (parameters.items.get(1)).filter(|_| is_named("beforeRegisterNodeDef"));
            let name = second.and_then(|second| second.pattern.get_identifier_name());
            self.definition = (name.map_or("", |name| name.as_str()), span.end);
        }
    }
}

impl<'a> Visit<'a> for Walk<'_, 'a> {
    fn visit_expression(&mut self, expression: &Expression<'a>) {
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        // The parser reads a chain of `+` in a loop, so a tree can be deeper than any stack.
        if self.depth.is_multiple_of(256) {
            with_room(|| walk::walk_expression(self, expression));
        } else {
            walk::walk_expression(self, expression);
        }
        self.depth -= 1;
    }

    fn enter_node(&mut self, kind: AstKind<'a>) {
        self.indirect += usize::from(is_indirect(kind));
        match kind {
            AstKind::VariableDeclarator(variable) => self.variable(variable),
            AstKind::FormalParameter(parameter) => {
                if let Some(name) = parameter
                    .pattern
                    .get_identifier_name()
                    .map(|name| name.as_str())
                {
                    self.constants.remove(name);
                    self.names.remove(name);
                    // Hooks are handed the real `app`.
                    if name != "app" {
                        self.shadow(name);
                    }
                }
            }
            AstKind::AssignmentExpression(assignment) => self.assignment(assignment),
            AstKind::CallExpression(call) => self.call(call),
            AstKind::NewExpression(made) if made.callee.is_specific_id("BroadcastChannel") => {
                self.share(
                    Rule::UnprefixedBroadcastChannel,
                    made.arguments.first().and_then(Argument::as_expression),
                );
            }
            AstKind::BinaryExpression(comparison) => self.comparison(comparison),
            AstKind::SwitchStatement(switch)
                if is_node_id(&switch.discriminant, self.definition) =>
            {
                switch
                    .cases
                    .iter()
                    .filter_map(|case| case.test.as_ref())
                    .for_each(|id| self.hook(id));
            }
            AstKind::ObjectProperty(property) => self.object_property(property),
            AstKind::ObjectMethodProperty(method) => {
                self.method(&method.key, &method.value.params, method.span);
            }
            AstKind::StaticMemberExpression(read)
                if matches!(
                    read.property.name.as_str(),
                    "comfyClass" | "type" | "title" | "name" | "category"
                ) =>
            {
                self.open_hook = None;
            }
            // A helper may be what decides.
            AstKind::IfStatement(branch)
                if self.open_hook.is_some()
                    && branch.test.span().source_text(self.text).contains('(') =>
            {
                self.open_hook = None;
            }
            _ => {}
        }
    }

    fn leave_node(&mut self, kind: AstKind<'a>) {
        self.indirect -= usize::from(is_indirect(kind));
    }
}
