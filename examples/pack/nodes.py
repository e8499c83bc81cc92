"""An IMAGE is a float tensor of [batch, height, width, channels], from 0 to 1."""

from typing import Any

import torch

SIZE = ("INT", {"default": 256, "min": 1, "max": 4096})


def parse_color(text: str) -> torch.Tensor:
    return torch.tensor(list(bytes.fromhex(text.removeprefix("#")))) / 255


class Gradient:
    CATEGORY = "example"
    FUNCTION = "draw"
    RETURN_TYPES = ("IMAGE",)

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {
            "required": {
                "width": SIZE,
                "height": SIZE,
                "start": ("STRING", {"default": "#000000"}),
                "end": ("STRING", {"default": "#ffffff"}),
                "direction": (["across", "down"],),
            }
        }

    def draw(
        self, width: int, height: int, start: str, end: str, direction: str
    ) -> tuple[torch.Tensor]:
        if direction == "across":
            share = torch.linspace(0, 1, width).reshape(1, 1, width, 1)
        else:
            share = torch.linspace(0, 1, height).reshape(1, height, 1, 1)
        line = parse_color(start) * (1 - share) + parse_color(end) * share
        return (line.expand(1, height, width, 3).contiguous(),)


class Posterize:
    CATEGORY = "example"
    FUNCTION = "posterize"
    RETURN_TYPES = ("IMAGE",)

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        levels = ("INT", {"default": 4, "min": 2, "max": 256})
        return {"required": {"image": ("IMAGE",), "levels": levels}}

    def posterize(self, image: torch.Tensor, levels: int) -> tuple[torch.Tensor]:
        return (torch.round(image * (levels - 1)) / (levels - 1),)


class AverageColor:
    CATEGORY = "example"
    FUNCTION = "measure"
    OUTPUT_NODE = True
    RETURN_TYPES = ("STRING",)

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"image": ("IMAGE",)}}

    def measure(self, image: torch.Tensor) -> dict[str, Any]:
        channels = torch.round(image[..., :3].mean(dim=(0, 1, 2)) * 255)
        color = "#" + bytes(int(channel) for channel in channels).hex()
        return {"ui": {"text": [color]}, "result": (color,)}
