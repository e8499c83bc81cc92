import ctypes
import os
import time

import torch

IMAGE, MASK = torch.zeros(1, 4, 4, 3), torch.zeros(1, 4, 4)
RESULTS = {
    "short": (IMAGE,),
    "long": (IMAGE, MASK, 1),
    "bare": IMAGE,
    "image_nan": (IMAGE / 0, MASK),
    "mask_nan": (IMAGE, MASK / 0),
    "channels_first": (IMAGE.movedim(-1, 1).repeat(1, 1, 1, 2), MASK),
    "mask_channel": (IMAGE, MASK.unsqueeze(-1)),
}


class Faulty:
    FUNCTION = "run"
    OUTPUT_NODE = True
    RETURN_TYPES = ("IMAGE", "MASK")

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"fault": ("STRING",)}}

    def run(self, fault):
        if fault == "hang":
            time.sleep(600)
        if fault == "segfault":
            ctypes.string_at(0)
        if fault == "raises":
            raise ValueError("out of <b>luck</b>")
        if fault == "healthy":
            with open(os.environ["TALLY"], "a") as tally:
                tally.write("ran\n")
        return RESULTS.get(fault, (IMAGE, MASK))


class NoMethod(Faulty):
    FUNCTION = "exceute"
    OUTPUT_NODE = False


NODE_CLASS_MAPPINGS = {"Faulty": Faulty, "NoMethod": NoMethod}
WEB_DIRECTORY = "web"
