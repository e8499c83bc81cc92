//! Hazards to ComfyUI's process, to its environment and to other packs.

use ruff_python_ast::helpers::any_over_body;
use ruff_python_ast::{self as ast, Expr, Stmt};
use rustc_hash::FxHashSet;

use super::sources::Sources;
use super::{Finding, Rule};
use crate::python::survey::{Call, Context, Survey};
use crate::python::{last_name, literal, own_statements};
use crate::source::Site;
use crate::{Pack, comfyui};

/// Distributions that install the same files, by module.
const RIVALS: [(&str, &[&str]); 3] = [
    (
        "cv2",
        &[
            "opencv-python",
            "opencv-python-headless",
            "opencv-contrib-python",
            "opencv-contrib-python-headless",
        ],
    ),
    (
        "onnxruntime",
        &[
            "onnxruntime",
            "onnxruntime-gpu",
            "onnxruntime-directml",
            "onnxruntime-openvino",
            "onnxruntime-rocm",
        ],
    ),
    ("PIL", &["pillow", "pillow-simd", "pil"]),
];
const CV2_CONTRIB: [&str; 12] = [
    "ximgproc",
    "xfeatures2d",
    "xphoto",
    "bgsegm",
    "face",
    "img_hash",
    "optflow",
    "saliency",
    "dnn_superres",
    "quality",
    "legacy",
    "text",
];
const DOWNLOADS: [&str; 9] = [
    "urllib.request.urlopen",
    "urllib.request.urlretrieve",
    "requests.get",
    "requests.post",
    "huggingface_hub.hf_hub_download",
    "huggingface_hub.snapshot_download",
    "torch.hub.load",
    "torch.hub.download_url_to_file",
    "nltk.download",
];
const GLOBAL_SETTERS: [&str; 14] = [
    "logging.basicConfig",
    "logging.disable",
    "warnings.filterwarnings",
    "warnings.simplefilter",
    "os.chdir",
    "os.putenv",
    "os.environ.update",
    "os.environ.setdefault",
    "torch.set_default_dtype",
    "torch.set_default_device",
    "torch.set_grad_enabled",
    "torch.set_num_threads",
    "torch.set_float32_matmul_precision",
    "matplotlib.use",
];
const MUTATORS: [&str; 9] = [
    "append",
    "extend",
    "insert",
    "update",
    "pop",
    "remove",
    "clear",
    "set_model_patch",
    "add_object_patch",
];

pub(super) fn check(sources: &Sources) -> Vec<Finding> {
    let pack = sources.pack;
    let reports = |call: &Call| {
        call.method == "ProgressBar" || call.method.contains("processing_interrupted")
    };
    let has_contrib = pack
        .metadata
        .declared
        .iter()
        .any(|name| name.starts_with("opencv-contrib") || name == "opencv");
    // Read as a value, so presumably saved to be called or put back.
    let saved: FxHashSet<String> = sources
        .surveys
        .iter()
        .flat_map(|survey| {
            let values = survey
                .assignments
                .iter()
                .filter(|assignment| assignment.value.is_attribute_expr());
            values.filter_map(|assignment| survey.resolve(assignment.value, assignment.context))
        })
        .collect();
    let mut findings = sources.each_own(|survey, findings| {
        let mut warn = |rule, site: Site, message: String| findings.push(Finding::warning(rule, site, message));
        for call in survey.calls.iter().filter(|call| !call.context.dormant) {
            if let Some((rule, message)) = call_hazard(sources, survey, call) { warn(rule, survey.site(call.node), message); }
        }
        for words in survey.word_lists.iter().filter(|words| is_pip_command(words.iter().filter_map(literal))) {
            warn(Rule::BarePip, survey.site(&words[0]), "`pip` on the `PATH` may belong to another Python".to_owned());
        }
        for assignment in survey.assignments.iter().filter(|assignment| !assignment.target.is_name_expr()) {
            let hazard = assignment_hazard(sources, survey, assignment.target, assignment.context, &saved);
            if let Some((rule, message)) = hazard { warn(rule, survey.site(assignment.target), message); }
        }
        if !has_contrib && survey.imports.iter().any(|import| import.module == "cv2") {
            for (attribute, context) in survey.attributes.iter().filter(|(_, context)| !context.guarded) {
                let name = survey.resolve(attribute, *context).unwrap_or_default();
                if let Some(module) = name.strip_prefix("cv2.").map(crate::python::top).filter(|module| CV2_CONTRIB.contains(module)) {
                    warn(Rule::Cv2Contrib, survey.site(*attribute), format!("`cv2.{module}` is only in OpenCV's contrib builds, and none is declared"));
                }
            }
        }
        if !survey.calls.iter().any(reports) {
            findings.extend(uncancellable_loop(sources, survey));
        }
        findings.extend(survey.tries.iter().filter_map(|attempt| swallowed_registration(survey, attempt)));
        input_mutation(sources, survey, findings);
    });
    findings.extend(conflicts(pack));
    findings
}

