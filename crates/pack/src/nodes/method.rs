//! Whether a node's method fits its inputs and outputs.

use super::contract::{Contract, Inputs};
use crate::eval::value::{Binding, Value};
use crate::python::{self, exports::Exports};
use crate::rules::{Finding, Rule};
use crate::source::Site;
use jigworks_harness::text::count;
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

/// How many outputs a returned expression holds, where its form shows that.
fn returned(value: &Expr) -> Option<usize> {
    let values = match value {
        Expr::Tuple(tuple) => &tuple.elts[..],
        Expr::Call(call)
            if python::last_name(&call.func) == Some("NodeOutput")
                && call.arguments.find_keyword("block_execution").is_none() =>
        {
            &call.arguments.args
        }
        Expr::Dict(dict) => {
            let result = dict
                .items
                .iter()
                .find(|item| item.key.as_ref().and_then(python::literal) == Some("result"))?;
            return returned(&result.value);
        }
        _ => return None,
    };
    (!values.iter().any(Expr::is_starred_expr)).then_some(values.len())
}

impl Contract<'_, '_> {
    pub(super) fn method(&mut self, method: &Value, inputs: &Inputs, outputs: Option<usize>) {
        let Some((function, definition, site)) = self.function(method) else {
            return;
        };
        self.found.entry_points.insert(site);
        let shared = inputs.known.iter().filter(|input| input.is_shared);
        self.found
            .shared_inputs
            .extend(shared.map(|input| (site, input.name.to_string())));
        let only_raises = matches!(
            ast::helpers::body_without_leading_docstring(&definition.body),
            [Stmt::Raise(_)]
        );
        if function.wrapped || only_raises {
            return;
        }
        let (id, name, parameters) = (
            self.node.id.clone(),
            &definition.name,
            &definition.parameters,
        );
        let has_receiver = !parameters.args.is_empty() || !parameters.posonlyargs.is_empty();
        let taken: Vec<_> = parameters
            .iter_non_variadic_params()
            .skip(usize::from(
                function.binding != Binding::Static && has_receiver,
            ))
            .collect();
        for input in inputs.known.iter().filter(|input| {
            input.always.is_some()
                && parameters.kwarg.is_none()
                && taken.iter().all(|taken| taken.name() != &*input.name)
        }) {
            let message = format!(
                "the node `{id}` has the input `{}`, which `{name}` does not take",
                input.name
            );
            self.report(
                Finding::warning(Rule::NodeParameters, site, message)
                    .certain(input.always == Some(true)),
            );
        }
        for parameter in taken.iter().filter(|parameter| parameter.default.is_none()) {
            let (site, wanted) = (
                Site {
                    offset: parameter.start().into(),
                    ..site
                },
                parameter.name(),
            );
            match inputs.known.iter().find(|input| wanted == &*input.name) {
                None if inputs.complete => {
                    self.report(Finding::error(
                        Rule::NodeParameters,
                        site,
                        format!("`{name}` needs `{wanted}`, which is no input of the node `{id}`"),
                    ));
                }
                Some(input) if input.always == Some(false) => {
                    let message = format!(
                        "`{name}` needs `{wanted}`, but the node `{id}` can run without that input"
                    );
                    self.report(
                        Finding::warning(Rule::NodeParameters, site, message)
                            .help("give the parameter a default"),
                    );
                }
                _ => {}
            }
        }
        if let Some(outputs) = outputs.filter(|outputs| *outputs > 0) {
            self.returns(definition, site, outputs);
        }
    }

    pub(super) fn returns(
        &mut self,
        definition: &ast::StmtFunctionDef,
        site: Site,
        outputs: usize,
    ) {
        let returns = python::own_statements(&definition.body)
            .into_iter()
            .filter_map(Stmt::as_return_stmt);
        let locals = std::cell::LazyCell::new(|| Exports::of_body(&definition.body).names);
        let is_rebound = |name: &str| locals.contains_key(name);

        // ComfyUI lets a wrong number pass until a workflow uses a missing output.
        for statement in returns {
            let site = Site {
                offset: statement.start().into(),
                ..site
            };
            // `return (image)` has no comma, so ComfyUI takes the image's first row for the output.
            let is_bare = match statement.value.as_deref() {
                Some(Expr::Name(name)) => {
                    outputs == 1
                        && definition.parameters.includes(&name.id)
                        && !is_rebound(&name.id)
                }
                Some(
                    Expr::StringLiteral(_)
                    | Expr::FString(_)
                    | Expr::NumberLiteral(_)
                    | Expr::BooleanLiteral(_),
                ) => true,
                _ => false,
            };
            if is_bare {
                let message = format!(
                    "this returns a bare value, but the node `{}` has to return a tuple",
                    self.node.id
                );
                self.report(
                    Finding::warning(Rule::NodeOutputs, site, message)
                        .help("add a comma: `return (value,)`"),
                );
            }
            let length = statement.value.as_deref().and_then(returned);
            if let Some(length) = length.filter(|length| *length != outputs) {
                let message = format!(
                    "this returns {}, but the node `{}` has {}",
                    count(length, "value"),
                    self.node.id,
                    count(outputs, "output")
                );
                self.report(Finding::warning(Rule::NodeOutputs, site, message));
            }
        }
    }
}
