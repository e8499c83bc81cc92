import os

import folder_paths
import tomli_w
import torch
from comfy_api.latest import ComfyExtension, io


class Noise(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema(
            node_id="Noise",
            inputs=[
                io.Int.Input("seed", control_after_generate=True),
                io.String.Input("title", force_input=True, optional=True),
                io.Combo.Input("mode", options=["grey", "color"]),
                io.Int.Input("size", min=1, max=64),
            ],
            outputs=[io.Image.Output()],
        )

    @classmethod
    def execute(cls, seed, mode, size, title=None):
        with open(
            os.path.join(folder_paths.get_output_directory(), "noise.toml"), "wb"
        ) as file:
            tomli_w.dump({"seed": seed, "mode": mode, "size": size}, file)
        return io.NodeOutput(torch.full((1, size, size, 3), seed / 255))


class Extension(ComfyExtension):
    async def get_node_list(self):
        return [Noise]


async def comfy_entrypoint():
    return Extension()
