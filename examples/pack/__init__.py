"""Three small image nodes, as an example of a pack that comfy-test tests."""

from .nodes import AverageColor, Gradient, Posterize

NODE_CLASS_MAPPINGS = {
    "ExampleGradient": Gradient,
    "ExamplePosterize": Posterize,
    "ExampleAverageColor": AverageColor,
}
NODE_DISPLAY_NAME_MAPPINGS = {
    "ExampleGradient": "Gradient",
    "ExamplePosterize": "Posterize",
    "ExampleAverageColor": "Average Color",
}
WEB_DIRECTORY = "./web"

__all__ = ["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS", "WEB_DIRECTORY"]