fn is_pip_command<'w>(mut words: impl Iterator<Item = &'w str>) -> bool {
    matches!(
        (words.next(), words.next()),
        (Some("pip" | "pip3"), Some("install" | "uninstall"))
    )
}

fn call_hazard(sources: &Sources, survey: &Survey, call: &Call) -> Option<(Rule, String)> {
    let name = call.name.as_str();
    let runs_command = name.starts_with("subprocess.") || name == "os.system";
    let command = call
        .node
        .arguments
        .args
        .first()
        .filter(|_| runs_command)
        .map(|command| survey.text(command));
    let at_load = sources.runs_at_load(survey, call.context);
    if at_load
        && (DOWNLOADS.contains(&name)
            || command
                .is_some_and(|command| command.contains("pip") && command.contains("install")))
    {
        Some((
            Rule::ImportNetwork,
            format!("`{name}` reaches the network while ComfyUI starts"),
        ))
    } else if at_load && GLOBAL_SETTERS.contains(&name) {
        Some((
            Rule::ImportGlobalMutation,
            format!("`{name}` changes the whole process at import"),
        ))
    } else if is_pip_command(command?.trim_start_matches(['f', '"', '\'']).split(' ')) {
        Some((
            Rule::BarePip,
            "`pip` on the `PATH` may belong to another Python".to_owned(),
        ))
    } else {
        None
    }
}

fn assignment_hazard(
    sources: &Sources,
    survey: &Survey,
    target: &Expr,
    context: Context,
    saved: &FxHashSet<String>,
) -> Option<(Rule, String)> {
    let name = survey.resolve(
        target
            .as_subscript_expr()
            .map_or(target, |item| &item.value),
        context,
    )?;
    if target.is_attribute_expr()
        && comfyui::is_module(&name)
        && ![".instance.", ".args.", "orig"]
            .iter()
            .any(|sign| name.contains(sign))
        && !saved.contains(&name)
    {
        return Some((
            Rule::UnrestoredPatch,
            format!("`{name}` is replaced for every pack, and the original is not kept"),
        ));
    }
    let is_global = matches!(&*name, "os.environ" | "sys.modules")
        || name.starts_with("torch.")
        || name.ends_with(".rcParams");
    (is_global && sources.runs_at_load(survey, context)).then(|| {
        (
            Rule::ImportGlobalMutation,
            format!("`{name}` is changed for the whole process at import"),
        )
    })
}

/// ComfyUI's own progress bar checks for cancellation; a console one does not.
fn uncancellable_loop(sources: &Sources, survey: &Survey) -> Option<Finding> {
    let in_node = |call: &Call| {
        call.context.function.is_some_and(|function| {
            sources
                .discovery
                .entry_points
                .contains(&survey.site(&function.name))
        })
    };
    let call = survey
        .calls
        .iter()
        .find(|call| call.name.starts_with("tqdm.") && in_node(call))?;
    Some(Finding::warning(
        Rule::UncancellableLoop,
        survey.site(call.node),
        "this long loop cannot be cancelled from ComfyUI",
    ))
}

