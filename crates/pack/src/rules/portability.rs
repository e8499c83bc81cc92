//! Code that works on its author's machine, but not under another locale or on another device.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::{self as ast, Expr};

use super::sources::Sources;
use super::{Finding, Rule};
use crate::python::survey::{Call, Survey};
use crate::python::{last_name, literal};
use crate::source::read_bytes;

const LAYERS: [&str; 9] = [
    "Linear",
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "LayerNorm",
    "GroupNorm",
    "Embedding",
];
const LOG_METHODS: [&str; 7] = [
    "debug",
    "info",
    "warning",
    "warn",
    "error",
    "exception",
    "critical",
];
/// The bytes that Python's cp1252 cannot decode.
const UNDEFINED_IN_CP1252: [u8; 5] = [0x81, 0x8d, 0x8f, 0x90, 0x9d];

pub(super) fn check(sources: &Sources) -> Vec<Finding> {
    sources.each_own(|survey, findings| {
        for call in survey.calls.iter().filter(|call| !call.context.dormant) {
            findings.extend(open_encoding(sources, survey, call));
            findings.extend(console_encoding(survey, call));
            findings
                .extend(torch(survey, call).map(|(rule, message)| {
                    Finding::warning(rule, survey.site(call.node), message)
                }));
        }
    })
}

fn open_encoding(sources: &Sources, survey: &Survey, call: &Call) -> Option<Finding> {
    let arguments = &call.node.arguments;
    let is_method = call.name.is_empty() && call.node.func.is_attribute_expr();
    let is_text = |mode: Option<&Expr>| {
        mode.is_none_or(|mode| {
            literal(mode).is_some_and(|mode| mode.len() <= 3 && !mode.contains('b'))
        })
    };
    let encoding_position = match call.method {
        "open"
            if matches!(&*call.name, "open" | "io.open")
                && is_text(arguments.find_argument_value("mode", 1)) =>
        {
            3
        }
        "open"
            if is_method
                && is_on_path(call)
                && is_text(arguments.find_argument_value("mode", 0)) =>
        {
            2
        }
        "read_text" if is_method => 0,
        "write_text" if is_method => 1,
        _ => return None,
    };
    let spreads = arguments.args.iter().any(Expr::is_starred_expr)
        || arguments
            .keywords
            .iter()
            .any(|keyword| keyword.arg.is_none());
    if spreads
        || arguments
            .find_argument_value("encoding", encoding_position)
            .is_some_and(|encoding| !encoding.is_none_literal_expr())
    {
        return None;
    }
    let (site, tree) = (survey.site(call.node), &sources.pack.tree);
    let mut read = sources
        .discovery
        .opened
        .iter()
        .filter(|(opened, _)| *opened == site)
        .map(|(_, file)| tree.path(*file));
    let fails = |path: &&str| {
        read_bytes(&tree.root.join(path))
            .is_ok_and(|bytes| bytes.iter().any(|byte| UNDEFINED_IN_CP1252.contains(byte)))
    };
    Some(
        match read
            .find(fails)
            .filter(|_| arguments.find_keyword("errors").is_none())
        {
            Some(path) => Finding::error(
                Rule::OpenEncoding,
                site,
                format!(
                    "this opens `{path}` at load with the locale's encoding, which fails on it under Windows' cp1252"
                ),
            ),
            None => Finding::warning(
                Rule::OpenEncoding,
                site,
                format!(
                    "`{}` uses the locale's encoding, which on Windows is not UTF-8",
                    call.method
                ),
            ),
        },
    )
}

/// Whether a method is called on something that is plainly a `pathlib` path.
fn is_on_path(call: &Call) -> bool {
    match call
        .node
        .func
        .as_attribute_expr()
        .map(|method| &*method.value)
    {
        Some(Expr::Call(made)) => last_name(&made.func) == Some("Path"),
        Some(Expr::BinOp(joined)) => joined.op.is_div(),
        Some(other) => last_name(other)
            .is_some_and(|name| name.to_lowercase().ends_with("path") && name != "zip_path"),
        None => false,
    }
}

