//! Hazards to do with devices, precision and memory.

use ruff_python_ast::Expr;
use ruff_python_ast::helpers::any_over_expr;
use rustc_hash::FxHashSet;

use super::portability::{names_cuda, names_device};
use super::sources::Sources;
use super::{Finding, Rule};
use crate::python::survey::{Call, Survey};
use crate::python::{last_name, literal};

/// Functions of `torch.cuda` that work without a GPU.
const HARMLESS: [&str; 7] = [
    "is_available",
    "device_count",
    "is_initialized",
    "is_built",
    "empty_cache",
    "manual_seed",
    "manual_seed_all",
];
const HALF_TYPES: [&str; 3] = ["torch.float16", "torch.bfloat16", "torch.half"];

pub(super) fn needs_cuda(call: &Call) -> bool {
    call.name
        .strip_prefix("torch.cuda.")
        .is_some_and(|name| !HARMLESS.contains(&name) && !name.starts_with("amp."))
}

pub(super) fn check(sources: &Sources) -> Vec<Finding> {
    let manages = |call: &Call| {
        call.name.starts_with("comfy.model_patcher.")
            || call.name.starts_with("comfy.model_management.")
    };
    let is_managed = sources
        .surveys
        .iter()
        .any(|survey| survey.calls.iter().any(manages));
    sources.each_own(|survey, findings| {
        cpu_into_cuda(survey, findings);
        cuda_literals(survey, findings);
        findings.extend(fixed_precision(survey));
        findings.extend(unmanaged_model(survey).filter(|_| !is_managed));
        for call in &survey.calls {
            let (site, context) = (survey.site(call.node), call.context);
            if needs_cuda(call) && context.at_import() && !context.conditional && !context.guarded {
                findings.push(Finding::warning(
                    Rule::CudaAtImport,
                    site,
                    format!(
                        "`{}` runs at import, and fails without a CUDA device",
                        call.name
                    ),
                ));
            }
            if context.in_loop
                && (call.name == "gc.collect"
                    || matches!(call.method, "empty_cache" | "soft_empty_cache"))
            {
                findings.push(Finding::warning(
                    Rule::CacheClearInLoop,
                    site,
                    format!("`{}` in a loop slows every round", call.method),
                ));
            }
        }
    })
}

fn cpu_into_cuda(survey: &Survey, findings: &mut Vec<Finding>) {
    let mut calls = survey
        .calls
        .iter()
        .filter(|call| needs_cuda(call) && !call.context.conditional && !call.context.guarded)
        .peekable();
    if calls.peek().is_none() {
        return;
    }
    let may_be_cpu = |value: &Expr, conditional: bool| {
        let is_cpu = |part: &Expr| literal(part) == Some("cpu");
        (conditional && names_device(value, "cpu"))
            || any_over_expr(value, |part| {
                part.as_if_expr().is_some_and(|choice| {
                    any_over_expr(&choice.body, is_cpu) || any_over_expr(&choice.orelse, is_cpu)
                })
            })
    };
    let assignments = survey
        .assignments
        .iter()
        .filter(|assignment| may_be_cpu(assignment.value, assignment.context.conditional));
    let variables: FxHashSet<_> = assignments
        .map(|assignment| (assignment.context.scope, survey.text(assignment.target)))
        .collect();
    for call in calls {
        let passed = call
            .node
            .arguments
            .iter_source_order()
            .map(|argument| survey.text(argument.value()));
        for name in passed.filter(|name| {
            [call.context.scope, 0]
                .iter()
                .any(|scope| variables.contains(&(*scope, *name)))
        }) {
            findings.push(Finding::warning(
                Rule::CpuIntoCuda,
                survey.site(call.node),
                format!("`{name}` may be the CPU, which `{}` refuses", call.name),
            ));
        }
    }
}

fn cuda_literals(survey: &Survey, findings: &mut Vec<Finding>) {
    for assignment in survey
        .assignments
        .iter()
        .filter(|assignment| names_cuda(assignment.value))
    {
        let context = assignment.context;
        let scope = context
            .function
            .map_or(survey.module.source.text.as_str(), |function| {
                survey.text(function)
            });
        let has_fallback = context.conditional
            || context.guarded
            || ["is_available", "get_torch_device"]
                .iter()
                .any(|sign| scope.contains(sign));
        if !has_fallback && last_name(assignment.target) != Some("ACCELERATOR") {
            findings.push(Finding::warning(
                Rule::CudaLiteral,
                survey.site(assignment.value),
                "the device is CUDA here, with no fallback",
            ));
        }
    }
}

/// The first place that fixes half precision, in a file that never asks ComfyUI for a dtype.
fn fixed_precision(survey: &Survey) -> Option<Finding> {
    let asks = |call: &Call| {
        call.name.starts_with("comfy.")
            && (call.method.contains("dtype") || call.method.starts_with("should_use_"))
    };
    let fixes = |call: &&Call| {
        let dtype = call
            .node
            .arguments
            .find_argument_value("dtype", if call.method == "to" { 0 } else { usize::MAX });
        let is_half = dtype
            .and_then(|dtype| survey.resolve(dtype, call.context))
            .is_some_and(|dtype| HALF_TYPES.contains(&&*dtype));
        !call.context.conditional
            && (is_half
                || (matches!(call.method, "half" | "bfloat16")
                    && call.node.func.is_attribute_expr()))
    };
    let call = survey
        .calls
        .iter()
        .find(fixes)
        .filter(|_| !survey.calls.iter().any(asks))?;
    Some(Finding::warning(
        Rule::HardcodedPrecision,
        survey.site(call.node),
        "half precision is fixed here, whatever the device",
    ))
}

fn unmanaged_model(survey: &Survey) -> Option<Finding> {
    let loads = |call: &&Call| {
        matches!(
            call.method,
            "from_pretrained" | "load_state_dict" | "load_file"
        ) || call.name == "torch.load"
    };
    let call = survey.calls.iter().find(loads).filter(|_| {
        survey
            .calls
            .iter()
            .any(|call| matches!(call.method, "to" | "cuda"))
    })?;
    Some(Finding::warning(
        Rule::UnmanagedModel,
        survey.site(call.node),
        "these weights go to a device without ComfyUI's knowledge",
    ))
}
