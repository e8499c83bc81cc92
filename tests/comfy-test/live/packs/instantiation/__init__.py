import ctypes


class Fine:
    FUNCTION = "run"
    RETURN_TYPES = ()

    @classmethod
    def INPUT_TYPES(cls):
        return {
            "required": {"image": ("IMAGE",)},
            "optional": {"mask": ("MASK",), "count": ("INT",)},
            "hidden": {"node": "UNIQUE_ID"},
        }

    def run(self, image, count, node, mask=None):
        return ()


class Crashes(Fine):
    def __init__(self):
        ctypes.string_at(0)


class Raises(Fine):
    def __init__(self):
        raise ValueError("no model here")


class NoMethod(Fine):
    FUNCTION = "exceute"


class Misnamed(Fine):
    def run(self, picture, **rest):
        return ()


class NeedsMask(Fine):
    def run(self, image, count, node, mask):
        return ()


NODES = (Fine, Crashes, Raises, NoMethod, Misnamed, NeedsMask)
NODE_CLASS_MAPPINGS = {node.__name__: node for node in NODES}