fn console_encoding(survey: &Survey, call: &Call) -> Option<Finding> {
    let receiver = call
        .node
        .func
        .as_attribute_expr()
        .and_then(|method| last_name(ast::helpers::map_callable(&method.value)));
    let is_log = LOG_METHODS.contains(&call.method)
        && (call.name.starts_with("logging.")
            || receiver.is_some_and(|name| name.to_lowercase().contains("log")));
    if !is_log
        && !matches!(
            &*call.name,
            "print" | "sys.stdout.write" | "sys.stderr.write"
        )
    {
        return None;
    }
    let mut found = None;
    let mut scan = |text: &str| {
        found = text
            .chars()
            .filter(|letter| !letter.is_ascii())
            .find_map(|letter| Some((letter, lacking(letter)?)));
        found.is_some()
    };
    call.node.arguments.args.iter().any(|argument| {
        any_over_expr(argument, |part| match part {
            Expr::StringLiteral(string) => scan(string.value.to_str()),
            Expr::FString(string) => string.value.iter().any(|part| match part {
                ast::FStringPartRef::Literal(string) => scan(&string.value),
                ast::FStringPartRef::FString(string) => {
                    string.elements.literals().any(|string| scan(&string.value))
                }
            }),
            _ => false,
        })
    });
    let (letter, pages) = found?;
    let message = format!(
        "this prints `{letter}` (U+{:04X}), which raises an error where output is in {pages}",
        u32::from(letter)
    );
    Some(Finding::warning(
        Rule::ConsoleEncoding,
        survey.site(call.node),
        message,
    ))
}

/// The common Windows code pages that cannot encode a letter.
fn lacking(letter: char) -> Option<String> {
    let pages = [
        (encoding_rs::WINDOWS_1252, "cp1252"),
        (encoding_rs::GBK, "GBK"),
        (encoding_rs::SHIFT_JIS, "cp932"),
        (encoding_rs::EUC_KR, "cp949"),
    ];
    let text = letter.to_string();
    let lacking: Vec<_> = pages
        .into_iter()
        .filter(|(page, _)| page.encode(&text).2)
        .map(|(_, name)| name)
        .collect();
    (!lacking.is_empty()).then(|| lacking.join(", "))
}

fn torch(survey: &Survey, call: &Call) -> Option<(Rule, String)> {
    let arguments = &call.node.arguments;
    let is_method = call.node.func.is_attribute_expr();
    Some(match (&*call.name, call.method) {
        (_, "cuda") if is_method => (
            Rule::HardcodedCuda,
            "`.cuda()` fails on a machine without CUDA".to_owned(),
        ),
        (_, "to") if is_method && names_cuda(arguments.find_argument_value("device", 0)?) => (
            Rule::HardcodedCuda,
            "`.to(\"cuda\")` fails on a machine without CUDA".to_owned(),
        ),
        ("torch.autocast" | "torch.amp.autocast" | "torch.cuda.amp.autocast", _) => (
            Rule::Autocast,
            format!("`{}` overrides the precision that ComfyUI chose", call.name),
        ),
        ("torch.load", _)
            if !arguments
                .find_keyword("weights_only")
                .is_some_and(|only| ast::helpers::is_const_true(&only.value)) =>
        {
            (
                Rule::TorchLoad,
                "`torch.load` can run code from the file that it loads".to_owned(),
            )
        }
        ("torch.cuda.empty_cache", _) => (
            Rule::EmptyCache,
            "`torch.cuda.empty_cache` frees memory on CUDA only".to_owned(),
        ),
        (name, _) if LAYERS.contains(&name.strip_prefix("torch.nn.")?) => (
            Rule::RawLayer,
            format!(
                "`{}` is a layer that ComfyUI cannot cast or offload",
                survey.text(&*call.node.func)
            ),
        ),
        _ => return None,
    })
}

/// `"cuda"` or `"cuda:0"`, alone or in `torch.device(...)`.
pub(super) fn names_cuda(device: &Expr) -> bool {
    names_device(device, "cuda")
}

pub(super) fn names_device(device: &Expr, kind: &str) -> bool {
    match device {
        Expr::Call(call) => {
            last_name(&call.func) == Some("device")
                && call
                    .arguments
                    .args
                    .first()
                    .is_some_and(|name| names_device(name, kind))
        }
        _ => literal(device).is_some_and(|name| name.split(':').next() == Some(kind)),
    }
}
