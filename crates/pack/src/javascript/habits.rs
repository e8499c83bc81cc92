//! One walk over a script, for what it does to the page that it shares with other packs.

use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, AssignmentExpression, BinaryExpression, CallExpression, Declaration, Expression,
    ImportDeclarationSpecifier, MemberExpression, ObjectProperty, Program, Statement,
    VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::script::{Named, Script};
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
const INSERTIONS: [&str; 7] = [
    "append",
    "appendChild",
    "prepend",
    "insertBefore",
    "insertAdjacentElement",
    "insertAdjacentHTML",
    "replaceChildren",
];
const NODE_HOOKS: [&str; 3] = ["nodeCreated", "loadedGraphNode", "beforeRegisterNodeDef"];
const REORDERINGS: [&str; 6] = ["reverse", "sort", "splice", "shift", "unshift", "pop"];
/// Members of a chain that are followed back towards its start.
const MAX_CHAIN: usize = 12;

struct Walk<'s, 'a> {
    script: &'s mut Script,
    file: FileId,
    text: &'a str,
    depth: usize,
    /// Enclosing functions, branches, loops and `try` statements.
    indirect: usize,
    /// Strings, and lists of them, by variable name.
    constants: FxHashMap<&'a str, Vec<(&'a str, Span)>>,
    /// Variables that hold a `<style>` element.
    styles: FxHashSet<&'a str>,
    /// Names of the page's shared objects that the script has taken for something of its own.
    shadowed: FxHashSet<&'a str>,
    /// Findings that hold only if the name is not shadowed.
    tentative: Vec<(&'a str, Finding)>,
    /// The end of the hook that is being read, until it has asked which node it has.
    open_hook: Option<u32>,
}

pub(super) fn survey(script: &mut Script, file: FileId, program: &Program) {
    let mut walk = Walk {
        script,
        file,
        text: program.source_text,
        depth: 0,
        indirect: 0,
        constants: FxHashMap::default(),
        styles: FxHashSet::default(),
        shadowed: FxHashSet::default(),
        tentative: Vec::new(),
        open_hook: None,
    };
    walk.visit_program(program);
    let unshadowed = walk
        .tentative
        .into_iter()
        .filter(|(name, _)| !walk.shadowed.contains(name));
    script
        .findings
        .extend(unshadowed.map(|(_, finding)| finding));
    if script.is_foreign {
        script
            .findings
            .retain(|finding| finding.rule == Rule::JavascriptSyntax);
    }
}

/// `["a", "b", "c"]` for `a.b["c"]`. A part that is not a plain name is empty.
fn chain<'a>(expression: &Expression<'a>) -> Vec<&'a str> {
    match expression.get_member_expr() {
        Some(member) => member_chain(member),
        None => vec![
            expression
                .get_identifier_reference()
                .map_or("", |name| name.name.as_str()),
        ],
    }
}

fn member_chain<'a>(mut link: &MemberExpression<'a>) -> Vec<&'a str> {
    let mut parts = vec![link.static_property_name().unwrap_or_default()];
    while let Some(inner) = link
        .object()
        .get_member_expr()
        .filter(|_| parts.len() < MAX_CHAIN)
    {
        parts.push(inner.static_property_name().unwrap_or_default());
        link = inner;
    }
    parts.push(
        link.object()
            .get_identifier_reference()
            .map_or("", |name| name.name.as_str()),
    );
    parts.reverse();
    parts
}

/// The chain without a `window.` in front of something that has members of its own.
fn unwindowed<'p, 'a>(parts: &'p [&'a str]) -> &'p [&'a str] {
    match parts {
        ["window" | "globalThis", rest @ ..] if rest.len() > 1 => rest,
        _ => parts,
    }
}

fn literal<'a>(expression: &Expression<'a>) -> Option<&'a str> {
    match expression {
        Expression::StringLiteral(string) => Some(string.value.as_str()),
        Expression::TemplateLiteral(template) => template.single_quasi().map(|text| text.as_str()),
        _ => None,
    }
}

