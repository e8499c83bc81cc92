import os

import iniconfig
from comfy_test import TestError


def check(ctx):
    ctx.log(f"the hook has {iniconfig.__name__}")
    assert (ctx.node_dir / "hook.py").exists() and os.environ["FROM_COMFY_ENV"] == "yes"
    assert {"Noise", "Neighbour", "KSampler"} <= set(ctx.registered_nodes)
    assert (ctx.paths.comfyui_dir / "models/vae/tiny.pt").read_text() == "weights"
    assert ctx.with_updates(novram=True).novram and not ctx.novram
    assert ctx.server.get_api().health_check() and ctx.server.get_import_errors() == []
    ctx.api.verify_nodes(["Noise"])
    prompt = {
        "1": {"class_type": "Noise", "inputs": {"seed": 1, "mode": "grey", "size": 2}},
        "2": {"class_type": "PreviewImage", "inputs": {"images": ["1", 0]}},
    }
    lines = []
    ctx.server.add_log_listener(lines.append)
    assert not ctx.api.execute_workflow(prompt).has_error
    ctx.server.remove_log_listener(lines.append)
    assert any("got prompt" in line for line in lines)
    prompt["1"]["inputs"]["size"] = 65
    try:
        ctx.api.validate_prompt(prompt)
    except TestError as refusal:
        raise TestError("every check before this one held", refusal.details) from None