/// A broad handler that neither raises nor passes the exception on to anyone.
fn swallowed_registration(survey: &Survey, attempt: &ast::StmtTry) -> Option<Finding> {
    let ast::ExceptHandler::ExceptHandler(handler) = attempt.handlers.last()?;
    let is_broad = handler
        .type_
        .as_deref()
        .is_none_or(|caught| matches!(last_name(caught), Some("Exception" | "BaseException")));
    if !is_broad || !survey.text(attempt).contains("NODE_CLASS_MAPPINGS") {
        return None;
    }
    let tells = own_statements(&handler.body)
        .into_iter()
        .any(Stmt::is_raise_stmt)
        || any_over_body(&handler.body, |part| match part {
            Expr::Call(call) => call.arguments.find_keyword("exc_info").is_some(),
            _ => last_name(part).is_some_and(|name| {
                matches!(name, "traceback" | "exception") || Some(name) == handler.name.as_deref()
            }),
        });
    let is_table = |name: &str| name == "NODE_CLASS_MAPPINGS";
    let registers = own_statements(&attempt.body)
        .into_iter()
        .any(|statement| match statement {
            Stmt::ImportFrom(import) => {
                import.level > 0 && import.names.iter().any(|alias| is_table(&alias.name))
            }
            Stmt::Assign(_) | Stmt::AugAssign(_) | Stmt::Expr(_) => {
                survey.text(statement).starts_with("NODE_CLASS_MAPPINGS")
            }
            _ => false,
        });
    (registers && !tells).then(|| {
        Finding::warning(
            Rule::SwallowedRegistration,
            survey.site(handler),
            "if registering fails, the nodes vanish and nobody learns why",
        )
    })
}

fn input_mutation(sources: &Sources, survey: &Survey, findings: &mut Vec<Finding>) {
    fn root(mut expression: &Expr) -> Option<&str> {
        loop {
            expression = match expression {
                Expr::Attribute(ast::ExprAttribute { value, .. })
                | Expr::Subscript(ast::ExprSubscript { value, .. }) => value,
                _ => return expression.as_name_expr().map(|name| name.id.as_str()),
            };
        }
    }
    let stores = survey
        .assignments
        .iter()
        .filter(|assignment| !assignment.target.is_name_expr())
        .map(|assignment| (assignment.target, assignment.context));
    let calls = survey
        .calls
        .iter()
        .filter(|call| MUTATORS.contains(&call.method) && call.node.func.is_attribute_expr());
    for (target, context) in stores.chain(calls.map(|call| (&*call.node.func, call.context))) {
        let Some((function, name)) = context.function.zip(root(target)) else {
            continue;
        };
        if sources
            .discovery
            .shared_inputs
            .contains(&(survey.site(&function.name), name.to_owned()))
            && !any_over_body(&function.body, |part| {
                part.as_name_expr()
                    .is_some_and(|bound| bound.id == name && bound.ctx.is_store())
            })
        {
            findings.push(Finding::warning(
                Rule::InputMutation,
                survey.site(target),
                format!("this changes the input `{name}` in place"),
            ));
        }
    }
}

fn conflicts(pack: &Pack) -> Vec<Finding> {
    let conflict = |(module, rivals): (&str, &[&str])| {
        let mut declared = pack.metadata.requirements.iter().filter(|requirement| {
            !requirement.is_conditional && rivals.contains(&&*requirement.name)
        });
        let first = declared.next()?;
        let second = declared
            .find(|other| other.name != first.name && other.site.file == first.site.file)?;
        Some(Finding::warning(
            Rule::DistConflict,
            second.site,
            format!(
                "`{}` and `{}` both install `{module}`",
                first.name, second.name
            ),
        ))
    };
    RIVALS.into_iter().filter_map(conflict).collect()
}
