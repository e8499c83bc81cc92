//! Questions about the shape of a piece of a script.

use oxc_ast::AstKind;
use oxc_ast::ast::{Expression, MemberExpression};
use oxc_span::GetSpan;

/// Members of a chain that are followed back towards its start.
const MAX_CHAIN: usize = 12;

/// `["a", "b", "c"]` for `a.b["c"]`. A part that is not a plain name is empty.
pub(super) fn chain<'a>(expression: &Expression<'a>) -> Vec<&'a str> {
    match expression.get_member_expr() {
        Some(member) => member_chain(member),
        None => vec![
            expression
                .get_identifier_reference()
                .map_or("", |name| name.name.as_str()),
        ],
    }
}

fn name_of<'a>(member: &MemberExpression<'a>) -> Option<&'a str> {
    member.static_property_name()?.as_str()
}

pub(super) fn member_chain<'a>(mut link: &MemberExpression<'a>) -> Vec<&'a str> {
    let mut parts = vec![name_of(link).unwrap_or_default()];
    while let Some(inner) = link
        .object()
        .get_member_expr()
        .filter(|_| parts.len() < MAX_CHAIN)
    {
        parts.push(name_of(inner).unwrap_or_default());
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
pub(super) fn unwindowed<'p, 'a>(parts: &'p [&'a str]) -> &'p [&'a str] {
    match parts {
        ["window" | "globalThis", rest @ ..] if rest.len() > 1 => rest,
        _ => parts,
    }
}

pub(super) fn literal<'a>(expression: &Expression<'a>) -> Option<&'a str> {
    match expression {
        Expression::StringLiteral(string) => string.value.as_str(),
        Expression::TemplateLiteral(template) => template.single_quasi()?.as_str(),
        _ => None,
    }
}

pub(super) fn property<'e, 'a>(
    object: &'e Expression<'a>,
    name: &str,
) -> Option<&'e Expression<'a>> {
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

/// `definition` is one more name for `nodeData`, which holds up to an offset.
pub(super) fn is_node_id(expression: &Expression, (definition, end): (&str, u32)) -> bool {
    expression.get_member_expr().is_some()
        && match chain(expression)[..] {
            [.., "comfyClass"] | [.., "nodeData" | "nodeType", "name"] => true,
            [object, "name"] => {
                !object.is_empty() && object == definition && expression.span().start < end
            }
            _ => false,
        }
}

pub(super) fn is_indirect(kind: AstKind) -> bool {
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
