//! The forms that a short text, such as a file's name, can take, and the conditions for each.

use minijinja::machinery::ast::{BinOpKind, CallArg, Expr, Stmt, UnaryOpKind};

use super::Dialect;
use super::lower::Lowering;
use super::parse::{children, parse};

const MOST_SHAPES: usize = 32;
/// Stands between the parts of a condition of which one holds. Canonical text has no space.
const OR: &str = " ";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// With `{{expression}}` wherever a value is printed.
    pub text: String,
    /// The text without those.
    pub literal: String,
    /// All of these hold, each as canonical text; `!` starts one that does not.
    pub given: Vec<String>,
}

impl Shape {
    /// Whether the two cannot both come about, going by their conditions' text.
    pub fn excludes(given: &[String], other: &[String]) -> bool {
        let equation = |condition: &'_ str| {
            Some(
                condition
                    .rsplit_once("==\"")
                    .filter(|_| !condition.starts_with('!'))?
                    .0
                    .to_owned(),
            )
        };
        let clash = |one: &str, two: &str| {
            one.strip_prefix('!') == Some(two)
                || two.strip_prefix('!') == Some(one)
                || (one != two && equation(one).is_some() && equation(one) == equation(two))
        };
        given.iter().any(|ones| {
            other
                .iter()
                .any(|twos| (ones.split(OR)).all(|one| twos.split(OR).all(|two| clash(one, two))))
        })
    }

    /// The conditions under which a `when` is true.
    pub fn conditions_of(when: &str, dialect: &Dialect) -> Vec<String> {
        let when = dialect.readable(when).unwrap_or_default();
        match parse(when.trim(), &dialect.syntax).as_ref().map(children) {
            Ok([Stmt::EmitExpr(emit)]) => conditions(&emit.expr, true, dialect),
            _ => Vec::new(),
        }
    }
}

/// `None` if the text does not parse, or does more than print and choose.
pub fn shapes(text: &str, dialect: &Dialect) -> Option<Vec<Shape>> {
    extend(
        vec![Shape::default()],
        children(&parse(&dialect.readable(text).ok()?, &dialect.syntax).ok()?),
        dialect,
    )
}

