"""A check that needs no workflow file: it sends its own prompt to the live server."""

from typing import Any


def run(ctx: Any) -> None:
    gradient = {"width": 2, "height": 1, "start": "#0000fe", "end": "#fe0000"}
    prompt = {
        "1": {
            "class_type": "ExampleGradient",
            "inputs": {**gradient, "direction": "across"},
        },
        "2": {"class_type": "ExampleAverageColor", "inputs": {"image": ["1", 0]}},
    }
    result = ctx.api.execute_workflow(prompt)
    assert not result.has_error, result.get_error_message()
    (color,) = result.outputs["2"]["text"]
    ctx.log(f"halfway from blue to red is {color}")
    assert color == "#7f007f", color