fn property<'e, 'a>(object: &'e Expression<'a>, name: &str) -> Option<&'e Expression<'a>> {
    let Expression::ObjectExpression(object) = object else {
        return None;
    };
    let mut properties = object
        .properties
        .iter()
        .filter_map(|property| property.as_property());
    properties
        .find(|property| property.key.is_specific_static_name(name))
        .map(|property| &property.value)
}

fn is_node_id(expression: &Expression) -> bool {
    expression.get_member_expr().is_some()
        && matches!(
            chain(expression)[..],
            [.., "comfyClass"] | [.., "nodeData" | "nodeType", "name"]
        )
}

fn is_indirect(kind: AstKind) -> bool {
    matches!(
        kind,
        AstKind::Function(_)
            | AstKind::ArrowFunctionExpression(_)
            | AstKind::Class(_)
            | AstKind::IfStatement(_)
            | AstKind::TryStatement(_)
            | AstKind::ConditionalExpression(_)
            | AstKind::LogicalExpression(_)
            | AstKind::SwitchStatement(_)
    ) || kind.is_iteration_statement()
}

impl<'a> Walk<'_, 'a> {
    fn site(&self, span: Span) -> Site {
        Site {
            file: self.file,
            offset: span.start,
        }
    }

    fn warn(&mut self, rule: Rule, span: Span, message: impl Into<String>) {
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

    fn named(&self, expression: Option<&Expression<'a>>) -> Option<Named> {
        let expression = expression?;
        let [(text, _)] = self.strings(expression)[..] else {
            return None;
        };
        Some(Named {
            text: text.to_owned(),
            site: self.site(expression.span()),
        })
    }

    fn share(&mut self, rule: Rule, name: Option<&Expression<'a>>) {
        self.script
            .shared_names
            .extend(self.named(name).map(|name| (rule, name)));
    }

    fn hook(&mut self, ids: &Expression<'a>) {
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

    fn style_sheet(&mut self, css: &Expression<'a>) {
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

    fn write(&mut self, parts: &[&'a str], span: Span) {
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

    fn reorders(&mut self, span: Span) {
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
            assignment
                .left
                .get_identifier_name()
                .and_then(|name| self.constants.remove(name));
            return;
        };
        let parts = member_chain(target);
        match parts[..] {
            [style, "textContent" | "innerHTML" | "innerText"] if self.styles.contains(style) => {
                self.style_sheet(&assignment.right)
            }
            [.., "widgets" | "widgets_values"] => self.reorders(assignment.span),
            [.., "comfyClass"] => self
                .script
                .editor_nodes
                .extend(self.named(Some(&assignment.right)).map(|id| id.text)),
            _ => {}
        }
        self.write(&parts, assignment.span);
    }

    fn call(&mut self, call: &CallExpression<'a>) {
        let argument = |position: usize| {
            call.arguments
                .get(position)
                .and_then(Argument::as_expression)
        };
        let (parts, first) = (chain(&call.callee), argument(0));
        match unwindowed(&parts) {
            [.., "registerExtension"] => {
                let name = first.and_then(|extension| property(extension, "name"));
                self.share(Rule::UnnamespacedExtension, name);
                self.script
                    .extensions
                    .extend(self.named(name).map(|name| (name, self.indirect == 0)));
            }
            [.., "registerNodeType"] => self
                .script
                .editor_nodes
                .extend(self.named(first).map(|id| id.text)),
            ["customElements", "define"] => self.share(Rule::UnnamespacedCustomElement, first),
            ["localStorage" | "sessionStorage", "setItem"] => {
                self.share(Rule::UnprefixedStorageKey, first)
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
                self.reorders(call.span)
            }
            [.., "includes" | "has"] if first.is_some_and(is_node_id) => {
                if let Some(method) = call.callee.get_member_expr() {
                    self.hook(method.object());
                }
            }
            _ => {}
        }
    }

    fn message_listener(&mut self, handler: &Expression<'a>) {
        let asks = |text: &str| text.contains("source") || text.contains("origin");
        let scope = if handler.is_function() {
            handler.span().source_text(self.text)
        } else {
            self.text
        };
        if !asks(scope) {
            self.warn(
                Rule::UnguardedMessageListener,
                handler.span(),
                "this handler takes messages from any frame on the page",
            );
        }
    }

    fn comparison(&mut self, comparison: &BinaryExpression<'a>) {
        for (subject, id) in [
            (&comparison.left, &comparison.right),
            (&comparison.right, &comparison.left),
        ] {
            if comparison.operator.is_equality() && is_node_id(subject) {
                self.hook(id);
            }
        }
    }

    fn object_property(&mut self, property: &ObjectProperty<'a>) {
        if property.value.is_function()
            && NODE_HOOKS
                .iter()
                .any(|hook| property.key.is_specific_static_name(hook))
        {
            self.open_hook = Some(property.span.end);
        } else if property.key.is_specific_static_name("nodeName")
            && literal(&property.value).is_some()
        {
            self.hook(&property.value);
        }
    }

    /// A name declared twice in one block is a syntax error that the parser leaves to us.
    fn redeclarations(&mut self, statements: &[Statement<'a>], is_module: bool) {
        let mut seen: FxHashMap<&str, bool> = FxHashMap::default();
        for statement in statements {
            let declaration = match statement {
                Statement::ExportDeclaration(export) => Some(&export.declaration),
                _ => statement.as_declaration(),
            };
            let (names, is_lexical): (Vec<_>, _) = match (declaration, statement) {
                (Some(Declaration::VariableDeclaration(variables)), _) => (
                    variables
                        .declarations
                        .iter()
                        .flat_map(|variable| variable.id.get_binding_identifiers())
                        .collect(),
                    !variables.kind.is_var(),
                ),
                (Some(Declaration::FunctionDeclaration(function)), _) => {
                    (function.id.iter().collect(), is_module)
                }
                (Some(Declaration::ClassDeclaration(class)), _) => {
                    (class.id.iter().collect(), true)
                }
                (_, Statement::ImportDeclaration(import)) => (
                    import
                        .specifiers
                        .iter()
                        .flatten()
                        .map(ImportDeclarationSpecifier::local)
                        .collect(),
                    true,
                ),
                _ => continue,
            };
            for name in names {
                if seen
                    .insert(name.name.as_str(), is_lexical)
                    .is_some_and(|was_lexical| was_lexical || is_lexical)
                {
                    let finding = Finding::error(
                        Rule::JavascriptSyntax,
                        self.site(name.span),
                        format!("`{}` is declared twice", name.name),
                    );
                    self.script.findings.push(finding);
                }
            }
        }
    }
}

impl<'a> Visit<'a> for Walk<'_, 'a> {
    fn visit_expression(&mut self, expression: &Expression<'a>) {
        self.depth += 1;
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
            AstKind::Program(program) => self.redeclarations(&program.body, true),
            AstKind::BlockStatement(block) => self.redeclarations(&block.body, false),
            AstKind::FunctionBody(body) => self.redeclarations(&body.statements, false),
            AstKind::WithStatement(statement) => {
                self.script.findings.push(Finding::error(
                    Rule::JavascriptSyntax,
                    self.site(statement.span),
                    "a module cannot use `with`",
                ));
            }
            AstKind::VariableDeclarator(variable) => self.variable(variable),
            AstKind::FormalParameter(parameter) => {
                if let Some(name) = parameter
                    .pattern
                    .get_identifier_name()
                    .map(|name| name.as_str())
                {
                    self.constants.remove(name);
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
            AstKind::SwitchStatement(switch) if is_node_id(&switch.discriminant) => {
                switch
                    .cases
                    .iter()
                    .filter_map(|case| case.test.as_ref())
                    .for_each(|id| self.hook(id));
            }
            AstKind::ObjectProperty(property) => self.object_property(property),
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
                self.open_hook = None
            }
            _ => {}
        }
    }

    fn leave_node(&mut self, kind: AstKind<'a>) {
        self.indirect -= usize::from(is_indirect(kind));
    }
}
