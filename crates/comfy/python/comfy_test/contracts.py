"""What ComfyUI expects of a node's class and of its results, and never checks."""

import importlib
import inspect
from collections.abc import Iterator
from typing import Any

# The hidden inputs that execution.get_input_data fills in.
SUPPLIED = (
    "PROMPT",
    "DYNPROMPT",
    "EXTRA_PNGINFO",
    "UNIQUE_ID",
    "AUTH_TOKEN_COMFY_ORG",
    "API_KEY_COMFY_ORG",
    "COMFY_USAGE_SOURCE",
)
WIDGETS = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")

# The kind of a fault, its message and the offending value.
Breach = tuple[str, str, str]


def is_v3(node: Any) -> bool:
    return hasattr(node, "GET_SCHEMA") and hasattr(node, "define_schema")


def function_of(node: Any) -> Any:
    name = "execute" if is_v3(node) else getattr(node, "FUNCTION", None)
    return getattr(node, name, None) if isinstance(name, str) else None


def is_socket(specification: Any) -> bool:
    """Whether an input has no widget, and so no value unless it is connected."""
    if not isinstance(specification, tuple | list) or not specification:
        return False
    kind = specification[0]
    options = next((each for each in specification[1:] if isinstance(each, dict)), {})
    if options.get("forceInput"):
        return True
    widget = (
        isinstance(kind, list | tuple) or "default" in options or str(kind) in WIDGETS
    )
    return not widget and not str(kind).startswith("COMFY_")


def check_function(instance: Any) -> Iterator[Breach]:
    function = function_of(instance)
    name = "execute" if is_v3(instance) else getattr(instance, "FUNCTION", None)
    if name is None:
        yield "function_missing", "the class has no FUNCTION", "FUNCTION"
        return
    if not callable(function) or getattr(function, "__isabstractmethod__", False):
        yield (
            "function_missing",
            f"FUNCTION is {name!r}, but the class has no such method",
            name,
        )
        return
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        if any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
            signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    for message, value in check_parameters(instance, signature):
        yield "parameters_mismatch", f"{name}() {message}", value


def check_parameters(
    instance: Any, signature: inspect.Signature
) -> Iterator[tuple[str, str]]:
    inputs = instance.INPUT_TYPES()
    required, optional = inputs.get("required") or {}, inputs.get("optional") or {}
    hidden = {} if is_v3(instance) else inputs.get("hidden") or {}
    parameters = signature.parameters.values()
    named = {
        each.name: each
        for each in parameters
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        supplied = [name for name, kind in hidden.items() if kind in SUPPLIED]
        for name in [*required, *optional, *supplied]:
            if name not in named:
                yield f"has no parameter for the input {name!r}", name
    for name, parameter in named.items():
        if (
            parameter.default is not parameter.empty
            or name in required
            or name in hidden
        ):
            continue
        if name not in optional:
            yield f"needs {name!r}, which is not an input", name
        elif is_socket(optional[name]):
            yield f"has no default for the optional input {name!r}", name


def check_result(node: Any, returned: Any) -> Iterator[Breach]:
    """Check a return value, unwrapped as execution.get_output_from_returns does."""
    blocker = importlib.import_module("comfy_execution.graph").ExecutionBlocker
    declared = node.RETURN_TYPES
    values = returned
    if isinstance(returned, dict) or hasattr(returned, "block_execution"):
        parts = returned if isinstance(returned, dict) else vars(returned)
        if parts.get("expand") is not None or parts.get("block_execution") is not None:
            return
        values = parts.get("result") if isinstance(returned, dict) else returned.result
        if values is None and getattr(node, "OUTPUT_NODE", False):
            return
        values = () if values is None else values
    if isinstance(values, blocker):
        return
    if not isinstance(values, tuple | list):
        kind = type(values).__name__
        yield (
            "return_length",
            f"returned a bare {kind}, not a tuple of its outputs",
            kind,
        )
        return
    # A subclass of tuple is how packs declare a number of outputs that varies.
    if len(values) != len(declared) and type(declared) in (tuple, list, str):
        message = (
            f"returned {len(values)} value(s) for {len(declared)} declared output(s)"
        )
        yield (
            "return_length" if declared else "return_unused",
            message,
            str(len(values)),
        )
        return
    lists = getattr(node, "OUTPUT_IS_LIST", None) or ()
    for slot, (kind, value) in enumerate(zip(declared, values, strict=False)):
        listed = slot < len(lists) and lists[slot] and not isinstance(value, blocker)
        for item in value if listed else [value]:
            if str(kind) in ("IMAGE", "MASK") and not isinstance(item, blocker | None):
                for fault, message, found in check_tensor(str(kind), item):
                    yield fault, f"output {slot} ({kind}) {message}", found


def check_tensor(kind: str, value: Any) -> Iterator[Breach]:
    torch = importlib.import_module("torch")
    if not isinstance(value, torch.Tensor):
        name = type(value).__name__
        yield "tensor_shape", f"is a {name}, not a torch.Tensor", name
        return
    shape = list(value.shape)
    if kind == "IMAGE":
        fits, wanted = (
            len(shape) == 4 and shape[3] in (3, 4),
            "[batch, height, width, 3 or 4]",
        )
    else:
        # ComfyUI's mask nodes reshape to (-1, height, width), which fits all three.
        fits = len(shape) in (2, 3) or (len(shape) == 4 and shape[1] == 1)
        wanted = "[batch, height, width]"
    if not fits or 0 in shape:
        yield "tensor_shape", f"has the shape {shape}, not {wanted}", str(shape)
    if value.is_floating_point() and not torch.isfinite(value).all():
        found = "NaN" if torch.isnan(value).any() else "infinity"
        yield "tensor_nan", f"holds {found}", found