fn extend(
    mut shapes: Vec<Shape>,
    statements: &[Stmt<'_>],
    dialect: &Dialect,
) -> Option<Vec<Shape>> {
    for statement in statements {
        shapes = match statement {
            Stmt::EmitRaw(raw) => append(shapes, raw.raw, raw.raw),
            Stmt::EmitExpr(emit) => print(shapes, &emit.expr, dialect),
            Stmt::IfCond(conditional) => {
                let assume = |holds| assuming(&shapes, &conditional.expr, holds, dialect);
                let taken = extend(assume(true), &conditional.true_body, dialect)?;
                [
                    taken,
                    extend(assume(false), &conditional.false_body, dialect)?,
                ]
                .concat()
            }
            _ => return None,
        };
        if shapes.len() > MOST_SHAPES {
            return None;
        }
    }
    Some(shapes)
}

fn print(shapes: Vec<Shape>, expression: &Expr<'_>, dialect: &Dialect) -> Vec<Shape> {
    match expression {
        Expr::Const(constant) => append(
            shapes,
            &constant.value.to_string(),
            &constant.value.to_string(),
        ),
        Expr::IfExpr(conditional) => {
            let assume = |holds| assuming(&shapes, &conditional.test_expr, holds, dialect);
            let otherwise = conditional
                .false_expr
                .iter()
                .fold(assume(false), |shapes, value| print(shapes, value, dialect));
            [
                print(assume(true), &conditional.true_expr, dialect),
                otherwise,
            ]
            .concat()
        }
        other => append(
            shapes,
            &format!("{{{{{}}}}}", canonical(other, dialect).replace('/', "")),
            "",
        ),
    }
}

fn append(mut shapes: Vec<Shape>, text: &str, literal: &str) -> Vec<Shape> {
    for shape in &mut shapes {
        shape.text.push_str(text);
        shape.literal.push_str(literal);
    }
    shapes
}

fn assuming(shapes: &[Shape], condition: &Expr<'_>, holds: bool, dialect: &Dialect) -> Vec<Shape> {
    let assumed = conditions(condition, holds, dialect);
    let possible = shapes
        .iter()
        .filter(|shape| !Shape::excludes(&shape.given, &assumed));
    possible
        .map(|shape| Shape {
            given: [&shape.given[..], &assumed].concat(),
            ..shape.clone()
        })
        .collect()
}

/// The simple conditions that all hold when an expression is true, or when it is false.
pub(super) fn conditions(expression: &Expr<'_>, holds: bool, dialect: &Dialect) -> Vec<String> {
    let signed = |holds: bool, text: String| vec![if holds { text } else { format!("!{text}") }];
    match expression {
        Expr::UnaryOp(unary) if matches!(unary.op, UnaryOpKind::Not) => {
            conditions(&unary.expr, !holds, dialect)
        }
        Expr::BinOp(binary)
            if matches!(
                (binary.op, holds),
                (BinOpKind::ScAnd, true) | (BinOpKind::ScOr, false)
            ) =>
        {
            let mut all = conditions(&binary.left, holds, dialect);
            all.extend(conditions(&binary.right, holds, dialect));
            all
        }
        Expr::BinOp(binary) if matches!(binary.op, BinOpKind::Ne) => signed(
            !holds,
            format!(
                "{}=={}",
                canonical(&binary.left, dialect),
                canonical(&binary.right, dialect)
            ),
        ),
        // As the translation from Jinja2 writes `>=` and `>`, which are the opposites of `<` and `<=`.
        Expr::Filter(filter) if matches!(filter.name, "__at_least" | "__above") => {
            let opposite = if filter.name == "__above" {
                "__at_most"
            } else {
                "__below"
            };
            signed(
                !holds,
                canonical(expression, dialect).replace(filter.name, opposite),
            )
        }
        // That a name is defined is written as the name with a question mark.
        Expr::Test(test) if matches!(test.name, "defined" | "undefined") => signed(
            holds == (test.name == "defined"),
            canonical(&test.expr, dialect) + "?",
        ),
        other => {
            let mut all = signed(holds, canonical(other, dialect));
            all.extend(alternatives(other, dialect).filter(|_| holds));
            all
        }
    }
}

/// An `or`, or an `in` with a list, as one condition.
fn alternatives(expression: &Expr<'_>, dialect: &Dialect) -> Option<String> {
    let (subject, mut items) = match expression {
        Expr::BinOp(binary) if matches!(binary.op, BinOpKind::ScOr) => {
            let side = |side| conditions(side, true, dialect).pop();
            return Some([side(&binary.left)?, side(&binary.right)?].join(OR));
        }
        Expr::BinOp(binary) if matches!(binary.op, BinOpKind::In) => (&binary.left, &binary.right),
        // As the translation from Jinja2 writes `in`, and then a list.
        Expr::Filter(filter) if filter.name == "__in" => match &filter.args[..] {
            [CallArg::Pos(items)] => (filter.expr.as_ref()?, items),
            _ => return None,
        },
        _ => return None,
    };
    if let Expr::Filter(filter) = items {
        items = filter.expr.as_ref().filter(|_| filter.name == "list")?;
    }
    let items = match items {
        Expr::List(list) => &list.items,
        Expr::Tuple(tuple) => &tuple.items,
        _ => return None,
    };
    let subject = canonical(subject, dialect);
    let equations = items
        .iter()
        .map(|item| format!("{subject}=={}", canonical(item, dialect)));
    Some(equations.collect::<Vec<_>>().join(OR))
}

fn canonical(expression: &Expr<'_>, dialect: &Dialect) -> String {
    if let Expr::Var(variable) = expression {
        return variable.id.to_owned();
    }
    let mut lowering = Lowering::new(dialect);
    lowering.expression(expression);
    lowering.text.replace(' ', "")
}
